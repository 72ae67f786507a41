/* SPDX-License-Identifier: MIT */
/* The summary statistics of a run. */
#ifndef KJOBCTL_SUMMARY_H
#define KJOBCTL_SUMMARY_H

#include "results.h"
#include "table.h"
#include "timings.h"

/*
 * A pool's statistics during the run. A named pool's counters do not start at zero, so
 * @first is the baseline. @shown_workers is the worker count that --verbose last printed.
 */
struct pool_usage {
	struct kjob_pool_stats first;
	struct kjob_pool_stats last;
	uint32_t peak_workers;
	uint32_t shown_workers;
};

/**
 * struct summary - the statistics of a run so far
 * @workload: the running workload
 * @start_ns: the start time of the run
 * @elapsed_ns: the duration of the run, set by summary_stop()
 * @ended: the number of completions
 * @inline_runs: the number of jobs that kjobctl ran itself
 * @outcomes: the number of jobs with each outcome
 * @first_completions: the first completion with each outcome
 * @timings: the times of the jobs that ran
 * @pools: indexed by &job_pool.index
 */
struct summary {
	const struct workload *workload;
	uint64_t start_ns;
	uint64_t elapsed_ns;
	uint32_t ended;
	uint32_t inline_runs;
	uint32_t outcomes[NR_OUTCOMES];
	struct kjob_completion first_completions[NR_OUTCOMES];
	struct timings timings;
	struct pool_usage *pools;
};

void summary_start(struct summary *summary, const struct workload *workload);
void summary_add(struct summary *summary, const struct kjob_completion *completion);
void summary_sample_pools(struct summary *summary);

void summary_stop(struct summary *summary);
void summary_tabulate(struct summary *summary, struct table *table);
void summary_free(struct summary *summary);

#endif
