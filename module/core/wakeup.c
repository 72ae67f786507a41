// SPDX-License-Identifier: GPL-2.0-only
/*
 * The wakeup protocol: how workers go idle, and when a producer wakes one.
 *
 * A producer is any thread that makes a job ready. To keep submits cheap, it wakes no worker
 * if another is certain to check the queues, which is so when
 *
 * - queue->waking is set: a worker that was woken for this queue, or is in kjob_yield_cpu(),
 *   will clear it in kjob_ack_wakeup() and then check the queues;
 * - pool->nr_runnable has reached pool->concurrency;
 * - pool->nr_spinning is not zero: a worker is polling the queues; or
 * - pool->steal_throttled is set and unexpired, and the queue's own worker is not idle or the
 *   producer has real-time priority.
 *
 * Each side stores, executes a full barrier, and loads what the other side stores:
 *
 *	producer                            worker
 *	publish the job                     end one of the conditions above
 *	full barrier ("producer barrier")   full barrier ("worker barrier")
 *	load the conditions                 load the queues: kjob_has_work()
 *
 * So either the producer wakes a worker, or the worker sees the job. The producer barrier is
 * the cmpxchg in kjob_ring_open(), or an smp_mb() after a list insertion, and
 * kjob_notify_lane() does the loads. The worker barriers are in kjob_ack_wakeup(),
 * kjob_enter_idle(), kjob_count_blocked(), kjob_spin_for_work(), kjob_throttle_stealing() and
 * kjob_recheck_pool(). A woken worker that finds a job wakes the next worker if more jobs are
 * ready.
 *
 * Workers check only the levels that are set in pool->slowpath_flags, and within a level only
 * the lanes that are set in pool->nonempty. A producer sets a missing lane bit, and then its
 * level, as part of publishing the job. Workers clear the bits of empty lanes and levels.
 *
 * An idle worker has its bit set in pool->idle. The thread that clears the bit, which may be
 * that worker, increments pool->nr_runnable. No lock is involved.
 */
#include <linux/export.h>
#include <linux/hrtimer.h>
#include <linux/sched/clock.h>
#include <linux/sched/rt.h>
#include <linux/sched/stat.h>

#include "../monitor/watchdog.h"
#include "../poll.h"
#include "deadlock.h"
#include "hotplug.h"
#include "manager.h"
#include "wait.h"
#include "wakeup.h"
#include "worker.h"

/* Roughly the cost of a sleep and a wakeup. */
#define KJOB_SPIN_NS (40 * NSEC_PER_USEC)

/* A worker that was idle for longer than this does not spin before its next sleep. */
#define KJOB_SHORT_IDLE_NS (5 * KJOB_SPIN_NS)

/*
 * Checking for work, in pool->nonempty and the deques of pool->forking
 */

static noinline bool kjob_has_forks(struct kjob_pool *pool)
{
	struct kjob_worker *forker;
	unsigned int id;

	guard(rcu)();
	for (id = 0; (id = kjob_find_next_id(pool, pool->forking, id)) < KJOB_WORKERS_MAX; id++) {
		forker = xa_load(&pool->workers, id);
		if (forker && !kjob_deque_empty(&forker->deque, 0))
			return true;
	}
	return false;
}

/* Returns the first queue index from @index on that has its bit set, or %KJOB_WORKERS_MAX. */
static unsigned int kjob_find_nonempty(const struct kjob_pool *pool, unsigned int level,
				       unsigned int index)
{
	return kjob_find_next_bit(pool->nonempty[level], pool->nr_queues, index);
}

/* Call after setting a bit of pool->nonempty or, for KJOB_LEVEL_FORKED, of pool->forking. */
void kjob_set_level(struct kjob_pool *pool, unsigned int level)
{
	/*
	 * Orders that bit before the load of the level. Pairs with kjob_clear_level(). This
	 * barrier or the next also precedes the loads in kjob_maybe_wake_worker().
	 */
	smp_mb__after_atomic();
	if (!kjob_may_have_level(pool, level))
		atomic_fetch_or(KJOB_SLOWPATH_LEVEL(level), &pool->slowpath_flags);
}

