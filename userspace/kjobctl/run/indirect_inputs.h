/* SPDX-License-Identifier: MIT */
/* Finds the plans that each spec depends on: for --always, those of its indirect inputs too. */
#ifndef KJOBCTL_INDIRECT_INPUTS_H
#define KJOBCTL_INDIRECT_INPUTS_H

#include "../parse/workload.h"
#include "plan_buffer.h"

/* The job id of every barrier: an internal job that ends once a set of plans has ended. */
#define BARRIER_JOB_ID make_job_id(NO_SPEC, 0)

struct input_resolver *create_input_resolver(const struct workload *workload,
					     struct plan_buffer *plan_buffer);

/*
 * Fills @handles and returns their number. Call it once for each spec, after the
 * plans of that spec's inputs have been added. It may submit barriers.
 */
uint32_t resolve_input_plans(struct input_resolver *resolver, uint32_t spec_index,
			     uint32_t handles[KJOB_INPUTS_MAX]);

/* Returns how many barriers were submitted. */
uint32_t destroy_input_resolver(struct input_resolver *resolver);

#endif
