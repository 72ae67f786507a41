// SPDX-License-Identifier: GPL-2.0-only
/*
 * The task state machine.
 *
 * An accepted task waits for its inputs, its delay and its permit, in that order, and then runs
 * an attempt. An attempt may suspend, and may be followed by a retry or, for a repeating task,
 * another run.
 *
 * Functions are in bottom-up order: completion, waits, attempts, then the one-shot class.
 */
#include <linux/export.h>
#include <linux/random.h>

#include "dependency.h"
#include "scope.h"
#include "semaphore.h"
#include "task.h"
#include "timer.h"
#include "wait_edges.h"

#define KJOB_MAX_DOUBLINGS 10

/* The most inputs that are detached when a wait ends, and by a cancel in atomic context. */
#define KJOB_WAKE_INPUTS_MAX 32
#define KJOB_CANCEL_INPUTS_MAX 4096

static_assert(IS_ENABLED(CONFIG_LOCKDEP) || sizeof(struct kjob_task) <= 256);
static_assert(offsetof(struct kjob_task, extension) == sizeof(struct kjob));

static __always_inline void kjob_task_set_idle(struct kjob *job, unsigned int bits)
{
	if (!kjob_is_observed(job)) {
		kjob_task_retire(to_kjob_task(job), false);
		if (likely(kjob_set_idle_unless_observed(job, bits)))
			return;
	}
	kjob_set_idle_and_notify(to_kjob_task(job), bits);
}

/* @status is the one that kjob_task_end() has stored. The caller then calls kjob_scope_put(). */
static __always_inline void __kjob_task_complete(struct kjob_task *task, struct kjob_status status)
{
	struct kjob *job = &task->job;

	kjob_complete_job(kjob_get_pool(job), job, kjob_get_accounting(job), status,
			  kjob_task_set_idle);
}

void kjob_task_complete(struct kjob_task *task)
{
	__kjob_task_complete(task, (struct kjob_status){ task->job.result, task->outcome });
}

/* Detach from all wait sources. May sleep if the task has inputs. */
void kjob_task_detach(struct kjob_task *task)
{
	if (unlikely(task->nr_inputs))
		kjob_detach_inputs(task, true);
	if (task->semaphore)
		kjob_return_permit(task);
	/* The timer's lock is needed even after the expiry, whose handler may be using @task. */
	if (task->timeout || (task->flags & KJOB_TASK_TIMED))
		kjob_timer_cancel(task);
	task->job.fn = task->entry_fn;
}

/* Complete the detached @task. Returns false if it waits for earlier members of its sequence. */
static __always_inline bool kjob_task_end(struct kjob_task *task, struct kjob_status status,
					  enum kjob_dep_status dep_status)
{
	struct kjob_scope *scope = task->scope;

	kjob_store_status(task, status, dep_status);
	if (kjob_is_sequence(scope))
		return kjob_complete_in_order(task);
	__kjob_task_complete(task, status);
	if (scope)
		kjob_scope_put(scope);
	return true;
}

/* kjob_task_end() for any @status. A promise's value, or a failed condition, replaces it. */
static __always_inline bool kjob_task_end_any(struct kjob_task *task, struct kjob_status status)
{
	const struct kjob_task_class *class = kjob_get_task_class(task);
	enum kjob_task_marks marks;

	if (class->on_complete)
		class->on_complete(task);
	kjob_task_detach(task);

	marks = task->entry_fn ? READ_ONCE(task->marks) : kjob_close_promise(task);
	if (marks & KJOB_MARK_FULFILLED) {
		status.result = task->job.result;
		status.outcome = status.result < 0 ? KJOB_FAILED : KJOB_SUCCEEDED;
	} else if (task->state == KJOB_TASK_SKIPPED) {
		status = (struct kjob_status){ kjob_get_decision(task->inputs).result,
					       KJOB_SKIPPED };
	}
	return kjob_task_end(task, status,
			     status.outcome == KJOB_SKIPPED ?
				     kjob_get_decision(task->inputs).status :
				     kjob_classify_outcome(status.outcome,
							   marks & KJOB_MARK_SUPERSEDED));
}

