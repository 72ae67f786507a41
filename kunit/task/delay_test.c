// SPDX-License-Identifier: GPL-2.0-only
/*
 * Delayed tasks, and the timers that implement delays and timeouts.
 */
#include <linux/cpu.h>

#include "../helpers/test_task.h"

static void task_fits_in_256_bytes_without_lockdep(struct kunit *test)
{
	size_t lockdep_size = IS_ENABLED(CONFIG_LOCKDEP) ? sizeof(struct lockdep_map) : 0;

	KUNIT_EXPECT_LE(test, sizeof(struct kjob_task) - lockdep_size, 256);
}

static void delayed_task_never_starts_early(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	ktime_t start_time = ktime_get();
	struct test_task *tasks[4];

	submit_delayed_task(test, pool, HOUR);
	for (int i = 3; i >= 0; i--)
		tasks[i] = submit_delayed_task(test, pool, i * SHORT_DELAY);
	for (int i = 0; i < 4; i++) {
		EXPECT_TASK_SUCCESS(test, tasks[i]);
		KUNIT_EXPECT_GE(test, tasks[i]->start_time - start_time, i * SHORT_DELAY);
	}
}

static void extreme_delays_do_not_wrap(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_task *max_delay_task = submit_delayed_task(test, pool, KTIME_MAX);

	EXPECT_TASK_SUCCESS(test, submit_delayed_task(test, pool, -HOUR));
	EXPECT_WAITING(test, max_delay_task);
}

static void delayed_task_holds_a_slot_and_no_worker(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 2);
	struct test_task *task = submit_delayed_task(test, pool, HOUR);

	EXPECT_STAT(test, pool, waiting, 1);
	EXPECT_STAT(test, pool, queued, 0);
	KUNIT_EXPECT_EQ(test, step_submit_task(&task->base), -EBUSY);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 2);
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));

	KUNIT_EXPECT_TRUE(test, call_in_hardirq(step_cancel_task, &task->base));
	KUNIT_EXPECT_EQ(test, get_task_end_count(task), 1);
	EXPECT_CANCELLED(test, task);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 3);
}

static void task_options_apply_to_one_submit(struct kunit *test)
{
	struct test_task *task = submit_delayed_task(test, POOL(test), HOUR);

	KUNIT_ASSERT_TRUE(test, kjob_cancel(&task->job));
	submit_task(test, task);
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&task->job, TEST_TIMEOUT), 0);
	KUNIT_EXPECT_EQ(test, kjob_task_attempts(&task->task), 1);
}

static long resubmit_with_delay(struct test_job *job)
{
	if (get_start_count(job) == 5)
		return 0;
	kjob_task_delay(&to_test_task(job)->task, SHORT_DELAY / 10);
	return kjob_try_submit(job->pool, &to_test_task(job)->job);
}

static void callback_can_set_options_and_resubmit(struct kunit *test)
{
	struct test_task *task = create_task(test, POOL(test));

	task->base.on_done = resubmit_with_delay;
	submit_task(test, task);
	AWAIT(test, get_task_end_count(task) == 5);
	KUNIT_EXPECT_EQ(test, get_task_start_count(task), 5);
}

static void flush_waits_for_a_delayed_task(struct kunit *test)
{
	struct test_task *task = submit_delayed_task(test, POOL(test), 3 * SHORT_DELAY);

	join_thread(test, spawn_thread(test, step_flush, &task->base));
	KUNIT_EXPECT_EQ(test, get_task_end_count(task), 1);
}

static long submit_and_await(struct test_job *job)
{
	return step_submit_task(job) ?: kjob_wait(&to_test_task(job)->job);
}

static void only_worker_can_wait_for_a_delayed_task(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *task = create_task_returning(test, pool, 7);
	struct test_job *waiter = create_step_job(test, pool, submit_and_await, &task->base);
	ktime_t start_time = ktime_get();

	kjob_task_delay(&task->task, SHORT_DELAY);
	SUBMIT(test, waiter);
	EXPECT_JOB_END(test, waiter, KJOB_SUCCEEDED, 7);
	KUNIT_EXPECT_GE(test, task->start_time - start_time, SHORT_DELAY);
}

static void shutdown_drops_a_task_whose_delay_has_not_expired(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *blocker = block_worker(test, pool);
	struct test_task *expired = submit_delayed_task(test, pool, SHORT_DELAY / 10);
	struct test_task *unexpired = submit_delayed_task(test, pool, HOUR);

	AWAIT_STAT(test, pool, queued, 1);
	kjob_pool_shutdown(pool);
	EXPECT_DROPPED(test, unexpired);
	release_latch(blocker);
	EXPECT_TASK_SUCCESS(test, expired);
	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
}

