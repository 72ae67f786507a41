// SPDX-License-Identifier: GPL-2.0-only
/*
 * Fork and join.
 *
 * A forked job holds no slot and is not counted as accepted or by flush. Its parent's
 * &struct kjob_frame accounts for it instead, and a job does not complete before its forks. A
 * frame and all its ancestors are therefore valid while any child of that frame is pending.
 *
 * In the fast path, kjob_join() claims the child from the caller's own deque and calls it
 * directly. The slow paths handle children that were stolen, overflowed to the queue's list,
 * were cancelled or were never joined.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/export.h>

#include "../core/deadlock.h"
#include "../poll.h"
#include "fork.h"

/* How long a joiner polls the thief's deque for descendants before it sleeps. */
#define KJOB_JOIN_SPIN_NS (25 * NSEC_PER_USEC)

static void kjob_join_remaining(struct kjob_frame *frame, const void *stack_limit);

/* Returns the worker that contains @exec, or NULL for an external thread, which has no deque. */
static __always_inline struct kjob_worker *kjob_exec_to_worker(struct kjob_exec *exec)
{
	return exec->is_worker ? container_of(exec, struct kjob_worker, exec) : NULL;
}

/* Returns the current worker, or NULL if the caller is not a worker or is in an inline run. */
static __always_inline struct kjob_worker *kjob_get_forking_worker(void)
{
	struct kjob_worker *worker = kjob_get_current_worker();

	return worker && !worker->exec.nr_nested ? worker : NULL;
}

/* @exec is NULL if @child is aborted. */
static __always_inline void kjob_end_fork(struct kjob_exec *exec, struct kjob *child,
					  struct kjob_status status)
{
	struct kjob_frame *parent = child->forker;
	struct kjob_exec *forker = parent->exec;
	struct task_struct *task;

	kjob_complete_fork(child, status);
	/*
	 * A stop request for @child must not interrupt its joiner. The atomic update of
	 * child->state above orders that store before the load of exec->signalled. Pairs with
	 * the barrier in kjob_signal_exec().
	 */
	if (exec && unlikely(READ_ONCE(exec->signalled)))
		kjob_sync_signal(exec, 0);
	if (likely(forker == exec)) {
		parent->unjoined--;
		return;
	}

	/*
	 * parent->nr_remote_children is positive only after kjob_join_remaining() has added to
	 * it. The decrement may let the frame go out of scope, so load forker->task first.
	 */
	task = forker->task;
	guard(rcu)();
	if (atomic_dec_and_test(&parent->nr_remote_children))
		wake_up_process(task);
}

static __always_inline void kjob_open_frame(struct kjob_exec *exec, struct kjob_frame *frame,
					    struct kjob *job, struct kjob_frame *parent)
{
	struct kjob_worker *worker = kjob_exec_to_worker(exec);

	frame->job = job;
	frame->parent = parent;
	frame->root = parent ? parent->root : frame;
	frame->exec = exec;
	frame->base = worker ? worker->deque.top : 0;
	frame->unjoined = 0;
	atomic_set(&frame->nr_remote_children, 0);
	if (worker && !exec->frame)
		kjob_set_forking(worker, true);
	exec->frame = frame;
}

static __always_inline void kjob_close_frame(struct kjob_frame *frame, struct kjob_frame *outer,
					     const void *stack_limit)
{
	struct kjob_exec *exec = frame->exec;

	if (unlikely(frame->unjoined))
		kjob_join_remaining(frame, stack_limit);
	exec->frame = outer;
	if (!outer && exec->is_worker) {
		WRITE_ONCE(kjob_exec_to_worker(exec)->deque.top, 0);
		kjob_set_forking(kjob_exec_to_worker(exec), false);
	}
}

/*
 * Call the function of the claimed @child in a new frame, unless its root or parent is stopping.
 * The caller has set child->exec. A request for the child itself does not keep it from starting:
 * that kjob_cancel() lost the claim and returned false.
 */
static __always_inline struct kjob_status kjob_invoke_fork(struct kjob_exec *exec,
							   struct kjob *child)
{
	struct kjob_frame frame __uninitialized, *outer = exec->frame, *parent = child->forker;
	struct kjob_status status = { .outcome = KJOB_SUCCEEDED };
	struct kjob_depths before;

