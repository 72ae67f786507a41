// SPDX-License-Identifier: GPL-2.0-only
/*
 * The latency benchmark: the time from submit to start under open-loop load. On every
 * CPU a timer interrupt submits jobs at random times, regardless of the backlog.
 */
#include <linux/hrtimer.h>
#include <linux/prandom.h>

#include "bench.h"

#define JOB_NS (100 * NSEC_PER_USEC)
#define LOG_SHIFT 24 /* fractional bits in the result of intlog2() */

struct arrivals {
	struct hrtimer timer;
	struct bench_window *window;
	struct rnd_state random;
	u64 mean_interval_ns;
	unsigned int next_index;
};

/* Spins on the clock, so that interrupts, which are slow under emulation, add no load. */
static void record_latency_and_spin(struct bench_item *item)
{
	struct bench_window *window = item->window;
	u64 start = ktime_get_ns();

	window->latencies[item - window->items] = start - item->result;
	while (ktime_get_ns() - start < JOB_NS)
		barrier();
}

/* Exponentially distributed: the mean times -ln(u), for u uniform between 0 and 1. */
static u64 get_random_interval_ns(struct arrivals *arrivals)
{
	u64 bits = (32U << LOG_SHIFT) - intlog2(prandom_u32_state(&arrivals->random) | 1);

	return div_u64(arrivals->mean_interval_ns * bits >> LOG_SHIFT, 1000) * 693;
}

static enum hrtimer_restart submit_due_jobs(struct hrtimer *timer)
{
	struct arrivals *arrivals = container_of(timer, struct arrivals, timer);
	struct bench_window *window = arrivals->window;

	do {
		struct bench_item *item = &window->items[arrivals->next_index];

		item->result = ktime_get_ns();
		if (window->executor->type->submit_one(item))
			bench_item_drop(item);
		if (++arrivals->next_index == window->load.nr_jobs)
			return HRTIMER_NORESTART;
		hrtimer_add_expires_ns(timer, get_random_interval_ns(arrivals));
	} while (hrtimer_expires_remaining(timer) <= 0);
	return HRTIMER_RESTART;
}

/* load.body_ns is the mean interval. The fixed seed gives every executor the same arrivals. */
static int generate_load(struct bench_window *window)
{
	struct arrivals arrivals = { .window = window, .mean_interval_ns = window->load.body_ns };
	int err;

	prandom_seed_state(&arrivals.random, window->submitter_index + 1);
	bench_window_begin_pass(window);
	hrtimer_setup_on_stack(&arrivals.timer, submit_due_jobs, CLOCK_MONOTONIC,
			       HRTIMER_MODE_REL_PINNED_HARD);
	hrtimer_start(&arrivals.timer, get_random_interval_ns(&arrivals),
		      HRTIMER_MODE_REL_PINNED_HARD);
	err = bench_window_wait(window);
	hrtimer_cancel(&arrivals.timer);
	destroy_hrtimer_on_stack(&arrivals.timer);
	return err;
}

static const struct bench_executor_type *const executors[] = {
	&bench_kjob, &bench_percpu_wq, &bench_unbound_wq, &bench_kthread, NULL,
};

#define LOAD_CASE(percent, ...)                     \
	{ .name = #percent " % load",               \
	  .executors = executors,                   \
	  .every_cpu = true,                        \
	  .limits.capacity = KJOB_CAPACITY_MAX,     \
	  .pass = generate_load,                    \
	  .load.body = record_latency_and_spin,     \
	  .load.body_ns = JOB_NS * 100 / (percent), \
	  __VA_ARGS__ }

const struct bench_case bench_latency_cases[] = {
	LOAD_CASE(10, .load.nr_jobs = 500, .nr_latencies = 500),
	LOAD_CASE(50, .load.nr_jobs = 1000, .nr_latencies = 1000),
	LOAD_CASE(90, .load.nr_jobs = 2000, .nr_latencies = 2000),
	{},
};
