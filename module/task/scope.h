/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_TASK_SCOPE_H
#define KJOB_TASK_SCOPE_H

#include "task.h"

void kjob_scope_put_last(struct kjob_scope *scope);
void kjob_scope_apply_result(struct kjob_scope *scope, enum kjob_dep_status dep_status,
			     long result);
bool kjob_complete_in_order(struct kjob_task *task);
bool kjob_continue_drain(struct kjob_task *task);

/* @reason is the value of &kjob_scope.stopped. */
static inline enum kjob_stop_request kjob_get_requests_for(int reason)
{
	return !reason ? 0 : reason == -ETIME ? KJOB_STOP_REQUESTS : KJOB_STOP | KJOB_NO_START;
}

/* Returns 0 unless @scope, which may be NULL, or one of its ancestors is stopped. */
static inline enum kjob_stop_request kjob_get_scope_stop_requests(const struct kjob_scope *scope)
{
	for (; scope; scope = scope->config.parent)
		if (unlikely(READ_ONCE(scope->stopped)))
			return kjob_get_requests_for(READ_ONCE(scope->stopped));
	return 0;
}

static __always_inline void kjob_scope_put(struct kjob_scope *scope)
{
	if (unlikely(!atomic_add_unless(&scope->users, -1, 1)))
		kjob_scope_put_last(scope);
}

static __always_inline void kjob_scope_add_member(struct kjob_scope *scope, struct kjob_task *task)
{
	lockdep_assert_held(&scope->lock);
	atomic_inc(&scope->users);
	kjob_link_tail(&task->member, &scope->members.head);
	WRITE_ONCE(task->context, scope->config.context);
	kjob_set_search_id(&task->job, READ_ONCE(scope->search_id));
	/* An evicted member of a sequence would stay pending without its slot. */
	if (kjob_is_sequence(scope))
		kjob_update_traits(&task->job, 0, KJOB_NO_EVICT);
	if (unlikely(scope->stopped))
		kjob_request_stop(&task->job, kjob_get_requests_for(scope->stopped));
}

/* Called before the task's callback. The caller calls kjob_scope_put() after the callback. */
static __always_inline void kjob_scope_remove_member(struct kjob_task *task, bool apply_result)
{
	struct kjob_scope *scope = task->scope;

	guard(raw_spinlock_irqsave)(&scope->lock);
	kjob_list_del(&scope->members, &task->member);
	INIT_LIST_HEAD(&task->member);
	/* Only one rule depends on a success. */
	if (apply_result &&
	    (task->dep_status != KJOB_DEP_SUCCESS ||
	     scope->config.rule == KJOB_SCOPE_FIRST_SUCCESS) &&
	    !scope->config.manual_results)
		kjob_scope_apply_result(scope, task->dep_status, task->job.result);
}

/* Leave the scope, and clear the options, just before @task becomes idle. May be repeated. */
static __always_inline void kjob_task_retire(struct kjob_task *task, bool is_handled)
{
	if (task->scope)
		kjob_scope_remove_member(task, !is_handled);
	WRITE_ONCE(task->scope, NULL);
	WRITE_ONCE(task->semaphore, NULL);
	task->timeout = 0;
	task->retries = 0;
	task->flags = 0;
}

#endif /* KJOB_TASK_SCOPE_H */
