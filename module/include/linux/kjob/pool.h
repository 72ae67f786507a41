/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Pools: creating, configuring, monitoring and shutting them down.
 */
#ifndef _LINUX_KJOB_POOL_H
#define _LINUX_KJOB_POOL_H

#include <linux/bits.h>
#include <linux/cleanup.h>
#include <linux/cpumask.h>
#include <linux/err.h>
#include <linux/percpu.h>
#include <linux/preempt.h>
#include <uapi/linux/kjob.h>

struct device;
struct kjob;
struct kjob_pool;

/* A job's name is truncated to this many characters. */
#define KJOB_JOB_NAME_MAX 63

/**
 * enum kjob_pool_flags - options of a pool
 * @KJOB_POOL_FREEZABLE: workers start no job during a suspend, and freeze where
 *	a job calls try_to_freeze()
 * @KJOB_POOL_CORE_TIMEOUT: core workers retire after the keep-alive too, so the
 *	pool no longer makes progress under memory pressure
 */
enum kjob_pool_flags {
	KJOB_POOL_FREEZABLE = BIT(0),
	KJOB_POOL_CORE_TIMEOUT = BIT(1),
};

/**
 * struct kjob_pool_config - the configuration of a pool; zero means the default
 * @name: required: 1 to 31 of A-Z, a-z, 0-9, '_', '.' and '-'; it is copied
 * @cpus: where the workers run; it is copied. Default: the housekeeping CPUs
 * @core_workers: workers that exist from creation. Default: one per online CPU in @cpus, but
 *	at most @max_workers
 * @max_workers: a hard limit. Default: @core_workers if that was given, else 256 more
 * @keepalive_ms: how long a worker beyond @core_workers stays idle before it retires, in
 *	milliseconds. Default: 60000
 * @capacity: slots in addition to the one per worker, or %KJOB_HANDOFF for none. Default: 1024
 *	per core worker
 * @policy: what a submit does when no slot is free. Default: %KJOB_ABORT
 * @growth: when workers are added
 * @flags: a mask of &enum kjob_pool_flags
 * @nice: the workers' nice value
 * @stall_ms: the watchdog reports the pool once no ready job has started for this many
 *	milliseconds. Default: the module parameter of the same name
 * @handler: replaces @policy. The submitter calls it with a job that the caller still owns,
 *	and returns its result. It may sleep. It returns zero if it disposed of the job, for
 *	example through another pool or kjob_submit_policy(), and otherwise a negative errno
 * @worker_start: called by each new worker thread before its first job. An error ends that
 *	thread, and fails kjob_pool_create() for a core worker
 * @worker_exit: called just before exit by each worker thread for which @worker_start
 *	succeeded
 * @terminated: called once, in process context, after shutdown, when every job has completed
 *	and every worker has exited. It must not await or destroy the pool
 * @data: passed to the four callbacks above
 * @job_name: returns a job's name for dumps and the watchdog, or NULL to use the name of its
 *	function. It is called under RCU with interrupts disabled. The job may just have been
 *	freed, so read it only with get_kernel_nofault()
 */
struct kjob_pool_config {
	const char *name;
	const struct cpumask *cpus;
	unsigned int core_workers;
	unsigned int max_workers;
	unsigned int keepalive_ms;
	unsigned int capacity;
	enum kjob_policy policy;
	enum kjob_growth growth;
	unsigned int flags;
	int nice;
	unsigned int stall_ms;
	int (*handler)(struct kjob_pool *pool, struct kjob *job, void *data);
	int (*worker_start)(void *data);
	void (*worker_exit)(void *data);
	void (*terminated)(void *data);
	void *data;
	const char *(*job_name)(const struct kjob *job);
};

struct kjob_pool_config kjob_config_cpu_bound(const char *name);
struct kjob_pool_config kjob_config_blocking_io(const char *name, unsigned int wait,
						unsigned int compute);
struct kjob_pool_config kjob_config_ordered(const char *name);
struct kjob_pool_config kjob_config_handoff(const char *name, unsigned int max_workers);

struct kjob_pool *kjob_pool_create(const struct kjob_pool_config *config);
struct kjob_pool *devm_kjob_pool_create(struct device *dev, const struct kjob_pool_config *config);

/**
 * enum kjob_pool_setting - the fields that kjob_pool_set() can change
 * @KJOB_SET_CORE_WORKERS: &kjob_pool_config.core_workers
 * @KJOB_SET_MAX_WORKERS: &kjob_pool_config.max_workers
 * @KJOB_SET_KEEPALIVE: &kjob_pool_config.keepalive_ms
 * @KJOB_SET_CAPACITY: &kjob_pool_config.capacity
 * @KJOB_SET_POLICY: &kjob_pool_config.policy and &kjob_pool_config.handler
 * @KJOB_SET_GROWTH: &kjob_pool_config.growth
 */
enum kjob_pool_setting {
	KJOB_SET_CORE_WORKERS = BIT(0),
	KJOB_SET_MAX_WORKERS = BIT(1),
	KJOB_SET_KEEPALIVE = BIT(2),
	KJOB_SET_CAPACITY = BIT(3),
	KJOB_SET_POLICY = BIT(4),
	KJOB_SET_GROWTH = BIT(5),
};

int kjob_pool_set(struct kjob_pool *pool, const struct kjob_pool_config *config,
		  unsigned int settings);

int kjob_pool_flush(struct kjob_pool *pool);
void kjob_pool_shutdown(struct kjob_pool *pool);
unsigned int kjob_pool_shutdown_now(struct kjob_pool *pool);
int kjob_pool_await(struct kjob_pool *pool, long timeout);
void kjob_pool_destroy(struct kjob_pool *pool);

DEFINE_FREE(kjob_pool_destroy, struct kjob_pool *, kjob_pool_destroy(_T))

void kjob_pool_get_config(struct kjob_pool *pool, struct kjob_pool_config *config);
void kjob_pool_get_stats(struct kjob_pool *pool, struct kjob_pool_stats *stats);
void kjob_pool_get_cpu_stats(struct kjob_pool *pool, unsigned int cpu,
			     struct kjob_cpu_stats *stats);
void kjob_pool_get_latency(struct kjob_pool *pool, struct kjob_latency *latency);
u64 kjob_pool_id(const struct kjob_pool *pool);
int kjob_walk_pools(int (*visit)(struct kjob_pool *pool, void *data), void *data);

/* Private to kjob: identifies the worker that is running on a CPU. */
struct __kjob_worker_tag {
	const struct kjob_pool *pool;
	unsigned int id;
};

DECLARE_PER_CPU(struct __kjob_worker_tag *, __kjob_running_worker);

static __always_inline struct __kjob_worker_tag *__kjob_current_tag(void)
{
	return in_task() ? this_cpu_read(__kjob_running_worker) : NULL;
}

/**
 * kjob_worker_id - get the calling worker's id
 * @pool: the pool
 *
 * Context: Any context.
 * Return: The number that ends the worker's name, which a later worker may
 * reuse, or -ENOENT if the caller is not one of @pool's workers, or is in its
 * worker_start or worker_exit callback.
 */
static inline int kjob_worker_id(const struct kjob_pool *pool)
{
	const struct __kjob_worker_tag *tag = __kjob_current_tag();

	return tag && tag->pool == pool ? tag->id : -ENOENT;
}

#endif /* _LINUX_KJOB_POOL_H */
