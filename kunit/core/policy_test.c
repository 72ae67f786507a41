// SPDX-License-Identifier: GPL-2.0-only
/*
 * Submits to a full pool, under the policies that do not sleep.
 */
#include "../helpers/test_thread.h"

/* Creates a pool with one slot, which a blocked job holds. */
static struct kjob_pool *create_full_pool(struct kunit *test, enum kjob_policy policy)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = policy);

	block_worker(test, pool);
	return pool;
}

static void abort_rejects_and_counts(struct kunit *test)
{
	struct kjob_pool *pool = create_full_pool(test, KJOB_ABORT);
	struct test_job *job = create_job(test, pool);

	KUNIT_EXPECT_EQ(test, step_submit(job), -EAGAIN);
	KUNIT_EXPECT_TRUE(test, has_no_calls(job));
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&job->job, TEST_TIMEOUT), -ENOENT);
	EXPECT_STAT(test, pool, rejected, 1);
	EXPECT_STAT(test, pool, accepted, 1);
}

static void try_submit_applies_no_policy(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = 1, .policy = get_param_policy(test));
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, 2);

	KUNIT_EXPECT_EQ(test, call_in_hardirq(step_try_submit, &jobs[0]), 0);
	KUNIT_EXPECT_EQ(test, call_in_hardirq(step_try_submit, &jobs[1]), -EAGAIN);
	KUNIT_EXPECT_EQ(test, step_try_submit(&jobs[1]), -EAGAIN);
	release_latch(blocker);
	EXPECT_JOB_SUCCESS(test, &jobs[0]);
	KUNIT_EXPECT_TRUE(test, has_no_calls(&jobs[1]));
	EXPECT_STAT(test, pool, rejected, 2);
}

static void caller_runs_and_ends_the_job(struct kunit *test)
{
	struct kjob_pool *pool = create_full_pool(test, KJOB_CALLER_RUNS);
	struct test_job *job = create_job(test, pool);

	job->value = -EIO;
	SUBMIT(test, job);
	KUNIT_EXPECT_EQ(test, get_end_count(job), 1);
	EXPECT_JOB_END(test, job, KJOB_FAILED, -EIO);
	KUNIT_EXPECT_PTR_EQ(test, job->task, current);
	EXPECT_STAT(test, pool, inline_runs, 1);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 0);
}

static void nested_inline_runs_stop_before_the_stack_ends(struct kunit *test)
{
	const int depth = 1000;
	struct kjob_pool *pool = create_full_pool(test, KJOB_CALLER_RUNS);
	struct test_job *chain = create_jobs(test, pool, BLOCK_NONE, depth);
	int run_count = 0;

	for (int i = 0; i < depth - 1; i++) {
		chain[i].step = step_submit;
		chain[i].target = &chain[i + 1];
	}
	SUBMIT(test, chain);
	while (run_count < depth && get_end_count(&chain[run_count]))
		run_count++;
	KUNIT_ASSERT_GE(test, run_count, 2);
	KUNIT_EXPECT_LT(test, run_count, depth);
	EXPECT_JOB_END(test, &chain[run_count - 1], KJOB_FAILED, -EAGAIN);
}

static struct test_thread *run_inline(struct kunit *test, struct test_job *job, step_fn submit)
{
	struct test_thread *caller = spawn_thread(test, submit, job);

	AWAIT(test, get_start_count(job));
	KUNIT_EXPECT_PTR_EQ(test, job->task, caller->task);
	return caller;
}

static struct test_job *create_inline_spinner(struct kunit *test)
{
	return create_jobs(test, create_full_pool(test, KJOB_CALLER_RUNS), BLOCK_SPIN, 1);
}

static long submit_and_check_signals(struct test_job *job)
{
	return step_submit(job) ?: signal_pending(current);
}

static void cancel_stops_an_inline_run_by_flag_alone(struct kunit *test)
{
	struct test_job *job = create_inline_spinner(test);
	struct test_thread *caller = run_inline(test, job, submit_and_check_signals);

	KUNIT_EXPECT_FALSE(test, kjob_cancel(&job->job));
	EXPECT_JOB_END(test, job, KJOB_INTERRUPTED, -EINTR);
	KUNIT_EXPECT_EQ(test, join_thread(test, caller), 0);
}

