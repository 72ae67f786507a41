/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Job classes and parking: the interface through which fork/, task/ and work/ extend the core.
 *
 * Wherever the core would enqueue, run or complete a plain job, it calls a method of a class
 * job instead. The method then owns the job. It gives the job up through kjob_park(),
 * kjob_enqueue_task(), kjob_hand_off() or kjob_defer(), or completes it with
 * kjob_complete_job().
 */
#ifndef KJOB_CORE_PARK_H
#define KJOB_CORE_PARK_H

#include <linux/freezer.h>

#include "cancel.h"
#include "submit.h"
#include "worker.h"

void kjob_park_init(struct kjob_pool *pool);
bool kjob_park(struct kjob *job);
void kjob_set_resumed(struct kjob_queue *queue, struct kjob *job);
void kjob_enqueue_task(struct kjob *job);
bool kjob_must_queue(struct kjob_worker *worker, struct kjob *job);
void kjob_defer(struct kjob *job);
bool kjob_drop_job(struct kjob_pool *pool, struct kjob *job);
unsigned int kjob_drop_parked(struct kjob_queue *queue, bool drop_on_shutdown);
void kjob_request_orphan_scan(struct kjob_pool *pool);

/* kjob_cancel() for a task, by a caller that holds a lock which the task's completion takes. */
static inline void kjob_abort_async(struct kjob *job, enum kjob_stop_request request)
{
	if (kjob_stop_and_claim(job, request, false))
		kjob_defer(job);
}

/* The queue's lock keeps a parked task without an owner until kjob_unlock_parked(). */
static inline bool kjob_lock_parked(struct kjob *job) __acquires(kjob_parked)
{
	struct kjob_queue *queue = kjob_get_queue(job);

	raw_spin_lock(&queue->lock);
	return kjob_is_on_list(queue, job, KJOB_PARKED);
}

static inline void kjob_unlock_parked(struct kjob *job) __releases(kjob_parked)
{
	raw_spin_unlock(&kjob_get_queue(job)->lock);
}

/*
 * The following functions are for the owner of a task.
 */

static inline unsigned int kjob_get_home_cpu(const struct kjob *job)
{
	return kjob_get_queue(job)->cpu;
}

/* The value for kjob_complete_job() and kjob_count_finished(). */
static inline int kjob_get_accounting(const struct kjob *job)
{
	return atomic_read(&job->state) & (KJOB_NO_SLOT | KJOB_COLOR);
}

static inline bool kjob_is_inline(const struct kjob *job)
{
	return atomic_read(&job->state) & KJOB_INLINE;
}

static inline void kjob_update_traits(struct kjob *job, enum kjob_task_traits clear,
				      enum kjob_task_traits set)
{
	WRITE_ONCE(kjob_get_extension(job)->flags, (kjob_get_extension(job)->flags & ~clear) | set);
}

/* Whether a stop request keeps the task's next function from being called. */
static inline bool kjob_must_not_start(struct kjob *job)
{
	enum kjob_stop_request requests = kjob_get_stop_requests(job);

	return unlikely(requests) &&
	       (requests != KJOB_STOP || (kjob_get_extension(job)->flags & KJOB_STARTED));
}

static inline void kjob_request_stop(struct kjob *job, enum kjob_stop_request request)
{
	kjob_update_state(job, 0, request);
}

/* Forget a kjob_unpark() that found @job unparked. A full barrier if there was one. */
static inline void kjob_clear_resumed(struct kjob *job)
{
	kjob_update_state(job, KJOB_RESUMED, 0);
}

/* Start another attempt: withdraw the last one's timeout, and its effect on the thread. */
static inline void kjob_clear_expired(struct kjob_exec *exec, struct kjob *job)
{
	kjob_update_state(job, KJOB_EXPIRED | KJOB_RESUMED, 0);
	if (exec && READ_ONCE(exec->signalled))
		kjob_reset_signal(exec);
}

/* Call before giving up or completing a job that @exec has run. */
static inline void kjob_exec_release_job(struct kjob_exec *exec)
{
	WRITE_ONCE(exec->job, NULL);
}

/* Add @change, 1 or -1, to the tasks that count as waiting although they have an owner. */
static inline void kjob_count_held(struct kjob *job, int change)
{
	atomic_add(change, &kjob_get_queue(job)->nr_held);
}

/* Count a run of a repeating task as a job of its own, which shares the task's slot. */
static inline void kjob_count_run(struct kjob *job, struct kjob_status status)
{
	kjob_add_count(&kjob_get_pool(job)->cpu->count.accepted, 1);
	/* Store count.accepted before count.outcomes. Pairs with kjob_read_counters(). */
	smp_wmb();
	kjob_count_outcome(kjob_get_pool(job), job, KJOB_NO_SLOT, status);
}