static void shutdown_now_counts_the_waiting_tasks(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_task *delayed = submit_delayed_task(test, pool, HOUR);
	struct test_task *promise = submit_new_promises(test, pool, 1);

	KUNIT_EXPECT_EQ(test, kjob_pool_shutdown_now(pool), 2);
	EXPECT_DROPPED(test, delayed);
	EXPECT_DROPPED(test, promise);
}

struct heap_task {
	struct kjob_task task;
	bool ran;
};

static long record_run(struct kjob *job)
{
	container_of(job, struct heap_task, task.job)->ran = true;
	return 0;
}

static void cancel_racing_with_the_timer_reports_whether_the_task_ran(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct rnd_state random;

	fixture_seed_random(test, &random);
	for (int round = 0; round < 500; round++) {
		struct heap_task *heap_task = kzalloc(sizeof(*heap_task), GFP_KERNEL);
		ktime_t delay = prandom_u32_state(&random) % (200 * NSEC_PER_USEC);

		KUNIT_ASSERT_NOT_NULL(test, heap_task);
		kjob_task_init(&heap_task->task, record_run, NULL);
		kjob_task_delay(&heap_task->task, delay);
		kjob_task_timeout(&heap_task->task, round % 2 ? HOUR : 0);
		KUNIT_EXPECT_EQ(test, kjob_submit(pool, &heap_task->task.job), 0);
		udelay(prandom_u32_state(&random) % 200);
		if (kjob_cancel_sync(&heap_task->task.job))
			KUNIT_EXPECT_FALSE(test, heap_task->ran);
		else
			KUNIT_EXPECT_TRUE(test, heap_task->ran);
		kfree(heap_task);
	}
}

static void online_cpu(void *cpu)
{
	add_cpu((unsigned long)cpu);
}

static void timers_fire_after_their_cpu_goes_offline(struct kunit *test)
{
	unsigned long cpu = cpumask_last(get_default_cpus(test));
	struct kjob_pool *pool = POOL(test);
	struct test_task *tasks = create_tasks(test, pool, BLOCK_NONE, 20);
	struct test_task *blocking_task = create_blocking_task(test, pool);
	struct test_task *long_delay_task;

	require_cpus(test, 2);
	if (!cpu_is_hotpluggable(cpu))
		kunit_skip(test, "needs CPU hotplug");
	fixture_defer(test, TEARDOWN_RELEASE, online_cpu, (void *)cpu);
	move_to_cpu(test, cpu);
	long_delay_task = submit_delayed_task(test, pool, HOUR);
	for (int i = 0; i < 20; i++) {
		kjob_task_delay(&tasks[i].task, 3 * i * SHORT_DELAY);
		submit_task(test, &tasks[i]);
	}
	kjob_task_timeout(&blocking_task->task, 50 * SHORT_DELAY);
	submit_task(test, blocking_task);

	KUNIT_ASSERT_EQ(test, remove_cpu(cpu), 0);
	for (int i = 0; i < 20; i++)
		EXPECT_TASK_SUCCESS(test, &tasks[i]);
	EXPECT_TASK_END(test, blocking_task, KJOB_TIMED_OUT, -ETIME, ANY_START_COUNT);

	KUNIT_ASSERT_EQ(test, add_cpu(cpu), 0);
	move_to_cpu(test, cpu);
	EXPECT_TASK_SUCCESS(test, submit_delayed_task(test, pool, SHORT_DELAY));
	KUNIT_EXPECT_TRUE(test, kjob_cancel(&long_delay_task->job));
}

static void equal_delays_keep_submission_order_across_cpus(struct kunit *test)
{
	const unsigned int task_count = 6;
	const ktime_t delay = 5 * SHORT_DELAY;
	struct kjob_pool_config config = kjob_config_ordered("test");
	struct test_task *tasks =
		create_tasks(test, fixture_create_pool(test, &config), BLOCK_NONE, task_count);

	require_cpus(test, 2);
	for (unsigned int i = 0; i < task_count; i++) {
		move_to_nth_cpu(test, i % 2);
		kjob_task_init(&tasks[i].task, test_task_run, test_task_done);
		kjob_task_delay(&tasks[i].task, delay);
		submit_task(test, &tasks[i]);
	}
	/* This CPU's timers fire late, after those of the other CPU. */
	scoped_guard(irqsave)
		mdelay(ktime_to_ms(delay + SHORT_DELAY));

	for (unsigned int i = 0; i < task_count; i++)
		EXPECT_TASK_SUCCESS(test, &tasks[i]);
	for (unsigned int i = 1; i < task_count; i++)
		KUNIT_EXPECT_LT(test, tasks[i - 1].base.order, tasks[i].base.order);
}

