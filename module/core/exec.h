/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Execution state, and the steps that run and complete a claimed job.
 *
 * A struct kjob_exec ("exec") records which job and fork frame one thread is running for a
 * pool. A worker has one for its lifetime. Any other thread that runs a job's function
 * registers an external exec, on its stack. Each exec is on a queue->execs list, which
 * shutdown and monitoring walk.
 *
 * Every job completes through kjob_complete_job(), which needs no exec. The caller then calls
 * kjob_count_finished(), unless the job is a fork.
 */
#ifndef KJOB_CORE_EXEC_H
#define KJOB_CORE_EXEC_H

#include <linux/preempt.h>
#include <linux/sched/task_stack.h>

#include "admission.h"
#include "callback.h"
#include "flush.h"
#include "queue.h"
#include "wait.h"

/*
 * The value of exec->job for a running detached job, which may have been freed. No job has an
 * odd address, and this address still lies within @fn, so %ps prints the function's name.
 */
static inline struct kjob *kjob_encode_detached_fn(kjob_fn fn)
{
	return (struct kjob *)((unsigned long)fn | 1);
}

static inline bool kjob_is_detached_fn(const struct kjob *job)
{
	return (unsigned long)job & 1;
}

/* One running job of a fork tree. Owned by the thread that runs the job. */
struct kjob_frame {
	struct kjob *job; /* NULL if detached */
	struct kjob_frame *parent;
	struct kjob_frame *root;
	struct kjob_exec *exec;
	unsigned int base; /* deque->top when the job started */
	int unjoined; /* forks made, minus those that completed on @exec */
	atomic_t nr_remote_children; /* decremented as forks complete on other execs */
};

/* Nesting counts that a job must leave unchanged. */
struct kjob_depths {
	int preempt_count;
	int rcu_depth;
	int lock_depth;
};

/* Other threads compare @job, @tree and @joining with known jobs, but never dereference them. */
struct kjob_exec {
	struct kjob *job; /* being claimed, or running */
	struct kjob_pool *pool;
	struct kjob_queue *queue; /* @node is on queue->execs */
	struct task_struct *task;
	struct list_head node;
	struct kjob_exec *outer; /* the exec in which this inline run is nested */
	unsigned int task_flags; /* task->flags at kjob_exec_enter() */
	struct kjob_depths depths; /* at kjob_exec_enter() */
	unsigned long since; /* A: jiffies when @noted was first seen */
	struct kjob *tree; /* the root of the fork tree, if @job is a stolen fork */
	struct kjob *joining; /* a fork that kjob_join() is claiming */
	struct kjob_frame *frame; /* the innermost frame, once a job forks */
	struct work_struct *stop_work; /* Q: see kjob_forward_stop_begin() */
	const struct kjob *name_source; /* from kjob_name_as() */
	unsigned int nr_nested; /* Q: inline runs nested directly in this exec */
	unsigned int defer_depth; /* Q: see kjob_defer_stop_begin() */
	unsigned int noted; /* A: the last progress seen; see kjob_record_progress() */
	bool is_worker;
	bool signalled; /* Q: TIF_NOTIFY_SIGNAL may be set */
	struct kjob_frame root;
	void (*join_forks)(struct kjob_exec *exec);
};

typedef bool (*kjob_exec_visitor)(struct kjob_exec *exec, void *data);

bool kjob_exec_enter(struct kjob_exec *exec);
bool kjob_enter_external(struct kjob_exec *external, struct kjob_queue *queue, struct kjob *job);
void kjob_exec_leave(struct kjob_exec *exec);
bool kjob_visit_execs(struct kjob_pool *pool, enum kjob_walk_flags flags, kjob_exec_visitor visit,
		      void *data);
struct kjob_exec *kjob_get_current_exec(void);
bool kjob_thread_executes(const struct kjob_exec *innermost, const void *target);

/* Returns the exec of @job if it is an inline run on @queue, which cannot leave under the lock. */
static inline struct kjob_exec *kjob_get_inline_exec(struct kjob_queue *queue, struct kjob *job)
{
	struct kjob_exec *exec = NULL;
	int state;

	lockdep_assert_held(&queue->lock);
	if (kjob_get_active_queue(job, &state) == queue && (state & KJOB_INLINE))
		/* Orders this before the second check: a run on another queue may overwrite it. */
		exec = data_race(smp_load_acquire(&job->exec));
	return kjob_get_active_queue(job, &state) == queue && (state & KJOB_INLINE) ? exec : NULL;
}

/* Whether this thread is inside the function of a job of @pool, or is one of its workers. */
static inline bool kjob_is_called_from_pool(struct kjob_pool *pool)
{
	return kjob_thread_executes(kjob_get_current_exec(), pool);
}

/*
 * Running and completing a claimed job. These are inline for the worker's loop.
 */

/* Bytes of stack guaranteed to a job that runs nested in another. */
#define KJOB_STACK_RESERVE (THREAD_SIZE * 3 / 8)

