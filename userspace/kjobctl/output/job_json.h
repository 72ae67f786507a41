/* SPDX-License-Identifier: MIT */
#ifndef KJOBCTL_JOB_JSON_H
#define KJOBCTL_JOB_JSON_H

#include "../parse/workload.h"

/* Prints @completion, of one of @spec's jobs, as a line of JSON on stdout. */
void print_job_json(const struct job_spec *spec, const struct kjob_completion *completion);

#endif
