// SPDX-License-Identifier: GPL-2.0-only
/*
 * KJOB_DISCARD_OLDEST: which jobs it may evict, how many, and at what cost.
 */
#include <linux/hrtimer.h>

#include "../helpers/test_task.h"

/* The pool's only worker is blocked, and @capacity slots are free. */
static struct kjob_pool *create_blocked_pool(struct kunit *test, unsigned int capacity)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = capacity, .policy = KJOB_DISCARD_OLDEST);

	block_worker(test, pool);
	return pool;
}

static void waiting_tasks_and_promises_are_not_evicted(struct kunit *test)
{
	struct kjob_pool *pool = create_blocked_pool(test, 3);
	struct test_task *delayed = submit_delayed_task(test, pool, HOUR);
	struct test_task *promise = submit_new_promises(test, pool, 1);
	struct test_task *dependent = create_task(test, pool);
	struct test_job *new_job = create_job(test, pool);

	set_task_inputs(test, dependent, KJOB_AFTER_ALL, promise, 1);
	submit_task(test, dependent);
	SUBMIT(test, new_job);
	KUNIT_EXPECT_EQ(test, kjob_outcome(&new_job->job), KJOB_DISCARDED);
	KUNIT_EXPECT_EQ(test,
			get_task_end_count(delayed) + get_task_end_count(promise) +
				get_task_end_count(dependent),
			0);
	EXPECT_STAT(test, pool, waiting, 3);
}

struct shutdown_timer {
	struct hrtimer timer;
	struct kjob_pool *pool;
};

static enum hrtimer_restart shut_down_pool(struct hrtimer *timer)
{
	kjob_pool_shutdown(container_of(timer, struct shutdown_timer, timer)->pool);
	return HRTIMER_NORESTART;
}

/* A timer interrupt shuts the pool down at an arbitrary point of a submit. */
static void submit_that_races_with_shutdown_loses_one_job_at_most(struct kunit *test)
{
	struct shutdown_timer *shutdown = NEW(test, struct shutdown_timer);

	hrtimer_setup(&shutdown->timer, shut_down_pool, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	for (int round = 0; round < 24; round++) {
		struct kjob_pool *pool = create_blocked_pool(test, 1);
		struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, 2);
		unsigned long deadline = jiffies + TEST_TIMEOUT;
		unsigned int accepted_count = 0;
		long err;

		SUBMIT(test, &jobs[1]);
		shutdown->pool = pool;
		hrtimer_start(&shutdown->timer, (1000 + 37 * round) * NSEC_PER_USEC,
			      HRTIMER_MODE_REL_HARD);
		while (!(err = step_submit(&jobs[accepted_count % 2])) &&
		       time_before(jiffies, deadline))
			accepted_count++;
		hrtimer_cancel(&shutdown->timer);

		KUNIT_ASSERT_EQ(test, err, -ESHUTDOWN);
		/* Each accepted job evicted one, and the refused job evicted none. */
		KUNIT_ASSERT_EQ_MSG(test, STAT(pool, discarded), accepted_count, "round %d", round);
	}
}

#define SAMPLE_COUNT 50

/*
 * Compares the fastest submit to each of two full pools. The samples alternate, so
 * the speed and load of the machine affect both pools alike.
 */
static void expect_similar_submit_cost(struct kunit *test, struct kjob_pool *small_pool,
				       struct kjob_pool *large_pool)
{
	struct test_job *jobs[] = {
		create_jobs(test, small_pool, BLOCK_NONE, SAMPLE_COUNT),
		create_jobs(test, large_pool, BLOCK_NONE, SAMPLE_COUNT),
	};
	u64 min_ns[] = { U64_MAX, U64_MAX };

	for (int sample = 0; sample < SAMPLE_COUNT; sample++) {
		for (int i = 0; i < 2; i++) {
			u64 start_ns = ktime_get_ns();

			SUBMIT(test, &jobs[i][sample]);
			min_ns[i] = min(min_ns[i], ktime_get_ns() - start_ns);
		}
	}
	kunit_info(test, "fastest submit: %llu ns (small pool), %llu ns (large pool)\n", min_ns[0],
		   min_ns[1]);
	KUNIT_EXPECT_LE(test, min_ns[1], 3 * min_ns[0]);
}

/* A kicked re-armable job is queued and, like a resumed task, cannot be evicted. */
static struct kjob_pool *create_pool_of_unevictable_jobs(struct kunit *test, unsigned int job_count)
{
	struct kjob_pool *pool = create_blocked_pool(test, job_count);
	struct test_task *jobs = create_tasks(test, pool, BLOCK_NONE, job_count);

	for (unsigned int i = 0; i < job_count; i++) {
		kjob_rearmable_init(&jobs[i].rearmable, test_task_run, test_task_done);
		kjob_kick(&submit_task(test, &jobs[i])->rearmable);
		cond_resched();
	}
	EXPECT_STAT(test, pool, queued, job_count);
	return pool;
}

static void submit_cost_does_not_grow_with_unevictable_jobs(struct kunit *test)
{
	expect_similar_submit_cost(test, create_pool_of_unevictable_jobs(test, 4),
				   create_pool_of_unevictable_jobs(test, 4000));
}

static void queued_sequence_members_are_skipped(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 1, .capacity = 4,
				      .policy = KJOB_DISCARD_OLDEST);
	struct test_job *blocker = block_worker(test, pool);
	struct kjob_scope *sequence = SCOPE(test, .rule = KJOB_SCOPE_SEQUENCE);
	struct test_task *members = create_tasks(test, pool, BLOCK_NONE, 2);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, 5);

	for (int i = 0; i < 2; i++) {
		submit_to_scope(test, sequence, &members[i]);
		SUBMIT(test, &jobs[i]);
	}
	for (int i = 2; i < 5; i++) {
		SUBMIT(test, &jobs[i]);
		KUNIT_EXPECT_EQ(test, kjob_outcome(&jobs[i - 2].job), KJOB_DISCARDED);
	}

	release_latch(blocker);
	KUNIT_EXPECT_EQ(test, join_scope(test, sequence), 0);
	for (int i = 0; i < 2; i++) {
		EXPECT_TASK_SUCCESS(test, &members[i]);
		EXPECT_JOB_SUCCESS(test, &jobs[3 + i]);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(waiting_tasks_and_promises_are_not_evicted),
	KUNIT_CASE(submit_that_races_with_shutdown_loses_one_job_at_most),
	KUNIT_CASE(submit_cost_does_not_grow_with_unevictable_jobs),
	KUNIT_CASE(queued_sequence_members_are_skipped),
	{},
};

FIXTURE_SUITE(eviction, cases);
