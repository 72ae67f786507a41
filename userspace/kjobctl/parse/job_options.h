/* SPDX-License-Identifier: MIT */
/* Parses the description of a job, from `submit` or from a line of a job file. */
#ifndef KJOBCTL_JOB_OPTIONS_H
#define KJOBCTL_JOB_OPTIONS_H

#include "operation.h"

/* The maximum number of jobs in a run. It fits the capacity of one private pool. */
#define MAX_JOBS KJOB_CAPACITY_MAX

/**
 * struct job_options - a parsed job description, which workload_add_jobs() stores compactly
 * @count: the number of jobs
 * @call: their operation and its arguments
 * @plan: their scheduling options; the id fields are not set
 * @priority: an &enum kjob_priority
 * @pool_name: from --pool, or empty
 * @limit: from --limit, or zero
 * @limit_name: from --limit, or NULL
 * @input_names: the names of their inputs, each terminated by a comma, or NULL
 */
struct job_options {
	uint32_t count;
	struct call call;
	struct kjob_plan plan;
	enum kjob_priority priority;
	char pool_name[KJOB_NAME_MAX + 1];
	uint32_t limit;
	char *limit_name;
	char *input_names;
};

/* parse_job_options() always accepts the job options; only job files have dependencies. */
struct option_group get_job_option_group(struct job_options *job);
struct option_group get_dependency_option_group(struct job_options *job);

/* Parses @words into @job, which must be zeroed. The options in @syntax are accepted too. */
void parse_job_options(struct job_options *job, struct syntax syntax, struct words words);
void free_job_options(struct job_options *job);

#endif
