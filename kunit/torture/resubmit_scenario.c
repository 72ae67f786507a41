// SPDX-License-Identifier: GPL-2.0-only
/*
 * A callback reinitializes its job and resubmits it to either pool, while the test thread
 * waits for the job or cancels it. The job is freed as soon as kjob_cancel_sync() returns.
 */
#include <linux/delay.h>

#include "torture.h"

#define MAX_RESUBMITS 16

struct resubmitter {
	struct item item;
	bool is_task;
	unsigned int remaining_count;
	atomic_t active_count; /* submits whose callback has not returned */
};

static void resubmit_in_callback(struct kjob *job, long result);

static long run_resubmitter(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	udelay(get_random_below(&item->random, 20));
	return end_item_run(item, item->expected_result);
}

static void init_resubmitter(struct resubmitter *resubmitter)
{
	if (resubmitter->is_task)
		kjob_task_init(&resubmitter->item.task, run_resubmitter, resubmit_in_callback);
	else
		kjob_init(&resubmitter->item.job, run_resubmitter, resubmit_in_callback);
}

/* After a successful submit, the next run owns the item's plain fields. */
static void submit_resubmitter(struct resubmitter *resubmitter, struct torture_pool *tpool)
{
	struct item *item = &resubmitter->item;
	int err;

	item->tpool = tpool;
	item->runs = 0;
	atomic_set(&item->nr_completions, 0);
	atomic_inc(&resubmitter->active_count);
	err = kjob_try_submit(tpool->pool, &item->job);
	/* kjob_cancel_sync() refuses submits with -EBUSY, which no pool counts. */
	if (err == -EBUSY)
		CHECK(READ_ONCE(item->stoppable));
	else
		record_submit(tpool, err);
	if (err)
		atomic_dec(&resubmitter->active_count);
}

static void resubmit_in_callback(struct kjob *job, long result)
{
	struct resubmitter *resubmitter = container_of(job, struct resubmitter, item.job);
	struct item *item = &resubmitter->item;
	struct rnd_state *random = &item->random;
	unsigned int final_delay_us = get_random_below(random, 100);

	complete_item(job, result);
	if (get_random_one_in(random, 2))
		init_resubmitter(resubmitter);
	udelay(get_random_below(random, 20));
	if (resubmitter->remaining_count) {
		resubmitter->remaining_count--;
		submit_resubmitter(resubmitter, pick_pool(item->thread->round, random));
	}
	udelay(final_delay_us);
	atomic_dec(&resubmitter->active_count);
}

void run_resubmit_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct resubmitter *resubmitter = kzalloc(sizeof(*resubmitter), GFP_KERNEL | __GFP_NOFAIL);
	struct rnd_state *random = &thread->random;
	struct item *item = &resubmitter->item;

	init_item(item, thread, tpool, random);
	resubmitter->is_task = get_random_one_in(random, 2);
	resubmitter->remaining_count = get_random_below(random, MAX_RESUBMITS + 1);
	init_resubmitter(resubmitter);
	submit_resubmitter(resubmitter, tpool);

	for (int count = get_random_below(random, 4); count; count--) {
		delay_randomly(random);
		if (get_random_one_in(random, 2)) {
			kjob_wait(&item->job);
		} else {
			WRITE_ONCE(item->stoppable, true);
			kjob_cancel(&item->job);
		}
	}
	delay_randomly(random);
	WRITE_ONCE(item->stoppable, true);
	kjob_cancel_sync(&item->job);
	if (CHECK(!atomic_read(&resubmitter->active_count)))
		kfree(resubmitter);
}
