// SPDX-License-Identifier: GPL-2.0-only
/*
 * Cancelling jobs, and the isolation of a stop request from other jobs on the same worker.
 */
#include <linux/mutex.h>
#include <linux/slab.h>

#include "../helpers/test_thread.h"

static void cancelling_an_idle_job_does_nothing(struct kunit *test)
{
	struct test_job *job = create_step_job(test, POOL(test), step_should_stop, NULL);

	for (int run = 0; run < 2; run++) {
		KUNIT_EXPECT_FALSE(test, kjob_cancel(&job->job));
		KUNIT_EXPECT_FALSE(test, kjob_cancel_sync(&job->job));
		KUNIT_EXPECT_EQ(test, get_end_count(job), run);
		KUNIT_EXPECT_EQ(test, step_submit_and_wait(job), 0);
	}
}

static void unstarted_job_ends_and_frees_its_slot_immediately(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 3);
	struct test_job *blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_job *queued = submit_new_jobs(test, pool, BLOCK_NONE, 3);
	struct test_thread *waiter = spawn_blocked_thread(test, step_wait, &queued[1]);

	KUNIT_EXPECT_TRUE(test, call_in_hardirq(step_cancel, &queued[1]));
	KUNIT_EXPECT_EQ(test, get_end_count(&queued[1]), 1);
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&queued[1].job));
	EXPECT_STAT(test, pool, queued, 2);
	EXPECT_STAT(test, pool, cancelled, 1);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 1);
	KUNIT_EXPECT_EQ(test, join_thread(test, waiter), -ECANCELED);

	finish_jobs(test, blockers, 2);
	EXPECT_JOB_SUCCESS(test, &queued[0]);
	EXPECT_JOB_SUCCESS(test, &queued[2]);
	EXPECT_JOB_END(test, &queued[1], KJOB_CANCELLED, -ECANCELED);
}

/* KASAN detects a queue, of any length, that keeps a pointer to a cancelled job. */
static void cancelled_job_may_be_freed_immediately(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_job *uncancelled = create_jobs(test, pool, BLOCK_NONE, 600);

	for (int i = 0; i < 600; i++) {
		struct kjob *job __free(kfree) = kmalloc(sizeof(*job), GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, job);
		kjob_init(job, test_job_run, NULL);
		KUNIT_ASSERT_EQ(test, kjob_submit(pool, job), 0);
		SUBMIT(test, &uncancelled[i]);
		KUNIT_ASSERT_TRUE(test, kjob_cancel(job));
	}
	release_latches(blockers, 2);
	finish_jobs(test, uncancelled, 600);
}

static void cancel_and_resubmit_never_fills_the_pool(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 2);
	struct test_job *blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_job *oldest = submit_new_job(test, pool);
	struct test_job *job = create_job(test, pool);

	for (int i = 0; i < 1000; i++) {
		SUBMIT(test, job);
		KUNIT_ASSERT_TRUE(test, kjob_cancel(&job->job));
	}
	SUBMIT(test, job);
	finish_jobs(test, blockers, 2);
	EXPECT_JOB_SUCCESS(test, oldest);
	kjob_pool_flush(pool);
	KUNIT_EXPECT_EQ(test, get_start_count(job), 1);
}

static void running_job_receives_a_stop_request(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *sleeping_job = block_worker(test, pool);
	struct test_job *spinner = start_new_jobs(test, pool, BLOCK_SPIN, 1);

	KUNIT_EXPECT_FALSE(test, call_in_hardirq(step_cancel, sleeping_job));
	EXPECT_JOB_END(test, sleeping_job, KJOB_INTERRUPTED, -EINTR);
	KUNIT_EXPECT_EQ(test, get_end_count(spinner), 0);
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&spinner->job));
	EXPECT_JOB_END(test, spinner, KJOB_INTERRUPTED, -EINTR);
	EXPECT_STAT(test, pool, interrupted, 2);
}

static void late_success_is_kept(struct kunit *test)
{
	struct test_job *job =
		start_new_jobs(test, POOL(test, .core_workers = 1), BLOCK_UNINTERRUPTIBLE, 1);

	job->step = step_should_stop;
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&job->job));
	release_latch(job);
	EXPECT_JOB_END(test, job, KJOB_SUCCEEDED, true);
}

static void cancel_sync_waits_for_the_function(struct kunit *test)
{
	struct test_job *job =
		start_new_jobs(test, POOL(test, .core_workers = 1), BLOCK_UNINTERRUPTIBLE, 1);
	struct test_job *queued = submit_new_job(test, job->pool);
	struct test_thread *canceller = spawn_blocked_thread(test, step_cancel_sync, job);

	KUNIT_EXPECT_TRUE(test, kjob_cancel_sync(&queued->job));
	release_latch(job);
	KUNIT_EXPECT_FALSE(test, join_thread(test, canceller));
	KUNIT_EXPECT_EQ(test, get_end_count(job), 1);
}

