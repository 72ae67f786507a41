/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Snapshot internals. snapshot.c copies each pool's state under the queues' locks, and
 * wait_graph.c then links the copies by the addresses of the original objects.
 */
#ifndef KJOB_MONITOR_SNAPSHOT_H
#define KJOB_MONITOR_SNAPSHOT_H

#include "inspect.h"

struct kjob_record {
	struct kjob_entry entry;
	struct kjob_job_info info;

	/* Lookup keys only: these objects may have been freed. */
	const void *inputs[KJOB_ENTRY_TARGETS];
	const void *scope;
	const void *semaphore; /* held, or awaited if KJOB_AWAITS_PERMIT */
	struct task_struct *thread; /* that runs the job, or joins the scope */

	unsigned long depth; /* increases with the nesting depth on @thread's stack */
	struct kjob_entry *last_member;
	struct kjob_record *inner; /* the job that runs inline inside this job */

	/* State of the depth-first search for a cycle. */
	struct kjob_record *predecessor;
	struct kjob_entry *current_edge;
	unsigned int nr_edges_visited;
	bool on_path;
	bool visited;
};

#define to_kjob_record(ptr) container_of(ptr, struct kjob_record, entry)

#endif /* KJOB_MONITOR_SNAPSHOT_H */
