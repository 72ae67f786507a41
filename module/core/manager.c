// SPDX-License-Identifier: GPL-2.0-only
/*
 * The number of workers: when a pool adds or retires one, and starting and reaping the
 * threads.
 *
 * A worker and its slot count in pool->nr_workers from the moment of the decision to add it.
 * That decision may be made in interrupt context, so the pool->manager work item creates the
 * thread later.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kthread.h>
#include <linux/slab.h>

#include "admission.h"
#include "hotplug.h"
#include "manager.h"
#include "wait.h"
#include "wakeup.h"
#include "worker.h"

#define KJOB_RESPAWN_DELAY (HZ / 10)

/*
 * Growth and retirement
 */

/*
 * Recompute the target number of runnable workers. Under KJOB_GROW_WHEN_BLOCKED it is one per
 * online CPU, or core_workers if that is more. Otherwise all workers may be runnable, as in
 * Java's ThreadPoolExecutor.
 */
void kjob_update_concurrency(struct kjob_pool *pool)
{
	const struct kjob_pool_config *config = &pool->config;
	unsigned int target = config->growth == KJOB_GROW_WHEN_BLOCKED ? pool->nr_online :
									 pool->nr_workers;

	lockdep_assert_held(&pool->lock);
	WRITE_ONCE(pool->concurrency, clamp(target, config->core_workers, config->max_workers));
	kjob_set_slowpath_flag(pool, KJOB_SLOWPATH_OVERSUBSCRIBED,
			       pool->nr_workers > pool->concurrency);
	/* Every change to the number of slots passes through here. */
	kjob_clear_full(pool);
}

void kjob_add_workers(struct kjob_pool *pool, unsigned int n)
{
	WRITE_ONCE(pool->nr_workers, pool->nr_workers + n);
	pool->peak_workers = max(pool->peak_workers, pool->nr_workers);
	pool->nr_unspawned += n;
	if (!atomic_fetch_add(n, &pool->nr_starting))
		WRITE_ONCE(pool->spawn_began, jiffies);
	kjob_update_concurrency(pool);
}

static void kjob_decrement_compensating(struct kjob_pool *pool)
{
	lockdep_assert_held(&pool->lock);
	WRITE_ONCE(pool->nr_compensating, pool->nr_compensating - !!pool->nr_compensating);
}

/* The caller must then execute a worker barrier and check for ready jobs; see wakeup.c. */
void kjob_remove_worker(struct kjob_pool *pool)
{
	WRITE_ONCE(pool->nr_workers, pool->nr_workers - 1);
	/* It may have been added for a managed block, which can then need another. */
	kjob_decrement_compensating(pool);
	kjob_update_concurrency(pool);
	kjob_uncache_slots(pool);
}

static bool kjob_can_grow(const struct kjob_pool *pool)
{
	return READ_ONCE(pool->nr_workers) < READ_ONCE(pool->config.max_workers) &&
	       !READ_ONCE(pool->spawn_failed) && READ_ONCE(pool->state) < KJOB_POOL_STOP;
}

static void kjob_grow_pool(struct kjob_pool *pool)
{
	kjob_add_workers(pool, 1);
	queue_work(kjob_wq, &pool->manager);
}

bool kjob_would_grow_when_full(const struct kjob_pool *pool)
{
	return kjob_can_grow(pool) &&
	       (READ_ONCE(pool->config.growth) == KJOB_GROW_WHEN_FULL ||
		READ_ONCE(pool->nr_workers) < READ_ONCE(pool->config.core_workers));
}

/* Called when a submit finds no free slot. Returns true if a worker, and so a slot, was added. */
bool kjob_grow_when_full(struct kjob_pool *pool)
{
	lockdep_assert_held(&pool->lock);
	if (!kjob_would_grow_when_full(pool))
		return false;
	kjob_grow_pool(pool);
	return true;
}

static bool kjob_needs_worker(const struct kjob_pool *pool)
{
	return READ_ONCE(pool->nr_workers) < READ_ONCE(pool->config.core_workers) ||
	       (READ_ONCE(pool->config.growth) == KJOB_GROW_WHEN_BLOCKED &&
		atomic_read(&pool->nr_blocked));
}

