// SPDX-License-Identifier: MIT
/*
 * Fails each allocation and user copy of a call, one at a time. The call must fail cleanly.
 * kmemleak and KASAN detect leaks and double frees on the error paths.
 */
#include <sched.h>
#include <sys/ioctl.h>

#include "inject.h"

/* Smaller than any allocation that a new worker thread makes. */
#define SMALL_ALLOCATION 96

static void reopen_device(void)
{
	assert_false(close_device(NULL) || open_device(NULL));
}

static int open_device_at(int directory_fd)
{
	int fd = openat(directory_fd, "kjob", O_RDWR | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static void open_may_fail(void **state)
{
	/* A path walk from / would inject faults into 9p, the guest's root file system. */
	int directory_fd = open_file("/dev", O_PATH);

	for_each_fault(gettid()) {
		int fd = UNDER_FAULT(open_device_at(directory_fd));

		if (fd >= 0)
			close(fd);
	}
	close(directory_fd);
	wait_for_cleanup();
}

static void check_and_stop_pool(int ret, const struct kjob_pool_params *params)
{
	if (!ret) {
		assert_completion(run_job(make_job(params->id, "nop", 0, 0)), 0, KJOB_SUCCEEDED, 0);
		stop_pool(params->id);
	}
	assert_int_equal(kjob_pool_next(dev, &(struct kjob_pool_params){}), -ENOENT);
}

static void sweep_pool_creation(pid_t task, enum kjob_pool_kind kind, unsigned int workers)
{
	cpu_set_t cpus;

	assert_int_equal(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
	for_each_fault(task) {
		struct kjob_pool_params params = {
			.name = "sweep",
			.kind = kind,
			.core_workers = workers,
			.cpus = (uintptr_t)&cpus,
			.cpus_size = sizeof(cpus),
		};

		check_and_stop_pool(UNDER_FAULT(kjob_pool_create(dev, &params)), &params);
	}
	wait_until(!find_kernel_thread(has_name_prefix, "kjob/sweep/"));
}

static void creating_a_private_pool_may_fail(void **state)
{
	sweep_pool_creation(gettid(), KJOB_KIND_PRIVATE, 2);
}

static void creating_a_named_pool_may_fail(void **state)
{
	sweep_pool_creation(gettid(), KJOB_KIND_NAMED, 1);
}

static void creating_a_worker_thread_may_fail(void **state)
{
	sweep_pool_creation(KTHREADD_PID, KJOB_KIND_PRIVATE, 1);
}

static void a_new_worker_may_fail_to_start(void **state)
{
	unsigned int error_count = 0;
	bool injected = true;

	for (unsigned int bytes = 0; injected; bytes += SMALL_ALLOCATION) {
		struct kjob_pool_params params = { .name = "sweep", .core_workers = 2 };
		int ret;

		fail_new_kthread_allocation(bytes);
		ret = kjob_pool_create(dev, &params);
		injected = restore_kthread_allocations();
		assert_true(!ret || (injected && ret == -ENOMEM));
		error_count += !!ret;
		check_and_stop_pool(ret, &params);
	}
	assert_true(error_count);
}

static void queries_may_fail(void **state)
{
	uint64_t pool = POOL(.core_workers = 1), mask;
	struct kjob_pool_params params = { .cpus = (uintptr_t)&mask, .cpus_size = sizeof(mask) };
	uint32_t plan =
		PLAN(.scope = kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, 0, 0), .delay_ns = HOUR);
	char text[PAGE] = "";
	struct kjob_dump dump = {
		.size = sizeof(dump),
		.text = (uintptr_t)text,
		.text_size = sizeof(text),
	};

	block_workers(pool, 0, 1);
	submit_job(attach_plan(plan, make_job(pool, "nop", 1, 0)));
	for_each_fault(gettid())
		UNDER_FAULT(kjob_get_info(dev, &(struct kjob_info){}));
	for_each_fault(gettid())
		UNDER_FAULT(kjob_op_find(dev, "nop", &(struct kjob_op_info){}));
	for_each_fault(gettid())
		UNDER_FAULT(kjob_pool_get(dev, pool, &params));
	for_each_fault(gettid())
		UNDER_FAULT(kjob_pool_get_stats(dev, pool, &(struct kjob_pool_stats){}));
	for_each_fault(gettid())
		UNDER_FAULT(kjob_pool_get_cpu_stats(dev, pool, &(struct kjob_cpu_stats){}, 1));
	for_each_fault(gettid())
		if (!UNDER_FAULT(ioctl(dev, KJOB_IOC_DUMP, &dump) ? -errno : 0))
			assert_non_null(strstr(text, "sleep"));
}

static void raising_the_limit_and_cancelling_may_fail(void **state)
{
	uint64_t pool = POOL(.kind = KJOB_KIND_NAMED, .core_workers = 1);
	struct kjob_info info;
	int ret;

	for_each_fault(gettid()) {
		reopen_device();
		submit_job(attach_plan(PLAN(.delay_ns = HOUR), make_job(pool, "nop", 7, 0)));
		ret = UNDER_FAULT(kjob_set_limit(dev, 8192));
		assert_int_equal(kjob_get_info(dev, &info), 0);
		assert_int_equal(info.uncollected_limit, ret ? KJOB_UNCOLLECTED_DEFAULT : 8192);
		assert_int_equal(kjob_cancel(dev, 7), 1);
		assert_completion(collect_job(), 7, KJOB_CANCELLED, -ECANCELED);
	}
	for_each_fault(gettid()) {
		submit_job(attach_plan(PLAN(.delay_ns = HOUR), make_job(pool, "nop", 7, 0)));
		if (UNDER_FAULT(kjob_cancel(dev, 7)) < 0)
			assert_int_equal(kjob_cancel(dev, 7), 1);
		assert_completion(collect_job(), 7, KJOB_CANCELLED, -ECANCELED);
	}
	stop_pool(pool);
}

static void reconfiguring_and_shutting_down_a_pool_may_fail(void **state)
{
	struct kjob_pool_stats stats;

	for_each_fault(gettid()) {
		struct kjob_pool_params params = {
			.id = POOL(.core_workers = 1),
			.set = KJOB_PARAM_CORE_WORKERS,
			.core_workers = 2,
		};

		UNDER_FAULT(kjob_pool_set(dev, &params));
		check_and_stop_pool(0, &params);
	}
	for_each_fault(gettid()) {
		uint64_t pool = POOL(.core_workers = 1);

		block_workers(pool, 0, 1);
		if (UNDER_FAULT(kjob_pool_shutdown(dev, pool, KJOB_SHUTDOWN_NOW, 0, &stats)))
			kjob_pool_shutdown(dev, pool, KJOB_SHUTDOWN_NOW, 0, &stats);
		assert_completion(collect_job(), 0, KJOB_INTERRUPTED, -EINTR);
	}
}

/* If a failed call leaked a reference to @scope, releasing it fails with EBUSY. */
static void release_object_and_scope(int object, int scope)
{
	if (object > 0)
		assert_int_equal(kjob_release(dev, object, NULL), 0);
	assert_int_equal(kjob_release(dev, scope, NULL), 0);
}

static int reopen_and_create_scope(void)
{
	reopen_device();
	return kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, 0, HOUR);
}

static void plans_semaphores_and_scopes_may_fail(void **state)
{
	for_each_fault(gettid()) {
		reopen_device();
		UNDER_FAULT(kjob_semaphore_create(dev, 1));
	}
	for_each_fault(gettid()) {
		int parent = reopen_and_create_scope();

		release_object_and_scope(UNDER_FAULT(kjob_scope_create(dev, 0, parent, HOUR)),
					 parent);
	}
	for_each_fault(gettid()) {
		int scope = reopen_and_create_scope();
		uint32_t input = PLAN(.jobs = 1, .scope = scope);
		struct kjob_plan plan = { DEPENDENCY(AFTER_ANY, input, input), .scope = scope };
		int id = UNDER_FAULT(kjob_plan_create(dev, &plan));

		assert_int_equal(kjob_release(dev, input, NULL), 0);
		release_object_and_scope(id, scope);
	}
	for_each_fault(gettid()) {
		int scope = reopen_and_create_scope();

		if (UNDER_FAULT(kjob_release(dev, scope, NULL)))
			kjob_release(dev, scope, NULL);
		assert_int_equal(kjob_release(dev, scope, NULL), -ENOENT);
	}
}

static struct kjob_desc set_detached(struct kjob_desc desc)
{
	desc.flags = KJOB_JOB_DETACH;
	return desc;
}

static void a_failed_submit_loses_no_completion(void **state)
{
	uint64_t pool = POOL(.kind = KJOB_KIND_NAMED, .core_workers = 1);
	int data_fd = create_memfd("", 0);

	for_each_fault(gettid()) {
		uint32_t input = PLAN(.jobs = 1);
		struct kjob_desc jobs[] = {
			make_hash_job(pool, data_fd),
			attach_plan(PLAN(DEPENDENCY(AFTER_ALL, input)),
				    make_job(pool, "nop", 1, 0)),
			attach_plan(input, make_job(pool, "wait", 2, 1)),
			set_detached(make_job(pool, "nop", 3, 0)),
			set_detached(make_job(pool, "wait", 4, 1)),
		};
		struct kjob_batch batch = { .jobs = (uintptr_t)jobs, .nr_jobs = ARRAY_SIZE(jobs) };
		struct kjob_completion completions[ARRAY_SIZE(jobs)];
		uint32_t remaining;

		UNDER_FAULT(kjob_exchange(dev, &batch));
		assert_int_equal(get_uncollected_count(), batch.submitted);
		remaining = batch.nr_jobs - batch.submitted;
		assert_int_equal(kjob_submit(dev, jobs + batch.submitted, remaining), remaining);
		collect_jobs(completions, ARRAY_SIZE(completions));
		for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
			if (!jobs[i].flags)
				assert_completion(completions[i], i, KJOB_SUCCEEDED, 0);
			else if (completions[i].result)
				assert_completion(completions[i], i, KJOB_REJECTED, -ENOMEM);
			else
				assert_completion(completions[i], i, KJOB_PENDING, 0);
		}
		/* A used file has cached requests, so its next submit would not allocate. */
		reopen_device();
	}
	close(data_fd);
	stop_pool(pool);
}

