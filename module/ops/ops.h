/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The built-in operations.
 */
#ifndef KJOB_OPS_H
#define KJOB_OPS_H

#include <linux/kjob.h>
#include <linux/module.h>

#include "../compat.h"

extern const struct kjob_op kjob_op_fail;
extern const struct kjob_op kjob_op_nop;
extern const struct kjob_op kjob_op_primes;
extern const struct kjob_op kjob_op_sha256;
extern const struct kjob_op kjob_op_sleep;
extern const struct kjob_op kjob_op_spin;
extern const struct kjob_op kjob_op_sum;
extern const struct kjob_op kjob_op_wait;

int kjob_use_cpu(struct kjob *job, u64 ns);
long kjob_reduce_sum(struct kjob_call *call, struct kjob_loop *loop);

int kjob_ops_init(void);
void kjob_ops_exit(void);

#endif /* KJOB_OPS_H */
