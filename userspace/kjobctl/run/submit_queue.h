/* SPDX-License-Identifier: MIT */
/* Divides a workload into queues that are submitted independently, and the memory among them. */
#ifndef KJOBCTL_SUBMIT_QUEUE_H
#define KJOBCTL_SUBMIT_QUEUE_H

#include "../parse/workload.h"

/**
 * struct submit_queue - the specs of one pool that can fill up, or of all pools that cannot
 * @first_spec: the head of a list in dependency order, through &job_spec.next_in_queue
 * @max_in_flight: how many of its jobs may be submitted and not yet collected
 * @slot_count: how many jobs its pool is guaranteed to accept; UINT32_MAX for no limit
 * @policy: the pool's overload policy, which applies beyond @slot_count
 */
struct submit_queue {
	uint32_t first_spec;
	uint32_t max_in_flight;
	uint32_t slot_count;
	enum kjob_policy policy;
};

struct submit_queues {
	struct submit_queue *queues;
	uint32_t count;
};

/*
 * Links the specs of the prepared @workload, and sets each &job_pool.queue_index.
 * The queues' @max_in_flight add up to @max_in_flight at most. The caller frees the array.
 */
struct submit_queues create_submit_queues(struct workload *workload, uint32_t max_in_flight);

#endif
