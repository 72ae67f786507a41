// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pool shutdown, during a round and at its end.
 */
#include <linux/sched.h>

#include "torture.h"

/* A dependent whose input is never accepted. */
struct orphan {
	struct kjob_task input_task;
	struct kjob_task dependent;
	struct kjob_input input;
};

void shut_down_pool(struct torture_pool *tpool, bool now)
{
	WRITE_ONCE(tpool->shutting_down, true);
	if (now) {
		WRITE_ONCE(tpool->stopping, true);
		kjob_pool_shutdown_now(tpool->pool);
	} else {
		kjob_pool_shutdown(tpool->pool);
	}
}

static long run_orphan(struct kjob *job)
{
	return 0;
}

static long fork_when_stopped(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	complete(&item->ran);
	while (!kjob_should_stop(job))
		schedule_timeout_interruptible(1);
	run_fork_tree(item);
	return end_item_run(item, -EINTR);
}

/* Calls shutdown_now on an idle pool while one job runs, which then forks and joins children. */
static void stop_with_running_job(struct round *round, struct torture_pool *tpool,
				  struct rnd_state *random)
{
	struct item *item __free(kfree) = create_item(&round->threads[0], tpool, random);

	init_completion(&item->ran);
	kjob_init(&item->job, fork_when_stopped, NULL);
	if (record_item_submit(item, kjob_try_submit(tpool->pool, &item->job)))
		wait_for_completion(&item->ran);
	shut_down_pool(tpool, true);
	wait_for_item(item);
}

/* Terminates an idle pool, which may hold a dependent whose input the pool then rejects. */
void terminate_pool(struct round *round, struct torture_pool *tpool, struct rnd_state *random)
{
	struct orphan *orphan __free(kfree) = kzalloc(sizeof(*orphan), GFP_KERNEL | __GFP_NOFAIL);
	bool has_orphan;

	kjob_task_init(&orphan->input_task, run_orphan, NULL);
	kjob_task_init(&orphan->dependent, run_orphan, NULL);
	orphan->input.task = &orphan->input_task;
	kjob_task_after(&orphan->dependent, get_random_below(random, KJOB_ALWAYS + 1),
			&orphan->input, 1);
	has_orphan = get_random_one_in(random, 4) &&
		     record_submit(tpool, kjob_try_submit(tpool->pool, &orphan->dependent.job));

	if (get_random_one_in(random, 2))
		stop_with_running_job(round, tpool, random);
	else
		shut_down_pool(tpool, false);
	if (has_orphan)
		CHECK(!record_submit(tpool, kjob_try_submit(tpool->pool, &orphan->input_task.job)));
	CHECK(!kjob_pool_await(tpool->pool, MAX_SCHEDULE_TIMEOUT));
	if (has_orphan) {
		CHECK(kjob_wait(&orphan->dependent.job) == -ESHUTDOWN);
		atomic_inc(&tpool->outcomes[KJOB_DROPPED]);
	}
}