/*
 * Clear the bits of the empty lanes of @level, except that of @home, and return whether any
 * bit remains. A job that arrives concurrently is briefly hidden, so the caller must be a
 * runnable worker that will check the queues again or wake another.
 */
static bool kjob_clear_empty_lanes(struct kjob_pool *pool, unsigned int level,
				   const struct kjob_queue *home)
{
	bool remains = false;
	unsigned int index;

	for (index = 0; (index = kjob_find_nonempty(pool, level, index)) < KJOB_WORKERS_MAX;
	     index++) {
		struct kjob_lane *lane = &pool->queues[index]->lanes[level];

		if (pool->queues[index] == home || !kjob_lane_empty(lane)) {
			remains = true;
			continue;
		}
		clear_bit(index, pool->nonempty[level]);
		/*
		 * Orders the clear_bit() before the loads of the lane. Pairs with the
		 * producer barrier, after which kjob_set_lane_nonempty() loads the bit.
		 */
		smp_mb__after_atomic();
		if (!kjob_lane_empty(lane)) {
			kjob_set_lane_nonempty(pool, lane);
			remains = true;
		}
	}
	return remains;
}

static bool kjob_may_have_forks(struct kjob_pool *pool, unsigned int level)
{
	return level == KJOB_LEVEL_FORKED && kjob_has_any_id(pool, pool->forking);
}

/* For a worker that has found no job of @level. */
void kjob_clear_level(struct kjob_pool *pool, unsigned int level)
{
	if (kjob_may_have_forks(pool, level))
		return;

	guard(preempt)();
	/* Orders the level before the loads of the bitmaps. Pairs with kjob_set_level(). */
	atomic_fetch_andnot(KJOB_SLOWPATH_LEVEL(level), &pool->slowpath_flags);
	if (kjob_clear_empty_lanes(pool, level, NULL) || kjob_may_have_forks(pool, level)) {
		atomic_fetch_or(KJOB_SLOWPATH_LEVEL(level), &pool->slowpath_flags);
		kjob_wake_worker_if_needed(pool);
	}
}

bool kjob_has_queued(const struct kjob_pool *pool)
{
	unsigned long levels = atomic_read(&pool->slowpath_flags);
	unsigned int level, index;

	for_each_set_bit(level, &levels, KJOB_NR_LEVELS)
		for (index = 0; (index = kjob_find_nonempty(pool, level, index)) < KJOB_WORKERS_MAX;
		     index++)
			if (!kjob_lane_empty(&pool->queues[index]->lanes[level]))
				return true;
	return false;
}

/* Whether a worker might find a job. Workers take no job from a stopping pool. */
bool kjob_has_work(struct kjob_pool *pool)
{
	if (READ_ONCE(pool->state) >= KJOB_POOL_STOP)
		return false;
	return kjob_has_queued(pool) ||
	       (kjob_has_any_id(pool, pool->forking) && kjob_has_forks(pool));
}

/*
 * Waking a worker
 */

static bool kjob_claim_idle_worker(struct kjob_pool *pool, unsigned int id)
{
	if (!test_bit(id, pool->idle) || !test_and_clear_bit(id, pool->idle))
		return false;
	atomic_inc(&pool->nr_runnable);
	return true;
}

/*
 * Claim an idle worker and return its id. Prefer nearby CPUs, and then low ids, so that
 * workers with high ids time out. Returns -ENOENT if none is idle, or -EALREADY if a throttled
 * worker is polling.
 */
static int kjob_select_idle_worker(struct kjob_pool *pool, struct kjob_queue *queue)
{
	unsigned int id;

	/* A real-time caller would keep this CPU's worker from running. */
	if (!rt_prio(current->prio) && kjob_claim_idle_worker(pool, queue->index))
		return queue->index;
	if (READ_ONCE(pool->steal_throttled) &&
	    time_before(jiffies, READ_ONCE(pool->throttle_expires)))
		return -EALREADY;
	if (!kjob_has_idle_worker(pool))
		return -ENOENT;

	for (unsigned int i = 1; i < pool->nr_queues; i++)
		if (kjob_claim_idle_worker(pool, queue->nearest[i]))
			return queue->nearest[i];
	for (id = 0; (id = kjob_find_next_id(pool, pool->idle, id)) < KJOB_WORKERS_MAX; id++)
		if (kjob_claim_idle_worker(pool, id))
			return id;
	return -ENOENT;
}