#define DISTANT_TASK_COUNT 16

static void scattered_distant_delays_expire_in_order(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 1);
	struct test_task *tasks = create_tasks(test, pool, BLOCK_NONE, DISTANT_TASK_COUNT);
	ktime_t min_expiry[DISTANT_TASK_COUNT], max_expiry[DISTANT_TASK_COUNT];

	/* Only a timer that is due before an earlier one, and after 200 ms, is left unsorted. */
	submit_delayed_task(test, pool, HOUR);
	for (int i = 0; i < DISTANT_TASK_COUNT; i++) {
		ktime_t delay = ms_to_ktime(210 + 5 * ((i * 7 + 9) % DISTANT_TASK_COUNT));

		kjob_task_delay(&tasks[i].task, delay);
		min_expiry[i] = ktime_get() + delay;
		submit_task(test, &tasks[i]);
		max_expiry[i] = ktime_get() + delay;
	}

	for (int i = 0; i < DISTANT_TASK_COUNT; i++) {
		KUNIT_ASSERT_TRUE(test, check_task_end(&tasks[i], KJOB_SUCCEEDED, 0, 1));
		KUNIT_EXPECT_GE(test, tasks[i].start_time, min_expiry[i]);
	}
	for (int i = 0; i < DISTANT_TASK_COUNT; i++)
		for (int j = 0; j < DISTANT_TASK_COUNT; j++)
			if (max_expiry[i] < min_expiry[j])
				KUNIT_ASSERT_LT(test, tasks[i].base.order, tasks[j].base.order);
}

#define CHAIN_LENGTH 150

static long step_wait_for_task(struct test_job *job)
{
	return kjob_wait(&to_test_task(job)->job);
}

static void only_worker_runs_an_awaited_chain_of_delayed_tasks(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .max_workers = 1, .capacity = CHAIN_LENGTH);
	struct test_task *chain = create_tasks(test, pool, BLOCK_NONE, CHAIN_LENGTH);
	struct test_task *tail = &chain[CHAIN_LENGTH - 1];
	struct test_job *waiter = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);

	waiter->step = step_wait_for_task;
	waiter->target = &tail->base;
	tail->base.value = 7;
	SUBMIT(test, waiter);
	AWAIT(test, get_start_count(waiter));
	for (int i = 0; i < CHAIN_LENGTH; i++) {
		if (i)
			set_task_inputs(test, &chain[i], KJOB_AFTER_ALL, &chain[i - 1], 1);
		kjob_task_delay(&chain[i].task, 100 * NSEC_PER_USEC);
		submit_task(test, &chain[i]);
	}

	release_latch(waiter);
	EXPECT_JOB_END(test, waiter, KJOB_SUCCEEDED, 7);
	EXPECT_STAT(test, pool, succeeded, CHAIN_LENGTH + 1);
	EXPECT_STAT(test, pool, peak_workers, 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(task_fits_in_256_bytes_without_lockdep),
	KUNIT_CASE(delayed_task_never_starts_early),
	KUNIT_CASE(extreme_delays_do_not_wrap),
	KUNIT_CASE(delayed_task_holds_a_slot_and_no_worker),
	KUNIT_CASE(task_options_apply_to_one_submit),
	KUNIT_CASE(callback_can_set_options_and_resubmit),
	KUNIT_CASE(flush_waits_for_a_delayed_task),
	KUNIT_CASE(only_worker_can_wait_for_a_delayed_task),
	KUNIT_CASE(shutdown_drops_a_task_whose_delay_has_not_expired),
	KUNIT_CASE(shutdown_now_counts_the_waiting_tasks),
	KUNIT_CASE(cancel_racing_with_the_timer_reports_whether_the_task_ran),
	KUNIT_CASE(timers_fire_after_their_cpu_goes_offline),
	KUNIT_CASE(equal_delays_keep_submission_order_across_cpus),
	KUNIT_CASE(scattered_distant_delays_expire_in_order),
	KUNIT_CASE(only_worker_runs_an_awaited_chain_of_delayed_tasks),
	{},
};

FIXTURE_SUITE(delay, cases);
