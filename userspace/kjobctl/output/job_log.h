/* SPDX-License-Identifier: MIT */
/* For --verbose: how each job ended. Records beyond a fixed number go to a temporary file. */
#ifndef KJOBCTL_JOB_LOG_H
#define KJOBCTL_JOB_LOG_H

#include "../parse/workload.h"

/* As in &struct kjob_completion. It is zeroed, and so %KJOB_PENDING, until the job has ended. */
struct job_record {
	uint16_t outcome;
	uint16_t cpu;
	int16_t worker;
};

/* These functions exit on an I/O error in the temporary file. */
struct job_log *job_log_create(const struct workload *workload);
void job_log_write(struct job_log *log, const struct kjob_completion *completion);
struct job_record job_log_read(const struct job_log *log, uint64_t id);

void job_log_destroy(struct job_log *log);

#endif
