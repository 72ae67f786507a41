// SPDX-License-Identifier: GPL-2.0-only
/*
 * Jobs that leak state or fail unobserved. The pool must count each case and restore the
 * worker's state, which begin_item_run() checks in later jobs.
 */
#include <linux/rcupdate.h>

#include "torture.h"

/* scripts/check-results matches this function's name in the kernel log. */
static long run_leaking_job(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	switch (get_random_below(&item->random, 3)) {
	case 0:
		preempt_disable();
		break;
	case 1:
		rcu_read_lock();
		break;
	default:
		kjob_block_begin();
	}
	/* Some kernel configurations track neither preemption nor RCU nesting. */
	if (preempt_count() || rcu_preempt_depth())
		atomic_inc(&item->tpool->leaks);
	return end_item_run(item, item->expected_result);
}

static long fail_unobserved(struct kjob *job)
{
	struct item *item = to_item(job);

	atomic_inc(&item->tpool->nr_unobserved);
	complete(&item->ran);
	return -EIO;
}

static void complete_dropped_job(struct kjob *job, long result)
{
	complete_item(job, result);
	complete(&to_item(job)->ran);
}

void run_leak_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct rnd_state *random = &thread->random;
	struct item *item = create_item(thread, tpool, random);

	if (get_random_one_in(random, 2)) {
		kjob_init(&item->job, run_leaking_job, NULL);
		submit_item(item, random);
		wait_for_item(item);
	} else {
		init_completion(&item->ran);
		kjob_init_detached(&item->job, fail_unobserved, complete_dropped_job);
		if (submit_item(item, random))
			wait_for_completion(&item->ran);
	}
	kfree(item);
	run_wait_scenario(thread, tpool);
}
