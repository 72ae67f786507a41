// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life cycle of a pool: creation, the registry of pools, shutdown and destruction.
 *
 *	RUNNING --> SHUTDOWN --> STOP --> TIDYING --> TERMINATED
 *
 * kjob_pool_shutdown() sets SHUTDOWN, in which submits fail and accepted jobs still run.
 * kjob_pool_shutdown_now() sets STOP, in which unstarted jobs are dropped. From either,
 * kjob_check_drained() sets TIDYING once no job remains, and kjob_terminate_pool() then reaps
 * the workers and sets TERMINATED.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/device.h>
#include <linux/export.h>
#include <linux/rwsem.h>
#include <linux/slab.h>

#include "../monitor/watchdog.h"
#include "cancel.h"
#include "exec.h"
#include "hotplug.h"
#include "manager.h"
#include "park.h"
#include "pool.h"
#include "queue.h"
#include "wait.h"
#include "wakeup.h"
#include "worker.h"

/* Starts threads and frees pools. Private, so that module unload can drain it. */
struct workqueue_struct *kjob_wq;

/* Completes aborted jobs, which must not wait for memory as thread creation may. */
struct workqueue_struct *kjob_end_wq;

/* Terminates pools. That must not wait for memory either, but sleeps, so has its own rescuer. */
struct workqueue_struct *kjob_exit_wq;

static DECLARE_RWSEM(kjob_registry_lock);
static LIST_HEAD(kjob_pools);
static atomic64_t kjob_last_id;

static int kjob_await_for_destroy(struct kjob_pool *pool);

/*
 * Creation and destruction
 */

static void kjob_pool_free(struct kjob_pool *pool)
{
	struct kjob_queue *queue;

	if (pool->queues)
		kjob_for_each_queue(queue, pool)
			kjob_queue_free(queue);
	kfree(pool->queues);
	xa_destroy(&pool->workers);
	free_cpumask_var(pool->online);
	free_cpumask_var(pool->cpus);
	free_percpu(pool->cpu);
	mutex_destroy(&pool->mutex);
#ifdef CONFIG_LOCKDEP
	lockdep_unregister_key(&pool->key);
#endif
	kfree(pool);
}

/* Runs after an RCU grace period, so no thread can still queue the pool's work items. */
static void kjob_pool_free_work(struct work_struct *work)
{
	struct kjob_pool *pool = container_of(to_rcu_work(work), struct kjob_pool, free);

	irq_work_sync(&pool->replace_work);
	cancel_work_sync(&pool->deferred_work);
	cancel_delayed_work_sync(&pool->orphan_scan);
	cancel_work_sync(&pool->terminate_work);
	cancel_work_sync(&pool->manager);
	cancel_delayed_work_sync(&pool->respawn);
	cancel_delayed_work_sync(&pool->watchdog.tick);
	kjob_pool_free(pool);
}

static struct kjob_pool *kjob_pool_alloc(void)
{
	struct kjob_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL_ACCOUNT);

	if (!pool)
		return NULL;

	pool->id = atomic64_inc_return(&kjob_last_id);
	raw_spin_lock_init(&pool->lock);
	mutex_init(&pool->mutex);
	INIT_LIST_HEAD(&pool->blocked_submitters);
	INIT_LIST_HEAD(&pool->waiters);
	INIT_LIST_HEAD(&pool->node);
	INIT_RCU_WORK(&pool->free, kjob_pool_free_work);
	kjob_manager_init(pool);
	kjob_block_init(pool);
	kjob_park_init(pool);
	kjob_watchdog_init(pool);
#ifdef CONFIG_LOCKDEP
	lockdep_register_key(&pool->key);
	lockdep_init_map(&pool->lockdep_map, "(kjob_pool)", &pool->key, 0);
#endif

	pool->cpu = alloc_percpu_gfp(struct kjob_cpu, GFP_KERNEL_ACCOUNT);
	if (pool->cpu && zalloc_cpumask_var(&pool->cpus, GFP_KERNEL_ACCOUNT) &&
	    zalloc_cpumask_var(&pool->online, GFP_KERNEL_ACCOUNT))
		return pool;

	kjob_pool_free(pool);
	return NULL;
}

/**
 * kjob_pool_create - create a pool and start its core workers
 * @config: its configuration, which is copied
 *
 * Context: Process context; may sleep.
 * Return: The pool, or an ERR_PTR(): -EINVAL for a bad name, a value out of
 * range or a CPU mask with no online CPU; -ENOMEM; or why a worker did not start.
 */
struct kjob_pool *kjob_pool_create(const struct kjob_pool_config *config)
{
	struct kjob_pool *pool = kjob_pool_alloc();
	int err;

