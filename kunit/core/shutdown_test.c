// SPDX-License-Identifier: GPL-2.0-only
/*
 * Flushing a pool, and its state transitions from running to terminated.
 */
#include "../helpers/test_thread.h"

static void flush_waits_for_queued_and_running_jobs(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *jobs = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 6);
	struct test_thread *first = spawn_blocked_thread(test, step_flush, jobs);
	struct test_thread *second = spawn_blocked_thread(test, step_flush, jobs);

	finish_jobs(test, jobs + 1, 5);
	sleep_briefly();
	KUNIT_EXPECT_FALSE(test, is_thread_finished(first) || is_thread_finished(second));
	release_latch(jobs);
	KUNIT_EXPECT_EQ(test, join_thread(test, first), 0);
	KUNIT_EXPECT_EQ(test, join_thread(test, second), 0);
	KUNIT_EXPECT_EQ(test, get_end_count(jobs), 1);
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));
}

static void flush_returns_though_the_pool_is_never_idle(struct kunit *test)
{
	struct test_job *resubmitting = create_jobs(test, POOL(test), BLOCK_NONE, 2);

	for (int i = 0; i < 2; i++) {
		resubmitting[i].on_done = step_try_submit;
		SUBMIT(test, &resubmitting[i]);
	}
	join_thread(test, spawn_thread(test, step_flush, resubmitting));
	KUNIT_EXPECT_GE(test, get_end_count(&resubmitting[0]), 1);
	KUNIT_EXPECT_GE(test, get_end_count(&resubmitting[1]), 1);
}

static void flush_ignores_a_later_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *earlier = block_worker(test, pool);
	struct test_thread *flusher = spawn_blocked_thread(test, step_flush, earlier);

	block_worker(test, pool);
	release_latch(earlier);
	join_thread(test, flusher);
	EXPECT_STAT(test, pool, running, 1);
}

static void concurrent_flushes_wait_only_for_their_own_jobs(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 3);
	struct test_job *first = block_worker(test, pool);
	struct test_thread *flushers[] = { spawn_blocked_thread(test, step_flush, first), NULL };
	struct test_job *second = block_worker(test, pool);

	flushers[1] = spawn_blocked_thread(test, step_flush, second);
	block_worker(test, pool);
	release_latch(first);
	join_thread(test, flushers[0]);
	KUNIT_EXPECT_FALSE(test, is_thread_finished(flushers[1]));
	release_latch(second);
	join_thread(test, flushers[1]);
}

static struct test_job *start_inline_run(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *job = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);

	spawn_thread(test, step_submit, job);
	AWAIT(test, get_start_count(job));
	finish_jobs(test, blocker, 1);
	return job;
}

static void flush_waits_for_an_inline_run(struct kunit *test)
{
	struct test_job *job = start_inline_run(test);
	struct test_thread *flusher = spawn_blocked_thread(test, step_flush, job);

	sleep_briefly();
	KUNIT_EXPECT_FALSE(test, is_thread_finished(flusher));
	release_latch(job);
	join_thread(test, flusher);
}

static void termination_waits_for_an_inline_run(struct kunit *test)
{
	struct test_job *job = start_inline_run(test);

	kjob_pool_shutdown(job->pool);
	KUNIT_EXPECT_EQ(test, kjob_pool_await(job->pool, 5), -ETIMEDOUT);
	release_latch(job);
	KUNIT_EXPECT_EQ(test, step_await(job), 0);
	KUNIT_EXPECT_EQ(test, get_end_count(job), 1);
}

static void shutdown_rejects_submits_under_every_policy(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = 1, .policy = get_param_policy(test));
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *queued = submit_new_job(test, pool);
	struct test_job *job = create_job(test, pool);

	kjob_pool_shutdown(pool);
	for (int terminated = 0; terminated < 2; terminated++) {
		KUNIT_EXPECT_EQ(test, step_submit(job), -ESHUTDOWN);
		KUNIT_EXPECT_EQ(test, step_try_submit(job), -ESHUTDOWN);
		KUNIT_EXPECT_EQ(test, step_submit_interruptible(job), -ESHUTDOWN);
		release_latch(blocker);
		KUNIT_ASSERT_EQ(test, step_await(job), 0);
	}
	EXPECT_JOB_SUCCESS(test, queued);
	KUNIT_EXPECT_TRUE(test, has_no_calls(job));
	EXPECT_STAT(test, pool, rejected, 6);
}

static void shutdown_lets_accepted_jobs_finish(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *jobs = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 10);

	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, 0), -ETIMEDOUT);
	call_in_hardirq(step_shutdown, jobs);
	kjob_pool_shutdown(pool);
	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, 2), -ETIMEDOUT);
	EXPECT_STAT(test, pool, state, KJOB_POOL_SHUTDOWN);
	release_latches(jobs, 10);
	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	EXPECT_STAT(test, pool, succeeded, 10);
	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, 0), 0);
}

static void pool_still_grows_after_shutdown(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 4);
	struct test_job *spinner = start_new_jobs(test, pool, BLOCK_SPIN, 1);
	struct test_job *sleeping_jobs = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 4);

	kjob_pool_shutdown(pool);
	finish_jobs(test, spinner, 1);
	AWAIT_STAT(test, pool, running, 4);
	finish_jobs(test, sleeping_jobs, 4);
}

