/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The lock-free ring of each lane, and the lane's cache of admission slots.
 *
 * A producer opens the ring with one cmpxchg on @producer_state, which reserves entries and
 * takes cached slots together. It fills the entries, and closes the ring by advancing @tail.
 * While the ring is open, other producers, such as an interrupt handler on the same CPU, use
 * the lane's locked list. Only kjob_ring_wait_for_producer() waits for an open ring.
 *
 * A thread claims a job by exchanging its entry with NULL, and no consumer dereferences a job
 * before claiming it. Any job can therefore be removed and freed at once. That leaves a hole,
 * a NULL entry that consumers skip.
 *
 * @head guarantees only that every entry before it has been emptied. Consumers store @head
 * without a lock, so it can move backward, and an empty ring then appears non-empty. A
 * consumer that others have overtaken by a whole lap takes a newer job, so FIFO order is exact
 * only while a single consumer advances @head.
 */
#ifndef KJOB_CORE_RING_H
#define KJOB_CORE_RING_H

#include <linux/atomic.h>
#include <linux/cache.h>
#include <linux/kernel.h>
#include <linux/minmax.h>
#include <linux/processor.h>

#include "job.h"

/* Set in an entry whose job discard-oldest must not evict. */
#define KJOB_ENTRY_PINNED 1UL

static __always_inline struct kjob *kjob_untag_entry(struct kjob *entry)
{
	return (struct kjob *)((unsigned long)entry & ~KJOB_ENTRY_PINNED);
}

struct kjob_ring {
	struct kjob **entries;
	unsigned long mask;

	/* High 32 bits: the value of @tail after the close. Low 32 bits: cached slots. */
	atomic64_t producer_state ____cacheline_aligned_in_smp;
	unsigned long tail;

	unsigned long head ____cacheline_aligned_in_smp;
	unsigned long evict_cursor; /* like @head, but only for kjob_ring_remove_oldest() */
};

/* A producer's view of the ring, from kjob_ring_get_free_entries() to kjob_ring_close(). */
struct kjob_ring_cursor {
	struct kjob **entries;
	unsigned long mask;
	s64 producer_state;
	unsigned long tail;
};

/* Initialize @cursor. Returns the number of free entries: at most 0 if the ring is full or open. */
static __always_inline long kjob_ring_get_free_entries(struct kjob_ring *ring,
						       struct kjob_ring_cursor *cursor)
{
	cursor->entries = ring->entries;
	cursor->mask = ring->mask;
	cursor->producer_state = atomic64_read(&ring->producer_state);
	/* Orders later accesses after the last producer's. Pairs with kjob_ring_close(). */
	cursor->tail = smp_load_acquire(&ring->tail);
	if (unlikely(upper_32_bits(cursor->producer_state) != (u32)cursor->tail))
		return 0;

	/*
	 * Orders the caller's stores to entries after the claims that emptied them. Pairs with
	 * the release of @head in kjob_ring_take_at().
	 */
	return smp_load_acquire(&ring->head) + cursor->mask + 1 - cursor->tail;
}

static __always_inline u32 kjob_ring_get_cursor_slots(const struct kjob_ring_cursor *cursor)
{
	return lower_32_bits(cursor->producer_state);
}

/*
 * Reserve @entries entries and take @slots cached slots. Fails if @producer_state has changed
 * since @cursor was initialized. Preemption must stay disabled until kjob_ring_close().
 *
 * Success is a full barrier. It orders the store of @producer_state, which makes
 * kjob_ring_empty() false, before the loads in kjob_notify_lane(). Pairs with the worker
 * barriers listed in wakeup.c.
 */
static __always_inline bool kjob_ring_open(struct kjob_ring *ring, struct kjob_ring_cursor *cursor,
					   u32 entries, u32 slots)
{
	return atomic64_try_cmpxchg(&ring->producer_state, &cursor->producer_state,
				    cursor->producer_state + ((u64)entries << 32) - slots);
}

/* Fill the next reserved entry. The job may complete before this returns. */
static __always_inline void kjob_ring_put(struct kjob_ring_cursor *cursor, struct kjob *job)
{
	/* Orders the stores to @job before the entry. Pairs with the cmpxchg that claims it. */
	smp_store_release(&cursor->entries[cursor->tail++ & cursor->mask], job);
}

static __always_inline void kjob_ring_close(struct kjob_ring *ring, struct kjob_ring_cursor *cursor)
{
	/* Orders the stores to the entries before @tail. Pairs with each acquire of @tail. */
	smp_store_release(&ring->tail, cursor->tail);
}

/* Whether the ring is empty. Entries that a producer has only reserved count as jobs. */
static inline bool kjob_ring_empty(const struct kjob_ring *ring)
{
	return upper_32_bits(atomic64_read(&ring->producer_state)) == (u32)READ_ONCE(ring->head);
}

