// SPDX-License-Identifier: MIT
#include <stddef.h>
#include <stdio.h>
#include <sys/param.h>

#include "../util.h"
#include "name_table.h"
#include "workload.h"

#define ARENA_CHUNK_SIZE (64 << 10)

/* A line's allocations are so small that malloc()'s overhead would double their size. */
struct arena_chunk {
	struct arena_chunk *previous;
	size_t free_size;
	char data[];
};

static_assert(offsetof(struct arena_chunk, data) % alignof(struct job_schedule) == 0);

const struct job_schedule default_schedule;

void *workload_allocate(struct workload *workload, size_t size)
{
	struct arena_chunk *chunk = workload->arena;

	size = roundup(size, alignof(struct job_schedule));
	if (!chunk || chunk->free_size < size) {
		size_t capacity = MAX(size, ARENA_CHUNK_SIZE);

		chunk = check_allocation(malloc(sizeof(*chunk) + capacity));
		chunk->previous = workload->arena;
		chunk->free_size = capacity;
		workload->arena = chunk;
	}
	chunk->free_size -= size;
	return chunk->data + chunk->free_size;
}

static void *copy_to_arena(struct workload *workload, const void *data, size_t size)
{
	return memcpy(workload_allocate(workload, size), data, size);
}

static char *copy_string(struct workload *workload, const char *text)
{
	return text ? copy_to_arena(workload, text, strlen(text) + 1) : NULL;
}

/* Stores @input_names directly after @name, where get_input_names() expects them. */
static char *copy_names(struct workload *workload, const char *name, const char *input_names)
{
	char *copy = workload_allocate(workload, strlen(name) + strlen(input_names) + 2);

	stpcpy(stpcpy(copy, name) + 1, input_names);
	return copy;
}

static struct job_limit *find_or_add_limit(struct workload *workload, unsigned int line,
					   const struct job_options *job)
{
	struct job_limit *limit =
		job->limit_name ? name_table_find(workload->limits_by_name, job->limit_name) : NULL;

	if (limit && limit->permits != job->limit)
		die(EXIT_USAGE, "--limit: '%s' is %u here but %u on line %u", job->limit_name,
		    job->limit, limit->permits, limit->line);
	if (limit)
		return limit;

	limit = workload_allocate(workload, sizeof(*limit));
	*limit = (struct job_limit){ .permits = job->limit, .line = line };
	if (job->limit_name)
		name_table_add(&workload->limits_by_name, copy_string(workload, job->limit_name),
			       limit);
	return limit;
}

static const struct job_schedule *add_schedule(struct workload *workload, unsigned int line,
					       const struct job_options *job)
{
	const struct kjob_plan *plan = &job->plan;
	struct job_schedule schedule = {
		.delay_ns = plan->delay_ns,
		.timeout_ns = plan->timeout_ns,
		.backoff_ns = plan->backoff_ns,
		.period_ns = plan->period_ns,
		.runs = plan->runs,
		.retries = plan->retries,
		.limit = job->limit ? find_or_add_limit(workload, line, job) : NULL,
	};

	/* --runs and --backoff are valid only with --every and --retries. */
	if (!(plan->delay_ns | plan->timeout_ns | plan->period_ns | plan->retries | job->limit))
		return &default_schedule;
	return copy_to_arena(workload, &schedule, sizeof(schedule));
}

void workload_add_jobs(struct workload *workload, const char *name, unsigned int line,
		       const struct job_options *job)
{
	struct job_spec spec = {
		.call = job->call,
		.line = line,
		.count = job->count,
		.next_in_queue = NO_SPEC,
		.priority = job->priority,
		.condition = job->plan.follow,
		.plan_flags = job->plan.flags,
	};

	if (job->count > MAX_JOBS - workload->nr_jobs)
		die(EXIT_USAGE, "more than the limit of %d jobs in all", MAX_JOBS);

	spec.name = name ? copy_names(workload, name, job->input_names ?: "") : NULL;
	spec.call.path = copy_string(workload, job->call.path);
	spec.schedule = add_schedule(workload, line, job);
	if (*job->pool_name)
		spec.pool = workload_get_pool(workload, job->pool_name, line);

	workload->specs = grow_array(workload->specs, workload->nr_specs, sizeof(spec));
	workload->specs[workload->nr_specs++] = spec;
	workload->nr_jobs += spec.count;
}

struct job_pool *workload_get_pool(struct workload *workload, const char *name, unsigned int line)
{
	struct job_pool *pool = name_table_find(workload->pools_by_name, name);

	if (pool)
		return pool;
	pool = xcalloc(1, sizeof(*pool));
	snprintf(pool->name, sizeof(pool->name), "%s", name);
	pool->line = line;
	pool->index = workload->nr_pools++;
	pool->next = workload->pools;
	workload->pools = pool;
	name_table_add(&workload->pools_by_name, pool->name, pool);
	return pool;
}

void workload_free(struct workload *workload)
{
	while (workload->arena) {
		struct arena_chunk *chunk = workload->arena;

		workload->arena = chunk->previous;
		free(chunk);
	}
	free(workload->specs);
	free(workload->order);

	name_table_free(workload->limits_by_name);
	name_table_free(workload->pools_by_name);
	while (workload->pools) {
		struct job_pool *pool = workload->pools;

		workload->pools = pool->next;
		free(pool->options);
		free(pool);
	}
}
