// SPDX-License-Identifier: MIT
/*
 * A random graph has the same outcomes through the kernel API, the device and a job
 * file. Each is compared with a serial model, and the generator makes only graphs
 * whose outcomes do not depend on timing.
 */
#include <inttypes.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "../../kunit/modules/test_graph.h"
#include "fixture.h"

#define GRAPHS_PER_RULE 3
/* Leaves enough nodes for one fallback per random node, and for those that decide the scope. */
#define RANDOM_NODES 28
#define MAX_INPUTS 3
#define MAX_OUTPUT_SIZE 65536

#define BIT(index) (1ULL << (index))

/* A node's outcome as its dependents and its scope see it. */
enum status {
	SUCCESS,
	FAILURE,
	UNUSED,
};

struct model {
	uint64_t seed;
	unsigned short random_state[3];
	struct test_graph graph;
	struct test_completion expected[TEST_GRAPH_MAX_NODES];
	enum status statuses[TEST_GRAPH_MAX_NODES];
	uint64_t superseded_mask;
	uint64_t input_mask; /* nodes that have a dependent */
	uint64_t handled_mask; /* nodes that count only through a dependent */
	bool has_optional_skip; /* a failure skips an optional dependent */
};

static const char *const outcome_names[] = {
	[KJOB_PENDING] = "pending",	    [KJOB_SUCCEEDED] = "succeeded",
	[KJOB_FAILED] = "failed",	    [KJOB_REJECTED] = "rejected",
	[KJOB_DISCARDED] = "discarded",	    [KJOB_CANCELLED] = "cancelled",
	[KJOB_INTERRUPTED] = "interrupted", [KJOB_TIMED_OUT] = "timed-out",
	[KJOB_DROPPED] = "dropped",	    [KJOB_SKIPPED] = "skipped",
};

/* Returns 0 for an empty @mask. */
static unsigned int find_first_bit(uint64_t mask)
{
	return __builtin_ctzg(mask, 0);
}

/* Advances @index to the first set bit at or above it. Returns false if there is none. */
static bool find_next_bit(uint64_t mask, unsigned int *index)
{
	if (*index >= TEST_GRAPH_MAX_NODES || !(mask >> *index))
		return false;
	*index += find_first_bit(mask >> *index);
	return true;
}

static unsigned int get_random_below(struct model *model, unsigned int limit)
{
	return nrand48(model->random_state) % limit;
}

static uint64_t filter_by_status(const struct model *model, uint64_t mask, enum status status)
{
	uint64_t matches = 0;

	for (unsigned int i = 0; find_next_bit(mask, &i); i++)
		matches |= model->statuses[i] == status ? BIT(i) : 0;
	return matches;
}

static uint64_t get_all_nodes(const struct model *model)
{
	return BIT(model->graph.node_count) - 1;
}

/* Returns the inputs that do not count as a success, except those that a race will cancel. */
static uint64_t get_unsuccessful_inputs(const struct model *model, const struct test_node *node)
{
	uint64_t inputs = node->input_mask & ~model->superseded_mask;

	return inputs & ~filter_by_status(model, inputs, SUCCESS);
}

static struct test_completion predict_run(const struct test_node *node)
{
	unsigned int max_attempts = 1 + node->retries;

	if (node->delay_ns == HOUR)
		return (struct test_completion){ KJOB_CANCELLED, -ECANCELED, 0 };
	if (node->timeout_ns)
		return (struct test_completion){ KJOB_TIMED_OUT, -ETIME, max_attempts };
	if (node->error && (!node->failure_count || node->failure_count >= max_attempts))
		return (struct test_completion){ KJOB_FAILED, -(int)node->error, max_attempts };
	return (struct test_completion){ KJOB_SUCCEEDED, 0, 1 + node->failure_count };
}

