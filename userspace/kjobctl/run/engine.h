/* SPDX-License-Identifier: MIT */
#ifndef KJOBCTL_ENGINE_H
#define KJOBCTL_ENGINE_H

#include "../output/report.h"
#include "prepare.h"

/*
 * Runs the jobs and reports on them, frees @workload, and returns the exit status.
 * If a termination signal ended the run, exit() terminates the process by that signal.
 */
int run_workload(struct workload *workload, const struct default_pool *default_pool,
		 struct output_options output);

#endif
