/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The pool and its per-CPU state.
 *
 * Fields are tagged with what protects them:
 *
 *	I: set at creation, then read-only
 *	P: written under pool->lock
 *	Q: written under queue->lock
 *	M: written under pool->mutex
 *	A: atomic, or ordered as documented where it is used
 *
 * Lock order: pool->spawning, CPU hotplug, pool->mutex, pool->lock, queue->lock. The last two
 * are raw spinlocks, and are never held across a job's function or callback.
 * docs/architecture.md has the order of all locks.
 *
 * A pool is freed after an RCU grace period. Code that accesses a pool after it has given up
 * the job that kept the pool alive must be in an RCU read-side section. Disabled preemption
 * counts as one.
 */
#ifndef KJOB_CORE_POOL_H
#define KJOB_CORE_POOL_H

#include <linux/bitmap.h>
#include <linux/completion.h>
#include <linux/irq_work.h>
#include <linux/mutex.h>
#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/spinlock.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "job.h"

/* A pool's per-CPU state. The counters only increase, and are read as sums over all CPUs. */
struct kjob_cpu {
	struct kjob_lane *lanes[KJOB_NR_PRIORITIES]; /* M: those to which this CPU submits */
	unsigned long released; /* slots; see admission.c */
	unsigned long begun[KJOB_NR_COLORS]; /* jobs, by flush color; see flush.c */
	atomic_long_t finished[KJOB_NR_COLORS];
	struct kjob_counters {
		atomic64_t accepted;
		atomic64_t outcomes[KJOB_NR_OUTCOMES];
		atomic64_t stolen;
		atomic64_t inline_runs;
		atomic64_t unobserved;
		atomic64_t leaks;
		atomic64_t blocked_ns;
		atomic64_t context_switches;
	} count;
	unsigned long nr_weighted; /* jobs that the latency samples so far represent */
};

/* The accumulator for a &struct kjob_histogram. */
struct kjob_bins {
	atomic64_t sum_ns;
	atomic64_t buckets[KJOB_BUCKETS];
};

/* Written only by the @tick work item. */
struct kjob_watchdog {
	struct delayed_work tick;
	unsigned int progress; /* sum of the execs' progress counters at the last tick */
	bool queued; /* a job was ready at the last tick */
	bool reported;
	u64 stalled_ms;
	unsigned long stalls;
};

/* Sum a field of &struct kjob_cpu, given by its per-CPU address, over all CPUs. */
#define kjob_sum(counter)                                                   \
	({                                                                  \
		__auto_type __counter = (counter);                          \
		unsigned int __cpu;                                         \
		u64 __sum = 0;                                              \
                                                                            \
		for_each_possible_cpu(__cpu)                                \
			__sum += READ_ONCE(*per_cpu_ptr(__counter, __cpu)); \
		(typeof(*__counter + 0))__sum;                              \
	})

/* Add @n to a field of &struct kjob_counters, given by its per-CPU address. */
static __always_inline void kjob_add_count(atomic64_t __percpu *count, u64 n)
{
	/* A 32-bit CPU needs an atomic operation, or a reader could see a torn value. */
	if (IS_ENABLED(CONFIG_64BIT))
		this_cpu_add(count->counter, n);
	else
		atomic64_add(n, raw_cpu_ptr(count));
}

/* Ready jobs have a level: their priority, or this one for forks that did not fit in a deque. */
#define KJOB_LEVEL_FORKED KJOB_NR_PRIORITIES
#define KJOB_NR_LEVELS (KJOB_NR_PRIORITIES + 1)

/* pool->slowpath_flags: the conditions that a worker checks between jobs, with one load. */
#define KJOB_SLOWPATH_LEVEL(level) BIT(level) /* the level may have a job; see wakeup.c */
#define KJOB_SLOWPATH_BLOCKED_SUBMITTERS BIT(4) /* admit them after every job */
#define KJOB_SLOWPATH_OVERSUBSCRIBED BIT(5) /* nr_workers exceeds concurrency */
#define KJOB_SLOWPATH_STOP BIT(6)
#define KJOB_SLOWPATH_COUNTING BIT(7) /* this and the next: see admission.c */
#define KJOB_SLOWPATH_FULL BIT(8)

