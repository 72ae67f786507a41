/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The interface through which fork/ makes forks ready, and claims them. It owns the frames, and
 * the deques of deque.h.
 */
#ifndef KJOB_CORE_FORKING_H
#define KJOB_CORE_FORKING_H

#include "park.h"

/* Returns the worker with @id, or NULL. Call under RCU. */
static inline struct kjob_worker *kjob_find_worker(struct kjob_pool *pool, unsigned int id)
{
	return xa_load(&pool->workers, id);
}

static inline unsigned int kjob_count_online_cpus(const struct kjob_pool *pool)
{
	return READ_ONCE(pool->nr_online) ?: 1;
}

/* Make thieves check the deque of @worker, or stop them from doing so. */
static inline void kjob_set_forking(struct kjob_worker *worker, bool is_forking)
{
	assign_bit(worker->tag.id, worker->exec.pool->forking, is_forking);
	if (is_forking)
		kjob_set_level(worker->exec.pool, KJOB_LEVEL_FORKED);
}

static __always_inline bool kjob_can_fork(const struct kjob *child)
{
	return !(atomic_read(&child->state) &
		 (KJOB_BUSY | KJOB_DETACHED | KJOB_IS_TASK | KJOB_EXCLUSIVE));
}

/* Make @child active and ready. @worker is that of @exec, or NULL if @exec is external. */
static __always_inline void kjob_push_fork(struct kjob_exec *exec, struct kjob_worker *worker,
					   struct kjob *child)
{
	struct kjob_queue *queue = exec->queue;
	struct kjob_lane *lane;

	kjob_debug_activate(child);
	WRITE_ONCE(child->where, (unsigned long)queue);
	WRITE_ONCE(child->index, worker ? worker->deque.top : 0);
	WRITE_ONCE(child->worker, worker ? worker->tag.id : 0);
	/* Publish the child's fields. Pairs with the acquire in kjob_get_active_queue(). */
	atomic_set_release(&child->state, (atomic_read(&child->state) & KJOB_PRIORITY) |
						  KJOB_ACTIVE | KJOB_FORKED);

	guard(preempt)();
	if (likely(worker && worker->deque.top < KJOB_DEQUE_SIZE)) {
		kjob_deque_push(&worker->deque, child);
		/* Producer barrier (see wakeup.c): orders deque->top before the loads below. */
		smp_mb();
		kjob_maybe_wake_worker(exec->pool, queue);
		return;
	}
	scoped_guard(raw_spinlock_irqsave, &queue->lock)
		lane = kjob_queue_add(queue, child);
	kjob_notify_lane(exec->pool, lane);
}

struct kjob_child_walk {
	struct kjob_frame *frame;
	struct kjob *child;
};

static inline enum kjob_walk_step kjob_claim_if_child(struct list_head *node, void *data)
{
	struct kjob *job = list_entry(node, struct kjob, node);
	struct kjob_queue *queue = kjob_get_queue(job);
	struct kjob_child_walk *walk = data;

	if (job->forker != walk->frame)
		return KJOB_WALK_NEXT;
	kjob_lane_del(&queue->lanes[KJOB_LEVEL_FORKED], job);
	walk->child = job;
	return KJOB_WALK_STOP;
}

/* Claim the newest child of @frame that did not fit in a deque, or return NULL. May sleep. */
static inline struct kjob *kjob_claim_listed_child(struct kjob_frame *frame)
{
	struct kjob_queue *queue = frame->exec->queue;
	struct kjob_child_walk walk = { frame };

	kjob_list_walk(&queue->lanes[KJOB_LEVEL_FORKED].list, NULL, &queue->lock,
		       KJOB_WALK_REVERSE | KJOB_WALK_SLEEP, kjob_claim_if_child, &walk);
	return walk.child;
}

/*
 * Claim @job for kjob_join() to run, if it is ready. Stores its pool in @pool if it is pending.
 * A submitted job that has a callback, or is detached, could be reused during the join, and so
 * is not claimed.
 */
static inline bool kjob_claim_joined(struct kjob *job, struct kjob_pool **pool)
{
	struct kjob_queue *queue;
	int state;

	guard(preempt)();
	queue = kjob_get_active_queue(job, &state);
	if (!queue)
		return false;
	*pool = queue->pool;
	if (!(state & KJOB_FORKED) &&
	    (READ_ONCE(job->done) || (state & (KJOB_IS_TASK | KJOB_DETACHED)) ||
	     kjob_pool_is_stopping(*pool) || READ_ONCE((*pool)->config.max_workers) == 1 ||
	     !kjob_can_run_inline()))
		return false;
	return kjob_claim_job(queue, job, false);
}

/* Run a job from kjob_claim_joined() in a new exec. */
static inline void kjob_run_joined(struct kjob *job)
{
	kjob_run_external(kjob_get_queue(job), job, kjob_is_fork(job) ? 0 : KJOB_INLINE);
}

static __always_inline void kjob_complete_fork(struct kjob *child, struct kjob_status status)
{
	bool has_callback = child->done;

	kjob_complete_job(NULL, child, KJOB_FORKED, status, kjob_set_idle);
	if (unlikely(has_callback)) {
		/* No kjob_count_finished() follows. Pairs with kjob_wait_for_callback(). */
		smp_mb();
		kjob_maybe_wake_callback_waiters();
	}
}

#endif /* KJOB_CORE_FORKING_H */