	if (!pool)
		return ERR_PTR(-ENOMEM);

	err = kjob_hotplug_attach(pool, config);
	if (err) {
		kjob_pool_free(pool);
		return ERR_PTR(err);
	}

	err = kjob_spawn_core(pool);
	if (err) {
		/* The caller never received this pool, so do not call its terminated callback. */
		scoped_guard(mutex, &pool->mutex) {
			guard(raw_spinlock_irqsave)(&pool->lock);
			pool->config.terminated = NULL;
		}
		kjob_pool_destroy(pool);
		return ERR_PTR(err);
	}

	scoped_guard(rwsem_write, &kjob_registry_lock)
		list_add_tail(&pool->node, &kjob_pools);
	return pool;
}
EXPORT_SYMBOL_GPL(kjob_pool_create);

/**
 * kjob_pool_destroy - shut a pool down, wait for its jobs and free it
 * @pool: the pool; NULL and error pointers are ignored
 *
 * When this returns, no function or callback of the pool or its jobs is
 * executing on any thread. Do not call this from such a function or callback.
 *
 * Context: Process context; may sleep.
 */
void kjob_pool_destroy(struct kjob_pool *pool)
{
	if (IS_ERR_OR_NULL(pool))
		return;

	kjob_pool_shutdown(pool);
	if (WARN(kjob_await_for_destroy(pool), "kjob: %s: destroyed by one of its own jobs\n",
		 pool->name))
		return;

	scoped_guard(rwsem_write, &kjob_registry_lock)
		list_del(&pool->node);
	kjob_hotplug_detach(pool);
	queue_rcu_work(kjob_wq, &pool->free);
}
EXPORT_SYMBOL_GPL(kjob_pool_destroy);

static void kjob_devm_release_pool(void *pool)
{
	kjob_pool_destroy(pool);
}

/**
 * devm_kjob_pool_create - kjob_pool_create() for the life of a driver binding
 * @dev: the device whose unbinding destroys the pool
 * @config: the pool's configuration
 *
 * Context: Process context; may sleep.
 * Return: As kjob_pool_create().
 */
struct kjob_pool *devm_kjob_pool_create(struct device *dev, const struct kjob_pool_config *config)
{
	struct kjob_pool *pool = kjob_pool_create(config);
	int err;

	if (IS_ERR(pool))
		return pool;
	err = devm_add_action_or_reset(dev, kjob_devm_release_pool, pool);
	return err ? ERR_PTR(err) : pool;
}
EXPORT_SYMBOL_GPL(devm_kjob_pool_create);

/*
 * The registry of pools
 */

/**
 * kjob_pool_id - get a pool's serial number
 * @pool: the pool
 *
 * Context: Any context.
 * Return: A number above zero that no other pool has had since kjob was loaded.
 */
u64 kjob_pool_id(const struct kjob_pool *pool)
{
	return pool->id;
}
EXPORT_SYMBOL_GPL(kjob_pool_id);

/**
 * kjob_walk_pools - visit every module's pools, oldest first
 * @visit: called for each pool until it returns non-zero. It should be brief,
 * 	because no pool can be created or destroyed during the walk
 * @data: passed to @visit
 *
 * Context: Process context; may sleep.
 * Return: What @visit last returned, or 0.
 */
int kjob_walk_pools(int (*visit)(struct kjob_pool *pool, void *data), void *data)
{
	unsigned int saved_flags;
	struct kjob_pool *pool;
	int ret = 0;

	guard(rwsem_read)(&kjob_registry_lock);
	/* Memory reclaim may destroy a pool, which takes kjob_registry_lock. */
	saved_flags = kjob_update_task_flags(PF_MEMALLOC_NOIO, PF_MEMALLOC_NOIO);
	list_for_each_entry(pool, &kjob_pools, node) {
		ret = visit(pool, data);
		if (ret)
			break;
	}
	kjob_update_task_flags(PF_MEMALLOC_NOIO, saved_flags);
	return ret;
}
EXPORT_SYMBOL_GPL(kjob_walk_pools);

/*
 * Shutdown
 */

/* Jiffies before kjob_pool_destroy() logs the promises that it is waiting for. */
#define KJOB_DESTROY_REPORT_DELAY HZ

/* Whether all @nr_jobs are parked, or some are parked and the rest are in managed blocks. */
static bool kjob_has_nothing_to_run(struct kjob_pool *pool, unsigned long nr_jobs)
{
	struct kjob_queue *queue;
	unsigned long nr_parked = 0;

	kjob_for_each_queue(queue, pool)
		nr_parked += kjob_count_waiting(queue);
	return nr_parked >= nr_jobs ||
	       (nr_parked && !atomic_read(&pool->nr_runnable) &&
		atomic_read(&pool->nr_blocked) == atomic_read(&pool->nr_managed_blocks));
}

