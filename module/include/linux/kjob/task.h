/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tasks: jobs that can wait, without a thread, for a time, other tasks or a
 * permit. Submit, wait for and cancel one through its @job, like any other.
 */
#ifndef _LINUX_KJOB_TASK_H
#define _LINUX_KJOB_TASK_H

#include <linux/container_of.h>
#include <linux/kjob/condition.h>
#include <linux/kjob/job.h>
#include <linux/ktime.h>
#include <linux/rbtree_types.h>
#include <linux/spinlock_types.h>

struct kjob_input;
struct kjob_scope;

/* A counting semaphore for tasks, with FIFO waiters. Every field is private to kjob. */
struct kjob_semaphore {
	raw_spinlock_t lock; /* protects the other fields and &kjob_task.permit */
	unsigned int permits;
	unsigned int nr_holders;
	unsigned int search_id;
	struct list_head waiters;
	struct list_head holders;
};

/* Private to kjob. */
struct kjob_timer {
	union {
		struct list_head list_node;
		struct rb_node tree_node;
	};
	ktime_t expires;
};

/* A job with dependencies, timers and other options. Every field but @job is private to kjob. */
struct kjob_task {
	struct kjob job;
	struct kjob_extension extension;
	kjob_fn entry_fn;
	struct kjob_scope *scope;
	struct kjob_semaphore *semaphore;
	void *context;
	ktime_t timeout;
	ktime_t deadline;
	unsigned int nr_inputs;
	u16 retries;
	u16 attempts;
	u8 state;
	u8 flags;
	u8 marks;
	u8 permit;
	u8 timer_container;
	u8 outcome : 4;
	u8 dep_status : 4;
	u16 timer_cpu;
	u32 backoff_us;
	atomic_t undecided;
	struct kjob_input *inputs;
	struct list_head dependents;
	struct list_head member;
	struct list_head permit_node;
	struct kjob_timer timer;
};

#define to_kjob_task(ptr) container_of(ptr, struct kjob_task, job)

void __kjob_task_init(struct kjob_task *task);

#define __KJOB_TASK_INIT(task, fn, done, name) \
	to_kjob_task(__KJOB_INIT(&(task)->job, fn, done, __KJOB_IS_TASK, name))

/**
 * kjob_task_init - prepare a task
 * @task: the task, which must not be pending
 * @fn: its function, which is passed &kjob_task.job
 * @done: as for kjob_init()
 *
 * The kjob_task_*() calls that follow set options for the next submit only. A task
 * waits for its inputs, then its delay, then its permit.
 */
#define kjob_task_init(task, fn, done) __kjob_task_init(__KJOB_TASK_INIT(task, fn, done, #fn))

/**
 * kjob_promise_init - prepare a task that kjob_promise_complete() ends
 * @task: the task, which must not be pending
 * @done: as for kjob_init()
 *
 * A promise has no function. Once submitted it holds a slot, and can be waited for,
 * used as an input, cancelled, timed out or put in a scope. It can be completed only
 * once.
 */
#define kjob_promise_init(task, done) kjob_task_init(task, NULL, done)

bool kjob_promise_complete(struct kjob_task *task, long result);

void kjob_event_init(struct kjob_task *event);
void kjob_event_signal(struct kjob_task *event, struct kjob_dep_result result);

/**
 * struct kjob_input - one dependency of a task, and a copy of its status
 * @task: the input, set by the caller. It need not have been submitted yet, and may be
 *	freed once it has ended and its dependent has been submitted
 * @result: its result, if @outcome is not %KJOB_PENDING
 * @outcome: its outcome, or %KJOB_PENDING if it has not ended when its dependent runs
 *	or ends
 */
struct kjob_input {
	struct kjob_task *task;
	long result;
	enum kjob_outcome outcome;
	/* private: */
	u8 when;
	u8 dep_status;
	bool is_linked;
	bool is_decider;
	unsigned int generation;
	struct kjob_task *dependent;
	struct list_head node;
};

void kjob_task_after(struct kjob_task *task, enum kjob_when when, struct kjob_input *inputs,
		     unsigned int n);
void kjob_task_delay(struct kjob_task *task, ktime_t delay);
void kjob_task_timeout(struct kjob_task *task, ktime_t timeout);
void kjob_task_retry(struct kjob_task *task, u16 retries, ktime_t backoff);
void kjob_task_limit(struct kjob_task *task, struct kjob_semaphore *semaphore);
void kjob_task_optional(struct kjob_task *task);
unsigned int kjob_task_attempts(const struct kjob_task *task);
enum kjob_dep_status kjob_task_get_dep_status(const struct kjob_task *task);

long kjob_resume_in(struct kjob_task *task, ktime_t delay, kjob_fn next);
long kjob_resume_after(struct kjob_task *task, enum kjob_when when, struct kjob_input *inputs,
		       unsigned int n, kjob_fn next);
long kjob_resume_with_permit(struct kjob_task *task, struct kjob_semaphore *semaphore,
			     kjob_fn next);

void kjob_semaphore_init(struct kjob_semaphore *semaphore, unsigned int permits);
unsigned int kjob_semaphore_available(struct kjob_semaphore *semaphore);

#endif /* _LINUX_KJOB_TASK_H */
