/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A stress load: threads and hard interrupts that submit and cancel jobs at random. The
 * load keeps its own counters, and compares them with the pool's statistics.
 */
#ifndef KJOB_KUNIT_STRESS_LOAD_H
#define KJOB_KUNIT_STRESS_LOAD_H

#include "fixture.h"

struct stress_load;

struct stress_load *stress_load_start(struct kunit *test, struct kjob_pool *pool,
				      unsigned int interval_us);
void stress_load_wait_for_jobs(struct kunit *test, struct stress_load *load,
			       unsigned int job_count);
void stress_load_finish(struct kunit *test, struct stress_load *load);
void stress_load_expect_bounds(struct kunit *test, struct stress_load *load,
			       unsigned int slot_count, unsigned int worker_count);

#endif /* KJOB_KUNIT_STRESS_LOAD_H */