struct kjob_pool {
	/* Read for every job, and seldom written. */
	struct kjob_cpu __percpu *cpu; /* I */
	struct kjob_queue **queues; /* I: one per present CPU in @cpus */
	unsigned int nr_queues; /* I */
	enum kjob_pool_state state; /* P */
	atomic_t slowpath_flags;
	unsigned int epoch; /* P: the flush epoch; see flush.c */
	int concurrency; /* P: the target for @nr_runnable */
	struct kjob_pool_config config; /* P and M: every default resolved */

	/* Written when a worker sleeps or wakes. */
	atomic_t nr_runnable ____cacheline_aligned_in_smp; /* started, not idle or blocked */
	atomic_t nr_spinning; /* workers in kjob_spin_for_work() */
	atomic_t nr_blocked; /* workers asleep in a job, or in a managed block */
	atomic_t nr_managed_blocks; /* workers between kjob_block_begin() and kjob_block_end() */
	int steal_throttled; /* A: a worker is in kjob_throttle_stealing() */
	unsigned long throttle_expires; /* A: jiffies at which @steal_throttled expires */
	unsigned int nr_blocked_submitters; /* P: the length of @blocked_submitters */
	unsigned int id_limit; /* M: greater than every worker's id */
	int helpers_waiting; /* A: see kjob_request_wakeup() */
	DECLARE_BITMAP(idle, KJOB_WORKERS_MAX); /* A: by worker id */
	DECLARE_BITMAP(forking, KJOB_WORKERS_MAX); /* A: workers whose deque is in use */
	/* A: by level and index, the queues that may have a ready job. See wakeup.c. */
	unsigned long nonempty[KJOB_NR_LEVELS]
			      [BITS_TO_LONGS(KJOB_WORKERS_MAX)] ____cacheline_aligned_in_smp;

	raw_spinlock_t lock ____cacheline_aligned_in_smp;
	unsigned long granted; /* P: total slots granted; see admission.c */
	unsigned long released; /* P: the last sum of kjob_cpu.released */
	bool has_cached_slots; /* P: false if every cache is empty */
	atomic_t reserved; /* slots held by reservations */
	struct list_head blocked_submitters; /* P: submitters waiting for a slot, oldest first */

	unsigned int nr_workers; /* P: includes those that have not started */
	unsigned int nr_unspawned; /* P: workers that need a thread */
	atomic_t nr_starting; /* workers that have not yet searched for a job */
	unsigned int nr_compensating; /* P: workers added for managed blocks */
	unsigned int peak_workers; /* P */
	bool spawn_failed; /* P: thread creation failed, and @respawn has not run yet */
	unsigned long spawn_began; /* A: jiffies when the latest thread creation began */
	u64 spawn_failures; /* P */
	struct list_head retired; /* P: workers to reap */
	struct xarray workers; /* M, read under RCU: by id */
	struct mutex spawning; /* serializes starting and reaping threads */
	struct work_struct manager; /* starts and reaps threads */
	struct delayed_work respawn;
	struct work_struct terminate_work;
	struct irq_work replace_work; /* see kjob_sched_out() */
	struct list_head deferred; /* P: claimed tasks for @deferred_work */
	struct work_struct deferred_work;
	struct delayed_work orphan_scan; /* see kjob_drop_orphans() */

	struct mutex mutex; /* configuration and affinity */
	cpumask_var_t cpus; /* I */
	cpumask_var_t online; /* M: the part of @cpus that is online */
	unsigned int nr_online; /* P and M */
	bool core_is_default; /* M: core_workers was left at its default */
	struct list_head hotplug; /* on kjob_hotplug_pools */

