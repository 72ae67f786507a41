/* SPDX-License-Identifier: MIT */
/* Aggregates the results of each line, and derives the exit status from them. */
#ifndef KJOBCTL_RESULTS_H
#define KJOBCTL_RESULTS_H

#include "../device.h"
#include "../parse/workload.h"

/* The reason why a job that did not succeed does not affect the exit status. */
enum ignore_reason {
	IGNORE_NONE,
	IGNORE_OPTIONAL,
	IGNORE_UNUSED,
	IGNORE_HANDLED,
	IGNORE_SUPERSEDED,
};

/**
 * struct result_details - the part of &struct line_results that most specs do not need
 * @outcome_counts: how many jobs had each outcome
 * @runs: the total number of runs of periodic jobs
 * @failed_runs: the total number of failed runs
 * @missed: the total number of missed periods
 * @output_size: the size of @output
 * @output: the output of the representative job
 */
struct result_details {
	uint32_t outcome_counts[NR_OUTCOMES];
	uint64_t runs;
	uint64_t failed_runs;
	uint64_t missed;
	uint8_t output_size;
	uint8_t output[KJOB_OUTPUT_MAX];
};

/**
 * struct line_results - the aggregated results of one spec; initialize to zero
 * @attempts: the total number of attempts
 * @submit_ns: the submit time of the first job to start
 * @start_ns: the start time of that job, or zero if no job ran
 * @end_ns: the latest end time among the jobs that ran
 * @result: the result of the representative job, which is the first that did not
 *	succeed or, if all succeeded, the first to end
 * @details: NULL unless outcomes differ, the representative has output or the spec is periodic
 * @ended: the number of jobs that have ended
 * @outcome: the representative job's &enum kjob_outcome
 * @ignore_reason: an &enum ignore_reason, set by evaluate_results()
 * @has_error: a job neither succeeded nor was skipped as unused
 * @has_failure: a job that is not optional had an error other than being stopped
 */
struct line_results {
	uint64_t attempts;
	uint64_t submit_ns;
	uint64_t start_ns;
	uint64_t end_ns;
	int64_t result;
	struct result_details *details;
	uint32_t ended;
	uint8_t outcome;
	uint8_t ignore_reason;
	bool has_error;
	bool has_failure;
};

static inline bool job_has_run(const struct kjob_completion *completion)
{
	return completion->worker != KJOB_WORKER_NONE;
}

void results_add(struct line_results *results, const struct job_spec *spec,
		 const struct kjob_completion *completion);
void results_free(struct line_results *results);

uint32_t results_get_outcome_count(const struct line_results *results, enum kjob_outcome outcome);

/* Only the outcome, the result and the output are set. */
struct kjob_completion results_get_representative(const struct line_results *results);

/* Also valid if @results->details is NULL. */
struct result_details results_get_details(const struct line_results *results);

/* Returns whether every job succeeded or has an ignore reason. @all_results is indexed by spec. */
bool evaluate_results(const struct workload *workload, struct line_results *all_results);

#endif
