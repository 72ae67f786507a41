// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waiting for a job, from outside its pool and from within.
 */
#include "../helpers/test_thread.h"

static void wait_for_an_unused_job_fails(struct kunit *test)
{
	struct kjob *job = &create_job(test, NULL)->job;

	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(job, TEST_TIMEOUT), -ENOENT);
	KUNIT_EXPECT_EQ(test, kjob_wait_killable(job), -ENOENT);
	KUNIT_EXPECT_EQ(test, kjob_wait(job), -ENOENT);
	KUNIT_EXPECT_EQ(test, kjob_outcome(job), KJOB_PENDING);
}

static void every_waiter_gets_the_result(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, POOL(test, .core_workers = 1));
	struct test_job *job = create_job(test, blocker->pool);
	struct test_thread *waiters[3];

	job->value = 42;
	SUBMIT(test, job);
	for (int i = 0; i < 3; i++)
		waiters[i] = spawn_blocked_thread(test, step_wait, job);
	release_latch(blocker);
	for (int i = 0; i < 3; i++)
		KUNIT_EXPECT_EQ(test, join_thread(test, waiters[i]), 42);
}

static void wait_timeout_does_not_affect_the_job(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, POOL(test, .core_workers = 1));

	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&blocker->job, 0), -ETIMEDOUT);
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&blocker->job, 2), -ETIMEDOUT);
	KUNIT_EXPECT_EQ(test, kjob_outcome(&blocker->job), KJOB_PENDING);
	release_latch(blocker);
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&blocker->job, TEST_TIMEOUT), 0);
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&blocker->job, 0), 0);
}

static long step_wait_killable(struct test_job *job)
{
	return kjob_wait_killable(&job->job);
}

static void fatal_signal_ends_only_a_killable_wait(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, POOL(test, .core_workers = 1));
	struct test_thread *killable = spawn_blocked_thread(test, step_wait_killable, blocker);
	struct test_thread *plain = spawn_blocked_thread(test, step_wait, blocker);

	signal_thread(plain, SIGKILL);
	signal_thread(killable, SIGUSR1);
	sleep_briefly();
	KUNIT_EXPECT_FALSE(test, is_thread_finished(killable));
	signal_thread(killable, SIGKILL);
	KUNIT_EXPECT_EQ(test, join_thread(test, killable), -EINTR);
	release_latch(blocker);
	KUNIT_EXPECT_EQ(test, join_thread(test, plain), 0);
}

static void ended_job_outlives_its_pool(struct kunit *test)
{
	struct test_job *job = create_job(test, POOL(test, .core_workers = 1));

	job->value = 3;
	SUBMIT(test, job);
	fixture_disown_pool(test, job->pool);
	kjob_pool_destroy(job->pool);
	KUNIT_EXPECT_EQ(test, kjob_wait(&job->job), 3);
}

/* A callback must not sleep, so it busy-waits while the test makes its call. */
static long release_latch_and_spin(struct test_job *job)
{
	release_latch(job);
	mdelay(20);
	return 0;
}

struct waiting_call {
	const char *name;
	step_fn step;
};

static long step_shutdown_and_await(struct test_job *job)
{
	return step_shutdown(job) ?: step_await(job);
}

static const struct waiting_call waiting_calls[] = {
	{ "wait", step_wait },
	{ "cancel_sync", step_cancel_sync },
	{ "flush", step_flush },
	{ "await", step_shutdown_and_await },
};

KUNIT_ARRAY_PARAM_DESC(waiting_call, waiting_calls, name);

static void expect_call_to_wait_for_callback(struct kunit *test, struct test_job *job)
{
	const struct waiting_call *call = test->param_value;

	KUNIT_ASSERT_NE(test, wait_for_completion_timeout(&job->latch, TEST_TIMEOUT), 0);
	call->step(job);
	KUNIT_EXPECT_EQ(test, get_end_count(job), 1);
}

static void call_waits_for_a_callback_on_a_worker(struct kunit *test)
{
	struct test_job *job = create_job(test, POOL(test, .core_workers = 1));

	job->on_done = release_latch_and_spin;
	SUBMIT(test, job);
	expect_call_to_wait_for_callback(test, job);
}

