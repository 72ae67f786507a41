/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Task internals. docs/architecture.md has the table of transitions.
 *
 * A task has one owner at a time: its submitter, or the thread that has claimed it. Only the
 * owner changes task->state. A task waits on a wait source: its inputs, its timer or its
 * semaphore. A wait source accesses the task under the source's own lock, and the owner takes
 * that lock to detach the task before completing it. A source that ends the wait claims the
 * task with kjob_unpark(), releases its lock, and calls kjob_task_wake().
 */
#ifndef KJOB_TASK_TASK_H
#define KJOB_TASK_TASK_H

#include "../core/deadlock.h"
#include "../core/park.h"

enum kjob_task_state {
	KJOB_TASK_NEW, /* accepted; no wait has begun */
	KJOB_TASK_INPUTS,
	KJOB_TASK_DELAY, /* also a retry's backoff, and a period */
	KJOB_TASK_PERMIT,
	KJOB_TASK_READY, /* queued or running. A promise or re-armable job also parks here */
	KJOB_TASK_SUSPENDED, /* from kjob_resume_*() until the next function is called */
	KJOB_TASK_SKIPPED, /* task->inputs is the input that failed the condition */
	KJOB_TASK_REORDER, /* finished; waits for earlier members of its sequence */
};

/* &kjob_task.flags, which only the owner writes. */
enum kjob_task_flags {
	KJOB_TASK_OPTIONAL = BIT(0),
	KJOB_TASK_DELAYED = BIT(1), /* the delay in @timer.expires has not begun */
	KJOB_TASK_LIMITED = BIT(2), /* each attempt starts with a permit */
	KJOB_TASK_TIMED = BIT(3), /* its timer may be about to end a wait */
	KJOB_TASK_WAITS = BIT(4), /* the last kjob_resume_*() must park the task */
};

/* &kjob_task.marks, which other threads write under the task's dependents lock. */
enum kjob_task_marks {
	KJOB_MARK_SUPERSEDED = BIT(0), /* another input has won a race */
	KJOB_MARK_FULFILLED = BIT(1), /* a promise whose value is in job.result */
	KJOB_MARK_CLOSED = BIT(2), /* a promise that can no longer be fulfilled */
	KJOB_MARK_FAILURE_HANDLED = BIT(3), /* by a dependent, so its scope ignores a failure */
	KJOB_MARK_HANDLED = BIT(4), /* likewise, any status */
	KJOB_MARK_EVENT = BIT(5),
	KJOB_MARKS_ABORTED = KJOB_MARK_SUPERSEDED | KJOB_MARK_FULFILLED | KJOB_MARK_CLOSED,
};

/* &kjob_task.permit, under the semaphore's lock. */
enum kjob_permit {
	KJOB_PERMIT_NONE,
	KJOB_PERMIT_WAITING,
	KJOB_PERMIT_HELD,
};

/* What the owner does next. */
enum kjob_step {
	KJOB_STEP_ADVANCE, /* begin the wait that follows task->state */
	KJOB_STEP_PARK,
	KJOB_STEP_RUN,
	KJOB_STEP_DEFER, /* advance where the thread may sleep */
	KJOB_STEP_END,
};

struct kjob_task_class {
	struct kjob_class class;
	/* For repeating tasks: called before each attempt, after each run, and on completion. */
	void (*begin_run)(struct kjob_task *task);
	enum kjob_step (*finish_run)(struct kjob_task *task, struct kjob_status *status);
	void (*on_complete)(struct kjob_task *task);
};

/* The &struct kjob_class methods that all task classes share. */
#define KJOB_TASK_METHODS                                                                      \
	.abort = kjob_task_abort, .needs_slot = kjob_task_needs_slot,                          \
	.prepare = kjob_task_prepare, .resume = kjob_task_resume, .push_edge = kjob_push_edge, \
	.check_input = kjob_check_input

bool kjob_task_run(struct kjob_exec *exec, struct kjob *job);
bool kjob_task_abort(struct kjob *job, struct kjob_status status, bool may_sleep);
bool kjob_task_needs_slot(struct kjob *job);
void kjob_task_prepare(struct kjob *job);
bool kjob_task_resume(struct kjob *job);

void kjob_task_continue(struct kjob_task *task, enum kjob_step step, bool may_sleep);
void kjob_task_wake(struct kjob_task *task);
void kjob_task_detach(struct kjob_task *task);
void kjob_task_complete(struct kjob_task *task);

/* Wake the tasks that the caller has claimed, and linked through job.node. */
static inline void kjob_wake_tasks(struct list_head *tasks)
{
	struct kjob_task *task, *next;

	list_for_each_entry_safe(task, next, tasks, job.node)
		kjob_task_wake(task);
}

static inline void kjob_set_task_state(struct kjob_task *task, enum kjob_task_state state)
{
	WRITE_ONCE(task->state, state);
}

static inline void kjob_store_status(struct kjob_task *task, struct kjob_status status,
				     enum kjob_dep_status dep_status)
{
	if (dep_status == KJOB_DEP_FAILURE && (task->flags & KJOB_TASK_OPTIONAL))
		dep_status = KJOB_DEP_SUCCESS;
	WRITE_ONCE(task->job.result, status.result);
	task->outcome = status.outcome;
	task->dep_status = dep_status;
}

static inline bool kjob_has_permit(const struct kjob_task *task)
{
	return READ_ONCE(task->permit) == KJOB_PERMIT_HELD;
}

static inline bool kjob_is_sequence(const struct kjob_scope *scope)
{
	return scope && scope->config.rule == KJOB_SCOPE_SEQUENCE;
}

static inline const struct kjob_task_class *kjob_get_task_class(const struct kjob_task *task)
{
	return container_of(task->job.class, struct kjob_task_class, class);
}

/* Returns the current time plus @delay, saturated at KTIME_MAX. */
static inline ktime_t kjob_get_expiry(ktime_t delay)
{
	ktime_t now = ktime_get();

	return now + clamp(delay, 0, KTIME_MAX - now);
}

#endif /* KJOB_TASK_TASK_H */
