// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waits with too little stack left for the waiter to run the awaited job itself.
 */
#include <linux/sched/task_stack.h>

#include "torture.h"

/* The free stack that kjob requires to run a job inline, as documented. */
#define STACK_RESERVE (THREAD_SIZE * 3 / 8)

static __always_inline unsigned long get_free_stack(void)
{
	return current_stack_pointer - (unsigned long)task_stack_page(current);
}

/* The margin above STACK_RESERVE covers the frames between the caller and kjob's own check. */
void record_stack_use(struct round *round)
{
	if (get_free_stack() < THREAD_SIZE * 9 / 16)
		WRITE_ONCE(round->had_low_stack, true);
}

noinline void wait_with_low_stack(struct item *item)
{
	char padding[256] = {};

	if (get_free_stack() >= STACK_RESERVE) {
		wait_with_low_stack(item);
	} else {
		record_stack_use(item->thread->round);
		wait_for_item(item);
	}
	/* Keeps @padding, and prevents a tail call. */
	barrier_data(padding);
}
