// SPDX-License-Identifier: GPL-2.0-only
/*
 * Cancelling a job, and delivering stop requests.
 *
 * kjob_stop_and_claim() sets a stop request in job->state, unless the job is detached, and
 * then tries to claim the job:
 *
 * - If the claim succeeds, the job was queued or parked. The canceller completes it with
 *   -ECANCELED.
 * - If the claim fails, another thread owns the job. kjob_should_stop() is now true, and
 *   kjob_interrupt_job() finds the exec that runs the job and interrupts its sleeps. An owner
 *   that was about to park the job sees the request in kjob_park().
 *
 * kjob_cancel_sync() also sets KJOB_CANCELLING, so that resubmits fail, and waits for the
 * function and the callback to return.
 */
#include <linux/delay.h>
#include <linux/export.h>
#include <linux/hashtable.h>
#include <linux/kthread.h>
#include <linux/sched/signal.h>
#include <linux/task_work.h>

#include "cancel.h"
#include "exec.h"
#include "wait.h"
#include "worker.h"

/* A thread in kjob_cancel_sync(). Stored outside the job, which kjob_init() overwrites. */
struct kjob_canceller {
	struct hlist_node node;
	struct kjob *job;
	bool reinitialized; /* since kjob_try_disable_submit() */
};

/* Protects the table, its entries, and KJOB_CANCELLING in their jobs. */
static DEFINE_RAW_SPINLOCK(kjob_cancellers_lock);
static DEFINE_HASHTABLE(kjob_cancellers, 6);

/*
 * __kjob_nr_cancellers - the number of entries in kjob_cancellers
 *
 * While it is zero, kjob_init() skips the lookup.
 */
atomic_t __kjob_nr_cancellers ____cacheline_aligned_in_smp;
EXPORT_SYMBOL_GPL(__kjob_nr_cancellers);

static noinline void kjob_interrupt_job(struct kjob_queue *queue, struct kjob *job);

/*
 * Set @request in the state of an active job, and try to claim the job. Returns true if the
 * caller has claimed it, and so must complete it. Otherwise interrupts the job if it is running.
 */
bool kjob_stop_and_claim(struct kjob *job, enum kjob_stop_request request, bool may_sleep)
{
	int state = atomic_read(&job->state);
	struct kjob_queue *queue;

	/* An RCU read-side section, for the job's pool and workers. */
	guard(preempt)();
	/* A detached job gets no request, because it is idle once its function starts. */
	do {
		if (!kjob_is_active(state))
			return false;
	} while (!atomic_try_cmpxchg(&job->state, &state,
				     state & KJOB_DETACHED ? state : state | request));

	queue = kjob_get_queue(job);
	/* The job has completed meanwhile, and its callback has reinitialized it. */
	if (!queue)
		return false;
	/* Without this wait, a job that is just entering the ring runs with the request set. */
	if (may_sleep)
		kjob_ring_wait_for_producer(&kjob_get_lane(queue, state)->ring);
	if (kjob_claim_job(queue, job, true))
		return true;
	if (!(state & KJOB_DETACHED) && (state & request) != request)
		kjob_interrupt_job(queue, job);
	return false;
}

/* Returns true if this kept @job from starting. *@ended is then false if completion is deferred. */
static bool kjob_cancel_common(struct kjob *job, bool may_sleep, bool *ended)
{
	bool started;

	if (!kjob_stop_and_claim(job, KJOB_STOP, may_sleep))
		return false;

	started = kjob_get_traits(job) & KJOB_STARTED;
	*ended = __kjob_abort_claimed(kjob_get_pool(job), job, 0, KJOB_STATUS_CANCELLED, may_sleep);
	return !started;
}

/**
 * kjob_cancel - keep a job from starting, or request that it stop
 * @job: the job, which must stay alive during the call, as must its pool
 *
 * A queued or waiting job completes with -ECANCELED before this returns or, in a sequence,
 * after the earlier members. For a running job, kjob_should_stop() becomes true and
 * interruptible sleeps return early; its result is what its function returns. A job that is
 * being enqueued concurrently may count as running. An idle job is unchanged, as is a detached
 * job that has started.
 *
 * Context: Any context but NMI. The job's callback may be called.
 * Return: True if this call kept the job from starting, and the job has completed.
 */
__flatten bool kjob_cancel(struct kjob *job)
{
	bool ended;

	return kjob_cancel_common(job, false, &ended) && ended;
}
EXPORT_SYMBOL_GPL(kjob_cancel);

