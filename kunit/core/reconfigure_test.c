// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reconfiguring a running pool with kjob_pool_set().
 */
#include "../helpers/test_thread.h"

#define SET_WORKERS (KJOB_SET_CORE_WORKERS | KJOB_SET_MAX_WORKERS)

struct resize_case {
	const char *name;
	unsigned int core, max;
	unsigned int settings, set_core, set_max;
	int err;
	unsigned int new_core, new_max;
};

static const struct resize_case resize_cases[] = {
	{ "both", 2, 4, SET_WORKERS, 1, 3, 0, 1, 3 },
	{ "core within max", 2, 4, KJOB_SET_CORE_WORKERS, 3, 9, 0, 3, 4 },
	{ "core raises max", 2, 4, KJOB_SET_CORE_WORKERS, 5, 0, 0, 5, 5 },
	{ "max lowers core", 2, 4, KJOB_SET_MAX_WORKERS, 0, 1, 0, 1, 1 },
	{ "fixed stays fixed", 3, 3, KJOB_SET_CORE_WORKERS, 2, 0, 0, 2, 2 },
	{ "core above max", 2, 4, SET_WORKERS, 4, 3, -EINVAL, 2, 4 },
	{ "past the limit", 2, 4, KJOB_SET_MAX_WORKERS, 0, KJOB_WORKERS_MAX + 1, -EINVAL, 2, 4 },
	{ "unknown setting", 2, 4, SET_WORKERS | BIT(31), 1, 1, -EINVAL, 2, 4 },
};

KUNIT_ARRAY_PARAM_DESC(resize_case, resize_cases, name);

static void core_and_max_stay_consistent(struct kunit *test)
{
	const struct resize_case *resize_case = test->param_value;
	struct kjob_pool *pool = POOL(test, .core_workers = resize_case->core,
				      .max_workers = resize_case->max, .keepalive_ms = 1,
				      .capacity = 1);
	struct kjob_pool_config config;

	KUNIT_EXPECT_EQ(test,
			SET_CONFIG(pool, resize_case->settings,
				   .core_workers = resize_case->set_core,
				   .max_workers = resize_case->set_max),
			resize_case->err);
	kjob_pool_get_config(pool, &config);
	KUNIT_EXPECT_EQ(test, config.core_workers, resize_case->new_core);
	KUNIT_EXPECT_EQ(test, config.max_workers, resize_case->new_max);
	AWAIT_STAT(test, pool, workers, resize_case->new_core);
	AWAIT_STAT(test, pool, free_places, resize_case->new_core + 1);
}

static void rejected_change_has_no_effect(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 2);

	KUNIT_EXPECT_EQ(test,
			SET_CONFIG(pool, KJOB_SET_CAPACITY | KJOB_SET_POLICY, .capacity = 9,
				   .policy = KJOB_BLOCK + 1),
			-EINVAL);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 3);
	kjob_pool_shutdown(pool);
	KUNIT_EXPECT_EQ(test, SET_CONFIG(pool, KJOB_SET_CAPACITY, .capacity = 9), -ESHUTDOWN);
}

static void smaller_capacity_evicts_nothing(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 64);
	struct test_job *jobs = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 6);

	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_CAPACITY, .capacity = 2), 0);
	for (int remaining = 6; remaining; remaining--) {
		EXPECT_STAT(test, pool, free_places, max(3 - remaining, 0));
		KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), max(3 - remaining, 0));
		finish_jobs(test, jobs++, 1);
	}
	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_CAPACITY, .capacity = KJOB_HANDOFF), 0);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 1);
}

static struct test_thread *block_on_full_pool(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 1, .policy = KJOB_BLOCK,
				      .growth = KJOB_GROW_WHEN_FULL);

	submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	return spawn_blocked_thread(test, step_submit, create_job(test, pool));
}

static void larger_capacity_admits_a_blocked_submitter(struct kunit *test)
{
	struct test_thread *submitter = block_on_full_pool(test);

	KUNIT_ASSERT_EQ(test, SET_CONFIG(submitter->job->pool, KJOB_SET_CAPACITY, .capacity = 3),
			0);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, submitter->job->pool), 1);
}

static void higher_cap_admits_a_blocked_submitter(struct kunit *test)
{
	struct test_thread *submitter = block_on_full_pool(test);

	KUNIT_ASSERT_EQ(
		test, SET_CONFIG(submitter->job->pool, KJOB_SET_MAX_WORKERS, .max_workers = 2), 0);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
}

static void added_workers_run_queued_jobs(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);

	submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 8);
	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_CORE_WORKERS, .core_workers = 3), 0);
	AWAIT_STAT(test, pool, running, 3);
	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_MAX_WORKERS, .max_workers = 5), 0);
	AWAIT_STAT(test, pool, running, 5);
}

static void workers_above_a_lowered_cap_finish_and_retire(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 4);
	struct test_job *running = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 4);
	struct test_job *queued = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 4);

	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_MAX_WORKERS, .max_workers = 2), 0);
	finish_jobs(test, running, 4);
	AWAIT_STAT(test, pool, workers, 2);
	AWAIT_STAT(test, pool, running, 2);
	finish_jobs(test, queued, 4);
}

