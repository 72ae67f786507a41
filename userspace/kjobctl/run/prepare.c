// SPDX-License-Identifier: MIT
#include <unistd.h>

#include "../device.h"
#include "../pool.h"
#include "../util.h"
#include "indirect_inputs.h"
#include "input_file.h"
#include "prepare.h"

static void check_file(const char *path)
{
	__u64 args[3];
	off_t size = open_input_file(path, args);

	if (size < 0)
		die(EXIT_USAGE, "%s: %s", path, describe_file_error((int)size));
	close((int)args[0]);
}

/* Looks up the named pools, counts each pool's jobs, and checks the input files. */
static void assign_pools(struct workload *workload, const char *default_name)
{
	for (uint32_t i = 0; i < workload->nr_specs; i++) {
		struct job_spec *spec = &workload->specs[i];
		struct job_pool *pool = spec->pool ?: workload_get_pool(workload, default_name, 0);

		set_location(workload->path, spec->pool ? spec->line : 0);
		if (*pool->name && !pool->options && !pool->id)
			pool->id = find_named_pool(pool->name);
		pool->nr_jobs += spec->count;
		spec->pool = pool;

		set_location(workload->path, spec->line);
		if (spec->call.path)
			check_file(spec->call.path);
	}
}

static void create_pools(struct workload *workload, const struct default_pool *default_pool)
{
	for (struct job_pool *pool = workload->pools; pool; pool = pool->next) {
		if (pool->id || !pool->nr_jobs)
			continue;
		set_location(workload->path, pool->line);
		if (pool->options)
			pool->id = create_private_pool(pool->name, pool->options, pool->nr_jobs);
		else
			pool->id = create_command_pool(default_pool->command,
						       &default_pool->options, pool->nr_jobs);
	}
}

/* Whether an input's failure affects the scope only through @spec, as in a kernel scope. */
static bool may_handle_inputs(const struct job_spec *spec)
{
	if (spec->condition == KJOB_AFTER_ALL)
		return spec->plan_flags & (KJOB_PLAN_UNJUDGED | KJOB_PLAN_OPTIONAL);
	return spec->condition != KJOB_ALWAYS;
}

/*
 * Sets is_input, since the plan of an input must declare its job count, and sets
 * KJOB_PLAN_UNJUDGED on the inputs whose failure may be handled and must not trigger
 * --fail-fast.
 */
static void mark_inputs(struct workload *workload)
{
	for (uint32_t position = workload->nr_specs; position--;) {
		const struct job_spec *spec = &workload->specs[workload->order[position]];

		for (uint32_t i = 0; i < spec->nr_inputs; i++) {
			struct job_spec *input = &workload->specs[spec->inputs[i]];

			input->is_input = true;
			if (may_handle_inputs(spec))
				input->plan_flags |= KJOB_PLAN_UNJUDGED;
		}
	}
}

static uint32_t get_limit_semaphore(struct job_limit *limit)
{
	if (limit && !limit->semaphore_id)
		limit->semaphore_id =
			check_result(kjob_semaphore_create(get_device(), limit->permits),
				     "create the semaphore for --limit");
	return limit ? limit->semaphore_id : 0;
}

static bool needs_own_plan(const struct job_spec *spec)
{
	return spec->nr_inputs || spec->is_input || spec->plan_flags ||
	       spec->schedule != &default_schedule;
}

static uint32_t add_spec_plan(struct plan_buffer *buffer, const struct job_spec *spec,
			      const uint32_t *inputs, uint32_t nr_inputs, uint32_t scope)
{
	const struct job_schedule *schedule = spec->schedule;
	const struct kjob_plan plan = {
		.flags = spec->plan_flags,
		.jobs = spec->is_input ? spec->count : 0,
		.nr_inputs = nr_inputs,
		.follow = spec->condition,
		.retries = schedule->retries,
		.semaphore = get_limit_semaphore(schedule->limit),
		.scope = scope,
		.delay_ns = schedule->delay_ns,
		.timeout_ns = schedule->timeout_ns,
		.backoff_ns = schedule->backoff_ns,
		.period_ns = schedule->period_ns,
		.runs = schedule->runs,
	};

	return add_plan(buffer, &plan, inputs);
}

/* Returns the number of barrier jobs. Until the end, &job_spec.plan_id holds a handle. */
static uint32_t create_plans(struct workload *workload, uint32_t scope)
{
	struct plan_buffer *buffer = create_plan_buffer();
	uint32_t shared_plan =
		scope ? add_plan(buffer, &(struct kjob_plan){ .scope = scope }, NULL) : 0;
	struct input_resolver *resolver = create_input_resolver(workload, buffer);
	uint32_t *inputs = xcalloc(KJOB_INPUTS_MAX, sizeof(*inputs));

	for (uint32_t position = 0; position < workload->nr_specs; position++) {
		uint32_t spec_index = workload->order[position];
		uint32_t nr_inputs = resolve_input_plans(resolver, spec_index, inputs);
		struct job_spec *spec = &workload->specs[spec_index];

		spec->plan_id = needs_own_plan(spec) ?
					add_spec_plan(buffer, spec, inputs, nr_inputs, scope) :
					shared_plan;
	}
	for (uint32_t i = 0; i < workload->nr_specs; i++)
		workload->specs[i].plan_id = get_plan_id(buffer, workload->specs[i].plan_id);
	destroy_plan_buffer(buffer);
	free(inputs);
	return destroy_input_resolver(resolver);
}

static uint32_t create_scope(const struct workload *workload)
{
	enum kjob_scope_rule rule = KJOB_SCOPE_WAIT_ALL;

	if (workload->fail_fast)
		rule = KJOB_SCOPE_ALL_SUCCEED;
	else if (!workload->deadline_ns)
		return 0;
	return check_result(kjob_scope_create(get_device(), rule, 0, workload->deadline_ns),
			    "create a scope");
}

uint32_t prepare_workload(struct workload *workload, const struct default_pool *default_pool)
{
	if (*default_pool->name && has_pool_options(&default_pool->options))
		die(EXIT_USAGE, "--pool takes no other pool option: use 'kjobctl pool set'");
	check_pool_options(&default_pool->options);

	assign_pools(workload, default_pool->name);
	create_pools(workload, default_pool);
	set_location(NULL, 0);
	mark_inputs(workload);
	return create_plans(workload, create_scope(workload));
}
