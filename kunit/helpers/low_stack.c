// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stack consumption for the tests that need a nearly full stack.
 */
#include <linux/sched/task_stack.h>

#include "low_stack.h"

/* Below the 3/8 of THREAD_SIZE that an inline run requires. */
#define LOW_STACK_BYTES (THREAD_SIZE / 3)

/* Recurses until less than LOW_STACK_BYTES are free, and returns @step(@job) from there. */
noinline long call_with_low_stack(step_fn step, struct test_job *job)
{
	unsigned long free_bytes = current_stack_pointer - (unsigned long)task_stack_page(current);
	char padding[128] = {};
	long result;

	result = free_bytes < LOW_STACK_BYTES ? step(job) : call_with_low_stack(step, job);
	/* Keeps @padding allocated, and prevents a tail call. */
	barrier_data(padding);
	return result;
}
