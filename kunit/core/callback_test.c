// SPDX-License-Identifier: GPL-2.0-only
/*
 * Callbacks that reinitialize or resubmit their job during a wait or a cancel.
 */
#include "../helpers/test_thread.h"

/* A callback must not sleep, so it busy-waits while the test makes its call. */
static void release_latch_and_spin(struct test_job *job)
{
	release_latch(job);
	mdelay(20);
}

static void wait_for_latch(struct kunit *test, struct test_job *job)
{
	KUNIT_ASSERT_NE(test, wait_for_completion_timeout(&job->latch, TEST_TIMEOUT), 0);
}

static long reinitialize_job(struct test_job *job)
{
	kjob_init(&job->job, test_job_run, test_job_done);
	return 0;
}

static long reinitialize_job_and_spin(struct test_job *job)
{
	reinitialize_job(job);
	release_latch_and_spin(job);
	return 0;
}

static void cancel_sync_waits_for_a_callback_that_has_reinitialized_the_job(struct kunit *test)
{
	struct test_job *job = create_job(test, POOL(test, .core_workers = 1));

	job->on_done = reinitialize_job_and_spin;
	SUBMIT(test, job);
	wait_for_latch(test, job);
	KUNIT_EXPECT_FALSE(test, kjob_cancel_sync(&job->job));
	KUNIT_EXPECT_EQ(test, get_end_count(job), 1);
}

static void waiter_gets_the_result_of_a_job_that_is_reinitialized(struct kunit *test)
{
	struct test_job *job = block_worker(test, POOL(test, .core_workers = 1));
	struct test_thread *waiter = spawn_blocked_thread(test, step_wait, job);

	job->value = 42;
	job->on_done = reinitialize_job_and_spin;
	release_latch(job);
	KUNIT_EXPECT_EQ(test, join_thread(test, waiter), 42);
	KUNIT_EXPECT_EQ(test, get_end_count(job), 1);
}

static long sleep_until_stop_request(struct kjob *job)
{
	schedule_timeout_interruptible(2 * TEST_TIMEOUT);
	return -EINTR;
}

static long reinitialize_job_and_resubmit(struct test_job *job)
{
	kjob_init(&job->job, sleep_until_stop_request, test_job_done);
	return step_try_submit(job);
}

static void cancel_sync_stops_a_job_that_is_reinitialized_and_resubmitted(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *job = start_new_jobs(test, pool, BLOCK_UNINTERRUPTIBLE, 1);
	struct test_thread *canceller = spawn_blocked_thread(test, step_cancel_sync, job);

	job->on_done = reinitialize_job_and_resubmit;
	release_latch(job);
	join_thread(test, canceller);
	KUNIT_EXPECT_EQ(test, STAT(pool, accepted), get_end_count(job));
	KUNIT_EXPECT_NE(test, kjob_wait_timeout(&job->job, 0), -ETIMEDOUT);
}

static void cancel_and_wait_may_race_with_reinitialization(struct kunit *test)
{
	struct test_job *job = create_job(test, POOL(test));

	job->on_done = reinitialize_job;
	for (int round = 0; round < 300; round++) {
		SUBMIT(test, job);
		udelay(round);
		if (round % 3 == 1)
			kjob_cancel(&job->job);
		else if (round % 3 == 2)
			kjob_wait_timeout(&job->job, TEST_TIMEOUT);
		kjob_cancel_sync(&job->job);
		KUNIT_ASSERT_EQ(test, get_end_count(job), round + 1);
	}
}

/* Only the first callback resubmits, to the pool in @job->data. */
static long resubmit_to_other_pool_and_spin(struct test_job *job)
{
	struct kjob_pool *other_pool = xchg(&job->data, NULL);
	int err;

	if (!other_pool)
		return 0;
	err = kjob_try_submit(other_pool, &job->job);
	release_latch_and_spin(job);
	return err;
}

static void cancel_sync_waits_for_a_callback_that_resubmitted_to_another_pool(struct kunit *test)
{
	struct test_job *job = create_job(test, POOL(test, .core_workers = 1));

	job->data = block_worker(test, POOL(test, .core_workers = 1))->pool;
	job->on_done = resubmit_to_other_pool_and_spin;
	SUBMIT(test, job);
	wait_for_latch(test, job);
	KUNIT_EXPECT_TRUE(test, kjob_cancel_sync(&job->job));
	KUNIT_EXPECT_EQ(test, get_end_count(job), 2);
}

/* A CPU records 8 nested callbacks, and only counts the rest. */
#define CALLBACK_DEPTH 10

static long step_spin(struct test_job *job)
{
	release_latch_and_spin(job);
	return 0;
}

static long step_wait_and_get_end_count(struct test_job *job)
{
	kjob_wait(&job->job);
	return get_end_count(job);
}

static void wait_covers_deeply_nested_callbacks(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 1);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, CALLBACK_DEPTH);
	struct test_thread *waiters[CALLBACK_DEPTH];

	block_worker(test, pool);
	for (int i = 0; i < CALLBACK_DEPTH; i++) {
		bool is_innermost = i == CALLBACK_DEPTH - 1;

		jobs[i].on_done = is_innermost ? step_spin : step_cancel;
		jobs[i].target = &jobs[is_innermost ? i : i + 1];
		SUBMIT(test, &jobs[i]);
		waiters[i] = spawn_blocked_thread(test, step_wait_and_get_end_count, &jobs[i]);
	}

	move_to_nth_cpu(test, 0);
	KUNIT_ASSERT_TRUE(test, kjob_cancel(&jobs[0].job));
	for (int i = 0; i < CALLBACK_DEPTH; i++)
		KUNIT_EXPECT_EQ_MSG(test, join_thread(test, waiters[i]), 1, "depth %d", i + 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(cancel_sync_waits_for_a_callback_that_has_reinitialized_the_job),
	KUNIT_CASE(waiter_gets_the_result_of_a_job_that_is_reinitialized),
	KUNIT_CASE(cancel_sync_stops_a_job_that_is_reinitialized_and_resubmitted),
	KUNIT_CASE(cancel_and_wait_may_race_with_reinitialization),
	KUNIT_CASE(cancel_sync_waits_for_a_callback_that_resubmitted_to_another_pool),
	KUNIT_CASE(wait_covers_deeply_nested_callbacks),
	{},
};

FIXTURE_SUITE(callback, cases);
