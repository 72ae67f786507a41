// SPDX-License-Identifier: GPL-2.0-only
/*
 * KJOB_BLOCK: submitters that sleep until a slot is free.
 */
#include "../helpers/test_thread.h"

static struct kjob_pool *create_one_slot_pool(struct kunit *test)
{
	return POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_BLOCK);
}

static void blocked_submitters_are_admitted_in_order(struct kunit *test)
{
	struct kjob_pool *pool = create_one_slot_pool(test);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 5);
	struct test_thread *submitters[5];

	SUBMIT(test, &jobs[0]);
	for (int i = 1; i < 5; i++) {
		submitters[i] = spawn_blocked_thread(test, step_submit, &jobs[i]);
		AWAIT_STAT(test, pool, blocked_submitters, i);
	}
	for (int i = 1; i < 5; i++) {
		finish_jobs(test, &jobs[i - 1], 1);
		KUNIT_EXPECT_EQ(test, join_thread(test, submitters[i]), 0);
		AWAIT_STAT(test, pool, blocked_submitters, 4 - i);
	}
	finish_jobs(test, &jobs[4], 1);
}

/* The callback is the earliest point at which a new submit can see the free slot. */
static void blocked_submitter_is_admitted_before_a_new_submit(struct kunit *test)
{
	struct kjob_pool *pool = create_one_slot_pool(test);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 3);
	struct test_thread *submitter;

	jobs[0].on_done = step_try_submit;
	jobs[0].target = &jobs[2];
	SUBMIT(test, &jobs[0]);
	submitter = spawn_blocked_thread(test, step_submit, &jobs[1]);
	finish_jobs(test, &jobs[0], 1);
	KUNIT_EXPECT_EQ(test, jobs[0].done_result, -EAGAIN);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
}

/* One free slot must wake the submitter, however many slots stay in use. */
static void one_free_slot_wakes_a_blocked_submitter(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 2, .capacity = 64, .policy = KJOB_BLOCK);
	struct test_job *running = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_job *queued = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 64);
	struct test_job *excess = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_thread *submitter = spawn_blocked_thread(test, step_submit, &excess[0]);

	release_latch(running);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
	submitter = spawn_blocked_thread(test, step_submit, &excess[1]);
	KUNIT_EXPECT_TRUE(test, kjob_cancel(&queued[63].job));
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
}

static void expect_no_slot_leak(struct kunit *test, struct test_job *blocker,
				struct test_job *refused)
{
	KUNIT_EXPECT_TRUE(test, has_no_calls(refused));
	EXPECT_STAT(test, blocker->pool, blocked_submitters, 0);
	finish_jobs(test, blocker, 1);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, blocker->pool), 1);
	KUNIT_EXPECT_EQ(test, step_submit_and_wait(refused), 0);
}

static void blocked_submit_times_out(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, create_one_slot_pool(test));
	struct test_job *job = create_job(test, blocker->pool);

	KUNIT_EXPECT_EQ(test, kjob_submit_timeout(blocker->pool, &job->job, 0), -ETIMEDOUT);
	KUNIT_EXPECT_EQ(test, kjob_submit_timeout(blocker->pool, &job->job, 2), -ETIMEDOUT);
	expect_no_slot_leak(test, blocker, job);
}

static void only_a_fatal_signal_ends_the_sleep(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, create_one_slot_pool(test));
	struct test_job *job = create_job(test, blocker->pool);
	struct test_thread *submitter = spawn_blocked_thread(test, step_submit, job);

	signal_thread(submitter, SIGUSR1);
	sleep_briefly();
	KUNIT_EXPECT_FALSE(test, is_thread_finished(submitter));
	signal_thread(submitter, SIGKILL);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), -EINTR);
	expect_no_slot_leak(test, blocker, job);
}

static void any_signal_ends_an_interruptible_sleep(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, create_one_slot_pool(test));
	struct test_job *job = create_job(test, blocker->pool);
	struct test_thread *submitter = spawn_blocked_thread(test, step_submit_interruptible, job);

	signal_thread(submitter, SIGUSR1);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), -EINTR);
	expect_no_slot_leak(test, blocker, job);
}

static void killed_submitter_passes_its_slot_to_the_next(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, create_one_slot_pool(test));
	struct test_thread *first =
		spawn_blocked_thread(test, step_submit, create_job(test, blocker->pool));
	struct test_thread *second =
		spawn_blocked_thread(test, step_submit, create_job(test, blocker->pool));

	signal_thread(first, SIGKILL);
	release_latch(blocker);
	KUNIT_EXPECT_EQ(test, join_thread(test, second), 0);
	join_thread(test, first);
	kjob_pool_flush(blocker->pool);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, blocker->pool), 1);
}

static void shutdown_wakes_every_blocked_submitter(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, create_one_slot_pool(test));
	struct test_job *jobs = create_jobs(test, blocker->pool, BLOCK_NONE, 3);
	struct test_thread *submitters[3];

	for (int i = 0; i < 3; i++)
		submitters[i] = spawn_blocked_thread(test, step_submit, &jobs[i]);
	kjob_pool_shutdown(blocker->pool);
	for (int i = 0; i < 3; i++) {
		KUNIT_EXPECT_EQ(test, join_thread(test, submitters[i]), -ESHUTDOWN);
		KUNIT_EXPECT_TRUE(test, has_no_calls(&jobs[i]));
	}
}

