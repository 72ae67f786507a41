// SPDX-License-Identifier: GPL-2.0-only
/*
 * Dependencies between tasks, and the inputs that have no function: promises and events.
 *
 * Each &struct kjob_input is a link on the @dependents list of its source task. Either task may
 * complete and be freed first, so the list's lock is found by hashing the source's address. A
 * source notifies its dependents in one critical section:
 *
 * 1. It applies its status to their conditions, which therefore see completions in the same
 *    order as waiters do.
 * 2. It becomes idle.
 * 3. It publishes its outcome, unlinks the inputs, and claims each dependent that it decided.
 *
 * A dependent detaches from all its inputs before it starts, which waits for that section. So an
 * input that its condition has counted is idle by then.
 *
 * The links beyond KJOB_NOTIFY_BATCH move to the lock's backlog, which a work item notifies.
 */
#include <linux/export.h>
#include <linux/hash.h>

#include "dependency.h"
#include "scope.h"

#define KJOB_DEPENDENTS_HASH_BITS 8
#define KJOB_NOTIFY_BATCH 128

/* The status of a source, which may have been freed, and the links that have yet to see it. */
struct kjob_notice {
	const struct kjob_task *source;
	struct list_head links;
	struct kjob_dep_result result;
	enum kjob_outcome outcome;
	void *context;
};

static struct kjob_dependents_bucket {
	raw_spinlock_t lock; /* the links to, and the @marks of, the tasks that hash here */
	unsigned int generation; /* incremented when @backlog is filled */
	struct kjob_notice backlog; /* unused while its @source is NULL */
	struct work_struct work;
} ____cacheline_aligned_in_smp kjob_dependents_buckets[1 << KJOB_DEPENDENTS_HASH_BITS];

static struct kjob_dependents_bucket *kjob_get_bucket(const struct kjob_task *task)
{
	return &kjob_dependents_buckets[hash_ptr(task, KJOB_DEPENDENTS_HASH_BITS)];
}

/* Whether the linked @input is in the backlog. If not, its source is allocated. */
static bool kjob_is_backlogged(struct kjob_dependents_bucket *bucket,
			       const struct kjob_input *input)
{
	return input->task == bucket->backlog.source && input->generation != bucket->generation;
}

/* If @source is resubmitted while a dependent attaches, this may mix the statuses of two runs. */
static __always_inline void kjob_read_notice(struct kjob_notice *notice,
					     const struct kjob_task *source)
{
	notice->result.result = READ_ONCE(source->job.result);
	notice->context = READ_ONCE(source->context);
	/* The dependent then depends on neither run in particular. */
	data_race((notice->result.status = source->dep_status, notice->outcome = source->outcome));
}

/*
 * Copy @notice to @input, and count it in the condition. task->undecided counts down to zero, or
 * is set to the negated status of a decisive input.
 */
static void kjob_apply_notice(struct kjob_input *input, const struct kjob_notice *notice)
{
	struct kjob_task *task = input->dependent;
	bool is_decisive = kjob_is_decisive(input->when, notice->result.status);
	int remaining = atomic_read(&task->undecided), next;

	input->dep_status = notice->result.status;
	input->result = notice->result.result;
	if (notice->context && !task->scope)
		cmpxchg(&task->context, NULL, notice->context);

	do {
		if (remaining <= 0)
			return;
		next = is_decisive ? -input->dep_status : remaining - 1;
	} while (task->nr_inputs > 1 && !atomic_try_cmpxchg(&task->undecided, &remaining, next));
	if (task->nr_inputs == 1)
		atomic_set(&task->undecided, next);
	input->is_decider = next <= 0;
}

/* The source must be idle: once input->outcome is set, the dependent's owner may free it. */
static void kjob_publish_outcome(struct kjob_input *input, const struct kjob_notice *notice)
{
	/*
	 * Store input->result before input->outcome. Pairs with an acquire of input->outcome by
	 * a dependent that another input has already started.
	 */
	smp_store_release(&input->outcome, notice->outcome);
}

