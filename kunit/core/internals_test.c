// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pool states that the public API cannot produce on demand. This is the only suite that
 * uses the core's private headers.
 */
#include "../../module/core/queue.h"
#include "../../module/core/worker.h"
#include "../helpers/test_job.h"

/* Advances the counters of an idle pool as if by @job_count jobs and @flush_count flushes. */
static void advance_counters(struct kjob_pool *pool, unsigned long job_count,
			     unsigned int flush_count)
{
	struct kjob_cpu *cpu;

	guard(raw_spinlock_irqsave)(&pool->lock);
	cpu = this_cpu_ptr(pool->cpu);
	pool->granted += job_count;
	pool->released += job_count;
	cpu->released += job_count;
	for (int color = 0; color < KJOB_NR_COLORS; color++) {
		cpu->begun[color] += job_count;
		atomic_long_add(job_count, &cpu->finished[color]);
	}
	WRITE_ONCE(pool->epoch, pool->epoch + round_down(flush_count, KJOB_NR_COLORS));
}

static const struct wrap_boundary {
	const char *name;
	unsigned long jobs;
	unsigned int flushes;
} wrap_boundaries[] = {
	{ "unsigned", ULONG_MAX - 50, UINT_MAX - 8 },
	{ "signed", LONG_MAX - 50, INT_MAX - 8 },
	{ "32 bits", U32_MAX - 50, 0 },
};

KUNIT_ARRAY_PARAM_DESC(wrap_boundary, wrap_boundaries, name);

/* A ring's indexes start just below the wraparound. This test cycles one ring several times. */
static void each_job_runs_once_as_indexes_and_counters_wrap(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 30);
	const struct wrap_boundary *wrap_boundary = test->param_value;

	move_to_nth_cpu(test, 0);
	advance_counters(pool, wrap_boundary->jobs, wrap_boundary->flushes);
	for (int round = 0; round < 16; round++) {
		struct test_job *jobs = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 32);

		KUNIT_ASSERT_EQ(test, step_try_submit(create_job(test, pool)), -EAGAIN);
		for (int i = 0; i < 32; i += 3) {
			kjob_cancel_sync(&jobs[i].job);
			KUNIT_ASSERT_EQ(test, atomic_xchg(&jobs[i].end_count, 0), 1);
			atomic_set(&jobs[i].start_count, 0);
			SUBMIT(test, &jobs[i]);
		}
		release_latches(jobs, 32);
		kjob_pool_flush(pool);
		for (int i = 0; i < 32; i++)
			KUNIT_ASSERT_EQ_MSG(test, get_end_count(&jobs[i]), 1, "round %d", round);
		finish_jobs(test, jobs, 32);
	}
}

/*
 * A worker can be preempted between loading ring->head and loading that entry. This test
 * makes the same two loads, with up to twice the ring's size in evictions between them.
 */
static void evictions_never_lap_the_only_worker(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = 4, .policy = KJOB_DISCARD_OLDEST);
	struct kjob_ring *ring = &pool->queues[0]->lanes[KJOB_PRIO_NORMAL].ring;
	struct test_job *blocker = block_worker(test, pool);
	int count = 2 * (ring->mask + 1);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, count);
	unsigned long head = READ_ONCE(ring->head);

	for (int i = 0; i < count; i++) {
		struct kjob *found, *oldest = &jobs[max(i - 3, 0)].job;

		SUBMIT(test, &jobs[i]);
		found = READ_ONCE(ring->entries[head & ring->mask]);
		if (found)
			KUNIT_ASSERT_PTR_EQ_MSG(test, found, oldest, "after job %d", i);
	}
	for (int i = 0; i < count - 4; i++)
		EXPECT_JOB_END(test, &jobs[i], KJOB_DISCARDED, -ENOBUFS);
	release_latch(blocker);
	finish_jobs(test, &jobs[count - 4], 4);
	for (int i = count - 3; i < count; i++)
		KUNIT_EXPECT_LT(test, jobs[i - 1].order, jobs[i].order);
}

/* On a debug kernel no job is short enough to trigger steal throttling, so force it. */
static long set_steals_too_short(struct test_job *job)
{
	kjob_get_current_worker()->steals_too_short = true;
	return 0;
}

/* Returns whether the idle worker of @pool is throttled, or becomes so within 2 ms. */
static bool poll_for_steal_throttling(struct kjob_pool *pool)
{
	int throttled;

	return !read_poll_timeout_atomic(READ_ONCE, throttled, throttled, 1, 2000, false,
					 pool->steal_throttled);
}

