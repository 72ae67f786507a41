/* SPDX-License-Identifier: MIT */
/* The parsed jobs and pools of a `submit` or `run` command. */
#ifndef KJOBCTL_WORKLOAD_H
#define KJOBCTL_WORKLOAD_H

#include <string.h>

#include "job_options.h"
#include "pool_options.h"

/**
 * struct job_pool - a pool that the workload declares or uses
 * @next: the next pool in &workload.pools
 * @name: empty for the default private pool
 * @options: the options of its pool line, or NULL if it has none
 * @line: the line that declares it, or otherwise the first that uses it
 * @index: its zero-based index among the workload's pools
 * @nr_jobs: the number of jobs assigned to it
 * @queue_index: the index of its submit queue
 * @id: the device's id for it, or zero if no job uses it
 */
struct job_pool {
	struct job_pool *next;
	char name[KJOB_NAME_MAX + 1];
	struct pool_options *options;
	unsigned int line;
	uint32_t index;
	uint32_t nr_jobs;
	uint32_t queue_index;
	uint64_t id;
};

/* A --limit. @line is the first line that uses it. @semaphore_id is zero until it is created. */
struct job_limit {
	uint32_t permits;
	uint32_t semaphore_id;
	unsigned int line;
};

/* As in &struct kjob_plan. @limit is NULL without --limit. */
struct job_schedule {
	uint64_t delay_ns;
	uint64_t timeout_ns;
	uint64_t backoff_ns;
	uint64_t period_ns;
	uint32_t runs;
	uint16_t retries;
	struct job_limit *limit;
};

/* The spec index that means no spec. */
#define NO_SPEC UINT32_MAX

/**
 * struct job_spec - identical jobs; a job file may have millions of specs, so keep it small
 * @name: the name of their line, or NULL if they come from the command line
 * @call: their operation and its arguments
 * @schedule: never NULL; specs with none of its options share &default_schedule
 * @pool: where they run; NULL for the default pool until the workload is prepared
 * @inputs: the indexes of the specs that they depend on
 * @nr_inputs: the length of @inputs
 * @line: the number of their line, or zero
 * @count: the number of jobs
 * @plan_id: the device's id for their plan, or zero if they need none
 * @next_in_queue: the index of the next spec in their submit queue, or %NO_SPEC
 * @priority: an &enum kjob_priority
 * @condition: the dependency condition, an &enum kjob_when
 * @plan_flags: a set of &enum kjob_plan_flags
 * @is_input: another spec depends on this one; set when the workload is prepared
 */
struct job_spec {
	const char *name;
	struct call call;
	const struct job_schedule *schedule;
	struct job_pool *pool;
	uint32_t *inputs;
	uint32_t nr_inputs;
	unsigned int line;
	uint32_t count;
	uint32_t plan_id;
	uint32_t next_in_queue;
	uint8_t priority;
	uint8_t condition;
	uint8_t plan_flags;
	bool is_input;
};

extern const struct job_schedule default_schedule;

/* The names of a line's inputs, each ended by a comma, are stored after its own name. */
static inline const char *get_input_names(const struct job_spec *spec)
{
	return spec->name + strlen(spec->name) + 1;
}

static inline bool is_race(const struct job_spec *spec)
{
	return spec->condition == KJOB_AFTER_ANY || spec->condition == KJOB_AFTER_FIRST_SUCCESS;
}

/**
 * struct workload - the jobs of one run; initialize to zero
 * @path: the job file, or NULL
 * @specs: the job lines, in file order
 * @order: the indexes of @specs, in submission order
 * @nr_specs: the length of @specs and @order
 * @nr_jobs: the total number of jobs
 * @pools: the head of the list of pools
 * @nr_pools: the length of @pools
 * @nr_declared_pools: the number of pools that have a pool line
 * @pools_by_name: maps a name to its &struct job_pool
 * @limits_by_name: maps a name to its &struct job_limit
 * @arena: holds everything that @specs point to, except pools
 * @detach: from --detach
 * @fail_fast: from --fail-fast
 * @deadline_ns: from --deadline, or zero
 */
struct workload {
	const char *path;
	struct job_spec *specs;
	uint32_t *order;
	uint32_t nr_specs;
	uint32_t nr_jobs;
	struct job_pool *pools;
	uint32_t nr_pools;
	uint32_t nr_declared_pools;
	struct name_table *pools_by_name;
	struct name_table *limits_by_name;
	struct arena_chunk *arena;
	bool detach;
	bool fail_fast;
	uint64_t deadline_ns;
};

/* A job's id holds the index of its spec, and its own index among that spec's jobs. */
static inline uint64_t make_job_id(uint32_t spec, uint32_t index)
{
	return (uint64_t)spec << 32 | index;
}

static inline uint32_t get_spec_index(uint64_t id)
{
	return id >> 32;
}

static inline uint32_t get_job_index(uint64_t id)
{
	return (uint32_t)id;
}

/* Appends a spec, with copies of what it needs from @name and @job. Its inputs are unresolved. */
void workload_add_jobs(struct workload *workload, const char *name, unsigned int line,
		       const struct job_options *job);

/* Returns memory that lasts until workload_free(). */
void *workload_allocate(struct workload *workload, size_t size);

/* Returns the pool @name, which is valid or empty. Adds it, at @line, if it does not exist. */
struct job_pool *workload_get_pool(struct workload *workload, const char *name, unsigned int line);

void workload_free(struct workload *workload);

#endif
