// SPDX-License-Identifier: GPL-2.0-only
/*
 * Task graphs, with and without a scope, that a test thread or a job submits and waits for.
 * Each task is freed as early as the manual allows.
 */
#include "torture.h"

#define MAX_NODES 10
#define MAX_NESTED_NODES 5
#define MAX_INPUTS 3

/* The state of a task that is still needed after its item is freed. */
struct graph_node {
	struct item *item; /* NULL once it is freed */
	long expected_result;
	long output; /* the function's copy of @expected_result */
	bool is_promise;
	bool is_optional;
	bool can_be_input; /* its dependents will be notified */
	bool was_pending; /* after its submit had returned */
	enum kjob_when when;
	unsigned int input_indexes[MAX_INPUTS];
	struct kjob_input inputs[MAX_INPUTS];
};

struct graph {
	struct torture_thread *thread;
	struct item *parent; /* the item whose function created the graph, or NULL */
	struct rnd_state *random;
	bool is_scoped;
	bool is_sequence;
	bool has_required_failure; /* a freed node that is not optional had -EIO */
	unsigned int next_index; /* the lowest index that may complete next in a sequence */
	struct kjob_scope scope;
	unsigned int node_count;
	struct graph_node nodes[MAX_NODES];
};

/* The dependency condition was met, and the inputs' writes are visible. */
static void check_inputs(const struct item *item)
{
	const struct graph_node *node = &item->graph->nodes[item->index];
	unsigned int ended_count = 0, success_count = 0, optional_failure_count = 0;

	for (int i = 0; i < item->nr_inputs; i++) {
		const struct graph_node *source = &item->graph->nodes[node->input_indexes[i]];
		const struct kjob_input *input = &node->inputs[i];
		/*
		 * Orders the load of @outcome before those of @input->result and
		 * @source->output. Pairs with kjob's release store of @outcome, for an input
		 * that completes while @item runs.
		 */
		enum kjob_outcome outcome = smp_load_acquire(&input->outcome);

		if (outcome == KJOB_PENDING)
			continue;
		ended_count++;
		if (outcome == KJOB_SUCCEEDED) {
			success_count++;
			CHECK(input->result == source->expected_result &&
			      source->output == source->expected_result);
		} else if (source->is_optional) {
			optional_failure_count++;
		}
	}

	if (node->when == KJOB_AFTER_ALL)
		CHECK(success_count + optional_failure_count == item->nr_inputs);
	else if (node->when == KJOB_ALWAYS)
		CHECK(ended_count == item->nr_inputs);
	else if (node->when == KJOB_ON_FAILURE)
		CHECK(ended_count > success_count);
	else
		CHECK(success_count + optional_failure_count);
}

static long run_node(struct kjob *job)
{
	struct item *item = to_item(job);
	struct graph *graph = item->graph;

	check_inputs(item);
	CHECK(!graph->is_scoped || kjob_context(job) == graph);
	graph->nodes[item->index].output = item->expected_result;
	return run_attempt(job);
}

static void complete_node(struct kjob *job, long result)
{
	struct item *item = to_item(job);
	struct graph *graph = item->graph;

	if (graph->is_sequence) {
		CHECK(item->index >= graph->next_index);
		graph->next_index = item->index + 1;
	}
	complete_item(job, result);
}

/* Inputs are earlier nodes, so the graph has no cycle. */
static void add_random_inputs(struct graph *graph, struct graph_node *node)
{
	struct rnd_state *random = graph->random;
	struct item *item = node->item;

	for (int tries = item->index ? get_random_below(random, MAX_INPUTS + 1) : 0; tries;
	     tries--) {
		unsigned int index = get_random_below(random, item->index);

		if (!graph->nodes[index].can_be_input)
			continue;
		node->input_indexes[item->nr_inputs] = index;
		node->inputs[item->nr_inputs++].task = &graph->nodes[index].item->task;
	}
	if (item->nr_inputs)
		node->when = get_random_below(random, KJOB_ALWAYS + 1);
	kjob_task_after(&item->task, node->when, node->inputs, item->nr_inputs);
}

static void complete_promise(struct item *item)
{
	kjob_promise_complete(&item->task, item->expected_result);
}

static void cancel_scope(struct item *item)
{
	kjob_scope_cancel(&item->graph->scope);
}

/* The first node may be a promise. */
static void init_node(struct graph *graph, unsigned int index)
{
	struct rnd_state *random = graph->random;
	struct graph_node *node = &graph->nodes[index];
	struct torture_thread *thread = graph->thread;
	struct item *item = graph->parent ?
				    create_child(graph->parent) :
				    create_item(thread, pick_pool(thread->round, random), random);

	node->item = item;
	node->expected_result = item->expected_result;
	node->is_promise = !index && get_random_one_in(random, 4);
	item->graph = graph;
	item->index = index;
	item->stoppable = true;
	item->has_callback = get_random_one_in(random, 2);
	init_task_by_depth(item, node->is_promise ? NULL : run_node,
			   item->has_callback ? complete_node : NULL);
	if (node->is_promise) {
		item->observed_result = item->expected_result;
		node->output = item->expected_result;
		return;
	}

	add_random_inputs(graph, node);
	set_random_task_options(item, random);
	node->is_optional = get_random_one_in(random, 6);
	if (node->is_optional)
		kjob_task_optional(&item->task);
}

/* Only the test thread may use its timer, so a nested graph has no interrupt action. */
static void start_random_irq_action(struct graph *graph, struct graph_node *node)
{
	struct rnd_state *random = graph->random;

	if (graph->parent || graph->thread->irq_action)
		return;
	if (node->is_promise)
		start_irq_action(node->item, complete_promise);
	else if (get_random_one_in(random, 10))
		start_irq_action(node->item, graph->is_scoped && get_random_one_in(random, 2) ?
						     cancel_scope :
						     cancel_item);
}

