// SPDX-License-Identifier: GPL-2.0-only
/*
 * Re-armable jobs, which run each time they are kicked.
 *
 * A kick calls kjob_unpark(). If the job is not parked, the core records the kick, which
 * coalesces kicks and causes one more run after the current one. The timer lock protects
 * rearmable->armed, and so keeps the job and its pool alive during a kick.
 */
#include <linux/export.h>

#include "../task/task.h"
#include "../task/timer.h"
#include "../task/wait_edges.h"

static void kjob_set_armed(struct kjob_task *task, bool armed)
{
	guard(raw_spinlock_irqsave)(kjob_get_timer_lock(task));
	container_of(task, struct kjob_rearmable, task)->armed = armed;
	kjob_timer_set(task, 0, 0);
}

static void kjob_rearmable_launch(struct kjob *job)
{
	struct kjob_task *task = to_kjob_task(job);

	kjob_task_prepare(job);
	kjob_set_task_state(task, KJOB_TASK_READY);
	kjob_update_traits(job, 0, KJOB_NO_EVICT | KJOB_DROP_ON_SHUTDOWN | KJOB_FLUSH_EXEMPT);
	kjob_set_armed(task, true);
	kjob_task_continue(task, KJOB_STEP_PARK, false);
}

static void kjob_rearmable_begin_run(struct kjob_task *task)
{
	/* This run sees the stores made before each kick that coalesces into it. */
	kjob_clear_resumed(&task->job);
	WRITE_ONCE(task->attempts, 0);
	/* Each run is traced as a separate job, to match kjob_rearmable_finish_run(). */
	trace_kjob_submit(kjob_pool_of(&task->job), &task->job);
}

static enum kjob_step kjob_rearmable_finish_run(struct kjob_task *task, struct kjob_status *status)
{
	kjob_count_run(&task->job, *status);
	if (status->outcome == KJOB_FAILED)
		kjob_report_unobserved(kjob_get_pool(&task->job), task->entry_fn, status->result);
	return KJOB_STEP_PARK;
}

static void kjob_rearmable_on_complete(struct kjob_task *task)
{
	kjob_set_armed(task, false);
}

static const struct kjob_task_class kjob_rearmable_class = {
	.class = { KJOB_TASK_METHODS, .run = kjob_task_run, .submit = kjob_submit_slow,
		   .launch = kjob_rearmable_launch },
	.begin_run = kjob_rearmable_begin_run,
	.finish_run = kjob_rearmable_finish_run,
	.on_complete = kjob_rearmable_on_complete,
};

/**
 * __kjob_rearmable_init - the part of kjob_rearmable_init() that is not inline
 * @task: the task of a &struct kjob_rearmable, whose job has just been initialized
 */
void __kjob_rearmable_init(struct kjob_task *task)
{
	__kjob_task_init(task);
	task->job.class = &kjob_rearmable_class.class;
	task->timer_cpu = raw_smp_processor_id();
	container_of(task, struct kjob_rearmable, task)->armed = false;
}
EXPORT_SYMBOL_GPL(__kjob_rearmable_init);

/**
 * kjob_kick_in - run a re-armable job after a delay
 * @rearmable: the job
 * @delay: in nanoseconds; replaces the unexpired delay of an earlier kick
 *
 * Kicks before a run starts coalesce into that run. A kick during a run causes one more
 * run. Before the job's submit, after its end and after shutdown, this does nothing.
 *
 * Context: Any context but NMI.
 */
void kjob_kick_in(struct kjob_rearmable *rearmable, ktime_t delay)
{
	struct kjob_task *task = &rearmable->task;

	scoped_guard(raw_spinlock_irqsave, kjob_get_timer_lock(task)) {
		if (!rearmable->armed)
			return;
		kjob_timer_set(task, delay > 0 ? kjob_get_expiry(delay) : 0, delay);
		if (delay > 0 || !kjob_unpark(&task->job))
			return;
	}
	kjob_task_continue(task, KJOB_STEP_RUN, false);
}
EXPORT_SYMBOL_GPL(kjob_kick_in);

/**
 * kjob_kick - run a re-armable job now
 * @rearmable: the job
 *
 * This is kjob_kick_in() with no delay.
 *
 * Context: Any context but NMI.
 */
void kjob_kick(struct kjob_rearmable *rearmable)
{
	kjob_kick_in(rearmable, 0);
}
EXPORT_SYMBOL_GPL(kjob_kick);