/* Called when a job may be ready and no worker is idle. Returns true if a worker was added. */
bool kjob_grow_for_work(struct kjob_pool *pool)
{
	if (!kjob_can_grow(pool) ||
	    (!kjob_needs_worker(pool) && !atomic_read(&pool->nr_managed_blocks)))
		return false;

	guard(raw_spinlock_irqsave)(&pool->lock);
	if (!kjob_can_grow(pool) ||
	    kjob_get_worker_deficit(pool) <= atomic_read(&pool->nr_starting) ||
	    kjob_has_idle_worker(pool) || !kjob_has_work(pool))
		return false;

	if (!kjob_needs_worker(pool)) {
		if (pool->nr_compensating >= atomic_read(&pool->nr_managed_blocks))
			return false;
		WRITE_ONCE(pool->nr_compensating, pool->nr_compensating + 1);
		/*
		 * Orders the store of pool->nr_compensating before the load of
		 * pool->nr_managed_blocks. Pairs with the decrement in kjob_block_end().
		 */
		smp_mb();
		WRITE_ONCE(pool->nr_compensating, min_t(int, pool->nr_compensating,
							atomic_read(&pool->nr_managed_blocks)));
	}
	kjob_grow_pool(pool);
	return true;
}

/* A managed block has ended, so the worker that was added for it becomes an ordinary one. */
void kjob_release_compensation(struct kjob_pool *pool)
{
	if (!READ_ONCE(pool->nr_compensating))
		return;

	guard(raw_spinlock_irqsave)(&pool->lock);
	kjob_decrement_compensating(pool);
}

/* Workers with the lowest ids never exceed the limit, because they are the pinned ones. */
static bool kjob_exceeds_worker_limit(const struct kjob_worker *worker, unsigned int limit)
{
	return worker->tag.id >= limit && READ_ONCE(worker->exec.pool->nr_workers) > limit;
}

bool kjob_may_time_out(const struct kjob_worker *worker)
{
	const struct kjob_pool_config *config = &worker->exec.pool->config;

	return (config->flags & KJOB_POOL_CORE_TIMEOUT) ||
	       kjob_exceeds_worker_limit(worker, READ_ONCE(config->core_workers));
}

/* Retire @worker if it exceeds max_workers, or has @timed_out and may do so. Returns true if so. */
bool kjob_retire_worker(struct kjob_worker *worker, bool timed_out)
{
	struct kjob_pool *pool = worker->exec.pool;

	guard(raw_spinlock_irqsave)(&pool->lock);
	if (pool->state >= KJOB_POOL_TIDYING)
		return false;

	/* A timeout requires a free slot, because the worker's slot may be in use by a job. */
	if (!kjob_exceeds_worker_limit(worker, pool->config.max_workers) &&
	    !(timed_out && kjob_may_time_out(worker) && kjob_count_free_slots(pool, 1) > 0))
		return false;

	atomic_dec(&pool->nr_runnable);
	kjob_remove_worker(pool);
	list_add_tail(&worker->node, &pool->retired);
	queue_work(kjob_wq, &pool->manager);
	return true;
}

/* Call after the number of slots or workers has changed, to admit submitters and wake workers. */
void kjob_recheck_pool(struct kjob_pool *pool)
{
	/*
	 * Worker barrier (see wakeup.c): orders the stores of pool->nr_workers and
	 * pool->concurrency before the loads of the queues and of pool->nr_blocked_submitters.
	 */
	smp_mb();
	kjob_maybe_admit_blocked(pool);
	kjob_wake_worker_if_needed(pool);
}

/*
 * Starting and reaping threads
 */

static void kjob_free_worker(struct kjob_pool *pool, struct kjob_worker *worker)
{
	scoped_guard(mutex, &pool->mutex)
		xa_erase(&pool->workers, worker->tag.id);
	if (worker->task)
		put_task_struct(worker->task);
	kfree_rcu(worker, rcu);
}

