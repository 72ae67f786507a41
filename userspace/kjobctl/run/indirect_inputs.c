// SPDX-License-Identifier: MIT
/*
 * A line can end before its inputs do: it is skipped at the first failure, and may be
 * cancelled or rejected. So an --always line depends on all its ancestors.
 *
 * Listing them for each line would take quadratic time and kernel memory. Instead, a
 * set that exceeds MAX_SET_SIZE is replaced by one barrier. Barriers have a pool of
 * their own, so they use no slot of the file's pools and appear in no result.
 */
#include "../device.h"
#include "../pool.h"
#include "../util.h"
#include "indirect_inputs.h"

#define MAX_SET_SIZE 16
/* Barriers count against the limit of uncollected jobs. */
#define MAX_BARRIERS (KJOB_UNCOLLECTED_MAX / 2)

/* A set of plans whose completion implies that all the ancestors of a spec have ended. */
struct ancestor_set {
	uint32_t count;
	uint32_t handles[];
};

/**
 * struct input_resolver - the state of one pass over a workload, in dependency order
 * @specs: &workload.specs
 * @plan_buffer: holds the plans, to which this file refers by handle
 * @use_counts: for each spec, how many more times its ancestor set will be read
 * @ancestor_sets: for each spec, its set, valid until its use count drops to zero
 * @barrier_pool: the id of the barriers' pool, or zero until the first barrier
 * @barrier_count: the number of barriers submitted
 */
struct input_resolver {
	const struct job_spec *specs;
	struct plan_buffer *plan_buffer;
	uint32_t *use_counts;
	struct ancestor_set **ancestor_sets;
	uint64_t barrier_pool;
	uint32_t barrier_count;
};

static bool needs_ancestors(const struct input_resolver *resolver, uint32_t spec_index)
{
	return resolver->specs[spec_index].condition == KJOB_ALWAYS ||
	       resolver->use_counts[spec_index];
}

struct input_resolver *create_input_resolver(const struct workload *workload,
					     struct plan_buffer *plan_buffer)
{
	struct input_resolver *resolver = xcalloc(1, sizeof(*resolver));

	resolver->specs = workload->specs;
	resolver->plan_buffer = plan_buffer;
	resolver->use_counts = xcalloc(workload->nr_specs, sizeof(*resolver->use_counts));
	resolver->ancestor_sets = xcalloc(workload->nr_specs, sizeof(*resolver->ancestor_sets));
	for (uint32_t position = workload->nr_specs; position--;) {
		const struct job_spec *spec = &workload->specs[workload->order[position]];

		if (!needs_ancestors(resolver, workload->order[position]))
			continue;
		for (uint32_t i = 0; i < spec->nr_inputs; i++)
			resolver->use_counts[spec->inputs[i]]++;
	}
	return resolver;
}

/* Replaces the @count @handles by the plan of a new barrier. Returns the new count. */
static uint32_t replace_with_barrier(struct input_resolver *resolver, uint32_t *handles,
				     uint32_t count)
{
	static const struct pool_options options = { .params.core_workers = 1 };
	struct kjob_plan plan = {
		.jobs = 1,
		.nr_inputs = count,
		.follow = KJOB_ALWAYS,
	};
	struct kjob_desc job = { .id = BARRIER_JOB_ID, .op = find_operation("nop")->info.id };

	if (++resolver->barrier_count > MAX_BARRIERS)
		die(EXIT_USAGE, "--always: the indirect inputs need more than %d barrier jobs",
		    MAX_BARRIERS);
	if (!resolver->barrier_pool)
		resolver->barrier_pool = create_command_pool("barriers", &options, MAX_BARRIERS);

	job.pool = resolver->barrier_pool;
	handles[0] = add_plan(resolver->plan_buffer, &plan, handles);
	job.plan = get_plan_id(resolver->plan_buffer, handles[0]);
	check_result(kjob_submit(get_device(), &job, 1), "submit a barrier job for --always");
	return 1;
}

static int compare_ids(const void *left, const void *right)
{
	uint32_t left_id = *(const uint32_t *)left, right_id = *(const uint32_t *)right;

	return (left_id > right_id) - (left_id < right_id);
}

static uint32_t remove_duplicates(uint32_t *handles, uint32_t count)
{
	uint32_t unique_count = 0;

	qsort(handles, count, sizeof(*handles), compare_ids);
	for (uint32_t i = 0; i < count; i++) {
		if (!unique_count || handles[i] != handles[unique_count - 1])
			handles[unique_count++] = handles[i];
	}
	return unique_count;
}

/* Fills @handles with the union of @spec's inputs and their sets. Returns the count. */
static uint32_t merge_ancestors(struct input_resolver *resolver, const struct job_spec *spec,
				uint32_t *handles)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < spec->nr_inputs; i++) {
		uint32_t input = spec->inputs[i];
		struct ancestor_set *set = resolver->ancestor_sets[input];

		if (count + 1 + set->count > KJOB_INPUTS_MAX)
			count = replace_with_barrier(resolver, handles, count);
		handles[count++] = resolver->specs[input].plan_id;
		memcpy(handles + count, set->handles, set->count * sizeof(*handles));
		count += set->count;
		if (!--resolver->use_counts[input])
			free(set);
	}
	return remove_duplicates(handles, count);
}

uint32_t resolve_input_plans(struct input_resolver *resolver, uint32_t spec_index,
			     uint32_t handles[KJOB_INPUTS_MAX])
{
	const struct job_spec *spec = &resolver->specs[spec_index];
	uint32_t count = 0;

	if (needs_ancestors(resolver, spec_index))
		count = merge_ancestors(resolver, spec, handles);
	if (resolver->use_counts[spec_index]) {
		struct ancestor_set *set;

		if (count > MAX_SET_SIZE)
			count = replace_with_barrier(resolver, handles, count);
		set = xcalloc(1, sizeof(*set) + count * sizeof(*handles));
		set->count = count;
		memcpy(set->handles, handles, count * sizeof(*handles));
		resolver->ancestor_sets[spec_index] = set;
	}
	if (spec->condition == KJOB_ALWAYS)
		return count;

	for (uint32_t i = 0; i < spec->nr_inputs; i++)
		handles[i] = resolver->specs[spec->inputs[i]].plan_id;
	return spec->nr_inputs;
}

uint32_t destroy_input_resolver(struct input_resolver *resolver)
{
	uint32_t barrier_count = resolver->barrier_count;

	free(resolver->use_counts);
	free(resolver->ancestor_sets);
	free(resolver);
	return barrier_count;
}
