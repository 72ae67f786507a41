// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pool configuration: validation, defaults, changes to a live pool, and presets.
 */
#include <linux/ctype.h>
#include <linux/export.h>
#include <linux/kjob.h>
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/sched/isolation.h>
#include <linux/sched/prio.h>

#include "../compat.h"
#include "admission.h"
#include "config.h"
#include "hotplug.h"
#include "manager.h"
#include "worker.h"

#define KJOB_DEFAULT_EXTRA_WORKERS 256U
#define KJOB_DEFAULT_KEEPALIVE_MS 60000U
#define KJOB_DEFAULT_CAPACITY 1024U /* per core worker */

#define KJOB_ALL_FLAGS (KJOB_POOL_FREEZABLE | KJOB_POOL_CORE_TIMEOUT)
#define KJOB_ALL_SETTINGS (KJOB_SET_GROWTH * 2 - 1)

static bool kjob_is_name_valid(const char *name)
{
	size_t length = name ? strnlen(name, KJOB_NAME_MAX + 1) : 0;

	for (size_t i = 0; i < length; i++)
		if (!isascii(name[i]) || (!isalnum(name[i]) && !strchr("_.-", name[i])))
			return false;
	return length && length <= KJOB_NAME_MAX;
}

static unsigned int kjob_get_default_max(unsigned int core_workers, bool core_is_default)
{
	return core_is_default ? min(core_workers + KJOB_DEFAULT_EXTRA_WORKERS, KJOB_WORKERS_MAX) :
				 core_workers;
}

static int kjob_resolve_config(struct kjob_pool_config *config, unsigned int nr_cpus)
{
	unsigned int core = config->core_workers ?: min_not_zero(nr_cpus, config->max_workers);

	if (!config->max_workers)
		config->max_workers = kjob_get_default_max(core, !config->core_workers);
	config->core_workers = core;
	config->keepalive_ms = config->keepalive_ms ?: KJOB_DEFAULT_KEEPALIVE_MS;
	config->capacity = config->capacity ?: core * KJOB_DEFAULT_CAPACITY;
	if (config->growth == KJOB_GROW_DEFAULT)
		config->growth = config->capacity == KJOB_HANDOFF ? KJOB_GROW_WHEN_FULL :
								    KJOB_GROW_WHEN_BLOCKED;

	if (core > config->max_workers || config->max_workers > KJOB_WORKERS_MAX ||
	    (config->capacity > KJOB_CAPACITY_MAX && config->capacity != KJOB_HANDOFF) ||
	    config->policy > KJOB_BLOCK || config->growth > KJOB_GROW_WHEN_FULL ||
	    (config->flags & ~KJOB_ALL_FLAGS) || config->nice < MIN_NICE || config->nice > MAX_NICE)
		return -EINVAL;
	return 0;
}

int kjob_config_init(struct kjob_pool *pool, const struct kjob_pool_config *config)
{
	if (!kjob_is_name_valid(config->name))
		return -EINVAL;

	strscpy(pool->name, config->name, sizeof(pool->name));
	pool->config = *config;
	pool->config.name = pool->name;
	pool->config.cpus = pool->cpus;
	pool->core_is_default = !config->core_workers;
	return kjob_resolve_config(&pool->config, pool->nr_online);
}

static int kjob_commit_config(struct kjob_pool *pool, const struct kjob_pool_config *config)
{
	unsigned int core = config->core_workers;
	bool cpus_changed = pool->nr_online != cpumask_weight(pool->online);
	bool running;

	scoped_guard(raw_spinlock_irqsave, &pool->lock) {
		running = pool->state == KJOB_POOL_RUNNING;
		WRITE_ONCE(pool->nr_online, cpumask_weight(pool->online));
		if (running) {
			if (core > pool->config.core_workers && core > pool->nr_workers) {
				kjob_add_workers(pool, core - pool->nr_workers);
				queue_work(kjob_wq, &pool->manager);
			}
			WRITE_ONCE(pool->config.core_workers, core);
			WRITE_ONCE(pool->config.max_workers, config->max_workers);
			WRITE_ONCE(pool->config.keepalive_ms, config->keepalive_ms);
			WRITE_ONCE(pool->config.capacity, config->capacity);
			WRITE_ONCE(pool->config.policy, config->policy);
			WRITE_ONCE(pool->config.handler, config->handler);
			WRITE_ONCE(pool->config.growth, config->growth);
		}
		kjob_update_concurrency(pool);
		kjob_uncache_slots(pool);
	}
	kjob_apply_affinity(pool, cpus_changed);
	kjob_recheck_pool(pool);
	return running ? 0 : -ESHUTDOWN;
}

/* Apply a change of pool->online. A default core_workers grows with it, and never shrinks. */
void kjob_config_update_cpus(struct kjob_pool *pool)
{
	struct kjob_pool_config config = pool->config;

	if (pool->core_is_default)
		config.core_workers = clamp(cpumask_weight(pool->online), config.core_workers,
					    config.max_workers);
	kjob_commit_config(pool, &config);
}

/* If only one of core_workers and max_workers is set, adjust the other to match. */
static void kjob_merge_workers(struct kjob_pool_config *next, const struct kjob_pool_config *config,
			       unsigned int settings, unsigned int nr_cpus, bool core_is_default)
{
	bool fixed = next->core_workers == next->max_workers;

	switch (settings & (KJOB_SET_CORE_WORKERS | KJOB_SET_MAX_WORKERS)) {
	case KJOB_SET_CORE_WORKERS:
		next->core_workers = config->core_workers ?: nr_cpus;
		if (fixed || next->max_workers < next->core_workers)
			next->max_workers = next->core_workers;
		break;
	case KJOB_SET_MAX_WORKERS:
		/* An earlier max_workers may have lowered a default core_workers. */
		if (core_is_default && !config->max_workers)
			next->core_workers = max(next->core_workers, nr_cpus);
		next->max_workers =
			config->max_workers ?:
				kjob_get_default_max(next->core_workers, core_is_default);
		next->core_workers = min(next->core_workers, next->max_workers);
		break;
	case KJOB_SET_CORE_WORKERS | KJOB_SET_MAX_WORKERS:
		next->core_workers = config->core_workers;
		next->max_workers = config->max_workers;
		break;
	}
}

