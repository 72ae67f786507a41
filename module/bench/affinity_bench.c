// SPDX-License-Identifier: GPL-2.0-only
/*
 * The affinity benchmark: the workload of Linux's lib/test_workqueue.c. A thread on each
 * CPU repeatedly initializes one job, times the submit call, and sleeps on a completion
 * until the job has run. scripts/guest/bench runs this in each workqueue affinity scope.
 */
#include <linux/ktime.h>

#include "bench.h"

#define NR_ROUND_TRIPS 1000

static int time_submit_calls(struct bench_window *window)
{
	const struct bench_executor_type *type = window->executor->type;

	for (unsigned int i = 0; i < NR_ROUND_TRIPS; i++) {
		u64 start;
		int err;

		bench_window_begin_pass(window);
		type->prepare(window->items);
		start = ktime_get_ns();
		err = type->submit(window);
		window->latencies[i] = ktime_get_ns() - start;
		if (err)
			return err;
		wait_for_completion(&window->done);
	}
	return 0;
}

const struct bench_case bench_affinity_cases[] = {
	{
		.name = "scope",
		.executors = bench_kjob_and_workqueues,
		.load.nr_jobs = 1,
		.every_cpu = true,
		.nr_latencies = NR_ROUND_TRIPS,
		.pass = time_submit_calls,
	},
	{},
};