static void kjob_unlink_input(struct kjob_input *input)
{
	__list_del(input->node.prev, input->node.next);
	/* Orders the accesses to @input before this. Pairs with kjob_detach_inputs(). */
	smp_store_release(&input->is_linked, false);
}

/* Returns the marks that the dependent of @input gives a source in @scope. */
static enum kjob_task_marks kjob_get_handled_marks(const struct kjob_input *input,
						   const struct kjob_scope *scope)
{
	if (!scope || input->dependent->scope != scope || input->when == KJOB_ALWAYS)
		return 0;
	if (input->when == KJOB_ON_FAILURE)
		return KJOB_MARK_FAILURE_HANDLED;
	/* A dependent that is skipped as unused reports no result to the scope. */
	if (input->when == KJOB_AFTER_ALL &&
	    atomic_read(&input->dependent->undecided) == -KJOB_DEP_UNUSED)
		return 0;
	return KJOB_MARK_HANDLED;
}

/* Step 1, for one batch. Returns the union of kjob_get_handled_marks(). */
static enum kjob_task_marks kjob_apply_batch(struct kjob_notice *notice,
					     const struct kjob_scope *scope)
{
	enum kjob_task_marks marks = 0;
	struct kjob_input *input;
	int count = 0;

	list_for_each_entry(input, &notice->links, node) {
		if (count++ == KJOB_NOTIFY_BATCH)
			break;
		kjob_apply_notice(input, notice);
		marks |= kjob_get_handled_marks(input, scope);
	}
	return marks;
}

/* Step 3, for the same batch. Adds the claimed dependents to @claimed. */
static void kjob_claim_batch(struct kjob_notice *notice, struct list_head *claimed)
{
	for (int count = 0; count < KJOB_NOTIFY_BATCH && !list_empty(&notice->links); count++) {
		struct kjob_input *input = list_first_entry(&notice->links, typeof(*input), node);

		kjob_publish_outcome(input, notice);
		if (input->is_decider && kjob_unpark(&input->dependent->job))
			kjob_link_tail(&input->dependent->job.node, claimed);
		kjob_unlink_input(input);
	}
}

/* Notify one batch of the backlog. Returns true if links remain. */
static noinline bool kjob_notify_backlog(struct kjob_dependents_bucket *bucket)
{
	LIST_HEAD(claimed);
	bool remains;

	scoped_guard(raw_spinlock_irqsave, &bucket->lock) {
		kjob_apply_batch(&bucket->backlog, NULL);
		kjob_claim_batch(&bucket->backlog, &claimed);
		remains = !list_empty(&bucket->backlog.links);
		if (!remains)
			bucket->backlog.source = NULL;
	}
	kjob_wake_tasks(&claimed);
	return remains;
}

static void kjob_run_backlog_work(struct work_struct *work)
{
	while (kjob_notify_backlog(container_of(work, struct kjob_dependents_bucket, work)))
		cond_resched();
}

static noinline bool kjob_exceeds_batch(const struct list_head *links)
{
	const struct list_head *node = links->next;

	for (int count = 0; node != links && count < KJOB_NOTIFY_BATCH; count++)
		node = node->next;
	return node != links;
}

/*
 * Notify the dependents of @task. If @status is NULL, the task is completing, and becomes idle
 * with @bits. Otherwise it is idle already, and ends with @status and @dep_status. Returns
 * whether a dependent handles the status, so that the task's scope must ignore it.
 */
static __always_inline bool kjob_notify_dependents(struct kjob_task *task, unsigned int bits,
						   const struct kjob_status *status,
						   enum kjob_dep_status dep_status)
{
	struct kjob_dependents_bucket *bucket = kjob_get_bucket(task);
	enum kjob_task_marks marks;
	struct kjob_notice notice __uninitialized;
	unsigned long flags;
	LIST_HEAD(claimed);
	bool is_handled;

