/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A pool's queue for one CPU. Any CPU may use any queue.
 *
 * A queue has a lane for each level: a lock-free ring, and a list under queue->lock. Jobs use
 * the ring while the list is empty, and a backlog moves from the front of the list to the ring.
 * The jobs in the ring are therefore older than those on the list. The lane of forks
 * uses only its list.
 *
 * To claim a job is to remove it from its ring, deque or list. That single step arbitrates
 * between workers, cancel, eviction, shutdown and waiters. The winner owns the job, and must
 * run or complete it.
 */
#ifndef KJOB_CORE_QUEUE_H
#define KJOB_CORE_QUEUE_H

#include <trace/events/kjob.h>

#include "../monitor/latency.h"
#include "../monitor/trace.h"
#include "flush.h"
#include "job.h"
#include "list.h"
#include "pool.h"
#include "ring.h"

struct kjob_lane {
	struct kjob_ring ring;
	struct kjob_list list; /* Q */
	unsigned long *nonempty_word; /* I: with @nonempty_bit, its bit in pool->nonempty */
	unsigned long nonempty_bit; /* I */
	struct kjob_queue *queue; /* I */
	unsigned int level; /* I */
	unsigned int nr_samples; /* A: this and the next: see monitor/latency.h */
	unsigned long sample_index;
	unsigned long nr_added; /* Q: to @list, in total */
	unsigned long nr_removed; /* Q */
	struct kjob_cursor evict_cursor; /* Q: every job up to here has KJOB_NO_EVICT */
	unsigned long nr_polled; /* jobs so far, at the last kjob_are_queues_draining() */
};

struct kjob_queue {
	struct kjob_lane lanes[KJOB_NR_LEVELS];
	struct kjob_pool *pool; /* I */
	unsigned int index; /* I: also the id of its pinned worker */
	unsigned int cpu; /* I */

	raw_spinlock_t lock ____cacheline_aligned_in_smp; /* protects the fields tagged Q */
	bool waking; /* A: a worker was woken for this queue; see wakeup.c */
	struct kjob_list execs; /* Q: see exec.h */
	unsigned int nr_external; /* Q: the @execs that are not workers */
	unsigned int nr_parked; /* Q */
	atomic_t nr_held; /* see kjob_count_held() */
	struct kjob_list parked[2]; /* Q: indexed by KJOB_DROP_ON_SHUTDOWN */

	u16 nearest[] ____cacheline_aligned_in_smp; /* I: all queue indices, by distance */
};

#define kjob_for_each_lane(lane, queue)                                                   \
	for (struct kjob_lane *__lane = (queue)->lanes, *__end = __lane + KJOB_NR_LEVELS; \
	     ((lane) = __lane) < __end; __lane++)

static __always_inline struct kjob_lane *kjob_get_lane(struct kjob_queue *queue, int state)
{
	struct kjob_lane *lane =
		&queue->lanes[state & KJOB_FORKED ? KJOB_LEVEL_FORKED :
						    FIELD_GET(KJOB_PRIORITY, state)];

	/* The compiler would otherwise repeat the multiplication at each use. */
	OPTIMIZER_HIDE_VAR(lane);
	return lane;
}

static __always_inline struct kjob_lane *kjob_get_local_lane(const struct kjob_pool *pool,
							     int state)
{
	return this_cpu_read(pool->cpu->lanes[FIELD_GET(KJOB_PRIORITY, state)]);
}

static inline struct kjob_pool *kjob_get_pool(const struct kjob *job)
{
	return kjob_get_queue(job)->pool;
}

static inline struct kjob_queue *kjob_get_local_queue(const struct kjob_pool *pool)
{
	return kjob_get_local_lane(pool, 0)->queue;
}

/* Give @n jobs the current flush color. Returns the @flags for kjob_set_active(). */
static __always_inline unsigned int kjob_count_begun(struct kjob_pool *pool, unsigned int n)
{
	unsigned int color = kjob_get_flush_color(pool);

	this_cpu_add(pool->cpu->begun[color], n);
	return KJOB_ACTIVE | FIELD_PREP(KJOB_COLOR, color);
}

/*
 * Accept a job that the caller is submitting. The caller has a slot for the job or passes
 * KJOB_NO_SLOT in @flags, and makes the job claimable afterwards.
 */
