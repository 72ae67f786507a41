/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The pools that userspace creates, pool lookup, and the ioctls that act on pools.
 */
#ifndef KJOB_DEVICE_POOL_H
#define KJOB_DEVICE_POOL_H

#include <linux/kjob.h>
#include <linux/refcount.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "owner.h"

struct kjob_file;

/* A named or private pool. pools_by_id holds a reference until the pool has terminated. */
struct kjob_dev_pool {
	struct kjob_pool *pool;
	u64 id;
	/* The id of the owning file, or zero for a named pool. */
	u64 file_id;
	refcount_t refs;
	/* Set before the shutdown, so a submitter that the shutdown rejects sees it. */
	bool shut_down;
	bool terminated;
	wait_queue_head_t termination;
	struct kjob_pool_owner owner;
	struct rcu_work free_work;
};

static inline bool kjob_dev_pool_is_named(const struct kjob_dev_pool *pool)
{
	return !pool->file_id;
}

struct kjob_dev_pool *kjob_dev_pool_get(struct kjob_file *file, u64 id);
void kjob_dev_pool_put(struct kjob_dev_pool *pool);
int kjob_dev_pool_get_kind(struct kjob_file *file, struct kjob_pool *pool,
			   const struct kjob_pool_config *config);
long kjob_dev_pools_close(struct kjob_file *file, long timeout);
void kjob_dev_pools_exit(void);

DEFINE_FREE(kjob_dev_pool, struct kjob_dev_pool *, kjob_dev_pool_put(_T))

/* A search among the pools that are visible to @file, and the buffers for its result. */
struct kjob_pool_query {
	struct kjob_file *file;
	enum kjob_lookup lookup;
	u64 id;
	char name[KJOB_NAME_MAX + 1];
	/* Outputs; each may be NULL. */
	struct kjob_pool_params *params;
	struct cpumask *cpus;
	struct kjob_pool_stats *stats;
	struct kjob_pool_detail *detail;
	/* With @detail, a buffer for nr_cpu_ids entries. */
	struct kjob_cpu_stats *cpu_stats;
	/* The match with the lowest rank wins: its id, or see get_name_rank(). */
	u64 best_rank;
};

int kjob_pool_search(struct kjob_pool_query *query);

int kjob_ioctl_pool_create(struct kjob_file *file, void *arg);
void kjob_undo_pool_create(struct kjob_file *file, void *arg);
int kjob_ioctl_pool_set(struct kjob_file *file, void *arg);
int kjob_ioctl_pool_get(struct kjob_file *file, void *arg);
int kjob_ioctl_pool_stats(struct kjob_file *file, void *arg);
int kjob_ioctl_pool_shutdown(struct kjob_file *file, void *arg);

#endif /* KJOB_DEVICE_POOL_H */
