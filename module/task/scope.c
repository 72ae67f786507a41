// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scopes: membership, ordered completion of sequences, stop propagation and join.
 *
 * A task is a member from its submit until its callback has returned. scope->users counts
 * members, nested scopes, and any stop or drain in progress, and kjob_scope_join() waits for it
 * to reach zero.
 *
 * Stopping a scope only sets scope->stopped, which prevents members from starting. The scope's
 * own work item then visits its children and members, so that interrupt latency and stack use do
 * not depend on their number or depth, and no other scope has to wait.
 */
#include <linux/export.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>

#include "dependency.h"
#include "scope.h"
#include "wait_edges.h"

/* The maximum number of sequence members completed per call, which may be in an interrupt. */
#define KJOB_DRAIN_BATCH 32

/* @reason is -ETIME or -ECANCELED. */
static void kjob_scope_stop(struct kjob_scope *scope, int reason)
{
	lockdep_assert_held(&scope->lock);
	if (scope->stopped)
		return;

	WRITE_ONCE(scope->stopped, reason);
	if (atomic_inc_not_zero(&scope->users))
		queue_work(kjob_end_wq, &scope->stop_work);
}

/* The count reaches zero only under the lock, which the joiner takes before it frees @scope. */
void kjob_scope_put_last(struct kjob_scope *scope)
{
	guard(raw_spinlock_irqsave)(&scope->lock);
	if (atomic_dec_and_test(&scope->users) && scope->joiner)
		wake_up_process(scope->joiner);
}

static enum kjob_walk_step kjob_stop_child(struct list_head *node, void *data)
{
	struct kjob_scope *child = list_entry(node, struct kjob_scope, sibling), *scope = data;

	raw_spin_lock_nested(&child->lock, SINGLE_DEPTH_NESTING);
	kjob_scope_stop(child, scope->stopped);
	raw_spin_unlock(&child->lock);
	return KJOB_WALK_NEXT;
}

static enum kjob_walk_step kjob_stop_member(struct list_head *node, void *data)
{
	struct kjob_task *task = list_entry(node, struct kjob_task, member);
	struct kjob_scope *scope = data;

	if (READ_ONCE(task->state) != KJOB_TASK_REORDER &&
	    kjob_stop_and_claim(&task->job, kjob_get_requests_for(scope->stopped), false)) {
		raw_spin_unlock_irq(&scope->lock);
		kjob_abort_claimed(kjob_get_pool(&task->job), &task->job, KJOB_STATUS_CANCELLED,
				   true);
		raw_spin_lock_irq(&scope->lock);
	}
	return KJOB_WALK_NEXT;
}

/* A later child or member sees scope->stopped when it is added. */
static void kjob_propagate_stop(struct work_struct *work)
{
	struct kjob_scope *scope = container_of(work, struct kjob_scope, stop_work);

	kjob_list_walk(&scope->children, NULL, &scope->lock, KJOB_WALK_SLEEP, kjob_stop_child,
		       scope);
	kjob_list_walk(&scope->members, NULL, &scope->lock, KJOB_WALK_SLEEP, kjob_stop_member,
		       scope);
	kjob_scope_put(scope);
}

/* Once @scope is stopped, the reason replaces its members' errors, unless those are reported. */
static long kjob_get_scope_error(const struct kjob_scope *scope, long err)
{
	return scope->stopped && !scope->config.manual_results ? scope->stopped : err;
}

static void kjob_decide_scope(struct kjob_scope *scope, long result, bool stop)
{
	scope->decided = true;
	scope->result = result;
	if (stop)
		kjob_scope_stop(scope, -ECANCELED);
}

/* Apply the rule of @scope to one member's @dep_status and @result. */
void kjob_scope_apply_result(struct kjob_scope *scope, enum kjob_dep_status dep_status, long result)
{
	enum kjob_scope_rule rule = scope->config.rule;

	lockdep_assert_held(&scope->lock);
	if (scope->decided || dep_status == KJOB_DEP_UNUSED)
		return;
	if (dep_status != KJOB_DEP_SUCCESS)
		result = kjob_get_scope_error(scope, result);

	if (dep_status == KJOB_DEP_SUCCESS) {
		/* An optional member that failed counts as a success with no value. */
		if (rule == KJOB_SCOPE_FIRST_SUCCESS)
			kjob_decide_scope(scope, max(result, 0L), true);
	} else if (rule == KJOB_SCOPE_FIRST_SUCCESS) {
		scope->result = result;
	} else {
		kjob_decide_scope(scope, result, rule == KJOB_SCOPE_ALL_SUCCEED);
	}
}

/*
 * Sequences. The thread that sets sequence->draining completes the first member, and then each
 * member in KJOB_TASK_REORDER that becomes the first. Members that finish in order need no lock.
 */

