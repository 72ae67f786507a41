// SPDX-License-Identifier: GPL-2.0-only
/*
 * Exclusive jobs, whose submit and completion change the job's state without an atomic operation.
 */
#include "../helpers/test_job.h"

static struct test_job *create_exclusive_job(struct kunit *test, struct kjob_pool *pool,
					     enum block_mode block_mode)
{
	struct test_job *job = create_jobs(test, pool, block_mode, 1);

	KUNIT_ASSERT_EQ(test, kjob_set_exclusive(&job->job), 0);
	return job;
}

static void set_exclusive_requires_an_idle_callback_or_detached_job(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, POOL(test, .core_workers = 1));
	struct kjob_task *task = NEW(test, struct kjob_task);
	struct kjob *job = NEW(test, struct kjob);

	KUNIT_EXPECT_EQ(test, kjob_set_exclusive(&blocker->job), -EBUSY);
	kjob_task_init(task, test_job_run, test_job_done);
	KUNIT_EXPECT_EQ(test, kjob_set_exclusive(&task->job), -EINVAL);
	kjob_init(job, test_job_run, NULL);
	KUNIT_EXPECT_EQ(test, kjob_set_exclusive(job), -EINVAL);
	kjob_init_detached(job, test_job_run, NULL);
	KUNIT_EXPECT_EQ(test, kjob_set_exclusive(job), 0);
}

static void exclusive_job_can_be_resubmitted_after_each_end(struct kunit *test)
{
	struct test_job *job = create_exclusive_job(test, POOL(test), BLOCK_NONE);

	for (int run = 1; run <= 3; run++) {
		SUBMIT(test, job);
		kjob_pool_flush(job->pool);
		KUNIT_EXPECT_EQ(test, get_end_count(job), run);
		KUNIT_EXPECT_EQ(test, kjob_outcome(&job->job), KJOB_SUCCEEDED);
	}
}

static void exclusive_job_can_be_cancelled_queued_or_running(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *running = create_exclusive_job(test, pool, BLOCK_INTERRUPTIBLE);
	struct test_job *queued = create_exclusive_job(test, pool, BLOCK_NONE);

	SUBMIT(test, running);
	SUBMIT(test, queued);
	AWAIT(test, get_start_count(running));
	KUNIT_EXPECT_EQ(test, step_submit(queued), -EBUSY);

	KUNIT_EXPECT_TRUE(test, kjob_cancel(&queued->job));
	EXPECT_JOB_END(test, queued, KJOB_CANCELLED, -ECANCELED);
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&running->job));
	EXPECT_JOB_END(test, running, KJOB_INTERRUPTED, -EINTR);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(set_exclusive_requires_an_idle_callback_or_detached_job),
	KUNIT_CASE(exclusive_job_can_be_resubmitted_after_each_end),
	KUNIT_CASE(exclusive_job_can_be_cancelled_queued_or_running),
	{},
};

FIXTURE_SUITE(exclusive, cases);