static noinline void __kjob_wake_worker(struct kjob_pool *pool, struct kjob_queue *queue)
{
	int id = kjob_select_idle_worker(pool, queue);
	struct kjob_worker *worker;

	/* The worker may never start a job, which the watchdog must report. */
	kjob_watchdog_arm(pool);
	if (id < 0) {
		if (id == -ENOENT && !kjob_grow_for_work(pool))
			kjob_wake_helpers(pool);
		return;
	}

	worker = xa_load(&pool->workers, id);
	WRITE_ONCE(queue->waking, true);
	/*
	 * Orders the store of queue->waking before worker->wake_queue. Pairs with the acquire
	 * in kjob_sleep_idle(), so that the worker's clearing of queue->waking comes later.
	 */
	smp_store_release(&worker->wake_queue, queue);
	wake_up_process(worker->task);
}

/* Wake or add a worker for a job on or near @queue. Preemption must be disabled. */
void kjob_wake_worker(struct kjob_pool *pool, struct kjob_queue *queue)
{
	/* A pool at its limit gets here for each submit while a worker is blocked. */
	if (kjob_has_idle_worker(pool) || READ_ONCE(pool->helpers_waiting) ||
	    READ_ONCE(pool->nr_workers) < READ_ONCE(pool->config.max_workers))
		__kjob_wake_worker(pool, queue);
}

/*
 * Wake a worker if any job is ready, regardless of queue->waking. For a caller that has just
 * executed a full barrier and will not run those jobs itself.
 */
void kjob_wake_worker_if_needed(struct kjob_pool *pool)
{
	guard(preempt)();
	if (kjob_get_worker_deficit(pool) > 0 && !atomic_read(&pool->nr_spinning) &&
	    kjob_has_work(pool))
		kjob_wake_worker(pool, kjob_get_local_queue(pool));
}

/*
 * Steal throttling
 *
 * A job that costs less than the cache misses of stealing it completes sooner on the CPU that
 * submitted it, and a thief also slows that CPU down. A worker whose stolen jobs average less
 * than KJOB_MIN_STEAL_NS therefore stops stealing. It polls the queues every
 * KJOB_THROTTLE_INTERVAL_NS, and resumes if a job has been queued for a whole interval.
 * Meanwhile, producers wake only the worker of their own queue.
 */

#define KJOB_STEAL_SAMPLE 32
#define KJOB_MIN_STEAL_NS 1250

/* A job that is queued behind a long one waits for at most twice this interval. */
#define KJOB_THROTTLE_INTERVAL_NS (200 * NSEC_PER_USEC)

/* After this many polls, steal again in case the jobs have become longer. */
#define KJOB_THROTTLE_POLLS 64

/* Account for @busy_ns spent running jobs, of which some were stolen. */
void kjob_update_steal_cost(struct kjob_worker *worker, u64 busy_ns)
{
	worker->steal_ns += busy_ns;
	if (worker->nr_steals < KJOB_STEAL_SAMPLE)
		return;

	worker->steals_too_short = worker->steal_ns < (u64)worker->nr_steals * KJOB_MIN_STEAL_NS;
	worker->steal_ns = 0;
	worker->nr_steals = 0;
}

/* Whether new jobs have arrived since the last poll, and all older ones have been claimed. */
static bool kjob_are_queues_draining(struct kjob_pool *pool, bool first_poll)
{
	bool active = first_poll;
	struct kjob_queue *queue;
	struct kjob_lane *lane;

	kjob_for_each_queue(queue, pool) {
		kjob_for_each_lane(lane, queue) {
			unsigned long added =
				READ_ONCE(lane->ring.tail) + READ_ONCE(lane->nr_added);
			unsigned long claimed =
				READ_ONCE(lane->ring.head) + READ_ONCE(lane->nr_removed);

			if (!first_poll && (long)(lane->nr_polled - claimed) > 0 &&
			    (READ_ONCE(*lane->nonempty_word) & lane->nonempty_bit))
				return false;
			active |= added != lane->nr_polled;
			lane->nr_polled = added;
		}
	}
	return active && !kjob_has_any_id(pool, pool->forking);
}

