// SPDX-License-Identifier: GPL-2.0-only
/*
 * Stop requests interrupt a job's sleeps on every thread that can run it, unless
 * the job defers them.
 */
#include "../helpers/test_task.h"

static void submit_to_worker(struct kunit *test, struct test_job *job, struct test_thread **thread)
{
	job->pool = POOL(test, .core_workers = 1);
	SUBMIT(test, job);
}

/* The thread that runs a job inline must not keep the job's stop request. */
static long check_no_signal_pending(void)
{
	return signal_pending(current) ? -ERESTART : 0;
}

static long submit_and_check_signal(struct test_job *job)
{
	return step_submit(job) ?: check_no_signal_pending();
}

static struct kjob_pool *create_full_caller_runs_pool(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);

	block_worker(test, pool);
	return pool;
}

static void run_in_submitter(struct kunit *test, struct test_job *job, struct test_thread **thread)
{
	job->pool = create_full_caller_runs_pool(test);
	*thread = spawn_thread(test, submit_and_check_signal, job);
}

static long join_and_check_signal(struct test_job *job)
{
	kjob_join(&job->job);
	return check_no_signal_pending();
}

static void run_in_joiner(struct kunit *test, struct test_job *job, struct test_thread **thread)
{
	job->pool = POOL(test, .core_workers = 2);
	start_new_jobs(test, job->pool, BLOCK_UNINTERRUPTIBLE, 2);
	kjob_init(&job->job, test_job_run, NULL);
	SUBMIT(test, job);
	*thread = spawn_thread(test, join_and_check_signal, job);
}

static void run_in_waiting_worker(struct kunit *test, struct test_job *job,
				  struct test_thread **thread)
{
	job->pool = POOL(test, .core_workers = 1);
	SUBMIT(test, create_step_job(test, job->pool, step_submit_and_wait, job));
}

static void run_in_worker_of_other_pool(struct kunit *test, struct test_job *job,
					struct test_thread **thread)
{
	job->pool = create_full_caller_runs_pool(test);
	SUBMIT(test, create_step_job(test, POOL(test, .core_workers = 1), step_submit, job));
}

static long fork_and_join_child(struct test_job *parent)
{
	struct test_job *child = parent->data;

	kjob_fork(&parent->job, &child->job);
	return kjob_join(&child->job);
}

static struct test_job *create_parent(struct kunit *test, struct test_job *child)
{
	struct test_job *parent = create_step_job(test, child->pool, fork_and_join_child, NULL);

	parent->data = child;
	return parent;
}

static void fork_on_worker(struct kunit *test, struct test_job *job, struct test_thread **thread)
{
	job->pool = POOL(test, .core_workers = 1);
	SUBMIT(test, create_parent(test, job));
}

static void fork_in_submitter(struct kunit *test, struct test_job *job, struct test_thread **thread)
{
	job->pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);
	/* The worker stays blocked after a stop request, so it never steals the fork. */
	start_new_jobs(test, job->pool, BLOCK_UNINTERRUPTIBLE, 1);
	*thread = spawn_thread(test, submit_and_check_signal, create_parent(test, job));
}

/* @start sets @job->pool and, if the job runs outside a worker, @thread. */
static const struct execution_context {
	const char *name;
	void (*start)(struct kunit *test, struct test_job *job, struct test_thread **thread);
} execution_contexts[] = {
	{ "worker", submit_to_worker },
	{ "submitter", run_in_submitter },
	{ "joiner", run_in_joiner },
	{ "waiting worker", run_in_waiting_worker },
	{ "worker of another pool", run_in_worker_of_other_pool },
	{ "fork on a worker", fork_on_worker },
	{ "fork in the submitter", fork_in_submitter },
};

KUNIT_ARRAY_PARAM_DESC(execution_context, execution_contexts, name);

/* Starts @job in the test's context. Returns the external thread that runs it, or NULL. */
static struct test_thread *start_in_context(struct kunit *test, struct test_job *job)
{
	const struct execution_context *context = test->param_value;
	struct test_thread *thread = NULL;

