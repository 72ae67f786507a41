// SPDX-License-Identifier: GPL-2.0-only
#include "ops.h"

static long run_nop(struct kjob_call *call)
{
	return 0;
}

const struct kjob_op kjob_op_nop = {
	.name = "nop",
	.summary = "Do nothing",
	.owner = THIS_MODULE,
	.run = run_nop,
};
