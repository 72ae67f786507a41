/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Plans, and the semaphores and scopes that they refer to.
 *
 * A plan holds the options of a set of jobs and aggregates their results. Dependent plans
 * evaluate the aggregate (see dependency.c), so input jobs may be already collected or not
 * yet submitted, and M jobs that depend on N jobs cost O(M + N).
 *
 * L: protected by the file's lock. G: protected by its graph_lock. Other fields are
 * constant after creation.
 */
#ifndef KJOB_DEVICE_PLAN_H
#define KJOB_DEVICE_PLAN_H

#include <linux/kjob.h>

#include "object.h"

struct kjob_file;
struct kjob_request;

struct kjob_dev_semaphore {
	struct kjob_object object;
	struct kjob_semaphore semaphore;
};

/* The kernel API cannot see plan dependencies, so the device reports each result to @scope. */
struct kjob_dev_scope {
	struct kjob_object object;
	struct kjob_dev_scope *parent;
	/* Limited, because each job of the scope visits every ancestor with interrupts off. */
	unsigned int depth;
	s64 *result; /* L: where kjob_scope_destroy() stores the result, or NULL */
	struct kjob_scope scope;
};

/* The arrays describe the first job with each &enum kjob_dep_status, from KJOB_DEP_SUCCESS. */
struct kjob_plan_results {
	u64 nr_completed;
	/* file->completion_seq when that job completed, or zero before that. */
	u64 first_seq[KJOB_DEP_UNUSED];
	int first_error[KJOB_DEP_UNUSED];
	int last_error;
	enum kjob_dep_status last_status;
};

/* Holds a reference to @input until kjob_deps_unlink(). */
struct kjob_edge {
	struct kjob_dev_plan *dependent;
	struct kjob_dev_plan *input;
	struct list_head node; /* G: on input->dependents, file->changed_edges or no list */
};

enum kjob_deps_state {
	KJOB_DEPS_LINKING,
	KJOB_DEPS_WAITING,
	KJOB_DEPS_DECIDED,
};

struct kjob_dev_plan {
	struct kjob_object object;
	struct kjob_file *file;
	struct kjob_dev_semaphore *semaphore;
	struct kjob_dev_scope *scope;
	ktime_t delay;
	ktime_t timeout;
	ktime_t backoff;
	ktime_t period;
	unsigned long runs;
	u64 jobs;
	u16 retries;
	u8 flags;
	bool has_inputs;

	bool superseded; /* L: is an input of a decided race; also read without the lock */
	bool all_cancelled; /* L: superseded, and its running jobs were stopped too */
	u8 when; /* an &enum kjob_when */
	u8 state; /* G: an &enum kjob_deps_state */
	u32 nr_linked; /* L: the valid @edges */
	u32 nr_pending_inputs; /* G */
	u64 nr_added; /* L: requests added so far; at most @jobs if that is set */
	struct hlist_head members; /* L: its uncollected requests */
	struct list_head dependents; /* G: edges that await a change of @results */
	struct kjob_plan_results results; /* G */

	/* The remaining fields are allocated only if @has_inputs is set. */
	struct list_head race_node; /* G: on file->decided_races */
	u64 decisive_seq; /* G: of the earliest decisive input job, or zero */
	struct kjob_dep_result decision; /* G: until KJOB_DEPS_DECIDED, the deciding job's result */
	struct kjob_task event;
	struct kjob_edge edges[];
};

kjob_destructor kjob_plan_destroy, kjob_semaphore_destroy, kjob_scope_destroy;

int kjob_ioctl_plan_create(struct kjob_file *file, void *arg);
int kjob_ioctl_plan_create_batch(struct kjob_file *file, void *arg);
int kjob_plan_add_request(struct kjob_request *req, const struct kjob_desc *desc);
void kjob_plan_remove_request(struct kjob_request *req);
void kjob_plan_cancel_jobs(struct kjob_dev_plan *plan, bool stop_running);
void kjob_plan_post_request(struct kjob_dev_plan *plan, struct kjob_request *req);

int kjob_ioctl_semaphore_create(struct kjob_file *file, void *arg);
int kjob_ioctl_scope_create(struct kjob_file *file, void *arg);
int kjob_ioctl_release(struct kjob_file *file, void *arg);
int kjob_dev_scope_cancel(struct kjob_file *file, u64 id);

#endif /* KJOB_DEVICE_PLAN_H */
