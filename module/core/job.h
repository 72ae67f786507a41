/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The private fields of struct kjob. docs/architecture.md has the table of transitions.
 *
 * job->state holds one &enum kjob_state and independent flags. job->where holds the job's queue,
 * and tells which list of that queue it is on.
 *
 * A plain job has only a function and a callback. A class job has a &struct kjob_class,
 * through which the core runs it: it is a task (KJOB_IS_TASK) or a fork (KJOB_FORKED).
 */
#ifndef KJOB_CORE_JOB_H
#define KJOB_CORE_JOB_H

#include <linux/bitfield.h>
#include <linux/kjob.h>

#include "../compat.h"

#define KJOB_STATE GENMASK(1, 0)

enum kjob_state {
	KJOB_IDLE,
	KJOB_SUBMITTING, /* a submitter owns it. Other threads write only a task's job->state */
	KJOB_BLOCKED, /* the same, but the submitter sleeps until a slot is free */
	KJOB_ACTIVE, /* accepted. The thread that claims it (see queue.h) owns it */
};

/* Preserved from one submit to the next. */
#define KJOB_DETACHED __KJOB_DETACHED
#define KJOB_IS_TASK __KJOB_IS_TASK
#define KJOB_PRIORITY GENMASK(5, 4)
#define KJOB_EXCLUSIVE BIT(6) /* no concurrent submitter, and no waiter */
#define KJOB_CANCELLING BIT(7) /* a thread is in kjob_cancel_sync() */
#define KJOB_STICKY \
	(KJOB_DETACHED | KJOB_IS_TASK | KJOB_PRIORITY | KJOB_EXCLUSIVE | KJOB_CANCELLING)

/* Set by the job's owner. */
#define KJOB_FORKED BIT(8) /* has a class until it completes; no slot or flush color */
#define KJOB_NO_SLOT BIT(9) /* holds no slot: a rejection policy accepted or evicted it */
#define KJOB_INLINE BIT(10) /* runs in its submitter or joiner, whose exec is job->exec */
#define KJOB_INTERRUPTIBLE BIT(11) /* with KJOB_INLINE: a handled signal also stops it */
#define KJOB_SAMPLED BIT(12) /* its latency is measured; see monitor/latency.h */
#define KJOB_COLOR GENMASK(14, 13) /* its flush color; see flush.c */
#define KJOB_OUTCOME GENMASK(18, 15)

/* Set by other threads. */
#define KJOB_WAITERS BIT(19) /* completion must wake the threads in its wait bucket */
#define KJOB_SEARCHED BIT(20) /* completion must remove the task from a search; see deadlock.c */
#define KJOB_OBSERVED BIT(21) /* completion must go through the task's class; see park.h */
#define KJOB_RESUMED BIT(22) /* kjob_unpark() came before kjob_park() */

enum kjob_stop_request {
	KJOB_STOP = BIT(23), /* from a cancel, a scope or a race */
	KJOB_EXPIRED = BIT(24), /* from a timeout; a retry withdraws it */
	/* With KJOB_STOP. Without it, a cancel that lost the claim lets the function be called. */
	KJOB_NO_START = BIT(25),
	KJOB_STOP_REQUESTS = KJOB_STOP | KJOB_EXPIRED | KJOB_NO_START,
};

/* A submit fails with -EBUSY if any of these bits is set. */
#define KJOB_BUSY (KJOB_STATE | KJOB_CANCELLING)

/* &kjob_extension.flags: how the core treats a task. Only the task's owner writes them. */
enum kjob_task_traits {
	KJOB_STARTED = BIT(0), /* has run, and is parked before it resumes or retries */
	KJOB_NO_EVICT = BIT(1), /* exempt from discard-oldest */
	KJOB_DROP_ON_SHUTDOWN = BIT(2), /* while parked, even a graceful shutdown drops it */
	KJOB_FLUSH_EXEMPT = BIT(3), /* while parked, no flush waits for it */
	KJOB_MUST_DROP = BIT(4), /* a shutdown has passed it to pool->deferred_work */
};

