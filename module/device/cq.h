/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The completion queue passes a file's completed requests to the threads that collect them.
 * Posting takes no lock, and wakes a waiter only when its threshold is reached.
 */
#ifndef KJOB_DEVICE_CQ_H
#define KJOB_DEVICE_CQ_H

#include <linux/atomic.h>
#include <linux/cache.h>
#include <linux/ktime.h>
#include <linux/llist.h>
#include <linux/rcupdate.h>
#include <linux/wait.h>

/* Must be freed only after an RCU grace period: see kjob_cq_post(). */
struct kjob_cq {
	/* Posted requests, newest first. */
	struct llist_head posted;
	/* Number posted and not yet retired. It lags @posted, so it can be briefly negative. */
	atomic_t ready;
	/* The lowest @ready that a waiter needs, or INT_MAX. */
	atomic_t wake_threshold;
	/* The next post wakes @pollers: see kjob_cq_arm_poll(). */
	bool poll_armed;
	wait_queue_head_t waiters;
	wait_queue_head_t pollers;

	/*
	 * The file's lock protects the remaining fields. @expected counts the requests that are
	 * submitted and not yet retired; waiters read it without the lock.
	 */
	int expected ____cacheline_aligned_in_smp;
	/* Requests fetched from @posted, oldest first. */
	struct llist_node *oldest;
};

void kjob_cq_init(struct kjob_cq *cq);
void kjob_cq_wake(struct kjob_cq *cq, int ready);
bool kjob_cq_arm_wakeup(struct kjob_cq *cq, int count);
int kjob_cq_wait(struct kjob_cq *cq, int count, u64 timeout_ns);
struct llist_node *kjob_cq_fetch(struct kjob_cq *cq);
void kjob_cq_retire(struct kjob_cq *cq, int collected, int withdrawn);

/* Accounts for @count more requests that will be posted. The caller holds the file's lock. */
static inline void kjob_cq_add_expected(struct kjob_cq *cq, int count)
{
	WRITE_ONCE(cq->expected, cq->expected + count);
}

/*
 * Each poll and each collect arms one wakeup. An edge-triggered reader therefore gets an
 * event for any completion that it may have missed, and a burst costs only one wakeup.
 */
static inline void kjob_cq_arm_poll(struct kjob_cq *cq)
{
	WRITE_ONCE(cq->poll_armed, true);
	/*
	 * Order the store of cq->poll_armed before the caller's load of cq->ready or
	 * cq->posted. Pairs with atomic_inc_return() in kjob_cq_add().
	 */
	smp_mb();
}

/*
 * Posts @node without a wakeup, so it is safe under a raw spinlock. Returns the ready count
 * to pass to kjob_cq_wake(). One RCU read-side section must cover both calls.
 */
static inline int kjob_cq_add(struct kjob_cq *cq, struct llist_node *node)
{
	/* Open-coded llist_add(), which is out of line on older kernels. */
	node->next = READ_ONCE(cq->posted.first);
	while (!try_cmpxchg(&cq->posted.first, &node->next, node))
		;
	/*
	 * Orders the stores of cq->posted and cq->ready before the caller's loads of
	 * cq->wake_threshold and cq->poll_armed. Pairs with the cmpxchg in kjob_cq_arm_wakeup()
	 * and with smp_mb() in kjob_cq_arm_poll().
	 */
	return atomic_inc_return(&cq->ready);
}

/* Posts @node and wakes waiters. Any context. The collector may reuse @node immediately. */
static inline void kjob_cq_post(struct kjob_cq *cq, struct llist_node *node)
{
	int ready;

	/* The last increment of cq->ready lets the file be freed, so RCU must protect @cq. */
	rcu_read_lock_sched();
	ready = kjob_cq_add(cq, node);
	if (likely(ready < atomic_read(&cq->wake_threshold) && !READ_ONCE(cq->poll_armed))) {
		rcu_read_unlock_sched();
		return;
	}
	/* Wait queues need a preemptible RCU section. Overlapping sections count as one. */
	rcu_read_lock();
	rcu_read_unlock_sched();
	kjob_cq_wake(cq, ready);
	rcu_read_unlock();
}

#endif /* KJOB_DEVICE_CQ_H */
