// SPDX-License-Identifier: GPL-2.0-only
/*
 * Re-armable jobs.
 */
#include "../helpers/test_task.h"

static struct test_task *submit_rearmable(struct kunit *test, struct test_task *task)
{
	kjob_rearmable_init(&task->rearmable, test_task_run, test_task_done);
	return submit_task(test, task);
}

static long step_kick(struct test_job *job)
{
	kjob_kick(&to_test_task(job)->rearmable);
	return 0;
}

static void expect_runs(struct kunit *test, struct test_task *task, int runs)
{
	AWAIT(test, get_task_start_count(task) >= runs);
	sleep_briefly();
	KUNIT_EXPECT_EQ(test, get_task_start_count(task), runs);
}

static void kick_from_an_interrupt_needs_no_free_slot(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF);
	struct test_task *task = submit_rearmable(test, create_task(test, pool));

	expect_runs(test, task, 0);
	for (int runs = 1; runs <= 3; runs++) {
		KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 0);
		call_in_hardirq(step_kick, &task->base);
		expect_runs(test, task, runs);
	}
	KUNIT_EXPECT_EQ(test, get_task_end_count(task), 0);
}

static void kicks_coalesce_while_queued_and_while_running(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_task *task = submit_rearmable(test, create_blocking_task(test, pool));

	for (int i = 0; i < 3; i++)
		kjob_kick(&task->rearmable);
	finish_jobs(test, blockers, 2);
	expect_runs(test, task, 1);
	for (int i = 0; i < 3; i++)
		kjob_kick(&task->rearmable);
	expect_runs(test, task, 1);
	release_latch(&task->base);
	expect_runs(test, task, 2);
}

static void latest_kick_sets_the_time(struct kunit *test)
{
	struct test_task *task = submit_rearmable(test, create_task(test, POOL(test)));
	ktime_t start_time = ktime_get();

	kjob_kick_in(&task->rearmable, HOUR);
	kjob_kick_in(&task->rearmable, SHORT_DELAY);
	expect_runs(test, task, 1);
	KUNIT_EXPECT_GE(test, task->start_time - start_time, SHORT_DELAY);
	kjob_kick_in(&task->rearmable, HOUR);
	kjob_kick(&task->rearmable);
	expect_runs(test, task, 2);
}

static void delayed_kick_during_a_run_is_kept_and_overrides_no_immediate_kick(struct kunit *test)
{
	struct test_task *task = submit_rearmable(test, create_blocking_task(test, POOL(test)));
	ktime_t start_time;

	kjob_kick(&task->rearmable);
	AWAIT(test, get_task_start_count(task));
	start_time = ktime_get();
	kjob_kick_in(&task->rearmable, 3 * SHORT_DELAY);
	complete(&task->base.latch);
	expect_runs(test, task, 2);
	KUNIT_EXPECT_GE(test, task->start_time - start_time, 3 * SHORT_DELAY);

	kjob_kick(&task->rearmable);
	kjob_kick_in(&task->rearmable, HOUR);
	release_latch(&task->base);
	expect_runs(test, task, 3);
}

static long try_to_suspend(struct test_job *job)
{
	WRITE_ONCE(job->value, kjob_resume_in(&to_test_task(job)->task, 0, NULL));
	return job->value;
}

static void run_cannot_suspend(struct kunit *test)
{
	struct test_task *task =
		submit_rearmable(test, create_step_task(test, POOL(test), try_to_suspend, NULL));

	for (int runs = 1; runs <= 2; runs++) {
		kjob_kick(&task->rearmable);
		expect_runs(test, task, runs);
	}
	AWAIT(test, READ_ONCE(task->base.value) == -EINVAL);
}

static void failed_run_does_not_end_the_job(struct kunit *test)
{
	struct test_task *task =
		submit_rearmable(test, create_task_returning(test, POOL(test), -EIO));

	for (int runs = 1; runs <= 2; runs++) {
		kjob_kick(&task->rearmable);
		AWAIT_STAT(test, task->base.pool, unobserved, runs);
	}
	KUNIT_EXPECT_EQ(test, get_task_end_count(task), 0);
}

struct kick_counts {
	atomic_t kick_count;
	atomic_t observed_count;
	atomic_t running_count;
	atomic_t peak;
};

static long observe_kicks(struct test_job *job)
{
	struct kick_counts *counts = job->data;

	update_peak(&counts->peak, atomic_inc_return(&counts->running_count));
	atomic_set(&counts->observed_count, atomic_read(&counts->kick_count));
	atomic_dec(&counts->running_count);
	return 0;
}

static long count_and_kick(struct test_job *job)
{
	struct kick_counts *counts = job->data;
	int kick_count = atomic_inc_return(&counts->kick_count);

	kjob_kick_in(&to_test_task(job)->rearmable, kick_count % 3 * 20 * NSEC_PER_USEC);
	return kick_count;
}

