// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tasks and the policies of a full pool.
 */
#include "../helpers/test_task.h"

/* Creates a pool with one slot, which the running job *@blocker holds. */
static struct kjob_pool *create_full_pool(struct kunit *test, enum kjob_policy policy,
					  struct test_job **blocker)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = policy);

	*blocker = block_worker(test, pool);
	return pool;
}

static void each_policy_applies_to_a_delayed_task(struct kunit *test)
{
	struct test_job *blocker;
	struct test_task *task =
		create_task(test, create_full_pool(test, get_param_policy(test), &blocker));
	struct test_thread *submitter;
	ktime_t slot_free_time;

	kjob_task_delay(&task->task, SHORT_DELAY);
	submitter = spawn_thread(test, step_submit_task, &task->base);
	switch (get_param_policy(test)) {
	case KJOB_DISCARD:
	case KJOB_DISCARD_OLDEST:
		KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
		EXPECT_TASK_END(test, task, KJOB_DISCARDED, -ENOBUFS, 0);
		return;
	case KJOB_ABORT:
		KUNIT_EXPECT_EQ(test, join_thread(test, submitter), -EAGAIN);
		finish_jobs(test, blocker, 1);
		/* A rejected task keeps its options. */
		slot_free_time = ktime_get();
		submit_task(test, task);
		break;
	default:
		AWAIT_STAT(test, blocker->pool, blocked_submitters, 1);
		slot_free_time = ktime_get();
		release_latch(blocker);
		KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
	}
	EXPECT_TASK_SUCCESS(test, task);
	KUNIT_EXPECT_GE(test, task->start_time - slot_free_time, SHORT_DELAY);
}

static void own_worker_is_refused_instead_of_blocking(struct kunit *test)
{
	const enum kjob_policy policies[] = { KJOB_CALLER_RUNS, KJOB_BLOCK };

	for (int i = 0; i < ARRAY_SIZE(policies); i++) {
		struct test_job *blocker;
		struct test_task *task =
			create_task(test, create_full_pool(test, policies[i], &blocker));

		kjob_task_delay(&task->task, HOUR);
		blocker->step = step_submit_task;
		blocker->target = &task->base;
		release_latch(blocker);
		EXPECT_JOB_END(test, blocker, KJOB_FAILED, -EAGAIN);
		KUNIT_EXPECT_TRUE(test, has_no_calls(&task->base));
	}
}

static void inline_task_is_timed_out_and_retried_in_the_caller(struct kunit *test)
{
	struct test_job *blocker;
	struct test_task *task = create_task_returning(
		test, create_full_pool(test, KJOB_CALLER_RUNS, &blocker), -EIO);

	task->base.step = step_wait_for_stop;
	kjob_task_timeout(&task->task, SHORT_DELAY);
	kjob_task_retry(&task->task, 1, SHORT_DELAY);
	KUNIT_EXPECT_EQ(test, step_submit_task(&task->base), 0);
	KUNIT_EXPECT_EQ(test, get_task_end_count(task), 1);
	EXPECT_TASK_END(test, task, KJOB_TIMED_OUT, -ETIME, ANY_START_COUNT);
	KUNIT_EXPECT_EQ(test, kjob_task_attempts(&task->task), 2);
	EXPECT_STAT(test, blocker->pool, waiting, 0);
}

static long suspend_for_an_hour(struct test_job *job)
{
	return kjob_resume_in(&to_test_task(job)->task, HOUR, NULL);
}

static void suspended_inline_task_can_be_stopped(struct kunit *test)
{
	struct test_job *blocker;
	struct kjob_pool *pool = create_full_pool(test, KJOB_CALLER_RUNS, &blocker);
	struct test_thread *callers[3];

	for (int i = 0; i < 3; i++) {
		struct test_task *task = create_step_task(test, pool, suspend_for_an_hour, NULL);

		callers[i] = spawn_blocked_thread(test, step_submit_task, &task->base);
	}
	kjob_cancel(&to_test_task(callers[0]->job)->job);
	KUNIT_EXPECT_EQ(test, join_thread(test, callers[0]), 0);
	signal_thread(callers[1], SIGKILL);
	KUNIT_EXPECT_EQ(test, join_thread(test, callers[1]), 0);
	kjob_pool_shutdown_now(pool);
	KUNIT_EXPECT_EQ(test, join_thread(test, callers[2]), 0);
	for (int i = 0; i < 3; i++)
		EXPECT_TASK_END(test, to_test_task(callers[i]->job), KJOB_INTERRUPTED,
				i < 2 ? -ECANCELED : -ESHUTDOWN, 1);
}