static void pool_reduced_to_one_worker_becomes_ordered(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 4);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 9);

	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_MAX_WORKERS, .max_workers = 1), 0);
	for (int i = 0; i < 9; i++) {
		move_to_nth_cpu(test, i * 3);
		SUBMIT(test, &jobs[i]);
	}
	for (int i = 0; i < 9; i++)
		finish_jobs(test, &jobs[i], 1);
}

static int reject_job(struct kjob_pool *pool, struct kjob *job, void *data)
{
	return -EXFULL;
}

static void new_policy_applies_to_the_next_submit(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 2);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, 3);

	start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	for (int i = 0; i < 2; i++) {
		move_to_nth_cpu(test, 1 - i);
		SUBMIT(test, &jobs[i]);
	}
	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_POLICY, .handler = reject_job), 0);
	KUNIT_EXPECT_EQ(test, step_submit(&jobs[2]), -EXFULL);
	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_POLICY, .policy = KJOB_DISCARD_OLDEST), 0);
	SUBMIT(test, &jobs[2]);
	KUNIT_EXPECT_EQ(test, get_end_count(&jobs[0]) + get_end_count(&jobs[1]), 1);
	KUNIT_EXPECT_TRUE(test, has_no_calls(&jobs[2]));
}

static void new_growth_rule_applies_to_waiting_jobs(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .max_workers = 2, .growth = KJOB_GROW_WHEN_FULL);
	struct test_job *waiting;

	block_worker(test, pool);
	waiting = submit_new_job(test, pool);
	sleep_briefly();
	KUNIT_EXPECT_TRUE(test, has_no_calls(waiting));
	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_GROWTH, .growth = KJOB_GROW_WHEN_BLOCKED),
			0);
	EXPECT_JOB_SUCCESS(test, waiting);
}

static long set_capacity_until_shutdown(struct test_job *job)
{
	int err;

	do {
		err = SET_CONFIG(job->pool, KJOB_SET_CAPACITY, .capacity = ++job->value % 2 + 1);
		cond_resched();
	} while (!err);
	return err;
}

static void change_may_race_with_workers_that_start_and_retire(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_thread *setter =
		spawn_thread(test, set_capacity_until_shutdown, create_job(test, pool));

	for (int round = 0; round < 50; round++) {
		KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_CORE_WORKERS, .core_workers = 4),
				0);
		finish_jobs(test, start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 4), 4);
		KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_CORE_WORKERS, .core_workers = 1),
				0);
		AWAIT_STAT(test, pool, workers, 1);
	}
	kjob_pool_shutdown(pool);
	KUNIT_EXPECT_EQ(test, join_thread(test, setter), -ESHUTDOWN);
}

static unsigned int get_max_workers(struct kjob_pool *pool)
{
	struct kjob_pool_config config;

	kjob_pool_get_config(pool, &config);
	return config.max_workers;
}

static void zero_max_workers_restores_the_default_of_creation(struct kunit *test)
{
	struct kjob_pool *pools[] = { POOL(test), POOL(test, .core_workers = 2) };
	unsigned int expected[] = { cpumask_weight(get_default_cpus(test)) + 256, 2 };

	for (int i = 0; i < ARRAY_SIZE(pools); i++) {
		KUNIT_EXPECT_EQ(test, get_max_workers(pools[i]), expected[i]);
		KUNIT_ASSERT_EQ(test,
				SET_CONFIG(pools[i], KJOB_SET_MAX_WORKERS, .max_workers = 100), 0);
		KUNIT_ASSERT_EQ(test, SET_CONFIG(pools[i], KJOB_SET_MAX_WORKERS, .max_workers = 0),
				0);
		KUNIT_EXPECT_EQ(test, get_max_workers(pools[i]), expected[i]);
	}
}

/* The polling interval is far shorter than the keep-alive. */
static void repeated_changes_do_not_restart_the_keepalive(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .max_workers = 3, .capacity = 8, .keepalive_ms = 300);

	finish_jobs(test, start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 3), 3);
	AWAIT(test,
	      !SET_CONFIG(pool, KJOB_SET_CAPACITY, .capacity = 8) && STAT(pool, workers) == 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(core_and_max_stay_consistent, resize_case_gen_params),
	KUNIT_CASE(rejected_change_has_no_effect),
	KUNIT_CASE(smaller_capacity_evicts_nothing),
	KUNIT_CASE(larger_capacity_admits_a_blocked_submitter),
	KUNIT_CASE(higher_cap_admits_a_blocked_submitter),
	KUNIT_CASE(added_workers_run_queued_jobs),
	KUNIT_CASE(workers_above_a_lowered_cap_finish_and_retire),
	KUNIT_CASE(pool_reduced_to_one_worker_becomes_ordered),
	KUNIT_CASE(new_policy_applies_to_the_next_submit),
	KUNIT_CASE(new_growth_rule_applies_to_waiting_jobs),
	KUNIT_CASE(change_may_race_with_workers_that_start_and_retire),
	KUNIT_CASE(zero_max_workers_restores_the_default_of_creation),
	KUNIT_CASE(repeated_changes_do_not_restart_the_keepalive),
	{},
};

FIXTURE_SUITE(reconfigure, cases);