static __always_inline void kjob_set_active(struct kjob_queue *queue, struct kjob *job,
					    unsigned int flags, bool is_task)
{
	int state = atomic_read(&job->state);

	kjob_debug_activate(job);
	WRITE_ONCE(job->where, (unsigned long)queue);
	/* Both order job->where before KJOB_ACTIVE. They pair with kjob_get_active_queue(). */
	if (is_task)
		atomic_add_return(flags - (state & (KJOB_STATE | KJOB_OUTCOME)), &job->state);
	else
		/* No other thread writes job->state, so a release suffices. */
		atomic_set_release(&job->state, (state & (KJOB_STICKY | KJOB_SAMPLED)) | flags);
}

static __always_inline void kjob_accept_job(struct kjob_queue *queue, struct kjob *job,
					    unsigned int flags, bool is_task)
{
	if (trace_kjob_submit_enabled())
		kjob_trace_submit(queue->pool, job);
	kjob_add_count(&queue->pool->cpu->count.accepted, 1);
	kjob_set_active(queue, job, flags, is_task);
}

/* The number of jobs that may enter the ring: none while older jobs are on the list. */
static __always_inline long kjob_lane_get_free_entries(struct kjob_lane *lane,
						       struct kjob_ring_cursor *cursor)
{
	if (unlikely(!list_empty(&lane->list.head)))
		return 0;
	return kjob_ring_get_free_entries(&lane->ring, cursor);
}

static inline bool kjob_lane_empty(const struct kjob_lane *lane)
{
	return kjob_ring_empty(&lane->ring) && list_empty(&lane->list.head);
}

/* The tasks that have no thread and are not ready. */
static inline unsigned int kjob_count_waiting(const struct kjob_queue *queue)
{
	return READ_ONCE(queue->nr_parked) + atomic_read(&queue->nr_held);
}

/* Whether @job is on a list of @queue. @list is KJOB_LISTED or KJOB_PARKED. */
static inline bool kjob_is_on_list(struct kjob_queue *queue, const struct kjob *job,
				   unsigned long list)
{
	lockdep_assert_held(&queue->lock);
	return READ_ONCE(job->where) == ((unsigned long)queue | list);
}

static inline struct kjob_list *kjob_get_parked_list(struct kjob_queue *queue, struct kjob *job)
{
	return &queue->parked[!!(kjob_get_extension(job)->flags & KJOB_DROP_ON_SHUTDOWN)];
}

/* Claim a task that is parked on @queue. */
static inline void kjob_parked_del(struct kjob_queue *queue, struct kjob *job)
{
	lockdep_assert_held(&queue->lock);
	WRITE_ONCE(queue->nr_parked, queue->nr_parked - 1);
	if (unlikely(kjob_get_extension(job)->flags & KJOB_FLUSH_EXEMPT))
		kjob_set_flush_color(queue->pool, job, kjob_get_flush_color(queue->pool));
	kjob_list_del(kjob_get_parked_list(queue, job), &job->node);
	WRITE_ONCE(job->where, (unsigned long)queue);
}

struct kjob_queue *kjob_queue_create(struct kjob_pool *pool, unsigned int index, unsigned int cpu);
void kjob_queue_free(struct kjob_queue *queue);
struct kjob *kjob_dequeue(struct kjob_lane *lane, struct kjob **claimant);
struct kjob **kjob_find_deque_entry(struct kjob_queue *queue, struct kjob *job);
bool kjob_is_queued(struct kjob_queue *queue, struct kjob *job);
bool kjob_claim_locked(struct kjob_queue *queue, struct kjob *job, bool even_parked);

static __always_inline bool kjob_is_sample_due(const struct kjob_lane *lane, unsigned long index)
{
	return unlikely((long)(index - READ_ONCE(lane->sample_index)) >= 0);
}

/* Call just before the caller's @job becomes ready at ring index @index. */
static __always_inline void kjob_sample_job(struct kjob_lane *lane, struct kjob *job,
					    unsigned long index)
{
	if (kjob_is_sample_due(lane, index))
		kjob_begin_sample(lane, job, index);
}

static __always_inline void kjob_put_job(struct kjob_ring_cursor *cursor, struct kjob *job,
					 enum kjob_task_traits traits)
{
	WRITE_ONCE(job->index, cursor->tail);
	kjob_ring_put(cursor, (void *)job + (traits & KJOB_NO_EVICT ? KJOB_ENTRY_PINNED : 0));
}

