// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs a graph from userspace through the kernel API, so that a test can compare
 * the outcomes with those of the device and of a job file.
 */
#include <linux/debugfs.h>
#include <linux/kjob.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "../../module/test_compat.h"
#include "test_graph.h"

struct node_task {
	struct kjob_task task;
	const struct test_node *node;
	struct kjob_input inputs[TEST_GRAPH_MAX_NODES];
};

struct graph_state {
	struct test_graph_run run;
	struct kjob_semaphore semaphore;
	struct kjob_scope scope;
	struct node_task tasks[TEST_GRAPH_MAX_NODES];
};

static struct dentry *debugfs_file;

static long run_node(struct kjob *job)
{
	struct node_task *task = container_of(job, struct node_task, task.job);
	const struct test_node *node = task->node;

	if (node->timeout_ns)
		return kjob_resume_in(&task->task, KTIME_MAX, NULL);
	if (node->failure_count && kjob_task_attempts(&task->task) > node->failure_count)
		return 0;
	return -(long)node->error;
}

static bool is_valid_graph(const struct test_graph *graph)
{
	if (graph->rule > KJOB_SCOPE_SEQUENCE || graph->node_count > TEST_GRAPH_MAX_NODES)
		return false;
	for (unsigned int i = 0; i < graph->node_count; i++) {
		const struct test_node *node = &graph->nodes[i];

		if (node->input_mask >> i || node->when > KJOB_ALWAYS || node->error > MAX_ERRNO)
			return false;
	}
	return true;
}

static void init_node_task(struct graph_state *state, unsigned int index)
{
	const struct test_node *node = &state->run.graph.nodes[index];
	struct node_task *task = &state->tasks[index];
	unsigned int input_count = 0;

	task->node = node;
	kjob_task_init(&task->task, run_node, NULL);
	for (unsigned int i = 0; i < index; i++)
		if (node->input_mask & BIT_ULL(i))
			task->inputs[input_count++].task = &state->tasks[i].task;
	kjob_task_after(&task->task, node->when, task->inputs, input_count);
	kjob_task_delay(&task->task, node->delay_ns);
	kjob_task_timeout(&task->task, node->timeout_ns);
	kjob_task_retry(&task->task, node->retries, 0);
	if (node->is_optional)
		kjob_task_optional(&task->task);
	if (node->needs_permit)
		kjob_task_limit(&task->task, &state->semaphore);
	if (node->is_member)
		kjob_task_scope(&task->task, &state->scope);
}

/*
 * Submits dependents before their inputs, as a scope requires, except that a sequence's
 * members are submitted in order. Returns 0, a submit's error, or -EINTR after a fatal signal.
 */
static int submit_and_wait(struct graph_state *state, struct kjob_pool *pools[2])
{
	const struct test_graph *graph = &state->run.graph;

	for (unsigned int i = 0; i < graph->node_count; i++) {
		unsigned int index = graph->rule == KJOB_SCOPE_SEQUENCE ? i :
									  graph->node_count - 1 - i;
		int err = kjob_submit(pools[!!graph->nodes[index].pool_index],
				      &state->tasks[index].task.job);

		if (err)
			return err;
	}
	for (unsigned int i = 0; i < graph->node_count; i++) {
		struct kjob_task *task = &state->tasks[i].task;
		long result = kjob_wait_killable(&task->job);

		if (kjob_outcome(&task->job) == KJOB_PENDING)
			return -EINTR;
		state->run.results.completions[i] = (struct test_completion){
			.outcome = kjob_outcome(&task->job),
			.result = result,
			.attempts = kjob_task_attempts(task),
		};
	}
	return 0;
}

static int run_graph(struct graph_state *state)
{
	const struct kjob_pool_config wide_config = { .name = "wide" };
	const struct kjob_pool_config narrow_config = { .name = "narrow", .core_workers = 1 };
	struct kjob_pool *wide __free(kjob_pool_destroy) = kjob_pool_create(&wide_config);
	struct kjob_pool *narrow __free(kjob_pool_destroy) = kjob_pool_create(&narrow_config);
	int err;

	if (IS_ERR(wide) || IS_ERR(narrow))
		return PTR_ERR(IS_ERR(wide) ? wide : narrow);

	kjob_semaphore_init(&state->semaphore, 1);
	kjob_scope_open(&state->scope, &(struct kjob_scope_config){
					       .rule = state->run.graph.rule,
				       });
	for (unsigned int i = 0; i < state->run.graph.node_count; i++)
		init_node_task(state, i);
	err = submit_and_wait(state, (struct kjob_pool *[]){ wide, narrow });
	/* After an error, tasks may still be pending. */
	kjob_pool_shutdown_now(wide);
	kjob_pool_shutdown_now(narrow);
	state->run.results.scope_result = kjob_scope_join(&state->scope);
	return err;
}

static long handle_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	struct graph_state *state __free(kvfree) = kvzalloc(sizeof(*state), GFP_KERNEL);
	void __user *user_run = (void __user *)argument;
	int err;

	if (command != TEST_GRAPH_IOC_RUN)
		return -ENOTTY;
	if (!state)
		return -ENOMEM;
	if (copy_from_user(&state->run, user_run, sizeof(state->run)))
		return -EFAULT;
	if (!is_valid_graph(&state->run.graph))
		return -EINVAL;

	err = run_graph(state);
	if (err)
		return err;
	return copy_to_user(user_run, &state->run, sizeof(state->run)) ? -EFAULT : 0;
}

static const struct file_operations graph_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = handle_ioctl,
};

static int __init test_graph_init(void)
{
	debugfs_file = debugfs_create_file(TEST_GRAPH_FILE, 0600, NULL, NULL, &graph_fops);
	return PTR_ERR_OR_ZERO(debugfs_file);
}
module_init(test_graph_init);

static void __exit test_graph_exit(void)
{
	debugfs_remove(debugfs_file);
}
module_exit(test_graph_exit);

MODULE_DESCRIPTION("Runs graphs through the kernel API, for kjob's tests");
MODULE_LICENSE("GPL");
