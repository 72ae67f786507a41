// SPDX-License-Identifier: GPL-2.0-only
/*
 * The isolation benchmark: the latency of short jobs, alone and while a second executor
 * of the same type has a backlog and all its workers are blocked in jobs.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/ktime.h>
#include <linux/random.h>

#include "bench.h"

#define NR_SHORT_JOBS 500
#define SUBMIT_INTERVAL_US 100
#define NR_BLOCKING_JOBS 8192
#define SLEEP_MIN_US 25000
#define SLEEP_MAX_US 75000

static const struct bench_limits neighbor_limits = { .capacity = NR_BLOCKING_JOBS,
						     .max_workers = 256 };

/* When false, the blocking jobs return immediately, so that the backlog drains. */
static bool is_measuring;

/* Random durations spread the wakeups evenly over time. */
static void sleep_random_time(struct bench_item *item)
{
	unsigned int sleep_us = SLEEP_MIN_US + get_random_u32() % (SLEEP_MAX_US - SLEEP_MIN_US);

	if (READ_ONCE(is_measuring))
		usleep_range(sleep_us, sleep_us + 1);
}

/* As in the blocking benchmark, msleep() wakes many jobs on the same tick. */
static void sleep_fixed_time(struct bench_item *item)
{
	if (READ_ONCE(is_measuring))
		msleep((SLEEP_MIN_US + SLEEP_MAX_US) / 2 / USEC_PER_MSEC);
}

static void compute_and_timestamp(struct bench_item *item)
{
	bench_compute(item);
	item->result = ktime_get_ns();
}

/* Times single jobs from their submit to the end of their body. */
static int time_short_jobs(struct bench_window *window)
{
	int err = 0;

	for (unsigned int i = 0; !err && i < NR_SHORT_JOBS; i++) {
		u64 start;

		fsleep(SUBMIT_INTERVAL_US);
		start = ktime_get_ns();
		err = bench_window_run(window);
		window->latencies[i] = window->items[0].result - start;
	}
	return err;
}

static int measure_saturated(struct bench_instance *instance, struct bench_window *blocking_jobs,
			     struct bench_sample *sample)
{
	int err = bench_window_submit(blocking_jobs);

	if (err)
		return err;
	/* Wait for every worker to start its first job. */
	fsleep(SLEEP_MIN_US);
	err = bench_measure(instance, sample);
	if (!err && atomic_read(&blocking_jobs->pending) <= neighbor_limits.max_workers) {
		pr_err("the neighbor's backlog drained before the last short job ran\n");
		return -ETIME;
	}
	return err;
}

static int measure_with_neighbor(struct bench_instance *instance, struct bench_sample *sample,
				 void (*body)(struct bench_item *item))
{
	const struct bench_load load = { .nr_jobs = NR_BLOCKING_JOBS, .body = body };
	struct bench_window *blocking_jobs = bench_window_create(&instance->neighbor, &load, 0);
	int err;

	if (!blocking_jobs)
		return -ENOMEM;
	WRITE_ONCE(is_measuring, true);
	err = measure_saturated(instance, blocking_jobs, sample);
	WRITE_ONCE(is_measuring, false);
	return bench_window_finish(blocking_jobs) ?: err;
}

static int measure_with_fixed_sleeps(struct bench_instance *instance, struct bench_sample *sample)
{
	return measure_with_neighbor(instance, sample, sleep_fixed_time);
}

static int measure_with_random_sleeps(struct bench_instance *instance, struct bench_sample *sample)
{
	return measure_with_neighbor(instance, sample, sleep_random_time);
}

#define ISOLATION_CASE(...)                                                         \
	{ .executors = bench_kjob_and_workqueues,                                   \
	  .load = { .nr_jobs = 1, .body = compute_and_timestamp, .body_ns = 1500 }, \
	  .nr_latencies = NR_SHORT_JOBS,                                            \
	  .pass = time_short_jobs,                                                  \
	  __VA_ARGS__ }

const struct bench_case bench_isolation_cases[] = {
	ISOLATION_CASE(.name = "alone"),
	ISOLATION_CASE(.name = "fixed sleeps", .neighbor = &neighbor_limits,
		       .measure = measure_with_fixed_sleeps),
	ISOLATION_CASE(.name = "random sleeps", .neighbor = &neighbor_limits,
		       .measure = measure_with_random_sleeps),
	{},
};
