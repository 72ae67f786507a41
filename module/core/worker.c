// SPDX-License-Identifier: GPL-2.0-only
/*
 * The worker thread: its main loop, and its search for the next job. wakeup.c has the idle
 * states, and manager.c starts and reaps the threads.
 */
#include <linux/freezer.h>
#include <linux/sched/clock.h>

#include "../monitor/latency.h"
#include "../monitor/watchdog.h"
#include "cancel.h"
#include "exec.h"
#include "manager.h"
#include "park.h"
#include "wakeup.h"
#include "worker.h"

/* A stolen task misses on this many times as many cache lines as a plain job. */
#define KJOB_TASK_STEAL_COST 3

/* Jiffies. A thread that is not frozen gets no notification of a thaw, and so must poll. */
#define KJOB_THAW_POLL_INTERVAL (HZ / 50)

static noinline struct kjob *kjob_find_job(struct kjob_worker *worker);

/*
 * Tell lockdep that waiters for the pool or @job depend on each lock taken from here on.
 * Skipped in a freezable pool, because the freezer requires that no lock is held.
 */
static __always_inline void kjob_lockdep_enter(struct kjob_worker *worker, struct kjob *job)
{
#ifdef CONFIG_LOCKDEP
	lockdep_copy_map(&worker->lockdep_map, &job->lockdep_map);
	if (worker->exec.pool->config.flags & KJOB_POOL_FREEZABLE)
		return;
	lock_map_acquire(&worker->exec.pool->lockdep_map);
	/* A trylock, because a job of this lock class need not belong to this pool. */
	lock_acquire_exclusive(&worker->lockdep_map, 0, 1, NULL, _THIS_IP_);
#endif
}

static __always_inline void kjob_lockdep_exit(struct kjob_worker *worker)
{
#ifdef CONFIG_LOCKDEP
	if (worker->exec.pool->config.flags & KJOB_POOL_FREEZABLE)
		return;
	lock_map_release(&worker->lockdep_map);
	lock_map_release(&worker->exec.pool->lockdep_map);
#endif
}

static inline void kjob_end_managed_blocks(struct kjob_worker *worker)
{
	while (unlikely(worker->managed_block_depth))
		kjob_block_end();
}

/*
 * Completed jobs whose kjob_count_finished() is deferred. Deferral is safe while the worker
 * runs jobs of the same color, because a flush must wait for those jobs too.
 */
struct kjob_finish_batch {
	int state;
	long count;
};

static __always_inline void kjob_commit_finish_batch(struct kjob_pool *pool,
						     struct kjob_finish_batch *batch)
{
	if (batch->count)
		kjob_count_finished(pool, batch->state, batch->count);
	batch->count = 0;
}

#define KJOB_EVENT_FLAGS (KJOB_SLOWPATH_BLOCKED_SUBMITTERS | KJOB_SLOWPATH_STOP | KJOB_FULL_FLAGS)

/*
 * Whether another thread needs this worker to act before its next job. The claim of that job
 * ordered the stores of exec->job, cpu->released and the last callback's record before these
 * loads. Pairs with the barriers in kjob_signal_exec(), kjob_confirm_full(),
 * kjob_wait_for_admission() and kjob_wait_for_callback().
 */
static __always_inline unsigned int kjob_has_events(struct kjob_worker *worker,
						    struct kjob_pool *pool)
{
	return READ_ONCE(worker->exec.signalled) | atomic_read(&kjob_nr_callback_waiters) |
	       (atomic_read(&pool->slowpath_flags) & KJOB_EVENT_FLAGS);
}

static __always_inline void kjob_handle_events(struct kjob_worker *worker, struct kjob_pool *pool,
					       int state, struct kjob_finish_batch *batch)
{
	if (batch->count)
		kjob_clear_full(pool);
	kjob_maybe_wake_callback_waiters();
	/* A fork has no color, and so must not delay the batch. */
	if (((state ^ batch->state) & (KJOB_COLOR | KJOB_FORKED)) ||
	    (atomic_read(&pool->slowpath_flags) & KJOB_SLOWPATH_BLOCKED_SUBMITTERS))
		kjob_commit_finish_batch(pool, batch);
	batch->state = state & KJOB_COLOR;
	if (READ_ONCE(worker->exec.signalled) || (state & KJOB_STOP_REQUESTS) ||
	    kjob_pool_is_stopping(pool))
		kjob_reset_signal(&worker->exec);
}