static void evicted_task_notifies_its_dependents_and_returns_its_permit(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = 1, .policy = KJOB_DISCARD_OLDEST);
	struct kjob_semaphore *semaphore = NEW(test, struct kjob_semaphore);
	struct test_task *fallback = create_task(test, POOL(test));
	struct test_task *victim = create_task(test, pool);

	block_worker(test, pool);
	kjob_semaphore_init(semaphore, 1);
	kjob_task_limit(&victim->task, semaphore);
	kjob_task_timeout(&victim->task, HOUR);
	set_task_inputs(test, fallback, KJOB_ON_FAILURE, submit_task(test, victim), 1);
	submit_task(test, fallback);

	SUBMIT(test, create_job(test, pool));
	EXPECT_TASK_END(test, victim, KJOB_DISCARDED, -ENOBUFS, 0);
	EXPECT_TASK_SUCCESS(test, fallback);
	KUNIT_EXPECT_EQ(test, kjob_semaphore_available(semaphore), 1);
}

static long suspend_once(struct test_job *job)
{
	return get_start_count(job) > 1 ? 0 :
					  kjob_resume_after(&to_test_task(job)->task, KJOB_ALWAYS,
							    job->data, 1, test_task_run);
}

static void task_that_has_started_is_never_evicted(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = 1, .policy = KJOB_DISCARD_OLDEST);
	struct kjob_input *input = NEW(test, struct kjob_input);
	struct test_task *task = create_step_task(test, pool, suspend_once, input);
	struct test_job *new_job = create_job(test, pool);
	struct test_job *blocker;

	input->task = &submit_new_promises(test, POOL(test), 1)->task;
	start_task(test, task);
	blocker = block_worker(test, pool);
	kjob_promise_complete(input->task, 0);
	AWAIT_STAT(test, pool, queued, 1);
	SUBMIT(test, new_job);
	EXPECT_JOB_END(test, new_job, KJOB_DISCARDED, -ENOBUFS);
	release_latch(blocker);
	EXPECT_TASK_END(test, task, KJOB_SUCCEEDED, 0, 2);
}

static void member_without_a_slot_fails_its_scope(struct kunit *test)
{
	struct test_job *blocker;
	struct kjob_pool *pool = create_full_pool(test, KJOB_ABORT, &blocker);
	struct kjob_scope *refused = SCOPE(test), *discarded = SCOPE(test);

	KUNIT_EXPECT_EQ(test, kjob_scope_submit(refused, pool, &create_task(test, pool)->task),
			-EAGAIN);
	KUNIT_EXPECT_EQ(test, join_scope(test, refused), -EAGAIN);
	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_POLICY, .policy = KJOB_DISCARD), 0);
	submit_to_scope(test, discarded, create_task(test, pool));
	KUNIT_EXPECT_EQ(test, join_scope(test, discarded), -ENOBUFS);
}

static void batch_and_reservation_keep_the_task_options(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_task *tasks = create_tasks(test, pool, BLOCK_NONE, 3);
	struct kjob *jobs[] = { &create_job(test, pool)->job, &tasks[0].job, &tasks[1].job };
	struct kjob_reservation reservation;

	for (int i = 0; i < 3; i++)
		kjob_task_delay(&tasks[i].task, HOUR);
	KUNIT_EXPECT_EQ(test, kjob_submit_batch(pool, jobs, 3), 3);
	KUNIT_ASSERT_EQ(test, kjob_reserve(pool, &reservation, 1), 0);
	KUNIT_EXPECT_EQ(test, kjob_submit_reserved(&reservation, &tasks[2].job), 0);
	kjob_unreserve(&reservation);
	EXPECT_STAT(test, pool, waiting, 3);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(each_policy_applies_to_a_delayed_task, policy_gen_params),
	KUNIT_CASE(own_worker_is_refused_instead_of_blocking),
	KUNIT_CASE(inline_task_is_timed_out_and_retried_in_the_caller),
	KUNIT_CASE(suspended_inline_task_can_be_stopped),
	KUNIT_CASE(evicted_task_notifies_its_dependents_and_returns_its_permit),
	KUNIT_CASE(task_that_has_started_is_never_evicted),
	KUNIT_CASE(member_without_a_slot_fails_its_scope),
	KUNIT_CASE(batch_and_reservation_keep_the_task_options),
	{},
};

FIXTURE_SUITE(overload, cases);