/* Appends @node and predicts its completion. Returns its bit. */
static uint64_t add_node(struct model *model, struct test_node node)
{
	uint64_t unsuccessful = get_unsuccessful_inputs(model, &node);
	unsigned int index = model->graph.node_count++;
	struct test_completion completion = predict_run(&node);
	enum status status = completion.outcome == KJOB_CANCELLED ? UNUSED :
			     completion.result			  ? FAILURE :
								    SUCCESS;

	if (node.when == KJOB_ON_FAILURE && !filter_by_status(model, unsuccessful, FAILURE)) {
		completion = (struct test_completion){ KJOB_SKIPPED, -ECANCELED, 0 };
		status = UNUSED;
	} else if (node.when != KJOB_ON_FAILURE && node.when != KJOB_ALWAYS && unsuccessful) {
		unsigned int source = find_first_bit(unsuccessful);

		completion =
			(struct test_completion){ KJOB_SKIPPED, model->expected[source].result, 0 };
		status = model->statuses[source];
		model->has_optional_skip |= node.is_optional && status == FAILURE;
	}

	node.pool_index = get_random_below(model, 2);
	model->graph.nodes[index] = node;
	model->expected[index] = completion;
	model->statuses[index] = status == FAILURE && node.is_optional ? SUCCESS : status;
	model->input_mask |= node.input_mask;
	if (node.when != KJOB_ALWAYS)
		model->handled_mask |= node.input_mask;
	return BIT(index);
}

/* Adds a node that ends only when it is cancelled. */
static uint64_t add_blocked_node(struct model *model)
{
	return add_node(model, (struct test_node){ .delay_ns = HOUR });
}

/* Chooses inputs for @node whose order of completion does not affect any outcome. */
static void choose_inputs(struct model *model, struct test_node *node)
{
	uint64_t unsuccessful, superseded;
	unsigned int first;

	for (int count = 1 + get_random_below(model, MAX_INPUTS); count; count--)
		node->input_mask |= BIT(get_random_below(model, model->graph.node_count));
	node->input_mask &= ~model->superseded_mask;
	if (!node->input_mask)
		return;
	node->when = get_random_below(model, KJOB_ALWAYS + 1);
	if (node->when == KJOB_ON_FAILURE || node->when == KJOB_ALWAYS)
		return;

	/* Keep only unsuccessful inputs with equal results, since any of them may propagate. */
	unsuccessful = get_unsuccessful_inputs(model, node);
	first = find_first_bit(unsuccessful);
	for (unsigned int i = 0; find_next_bit(unsuccessful, &i); i++) {
		if (model->expected[i].result != model->expected[first].result)
			node->input_mask &= ~BIT(i);
	}
	if (node->when == KJOB_AFTER_ALL)
		return;
	if (node->when == KJOB_AFTER_FIRST_SUCCESS && unsuccessful) {
		node->input_mask &= unsuccessful;
		return;
	}

	superseded = add_blocked_node(model);
	model->superseded_mask |= superseded;
	node->input_mask = BIT(find_first_bit(node->input_mask)) | superseded;
}

static void add_random_node(struct model *model)
{
	static const int errors[] = { EIO, EPERM, ENOSPC };
	struct test_node node = {};

	node.retries = get_random_below(model, 4) ? 0 : 1 + get_random_below(model, 2);
	node.is_optional = !get_random_below(model, 4);
	node.needs_permit = !get_random_below(model, 4);
	node.delay_ns = get_random_below(model, 6) ? 0 : MS;
	if (!get_random_below(model, 10)) {
		node.timeout_ns = MS;
	} else if (!get_random_below(model, 3)) {
		node.error = errors[get_random_below(model, ARRAY_SIZE(errors))];
		node.failure_count = get_random_below(model, 3);
	}
	if (model->graph.node_count && get_random_below(model, 5))
		choose_inputs(model, &node);
	add_node(model, node);
}

/* Returns the failed nodes that no dependent handles. Only those can fail a scope. */
static uint64_t get_unhandled_failures(const struct model *model)
{
	return filter_by_status(model, get_all_nodes(model) & ~model->handled_mask, FAILURE);
}

static void add_fallbacks(struct model *model)
{
	for (unsigned int i = 0; find_next_bit(get_unhandled_failures(model), &i); i++) {
		const struct test_node fallback = { .when = KJOB_ON_FAILURE, .input_mask = BIT(i) };

		add_node(model, fallback);
	}
}

/*
 * Adds a node that runs after all others. If it stops the scope, also adds a node to be
 * cancelled.
 */
