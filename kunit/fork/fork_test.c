// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fork and join.
 */
#include "../helpers/test_task.h"

struct tree {
	unsigned int target_cpu_count;
	struct cpumask cpus;
	atomic_t call_count;
};

struct tree_node {
	struct kjob job;
	struct tree *tree;
	unsigned int height;
};

static void fork_node(struct kjob *parent, struct tree_node *child, struct tree *tree,
		      unsigned int height, kjob_fn fn)
{
	*child = (struct tree_node){ .tree = tree, .height = height };
	kjob_init(&child->job, fn, NULL);
	kjob_fork(parent, &child->job);
}

static long count_leaves(struct kjob *job)
{
	struct tree_node *self = container_of(job, struct tree_node, job);
	struct tree_node children[2];
	long right;

	atomic_inc(&self->tree->call_count);
	cpumask_set_cpu(raw_smp_processor_id(), &self->tree->cpus);
	if (!self->height)
		return 1;
	for (int i = 0; i < 2; i++)
		fork_node(job, &children[i], self->tree, self->height - 1, count_leaves);
	right = kjob_join(&children[1].job);
	return kjob_join(&children[0].job) + right;
}

static long run_tree(struct test_job *job)
{
	struct tree_node root;

	fork_node(&job->job, &root, job->data, job->value, count_leaves);
	return kjob_join(&root.job);
}

static struct test_job *create_parent(struct kunit *test, struct kjob_pool *pool, step_fn step,
				      void *data, long value)
{
	struct test_job *parent = create_step_job(test, pool, step, NULL);

	parent->data = data;
	parent->value = value;
	return parent;
}

static void expect_whole_tree(struct kunit *test, struct kjob_pool *pool)
{
	struct tree *tree = NEW(test, struct tree);
	struct test_job *root = create_parent(test, pool, run_tree, tree, 8);

	SUBMIT(test, root);
	EXPECT_JOB_END(test, root, KJOB_SUCCEEDED, 256);
	KUNIT_EXPECT_EQ(test, atomic_read(&tree->call_count), 511);
}

static void each_fork_runs_once(struct kunit *test)
{
	expect_whole_tree(test, POOL(test));
}

static void tree_needs_one_worker_and_one_slot(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF);

	expect_whole_tree(test, pool);
	EXPECT_STAT(test, pool, accepted, 1);
}

static void inline_run_can_fork(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);

	block_worker(test, pool);
	expect_whole_tree(test, pool);
}

static long run_trees_until_all_cpus_used(struct test_job *job)
{
	struct tree *tree = job->data;

	while (cpumask_weight(&tree->cpus) < tree->target_cpu_count && !kjob_should_stop(&job->job))
		run_tree(job);
	return 0;
}

static void one_tree_spreads_over_every_cpu(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct tree *tree = NEW(test, struct tree);
	struct test_job *root = create_parent(test, pool, run_trees_until_all_cpus_used, tree, 8);

	require_cpus(test, 2);
	tree->target_cpu_count = cpumask_weight(get_default_cpus(test));
	SUBMIT(test, root);
	EXPECT_JOB_SUCCESS(test, root);
	KUNIT_EXPECT_TRUE(test, cpumask_equal(&tree->cpus, get_default_cpus(test)));
	KUNIT_EXPECT_GT(test, STAT(pool, stolen), 0);
}

static void continuous_forking_starves_no_queued_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct tree *tree = NEW(test, struct tree);

	require_cpus(test, 2);
	tree->target_cpu_count = nr_cpu_ids + 1;
	SUBMIT(test, create_parent(test, pool, run_trees_until_all_cpus_used, tree, 6));
	AWAIT(test, STAT(pool, stolen) > 1);
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));
}

static long fork_recursively(struct kjob *job)
{
	struct tree_node *self = container_of(job, struct tree_node, job);
	struct tree_node child;
	long child_depth;

	if (!self->height)
		return 0;
	fork_node(job, &child, NULL, self->height - 1, fork_recursively);
	child_depth = kjob_join(&child.job);
	return child_depth < 0 ? child_depth : child_depth + 1;
}

static long run_fork_chain(struct kunit *test, struct kjob_pool *pool, unsigned int depth)
{
	struct tree_node *root = NEW(test, struct tree_node);

	root->height = depth;
	kjob_init(&root->job, fork_recursively, NULL);
	KUNIT_ASSERT_EQ(test, kjob_submit(pool, &root->job), 0);
	return kjob_wait_timeout(&root->job, TEST_TIMEOUT);
}

