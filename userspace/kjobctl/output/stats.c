// SPDX-License-Identifier: MIT

#include "stats.h"

#define FIELD(owner, field, kind, text) \
	.name = #field, .help = (text), .offset = offsetof(struct owner, field), .type = STAT_##kind
#define POOL(field, kind, text) { FIELD(kjob_pool_stats, field, kind, text) }
#define CPU(field, kind, text) { FIELD(kjob_cpu_stats, field, kind, text) }
#define OUTCOME(field, counted) \
	{ FIELD(kjob_pool_stats, field, COUNTER, "Jobs by outcome"), .outcome = (counted) }

const struct stat_field stat_fields[] = {
	POOL(workers, GAUGE, "Workers"),
	POOL(peak_workers, GAUGE, "The peak number of workers"),
	POOL(blocked_workers, GAUGE, "Workers that sleep in a job"),
	POOL(running, GAUGE, "Jobs that are executing"),
	POOL(queued, GAUGE, "Jobs that are ready and have not started"),
	POOL(waiting, GAUGE, "Jobs that wait for a time, a job or a permit"),
	POOL(reserved, GAUGE, "Slots held by reservations"),
	POOL(free_places, GAUGE, "Jobs that the pool can still accept without growing"),
	POOL(blocked_submitters, GAUGE, "Threads blocked waiting for a slot"),
	POOL(accepted, COUNTER, "Jobs accepted"),
	OUTCOME(succeeded, KJOB_SUCCEEDED),
	OUTCOME(failed, KJOB_FAILED),
	OUTCOME(rejected, KJOB_REJECTED),
	OUTCOME(discarded, KJOB_DISCARDED),
	OUTCOME(cancelled, KJOB_CANCELLED),
	OUTCOME(interrupted, KJOB_INTERRUPTED),
	OUTCOME(timed_out, KJOB_TIMED_OUT),
	OUTCOME(dropped, KJOB_DROPPED),
	OUTCOME(skipped, KJOB_SKIPPED),
	POOL(stolen, COUNTER, "Jobs taken from another CPU's queue"),
	POOL(inline_runs, COUNTER, "Jobs run by their submitter or by a job that waited for them"),
	POOL(unobserved, COUNTER, "Failures that no owner observed"),
	POOL(leaks, COUNTER, "Jobs that returned with a lock held or preemption off"),
	POOL(spawn_failures, COUNTER, "Worker threads that could not be started"),
	POOL(context_switches, COUNTER, "Context switches of the workers"),
	POOL(blocked_ns, TIME, "Time that submitters were blocked waiting for a slot"),
	POOL(stalls, COUNTER, "Stalls that the watchdog has reported"),
	{}
};

const struct stat_field cpu_fields[] = {
	CPU(workers, GAUGE, "Workers that last ran on the CPU"),
	CPU(running, GAUGE, "Executing jobs that last ran on the CPU"),
	CPU(queued, GAUGE, "Ready jobs on the CPU's queue"),
	CPU(waiting, GAUGE, "Waiting jobs on the CPU's queue"),
	CPU(accepted, COUNTER, "Jobs accepted on the CPU"),
	CPU(ended, COUNTER, "Accepted jobs that ended on the CPU"),
	CPU(rejected, COUNTER, "Submits rejected on the CPU"),
	CPU(stolen, COUNTER, "Jobs that the CPU took from other queues"),
	CPU(inline_runs, COUNTER, "Jobs that the CPU ran inline"),
	CPU(blocked_ns, TIME, "Blocked time of the submitters that woke on the CPU"),
	{}
};

const struct stat_field latency_fields[] = {
	{ FIELD(kjob_latency, queue_wait, HISTOGRAM, "Time from ready to started, sampled") },
	{ FIELD(kjob_latency, run_time, HISTOGRAM, "Time on a worker, sampled") },
	{}
};

uint64_t get_stat_value(const void *stats, const struct stat_field *field)
{
	const void *value = (const char *)stats + field->offset;

	return field->type == STAT_GAUGE ? *(const __u32 *)value : *(const __u64 *)value;
}

const struct kjob_histogram *get_stat_histogram(const struct kjob_latency *latency,
						const struct stat_field *field)
{
	return (const void *)((const char *)latency + field->offset);
}

uint64_t count_ended_jobs(const struct kjob_pool_stats *stats)
{
	uint64_t ended = 0;

	for (const struct stat_field *field = stat_fields; field->name; field++) {
		if (field->outcome != KJOB_PENDING && field->outcome != KJOB_REJECTED)
			ended += get_stat_value(stats, field);
	}
	return ended;
}

uint64_t count_pending_jobs(const struct kjob_pool_stats *stats)
{
	uint64_t ended = count_ended_jobs(stats);

	/* The counters are not read atomically, so @ended can exceed stats->accepted. */
	return stats->accepted > ended ? stats->accepted - ended : 0;
}

const unsigned int percentiles[NR_PERCENTILES] = { 50, 95, 99 };

uint64_t histogram_get_count(const struct kjob_histogram *histogram)
{
	uint64_t count = 0;

	for (unsigned int i = 0; i < KJOB_BUCKETS; i++)
		count += histogram->buckets[i];
	return count;
}

/* Interpolates linearly within a bucket. */
uint64_t histogram_get_percentile(const struct kjob_histogram *histogram, unsigned int percent)
{
	double rank = (double)histogram_get_count(histogram) * percent / 100;
	uint64_t width_ns;
	unsigned int i;

	for (i = 0; i < KJOB_BUCKETS - 1 && rank > histogram->buckets[i]; i++)
		rank -= histogram->buckets[i];
	width_ns = kjob_bucket_ns(i + 1) - kjob_bucket_ns(i);
	return kjob_bucket_ns(i) + (uint64_t)(width_ns * rank / histogram->buckets[i]);
}

struct short_text format_percentile(const struct kjob_histogram *histogram, unsigned int percent)
{
	if (!histogram_get_count(histogram))
		return (struct short_text){ "-" };
	return format_duration(histogram_get_percentile(histogram, percent));
}

struct kjob_histogram histogram_subtract(const struct kjob_histogram *now,
					 const struct kjob_histogram *before)
{
	struct kjob_histogram difference = { .sum_ns = now->sum_ns - before->sum_ns };

	for (unsigned int i = 0; i < KJOB_BUCKETS; i++)
		difference.buckets[i] = now->buckets[i] - before->buckets[i];
	return difference;
}
