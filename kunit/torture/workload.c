// SPDX-License-Identifier: GPL-2.0-only
/*
 * Random workloads for jobs: return, spin, sleep, fail, fork, run a loop, or wait for child
 * jobs.
 */
#include <linux/delay.h>

#include "torture.h"

#define MAX_FORK_DEPTH 4
#define SCOPE_MEMBER_COUNT 3

struct branch {
	struct kjob job;
	unsigned int depth;
	unsigned int runs;
	bool waits_first;
};

static long count_leaves(struct kjob *parent, unsigned int depth, bool waits_first);

static long run_branch(struct kjob *job)
{
	struct branch *branch = container_of(job, struct branch, job);

	branch->runs++;
	return count_leaves(job, branch->depth, branch->waits_first);
}

/*
 * Returns 1 << @depth, unless part of the tree was stopped. With @waits_first, a
 * kjob_wait() precedes each join.
 */
static long count_leaves(struct kjob *parent, unsigned int depth, bool waits_first)
{
	struct branch *branches;
	long leaves = 0;

	if (!depth) {
		udelay(2);
		return 1;
	}

	branches = kcalloc(2, sizeof(*branches), GFP_KERNEL | __GFP_NOFAIL);
	for (int i = 0; i < 2; i++) {
		branches[i].depth = depth - 1;
		branches[i].waits_first = waits_first;
		kjob_init(&branches[i].job, run_branch, NULL);
		kjob_fork(parent, &branches[i].job);
	}
	for (int i = 1; i >= 0; i--) {
		long waited_result = waits_first ? kjob_wait(&branches[i].job) : 0;
		long result = kjob_join(&branches[i].job);

		CHECK(!waits_first || result == waited_result);
		CHECK(branches[i].runs == 1 || (!branches[i].runs && result < 0));
		leaves = result < 0 || leaves < 0 ? min(result, leaves) : leaves + result;
	}
	kfree(branches);
	return leaves;
}

void run_fork_tree(struct item *item)
{
	unsigned int depth = 1 + get_random_below(&item->random, MAX_FORK_DEPTH);
	long leaves = count_leaves(&item->job, depth, get_random_one_in(&item->random, 3));

	CHECK(leaves == 1 << depth || leaves == -EOVERFLOW ||
	      (leaves == -EDEADLK && may_break_deadlock(item->thread->round)) ||
	      (leaves < 0 && kjob_should_stop(&item->job)));
}

static void wait_for_child(struct item *item)
{
	struct item *child = create_child(item);

	init_job_by_depth(child, run_item, NULL);
	submit_item(child, &item->random);
	finish_item(child, &item->random);
	kfree(child);
}

static noinline void join_children(struct item *item)
{
	struct item *children[SCOPE_MEMBER_COUNT];
	struct kjob_scope scope;

	kjob_scope_open(&scope,
			&(struct kjob_scope_config){
				.rule = get_random_below(&item->random, KJOB_SCOPE_SEQUENCE + 1),
				.owner = &item->job,
			});
	for (int i = 0; i < SCOPE_MEMBER_COUNT; i++) {
		struct item *child = create_child(item);

		child->stoppable = true;
		child->has_callback = true;
		init_task_by_depth(child, run_item, complete_item);
		kjob_task_scope(&child->task, &scope);
		submit_item(child, &item->random);
		children[i] = child;
	}
	kjob_scope_join(&scope);
	for (int i = 0; i < SCOPE_MEMBER_COUNT; i++) {
		CHECK(atomic_read(&children[i]->nr_completions) == children[i]->accepted);
		kfree(children[i]);
	}
}

static void sleep_randomly(struct item *item)
{
	usleep_range_state(1 + get_random_below(&item->random, 300), 400,
			   TASK_INTERRUPTIBLE | TASK_NOLOAD);
}

/* Called by the function of @item, whose depth is less than get_max_depth(). */
void run_nested_work(struct item *item)
{
	struct round *round = item->thread->round;
	struct rnd_state *random = &item->random;

	switch (get_random_below(random, round->has_loops ? 7 : 5)) {
	case 0 ... 1:
		wait_for_child(item);
		break;
	case 2:
		join_children(item);
		break;
	case 3 ... 4:
		run_nested_graph(item);
		break;
	default:
		run_loop(round, round->has_deep_waits ? pick_pool(round, random) : item->tpool,
			 random, &item->job, item->depth + 1);
	}
}

/* Returns the item's result. */
long run_workload(struct item *item)
{
	switch (get_random_below(&item->random, item->depth ? 16 : 32)) {
	case 0 ... 1:
		return -EIO;
	case 2:
		udelay(get_random_below(&item->random, 100));
		break;
	case 3:
		sleep_randomly(item);
		break;
	case 4:
		kjob_block_begin();
		sleep_randomly(item);
		kjob_block_end();
		break;
	case 5 ... 6:
		run_fork_tree(item);
		break;
	case 7 ... 9:
		if (item->depth < get_max_depth(item->thread->round))
			run_nested_work(item);
		break;
	}
	return kjob_should_stop(&item->job) ? -EINTR : item->expected_result;
}

long run_item(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	return end_item_run(item, run_workload(item));
}
