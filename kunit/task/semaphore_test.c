// SPDX-License-Identifier: GPL-2.0-only
/*
 * Semaphores, which limit the number of tasks that run concurrently.
 */
#include "../helpers/test_task.h"

#define TASK_COUNT 10000
#define PERMIT_COUNT 10

static struct kjob_semaphore *create_semaphore(struct kunit *test, unsigned int permits)
{
	struct kjob_semaphore *semaphore = NEW(test, struct kjob_semaphore);

	kjob_semaphore_init(semaphore, permits);
	return semaphore;
}

static struct test_task *submit_limited_task(struct kunit *test, struct kjob_semaphore *semaphore,
					     struct test_task *task)
{
	kjob_task_limit(&task->task, semaphore);
	return submit_task(test, task);
}

static void permits_are_granted_in_fifo_order(struct kunit *test)
{
	struct kjob_semaphore *semaphore = create_semaphore(test, 1);
	struct test_task *tasks = create_tasks(test, POOL(test), BLOCK_NONE, 20);
	struct test_task *holder =
		submit_limited_task(test, semaphore, create_blocking_task(test, POOL(test)));

	for (int i = 0; i < 20; i++)
		submit_limited_task(test, semaphore, &tasks[i]);
	EXPECT_WAITING(test, tasks);
	KUNIT_EXPECT_TRUE(test, kjob_cancel(&tasks[0].job));
	KUNIT_EXPECT_EQ(test, kjob_semaphore_available(semaphore), 0);
	release_latch(&holder->base);
	for (int i = 1; i < 20; i++) {
		EXPECT_TASK_SUCCESS(test, &tasks[i]);
		KUNIT_EXPECT_EQ(test, tasks[i].base.order, holder->base.order + i);
	}
	KUNIT_EXPECT_EQ(test, kjob_semaphore_available(semaphore), 1);
}

static long count_permits(struct test_job *job)
{
	return kjob_semaphore_available(job->data);
}

static void permit_returns_however_the_task_ends(struct kunit *test)
{
	struct kjob_semaphore *semaphore = create_semaphore(test, 1);
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *tasks = create_tasks(test, pool, BLOCK_INTERRUPTIBLE, 5);

	for (int i = 0; i < 5; i++) {
		tasks[i].base.on_done = count_permits;
		tasks[i].base.data = semaphore;
		kjob_task_limit(&tasks[i].task, semaphore);
	}
	tasks[0].base.value = -EIO;
	release_latch(&start_task(test, &tasks[0])->base);
	EXPECT_TASK_END(test, &tasks[0], KJOB_FAILED, -EIO, 1);
	kjob_cancel(&start_task(test, &tasks[1])->job);
	EXPECT_INTERRUPTED(test, &tasks[1]);

	block_worker(test, pool);
	kjob_cancel(&submit_task(test, &tasks[2])->job);
	EXPECT_CANCELLED(test, &tasks[2]);
	kjob_task_timeout(&tasks[3].task, SHORT_DELAY);
	EXPECT_TASK_END(test, submit_task(test, &tasks[3]), KJOB_TIMED_OUT, -ETIME, 0);
	submit_task(test, &tasks[4]);
	kjob_pool_shutdown_now(pool);
	EXPECT_DROPPED(test, &tasks[4]);
	for (int i = 0; i < 5; i++)
		KUNIT_EXPECT_EQ_MSG(test, tasks[i].base.done_result, 1, "task %d", i);
}

static void task_can_queue_for_a_permit_again(struct kunit *test)
{
	struct kjob_semaphore *semaphore = create_semaphore(test, 1);
	struct test_task *task = create_task(test, POOL(test));

	EXPECT_TASK_SUCCESS(test, submit_limited_task(test, semaphore, task));
	kjob_task_delay(&task->task, HOUR);
	KUNIT_EXPECT_TRUE(test, kjob_cancel(&submit_limited_task(test, semaphore, task)->job));
	KUNIT_EXPECT_EQ(test,
			kjob_wait_timeout(&submit_limited_task(test, semaphore, task)->job,
					  TEST_TIMEOUT),
			0);
	KUNIT_EXPECT_EQ(test, kjob_semaphore_available(semaphore), 1);
}

static void permit_is_free_during_a_backoff(struct kunit *test)
{
	struct kjob_semaphore *semaphore = create_semaphore(test, 1);
	struct kjob_pool *pool = POOL(test);
	struct test_task *failing = create_task_returning(test, pool, -EIO);

	kjob_task_retry(&failing->task, 1, HOUR);
	submit_limited_task(test, semaphore, failing);
	EXPECT_TASK_SUCCESS(test, submit_limited_task(test, semaphore, create_task(test, pool)));
	KUNIT_EXPECT_EQ(test, get_task_start_count(failing), 1);
}