/* @task may be exiting by itself, so the caller holds a reference. */
static void kjob_stop_thread(struct task_struct *task)
{
	/* kthread_stop() checks PF_KTHREAD, which stays set while @task writes other flags. */
	data_race(kthread_stop(task));
}

static void kjob_reap_worker(struct kjob_pool *pool, struct kjob_worker *worker)
{
	WRITE_ONCE(worker->must_exit, true);
	wake_up_process(worker->task);
	/* Wait before kthread_stop(), whose signal would interrupt sleeps in worker_exit(). */
	wait_for_completion(&worker->exited);
	kjob_stop_thread(worker->task);
	kjob_free_worker(pool, worker);
}

static int kjob_start_thread(struct kjob_pool *pool, struct kjob_worker *worker, int node)
{
	struct task_struct *task;

	task = kthread_create_on_node(kjob_worker_main, worker, node, "kjob/%s/%u", pool->name,
				      worker->tag.id);
	if (IS_ERR(task))
		return PTR_ERR(task);

	get_task_struct(task);
	wake_up_process(task);
	wait_for_completion(&worker->started);
	if (worker->start_error) {
		kjob_stop_thread(task);
		put_task_struct(task);
		return worker->start_error;
	}

	/* Bind after worker_start(), because joining a cpuset resets a thread's affinity. */
	scoped_guard(mutex, &pool->mutex) {
		worker->task = task;
		kjob_bind_worker(worker);
	}
	complete(&worker->bound);
	return 0;
}

/* Create a worker with the lowest free id, and start its thread. */
static int kjob_spawn_worker(struct kjob_pool *pool)
{
	struct kjob_worker *worker;
	int node = NUMA_NO_NODE;
	int err;
	u32 id;

	WRITE_ONCE(pool->spawn_began, jiffies);
	err = xa_alloc(&pool->workers, &id, NULL, XA_LIMIT(0, KJOB_WORKERS_MAX - 1),
		       GFP_KERNEL_ACCOUNT);
	if (err)
		return err;

	if (id < pool->nr_queues)
		node = cpu_to_node(pool->queues[id]->cpu);
	worker = kzalloc_node(sizeof(*worker), GFP_KERNEL_ACCOUNT, node);
	if (!worker) {
		xa_release(&pool->workers, id);
		return -ENOMEM;
	}

	worker->exec.pool = pool;
	worker->exec.queue = pool->queues[id % pool->nr_queues];
	worker->exec.is_worker = true;
	worker->tag.pool = pool;
	worker->tag.id = id;
	worker->local_budget = 1;
	worker->next_queue = id;
	worker->starting = true;
	worker->reconfigured = true;
	raw_spin_lock_init(&worker->deque.lock);
	init_completion(&worker->started);
	init_completion(&worker->bound);
	init_completion(&worker->exited);
	scoped_guard(mutex, &pool->mutex) {
		WRITE_ONCE(pool->id_limit, max(pool->id_limit, id + 1));
		xa_store(&pool->workers, id, worker, GFP_KERNEL_ACCOUNT);
	}

	err = kjob_start_thread(pool, worker, KJOB_NODE_THREADS_STAY_PINNED ? node : NUMA_NO_NODE);
	if (err)
		kjob_free_worker(pool, worker);
	return err;
}

/* Remove the workers that have no thread. Queued jobs remain for the other workers. */
static void kjob_abandon_spawns(struct kjob_pool *pool)
{
	guard(raw_spinlock_irqsave)(&pool->lock);
	pool->spawn_failures++;
	WRITE_ONCE(pool->spawn_failed, true);
	atomic_sub(pool->nr_unspawned, &pool->nr_starting);
	for (; pool->nr_unspawned; pool->nr_unspawned--)
		kjob_remove_worker(pool);
}