static void cancel_sync_stops_a_job_that_resubmits_itself(struct kunit *test)
{
	struct test_job *job = create_job(test, POOL(test));

	require_cpus(test, 2);
	job->on_done = step_try_submit;
	for (int round = 0; round < 200; round++) {
		int end_count = get_end_count(job);

		SUBMIT(test, job);
		AWAIT(test, get_end_count(job) > end_count);
		kjob_cancel_sync(&job->job);
		end_count = get_end_count(job);
		kjob_pool_flush(job->pool);
		KUNIT_ASSERT_EQ_MSG(test, get_end_count(job), end_count, "round %d", round);
	}
}

static void cancel_sync_result_matches_whether_the_job_ran(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct rnd_state random;

	fixture_seed_random(test, &random);
	for (int i = 0; i < 500; i++) {
		struct test_job *job = kzalloc(sizeof(*job), GFP_KERNEL);
		bool cancelled;

		KUNIT_ASSERT_NOT_NULL(test, job);
		job->pool = pool;
		kjob_init(&job->job, test_job_run, test_job_done);
		SUBMIT(test, job);
		udelay(prandom_u32_state(&random) % 200);
		cancelled = kjob_cancel_sync(&job->job);
		KUNIT_ASSERT_EQ(test, get_start_count(job), !cancelled);
		KUNIT_ASSERT_EQ(test, get_end_count(job), 1);
		kfree(job);
	}
}

static long has_stop_request(struct test_job *job)
{
	return kjob_should_stop(&job->job) || signal_pending(current);
}

static void stop_request_does_not_reach_the_next_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *next = create_step_job(test, pool, has_stop_request, NULL);
	struct test_job *cancelled = create_job(test, pool);

	for (int i = 0; i < 300; i++) {
		SUBMIT(test, cancelled);
		SUBMIT(test, next);
		udelay(i);
		kjob_cancel_sync(&cancelled->job);
		KUNIT_ASSERT_EQ(test, kjob_wait_timeout(&next->job, TEST_TIMEOUT), 0);
	}
}

static void stop_request_does_not_reach_the_next_run(struct kunit *test)
{
	struct test_job *job = block_worker(test, POOL(test, .core_workers = 1));

	kjob_cancel_sync(&job->job);
	job->step = has_stop_request;
	release_latch(job);
	KUNIT_EXPECT_EQ(test, step_submit_and_wait(job), 0);
}

static long wait_and_count_stop_indicators(struct test_job *job)
{
	step_submit_and_wait(job->data);
	return kjob_should_stop(&job->job) + signal_pending(current);
}

/* Starts a job that runs @sibling inline, and returns kjob_should_stop() + signal_pending(). */
static struct test_job *start_waiter(struct kunit *test, struct test_job *sibling)
{
	struct test_job *waiter =
		create_step_job(test, sibling->pool, wait_and_count_stop_indicators, NULL);

	waiter->data = sibling;
	SUBMIT(test, waiter);
	AWAIT(test, get_start_count(sibling));
	return waiter;
}

static void stopping_a_sibling_does_not_stop_the_job_that_runs_it(struct kunit *test)
{
	struct test_job *sibling = create_jobs(test, POOL(test, .core_workers = 1), BLOCK_SPIN, 1);
	struct test_job *waiter = start_waiter(test, sibling);

	kjob_cancel(&sibling->job);
	EXPECT_JOB_END(test, sibling, KJOB_INTERRUPTED, -EINTR);
	EXPECT_JOB_END(test, waiter, KJOB_SUCCEEDED, 0);
}

static void stopping_a_job_does_not_stop_the_sibling_that_it_runs(struct kunit *test)
{
	struct test_job *sibling =
		create_jobs(test, POOL(test, .core_workers = 1), BLOCK_INTERRUPTIBLE, 1);
	struct test_job *waiter = start_waiter(test, sibling);

	kjob_cancel(&waiter->job);
	sleep_briefly();
	finish_jobs(test, sibling, 1);
	EXPECT_JOB_END(test, waiter, KJOB_SUCCEEDED, 2);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(cancelling_an_idle_job_does_nothing),
	KUNIT_CASE(unstarted_job_ends_and_frees_its_slot_immediately),
	KUNIT_CASE(cancelled_job_may_be_freed_immediately),
	KUNIT_CASE(cancel_and_resubmit_never_fills_the_pool),
	KUNIT_CASE(running_job_receives_a_stop_request),
	KUNIT_CASE(late_success_is_kept),
	KUNIT_CASE(cancel_sync_waits_for_the_function),
	KUNIT_CASE(cancel_sync_stops_a_job_that_resubmits_itself),
	KUNIT_CASE(cancel_sync_result_matches_whether_the_job_ran),
	KUNIT_CASE(stop_request_does_not_reach_the_next_job),
	KUNIT_CASE(stop_request_does_not_reach_the_next_run),
	KUNIT_CASE(stopping_a_sibling_does_not_stop_the_job_that_runs_it),
	KUNIT_CASE(stopping_a_job_does_not_stop_the_sibling_that_it_runs),
	{},
};

FIXTURE_SUITE(cancel, cases);
