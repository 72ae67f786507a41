// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "../device.h"
#include "../pool.h"
#include "../util.h"
#include "snapshot.h"

/* Skips a pool that terminates while it is being read. */
static void add_pool_snapshot(const struct kjob_pool_params *params, const struct cpus *mask,
			      const struct kjob_pool_stats *stats, void *context)
{
	static struct kjob_cpu_stats cpus[MAX_CPUS];
	struct pool_snapshot pool = { .params = *params, .stats = *stats };
	struct snapshot *snapshot = context;
	int ret;

	ret = kjob_pool_get_latency(get_device(), params->id, &pool.latency) ?:
		      kjob_pool_get_cpu_stats(get_device(), params->id, cpus, MAX_CPUS);
	if (ret == -ENOENT)
		return;
	pool.nr_cpus = check_result(ret, "read a pool's statistics");
	pool.cpus = xcalloc(pool.nr_cpus, sizeof(*cpus));
	memcpy(pool.cpus, cpus, pool.nr_cpus * sizeof(*cpus));

	snapshot->pools = grow_array(snapshot->pools, snapshot->nr_pools, sizeof(pool));
	snapshot->pools[snapshot->nr_pools++] = pool;
}

struct snapshot take_snapshot(const char *selector)
{
	struct snapshot snapshot = { .time_ns = get_time_ns() };

	visit_pools(selector, add_pool_snapshot, &snapshot);
	if (selector && !snapshot.nr_pools)
		die(EXIT_FAILURE, "pool '%s' terminated while it was being read", selector);
	return snapshot;
}

void remove_private_pools(struct snapshot *snapshot)
{
	size_t kept_count = 0;

	for (size_t i = 0; i < snapshot->nr_pools; i++) {
		if (is_private_pool(&snapshot->pools[i].params))
			free(snapshot->pools[i].cpus);
		else
			snapshot->pools[kept_count++] = snapshot->pools[i];
	}
	snapshot->nr_pools = kept_count;
}

void free_snapshot(struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->nr_pools; i++)
		free(snapshot->pools[i].cpus);
	free(snapshot->pools);
}

static int compare_id(const void *key, const void *member)
{
	const struct pool_snapshot *pool = member;
	const uint64_t *id = key;

	return *id < pool->params.id ? -1 : *id > pool->params.id;
}

const struct pool_snapshot *find_pool_snapshot(const struct snapshot *snapshot, uint64_t id)
{
	if (!snapshot->nr_pools)
		return NULL;
	return bsearch(&id, snapshot->pools, snapshot->nr_pools, sizeof(*snapshot->pools),
		       compare_id);
}