	struct kjob_watchdog watchdog;
	struct kjob_bins queue_wait;
	struct kjob_bins run_time;

	struct list_head waiters; /* P: see kjob_wait_for_pool() */
	struct list_head node; /* on kjob_pools */
	struct rcu_work free;
	u64 id; /* I */
	char name[KJOB_NAME_MAX + 1]; /* I */
#ifdef CONFIG_LOCKDEP
	struct lock_class_key key;
	struct lockdep_map lockdep_map;
#endif
};

#define kjob_for_each_queue(queue, pool) \
	for (struct kjob_queue **__next = (pool)->queues; ((queue) = *__next); __next++)

/*
 * Returns the first set bit at or after @bit in one of a pool's bitmaps, or %KJOB_WORKERS_MAX.
 * The bits change concurrently. The caller's barrier determines which changes are visible.
 */
static inline unsigned int kjob_find_next_bit(const unsigned long *bits, unsigned int size,
					      unsigned int bit)
{
	/* Most pools fit in one word, and a constant size lets find_next_bit() be inlined. */
	if (size <= BITS_PER_LONG)
		bit = data_race(find_next_bit(bits, BITS_PER_LONG, bit)); /* racy by design */
	else
		bit = data_race(find_next_bit(bits, size, bit)); /* racy by design */
	return bit < size ? bit : KJOB_WORKERS_MAX;
}

/* Returns the first worker id at or after @id in @ids, which is pool->idle or pool->forking. */
static inline unsigned int kjob_find_next_id(const struct kjob_pool *pool, const unsigned long *ids,
					     unsigned int id)
{
	return kjob_find_next_bit(ids, READ_ONCE(pool->id_limit), id);
}

static inline bool kjob_has_any_id(const struct kjob_pool *pool, const unsigned long *ids)
{
	return kjob_find_next_id(pool, ids, 0) < KJOB_WORKERS_MAX;
}

static inline bool kjob_may_have_level(const struct kjob_pool *pool, unsigned int level)
{
	return atomic_read(&pool->slowpath_flags) & KJOB_SLOWPATH_LEVEL(level);
}

static inline void kjob_set_slowpath_flag(struct kjob_pool *pool, int flag, bool on)
{
	lockdep_assert_held(&pool->lock);
	if (on != !!(atomic_read(&pool->slowpath_flags) & flag))
		atomic_xor(flag, &pool->slowpath_flags);
}

static inline unsigned int kjob_get_flush_color(const struct kjob_pool *pool)
{
	return READ_ONCE(pool->epoch) % KJOB_NR_COLORS;
}

/* Set the bits @mask of current->flags to those in @flags. Returns the previous flags. */
static inline unsigned int kjob_update_task_flags(unsigned int mask, unsigned int flags)
{
	unsigned int previous = current->flags;

	/* Only this thread writes its flags, while the scheduler reads other bits of them. */
	data_race(current->flags = (previous & ~mask) | (flags & mask));
	return previous;
}

static inline bool kjob_pool_is_running(const struct kjob_pool *pool)
{
	return READ_ONCE(pool->state) == KJOB_POOL_RUNNING;
}

static inline bool kjob_pool_is_stopping(const struct kjob_pool *pool)
{
	return READ_ONCE(pool->state) == KJOB_POOL_STOP;
}

extern struct workqueue_struct *kjob_wq;
extern struct workqueue_struct *kjob_end_wq;
extern struct workqueue_struct *kjob_exit_wq;
int kjob_core_init(void);
void kjob_core_exit(void);

void __kjob_check_drained(struct kjob_pool *pool);

/* Call after each event that may leave a pool without jobs, and a full barrier or queue->lock. */
static inline void kjob_check_drained(struct kjob_pool *pool)
{
	if (unlikely(!kjob_pool_is_running(pool)))
		__kjob_check_drained(pool);
}

#endif /* KJOB_CORE_POOL_H */
