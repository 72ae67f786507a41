// SPDX-License-Identifier: MIT
/*
 * Every queue keeps the workload's dependency order and has a fixed share of the
 * memory. So the earliest line that has not ended always gets both a slot and memory,
 * however far other queues have advanced.
 */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include "../device.h"
#include "../util.h"
#include "submit_queue.h"

#define CGROUP_MOUNT_POINT "/sys/fs/cgroup"

/* Returns the rest of the first line that starts with @prefix, or NULL. The caller frees it. */
static char *read_field(const char *directory, const char *name, const char *prefix)
{
	char *path = xasprintf("%s/%s", directory, name), *line = NULL, *value = NULL;
	FILE *file = fopen(path, "re");
	size_t size = 0, prefix_length = strlen(prefix);

	free(path);
	if (!file)
		return NULL;
	while (!value && getline(&line, &size, file) > 0) {
		if (!strncmp(line, prefix, prefix_length))
			value = check_allocation(
				strndup(line + prefix_length, strcspn(line + prefix_length, "\n")));
	}
	free(line);
	fclose(file);
	return value;
}

/* Returns @fallback if the field is missing or is not a number, such as "max". */
static uint64_t read_number(const char *directory, const char *name, const char *prefix,
			    uint64_t fallback)
{
	char *text = read_field(directory, name, prefix), *end;
	uint64_t number;

	if (!text)
		return fallback;
	number = strtoull(text, &end, 10);
	if (end == text)
		number = fallback;
	free(text);
	return number;
}

static uint64_t get_machine_available(void)
{
	uint64_t available_kib = read_number("/proc", "meminfo", "MemAvailable:", UINT64_MAX);
	struct sysinfo info;

	if (available_kib != UINT64_MAX)
		return available_kib << 10;
	return sysinfo(&info) ? UINT64_MAX : (uint64_t)info.freeram * info.mem_unit;
}

/* The page cache counts as available, since the kernel reclaims it at the limit. */
static uint64_t get_cgroup_available(const char *directory)
{
	uint64_t max = read_number(directory, "memory.max", "", UINT64_MAX);
	uint64_t high = read_number(directory, "memory.high", "", UINT64_MAX);
	uint64_t limit = MIN(max, high), used, cache_size;

	if (limit == UINT64_MAX)
		return limit;
	used = read_number(directory, "memory.current", "", 0);
	cache_size = read_number(directory, "memory.stat", "inactive_file ", 0) +
		     read_number(directory, "memory.stat", "active_file ", 0);
	used -= MIN(used, cache_size);
	return limit - MIN(limit, used);
}

/*
 * Returns how many more bytes this process can use without swapping: the least that
 * the machine, its cgroup and that cgroup's ancestors have available.
 */
static uint64_t get_available_memory(void)
{
	char *cgroup = read_field("/proc/self", "cgroup", "0::");
	char *directory = xasprintf(CGROUP_MOUNT_POINT "%s/", cgroup ?: "");
	uint64_t available = get_machine_available();
	char *slash;

	/* The mount point is included: in a cgroup namespace, it has the container's limit. */
	while ((slash = strrchr(directory + strlen(CGROUP_MOUNT_POINT), '/'))) {
		uint64_t cgroup_available;

		*slash = '\0';
		cgroup_available = get_cgroup_available(directory);
		available = MIN(available, cgroup_available);
	}
	free(directory);
	free(cgroup);
	return available;
}

/* The kernel's request takes up to about 600 bytes; the rest is a margin for debug options. */
#define BYTES_PER_JOB 1024
/* This many jobs need less memory than kjobctl itself. */
#define MIN_IN_FLIGHT 256

/* Half of the available memory is left to other processes. */
static uint32_t limit_to_memory(uint32_t job_count)
{
	uint64_t limit;

	if (job_count <= MIN_IN_FLIGHT)
		return job_count;
	limit = get_available_memory() / 2 / BYTES_PER_JOB;
	return MIN(job_count, MAX(limit, MIN_IN_FLIGHT));
}

/* Returns the max-min fair share of @total: pools with fewer jobs leave the rest to the others. */
static uint32_t get_pool_share(const struct workload *workload, uint32_t total)
{
	uint32_t low = 1, high = total;

	while (low < high) {
		uint32_t share = low + (high - low + 1) / 2, sum = 0;

		for (const struct job_pool *pool = workload->pools; pool; pool = pool->next)
			sum += MIN(pool->nr_jobs, share);
		if (sum <= total)
			low = share;
		else
			high = share - 1;
	}
	return low;
}

/* Fills @queue for @pool alone. Returns whether a submit to @pool may have to wait. */
static bool describe_pool(const struct job_pool *pool, uint32_t share, struct submit_queue *queue)
{
	struct kjob_pool_params params = {};
	int ret = kjob_pool_get(get_device(), pool->id, &params);
	bool is_handoff = params.capacity == KJOB_HANDOFF;
	bool grows_when_full = params.growth == KJOB_GROW_WHEN_FULL ||
			       (params.growth == KJOB_GROW_DEFAULT && is_handoff);

	*queue = (struct submit_queue){
		.first_spec = NO_SPEC,
		.max_in_flight = MIN(pool->nr_jobs, share),
		.slot_count = UINT32_MAX,
		.policy = params.policy,
	};
	/* A named pool has terminated since it was found, and its jobs will be rejected. */
	if (ret == -ENOENT)
		return true;
	check_result(ret, "look up a pool");
	queue->slot_count = (is_handoff ? 0 : params.capacity) +
			    (grows_when_full ? params.max_workers : params.core_workers);
	/* Other clients can fill a named pool. */
	return params.kind == KJOB_KIND_NAMED || pool->nr_jobs > MIN(queue->slot_count, share);
}

struct submit_queues create_submit_queues(struct workload *workload, uint32_t max_in_flight)
{
	uint32_t share =
		get_pool_share(workload, limit_to_memory(MIN(workload->nr_jobs, max_in_flight)));
	struct submit_queue *queues = xcalloc(workload->nr_pools, sizeof(*queues));
	struct submit_queue *shared = NULL;
	uint32_t count = 0;

	for (struct job_pool *pool = workload->pools; pool; pool = pool->next) {
		struct submit_queue *queue = &queues[count];

		if (!pool->nr_jobs)
			continue;
		if (describe_pool(pool, share, queue)) {
			pool->queue_index = count++;
			continue;
		}
		if (shared) {
			shared->max_in_flight += pool->nr_jobs;
		} else {
			shared = &queues[count++];
			shared->slot_count = UINT32_MAX;
		}
		pool->queue_index = shared - queues;
	}

	for (uint32_t position = workload->nr_specs; position--;) {
		struct job_spec *spec = &workload->specs[workload->order[position]];
		struct submit_queue *queue = &queues[spec->pool->queue_index];

		spec->next_in_queue = queue->first_spec;
		queue->first_spec = workload->order[position];
	}
	return (struct submit_queues){ queues, count };
}
