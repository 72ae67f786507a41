// SPDX-License-Identifier: GPL-2.0-only
/*
 * The throughput, batch, short-jobs, long-jobs and backpressure benchmarks:
 * the throughput of jobs that never sleep.
 */
#include "bench.h"

#define ONE_CPU(...) { .name = "one CPU submits", __VA_ARGS__ }
#define EVERY_CPU(...) { .name = "every CPU submits", .every_cpu = true, __VA_ARGS__ }

static const struct bench_executor_type *const single_submit_executors[] = {
	&bench_kjob,
	&bench_kjob_callback,
	&bench_kjob_exclusive,
	&bench_percpu_wq,
	&bench_unbound_wq,
	&bench_kthread,
	NULL,
};

const struct bench_case bench_throughput_cases[] = {
	ONE_CPU(.executors = single_submit_executors, .load.nr_jobs = BENCH_WINDOW_SIZE),
	EVERY_CPU(.executors = single_submit_executors, .load.nr_jobs = BENCH_WINDOW_SIZE),
	{},
};

static const struct bench_executor_type *const batch_executors[] = {
	&bench_kjob_batch,
	&bench_kjob_batch_callback,
	&bench_kjob_batch_exclusive,
	&bench_percpu_wq,
	&bench_unbound_wq,
	&bench_kthread,
	NULL,
};

const struct bench_case bench_batch_cases[] = {
	ONE_CPU(.executors = batch_executors, .load.nr_jobs = BENCH_WINDOW_SIZE),
	EVERY_CPU(.executors = batch_executors, .load.nr_jobs = BENCH_WINDOW_SIZE),
	{},
};

static const struct bench_executor_type *const compute_executors[] = {
	&bench_kjob,	&bench_kjob_callback,	    &bench_percpu_wq, &bench_unbound_wq,
	&bench_kthread, &bench_kthread_round_robin, &bench_serial,    NULL
};

const struct bench_case bench_short_job_cases[] = {
	ONE_CPU(.executors = compute_executors,
		.load = { .nr_jobs = BENCH_WINDOW_SIZE, .body = bench_compute, .body_ns = 1500 }),
	{},
};

const struct bench_case bench_long_job_cases[] = {
	ONE_CPU(.executors = compute_executors,
		.load = { .nr_jobs = BENCH_WINDOW_SIZE, .body = bench_compute, .body_ns = 14000 }),
	{},
};

static const struct bench_executor_type *const bounded_executors[] = {
	&bench_kjob, &bench_kjob_callback, &bench_percpu_wq_semaphore, &bench_unbound_wq_semaphore,
	NULL,
};

/* The window is far larger than the capacity, so only the capacity throttles a submitter. */
const struct bench_case bench_backpressure_cases[] = {
	ONE_CPU(.executors = bounded_executors, .load.nr_jobs = 2048, .limits.capacity = 64),
	{},
};
