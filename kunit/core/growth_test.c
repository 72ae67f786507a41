// SPDX-License-Identifier: GPL-2.0-only
/*
 * Adding workers and retiring them.
 */
#include "../helpers/test_job.h"

struct concurrency {
	atomic_t running_count;
	atomic_t peak;
};

static long spin_for_200_us(struct test_job *job)
{
	struct concurrency *concurrency = job->data;
	ktime_t end = ktime_add_us(ktime_get(), 200);

	update_peak(&concurrency->peak, atomic_inc_return(&concurrency->running_count));
	while (ktime_before(ktime_get(), end))
		cond_resched();
	atomic_dec(&concurrency->running_count);
	return 0;
}

/* Runs 1,000 jobs that never sleep, and returns the peak number that ran concurrently. */
static int measure_peak_concurrency(struct kunit *test, struct kjob_pool *pool)
{
	struct concurrency *concurrency = NEW(test, struct concurrency);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, 1000);

	for (int i = 0; i < 1000; i++) {
		jobs[i].step = spin_for_200_us;
		jobs[i].data = concurrency;
	}
	KUNIT_ASSERT_EQ(test, kjob_submit_batch(pool, create_kjob_array(test, jobs, 1000), 1000),
			1000);
	finish_jobs(test, jobs, 1000);
	return atomic_read(&concurrency->peak);
}

static void cpu_bound_jobs_add_no_worker(struct kunit *test)
{
	unsigned int cpus = cpumask_weight(get_default_cpus(test));
	struct kjob_pool *pool = POOL(test);

	KUNIT_EXPECT_LE(test, measure_peak_concurrency(test, pool), cpus);
	EXPECT_STAT(test, pool, peak_workers, cpus);
}

static void extra_workers_stay_idle_during_cpu_bound_jobs(struct kunit *test)
{
	unsigned int cpus = cpumask_weight(get_default_cpus(test));
	struct kjob_pool *pool = POOL(test);

	finish_jobs(test, start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, cpus + 8), cpus + 8);
	sleep_briefly();
	KUNIT_EXPECT_LE(test, measure_peak_concurrency(test, pool), cpus);
}

static void sleeping_jobs_grow_the_pool_to_its_cap_and_back(struct kunit *test)
{
	unsigned int core = cpumask_weight(get_default_cpus(test)), cap = core + 48;
	struct kjob_pool *pool = POOL(test, .max_workers = cap, .keepalive_ms = 50);
	struct test_job *jobs = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1000);

	AWAIT_STAT(test, pool, blocked_workers, cap);
	sleep_briefly();
	EXPECT_STAT(test, pool, queued, 1000 - cap);
	finish_jobs(test, jobs, 1000);
	EXPECT_STAT(test, pool, peak_workers, cap);
	AWAIT_STAT(test, pool, workers, core);
	AWAIT_STAT(test, pool, free_places, 1025 * core);
}

static void sleeping_adds_a_worker_only_for_a_waiting_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 8);

	block_worker(test, pool);
	AWAIT_STAT(test, pool, blocked_workers, 1);
	sleep_briefly();
	EXPECT_STAT(test, pool, peak_workers, 1);
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));
	EXPECT_STAT(test, pool, peak_workers, 2);
}

static void grow_when_full_queues_then_grows_then_rejects(struct kunit *test)
{
	static const unsigned int workers[] = { 2, 2, 2, 2, 3, 4 };
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .max_workers = 4, .capacity = 2,
				      .growth = KJOB_GROW_WHEN_FULL);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 7);

	for (int i = 0; i < 6; i++) {
		KUNIT_ASSERT_EQ(test, step_try_submit(&jobs[i]), 0);
		EXPECT_STAT(test, pool, workers, workers[i]);
	}
	KUNIT_EXPECT_EQ(test, step_submit(&jobs[6]), -EAGAIN);
	AWAIT_STAT(test, pool, running, 4);
	finish_jobs(test, jobs, 6);
}

static void new_worker_takes_the_oldest_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 2, .capacity = 3,
				      .growth = KJOB_GROW_WHEN_FULL);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 4);

	block_worker(test, pool);
	/* Jobs are ordered by age only within one CPU's queue. */
	move_to_nth_cpu(test, 2);
	for (int i = 0; i < 4; i++)
		SUBMIT(test, &jobs[i]);
	AWAIT(test, get_start_count(&jobs[0]));
}

static long spin_in_managed_block(struct test_job *job)
{
	kjob_block_begin();
	kjob_block_begin();
	kjob_block_end();
	release_latch(job->data);
	while (!completion_done(&job->latch))
		cond_resched();
	kjob_block_end();
	return 0;
}