static void depth_of_10000_returns_a_result_or_eoverflow(struct kunit *test)
{
	struct kjob_pool *pools[] = { POOL(test, .core_workers = 1), POOL(test) };

	for (int i = 0; i < ARRAY_SIZE(pools); i++) {
		long result = run_fork_chain(test, pools[i], 10000);

		if (result != 10000)
			KUNIT_EXPECT_EQ(test, result, -EOVERFLOW);
		KUNIT_EXPECT_EQ(test, run_fork_chain(test, pools[i], 8), 8);
	}
}

/* The steps below fork the @parent->value test jobs in the array @parent->data. */
static long fork_children(struct test_job *parent)
{
	struct test_job *children = parent->data;

	for (int i = 0; i < parent->value; i++)
		kjob_fork(&parent->job, &children[i].job);
	return 0;
}

static long join_first_child(struct test_job *parent)
{
	struct test_job *children = parent->data;

	return kjob_join(&children->job);
}

static long fork_and_join_first(struct test_job *parent)
{
	return fork_children(parent) ?: join_first_child(parent);
}

/*
 * Only other workers can run the children until the parent's latch is released. The
 * parent's start_count is 2 while it waits.
 */
static long fork_and_block(struct test_job *parent)
{
	fork_children(parent);
	atomic_inc(&parent->start_count);
	wait_for_completion(&parent->latch);
	atomic_dec(&parent->start_count);
	return join_first_child(parent);
}

static struct test_job *start_blocked_parent(struct kunit *test, struct test_job *children,
					     unsigned int count)
{
	struct test_job *parent =
		create_parent(test, children->pool, fork_and_block, children, count);

	SUBMIT(test, parent);
	AWAIT(test, get_start_count(parent) == 2);
	return parent;
}

static void join_returns_the_childs_error(struct kunit *test)
{
	struct test_job *child = create_job(test, POOL(test));
	struct test_job *parent = create_parent(test, child->pool, fork_and_join_first, child, 1);

	child->value = -EIO;
	SUBMIT(test, parent);
	EXPECT_JOB_END(test, parent, KJOB_FAILED, -EIO);
	EXPECT_JOB_END(test, child, KJOB_FAILED, -EIO);
}

static void unjoined_children_run_newest_first_before_the_parent_ends(struct kunit *test)
{
	const unsigned int count = 100;
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *children = create_jobs(test, pool, BLOCK_NONE, count);
	struct test_job *parent = create_parent(test, pool, fork_children, children, count);

	SUBMIT(test, parent);
	EXPECT_JOB_SUCCESS(test, parent);
	for (unsigned int i = 0; i < count; i++) {
		KUNIT_ASSERT_EQ(test, get_end_count(&children[i]), 1);
		KUNIT_ASSERT_EQ(test, children[i].order, parent->order + count - i);
	}
}

static void fork_succeeds_with_1000_children(struct kunit *test)
{
	struct test_job *children = create_jobs(test, POOL(test, .capacity = 1), BLOCK_NONE, 1000);
	struct test_job *parent =
		create_parent(test, children->pool, fork_and_join_first, children, 1000);

	SUBMIT(test, parent);
	EXPECT_JOB_SUCCESS(test, parent);
	for (int i = 0; i < 1000; i++)
		KUNIT_ASSERT_EQ(test, get_end_count(&children[i]), 1);
}

static long fork_and_join_last(struct test_job *parent)
{
	struct test_job *children = parent->data;

	return fork_children(parent) ?: kjob_join(&children[parent->value - 1].job);
}

static long fork_and_wait_for_last(struct test_job *parent)
{
	struct test_job *children = parent->data;

	return fork_children(parent) ?: step_wait(&children[parent->value - 1]);
}

/* There are more forks than a deque holds. */
static void only_worker_runs_the_fork_that_it_joins_or_awaits(struct kunit *test)
{
	static const step_fn steps[] = { fork_and_join_last, fork_and_wait_for_last };
	struct kjob_pool *pool = POOL(test, .core_workers = 1);

	for (int i = 0; i < ARRAY_SIZE(steps); i++) {
		struct test_job *children = create_jobs(test, pool, BLOCK_NONE, 300);
		struct test_job *parent = create_parent(test, pool, steps[i], children, 300);

		children[299].value = 7;
		SUBMIT(test, parent);
		EXPECT_JOB_END(test, parent, KJOB_SUCCEEDED, 7);
		finish_jobs(test, children, 299);
	}
}

