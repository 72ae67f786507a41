/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A test task is a task with the records, latch and steps of a test job.
 */
#ifndef KJOB_KUNIT_TEST_TASK_H
#define KJOB_KUNIT_TEST_TASK_H

#include <linux/ktime.h>

#include "test_thread.h"

/* Tests wait for SHORT_DELAY to expire. HOUR never expires during a test. */
#define SHORT_DELAY ((ktime_t)10 * NSEC_PER_MSEC)
#define HOUR ((ktime_t)3600 * NSEC_PER_SEC)

/**
 * struct test_task - an instrumented task
 * @job: the task, as a job
 * @task: the task
 * @periodic: the task, after kjob_periodic_init()
 * @rearmable: the task, after kjob_rearmable_init()
 * @base: the records, latch and steps. @base.job is never submitted
 * @inputs: set by set_task_inputs()
 * @start_time: ktime_get() at the last call of the function
 * @context: kjob_context() at the last call of the function
 */
struct test_task {
	union {
		struct kjob job;
		struct kjob_task task;
		struct kjob_periodic periodic;
		struct kjob_rearmable rearmable;
	};
	struct test_job base;
	struct kjob_input *inputs;
	ktime_t start_time;
	void *context;
};

static inline struct test_task *to_test_task(struct test_job *job)
{
	return container_of(job, struct test_task, base);
}

long test_task_run(struct kjob *job);
void test_task_done(struct kjob *job, long result);

struct test_task *create_tasks(struct kunit *test, struct kjob_pool *pool,
			       enum block_mode block_mode, unsigned int count);
struct test_task *create_task_returning(struct kunit *test, struct kjob_pool *pool, long value);
struct test_task *create_step_task(struct kunit *test, struct kjob_pool *pool, step_fn step,
				   void *data);
struct test_task *submit_new_promises(struct kunit *test, struct kjob_pool *pool,
				      unsigned int count);
void set_task_inputs(struct kunit *test, struct test_task *task, enum kjob_when when,
		     struct test_task *inputs, unsigned int count);
struct test_task *submit_task(struct kunit *test, struct test_task *task);
struct test_task *start_task(struct kunit *test, struct test_task *task);
struct test_task *submit_delayed_task(struct kunit *test, struct kjob_pool *pool, ktime_t delay);

static inline struct test_task *create_task(struct kunit *test, struct kjob_pool *pool)
{
	return create_tasks(test, pool, BLOCK_NONE, 1);
}

/* Creates a task that sleeps interruptibly on its latch. Does not submit it. */
static inline struct test_task *create_blocking_task(struct kunit *test, struct kjob_pool *pool)
{
	return create_tasks(test, pool, BLOCK_INTERRUPTIBLE, 1);
}

static inline int get_task_start_count(struct test_task *task)
{
	return get_start_count(&task->base);
}

static inline int get_task_end_count(struct test_task *task)
{
	return get_end_count(&task->base);
}

long step_submit_task(struct test_job *job);
long step_cancel_task(struct test_job *job);
long step_wait_for_stop(struct test_job *job);
long step_complete_promise(struct test_job *job);

static inline bool check_task_end(struct test_task *task, enum kjob_outcome outcome, long result,
				  int start_count)
{
	return test_job_check_end(&task->base, outcome, result, start_count);
}

/* Expects one callback with @outcome and @result, after @start_count function calls. */
#define EXPECT_TASK_END(test, task, outcome, result, start_count) \
	KUNIT_EXPECT_TRUE(test, check_task_end(task, outcome, result, start_count))

#define EXPECT_TASK_SUCCESS(test, task) EXPECT_TASK_END(test, task, KJOB_SUCCEEDED, 0, 1)
#define EXPECT_CANCELLED(test, task) EXPECT_TASK_END(test, task, KJOB_CANCELLED, -ECANCELED, 0)
#define EXPECT_DROPPED(test, task) EXPECT_TASK_END(test, task, KJOB_DROPPED, -ESHUTDOWN, 0)
#define EXPECT_INTERRUPTED(test, task) EXPECT_TASK_END(test, task, KJOB_INTERRUPTED, -EINTR, 1)

static inline bool task_stays_waiting(struct test_task *task)
{
	sleep_briefly();
	return has_no_calls(&task->base);
}

#define EXPECT_WAITING(test, task) KUNIT_EXPECT_TRUE(test, task_stays_waiting(task))

struct kjob_scope *open_scope(struct kunit *test, const struct kjob_scope_config *config);
struct test_thread *spawn_scope_joiner(struct kunit *test, struct kjob_scope *scope);
struct test_task *submit_to_scope(struct kunit *test, struct kjob_scope *scope,
				  struct test_task *task);

/* SCOPE(test, .rule = KJOB_SCOPE_WAIT_ALL, ...) */
#define SCOPE(test, ...) open_scope(test, &(struct kjob_scope_config){ __VA_ARGS__ })

static inline long join_scope(struct kunit *test, struct kjob_scope *scope)
{
	return join_thread(test, spawn_scope_joiner(test, scope));
}

#endif /* KJOB_KUNIT_TEST_TASK_H */
