// SPDX-License-Identifier: GPL-2.0-only
#include "ops.h"

static long run_fail(struct kjob_call *call)
{
	u64 error = call->args[0], times = call->args[1];

	return times && kjob_call_attempt(call) > times ? 0 : -(long)error;
}

const struct kjob_op kjob_op_fail = {
	.name = "fail",
	.summary = "Fail with an error number, or with --times only that many attempts",
	.owner = THIS_MODULE,
	.args = {
		{ .name = "errno", .type = KJOB_ARG_ERRNO, .min = 1 },
		{ .name = "times", .type = KJOB_ARG_INTEGER, .option = true },
	},
	.run = run_fail,
};
