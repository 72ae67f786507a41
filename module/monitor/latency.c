// SPDX-License-Identifier: GPL-2.0-only
/*
 * Histograms of queue wait and run time.
 *
 * The gap between sampled jobs starts at zero and grows with each sample, and every watchdog
 * tick resets it. A lightly loaded pool therefore samples every job, and a busy pool only a
 * few. Each sample is weighted by the number of jobs that its CPU has run since the previous
 * sample.
 */
#include <linux/export.h>
#include <linux/ktime.h>

#include "../core/exec.h"
#include "inspect.h"
#include "latency.h"

/* The number of samples after which the gap reaches its maximum. */
#define KJOB_SAMPLE_RAMP 128U

static u64 *kjob_get_ready_time(struct kjob *job)
{
	return kjob_is_task(job) ? &kjob_get_extension(job)->ready_ns : &job->ready_ns;
}

/* Timestamp @job, which is at ring index @index, and choose the lane's next sample. */
void kjob_begin_sample(struct kjob_lane *lane, struct kjob *job, unsigned long index)
{
	unsigned int nr_samples = min(READ_ONCE(lane->nr_samples) + 1, KJOB_SAMPLE_RAMP);

	WRITE_ONCE(lane->nr_samples, nr_samples);
	WRITE_ONCE(lane->sample_index, index + 1 + nr_samples * nr_samples / 16);
	*kjob_get_ready_time(job) = ktime_get_ns();
	atomic_or(KJOB_SAMPLED, &job->state);
}

/* Sample each lane's next job. Returns whether any job was sampled since the previous call. */
bool kjob_sample_restart(struct kjob_pool *pool)
{
	struct kjob_queue *queue;
	struct kjob_lane *lane;
	bool active = false;

	/* If a submitter overwrites these stores, its samples are postponed to the next call. */
	kjob_for_each_queue(queue, pool) {
		kjob_for_each_lane(lane, queue) {
			active |= !!READ_ONCE(lane->nr_samples);
			WRITE_ONCE(lane->nr_samples, 0);
			WRITE_ONCE(lane->sample_index, READ_ONCE(lane->ring.tail));
		}
	}
	return active;
}

/* Returns the number of jobs that have finished on @cpu since the previous call, at least 1. */
static unsigned long kjob_get_sample_weight(struct kjob_cpu *cpu)
{
	unsigned long ran = atomic64_read(&cpu->count.outcomes[KJOB_SUCCEEDED]) +
			    atomic64_read(&cpu->count.outcomes[KJOB_FAILED]);

	return max_t(long, ran - xchg(&cpu->nr_weighted, ran), 1);
}

/* Called when @pool goes idle, so that the next sample is not weighted by earlier jobs. */
void kjob_reset_sample_weights(struct kjob_pool *pool)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		kjob_get_sample_weight(per_cpu_ptr(pool->cpu, cpu));
}

/* The inverse of kjob_bucket_ns(). */
static unsigned int kjob_get_bucket_index(u64 ns)
{
	u32 us = min_t(u64, div_u64(ns, NSEC_PER_USEC), U32_MAX);
	unsigned int shift;

	if (us < 4)
		return us;
	shift = ilog2(us) - 2;
	return 4 * shift + (us >> shift);
}

static void kjob_record_sample(struct kjob_bins *bins, u64 ns, unsigned long weight)
{
	atomic64_add(weight, &bins->buckets[kjob_get_bucket_index(ns)]);
	atomic64_add(ns * weight, &bins->sum_ns);
}

/* Run a job that a worker has claimed, and time it. Returns as kjob_run_any(). */
bool kjob_run_sampled(struct kjob_exec *exec, struct kjob *job)
{
	int state = atomic_fetch_andnot(KJOB_SAMPLED, &job->state);
	struct kjob_pool *pool = exec->pool;
	u64 start = ktime_get_ns();
	u64 waited_ns = start - *kjob_get_ready_time(job);
	unsigned long weight;
	bool finished;

	kjob_record_progress(exec);
	finished = kjob_run_any(exec, job, state);

	weight = kjob_get_sample_weight(raw_cpu_ptr(pool->cpu));
	kjob_record_sample(&pool->run_time, ktime_get_ns() - start, weight);
	kjob_record_sample(&pool->queue_wait, waited_ns, weight);
	return finished;
}

static void kjob_read_bins(const struct kjob_bins *bins, struct kjob_histogram *histogram)
{
	histogram->sum_ns = atomic64_read(&bins->sum_ns);
	for (int i = 0; i < KJOB_BUCKETS; i++)
		histogram->buckets[i] = atomic64_read(&bins->buckets[i]);
}

/**
 * kjob_pool_get_latency - read a pool's histograms of queue wait and run time
 * @pool: the pool
 * @latency: receives the histograms; too large for the stack
 *
 * Context: Any context.
 */
void kjob_pool_get_latency(struct kjob_pool *pool, struct kjob_latency *latency)
{
	kjob_read_bins(&pool->queue_wait, &latency->queue_wait);
	kjob_read_bins(&pool->run_time, &latency->run_time);
}
EXPORT_SYMBOL_GPL(kjob_pool_get_latency);