static void thief_steals_the_oldest_child(struct kunit *test)
{
	struct test_job *children =
		create_jobs(test, POOL(test, .core_workers = 2), BLOCK_INTERRUPTIBLE, 3);

	start_blocked_parent(test, children, 3);
	for (int i = 0; i < 3; i++) {
		AWAIT(test, get_start_count(&children[i]));
		finish_jobs(test, &children[i], 1);
	}
}

static void pool_grows_for_the_forks_of_a_blocked_parent(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 5);
	struct test_job *children = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 4);

	start_blocked_parent(test, children, 4);
	for (int i = 0; i < 4; i++)
		AWAIT(test, get_start_count(&children[i]));
}

/* The sibling or the queued job could need a lock that the joiner holds. */
static void joiner_runs_neither_a_sibling_nor_a_queued_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *children = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_job *parent = start_blocked_parent(test, children, 2);
	struct test_job *queued;

	AWAIT(test, get_start_count(&children[0]));
	queued = submit_new_job(test, pool);
	release_latch(parent);
	AWAIT(test, get_start_count(parent) == 1);
	sleep_briefly();
	KUNIT_EXPECT_TRUE(test, has_no_calls(&children[1]));
	KUNIT_EXPECT_TRUE(test, has_no_calls(queued));
	finish_jobs(test, children, 2);
	EXPECT_JOB_SUCCESS(test, parent);
	EXPECT_JOB_SUCCESS(test, queued);
}

static void joiner_runs_the_descendants_of_a_stolen_child(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *grandchild = create_job(test, pool);
	struct test_job *child = create_parent(test, pool, fork_and_block, grandchild, 1);
	struct test_job *parent = start_blocked_parent(test, child, 1);

	AWAIT(test, get_start_count(child) == 2);
	release_latch(parent);
	EXPECT_JOB_SUCCESS(test, grandchild);
	KUNIT_EXPECT_PTR_EQ(test, grandchild->task, parent->task);
	finish_jobs(test, child, 1);
	EXPECT_JOB_SUCCESS(test, parent);
}

static void cancel_reaches_running_and_unstarted_children(struct kunit *test)
{
	struct test_job *children = create_jobs(test, POOL(test, .core_workers = 2), BLOCK_SPIN, 2);
	struct test_job *parent = start_blocked_parent(test, children, 2);

	AWAIT(test, get_start_count(&children[0]));
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&parent->job));
	release_latch(parent);
	EXPECT_JOB_END(test, parent, KJOB_INTERRUPTED, -EINTR);
	EXPECT_JOB_END(test, &children[0], KJOB_INTERRUPTED, -EINTR);
	EXPECT_JOB_END(test, &children[1], KJOB_CANCELLED, -ECANCELED);
}

static void cancel_wakes_a_sleeping_grandchild(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 3);
	struct test_job *grandchild = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);
	struct test_job *child = create_parent(test, pool, fork_and_block, grandchild, 1);
	struct test_job *parent = start_blocked_parent(test, child, 1);

	AWAIT(test, get_start_count(grandchild));
	release_latch(child);
	release_latch(parent);
	kjob_cancel(&parent->job);
	EXPECT_JOB_END(test, parent, KJOB_INTERRUPTED, -EINTR);
	EXPECT_JOB_END(test, grandchild, KJOB_INTERRUPTED, -EINTR);
	/* No signal stays pending on the workers, so their next jobs sleep uninterrupted. */
	finish_jobs(test, start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 3), 3);
}

static void cancelling_a_child_does_not_stop_its_parent_or_sibling(struct kunit *test)
{
	struct test_job *children = create_jobs(test, POOL(test, .core_workers = 1), BLOCK_NONE, 2);
	struct test_job *parent = start_blocked_parent(test, children, 2);

	kjob_cancel(&children[1].job);
	release_latch(parent);
	EXPECT_JOB_SUCCESS(test, parent);
	EXPECT_JOB_SUCCESS(test, &children[0]);
	EXPECT_JOB_END(test, &children[1], KJOB_CANCELLED, -ECANCELED);
}