/* A sequence member can stay pending after its run, so only slots bound a sequence's length. */
bool kjob_task_needs_slot(struct kjob *job)
{
	return kjob_is_sequence(to_kjob_task(job)->scope);
}

static bool kjob_task_is_ready(struct kjob *job)
{
	struct kjob_task *task = to_kjob_task(job);

	return task->entry_fn && !task->nr_inputs &&
	       !(task->flags & (KJOB_TASK_DELAYED | KJOB_TASK_LIMITED));
}

static __always_inline void kjob_reset_task(struct kjob_task *task, enum kjob_task_state state)
{
	struct kjob *job = &task->job;

	kjob_set_task_state(task, state);
	kjob_update_traits(job, U8_MAX, 0);
	kjob_set_search_id(job, 0);
	WRITE_ONCE(task->attempts, 0);
	WRITE_ONCE(task->context, NULL);
	/* Accepting the task was the barrier that pairs with the one in kjob_mark_aborted(). */
	if (unlikely(READ_ONCE(task->marks) & KJOB_MARKS_ABORTED))
		kjob_request_stop(job, KJOB_STOP | KJOB_NO_START);
}

void kjob_task_prepare(struct kjob *job)
{
	struct kjob_task *task = to_kjob_task(job);

	kjob_reset_task(task, KJOB_TASK_NEW);
	if (task->scope) {
		guard(raw_spinlock_irqsave)(&task->scope->lock);
		kjob_scope_add_member(task->scope, task);
	}
}

/* The wait of task->state has ended. Begin the next. */
static __always_inline enum kjob_step kjob_task_advance(struct kjob_task *task, bool may_sleep)
{
	if (task->state == KJOB_TASK_NEW && task->nr_inputs) {
		kjob_set_task_state(task, KJOB_TASK_INPUTS);
		if (!kjob_attach_inputs(task))
			return KJOB_STEP_PARK;
	}
	if (task->nr_inputs) {
		if (unlikely(task->nr_inputs > KJOB_WAKE_INPUTS_MAX) && !may_sleep)
			return KJOB_STEP_DEFER;
		if (!kjob_try_detach_sole_input(task))
			kjob_detach_inputs(task, may_sleep);
	}
	task->flags &= ~KJOB_TASK_TIMED;

	switch (task->state) {
	case KJOB_TASK_NEW:
	case KJOB_TASK_INPUTS:
		if (task->flags & KJOB_TASK_DELAYED) {
			kjob_set_task_state(task, KJOB_TASK_DELAY);
			task->flags &= ~KJOB_TASK_DELAYED;
			/* A graceful shutdown lets a retry run, since the task has started. */
			if (!task->attempts)
				kjob_update_traits(&task->job, 0, KJOB_DROP_ON_SHUTDOWN);
			kjob_timer_wake_in(task, task->timer.expires);
			return KJOB_STEP_PARK;
		}
		fallthrough;
	case KJOB_TASK_DELAY:
		kjob_update_traits(&task->job, KJOB_DROP_ON_SHUTDOWN | KJOB_FLUSH_EXEMPT, 0);
		if (task->semaphore) {
			kjob_set_task_state(task, KJOB_TASK_PERMIT);
			if (!kjob_take_permit(task))
				return KJOB_STEP_PARK;
		}
		fallthrough;
	case KJOB_TASK_PERMIT:
		kjob_set_task_state(task, KJOB_TASK_READY);
		if (task->timeout)
			kjob_timer_start_timeout(task);
		/* A promise has no function, and waits for kjob_promise_complete(). */
		return likely(task->entry_fn) ? KJOB_STEP_RUN : KJOB_STEP_PARK;
	case KJOB_TASK_SKIPPED:
		return KJOB_STEP_END;
	default:
		return KJOB_STEP_RUN;
	}
}

/*
 * Take @step and those that follow, until the caller no longer owns @task or it must run or end.
 * An inline run waits here instead, and is always still the caller's on return.
 */