static uint64_t add_deciding_nodes(struct model *model, unsigned int variant)
{
	uint64_t decider = add_node(model, (struct test_node){
						   .when = KJOB_ALWAYS,
						   .input_mask = get_all_nodes(model),
						   .error = variant ? ENOLINK : 0,
						   .is_optional = variant == 2,
					   });
	bool succeeds = filter_by_status(model, decider, SUCCESS);
	bool stops_scope = model->graph.rule == KJOB_SCOPE_FIRST_SUCCESS ? succeeds : !succeeds;

	return stops_scope ? decider | add_blocked_node(model) : decider;
}

/* For @variant 0, 1 and 2, the deciding member succeeds, fails, or fails but is optional. */
static void generate_model(struct model *model, enum kjob_scope_rule rule, uint64_t seed,
			   unsigned int variant)
{
	uint64_t member_mask = UINT64_MAX;

	*model = (struct model){
		.seed = seed,
		.random_state = { rule * GRAPHS_PER_RULE + variant, seed, seed >> 16 },
		.graph.rule = rule,
	};
	while (model->graph.node_count < RANDOM_NODES)
		add_random_node(model);

	if (rule == KJOB_SCOPE_ALL_SUCCEED || !variant)
		add_fallbacks(model);
	if (rule == KJOB_SCOPE_ALL_SUCCEED)
		add_deciding_nodes(model, variant);
	else if (rule == KJOB_SCOPE_FIRST_SUCCESS)
		member_mask = add_deciding_nodes(model, variant);
	else if (rule == KJOB_SCOPE_SEQUENCE)
		member_mask = ~model->input_mask;
	for (unsigned int i = 0; find_next_bit(member_mask & get_all_nodes(model), &i); i++)
		model->graph.nodes[i].is_member = true;
}

static void print_job_line(FILE *stream, const struct test_node *node, unsigned int index)
{
	static const char *const options[] = {
		[KJOB_AFTER_ALL] = "--after",
		[KJOB_AFTER_ANY] = "--after-any",
		[KJOB_AFTER_FIRST_SUCCESS] = "--first-success",
		[KJOB_ON_FAILURE] = "--on-failure",
		[KJOB_ALWAYS] = "--always",
	};
	char separator = ' ';

	fprintf(stream, "n%u: ", index);
	if (node->timeout_ns)
		fprintf(stream, "wait 3600s --timeout %lluns", node->timeout_ns);
	else if (node->error)
		fprintf(stream, "fail %u --times %u", node->error, node->failure_count);
	else
		fputs("nop", stream);
	fprintf(stream, " --pool %s --retries %u", node->pool_index ? "narrow" : "wide",
		node->retries);
	if (node->delay_ns)
		fprintf(stream, " --delay %lluns", node->delay_ns);
	if (node->is_optional)
		fputs(" --optional", stream);
	if (node->needs_permit)
		fputs(" --limit shared=1", stream);
	if (node->input_mask)
		fprintf(stream, " %s", options[node->when]);
	for (unsigned int i = 0; find_next_bit(node->input_mask, &i); i++) {
		fprintf(stream, "%cn%u", separator, i);
		separator = ',';
	}
	fputc('\n', stream);
}

/* The caller frees the text. */
static char *format_job_file(const struct test_graph *graph)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	assert_non_null(stream);
	fputs("pool wide:\npool narrow: --workers 1\n", stream);
	for (unsigned int i = 0; i < graph->node_count; i++)
		print_job_line(stream, &graph->nodes[i], i);
	assert_int_equal(fclose(stream), 0);
	return text;
}

static void print_model(const struct model *model)
{
	fprintf(stderr, "# SEED=%" PRIu64 ", scope rule %u:\n", model->seed, model->graph.rule);
	for (unsigned int i = 0; i < model->graph.node_count; i++) {
		fputs("# ", stderr);
		print_job_line(stderr, &model->graph.nodes[i], i);
	}
}

static void check_completions(const struct model *model, const char *interface,
			      const struct test_completion *completions)
{
	for (unsigned int i = 0; i < model->graph.node_count; i++) {
		const struct test_completion *actual = &completions[i],
					     *expected = &model->expected[i];

		if (!memcmp(actual, expected, sizeof(*actual)))
			continue;
		print_model(model);
		fail_msg("%s: n%u is %s, result %d, %u attempts; expected %s, %d, %u", interface, i,
			 outcome_names[actual->outcome], actual->result, actual->attempts,
			 outcome_names[expected->outcome], expected->result, expected->attempts);
	}
}

