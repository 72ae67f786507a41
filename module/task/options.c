// SPDX-License-Identifier: GPL-2.0-only
/*
 * Task options, which apply to one submit, and the calls that suspend a running task.
 */
#include <linux/export.h>

#include "dependency.h"
#include "semaphore.h"
#include "task.h"
#include "timer.h"

/**
 * kjob_task_after - make a task depend on other tasks
 * @task: an idle task
 * @when: the dependency condition: which outcomes of @inputs let @task run
 * @inputs: the tasks to depend on, in any pools. The array must stay valid until @task
 *	ends
 * @n: the number of @inputs; 0 for no dependency
 *
 * Context: Any context.
 */
void kjob_task_after(struct kjob_task *task, enum kjob_when when, struct kjob_input *inputs,
		     unsigned int n)
{
	task->inputs = inputs;
	task->nr_inputs = n;
	atomic_set(&task->undecided, n);
	for (struct kjob_input *input = inputs; input < inputs + n; input++) {
		input->result = 0;
		input->outcome = KJOB_PENDING;
		input->when = when;
		input->dep_status = KJOB_DEP_NONE;
		input->is_linked = false;
		input->is_decider = false;
		input->dependent = task;
	}
}
EXPORT_SYMBOL_GPL(kjob_task_after);

/**
 * kjob_task_delay - make a task start later
 * @task: an idle task
 * @delay: in nanoseconds, from the submit or from when the dependency condition is met
 *
 * Context: Any context.
 */
void kjob_task_delay(struct kjob_task *task, ktime_t delay)
{
	task->timer.expires = delay;
	task->flags &= ~KJOB_TASK_DELAYED;
	if (delay > 0)
		task->flags |= KJOB_TASK_DELAYED;
}
EXPORT_SYMBOL_GPL(kjob_task_delay);

/**
 * kjob_task_timeout - limit the time of each attempt
 * @task: an idle task
 * @timeout: in nanoseconds, from when the attempt is ready to run; zero for no limit
 *
 * An attempt that is queued or suspended when the timeout expires ends with -ETIME. A
 * running attempt is asked to stop, and an error that it returns becomes -ETIME.
 *
 * Context: Any context.
 */
void kjob_task_timeout(struct kjob_task *task, ktime_t timeout)
{
	task->timeout = timeout;
}
EXPORT_SYMBOL_GPL(kjob_task_timeout);

/**
 * kjob_task_retry - try again after an attempt that fails or times out
 * @task: an idle task
 * @retries: the maximum number of attempts after the first
 * @backoff: the delay before the first retry in nanoseconds, rounded up to a
 *	microsecond and limited to an hour. It doubles with each retry, to at most 1024
 *	times @backoff, and up to 50% of random jitter is added
 *
 * Context: Any context.
 */
void kjob_task_retry(struct kjob_task *task, u16 retries, ktime_t backoff)
{
	task->retries = min(retries, KJOB_RETRIES_MAX);
	task->backoff_us =
		DIV_ROUND_UP_ULL(clamp(backoff, 0, (ktime_t)KJOB_BACKOFF_MAX_NS), NSEC_PER_USEC);
}
EXPORT_SYMBOL_GPL(kjob_task_retry);

/**
 * kjob_task_limit - make each attempt wait for a permit
 * @task: an idle task
 * @semaphore: the permit is returned to it when the attempt ends, with any outcome. It
 *	must stay valid until the task has ended
 *
 * Context: Any context.
 */
void kjob_task_limit(struct kjob_task *task, struct kjob_semaphore *semaphore)
{
	task->semaphore = semaphore;
	task->flags |= KJOB_TASK_LIMITED;
}
EXPORT_SYMBOL_GPL(kjob_task_limit);

/**
 * kjob_task_optional - let a task's failure count as success
 * @task: an idle task
 *
 * This applies to the task's dependents and scope. Its own result is unchanged.
 *
 * Context: Any context.
 */