	context->start(test, job, &thread);
	AWAIT(test, get_start_count(job));
	return thread;
}

/* This does not depend on a callback, which a joined job lacks. */
static void expect_result(struct kunit *test, struct test_job *job, struct test_thread *thread,
			  enum kjob_outcome outcome, long result)
{
	KUNIT_ASSERT_EQ(test, kjob_wait_timeout(&job->job, TEST_TIMEOUT), result);
	KUNIT_EXPECT_EQ(test, kjob_outcome(&job->job), outcome);
	if (thread)
		KUNIT_EXPECT_EQ(test, join_thread(test, thread), 0);
}

static void cancel_interrupts_a_sleep(struct kunit *test)
{
	struct test_job *job = create_jobs(test, NULL, BLOCK_INTERRUPTIBLE, 1);
	struct test_thread *thread = start_in_context(test, job);

	KUNIT_EXPECT_FALSE(test, kjob_cancel(&job->job));
	expect_result(test, job, thread, KJOB_INTERRUPTED, -EINTR);
}

static void shutdown_now_interrupts_a_sleep(struct kunit *test)
{
	struct test_job *job = create_jobs(test, NULL, BLOCK_INTERRUPTIBLE, 1);
	struct test_thread *thread = start_in_context(test, job);

	kjob_pool_shutdown_now(job->pool);
	expect_result(test, job, thread, KJOB_INTERRUPTED, -EINTR);
}

static long submit_task_and_check_signal(struct test_job *job)
{
	return step_submit_task(job) ?: check_no_signal_pending();
}

static void timeout_interrupts_a_sleep_in_the_submitter(struct kunit *test)
{
	struct test_task *task = create_blocking_task(test, create_full_caller_runs_pool(test));
	struct test_thread *submitter;

	kjob_task_timeout(&task->task, 5 * SHORT_DELAY);
	submitter = spawn_thread(test, submit_task_and_check_signal, &task->base);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
	EXPECT_TASK_END(test, task, KJOB_TIMED_OUT, -ETIME, ANY_START_COUNT);
}

static long wait_for_task_and_check_signal(struct test_job *job)
{
	long result = step_submit_task(job) ?: kjob_wait(&to_test_task(job)->job);

	return check_no_signal_pending() ?: result;
}

static void timeout_interrupts_a_sleep_in_a_waiting_worker(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *task = create_blocking_task(test, pool);
	struct test_job *waiter =
		create_step_job(test, pool, wait_for_task_and_check_signal, &task->base);

	kjob_task_timeout(&task->task, 5 * SHORT_DELAY);
	SUBMIT(test, waiter);
	EXPECT_JOB_END(test, waiter, KJOB_FAILED, -ETIME);
}

/* What a job observes around two nested kjob_defer_stop_begin() calls. */
struct deferral_record {
	struct completion entered;
	bool signal_before;
	int sleep_error;
	bool signal_inside;
	bool should_stop_inside;
	bool signal_after_inner_end;
	bool signal_after_outer_end;
};

static long sleep_with_stop_deferred(struct test_job *job)
{
	struct deferral_record *record = job->data;

	record->signal_before = signal_pending(current);
	kjob_defer_stop_begin();
	kjob_defer_stop_begin();
	complete(&record->entered);
	record->sleep_error = wait_for_completion_interruptible(&job->latch);
	record->signal_inside = signal_pending(current);
	record->should_stop_inside = kjob_should_stop(&job->job);
	kjob_defer_stop_end();
	record->signal_after_inner_end = signal_pending(current);
	kjob_defer_stop_end();
	record->signal_after_outer_end = signal_pending(current);
	return 0;
}

static struct test_job *create_deferring_job(struct kunit *test, enum block_mode block_mode)
{
	struct deferral_record *record = NEW(test, struct deferral_record);
	struct test_job *job = create_jobs(test, NULL, block_mode, 1);

