// SPDX-License-Identifier: GPL-2.0-only
/*
 * Enqueuing and claiming jobs. queue.h describes the data structure.
 */
#include <linux/log2.h>
#include <linux/slab.h>
#include <linux/topology.h>

#include "worker.h"

/* Ring entries. The largest ring takes as much memory as a worker's stack. */
#define KJOB_RING_MIN 64U
#define KJOB_RING_MAX 2048U

/* Most pools do not use the high and low priorities, so those rings are smaller. */
#define KJOB_PRIORITY_RING_MAX 512U

/* The most listed jobs that move to the ring in one critical section. */
#define KJOB_LIST_BATCH 64L

/* Like jiffies, indices start just below the wraparound, so that it is always exercised. */
#define KJOB_RING_START (-100UL)

static bool kjob_lane_init(struct kjob_queue *queue, unsigned int level, unsigned int entries)
{
	struct kjob_lane *lane = &queue->lanes[level];

	if (level != KJOB_PRIO_NORMAL)
		entries = level == KJOB_LEVEL_FORKED ? 1 : min(entries, KJOB_PRIORITY_RING_MAX);
	lane->ring.mask = entries - 1;
	lane->ring.head = KJOB_RING_START;
	lane->ring.tail = KJOB_RING_START;
	lane->ring.evict_cursor = KJOB_RING_START;
	atomic64_set(&lane->ring.producer_state, (u64)KJOB_RING_START << 32);
	lane->nonempty_word = &queue->pool->nonempty[level][BIT_WORD(queue->index)];
	lane->nonempty_bit = BIT_MASK(queue->index);
	lane->queue = queue;
	lane->level = level;
	lane->sample_index = KJOB_RING_START;
	kjob_list_init(&lane->list);
	kjob_cursor_start(&lane->evict_cursor, &lane->list, false);
	lane->ring.entries = kvzalloc_node(entries * sizeof(struct kjob *), GFP_KERNEL_ACCOUNT,
					   cpu_to_node(queue->cpu));
	return lane->ring.entries;
}

struct kjob_queue *kjob_queue_create(struct kjob_pool *pool, unsigned int index, unsigned int cpu)
{
	unsigned int capacity = pool->config.capacity == KJOB_HANDOFF ? 0 : pool->config.capacity;
	unsigned int entries = roundup_pow_of_two(
		clamp(capacity + pool->config.core_workers, KJOB_RING_MIN, KJOB_RING_MAX));
	struct kjob_queue *queue;

	queue = kzalloc_node(ALIGN(struct_size(queue, nearest, pool->nr_queues), SMP_CACHE_BYTES),
			     GFP_KERNEL_ACCOUNT, cpu_to_node(cpu));
	if (!queue)
		return NULL;

	queue->pool = pool;
	queue->index = index;
	queue->cpu = cpu;
	raw_spin_lock_init(&queue->lock);
	kjob_list_init(&queue->execs);
	kjob_list_init(&queue->parked[false]);
	kjob_list_init(&queue->parked[true]);
	for (unsigned int level = 0; level < KJOB_NR_LEVELS; level++) {
		if (!kjob_lane_init(queue, level, entries)) {
			kjob_queue_free(queue);
			return NULL;
		}
	}
	return queue;
}

void kjob_queue_free(struct kjob_queue *queue)
{
	struct kjob_lane *lane;

	kjob_for_each_lane(lane, queue)
		kvfree(lane->ring.entries);
	kfree(queue);
}

/*
 * Move the oldest jobs of the list to the ring, where they are claimed without the lock.
 * Returns true if any moved. A lockless reader that checks the ring and then the list could
 * miss them, so the last job stays on the list, and the caller must call kjob_notify_lane().
 */
static bool kjob_refill_ring(struct kjob_lane *lane)
{
	struct list_head *list = &lane->list.head;
	struct kjob_ring_cursor cursor;
	long n = 0;
	struct kjob *job;

	if (!kjob_pool_is_running(lane->queue->pool) || lane->level == KJOB_LEVEL_FORKED)
		return false;

	list_for_each_entry(job, list, node) {
		if (n == KJOB_LIST_BATCH || list_is_last(&job->node, list))
			break;
		n++;
	}
	n = n ? min(n, kjob_ring_get_free_entries(&lane->ring, &cursor)) : 0;
	if (n <= 0 || !kjob_ring_open(&lane->ring, &cursor, n, 0))
		return false;

	while (n--) {
		job = list_first_entry(list, struct kjob, node);
		kjob_lane_del(lane, job);
		kjob_put_job(&cursor, job, kjob_get_traits(job));
	}
	kjob_ring_close(&lane->ring, &cursor);
	return true;
}

/* Claim the oldest job of @lane, storing it in @claimant first. Returns NULL if there is none. */
struct kjob *kjob_dequeue(struct kjob_lane *lane, struct kjob **claimant)
{
	struct list_head *list = &lane->list.head;
	struct kjob *job = kjob_ring_take(&lane->ring, claimant);
	bool refilled;

	if (job || list_empty(list))
		return job;

	scoped_guard(raw_spinlock_irqsave, &lane->queue->lock) {
		/* An older job may have entered the ring since the unlocked attempt. */
		job = kjob_ring_take(&lane->ring, claimant);
		if (job || list_empty(list))
			return job;

		job = list_first_entry(list, struct kjob, node);
		WRITE_ONCE(*claimant, job);
		kjob_lane_del(lane, job);
		refilled = kjob_refill_ring(lane);
	}
	/*
	 * Orders the store to @claimant before the caller's load of exec->signalled, as the
	 * cmpxchg of a ring claim does. Pairs with the barrier in kjob_signal_exec().
	 */
	smp_mb();
	if (refilled) {
		guard(preempt)();
		kjob_notify_lane(lane->queue->pool, lane);
	}
	return job;
}

/* The deque entry that the fork @job was last put in, or NULL. Call under RCU. */
struct kjob **kjob_find_deque_entry(struct kjob_queue *queue, struct kjob *job)
{
	struct kjob_worker *forker = xa_load(&queue->pool->workers, READ_ONCE(job->worker));

	return forker ? &forker->deque.entries[READ_ONCE(job->index) % KJOB_DEQUE_SIZE] : NULL;
}

/* Whether kjob_claim_job() would find @job ready on @queue. Call under RCU. */
bool kjob_is_queued(struct kjob_queue *queue, struct kjob *job)
{
	struct kjob **entry;

	guard(raw_spinlock_irqsave)(&queue->lock);
	entry = kjob_find_entry(queue, job);
	return kjob_is_on_list(queue, job, KJOB_LISTED) ||
	       (entry && kjob_untag_entry(READ_ONCE(*entry)) == job);
}

/* The slow path of kjob_claim_job(). */
bool kjob_claim_locked(struct kjob_queue *queue, struct kjob *job, bool even_parked)
{
	guard(raw_spinlock_irqsave)(&queue->lock);
	if (kjob_is_on_list(queue, job, KJOB_LISTED))
		kjob_lane_del(kjob_get_lane(queue, atomic_read(&job->state)), job);
	else if (even_parked && kjob_is_on_list(queue, job, KJOB_PARKED))
		kjob_parked_del(queue, job);
	else
		/* The job may have entered the ring since the first attempt. */
		return kjob_claim_entry(queue, job);
	return true;
}
