/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A worker's deque: the jobs that it has forked and that have not started.
 *
 * Only the owning worker pushes and writes @top. It reclaims the child that it joins, usually
 * the newest, while thieves take the oldest. As in the ring, a thread claims a job by
 * exchanging its entry with NULL.
 */
#ifndef KJOB_CORE_DEQUE_H
#define KJOB_CORE_DEQUE_H

#include <linux/spinlock.h>

#include "job.h"

/* When the deque is full, forks go on the KJOB_LEVEL_FORKED list of the worker's queue. */
#define KJOB_DEQUE_SIZE 256

/* In job->index of a fork that job->worker has taken. Its own forks start at that index. */
#define KJOB_FORK_STARTED BIT(15)

struct kjob_deque {
	unsigned int top;
	raw_spinlock_t lock; /* see kjob_claim_descendant() */
	struct kjob *entries[KJOB_DEQUE_SIZE];
};

static __always_inline void kjob_deque_push(struct kjob_deque *deque, struct kjob *job)
{
	/* Orders the stores to @job before the entry. Pairs with kjob_deque_claim(). */
	smp_store_release(&deque->entries[deque->top], job);
	WRITE_ONCE(deque->top, deque->top + 1);
}

/* Claim @job if it is at @index, which may be stale. Success is a full barrier. */
static __always_inline bool kjob_deque_claim(struct kjob_deque *deque, unsigned int index,
					     struct kjob *job)
{
	return try_cmpxchg(&deque->entries[index % KJOB_DEQUE_SIZE], &job, NULL);
}

/* Lower @top past empty entries, but not below @base. Only for the owning worker. */
static __always_inline void kjob_deque_trim(struct kjob_deque *deque, unsigned int base)
{
	unsigned int top = deque->top;

	while (top > base && !READ_ONCE(deque->entries[top - 1]))
		top--;
	WRITE_ONCE(deque->top, top);
}

/* Claim the oldest job at or above @index. Each candidate is stored in @claimant first. */
static inline struct kjob *kjob_deque_steal(struct kjob_deque *deque, unsigned int index,
					    struct kjob **claimant)
{
	for (unsigned int top = READ_ONCE(deque->top); index < top; index++) {
		struct kjob *job = READ_ONCE(deque->entries[index]);

		if (!job)
			continue;
		WRITE_ONCE(*claimant, job);
		if (kjob_deque_claim(deque, index, job))
			return job;
		WRITE_ONCE(*claimant, NULL);
	}
	return NULL;
}

static inline bool kjob_deque_empty(const struct kjob_deque *deque, unsigned int index)
{
	for (unsigned int top = READ_ONCE(deque->top); index < top; index++)
		if (READ_ONCE(deque->entries[index]))
			return false;
	return true;
}

#endif /* KJOB_CORE_DEQUE_H */