/*
 * The scope's result may be the error of any member with an unhandled failure. If there is no
 * such member, it must be 0.
 */
static void check_results(const struct model *model, const char *interface,
			  const struct test_results *results)
{
	bool has_failure = false, is_member_error = false;

	check_completions(model, interface, results->completions);
	for (unsigned int i = 0; find_next_bit(get_unhandled_failures(model), &i); i++) {
		if (!model->graph.nodes[i].is_member)
			continue;
		has_failure = true;
		is_member_error |= results->scope_result == model->expected[i].result;
	}
	if (has_failure ? is_member_error : !results->scope_result)
		return;
	print_model(model);
	fail_msg("%s: the scope's result is %d; expected %s", interface, results->scope_result,
		 has_failure ? "the error of an unhandled member" : "0");
}

static void check_kernel_api(const struct model *model)
{
	struct test_graph_run request = { .graph = model->graph };
	int fd = open_file("/sys/kernel/debug/" TEST_GRAPH_FILE, O_RDWR);
	int err = ioctl(fd, TEST_GRAPH_IOC_RUN, &request) ? errno : 0;

	close(fd);
	assert_int_equal(err, 0);
	check_results(model, "the kernel API", &request.results);
}

static struct kjob_desc make_node_job(const struct test_node *node, uint64_t pool, uint64_t id)
{
	struct kjob_desc desc;

	if (node->timeout_ns)
		return make_job(pool, "wait", id, HOUR);
	desc = make_job(pool, node->error ? "fail" : "nop", id, node->error);
	desc.args[1] = node->failure_count;
	return desc;
}

/* @plans has the ids of the earlier nodes' plans. */
static uint32_t create_node_plan(const struct model *model, unsigned int index,
				 const uint32_t *plans, uint32_t scope, uint32_t semaphore)
{
	const struct test_node *node = &model->graph.nodes[index];
	uint32_t inputs[TEST_GRAPH_MAX_NODES], input_count = 0;

	for (unsigned int i = 0; find_next_bit(node->input_mask, &i); i++)
		inputs[input_count++] = plans[i];
	return PLAN(.jobs = 1, .inputs = input_count ? (uintptr_t)inputs : 0,
		    .nr_inputs = input_count, .follow = node->when, .retries = node->retries,
		    .delay_ns = node->delay_ns, .timeout_ns = node->timeout_ns,
		    .semaphore = node->needs_permit ? semaphore : 0,
		    .scope = node->is_member ? scope : 0,
		    .flags = (node->is_optional ? KJOB_PLAN_OPTIONAL : 0) |
			     (model->handled_mask & BIT(index) ? KJOB_PLAN_UNJUDGED : 0));
}

static void check_device(const struct model *model)
{
	const struct test_graph *graph = &model->graph;
	uint64_t pools[] = { POOL(.name = "wide"), POOL(.name = "narrow", .core_workers = 1) };
	int scope = kjob_scope_create(dev, graph->rule, 0, 0);
	int semaphore = kjob_semaphore_create(dev, 1);
	struct kjob_completion completions[TEST_GRAPH_MAX_NODES];
	uint32_t plans[TEST_GRAPH_MAX_NODES] = {};
	struct test_results results;
	int64_t scope_result;

	assert_true(scope > 0 && semaphore > 0);
	for (unsigned int i = 0; i < graph->node_count; i++)
		plans[i] = create_node_plan(model, i, plans, scope, semaphore);
	for (unsigned int i = 0; i < graph->node_count; i++) {
		const struct test_node *node = &graph->nodes[i];

		submit_job(attach_plan(plans[i], make_node_job(node, pools[node->pool_index], i)));
	}
	collect_jobs(completions, graph->node_count);

	for (unsigned int i = 0; i < graph->node_count; i++) {
		results.completions[i] = (struct test_completion){
			.outcome = completions[i].outcome,
			.result = (int)completions[i].result,
			.attempts = completions[i].attempts,
		};
		assert_int_equal(kjob_release(dev, plans[i], NULL), 0);
	}
	assert_int_equal(kjob_release(dev, scope, &scope_result), 0);
	results.scope_result = (int)scope_result;
	stop_pool(pools[0]);
	stop_pool(pools[1]);
	check_results(model, "the device", &results);
}

