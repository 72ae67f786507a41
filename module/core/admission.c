// SPDX-License-Identifier: GPL-2.0-only
/*
 * Admission: the pool-wide bound on accepted jobs.
 *
 * A pool has capacity + nr_workers slots, and a job holds one from acceptance to completion.
 * Forks share their root's slot, and a job with KJOB_NO_SLOT has none.
 * Slots are granted in batches to the lanes' caches (see ring.h) and released to per-CPU
 * counters, so the fast path writes no pool-wide data:
 *
 *	free slots = kjob_get_nr_slots() - (pool->granted - sum of cpu->released)
 *
 * A submit takes pool->lock only when its cache is empty. Before the first rejection, it
 * empties all caches and sums the counters. No cache is refilled without pool->lock and the
 * counters only increase, so a rejection means that no slot was free when the sum began.
 * It then sets KJOB_SLOWPATH_FULL, which further rejections read and the next release clears.
 *
 * While any submitter is blocked, the caches stay empty, so that no later submit overtakes it.
 * A reservation holds slots before the jobs that will use them exist.
 */
#include <linux/sched/signal.h>

#include "admission.h"
#include "manager.h"
#include "wakeup.h"

#define KJOB_SLOT_BATCH 256L

struct kjob_blocked_submitter {
	struct list_head node;
	struct task_struct *task;
	struct kjob_queue *queue;
	struct kjob *job;
	int status; /* -EINPROGRESS while on the list */
};

/* A lower bound on the free slots. Negative if the pool has shrunk below its load. */
static long kjob_get_known_free_slots(const struct kjob_pool *pool)
{
	return (long)kjob_get_nr_slots(pool) - (long)(pool->granted - pool->released);
}

void kjob_uncache_slots(struct kjob_pool *pool)
{
	struct kjob_queue *queue;

	lockdep_assert_held(&pool->lock);
	if (!pool->has_cached_slots)
		return;
	pool->has_cached_slots = false;
	kjob_for_each_queue(queue, pool)
		for (unsigned int level = 0; level < KJOB_NR_PRIORITIES; level++)
			pool->granted -= kjob_ring_uncache_slots(&queue->lanes[level].ring);
}

unsigned long kjob_count_used_slots(struct kjob_pool *pool)
{
	kjob_uncache_slots(pool);
	pool->released = kjob_sum(&pool->cpu->released);
	return pool->granted - pool->released;
}

/* Returns a lower bound on the free slots, which is exact if it is less than @min_count. */
long kjob_count_free_slots(struct kjob_pool *pool, long min_count)
{
	lockdep_assert_held(&pool->lock);
	if (kjob_get_known_free_slots(pool) < min_count + KJOB_SLOT_BATCH)
		pool->released = kjob_sum(&pool->cpu->released);
	if (kjob_get_known_free_slots(pool) < min_count)
		kjob_count_used_slots(pool);
	return kjob_get_known_free_slots(pool);
}

/*
 * Set KJOB_SLOWPATH_FULL unless a slot has been released since the last sum. The caches are
 * empty. A release that the sum misses sees KJOB_SLOWPATH_COUNTING, and clears both flags.
 */
static void kjob_confirm_full(struct kjob_pool *pool)
{
	/* Orders the flag before the loads of cpu->released. Pairs with kjob_clear_full(). */
	int flags = atomic_fetch_or(KJOB_SLOWPATH_COUNTING, &pool->slowpath_flags);

	if (kjob_sum(&pool->cpu->released) != pool->released)
		return;
	flags |= KJOB_SLOWPATH_COUNTING;
	while ((flags & KJOB_SLOWPATH_COUNTING) &&
	       !atomic_try_cmpxchg(&pool->slowpath_flags, &flags, flags | KJOB_SLOWPATH_FULL))
		;
}

static bool kjob_try_grant_slot(struct kjob_pool *pool)
{
	long free = kjob_count_free_slots(pool, 1);

	if (free < 0 || (!free && !kjob_grow_when_full(pool)))
		return false;
	pool->granted++;
	return true;
}