static long sleep_until_stopped(struct test_job *job)
{
	DECLARE_WAIT_QUEUE_HEAD_ONSTACK(wait_queue);
	long remaining =
		wait_event_idle_timeout(wait_queue, kjob_should_stop(&job->job), TEST_TIMEOUT);

	/* @remaining is 1 if the stop was requested but only the timeout woke the thread. */
	return remaining > 1 ? -EINTR : 0;
}

static void expect_cancel_to_wake_a_joined_child(struct kunit *test, struct kjob_pool *pool)
{
	struct test_job *child = create_step_job(test, pool, sleep_until_stopped, NULL);
	struct test_job *parent = create_parent(test, pool, fork_and_join_first, child, 1);
	struct test_thread *submitter = spawn_thread(test, step_submit, parent);

	AWAIT(test, get_start_count(child));
	sleep_briefly();
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&child->job));
	EXPECT_JOB_END(test, child, KJOB_INTERRUPTED, -EINTR);
	EXPECT_JOB_END(test, parent, KJOB_FAILED, -EINTR);
	KUNIT_EXPECT_PTR_EQ(test, child->task, parent->task);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
}

static void cancel_wakes_a_child_that_its_joiner_runs(struct kunit *test)
{
	struct kjob_pool *full_pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);

	expect_cancel_to_wake_a_joined_child(test, POOL(test, .core_workers = 1));
	block_worker(test, full_pool);
	expect_cancel_to_wake_a_joined_child(test, full_pool);
}

static void shutdown_waits_for_later_forks(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *children = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_job *parent = create_parent(test, pool, fork_children, children, 2);

	parent->block_mode = BLOCK_INTERRUPTIBLE;
	SUBMIT(test, parent);
	kjob_pool_shutdown(pool);
	sleep_briefly();
	release_latch(parent);
	AWAIT(test, get_start_count(&children[0]) && get_start_count(&children[1]));
	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, 2), -ETIMEDOUT);
	finish_jobs(test, children, 2);
	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	KUNIT_EXPECT_EQ(test, get_end_count(parent), 1);
}

static void shutdown_now_wakes_one_child_and_drops_the_other(struct kunit *test)
{
	struct test_job *children =
		create_jobs(test, POOL(test, .core_workers = 2), BLOCK_INTERRUPTIBLE, 2);
	struct test_job *parent = start_blocked_parent(test, children, 2);

	AWAIT(test, get_start_count(&children[0]));
	kjob_pool_shutdown_now(parent->pool);
	release_latch(parent);
	EXPECT_JOB_END(test, parent, KJOB_INTERRUPTED, -EINTR);
	EXPECT_JOB_END(test, &children[1], KJOB_DROPPED, -ESHUTDOWN);
}

static void fork_keeps_its_priority_for_a_later_submit(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *children = create_jobs(test, pool, BLOCK_NONE, 2);
	struct test_job *parent = create_parent(test, pool, fork_and_join_first, children, 2);
	struct test_job *low = &children[0], *high = &children[1], *blocker, *normal;

	KUNIT_ASSERT_EQ(test, kjob_set_priority(&low->job, KJOB_PRIO_LOW), 0);
	KUNIT_ASSERT_EQ(test, kjob_set_priority(&high->job, KJOB_PRIO_HIGH), 0);
	SUBMIT(test, parent);
	EXPECT_JOB_SUCCESS(test, parent);

	blocker = block_worker(test, pool);
	SUBMIT(test, low);
	normal = submit_new_job(test, pool);
	SUBMIT(test, high);
	release_latch(blocker);
	AWAIT(test, get_end_count(low) == 2 && get_end_count(high) == 2 && get_end_count(normal));
	KUNIT_EXPECT_LT(test, high->order, normal->order);
	KUNIT_EXPECT_LT(test, normal->order, low->order);
}

static void cancel_child(void *child)
{
	step_cancel(child);
}

static void expect_wait_for_fork_to_fail_after_shutdown_now(struct kunit *test,
							    struct kjob_pool *pool)
{
	struct test_job *child = create_job(test, pool);
	struct test_job *parent = create_parent(test, pool, fork_and_wait_for_last, child, 1);