/* For a worker that is already idle. A producer can still wake it for its own queue. */
static void kjob_throttle_stealing(struct kjob_worker *worker)
{
	struct kjob_pool *pool = worker->exec.pool;

	if (xchg(&pool->steal_throttled, true))
		return;

	for (int nr_polls = 0;
	     nr_polls < KJOB_THROTTLE_POLLS && kjob_are_queues_draining(pool, !nr_polls);
	     nr_polls++) {
		ktime_t interval = KJOB_THROTTLE_INTERVAL_NS;

		/* The throttle expires, in case this worker does not get the CPU back. */
		WRITE_ONCE(pool->throttle_expires, jiffies + 2);
		set_current_state(TASK_IDLE);
		if (READ_ONCE(worker->wake_queue) ||
		    schedule_hrtimeout(&interval, HRTIMER_MODE_REL))
			break;
	}
	__set_current_state(TASK_RUNNING);
	worker->steals_too_short = false;
	/*
	 * Worker barrier: orders the store of pool->steal_throttled before the loads of the
	 * queues.
	 */
	xchg(&pool->steal_throttled, false);
}

/*
 * Going idle
 */

/*
 * Poll briefly for work, if the last idle period was short and this CPU has no other runnable
 * task. Producers wake no worker during the poll, so preemption is disabled. Returns true if
 * there is work.
 */
bool kjob_spin_for_work(struct kjob_worker *worker)
{
	struct kjob_pool *pool = worker->exec.pool;
	bool found = false;

	if (!worker->spin || worker->steals_too_short || num_online_cpus() == 1 ||
	    !single_task_running() || kjob_get_worker_deficit(pool) < 0)
		return false;

	guard(preempt)();
	if (atomic_inc_return(&pool->nr_spinning) <= DIV_ROUND_UP(pool->nr_queues, 4))
		found = kjob_poll_until(kjob_has_work(pool), KJOB_SPIN_NS);
	/* Worker barrier: orders the store of pool->nr_spinning before the loads of the queues. */
	atomic_dec_return(&pool->nr_spinning);
	if (need_resched())
		kjob_wake_worker_if_needed(pool);
	return found;
}

static bool kjob_should_leave_idle(struct kjob_worker *worker, struct kjob_pool *pool)
{
	return (kjob_get_worker_deficit(pool) > 0 && kjob_has_work(pool)) ||
	       READ_ONCE(worker->reconfigured) || READ_ONCE(worker->must_exit);
}

/*
 * Returns the jiffies left of the keep-alive. It counts from the last job, so a wakeup that
 * finds no job does not restart it.
 */
static long kjob_get_idle_timeout(struct kjob_worker *worker, struct kjob_pool *pool)
{
	unsigned long keepalive, elapsed;

	if (!worker->keepalive_running) {
		worker->keepalive_running = true;
		worker->idle_since = jiffies;
	}
	if (!kjob_may_time_out(worker))
		return MAX_SCHEDULE_TIMEOUT;

	keepalive = msecs_to_jiffies(READ_ONCE(pool->config.keepalive_ms));
	elapsed = jiffies - worker->idle_since;
	return elapsed < keepalive ? keepalive - elapsed : 1;
}

/* Returns false if the keep-alive expired. */
static bool kjob_sleep_idle(struct kjob_worker *worker, struct kjob_pool *pool)
{
	long timeout = kjob_get_idle_timeout(worker, pool);

	for (;;) {
		set_current_state(TASK_IDLE);
		/*
		 * Orders the clearing of queue->waking after its setting. Pairs with the
		 * release in kjob_wake_worker().
		 */
		if (smp_load_acquire(&worker->wake_queue)) {
			timeout = 1;
			break;
		}
		if (!timeout || kjob_should_leave_idle(worker, pool)) {
			if (kjob_claim_idle_worker(pool, worker->tag.id))
				break;
			/* Another thread cleared the idle bit, and is about to set wake_queue. */
			timeout = MAX_SCHEDULE_TIMEOUT;
		}
		timeout = schedule_timeout(timeout);
	}
	__set_current_state(TASK_RUNNING);
	/* A worker that cannot retire now tries again after another keep-alive. */
	if (!timeout)
		worker->keepalive_running = false;
	return timeout;
}

