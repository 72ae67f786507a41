/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Admission slots. See admission.c.
 */
#ifndef KJOB_CORE_ADMISSION_H
#define KJOB_CORE_ADMISSION_H

#include "queue.h"

#define KJOB_FULL_FLAGS (KJOB_SLOWPATH_COUNTING | KJOB_SLOWPATH_FULL)

int kjob_refill_slot_cache(struct kjob_pool *pool, struct kjob_lane *lane);
int kjob_acquire_slots(struct kjob_pool *pool, unsigned int n);
int kjob_acquire_slot_blocking(struct kjob_pool *pool, struct kjob *job, unsigned int sleep_state,
			       long timeout);
void kjob_release_slots(struct kjob_pool *pool, unsigned int n);
void kjob_admit_blocked_submitters(struct kjob_pool *pool);

/* These four require pool->lock. */
long kjob_count_free_slots(struct kjob_pool *pool, long min_count);
unsigned long kjob_count_used_slots(struct kjob_pool *pool);
void kjob_uncache_slots(struct kjob_pool *pool);
void kjob_reject_blocked_submitters(struct kjob_pool *pool);

/* True means that the pool is running, has no free slot and cannot grow. */
static __always_inline bool kjob_is_full(const struct kjob_pool *pool)
{
	return atomic_read(&pool->slowpath_flags) & KJOB_SLOWPATH_FULL;
}

/* Call after releasing a slot and a full barrier, which pairs with kjob_confirm_full(). */
static __always_inline void kjob_clear_full(struct kjob_pool *pool)
{
	if (unlikely(atomic_read(&pool->slowpath_flags) & KJOB_FULL_FLAGS))
		atomic_andnot(KJOB_FULL_FLAGS, &pool->slowpath_flags);
}

/* Take a slot for a job of @lane. Returns 0, -EAGAIN or -ESHUTDOWN. */
static inline int kjob_acquire_slot(struct kjob_pool *pool, struct kjob_lane *lane)
{
	if (kjob_ring_take_cached_slot(&lane->ring))
		return 0;
	return kjob_is_full(pool) ? -EAGAIN : kjob_refill_slot_cache(pool, lane);
}

static inline unsigned int kjob_get_nr_slots(const struct kjob_pool *pool)
{
	unsigned int capacity = READ_ONCE(pool->config.capacity);

	return (capacity == KJOB_HANDOFF ? 0 : capacity) + READ_ONCE(pool->nr_workers);
}

/* Call after releasing a slot and a full barrier, which pairs with kjob_wait_for_admission(). */
static __always_inline void kjob_maybe_admit_blocked(struct kjob_pool *pool)
{
	if (unlikely(READ_ONCE(pool->nr_blocked_submitters)))
		kjob_admit_blocked_submitters(pool);
}

#endif /* KJOB_CORE_ADMISSION_H */