	/* If the wait hangs, only a cancel ends it: a shutdown leaves forks to their parents. */
	fixture_defer(test, TEARDOWN_RELEASE, cancel_child, child);
	parent->block_mode = BLOCK_UNINTERRUPTIBLE;
	spawn_thread(test, step_submit, parent);
	AWAIT(test, get_start_count(parent));
	kjob_pool_shutdown_now(pool);
	release_latch(parent);
	EXPECT_JOB_END(test, parent, KJOB_INTERRUPTED, -ESHUTDOWN);
	EXPECT_JOB_END(test, child, KJOB_DROPPED, -ESHUTDOWN);
}

static void wait_for_a_fork_made_after_shutdown_now_fails(struct kunit *test)
{
	struct kjob_pool *full_pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);

	expect_wait_for_fork_to_fail_after_shutdown_now(test, POOL(test, .core_workers = 1));
	expect_wait_for_fork_to_fail_after_shutdown_now(test, POOL(test));
	block_worker(test, full_pool);
	expect_wait_for_fork_to_fail_after_shutdown_now(test, full_pool);
}

/* Returns how many children had ended when kjob_join_all() returned, over two rounds. */
static long fork_and_join_all_twice(struct test_job *parent)
{
	struct test_job *children = parent->data;
	long end_count = 0;

	for (int round = 1; round <= 2; round++) {
		fork_children(parent);
		kjob_join_all(&parent->job);
		for (int i = 0; i < parent->value; i++)
			end_count += get_end_count(&children[i]) == round;
	}
	return end_count;
}

static void join_all_waits_for_every_child_and_allows_more_forks(struct kunit *test)
{
	const unsigned int child_count = 20;

	for (unsigned int worker_count = 1; worker_count <= 2; worker_count++) {
		struct kjob_pool *pool = POOL(test, .core_workers = worker_count);
		struct test_job *children =
			create_jobs(test, pool, BLOCK_INTERRUPTIBLE, child_count);
		struct test_job *parent =
			create_parent(test, pool, fork_and_join_all_twice, children, child_count);

		SUBMIT(test, parent);
		/* The parent runs the newest child, and a second worker steals the oldest. */
		AWAIT(test, get_start_count(&children[child_count - 1]) &&
				    (worker_count == 1 || get_start_count(&children[0])));
		release_latches(children + 1, child_count - 1);
		sleep_briefly();
		release_latch(&children[0]);
		EXPECT_JOB_END(test, parent, KJOB_SUCCEEDED, 2 * child_count);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(each_fork_runs_once),
	KUNIT_CASE(tree_needs_one_worker_and_one_slot),
	KUNIT_CASE(inline_run_can_fork),
	KUNIT_CASE(one_tree_spreads_over_every_cpu),
	KUNIT_CASE(continuous_forking_starves_no_queued_job),
	KUNIT_CASE(depth_of_10000_returns_a_result_or_eoverflow),
	KUNIT_CASE(join_returns_the_childs_error),
	KUNIT_CASE(unjoined_children_run_newest_first_before_the_parent_ends),
	KUNIT_CASE(fork_succeeds_with_1000_children),
	KUNIT_CASE(only_worker_runs_the_fork_that_it_joins_or_awaits),
	KUNIT_CASE(thief_steals_the_oldest_child),
	KUNIT_CASE(pool_grows_for_the_forks_of_a_blocked_parent),
	KUNIT_CASE(joiner_runs_neither_a_sibling_nor_a_queued_job),
	KUNIT_CASE(joiner_runs_the_descendants_of_a_stolen_child),
	KUNIT_CASE(cancel_reaches_running_and_unstarted_children),
	KUNIT_CASE(cancel_wakes_a_sleeping_grandchild),
	KUNIT_CASE(cancelling_a_child_does_not_stop_its_parent_or_sibling),
	KUNIT_CASE(cancel_wakes_a_child_that_its_joiner_runs),
	KUNIT_CASE(shutdown_waits_for_later_forks),
	KUNIT_CASE(shutdown_now_wakes_one_child_and_drops_the_other),
	KUNIT_CASE(fork_keeps_its_priority_for_a_later_submit),
	KUNIT_CASE(wait_for_a_fork_made_after_shutdown_now_fails),
	KUNIT_CASE(join_all_waits_for_every_child_and_allows_more_forks),
	{},
};

FIXTURE_SUITE(fork, cases);