enum kjob_outcome kjob_classify_error(struct kjob_pool *pool, struct kjob *job, kjob_fn fn,
				      long result);
void kjob_report_unobserved(struct kjob_pool *pool, kjob_fn fn, long result);
void kjob_report_leak(struct kjob_pool *pool, kjob_fn fn, struct kjob_depths before);
void kjob_restore_thread(struct kjob_exec *exec, kjob_fn fn);
bool kjob_abort_claimed(struct kjob_pool *pool, struct kjob *job, struct kjob_status status,
			bool may_sleep);
bool kjob_run_any(struct kjob_exec *exec, struct kjob *job, int state);
bool kjob_run_external(struct kjob_queue *queue, struct kjob *job, unsigned int flags);
void kjob_count_finished(struct kjob_pool *pool, int state, long n);

static __always_inline bool kjob_is_stack_low(void)
{
	return current_stack_pointer - (unsigned long)task_stack_page(current) < KJOB_STACK_RESERVE;
}

/* Inside ->submit_bio(), a new bio is only queued, so a job that waited for one would hang. */
static inline bool kjob_can_run_inline(void)
{
	return !current->bio_list && !kjob_is_stack_low();
}

static __always_inline struct kjob_depths kjob_get_depths(void)
{
	return (struct kjob_depths){
		.preempt_count = preempt_count(),
		.rcu_depth = rcu_preempt_depth(),
		.lock_depth = lockdep_depth(current),
	};
}

static __always_inline bool kjob_depths_differ(struct kjob_depths before)
{
	struct kjob_depths after = kjob_get_depths();

	return (after.preempt_count ^ before.preempt_count) | (after.rcu_depth ^ before.rcu_depth) |
	       (after.lock_depth ^ before.lock_depth);
}

static __always_inline void kjob_check_depths(struct kjob_pool *pool, kjob_fn fn,
					      struct kjob_depths before)
{
	if (unlikely(kjob_depths_differ(before)))
		kjob_report_leak(pool, fn, before);
}

/*
 * Call after @fn, the outermost function on @exec. A joined fork's changes count as its
 * parent's.
 */
static __always_inline void kjob_check_thread(struct kjob_exec *exec, kjob_fn fn)
{
	if (unlikely(current->flags != exec->task_flags) ||
	    unlikely(read_thread_flags() & _TIF_SIGPENDING))
		kjob_restore_thread(exec, fn);
}

/*
 * Call an accepted job's function. Its forks share its slot, so they are joined before
 * returning.
 */
static __always_inline long kjob_invoke_fn(struct kjob_exec *exec, struct kjob *job, kjob_fn fn)
{
	int lock_depth = lockdep_depth(current);
	struct kjob_depths before;
	long result;

	if (trace_kjob_start_enabled())
		kjob_trace_start(exec->pool, job, fn);
	result = fn(job);
	/* Only the lockdep depth varies between an exec's jobs, so the others need no register. */
	before = exec->depths;
	before.lock_depth = lock_depth;
	kjob_check_depths(exec->pool, fn, before);
	if (unlikely(exec->frame))
		exec->join_forks(exec);
	kjob_check_thread(exec, fn);
	return result;
}

/*
 * Make @job idle, with @bits in its state, and wake its waiters. Fails if the job has a bit of
 * @veto. Success is a full barrier. It orders the job's stores, including job->result, before
 * the state, and pairs with the acquires in kjob_read_for_submit() and kjob_wait_common().
 */
static __always_inline bool kjob_try_set_idle(struct kjob *job, unsigned int bits,
					      unsigned int veto)
{
	int state = atomic_read(&job->state);

	while (likely(!(state & (KJOB_WAITERS | KJOB_SEARCHED | veto))))
		if (likely(atomic_try_cmpxchg(&job->state, &state, (state & KJOB_STICKY) | bits)))
			return true;
	return kjob_set_idle_and_wake(job, bits, veto);
}

static __always_inline void kjob_set_idle(struct kjob *job, unsigned int bits)
{
	kjob_try_set_idle(job, bits, 0);
}

/* Count the outcome of a job, and release its slot unless @state has KJOB_NO_SLOT. */
static __always_inline void kjob_count_outcome(struct kjob_pool *pool, const struct kjob *job,
					       int state, struct kjob_status status)
{
	struct kjob_cpu __percpu *cpu = pool->cpu;

	if (trace_kjob_end_enabled())
		kjob_trace_end(pool, job, status.result, status.outcome);
	kjob_add_count(&cpu->count.outcomes[status.outcome], 1);
	if (likely(!(state & KJOB_NO_SLOT)))
		this_cpu_inc(cpu->released);
}

/*
 * Complete a claimed job: release its slot, publish its result, and call its callback. @set_idle
 * is kjob_set_idle(), or a class's function that calls it. @job may have been freed on return.
 */