static void kjob_add_canceller(struct kjob_canceller *canceller)
{
	guard(raw_spinlock_irqsave)(&kjob_cancellers_lock);
	hash_add(kjob_cancellers, &canceller->node, (unsigned long)canceller->job);
	atomic_inc(&__kjob_nr_cancellers);
}

static void kjob_remove_canceller(struct kjob_canceller *canceller)
{
	struct kjob *job = canceller->job;
	struct kjob_canceller *other;

	guard(raw_spinlock_irqsave)(&kjob_cancellers_lock);
	hash_del(&canceller->node);
	atomic_dec(&__kjob_nr_cancellers);
	hash_for_each_possible(kjob_cancellers, other, node, (unsigned long)job)
		if (other->job == job)
			return;
	/* If the bit is clear, a submitter may own job->state and be writing it non-atomically. */
	if (atomic_read(&job->state) & KJOB_CANCELLING)
		atomic_andnot(KJOB_CANCELLING, &job->state);
}

/**
 * __kjob_restore_cancelling - keep rejecting submits of a job that is being cancelled
 * @job: a job that has just been initialized, perhaps by its own callback
 */
void __kjob_restore_cancelling(struct kjob *job)
{
	struct kjob_canceller *canceller;

	guard(raw_spinlock_irqsave)(&kjob_cancellers_lock);
	hash_for_each_possible(kjob_cancellers, canceller, node, (unsigned long)job) {
		if (canceller->job == job) {
			canceller->reinitialized = true;
			atomic_or(KJOB_CANCELLING, &job->state);
		}
	}
}
EXPORT_SYMBOL_GPL(__kjob_restore_cancelling);

/* Set KJOB_CANCELLING, unless the job is being submitted. Returns its state. */
static enum kjob_state kjob_try_disable_submit(struct kjob_canceller *canceller)
{
	atomic_t *job_state = &canceller->job->state;
	int state = atomic_read(job_state);

	guard(raw_spinlock_irqsave)(&kjob_cancellers_lock);
	canceller->reinitialized = false;
	while ((kjob_get_state(state) == KJOB_IDLE || kjob_is_active(state)) &&
	       !atomic_try_cmpxchg(job_state, &state, state | KJOB_CANCELLING))
		;
	return kjob_get_state(state);
}

/*
 * Make submits of the job fail, after waiting for one in progress. Returns false if that
 * submit is blocked for a slot, in which case it is ordered after the cancel.
 */
static bool kjob_disable_submit(struct kjob_canceller *canceller)
{
	enum kjob_state state;

	while ((state = kjob_try_disable_submit(canceller)) == KJOB_SUBMITTING)
		usleep_range(10, 50);
	return state != KJOB_BLOCKED;
}

/* Whether a kjob_init() since kjob_disable_submit() may have allowed a submit. */
static bool kjob_was_reinitialized(struct kjob_canceller *canceller)
{
	guard(raw_spinlock_irqsave)(&kjob_cancellers_lock);
	return canceller->reinitialized || !(atomic_read(&canceller->job->state) & KJOB_CANCELLING);
}

/**
 * kjob_cancel_sync - cancel a job, and wait for its function and callback to return
 * @job: the job, which must stay alive during the call, as must its pool
 *
 * Meanwhile submits of the job fail with -EBUSY, so this also stops a job that
 * its callback resubmits, even after kjob_init(). It does not wait for a detached job
 * that has started.
 *
 * Context: Process context; may sleep.
 * Return: True if this call kept the job from starting.
 */
bool kjob_cancel_sync(struct kjob *job)
{
	struct kjob_canceller canceller = { .job = job };
	bool disabled, ended, cancelled = false;

	might_sleep();
	if (WARN_ON_ONCE(atomic_read(&job->state) & KJOB_EXCLUSIVE))
		return kjob_cancel(job);

	kjob_annotate_wait(job);
	kjob_add_canceller(&canceller);
	do {
		disabled = kjob_disable_submit(&canceller);
		/*
		 * Cancel only an active job, since a callback's kjob_init() may yet allow a
		 * submit; the loop then repeats. The acquire pairs with kjob_set_idle(), and
		 * orders later loads after the job's completion.
		 */
		if (kjob_is_active(atomic_read_acquire(&job->state))) {
			cancelled |= kjob_cancel_common(job, true, &ended);
			kjob_wait_unannotated(job, TASK_UNINTERRUPTIBLE);
		}
		/* The callback of an earlier run, in any pool, may have resubmitted the job. */
		kjob_wait_for_callback(job);
	} while (disabled && kjob_was_reinitialized(&canceller));
	kjob_remove_canceller(&canceller);
	return cancelled;
}
EXPORT_SYMBOL_GPL(kjob_cancel_sync);

