// SPDX-License-Identifier: GPL-2.0-only
#include "ops.h"

static long spin_after_wait(struct kjob_call *call)
{
	return kjob_use_cpu(call->job, call->args[1]);
}

static long run_wait(struct kjob_call *call)
{
	return kjob_call_resume_in(call, call->args[0], call->args[1] ? spin_after_wait : NULL);
}

const struct kjob_op kjob_op_wait = {
	.name = "wait",
	.summary = "Wait for that long without a thread, then use --spin of CPU time",
	.owner = THIS_MODULE,
	.args = {
		{ .name = "duration", .type = KJOB_ARG_DURATION },
		{ .name = "spin", .type = KJOB_ARG_DURATION, .option = true },
	},
	.suspends = true,
	.run = run_wait,
};
