/* SPDX-License-Identifier: MIT */
/*
 * The ioctl through which userspace/tests/interfaces_test.c passes a graph to
 * kjob_test_graph.ko.
 */
#ifndef KJOB_TEST_GRAPH_H
#define KJOB_TEST_GRAPH_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define TEST_GRAPH_FILE "kjob_test_graph" /* in debugfs */
#define TEST_GRAPH_MAX_NODES 64

/**
 * struct test_completion - the final status of a node
 * @outcome: an &enum kjob_outcome
 * @result: the task's result
 * @attempts: the number of attempts that started
 */
struct test_completion {
	__u32 outcome;
	__s32 result;
	__u32 attempts;
};

/**
 * struct test_node - one task
 * @input_mask: bit N is set if node N is an input; N is less than this node's index
 * @delay_ns: as for kjob_task_delay()
 * @timeout_ns: as for kjob_task_timeout(). If not zero, each attempt suspends until it expires
 * @when: an &enum kjob_when
 * @error: if not zero, the positive errno with which the task's attempts fail
 * @failure_count: if not zero, the number of attempts that fail; later ones succeed
 * @retries: as for kjob_task_retry()
 * @pool_index: 0 or 1
 * @is_optional: call kjob_task_optional() on the task
 * @needs_permit: the task uses the graph's semaphore, which has one permit
 * @is_member: the task is in the graph's scope
 */
struct test_node {
	__aligned_u64 input_mask;
	__aligned_u64 delay_ns;
	__aligned_u64 timeout_ns;
	__u32 when;
	__u32 error;
	__u16 failure_count;
	__u16 retries;
	__u8 pool_index;
	__u8 is_optional;
	__u8 needs_permit;
	__u8 is_member;
};

/**
 * struct test_graph - tasks and their scope
 * @rule: an &enum kjob_scope_rule
 * @node_count: at most %TEST_GRAPH_MAX_NODES
 * @nodes: the tasks
 */
struct test_graph {
	__u32 rule;
	__u32 node_count;
	struct test_node nodes[TEST_GRAPH_MAX_NODES];
};

/**
 * struct test_results - the results of a graph
 * @scope_result: the return value of kjob_scope_join()
 * @completions: indexed by node
 */
struct test_results {
	__s32 scope_result;
	struct test_completion completions[TEST_GRAPH_MAX_NODES];
};

/**
 * struct test_graph_run - the argument of %TEST_GRAPH_IOC_RUN, which waits for the graph
 * @graph: in
 * @results: out
 */
struct test_graph_run {
	struct test_graph graph;
	struct test_results results;
};

#define TEST_GRAPH_IOC_RUN _IOWR('T', 0xf0, struct test_graph_run)

#endif /* KJOB_TEST_GRAPH_H */
