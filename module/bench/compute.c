// SPDX-License-Identifier: GPL-2.0-only
/*
 * A job body of a given duration. It runs a calibrated number of arithmetic steps,
 * because polling the clock would count preempted time as work.
 */
#include <linux/hash.h>
#include <linux/ktime.h>
#include <linux/math64.h>

#include "bench.h"

#define TRIAL_STEPS 100000
#define NR_TRIALS 31
#define RATE_SHIFT 16

static u64 steps_per_ns; /* shifted left by RATE_SHIFT */

static noinline u64 run_arithmetic(u64 value, u64 steps)
{
	while (steps--) {
		value = value * GOLDEN_RATIO_64 + 1;
		/* Prevent the compiler from removing or folding the loop. */
		barrier_data(value);
	}
	return value;
}

void bench_calibrate(void)
{
	u64 min_ns = U64_MAX;

	for (unsigned int i = 0; i < NR_TRIALS; i++) {
		u64 start = ktime_get_ns();

		run_arithmetic(start, TRIAL_STEPS);
		min_ns = min(min_ns, ktime_get_ns() - start);
	}
	steps_per_ns = div64_u64((u64)TRIAL_STEPS << RATE_SHIFT, min_ns ?: 1);
}

void bench_compute(struct bench_item *item)
{
	item->result = run_arithmetic(item->result,
				      item->window->load.body_ns * steps_per_ns >> RATE_SHIFT);
}
