// SPDX-License-Identifier: GPL-2.0-only
/*
 * Random task graphs, compared with a serial model.
 *
 * The model evaluates the nodes in order, and each node depends only on earlier ones. The
 * real tasks are submitted, completed and cancelled in random order. Where the API does
 * not specify which of several errors propagates, the model allows each of them, and the
 * graph is built so that no outcome depends on the choice. Outcomes must also be the same
 * whether idle workers run the tasks, or workers that wait for them at the worker cap.
 */
#include "../helpers/test_task.h"

#define NODE_COUNT 300
#define MAX_INPUTS 4
#define POOL_COUNT 2
#define PERMIT_COUNT 2

#define ERROR_BIT(err) BIT_ULL(-(err) % 64)

enum node_type {
	NODE_PLAIN, /* returns its value */
	NODE_RETRIED, /* fails once, and returns its value at the second attempt */
	NODE_COMPLETED, /* a promise that the test completes with its value */
	NODE_TIMED_OUT, /* a promise with a timeout */
	NODE_CANCELLED, /* delayed until the test cancels it */
	NODE_SUPERSEDED, /* a promise that is cancelled when another input decides its dependent */
};

struct graph_node {
	struct test_task *task;
	enum node_type node_type;
	bool is_optional;
	bool needs_permit;
	enum kjob_when when;
	unsigned int nr_inputs;
	struct graph_node *inputs[MAX_INPUTS];
	struct kjob_input edges[MAX_INPUTS];

	/* The model's prediction. */
	enum kjob_outcome outcome;
	u64 errors; /* the possible results, unless it succeeds */
	bool may_be_failure; /* as seen by a KJOB_ON_FAILURE dependent */
	bool may_be_non_failure;
	bool counts_as_success; /* for its dependents */

	bool saw_pending_input; /* an input was pending although its edge had an outcome */
};

struct graph {
	struct rnd_state random;
	unsigned int count;
	struct kjob_semaphore semaphore;
	struct graph_node nodes[NODE_COUNT];
	struct graph_node *order[NODE_COUNT];
};

static unsigned int get_random_below(struct graph *graph, unsigned int limit)
{
	return prandom_u32_state(&graph->random) % limit;
}

static void predict_end(struct graph_node *node, enum kjob_outcome outcome, long result)
{
	node->outcome = outcome;
	node->errors = result < 0 ? ERROR_BIT(result) : 0;
	node->may_be_failure = outcome == KJOB_FAILED || outcome == KJOB_TIMED_OUT;
	node->may_be_non_failure = !node->may_be_failure;
	node->counts_as_success = outcome == KJOB_SUCCEEDED;
}

static void predict_skip(struct graph_node *node)
{
	node->outcome = KJOB_SKIPPED;
	for (unsigned int i = 0; i < node->nr_inputs; i++) {
		struct graph_node *input = node->inputs[i];

		if (input->counts_as_success || input->node_type == NODE_SUPERSEDED)
			continue;
		node->errors |= input->errors;
		node->may_be_failure |= input->may_be_failure;
		node->may_be_non_failure |= input->may_be_non_failure;
	}
}

/* Gives @node two inputs: @winner, and a promise that never completes and so is superseded. */
static void make_race(struct graph *graph, struct graph_node *node, struct graph_node *winner)
{
	struct graph_node *superseded = &graph->nodes[graph->count++];
	unsigned int winner_index = get_random_below(graph, 2);

	/* If @node were cancelled before @winner ends, no input would be superseded. */
	if (node->node_type == NODE_CANCELLED)
		node->node_type = NODE_PLAIN;
	superseded->node_type = NODE_SUPERSEDED;
	predict_end(superseded, KJOB_CANCELLED, -ECANCELED);
	node->nr_inputs = 2;
	node->inputs[winner_index] = winner;
	node->inputs[!winner_index] = superseded;
}

/* Chooses the inputs and dependency condition of @node, and predicts whether it is skipped. */
static void choose_inputs(struct graph *graph, struct graph_node *node)
{
	unsigned int node_index = node - graph->nodes, success_count = 0;
	struct graph_node *success = NULL;
	bool has_failure = false, may_have_failure = false;

	node->when = get_random_below(graph, KJOB_ALWAYS + 1);
	node->nr_inputs = 1 + get_random_below(graph, MAX_INPUTS);
	for (unsigned int i = 0; i < node->nr_inputs; i++) {
		struct graph_node *input = node - 1 - get_random_below(graph, min(node_index, 20U));

		node->inputs[i] = input->node_type == NODE_SUPERSEDED ? input - 1 : input;
		input = node->inputs[i];
		if (input->counts_as_success) {
			success = input;
			success_count++;
		}
		has_failure |= !input->may_be_non_failure;
		may_have_failure |= input->may_be_failure;
	}

	if (node->when == KJOB_AFTER_ALL && success_count < node->nr_inputs) {
		predict_skip(node);
	} else if (node->when == KJOB_AFTER_ANY) {
		struct graph_node *first = node->inputs[0];

		make_race(graph, node, first);
		if (!first->counts_as_success)
			predict_skip(node);
	} else if (node->when == KJOB_AFTER_FIRST_SUCCESS) {
		if (success)
			make_race(graph, node, success);
		else
			predict_skip(node);
	} else if (node->when == KJOB_ON_FAILURE && !has_failure) {
		if (may_have_failure)
			node->when = KJOB_ALWAYS;
		else
			predict_end(node, KJOB_SKIPPED, -ECANCELED);
	}
}

