// SPDX-License-Identifier: GPL-2.0-only
/*
 * Execution state (see exec.h): registering and finding execs, and running or completing jobs
 * outside the worker's fast path.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/debug_locks.h>
#include <linux/ratelimit.h>
#include <linux/sched/signal.h>

#include "cancel.h"
#include "exec.h"
#include "park.h"
#include "worker.h"

/* On the stack of a thread's outermost inline run. */
struct kjob_inline_thread {
	struct preempt_notifier notifier;
	struct kjob_exec *innermost;
};

/* Non-NULL while this CPU's current thread is inside an inline run. */
static DEFINE_PER_CPU(struct kjob_inline_thread *, kjob_inline_thread);

/*
 * Add @exec to its queue's list. Returns true if the pool is running, in which case it cannot
 * terminate before kjob_exec_leave().
 */
bool kjob_exec_enter(struct kjob_exec *exec)
{
	struct kjob_queue *queue = exec->queue;

	exec->task = current;
	exec->task_flags = current->flags;
	exec->depths = kjob_get_depths();
	exec->since = jiffies;

	guard(raw_spinlock_irqsave)(&queue->lock);
	kjob_link_tail(&exec->node, &queue->execs.head);
	WRITE_ONCE(queue->nr_external, queue->nr_external + !exec->is_worker);
	return kjob_pool_is_running(queue->pool);
}

/* Either kjob_interrupt_job() finds @job in @external, or the caller sees its stop request. */
bool kjob_enter_external(struct kjob_exec *external, struct kjob_queue *queue, struct kjob *job)
{
	/* Not memset(), which the compiler turns into a slow string instruction. */
	external->tree = NULL;
	external->joining = NULL;
	external->frame = NULL;
	external->stop_work = NULL;
	external->name_source = NULL;
	external->nr_nested = 0;
	external->defer_depth = 0;
	external->noted = 0;
	external->is_worker = false;
	external->signalled = false;
	external->pool = queue->pool;
	external->job = job;
	external->queue = queue;
	return kjob_exec_enter(external);
}

void kjob_exec_leave(struct kjob_exec *exec)
{
	struct kjob_queue *queue = exec->queue;

	guard(preempt)();
	scoped_guard(raw_spinlock_irqsave, &queue->lock) {
		kjob_list_del(&queue->execs, &exec->node);
		WRITE_ONCE(queue->nr_external, queue->nr_external - !exec->is_worker);
	}
	kjob_check_drained(queue->pool);
}

struct kjob_exec_walk {
	kjob_exec_visitor visit;
	void *data;
};

static enum kjob_walk_step kjob_visit_exec(struct list_head *node, void *data)
{
	struct kjob_exec_walk *walk = data;

	return walk->visit(list_entry(node, struct kjob_exec, node), walk->data) ? KJOB_WALK_STOP :
										   KJOB_WALK_NEXT;
}

/* Call @visit for each exec of @pool, under its queue->lock, until it returns true. */
bool kjob_visit_execs(struct kjob_pool *pool, enum kjob_walk_flags flags, kjob_exec_visitor visit,
		      void *data)
{
	struct kjob_exec_walk walk = { visit, data };
	struct kjob_queue *queue;

	kjob_for_each_queue(queue, pool)
		if (kjob_list_walk(&queue->execs, NULL, &queue->lock, flags | KJOB_WALK_REVERSE,
				   kjob_visit_exec, &walk))
			return true;
	return false;
}

/* Returns the exec of the innermost job that the calling thread executes, or NULL. */
struct kjob_exec *kjob_get_current_exec(void)
{
	struct kjob_inline_thread *thread = in_task() ? this_cpu_read(kjob_inline_thread) : NULL;
	struct kjob_worker *worker = kjob_get_current_worker();

	if (thread)
		return thread->innermost;
	return worker ? &worker->exec : NULL;
}

static void kjob_inline_sched_in(struct preempt_notifier *notifier, int cpu)
{
	__this_cpu_write(kjob_inline_thread,
			 container_of(notifier, struct kjob_inline_thread, notifier));
}