	raw_spin_lock_irqsave(&bucket->lock, flags);
	/* Two large fan-outs rarely share a bucket. If they do, the second finishes the first. */
	while (unlikely(bucket->backlog.source) && kjob_exceeds_batch(&task->dependents)) {
		raw_spin_unlock_irqrestore(&bucket->lock, flags);
		kjob_notify_backlog(bucket);
		raw_spin_lock_irqsave(&bucket->lock, flags);
	}

	if (status)
		kjob_store_status(task, *status, dep_status);
	kjob_read_notice(&notice, task);
	list_replace_init(&task->dependents, &notice.links);
	marks = task->marks | kjob_apply_batch(&notice, task->scope);
	is_handled = (marks & KJOB_MARK_HANDLED) || ((marks & KJOB_MARK_FAILURE_HANDLED) &&
						     notice.result.status == KJOB_DEP_FAILURE);
	if (!status) {
		WRITE_ONCE(task->marks, task->marks & KJOB_MARK_CLOSED);
		kjob_task_retire(task, is_handled);
		kjob_set_observed_idle(&task->job, bits);
	}
	kjob_claim_batch(&notice, &claimed);

	if (unlikely(!list_empty(&notice.links))) {
		bucket->backlog = notice;
		bucket->backlog.source = task;
		list_replace(&notice.links, &bucket->backlog.links);
		bucket->generation++;
		queue_work(kjob_end_wq, &bucket->work);
	}
	raw_spin_unlock_irqrestore(&bucket->lock, flags);
	kjob_wake_tasks(&claimed);
	return is_handled;
}

/* kjob_set_idle() for a task that may have dependents. */
noinline __flatten void kjob_set_idle_and_notify(struct kjob_task *task, unsigned int bits)
{
	kjob_notify_dependents(task, bits, NULL, KJOB_DEP_NONE);
}

static noinline __flatten bool kjob_notify_idle(struct kjob_task *task, struct kjob_status status,
						enum kjob_dep_status dep_status)
{
	return kjob_notify_dependents(task, 0, &status, dep_status);
}

/*
 * The submit of scope member @task failed with @err. Notify its dependents of a failure, since
 * they would otherwise block kjob_scope_join() indefinitely. Returns true if the scope must
 * ignore the error.
 */
bool kjob_notify_rejection(struct kjob_task *task, int err)
{
	bool is_ignored = (task->flags & KJOB_TASK_OPTIONAL) ||
			  ((task->entry_fn ? READ_ONCE(task->marks) : kjob_close_promise(task)) &
			   KJOB_MARK_SUPERSEDED);

	WRITE_ONCE(task->context, task->scope->config.context);
	return kjob_notify_idle(task, (struct kjob_status){ err, KJOB_REJECTED },
				KJOB_DEP_FAILURE) ||
	       is_ignored;
}

/* Abort @task, now or when it is submitted. The caller holds its dependents lock. */
static void kjob_mark_aborted(struct kjob_task *task, enum kjob_task_marks mark)
{
	if (task->marks & KJOB_MARKS_ABORTED)
		return;
	/* Orders task->marks before the load of the job's state. Pairs with kjob_task_prepare(). */
	smp_store_mb(task->marks, task->marks | mark);
	kjob_abort_async(&task->job, KJOB_STOP | KJOB_NO_START);
}

/*
 * Whether @input goes at the front of its source's list, in the first batch. A race depends on
 * the order of completions, and a scope needs to see its fallbacks and one other dependent.
 */
static bool kjob_is_urgent(const struct kjob_input *input)
{
	struct kjob_input *first =
		list_first_entry_or_null(&input->task->dependents, struct kjob_input, node);
	const struct kjob_scope *scope = input->dependent->scope;

	return first &&
	       (kjob_is_race(input->when) || input->when == KJOB_ON_FAILURE ||
		(scope && input->when != KJOB_ALWAYS && !kjob_get_handled_marks(first, scope)));
}

