// SPDX-License-Identifier: MIT
/*
 * An unbounded job (--every without --runs) holds its slot until a race cancels it, and so
 * does each of its dependents. If they fill a pool, the pool's later lines starve.
 *
 * This file simulates the run in linear time. It assumes the latest end for each line: none
 * is skipped, and a --first-success race waits for all its inputs that can end.
 */
#include <sys/param.h>

#include "../parse/graph.h"
#include "../util.h"
#include "starvation.h"

/**
 * struct spec_state - a spec in the simulation
 * @awaited_inputs: how many more inputs must end before it can start
 * @pending_input_trees: how many inputs do not have @transitively_ended set
 * @decides_race: if it were rejected or discarded, an unbounded job could run forever
 * @in_worklist: it is queued for update_spec()
 * @submitted: its jobs count against its queue until it ends
 * @decided: it is a race, and has cancelled its inputs
 * @cancelled: it is an input of such a race
 * @ended: all its jobs have ended
 * @transitively_ended: it and all its direct and indirect inputs have ended
 */
struct spec_state {
	uint32_t awaited_inputs;
	uint32_t pending_input_trees;
	bool decides_race;
	bool in_worklist;
	bool submitted;
	bool decided;
	bool cancelled;
	bool ended;
	bool transitively_ended;
};

/* @next_spec is the first spec with jobs that have not been accepted. */
struct queue_state {
	const struct submit_queue *queue;
	uint32_t next_spec;
	uint32_t in_flight;
};

struct simulation {
	const struct workload *workload;
	struct dependents dependents;
	struct spec_state *specs;
	struct queue_state *queues;
	uint32_t *worklist;
	uint32_t worklist_size;
};

static bool is_unbounded(const struct job_spec *spec)
{
	return spec->schedule->period_ns && !spec->schedule->runs;
}

static void init_spec_state(struct simulation *simulation, uint32_t index)
{
	const struct job_spec *specs = simulation->workload->specs, *spec = &specs[index];
	struct spec_state *state = &simulation->specs[index];
	uint32_t finite_count = 0;
	bool needs_success;

	for (uint32_t i = 0; i < spec->nr_inputs; i++)
		finite_count += !is_unbounded(&specs[spec->inputs[i]]);
	state->pending_input_trees = spec->nr_inputs;
	if (spec->condition == KJOB_AFTER_FIRST_SUCCESS)
		state->awaited_inputs = MAX(finite_count, 1);
	else
		state->awaited_inputs = spec->condition == KJOB_AFTER_ANY ? 1 : spec->nr_inputs;

	needs_success = state->decides_race || (spec->condition == KJOB_AFTER_FIRST_SUCCESS &&
						finite_count < spec->nr_inputs);
	for (uint32_t i = 0; needs_success && i < spec->nr_inputs; i++) {
		if (!is_unbounded(&specs[spec->inputs[i]]))
			simulation->specs[spec->inputs[i]].decides_race = true;
	}
}

static bool needs_slot(const struct simulation *simulation, enum kjob_policy policy, uint32_t index)
{
	const struct job_spec *spec = &simulation->workload->specs[index];

	if (policy == KJOB_CALLER_RUNS)
		return spec->nr_inputs || spec->schedule->delay_ns || spec->schedule->limit;
	return policy == KJOB_BLOCK || simulation->specs[index].decides_race;
}

/* Returns how many jobs @state's queue can have in flight as it submits its next spec. */
static uint32_t get_limit(const struct simulation *simulation, const struct queue_state *state)
{
	const struct submit_queue *queue = state->queue;
	/* A detached job is collected as soon as it is accepted. */
	uint32_t limit = simulation->workload->detach ? UINT32_MAX : queue->max_in_flight;

	if (needs_slot(simulation, queue->policy, state->next_spec))
		return MIN(limit, queue->slot_count);
	return limit;
}

static void schedule_update(struct simulation *simulation, uint32_t index)
{
	if (!simulation->specs[index].in_worklist)
		simulation->worklist[simulation->worklist_size++] = index;
	simulation->specs[index].in_worklist = true;
}

static void advance_queue(struct simulation *simulation, struct queue_state *queue)
{
	while (queue->next_spec != NO_SPEC) {
		const struct job_spec *spec = &simulation->workload->specs[queue->next_spec];
		struct spec_state *state = &simulation->specs[queue->next_spec];
		uint32_t limit = get_limit(simulation, queue);

		if (!state->submitted) {
			if (queue->in_flight >= limit)
				return;
			state->submitted = true;
			queue->in_flight += spec->count;
			schedule_update(simulation, queue->next_spec);
		}
		if (!state->ended && queue->in_flight > limit)
			return;
		queue->next_spec = spec->next_in_queue;
	}
}

