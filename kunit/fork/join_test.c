// SPDX-License-Identifier: GPL-2.0-only
/*
 * Joining a job that was submitted, and not forked.
 */
#include "../helpers/test_thread.h"

static long step_join(struct test_job *job)
{
	return kjob_join(&job->job);
}

/* Creates a pool and blocks all its workers. Returns the array of blocking jobs. */
static struct test_job *create_pool_with_blockers(struct kunit *test, unsigned int workers)
{
	return start_new_jobs(test, POOL(test, .core_workers = workers), BLOCK_INTERRUPTIBLE,
			      workers);
}

static struct test_job *create_joinable_job(struct kunit *test, struct kjob_pool *pool)
{
	struct test_job *job = create_job(test, pool);

	kjob_init(&job->job, test_job_run, NULL);
	return job;
}

static void joiner_runs_only_the_job_that_it_joins(struct kunit *test)
{
	struct kjob_pool *pool = create_pool_with_blockers(test, 2)->pool;
	struct test_job *older = submit_new_job(test, pool),
			*joined = create_joinable_job(test, pool);

	joined->value = 42;
	SUBMIT(test, joined);
	KUNIT_EXPECT_EQ(test, kjob_join(&joined->job), 42);
	KUNIT_EXPECT_EQ(test, kjob_outcome(&joined->job), KJOB_SUCCEEDED);
	KUNIT_EXPECT_PTR_EQ(test, joined->task, current);
	KUNIT_EXPECT_TRUE(test, has_no_calls(older));
	EXPECT_STAT(test, pool, inline_runs, 1);
	EXPECT_STAT(test, pool, queued, 1);
}

static void joined_job_frees_its_slot(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 1);
	struct test_job *job = create_joinable_job(test, pool);

	start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	for (int i = 0; i < 3; i++) {
		SUBMIT(test, job);
		KUNIT_EXPECT_EQ(test, step_try_submit(create_job(test, pool)), -EAGAIN);
		KUNIT_EXPECT_EQ(test, kjob_join(&job->job), 0);
	}
}

static void joiner_waits_for_a_job_that_has_started(struct kunit *test)
{
	struct test_job *blocker = create_pool_with_blockers(test, 2);
	struct test_thread *joiner = spawn_blocked_thread(test, step_join, blocker);

	release_latch(blocker);
	KUNIT_EXPECT_EQ(test, join_thread(test, joiner), 0);
	KUNIT_EXPECT_EQ(test, get_start_count(blocker), 1);
}

static void expect_joiner_only_waits(struct kunit *test, struct test_job *blocker,
				     struct test_job *queued)
{
	struct test_thread *joiner;

	SUBMIT(test, queued);
	joiner = spawn_blocked_thread(test, step_join, queued);
	KUNIT_EXPECT_TRUE(test, has_no_calls(queued));
	release_latch(blocker);
	KUNIT_EXPECT_EQ(test, join_thread(test, joiner), 0);
	KUNIT_EXPECT_PTR_EQ(test, queued->task, blocker->task);
}

static void joiner_keeps_a_one_worker_pool_in_order(struct kunit *test)
{
	struct test_job *blocker = create_pool_with_blockers(test, 1);

	expect_joiner_only_waits(test, blocker, create_joinable_job(test, blocker->pool));
}

static void joiner_leaves_a_job_with_a_callback_to_the_workers(struct kunit *test)
{
	struct test_job *blocker = create_pool_with_blockers(test, 2);

	expect_joiner_only_waits(test, blocker, create_job(test, blocker->pool));
}

static void joined_job_cannot_wait_for_itself(struct kunit *test)
{
	struct test_job *job = create_joinable_job(test, create_pool_with_blockers(test, 2)->pool);

	job->step = step_wait;
	SUBMIT(test, job);
	KUNIT_EXPECT_EQ(test, kjob_join(&job->job), -EDEADLK);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(joiner_runs_only_the_job_that_it_joins),
	KUNIT_CASE(joined_job_frees_its_slot),
	KUNIT_CASE(joiner_waits_for_a_job_that_has_started),
	KUNIT_CASE(joiner_keeps_a_one_worker_pool_in_order),
	KUNIT_CASE(joiner_leaves_a_job_with_a_callback_to_the_workers),
	KUNIT_CASE(joined_job_cannot_wait_for_itself),
	{},
};

FIXTURE_SUITE(join, cases);
