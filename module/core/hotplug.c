// SPDX-License-Identifier: GPL-2.0-only
/*
 * CPU topology and hotplug: which queue each CPU uses, and where each worker may run.
 *
 * A queue remains when its CPU goes offline. Its jobs are stolen like any others, and its
 * worker is unpinned until the CPU returns.
 */
#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/sched/isolation.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/topology.h>

#include "config.h"
#include "hotplug.h"
#include "worker.h"

static enum cpuhp_state kjob_hotplug_state;

/*
 * The pools that receive hotplug events. A module cannot add a cpuhp instance under
 * cpus_read_lock().
 */
static LIST_HEAD(kjob_hotplug_pools);
static DEFINE_MUTEX(kjob_hotplug_lock);

/* Lower is nearer: the same CPU, core, cache, package, and then by NUMA distance. */
static int kjob_get_cpu_distance(unsigned int from, unsigned int to)
{
	int level = 4;

	if (from == to)
		return 0;
	if (cpumask_test_cpu(to, topology_sibling_cpumask(from)))
		return 1;
	if (cpumask_test_cpu(to, topology_cluster_cpumask(from)))
		level = 2;
	else if (cpumask_test_cpu(to, topology_core_cpumask(from)))
		level = 3;
	return node_distance(cpu_to_node(from), cpu_to_node(to)) * 4 + level;
}

/* Ties are ordered cyclically from the origin, so that thieves start at different victims. */
static int kjob_compare_queues(const void *a, const void *b, const void *priv)
{
	const struct kjob_queue *origin = priv;
	const struct kjob_queue *x = origin->pool->queues[*(const u16 *)a];
	const struct kjob_queue *y = origin->pool->queues[*(const u16 *)b];
	int order = kjob_get_cpu_distance(origin->cpu, x->cpu) -
		    kjob_get_cpu_distance(origin->cpu, y->cpu);

	return order ?: (x->index - origin->index < y->index - origin->index ? -1 : 1);
}

/* Online CPUs come first, so that they get the first workers. */
static int kjob_create_queues(struct kjob_pool *pool)
{
	unsigned int cpu, n = 0;
	struct kjob_queue *queue;

	for (int online = 1; online >= 0; online--) {
		for_each_cpu(cpu, pool->cpus) {
			if (cpu_online(cpu) != online)
				continue;
			pool->queues[n] = kjob_queue_create(pool, n, cpu);
			if (!pool->queues[n++])
				return -ENOMEM;
		}
	}

	kjob_for_each_queue(queue, pool) {
		for (unsigned int i = 0; i < n; i++)
			queue->nearest[i] = i;
		sort_r(queue->nearest, n, sizeof(*queue->nearest), kjob_compare_queues, NULL,
		       queue);
		cond_resched();
	}
	return 0;
}

static struct kjob_queue *kjob_find_nearest_queue(struct kjob_pool *pool, unsigned int cpu)
{
	struct kjob_queue *queue, *best = pool->queues[cpu % pool->nr_queues];

	kjob_for_each_queue(queue, pool)
		if (kjob_get_cpu_distance(cpu, queue->cpu) < kjob_get_cpu_distance(cpu, best->cpu))
			best = queue;
	return best;
}

/*
 * Set each CPU's queue. Ordered and discard-oldest pools use a single queue, because
 * submission order is known only within one queue.
 */
static void kjob_map_queues(struct kjob_pool *pool)
{
	bool shared = pool->config.max_workers == 1 || pool->config.policy == KJOB_DISCARD_OLDEST;
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct kjob_queue *queue = shared ? pool->queues[0] :
						    kjob_find_nearest_queue(pool, cpu);

		for (unsigned int level = 0; level < KJOB_NR_PRIORITIES; level++)
			WRITE_ONCE(per_cpu_ptr(pool->cpu, cpu)->lanes[level], &queue->lanes[level]);
	}
}

static const struct cpumask *kjob_get_affinity(const struct kjob_worker *worker)
{
	const struct kjob_pool *pool = worker->exec.pool;
	unsigned int nr_online = READ_ONCE(pool->nr_online);

	if (!nr_online)
		return housekeeping_cpumask(HK_TYPE_DOMAIN_BOOT);
	if (worker->tag.id < pool->nr_queues && READ_ONCE(pool->config.core_workers) >= nr_online &&
	    cpumask_test_cpu(pool->queues[worker->tag.id]->cpu, pool->online))
		return cpumask_of(pool->queues[worker->tag.id]->cpu);
	return pool->online;
}

void kjob_bind_worker(struct kjob_worker *worker)
{
	lockdep_assert_held(&worker->exec.pool->mutex);
	worker->affinity = kjob_get_affinity(worker);
	set_cpus_allowed_ptr(worker->task, worker->affinity);
}

