// SPDX-License-Identifier: GPL-2.0-only
/*
 * Steps that run on a kthread or in hard interrupt context.
 */
#include <linux/irq_work.h>
#include <linux/kthread.h>
#include <linux/sched/task.h>

#include "test_thread.h"

static int run_thread(void *data)
{
	struct test_thread *thread = data;

	allow_signal(SIGKILL);
	allow_signal(SIGUSR1);
	complete(&thread->ready);
	thread->result = thread->step(thread->job);
	complete_all(&thread->finished);
	return 0;
}

static void reap_thread(void *data)
{
	struct test_thread *thread = data;

	if (thread->task)
		kthread_stop_put(thread->task);
}

struct test_thread *spawn_thread(struct kunit *test, step_fn step, struct test_job *job)
{
	struct test_thread *thread = NEW(test, struct test_thread);
	struct task_struct *task;

	thread->step = step;
	thread->job = job;
	init_completion(&thread->ready);
	init_completion(&thread->finished);
	fixture_defer(test, TEARDOWN_JOIN, reap_thread, thread);

	task = kthread_create(run_thread, thread, "kunit_thread");
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, task);
	thread->task = get_task_struct(task);
	wake_up_process(task);
	KUNIT_ASSERT_NE(test, wait_for_completion_timeout(&thread->ready, TEST_TIMEOUT), 0);
	return thread;
}

/* Starts a thread and waits until it sleeps. Asserts that @step has not returned. */
struct test_thread *spawn_blocked_thread(struct kunit *test, step_fn step, struct test_job *job)
{
	struct test_thread *thread = spawn_thread(test, step, job);

	AWAIT(test, !task_is_runnable(thread->task));
	KUNIT_ASSERT_FALSE_MSG(test, is_thread_finished(thread), "%ps returned %ld", step,
			       thread->result);
	return thread;
}

long join_thread(struct kunit *test, struct test_thread *thread)
{
	KUNIT_ASSERT_NE_MSG(test, wait_for_completion_timeout(&thread->finished, TEST_TIMEOUT), 0,
			    "timed out waiting for %ps to return", thread->step);
	return thread->result;
}

struct irq_call {
	struct irq_work work;
	step_fn step;
	struct test_job *job;
	long result;
};

static void run_irq_call(struct irq_work *work)
{
	struct irq_call *irq_call = container_of(work, struct irq_call, work);

	irq_call->result = irq_call->step(irq_call->job);
}

long call_in_hardirq(step_fn step, struct test_job *job)
{
	struct irq_call irq_call = {
		.work = IRQ_WORK_INIT_HARD(run_irq_call),
		.step = step,
		.job = job,
	};

	irq_work_queue(&irq_call.work);
	irq_work_sync(&irq_call.work);
	return irq_call.result;
}