static void notify_dependents(struct simulation *simulation, uint32_t index, bool ended,
			      bool transitively_ended)
{
	const struct dependents *dependents = &simulation->dependents;

	for (uint32_t i = dependents->offsets[index]; i < dependents->offsets[index + 1]; i++) {
		struct spec_state *state = &simulation->specs[dependents->indexes[i]];

		state->awaited_inputs -= ended && state->awaited_inputs;
		state->pending_input_trees -= transitively_ended;
		schedule_update(simulation, dependents->indexes[i]);
	}
}

static void update_spec(struct simulation *simulation, uint32_t index)
{
	const struct job_spec *spec = &simulation->workload->specs[index];
	struct queue_state *queue = &simulation->queues[spec->pool->queue_index];
	struct spec_state *state = &simulation->specs[index];
	bool can_start = spec->condition == KJOB_ALWAYS ? !state->pending_input_trees :
							  !state->awaited_inputs;

	state->in_worklist = false;
	/* The device decides a race even before the race's own jobs are submitted. */
	if (can_start && is_race(spec) && !state->decided) {
		state->decided = true;
		for (uint32_t i = 0; i < spec->nr_inputs; i++) {
			simulation->specs[spec->inputs[i]].cancelled = true;
			schedule_update(simulation, spec->inputs[i]);
		}
	}
	if (state->submitted && !state->ended &&
	    (state->cancelled || (can_start && !is_unbounded(spec)))) {
		state->ended = true;
		queue->in_flight -= spec->count;
		advance_queue(simulation, queue);
		notify_dependents(simulation, index, true, false);
	}
	if (state->ended && !state->transitively_ended && !state->pending_input_trees) {
		state->transitively_ended = true;
		notify_dependents(simulation, index, false, true);
	}
}

static void reject_starved_spec(const struct simulation *simulation,
				const struct queue_state *state)
{
	const struct job_spec *spec = &simulation->workload->specs[state->next_spec];
	uint32_t limit = get_limit(simulation, state);

	set_location(simulation->workload->path, spec->line);
	if (limit == state->queue->slot_count)
		die(EXIT_USAGE, "%s the pool's %u slots (--capacity plus --workers), %s",
		    "jobs with --every and no --runs, and their dependents, would fill", limit,
		    "so this job would never start: raise --capacity");
	die(EXIT_USAGE, "%s the pool's limit of %u jobs in flight (%s), %s",
	    "jobs with --every and no --runs, and their dependents, would reach", limit,
	    "set by the available memory", "so this job would never start: lower --count");
}

static bool has_unbounded_spec(const struct workload *workload)
{
	for (uint32_t i = 0; i < workload->nr_specs; i++) {
		if (is_unbounded(&workload->specs[i]))
			return true;
	}
	return false;
}

void check_starvation(const struct workload *workload, struct submit_queues queues)
{
	struct simulation simulation = { .workload = workload };

	/* A deadline ends every job. */
	if (workload->deadline_ns || !has_unbounded_spec(workload))
		return;
	simulation.dependents = find_dependents(workload->specs, workload->nr_specs);
	simulation.specs = xcalloc(workload->nr_specs, sizeof(*simulation.specs));
	simulation.queues = xcalloc(queues.count, sizeof(*simulation.queues));
	simulation.worklist = xcalloc(workload->nr_specs, sizeof(*simulation.worklist));

	for (uint32_t position = workload->nr_specs; position--;)
		init_spec_state(&simulation, workload->order[position]);
	for (uint32_t i = 0; i < queues.count; i++) {
		simulation.queues[i].queue = &queues.queues[i];
		simulation.queues[i].next_spec = queues.queues[i].first_spec;
		advance_queue(&simulation, &simulation.queues[i]);
	}
	while (simulation.worklist_size)
		update_spec(&simulation, simulation.worklist[--simulation.worklist_size]);
	for (uint32_t i = 0; i < queues.count; i++) {
		if (simulation.queues[i].next_spec != NO_SPEC)
			reject_starved_spec(&simulation, &simulation.queues[i]);
	}

	free_dependents(&simulation.dependents);
	free(simulation.specs);
	free(simulation.queues);
	free(simulation.worklist);
}