/* A submit wakes no worker while one is throttled, so that worker must find the job by polling. */
static void throttled_worker_steals_a_queued_job(struct kunit *test)
{
	unsigned long deadline = jiffies + TEST_TIMEOUT;
	struct cpumask *cpus = fixture_alloc(test, 1, cpumask_size());
	struct kjob_pool *pool;
	struct test_job *job;
	int throttle_count = 0;

	require_cpus(test, 2);
	cpumask_set_cpu(cpumask_first(get_default_cpus(test)), cpus);
	cpumask_set_cpu(cpumask_last(get_default_cpus(test)), cpus);
	pool = POOL(test, .cpus = cpus, .core_workers = 2);
	job = create_step_job(test, pool, set_steals_too_short, NULL);
	move_to_cpu(test, start_new_jobs(test, pool, BLOCK_SPIN, 1)->cpu);

	for (int runs = 0; throttle_count < 20 && time_before(jiffies, deadline); runs++) {
		unsigned long run_deadline = jiffies + TEST_TIMEOUT;

		throttle_count += poll_for_steal_throttling(pool);
		SUBMIT(test, job);
		while (get_end_count(job) == runs && time_before(jiffies, run_deadline))
			cond_resched();
		KUNIT_ASSERT_EQ(test, get_end_count(job), runs + 1);
	}
	KUNIT_EXPECT_GT(test, throttle_count, 0);
}

/* The worker is already in pool->workers. root.base is unused while the root frame is closed. */
static int set_exec_marker(void *data)
{
	struct kjob_pool *pool = *(struct kjob_pool **)data;
	struct kjob_worker *worker = pool ? xa_load(&pool->workers, 1) : NULL;

	if (worker)
		worker->exec.root.base = 1;
	return 0;
}

static long get_exec_marker(struct test_job *job)
{
	return kjob_get_current_worker()->exec.root.base;
}

/* kjob_pool_set() reads each worker's exec, and must not see it partly reinitialized. */
static void starting_worker_does_not_clear_its_exec_state(struct kunit *test)
{
	struct kjob_pool **pool = NEW(test, struct kjob_pool *);
	struct test_job *job;

	*pool = POOL(test, .core_workers = 1, .worker_start = set_exec_marker, .data = pool);
	block_worker(test, *pool);
	KUNIT_ASSERT_EQ(test, SET_CONFIG(*pool, KJOB_SET_CORE_WORKERS, .core_workers = 2), 0);
	job = create_step_job(test, *pool, get_exec_marker, NULL);
	SUBMIT(test, job);
	EXPECT_JOB_END(test, job, KJOB_SUCCEEDED, 1);
}

/* A 32-bit count of microseconds wraps after 71 minutes. */
static void queue_wait_of_two_hours_does_not_wrap(struct kunit *test)
{
	const u64 wait_ns = 2ULL * 3600 * NSEC_PER_SEC;
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob_latency *latency = NEW(test, struct kjob_latency);
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *job = submit_new_job(test, pool);

	KUNIT_ASSERT_TRUE(test, atomic_read(&job->job.state) & KJOB_SAMPLED);
	job->job.ready_ns -= wait_ns;
	release_latch(blocker);
	kjob_pool_shutdown(pool);
	KUNIT_ASSERT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	kjob_pool_get_latency(pool, latency);
	KUNIT_EXPECT_GE(test, latency->queue_wait.sum_ns, wait_ns);
	KUNIT_EXPECT_EQ(test, latency->queue_wait.buckets[KJOB_BUCKETS - 1], 1);
}

static void eviction_does_not_rescan_the_holes_of_a_ring(struct kunit *test)
{
	struct kjob jobs[4];
	struct kjob *entries[] = { &jobs[0], &jobs[1], &jobs[2], &jobs[3] };
	struct kjob_ring *ring = NEW(test, struct kjob_ring);

	ring->entries = entries;
	ring->mask = ARRAY_SIZE(entries) - 1;
	ring->tail = ARRAY_SIZE(entries);
	for (int i = 0; i < ARRAY_SIZE(jobs); i++) {
		KUNIT_ASSERT_PTR_EQ(test, kjob_ring_remove_oldest(ring, false), &jobs[i]);
		/* A scan that started before this entry again would return the job twice. */
		entries[i] = &jobs[i];
	}
	KUNIT_EXPECT_NULL(test, kjob_ring_remove_oldest(ring, false));
	KUNIT_EXPECT_EQ(test, ring->head, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(eviction_does_not_rescan_the_holes_of_a_ring),
	KUNIT_CASE_PARAM(each_job_runs_once_as_indexes_and_counters_wrap, wrap_boundary_gen_params),
	KUNIT_CASE(evictions_never_lap_the_only_worker),
	KUNIT_CASE(throttled_worker_steals_a_queued_job),
	KUNIT_CASE(starting_worker_does_not_clear_its_exec_state),
	KUNIT_CASE(queue_wait_of_two_hours_does_not_wrap),
	{},
};

FIXTURE_SUITE(internals, cases);