static __always_inline void __kjob_task_continue(struct kjob_task *task, enum kjob_step step,
						 bool may_sleep, bool may_hand_off)
{
	struct kjob *job = &task->job;

	while (step == KJOB_STEP_ADVANCE || step == KJOB_STEP_PARK) {
		if (step == KJOB_STEP_PARK &&
		    (kjob_park(job) || (kjob_is_inline(job) && kjob_must_not_start(job))))
			return;
		step = kjob_task_advance(task, may_sleep);
	}

	if (unlikely(kjob_is_inline(job)) ||
	    (may_hand_off && step != KJOB_STEP_DEFER && kjob_hand_off(job)))
		return;
	if (likely(step == KJOB_STEP_RUN))
		kjob_enqueue_task(job);
	else
		kjob_defer(job);
}

noinline void kjob_task_continue(struct kjob_task *task, enum kjob_step step, bool may_sleep)
{
	__kjob_task_continue(task, step, may_sleep, false);
}

/* Continue a task that a wait source has claimed. Any context. */
__flatten void kjob_task_wake(struct kjob_task *task)
{
	__kjob_task_continue(task, KJOB_STEP_ADVANCE, false, true);
}

static noinline __flatten void kjob_task_launch(struct kjob *job)
{
	kjob_task_prepare(job);
	__kjob_task_continue(to_kjob_task(job), KJOB_STEP_ADVANCE, false, false);
}

static __always_inline void kjob_put_ready_task(struct kjob_ring_cursor *cursor, struct kjob *job)
{
	struct kjob_task *task = to_kjob_task(job);
	struct kjob_scope *scope = task->scope;
	unsigned long flags;
	bool is_queued;

	kjob_reset_task(task, KJOB_TASK_READY);
	if (scope) {
		raw_spin_lock_irqsave(&scope->lock, flags);
		kjob_scope_add_member(scope, task);
	}
	is_queued = kjob_put_submitted(cursor, job);
	if (scope)
		raw_spin_unlock_irqrestore(&scope->lock, flags);
	if (unlikely(!is_queued))
		kjob_enqueue_task(job);
}

static __flatten int kjob_task_submit(struct kjob_pool *pool, struct kjob *job,
				      const struct kjob_submit_params *params)
{
	/*
	 * A timeout, or the end of a race, must not miss the task on its way into the ring. If
	 * the task is pending, its options may be changing, but the submit then fails.
	 */
	if (data_race(kjob_task_is_ready(job) && !to_kjob_task(job)->timeout) &&
	    !kjob_is_observed(job) &&
	    likely(kjob_submit_fast(pool, &job, 1, true, kjob_put_ready_task)))
		return 0;
	if (unlikely(!kjob_try_accept_task(pool, job)))
		return kjob_submit_slow(pool, job, params);
	kjob_task_launch(job);
	return 0;
}

static void kjob_begin_attempt(struct kjob_task *task)
{
	const struct kjob_task_class *class = kjob_get_task_class(task);

	if (unlikely(class->begin_run))
		class->begin_run(task);
	WRITE_ONCE(task->attempts, task->attempts + 1);
}

static ktime_t kjob_get_backoff(const struct kjob_task *task)
{
	u64 backoff_ns = (u64)task->backoff_us * NSEC_PER_USEC
			 << min(task->attempts - 1, KJOB_MAX_DOUBLINGS);

	return backoff_ns + mul_u64_u32_shr(backoff_ns, get_random_u32(), 33);
}

/* Decide whether a retry or another run follows the attempt. @exec may be NULL. */
static noinline enum kjob_step kjob_finish_attempt(struct kjob_exec *exec, struct kjob_task *task,
						   struct kjob_status *status)
{
	const struct kjob_task_class *class = kjob_get_task_class(task);
	enum kjob_step step = KJOB_STEP_END;
	struct kjob *job = &task->job;

	if ((status->outcome == KJOB_FAILED || status->outcome == KJOB_TIMED_OUT) &&
	    task->attempts && task->attempts <= task->retries &&
	    !(kjob_get_stop_requests(job) & KJOB_STOP)) {
		kjob_task_detach(task);
		kjob_task_delay(task, kjob_get_backoff(task));
		step = KJOB_STEP_ADVANCE;
	} else if (class->finish_run) {
		step = class->finish_run(task, status);
	}
	if (step != KJOB_STEP_ADVANCE)
		return step;

