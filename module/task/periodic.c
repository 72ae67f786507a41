// SPDX-License-Identifier: GPL-2.0-only
/*
 * Periodic tasks, with a fixed rate or a fixed delay.
 */
#include <linux/export.h>
#include <linux/math64.h>

#include "task.h"
#include "wait_edges.h"

static struct kjob_periodic *to_periodic(struct kjob_task *task)
{
	return container_of(task, struct kjob_periodic, task);
}

static void kjob_periodic_launch(struct kjob *job)
{
	struct kjob_task *task = to_kjob_task(job);
	struct kjob_periodic *periodic = to_periodic(task);

	kjob_task_prepare(job);
	WRITE_ONCE(periodic->runs, 0);
	WRITE_ONCE(periodic->failed_runs, 0);
	WRITE_ONCE(periodic->missed, 0);
	periodic->due = 0;
	periodic->in_run = false;
	kjob_update_traits(
		job, 0, KJOB_NO_EVICT | (task->flags & KJOB_TASK_DELAYED ? KJOB_FLUSH_EXEMPT : 0));
	kjob_task_continue(task, KJOB_STEP_ADVANCE, false);
}

static void kjob_periodic_begin_run(struct kjob_task *task)
{
	struct kjob_periodic *periodic = to_periodic(task);

	if (periodic->in_run)
		return;
	periodic->in_run = true;
	periodic->due = periodic->due ?: ktime_get();
	WRITE_ONCE(task->attempts, 0);
}

static void kjob_count_failure(struct kjob_periodic *periodic, const struct kjob_status *status)
{
	struct kjob *job = &periodic->task.job;

	WRITE_ONCE(periodic->failed_runs, periodic->failed_runs + 1);
	periodic->error = status->result;
	periodic->error_outcome = status->outcome;
	if (periodic->failed)
		periodic->failed(job, status->result);
	else
		kjob_report_unobserved(kjob_pool_of(job), periodic->task.entry_fn, status->result);
}

/* At a fixed rate, the next run is due at the first multiple of the period in the future. */
static ktime_t kjob_get_next_delay(struct kjob_periodic *periodic)
{
	ktime_t now;
	u64 missed;

	if (periodic->period_mode == KJOB_FIXED_DELAY)
		return periodic->period;

	now = ktime_get();
	missed = div64_u64(max(now - periodic->due, 0), periodic->period);
	WRITE_ONCE(periodic->missed, periodic->missed + missed);
	periodic->due = ktime_add_safe(periodic->due + missed * periodic->period, periodic->period);
	return periodic->due - now;
}

static enum kjob_step kjob_periodic_finish_run(struct kjob_task *task, struct kjob_status *status)
{
	struct kjob_periodic *periodic = to_periodic(task);

	kjob_task_detach(task);
	periodic->in_run = false;
	if (status->outcome == KJOB_INTERRUPTED)
		return KJOB_STEP_END;

	if (status->outcome != KJOB_SUCCEEDED)
		kjob_count_failure(periodic, status);
	WRITE_ONCE(periodic->runs, periodic->runs + 1);
	/* @runs can wrap to zero on a 32-bit kernel. */
	if (periodic->max_runs && periodic->runs == periodic->max_runs) {
		if (periodic->failed_runs)
			*status = (struct kjob_status){ periodic->error, periodic->error_outcome };
		return KJOB_STEP_END;
	}

	kjob_task_delay(task, kjob_get_next_delay(periodic));
	kjob_update_traits(&task->job, KJOB_STARTED, KJOB_DROP_ON_SHUTDOWN | KJOB_FLUSH_EXEMPT);
	return KJOB_STEP_ADVANCE;
}

static const struct kjob_task_class kjob_periodic_class = {
	.class = { KJOB_TASK_METHODS, .run = kjob_task_run, .submit = kjob_submit_slow,
		   .launch = kjob_periodic_launch },
	.begin_run = kjob_periodic_begin_run,
	.finish_run = kjob_periodic_finish_run,
};

/**
 * __kjob_periodic_init - the part of kjob_periodic_init() that is not inline
 * @task: the task of a &struct kjob_periodic, whose job has just been initialized
 * @period_mode: what the period is measured from
 * @period: in nanoseconds
 */
void __kjob_periodic_init(struct kjob_task *task, enum kjob_pace period_mode, ktime_t period)
{
	struct kjob_periodic *periodic = to_periodic(task);

	__kjob_task_init(task);
	memset_after(periodic, 0, task);
	task->job.class = &kjob_periodic_class.class;
	periodic->period_mode = period_mode;
	periodic->period = max(period, NSEC_PER_USEC);
}
EXPORT_SYMBOL_GPL(__kjob_periodic_init);
