// SPDX-License-Identifier: GPL-2.0-only
/*
 * Registers the built-in operations.
 */
#include "ops.h"

static const struct kjob_op *const ops[] = {
	&kjob_op_nop,  &kjob_op_spin,	&kjob_op_sleep,	 &kjob_op_wait,
	&kjob_op_fail, &kjob_op_sha256, &kjob_op_primes, &kjob_op_sum,
};

static void unregister_ops(unsigned int count)
{
	while (count--)
		kjob_op_unregister(ops[count]);
}

int __init kjob_ops_init(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(ops); i++) {
		int err = kjob_op_register(ops[i]);

		if (err) {
			unregister_ops(i);
			return err;
		}
	}
	return 0;
}

/* Built-in operations are not reference-counted, so call kjob_device_exit() first. */
void kjob_ops_exit(void)
{
	unregister_ops(ARRAY_SIZE(ops));
}