/* Returns the first member if it has finished and the caller has become the drainer. */
static struct kjob_task *kjob_take_reordered(struct kjob_scope *sequence)
{
	struct kjob_task *first;

	guard(raw_spinlock_irqsave)(&sequence->lock);
	first = list_first_entry_or_null(&sequence->members.head, struct kjob_task, member);
	if (!first || READ_ONCE(first->state) != KJOB_TASK_REORDER ||
	    xchg(&sequence->draining, true))
		return NULL;
	WRITE_ONCE(sequence->nr_reordered, sequence->nr_reordered - 1);
	return first;
}

/* Stop draining, unless the next member has finished. Returns that member, or NULL. */
static struct kjob_task *kjob_get_next_reordered(struct kjob_scope *sequence)
{
	/* Orders this before the load of the count. Pairs with kjob_complete_in_order(). */
	xchg(&sequence->draining, false);
	return READ_ONCE(sequence->nr_reordered) ? kjob_take_reordered(sequence) : NULL;
}

/*
 * Complete @task and the finished members after it. The count of each in scope->users keeps the
 * sequence open until the next has been found.
 */
static void kjob_drain_sequence(struct kjob_task *task)
{
	struct kjob_scope *sequence = task->scope;

	kjob_task_complete(task);
	for (int count = 1; (task = kjob_get_next_reordered(sequence)); count++) {
		struct kjob_pool *pool = kjob_get_pool(&task->job);
		int accounting = kjob_get_accounting(&task->job);

		if (count == KJOB_DRAIN_BATCH) {
			kjob_defer(&task->job);
			break;
		}
		kjob_scope_put(sequence);
		kjob_count_held(&task->job, -1);
		kjob_task_complete(task);
		kjob_count_finished(pool, accounting, 1);
	}
	kjob_scope_put(sequence);
}

/* Continue a drain that kjob_drain_sequence() has deferred. Returns true: @task has completed. */
bool kjob_continue_drain(struct kjob_task *task)
{
	kjob_count_held(&task->job, -1);
	kjob_drain_sequence(task);
	return true;
}

static bool kjob_try_begin_drain(struct kjob_scope *sequence, struct kjob_task *task)
{
	/* Orders its callback after the previous one. Pairs with kjob_get_next_reordered(). */
	return READ_ONCE(sequence->members.head.next) == &task->member &&
	       !xchg(&sequence->draining, true);
}

/* Start a drain if @task is the first member of its sequence. Otherwise returns false. */
bool kjob_complete_in_order(struct kjob_task *task)
{
	struct kjob_scope *sequence = task->scope;

	if (!kjob_try_begin_drain(sequence, task)) {
		guard(raw_spinlock_irqsave)(&sequence->lock);
		/* Orders the count before the retry. Pairs with kjob_get_next_reordered(). */
		smp_store_mb(sequence->nr_reordered, sequence->nr_reordered + 1);
		if (!kjob_try_begin_drain(sequence, task)) {
			kjob_count_held(&task->job, 1);
			kjob_set_task_state(task, KJOB_TASK_REORDER);
			return false;
		}
		WRITE_ONCE(sequence->nr_reordered, sequence->nr_reordered - 1);
	}
	kjob_drain_sequence(task);
	return true;
}

/**
 * kjob_scope_report - apply a scope's rule as if a member had ended
 * @scope: a scope whose join has not returned
 * @result: how that member ended
 *
 * Context: Any context but NMI.
 */
void kjob_scope_report(struct kjob_scope *scope, struct kjob_dep_result result)
{
	guard(raw_spinlock_irqsave)(&scope->lock);
	kjob_scope_apply_result(scope, result.status, result.result);
}
EXPORT_SYMBOL_GPL(kjob_scope_report);

/**
 * kjob_scope_fail - record a failure that does not come from a member
 * @scope: a scope whose join has not returned
 * @err: a negative errno, such as that of a member that could not be allocated
 *
 * The scope's rule applies as if a member had ended with @err.
 *
 * Context: Any context but NMI.
 */
void kjob_scope_fail(struct kjob_scope *scope, int err)
{
	kjob_scope_report(scope,
			  (struct kjob_dep_result){ KJOB_DEP_FAILURE,
						    WARN_ON_ONCE(err >= 0) ? -EINVAL : err });
}
EXPORT_SYMBOL_GPL(kjob_scope_fail);

static void kjob_scope_cancel_locked(struct kjob_scope *scope)
{
	if (!scope->decided)
		kjob_decide_scope(scope, kjob_get_scope_error(scope, -ECANCELED), false);
	kjob_scope_stop(scope, -ECANCELED);
}