/*
 * Observers. A task that has been observed since its last completion becomes idle only through
 * kjob_set_observed_idle(), which its class calls under the lock that the observers hold.
 */

/* Returns whether @job is active. A full barrier. */
static inline bool kjob_observe(struct kjob *job)
{
	return kjob_is_active(atomic_fetch_or(KJOB_OBSERVED, &job->state));
}

static inline bool kjob_is_observed(const struct kjob *job)
{
	return atomic_read(&job->state) & KJOB_OBSERVED;
}

/* The task's dependents may submit as soon as they start. */
static __always_inline void kjob_set_observed_idle(struct kjob *job, unsigned int bits)
{
	struct kjob_pool *pool = kjob_get_pool(job);

	kjob_set_idle(job, bits);
	kjob_clear_full(pool);
}

static __always_inline bool kjob_set_idle_unless_observed(struct kjob *job, unsigned int bits)
{
	return kjob_try_set_idle(job, bits, KJOB_OBSERVED);
}

/* For any thread. The result may be stale. */
static inline enum kjob_state kjob_read_state(const struct kjob *job)
{
	return kjob_get_state(atomic_read(&job->state));
}

static inline bool kjob_is_parked(const struct kjob *job)
{
	return READ_ONCE(job->where) & KJOB_PARKED;
}

static inline bool kjob_is_busy(const struct kjob *job)
{
	return atomic_read(&job->state) & KJOB_BUSY;
}

/* Whether a shutdown drops a task with @traits, instead of letting it wait. */
static __always_inline bool kjob_is_dropped(const struct kjob_pool *pool,
					    enum kjob_task_traits traits)
{
	enum kjob_pool_state state = READ_ONCE(pool->state);

	return unlikely(state != KJOB_POOL_RUNNING) &&
	       (state >= KJOB_POOL_STOP || (traits & KJOB_DROP_ON_SHUTDOWN));
}

/*
 * End the wait of @job. Returns true if the caller has claimed it. The caller has interrupts
 * disabled, and holds a lock that the task's completion takes.
 */
static __always_inline bool kjob_unpark(struct kjob *job)
{
	struct kjob_queue *queue = kjob_get_queue(job);

	lockdep_assert_irqs_disabled();
	guard(raw_spinlock)(&queue->lock);
	if (kjob_is_dropped(queue->pool, READ_ONCE(kjob_get_extension(job)->flags)))
		return false;
	if (unlikely(!kjob_is_on_list(queue, job, KJOB_PARKED))) {
		kjob_set_resumed(queue, job);
		return false;
	}
	kjob_parked_del(queue, job);
	return true;
}

/*
 * An alternative to kjob_enqueue_task(): if the caller is a worker of the task's pool and is
 * completing a job, it runs @job next, while the caches are warm. Each hand-off counts against
 * worker->local_budget, so a long chain yields to queued jobs. Returns true if so.
 */
static __always_inline bool kjob_hand_off(struct kjob *job)
{
	struct kjob_worker *worker = kjob_get_current_worker();
	struct kjob_pool *pool = kjob_get_pool(job);
	unsigned int needs_slowpath;

	if (!worker || worker->exec.pool != pool || worker->exec.job || !worker->accepts_hand_off ||
	    need_resched() || freezing(current))
		return false;
	/* Combine the conditions, so that the common case takes one branch. */
	needs_slowpath = (worker->local_budget <= 1) | (READ_ONCE(pool->config.max_workers) == 1) |
			 (atomic_read(&pool->slowpath_flags) &
			  (KJOB_SLOWPATH_LEVEL(KJOB_PRIO_HIGH) | KJOB_SLOWPATH_STOP)) |
			 (atomic_read(&job->state) & KJOB_PRIORITY);
	if (unlikely(needs_slowpath) && kjob_must_queue(worker, job))
		return false;

	worker->next = job;
	worker->accepts_hand_off = false;
	if (!--worker->local_budget) {
		worker->local_budget = KJOB_LOCAL_BUDGET;
		worker->next_queue++;
	}
	return true;
}

/*
 * Put a task that kjob_submit_fast() has accepted in the ring, unless it has a stop request or
 * a waiter needs it. Returns false if the caller must then call kjob_enqueue_task(). A later
 * request may miss the task, as it may a plain job, unless made under a lock that is held here.
 */
static __always_inline bool kjob_put_submitted(struct kjob_ring_cursor *cursor, struct kjob *job)
{
	bool is_plain =
		!(kjob_get_stop_requests(job) | READ_ONCE(kjob_get_extension(job)->search_id));

	if (likely(is_plain))
		kjob_put_job(cursor, job, kjob_get_extension(job)->flags);
	else
		kjob_ring_put(cursor, NULL);
	return is_plain;
}

#endif /* KJOB_CORE_PARK_H */
