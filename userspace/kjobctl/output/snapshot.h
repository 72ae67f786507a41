/* SPDX-License-Identifier: MIT */
/* All statistics of a set of pools, read at approximately the same time. */
#ifndef KJOBCTL_SNAPSHOT_H
#define KJOBCTL_SNAPSHOT_H

#include <kjob.h>
#include <stddef.h>

/* @cpus has an entry for each CPU that is present, in the order of their numbers. */
struct pool_snapshot {
	struct kjob_pool_params params;
	struct kjob_pool_stats stats;
	struct kjob_latency latency;
	struct kjob_cpu_stats *cpus;
	unsigned int nr_cpus;
};

/* @pools is sorted by id. */
struct snapshot {
	struct pool_snapshot *pools;
	size_t nr_pools;
	uint64_t time_ns;
};

/* Reads the pools that visit_pools() matches with @selector. */
struct snapshot take_snapshot(const char *selector);
void remove_private_pools(struct snapshot *snapshot);
void free_snapshot(struct snapshot *snapshot);

/* Returns NULL if @snapshot has no pool with @id. */
const struct pool_snapshot *find_pool_snapshot(const struct snapshot *snapshot, uint64_t id);

#endif
