/* SPDX-License-Identifier: MIT */
/* All output of a running workload. Callers must serialize access to a report. */
#ifndef KJOBCTL_REPORT_H
#define KJOBCTL_REPORT_H

#include "../parse/workload.h"

struct output_options {
	bool json;
	bool verbose;
	char *timeline_path; /* owned by the report after report_start() */
};

struct option_group get_output_option_group(struct output_options *options);

struct report *report_start(const struct workload *workload, struct output_options options);

/*
 * For --verbose: prints the effect of submitting job @id. If the job has already completed,
 * call report_completion() first.
 */
void report_submitted(struct report *report, uint64_t id);

void report_completion(struct report *report, const struct kjob_completion *completion);

/* Call this several times a second. Returns false if stdout cannot be written. */
bool report_tick(struct report *report);

/* Call after the last completion. Closes the timeline; returns false if it is incomplete. */
bool report_stop(struct report *report);

/* Call after report_stop(). Prints the summary, frees @report and returns the exit status. */
int report_finish(struct report *report);

#endif
