// SPDX-License-Identifier: GPL-2.0-only
/*
 * An ordered pool starts tasks with equal delays in submission order, even if they were
 * submitted on different CPUs.
 */
#include "torture.h"

#define TASK_COUNT 8

/* @partner is the task that is submitted after this one. */
static long run_delayed(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	CHECK(!item->partner || !item->partner->runs);
	return end_item_run(item, item->expected_result);
}

void run_equal_delay_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct rnd_state *random = &thread->random;
	struct item *items[TASK_COUNT];
	ktime_t delay = get_random_delay(random, 4000);

	if (!tpool->is_ordered) {
		run_graph_scenario(thread, tpool);
		return;
	}

	for (int i = TASK_COUNT - 1; i >= 0; i--) {
		items[i] = create_item(thread, tpool, random);
		items[i]->partner = i + 1 < TASK_COUNT ? items[i + 1] : NULL;
	}
	for (int i = 0; i < TASK_COUNT; i++) {
		migrate_randomly(random);
		kjob_task_init(&items[i]->task, run_delayed, NULL);
		kjob_task_delay(&items[i]->task, delay);
		record_item_submit(items[i], kjob_try_submit(tpool->pool, &items[i]->job));
	}
	for (int i = 0; i < TASK_COUNT; i++)
		wait_for_item(items[i]);
	for (int i = 0; i < TASK_COUNT; i++)
		kfree(items[i]);
}
