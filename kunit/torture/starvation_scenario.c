// SPDX-License-Identifier: GPL-2.0-only
/*
 * No job starves. A spinner job queues a second job behind itself, and occupies its worker
 * until that job completes. Meanwhile background jobs resubmit themselves, so that the other
 * workers may always have local work.
 */
#include <linux/sched.h>

#include "torture.h"

#define MAX_BACKGROUND_JOBS 4

static long run_spinner(struct kjob *job)
{
	struct item *spinner = to_item(job), *queued_item = spinner->partner;
	struct torture_pool *tpool = spinner->tpool;

	begin_item_run(spinner);
	/* Do not sleep, or the pool would add a worker to replace this one. */
	if (record_item_submit(queued_item, kjob_try_submit(tpool->pool, &queued_item->job)))
		while (kjob_outcome(&queued_item->job) == KJOB_PENDING &&
		       READ_ONCE(tpool->min_core_workers) > 1 && !READ_ONCE(tpool->stopping)) {
			cpu_relax();
			cond_resched();
		}
	return end_item_run(spinner, spinner->expected_result);
}

static long run_empty_job(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	return end_item_run(item, item->expected_result);
}

static void submit_background_job(struct item *item)
{
	struct torture_pool *tpool = item->tpool;

	atomic_set(&item->nr_completions, 0);
	item->runs = 0;
	if (!record_submit(tpool, kjob_try_submit(tpool->pool, &item->job)))
		complete(&item->ran);
}

static void complete_background_job(struct kjob *job, long result)
{
	struct item *item = to_item(job);

	complete_item(job, result);
	if (result > 0 && READ_ONCE(item->tpool->starvation_owner) == item->thread)
		submit_background_job(item);
	else
		complete(&item->ran);
}

void run_starvation_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct rnd_state *random = &thread->random;
	unsigned int n = get_random_below(random, MAX_BACKGROUND_JOBS + 1);
	struct item *spinner, *queued_item, *background_items[MAX_BACKGROUND_JOBS];

	/* kjob cannot detect the spin as a wait, and the spin needs a fair scheduler. */
	if (thread->round->has_deep_waits || thread->round->has_realtime_threads) {
		run_nested_scenario(thread, tpool);
		return;
	}
	/* One spinner per pool, because several could occupy every worker. */
	if (cmpxchg(&tpool->starvation_owner, NULL, thread))
		return;

	spinner = create_item(thread, tpool, random);
	queued_item = create_item(thread, tpool, random);
	spinner->partner = queued_item;
	kjob_init(&spinner->job, run_spinner, NULL);
	kjob_init(&queued_item->job, run_empty_job, NULL);
	for (int i = 0; i < n; i++) {
		background_items[i] = create_item(thread, tpool, random);
		init_completion(&background_items[i]->ran);
		kjob_init(&background_items[i]->job, run_empty_job, complete_background_job);
		submit_background_job(background_items[i]);
	}

	record_item_submit(spinner, kjob_try_submit(tpool->pool, &spinner->job));
	wait_for_item(spinner);
	wait_for_item(queued_item);
	WRITE_ONCE(tpool->starvation_owner, NULL);
	while (n--) {
		wait_for_completion(&background_items[n]->ran);
		kfree(background_items[n]);
	}
	kfree(queued_item);
	kfree(spinner);
}
