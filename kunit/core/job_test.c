// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waited, callback and detached jobs: their results and their ownership rules.
 */
#include <linux/slab.h>

#include "../helpers/test_job.h"

static void plain_job_fits_64_bytes(struct kunit *test)
{
	KUNIT_EXPECT_LE(test, sizeof(struct kjob) - sizeof(struct lockdep_map), 64);
}

struct result_case {
	const char *name;
	long result;
	enum kjob_outcome outcome;
};

static const struct result_case result_cases[] = {
	{ "zero", 0, KJOB_SUCCEEDED },
	{ "LONG_MAX", LONG_MAX, KJOB_SUCCEEDED },
	{ "-EIO", -EIO, KJOB_FAILED },
	{ "-ENOBUFS is no discard", -ENOBUFS, KJOB_FAILED },
	{ "-ECANCELED is no cancel", -ECANCELED, KJOB_FAILED },
	{ "-ESHUTDOWN is no drop", -ESHUTDOWN, KJOB_FAILED },
};

KUNIT_ARRAY_PARAM_DESC(result_case, result_cases, name);

static void result_reaches_callback_and_waiter(struct kunit *test)
{
	const struct result_case *result_case = test->param_value;
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *job = create_job(test, pool);

	job->value = result_case->result;
	SUBMIT(test, job);
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&job->job, TEST_TIMEOUT), result_case->result);
	KUNIT_EXPECT_EQ(test, kjob_outcome(&job->job), result_case->outcome);
	EXPECT_JOB_END(test, job, result_case->outcome, result_case->result);
	EXPECT_STAT(test, pool, accepted, 1);
	EXPECT_STAT(test, pool, succeeded, result_case->outcome == KJOB_SUCCEEDED);
	EXPECT_STAT(test, pool, failed, result_case->outcome == KJOB_FAILED);
	EXPECT_STAT(test, pool, unobserved, 0);
}

static void pending_job_is_busy(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = 1, .policy = get_param_policy(test));
	struct kjob_pool *other_pool = POOL(test, .core_workers = 1, .capacity = 1);
	struct test_job *pending[] = { block_worker(test, pool), NULL };

	pending[1] = submit_new_job(test, pool);
	for (int i = 0; i < ARRAY_SIZE(pending); i++) {
		struct kjob *job = &pending[i]->job;

		KUNIT_EXPECT_EQ(test, kjob_outcome(job), KJOB_PENDING);
		KUNIT_EXPECT_EQ(test, kjob_submit_timeout(pool, job, TEST_TIMEOUT), -EBUSY);
		KUNIT_EXPECT_EQ(test, kjob_try_submit(pool, job), -EBUSY);
		KUNIT_EXPECT_EQ(test, kjob_submit(other_pool, job), -EBUSY);
	}
	finish_jobs(test, pending[0], 1);
	EXPECT_JOB_SUCCESS(test, pending[1]);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, other_pool), 2);
}

static void waited_job_is_reused_in_any_pool(struct kunit *test)
{
	struct kjob_pool *pools[] = { POOL(test, .core_workers = 1), POOL(test) };
	struct test_job *job = create_job(test, NULL);

	kjob_init(&job->job, test_job_run, NULL);
	for (int i = 0; i < 20; i++) {
		job->pool = pools[i % 2];
		job->value = i;
		SUBMIT(test, job);
		KUNIT_ASSERT_EQ(test, kjob_wait_timeout(&job->job, TEST_TIMEOUT), i);
		KUNIT_EXPECT_GE(test, job->worker, 0);
	}
	KUNIT_EXPECT_EQ(test, get_start_count(job), 20);
}

static void rejection_keeps_the_last_result(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF);
	struct test_job *job = create_job(test, pool);

	job->value = 5;
	KUNIT_ASSERT_EQ(test, step_submit_and_wait(job), 5);
	block_worker(test, pool);
	KUNIT_EXPECT_EQ(test, step_submit(job), -EAGAIN);
	KUNIT_EXPECT_EQ(test, kjob_outcome(&job->job), KJOB_SUCCEEDED);
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&job->job, TEST_TIMEOUT), 5);
}

static long resubmit_until_zero(struct test_job *job)
{
	return --job->value ? step_try_submit(job) : 0;
}

/* The pool has one slot, so each resubmit also shows that the slot is freed before the callback. */
static void callback_resubmits_into_its_own_slot(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF);
	struct test_job *job = create_job(test, pool);

	job->value = 100;
	job->on_done = resubmit_until_zero;
	SUBMIT(test, job);
	AWAIT(test, get_end_count(job) == 100);
	EXPECT_STAT(test, pool, rejected, 0);
}

static void slot_is_free_when_the_wait_returns(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF);
	struct test_job *job = create_job(test, pool);

	kjob_init(&job->job, test_job_run, NULL);
	for (int i = 0; i < 100; i++) {
		SUBMIT(test, job);
		KUNIT_ASSERT_EQ(test, kjob_wait_timeout(&job->job, TEST_TIMEOUT), 0);
	}
}

