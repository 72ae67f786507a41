// SPDX-License-Identifier: GPL-2.0-only
/*
 * A job's attributes, and the debug checks that report misuse of a job.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/debugobjects.h>
#include <linux/export.h>
#include <linux/rcupdate.h>
#include <linux/sched/task_stack.h>

#include "job.h"
#include "queue.h"

static_assert(IS_ENABLED(CONFIG_LOCKDEP) || sizeof(struct kjob) <= 64);

/**
 * kjob_set_priority - set the priority level at which a job is queued
 * @job: an idle job
 * @priority: the level, which applies until the job is initialized again
 *
 * Context: Any context.
 * Return: 0, -EBUSY if the job is pending, or -EINVAL for an unknown level.
 */
int kjob_set_priority(struct kjob *job, enum kjob_priority priority)
{
	int state = atomic_read(&job->state);

	if (priority >= KJOB_NR_PRIORITIES)
		return -EINVAL;

	do {
		if (kjob_get_state(state) != KJOB_IDLE)
			return -EBUSY;
	} while (!atomic_try_cmpxchg(&job->state, &state,
				     (state & ~KJOB_PRIORITY) |
					     FIELD_PREP(KJOB_PRIORITY, priority)));
	return 0;
}
EXPORT_SYMBOL_GPL(kjob_set_priority);

/**
 * kjob_outcome - get the outcome of a job's last submit
 * @job: the job
 *
 * The outcome distinguishes an error that kjob generated from the same errno returned by the
 * job's function.
 *
 * Context: Any context.
 * Return: The outcome, or %KJOB_PENDING if the job has not completed. A detached job that
 * started stays %KJOB_PENDING.
 */
enum kjob_outcome kjob_outcome(const struct kjob *job)
{
	/* Orders later loads of the job's results after the state. Pairs with kjob_set_idle(). */
	return FIELD_GET(KJOB_OUTCOME, atomic_read_acquire(&job->state));
}
EXPORT_SYMBOL_GPL(kjob_outcome);

/**
 * kjob_pool_of - get the pool that has accepted a job
 * @job: a job that is running, or a detached one whose function has yet to
 *	resubmit it
 *
 * Context: Any context.
 * Return: The pool.
 */
struct kjob_pool *kjob_pool_of(const struct kjob *job)
{
	return kjob_get_pool(job);
}
EXPORT_SYMBOL_GPL(kjob_pool_of);

/**
 * kjob_set_exclusive - declare that only one thread at a time submits a job
 * @job: an idle job that is detached or has a callback, and is not a task
 *
 * The caller must submit the job only when it is idle, and from one thread at a time. The job
 * then costs three atomic operations instead of four, or two if it is detached. It can be
 * flushed, and cancelled with kjob_cancel(), but it is a bug to wait for it, to fork it or to
 * call kjob_cancel_sync(). The setting applies until the job is initialized again.
 *
 * Context: Any context.
 * Return: 0, -EBUSY if the job is pending, or -EINVAL if it is a task, or is neither detached
 * nor has a callback.
 */
int kjob_set_exclusive(struct kjob *job)
{
	int state = atomic_read(&job->state);

	if (state & KJOB_BUSY)
		return -EBUSY;
	if ((state & KJOB_IS_TASK) || !(job->done || (state & KJOB_DETACHED)))
		return -EINVAL;
	atomic_set(&job->state, state | KJOB_EXCLUSIVE);
	return 0;
}
EXPORT_SYMBOL_GPL(kjob_set_exclusive);

/*
 * Misuse reports
 *
 * debugobjects tracks a job only while it is pending. Unlike a work item, an on-stack job
 * therefore needs no special calls, and no debug object refers to this module once its pools
 * are destroyed.
 *
 * The kernel rate-limits its own reports, to five per boot from debugobjects and one per
 * second from might_sleep(). The messages logged here still name the job beyond those limits.
 */

/* The symbol that identifies a job in reports. A promise has no function, only a callback. */
static __maybe_unused void *kjob_debug_hint(void *addr)
{
	const struct kjob *job = addr;

	return (void *)job->fn ?: (void *)job->done;
}

/* Always false on a kernel that keeps no preempt count. */
static __maybe_unused bool kjob_can_sleep(void)
{
	return preemptible() && !rcu_preempt_depth();
}

#ifdef CONFIG_DEBUG_ATOMIC_SLEEP
void kjob_assert_sleepable(const struct kjob *job)
{
	if (!kjob_can_sleep())
		pr_err_ratelimited("job %ps misused: sleeping submit in atomic context\n",
				   kjob_debug_hint((void *)job));
	might_sleep();
}
#endif

#ifdef CONFIG_DEBUG_OBJECTS
/* Remove a misused job from its pool if possible, so that the system survives the report. */
static bool kjob_debug_fixup(struct kjob *job, const char *misuse)
{
	int state = atomic_read(&job->state);
	bool intact = kjob_is_active(state);

	pr_err("job %ps misused: %s while pending\n", kjob_debug_hint(job), misuse);
	/* The job's user has released it, so the callback could cause a double free. */
	WRITE_ONCE(job->done, NULL);
	if (intact && !(state & KJOB_EXCLUSIVE) && kjob_can_sleep())
		kjob_cancel_sync(job);
	else if (intact)
		kjob_cancel(job);

	/* Stop tracking the job, or debug_check_no_obj_freed() would loop on it indefinitely. */
	if (!intact || kjob_is_active(atomic_read(&job->state)))
		kjob_debug_deactivate(job);
	return true;
}

static bool kjob_fixup_free(void *job, enum debug_obj_state state)
{
	return kjob_debug_fixup(job, "freed");
}

static bool kjob_fixup_destroy(void *job, enum debug_obj_state state)
{
	return kjob_debug_fixup(job, "initialised");
}

/* Makes debug_object_activate() accept a job without a prior debug_object_init(). */
static bool kjob_debug_is_static(void *job)
{
	return true;
}

static const struct debug_obj_descr kjob_debug_descr = {
	.name = "kjob",
	.debug_hint = kjob_debug_hint,
	.is_static_object = kjob_debug_is_static,
	.fixup_destroy = kjob_fixup_destroy,
	.fixup_free = kjob_fixup_free,
};

/**
 * __kjob_debug_init - report a pending job that is about to be initialized
 * @job: the job, whose memory may be uninitialized
 */
void __kjob_debug_init(struct kjob *job)
{
	/* Unlike debug_object_init(), this leaves no debug object behind for an idle job. */
	debug_object_destroy(job, &kjob_debug_descr);
}
EXPORT_SYMBOL_GPL(__kjob_debug_init);

void kjob_debug_activate(struct kjob *job)
{
	if (object_is_on_stack(job))
		debug_object_init_on_stack(job, &kjob_debug_descr);
	debug_object_activate(job, &kjob_debug_descr);
}

void kjob_debug_deactivate(struct kjob *job)
{
	debug_object_deactivate(job, &kjob_debug_descr);
	debug_object_free(job, &kjob_debug_descr);
}
#endif /* CONFIG_DEBUG_OBJECTS */