static void call_waits_for_a_callback_on_a_canceller(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, POOL(test, .core_workers = 1));
	struct test_job *job = create_job(test, blocker->pool);

	job->on_done = release_latch_and_spin;
	SUBMIT(test, job);
	spawn_thread(test, step_cancel, job);
	KUNIT_ASSERT_NE(test, wait_for_completion_timeout(&job->latch, TEST_TIMEOUT), 0);
	release_latch(blocker);
	expect_call_to_wait_for_callback(test, job);
}

static void job_cannot_wait_for_itself(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *job_waiter = create_step_job(test, pool, step_wait, NULL);
	struct test_job *pool_waiter = create_step_job(test, pool, step_await, NULL);
	struct test_job *flusher = create_step_job(test, pool, step_flush, NULL);
	struct test_job *canceller = create_step_job(test, pool, step_cancel_sync, NULL);

	SUBMIT(test, job_waiter);
	EXPECT_JOB_END(test, job_waiter, KJOB_FAILED, -EDEADLK);
	SUBMIT(test, pool_waiter);
	EXPECT_JOB_END(test, pool_waiter, KJOB_FAILED, -EDEADLK);
	SUBMIT(test, flusher);
	EXPECT_JOB_END(test, flusher, KJOB_FAILED, -EDEADLK);
	SUBMIT(test, canceller);
	EXPECT_JOB_SUCCESS(test, canceller);
}

static void inline_run_cannot_wait_for_itself(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);
	struct test_job *job_waiter = create_step_job(test, pool, step_wait, NULL);
	struct test_job *pool_waiter = create_step_job(test, pool, step_await, NULL);
	struct test_job *flusher = create_step_job(test, pool, step_flush, NULL);

	block_worker(test, pool);
	SUBMIT(test, flusher);
	EXPECT_JOB_END(test, flusher, KJOB_FAILED, -EDEADLK);
	SUBMIT(test, job_waiter);
	EXPECT_JOB_END(test, job_waiter, KJOB_FAILED, -EDEADLK);
	SUBMIT(test, pool_waiter);
	EXPECT_JOB_END(test, pool_waiter, KJOB_FAILED, -EDEADLK);
}

/* Each job of the chain submits the next one and waits for it. */
static struct test_job *start_chain(struct kunit *test, struct kjob_pool *pool, int length)
{
	struct test_job *chain = create_jobs(test, pool, BLOCK_NONE, length);

	for (int i = 0; i < length - 1; i++) {
		chain[i].step = step_submit_and_wait;
		chain[i].target = &chain[i + 1];
	}
	chain[length - 1].value = 7;
	SUBMIT(test, chain);
	return chain;
}

static void sibling_wait_below_the_cap_grows_the_pool(struct kunit *test)
{
	for (int growth = KJOB_GROW_WHEN_BLOCKED; growth <= KJOB_GROW_WHEN_FULL; growth++) {
		struct kjob_pool *pool =
			POOL(test, .core_workers = 1, .max_workers = 4, .growth = growth);
		struct test_job *chain = start_chain(test, pool, 2);

		EXPECT_JOB_END(test, chain, KJOB_SUCCEEDED, 7);
		KUNIT_EXPECT_PTR_NE(test, chain[0].task, chain[1].task);
	}
}

static void sibling_wait_grows_the_pool_a_second_time(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .max_workers = 4, .growth = KJOB_GROW_WHEN_FULL);

	EXPECT_JOB_END(test, start_chain(test, pool, 2), KJOB_SUCCEEDED, 7);
	block_worker(test, pool);
	EXPECT_JOB_END(test, start_chain(test, pool, 2), KJOB_SUCCEEDED, 7);
}

static void sibling_wait_at_the_cap_runs_only_the_sibling(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 3);
	struct test_job *waiter = &jobs[0], *unrelated = &jobs[1], *sibling = &jobs[2];

	waiter->step = step_wait;
	waiter->target = sibling;
	KUNIT_ASSERT_EQ(test, kjob_submit_batch(pool, create_kjob_array(test, jobs, 3), 3), 3);
	release_latch(sibling);
	finish_jobs(test, waiter, 1);
	finish_jobs(test, unrelated, 1);
	EXPECT_JOB_SUCCESS(test, sibling);
	KUNIT_EXPECT_LT(test, sibling->order, unrelated->order);
	EXPECT_STAT(test, pool, inline_runs, 1);
	KUNIT_EXPECT_EQ(test, STAT(pool, free_places), 1025);
}

