// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks at the end of a round: each pool's statistics must match the recorded counts.
 */
#include <linux/delay.h>

#include "torture.h"

/* check_slot_count() is skipped for a pool with a greater capacity. */
#define FILL_LIMIT 64

/* No scenario has more jobs pending. The worst case is 24 jobs with 30 descendants each. */
#define MAX_PENDING_PER_THREAD 1024

/* In a round without parallel loops, the actual and expected counts must be equal. */
static void check_outcome_counts(struct torture_pool *tpool, const struct kjob_pool_stats *stats)
{
	const u64 actual[] = {
		[KJOB_SUCCEEDED] = stats->succeeded, [KJOB_FAILED] = stats->failed,
		[KJOB_REJECTED] = stats->rejected,   [KJOB_DISCARDED] = stats->discarded,
		[KJOB_CANCELLED] = stats->cancelled, [KJOB_INTERRUPTED] = stats->interrupted,
		[KJOB_TIMED_OUT] = stats->timed_out, [KJOB_DROPPED] = stats->dropped,
		[KJOB_SKIPPED] = stats->skipped,
	};
	u64 nr_unobserved = atomic_read(&tpool->nr_unobserved), loops = atomic_read(&tpool->loops);
	u64 expected_total = nr_unobserved, actual_total = 0, unrecorded = 0;

	for (enum kjob_outcome outcome = 0; outcome <= KJOB_SKIPPED; outcome++) {
		u64 expected = atomic_read(&tpool->outcomes[outcome]);

		if (outcome != KJOB_REJECTED) {
			expected_total += expected;
			actual_total += actual[outcome];
		}
		if (outcome == KJOB_FAILED)
			expected += stats->unobserved;
		CHECK(actual[outcome] >= expected);
		/* A parallel loop resubmits its root job if that is discarded. */
		if (outcome != KJOB_DISCARDED || !loops)
			unrecorded += actual[outcome] - expected;
	}
	CHECK(expected_total == atomic_read(&tpool->accepted));
	CHECK(actual_total == stats->accepted && actual_total >= expected_total);
	/* A detached job that fails in a pool that is stopping counts as interrupted. */
	CHECK(stats->unobserved == nr_unobserved ||
	      (stats->unobserved < nr_unobserved && tpool->stopping));
	CHECK(unrecorded <= loops + nr_unobserved - stats->unobserved);
}

/* An idle pool's counters are the sums of its per-CPU counters, and no CPU has a job. */
static void check_cpu_counters(struct torture_pool *tpool, const struct kjob_pool_stats *stats)
{
	u64 accepted = 0, ended = 0, rejected = 0;
	struct kjob_cpu_stats cpu_stats;
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		kjob_pool_get_cpu_stats(tpool->pool, cpu, &cpu_stats);
		CHECK(!cpu_stats.queued && !cpu_stats.waiting);
		accepted += cpu_stats.accepted;
		ended += cpu_stats.ended;
		rejected += cpu_stats.rejected;
	}
	CHECK(accepted == stats->accepted && ended == accepted && rejected == stats->rejected);
}

static void check_counters(struct torture_pool *tpool, const struct kjob_pool_stats *stats)
{
	check_outcome_counts(tpool, stats);
	check_cpu_counters(tpool, stats);
	CHECK(!stats->queued && !stats->waiting && !stats->reserved && !stats->blocked_submitters);
	CHECK(stats->leaks == atomic_read(&tpool->leaks));
	CHECK(stats->peak_workers <= tpool->worker_limit);
}

/*
 * Counts the slots of an idle pool by filling it with promises. @workers was read earlier:
 * workers may have retired since, and filling the pool may add some.
 */
static void check_slot_count(struct torture_pool *tpool, unsigned int capacity,
			     unsigned int workers)
{
	unsigned int max_count = capacity + tpool->worker_limit + 1, n;
	struct kjob_task *promises = kvcalloc(max_count, sizeof(*promises), GFP_KERNEL);
	struct kjob_pool_stats full;

	if (!CHECK(promises))
		return;
	for (n = 0; n < max_count; n++) {
		kjob_promise_init(&promises[n], NULL);
		if (!record_submit(tpool, kjob_try_submit(tpool->pool, &promises[n].job)))
			break;
	}
	kjob_pool_get_stats(tpool->pool, &full);
	CHECK(n >= capacity + full.workers);
	CHECK(n <= capacity + max(workers, full.workers));

	atomic_add(n, &tpool->outcomes[KJOB_CANCELLED]);
	while (n--)
		CHECK(kjob_cancel(&promises[n].job));
	kvfree(promises);
}

/* Excess workers must retire. If they do not, the round is reported as stalled. */
static void check_worker_count(struct torture_pool *tpool, const struct kjob_pool_config *config)
{
	struct kjob_pool_stats stats;

	for (;;) {
		kjob_pool_get_stats(tpool->pool, &stats);
		if (stats.workers <= config->max_workers)
			break;
		usleep_range(1000, 2000);
	}
	CHECK(stats.workers >= config->core_workers || (config->flags & KJOB_POOL_CORE_TIMEOUT));
}

/* Every scenario has finished, so each slot must be free, and none lost or duplicated. */
void check_idle_pool(struct round *round, struct torture_pool *tpool)
{
	struct kjob_pool_config config;
	struct kjob_pool_stats stats;
	unsigned int capacity;

	kjob_pool_flush(tpool->pool);
	kjob_pool_get_config(tpool->pool, &config);
	kjob_pool_get_stats(tpool->pool, &stats);
	check_counters(tpool, &stats);
	if (tpool->shutting_down)
		return;

	capacity = config.capacity == KJOB_HANDOFF ? 0 : config.capacity;
	CHECK(stats.free_places == capacity + stats.workers);
	/* A pool that always had a free slot rejects and discards nothing. */
	if (!tpool->was_reconfigured && capacity >= round->nr_threads * MAX_PENDING_PER_THREAD)
		CHECK(!stats.rejected && !stats.discarded);
	if (capacity <= FILL_LIMIT)
		check_slot_count(tpool, capacity, stats.workers);
	check_worker_count(tpool, &config);
}

void check_terminated_pool(struct torture_pool *tpool)
{
	struct kjob_pool_stats stats;

	kjob_pool_get_stats(tpool->pool, &stats);
	check_counters(tpool, &stats);
	CHECK(stats.state == KJOB_POOL_TERMINATED && !stats.workers && !stats.running);
	CHECK(!stats.blocked_workers);
	CHECK(xa_empty(&tpool->worker_threads) && atomic_read(&tpool->terminations) == 1);
}