static void job_shuts_its_own_pool_down(struct kunit *test)
{
	struct test_job *job = create_step_job(test, POOL(test), step_shutdown, NULL);
	struct test_thread *awaiter = spawn_blocked_thread(test, step_await, job);

	SUBMIT(test, job);
	KUNIT_EXPECT_EQ(test, join_thread(test, awaiter), 0);
	EXPECT_JOB_SUCCESS(test, job);
}

static void shutdown_now_drops_and_stops(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *sleeping_job = block_worker(test, pool);
	struct test_job *uninterruptible = start_new_jobs(test, pool, BLOCK_UNINTERRUPTIBLE, 1);
	struct test_job *queued = create_jobs(test, pool, BLOCK_NONE, 600);

	for (int i = 0; i < 600; i++) {
		if (i % 300 == 0)
			move_to_nth_cpu(test, i / 300);
		kjob_set_priority(&queued[i].job, i % 30 < 3 ? i % 3 : KJOB_PRIO_NORMAL);
		SUBMIT(test, &queued[i]);
	}
	KUNIT_EXPECT_EQ(test, kjob_pool_shutdown_now(pool), 600);
	EXPECT_STAT(test, pool, dropped, 600);
	for (int i = 0; i < 600; i++)
		KUNIT_ASSERT_TRUE(test, check_job_end(&queued[i], KJOB_DROPPED, -ESHUTDOWN));
	EXPECT_JOB_END(test, sleeping_job, KJOB_INTERRUPTED, -EINTR);

	kjob_pool_shutdown(pool);
	EXPECT_STAT(test, pool, state, KJOB_POOL_STOP);
	KUNIT_EXPECT_EQ(test, kjob_pool_shutdown_now(pool), 0);
	finish_jobs(test, uninterruptible, 1);
}

static long sleep_until_interrupted(struct test_job *job)
{
	return schedule_timeout_interruptible(2 * TEST_TIMEOUT) ? -EINTR : 0;
}

static void shutdown_now_interrupts_a_detached_job(struct kunit *test)
{
	struct test_job *job = create_step_job(test, POOL(test), sleep_until_interrupted, NULL);

	kjob_init_detached(&job->job, test_job_run, NULL);
	SUBMIT(test, job);
	AWAIT(test, get_start_count(job));
	kjob_pool_shutdown_now(job->pool);
	KUNIT_EXPECT_EQ(test, step_await(job), 0);
}

static long step_destroy(struct test_job *job)
{
	kjob_pool_destroy(job->pool);
	return get_end_count(job);
}

static void destroy_runs_what_is_queued(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, POOL(test, .core_workers = 1));
	struct test_job *queued = submit_new_job(test, blocker->pool);
	struct test_thread *destroyer;

	fixture_disown_pool(test, blocker->pool);
	destroyer = spawn_blocked_thread(test, step_destroy, queued);
	release_latch(blocker);
	KUNIT_EXPECT_EQ(test, join_thread(test, destroyer), 1);
	EXPECT_JOB_SUCCESS(test, queued);
}

struct hook_calls {
	atomic_t start_count;
	atomic_t exits;
	atomic_t terminations;
	int exits_at_termination;
};

static int count_start(void *data)
{
	atomic_inc(&((struct hook_calls *)data)->start_count);
	return 0;
}

static void count_exit(void *data)
{
	atomic_inc(&((struct hook_calls *)data)->exits);
}

static void count_termination(void *data)
{
	struct hook_calls *calls = data;

	calls->exits_at_termination = atomic_read(&calls->exits);
	sleep_briefly();
	atomic_inc(&calls->terminations);
}

static void terminated_is_called_once_and_last(struct kunit *test)
{
	struct hook_calls *calls = NEW(test, struct hook_calls);
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .max_workers = 3, .data = calls,
				      .worker_start = count_start, .worker_exit = count_exit,
				      .terminated = count_termination);
	struct test_job *blockers;

	KUNIT_EXPECT_EQ(test, atomic_read(&calls->start_count), 2);
	blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 3);
	kjob_pool_shutdown(pool);
	sleep_briefly();
	KUNIT_EXPECT_EQ(test, atomic_read(&calls->terminations), 0);
	release_latches(blockers, 3);
	KUNIT_ASSERT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&calls->terminations), 1);
	KUNIT_EXPECT_EQ(test, calls->exits_at_termination, 3);

	kjob_pool_shutdown_now(pool);
	fixture_disown_pool(test, pool);
	kjob_pool_destroy(pool);
	KUNIT_EXPECT_EQ(test, atomic_read(&calls->terminations), 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(flush_waits_for_queued_and_running_jobs),
	KUNIT_CASE(flush_returns_though_the_pool_is_never_idle),
	KUNIT_CASE(flush_ignores_a_later_job),
	KUNIT_CASE(concurrent_flushes_wait_only_for_their_own_jobs),
	KUNIT_CASE(flush_waits_for_an_inline_run),
	KUNIT_CASE(termination_waits_for_an_inline_run),
	KUNIT_CASE_PARAM(shutdown_rejects_submits_under_every_policy, policy_gen_params),
	KUNIT_CASE(shutdown_lets_accepted_jobs_finish),
	KUNIT_CASE(pool_still_grows_after_shutdown),
	KUNIT_CASE(job_shuts_its_own_pool_down),
	KUNIT_CASE(shutdown_now_drops_and_stops),
	KUNIT_CASE(shutdown_now_interrupts_a_detached_job),
	KUNIT_CASE(destroy_runs_what_is_queued),
	KUNIT_CASE(terminated_is_called_once_and_last),
	{},
};

FIXTURE_SUITE(shutdown, cases);