static noinline bool kjob_apply_ended_source(struct kjob_input *input)
{
	struct kjob_notice notice;

	kjob_read_notice(&notice, input->task);
	kjob_apply_notice(input, &notice);
	kjob_publish_outcome(input, &notice);
	return input->is_decider;
}

/* Returns true if @input has decided the condition, because its source has already ended. */
static bool kjob_attach_input(struct kjob_input *input)
{
	struct kjob_dependents_bucket *bucket = kjob_get_bucket(input->task);
	struct kjob_task *source = input->task;

	guard(raw_spinlock_irqsave)(&bucket->lock);
	/* See kjob_read_notice() for the race. */
	if (kjob_observe(&source->job) || !data_race(source->dep_status + 0)) {
		if (unlikely(kjob_is_urgent(input)))
			list_add(&input->node, &source->dependents);
		else
			kjob_link_tail(&input->node, &source->dependents);
		input->generation = bucket->generation;
		WRITE_ONCE(input->is_linked, true);
		return false;
	}
	return kjob_apply_ended_source(input);
}

/* Returns true if the condition is decided. Otherwise the caller must park @task. */
bool kjob_attach_inputs(struct kjob_task *task)
{
	bool is_decided = false;

	for (unsigned int i = 0; i < task->nr_inputs; i++)
		is_decided |= kjob_attach_input(&task->inputs[i]);
	return is_decided;
}

static noinline void kjob_detach_input(struct kjob_input *input)
{
	struct kjob_dependents_bucket *bucket = kjob_get_bucket(input->task);
	struct kjob_task *source = input->task;

	guard(raw_spinlock_irqsave)(&bucket->lock);
	if (!input->is_linked)
		return;

	if (kjob_is_backlogged(bucket, input)) {
		kjob_apply_notice(input, &bucket->backlog);
		kjob_publish_outcome(input, &bucket->backlog);
	} else if (atomic_read(&input->dependent->undecided) <= 0) {
		/* A condition that was decided without @input still handles its status. */
		WRITE_ONCE(source->marks,
			   source->marks | kjob_get_handled_marks(input, READ_ONCE(source->scope)));
		if (kjob_is_race(input->when))
			kjob_mark_aborted(source, KJOB_MARK_SUPERSEDED);
	}
	kjob_unlink_input(input);
}

/* Detach @task, cancel a race's losers, and enter KJOB_TASK_SKIPPED if the condition failed. */
void kjob_detach_inputs(struct kjob_task *task, bool may_sleep)
{
	struct kjob_input *decider = NULL, *first_used = NULL;

	for (unsigned int i = 0; i < task->nr_inputs; i++) {
		struct kjob_input *input = &task->inputs[i];

		/* Orders later accesses to @input after this. Pairs with kjob_unlink_input(). */
		if (smp_load_acquire(&input->is_linked))
			kjob_detach_input(input);
		if (input->is_decider)
			decider = input;
		if (!first_used && input->dep_status != KJOB_DEP_UNUSED)
			first_used = input;
		if (unlikely(may_sleep) && i)
			cond_resched();
	}
	task->nr_inputs = 0;

	if (!decider || task->state != KJOB_TASK_INPUTS ||
	    likely(kjob_get_decision(decider).status == KJOB_DEP_SUCCESS))
		return;
	/* An unused input must not hide another's error. */
	if (decider->when == KJOB_AFTER_FIRST_SUCCESS && decider->dep_status == KJOB_DEP_UNUSED)
		decider = first_used ?: decider;
	task->inputs = decider;
	kjob_set_task_state(task, KJOB_TASK_SKIPPED);
}

/*
 * Push input *@index of the waiting @task to @search or, if that is NULL, check that it is
 * pending. The caller's locks nest inside the dependents lock, so contention causes a retry.
 */