static void add_node(struct graph *graph)
{
	static const enum node_type node_types[] = { NODE_PLAIN,    NODE_PLAIN,	    NODE_PLAIN,
						     NODE_RETRIED,  NODE_COMPLETED, NODE_TIMED_OUT,
						     NODE_CANCELLED };
	struct graph_node *node = &graph->nodes[graph->count++];
	long value = get_random_below(graph, 5) ? (long)graph->count :
						  -1L - get_random_below(graph, 40);

	node->node_type = node_types[get_random_below(graph, ARRAY_SIZE(node_types))];
	node->task->base.value = value;
	if (node != graph->nodes && node->node_type != NODE_COMPLETED &&
	    node->node_type != NODE_TIMED_OUT)
		choose_inputs(graph, node);

	if (node->outcome == KJOB_SKIPPED)
		node->node_type = NODE_PLAIN;
	else if (node->node_type == NODE_TIMED_OUT)
		predict_end(node, KJOB_TIMED_OUT, -ETIME);
	else if (node->node_type == NODE_CANCELLED)
		predict_end(node, KJOB_CANCELLED, -ECANCELED);
	else
		predict_end(node, value < 0 ? KJOB_FAILED : KJOB_SUCCEEDED, value);

	node->needs_permit = node->node_type != NODE_COMPLETED &&
			     node->node_type != NODE_TIMED_OUT && !get_random_below(graph, 4);
	node->is_optional = node->may_be_failure != node->may_be_non_failure &&
			    !get_random_below(graph, 5);
	if (node->is_optional && node->may_be_failure) {
		node->counts_as_success = true;
		node->may_be_failure = false;
		node->may_be_non_failure = true;
	}
}

static long run_node(struct test_job *job)
{
	struct graph_node *node = job->data;

	/*
	 * The function may free each input whose edge has an outcome, so that input must
	 * be idle.
	 */
	for (unsigned int i = 0; i < node->nr_inputs; i++) {
		/*
		 * Orders the load of the edge's outcome before the load of the input's
		 * state. Pairs with the release store of the edge's outcome when an input
		 * ends while this task runs.
		 */
		if (smp_load_acquire(&node->edges[i].outcome) != KJOB_PENDING &&
		    kjob_outcome(&node->inputs[i]->task->job) == KJOB_PENDING)
			node->saw_pending_input = true;
	}
	return node->node_type == NODE_RETRIED && get_start_count(job) == 1 ? -EBADE : job->value;
}

static void configure_task(struct graph *graph, struct graph_node *node)
{
	struct kjob_task *task = &node->task->task;

	node->task->base.step = run_node;
	node->task->base.data = node;
	if (node->node_type == NODE_COMPLETED || node->node_type == NODE_TIMED_OUT ||
	    node->node_type == NODE_SUPERSEDED)
		kjob_promise_init(task, test_task_done);
	kjob_task_timeout(task, node->node_type == NODE_TIMED_OUT ? SHORT_DELAY : HOUR);
	if (node->node_type == NODE_CANCELLED)
		kjob_task_delay(task, HOUR);
	if (node->node_type == NODE_RETRIED)
		kjob_task_retry(task, 1, SHORT_DELAY / 100);
	if (node->is_optional)
		kjob_task_optional(task);
	if (node->needs_permit)
		kjob_task_limit(task, &graph->semaphore);
	for (unsigned int i = 0; i < node->nr_inputs; i++)
		node->edges[i].task = &node->inputs[i]->task->task;
	if (node->nr_inputs)
		kjob_task_after(task, node->when, node->edges, node->nr_inputs);
}

static void shuffle_nodes(struct graph *graph)
{
	for (unsigned int i = 0; i < graph->count; i++) {
		unsigned int other = get_random_below(graph, i + 1);

		graph->order[i] = graph->order[other];
		graph->order[other] = &graph->nodes[i];
	}
}

static void complete_or_cancel_node(struct graph_node *node)
{
	if (node->node_type == NODE_COMPLETED)
		step_complete_promise(&node->task->base);
	if (node->node_type == NODE_CANCELLED)
		kjob_cancel(&node->task->job);
}

static void check_edges(struct kunit *test, struct graph_node *node)
{
	bool needs_all = node->when == KJOB_ALWAYS || node->when == KJOB_AFTER_ALL;

	for (unsigned int i = 0; i < node->nr_inputs; i++) {
		struct test_job *input = &node->inputs[i]->task->base;

		if (node->edges[i].outcome == KJOB_PENDING &&
		    !(needs_all && get_task_start_count(node->task)))
			continue;
		KUNIT_ASSERT_EQ(test, node->edges[i].outcome, input->outcome);
		KUNIT_ASSERT_EQ(test, node->edges[i].result, input->result);
	}
}