struct kjob_status {
	long result;
	enum kjob_outcome outcome;
};

#define KJOB_STATUS_CANCELLED ((struct kjob_status){ -ECANCELED, KJOB_CANCELLED })
#define KJOB_STATUS_DISCARDED ((struct kjob_status){ -ENOBUFS, KJOB_DISCARDED })
#define KJOB_STATUS_DROPPED ((struct kjob_status){ -ESHUTDOWN, KJOB_DROPPED })

/* job->worker from an enqueue until a worker has claimed the job and stored its id. */
#define KJOB_NO_WORKER U16_MAX

#define KJOB_NR_COLORS 4
#define KJOB_NR_PRIORITIES (KJOB_PRIO_LOW + 1)
#define KJOB_NR_OUTCOMES (KJOB_SKIPPED + 1)

/*
 * job->where is the address of the job's queue, plus one of these tags while the job is on one
 * of that queue's lists. Both are in one word, so that a reader that holds queue->lock cannot
 * see a tag set by a resubmit to another queue.
 */
#define KJOB_LISTED BIT(0)
#define KJOB_PARKED BIT(1)

struct kjob_queue;
struct kjob_search;
struct kjob_submit_params;
struct kjob_worker;

/* The result of examining one of the things that a task may be waiting for. */
enum kjob_edge {
	KJOB_EDGE_NEXT, /* call again, with the index as the method left it */
	KJOB_EDGE_END, /* the task is waiting, and has no further edge */
	KJOB_EDGE_OWNED, /* the task is not waiting */
	KJOB_EDGE_IDLE, /* the task waits for an input that is not pending */
};

/* The methods that return bool return true if the caller must call kjob_count_finished(). */
struct kjob_class {
	/* Run the claimed job. */
	bool (*run)(struct kjob_exec *exec, struct kjob *job);
	/* Complete the claimed job without running it. */
	bool (*abort)(struct kjob *job, struct kjob_status status, bool may_sleep);
	/* Another thread runs the fork @job. Claim one of its descendants, for @helper to run. */
	struct kjob *(*claim_part)(struct kjob_worker *helper, struct kjob *job);

	/* The other methods are only for tasks. */

	/* kjob_submit_slow(), or a faster equivalent. */
	int (*submit)(struct kjob_pool *pool, struct kjob *job,
		      const struct kjob_submit_params *params);
	/* Whether the task that is being submitted must not be accepted without a slot. */
	bool (*needs_slot)(struct kjob *job);
	/* Whether it could start at once, in its submitter. Optional. */
	bool (*is_ready)(struct kjob *job);
	/* A policy has accepted the task, and will call @run or @abort next. */
	void (*prepare)(struct kjob *job);
	/* The task has been accepted with a slot: enqueue or park it. Any context. */
	void (*launch)(struct kjob *job);
	/* Continue after kjob_defer(), if there is no stop request. May sleep. */
	bool (*resume)(struct kjob *job);
	/* kjob_search_push() for what edge *@index leads to. Under kjob_search_lock. */
	enum kjob_edge (*push_edge)(struct kjob_search *search, struct kjob *job,
				    unsigned int *index);
	/* Check whether input *@index of a parked task is pending. Under its queue's lock. */
	enum kjob_edge (*check_input)(struct kjob *job, unsigned int *index);
};

static inline struct kjob_queue *kjob_get_queue(const struct kjob *job)
{
	return (struct kjob_queue *)(READ_ONCE(job->where) & ~(KJOB_LISTED | KJOB_PARKED));
}

static inline enum kjob_state kjob_get_state(int state)
{
	return state & KJOB_STATE;
}

static inline bool kjob_is_active(int state)
{
	return kjob_get_state(state) == KJOB_ACTIVE;
}

