/* SPDX-License-Identifier: MIT */
/*
 * Creates plans in batches. Until a plan has an id, a handle refers to it: its one-based
 * position in the order of add_plan().
 */
#ifndef KJOBCTL_PLAN_BUFFER_H
#define KJOBCTL_PLAN_BUFFER_H

#include <kjob.h>

struct plan_buffer *create_plan_buffer(void);
void destroy_plan_buffer(struct plan_buffer *buffer);

/* Returns the handle of a copy of @plan, whose inputs are the plan->nr_inputs @input_handles. */
uint32_t add_plan(struct plan_buffer *buffer, const struct kjob_plan *plan,
		  const uint32_t *input_handles);

/* Returns the id for @handle, or zero for zero. Creates the buffered plans if necessary. */
uint32_t get_plan_id(struct plan_buffer *buffer, uint32_t handle);

#endif
