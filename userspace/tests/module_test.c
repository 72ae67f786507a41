// SPDX-License-Identifier: MIT
/*
 * Closing, unloading and suspending with jobs in flight, and another module's operations.
 */
#include <signal.h>

#include "fixture.h"

#define SLEEP_JOB_COUNT 500
#define TOTAL_PATH "/sys/module/kjob_count/parameters/total"

static void reload_kjob(void)
{
	assert_int_equal(unload_module("kjob"), 0);
	assert_int_equal(kjob_open(), -ENOENT);
	load_module("kjob");
}

static void rmmod_fails_while_the_device_is_open(void **state)
{
	assert_int_equal(unload_module("kjob"), -EWOULDBLOCK);
	assert_false(close_device(NULL));
	reload_kjob();
}

static void rmmod_stops_named_pools_and_detached_jobs(void **state)
{
	struct kjob_desc desc =
		make_job(POOL(.kind = KJOB_KIND_NAMED, .core_workers = 2), "sleep", 0, HOUR);

	desc.flags = KJOB_JOB_DETACH;
	submit_jobs(desc, 10);
	submit_job(attach_plan(PLAN(.delay_ns = HOUR), desc));
	wait_until(get_stats(desc.pool).running == 2);
	assert_false(close_device(NULL));
	reload_kjob();
}

static void submit_sleep_jobs_and_wait(void)
{
	assert_false(close_device(NULL) || open_device(NULL));
	submit_jobs(make_job(POOL(.name = "victim", .max_workers = 32), "sleep", 0, HOUR),
		    SLEEP_JOB_COUNT);
	kjob_collect(dev, &(struct kjob_completion){}, 1, 1, KJOB_FOREVER);
}

static void a_killed_client_leaks_no_reference(void **state)
{
	pid_t child = start_child(submit_sleep_jobs_and_wait);
	struct kjob_pool_params pool = {};

	wait_until(!kjob_pool_find(dev, "victim", &pool));
	wait_until(get_stats(pool.id).accepted == SLEEP_JOB_COUNT &&
		   get_stats(pool.id).blocked_workers == 32);
	kill(child, SIGKILL);
	assert_int_equal(wait_for_child(child), SIGKILL);
	assert_false(close_device(NULL));
	reload_kjob();
}

static void another_modules_operation_is_described_and_checked(void **state)
{
	struct kjob_completion completion;
	struct kjob_op_info op;
	struct kjob_desc desc;

	load_module("kjob_test_ops");
	assert_int_equal(kjob_op_find(dev, "echo", &op), 0);
	assert_string_equal(op.args[1].choices, "red|green");
	assert_int_equal(op.output, KJOB_OUTPUT_TEXT);
	desc = (struct kjob_desc){ .pool = POOL(), .op = op.id, .args = { 3, 1, 4 } };
	completion = run_job(desc);
	assert_completion(completion, 0, KJOB_SUCCEEDED, 7);
	assert_int_equal(completion.output_size, 5);
	assert_memory_equal(completion.output, "green", 5);
	desc.args[1] = 2;
	assert_rejected(desc, -ERANGE);

	assert_int_equal(unload_module("kjob_test_ops"), 0);
	assert_rejected(desc, -EOPNOTSUPP);
}

static void the_count_samples_synchronized_modes_lose_no_update(void **state)
{
	struct kjob_completion completions[8];
	struct kjob_desc desc;

	load_module("kjob_count");
	desc = make_job(POOL(), "count", 0, 5000);
	for (desc.args[1] = 1; desc.args[1] <= 2; desc.args[1]++) {
		write_text(TOTAL_PATH, "0");
		submit_jobs(desc, ARRAY_SIZE(completions));
		collect_jobs(completions, ARRAY_SIZE(completions));
		assert_string_equal(read_text(TOTAL_PATH), "40000\n");
	}
	assert_int_equal(unload_module("kjob_count"), 0);
}