/* Whether a job that has released its slot, or never had one, is still using the pool. */
static bool kjob_has_slotless_users(struct kjob_pool *pool)
{
	struct kjob_queue *queue;

	for (unsigned int color = 0; color < KJOB_NR_COLORS; color++)
		if (!kjob_is_color_drained(pool, color))
			return true;
	kjob_for_each_queue(queue, pool) {
		guard(raw_spinlock)(&queue->lock);
		if (queue->nr_external)
			return true;
	}
	return false;
}

/*
 * Begin termination if the pool, which is shut down, has no job left. An external exec enters
 * before its job finishes, so the slots and flush colors are checked before the execs.
 */
void __kjob_check_drained(struct kjob_pool *pool)
{
	unsigned long nr_used;

	guard(raw_spinlock_irqsave)(&pool->lock);
	if (pool->state >= KJOB_POOL_TIDYING)
		return;

	nr_used = kjob_count_used_slots(pool);
	/*
	 * Orders the loads of cpu->released before that of pool->reserved. Pairs with
	 * kjob_consume_reservation(), which decreases pool->reserved before the slots are
	 * released.
	 */
	smp_rmb();
	nr_used -= atomic_read(&pool->reserved);
	if (nr_used && kjob_has_nothing_to_run(pool, nr_used))
		kjob_request_orphan_scan(pool);
	if (nr_used || kjob_has_slotless_users(pool))
		return;

	WRITE_ONCE(pool->state, KJOB_POOL_TIDYING);
	queue_work(kjob_exit_wq, &pool->terminate_work);
}

static void kjob_begin_shutdown(struct kjob_pool *pool, enum kjob_pool_state state)
{
	scoped_guard(raw_spinlock_irqsave, &pool->lock) {
		if (pool->state < state)
			WRITE_ONCE(pool->state, state);
		kjob_set_slowpath_flag(pool, KJOB_SLOWPATH_STOP, pool->state >= KJOB_POOL_STOP);
		kjob_uncache_slots(pool);
		kjob_clear_full(pool);
		kjob_reject_blocked_submitters(pool);
	}
	/*
	 * Orders the store of pool->state before later loads of cpu->released and the counts of
	 * jobs and workers. Pairs with the barriers in kjob_release_slots(), kjob_discard() and
	 * kjob_enter_idle(), which store one of those and then load pool->state.
	 */
	smp_mb();
}

/**
 * kjob_pool_shutdown - reject new jobs, and let the accepted ones finish
 * @pool: the pool
 *
 * Submitters that are blocked for a slot fail with -ESHUTDOWN. Periodic tasks, re-armable jobs
 * and tasks whose start time has not come soon complete with -ESHUTDOWN. Once the pool has
 * nothing to run, so does a task with an input that is not pending. This function does not
 * wait.
 *
 * Context: Any context but NMI.
 */
void kjob_pool_shutdown(struct kjob_pool *pool)
{
	struct kjob_exec external;

	/* The external exec keeps the pool from terminating before deferred_work is queued. */
	if (kjob_enter_external(&external, kjob_get_local_queue(pool), NULL)) {
		kjob_begin_shutdown(pool, KJOB_POOL_SHUTDOWN);
		queue_work(kjob_end_wq, &pool->deferred_work);
	}
	kjob_exec_leave(&external);
}
EXPORT_SYMBOL_GPL(kjob_pool_shutdown);

/* Drop every parked and ready job of @queue but forks, which their joiners complete. */
static unsigned int kjob_drop_queued(struct kjob_queue *queue)
{
	/* These also wait for a submitter that saw the pool running and holds queue->lock. */
	unsigned int dropped = kjob_drop_parked(queue, true) + kjob_drop_parked(queue, false);
	struct kjob *job;

	for (unsigned int level = 0; level < KJOB_NR_PRIORITIES; level++) {
		/* Wait for a submitter that took a cached slot, and has the ring open. */
		kjob_ring_wait_for_producer(&queue->lanes[level].ring);
		while (kjob_dequeue(&queue->lanes[level], &job))
			dropped += kjob_drop_job(queue->pool, job);
	}
	return dropped;
}

/**
 * kjob_pool_shutdown_now - shut down, drop unstarted jobs and stop running ones
 * @pool: the pool
 *
 * When this returns, every unstarted job has completed with -ESHUTDOWN, or will do so after
 * the earlier members of its sequence. Running jobs get a stop request, as from kjob_cancel(),
 * and are not waited for.
 *
 * Context: Process context; may sleep.
 * Return: The number of jobs that this call dropped.
 */