/* Returns kjobctl's wait status. */
static int run_job_file(const struct test_graph *graph, int output_fd)
{
	bool fails_fast = graph->rule == KJOB_SCOPE_ALL_SUCCEED;
	char *argv[6] = { "kjobctl", "run", "--json", "-", fails_fast ? "--fail-fast" : NULL };
	char *text = format_job_file(graph);
	int input_fd = create_memfd(text, strlen(text));
	posix_spawn_file_actions_t actions;
	pid_t child;

	free(text);
	assert_int_equal(lseek(input_fd, 0, SEEK_SET), 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input_fd, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO);
	assert_int_equal(posix_spawnp(&child, argv[0], &actions, NULL, argv, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	close(input_fd);
	return wait_for_child(child);
}

/* Returns the text that follows the first @key in @json. */
static const char *find_json_value(const char *json, const char *key)
{
	const char *match = strstr(json, key);

	if (!match)
		fail_msg("kjobctl's output has no %s", key);
	return match ? match + strlen(key) : "";
}

static struct test_completion parse_completion(const char *output, unsigned int index)
{
	struct test_completion completion = {};
	const char *line, *outcome;
	char key[32];

	snprintf(key, sizeof(key), "{\"job\":\"n%u\"", index);
	line = find_json_value(output, key);
	outcome = find_json_value(line, "\"outcome\":\"");
	for (unsigned int i = 0; i < ARRAY_SIZE(outcome_names); i++) {
		if (!strncmp(outcome, outcome_names[i], strlen(outcome_names[i])))
			completion.outcome = i;
	}
	completion.result = (int)strtol(find_json_value(line, "\"result\":"), NULL, 10);
	completion.attempts = strtoul(find_json_value(line, "\"attempts\":"), NULL, 10);
	return completion;
}

static void check_job_file(const struct model *model)
{
	struct test_completion completions[TEST_GRAPH_MAX_NODES] = {};
	int output_fd = create_memfd("", 0), status = run_job_file(&model->graph, output_fd);
	int expected_status = get_unhandled_failures(model) ? EXIT_FAILURE : EXIT_SUCCESS;
	char output[MAX_OUTPUT_SIZE] = "";

	assert_in_range(pread(output_fd, output, sizeof(output), 0), 1, sizeof(output) - 1);
	close(output_fd);
	for (unsigned int i = 0; i < model->graph.node_count; i++)
		completions[i] = parse_completion(output, i);

	check_completions(model, "the job file", completions);
	/* An optional dependent hides a failure from a scope, but not from the exit status. */
	if (WIFEXITED(status) &&
	    (WEXITSTATUS(status) == expected_status ||
	     (model->has_optional_skip && WEXITSTATUS(status) == EXIT_FAILURE)))
		return;
	print_model(model);
	fail_msg("the job file: wait status %#x; expected exit status %d", status, expected_status);
}

static void interfaces_agree(void **state)
{
	enum kjob_scope_rule rule = *(const enum kjob_scope_rule *)*state;
	uint64_t seed = get_env_number("SEED", 0) ?: (uint32_t)get_time_ns();
	struct model model;

	for (unsigned int variant = 0; variant < GRAPHS_PER_RULE; variant++) {
		generate_model(&model, rule, seed, variant);
		check_kernel_api(&model);
		check_device(&model);
		/* A job file supports only these two scope rules. */
		if (rule == KJOB_SCOPE_ALL_SUCCEED || rule == KJOB_SCOPE_WAIT_ALL)
			check_job_file(&model);
	}
}

static int load_graph_module(void **state)
{
	load_module("kjob_test_graph");
	return 0;
}

static int unload_graph_module(void **state)
{
	return unload_module("kjob_test_graph");
}

#define RULE_TEST(rule)                                                        \
	{                                                                      \
		.name = "interfaces_agree_under_" #rule,                       \
		.test_func = interfaces_agree,                                 \
		.setup_func = open_device,                                     \
		.teardown_func = close_device,                                 \
		.initial_state = &(enum kjob_scope_rule){ KJOB_SCOPE_##rule }, \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RULE_TEST(ALL_SUCCEED),
		RULE_TEST(FIRST_SUCCESS),
		RULE_TEST(WAIT_ALL),
		RULE_TEST(SEQUENCE),
	};

	return cmocka_run_group_tests_name("interfaces", tests, load_graph_module,
					   unload_graph_module);
}
