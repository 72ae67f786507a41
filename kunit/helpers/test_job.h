/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A test job records the calls of its function and callback, and can block on a latch. A
 * step is one operation on a test job, which a job, a thread or an interrupt can call.
 */
#ifndef KJOB_KUNIT_TEST_JOB_H
#define KJOB_KUNIT_TEST_JOB_H

#include <linux/completion.h>

#include "fixture.h"

/* How a test job waits until its latch is released. */
enum block_mode {
	BLOCK_NONE, /* does not wait */
	BLOCK_INTERRUPTIBLE, /* sleeps interruptibly, and fails with -EINTR if interrupted */
	BLOCK_UNINTERRUPTIBLE, /* sleeps uninterruptibly, and ignores a stop request */
	BLOCK_SPIN, /* stays runnable, and fails with -EINTR on kjob_should_stop() */
};

struct test_job;

typedef long (*step_fn)(struct test_job *job);

/**
 * struct test_job - an instrumented job
 * @job: the job
 * @pool: the pool that the steps use
 * @block_mode: how the function waits for @latch
 * @latch: released by release_latch(), or by the teardown
 * @step: if set, the function calls it on @target after the wait, and returns its result
 * @target: the argument of @step and @on_done; this test job by default
 * @on_done: if set, the done callback calls it on @target
 * @value: the function's result if @step is NULL; otherwise for the step's use
 * @data: for the step's use
 * @start_count: calls of the function; its increment releases @order, @cpu, @worker and @task
 * @order: sequence number of the last start, among the starts of all test jobs
 * @cpu: the CPU of the last start
 * @worker: kjob_worker_id() at the last start
 * @task: the thread of the last start; no reference is held
 * @end_count: calls of the callback; its increment releases @result, @outcome and @done_result
 * @result: the result that was passed to the callback
 * @outcome: kjob_outcome() in the callback
 * @done_result: the return value of @on_done
 */
struct test_job {
	struct kjob job;
	struct kjob_pool *pool;
	enum block_mode block_mode;
	struct completion latch;
	step_fn step;
	struct test_job *target;
	step_fn on_done;
	long value;
	void *data;

	atomic_t start_count;
	int order;
	int cpu;
	int worker;
	struct task_struct *task;

	atomic_t end_count;
	long result;
	enum kjob_outcome outcome;
	long done_result;
};

void test_job_init(struct test_job *job, struct kjob_pool *pool, enum block_mode block_mode);
void test_job_record_end(struct test_job *job, enum kjob_outcome outcome, long result);
long test_job_run(struct kjob *job);
void test_job_done(struct kjob *job, long result);

struct test_job *create_jobs(struct kunit *test, struct kjob_pool *pool, enum block_mode block_mode,
			     unsigned int count);
struct test_job *submit_new_jobs(struct kunit *test, struct kjob_pool *pool,
				 enum block_mode block_mode, unsigned int count);
struct test_job *start_new_jobs(struct kunit *test, struct kjob_pool *pool,
				enum block_mode block_mode, unsigned int count);
struct test_job *create_step_job(struct kunit *test, struct kjob_pool *pool, step_fn step,
				 struct test_job *target);
struct kjob **create_kjob_array(struct kunit *test, struct test_job *jobs, unsigned int count);
void release_latches(struct test_job *jobs, unsigned int count);
void finish_jobs(struct kunit *test, struct test_job *jobs, unsigned int count);

/* Creates a job that does not block. Does not submit it. */
static inline struct test_job *create_job(struct kunit *test, struct kjob_pool *pool)
{
	return create_jobs(test, pool, BLOCK_NONE, 1);
}

/* Creates a job that does not block, and submits it to @pool. */
static inline struct test_job *submit_new_job(struct kunit *test, struct kjob_pool *pool)
{
	return submit_new_jobs(test, pool, BLOCK_NONE, 1);
}

/* Returns a running job that blocks one worker of @pool until release_latch(). */
static inline struct test_job *block_worker(struct kunit *test, struct kjob_pool *pool)
{
	return start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);
}

static inline void release_latch(struct test_job *job)
{
	complete_all(&job->latch);
}

static inline int get_start_count(struct test_job *job)
{
	return atomic_read_acquire(&job->start_count);
}

static inline int get_end_count(struct test_job *job)
{
	return atomic_read_acquire(&job->end_count);
}

static inline bool has_no_calls(struct test_job *job)
{
	return !get_start_count(job) && !get_end_count(job);
}

/* An expected start count, for when the number of function calls depends on a race. */
#define ANY_START_COUNT (-1)

bool test_job_check_end(struct test_job *job, enum kjob_outcome outcome, long result,
			int start_count);
bool check_job_end(struct test_job *job, enum kjob_outcome outcome, long result);

/*
 * Expects one callback with @outcome and @result, and a function call only if @outcome
 * implies one.
 */
#define EXPECT_JOB_END(test, job, outcome, result) \
	KUNIT_EXPECT_TRUE(test, check_job_end(job, outcome, result))

#define EXPECT_JOB_SUCCESS(test, job) EXPECT_JOB_END(test, job, KJOB_SUCCEEDED, 0)

#define SUBMIT(test, job) KUNIT_ASSERT_EQ(test, step_submit(job), 0)

long step_submit(struct test_job *job);
long step_try_submit(struct test_job *job);
long step_submit_interruptible(struct test_job *job);
long step_wait(struct test_job *job);
long step_submit_and_wait(struct test_job *job);
long step_cancel(struct test_job *job);
long step_cancel_sync(struct test_job *job);
long step_should_stop(struct test_job *job);
long step_flush(struct test_job *job);
long step_shutdown(struct test_job *job);
long step_await(struct test_job *job);

unsigned int count_free_slots(struct kunit *test, struct kjob_pool *pool);

#endif /* KJOB_KUNIT_TEST_JOB_H */