enum kjob_edge kjob_visit_input(struct kjob_task *task, unsigned int *index,
				struct kjob_search *search)
{
	struct kjob_dependents_bucket *bucket;
	enum kjob_edge edge = KJOB_EDGE_NEXT;
	struct kjob_input *input;

	if (*index >= task->nr_inputs || atomic_read(&task->undecided) <= 0)
		return KJOB_EDGE_END;
	input = &task->inputs[*index];
	bucket = kjob_get_bucket(input->task);
	if (!raw_spin_trylock(&bucket->lock))
		return KJOB_EDGE_NEXT;

	++*index;
	if (input->is_linked && !kjob_is_backlogged(bucket, input) &&
	    !(input->task->marks & KJOB_MARK_EVENT)) {
		enum kjob_state state = kjob_read_state(&input->task->job);

		/* A submit that is in progress may still be rejected. */
		if (search)
			kjob_search_push(search, &input->task->job);
		else if (state != KJOB_ACTIVE)
			edge = state == KJOB_IDLE ? KJOB_EDGE_IDLE : KJOB_EDGE_OWNED;
	}
	raw_spin_unlock(&bucket->lock);
	return edge;
}

/* Make kjob_promise_complete() fail from now on. Returns the earlier marks. */
enum kjob_task_marks kjob_close_promise(struct kjob_task *task)
{
	enum kjob_task_marks marks;

	guard(raw_spinlock_irqsave)(&kjob_get_bucket(task)->lock);
	marks = task->marks;
	WRITE_ONCE(task->marks, (marks & ~KJOB_MARKS_ABORTED) | KJOB_MARK_CLOSED);
	return marks;
}

/**
 * kjob_promise_complete - give a promise its result
 * @task: from kjob_promise_init(), submitted yet or not. It must stay alive
 *	during the call
 * @result: zero or more, or a negative errno
 *
 * The promise ends asynchronously, so this function calls no callback.
 *
 * Context: Any context but NMI.
 * Return: True, or false if the promise was completed before or has ended.
 */
bool kjob_promise_complete(struct kjob_task *task, long result)
{
	guard(raw_spinlock_irqsave)(&kjob_get_bucket(task)->lock);
	if (task->entry_fn || (task->marks & KJOB_MARKS_ABORTED))
		return false;

	WRITE_ONCE(task->job.result, result);
	kjob_mark_aborted(task, KJOB_MARK_FULFILLED);
	return true;
}
EXPORT_SYMBOL_GPL(kjob_promise_complete);

/**
 * kjob_event_init - prepare an input that belongs to no pool
 * @event: the task to use as an event. It is never submitted
 *
 * Context: Any context.
 */
void kjob_event_init(struct kjob_task *event)
{
	kjob_promise_init(event, NULL);
	event->marks = KJOB_MARK_EVENT;
}
EXPORT_SYMBOL_GPL(kjob_event_init);

/**
 * kjob_event_signal - end an event, once
 * @event: from kjob_event_init(). It may be freed when this has returned, and each of its
 *	dependents has been submitted
 * @result: what its current and future dependents see
 *
 * Context: Any context but NMI. No callback is called.
 */
void kjob_event_signal(struct kjob_task *event, struct kjob_dep_result result)
{
	enum kjob_outcome outcome = result.status == KJOB_DEP_SUCCESS ? KJOB_SUCCEEDED :
									KJOB_FAILED;

	kjob_notify_idle(event, (struct kjob_status){ result.result, outcome }, result.status);
}
EXPORT_SYMBOL_GPL(kjob_event_signal);

void kjob_dependencies_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(kjob_dependents_buckets); i++) {
		raw_spin_lock_init(&kjob_dependents_buckets[i].lock);
		INIT_LIST_HEAD(&kjob_dependents_buckets[i].backlog.links);
		INIT_WORK(&kjob_dependents_buckets[i].work, kjob_run_backlog_work);
	}
}
