// SPDX-License-Identifier: MIT
/*
 * Private and named pools: policies, settings, shutdown and detached jobs.
 */
#include "fixture.h"

#define NAMED_POOL(...) POOL(.kind = KJOB_KIND_NAMED, __VA_ARGS__)

/* Submits jobs 1 to 4 to a new pool whose only worker is blocked and that has two free slots. */
static uint64_t create_overloaded_pool(enum kjob_policy policy)
{
	uint64_t pool = POOL(.core_workers = 1, .capacity = 2, .policy = policy);

	block_workers(pool, 0, 1);
	submit_jobs(make_job(pool, "nop", 1, 0), 4);
	return pool;
}

static void abort_rejects_each_extra_job_once(void **state)
{
	assert_int_equal(get_stats(create_overloaded_pool(KJOB_ABORT)).rejected, 2);
	assert_completion(collect_job(), 3, KJOB_REJECTED, -EAGAIN);
	assert_completion(collect_job(), 4, KJOB_REJECTED, -EAGAIN);
}

static void caller_runs_reports_inline_runs(void **state)
{
	create_overloaded_pool(KJOB_CALLER_RUNS);
	assert_int_equal(collect_job().worker, KJOB_WORKER_INLINE);
	assert_completion(collect_job(), 4, KJOB_SUCCEEDED, 0);
}

static void discard_applies_to_the_new_jobs(void **state)
{
	create_overloaded_pool(KJOB_DISCARD);
	assert_completion(collect_job(), 3, KJOB_DISCARDED, -ENOBUFS);
	assert_completion(collect_job(), 4, KJOB_DISCARDED, -ENOBUFS);
}

static void discard_oldest_evicts_the_queued_jobs(void **state)
{
	create_overloaded_pool(KJOB_DISCARD_OLDEST);
	assert_completion(collect_job(), 1, KJOB_DISCARDED, -ENOBUFS);
	assert_completion(collect_job(), 2, KJOB_DISCARDED, -ENOBUFS);
}

static void one_batch_may_mix_pools(void **state)
{
	uint64_t pools[] = { POOL(), POOL() };
	struct kjob_completion completions[150];
	struct kjob_desc descs[150];

	for (size_t i = 0; i < ARRAY_SIZE(descs); i++)
		descs[i] = make_job(pools[i % 3 == 0], "nop", i, 0);
	assert_int_equal(kjob_submit(dev, descs, 150), 150);
	assert_int_equal(kjob_collect(dev, completions, 150, 150, TEST_TIMEOUT_NS), 150);
	assert_int_equal(get_stats(pools[0]).succeeded, 100);
	assert_int_equal(get_stats(pools[1]).succeeded, 50);
}

static void set_changes_only_the_selected_parameters(void **state)
{
	uint64_t pool = create_overloaded_pool(KJOB_ABORT);
	struct kjob_pool_params params = {
		.id = pool,
		.set = KJOB_PARAM_CORE_WORKERS | KJOB_PARAM_KEEPALIVE,
		.core_workers = 2,
		.keepalive_ms = 5,
		.capacity = 99,
		.policy = KJOB_BLOCK,
	};

	assert_int_equal(kjob_pool_set(dev, &params), 0);
	assert_int_equal(params.max_workers, 2);
	assert_int_equal(params.keepalive_ms, 5);
	assert_int_equal(params.capacity, 2);
	assert_int_equal(params.policy, KJOB_ABORT);
	wait_until(get_stats(pool).succeeded == 2);

	params.set = KJOB_PARAM_NICE;
	assert_int_equal(kjob_pool_set(dev, &params), -EINVAL);
}