/* Returns the job that kjob_hand_off() has passed to @worker meanwhile, or NULL. */
static __always_inline struct kjob *kjob_execute_job(struct kjob_worker *worker,
						     struct kjob_pool *pool, struct kjob *job,
						     struct kjob_finish_batch *batch)
{
	const int slowpath_bits = KJOB_COLOR | KJOB_FORKED | KJOB_STOP_REQUESTS;
	int state = atomic_read(&job->state);
	struct kjob *next = NULL;

	WRITE_ONCE(job->worker, worker->tag.id);
	if (unlikely(((state ^ batch->state) & slowpath_bits) | kjob_has_events(worker, pool)))
		kjob_handle_events(worker, pool, state, batch);

	kjob_lockdep_enter(worker, job);
	if (likely(!(state & (KJOB_IS_TASK | KJOB_FORKED | KJOB_SAMPLED)))) {
		/* A plain job from a queue never has KJOB_NO_SLOT or KJOB_INLINE. */
		if (state & KJOB_DETACHED)
			kjob_run_plain(&worker->exec, pool, job,
				       (state & KJOB_STICKY) | KJOB_DETACHED);
		else
			kjob_run_plain(&worker->exec, pool, job, 0);
		batch->count++;
	} else {
		worker->accepts_hand_off = true;
		batch->count += unlikely(state & KJOB_SAMPLED) ?
					kjob_run_sampled(&worker->exec, job) :
					job->class->run(&worker->exec, job);
		if (!worker->accepts_hand_off)
			next = worker->next;
		worker->accepts_hand_off = false;
	}
	kjob_lockdep_exit(worker);
	return next;
}

/* Whether more workers are runnable than pool->concurrency, or the pool is stopping. */
static __always_inline bool kjob_should_go_idle(struct kjob_pool *pool)
{
	return kjob_get_worker_deficit(pool) < 0 || READ_ONCE(pool->state) >= KJOB_POOL_STOP;
}

/*
 * Clear the pending wakeup. Producers skipped their wakeups while it was pending, so the
 * caller must check the queues afterwards.
 */
static void kjob_ack_wakeup(struct kjob_worker *worker)
{
	if (worker->wake_queue) {
		WRITE_ONCE(worker->wake_queue->waking, false);
		WRITE_ONCE(worker->wake_queue, NULL);
	}
	if (worker->starting) {
		worker->starting = false;
		atomic_dec(&worker->exec.pool->nr_starting);
	}
	/*
	 * Worker barrier (see wakeup.c): orders the stores of queue->waking, pool->nr_starting
	 * and pool->nr_runnable before the caller's loads of the queues.
	 */
	smp_mb();
}

/* Whether the worker must return to kjob_run_worker_loop() before its next job. */
static noinline bool kjob_should_pause(struct kjob_worker *worker, struct kjob_pool *pool)
{
	kjob_end_managed_blocks(worker);
	return need_resched() || freezing(current) || READ_ONCE(worker->reconfigured) ||
	       kjob_should_go_idle(pool);
}

/* Run jobs. Returns true if the worker should go idle, or false if kjob_should_pause() was true. */
static noinline bool kjob_run_jobs(struct kjob_worker *worker, struct kjob_pool *pool)
{
	struct kjob *job = kjob_should_go_idle(pool) ? NULL : kjob_find_job(worker);
	struct kjob_finish_batch batch = {};
	bool paused = false;

	kjob_ack_wakeup(worker);
	if (job) {
		worker->keepalive_running = false;
		kjob_watchdog_arm(pool);
		kjob_wake_worker_if_needed(pool);
	}

	while (job) {
		job = kjob_execute_job(worker, pool, job, &batch);
		if (job) {
			kjob_end_managed_blocks(worker);
			rcu_tasks_classic_qs(current, false);
			WRITE_ONCE(job->worker, worker->tag.id);
			/* A claim's barrier; see kjob_has_events() and kjob_interrupt_job(). */
			smp_store_mb(worker->exec.job, job);
			continue;
		}
		if (unlikely(freezing(current) ||
			     ((atomic_read(&pool->slowpath_flags) & worker->slowpath_mask) |
			      worker->managed_block_depth | need_resched()))) {
			paused = kjob_should_pause(worker, pool);
			if (paused)
				break;
		} else if (likely(worker->local_budget > 1)) {
			job = kjob_ring_try_take(&worker->lane->ring, &worker->exec.job);
			if (likely(job)) {
				worker->local_budget--;
				continue;
			}
		}
		/* Once per KJOB_LOCAL_BUDGET jobs, which also admits blocked submitters. */
		if (worker->local_budget <= 1)
			kjob_commit_finish_batch(pool, &batch);
		/*
		 * A busy worker never sleeps, and preemption is not an RCU-tasks quiescent
		 * state.
		 */
		rcu_tasks_classic_qs(current, false);
		job = kjob_find_job(worker);
	}
	kjob_commit_finish_batch(pool, &batch);
	return !paused;
}

