/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The fast path of a submit, which plain jobs and ready tasks share. See submit.c.
 */
#ifndef KJOB_CORE_SUBMIT_H
#define KJOB_CORE_SUBMIT_H

#include "wakeup.h"

/* Jobs that may accumulate while queue->waking is set before another worker is woken. */
#define KJOB_WAKE_INTERVAL 32

/* How a submit behaves when no slot is free. */
struct kjob_submit_params {
	bool override_policy; /* @policy replaces the pool's policy and handler */
	enum kjob_policy policy;
	bool interruptible;
	long timeout; /* jiffies */
};

int kjob_submit_slow(struct kjob_pool *pool, struct kjob *job,
		     const struct kjob_submit_params *params);

/*
 * Put as many as possible of the @n @jobs in one of this CPU's rings, using its cached slots,
 * and return that number. pool->state needs no check, because a shutdown empties the caches.
 * Without @may_call, this fails if monitoring needs a call, which would cost register saves.
 *
 * The jobs are plain if @put_task is NULL. Otherwise they are tasks, and @put_task must call
 * kjob_put_submitted() for each.
 */
static __always_inline unsigned int
kjob_submit_fast(struct kjob_pool *pool, struct kjob **jobs, unsigned int n, bool may_call,
		 void (*put_task)(struct kjob_ring_cursor *cursor, struct kjob *job))
{
	unsigned int excluded = put_task ? 0 : KJOB_IS_TASK;
	struct kjob_ring_cursor cursor __uninitialized;
	int first_state = kjob_read_for_submit(jobs[0]);
	unsigned int nr_prepared = 0, flags;
	struct kjob_lane *lane;
	long free_entries;

	if (unlikely(first_state & excluded) || (!may_call && trace_kjob_submit_enabled()))
		return 0;

	guard(preempt)();
	lane = kjob_get_local_lane(pool, first_state);
	free_entries = kjob_lane_get_free_entries(lane, &cursor);
	if (unlikely(free_entries <= 0) || (!may_call && kjob_is_sample_due(lane, cursor.tail)))
		return 0;

	for (; nr_prepared < n && nr_prepared < free_entries &&
	       nr_prepared < kjob_ring_get_cursor_slots(&cursor);
	     nr_prepared++) {
		int state = nr_prepared ? kjob_read_for_submit(jobs[nr_prepared]) : first_state;

		if (((state ^ first_state) & (KJOB_PRIORITY | KJOB_IS_TASK)) ||
		    !kjob_try_begin_submit(jobs[nr_prepared], state))
			break;
	}
	if (unlikely(!nr_prepared ||
		     !kjob_ring_open(&lane->ring, &cursor, nr_prepared, nr_prepared))) {
		while (nr_prepared)
			kjob_abort_submit(jobs[--nr_prepared]);
		return 0;
	}

	if (may_call && (trace_kjob_submit_enabled() ||
			 kjob_is_sample_due(lane, cursor.tail + nr_prepared - 1))) {
		for (unsigned int i = 0; i < nr_prepared; i++) {
			kjob_trace_submit(pool, jobs[i]);
			kjob_sample_job(lane, jobs[i], cursor.tail + i);
		}
	}
	flags = kjob_count_begun(pool, nr_prepared);
	kjob_add_count(&pool->cpu->count.accepted, nr_prepared);
	for (unsigned int i = 0; i < nr_prepared; i++) {
		struct kjob *job = jobs[i];

		WRITE_ONCE(job->index, cursor.tail);
		WRITE_ONCE(job->worker, KJOB_NO_WORKER);
		kjob_set_active(lane->queue, job, flags, put_task);
		if (put_task)
			put_task(&cursor, job);
		else
			kjob_ring_put(&cursor, job);
	}
	kjob_ring_close(&lane->ring, &cursor);
	kjob_set_lane_nonempty(pool, lane);
	/* The woken worker cannot run while the caller keeps this CPU, so wake another too. */
	if (unlikely(cursor.tail % KJOB_WAKE_INTERVAL < nr_prepared) &&
	    READ_ONCE(lane->queue->waking) &&
	    cursor.tail - READ_ONCE(lane->ring.head) >= KJOB_WAKE_INTERVAL)
		kjob_wake_worker_if_needed(pool);
	kjob_maybe_wake_worker(pool, lane->queue);
	return nr_prepared;
}

/* Accept an idle task with a cached slot, for the caller to launch. May fail spuriously. */
static __always_inline bool kjob_try_accept_task(struct kjob_pool *pool, struct kjob *job)
{
	int state = kjob_read_for_submit(job);
	struct kjob_lane *lane = kjob_get_local_lane(pool, state);

	if (unlikely(!kjob_try_begin_submit(job, state)))
		return false;
	if (unlikely(!kjob_ring_take_cached_slot(&lane->ring))) {
		kjob_abort_submit(job);
		return false;
	}
	kjob_accept_job(lane->queue, job, kjob_count_begun(pool, 1), true);
	return true;
}

#endif /* KJOB_CORE_SUBMIT_H */