static void kjob_inline_sched_out(struct preempt_notifier *notifier, struct task_struct *next)
{
	__this_cpu_write(kjob_inline_thread, NULL);
}

/* Make @external the current exec. @thread must remain valid until kjob_pop_exec(). */
static void kjob_push_exec(struct kjob_inline_thread *thread, struct kjob_exec *external)
{
	static struct preempt_ops ops = {
		.sched_in = kjob_inline_sched_in,
		.sched_out = kjob_inline_sched_out,
	};

	guard(preempt)();
	external->outer = kjob_get_current_exec();
	if (!__this_cpu_read(kjob_inline_thread)) {
		preempt_notifier_init(&thread->notifier, &ops);
		preempt_notifier_register(&thread->notifier);
		__this_cpu_write(kjob_inline_thread, thread);
	}
	__this_cpu_read(kjob_inline_thread)->innermost = external;
}

static void kjob_pop_exec(struct kjob_exec *external)
{
	struct kjob_inline_thread *thread;

	guard(preempt)();
	thread = __this_cpu_read(kjob_inline_thread);
	thread->innermost = external->outer;
	if (!external->outer || external->outer->is_worker) {
		preempt_notifier_unregister(&thread->notifier);
		__this_cpu_write(kjob_inline_thread, NULL);
	}
}

/*
 * Whether the thread of @innermost is inside @target, which therefore cannot finish until that
 * thread's current function returns. @target is a job, a frame or a pool. The thread must be
 * the caller, or be held in a registered wait by kjob_waits_mutex.
 */
bool kjob_thread_executes(const struct kjob_exec *innermost, const void *target)
{
	for (const struct kjob_exec *exec = innermost; exec; exec = exec->outer) {
		if (exec->job == target || exec->pool == target)
			return true;
		for (const struct kjob_frame *frame = exec->frame; frame; frame = frame->parent)
			if (frame == target || frame->job == target)
				return true;
	}
	return false;
}

/*
 * Running and completing jobs outside the worker's fast path
 */

#define KJOB_MEMALLOC_FLAGS (PF_MEMALLOC | PF_MEMALLOC_NOIO | PF_MEMALLOC_NOFS | PF_MEMALLOC_PIN)

void kjob_report_unobserved(struct kjob_pool *pool, kjob_fn fn, long result)
{
	kjob_add_count(&pool->cpu->count.unobserved, 1);
	pr_warn_ratelimited("%s: job %ps failed unobserved with %pe\n", pool->name, fn,
			    ERR_PTR(result));
}

/* Returns the outcome of a function that returned an error. @job is NULL if detached. */
enum kjob_outcome kjob_classify_error(struct kjob_pool *pool, struct kjob *job, kjob_fn fn,
				      long result)
{
	if (job ? kjob_should_stop(job) : kjob_pool_is_stopping(pool))
		return KJOB_INTERRUPTED;
	if (!job)
		kjob_report_unobserved(pool, fn, result);
	return KJOB_FAILED;
}

void kjob_report_leak(struct kjob_pool *pool, kjob_fn fn, struct kjob_depths before)
{
	static DEFINE_RATELIMIT_STATE(limit, DEFAULT_RATELIMIT_INTERVAL, DEFAULT_RATELIMIT_BURST);
	struct kjob_depths after = kjob_get_depths();

	kjob_add_count(&pool->cpu->count.leaks, 1);
	if (__ratelimit(&limit)) {
		pr_err("%s: job %ps leaked preempt count %+d, RCU depth %+d, locks %+d\n",
		       pool->name, fn, after.preempt_count - before.preempt_count,
		       after.rcu_depth - before.rcu_depth, after.lock_depth - before.lock_depth);
		debug_show_held_locks(current);
	}

	for (; after.rcu_depth > before.rcu_depth; after.rcu_depth--) {
		__acquire(RCU);
		rcu_read_unlock();
	}
	preempt_count_set(before.preempt_count);
	local_irq_enable();
}