static void timeout_and_shutdown_do_not_end_a_wait_for_a_permit(struct kunit *test)
{
	struct kjob_semaphore *semaphore = create_semaphore(test, 1);
	struct kjob_pool *pool = POOL(test);
	struct test_task *holder =
		submit_limited_task(test, semaphore, create_blocking_task(test, pool));
	struct test_task *timed = create_blocking_task(test, pool);
	struct test_task *untimed;

	kjob_task_timeout(&timed->task, SHORT_DELAY);
	submit_limited_task(test, semaphore, timed);
	untimed = submit_limited_task(test, semaphore, create_task(test, pool));
	kjob_pool_shutdown(pool);
	EXPECT_WAITING(test, timed);
	release_latch(&holder->base);
	EXPECT_TASK_END(test, timed, KJOB_TIMED_OUT, -ETIME, ANY_START_COUNT);
	EXPECT_TASK_SUCCESS(test, untimed);
}

struct limited_task {
	struct kjob_task task;
	struct task_set *task_set;
};

struct task_set {
	struct kjob_semaphore semaphore;
	atomic_t holder_count;
	atomic_t peak;
	atomic_t end_count;
	struct limited_task tasks[TASK_COUNT];
};

static long decrement_holders(struct kjob *job)
{
	struct limited_task *limited_task = container_of(job, struct limited_task, task.job);

	atomic_dec(&limited_task->task_set->holder_count);
	return 0;
}

static long increment_holders(struct kjob *job)
{
	struct limited_task *limited_task = container_of(job, struct limited_task, task.job);

	update_peak(&limited_task->task_set->peak,
		    atomic_inc_return(&limited_task->task_set->holder_count));
	return kjob_resume_in(&limited_task->task, 0, decrement_holders);
}

static void count_end(struct kjob *job, long result)
{
	atomic_inc_return_release(
		&container_of(job, struct limited_task, task.job)->task_set->end_count);
}

static struct task_set *submit_task_set(struct kunit *test, struct kjob_pool *pool)
{
	struct task_set *task_set = alloc_large_array(test, 1, sizeof(*task_set));
	int err = 0;

	kjob_semaphore_init(&task_set->semaphore, PERMIT_COUNT);
	for (struct limited_task *limited_task = task_set->tasks;
	     limited_task < task_set->tasks + TASK_COUNT && !err; limited_task++) {
		limited_task->task_set = task_set;
		kjob_task_init(&limited_task->task, increment_holders, count_end);
		kjob_task_limit(&limited_task->task, &task_set->semaphore);
		err = kjob_submit(pool, &limited_task->task.job);
	}
	KUNIT_ASSERT_EQ(test, err, 0);
	return task_set;
}

static void expect_all_permits_returned(struct kunit *test, struct task_set *task_set)
{
	KUNIT_ASSERT_TRUE(test, wait_for_count(test, &task_set->end_count, TASK_COUNT));
	KUNIT_EXPECT_EQ(test, atomic_read(&task_set->end_count), TASK_COUNT);
	KUNIT_EXPECT_EQ(test, kjob_semaphore_available(&task_set->semaphore), PERMIT_COUNT);
}

static void many_tasks_never_exceed_the_permits_and_add_no_worker(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .capacity = TASK_COUNT);
	struct task_set *task_set = submit_task_set(test, pool);

	expect_all_permits_returned(test, task_set);
	EXPECT_STAT(test, pool, succeeded, TASK_COUNT);
	KUNIT_EXPECT_LE(test, atomic_read(&task_set->peak), PERMIT_COUNT);
	EXPECT_STAT(test, pool, peak_workers, cpumask_weight(get_default_cpus(test)));
}

static void cancel_racing_with_permit_handoff_leaks_no_permit(struct kunit *test)
{
	unsigned int workers = cpumask_weight(get_default_cpus(test));
	struct kjob_pool *pool = POOL(test, .core_workers = workers, .capacity = TASK_COUNT);
	struct test_job *blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, workers);
	struct task_set *task_set = submit_task_set(test, pool);

	EXPECT_STAT(test, pool, queued, PERMIT_COUNT);
	EXPECT_STAT(test, pool, waiting, TASK_COUNT - PERMIT_COUNT);
	release_latches(blockers, workers);
	/* Cancel in FIFO order, so that each cancel races with the handoff of a permit. */
	for (int i = 0; i < TASK_COUNT; i++)
		kjob_cancel(&task_set->tasks[i].task.job);
	expect_all_permits_returned(test, task_set);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(permits_are_granted_in_fifo_order),
	KUNIT_CASE(permit_returns_however_the_task_ends),
	KUNIT_CASE(task_can_queue_for_a_permit_again),
	KUNIT_CASE(permit_is_free_during_a_backoff),
	KUNIT_CASE(timeout_and_shutdown_do_not_end_a_wait_for_a_permit),
	KUNIT_CASE_SLOW(many_tasks_never_exceed_the_permits_and_add_no_worker),
	KUNIT_CASE_SLOW(cancel_racing_with_permit_handoff_leaks_no_permit),
	{},
};

FIXTURE_SUITE(semaphore, cases);