static void shutdown_now_stops_an_inline_run(struct kunit *test)
{
	struct test_job *job = create_inline_spinner(test);

	run_inline(test, job, step_submit);
	kjob_pool_shutdown_now(job->pool);
	EXPECT_JOB_END(test, job, KJOB_INTERRUPTED, -EINTR);
}

static void only_a_fatal_signal_stops_an_inline_run(struct kunit *test)
{
	struct test_job *job = create_inline_spinner(test);
	struct test_thread *caller = run_inline(test, job, step_submit);

	signal_thread(caller, SIGUSR1);
	sleep_briefly();
	KUNIT_EXPECT_EQ(test, get_end_count(job), 0);
	signal_thread(caller, SIGKILL);
	EXPECT_JOB_END(test, job, KJOB_INTERRUPTED, -EINTR);
}

static void any_signal_stops_an_interruptible_inline_run(struct kunit *test)
{
	struct test_job *job = create_inline_spinner(test);

	signal_thread(run_inline(test, job, step_submit_interruptible), SIGUSR1);
	EXPECT_JOB_END(test, job, KJOB_INTERRUPTED, -EINTR);
}

static void discard_ends_the_new_job(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = 1, .policy = KJOB_DISCARD);
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *queued = submit_new_job(test, pool);
	struct test_job *job = create_job(test, pool);

	KUNIT_EXPECT_EQ(test, step_submit_and_wait(job), -ENOBUFS);
	EXPECT_JOB_END(test, job, KJOB_DISCARDED, -ENOBUFS);
	EXPECT_STAT(test, pool, discarded, 1);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 0);
	release_latch(blocker);
	EXPECT_JOB_SUCCESS(test, queued);
}

static struct kjob_pool *create_evicting_pool(struct kunit *test, unsigned int capacity)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 2, .capacity = capacity, .policy = KJOB_DISCARD_OLDEST);

	start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	return pool;
}

static void discard_oldest_evicts_by_age_across_cpus(struct kunit *test)
{
	struct test_job *jobs = create_jobs(test, create_evicting_pool(test, 4), BLOCK_NONE, 12);

	for (int i = 0; i < 12; i++) {
		move_to_nth_cpu(test, i * 5 / 3);
		SUBMIT(test, &jobs[i]);
		if (i >= 4)
			EXPECT_JOB_END(test, &jobs[i - 4], KJOB_DISCARDED, -ENOBUFS);
	}
	EXPECT_STAT(test, jobs->pool, discarded, 8);
	EXPECT_STAT(test, jobs->pool, queued, 4);
}

static void discard_oldest_takes_the_lowest_priority(struct kunit *test)
{
	static const enum kjob_priority priorities[] = {
		KJOB_PRIO_HIGH, KJOB_PRIO_NORMAL, KJOB_PRIO_LOW,  KJOB_PRIO_LOW,
		KJOB_PRIO_HIGH, KJOB_PRIO_HIGH,	  KJOB_PRIO_HIGH, KJOB_PRIO_HIGH,
	};
	static const int victims[] = { 2, 3, 1, 0 };
	struct test_job *jobs = create_jobs(test, create_evicting_pool(test, 4), BLOCK_NONE, 8);

	for (int i = 0; i < 8; i++) {
		KUNIT_ASSERT_EQ(test, kjob_set_priority(&jobs[i].job, priorities[i]), 0);
		SUBMIT(test, &jobs[i]);
		if (i >= 4)
			KUNIT_EXPECT_EQ(test, get_end_count(&jobs[victims[i - 4]]), 1);
	}
}

static void waiter_of_an_evicted_job_wakes(struct kunit *test)
{
	struct kjob_pool *pool = create_evicting_pool(test, 1);
	struct test_job *victim = submit_new_job(test, pool);
	struct test_thread *waiter = spawn_blocked_thread(test, step_wait, victim);

	SUBMIT(test, create_job(test, pool));
	KUNIT_EXPECT_EQ(test, join_thread(test, waiter), -ENOBUFS);
	EXPECT_JOB_END(test, victim, KJOB_DISCARDED, -ENOBUFS);
}

