// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tasks that suspend, and use no thread while suspended.
 */
#include "../helpers/test_task.h"

/* Each step suspends at its first call, and is then called again. */
static long suspend_once(struct test_job *job)
{
	if (get_start_count(job) > 1)
		return 7;
	return kjob_resume_in(&to_test_task(job)->task, job->value * SHORT_DELAY, test_task_run);
}

static struct test_task *create_suspending_task(struct kunit *test, struct kjob_pool *pool,
						ktime_t delay)
{
	struct test_task *task = create_step_task(test, pool, suspend_once, NULL);

	task->base.value = div_s64(delay, SHORT_DELAY);
	return task;
}

static void many_tasks_suspend_on_one_worker_and_none_resumes_early(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 100);
	ktime_t start_time = ktime_get();
	struct test_task *tasks[50];

	for (int i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] =
			submit_task(test, create_suspending_task(test, pool, i % 5 * SHORT_DELAY));
	for (int i = 0; i < ARRAY_SIZE(tasks); i++) {
		EXPECT_TASK_END(test, tasks[i], KJOB_SUCCEEDED, 7, 2);
		KUNIT_EXPECT_GE(test, tasks[i]->start_time - start_time, i % 5 * SHORT_DELAY);
		KUNIT_EXPECT_EQ(test, kjob_task_attempts(&tasks[i]->task), 1);
	}
	EXPECT_STAT(test, pool, peak_workers, 1);
}

static long suspend_and_finish(struct test_job *job)
{
	return kjob_resume_in(&to_test_task(job)->task, SHORT_DELAY, NULL);
}

static void task_without_a_next_function_succeeds(struct kunit *test)
{
	struct test_task *task = create_step_task(test, POOL(test), suspend_and_finish, NULL);

	EXPECT_TASK_SUCCESS(test, submit_task(test, task));
	KUNIT_EXPECT_GE(test, ktime_get() - task->start_time, SHORT_DELAY);
}

static long await_no_inputs(struct test_job *job)
{
	if (get_start_count(job) > 1)
		return 7;
	return kjob_resume_after(&to_test_task(job)->task, KJOB_AFTER_ALL, NULL, 0, test_task_run);
}

static void task_that_awaits_no_input_resumes_immediately(struct kunit *test)
{
	struct test_task *task = create_step_task(test, POOL(test), await_no_inputs, NULL);

	EXPECT_TASK_END(test, submit_task(test, task), KJOB_SUCCEEDED, 7, 2);
}

static long return_eio(struct kjob *job)
{
	return -EIO;
}

static long suspend_and_fail(struct test_job *job)
{
	return kjob_resume_in(&to_test_task(job)->task, 0, return_eio);
}

static void retry_and_resubmit_start_from_the_first_function(struct kunit *test)
{
	struct test_task *task = create_step_task(test, POOL(test), suspend_and_fail, NULL);

	kjob_task_retry(&task->task, 2, 0);
	EXPECT_TASK_END(test, submit_task(test, task), KJOB_FAILED, -EIO, 3);
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&submit_task(test, task)->job, TEST_TIMEOUT), -EIO);
	KUNIT_EXPECT_EQ(test, get_task_start_count(task), 4);
}

static long await_input(struct test_job *job)
{
	struct kjob_input *input = job->data;

	if (get_start_count(job) > 1)
		return input->result;
	return kjob_resume_after(&to_test_task(job)->task, KJOB_AFTER_ALL, input, 1, test_task_run);
}

static struct test_task *create_awaiting_task(struct kunit *test, struct test_task *awaited)
{
	struct kjob_input *input = NEW(test, struct kjob_input);

	input->task = &awaited->task;
	return create_step_task(test, awaited->base.pool, await_input, input);
}

static void task_resumes_however_its_input_ends(struct kunit *test)
{
	struct test_task *promises = submit_new_promises(test, POOL(test, .core_workers = 1), 2);
	struct test_task *succeeding = start_task(test, create_awaiting_task(test, &promises[0]));
	struct test_task *failing = start_task(test, create_awaiting_task(test, &promises[1]));

	AWAIT_STAT(test, succeeding->base.pool, waiting, 4);
	kjob_promise_complete(&promises[0].task, 7);
	kjob_promise_complete(&promises[1].task, -EIO);
	EXPECT_TASK_END(test, succeeding, KJOB_SUCCEEDED, 7, 2);
	EXPECT_TASK_END(test, failing, KJOB_FAILED, -EIO, 2);
	EXPECT_TASK_END(test, submit_task(test, create_awaiting_task(test, &promises[0])),
			KJOB_SUCCEEDED, 7, 2);
}

static long await_permit(struct test_job *job)
{
	if (get_start_count(job) > 1)
		return kjob_semaphore_available(job->data);
	return kjob_resume_with_permit(&to_test_task(job)->task, job->data, test_task_run);
}

static void task_resumes_with_a_permit_and_returns_it(struct kunit *test)
{
	struct kjob_semaphore *semaphore = NEW(test, struct kjob_semaphore);
	struct kjob_pool *pool = POOL(test);
	struct test_task *task = create_step_task(test, pool, await_permit, semaphore);
	struct test_task *holder = create_blocking_task(test, pool);

	kjob_semaphore_init(semaphore, 1);
	kjob_task_limit(&holder->task, semaphore);
	start_task(test, holder);
	start_task(test, task);
	AWAIT_STAT(test, pool, waiting, 1);
	release_latch(&holder->base);
	EXPECT_TASK_END(test, task, KJOB_SUCCEEDED, 0, 2);
	KUNIT_EXPECT_EQ(test, kjob_semaphore_available(semaphore), 1);
}

