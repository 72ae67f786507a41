// SPDX-License-Identifier: GPL-2.0-only
/*
 * The round-trip benchmark: submit one job and wait with the executor's own wait call.
 */
#include "bench.h"

static int submit_and_wait(struct bench_window *window)
{
	const struct bench_executor_type *type = window->executor->type;
	struct bench_item *item = &window->items[0];
	int err;

	window->nr_passes++;
	/* Keep pending above 0, so that the job does not also call complete(). */
	atomic_set(&window->pending, 2);
	err = type->submit(window) ?: type->wait(item);
	if (err)
		return err;
	return item->nr_runs == window->nr_passes ? 0 : -EIO;
}

static const struct bench_executor_type *const executors[] = {
	&bench_kjob_awaited, &bench_kjob_joined, &bench_percpu_wq,
	&bench_unbound_wq,   &bench_kthread,	 NULL
};

const struct bench_case bench_round_trip_cases[] = {
	{
		.name = "one job",
		.executors = executors,
		.load.nr_jobs = 1,
		.pass = submit_and_wait,
	},
	{},
};
