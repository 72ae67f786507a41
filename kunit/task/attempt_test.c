// SPDX-License-Identifier: GPL-2.0-only
/*
 * Timeouts and retries.
 */
#include "../helpers/test_task.h"

static struct test_task *submit_with_timeout(struct kunit *test, struct test_task *task,
					     ktime_t timeout)
{
	kjob_task_timeout(&task->task, timeout);
	return submit_task(test, task);
}

static void timeout_interrupts_a_sleep_and_not_the_next_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	ktime_t start_time = ktime_get();
	struct test_task *task =
		submit_with_timeout(test, create_blocking_task(test, pool), 3 * SHORT_DELAY);

	EXPECT_TASK_END(test, task, KJOB_TIMED_OUT, -ETIME, ANY_START_COUNT);
	KUNIT_EXPECT_GE(test, ktime_get() - start_time, 3 * SHORT_DELAY);
	finish_jobs(test, block_worker(test, pool), 1);
}

static void timeout_ends_a_queued_task(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 1);

	block_worker(test, pool);
	EXPECT_TASK_END(test, submit_with_timeout(test, create_task(test, pool), SHORT_DELAY),
			KJOB_TIMED_OUT, -ETIME, 0);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 1);
}

static void late_success_is_kept(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	ktime_t timeout = SHORT_DELAY;
	struct test_task *task;

	/* On a slow machine the timeout can expire before the task starts. */
	do {
		timeout *= 2;
		task = create_task_returning(test, pool, 7);
		task->base.step = step_wait_for_stop;
		submit_with_timeout(test, task, timeout);
		AWAIT(test, get_task_end_count(task));
	} while (!get_task_start_count(task));
	EXPECT_TASK_END(test, task, KJOB_SUCCEEDED, 7, 1);
}

static void timeout_starts_when_the_task_is_ready(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_task *promise = submit_new_promises(test, pool, 1);
	struct test_task *task = create_blocking_task(test, pool);
	ktime_t start_time;

	set_task_inputs(test, task, KJOB_AFTER_ALL, promise, 1);
	kjob_task_delay(&task->task, 2 * SHORT_DELAY);
	submit_with_timeout(test, task, SHORT_DELAY);
	EXPECT_WAITING(test, task);
	start_time = ktime_get();
	kjob_promise_complete(&promise->task, 0);
	EXPECT_TASK_END(test, task, KJOB_TIMED_OUT, -ETIME, ANY_START_COUNT);
	KUNIT_EXPECT_GE(test, ktime_get() - start_time, 3 * SHORT_DELAY);
}

struct timed_task {
	struct kjob_task task;
	atomic_t *end_count;
};

static long return_zero(struct kjob *job)
{
	return 0;
}

static void count_and_free(struct kjob *job, long result)
{
	struct timed_task *timed_task = container_of(job, struct timed_task, task.job);
	atomic_t *end_count = timed_task->end_count;

	kfree(timed_task);
	atomic_inc(end_count);
}

/*
 * A timer that stayed queued would be in freed memory, which arming the delayed tasks
 * would access.
 */
static void unexpired_timeout_is_cancelled_when_the_task_ends(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .capacity = 10000);
	atomic_t *end_count = NEW(test, atomic_t);

	for (int i = 0; i < 10000; i++) {
		struct timed_task *timed_task = kmalloc(sizeof(*timed_task), GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, timed_task);
		timed_task->end_count = end_count;
		kjob_task_init(&timed_task->task, return_zero, count_and_free);
		kjob_task_timeout(&timed_task->task, HOUR);
		KUNIT_ASSERT_EQ(test, kjob_submit(pool, &timed_task->task.job), 0);
	}
	KUNIT_ASSERT_TRUE(test, wait_for_count(test, end_count, 10000));
	EXPECT_STAT(test, pool, succeeded, 10000);
	for (int cpu = 0; cpu < num_online_cpus(); cpu++) {
		move_to_nth_cpu(test, cpu);
		EXPECT_TASK_SUCCESS(test, submit_delayed_task(test, pool, SHORT_DELAY));
	}
}

static long succeed_at_fourth_attempt(struct test_job *job)
{
	unsigned int attempt = kjob_task_attempts(&to_test_task(job)->task);
	ktime_t *times = job->data;

	times[attempt - 1] = ktime_get();
	return attempt < 4 ? -EIO : 7;
}