static void chain_longer_than_the_cap_completes(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 3);

	EXPECT_JOB_END(test, start_chain(test, pool, 5), KJOB_SUCCEEDED, 7);
	KUNIT_EXPECT_LE(test, STAT(pool, peak_workers), 3);
}

static void chain_too_deep_for_the_stack_fails_with_edeadlk(struct kunit *test)
{
	struct test_job *chain = start_chain(test, POOL(test, .core_workers = 1), 1000);

	EXPECT_JOB_END(test, chain, KJOB_FAILED, -EDEADLK);
}

/* Added workers must not all run more waiters while the awaited siblings starve. */
static void many_waiters_do_not_exhaust_the_workers(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .max_workers = 4);
	struct test_job *waiters = create_jobs(test, pool, BLOCK_NONE, 40);
	struct test_job *siblings = create_jobs(test, pool, BLOCK_NONE, 40);

	for (int i = 0; i < 40; i++) {
		waiters[i].step = step_submit_and_wait;
		waiters[i].target = &siblings[i];
	}
	KUNIT_ASSERT_EQ(test, kjob_submit_batch(pool, create_kjob_array(test, waiters, 40), 40),
			40);
	finish_jobs(test, waiters, 40);
}

static void sibling_wait_completes_after_shutdown(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .max_workers = 2, .growth = KJOB_GROW_WHEN_FULL);
	struct test_job *waiter = block_worker(test, pool);

	waiter->target = submit_new_job(test, pool);
	waiter->step = step_wait;
	kjob_pool_shutdown(pool);
	finish_jobs(test, waiter, 1);
}

static long submit_and_wait_with_timeout(struct test_job *job)
{
	return step_submit(job) ?: kjob_wait_timeout(&job->job, 2);
}

static void timed_wait_at_the_cap_times_out_without_running_the_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *awaited = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);
	struct test_job *waiter =
		create_step_job(test, pool, submit_and_wait_with_timeout, awaited);

	SUBMIT(test, waiter);
	EXPECT_JOB_END(test, waiter, KJOB_FAILED, -ETIMEDOUT);
	finish_jobs(test, awaited, 1);
	EXPECT_STAT(test, pool, inline_runs, 0);
}

static long submit_and_poll(struct test_job *job)
{
	long result = submit_and_wait_with_timeout(job);

	while (result == -ETIMEDOUT)
		result = kjob_wait_timeout(&job->job, 2);
	return result;
}

static void loop_of_timed_waits_at_the_cap_finishes(struct kunit *test)
{
	struct test_job *awaited = create_job(test, POOL(test, .core_workers = 1));
	struct test_job *waiter = create_step_job(test, awaited->pool, submit_and_poll, awaited);

	SUBMIT(test, waiter);
	EXPECT_JOB_SUCCESS(test, waiter);
	EXPECT_JOB_SUCCESS(test, awaited);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(wait_for_an_unused_job_fails),
	KUNIT_CASE(every_waiter_gets_the_result),
	KUNIT_CASE(wait_timeout_does_not_affect_the_job),
	KUNIT_CASE(fatal_signal_ends_only_a_killable_wait),
	KUNIT_CASE(ended_job_outlives_its_pool),
	KUNIT_CASE_PARAM(call_waits_for_a_callback_on_a_worker, waiting_call_gen_params),
	KUNIT_CASE_PARAM(call_waits_for_a_callback_on_a_canceller, waiting_call_gen_params),
	KUNIT_CASE(job_cannot_wait_for_itself),
	KUNIT_CASE(inline_run_cannot_wait_for_itself),
	KUNIT_CASE(sibling_wait_below_the_cap_grows_the_pool),
	KUNIT_CASE(sibling_wait_grows_the_pool_a_second_time),
	KUNIT_CASE(sibling_wait_at_the_cap_runs_only_the_sibling),
	KUNIT_CASE(chain_longer_than_the_cap_completes),
	KUNIT_CASE(chain_too_deep_for_the_stack_fails_with_edeadlk),
	KUNIT_CASE(many_waiters_do_not_exhaust_the_workers),
	KUNIT_CASE(sibling_wait_completes_after_shutdown),
	KUNIT_CASE(timed_wait_at_the_cap_times_out_without_running_the_job),
	KUNIT_CASE(loop_of_timed_waits_at_the_cap_finishes),
	{},
};

FIXTURE_SUITE(wait, cases);