static void managed_block_adds_a_worker_under_either_growth_rule(struct kunit *test)
{
	for (int growth = KJOB_GROW_WHEN_BLOCKED; growth <= KJOB_GROW_WHEN_FULL; growth++) {
		struct kjob_pool *pool =
			POOL(test, .core_workers = 1, .max_workers = 2, .growth = growth);
		struct test_job *blocker = create_step_job(test, pool, spin_in_managed_block, NULL);
		struct test_job *next = create_job(test, pool);

		blocker->data = next;
		SUBMIT(test, blocker);
		AWAIT(test, completion_done(&next->latch));
		EXPECT_STAT(test, pool, blocked_workers, 1);
		SUBMIT(test, next);
		EXPECT_JOB_SUCCESS(test, next);
		finish_jobs(test, blocker, 1);
		EXPECT_STAT(test, pool, blocked_workers, 0);
	}
}

static void managed_block_adds_a_worker_again_after_one_has_retired(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 2, .keepalive_ms = 1,
				      .growth = KJOB_GROW_WHEN_FULL);
	struct test_job *blocker = create_step_job(test, pool, spin_in_managed_block, NULL);
	struct test_job *first = create_job(test, pool), *second = create_job(test, pool);

	blocker->data = second;
	SUBMIT(test, blocker);
	AWAIT(test, completion_done(&second->latch));
	SUBMIT(test, first);
	EXPECT_JOB_SUCCESS(test, first);
	AWAIT_STAT(test, pool, workers, 1);

	SUBMIT(test, second);
	EXPECT_JOB_SUCCESS(test, second);
	finish_jobs(test, blocker, 1);
}

static long begin_managed_block(struct test_job *job)
{
	kjob_block_begin();
	return 0;
}

static void unbalanced_managed_block_ends_with_its_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);

	kjob_block_begin();
	kjob_block_end();
	SUBMIT(test, create_step_job(test, pool, begin_managed_block, NULL));
	start_new_jobs(test, pool, BLOCK_SPIN, 1);
	EXPECT_STAT(test, pool, blocked_workers, 0);
}

static void extra_worker_stays_for_the_keepalive(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 3, .capacity = 2,
				      .keepalive_ms = 3600 * MSEC_PER_SEC);

	finish_jobs(test, start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 3), 3);
	sleep_briefly();
	EXPECT_STAT(test, pool, workers, 3);
	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_KEEPALIVE, .keepalive_ms = 1), 0);
	AWAIT_STAT(test, pool, workers, 1);
	AWAIT_STAT(test, pool, free_places, 3);
}

static void timed_out_core_workers_restart_for_new_jobs(struct kunit *test)
{
	for (int growth = KJOB_GROW_WHEN_BLOCKED; growth <= KJOB_GROW_WHEN_FULL; growth++) {
		struct kjob_pool *pool = POOL(test, .core_workers = 2, .keepalive_ms = 1,
					      .growth = growth, .flags = KJOB_POOL_CORE_TIMEOUT);

		AWAIT_STAT(test, pool, workers, 0);
		finish_jobs(test, start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2), 2);
		AWAIT_STAT(test, pool, workers, 0);
	}
}

static void submit_as_the_last_worker_retires_is_run(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .keepalive_ms = 1,
				      .capacity = KJOB_HANDOFF, .flags = KJOB_POOL_CORE_TIMEOUT);

	for (int i = 0; i < 60; i++) {
		finish_jobs(test, submit_new_job(test, pool), 1);
		fsleep(jiffies_to_usecs(2) * i / 60);
	}
}

/* State of a worker_start hook that succeeds only @remaining_count more times. */
struct spawn_limit {
	atomic_t remaining_count;
	atomic_t worker_count;
};

static int admit_worker(void *data)
{
	struct spawn_limit *spawn_limit = data;

	if (atomic_dec_if_positive(&spawn_limit->remaining_count) < 0)
		return -EDQUOT;
	atomic_inc(&spawn_limit->worker_count);
	return 0;
}

static void count_worker_exit(void *data)
{
	atomic_dec(&((struct spawn_limit *)data)->worker_count);
}

static struct kjob_pool_config *create_limited_config(struct kunit *test, int remaining_count)
{
	struct kjob_pool_config *config = NEW(test, struct kjob_pool_config);
	struct spawn_limit *spawn_limit = NEW(test, struct spawn_limit);

	atomic_set(&spawn_limit->remaining_count, remaining_count);
	config->name = "spawn_limit";
	config->core_workers = 1;
	config->max_workers = 3;
	config->worker_start = admit_worker;
	config->worker_exit = count_worker_exit;
	config->data = spawn_limit;
	return config;
}

