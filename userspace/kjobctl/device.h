/* SPDX-License-Identifier: MIT */
/* The process's descriptor of /dev/kjob, and descriptions of the results read from it. */
#ifndef KJOBCTL_DEVICE_H
#define KJOBCTL_DEVICE_H

#include <kjob.h>

#define NR_OUTCOMES (KJOB_SKIPPED + 1)

/* Opens the device on first use, so that --help and most usage errors need no module. */
int get_device(void);

/* Returns @ret, the result of a libkjob call, or exits with "cannot @action" on an error. */
int check_result(int ret, const char *action);

/* As kjob_collect(), but returns zero on EINTR and exits on any other error. */
unsigned int collect_completions(struct kjob_completion *completions, unsigned int min,
				 unsigned int max, uint64_t timeout_ns);

const char *get_outcome_name(enum kjob_outcome outcome);

/* Returns an error message for a job that did not succeed. */
const char *get_failure_cause(const struct kjob_completion *completion);

/* Returns the list of operations, which is read from the device once and cached. */
const struct operation *get_operations(void);

#endif