/*
 * Reschedule if needed. The preempting task is usually the last job's submitter. Set
 * home->waking first, so that its next submit does not wake a second worker. Skip that under
 * KJOB_DISCARD_OLDEST, where all CPUs share one queue.
 */
static void kjob_yield_cpu(struct kjob_worker *worker, struct kjob_pool *pool)
{
	if (!need_resched())
		return;

	if (READ_ONCE(pool->config.policy) != KJOB_DISCARD_OLDEST &&
	    worker->home->cpu == raw_smp_processor_id() && !kjob_has_work(pool)) {
		WRITE_ONCE(worker->wake_queue, worker->home);
		WRITE_ONCE(worker->home->waking, true);
	}
	cond_resched_tasks_rcu_qs();
}

/*
 * A worker of a freezable pool is freezable only while it runs jobs. Otherwise it
 * stays out of the refrigerator, so that the pool can terminate during a suspend.
 * Returns false if the worker has slept instead, because the system is freezing.
 */
static bool kjob_enter_freezable(struct kjob_pool *pool)
{
	if (likely(!(pool->config.flags & KJOB_POOL_FREEZABLE)))
		return true;

	kjob_update_task_flags(PF_NOFREEZE, 0);
	/*
	 * Orders the store of current->flags before the loads in freezing(). Pairs with the
	 * freezer, which stores its state and then loads the flags.
	 */
	smp_mb();
	if (!freezing(current))
		return true;

	kjob_update_task_flags(PF_NOFREEZE, PF_NOFREEZE);
	kjob_check_drained(pool);
	schedule_timeout_idle(KJOB_THAW_POLL_INTERVAL);
	return false;
}

static void kjob_leave_freezable(struct kjob_pool *pool)
{
	if (unlikely(pool->config.flags & KJOB_POOL_FREEZABLE))
		kjob_update_task_flags(PF_NOFREEZE, PF_NOFREEZE);
}

/* Returns true if the worker has retired, or false if kjob_reap_worker() has set must_exit. */
static bool kjob_run_worker_loop(struct kjob_worker *worker, struct kjob_pool *pool)
{
	while (!READ_ONCE(worker->must_exit)) {
		unsigned int nr_steals;
		bool drained;
		u64 start_ns;

		if (unlikely(READ_ONCE(worker->reconfigured)) &&
		    xchg(&worker->reconfigured, false) && kjob_retire_worker(worker, false))
			return true;

		if (!kjob_enter_freezable(pool))
			continue;
		start_ns = local_clock();
		nr_steals = worker->nr_steals;
		drained = kjob_run_jobs(worker, pool);
		kjob_leave_freezable(pool);
		if (worker->nr_steals != nr_steals)
			kjob_update_steal_cost(worker, local_clock() - start_ns);

		if (!drained)
			kjob_yield_cpu(worker, pool);
		else if (!kjob_spin_for_work(worker) && !kjob_enter_idle(worker) &&
			 kjob_retire_worker(worker, true))
			return true;
	}
	return false;
}

int kjob_worker_main(void *data)
{
	struct kjob_worker *worker = data;
	struct kjob_pool *pool = worker->exec.pool;
	const struct kjob_pool_config *config = &pool->config;

	set_user_nice(current, config->nice);
	worker->start_error = config->worker_start ? config->worker_start(config->data) : 0;
	complete(&worker->started);
	if (worker->start_error)
		return 0;

	wait_for_completion(&worker->bound);
	kjob_exec_enter(&worker->exec);
	kjob_register_preempt_notifier(worker);
	atomic_inc(&pool->nr_runnable);
	kjob_trace_worker(worker, KJOB_CHANGE_STARTED);

	if (kjob_run_worker_loop(worker, pool)) {
		kjob_ack_wakeup(worker);
		kjob_wake_worker_if_needed(pool);
	}

	kjob_trace_worker(worker, KJOB_CHANGE_EXITED);
	kjob_reset_signal(&worker->exec);
	kjob_unregister_preempt_notifier(worker);
	kjob_exec_leave(&worker->exec);
	if (config->worker_exit)
		config->worker_exit(config->data);
	complete(&worker->exited);
	return 0;
}