/* Reap retired workers and then start the unspawned ones, in that order to respect max_workers. */
static int kjob_spawn_pending_workers(struct kjob_pool *pool)
{
	lockdep_assert_held(&pool->spawning);
	for (;;) {
		struct kjob_worker *retired;
		unsigned int saved_flags;
		int err;

		scoped_guard(raw_spinlock_irqsave, &pool->lock) {
			/* kjob_terminate_pool() reaps every worker, retired or not. */
			if (pool->state >= KJOB_POOL_TIDYING)
				return 0;
			retired = list_first_entry_or_null(&pool->retired, typeof(*retired), node);
			if (retired)
				list_del(&retired->node);
			else if (!pool->nr_unspawned)
				return 0;
		}
		if (retired) {
			kjob_reap_worker(pool, retired);
			continue;
		}

		/* Reclaim may wait for kjob_terminate_pool(), which takes pool->spawning. */
		saved_flags = kjob_update_task_flags(PF_MEMALLOC_NOIO, PF_MEMALLOC_NOIO);
		err = kjob_spawn_worker(pool);
		kjob_update_task_flags(PF_MEMALLOC_NOIO, saved_flags);
		if (err) {
			kjob_abandon_spawns(pool);
			return err;
		}
		scoped_guard(raw_spinlock_irqsave, &pool->lock)
			pool->nr_unspawned--;
	}
}

/*
 * Start a new pool's core workers. Hotplug may have queued the manager, so hold pool->spawning
 * throughout: a start error must reach this caller, not the manager.
 */
int kjob_spawn_core(struct kjob_pool *pool)
{
	guard(mutex)(&pool->spawning);
	scoped_guard(raw_spinlock_irqsave, &pool->lock)
		kjob_add_workers(pool, pool->config.core_workers - pool->nr_workers);
	return kjob_spawn_pending_workers(pool);
}

static void kjob_terminate_pool(struct work_struct *work)
{
	struct kjob_pool *pool = container_of(work, struct kjob_pool, terminate_work);
	struct kjob_worker *worker;
	unsigned long id;

	scoped_guard(mutex, &pool->spawning) {
		xa_for_each(&pool->workers, id, worker)
			kjob_reap_worker(pool, worker);
	}
	scoped_guard(raw_spinlock_irqsave, &pool->lock)
		WRITE_ONCE(pool->nr_workers, 0);
	if (pool->config.terminated)
		pool->config.terminated(pool->config.data);

	guard(raw_spinlock_irqsave)(&pool->lock);
	/* Orders the teardown above before pool->state. Pairs with kjob_is_terminated(). */
	smp_store_release(&pool->state, KJOB_POOL_TERMINATED);
	kjob_wake_pool_waiters(pool);
}

static void kjob_manage_workers(struct work_struct *work)
{
	struct kjob_pool *pool = container_of(work, struct kjob_pool, manager);
	int err;

	/* Each new worker adds a slot. */
	kjob_maybe_admit_blocked(pool);

	scoped_guard(mutex, &pool->spawning)
		err = kjob_spawn_pending_workers(pool);
	if (err) {
		/* Reaching a quota is expected, and any user can cause it, so do not log it. */
		if (err != -EDQUOT)
			pr_warn_ratelimited("%s: cannot start a worker: %pe\n", pool->name,
					    ERR_PTR(err));
		kjob_recheck_pool(pool);
		queue_delayed_work(kjob_wq, &pool->respawn, KJOB_RESPAWN_DELAY);
	}
}

/* Allow growth again. A worker is added only if jobs still wait, so an idle pool stops retrying. */
static void kjob_retry_spawn(struct work_struct *work)
{
	struct kjob_pool *pool = container_of(work, struct kjob_pool, respawn.work);

	scoped_guard(raw_spinlock_irqsave, &pool->lock) {
		WRITE_ONCE(pool->spawn_failed, false);
		kjob_clear_full(pool);
	}
	kjob_recheck_pool(pool);
}

void kjob_manager_init(struct kjob_pool *pool)
{
	mutex_init(&pool->spawning);
	xa_init_flags(&pool->workers, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&pool->retired);
	INIT_WORK(&pool->manager, kjob_manage_workers);
	INIT_DELAYED_WORK(&pool->respawn, kjob_retry_spawn);
	INIT_WORK(&pool->terminate_work, kjob_terminate_pool);
}