static bool kjob_affinity_was_widened(const struct kjob_worker *worker)
{
	const struct cpumask *expected = kjob_get_affinity(worker);

	return !cpumask_equal(expected, current->cpus_ptr) &&
	       cpumask_subset(expected, current->cpus_ptr);
}

/* A cpuset change widens its threads' affinity. Restore the worker's mask, but never widen it. */
void kjob_rebind_self(struct kjob_worker *worker)
{
	struct kjob_pool *pool = worker->exec.pool;

	if (current->nr_cpus_allowed == 1 || !kjob_affinity_was_widened(worker) ||
	    !mutex_trylock(&pool->mutex))
		return;
	if (kjob_affinity_was_widened(worker))
		kjob_bind_worker(worker);
	mutex_unlock(&pool->mutex);
}

/* Update the queue mapping and the workers after a change of configuration or online CPUs. */
void kjob_apply_affinity(struct kjob_pool *pool, bool cpus_changed)
{
	struct kjob_worker *worker;
	unsigned long id;

	lockdep_assert_held(&pool->mutex);
	kjob_map_queues(pool);
	xa_for_each(&pool->workers, id, worker) {
		/*
		 * Orders the store of worker->reconfigured before the load of pool->idle,
		 * which pairs with the barrier in kjob_enter_idle(). Also publishes the new
		 * limits to the xchg() in kjob_run_worker_loop().
		 */
		xchg(&worker->reconfigured, true);
		if (!worker->task)
			continue;
		/* Rebind only on a change, because binding undoes a cpuset's narrowing. */
		if (cpus_changed || worker->affinity != kjob_get_affinity(worker))
			kjob_bind_worker(worker);
		if (test_bit(id, pool->idle))
			wake_up_process(worker->task);
	}
}

static int kjob_update_online_masks(unsigned int cpu, bool online)
{
	struct kjob_pool *pool;

	guard(mutex)(&kjob_hotplug_lock);
	list_for_each_entry(pool, &kjob_hotplug_pools, hotplug) {
		if (!cpumask_test_cpu(cpu, pool->cpus))
			continue;

		guard(mutex)(&pool->mutex);
		assign_bit(cpu, cpumask_bits(pool->online), online);
		kjob_config_update_cpus(pool);
	}
	return 0;
}

static int kjob_cpu_online(unsigned int cpu)
{
	return kjob_update_online_masks(cpu, true);
}

static int kjob_cpu_offline(unsigned int cpu)
{
	return kjob_update_online_masks(cpu, false);
}

/* Resolve @config against the present CPUs, create the queues, and subscribe to hotplug events. */
int kjob_hotplug_attach(struct kjob_pool *pool, const struct kjob_pool_config *config)
{
	int err;

	guard(cpus_read_lock)();
	if (config->cpus)
		cpumask_copy(pool->cpus, config->cpus);
	else if (!cpumask_and(pool->cpus, housekeeping_cpumask(HK_TYPE_DOMAIN_BOOT),
			      housekeeping_cpumask(HK_TYPE_WQ)))
		cpumask_copy(pool->cpus, housekeeping_cpumask(HK_TYPE_DOMAIN_BOOT));
	cpumask_and(pool->cpus, pool->cpus, cpu_present_mask);
	if (!cpumask_and(pool->online, pool->cpus, cpu_online_mask))
		return -EINVAL;

	pool->nr_online = cpumask_weight(pool->online);
	pool->nr_queues = cpumask_weight(pool->cpus);
	if (pool->nr_queues > KJOB_WORKERS_MAX)
		return -EINVAL;

	err = kjob_config_init(pool, config);
	if (err)
		return err;

	pool->queues = kcalloc(pool->nr_queues + 1, sizeof(*pool->queues), GFP_KERNEL_ACCOUNT);
	err = pool->queues ? kjob_create_queues(pool) : -ENOMEM;
	if (err)
		return err;

	kjob_map_queues(pool);
	guard(mutex)(&kjob_hotplug_lock);
	list_add_tail(&pool->hotplug, &kjob_hotplug_pools);
	return 0;
}

void kjob_hotplug_detach(struct kjob_pool *pool)
{
	guard(mutex)(&kjob_hotplug_lock);
	list_del(&pool->hotplug);
}

int kjob_hotplug_init(void)
{
	int state = cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "kjob:online", kjob_cpu_online,
					      kjob_cpu_offline);

	kjob_hotplug_state = state;
	return min(state, 0);
}

void kjob_hotplug_exit(void)
{
	cpuhp_remove_state_nocalls(kjob_hotplug_state);
}