static void failed_core_worker_fails_the_create(struct kunit *test)
{
	struct kjob_pool_config *config = create_limited_config(test, 2);
	struct spawn_limit *spawn_limit = config->data;
	struct kjob_pool *pool;

	config->core_workers = 3;
	pool = kjob_pool_create(config);
	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(pool), -EDQUOT);
	KUNIT_EXPECT_EQ(test, atomic_read(&spawn_limit->worker_count), 0);
	kjob_pool_destroy(pool);
}

static void failed_extra_worker_loses_no_job(struct kunit *test)
{
	struct kjob_pool_config *config = create_limited_config(test, 1);
	struct kjob_pool *pool;
	struct test_job *jobs;

	config->capacity = KJOB_HANDOFF;
	pool = fixture_create_pool(test, config);
	jobs = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	AWAIT(test, STAT(pool, spawn_failures));
	finish_jobs(test, jobs, 2);
}

static void failed_worker_start_is_retried(struct kunit *test)
{
	struct kjob_pool_config *config = create_limited_config(test, 1);
	struct test_job *blocker = block_worker(test, fixture_create_pool(test, config));
	struct test_job *waiting = submit_new_job(test, blocker->pool);
	struct spawn_limit *spawn_limit = config->data;

	AWAIT(test, STAT(blocker->pool, spawn_failures));
	atomic_set(&spawn_limit->remaining_count, 1);
	EXPECT_JOB_SUCCESS(test, waiting);
}

static void sibling_wait_completes_when_no_worker_can_start(struct kunit *test)
{
	struct kjob_pool *pool = fixture_create_pool(test, create_limited_config(test, 1));
	struct test_job *sibling = create_job(test, pool);
	struct test_job *waiter = create_step_job(test, pool, step_submit_and_wait, sibling);

	SUBMIT(test, waiter);
	EXPECT_JOB_SUCCESS(test, waiter);
}

/* Simulates a thread whose creation waits for memory that the pool's jobs would free. */
static int stall_workers_after_the_first(void *data)
{
	struct test_job *stall = data;

	if (atomic_inc_return(&stall->start_count) > 1)
		wait_for_completion(&stall->latch);
	return 0;
}

static struct kjob_pool *create_stalling_pool(struct kunit *test, struct test_job *stall)
{
	return POOL(test, .cpus = cpumask_of(cpumask_first(cpu_online_mask)), .max_workers = 2,
		    .worker_start = stall_workers_after_the_first, .data = stall);
}

static void stalled_thread_creation_stalls_no_sibling_wait(struct kunit *test)
{
	struct test_job *sibling =
		create_job(test, create_stalling_pool(test, create_job(test, NULL)));
	struct test_job *waiter =
		create_step_job(test, sibling->pool, step_submit_and_wait, sibling);

	SUBMIT(test, waiter);
	EXPECT_JOB_SUCCESS(test, waiter);
}

static void stalled_thread_creation_stalls_no_worker(struct kunit *test)
{
	struct test_job *stall = create_job(test, NULL);
	struct kjob_pool *pool = create_stalling_pool(test, stall);
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *queued = submit_new_jobs(test, pool, BLOCK_NONE, 3);

	AWAIT(test, get_start_count(stall) == 2);
	release_latch(blocker);
	finish_jobs(test, queued, 3);
	finish_jobs(test, submit_new_job(test, pool), 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(cpu_bound_jobs_add_no_worker),
	KUNIT_CASE(extra_workers_stay_idle_during_cpu_bound_jobs),
	KUNIT_CASE(sleeping_jobs_grow_the_pool_to_its_cap_and_back),
	KUNIT_CASE(sleeping_adds_a_worker_only_for_a_waiting_job),
	KUNIT_CASE(grow_when_full_queues_then_grows_then_rejects),
	KUNIT_CASE(new_worker_takes_the_oldest_job),
	KUNIT_CASE(managed_block_adds_a_worker_under_either_growth_rule),
	KUNIT_CASE(managed_block_adds_a_worker_again_after_one_has_retired),
	KUNIT_CASE(unbalanced_managed_block_ends_with_its_job),
	KUNIT_CASE(extra_worker_stays_for_the_keepalive),
	KUNIT_CASE(timed_out_core_workers_restart_for_new_jobs),
	KUNIT_CASE(submit_as_the_last_worker_retires_is_run),
	KUNIT_CASE(failed_core_worker_fails_the_create),
	KUNIT_CASE(failed_extra_worker_loses_no_job),
	KUNIT_CASE(failed_worker_start_is_retried),
	KUNIT_CASE(sibling_wait_completes_when_no_worker_can_start),
	KUNIT_CASE_SLOW(stalled_thread_creation_stalls_no_sibling_wait),
	KUNIT_CASE(stalled_thread_creation_stalls_no_worker),
	{},
};

FIXTURE_SUITE(growth, cases);
