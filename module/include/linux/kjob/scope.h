/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Scopes: groups of tasks that succeed, fail and are cancelled together. All members have ended
 * when kjob_scope_join() returns.
 */
#ifndef _LINUX_KJOB_SCOPE_H
#define _LINUX_KJOB_SCOPE_H

#include <linux/hrtimer.h>
#include <linux/kjob/task.h>
#include <linux/workqueue.h>

/**
 * struct kjob_scope_config - options for kjob_scope_open(); zero means the default
 * @rule: default: %KJOB_SCOPE_ALL_SUCCEED
 * @owner: the running job, if any, that opens the scope and will join it. If it
 *	is asked to stop, its join cancels the scope
 * @parent: an open scope whose cancellation propagates to this scope, and whose join
 *	waits until this scope has been joined. Default: the scope of @owner
 * @timeout: nanoseconds from kjob_scope_open() until members are stopped and end with
 *	-ETIME. Default: never
 * @context: what kjob_context() returns to members. Default: that of @parent,
 *	or else of @owner
 * @manual_results: members' results do not count; only kjob_scope_report() and
 *	kjob_scope_fail() apply @rule, and a timeout does not replace their errors
 *
 * If another member depends on a member, other than by %KJOB_ALWAYS, only the
 * dependent's result counts for the scope, so a fallback can handle a failure.
 */
struct kjob_scope_config {
	enum kjob_scope_rule rule;
	struct kjob *owner;
	struct kjob_scope *parent;
	ktime_t timeout;
	void *context;
	bool manual_results;
};

/* May be on the stack of the thread that joins it. Every field is private to kjob. */
struct kjob_scope {
	struct kjob_scope_config config;
	const struct kjob_scope *self; /* NULL once joined; for snapshots */
	struct list_head sibling; /* under the parent's lock */
	struct list_head search_node;
	struct work_struct stop_work;
	struct hrtimer timer;
	atomic_t users;
	int draining; /* a thread is completing the members of this sequence */
	raw_spinlock_t lock; /* protects the fields below */
	struct kjob_list members;
	struct kjob_list children;
	struct task_struct *joiner;
	long result;
	unsigned int search_id;
	int stopped;
	bool decided;
	unsigned int nr_reordered; /* also read without the lock */
};

void kjob_scope_open(struct kjob_scope *scope, const struct kjob_scope_config *config);
void kjob_task_scope(struct kjob_task *task, struct kjob_scope *scope);
int kjob_scope_submit(struct kjob_scope *scope, struct kjob_pool *pool, struct kjob_task *task);
void kjob_scope_report(struct kjob_scope *scope, struct kjob_dep_result result);
void kjob_scope_fail(struct kjob_scope *scope, int err);
void kjob_scope_cancel(struct kjob_scope *scope);
long kjob_scope_join(struct kjob_scope *scope);
void *kjob_context(struct kjob *job);

#endif /* _LINUX_KJOB_SCOPE_H */