/* Wait for a producer that has the ring open. The caller must hold no spinlock. */
static inline void kjob_ring_wait_for_producer(const struct kjob_ring *ring)
{
	u32 reserved = upper_32_bits(atomic64_read(&ring->producer_state));

	/* Orders later loads of the entries after @tail. Pairs with kjob_ring_close(). */
	while ((s32)((u32)smp_load_acquire(&ring->tail) - reserved) < 0)
		cpu_relax();
}

/*
 * Claim the job at index @head, if any, and advance ring->head past it. The job is stored in
 * @claimant before the cmpxchg, so that a cancel that loses the claim finds the winner; see
 * kjob_interrupt_job().
 */
static __always_inline struct kjob *kjob_ring_take_at(struct kjob_ring *ring, unsigned long head,
						      struct kjob **claimant)
{
	struct kjob **entry = &ring->entries[head & ring->mask];
	struct kjob *value = READ_ONCE(*entry), *job = kjob_untag_entry(value);

	if (likely(job)) {
		WRITE_ONCE(*claimant, job);
		if (unlikely(!try_cmpxchg(entry, &value, NULL))) {
			WRITE_ONCE(*claimant, NULL);
			return NULL;
		}
	}
	/* Orders the claim before ring->head. Pairs with kjob_ring_get_free_entries(). */
	smp_store_release(&ring->head, head + 1);
	return job;
}

/* Try once to claim the oldest job. Also returns NULL on a hole or a lost race. */
static __always_inline struct kjob *kjob_ring_try_take(struct kjob_ring *ring,
						       struct kjob **claimant)
{
	unsigned long head = READ_ONCE(ring->head);

	/* Orders the load of the entry after @tail. Pairs with kjob_ring_close(). */
	if (unlikely(smp_load_acquire(&ring->tail) - head - 1 > ring->mask))
		return NULL;
	return kjob_ring_take_at(ring, head, claimant);
}

/* Claim the oldest job. Returns NULL only if there is none. */
static inline struct kjob *kjob_ring_take(struct kjob_ring *ring, struct kjob **claimant)
{
	struct kjob *job = NULL;

	while (!job) {
		unsigned long head = READ_ONCE(ring->head);
		/* Orders the load of the entry after @tail. Pairs with kjob_ring_close(). */
		long queued = smp_load_acquire(&ring->tail) - head;

		if (queued <= 0)
			break;
		/* Skip indices more than one lap behind @tail, whose entries have been reused. */
		job = kjob_ring_take_at(ring, head + max_t(long, queued - ring->mask - 1, 0),
					claimant);
	}
	return job;
}

/*
 * Claim the oldest unpinned job. Unless @may_lap, this leaves @head as a cancel does, so that a
 * consumer cannot be lapped.
 */
static inline struct kjob *kjob_ring_remove_oldest(struct kjob_ring *ring, bool may_lap)
{
	/* Orders the loads of the entries after @tail. Pairs with kjob_ring_close(). */
	unsigned long tail = smp_load_acquire(&ring->tail);
	unsigned long unseen = tail - READ_ONCE(ring->evict_cursor);
	struct kjob *job = NULL;
	long queued;

	if (!unseen)
		return NULL;
	queued = clamp_t(long, tail - READ_ONCE(ring->head), 0, min(unseen, ring->mask + 1));
	for (; queued > 0 && !job; queued--) {
		struct kjob **entry = &ring->entries[(tail - queued) & ring->mask];

		job = READ_ONCE(*entry);
		if (job && (job != kjob_untag_entry(job) || !try_cmpxchg(entry, &job, NULL)))
			job = NULL;
		if (may_lap && !READ_ONCE(*entry) && READ_ONCE(ring->head) == tail - queued)
			/* As in kjob_ring_take_at(). */
			smp_store_release(&ring->head, tail - queued + 1);
	}
	WRITE_ONCE(ring->evict_cursor, tail - queued);
	return job;
}

/* Returns false if the cache is empty. */
static inline bool kjob_ring_take_cached_slot(struct kjob_ring *ring)
{
	s64 producer_state = atomic64_read(&ring->producer_state);

	do {
		if (!lower_32_bits(producer_state))
			return false;
	} while (!atomic64_try_cmpxchg(&ring->producer_state, &producer_state, producer_state - 1));
	return true;
}

static inline u32 kjob_ring_get_cached_slots(const struct kjob_ring *ring)
{
	return lower_32_bits(atomic64_read(&ring->producer_state));
}

static inline void kjob_ring_cache_slots(struct kjob_ring *ring, u32 slots)
{
	atomic64_add(slots, &ring->producer_state);
}

/* Empty the cache and return its count. pool->lock excludes kjob_ring_cache_slots(). */
static inline u32 kjob_ring_uncache_slots(struct kjob_ring *ring)
{
	if (!kjob_ring_get_cached_slots(ring))
		return 0;
	return lower_32_bits(atomic64_fetch_andnot(U32_MAX, &ring->producer_state));
}

#endif /* KJOB_CORE_RING_H */