/*
 * Whether @task has a signal pending that runs a handler or terminates it. Job control,
 * the freezers, ptrace and task work make signal_pending() true as well, but the thread
 * continues after those. Call under RCU.
 */
static bool kjob_has_interrupting_signal(struct task_struct *task)
{
	sigset_t pending;

	if (!task_sigpending(task))
		return false;
	for (int i = 0; i < _NSIG_WORDS; i++)
		/* A signal that this racy read misses is seen by the caller's next check. */
		pending.sig[i] = data_race(
			(task->pending.signal.sig[i] | task->signal->shared_pending.signal.sig[i]) &
			~task->blocked.sig[i]);
	for (int sig = 1; sig <= _NSIG; sig++) {
		__sighandler_t handler;

		if (!sigismember(&pending, sig))
			continue;
		/* A concurrent sigaction() may be ordered before or after this read. */
		handler = data_race(rcu_dereference(task->sighand)->action[sig - 1].sa.sa_handler);
		if (handler == SIG_DFL ? !sig_kernel_ignore(sig) && !sig_kernel_stop(sig) :
					 handler != SIG_IGN)
			return true;
	}
	return false;
}

/* @task is the thread that runs the job. */
static bool kjob_is_stop_requested(int state, struct task_struct *task)
{
	if (state & KJOB_STOP_REQUESTS)
		return true;
	if (!(state & KJOB_INLINE))
		return false;
	return state & KJOB_INTERRUPTIBLE ? kjob_has_interrupting_signal(task) :
					    fatal_signal_pending(task);
}

static bool kjob_is_fork_on_this_thread(const struct kjob *job)
{
	/*
	 * Only compared, never dereferenced: job->exec overlays job->node while the fork is
	 * queued.
	 */
	const struct kjob_exec *fork_exec = data_race(READ_ONCE(job->exec));

	for (struct kjob_exec *exec = kjob_get_current_exec(); exec; exec = exec->outer)
		if (exec == fork_exec)
			return true;
	return false;
}

/* Frames are on thread stacks, so only the fork's own thread may dereference them. */
static bool kjob_ancestor_should_stop(struct kjob *job)
{
	if (!kjob_is_fork_on_this_thread(job))
		return false;

	for (struct kjob_frame *frame = job->frame->parent; frame; frame = frame->parent)
		if (frame->job &&
		    kjob_is_stop_requested(atomic_read(&frame->job->state), frame->exec->task))
			return true;
	return false;
}

/**
 * kjob_should_stop - check whether a running job has a stop request
 * @job: the job
 *
 * A long-running job should check this periodically, and return an error if it is true.
 *
 * Context: Any context.
 * Return: True after kjob_cancel(), kjob_pool_shutdown_now() or a timeout, or if the job runs
 * in its submitter's thread and that thread has been killed. For a forked job, also true if
 * any of these applies to an ancestor.
 */
bool kjob_should_stop(struct kjob *job)
{
	struct kjob_queue *queue;
	int state;

	guard(rcu)();
	queue = kjob_get_active_queue(job, &state);
	if (kjob_is_stop_requested(state, current) ||
	    ((state & KJOB_FORKED) && kjob_ancestor_should_stop(job)))
		return true;
	/* A running detached job may have been resubmitted elsewhere. */
	if ((state & KJOB_DETACHED) && kjob_get_current_exec())
		return kjob_pool_is_stopping(kjob_get_current_exec()->pool);
	return queue && kjob_pool_is_stopping(queue->pool);
}
EXPORT_SYMBOL_GPL(kjob_should_stop);

/*
 * Delivering a stop request to the thread that runs a job
 *
 * TIF_NOTIFY_SIGNAL ends interruptible sleeps as a signal does. It is set only on behalf of a
 * thread's innermost exec, so a request never interrupts another job on the same stack.
 * exec->signalled tells the thread to recompute the flag before its next job.
 */