static int run_and_get_result(struct kjob_desc desc)
{
	struct kjob_completion completion = run_job(desc);

	assert_int_equal(completion.outcome, completion.result < 0 ? KJOB_FAILED : KJOB_SUCCEEDED);
	return completion.result;
}

static void an_operation_without_memory_fails_its_job(void **state)
{
	uint64_t pool = POOL(.name = "sweep", .core_workers = 1);
	struct kjob_desc hash = make_hash_job(pool, create_memfd("abc", 3)), sum = hash;
	struct kjob_desc primes = make_job(pool, "primes", 0, 0);
	const struct {
		struct kjob_desc *desc;
		int result;
	} cases[] = { { &hash, 3 }, { &sum, 'a' + 'b' + 'c' }, { &primes, 4 } };

	sum.op = make_job(pool, "sum", 0, 0).op;
	primes.args[1] = 10;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for_each_fault(find_kernel_thread(has_name_prefix, "kjob/sweep/")) {
			int result = UNDER_FAULT(run_and_get_result(*cases[i].desc));

			assert_true(result == -ENOMEM || result == cases[i].result);
		}
	}
	close(hash.args[0]);
}

static void assert_all_succeed(unsigned int count)
{
	while (count--)
		assert_int_equal(collect_job().outcome, KJOB_SUCCEEDED);
}

