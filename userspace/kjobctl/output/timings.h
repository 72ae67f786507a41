/* SPDX-License-Identifier: MIT */
/* Computes latency percentiles and peak concurrency in memory independent of the job count. */
#ifndef KJOBCTL_TIMINGS_H
#define KJOBCTL_TIMINGS_H

#include <kjob.h>
#include <stddef.h>

/**
 * struct timings - the times of the jobs that ran
 * @count: the number of jobs added
 * @latency_buckets: a log-linear histogram
 * @starts: the start times that have not been matched with end times yet
 * @start_count: the length of @starts
 * @sort_buffer: scratch space of the same size as @starts
 * @ends: the unmatched end times, sorted: one for each of @starts, and @peak more
 * @end_count: the length of @ends
 * @end_capacity: the allocated length of @ends
 * @horizon_ns: the latest start time that has been removed from @starts
 * @peak: how many removed start times matched no end time
 */
struct timings {
	size_t count;
	uint32_t *latency_buckets;
	uint64_t *starts;
	size_t start_count;
	uint64_t *sort_buffer;
	uint64_t *ends;
	size_t end_count;
	size_t end_capacity;
	uint64_t horizon_ns;
	size_t peak;
};

void timings_init(struct timings *timings);
void timings_add(struct timings *timings, const struct kjob_completion *completion);
void timings_free(struct timings *timings);

/* Call after the last timings_add() and before the two functions below. */
void timings_finish(struct timings *timings);

/* Returns the latency percentile, within 0.05 %. At least one job must have been added. */
uint64_t timings_get_latency(const struct timings *timings, unsigned int percent);

/* Returns the maximum number of jobs that had started and not ended at the same time. */
size_t timings_get_peak_concurrency(const struct timings *timings);

#endif