static void a_named_pool_outlives_its_file(void **state)
{
	uint64_t cpus = 1;
	uint64_t pool = NAMED_POOL(.name = "kept", .cpus = (uintptr_t)&cpus, .cpus_size = 8);
	struct kjob_pool_params params = { .name = "kept", .kind = KJOB_KIND_NAMED };

	assert_int_equal(kjob_pool_create(dev, &params), -EEXIST);
	block_workers(pool, 0, 1);
	assert_false(close_device(NULL) || open_device(NULL));

	POOL(.name = "kept");
	cpus = ~0ULL;
	params = (struct kjob_pool_params){ .cpus = (uintptr_t)&cpus, .cpus_size = 8 };
	assert_int_equal(kjob_pool_find(dev, "kept", &params), 0);
	assert_int_equal(params.id, pool);
	assert_int_equal(cpus, 1);
	assert_int_equal(get_stats(pool).interrupted, 1);
	assert_int_equal(kjob_pool_next(dev, &params), 0);
	assert_int_equal(params.kind, KJOB_KIND_PRIVATE);
	assert_int_equal(kjob_pool_next(dev, &params), -ENOENT);

	stop_pool(pool);
	assert_rejected(make_job(pool, "nop", 0, 0), -ENOENT);
	stop_pool(NAMED_POOL(.name = "kept"));
}

static void shutdown_lets_jobs_finish(void **state)
{
	uint64_t pool = NAMED_POOL(.core_workers = 3);
	struct kjob_pool_stats stats;

	submit_jobs(make_job(pool, "sleep", 0, 20 * MS), 8);
	assert_int_equal(kjob_pool_shutdown(dev, pool, 0, KJOB_FOREVER, &stats), 0);
	assert_int_equal(stats.state, KJOB_POOL_TERMINATED);
	assert_int_equal(stats.succeeded, 8);
	assert_int_equal(kjob_pool_get_stats(dev, pool, &stats), -ENOENT);
}

static void shutdown_times_out_and_now_stops_the_rest(void **state)
{
	uint64_t pool = NAMED_POOL(.core_workers = 3);
	struct kjob_pool_stats stats;

	block_workers(pool, 0, 3);
	submit_jobs(make_job(pool, "sleep", 3, HOUR), 5);
	assert_int_equal(kjob_pool_shutdown(dev, pool, 0, 20 * MS, &stats), 0);
	assert_int_equal(stats.state, KJOB_POOL_SHUTDOWN);
	assert_rejected(make_job(pool, "nop", 8, 0), -ESHUTDOWN);

	stats = stop_pool(pool);
	assert_int_equal(stats.interrupted, 3);
	assert_int_equal(stats.dropped, 5);
	for (int i = 0; i < 8; i++) {
		struct kjob_completion completion = collect_job();

		assert_int_equal(completion.outcome,
				 completion.id < 3 ? KJOB_INTERRUPTED : KJOB_DROPPED);
	}
}

static void detached_jobs_outlive_their_file(void **state)
{
	uint64_t pool = NAMED_POOL(.core_workers = 1, .capacity = 1);
	struct kjob_desc sleep_desc = make_job(pool, "sleep", 0, HOUR);
	struct kjob_desc hash_desc = make_hash_job(pool, create_memfd("abc", 3));
	struct kjob_pool_stats stats;

	sleep_desc.flags = KJOB_JOB_DETACH;
	hash_desc.flags = KJOB_JOB_DETACH;
	assert_completion(run_job(sleep_desc), 0, KJOB_PENDING, 0);
	wait_until(get_stats(pool).blocked_workers == 1);
	assert_completion(run_job(hash_desc), 0, KJOB_PENDING, 0);
	assert_rejected(hash_desc, -EAGAIN);
	sleep_desc.pool = POOL();
	assert_rejected(sleep_desc, -EINVAL);
	assert_false(close_device(NULL) || open_device(NULL));

	assert_int_equal(get_stats(pool).queued, 1);
	stats = stop_pool(pool);
	assert_int_equal(stats.interrupted, 1);
	assert_int_equal(stats.dropped, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(abort_rejects_each_extra_job_once),
		DEVICE_TEST(caller_runs_reports_inline_runs),
		DEVICE_TEST(discard_applies_to_the_new_jobs),
		DEVICE_TEST(discard_oldest_evicts_the_queued_jobs),
		DEVICE_TEST(one_batch_may_mix_pools),
		DEVICE_TEST(set_changes_only_the_selected_parameters),
		DEVICE_TEST(a_named_pool_outlives_its_file),
		DEVICE_TEST(shutdown_lets_jobs_finish),
		DEVICE_TEST(shutdown_times_out_and_now_stops_the_rest),
		DEVICE_TEST(detached_jobs_outlive_their_file),
	};

	return cmocka_run_group_tests_name("pools", tests, NULL, NULL);
}