/* Whether @exec runs the fork @job. A fork that its joiner runs does not appear in exec->job. */
static bool kjob_is_fork_on(const struct kjob_exec *exec, const struct kjob *job)
{
	if (!kjob_is_fork(job))
		return false;
	/*
	 * Orders the load of job->exec after exec->joining. Pairs with the release that clears
	 * exec->joining in a join, after job->exec is stored.
	 */
	if (smp_load_acquire(&exec->joining) == job)
		return true;
	/*
	 * Only compared, never dereferenced: job->exec overlays job->node while the fork is
	 * queued.
	 */
	return data_race(READ_ONCE(job->exec)) == exec;
}

/* Whether @exec runs @job and @job has a stop request. If @job is NULL, whether it runs any job. */
static bool kjob_is_target(struct kjob_exec *exec, struct kjob *job)
{
	/*
	 * Orders the load of job->state after exec->job, so that the state is not from an
	 * earlier run. Pairs with the barrier in the claim.
	 */
	struct kjob *running = smp_load_acquire(&exec->job);

	if (!job)
		return running;
	return (running == job || READ_ONCE(exec->tree) == job || kjob_is_fork_on(exec, job)) &&
	       kjob_has_stop_request(job);
}

static bool kjob_signal_exec(struct kjob_exec *exec, void *job)
{
	if (exec->defer_depth || !kjob_is_target(exec, job))
		return false;
	if (exec->stop_work)
		queue_work(kjob_end_wq, exec->stop_work);
	if (exec->nr_nested)
		return false;

	WRITE_ONCE(exec->signalled, true);
	/*
	 * Orders the store of exec->signalled before the loads in kjob_is_target(). Pairs with
	 * the barrier in that thread's next claim or completion: either the change of
	 * exec->job is visible here, or that thread sees exec->signalled and clears the flag.
	 */
	smp_mb();
	if (kjob_is_target(exec, job)) {
		set_tsk_thread_flag(exec->task, TIF_NOTIFY_SIGNAL);
		wake_up_process(exec->task);
	}
	return false;
}

/*
 * Signal the exec that @job names: its inline exec, or else that of its worker. Returns false if
 * some other exec may be running @job or one of its forks.
 */
static bool kjob_signal_owner(struct kjob_queue *queue, struct kjob *job)
{
	unsigned int id = READ_ONCE(job->worker);
	struct kjob_worker *worker = xa_load(&queue->pool->workers, id);
	bool is_inline = atomic_read(&job->state) & KJOB_INLINE;
	struct kjob_exec *exec = NULL;

	guard(raw_spinlock_irqsave)(worker && !is_inline ? &worker->exec.queue->lock :
							   &queue->lock);
	if (is_inline)
		exec = kjob_get_inline_exec(queue, job);
	else if (worker)
		exec = &worker->exec;
	if (!exec || !kjob_is_target(exec, job))
		return id != KJOB_NO_WORKER && !kjob_is_fork(job);
	kjob_signal_exec(exec, job);
	/* A thief that missed the request has seen this store, which precedes the fork. */
	return !data_race(READ_ONCE(exec->frame)) || kjob_is_fork(job);
}

/*
 * After a failed claim, end the interruptible sleeps of @job. A walk of all execs is needed
 * only for stolen forks, for a job that a waiter runs, or just as a worker claims the job.
 */
static noinline void kjob_interrupt_job(struct kjob_queue *queue, struct kjob *job)
{
	/*
	 * Orders the stop request and the failed claim before the loads of exec->job. Pairs
	 * with the barrier in each claim, which follows the winner's store of exec->job.
	 */
	smp_mb();
	if (!kjob_signal_owner(queue, job) && kjob_has_stop_request(job))
		kjob_visit_execs(queue->pool, 0, kjob_signal_exec, job);
}

/* End the interruptible sleeps of every job of a stopping pool. May sleep. */
void kjob_interrupt_all_jobs(struct kjob_pool *pool)
{
	/* As in kjob_interrupt_job(), with pool->state as the stop request. */
	smp_mb();
	kjob_visit_execs(pool, KJOB_WALK_SLEEP, kjob_signal_exec, NULL);
}

/* Only for the thread of @exec, which keeps the jobs of its frames alive. */
static bool kjob_exec_should_stop(struct kjob_exec *exec)
{
	if (!exec->job)
		return false;
	if (kjob_pool_is_stopping(exec->pool) ||
	    (!kjob_is_detached_fn(exec->job) && kjob_has_stop_request(exec->job)))
		return true;
	for (struct kjob_frame *frame = exec->frame; frame; frame = frame->parent)
		if (kjob_has_stop_request(frame->job))
			return true;
	return kjob_has_stop_request(exec->tree);
}