	if (unlikely(kjob_pool_is_stopping(exec->pool)))
		return KJOB_STATUS_DROPPED;
	if (unlikely(kjob_has_stop_request(parent->root->job) ||
		     kjob_has_stop_request(parent->job)))
		return KJOB_STATUS_CANCELLED;
	if (unlikely(kjob_is_stack_low()))
		return (struct kjob_status){ -EOVERFLOW, KJOB_FAILED };

	kjob_open_frame(exec, &frame, child, parent);
	child->frame = &frame;
	/* A cancel that lost the claim may have searched for @exec before child->exec was set. */
	if (unlikely(kjob_get_stop_requests(child)))
		kjob_sync_signal(exec, 0);
	before = kjob_get_depths();
	status.result = child->fn(child);
	kjob_check_depths(exec->pool, child->fn, before);
	if (unlikely(status.result < 0))
		status.outcome = kjob_classify_error(exec->pool, child, child->fn, status.result);
	kjob_close_frame(&frame, outer, &frame);
	return status;
}

/* Run and complete a claimed fork, local or stolen. @exec may be external. */
static noinline bool kjob_run_fork(struct kjob_exec *exec, struct kjob *child)
{
	struct kjob_worker *worker = kjob_exec_to_worker(exec);
	bool outermost = exec->job == child;
	struct kjob_status status;

	if (worker) {
		WRITE_ONCE(child->worker, worker->tag.id);
		/*
		 * Orders child->worker and the stores to the deque before child->index. Pairs
		 * with the acquire in kjob_claim_descendant().
		 */
		smp_store_release(&child->index, KJOB_FORK_STARTED | worker->deque.top);
	}
	if (outermost)
		WRITE_ONCE(exec->tree, child->forker->root->job);
	/*
	 * Order the stores of exec->tree and child->exec before the loads of the stop flags in
	 * kjob_invoke_fork(). Pairs with the barrier in kjob_interrupt_job().
	 */
	smp_store_mb(child->exec, exec);

	status = kjob_invoke_fork(exec, child);

	if (outermost) {
		kjob_check_thread(exec, child->fn);
		WRITE_ONCE(exec->tree, NULL);
		kjob_exec_release_job(exec);
	}
	if (worker) {
		guard(raw_spinlock_irqsave)(&worker->deque.lock);
		WRITE_ONCE(child->index, 0);
	}
	kjob_end_fork(exec, child, status);
	return false;
}

/*
 * Steal a descendant of @child from the worker that is running @child. While @child runs, every
 * entry of that worker's deque from the index in child->index upwards is a descendant.
 * kjob_run_fork() clears child->index under the deque's lock before the worker pushes unrelated
 * forks.
 */
static struct kjob *kjob_claim_descendant(struct kjob_worker *helper, struct kjob *child)
{
	/* Load child->index before the deque. Pairs with the release in kjob_run_fork(). */
	unsigned int location = smp_load_acquire(&child->index);
	unsigned int index = location & ~KJOB_FORK_STARTED;
	struct kjob_worker *thief;
	struct kjob *candidate;

	if (!(location & KJOB_FORK_STARTED) || kjob_is_stack_low())
		return NULL;

	guard(rcu)();
	thief = kjob_find_worker(helper->exec.pool, READ_ONCE(child->worker));
	if (!thief || kjob_deque_empty(&thief->deque, index))
		return NULL;

	guard(raw_spinlock_irqsave)(&thief->deque.lock);
	return READ_ONCE(child->index) == location && READ_ONCE(child->worker) == thief->tag.id ?
		       kjob_deque_steal(&thief->deque, index, &candidate) :
		       NULL;
}

static bool kjob_abort_fork(struct kjob *child, struct kjob_status status, bool may_sleep)
{
	kjob_end_fork(NULL, child, status);
	return false;
}

static const struct kjob_class kjob_fork_class = {
	.run = kjob_run_fork,
	.abort = kjob_abort_fork,
	.claim_part = kjob_claim_descendant,
};

static struct kjob *kjob_claim_newest_child(struct kjob_frame *frame)
{
	struct kjob_worker *worker = kjob_exec_to_worker(frame->exec);

	while (worker) {
		struct kjob_deque *deque = &worker->deque;
		struct kjob *child;

		kjob_deque_trim(deque, frame->base);
		if (deque->top == frame->base)
			break;
		child = READ_ONCE(deque->entries[deque->top - 1]);
		if (child && kjob_deque_claim(deque, deque->top - 1, child))
			return child;
	}
	if (!(frame->unjoined + atomic_read(&frame->nr_remote_children)))
		return NULL;
	return kjob_claim_listed_child(frame);
}