static void backoff_doubles_until_an_attempt_succeeds(struct kunit *test)
{
	ktime_t *times = fixture_alloc(test, 4, sizeof(*times));
	struct test_task *task =
		create_step_task(test, POOL(test), succeed_at_fourth_attempt, times);

	kjob_task_retry(&task->task, 9, SHORT_DELAY);
	EXPECT_TASK_END(test, submit_task(test, task), KJOB_SUCCEEDED, 7, 4);
	KUNIT_EXPECT_EQ(test, kjob_task_attempts(&task->task), 4);
	for (int i = 0; i < 3; i++)
		KUNIT_EXPECT_GE(test, times[i + 1] - times[i], SHORT_DELAY << i);
}

static void exhausted_retries_return_the_last_error(struct kunit *test)
{
	struct test_task *task = create_task_returning(test, POOL(test, .core_workers = 1), -EIO);

	kjob_task_retry(&task->task, 70, 0);
	EXPECT_TASK_END(test, submit_task(test, task), KJOB_FAILED, -EIO, 71);
	EXPECT_STAT(test, task->base.pool, accepted, 1);
}

static void each_attempt_has_its_own_timeout(struct kunit *test)
{
	struct test_task *task = create_blocking_task(test, POOL(test));
	ktime_t start_time = ktime_get();

	kjob_task_retry(&task->task, 2, 0);
	EXPECT_TASK_END(test, submit_with_timeout(test, task, SHORT_DELAY), KJOB_TIMED_OUT, -ETIME,
			ANY_START_COUNT);
	KUNIT_EXPECT_EQ(test, kjob_task_attempts(&task->task), 3);
	KUNIT_EXPECT_GE(test, ktime_get() - start_time, 3 * SHORT_DELAY);
}

static void cancelled_attempt_is_not_retried(struct kunit *test)
{
	struct test_task *task = create_blocking_task(test, POOL(test));

	kjob_task_retry(&task->task, 9, 0);
	kjob_task_timeout(&task->task, HOUR);
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&start_task(test, task)->job));
	EXPECT_INTERRUPTED(test, task);
}

static struct test_task *start_failing_task(struct kunit *test, struct kjob_pool *pool,
					    ktime_t backoff)
{
	struct test_task *task = create_task_returning(test, pool, -EIO);

	kjob_task_retry(&task->task, 1, backoff);
	return start_task(test, task);
}

static void cancel_ends_a_backoff(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_task *task = start_failing_task(test, pool, HOUR);

	AWAIT_STAT(test, pool, waiting, 1);
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&task->job));
	EXPECT_TASK_END(test, task, KJOB_INTERRUPTED, -ECANCELED, 1);
}

static void retries_continue_after_shutdown_but_not_shutdown_now(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_task *long_backoff = start_failing_task(test, pool, HOUR);
	struct test_task *short_backoff = start_failing_task(test, pool, 3 * SHORT_DELAY);

	kjob_pool_shutdown(pool);
	EXPECT_TASK_END(test, short_backoff, KJOB_FAILED, -EIO, 2);
	AWAIT_STAT(test, pool, waiting, 1);
	kjob_pool_shutdown_now(pool);
	EXPECT_TASK_END(test, long_backoff, KJOB_INTERRUPTED, -ESHUTDOWN, 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(timeout_interrupts_a_sleep_and_not_the_next_job),
	KUNIT_CASE(timeout_ends_a_queued_task),
	KUNIT_CASE(late_success_is_kept),
	KUNIT_CASE(timeout_starts_when_the_task_is_ready),
	KUNIT_CASE_SLOW(unexpired_timeout_is_cancelled_when_the_task_ends),
	KUNIT_CASE(backoff_doubles_until_an_attempt_succeeds),
	KUNIT_CASE(exhausted_retries_return_the_last_error),
	KUNIT_CASE(each_attempt_has_its_own_timeout),
	KUNIT_CASE(cancelled_attempt_is_not_retried),
	KUNIT_CASE(cancel_ends_a_backoff),
	KUNIT_CASE(retries_continue_after_shutdown_but_not_shutdown_now),
	{},
};

FIXTURE_SUITE(attempt, cases);
