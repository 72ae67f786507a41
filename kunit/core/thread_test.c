// SPDX-License-Identifier: GPL-2.0-only
/*
 * The state of the threads that run or wait for jobs, as the rest of the kernel
 * sees it: task flags, reschedule points, RCU-tasks and the hung-task detector.
 */
#include <linux/rcupdate.h>

#include "../helpers/test_task.h"

/* Enough for some jobs to go untimed, and so through the worker's fast path. */
#define JOB_COUNT 100

static long test_and_set_sigpending(struct test_job *job)
{
	long was_pending = signal_pending(current);

	/* As restart_syscall() does in a sysfs read. */
	set_thread_flag(TIF_SIGPENDING);
	return was_pending;
}

static void sigpending_flag_does_not_reach_the_next_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, JOB_COUNT);
	struct test_task *tasks = create_tasks(test, pool, BLOCK_NONE, 2);

	for (int i = 0; i < JOB_COUNT; i++) {
		jobs[i].step = test_and_set_sigpending;
		SUBMIT(test, &jobs[i]);
	}
	for (int i = 0; i < 2; i++) {
		tasks[i].base.step = test_and_set_sigpending;
		submit_task(test, &tasks[i]);
	}
	release_latch(blocker);
	finish_jobs(test, jobs, JOB_COUNT);
	for (int i = 0; i < 2; i++)
		EXPECT_TASK_SUCCESS(test, &tasks[i]);
}

struct exit_counts {
	atomic_t exit_count;
	atomic_t interrupted_count;
};

static void sleep_in_worker_exit(void *data)
{
	struct exit_counts *counts = data;

	if (msleep_interruptible(20) || signal_pending(current))
		atomic_inc(&counts->interrupted_count);
	atomic_inc_return_release(&counts->exit_count);
}

/* One worker retires, and the other exits at the shutdown. The last job of each was cancelled. */
static void worker_exit_runs_with_no_signal_pending(struct kunit *test)
{
	struct exit_counts *counts = NEW(test, struct exit_counts);
	struct kjob_pool *pool =
		POOL(test, .core_workers = 2, .worker_exit = sleep_in_worker_exit, .data = counts);
	struct test_job *jobs = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);

	for (int i = 0; i < 2; i++)
		kjob_cancel_sync(&jobs[i].job);
	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_MAX_WORKERS, .max_workers = 1), 0);
	AWAIT(test, atomic_read_acquire(&counts->exit_count) == 1);
	KUNIT_EXPECT_EQ(test, atomic_xchg(&counts->interrupted_count, 0), 0);

	kjob_pool_shutdown(pool);
	KUNIT_ASSERT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&counts->exit_count), 2);
	KUNIT_EXPECT_EQ(test, atomic_read(&counts->interrupted_count), 0);
}

/* The complement of the condition in check_hung_uninterruptible_tasks(). */
static bool is_exempt_from_hung_task_check(struct task_struct *task)
{
	unsigned int state = READ_ONCE(task->__state);

	return state != TASK_RUNNING &&
	       (!(state & TASK_UNINTERRUPTIBLE) || (state & (TASK_WAKEKILL | TASK_NOLOAD)));
}

static long wait_for_task(struct test_job *job)
{
	return kjob_wait(&to_test_task(job)->job);
}

static long join_task(struct test_job *job)
{
	return kjob_join(&to_test_task(job)->job);
}

static long await_pool_indefinitely(struct test_job *job)
{
	return kjob_pool_await(job->pool, MAX_SCHEDULE_TIMEOUT);
}

static const struct blocking_call {
	const char *name;
	step_fn step;
} blocking_calls[] = {
	{ "wait", wait_for_task },
	{ "join", join_task },
	{ "flush", step_flush },
	{ "await", await_pool_indefinitely },
};

KUNIT_ARRAY_PARAM_DESC(blocking_call, blocking_calls, name);

static void wait_for_a_delayed_task_is_no_hung_task(struct kunit *test)
{
	const struct blocking_call *call = test->param_value;
	struct test_task *task = submit_delayed_task(test, POOL(test, .core_workers = 1), HOUR);
	struct test_thread *waiter = spawn_blocked_thread(test, call->step, &task->base);

	AWAIT(test, is_exempt_from_hung_task_check(waiter->task));
}

static void scope_join_is_no_hung_task_even_after_a_fatal_signal(struct kunit *test)
{
	struct test_task *member =
		create_tasks(test, POOL(test, .core_workers = 1), BLOCK_UNINTERRUPTIBLE, 1);
	struct kjob_scope *scope = SCOPE(test);
	struct test_thread *joiner;

	submit_to_scope(test, scope, member);
	AWAIT(test, get_task_start_count(member));
	joiner = spawn_scope_joiner(test, scope);
	AWAIT(test, is_exempt_from_hung_task_check(joiner->task));
	signal_thread(joiner, SIGKILL);
	AWAIT(test, kjob_should_stop(&member->job));
	AWAIT(test, is_exempt_from_hung_task_check(joiner->task));
}

/* Jobs that one parent runs in a row, and a real-time thread on the same CPU. */
struct job_batch {
	struct test_task *tasks;
	struct test_job *forks;
	struct kjob_input inputs[JOB_COUNT];
	struct test_job *observer;
	atomic_t start_count;
};