/* The stack memory of @child may have been reused, so @child cannot be run or completed. */
static noinline void kjob_abandon_child(struct kjob_frame *frame, struct kjob *child)
{
	pr_err_ratelimited("job %ps misused: returned with an on-stack child unjoined\n",
			   frame->job ? (void *)frame->job->fn : frame->exec->job);
	kjob_debug_deactivate(child);
	frame->unjoined--;
}

struct kjob_frame_wait {
	struct kjob_wait wait;
	struct kjob_frame *frame;
};

static bool kjob_children_have_ended(struct kjob_wait *wait)
{
	struct kjob_frame *frame = container_of(wait, struct kjob_frame_wait, wait)->frame;

	/*
	 * Orders this load before the loads of the children's results. Pairs with
	 * atomic_dec_and_test() in kjob_end_fork().
	 */
	return !atomic_read_acquire(&frame->nr_remote_children);
}

static void kjob_search_children(struct kjob_search *search)
{
	kjob_search_executors(search,
			      container_of(search->wait, struct kjob_frame_wait, wait)->frame);
}

static noinline void kjob_wait_for_children(struct kjob_frame *frame)
{
	struct kjob_frame_wait waiter = {
		.wait = { .is_done = kjob_children_have_ended, .search = kjob_search_children },
		.frame = frame,
	};

	kjob_wait_until(&waiter.wait, TASK_UNINTERRUPTIBLE, MAX_SCHEDULE_TIMEOUT);
}

/*
 * Join the children of @frame that have not completed on this thread. Stack addresses below
 * @stack_limit belong to functions that have returned.
 */
static noinline void kjob_join_remaining(struct kjob_frame *frame, const void *stack_limit)
{
	struct kjob *child;

	while ((child = kjob_claim_newest_child(frame))) {
		if (unlikely(object_is_on_stack(child) && (const void *)child < stack_limit))
			kjob_abandon_child(frame, child);
		else
			kjob_run_fork(frame->exec, child);
		cond_resched_tasks_rcu_qs();
	}
	if (atomic_add_return(frame->unjoined, &frame->nr_remote_children))
		kjob_wait_for_children(frame);
}

static void kjob_close_root_frame(struct kjob_exec *exec)
{
	kjob_close_frame(&exec->root, NULL, __builtin_frame_address(0));
}

/* @worker is NULL if @exec is external. */
static __always_inline void kjob_fork_from(struct kjob_exec *exec, struct kjob_worker *worker,
					   struct kjob *child)
{
	if (WARN_ON_ONCE(!exec || !kjob_can_fork(child)))
		return;

	if (unlikely(!exec->frame)) {
		kjob_open_frame(exec, &exec->root, kjob_get_exec_job(exec), NULL);
		exec->join_forks = kjob_close_root_frame;
	}
	exec->frame->unjoined++;

	child->class = &kjob_fork_class;
	child->forker = exec->frame;
	WRITE_ONCE(child->exec, NULL);
	kjob_push_fork(exec, worker, child);
}

static noinline void kjob_fork_external(struct kjob *child)
{
	kjob_fork_from(kjob_get_current_exec(), NULL, child);
}

/**
 * kjob_fork - offer part of a job's work to the pool's other workers
 * @parent: the job whose function is calling
 * @child: an idle job from kjob_init()
 *
 * The child shares the slot of its root job, so this cannot fail. A child that has not
 * been joined when @parent's function returns is joined then, so a child on the stack
 * must be joined explicitly.
 *
 * Context: The function of @parent.
 */
void kjob_fork(struct kjob *parent, struct kjob *child)
{
	struct kjob_worker *worker = kjob_get_forking_worker();

	if (likely(worker))
		kjob_fork_from(&worker->exec, worker, child);
	else
		kjob_fork_external(child);
}
EXPORT_SYMBOL_GPL(kjob_fork);

/**
 * kjob_join_all - join every child that a job has forked and not yet joined
 * @parent: the job whose function is calling
 *
 * Children are also joined implicitly when the function returns. A detached job calls
 * this explicitly before it frees memory that its children use.
 *
 * Context: The function of @parent; may sleep.
 */