void kjob_task_optional(struct kjob_task *task)
{
	task->flags |= KJOB_TASK_OPTIONAL;
}
EXPORT_SYMBOL_GPL(kjob_task_optional);

/**
 * kjob_task_attempts - get the number of attempts that a task has begun
 * @task: a task that is running or has ended
 *
 * Context: Any context.
 * Return: The count since its submit or, if it repeats, in its latest run.
 */
unsigned int kjob_task_attempts(const struct kjob_task *task)
{
	return READ_ONCE(task->attempts);
}
EXPORT_SYMBOL_GPL(kjob_task_attempts);

/**
 * kjob_task_get_dep_status - get a task's outcome as its dependents see it
 * @task: a task that has ended
 *
 * Context: Any context.
 * Return: The status, which for a skipped task is the reason.
 */
enum kjob_dep_status kjob_task_get_dep_status(const struct kjob_task *task)
{
	return task->dep_status;
}
EXPORT_SYMBOL_GPL(kjob_task_get_dep_status);

/* A re-armable job could not distinguish a kick from the end of a wait. */
static bool kjob_can_suspend(const struct kjob_task *task)
{
	return !kjob_get_task_class(task)->on_complete;
}

/* @must_wait is false if the wait that the caller has begun is already over. */
static long kjob_suspend_task(struct kjob_task *task, kjob_fn next, bool must_wait)
{
	kjob_set_task_state(task, KJOB_TASK_SUSPENDED);
	task->flags = (task->flags & ~KJOB_TASK_WAITS) | (must_wait ? KJOB_TASK_WAITS : 0);
	task->job.fn = next;
	return -EINPROGRESS;
}

/**
 * kjob_resume_in - suspend the running task for a time
 * @task: the task
 * @delay: in nanoseconds
 * @next: the function to call when the task resumes; NULL to succeed with 0
 *
 * Context: The task's function.
 * Return: The value that the function must return at once.
 */
long kjob_resume_in(struct kjob_task *task, ktime_t delay, kjob_fn next)
{
	if (!kjob_can_suspend(task))
		return -EINVAL;
	kjob_timer_wake_in(task, delay);
	return kjob_suspend_task(task, next, true);
}
EXPORT_SYMBOL_GPL(kjob_resume_in);

/**
 * kjob_resume_after - suspend the running task until others have ended
 * @task: the task
 * @when: as for kjob_task_after(), but the task resumes instead of being skipped
 * @inputs: the tasks to wait for. The array must stay valid until @task resumes or ends
 * @n: the number of @inputs
 * @next: the function to call when the task resumes; NULL to succeed with 0
 *
 * Context: The task's function.
 * Return: The value that the function must return at once.
 */
long kjob_resume_after(struct kjob_task *task, enum kjob_when when, struct kjob_input *inputs,
		       unsigned int n, kjob_fn next)
{
	if (!kjob_can_suspend(task))
		return -EINVAL;
	kjob_task_after(task, when, inputs, n);
	return kjob_suspend_task(task, next, n && !kjob_attach_inputs(task));
}
EXPORT_SYMBOL_GPL(kjob_resume_after);

/**
 * kjob_resume_with_permit - suspend the running task until it has a permit
 * @task: the task, which keeps the permit until this attempt ends
 * @semaphore: the semaphore to take the permit from
 * @next: the function to call when the task resumes; NULL to succeed with 0
 *
 * Context: The task's function.
 * Return: The value that the function must return at once, which is -EBUSY if
 * the task has a permit already.
 */
long kjob_resume_with_permit(struct kjob_task *task, struct kjob_semaphore *semaphore, kjob_fn next)
{
	if (task->semaphore)
		return -EBUSY;
	if (!kjob_can_suspend(task))
		return -EINVAL;
	WRITE_ONCE(task->semaphore, semaphore);
	return kjob_suspend_task(task, next, !kjob_take_permit(task));
}
EXPORT_SYMBOL_GPL(kjob_resume_with_permit);
