// SPDX-License-Identifier: MIT
#include "../device.h"
#include "../util.h"
#include "plan_buffer.h"

#define MAX_PLANS 256

/**
 * struct plan_buffer - the plans that are added and not yet created
 * @ids: the id of each plan so far, at its handle minus one
 * @created_count: the number of valid @ids
 * @plan_count: the number of valid @plans
 * @input_count: the number of valid @inputs
 * @plans: the next batch
 * @inputs: the inputs of @plans, as the device expects them
 */
struct plan_buffer {
	uint32_t *ids;
	uint32_t created_count;
	uint32_t plan_count;
	uint32_t input_count;
	struct kjob_plan plans[MAX_PLANS];
	uint32_t inputs[KJOB_INPUTS_MAX];
};

struct plan_buffer *create_plan_buffer(void)
{
	return xcalloc(1, sizeof(struct plan_buffer));
}

void destroy_plan_buffer(struct plan_buffer *buffer)
{
	free(buffer->ids);
	free(buffer);
}

/* Rewrites the buffered inputs for a batch that starts @count plans later. */
static void rebase_inputs(struct plan_buffer *buffer, const uint32_t *ids, uint32_t count)
{
	for (uint32_t *input = buffer->inputs; input < buffer->inputs + buffer->input_count;
	     input++) {
		if (*input >= KJOB_BATCH_INDEX + count)
			*input -= count;
		else if (*input >= KJOB_BATCH_INDEX)
			*input = ids[*input - KJOB_BATCH_INDEX];
	}
}

/* After a partial batch, the next call either continues or returns the error. */
static void flush_plans(struct plan_buffer *buffer)
{
	for (const struct kjob_plan *next = buffer->plans; buffer->plan_count;) {
		uint32_t *ids = buffer->ids + buffer->created_count;
		uint32_t count = check_result(kjob_plan_create_batch(get_device(), next,
								     buffer->plan_count, ids),
					      "create a plan");

		next += count;
		buffer->created_count += count;
		buffer->plan_count -= count;
		if (buffer->plan_count)
			rebase_inputs(buffer, ids, count);
	}
	buffer->input_count = 0;
}

uint32_t add_plan(struct plan_buffer *buffer, const struct kjob_plan *plan,
		  const uint32_t *input_handles)
{
	uint32_t total_count = buffer->created_count + buffer->plan_count;
	struct kjob_plan *copy;

	if (buffer->plan_count == MAX_PLANS ||
	    buffer->input_count + plan->nr_inputs > ARRAY_SIZE(buffer->inputs))
		flush_plans(buffer);
	buffer->ids = grow_array(buffer->ids, total_count, sizeof(*buffer->ids));
	copy = &buffer->plans[buffer->plan_count++];
	*copy = *plan;
	copy->inputs = (uintptr_t)(buffer->inputs + buffer->input_count);
	for (uint32_t i = 0; i < plan->nr_inputs; i++) {
		uint32_t index = input_handles[i] - 1;

		buffer->inputs[buffer->input_count++] =
			index < buffer->created_count ?
				buffer->ids[index] :
				KJOB_BATCH_INDEX + index - buffer->created_count;
	}
	return total_count + 1;
}

uint32_t get_plan_id(struct plan_buffer *buffer, uint32_t handle)
{
	if (handle > buffer->created_count)
		flush_plans(buffer);
	return handle ? buffer->ids[handle - 1] : 0;
}
