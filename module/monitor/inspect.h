/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lockless inspection of running jobs, for the watchdog and for snapshots.
 */
#ifndef KJOB_MONITOR_INSPECT_H
#define KJOB_MONITOR_INSPECT_H

#include "../core/exec.h"

/* A copy of a job's identity. The job may have been freed, so never dereference @job. */
struct kjob_job_info {
	const struct kjob *job; /* NULL if detached */
	kjob_fn fn;
	unsigned long age; /* lower bound of the run time, in jiffies */
	char name[KJOB_JOB_NAME_MAX + 1];
};

unsigned int kjob_record_progress(struct kjob_exec *exec);
void kjob_get_job_info(struct kjob_pool *pool, const struct kjob *job, struct kjob_job_info *info);
bool kjob_get_exec_job_info(struct kjob_exec *exec, struct kjob_job_info *info);
const char *kjob_get_job_info_name(struct kjob_job_info *info);

#endif /* KJOB_MONITOR_INSPECT_H */
