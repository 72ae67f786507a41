/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Calls a step with too little free stack for kjob to run a job inline.
 */
#ifndef KJOB_KUNIT_LOW_STACK_H
#define KJOB_KUNIT_LOW_STACK_H

#include "test_job.h"

long call_with_low_stack(step_fn step, struct test_job *job);

#endif /* KJOB_KUNIT_LOW_STACK_H */
