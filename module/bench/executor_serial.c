// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs the jobs in the submitter, with no executor, to measure the cost of the job body.
 */
#include "executor.h"
#include "window.h"

static int run_serially(struct bench_window *window)
{
	for (unsigned int i = 0; i < window->load.nr_jobs; i++) {
		bench_item_run(&window->items[i]);
		bench_item_count(&window->items[i]);
	}
	return 0;
}

const struct bench_executor_type bench_serial = { .name = "serial", .submit = run_serially };