void kjob_join_all(struct kjob *parent)
{
	struct kjob_exec *exec = kjob_get_current_exec();

	if (WARN_ON_ONCE(!exec) || !exec->frame || !exec->frame->unjoined)
		return;
	kjob_join_remaining(exec->frame, __builtin_frame_address(0));
	exec->frame->unjoined = 0;
}
EXPORT_SYMBOL_GPL(kjob_join_all);

/* Run descendants of the stolen @child, until none has appeared for KJOB_JOIN_SPIN_NS. */
static void kjob_help_thief(struct kjob_worker *worker, struct kjob *child)
{
	struct kjob *descendant = NULL;

	while (kjob_poll_until(!kjob_is_fork(child) ||
				       (descendant = kjob_claim_descendant(worker, child)),
			       KJOB_JOIN_SPIN_NS) &&
	       descendant) {
		kjob_run_fork(&worker->exec, descendant);
		descendant = NULL;
		cond_resched();
	}
}

static noinline long kjob_join_slow(struct kjob_worker *worker, struct kjob *child)
{
	struct kjob_exec *exec = kjob_get_current_exec();
	struct kjob_pool *pool = NULL;

	if (worker) {
		/*
		 * Order the store of exec.joining before the load of exec.signalled. Pairs with
		 * the barrier in kjob_signal_exec(), which may have signalled this worker
		 * because exec.joining was @child.
		 */
		smp_store_mb(worker->exec.joining, NULL);
		if (READ_ONCE(worker->exec.signalled))
			kjob_sync_signal(&worker->exec, 0);
	}
	/* Reclaim the entries that thieves have emptied, which would otherwise fill the deque. */
	if (worker && worker->exec.frame)
		kjob_deque_trim(&worker->deque, worker->exec.frame->base);

	if (!kjob_claim_joined(child, &pool)) {
		if (pool && !kjob_is_fork(child) && kjob_read_state(child) == KJOB_ACTIVE)
			return kjob_wait(child);
		if (worker && worker->exec.pool == pool)
			kjob_help_thief(worker, child);
	} else if (!kjob_is_fork(child)) {
		/* A submitted job that runs here has no callback to wait for. */
		kjob_run_joined(child);
		kjob_annotate_wait(child);
		return READ_ONCE(child->result);
	} else if (worker ? exec->pool == pool : exec && exec->frame == child->forker) {
		kjob_run_fork(exec, child);
	} else {
		kjob_run_joined(child);
	}
	if (unlikely(need_resched()))
		cond_resched();
	return kjob_wait_unannotated(child, TASK_UNINTERRUPTIBLE);
}

/**
 * kjob_join - get a job's result, running the job inline if it has not started
 * @child: the job, which must stay alive during the call
 *
 * The caller runs @child if it has not started, and otherwise runs descendants of
 * @child. The caller runs no other job, so it may hold a lock that other jobs take.
 * Join the newest fork first.
 *
 * A job from kjob_init() that was submitted and has no callback can be joined too,
 * which saves two context switches. It is then an inline run, as under
 * %KJOB_CALLER_RUNS. For any other submitted job, in a pool of one worker, with
 * little stack left or inside ->submit_bio(), this is kjob_wait().
 *
 * Context: Process context; may sleep.
 * Return: The child's result. If the child never started: -EOVERFLOW if too little
 * stack was left, -ECANCELED if the child, its parent or its root was asked to stop, or
 * -ESHUTDOWN.
 */
long kjob_join(struct kjob *child)
{
	unsigned int index = READ_ONCE(child->index);
	struct kjob_worker *worker = kjob_get_forking_worker();
	struct kjob_status status;

	if (unlikely(!worker))
		return kjob_join_slow(NULL, child);

	/* Store before the claim, so that a cancel that loses the claim finds this worker. */
	WRITE_ONCE(worker->exec.joining, child);
	if (unlikely(!kjob_deque_claim(&worker->deque, index, child)))
		return kjob_join_slow(worker, child);
	WRITE_ONCE(child->exec, &worker->exec);
	/* Store child->exec before exec.joining. Pairs with the acquire in kjob_is_fork_on(). */
	smp_store_release(&worker->exec.joining, NULL);

	kjob_deque_trim(&worker->deque, worker->exec.frame->base);
	status = kjob_invoke_fork(&worker->exec, child);
	kjob_end_fork(&worker->exec, child, status);
	if (unlikely(need_resched()))
		cond_resched();
	return status.result;
}
EXPORT_SYMBOL_GPL(kjob_join);