/* Returns the submitter's thread, which the caller must wake in the same RCU read-side section. */
static struct task_struct *kjob_remove_blocked_submitter(struct kjob_pool *pool,
							 struct kjob_blocked_submitter *submitter,
							 int status)
{
	struct task_struct *task = submitter->task;

	list_del(&submitter->node);
	WRITE_ONCE(pool->nr_blocked_submitters, pool->nr_blocked_submitters - 1);
	if (!pool->nr_blocked_submitters)
		kjob_set_slowpath_flag(pool, KJOB_SLOWPATH_BLOCKED_SUBMITTERS, false);
	/* Orders the enqueue before @status. Pairs with the acquire in kjob_is_admitted(). */
	smp_store_release(&submitter->status, status);
	return task;
}

/*
 * Admit the oldest blocked submitter, if a slot is free. Its job is enqueued here, because
 * woken submitters could run in any order.
 */
static bool kjob_admit_first_blocked(struct kjob_pool *pool)
{
	struct kjob_blocked_submitter *submitter;
	struct kjob_lane *lane = NULL;
	struct kjob_queue *queue;
	struct task_struct *task;

	guard(preempt)();
	scoped_guard(raw_spinlock_irqsave, &pool->lock) {
		if (!pool->nr_blocked_submitters || !kjob_try_grant_slot(pool))
			return false;
		submitter = list_first_entry(&pool->blocked_submitters,
					     struct kjob_blocked_submitter, node);
		queue = submitter->queue;
		kjob_accept_job(queue, submitter->job, kjob_count_begun(pool, 1),
				kjob_is_task(submitter->job));
		/* A task's submitter launches it. */
		if (!kjob_is_task(submitter->job)) {
			guard(raw_spinlock)(&queue->lock);
			lane = kjob_queue_add(queue, submitter->job);
		}
		task = kjob_remove_blocked_submitter(pool, submitter, 0);
	}
	/* Wake outside pool->lock, because waking another CPU takes far longer than the rest. */
	wake_up_process(task);
	if (lane)
		kjob_notify_lane(pool, lane);
	return true;
}

void kjob_admit_blocked_submitters(struct kjob_pool *pool)
{
	while (kjob_admit_first_blocked(pool) && READ_ONCE(pool->nr_blocked_submitters))
		;
}

void kjob_reject_blocked_submitters(struct kjob_pool *pool)
{
	struct kjob_blocked_submitter *submitter, *next;

	lockdep_assert_held(&pool->lock);
	list_for_each_entry_safe(submitter, next, &pool->blocked_submitters, node)
		wake_up_process(kjob_remove_blocked_submitter(pool, submitter, -ESHUTDOWN));
}

/* Returns 0 if a new submit may take a slot. Blocked submitters have precedence. */
static int kjob_check_admission(const struct kjob_pool *pool)
{
	if (pool->state != KJOB_POOL_RUNNING)
		return -ESHUTDOWN;
	return pool->nr_blocked_submitters ? -EAGAIN : 0;
}

/* The slow path of kjob_acquire_slot(): take one slot, and cache a batch in @lane. */
int kjob_refill_slot_cache(struct kjob_pool *pool, struct kjob_lane *lane)
{
	long batch;
	int err;

	/* A thread that released a slot may not have admitted the blocked submitters yet. */
	kjob_maybe_admit_blocked(pool);

	scoped_guard(raw_spinlock_irqsave, &pool->lock) {
		err = kjob_check_admission(pool);
		if (err == -ESHUTDOWN)
			return err;
		if (!err && kjob_try_grant_slot(pool)) {
			batch = DIV_ROUND_UP(kjob_get_known_free_slots(pool),
					     (long)pool->nr_queues);
			batch = min(batch, KJOB_SLOT_BATCH);
			pool->granted += batch;
			pool->has_cached_slots |= !!batch;
			kjob_ring_cache_slots(&lane->ring, batch);
			return 0;
		}
		if (!pool->has_cached_slots && kjob_get_known_free_slots(pool) <= 0)
			kjob_confirm_full(pool);
	}
	/* The worker that was woken for this queue may be waiting for this CPU. */
	kjob_wake_worker_if_needed(pool);
	return -EAGAIN;
}

/* Take @n slots for a reservation, or none. Returns 0, -EAGAIN or -ESHUTDOWN. */
int kjob_acquire_slots(struct kjob_pool *pool, unsigned int n)
{
	int err;

	kjob_maybe_admit_blocked(pool);

	guard(raw_spinlock_irqsave)(&pool->lock);
	err = kjob_check_admission(pool);
	if (err)
		return err;
	if (n > kjob_get_nr_slots(pool) || kjob_count_free_slots(pool, n) < (long)n)
		return -EAGAIN;
	pool->granted += n;
	atomic_add(n, &pool->reserved);
	return 0;
}