static long count_start_and_wake_observer(struct test_job *job)
{
	struct job_batch *batch = job->data;

	atomic_inc(&batch->start_count);
	release_latch(batch->observer);
	return 0;
}

static long get_start_count_after_wakeup(struct test_job *observer)
{
	struct job_batch *batch = observer->data;

	wait_for_completion(&observer->latch);
	return atomic_read(&batch->start_count);
}

static long join_scope_of_batch(struct test_job *parent)
{
	struct job_batch *batch = parent->data;
	struct kjob_scope scope;

	kjob_scope_open(&scope, &(struct kjob_scope_config){});
	for (int i = 0; i < JOB_COUNT; i++)
		kjob_scope_submit(&scope, parent->pool, &batch->tasks[i].task);
	return kjob_scope_join(&scope);
}

static long wait_for_dependent_of_batch(struct test_job *parent)
{
	struct job_batch *batch = parent->data;
	struct test_task *dependent = &batch->tasks[JOB_COUNT - 1];
	long err = 0;

	for (int i = 0; i < JOB_COUNT - 1; i++)
		batch->inputs[i].task = &batch->tasks[i].task;
	kjob_task_after(&dependent->task, KJOB_AFTER_ALL, batch->inputs, JOB_COUNT - 1);
	for (int i = 0; !err && i < JOB_COUNT; i++)
		err = step_submit_task(&batch->tasks[i].base);
	return err ?: kjob_wait(&dependent->job);
}

static long fork_batch_without_join(struct test_job *parent)
{
	struct job_batch *batch = parent->data;

	for (int i = 0; i < JOB_COUNT; i++)
		kjob_fork(&parent->job, &batch->forks[i].job);
	return 0;
}

static const struct batch_pattern {
	const char *name;
	step_fn step;
} batch_patterns[] = {
	{ "scope members", join_scope_of_batch },
	{ "inputs", wait_for_dependent_of_batch },
	{ "unjoined forks", fork_batch_without_join },
};

KUNIT_ARRAY_PARAM_DESC(batch_pattern, batch_patterns, name);

/* With preempt=none, the observer runs only when the worker reaches a reschedule point. */
static void worker_reschedules_between_nested_jobs(struct kunit *test)
{
	const struct cpumask *cpu_mask = cpumask_of(cpumask_first(get_default_cpus(test)));
	struct kjob_pool *pool = POOL(test, .cpus = cpu_mask, .core_workers = 1);
	const struct batch_pattern *pattern = test->param_value;
	struct test_job *parent = create_step_job(test, pool, pattern->step, NULL);
	struct job_batch *batch = NEW(test, struct job_batch);
	struct test_thread *observer;

	batch->tasks = create_tasks(test, pool, BLOCK_NONE, JOB_COUNT);
	batch->forks = create_jobs(test, pool, BLOCK_NONE, JOB_COUNT);
	for (int i = 0; i < JOB_COUNT; i++) {
		batch->tasks[i].base.step = count_start_and_wake_observer;
		batch->tasks[i].base.data = batch;
		batch->forks[i].step = count_start_and_wake_observer;
		batch->forks[i].data = batch;
	}
	batch->observer = create_job(test, NULL);
	batch->observer->data = batch;
	observer = spawn_blocked_thread(test, get_start_count_after_wakeup, batch->observer);
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(observer->task, cpu_mask), 0);
	sched_set_fifo(observer->task);

	parent->data = batch;
	SUBMIT(test, parent);
	KUNIT_ASSERT_TRUE(test, check_job_end(parent, KJOB_SUCCEEDED, 0));
	KUNIT_EXPECT_EQ(test, atomic_read(&batch->start_count), JOB_COUNT);
	KUNIT_EXPECT_LT(test, join_thread(test, observer), JOB_COUNT);
}

static long wait_for_rcu_tasks_grace_period(struct test_job *job)
{
	synchronize_rcu_tasks();
	return 0;
}

/* Two jobs resubmit themselves, so the queue is never empty and the worker never sleeps. */
static void busy_worker_does_not_block_an_rcu_tasks_grace_period(struct kunit *test)
{
	struct test_job *jobs = create_jobs(test, POOL(test, .core_workers = 1), BLOCK_NONE, 2);
	int end_count;

	for (int i = 0; i < 2; i++) {
		jobs[i].on_done = step_try_submit;
		SUBMIT(test, &jobs[i]);
	}
	AWAIT(test, get_end_count(&jobs[1]));
	join_thread(test, spawn_thread(test, wait_for_rcu_tasks_grace_period, NULL));
	end_count = get_end_count(jobs);
	AWAIT(test, get_end_count(jobs) > end_count);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(sigpending_flag_does_not_reach_the_next_job),
	KUNIT_CASE(worker_exit_runs_with_no_signal_pending),
	KUNIT_CASE_PARAM(wait_for_a_delayed_task_is_no_hung_task, blocking_call_gen_params),
	KUNIT_CASE(scope_join_is_no_hung_task_even_after_a_fatal_signal),
	KUNIT_CASE_PARAM(worker_reschedules_between_nested_jobs, batch_pattern_gen_params),
	KUNIT_CASE(busy_worker_does_not_block_an_rcu_tasks_grace_period),
	{},
};

FIXTURE_SUITE(thread, cases);
