// SPDX-License-Identifier: GPL-2.0-only
/*
 * Periodic tasks.
 */
#include "../helpers/test_task.h"

#define PERIOD (SHORT_DELAY / 5)

static struct test_task *make_periodic(struct test_task *task, enum kjob_pace period_mode,
				       ktime_t period, unsigned long max_runs)
{
	kjob_periodic_init(&task->periodic, test_task_run, test_task_done, period_mode, period);
	task->periodic.max_runs = max_runs;
	return task;
}

static struct test_task *make_hourly(struct test_task *task)
{
	return make_periodic(task, KJOB_FIXED_RATE, HOUR, 0);
}

static void fixed_rate_is_never_early(struct kunit *test)
{
	struct test_task *task = make_periodic(create_task_returning(test, POOL(test), 7),
					       KJOB_FIXED_RATE, PERIOD, 10);
	ktime_t start_time = ktime_get();

	kjob_task_delay(&task->task, SHORT_DELAY);
	EXPECT_TASK_END(test, submit_task(test, task), KJOB_SUCCEEDED, 7, 10);
	KUNIT_EXPECT_EQ(test, task->periodic.runs, 10);
	KUNIT_EXPECT_GE(test, task->start_time - start_time, SHORT_DELAY + 9 * PERIOD);
	EXPECT_STAT(test, task->base.pool, accepted, 1);
}

static void fixed_delay_counts_from_the_end_of_a_run(struct kunit *test)
{
	struct test_task *task = make_periodic(create_blocking_task(test, POOL(test)),
					       KJOB_FIXED_DELAY, SHORT_DELAY, 2);
	ktime_t release_time;

	start_task(test, task);
	sleep_briefly();
	release_time = ktime_get();
	release_latch(&task->base);
	EXPECT_TASK_END(test, task, KJOB_SUCCEEDED, 0, 2);
	KUNIT_EXPECT_GE(test, task->start_time - release_time, SHORT_DELAY);
	KUNIT_EXPECT_EQ(test, task->periodic.missed, 0);
}

static void stall_of_100_periods_is_counted_and_not_replayed(struct kunit *test)
{
	struct test_task *task =
		make_periodic(create_blocking_task(test, POOL(test)), KJOB_FIXED_RATE, PERIOD, 6);
	ktime_t release_time;

	start_task(test, task);
	sleep_at_least(101 * PERIOD);
	KUNIT_EXPECT_EQ(test, get_task_start_count(task), 1);
	release_time = ktime_get();
	release_latch(&task->base);
	EXPECT_TASK_END(test, task, KJOB_SUCCEEDED, 0, 6);
	KUNIT_EXPECT_GE(test, task->periodic.missed, 100);
	KUNIT_EXPECT_GE(test, task->start_time - release_time, 3 * PERIOD);
}

static long fail_second_run(struct test_job *job)
{
	return get_start_count(job) == 2 ? -EIO : 0;
}

static void sum_errors(struct kjob *job, long result)
{
	container_of(job, struct test_task, job)->base.value += result;
}

static void failed_run_is_reported_and_the_series_continues(struct kunit *test)
{
	struct test_task *task = create_step_task(test, POOL(test), fail_second_run, NULL);

	make_periodic(task, KJOB_FIXED_RATE, 0, 4)->periodic.failed = sum_errors;
	EXPECT_TASK_END(test, submit_task(test, task), KJOB_FAILED, -EIO, 4);
	KUNIT_EXPECT_EQ(test, task->periodic.failed_runs, 1);
	KUNIT_EXPECT_EQ(test, task->base.value, -EIO);
}

static void retries_apply_to_each_run(struct kunit *test)
{
	struct test_task *task = create_task_returning(test, POOL(test), -EIO);

	make_periodic(task, KJOB_FIXED_DELAY, PERIOD, 3);
	kjob_task_retry(&task->task, 1, 0);
	EXPECT_TASK_END(test, submit_task(test, task), KJOB_FAILED, -EIO, 6);
	KUNIT_EXPECT_EQ(test, task->periodic.failed_runs, 3);
	KUNIT_EXPECT_EQ(test, kjob_task_attempts(&task->task), 2);
}

static void timeout_and_permit_apply_to_each_run(struct kunit *test)
{
	struct kjob_semaphore *semaphore = NEW(test, struct kjob_semaphore);
	struct test_task *task =
		make_periodic(create_blocking_task(test, POOL(test)), KJOB_FIXED_DELAY, PERIOD, 3);

	kjob_semaphore_init(semaphore, 1);
	kjob_task_limit(&task->task, semaphore);
	kjob_task_timeout(&task->task, SHORT_DELAY);
	task->periodic.failed = sum_errors;
	EXPECT_TASK_END(test, submit_task(test, task), KJOB_TIMED_OUT, -ETIME, ANY_START_COUNT);
	KUNIT_EXPECT_EQ(test, task->base.value, 3 * -ETIME);
	KUNIT_EXPECT_EQ(test, kjob_semaphore_available(semaphore), 1);
}