static void a_stuck_job_pins_the_modules_but_does_not_hang_close(void **state)
{
	uint64_t pool = POOL(.core_workers = 1), start_ns;

	load_module("kjob_test_ops");
	submit_jobs(make_job(pool, "stuck", 0, 0), 3);
	wait_until(get_stats(pool).blocked_workers == 1);
	start_ns = get_time_ns();
	assert_false(close_device(NULL));
	assert_in_range(get_time_ns() - start_ns, 900 * MS, TEST_TIMEOUT_NS);
	assert_int_equal(unload_module("kjob_test_ops"), -EWOULDBLOCK);
	/* kjob_test_ops holds one reference, and the closed file holds the other. */
	assert_string_equal(read_text("/sys/module/kjob/refcnt"), "2\n");

	write_text("/sys/module/kjob_test_ops/parameters/release", "1");
	wait_until(!unload_module("kjob_test_ops"));
	wait_until(!strcmp(read_text("/sys/module/kjob/refcnt"), "0\n"));
	reload_kjob();
}

static void a_detached_job_pins_its_module_until_its_forks_end(void **state)
{
	uint64_t pool = POOL(.kind = KJOB_KIND_NAMED, .core_workers = 1);
	struct kjob_desc desc;
	long reference_count;

	load_module("kjob_test_ops");
	desc = make_job(pool, "unjoined-fork", 0, 0);
	desc.flags = KJOB_JOB_DETACH;
	assert_completion(run_job(desc), 0, KJOB_PENDING, 0);
	/* The only worker starts the fork after the operation has returned. */
	wait_until(get_stats(pool).blocked_workers == 1);
	reference_count = strtol(read_text("/sys/module/kjob_test_ops/refcnt"), NULL, 10);

	write_text("/sys/module/kjob_test_ops/parameters/release", "1");
	assert_int_equal(stop_pool(pool).succeeded, 1);
	assert_int_equal(unload_module("kjob_test_ops"), 0);
	assert_int_equal(reference_count, 1);
}

static void long_computations_do_not_block_an_rcu_tasks_grace_period(void **state)
{
	static const char *const ops[] = { "spin", "sha256", "sum", "primes" };

	load_module("kjob_test_ops");
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		uint64_t pool = POOL(.core_workers = 1);

		submit_job(make_endless_job(pool, ops[i]));
		wait_until(get_stats(pool).running);
	}
	assert_completion(run_job(make_job(POOL(), "rcu-tasks", 1, 0)), 1, KJOB_SUCCEEDED, 0);
	assert_int_equal(unload_module("kjob_test_ops"), 0);
}

static void jobs_freeze_for_suspend_and_resume(void **state)
{
	static const char *const ops[] = { "sleep", "spin", "sha256", "primes" };

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		uint64_t pool = POOL(.core_workers = 3);

		submit_job(make_endless_job(pool, ops[i]));
		wait_until(get_stats(pool).running);
	}

	run_suspend_cycle();
	assert_int_equal(kjob_cancel_all(dev), ARRAY_SIZE(ops));
	for (size_t i = 0; i < ARRAY_SIZE(ops); i++)
		assert_int_equal(collect_job().outcome, KJOB_INTERRUPTED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(rmmod_fails_while_the_device_is_open),
		DEVICE_TEST(rmmod_stops_named_pools_and_detached_jobs),
		DEVICE_TEST(a_killed_client_leaks_no_reference),
		DEVICE_TEST(another_modules_operation_is_described_and_checked),
		DEVICE_TEST(the_count_samples_synchronized_modes_lose_no_update),
		DEVICE_TEST(a_stuck_job_pins_the_modules_but_does_not_hang_close),
		DEVICE_TEST(a_detached_job_pins_its_module_until_its_forks_end),
		DEVICE_TEST(jobs_freeze_for_suspend_and_resume),
		DEVICE_TEST(long_computations_do_not_block_an_rcu_tasks_grace_period),
	};

	return cmocka_run_group_tests_name("module", tests, NULL, NULL);
}
