// SPDX-License-Identifier: GPL-2.0-only
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>

#include "ops.h"

#define SIGNAL_POLL_INTERVAL_MS 100

static int sleep_for_duration(struct kjob *job, u64 ns)
{
	ktime_t deadline = ktime_add_safe(ktime_get(), ns), expires;

	do {
		/*
		 * A pending signal that does not stop the job, such as the submitter's SIGSTOP
		 * under caller-runs, would end each interruptible sleep at once.
		 */
		bool poll = signal_pending(current);

		expires = deadline;
		if (poll)
			expires = min(deadline, ktime_add_ms(ktime_get(), SIGNAL_POLL_INTERVAL_MS));
		/*
		 * Set the state before kjob_should_stop(), so that no stop request's wakeup is
		 * lost.
		 */
		set_current_state((poll ? TASK_KILLABLE : TASK_INTERRUPTIBLE) | TASK_FREEZABLE);
		if (kjob_should_stop(job)) {
			__set_current_state(TASK_RUNNING);
			return -EINTR;
		}
	} while (schedule_hrtimeout(&expires, HRTIMER_MODE_ABS) || expires != deadline);
	return 0;
}

static long run_sleep(struct kjob_call *call)
{
	int err = sleep_for_duration(call->job, call->args[0]);

	return err ?: kjob_use_cpu(call->job, call->args[1]);
}

const struct kjob_op kjob_op_sleep = {
	.name = "sleep",
	.summary = "Block the worker for that long, then use --spin of CPU time",
	.owner = THIS_MODULE,
	.args = {
		{ .name = "duration", .type = KJOB_ARG_DURATION },
		{ .name = "spin", .type = KJOB_ARG_DURATION, .option = true },
	},
	.run = run_sleep,
};