/* Go idle, and sleep until there is work. Returns false if the keep-alive expired. */
bool kjob_enter_idle(struct kjob_worker *worker)
{
	struct kjob_pool *pool = worker->exec.pool;
	u64 start = local_clock();
	bool woken;

	/* The next job is most likely on the home queue. The search cleared the other levels. */
	scoped_guard(preempt)
		kjob_clear_empty_lanes(pool, KJOB_PRIO_NORMAL, worker->home);
	set_bit(worker->tag.id, pool->idle);
	/*
	 * Worker barrier: orders the stores of pool->idle and pool->nr_runnable before the
	 * loads of the queues. Also orders cpu->released before the load of pool->state, which
	 * pairs with kjob_begin_shutdown().
	 */
	atomic_dec_return(&pool->nr_runnable);
	kjob_check_drained(pool);

	kjob_trace_worker(worker, KJOB_CHANGE_IDLE);
	if (worker->steals_too_short)
		kjob_throttle_stealing(worker);
	woken = kjob_sleep_idle(worker, pool);
	kjob_trace_worker(worker, KJOB_CHANGE_WOKEN);
	worker->spin = local_clock() - start < KJOB_SHORT_IDLE_NS;
	kjob_rebind_self(worker);
	if (need_resched())
		cond_resched();
	return woken;
}

/*
 * Blocked workers
 *
 * Preempt notifiers detect a worker that sleeps inside a job, so that another can replace it.
 * A managed block, from kjob_block_begin() to kjob_block_end(), reports the same explicitly.
 */

#ifndef CONFIG_PREEMPT_NOTIFIERS
#error "kjob needs CONFIG_PREEMPT_NOTIFIERS, which CONFIG_KVM selects"
#endif

/* Maintained by the preempt notifiers, which is cheaper than a lookup in the kthread data. */
DEFINE_PER_CPU(struct __kjob_worker_tag *, __kjob_running_worker);
EXPORT_PER_CPU_SYMBOL_GPL(__kjob_running_worker);

static void kjob_count_blocked(struct kjob_worker *worker)
{
	struct kjob_pool *pool = worker->exec.pool;

	kjob_trace_worker(worker, KJOB_CHANGE_BLOCKED);
	atomic_inc(&pool->nr_blocked);
	/*
	 * Worker barrier: orders the stores of pool->nr_blocked and pool->nr_runnable before
	 * the caller's loads of the queues.
	 */
	atomic_dec_return(&pool->nr_runnable);
}

static void kjob_count_unblocked(struct kjob_worker *worker)
{
	struct kjob_pool *pool = worker->exec.pool;

	kjob_trace_worker(worker, KJOB_CHANGE_UNBLOCKED);
	atomic_inc(&pool->nr_runnable);
	atomic_dec(&pool->nr_blocked);
}

/* Whether kjob_wake_worker() could have any effect. Avoids a useless irq_work. */
static bool kjob_can_replace_worker(struct kjob_pool *pool)
{
	return kjob_get_worker_deficit(pool) > 0 &&
	       (kjob_has_idle_worker(pool) || READ_ONCE(pool->helpers_waiting) ||
		(READ_ONCE(pool->config.growth) == KJOB_GROW_WHEN_BLOCKED &&
		 READ_ONCE(pool->nr_workers) < READ_ONCE(pool->config.max_workers))) &&
	       kjob_has_work(pool);
}

