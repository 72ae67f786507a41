/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The producer's side of the wakeup protocol, which wakeup.c describes.
 */
#ifndef KJOB_CORE_WAKEUP_H
#define KJOB_CORE_WAKEUP_H

#include "queue.h"

struct kjob_worker;

void kjob_set_level(struct kjob_pool *pool, unsigned int level);
void kjob_clear_level(struct kjob_pool *pool, unsigned int level);

/* The first step of kjob_notify_lane(). */
static __always_inline void kjob_set_lane_nonempty(struct kjob_pool *pool, struct kjob_lane *lane)
{
	if (unlikely(!(READ_ONCE(*lane->nonempty_word) & lane->nonempty_bit))) {
		set_bit(__ffs(lane->nonempty_bit), lane->nonempty_word);
		kjob_set_level(pool, lane->level);
	}
}

bool kjob_has_queued(const struct kjob_pool *pool);
bool kjob_has_work(struct kjob_pool *pool);
void kjob_update_steal_cost(struct kjob_worker *worker, u64 busy_ns);
void kjob_wake_worker(struct kjob_pool *pool, struct kjob_queue *queue);
void kjob_wake_worker_if_needed(struct kjob_pool *pool);
bool kjob_spin_for_work(struct kjob_worker *worker);
bool kjob_enter_idle(struct kjob_worker *worker);
void kjob_block_init(struct kjob_pool *pool);
void kjob_register_preempt_notifier(struct kjob_worker *worker);
void kjob_unregister_preempt_notifier(struct kjob_worker *worker);

static __always_inline int kjob_get_worker_deficit(const struct kjob_pool *pool)
{
	return READ_ONCE(pool->concurrency) - atomic_read(&pool->nr_runnable);
}

static inline bool kjob_has_idle_worker(const struct kjob_pool *pool)
{
	return kjob_has_any_id(pool, pool->idle);
}

/* The second step of kjob_notify_lane(). A fork in a deque needs only this step. */
static __always_inline void kjob_maybe_wake_worker(struct kjob_pool *pool, struct kjob_queue *queue)
{
	if (!READ_ONCE(queue->waking) && kjob_get_worker_deficit(pool) > 0 &&
	    !atomic_read(&pool->nr_spinning))
		kjob_wake_worker(pool, queue);
}

/*
 * Ensure that a worker will find a job that was just put in @lane. Call after the producer
 * barrier, with preemption disabled.
 */
static __always_inline void kjob_notify_lane(struct kjob_pool *pool, struct kjob_lane *lane)
{
	kjob_set_lane_nonempty(pool, lane);
	kjob_maybe_wake_worker(pool, lane->queue);
}

#endif /* KJOB_CORE_WAKEUP_H */
