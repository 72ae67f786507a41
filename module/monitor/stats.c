// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pool statistics: gauges, and the sums of per-CPU counters.
 */
#include <linux/export.h>

#include "../core/admission.h"
#include "../core/worker.h"

static u64 kjob_sum_count(const atomic64_t __percpu *count)
{
	unsigned int cpu;
	u64 sum = 0;

	for_each_possible_cpu(cpu)
		sum += atomic64_read(per_cpu_ptr(count, cpu));
	return sum;
}

static unsigned int kjob_count_queued(struct kjob_queue *queue)
{
	unsigned int queued = 0;
	struct kjob_lane *lane;

	kjob_for_each_lane(lane, queue) {
		const struct kjob_ring *ring = &lane->ring;
		unsigned long tail = READ_ONCE(ring->tail);
		long n = min_t(long, tail - READ_ONCE(ring->head), ring->mask + 1);

		scoped_guard(raw_spinlock_irqsave, &queue->lock)
			queued += lane->nr_added - lane->nr_removed;
		/* Cancelled jobs leave NULL entries, so tail - head is not the count. */
		for (; n > 0; n--)
			queued += !!READ_ONCE(ring->entries[(tail - n) & ring->mask]);
	}
	return queued;
}

static bool kjob_count_exec(struct kjob_exec *exec, void *data)
{
	struct kjob_pool_stats *stats = data;

	stats->running += !!READ_ONCE(exec->job);
	return false;
}

/* Computed as in kjob_pool_get_cpu_stats(), so that each gauge equals the sum over the CPUs. */
static void kjob_read_job_gauges(struct kjob_pool *pool, struct kjob_pool_stats *stats)
{
	struct kjob_queue *queue;

	kjob_visit_execs(pool, 0, kjob_count_exec, stats);
	kjob_for_each_queue(queue, pool) {
		stats->queued += kjob_count_queued(queue);
		stats->waiting += kjob_count_waiting(queue);
	}
}

static void kjob_read_counters(struct kjob_pool *pool, struct kjob_pool_stats *stats)
{
	u64 outcomes[KJOB_NR_OUTCOMES];

	for (enum kjob_outcome outcome = 0; outcome < KJOB_NR_OUTCOMES; outcome++)
		outcomes[outcome] = kjob_sum_count(&pool->cpu->count.outcomes[outcome]);
	/*
	 * Load count.outcomes before count.accepted, so that the outcomes never exceed the
	 * accepted jobs. Pairs with the barrier in the claim between a job's two increments,
	 * and with smp_wmb() in kjob_count_run().
	 */
	smp_rmb();
	stats->accepted = kjob_sum_count(&pool->cpu->count.accepted);

	stats->succeeded = outcomes[KJOB_SUCCEEDED];
	stats->failed = outcomes[KJOB_FAILED];
	stats->rejected = outcomes[KJOB_REJECTED];
	stats->discarded = outcomes[KJOB_DISCARDED];
	stats->cancelled = outcomes[KJOB_CANCELLED];
	stats->interrupted = outcomes[KJOB_INTERRUPTED];
	stats->timed_out = outcomes[KJOB_TIMED_OUT];
	stats->dropped = outcomes[KJOB_DROPPED];
	stats->skipped = outcomes[KJOB_SKIPPED];
	stats->stolen = kjob_sum_count(&pool->cpu->count.stolen);
	stats->inline_runs = kjob_sum_count(&pool->cpu->count.inline_runs);
	stats->unobserved = kjob_sum_count(&pool->cpu->count.unobserved);
	stats->leaks = kjob_sum_count(&pool->cpu->count.leaks);
	stats->blocked_ns = kjob_sum_count(&pool->cpu->count.blocked_ns);
	stats->context_switches = kjob_sum_count(&pool->cpu->count.context_switches);
	stats->stalls = READ_ONCE(pool->watchdog.stalls);
}

/* Cached slots are counted without being reclaimed, so that submitters keep their fast path. */
static void kjob_read_gauges(struct kjob_pool *pool, struct kjob_pool_stats *stats)
{
	struct kjob_queue *queue;
	struct kjob_lane *lane;
	long free;

	guard(raw_spinlock_irqsave)(&pool->lock);
	free = kjob_get_nr_slots(pool) - (long)(pool->granted - kjob_sum(&pool->cpu->released));
	kjob_for_each_queue(queue, pool)
		kjob_for_each_lane(lane, queue)
			free += kjob_ring_get_cached_slots(&lane->ring);

	stats->state = pool->state;
	stats->workers = pool->nr_workers;
	stats->peak_workers = pool->peak_workers;
	stats->blocked_workers = atomic_read(&pool->nr_blocked);
	stats->reserved = atomic_read(&pool->reserved);
	stats->free_places = pool->state == KJOB_POOL_RUNNING ? max(free, 0L) : 0;
	stats->blocked_submitters = pool->nr_blocked_submitters;
	stats->spawn_failures = pool->spawn_failures;
}

/**
 * kjob_pool_get_stats - read a pool's gauges and counters
 * @pool: the pool
 * @stats: receives the statistics
 *
 * Context: Any context but NMI.
 */
void kjob_pool_get_stats(struct kjob_pool *pool, struct kjob_pool_stats *stats)
{
	memset(stats, 0, sizeof(*stats));
	kjob_read_gauges(pool, stats);
	kjob_read_job_gauges(pool, stats);
	kjob_read_counters(pool, stats);
}
EXPORT_SYMBOL_GPL(kjob_pool_get_stats);

static bool kjob_count_exec_on_cpu(struct kjob_exec *exec, void *data)
{
	struct kjob_cpu_stats *stats = data;

	if (task_cpu(exec->task) == stats->cpu) {
		stats->workers += exec->is_worker;
		stats->running += !!READ_ONCE(exec->job);
	}
	return false;
}

static void kjob_read_queue(struct kjob_queue *queue, struct kjob_cpu_stats *stats)
{
	stats->has_queue = 1;
	stats->queued = kjob_count_queued(queue);
	stats->waiting = kjob_count_waiting(queue);
}

/**
 * kjob_pool_get_cpu_stats - read one CPU's share of a pool's gauges and counters
 * @pool: the pool
 * @cpu: any possible CPU
 * @stats: receives the statistics
 *
 * Context: Any context but NMI.
 */
void kjob_pool_get_cpu_stats(struct kjob_pool *pool, unsigned int cpu, struct kjob_cpu_stats *stats)
{
	const struct kjob_counters *count = &per_cpu_ptr(pool->cpu, cpu)->count;
	struct kjob_queue *queue;

	*stats = (struct kjob_cpu_stats){
		.cpu = cpu,
		.accepted = atomic64_read(&count->accepted),
		.rejected = atomic64_read(&count->outcomes[KJOB_REJECTED]),
		.stolen = atomic64_read(&count->stolen),
		.inline_runs = atomic64_read(&count->inline_runs),
		.blocked_ns = atomic64_read(&count->blocked_ns),
	};
	for (enum kjob_outcome outcome = 0; outcome < KJOB_NR_OUTCOMES; outcome++)
		if (outcome != KJOB_REJECTED)
			stats->ended += atomic64_read(&count->outcomes[outcome]);
	kjob_for_each_queue(queue, pool)
		if (queue->cpu == cpu)
			kjob_read_queue(queue, stats);
	kjob_visit_execs(pool, 0, kjob_count_exec_on_cpu, stats);
}
EXPORT_SYMBOL_GPL(kjob_pool_get_cpu_stats);