/**
 * kjob_scope_cancel - cancel a scope's current and future members and descendants
 * @scope: a scope whose join has not returned
 *
 * Unless the scope has been decided, its result is -ECANCELED.
 *
 * Context: Any context but NMI.
 */
void kjob_scope_cancel(struct kjob_scope *scope)
{
	guard(raw_spinlock_irqsave)(&scope->lock);
	kjob_scope_cancel_locked(scope);
}
EXPORT_SYMBOL_GPL(kjob_scope_cancel);

static enum hrtimer_restart kjob_scope_expire(struct hrtimer *timer)
{
	struct kjob_scope *scope = container_of(timer, struct kjob_scope, timer);

	guard(raw_spinlock_irqsave)(&scope->lock);
	kjob_scope_stop(scope, -ETIME);
	return HRTIMER_NORESTART;
}

/* On PREEMPT_RT the timer expires in a thread, since unprivileged users can arm it. */
static void kjob_init_stop_sources(struct kjob_scope *scope)
{
	bool is_on_stack = object_is_on_stack(scope);

	if (is_on_stack)
		INIT_WORK_ONSTACK(&scope->stop_work, kjob_propagate_stop);
	else
		INIT_WORK(&scope->stop_work, kjob_propagate_stop);
	if (!scope->config.timeout)
		return;

	if (is_on_stack)
		hrtimer_setup_on_stack(&scope->timer, kjob_scope_expire, CLOCK_MONOTONIC,
				       HRTIMER_MODE_ABS);
	else
		hrtimer_setup(&scope->timer, kjob_scope_expire, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	hrtimer_start(&scope->timer, kjob_get_expiry(scope->config.timeout), HRTIMER_MODE_ABS);
}

/* Returns the task that the running @job is or was forked from, or NULL. */
static struct kjob_task *kjob_get_root_task(struct kjob *job)
{
	if (job && kjob_is_fork(job))
		job = job->frame->root->job;
	return job && kjob_is_task(job) ? to_kjob_task(job) : NULL;
}

/**
 * kjob_context - get the context pointer that a job has inherited
 * @job: the job whose function is calling
 *
 * A member inherits the context of its scope, and a forked job that of its parent. A
 * task outside a scope inherits from the first input that ends with a non-NULL context.
 *
 * Context: The job's function.
 * Return: The pointer, or NULL.
 */
void *kjob_context(struct kjob *job)
{
	struct kjob_task *task = kjob_get_root_task(job);

	return task ? READ_ONCE(task->context) : NULL;
}
EXPORT_SYMBOL_GPL(kjob_context);

/**
 * kjob_scope_open - start a scope
 * @scope: the scope, which kjob_scope_join() must close
 * @config: its configuration, which is copied
 *
 * Context: Process context.
 */
void kjob_scope_open(struct kjob_scope *scope, const struct kjob_scope_config *config)
{
	struct kjob_task *owner = kjob_get_root_task(config->owner);
	struct kjob_scope *parent = config->parent ?: owner ? owner->scope : NULL;

	*scope = (struct kjob_scope){
		.config = *config,
		.self = scope,
		.result = config->rule == KJOB_SCOPE_FIRST_SUCCESS ? -ENOENT : 0,
	};
	scope->config.parent = parent;
	if (!config->context)
		scope->config.context = parent ? parent->config.context :
						 kjob_context(config->owner);
	raw_spin_lock_init(&scope->lock);
	kjob_list_init(&scope->members);
	kjob_list_init(&scope->children);

	if (parent) {
		guard(raw_spinlock_irqsave)(&parent->lock);
		list_add_tail(&scope->sibling, &parent->children.head);
		atomic_inc(&parent->users);
		scope->stopped = parent->stopped;
		scope->search_id = READ_ONCE(parent->search_id);
	}
	kjob_init_stop_sources(scope);
}
EXPORT_SYMBOL_GPL(kjob_scope_open);

/**
 * kjob_task_scope - make a task's next submit put it in a scope
 * @task: an idle task
 * @scope: a scope that is not yet joined, or of which the caller is a member
 *
 * Context: Any context.
 */
void kjob_task_scope(struct kjob_task *task, struct kjob_scope *scope)
{
	WRITE_ONCE(task->scope, scope);
}
EXPORT_SYMBOL_GPL(kjob_task_scope);

/**
 * kjob_scope_submit - submit a task as a member of a scope
 * @scope: as for kjob_task_scope()
 * @pool: the pool; members need not share one
 * @task: an idle task
 *
 * A rejected submit counts as a failed member, for the scope and for the task's
 * dependents, so the caller may leave the error to kjob_scope_join(). The callback of a
 * rejected task is not called.
 *
 * Context: Process context; may sleep.
 * Return: As kjob_submit().
 */
int kjob_scope_submit(struct kjob_scope *scope, struct kjob_pool *pool, struct kjob_task *task)
{
	bool is_handled = false;
	int err = -EBUSY;

	if (!kjob_is_busy(&task->job)) {
		kjob_task_scope(task, scope);
		err = kjob_submit(pool, &task->job);
		if (!err)
			return 0;
		is_handled = kjob_notify_rejection(task, err);
		kjob_task_scope(task, NULL);
	}

	if (!is_handled)
		kjob_scope_fail(scope, err);
	return err;
}
EXPORT_SYMBOL_GPL(kjob_scope_submit);

/* Returns true if @scope has no users. After that, only scope->timer can still access it. */
static bool kjob_scope_try_close(struct kjob_scope *scope)
{
	guard(raw_spinlock_irqsave)(&scope->lock);
	scope->joiner = current;
	if (atomic_read(&scope->users))
		return false;
	WRITE_ONCE(scope->stopped, scope->stopped ?: -ECANCELED);
	return true;
}

struct kjob_scope_wait {
	struct kjob_wait wait;
	struct work_struct stop_work;
	struct kjob_scope *scope;
};

static bool kjob_scope_wait_is_done(struct kjob_wait *wait)
{
	struct kjob_scope *scope = container_of(wait, struct kjob_scope_wait, wait)->scope;

	if (kjob_scope_try_close(scope))
		return true;
	if (!kjob_get_scope_stop_requests(scope) && scope->config.owner &&
	    kjob_should_stop(scope->config.owner))
		kjob_scope_cancel(scope);
	return false;
}

static void kjob_search_scope(struct kjob_search *search)
{
	kjob_push_members(search, container_of(search->wait, struct kjob_scope_wait, wait)->scope);
}

static void kjob_cancel_owned_scope(struct work_struct *work)
{
	struct kjob_scope *scope = container_of(work, struct kjob_scope_wait, stop_work)->scope;

	guard(raw_spinlock_irqsave)(&scope->lock);
	if (atomic_read(&scope->users) && !kjob_get_scope_stop_requests(scope))
		kjob_scope_cancel_locked(scope);
}

static noinline void kjob_wait_for_scope_users(struct kjob_scope *scope)
{
	struct kjob_scope_wait waiter = {
		.wait = {
			.is_done = kjob_scope_wait_is_done,
			.search = kjob_search_scope,
			.awaits_tasks = true,
		},
		.scope = scope,
	};

	if (scope->config.owner)
		kjob_forward_stop_begin(&waiter.stop_work, kjob_cancel_owned_scope);
	if (kjob_wait_until(&waiter.wait, TASK_KILLABLE, MAX_SCHEDULE_TIMEOUT)) {
		if (!kjob_get_scope_stop_requests(scope))
			kjob_scope_cancel(scope);
		kjob_wait_until(&waiter.wait, TASK_UNINTERRUPTIBLE, MAX_SCHEDULE_TIMEOUT);
	}
	if (scope->config.owner)
		kjob_forward_stop_end(&waiter.stop_work);
}

/**
 * kjob_scope_join - wait until a scope's members have ended, and close it
 * @scope: the scope, whose nested scopes are joined first or by other threads
 *
 * When this returns, no function or callback of a member or descendant is executing. If
 * the caller is killed, or the scope's owner is asked to stop, the scope is cancelled
 * and the wait continues. A job that joins may run members itself, as in kjob_wait().
 *
 * Context: Process context; may sleep.
 * Return: The result defined by the scope's &enum kjob_scope_rule, -ETIME if the
 * scope's timeout stopped a member, or -ECANCELED.
 */
long kjob_scope_join(struct kjob_scope *scope)
{
	struct kjob_scope *parent = scope->config.parent;

	might_sleep();
	if (!kjob_scope_try_close(scope))
		kjob_wait_for_scope_users(scope);

	if (scope->config.timeout) {
		hrtimer_cancel(&scope->timer);
		destroy_hrtimer_on_stack(&scope->timer);
	}
	if (parent) {
		raw_spin_lock_irq(&parent->lock);
		kjob_list_del(&parent->children, &scope->sibling);
		raw_spin_unlock_irq(&parent->lock);
		kjob_scope_put(parent);
	}
	destroy_work_on_stack(&scope->stop_work);
	WRITE_ONCE(scope->self, NULL);
	/*
	 * Order the store of scope->self before stores that reuse the memory. Pairs with
	 * smp_rmb() in kjob_copy_scope().
	 */
	smp_wmb();
	return scope->result;
}
EXPORT_SYMBOL_GPL(kjob_scope_join);
