// SPDX-License-Identifier: GPL-2.0-only
/*
 * The pools benchmark: the cost of creating and destroying executors.
 */
#include <linux/slab.h>

#include "bench.h"

static int measure_create_destroy(struct bench_instance *instance, struct bench_sample *sample)
{
	unsigned int nr_executors = instance->size, nr_created = 0;
	struct bench_executor *executors __free(kvfree) =
		kvcalloc(nr_executors, sizeof(*executors), GFP_KERNEL);
	const struct bench_limits defaults = {};
	int err = 0;

	if (!executors)
		return -ENOMEM;
	bench_sample_begin(sample);
	while (!err && nr_created < nr_executors)
		err = bench_executor_create(&executors[nr_created++], instance->executor.type,
					    &defaults);
	while (nr_created--)
		bench_executor_destroy(&executors[nr_created]);
	bench_sample_end(sample);
	sample->nr_jobs = nr_executors;
	/* Wait for RCU-deferred frees, so that they do not count in the next instance's sample. */
	rcu_barrier();
	return err;
}

const struct bench_case bench_pool_cases[] = {
	BENCH_TWO_SIZES(100, .name = "create and destroy", .executors = bench_kjob_and_pinned,
			.measure = measure_create_destroy),
	{},
};