static void expect_series_ends(struct kunit *test, struct test_task *task, long result)
{
	AWAIT(test, get_task_end_count(task));
	KUNIT_EXPECT_EQ(test, task->base.result, result);
	KUNIT_EXPECT_EQ(test, get_task_start_count(task), 1);
}

/* Starts two series: *@idle is between runs, and *@running is in a run that will succeed. */
static struct kjob_pool *start_idle_and_running_series(struct kunit *test, struct test_task **idle,
						       struct test_task **running)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 3);

	*idle = start_task(test, make_hourly(create_task(test, pool)));
	*running =
		start_task(test, make_hourly(create_tasks(test, pool, BLOCK_UNINTERRUPTIBLE, 1)));
	return pool;
}

static void cancel_ends_the_series_and_frees_its_slot(struct kunit *test)
{
	struct test_task *idle, *running;
	struct kjob_pool *pool = start_idle_and_running_series(test, &idle, &running);

	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 2);
	kjob_cancel(&idle->job);
	kjob_cancel(&running->job);
	expect_series_ends(test, idle, -ECANCELED);
	release_latch(&running->base);
	expect_series_ends(test, running, -ECANCELED);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 4);
}

static void shutdown_ends_the_series(struct kunit *test)
{
	struct test_task *idle, *running;

	kjob_pool_shutdown(start_idle_and_running_series(test, &idle, &running));
	expect_series_ends(test, idle, -ESHUTDOWN);
	release_latch(&running->base);
	expect_series_ends(test, running, -ESHUTDOWN);
}

static void scope_deadline_ends_the_series(struct kunit *test)
{
	struct test_task *task = make_hourly(create_blocking_task(test, POOL(test)));

	submit_to_scope(test, SCOPE(test, .timeout = 5 * SHORT_DELAY), task);
	EXPECT_TASK_END(test, task, KJOB_TIMED_OUT, -ETIME, ANY_START_COUNT);
}

static void flush_waits_only_for_the_current_run(struct kunit *test)
{
	struct test_task *idle, *running;
	struct test_thread *flusher;

	start_idle_and_running_series(test, &idle, &running);
	flusher = spawn_blocked_thread(test, step_flush, &running->base);
	release_latch(&running->base);
	join_thread(test, flusher);
	KUNIT_EXPECT_EQ(test, READ_ONCE(running->periodic.runs), 1);
	KUNIT_EXPECT_EQ(test, get_task_end_count(running) + get_task_end_count(idle), 0);
}

static void zero_period_series_blocks_no_flush_or_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *task = make_periodic(create_task(test, pool), KJOB_FIXED_RATE, 0, 0);

	start_task(test, task);
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));
	for (int i = 0; i < 6; i++)
		join_thread(test, spawn_thread(test, step_flush, &task->base));
	kjob_cancel_sync(&task->job);
	KUNIT_EXPECT_EQ(test, task->base.result, -ECANCELED);
}

static long set_run_count_to_maximum_once(struct test_job *job)
{
	if (get_start_count(job) == 1)
		WRITE_ONCE(to_test_task(job)->periodic.runs, ULONG_MAX);
	return 0;
}

static void unlimited_series_continues_when_its_run_count_wraps(struct kunit *test)
{
	struct test_task *task =
		create_step_task(test, POOL(test), set_run_count_to_maximum_once, NULL);

	submit_task(test, make_periodic(task, KJOB_FIXED_DELAY, PERIOD, 0));
	AWAIT(test, get_task_start_count(task) >= 3 || get_task_end_count(task));
	KUNIT_EXPECT_EQ(test, get_task_end_count(task), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(fixed_rate_is_never_early),
	KUNIT_CASE(fixed_delay_counts_from_the_end_of_a_run),
	KUNIT_CASE(stall_of_100_periods_is_counted_and_not_replayed),
	KUNIT_CASE(failed_run_is_reported_and_the_series_continues),
	KUNIT_CASE(retries_apply_to_each_run),
	KUNIT_CASE(timeout_and_permit_apply_to_each_run),
	KUNIT_CASE(cancel_ends_the_series_and_frees_its_slot),
	KUNIT_CASE(shutdown_ends_the_series),
	KUNIT_CASE(scope_deadline_ends_the_series),
	KUNIT_CASE(flush_waits_only_for_the_current_run),
	KUNIT_CASE(zero_period_series_blocks_no_flush_or_job),
	KUNIT_CASE(unlimited_series_continues_when_its_run_count_wraps),
	{},
};

FIXTURE_SUITE(periodic, cases);