static __always_inline void kjob_complete_job(struct kjob_pool *pool, struct kjob *job, int state,
					      struct kjob_status status,
					      void (*set_idle)(struct kjob *job, unsigned int bits))
{
	bool has_slot = !(state & (KJOB_FORKED | KJOB_NO_SLOT));
	kjob_done_fn done = job->done;
	unsigned int bits = FIELD_PREP(KJOB_OUTCOME, status.outcome);
	struct kjob **record;

	if (!(state & KJOB_FORKED))
		kjob_count_outcome(pool, job, state, status);
	WRITE_ONCE(job->result, status.result);
	kjob_debug_deactivate(job);
	if (!done) {
		if (has_slot) {
			/* A waiter may submit at once. Pairs with kjob_confirm_full(). */
			smp_mb();
			kjob_clear_full(pool);
		}
		set_idle(job, bits);
		return;
	}

	record = kjob_begin_callback(job);
	/* First for a poller of kjob_outcome(), and again after the barrier in @set_idle. */
	if (has_slot)
		kjob_clear_full(pool);
	set_idle(job, bits);
	if (has_slot)
		kjob_clear_full(pool);
	done(job, status.result);
	kjob_end_callback(record);
}

/* Count @n jobs with the flush color of @state as finished. Their callbacks have returned. */
static __always_inline void __kjob_count_finished(struct kjob_pool *pool, int state, long n)
{
	unsigned int color = FIELD_GET(KJOB_COLOR, state);

	/* From the addition on, only RCU keeps the pool allocated. */
	guard(preempt)();
	/*
	 * A full barrier. Orders the stores of cpu->released, cpu->finished and the callback
	 * records before the loads below. Pairs with the barriers in kjob_confirm_full(),
	 * kjob_wait_for_admission(), kjob_is_color_drained() and kjob_wait_for_callback().
	 */
	atomic_long_add_return(n, &this_cpu_ptr(pool->cpu)->finished[color]);
	/* A detached job releases its slot after its function. */
	if (!(state & KJOB_NO_SLOT))
		kjob_clear_full(pool);
	kjob_maybe_wake_callback_waiters();
	kjob_maybe_admit_blocked(pool);
	if (unlikely(color != kjob_get_flush_color(pool)))
		kjob_flush_notify(pool, color);
	kjob_check_drained(pool);
}

/*
 * Complete a claimed job without running it, with @flags added to its state. Returns false if
 * its class defers the completion.
 */
static __always_inline bool __kjob_abort_claimed(struct kjob_pool *pool, struct kjob *job,
						 unsigned int flags, struct kjob_status status,
						 bool may_sleep)
{
	int state = atomic_read(&job->state) | flags;

	if (state & (KJOB_IS_TASK | KJOB_FORKED)) {
		kjob_update_state(job, 0, flags);
		if (!job->class->abort(job, status, may_sleep))
			return state & KJOB_FORKED;
	} else {
		/* Report only a discard: the caller of a cancel or shutdown knows the result. */
		if ((state & KJOB_DETACHED) && !job->done && status.outcome == KJOB_DISCARDED)
			kjob_report_unobserved(pool, job->fn, status.result);
		kjob_complete_job(pool, job, state & KJOB_NO_SLOT, status, kjob_set_idle);
	}
	__kjob_count_finished(pool, state, 1);
	return true;
}

/* A detached job becomes idle just before its function starts. */
static __always_inline void kjob_detach_job(struct kjob_exec *exec, struct kjob *job, int state)
{
	unsigned int bits = state & (KJOB_INLINE | KJOB_INTERRUPTIBLE);

	WRITE_ONCE(exec->job, kjob_encode_detached_fn(job->fn));
	WRITE_ONCE(job->result, 0);
	kjob_debug_deactivate(job);
	if (state & KJOB_EXCLUSIVE)
		/* Pairs with kjob_read_for_submit(). No other thread writes job->state. */
		atomic_set_release(&job->state, (state & KJOB_STICKY) | bits);
	else
		kjob_set_idle(job, bits);
}

static __always_inline void kjob_end_plain(struct kjob_exec *exec, struct kjob_pool *pool,
					   struct kjob *job, int state, struct kjob_status status)
{
	WRITE_ONCE(exec->job, NULL);
	if (state & KJOB_DETACHED)
		kjob_count_outcome(pool, job, state, status);
	else
		kjob_complete_job(pool, job, state & KJOB_NO_SLOT, status, kjob_set_idle);
}

/* Run and complete a plain job. */
static __always_inline void kjob_run_plain(struct kjob_exec *exec, struct kjob_pool *pool,
					   struct kjob *job, int state)
{
	bool detached = state & KJOB_DETACHED;
	kjob_fn fn = job->fn;
	long result;

	if (detached)
		kjob_detach_job(exec, job, state);
	result = kjob_invoke_fn(exec, job, fn);
	if (likely(result >= 0))
		kjob_end_plain(exec, pool, job, state,
			       (struct kjob_status){ result, KJOB_SUCCEEDED });
	else
		kjob_end_plain(exec, pool, job, state,
			       (struct kjob_status){
				       result, kjob_classify_error(pool, detached ? NULL : job, fn,
								   result) });
}

#endif /* KJOB_CORE_EXEC_H */
