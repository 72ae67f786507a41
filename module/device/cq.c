// SPDX-License-Identifier: GPL-2.0-only
/*
 * The completion queue's consumer side: waiting, wakeups and fetching.
 */
#include <linux/hrtimer.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>

#include "../poll.h"
#include "cq.h"

/* Approximately the cost of sleeping and being woken from another CPU. */
#define BUSY_POLL_NS (20 * NSEC_PER_USEC)
/* Completions fetched between two calls of cond_resched(). */
#define FETCH_BATCH 1024

/* @cq must be zeroed. */
void kjob_cq_init(struct kjob_cq *cq)
{
	atomic_set(&cq->wake_threshold, INT_MAX);
	init_waitqueue_head(&cq->waiters);
	init_waitqueue_head(&cq->pollers);
}

/* Wakes every waiter. A waiter that needs more completions calls kjob_cq_arm_wakeup() again. */
static void wake_waiters(struct kjob_cq *cq)
{
	if (atomic_xchg(&cq->wake_threshold, INT_MAX) != INT_MAX)
		wake_up_all(&cq->waiters);
}

void kjob_cq_wake(struct kjob_cq *cq, int ready)
{
	if (ready >= atomic_read(&cq->wake_threshold))
		wake_waiters(cq);
	if (READ_ONCE(cq->poll_armed)) {
		/* Clear the flag before the wakeup, so that a woken poller can set it again. */
		WRITE_ONCE(cq->poll_armed, false);
		wake_up_interruptible_poll(&cq->pollers, EPOLLIN | EPOLLRDNORM);
	}
}

static bool has_ready(struct kjob_cq *cq, int count)
{
	/*
	 * Order the load of cq->ready before later loads of cq->posted. Pairs with
	 * atomic_inc_return() in kjob_cq_add(), which follows the list insertion.
	 */
	return atomic_read_acquire(&cq->ready) >= min(count, READ_ONCE(cq->expected));
}

/*
 * Returns whether @count completions, or all that are expected, are ready. If not,
 * @cq->waiters is woken when they are. The caller must already be on that wait queue.
 */
bool kjob_cq_arm_wakeup(struct kjob_cq *cq, int count)
{
	int threshold = atomic_read(&cq->wake_threshold);
	int target;

	do {
		if (has_ready(cq, count))
			return true;
		target = min(count, READ_ONCE(cq->expected));
		/*
		 * The cmpxchg always stores cq->wake_threshold, and orders that store before
		 * the loads of cq->expected and cq->ready. Pairs with atomic_inc_return() in
		 * kjob_cq_add() for cq->ready, and with the xchg that kjob_cq_retire() makes in
		 * wake_waiters() for cq->expected.
		 */
	} while (!atomic_try_cmpxchg(&cq->wake_threshold, &threshold, min(threshold, target)) ||
		 READ_ONCE(cq->expected) < target);
	return has_ready(cq, count);
}

/* Returns 0 when has_ready() is true or @timeout_ns (zero for none) expires, or -EINTR. */
int kjob_cq_wait(struct kjob_cq *cq, int count, u64 timeout_ns)
{
	ktime_t deadline, *expires = NULL;
	DEFINE_WAIT(wait);
	int err = 0;

	if (has_ready(cq, count))
		return 0;
	/* Yielding to the worker that the submit has just woken costs less than sleeping. */
	cond_resched();
	if (kjob_poll_until(has_ready(cq, count), BUSY_POLL_NS))
		return 0;
	if (timeout_ns && timeout_ns < KTIME_MAX) {
		deadline = ktime_add_safe(ktime_get(), timeout_ns);
		expires = &deadline;
	}
	do {
		prepare_to_wait(&cq->waiters, &wait, TASK_INTERRUPTIBLE | TASK_FREEZABLE);
		if (kjob_cq_arm_wakeup(cq, count))
			break;
		if (signal_pending(current)) {
			err = -EINTR;
			break;
		}
	} while (schedule_hrtimeout_range(expires, current->timer_slack_ns, HRTIMER_MODE_ABS) &&
		 !has_ready(cq, count));
	finish_wait(&cq->waiters, &wait);
	return err;
}

/*
 * Returns the oldest completions, linked in posting order. The caller holds the file's
 * lock, and consumes entries by advancing @cq->oldest and calling kjob_cq_retire().
 */
struct llist_node *kjob_cq_fetch(struct kjob_cq *cq)
{
	struct llist_node *node, *next, *oldest = NULL;
	int budget = FETCH_BATCH;

	if (cq->oldest || llist_empty(&cq->posted))
		return cq->oldest;
	for (node = llist_del_all(&cq->posted); node; node = next) {
		next = node->next;
		node->next = oldest;
		oldest = node;
		if (unlikely(!--budget)) {
			budget = FETCH_BATCH;
			cond_resched();
		}
	}
	cq->oldest = oldest;
	return oldest;
}

/*
 * Accounts for @collected consumed completions, and for @withdrawn requests that will never
 * be posted. The caller holds the file's lock.
 */
void kjob_cq_retire(struct kjob_cq *cq, int collected, int withdrawn)
{
	/*
	 * Order the store of cq->ready before that of cq->expected, so that has_ready() does
	 * not compare a stale ready count with the reduced expected count.
	 */
	atomic_sub_return(collected, &cq->ready);
	kjob_cq_add_expected(cq, -collected - withdrawn);
	/*
	 * cq->wake_threshold may now be unreachable. The xchg in wake_waiters() orders the
	 * store of cq->expected before the load of cq->wake_threshold. Pairs with the cmpxchg
	 * in kjob_cq_arm_wakeup().
	 */
	wake_waiters(cq);
}