/*
 * An inline run uses its caller's thread, where task work or kthread_stop() may also set the
 * flag. Task work that came with TIF_NOTIFY_RESUME, as the scheduler's does, needs no flag and
 * must not make a system call fail.
 */
static void kjob_clear_signal(void)
{
	clear_thread_flag(TIF_NOTIFY_SIGNAL);
	/*
	 * Orders the clear before the loads below. Pairs with task_work_add() and
	 * kthread_stop(), which store their condition and then set the flag.
	 */
	smp_mb__after_atomic();
	if ((current->flags & PF_KTHREAD) ?
		    kthread_should_stop() || task_work_pending(current) :
		    task_work_pending(current) && !test_thread_flag(TIF_NOTIFY_RESUME))
		set_thread_flag(TIF_NOTIFY_SIGNAL);
}

static void kjob_update_signal(struct kjob_exec *exec)
{
	bool stop = !exec->defer_depth && kjob_exec_should_stop(exec);

	lockdep_assert_held(&exec->queue->lock);
	if (stop && exec->stop_work)
		queue_work(kjob_end_wq, exec->stop_work);

	stop &= !exec->nr_nested;
	if (stop)
		set_thread_flag(TIF_NOTIFY_SIGNAL);
	else if (exec->signalled)
		kjob_clear_signal();
	/*
	 * Also set during a deferral, so that a worker calls kjob_reset_signal() if a job
	 * leaks one.
	 */
	WRITE_ONCE(exec->signalled, stop || exec->defer_depth);
}

/*
 * Recompute TIF_NOTIFY_SIGNAL for the calling thread from the jobs that @exec executes.
 * @nesting is 1 before an inline run nested in @exec, -1 after it, and otherwise 0.
 */
void kjob_sync_signal(struct kjob_exec *exec, int nesting)
{
	guard(raw_spinlock_irqsave)(&exec->queue->lock);
	exec->nr_nested += nesting;
	kjob_update_signal(exec);
}

/* kjob_sync_signal() between jobs, where it also ends a deferral that a job has leaked. */
void kjob_reset_signal(struct kjob_exec *exec)
{
	guard(raw_spinlock_irqsave)(&exec->queue->lock);
	exec->defer_depth = 0;
	kjob_update_signal(exec);
}

static void kjob_set_stop_work(struct work_struct *work)
{
	struct kjob_exec *exec = kjob_get_current_exec();

	guard(raw_spinlock_irqsave)(&exec->queue->lock);
	exec->stop_work = work;
}

/*
 * Until kjob_forward_stop_end(), a stop request for the calling job queues the on-stack @work,
 * which calls @stop. A job that runs other jobs inline cannot forward the request to them
 * itself.
 */
void kjob_forward_stop_begin(struct work_struct *work, work_func_t stop)
{
	if (!kjob_get_current_exec())
		return;
	INIT_WORK_ONSTACK(work, stop);
	kjob_set_stop_work(work);
}

void kjob_forward_stop_end(struct work_struct *work)
{
	if (!kjob_get_current_exec())
		return;
	kjob_set_stop_work(NULL);
	cancel_work_sync(work);
	destroy_work_on_stack(work);
}

static void kjob_adjust_defer_depth(int change)
{
	struct kjob_exec *exec = kjob_get_current_exec();

	if (!exec || (change < 0 && !exec->defer_depth))
		return;

	guard(raw_spinlock_irqsave)(&exec->queue->lock);
	exec->defer_depth += change;
	kjob_update_signal(exec);
}

/**
 * kjob_defer_stop_begin - keep stop requests from interrupting the calling job
 *
 * Until kjob_defer_stop_end(), or the end of the job, a stop request neither makes
 * signal_pending() true nor ends a sleep, even if it came before this call.
 * kjob_should_stop() still reports it. Use this around code that a signal would
 * harm, such as a network filesystem's I/O or the job's own cleanup. Calls nest, and
 * do nothing outside a job.
 *
 * Context: Process context.
 */
void kjob_defer_stop_begin(void)
{
	kjob_adjust_defer_depth(1);
}
EXPORT_SYMBOL_GPL(kjob_defer_stop_begin);

/**
 * kjob_defer_stop_end - end the deferral that kjob_defer_stop_begin() began
 *
 * After the outermost call, a deferred stop request takes effect.
 *
 * Context: Process context.
 */
void kjob_defer_stop_end(void)
{
	kjob_adjust_defer_depth(-1);
}
EXPORT_SYMBOL_GPL(kjob_defer_stop_end);