/* Release @n slots that no job used. */
void kjob_release_slots(struct kjob_pool *pool, unsigned int n)
{
	guard(rcu)();
	this_cpu_add(pool->cpu->released, n);
	/*
	 * Orders the store of cpu->released before the loads of the pool's fields. Pairs with
	 * kjob_confirm_full(), kjob_wait_for_admission() and kjob_begin_shutdown().
	 */
	smp_mb();
	kjob_clear_full(pool);
	kjob_maybe_admit_blocked(pool);
	kjob_check_drained(pool);
}

static bool kjob_is_admitted(const struct kjob_blocked_submitter *submitter)
{
	/*
	 * Orders later loads of the job after @status. Pairs with
	 * kjob_remove_blocked_submitter().
	 */
	return smp_load_acquire(&submitter->status) != -EINPROGRESS;
}

/* Sleep until @submitter leaves the list. Returns the remainder of @timeout, in jiffies. */
static long kjob_wait_for_admission(struct kjob_pool *pool,
				    struct kjob_blocked_submitter *submitter,
				    unsigned int sleep_state, long timeout)
{
	/*
	 * Orders the stores of pool->nr_blocked_submitters and pool->slowpath_flags before the
	 * loads of cpu->released. Pairs with the barriers in kjob_count_finished() and
	 * kjob_release_slots(), and with a worker's next claim.
	 */
	smp_mb();
	kjob_admit_blocked_submitters(pool);

	for (;;) {
		set_current_state(sleep_state);
		if (kjob_is_admitted(submitter) || timeout <= 0 ||
		    signal_pending_state(sleep_state, current))
			break;
		timeout = schedule_timeout(timeout);
	}
	__set_current_state(TASK_RUNNING);
	return timeout;
}

/*
 * Sleep until the KJOB_BLOCKED @job has been given a slot and enqueued, for at most
 * @timeout jiffies. Returns 0, -ETIMEDOUT, -EINTR or -ESHUTDOWN.
 *
 * Waking a submitter for each slot would cost two context switches per job. For the first
 * jiffy, workers therefore check for blocked submitters only once per KJOB_LOCAL_BUDGET jobs,
 * or when they run out of jobs. After that, or at once for a high-priority job, the submitter
 * sets KJOB_SLOWPATH_BLOCKED_SUBMITTERS, and workers check after every job.
 */
int kjob_acquire_slot_blocking(struct kjob_pool *pool, struct kjob *job, unsigned int sleep_state,
			       long timeout)
{
	struct kjob_blocked_submitter submitter = {
		.task = current,
		.queue = kjob_get_local_queue(pool),
		.job = job,
		.status = -EINPROGRESS,
	};
	bool batch_wakeups = timeout > 0 && kjob_get_priority(job) != KJOB_PRIO_HIGH;

	scoped_guard(raw_spinlock_irqsave, &pool->lock) {
		if (pool->state != KJOB_POOL_RUNNING)
			return -ESHUTDOWN;
		list_add_tail(&submitter.node, &pool->blocked_submitters);
		WRITE_ONCE(pool->nr_blocked_submitters, pool->nr_blocked_submitters + 1);
	}

	if (batch_wakeups) {
		if (!kjob_wait_for_admission(pool, &submitter, sleep_state, 1))
			timeout -= timeout != MAX_SCHEDULE_TIMEOUT;
		if (kjob_is_admitted(&submitter))
			return submitter.status;
	}

	scoped_guard(raw_spinlock_irqsave, &pool->lock)
		kjob_set_slowpath_flag(pool, KJOB_SLOWPATH_BLOCKED_SUBMITTERS,
				       pool->nr_blocked_submitters);
	timeout = kjob_wait_for_admission(pool, &submitter, sleep_state, timeout);

	guard(raw_spinlock_irqsave)(&pool->lock);
	if (submitter.status == -EINPROGRESS)
		kjob_remove_blocked_submitter(pool, &submitter, timeout > 0 ? -EINTR : -ETIMEDOUT);
	return submitter.status;
}