static void check_node(struct kunit *test, struct graph_node *node)
{
	struct test_job *job = &node->task->base;
	int start_count = node->node_type == NODE_RETRIED ?
				  2 :
				  node->node_type == NODE_PLAIN && node->outcome != KJOB_SKIPPED;
	long result = job->value;

	if (node->errors)
		result = node->errors & ERROR_BIT(job->result) ? job->result : LONG_MIN;
	KUNIT_ASSERT_TRUE_MSG(test, check_task_end(node->task, node->outcome, result, start_count),
			      "type %d, condition %d: expected outcome %d, errors %#llx",
			      node->node_type, node->when, node->outcome, node->errors);
	KUNIT_ASSERT_FALSE(test, node->saw_pending_input);
	check_edges(test, node);
}

/* Skips NODE_SUPERSEDED promises: kjob cannot determine which task will end them. */
static long wait_for_nodes(struct test_job *waiter)
{
	struct graph *graph = waiter->data;

	for (unsigned int i = 0; i < graph->count; i++) {
		struct graph_node *node = graph->order[waiter->value ? graph->count - 1 - i : i];

		if (node->node_type != NODE_SUPERSEDED)
			kjob_wait(&node->task->job);
	}
	return 0;
}

/* Blocks the only worker of @pool, which waits for the nodes once release_latch() is called. */
static struct test_job *start_waiter(struct kunit *test, struct kjob_pool *pool,
				     struct graph *graph, bool in_reverse)
{
	struct test_job *waiter = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);

	waiter->step = wait_for_nodes;
	waiter->data = graph;
	waiter->value = in_reverse;
	SUBMIT(test, waiter);
	AWAIT(test, get_start_count(waiter));
	return waiter;
}

static void check_graph(struct kunit *test, struct kjob_pool **pools, unsigned int waiter_count,
			struct rnd_state *random)
{
	struct test_job *waiters[POOL_COUNT];
	struct graph *graph = alloc_large_array(test, 1, sizeof(*graph));
	struct test_task *tasks = create_tasks(test, NULL, BLOCK_NONE, NODE_COUNT);

	graph->random = *random;
	kjob_semaphore_init(&graph->semaphore, PERMIT_COUNT);
	for (int i = 0; i < NODE_COUNT; i++) {
		graph->nodes[i].task = &tasks[i];
		tasks[i].base.pool = pools[get_random_below(graph, POOL_COUNT)];
	}
	while (graph->count < NODE_COUNT - 1)
		add_node(graph);
	for (unsigned int i = 0; i < graph->count; i++)
		configure_task(graph, &graph->nodes[i]);
	for (unsigned int i = 0; i < waiter_count; i++)
		waiters[i] = start_waiter(test, pools[i], graph, i);

	shuffle_nodes(graph);
	for (unsigned int i = 0; i < graph->count; i++)
		submit_task(test, graph->order[i]->task);
	shuffle_nodes(graph);
	for (unsigned int i = 0; i < graph->count; i++)
		complete_or_cancel_node(graph->order[i]);
	for (unsigned int i = 0; i < waiter_count; i++)
		release_latch(waiters[i]);

	for (unsigned int i = 0; i < graph->count; i++)
		KUNIT_ASSERT_TRUE_MSG(test, wait_until(get_task_end_count(&tasks[i])),
				      "type %d, condition %d", graph->nodes[i].node_type,
				      graph->nodes[i].when);
	for (unsigned int i = 0; i < graph->count; i++)
		check_node(test, &graph->nodes[i]);
	for (unsigned int i = 0; i < waiter_count; i++)
		EXPECT_JOB_SUCCESS(test, waiters[i]);
	KUNIT_ASSERT_EQ(test, kjob_semaphore_available(&graph->semaphore), PERMIT_COUNT);
	*random = graph->random;
}

static void each_task_ends_once_as_the_model_predicts(struct kunit *test)
{
	struct kjob_pool *pools[] = { POOL(test), POOL(test, .core_workers = 1) };
	struct rnd_state random;

	fixture_seed_random(test, &random);
	for (int round = 0; round < 8; round++)
		check_graph(test, pools, 0, &random);
}

static void waiters_at_the_worker_cap_give_the_same_outcomes(struct kunit *test)
{
	struct kjob_pool *pools[] = {
		POOL(test, .core_workers = 1),
		POOL(test, .core_workers = 1),
	};
	struct rnd_state random;

	fixture_seed_random(test, &random);
	for (int round = 0; round < 2; round++)
		check_graph(test, pools, POOL_COUNT, &random);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(each_task_ends_once_as_the_model_predicts),
	KUNIT_CASE_SLOW(waiters_at_the_worker_cap_give_the_same_outcomes),
	{},
};

FIXTURE_SUITE(graph, cases);
