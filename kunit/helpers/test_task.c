// SPDX-License-Identifier: GPL-2.0-only
/*
 * Instrumented tasks, and scopes that the teardown joins if the test has not.
 */
#include "test_task.h"

long test_task_run(struct kjob *job)
{
	struct test_task *task = container_of(job, struct test_task, job);

	task->start_time = ktime_get();
	task->context = kjob_context(job);
	return test_job_run(&task->base.job);
}

void test_task_done(struct kjob *job, long result)
{
	struct test_task *task = container_of(job, struct test_task, job);

	test_job_record_end(&task->base, kjob_outcome(job), result);
}

static void release_latch_action(void *job)
{
	release_latch(job);
}

/* %BLOCK_SPIN is not supported: it would poll kjob_should_stop() on the unused base.job. */
struct test_task *create_tasks(struct kunit *test, struct kjob_pool *pool,
			       enum block_mode block_mode, unsigned int count)
{
	struct test_task *tasks = alloc_large_array(test, count, sizeof(*tasks));

	for (struct test_task *task = tasks; task < tasks + count; task++) {
		kjob_task_init(&task->task, test_task_run, test_task_done);
		test_job_init(&task->base, pool, block_mode);
		if (block_mode != BLOCK_NONE)
			fixture_defer(test, TEARDOWN_RELEASE, release_latch_action, &task->base);
	}
	return tasks;
}

struct test_task *create_task_returning(struct kunit *test, struct kjob_pool *pool, long value)
{
	struct test_task *task = create_task(test, pool);

	task->base.value = value;
	return task;
}

struct test_task *create_step_task(struct kunit *test, struct kjob_pool *pool, step_fn step,
				   void *data)
{
	struct test_task *task = create_task(test, pool);

	task->base.step = step;
	task->base.data = data;
	return task;
}

struct test_task *submit_new_promises(struct kunit *test, struct kjob_pool *pool,
				      unsigned int count)
{
	struct test_task *promises = create_tasks(test, pool, BLOCK_NONE, count);

	for (unsigned int i = 0; i < count; i++) {
		kjob_promise_init(&promises[i].task, test_task_done);
		submit_task(test, &promises[i]);
	}
	return promises;
}

void set_task_inputs(struct kunit *test, struct test_task *task, enum kjob_when when,
		     struct test_task *inputs, unsigned int count)
{
	task->inputs = fixture_alloc(test, count, sizeof(*task->inputs));
	for (unsigned int i = 0; i < count; i++)
		task->inputs[i].task = &inputs[i].task;
	kjob_task_after(&task->task, when, task->inputs, count);
}

/* Uses kjob_try_submit(), so the pool must have a free slot. */
struct test_task *submit_task(struct kunit *test, struct test_task *task)
{
	KUNIT_ASSERT_EQ(test, kjob_try_submit(task->base.pool, &task->job), 0);
	return task;
}

struct test_task *start_task(struct kunit *test, struct test_task *task)
{
	submit_task(test, task);
	AWAIT(test, get_task_start_count(task));
	return task;
}

struct test_task *submit_delayed_task(struct kunit *test, struct kjob_pool *pool, ktime_t delay)
{
	struct test_task *task = create_task(test, pool);

	kjob_task_delay(&task->task, delay);
	return submit_task(test, task);
}

long step_submit_task(struct test_job *job)
{
	return kjob_submit(job->pool, &to_test_task(job)->job);
}

long step_cancel_task(struct test_job *job)
{
	return kjob_cancel(&to_test_task(job)->job);
}

/* Waits for a stop request to the task, and returns @job->value. */
long step_wait_for_stop(struct test_job *job)
{
	return wait_until(kjob_should_stop(&to_test_task(job)->job)) ? job->value : -ETIMEDOUT;
}

long step_complete_promise(struct test_job *job)
{
	return kjob_promise_complete(&to_test_task(job)->task, job->value);
}

struct owned_scope {
	struct kjob_scope scope;
	struct test_job joiner;
	bool joined;
};

static void cancel_and_join_scope(void *data)
{
	struct owned_scope *owned = data;

	if (!owned->joined) {
		kjob_scope_cancel(&owned->scope);
		kjob_scope_join(&owned->scope);
	}
}

struct kjob_scope *open_scope(struct kunit *test, const struct kjob_scope_config *config)
{
	struct owned_scope *owned = NEW(test, struct owned_scope);

	fixture_defer(test, TEARDOWN_JOIN, cancel_and_join_scope, owned);
	kjob_scope_open(&owned->scope, config);
	return &owned->scope;
}

static long step_join_scope(struct test_job *joiner)
{
	return kjob_scope_join(&container_of(joiner, struct owned_scope, joiner)->scope);
}

struct test_thread *spawn_scope_joiner(struct kunit *test, struct kjob_scope *scope)
{
	struct owned_scope *owned = container_of(scope, struct owned_scope, scope);

	owned->joined = true;
	return spawn_thread(test, step_join_scope, &owned->joiner);
}

struct test_task *submit_to_scope(struct kunit *test, struct kjob_scope *scope,
				  struct test_task *task)
{
	KUNIT_ASSERT_EQ(test, kjob_scope_submit(scope, task->base.pool, &task->task), 0);
	return task;
}