	/* A scope's timeout also sets KJOB_EXPIRED, and must persist across retries. */
	kjob_clear_expired(exec, job);
	kjob_request_stop(job, kjob_get_scope_stop_requests(task->scope));
	kjob_update_traits(job, 0, KJOB_NO_EVICT);
	kjob_set_task_state(task, KJOB_TASK_INPUTS);
	return step;
}

/* Abort @task, whose function is not executing, with *@status. A timeout may be retried. */
static enum kjob_step kjob_abort_attempt(struct kjob_exec *exec, struct kjob_task *task,
					 struct kjob_status *status)
{
	enum kjob_stop_request requests = kjob_get_stop_requests(&task->job);
	/* An evicted task (KJOB_DISCARDED) has lost its slot, so it is not retried on timeout. */
	bool timeout_only = status->outcome == KJOB_CANCELLED && requests == KJOB_EXPIRED;

	if (requests & KJOB_EXPIRED)
		*status = (struct kjob_status){ -ETIME, KJOB_TIMED_OUT };
	else if (kjob_get_traits(&task->job) & KJOB_STARTED)
		status->outcome = KJOB_INTERRUPTED;

	if (!timeout_only || !task->entry_fn)
		return KJOB_STEP_END;
	if (task->state != KJOB_TASK_SUSPENDED)
		kjob_begin_attempt(task);
	return kjob_finish_attempt(exec, task, status);
}

__flatten bool kjob_task_abort(struct kjob *job, struct kjob_status status, bool may_sleep)
{
	struct kjob_task *task = to_kjob_task(job);
	enum kjob_step step;

	if (task->state == KJOB_TASK_REORDER)
		return kjob_continue_drain(task);
	if (unlikely(task->nr_inputs > KJOB_CANCEL_INPUTS_MAX) && !may_sleep &&
	    (irqs_disabled() || preempt_count())) {
		kjob_defer(job);
		return false;
	}
	if (task->nr_inputs)
		kjob_detach_inputs(task, may_sleep);

	step = kjob_abort_attempt(NULL, task, &status);
	if (likely(step == KJOB_STEP_END))
		return kjob_task_end_any(task, status);
	kjob_task_continue(task, step, false);
	return false;
}

bool kjob_task_resume(struct kjob *job)
{
	struct kjob_task *task = to_kjob_task(job);

	if (task->state == KJOB_TASK_SKIPPED || task->state == KJOB_TASK_REORDER)
		return kjob_task_abort(job, KJOB_STATUS_CANCELLED, true);
	kjob_task_continue(task, KJOB_STEP_ADVANCE, true);
	return false;
}

/* Whether @task, which was claimed to run, must be aborted instead. */
static bool kjob_task_must_abort(struct kjob_task *task)
{
	struct kjob *job = &task->job;

	kjob_request_stop(job, kjob_get_scope_stop_requests(task->scope));
	/* A signal also ends an inline run's wait, so check for one after an attempt. */
	return kjob_must_not_start(job) || task->state == KJOB_TASK_SKIPPED ||
	       (task->attempts && kjob_is_inline(job) && kjob_should_stop(job));
}

/* The task's function has returned @status->result. */
static enum kjob_step kjob_handle_return(struct kjob_exec *exec, struct kjob_task *task,
					 struct kjob_status *status)
{
	struct kjob *job = &task->job;

	status->outcome = KJOB_SUCCEEDED;
	if (status->result >= 0)
		return kjob_finish_attempt(exec, task, status);

	if (task->state == KJOB_TASK_SUSPENDED && status->result == -EINPROGRESS) {
		kjob_update_traits(job, 0, KJOB_STARTED | KJOB_NO_EVICT);
		return task->flags & KJOB_TASK_WAITS ? KJOB_STEP_PARK : KJOB_STEP_ADVANCE;
	}
	/* A cancel during the backoff must not report that the task never ran. */
	if (task->retries)
		kjob_update_traits(job, 0, KJOB_STARTED);
	/* Load KJOB_EXPIRED last, so that a timeout in between is not reported as a cancel. */
	status->outcome = kjob_classify_error(exec->pool, job, task->entry_fn, status->result);
	if (kjob_get_stop_requests(job) & KJOB_EXPIRED)
		*status = (struct kjob_status){ -ETIME, KJOB_TIMED_OUT };
	return kjob_finish_attempt(exec, task, status);
}

