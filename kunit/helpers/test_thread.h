/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Calls a step outside the test's thread: on a new kthread, which can block and receive
 * signals, or in hard interrupt context.
 */
#ifndef KJOB_KUNIT_TEST_THREAD_H
#define KJOB_KUNIT_TEST_THREAD_H

#include <linux/sched/signal.h>

#include "test_job.h"

struct test_thread {
	struct task_struct *task;
	step_fn step;
	struct test_job *job;
	struct completion ready;
	struct completion finished;
	long result;
};

struct test_thread *spawn_thread(struct kunit *test, step_fn step, struct test_job *job);
struct test_thread *spawn_blocked_thread(struct kunit *test, step_fn step, struct test_job *job);
long join_thread(struct kunit *test, struct test_thread *thread);

static inline bool is_thread_finished(struct test_thread *thread)
{
	return completion_done(&thread->finished);
}

/* For a test thread, SIGKILL is a fatal signal and SIGUSR1 is not. */
static inline void signal_thread(struct test_thread *thread, int signal)
{
	send_sig(signal, thread->task, 1);
}

long call_in_hardirq(step_fn step, struct test_job *job);

#endif /* KJOB_KUNIT_TEST_THREAD_H */