static void evicted_job_cannot_reacquire_its_slot(struct kunit *test)
{
	struct kjob_pool *pool = create_evicting_pool(test, 1);
	struct test_job *victim = create_job(test, pool);
	struct test_job *new_job = create_job(test, pool);

	victim->on_done = step_try_submit;
	SUBMIT(test, victim);
	SUBMIT(test, new_job);
	KUNIT_EXPECT_EQ(test, victim->done_result, -EAGAIN);
	KUNIT_EXPECT_TRUE(test, has_no_calls(new_job));
}

static void new_job_is_discarded_if_none_can_be_evicted(struct kunit *test)
{
	struct test_job *job = create_job(test, create_full_pool(test, KJOB_DISCARD_OLDEST));

	SUBMIT(test, job);
	KUNIT_EXPECT_EQ(test, get_end_count(job), 1);
	EXPECT_JOB_END(test, job, KJOB_DISCARDED, -ENOBUFS);
}

static void submit_policy_overrides_the_pools_policy(struct kunit *test)
{
	struct kjob_pool *pool = create_full_pool(test, KJOB_BLOCK);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, 2);

	KUNIT_EXPECT_EQ(test, kjob_submit_policy(pool, &jobs[0].job, KJOB_BLOCK + 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, kjob_submit_policy(pool, &jobs[0].job, KJOB_ABORT), -EAGAIN);
	KUNIT_EXPECT_EQ(test, kjob_submit_policy(pool, &jobs[0].job, KJOB_DISCARD), 0);
	KUNIT_EXPECT_EQ(test, kjob_submit_policy(pool, &jobs[1].job, KJOB_CALLER_RUNS), 0);
	EXPECT_JOB_END(test, &jobs[0], KJOB_DISCARDED, -ENOBUFS);
	EXPECT_JOB_SUCCESS(test, &jobs[1]);
}

static int submit_to_overflow_pool(struct kjob_pool *pool, struct kjob *job, void *overflow_pool)
{
	return kjob_submit(overflow_pool, job) ? -EXFULL : 0;
}

static void handler_decides_when_the_pool_is_full(struct kunit *test)
{
	struct kjob_pool *overflow_pool = POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF);
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF,
				      .handler = submit_to_overflow_pool, .data = overflow_pool);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 4);

	SUBMIT(test, &jobs[0]);
	EXPECT_STAT(test, overflow_pool, accepted, 0);
	KUNIT_EXPECT_EQ(test, step_try_submit(&jobs[1]), -EAGAIN);
	SUBMIT(test, &jobs[1]);
	EXPECT_STAT(test, overflow_pool, accepted, 1);
	KUNIT_EXPECT_EQ(test, step_submit(&jobs[2]), -EXFULL);
	kjob_pool_shutdown(pool);
	KUNIT_EXPECT_EQ(test, step_submit(&jobs[3]), -ESHUTDOWN);
	finish_jobs(test, jobs, 2);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(abort_rejects_and_counts),
	KUNIT_CASE_PARAM(try_submit_applies_no_policy, policy_gen_params),
	KUNIT_CASE(caller_runs_and_ends_the_job),
	KUNIT_CASE(nested_inline_runs_stop_before_the_stack_ends),
	KUNIT_CASE(cancel_stops_an_inline_run_by_flag_alone),
	KUNIT_CASE(shutdown_now_stops_an_inline_run),
	KUNIT_CASE(only_a_fatal_signal_stops_an_inline_run),
	KUNIT_CASE(any_signal_stops_an_interruptible_inline_run),
	KUNIT_CASE(discard_ends_the_new_job),
	KUNIT_CASE(discard_oldest_evicts_by_age_across_cpus),
	KUNIT_CASE(discard_oldest_takes_the_lowest_priority),
	KUNIT_CASE(waiter_of_an_evicted_job_wakes),
	KUNIT_CASE(evicted_job_cannot_reacquire_its_slot),
	KUNIT_CASE(new_job_is_discarded_if_none_can_be_evicted),
	KUNIT_CASE(submit_policy_overrides_the_pools_policy),
	KUNIT_CASE(handler_decides_when_the_pool_is_full),
	{},
};

FIXTURE_SUITE(policy, cases);