/**
 * kjob_pool_set - change the configuration of a live pool
 * @pool: the pool
 * @config: the new values, where zero means the default, as at creation
 * @settings: the fields of @config to apply: a mask of &enum kjob_pool_setting
 *
 * Shrinking evicts no job, and a worker beyond the new maximum first finishes its job. If only
 * core_workers is set, max_workers takes the same value if it is lower or the two were equal.
 * If only max_workers is set, a greater core_workers is lowered to it. Submitters that are
 * already blocked keep waiting, whatever the new policy.
 *
 * Context: Process context; may sleep.
 * Return: 0, or with nothing changed, -EINVAL or -ESHUTDOWN.
 */
int kjob_pool_set(struct kjob_pool *pool, const struct kjob_pool_config *config,
		  unsigned int settings)
{
	struct kjob_pool_config next;
	unsigned int nr_cpus;
	int err;

	if (settings & ~KJOB_ALL_SETTINGS)
		return -EINVAL;

	guard(mutex)(&pool->mutex);
	next = pool->config;
	nr_cpus = pool->nr_online ?: 1;
	kjob_merge_workers(&next, config, settings, nr_cpus, pool->core_is_default);
	if (settings & KJOB_SET_KEEPALIVE)
		next.keepalive_ms = config->keepalive_ms;
	if (settings & KJOB_SET_CAPACITY)
		next.capacity = config->capacity;
	if (settings & KJOB_SET_GROWTH)
		next.growth = config->growth;
	if (settings & KJOB_SET_POLICY) {
		next.policy = config->policy;
		next.handler = config->handler;
	}

	err = kjob_resolve_config(&next, nr_cpus) ?: kjob_commit_config(pool, &next);
	if (!err && (settings & KJOB_SET_CORE_WORKERS))
		pool->core_is_default = !config->core_workers;
	return err;
}
EXPORT_SYMBOL_GPL(kjob_pool_set);

/**
 * kjob_pool_get_config - read a pool's configuration
 * @pool: the pool
 * @config: filled in, with every default resolved; its name and CPU mask point
 *	into the pool
 *
 * Context: Any context but NMI.
 */
void kjob_pool_get_config(struct kjob_pool *pool, struct kjob_pool_config *config)
{
	guard(raw_spinlock_irqsave)(&pool->lock);
	*config = pool->config;
}
EXPORT_SYMBOL_GPL(kjob_pool_get_config);

/*
 * Presets, each of which bounds both the workers and the queue
 */

static unsigned int kjob_count_default_cpus(void)
{
	return cpumask_weight_and(housekeeping_cpumask(HK_TYPE_DOMAIN_BOOT), cpu_online_mask);
}

/**
 * kjob_config_cpu_bound - configure a pool for jobs that compute
 * @name: the pool's name
 *
 * Context: Any context.
 * Return: A configuration with one worker per CPU and no more.
 */
struct kjob_pool_config kjob_config_cpu_bound(const char *name)
{
	return (struct kjob_pool_config){ .name = name, .max_workers = kjob_count_default_cpus() };
}
EXPORT_SYMBOL_GPL(kjob_config_cpu_bound);

/**
 * kjob_config_blocking_io - configure a pool for jobs that mostly sleep
 * @name: the pool's name
 * @wait: how long a typical job sleeps, in any unit: only the ratio matters
 * @compute: how long it computes, in the same unit; zero counts as one
 *
 * Context: Any context.
 * Return: A configuration that grows, as jobs block, to the number of workers
 * that keeps the CPUs busy: CPUs * (1 + @wait / @compute), within the limit.
 */
struct kjob_pool_config kjob_config_blocking_io(const char *name, unsigned int wait,
						unsigned int compute)
{
	u64 cpus = kjob_count_default_cpus();
	u64 workers = cpus + DIV64_U64_ROUND_UP(cpus * wait, compute ?: 1);

	return (struct kjob_pool_config){
		.name = name,
		.max_workers = min_t(u64, workers, KJOB_WORKERS_MAX),
		.growth = KJOB_GROW_WHEN_BLOCKED,
	};
}
EXPORT_SYMBOL_GPL(kjob_config_blocking_io);

/**
 * kjob_config_ordered - configure a pool that runs one job at a time
 * @name: the pool's name
 *
 * Context: Any context.
 * Return: A configuration whose jobs of one priority run in submission order.
 */
struct kjob_pool_config kjob_config_ordered(const char *name)
{
	return (struct kjob_pool_config){ .name = name, .core_workers = 1, .max_workers = 1 };
}
EXPORT_SYMBOL_GPL(kjob_config_ordered);

/**
 * kjob_config_handoff - configure a pool in which no job queues
 * @name: the pool's name
 * @max_workers: the maximum number of workers, or zero for the default
 *
 * Context: Any context.
 * Return: A configuration that gives each job a worker, adding one if necessary,
 * and rejects jobs at @max_workers.
 */
struct kjob_pool_config kjob_config_handoff(const char *name, unsigned int max_workers)
{
	return (struct kjob_pool_config){
		.name = name,
		.max_workers = max_workers,
		.capacity = KJOB_HANDOFF,
	};
}
EXPORT_SYMBOL_GPL(kjob_config_handoff);