/* Undo the memalloc flags and the TIF_SIGPENDING that @fn has left on the calling thread. */
void kjob_restore_thread(struct kjob_exec *exec, kjob_fn fn)
{
	unsigned int leaked = (current->flags ^ exec->task_flags) & KJOB_MEMALLOC_FLAGS;

	if (leaked) {
		kjob_add_count(&exec->pool->cpu->count.leaks, 1);
		pr_err_ratelimited("%s: job %ps leaked memalloc flags %#x\n", exec->pool->name, fn,
				   leaked);
		kjob_update_task_flags(KJOB_MEMALLOC_FLAGS, exec->task_flags);
	}
	/* A job may change the other flags permanently. */
	exec->task_flags = current->flags;

	/* restart_syscall() sets TIF_SIGPENDING, and only a return to userspace clears it. */
	if ((current->flags & PF_KTHREAD) && test_thread_flag(TIF_SIGPENDING)) {
		guard(spinlock_irq)(&unrcu_pointer(current->sighand)->siglock);
		recalc_sigpending();
	}
}

void kjob_count_finished(struct kjob_pool *pool, int state, long n)
{
	__kjob_count_finished(pool, state, n);
}

bool kjob_abort_claimed(struct kjob_pool *pool, struct kjob *job, struct kjob_status status,
			bool may_sleep)
{
	return __kjob_abort_claimed(pool, job, 0, status, may_sleep);
}

/* Run a claimed job, plain or class. Returns true if the caller must count it as finished. */
bool kjob_run_any(struct kjob_exec *exec, struct kjob *job, int state)
{
	if (state & (KJOB_IS_TASK | KJOB_FORKED))
		return job->class->run(exec, job);
	kjob_run_plain(exec, exec->pool, job, state);
	return true;
}

static void kjob_run_inline(struct kjob_exec *external, struct kjob *job)
{
	struct kjob_inline_thread thread __uninitialized;
	struct kjob_pool *pool = external->pool;
	int state = atomic_read(&job->state);

	/* The statistics do not count forks. */
	if (!(state & KJOB_FORKED))
		kjob_add_count(&pool->cpu->count.inline_runs, 1);
	kjob_push_exec(&thread, external);
	/* A stop request for the outer job must not interrupt @job. */
	if (external->outer)
		kjob_sync_signal(external->outer, 1);
	if (unlikely(READ_ONCE(external->signalled) || kjob_pool_is_stopping(pool) ||
		     (state & KJOB_STOP_REQUESTS)))
		kjob_sync_signal(external, 0);

	if (kjob_run_any(external, job, state))
		__kjob_count_finished(pool, state, 1);

	/* Completing or parking @job was the barrier that pairs with kjob_signal_exec(). */
	if (unlikely(READ_ONCE(external->signalled)))
		kjob_reset_signal(external);
	if (external->outer)
		kjob_sync_signal(external->outer, -1);
	kjob_pop_exec(external);
}

/*
 * Run @job on the calling thread, outside a worker's loop, with @flags added to its state. With
 * KJOB_NO_SLOT the caller is submitting the job, which this function accepts, or returns false
 * if the pool is shut down. Otherwise the caller has claimed it.
 */
noinline __flatten bool kjob_run_external(struct kjob_queue *queue, struct kjob *job,
					  unsigned int flags)
{
	struct kjob_exec external __uninitialized;
	bool allowed = kjob_enter_external(&external, queue, job) || !(flags & KJOB_NO_SLOT);

	if (allowed) {
		if (flags & KJOB_INLINE)
			WRITE_ONCE(job->exec, &external);
		if (!(flags & KJOB_NO_SLOT)) {
			kjob_update_state(job, KJOB_SAMPLED, flags);
		} else {
			kjob_accept_job(queue, job, kjob_count_begun(queue->pool, 1) | flags,
					kjob_is_task(job));
			if (kjob_is_task(job))
				job->class->prepare(job);
		}
		kjob_run_inline(&external, job);
	}
	kjob_exec_leave(&external);
	if (unlikely(need_resched()))
		cond_resched();
	return allowed;
}