/* Call the task's function, unless it must be aborted. Stores the result in @status. */
static enum kjob_step kjob_run_step(struct kjob_exec *exec, struct kjob_task *task,
				    struct kjob_status *status)
{
	struct kjob *job = &task->job;

	if (kjob_task_must_abort(task)) {
		*status = kjob_pool_is_stopping(exec->pool) ? KJOB_STATUS_DROPPED :
							      KJOB_STATUS_CANCELLED;
		return kjob_abort_attempt(exec, task, status);
	}

	if (task->state == KJOB_TASK_NEW)
		return KJOB_STEP_ADVANCE;
	if (task->state == KJOB_TASK_READY)
		kjob_begin_attempt(task);
	kjob_set_task_state(task, KJOB_TASK_READY);
	status->result = job->fn ? kjob_invoke_fn(exec, job, job->fn) : 0;
	return kjob_handle_return(exec, task, status);
}

/* Run @task until it ends or is given up. If @has_returned, its function has returned @result. */
static noinline __flatten bool kjob_run_steps(struct kjob_exec *exec, struct kjob_task *task,
					      bool has_returned, long result)
{
	bool is_inline = kjob_is_inline(&task->job);
	struct kjob_status status = { result };
	enum kjob_step step = has_returned ? kjob_handle_return(exec, task, &status) :
					     kjob_run_step(exec, task, &status);

	for (; step != KJOB_STEP_END && is_inline; step = kjob_run_step(exec, task, &status)) {
		kjob_task_continue(task, step, true);
		cond_resched();
	}
	kjob_exec_release_job(exec);
	if (step == KJOB_STEP_END)
		return kjob_task_end_any(task, status);
	kjob_task_continue(task, step, true);
	return false;
}

bool kjob_task_run(struct kjob_exec *exec, struct kjob *job)
{
	return kjob_run_steps(exec, to_kjob_task(job), false, 0);
}

/* kjob_task_run() for a one-shot task, with a fast path for an attempt that succeeds at once. */
static __flatten bool kjob_task_run_once(struct kjob_exec *exec, struct kjob *job)
{
	struct kjob_task *task = to_kjob_task(job);
	long result;

	if (unlikely((task->state ^ KJOB_TASK_READY) | task->attempts |
		     kjob_get_stop_requests(job) | kjob_get_scope_stop_requests(task->scope)))
		return kjob_task_run(exec, job);

	WRITE_ONCE(task->attempts, 1);
	result = kjob_invoke_fn(exec, job, job->fn);
	if (unlikely(result < 0 || task->state != KJOB_TASK_READY || task->timeout))
		return kjob_run_steps(exec, task, true, result);

	kjob_exec_release_job(exec);
	if (task->semaphore)
		kjob_return_permit(task);
	return kjob_task_end(task, (struct kjob_status){ result, KJOB_SUCCEEDED },
			     KJOB_DEP_SUCCESS);
}

static const struct kjob_task_class kjob_one_shot_class = {
	.class = { KJOB_TASK_METHODS, .run = kjob_task_run_once, .submit = kjob_task_submit,
		   .is_ready = kjob_task_is_ready, .launch = kjob_task_launch },
};

/**
 * __kjob_task_init - the part of kjob_task_init() that is not inline
 * @task: a task whose job has just been initialized
 */
void __kjob_task_init(struct kjob_task *task)
{
	/* The other fields are written before each use. */
	task->scope = NULL;
	task->semaphore = NULL;
	task->context = NULL;
	task->timeout = 0;
	task->deadline = 0;
	task->nr_inputs = 0;
	task->retries = 0;
	task->attempts = 0;
	task->state = 0;
	task->flags = 0;
	task->marks = 0;
	task->permit = 0;
	task->timer_container = 0;
	task->outcome = 0;
	task->dep_status = 0;
	task->timer_cpu = 0;
	INIT_LIST_HEAD(&task->dependents);
	INIT_LIST_HEAD(&task->member);
	task->job.class = &kjob_one_shot_class.class;
	task->entry_fn = task->job.fn;
}
EXPORT_SYMBOL_GPL(__kjob_task_init);