	init_completion(&record->entered);
	job->step = sleep_with_stop_deferred;
	job->data = record;
	return job;
}

static void expect_deferral(struct kunit *test, struct test_job *job, struct test_thread *thread,
			    bool stop_requested)
{
	struct deferral_record *record = job->data;

	release_latch(job);
	expect_result(test, job, thread, KJOB_SUCCEEDED, 0);
	KUNIT_EXPECT_EQ(test, record->sleep_error, 0);
	KUNIT_EXPECT_FALSE(test, record->signal_inside);
	KUNIT_EXPECT_EQ(test, record->should_stop_inside, stop_requested);
	KUNIT_EXPECT_FALSE(test, record->signal_after_inner_end);
	KUNIT_EXPECT_EQ(test, record->signal_after_outer_end, stop_requested);
}

static struct test_thread *start_deferred_sleep(struct kunit *test, struct test_job *job)
{
	struct test_thread *thread = start_in_context(test, job);
	struct deferral_record *record = job->data;

	KUNIT_ASSERT_NE(test, wait_for_completion_timeout(&record->entered, TEST_TIMEOUT), 0);
	return thread;
}

static void deferred_cancel_takes_effect_at_the_outermost_end(struct kunit *test)
{
	struct test_job *job = create_deferring_job(test, BLOCK_NONE);
	struct test_thread *thread = start_deferred_sleep(test, job);

	kjob_cancel(&job->job);
	expect_deferral(test, job, thread, true);
}

static void deferred_shutdown_now_takes_effect_at_the_outermost_end(struct kunit *test)
{
	struct test_job *job = create_deferring_job(test, BLOCK_NONE);
	struct test_thread *thread = start_deferred_sleep(test, job);

	kjob_pool_shutdown_now(job->pool);
	expect_deferral(test, job, thread, true);
}

static void deferral_withdraws_a_pending_signal(struct kunit *test)
{
	struct test_job *job = create_deferring_job(test, BLOCK_UNINTERRUPTIBLE);
	struct test_thread *thread = start_in_context(test, job);
	struct deferral_record *record = job->data;

	kjob_cancel(&job->job);
	expect_deferral(test, job, thread, true);
	KUNIT_EXPECT_TRUE(test, record->signal_before);
}

static void deferral_without_a_stop_request_raises_no_signal(struct kunit *test)
{
	struct test_job *job = create_deferring_job(test, BLOCK_NONE);

	expect_deferral(test, job, start_deferred_sleep(test, job), false);
}

static long begin_deferral(struct test_job *job)
{
	kjob_defer_stop_begin();
	return 0;
}

static void unbalanced_deferral_ends_with_its_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *next;

	SUBMIT(test, create_step_job(test, pool, begin_deferral, NULL));
	next = block_worker(test, pool);
	kjob_cancel(&next->job);
	EXPECT_JOB_END(test, next, KJOB_INTERRUPTED, -EINTR);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(cancel_interrupts_a_sleep, execution_context_gen_params),
	KUNIT_CASE_PARAM(shutdown_now_interrupts_a_sleep, execution_context_gen_params),
	KUNIT_CASE(timeout_interrupts_a_sleep_in_the_submitter),
	KUNIT_CASE(timeout_interrupts_a_sleep_in_a_waiting_worker),
	KUNIT_CASE_PARAM(deferred_cancel_takes_effect_at_the_outermost_end,
			 execution_context_gen_params),
	KUNIT_CASE_PARAM(deferred_shutdown_now_takes_effect_at_the_outermost_end,
			 execution_context_gen_params),
	KUNIT_CASE_PARAM(deferral_withdraws_a_pending_signal, execution_context_gen_params),
	KUNIT_CASE_PARAM(deferral_without_a_stop_request_raises_no_signal,
			 execution_context_gen_params),
	KUNIT_CASE(unbalanced_deferral_ends_with_its_job),
	{},
};

FIXTURE_SUITE(stop, cases);
