// SPDX-License-Identifier: GPL-2.0-only
/*
 * The fork-join benchmark: counts the leaves of a binary tree, with one job per node.
 *
 * A work item that flushed its children would block one thread per inner node.
 * The workqueues therefore use a faster form: nodes are initialized in advance,
 * and the second child to finish computes its parent's result.
 */
#include <linux/slab.h>

#include "bench.h"

#define DEPTH 14
#define NR_LEAVES ((long)BIT(DEPTH))
#define NR_NODES (2 * NR_LEAVES - 1)
#define NR_TREES 4

struct fork_node {
	struct kjob job;
	unsigned int depth;
};

static long count_by_forks(struct kjob *job)
{
	unsigned int depth = container_of(job, struct fork_node, job)->depth;
	struct fork_node children[2] __uninitialized;
	long left, right;

	if (depth == DEPTH)
		return 1;
	for (int i = 0; i < 2; i++) {
		children[i].depth = depth + 1;
		kjob_init(&children[i].job, count_by_forks, NULL);
		kjob_fork(job, &children[i].job);
	}
	right = kjob_join(&children[1].job);
	left = kjob_join(&children[0].job);
	return left < 0 || right < 0 ? min(left, right) : left + right;
}

static long count_on_pool(struct kjob_pool *pool)
{
	struct fork_node root = {};

	kjob_init(&root.job, count_by_forks, NULL);
	return kjob_submit(pool, &root.job) ?: kjob_wait(&root.job);
}

struct work_node {
	struct work_struct work;
	struct work_tree *tree;
	atomic_t pending_children;
	long nr_leaves;
};

/* The root is node 1, and the children of node i are 2i and 2i + 1. */
struct work_tree {
	struct workqueue_struct *workqueue;
	struct completion done;
	struct work_node nodes[NR_NODES + 1];
};

static void count_by_work(struct work_struct *work)
{
	struct work_node *node = container_of(work, struct work_node, work);
	struct work_tree *tree = node->tree;
	struct work_node *nodes = tree->nodes;
	size_t i = node - nodes;

	if (i < NR_LEAVES) {
		atomic_set(&node->pending_children, 2);
		queue_work(tree->workqueue, &nodes[2 * i].work);
		queue_work(tree->workqueue, &nodes[2 * i + 1].work);
		return;
	}
	node->nr_leaves = 1;
	for (i /= 2; i; i /= 2) {
		if (!atomic_dec_and_test(&nodes[i].pending_children))
			return;
		nodes[i].nr_leaves = nodes[2 * i].nr_leaves + nodes[2 * i + 1].nr_leaves;
	}
	complete(&tree->done);
}

static long count_on_workqueue(struct work_tree *tree)
{
	queue_work(tree->workqueue, &tree->nodes[1].work);
	wait_for_completion(&tree->done);
	return tree->nodes[1].nr_leaves;
}

int bench_measure_trees(struct bench_instance *instance, struct bench_sample *sample)
{
	struct bench_executor *executor = &instance->executor;
	struct work_tree *tree = kvzalloc(sizeof(*tree), GFP_KERNEL);
	long nr_leaves = NR_LEAVES;

	if (!tree)
		return -ENOMEM;
	tree->workqueue = executor->workqueue;
	init_completion(&tree->done);
	for (unsigned int i = 1; i <= NR_NODES; i++) {
		INIT_WORK(&tree->nodes[i].work, count_by_work);
		tree->nodes[i].tree = tree;
	}

	bench_sample_begin(sample);
	for (int i = 0; i < NR_TREES && nr_leaves == NR_LEAVES; i++)
		nr_leaves = executor->pool ? count_on_pool(executor->pool) :
					     count_on_workqueue(tree);
	bench_sample_end(sample);
	sample->nr_jobs = NR_TREES * NR_NODES;

	executor->type->flush(executor);
	kvfree(tree);
	if (nr_leaves < 0)
		return nr_leaves;
	return nr_leaves == NR_LEAVES ? 0 : -EIO;
}

const struct bench_case bench_fork_join_cases[] = {
	{
		.name = "16,384 leaves",
		.executors = bench_kjob_and_workqueues,
		.measure = bench_measure_trees,
	},
	{},
};