static void accepted_jobs_finish_without_memory(void **state)
{
	uint64_t pool = POOL(.core_workers = 2, .max_workers = 8);
	uint64_t handoff = POOL(.core_workers = 1, .max_workers = 8, .capacity = KJOB_HANDOFF,
				.policy = KJOB_BLOCK);
	uint32_t input = PLAN(.jobs = 1, .delay_ns = MS),
		 superseded = PLAN(.jobs = 1, .delay_ns = HOUR);

	load_module("kjob_test_ops");
	fail_kthread_allocations();
	submit_job(attach_plan(PLAN(DEPENDENCY(AFTER_ALL, input)), make_job(pool, "nop", 0, 0)));
	submit_job(attach_plan(input, make_job(pool, "nop", 0, 0)));
	submit_job(make_job(pool, "fork", 0, 0));
	submit_job(make_job(pool, "wait", 0, MS));
	submit_job(attach_plan(PLAN(.period_ns = MS, .runs = 2), make_job(pool, "nop", 0, 0)));
	submit_jobs(attach_plan(PLAN(.semaphore = kjob_semaphore_create(dev, 1)),
				make_job(pool, "wait", 0, MS)),
		    2);
	assert_all_succeed(7);

	submit_job(attach_plan(PLAN(.timeout_ns = MS, .retries = 1),
			       make_job(pool, "sleep", 1, HOUR)));
	assert_completion(collect_job(), 1, KJOB_TIMED_OUT, -ETIME);
	submit_job(attach_plan(superseded, make_job(pool, "nop", 2, 0)));
	PLAN(DEPENDENCY(AFTER_ANY, input, superseded));
	assert_completion(collect_job(), 2, KJOB_CANCELLED, -ECANCELED);

	submit_jobs(make_job(pool, "sleep", 0, 10 * MS), 6);
	submit_jobs(make_job(handoff, "sleep", 0, 10 * MS), 4);
	assert_all_succeed(10);
	wait_until(get_stats(pool).spawn_failures && get_stats(handoff).spawn_failures);
	assert_true(restore_kthread_allocations());

	/* The pool grows again once allocations succeed. */
	block_workers(pool, 0, 4);
	assert_int_equal(unload_module("kjob_test_ops"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(open_may_fail),
		DEVICE_TEST(creating_a_private_pool_may_fail),
		DEVICE_TEST(creating_a_named_pool_may_fail),
		DEVICE_TEST(creating_a_worker_thread_may_fail),
		DEVICE_TEST(queries_may_fail),
		DEVICE_TEST(raising_the_limit_and_cancelling_may_fail),
		DEVICE_TEST(reconfiguring_and_shutting_down_a_pool_may_fail),
		DEVICE_TEST(plans_semaphores_and_scopes_may_fail),
		DEVICE_TEST(a_failed_submit_loses_no_completion),
		DEVICE_TEST(an_operation_without_memory_fails_its_job),
		DEVICE_TEST(a_new_worker_may_fail_to_start),
		DEVICE_TEST(accepted_jobs_finish_without_memory),
	};

	if (!can_inject_faults()) {
		puts("ok 1 # SKIP this kernel cannot inject faults");
		return 0;
	}
	return cmocka_run_group_tests_name("faults", tests, enable_fault_injection,
					   disable_fault_injection);
}
