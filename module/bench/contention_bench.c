// SPDX-License-Identifier: GPL-2.0-only
/*
 * The contention benchmark: workloads whose events a KJOB_METER build counts. Each
 * submitter runs NR_WINDOWS windows instead of running for a fixed time, in which a
 * guest with more CPUs than its host would complete few jobs.
 */
#include "bench.h"

#define NR_WINDOWS 16

static int run_windows(struct bench_window *window)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < NR_WINDOWS; i++)
		err = bench_window_run(window);
	return err;
}

static int run_high_priority_windows(struct bench_window *window)
{
	bench_window_set_priority(window, KJOB_PRIO_HIGH, 0, 1);
	return run_windows(window);
}

#define CONTENTION_CASE(_name, _pass, ...)   \
	{ .name = _name,                     \
	  .executors = bench_kjob_only,      \
	  .load.nr_jobs = BENCH_WINDOW_SIZE, \
	  .pass = _pass,                     \
	  __VA_ARGS__ }

const struct bench_case bench_contention_cases[] = {
	CONTENTION_CASE("one CPU submits", run_windows),
	CONTENTION_CASE("one CPU submits 14 µs jobs", run_windows, .load.body = bench_compute,
			.load.body_ns = 14000),
	CONTENTION_CASE("every CPU submits", run_windows, .every_cpu = true),
	CONTENTION_CASE("every CPU submits, high priority", run_high_priority_windows,
			.every_cpu = true),
	{ .name = "fork/join tree", .executors = bench_kjob_only, .measure = bench_measure_trees },
	{},
};