static long kick_repeatedly(struct test_job *job)
{
	struct kick_counts *counts = job->data;

	for (int i = 0; i < 200; i++) {
		int kick_count = i % 2 ? count_and_kick(job) : call_in_hardirq(count_and_kick, job);

		if (i % 4 == 3 && !wait_until(atomic_read(&counts->observed_count) >= kick_count))
			return -ETIMEDOUT;
	}
	return 0;
}

static void racing_kicks_are_never_lost_and_runs_never_overlap(struct kunit *test)
{
	struct kick_counts *counts = NEW(test, struct kick_counts);
	struct test_task *task =
		submit_rearmable(test, create_step_task(test, POOL(test), observe_kicks, counts));
	struct test_thread *threads[3];

	for (int i = 0; i < 3; i++)
		threads[i] = spawn_thread(test, kick_repeatedly, &task->base);
	KUNIT_ASSERT_TRUE(test, wait_for_count(test, &counts->observed_count, 600));
	for (int i = 0; i < 3; i++)
		KUNIT_EXPECT_EQ(test, join_thread(test, threads[i]), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&counts->peak), 1);
}

static void flush_waits_for_a_kicked_run_and_no_later_one(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *task = submit_rearmable(test, create_blocking_task(test, pool));
	struct test_thread *flusher;

	kjob_kick_in(&task->rearmable, HOUR);
	join_thread(test, spawn_thread(test, step_flush, &task->base));

	task->base.step = step_kick;
	kjob_kick(&task->rearmable);
	flusher = spawn_blocked_thread(test, step_flush, &task->base);
	complete(&task->base.latch);
	join_thread(test, flusher);
	expect_runs(test, task, 2);
}

static void kick_does_nothing_before_the_submit_or_after_the_end(struct kunit *test)
{
	struct test_task *task = create_task(test, POOL(test));

	kjob_rearmable_init(&task->rearmable, test_task_run, test_task_done);
	kjob_kick(&task->rearmable);
	expect_runs(test, submit_task(test, task), 0);
	kjob_kick_in(&task->rearmable, HOUR);
	kjob_cancel_sync(&task->job);
	kjob_kick(&task->rearmable);
	EXPECT_CANCELLED(test, task);

	expect_runs(test, submit_task(test, task), 0);
	kjob_kick(&task->rearmable);
	expect_runs(test, task, 1);
}

static void cancel_ends_a_job_that_kicks_itself(struct kunit *test)
{
	struct test_task *task =
		submit_rearmable(test, create_step_task(test, POOL(test), step_kick, NULL));

	kjob_kick(&task->rearmable);
	AWAIT(test, get_task_start_count(task) > 10);
	kjob_cancel_sync(&task->job);
	KUNIT_EXPECT_EQ(test, task->base.result, -ECANCELED);
	expect_runs(test, task, get_task_start_count(task));
}

static void shutdown_ends_an_idle_job_and_lets_a_kicked_one_run(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *blocker = block_worker(test, pool);
	struct test_task *kicked =
		submit_rearmable(test, create_step_task(test, pool, step_kick, NULL));
	struct test_task *idle = submit_rearmable(test, create_task(test, pool));

	kjob_kick(&kicked->rearmable);
	kjob_pool_shutdown(pool);
	kjob_kick(&idle->rearmable);
	EXPECT_DROPPED(test, idle);
	release_latch(blocker);
	EXPECT_TASK_END(test, kicked, KJOB_DROPPED, -ESHUTDOWN, 1);

	fixture_disown_pool(test, pool);
	kjob_pool_destroy(pool);
	kjob_kick_in(&idle->rearmable, SHORT_DELAY);
	expect_runs(test, idle, 0);
}

static void kicked_job_is_never_evicted(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = 1, .policy = KJOB_DISCARD_OLDEST);
	struct test_job *blocker = block_worker(test, pool);
	struct test_task *task = submit_rearmable(test, create_task(test, pool));

	kjob_kick(&task->rearmable);
	SUBMIT(test, create_job(test, pool));
	release_latch(blocker);
	expect_runs(test, task, 1);
	KUNIT_EXPECT_EQ(test, get_task_end_count(task), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(kick_from_an_interrupt_needs_no_free_slot),
	KUNIT_CASE(kicks_coalesce_while_queued_and_while_running),
	KUNIT_CASE(latest_kick_sets_the_time),
	KUNIT_CASE(delayed_kick_during_a_run_is_kept_and_overrides_no_immediate_kick),
	KUNIT_CASE(run_cannot_suspend),
	KUNIT_CASE(failed_run_does_not_end_the_job),
	KUNIT_CASE(racing_kicks_are_never_lost_and_runs_never_overlap),
	KUNIT_CASE(flush_waits_for_a_kicked_run_and_no_later_one),
	KUNIT_CASE(kick_does_nothing_before_the_submit_or_after_the_end),
	KUNIT_CASE(cancel_ends_a_job_that_kicks_itself),
	KUNIT_CASE(shutdown_ends_an_idle_job_and_lets_a_kicked_one_run),
	KUNIT_CASE(kicked_job_is_never_evicted),
	{},
};

FIXTURE_SUITE(rearmable, cases);