/*
 * Make the active @job ready, and return its lane for kjob_notify_lane(). queue->lock is held
 * for the ring too, so that a cancel or shutdown either finds the job or is seen by the caller.
 */
static __always_inline struct kjob_lane *kjob_queue_add(struct kjob_queue *queue, struct kjob *job)
{
	int state = atomic_read(&job->state);
	struct kjob_lane *lane = kjob_get_lane(queue, state);
	struct kjob_ring_cursor cursor __uninitialized;

	lockdep_assert_held(&queue->lock);
	if (likely(!(state & KJOB_FORKED))) {
		WRITE_ONCE(job->worker, KJOB_NO_WORKER);
		kjob_sample_job(lane, job, READ_ONCE(lane->ring.tail));
		if (kjob_lane_get_free_entries(lane, &cursor) > 0 &&
		    kjob_ring_open(&lane->ring, &cursor, 1, 0)) {
			kjob_put_job(&cursor, job, kjob_get_traits(job));
			kjob_ring_close(&lane->ring, &cursor);
			return lane;
		}
		WRITE_ONCE(lane->sample_index, READ_ONCE(lane->sample_index) - 1);
	}

	WRITE_ONCE(job->where, (unsigned long)queue | KJOB_LISTED);
	kjob_link_tail(&job->node, &lane->list.head);
	WRITE_ONCE(lane->nr_added, lane->nr_added + 1);
	/* Producer barrier (see wakeup.c): orders the list before kjob_notify_lane()'s loads. */
	smp_mb();
	return lane;
}

/* Claim @job, which is on the list of @lane. */
static __always_inline void kjob_lane_del(struct kjob_lane *lane, struct kjob *job)
{
	lockdep_assert_held(&lane->queue->lock);
	WRITE_ONCE(lane->nr_removed, lane->nr_removed + 1);
	kjob_list_del(&lane->list, &job->node);
	WRITE_ONCE(job->where, (unsigned long)lane->queue);
}

/*
 * Claim the oldest job of @lane that may be evicted, or return NULL. lane->evict_cursor makes
 * the amortized cost constant. Returns ERR_PTR(-EAGAIN) after skipping a listed job.
 */
static __always_inline struct kjob *kjob_lane_evict(struct kjob_lane *lane, bool is_ordered)
{
	struct kjob *victim = kjob_ring_remove_oldest(&lane->ring, !is_ordered);
	struct list_head *node = lane->evict_cursor.position->next;

	lockdep_assert_held(&lane->queue->lock);
	if (victim || node == &lane->list.head)
		return victim;

	victim = list_entry(node, struct kjob, node);
	if (kjob_get_traits(victim) & KJOB_NO_EVICT) {
		lane->evict_cursor.position = node;
		return ERR_PTR(-EAGAIN);
	}
	kjob_lane_del(lane, victim);
	return victim;
}

/* The ring or deque entry that @job was last put in, or NULL. Call under RCU. */
static __always_inline struct kjob **kjob_find_entry(struct kjob_queue *queue, struct kjob *job)
{
	int state = atomic_read(&job->state);
	struct kjob_ring *ring = &kjob_get_lane(queue, state & KJOB_PRIORITY)->ring;

	if (unlikely(state & KJOB_FORKED))
		return kjob_find_deque_entry(queue, job);
	return &ring->entries[READ_ONCE(job->index) & ring->mask];
}

static __always_inline bool kjob_claim_entry(struct kjob_queue *queue, struct kjob *job)
{
	struct kjob **entry = kjob_find_entry(queue, job);
	struct kjob *value = entry ? READ_ONCE(*entry) : NULL;

	return kjob_untag_entry(value) == job && try_cmpxchg(entry, &value, NULL);
}

/* Claim @job if it is ready on @queue or, with @even_parked, parked there. Call under RCU. */
static __always_inline bool kjob_claim_job(struct kjob_queue *queue, struct kjob *job,
					   bool even_parked)
{
	return (READ_ONCE(job->where) == (unsigned long)queue && kjob_claim_entry(queue, job)) ||
	       kjob_claim_locked(queue, job, even_parked);
}

#endif /* KJOB_CORE_QUEUE_H */