unsigned int kjob_pool_shutdown_now(struct kjob_pool *pool)
{
	unsigned int dropped = 0;
	struct kjob_exec external;
	struct kjob_queue *queue;

	might_sleep();
	kjob_enter_external(&external, kjob_get_local_queue(pool), NULL);
	kjob_begin_shutdown(pool, KJOB_POOL_STOP);
	kjob_for_each_queue(queue, pool)
		dropped += kjob_drop_queued(queue);
	/* Do this last, because each worker may have claimed one more job during the loop. */
	kjob_interrupt_all_jobs(pool);
	kjob_exec_leave(&external);
	return dropped;
}
EXPORT_SYMBOL_GPL(kjob_pool_shutdown_now);

static bool kjob_is_terminated(struct kjob_pool *pool, unsigned int unused)
{
	/* Orders later accesses after termination. Pairs with kjob_terminate_pool()'s release. */
	return smp_load_acquire(&pool->state) == KJOB_POOL_TERMINATED;
}

/**
 * kjob_pool_await - wait until a pool has terminated
 * @pool: the pool, which has been or will be shut down
 * @timeout: the longest wait, in jiffies, or %MAX_SCHEDULE_TIMEOUT
 *
 * Context: Process context; may sleep.
 * Return: 0, -ETIMEDOUT, or -EDEADLK if called from one of the pool's jobs.
 */
int kjob_pool_await(struct kjob_pool *pool, long timeout)
{
	return kjob_prepare_pool_wait(pool, timeout) ?:
		       kjob_wait_for_pool(pool, kjob_is_terminated, 0, timeout);
}
EXPORT_SYMBOL_GPL(kjob_pool_await);

static enum kjob_walk_step kjob_report_if_promise(struct list_head *node, void *data)
{
	struct kjob *job = list_entry(node, struct kjob, node);

	if (!job->fn && !(kjob_get_traits(job) & KJOB_STARTED))
		pr_warn_ratelimited("%s: destroy waits for promise %p with callback %ps\n",
				    kjob_pool_of(job)->name, job, job->done);
	return KJOB_WALK_NEXT;
}

/* kjob_pool_await() with no timeout. Logs the promises that delay termination. */
static int kjob_await_for_destroy(struct kjob_pool *pool)
{
	int err = kjob_prepare_pool_wait(pool, MAX_SCHEDULE_TIMEOUT);
	struct kjob_queue *queue;

	if (err || !kjob_wait_for_pool(pool, kjob_is_terminated, 0, KJOB_DESTROY_REPORT_DELAY))
		return err;
	kjob_for_each_queue(queue, pool)
		kjob_list_walk(&queue->parked[false], NULL, &queue->lock,
			       KJOB_WALK_REVERSE | KJOB_WALK_SLEEP, kjob_report_if_promise, NULL);
	return kjob_wait_for_pool(pool, kjob_is_terminated, 0, MAX_SCHEDULE_TIMEOUT);
}

/*
 * Module initialization and exit
 */

int kjob_core_init(void)
{
	int err = -ENOMEM;

	kjob_wait_init();
	kjob_wq = alloc_workqueue("kjob", WQ_UNBOUND, 0);
	if (!kjob_wq)
		return err;

	kjob_end_wq = alloc_workqueue("kjob_end", WQ_UNBOUND | WQ_HIGHPRI | WQ_MEM_RECLAIM, 0);
	if (!kjob_end_wq)
		goto destroy_wq;

	kjob_exit_wq = alloc_workqueue("kjob_exit", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!kjob_exit_wq)
		goto destroy_end_wq;

	err = kjob_watchdogs_init();
	if (err)
		goto destroy_exit_wq;

	err = kjob_hotplug_init();
	if (err)
		goto exit_watchdogs;

	preempt_notifier_inc();
	return 0;

exit_watchdogs:
	kjob_watchdogs_exit();
destroy_exit_wq:
	destroy_workqueue(kjob_exit_wq);
destroy_end_wq:
	destroy_workqueue(kjob_end_wq);
destroy_wq:
	destroy_workqueue(kjob_wq);
	return err;
}

void kjob_core_exit(void)
{
	preempt_notifier_dec();
	kjob_hotplug_exit();
	/* A destroyed pool's free work is queued on kjob_wq only after a grace period. */
	rcu_barrier();
	destroy_workqueue(kjob_wq);
	destroy_workqueue(kjob_exit_wq);
	destroy_workqueue(kjob_end_wq);
	kjob_watchdogs_exit();
}