/* Called with the runqueue locked, so any wakeup is deferred to an irq_work. */
static void kjob_sched_out(struct preempt_notifier *notifier, struct task_struct *next)
{
	struct kjob_worker *worker = container_of(notifier, struct kjob_worker, notifier);
	struct kjob_queue *wake_queue = READ_ONCE(worker->wake_queue);
	struct kjob_pool *pool = worker->exec.pool;

	__this_cpu_write(__kjob_running_worker, NULL);
	kjob_add_count(&pool->cpu->count.context_switches, 1);
	/* After kjob_yield_cpu() to a real-time thread, this worker may not run for a long time. */
	if (wake_queue && rt_prio(next->prio))
		WRITE_ONCE(wake_queue->waking, false);

	/* On PREEMPT_RT, a wait for a spinlock_t is a sleep, but as brief as a spin elsewhere. */
	if (!worker->exec.job || worker->managed_block_depth || task_is_runnable(current) ||
	    (READ_ONCE(current->__state) & TASK_RTLOCK_WAIT))
		return;

	worker->asleep = true;
	kjob_count_blocked(worker);
	if (kjob_can_replace_worker(pool))
		irq_work_queue(&pool->replace_work);
}

static void kjob_sched_in(struct preempt_notifier *notifier, int cpu)
{
	struct kjob_worker *worker = container_of(notifier, struct kjob_worker, notifier);

	__this_cpu_write(__kjob_running_worker, &worker->tag);
	if (worker->asleep) {
		worker->asleep = false;
		kjob_count_unblocked(worker);
	}
}

static void kjob_replace_blocked_worker(struct irq_work *work)
{
	kjob_wake_worker_if_needed(container_of(work, struct kjob_pool, replace_work));
}

void kjob_block_init(struct kjob_pool *pool)
{
	pool->replace_work = IRQ_WORK_INIT_HARD(kjob_replace_blocked_worker);
}

void kjob_register_preempt_notifier(struct kjob_worker *worker)
{
	static struct preempt_ops ops = {
		.sched_in = kjob_sched_in,
		.sched_out = kjob_sched_out,
	};

	preempt_notifier_init(&worker->notifier, &ops);
	guard(preempt)();
	preempt_notifier_register(&worker->notifier);
	__this_cpu_write(__kjob_running_worker, &worker->tag);
}

void kjob_unregister_preempt_notifier(struct kjob_worker *worker)
{
	guard(preempt)();
	preempt_notifier_unregister(&worker->notifier);
	__this_cpu_write(__kjob_running_worker, NULL);
}

/* Returns the new depth. A snapshot or kjob_sched_out() may read it concurrently. */
static unsigned int kjob_adjust_block_depth(struct kjob_worker *worker, int change)
{
	WRITE_ONCE(worker->managed_block_depth, worker->managed_block_depth + change);
	return worker->managed_block_depth;
}

/**
 * kjob_block_begin - declare that the calling job is about to block
 *
 * Until kjob_block_end() or the end of the job, its worker counts as blocked, even if it
 * polls. If jobs are ready meanwhile, the pool adds a worker under either growth rule, up to
 * its maximum. Calls nest, and do nothing on a thread that is not a worker.
 *
 * Context: Process context.
 */
void kjob_block_begin(void)
{
	struct kjob_worker *worker = kjob_get_current_worker();

	if (!worker || kjob_adjust_block_depth(worker, 1) > 1)
		return;
	atomic_inc(&worker->exec.pool->nr_managed_blocks);
	kjob_count_blocked(worker);
	kjob_wake_worker_if_needed(worker->exec.pool);
	kjob_check_drained(worker->exec.pool);
}
EXPORT_SYMBOL_GPL(kjob_block_begin);

/**
 * kjob_block_end - end the section that kjob_block_begin() began
 *
 * Context: Process context.
 */
void kjob_block_end(void)
{
	struct kjob_worker *worker = kjob_get_current_worker();

	if (!worker || !worker->managed_block_depth || kjob_adjust_block_depth(worker, -1))
		return;
	/*
	 * Orders the store of pool->nr_managed_blocks before the load of
	 * pool->nr_compensating. Pairs with the barrier in kjob_grow_for_work().
	 */
	atomic_dec_return(&worker->exec.pool->nr_managed_blocks);
	kjob_release_compensation(worker->exec.pool);
	kjob_count_unblocked(worker);
}
EXPORT_SYMBOL_GPL(kjob_block_end);
