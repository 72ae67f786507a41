// SPDX-License-Identifier: GPL-2.0-only
/*
 * The blocking benchmark: jobs that sleep, on a limited number of workers.
 * kthread_worker is excluded because it cannot add threads.
 */
#include <linux/delay.h>

#include "bench.h"

static void sleep_50ms(struct bench_item *item)
{
	msleep(50);
}

const struct bench_case bench_blocking_cases[] = {
	{
		.name = "50 ms sleeps",
		.executors = bench_kjob_and_workqueues,
		.limits.max_workers = 256,
		.load = { .nr_jobs = 1000, .body = sleep_50ms },
	},
	{},
};
