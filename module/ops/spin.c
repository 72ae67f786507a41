// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sched.h>
#include <linux/sched/clock.h>

#include "ops.h"

#define SLICE_NS (100 * NSEC_PER_USEC)

/*
 * Uses @ns nanoseconds of CPU time. The scheduler's accounting advances only at ticks, so
 * this measures slices that run with preemption disabled.
 */
int kjob_use_cpu(struct kjob *job, u64 ns)
{
	while (ns) {
		u64 start, elapsed, slice = min_t(u64, ns, SLICE_NS);

		preempt_disable();
		start = local_clock();
		do
			elapsed = local_clock() - start;
		while (elapsed < slice && !need_resched());
		preempt_enable();

		ns -= min(ns, elapsed);
		if (ns && kjob_op_checkpoint(job))
			return -EINTR;
	}
	return 0;
}

static long run_spin(struct kjob_call *call)
{
	return kjob_use_cpu(call->job, call->args[0]);
}

const struct kjob_op kjob_op_spin = {
	.name = "spin",
	.summary = "Use that much CPU time",
	.owner = THIS_MODULE,
	.args = { { .name = "duration", .type = KJOB_ARG_DURATION } },
	.run = run_spin,
};