static long monopolize_cpu(struct test_job *job)
{
	set_cpus_allowed_ptr(current, cpumask_of(job->cpu));
	sched_set_fifo(current);
	release_latch(job);
	mdelay(500);
	return 0;
}

/* The submitter cannot run until the pool could have been freed. KASAN detects a use after free. */
static void destroy_waits_for_a_submitter_that_is_slow_to_wake(struct kunit *test)
{
	struct test_job *blocker, *spinner = create_job(test, NULL);
	struct test_thread *submitter;

	require_cpus(test, 2);
	move_to_nth_cpu(test, 0);
	blocker = block_worker(test, create_one_slot_pool(test));
	submitter = spawn_blocked_thread(test, step_submit, create_job(test, blocker->pool));
	spinner->cpu = cpumask_last(get_default_cpus(test));
	set_cpus_allowed_ptr(submitter->task, cpumask_of(spinner->cpu));
	spawn_thread(test, monopolize_cpu, spinner);
	AWAIT(test, completion_done(&spinner->latch));

	kjob_pool_shutdown_now(blocker->pool);
	fixture_disown_pool(test, blocker->pool);
	kjob_pool_destroy(blocker->pool);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), -ESHUTDOWN);
}

static void only_worker_runs_what_it_submits_to_its_full_pool(struct kunit *test)
{
	struct test_job *inner = create_job(test, create_one_slot_pool(test));
	struct test_job *outer = create_step_job(test, inner->pool, step_submit, inner);

	SUBMIT(test, outer);
	EXPECT_JOB_SUCCESS(test, outer);
	EXPECT_JOB_SUCCESS(test, inner);
	KUNIT_EXPECT_PTR_EQ(test, inner->task, outer->task);
	EXPECT_STAT(test, inner->pool, inline_runs, 1);
}

static void worker_of_another_pool_sleeps(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, create_one_slot_pool(test));
	struct test_job *inner = create_job(test, blocker->pool);
	struct test_job *outer =
		create_step_job(test, create_one_slot_pool(test), step_submit, inner);

	SUBMIT(test, outer);
	AWAIT_STAT(test, blocker->pool, blocked_submitters, 1);
	release_latch(blocker);
	EXPECT_JOB_SUCCESS(test, inner);
	KUNIT_EXPECT_PTR_EQ(test, inner->task, blocker->task);
}

static long submit_and_join(struct test_job *job)
{
	return step_submit(job) ?: kjob_join(&job->job);
}

/* Every slot belongs to a job that its joiner runs, so a sleep for one would never end. */
static void joiner_runs_what_its_job_submits_to_the_full_pool(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 3, .policy = KJOB_BLOCK);
	struct test_job *blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_job *parents = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 3);
	struct test_job *children = create_jobs(test, pool, BLOCK_NONE, 3);
	struct test_thread *joiners[3];

	for (int i = 0; i < 3; i++) {
		kjob_init(&parents[i].job, test_job_run, NULL);
		parents[i].step = step_submit;
		parents[i].target = &children[i];
		joiners[i] = spawn_thread(test, submit_and_join, &parents[i]);
		AWAIT(test, get_start_count(&parents[i]));
	}
	finish_jobs(test, blockers, 2);
	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_CAPACITY, .capacity = 1), 0);

	for (int i = 0; i < 3; i++) {
		release_latch(&parents[i]);
		KUNIT_EXPECT_EQ(test, join_thread(test, joiners[i]), 0);
		EXPECT_JOB_SUCCESS(test, &children[i]);
	}
	KUNIT_EXPECT_PTR_EQ(test, children[0].task, joiners[0]->task);
}

static long submit_with_caller_runs(struct test_job *job)
{
	return kjob_submit_policy(job->pool, &job->job, KJOB_CALLER_RUNS);
}

static void submitter_runs_what_its_inline_job_submits_to_the_full_pool(struct kunit *test)
{
	struct kjob_pool *pool = block_worker(test, create_one_slot_pool(test))->pool;
	struct test_job *child = create_job(test, pool);
	struct test_job *parent = create_step_job(test, pool, step_submit, child);
	struct test_thread *submitter = spawn_thread(test, submit_with_caller_runs, parent);

	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
	EXPECT_JOB_SUCCESS(test, child);
	KUNIT_EXPECT_PTR_EQ(test, child->task, submitter->task);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(blocked_submitters_are_admitted_in_order),
	KUNIT_CASE(blocked_submitter_is_admitted_before_a_new_submit),
	KUNIT_CASE(one_free_slot_wakes_a_blocked_submitter),
	KUNIT_CASE(blocked_submit_times_out),
	KUNIT_CASE(only_a_fatal_signal_ends_the_sleep),
	KUNIT_CASE(any_signal_ends_an_interruptible_sleep),
	KUNIT_CASE(killed_submitter_passes_its_slot_to_the_next),
	KUNIT_CASE(shutdown_wakes_every_blocked_submitter),
	KUNIT_CASE(destroy_waits_for_a_submitter_that_is_slow_to_wake),
	KUNIT_CASE(only_worker_runs_what_it_submits_to_its_full_pool),
	KUNIT_CASE(worker_of_another_pool_sleeps),
	KUNIT_CASE(joiner_runs_what_its_job_submits_to_the_full_pool),
	KUNIT_CASE(submitter_runs_what_its_inline_job_submits_to_the_full_pool),
	{},
};

FIXTURE_SUITE(block, cases);