static void submit_node(struct graph *graph, struct graph_node *node)
{
	struct item *item = node->item;

	/* A sequence member needs a slot, so its submitter never runs it. */
	if (graph->is_sequence)
		WRITE_ONCE(item->excluded_thread, current);
	if (graph->is_scoped && !item->crosses_pools && get_random_one_in(graph->random, 2)) {
		/* Only this call notifies dependents of a rejection. */
		record_item_submit(item, kjob_scope_submit(&graph->scope, item->tpool->pool,
							   &item->task));
		node->can_be_input = true;
	} else {
		if (graph->is_scoped)
			kjob_task_scope(&item->task, &graph->scope);
		node->can_be_input = submit_item(item, graph->random);
	}
	WRITE_ONCE(item->excluded_thread, NULL);
	node->was_pending = item->accepted && kjob_outcome(&item->job) == KJOB_PENDING;
}

/* Each pending member holds a slot, except for the one that is being completed. */
static void check_sequence_bound(struct graph *graph, struct torture_pool *tpool)
{
	unsigned int pending_count = 0;

	for (int i = 0; i < graph->node_count; i++) {
		struct item *item = graph->nodes[i].item;

		pending_count += item->tpool == tpool && item->accepted &&
				 kjob_outcome(&item->job) == KJOB_PENDING;
	}
	CHECK(pending_count <= READ_ONCE(tpool->max_capacity) + READ_ONCE(tpool->worker_limit) + 1);
}

static void submit_nodes(struct graph *graph)
{
	for (int i = 0; i < graph->node_count; i++) {
		init_node(graph, i);
		start_random_irq_action(graph, &graph->nodes[i]);
		submit_node(graph, &graph->nodes[i]);
	}
	for (int i = 0; graph->is_sequence && i < POOL_COUNT; i++)
		check_sequence_bound(graph, &graph->thread->round->pools[i]);

	if (get_random_one_in(graph->random, 4))
		cancel_item(graph->nodes[get_random_below(graph->random, graph->node_count)].item);
	if (!graph->parent)
		wait_for_irq_action(graph->thread);
	else if (graph->nodes[0].is_promise)
		complete_promise(graph->nodes[0].item);
}

static void free_node(struct graph *graph, struct graph_node *node)
{
	struct item *item = node->item;

	/* Discard-oldest evicts only queued jobs. */
	if (item->outcome == KJOB_DISCARDED && node->was_pending) {
		CHECK(!node->is_promise);
		check_inputs(item);
	}
	graph->has_required_failure |= item->result == -EIO && !node->is_optional;
	node->item = NULL;
	kfree(item);
}

/* An input without a callback may be freed once a dependent has a copy of its outcome. */
static void free_ended_inputs(struct graph *graph, struct graph_node *node)
{
	for (int i = 0; i < node->item->nr_inputs; i++) {
		struct graph_node *source = &graph->nodes[node->input_indexes[i]];
		struct item *item = source->item;

		if (!item || !item->accepted || item->has_callback ||
		    node->inputs[i].outcome == KJOB_PENDING)
			continue;
		CHECK(kjob_outcome(&item->job) == node->inputs[i].outcome);
		wait_for_item(item);
		free_node(graph, source);
	}
}

/* In reverse order, so that the awaited task may still be waiting for its inputs. */
static void finish_nodes(struct graph *graph)
{
	for (int i = graph->node_count - 1; i >= 0; i--) {
		struct graph_node *node = &graph->nodes[i];

		if (!node->item)
			continue;
		finish_item(node->item, graph->random);
		free_ended_inputs(graph, node);
		free_node(graph, node);
	}
}

static long join_scope(struct graph *graph)
{
	long result = kjob_scope_join(&graph->scope);

	for (int i = 0; i < graph->node_count; i++) {
		struct item *item = graph->nodes[i].item;

		if (!item || !item->accepted)
			continue;
		CHECK(kjob_outcome(&item->job) != KJOB_PENDING);
		CHECK(atomic_read(&item->nr_completions) == item->has_callback);
	}
	return result;
}

static void run_graph(struct torture_thread *thread, struct item *parent, struct rnd_state *random)
{
	struct graph *graph __free(kfree) = kzalloc(sizeof(*graph), GFP_KERNEL | __GFP_NOFAIL);
	const struct kjob_scope_config config = {
		.rule = get_random_below(random, KJOB_SCOPE_SEQUENCE + 1),
		.owner = parent ? &parent->job : NULL,
		.timeout = get_random_one_in(random, 4) ? get_random_delay(random, 2000) : 0,
		.context = graph,
	};
	bool joins_first = get_random_one_in(random, 2);
	long scope_result = 0;

	graph->thread = thread;
	graph->parent = parent;
	graph->random = random;
	graph->node_count = 1 + get_random_below(random, parent ? MAX_NESTED_NODES : MAX_NODES);
	graph->is_scoped = !get_random_one_in(random, 3);
	graph->is_sequence = graph->is_scoped && config.rule == KJOB_SCOPE_SEQUENCE;
	if (graph->is_scoped)
		kjob_scope_open(&graph->scope, &config);
	submit_nodes(graph);

	if (graph->is_scoped && joins_first)
		scope_result = join_scope(graph);
	finish_nodes(graph);
	if (graph->is_scoped && !joins_first)
		scope_result = join_scope(graph);
	CHECK(scope_result != -EIO || graph->has_required_failure);
}

/* Called by the function of @parent, whose depth is less than get_max_depth(). */
void run_nested_graph(struct item *parent)
{
	run_graph(parent->thread, parent, &parent->random);
}

void run_graph_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	run_graph(thread, NULL, &thread->random);
}
