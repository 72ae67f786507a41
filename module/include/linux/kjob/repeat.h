/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Repeating tasks: periodic tasks, and re-armable jobs that run when kicked. Both hold one slot
 * from submit to completion, and never run concurrently with themselves.
 */
#ifndef _LINUX_KJOB_REPEAT_H
#define _LINUX_KJOB_REPEAT_H

#include <linux/kjob/task.h>

/**
 * enum kjob_pace - the period mode: what a period is measured from
 * @KJOB_FIXED_RATE: the time that the previous run was due. Periods that have passed
 *	meanwhile are counted as missed, and skipped
 * @KJOB_FIXED_DELAY: the end of the previous run
 */
enum kjob_pace {
	KJOB_FIXED_RATE,
	KJOB_FIXED_DELAY,
};

/**
 * struct kjob_periodic - a task that repeats
 * @task: the task. Its delay precedes the first run. Its timeout, retries and
 *	semaphore apply to each run
 * @max_runs: set before the submit, to end after this number of runs, with the latest
 *	error or, if none failed, the last result. Zero is no limit
 * @failed: set before the submit, to receive each failed run's error, which is
 *	otherwise logged. It is called like a &kjob_done_fn, but the job has not ended
 * @runs: runs completed; read it with READ_ONCE() while the task is pending
 * @failed_runs: runs that failed or timed out; likewise
 * @missed: periods skipped; likewise
 */
struct kjob_periodic {
	struct kjob_task task;
	unsigned long max_runs;
	kjob_done_fn failed;
	unsigned long runs;
	unsigned long failed_runs;
	unsigned long missed;
	/* private: */
	enum kjob_pace period_mode;
	bool in_run;
	enum kjob_outcome error_outcome;
	long error;
	ktime_t period;
	ktime_t due;
};

void __kjob_periodic_init(struct kjob_task *task, enum kjob_pace period_mode, ktime_t period);

/**
 * kjob_periodic_init - prepare a periodic task
 * @periodic: the task, which must not be pending
 * @fn: called for each run
 * @done: called once, when the series ends; may be NULL
 * @period_mode: an &enum kjob_pace
 * @period: a &ktime_t, in nanoseconds; a value below one microsecond is raised to that
 *
 * A failed run does not end the series. Cancel does, with -ECANCELED, and
 * shutdown, with -ESHUTDOWN.
 */
#define kjob_periodic_init(periodic, fn, done, period_mode, period)                           \
	__kjob_periodic_init(__KJOB_TASK_INIT(&(periodic)->task, fn, done, #fn), period_mode, \
			     period)

/**
 * struct kjob_rearmable - a job that runs whenever it is kicked
 * @task: submit, wait for and cancel it through &kjob_task.job. It takes no task
 *	options, and cannot suspend
 */
struct kjob_rearmable {
	struct kjob_task task;
	/* private: */
	bool armed;
};

void __kjob_rearmable_init(struct kjob_task *task);

/**
 * kjob_rearmable_init - prepare a re-armable job
 * @rearmable: the job, which must not be pending
 * @fn: called for each run; an error that it returns is logged
 * @done: called once, when the job is cancelled or its pool shut down; may be NULL
 *
 * Submitting it acquires a slot and does not run it.
 */
#define kjob_rearmable_init(rearmable, fn, done) \
	__kjob_rearmable_init(__KJOB_TASK_INIT(&(rearmable)->task, fn, done, #fn))

void kjob_kick(struct kjob_rearmable *rearmable);
void kjob_kick_in(struct kjob_rearmable *rearmable, ktime_t delay);

#endif /* _LINUX_KJOB_REPEAT_H */