static inline bool kjob_is_task(const struct kjob *job)
{
	return atomic_read(&job->state) & KJOB_IS_TASK;
}

static inline bool kjob_is_fork(const struct kjob *job)
{
	return atomic_read(&job->state) & KJOB_FORKED;
}

static inline enum kjob_stop_request kjob_get_stop_requests(const struct kjob *job)
{
	return atomic_read(&job->state) & KJOB_STOP_REQUESTS;
}

/* @job may be NULL. */
static inline bool kjob_has_stop_request(const struct kjob *job)
{
	return job && kjob_get_stop_requests(job);
}

/*
 * Returns the queue of an active job, otherwise NULL, and stores job->state in @state. Call
 * under RCU. The result is also NULL if the job's callback clears job->where between the two
 * loads, by initializing the job.
 */
static inline struct kjob_queue *kjob_get_active_queue(const struct kjob *job, int *state)
{
	/*
	 * Orders the load of job->state before that of job->where. Pairs with the releases in
	 * kjob_set_active() and kjob_push_fork().
	 */
	*state = atomic_read_acquire(&job->state);
	return kjob_is_active(*state) ? kjob_get_queue(job) : NULL;
}

/* Only for a job with KJOB_IS_TASK. */
static inline struct kjob_extension *kjob_get_extension(struct kjob *job)
{
	return (struct kjob_extension *)(job + 1);
}

/* Returns 0 unless @job is a task. */
static inline enum kjob_task_traits kjob_get_traits(struct kjob *job)
{
	return kjob_is_task(job) ? kjob_get_extension(job)->flags : 0;
}

static inline enum kjob_priority kjob_get_priority(const struct kjob *job)
{
	return FIELD_GET(KJOB_PRIORITY, atomic_read(&job->state));
}

/* Atomically clear and set bits of job->state. A change is a full barrier. */
static inline void kjob_update_state(struct kjob *job, unsigned int clear, unsigned int set)
{
	int state = atomic_read(&job->state);

	while (((state & ~clear) | set) != state &&
	       !atomic_try_cmpxchg(&job->state, &state, (state & ~clear) | set))
		;
}

static __always_inline int kjob_read_for_submit(const struct kjob *job)
{
	/* Orders this submit's accesses after the last completion. Pairs with kjob_set_idle(). */
	return atomic_read_acquire(&job->state);
}

/* Enter KJOB_SUBMITTING if @state, from kjob_read_for_submit(), is idle and still current. */
static __always_inline bool kjob_try_begin_submit(struct kjob *job, int state)
{
	if (likely(!(state & (KJOB_BUSY | KJOB_EXCLUSIVE))))
		return likely(atomic_try_cmpxchg(&job->state, &state, state | KJOB_SUBMITTING));
	if (state & KJOB_BUSY)
		return false;
	atomic_set(&job->state, state | KJOB_SUBMITTING);
	return true;
}

static inline void kjob_abort_submit(struct kjob *job)
{
	kjob_update_state(job, KJOB_STATE, KJOB_IDLE);
}

/* Misuse checks, which compile to nothing without the kernel's debug options. */

/* Call just before entering or leaving KJOB_ACTIVE, while the caller owns the job. */
#ifdef CONFIG_DEBUG_OBJECTS
void kjob_debug_activate(struct kjob *job);
void kjob_debug_deactivate(struct kjob *job);
#else
static inline void kjob_debug_activate(struct kjob *job)
{
}

static inline void kjob_debug_deactivate(struct kjob *job)
{
}
#endif

/* might_sleep() without its voluntary reschedule, which would cost each job a call. */
#ifdef CONFIG_DEBUG_ATOMIC_SLEEP
void kjob_assert_sleepable(const struct kjob *job);
#else
static inline void kjob_assert_sleepable(const struct kjob *job)
{
}
#endif

#endif /* KJOB_CORE_JOB_H */