static long return_zero(struct kjob *job)
{
	return 0;
}

static long free_in_function(struct kjob *job)
{
	kfree(job);
	return 0;
}

static void free_in_callback(struct kjob *job, long result)
{
	kfree(job);
}

static struct kjob *alloc_job(struct kunit *test)
{
	struct kjob *job = kmalloc(sizeof(*job), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, job);
	return job;
}

/* In the next three tests, KASAN detects any access to a job that its owner has freed. */
static void callback_frees_the_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);

	for (int i = 0; i < 200; i++) {
		struct kjob *job = alloc_job(test);

		kjob_init(job, return_zero, free_in_callback);
		KUNIT_ASSERT_EQ(test, kjob_submit(pool, job), 0);
	}
	AWAIT_STAT(test, pool, succeeded, 200);
}

static void waiter_frees_the_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);

	for (int i = 0; i < 200; i++) {
		struct kjob *job = alloc_job(test);

		kjob_init(job, return_zero, NULL);
		KUNIT_ASSERT_EQ(test, kjob_submit(pool, job), 0);
		KUNIT_ASSERT_EQ(test, kjob_wait_timeout(job, TEST_TIMEOUT), 0);
		kfree(job);
	}
}

static void detached_job_frees_itself(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .capacity = 8, .policy = KJOB_CALLER_RUNS);

	for (int i = 0; i < 200; i++) {
		struct kjob *job = alloc_job(test);

		kjob_init_detached(job, free_in_function, free_in_callback);
		KUNIT_ASSERT_EQ(test, kjob_submit(pool, job), 0);
	}
	AWAIT_STAT(test, pool, succeeded, 200);
}

static struct test_job *create_detached_job(struct kunit *test, struct kjob_pool *pool,
					    enum block_mode block_mode)
{
	struct test_job *job = create_jobs(test, pool, block_mode, 1);

	kjob_init_detached(&job->job, test_job_run, test_job_done);
	return job;
}

static void detached_job_is_idle_once_started(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 1);
	struct test_job *job = create_detached_job(test, pool, BLOCK_INTERRUPTIBLE);

	SUBMIT(test, job);
	AWAIT(test, get_start_count(job) == 1);
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&job->job));
	SUBMIT(test, job);
	AWAIT(test, get_start_count(job) == 2);
	EXPECT_STAT(test, pool, running, 2);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 1);

	release_latch(job);
	AWAIT_STAT(test, pool, succeeded, 2);
	KUNIT_EXPECT_EQ(test, get_end_count(job), 0);
}

static void detached_job_that_never_starts_is_dropped(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *cancelled = create_detached_job(test, pool, BLOCK_NONE);
	struct test_job *dropped = create_detached_job(test, pool, BLOCK_NONE);

	block_worker(test, pool);
	SUBMIT(test, cancelled);
	SUBMIT(test, dropped);
	KUNIT_EXPECT_EQ(test, step_submit(dropped), -EBUSY);
	KUNIT_EXPECT_TRUE(test, kjob_cancel(&cancelled->job));
	kjob_pool_shutdown_now(pool);
	EXPECT_JOB_END(test, cancelled, KJOB_CANCELLED, -ECANCELED);
	EXPECT_JOB_END(test, dropped, KJOB_DROPPED, -ESHUTDOWN);
	EXPECT_STAT(test, pool, unobserved, 0);
}

static void unobserved_failure_is_counted(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_DISCARD);
	struct test_job *failing = create_detached_job(test, pool, BLOCK_INTERRUPTIBLE);
	struct test_job *discarded = create_job(test, pool);

	failing->value = -EIO;
	SUBMIT(test, failing);
	kjob_init_detached(&discarded->job, test_job_run, NULL);
	SUBMIT(test, discarded);
	EXPECT_STAT(test, pool, unobserved, 1);
	release_latch(failing);
	AWAIT_STAT(test, pool, unobserved, 2);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(plain_job_fits_64_bytes),
	KUNIT_CASE_PARAM(result_reaches_callback_and_waiter, result_case_gen_params),
	KUNIT_CASE_PARAM(pending_job_is_busy, policy_gen_params),
	KUNIT_CASE(waited_job_is_reused_in_any_pool),
	KUNIT_CASE(rejection_keeps_the_last_result),
	KUNIT_CASE(callback_resubmits_into_its_own_slot),
	KUNIT_CASE(slot_is_free_when_the_wait_returns),
	KUNIT_CASE(callback_frees_the_job),
	KUNIT_CASE(waiter_frees_the_job),
	KUNIT_CASE(detached_job_frees_itself),
	KUNIT_CASE(detached_job_is_idle_once_started),
	KUNIT_CASE(detached_job_that_never_starts_is_dropped),
	KUNIT_CASE(unobserved_failure_is_counted),
	{},
};

FIXTURE_SUITE(job, cases);