/*
 * The search for the next job: by priority, and then by CPU distance
 */

static void kjob_count_steal(struct kjob_pool *pool, struct kjob *job)
{
	trace_kjob_steal(pool, job, kjob_get_queue(job)->cpu);
	kjob_add_count(&pool->cpu->count.stolen, 1);
}

/* Claim a job of @level from the queue nearest to @first that has one. */
static struct kjob *kjob_search_level(struct kjob_worker *worker, struct kjob_queue *home,
				      struct kjob_queue *first, unsigned int level)
{
	struct kjob_pool *pool = worker->exec.pool;

	for (unsigned int i = 0; i < pool->nr_queues; i++) {
		struct kjob_queue *queue;
		struct kjob *job;

		if (!test_bit(first->nearest[i], pool->nonempty[level]))
			continue;
		queue = pool->queues[first->nearest[i]];
		job = kjob_dequeue(&queue->lanes[level], &worker->exec.job);
		if (job) {
			if (queue != home) {
				kjob_count_steal(pool, job);
				worker->nr_steals += kjob_is_task(job) ? KJOB_TASK_STEAL_COST : 1;
			}
			return job;
		}
	}
	return NULL;
}

/* Steal a fork from a worker whose id is in the range [@id, @end). */
static struct kjob *kjob_steal_fork_in_range(struct kjob_worker *worker, unsigned int id,
					     unsigned int end)
{
	struct kjob_pool *pool = worker->exec.pool;

	for (; (id = kjob_find_next_id(pool, pool->forking, id)) < end; id++) {
		struct kjob_worker *victim = xa_load(&pool->workers, id);
		struct kjob *job;

		job = victim ? kjob_deque_steal(&victim->deque, 0, &worker->exec.job) : NULL;
		if (job) {
			kjob_count_steal(pool, job);
			return job;
		}
	}
	return NULL;
}

static struct kjob *kjob_steal_fork(struct kjob_worker *worker)
{
	struct kjob_pool *pool = worker->exec.pool;

	if (!kjob_has_any_id(pool, pool->forking))
		return NULL;

	guard(rcu)();
	/* Start at this worker's id and wrap around, so that thieves start at different victims. */
	return kjob_steal_fork_in_range(worker, worker->tag.id, KJOB_WORKERS_MAX) ?:
		       kjob_steal_fork_in_range(worker, 0, worker->tag.id);
}

static noinline struct kjob *kjob_find_job(struct kjob_worker *worker)
{
	static const u8 levels[] = { KJOB_PRIO_HIGH, KJOB_PRIO_NORMAL, KJOB_LEVEL_FORKED,
				     KJOB_PRIO_LOW };
	struct kjob_pool *pool = worker->exec.pool;
	struct kjob_queue *home = kjob_get_local_queue(pool);
	unsigned int mask = KJOB_SLOWPATH_OVERSUBSCRIBED | KJOB_SLOWPATH_STOP;
	struct kjob_queue *first = home;
	struct kjob *job = NULL;

	worker->home = home;
	if (!--worker->local_budget) {
		worker->local_budget = KJOB_LOCAL_BUDGET;
		first = pool->queues[worker->next_queue++ % pool->nr_queues];
	}

	for (int i = 0; !job && i < ARRAY_SIZE(levels); mask |= KJOB_SLOWPATH_LEVEL(levels[i++])) {
		unsigned int level = levels[i];

		if (!kjob_may_have_level(pool, level))
			continue;
		if (level == KJOB_LEVEL_FORKED)
			job = kjob_steal_fork(worker);
		job = job ?: kjob_search_level(worker, home, first, level);
		worker->lane = &home->lanes[level];
		worker->slowpath_mask = mask;
		/* The normal level stays set unless it would slow the low one down. */
		if (!job && (level != KJOB_PRIO_NORMAL || kjob_may_have_level(pool, KJOB_PRIO_LOW)))
			kjob_clear_level(pool, level);
	}
	return job;
}