#define WAIT_REASON_COUNT 3

/* Creates three tasks that suspend indefinitely: on a timer, an input and a permit. */
static void create_indefinite_waiters(struct kunit *test, struct kjob_pool *pool,
				      struct test_task **tasks)
{
	struct kjob_semaphore *semaphore = NEW(test, struct kjob_semaphore);

	kjob_semaphore_init(semaphore, 0);
	tasks[0] = create_suspending_task(test, pool, HOUR);
	/* A pending input, since a shutdown ends a task that waits for an idle one. */
	tasks[1] = create_awaiting_task(test, submit_new_promises(test, POOL(test), 1));
	tasks[1]->base.pool = pool;
	tasks[2] = create_step_task(test, pool, await_permit, semaphore);
}

static struct kjob_pool *start_indefinite_waiters(struct kunit *test, struct test_task **tasks)
{
	struct kjob_pool *pool = POOL(test);

	create_indefinite_waiters(test, pool, tasks);
	for (int i = 0; i < WAIT_REASON_COUNT; i++)
		start_task(test, tasks[i]);
	AWAIT_STAT(test, pool, waiting, WAIT_REASON_COUNT);
	return pool;
}

static void cancel_interrupts_a_suspended_task(struct kunit *test)
{
	struct test_task *tasks[WAIT_REASON_COUNT];

	start_indefinite_waiters(test, tasks);
	for (int i = 0; i < WAIT_REASON_COUNT; i++) {
		KUNIT_EXPECT_FALSE(test, kjob_cancel(&tasks[i]->job));
		EXPECT_TASK_END(test, tasks[i], KJOB_INTERRUPTED, -ECANCELED, 1);
	}
}

static void cancel_just_before_a_suspension_is_not_lost(struct kunit *test)
{
	struct test_task *tasks[WAIT_REASON_COUNT];

	create_indefinite_waiters(test, POOL(test), tasks);
	for (int i = 0; i < WAIT_REASON_COUNT; i++) {
		tasks[i]->base.block_mode = BLOCK_UNINTERRUPTIBLE;
		kjob_cancel(&start_task(test, tasks[i])->job);
		release_latch(&tasks[i]->base);
		EXPECT_TASK_END(test, tasks[i], KJOB_INTERRUPTED, -ECANCELED, 1);
	}
}

static void timeout_covers_a_suspension(struct kunit *test)
{
	struct test_task *tasks[WAIT_REASON_COUNT];

	create_indefinite_waiters(test, POOL(test), tasks);
	for (int i = 0; i < WAIT_REASON_COUNT; i++) {
		kjob_task_timeout(&tasks[i]->task, 2 * SHORT_DELAY);
		EXPECT_TASK_END(test, submit_task(test, tasks[i]), KJOB_TIMED_OUT, -ETIME,
				ANY_START_COUNT);
	}
}

static void only_shutdown_now_interrupts_a_suspended_task(struct kunit *test)
{
	struct test_task *tasks[WAIT_REASON_COUNT];
	struct kjob_pool *pool = start_indefinite_waiters(test, tasks);

	kjob_pool_shutdown(pool);
	sleep_briefly();
	EXPECT_STAT(test, pool, waiting, WAIT_REASON_COUNT);
	KUNIT_EXPECT_EQ(test, kjob_pool_shutdown_now(pool), 0);
	for (int i = 0; i < WAIT_REASON_COUNT; i++)
		EXPECT_TASK_END(test, tasks[i], KJOB_INTERRUPTED, -ESHUTDOWN, 1);
}

static long yield_indefinitely(struct test_job *job)
{
	return kjob_resume_in(&to_test_task(job)->task, 0, test_task_run);
}

static void task_that_keeps_resuming_starves_no_job(struct kunit *test)
{
	struct test_task *task =
		create_step_task(test, POOL(test, .core_workers = 1), yield_indefinitely, NULL);

	start_task(test, task);
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, task->base.pool));
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&task->job));
	EXPECT_TASK_END(test, task, KJOB_INTERRUPTED, -ECANCELED, ANY_START_COUNT);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(many_tasks_suspend_on_one_worker_and_none_resumes_early),
	KUNIT_CASE(task_without_a_next_function_succeeds),
	KUNIT_CASE(task_that_awaits_no_input_resumes_immediately),
	KUNIT_CASE(retry_and_resubmit_start_from_the_first_function),
	KUNIT_CASE(task_resumes_however_its_input_ends),
	KUNIT_CASE(task_resumes_with_a_permit_and_returns_it),
	KUNIT_CASE(cancel_interrupts_a_suspended_task),
	KUNIT_CASE(cancel_just_before_a_suspension_is_not_lost),
	KUNIT_CASE(timeout_covers_a_suspension),
	KUNIT_CASE(only_shutdown_now_interrupts_a_suspended_task),
	KUNIT_CASE(task_that_keeps_resuming_starves_no_job),
	{},
};

FIXTURE_SUITE(resume, cases);
