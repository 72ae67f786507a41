// SPDX-License-Identifier: GPL-2.0-only
/*
 * No counter decreases, and a steady pool's gauges equal the sums of its CPUs' gauges.
 */
#include "../helpers/test_task.h"

static void assert_no_counter_decreased(struct kunit *test, const struct kjob_pool_stats *before,
					const struct kjob_pool_stats *after)
{
	for (size_t offset = offsetof(struct kjob_pool_stats, accepted); offset < sizeof(*after);
	     offset += sizeof(u64))
		KUNIT_ASSERT_GE_MSG(test, *(const u64 *)((const void *)after + offset),
				    *(const u64 *)((const void *)before + offset),
				    "the counter at offset %zu decreased", offset);
}

static void counters_do_not_decrease_while_workers_retire(struct kunit *test)
{
	const unsigned int max_workers = 8;
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .max_workers = max_workers, .keepalive_ms = 1);
	struct kjob_pool_stats before = {}, after;

	for (int round = 0; round < 8; round++) {
		unsigned long deadline = jiffies + TEST_TIMEOUT;

		release_latches(start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, max_workers),
				max_workers);
		do {
			KUNIT_ASSERT_TRUE(test, time_before(jiffies, deadline));
			kjob_pool_get_stats(pool, &after);
			assert_no_counter_decreased(test, &before, &after);
			before = after;
			cond_resched();
		} while (after.workers > 1);
	}
}

static void expect_gauges(struct kunit *test, struct kjob_pool *pool, unsigned int expected_queued,
			  unsigned int expected_waiting)
{
	struct kjob_cpu_stats cpu_stats, sum = {};
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		kjob_pool_get_cpu_stats(pool, cpu, &cpu_stats);
		sum.workers += cpu_stats.workers;
		sum.running += cpu_stats.running;
		sum.queued += cpu_stats.queued;
		sum.waiting += cpu_stats.waiting;
	}
	EXPECT_STAT(test, pool, workers, sum.workers);
	EXPECT_STAT(test, pool, running, sum.running);
	EXPECT_STAT(test, pool, queued, sum.queued);
	EXPECT_STAT(test, pool, waiting, sum.waiting);
	KUNIT_EXPECT_EQ(test, sum.queued, expected_queued);
	KUNIT_EXPECT_EQ(test, sum.waiting, expected_waiting);
}

/* Forks the job in @parent->data, and blocks until the teardown. */
static long fork_child_and_block(struct test_job *parent)
{
	struct test_job *child = parent->data;

	kjob_fork(&parent->job, &child->job);
	atomic_inc_return_release(&parent->start_count);
	wait_for_completion(&parent->latch);
	return kjob_join(&child->job);
}

static struct test_job *create_forking_parent(struct kunit *test, struct test_job *child)
{
	struct test_job *parent = create_step_job(test, child->pool, fork_child_and_block, NULL);

	parent->data = child;
	return parent;
}

static void stolen_fork_does_not_hide_a_queued_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *child = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);

	SUBMIT(test, create_forking_parent(test, child));
	AWAIT(test, get_start_count(child));
	submit_new_job(test, pool);
	expect_gauges(test, pool, 1, 0);
}

static void gauges_agree_on_the_fork_of_an_inline_run(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = 1, .policy = KJOB_CALLER_RUNS);
	struct test_job *parent = create_forking_parent(test, create_job(test, pool));

	block_worker(test, pool);
	submit_new_job(test, pool);
	spawn_thread(test, step_submit, parent);
	AWAIT(test, get_start_count(parent) == 2);
	KUNIT_EXPECT_GE(test, STAT(pool, queued), 1);
	expect_gauges(test, pool, STAT(pool, queued), 0);
}

static void gauges_agree_on_a_job_that_its_waiter_runs(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *awaited = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);

	SUBMIT(test, create_step_job(test, pool, step_submit_and_wait, awaited));
	AWAIT(test, get_start_count(awaited));
	submit_new_job(test, pool);
	expect_gauges(test, pool, 1, 0);
}

static void gauges_agree_on_waiting_tasks_and_cancelled_jobs(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob_scope *sequence = SCOPE(test, .rule = KJOB_SCOPE_SEQUENCE);
	struct test_job *queued;

	submit_to_scope(test, sequence, create_blocking_task(test, pool));
	AWAIT_STAT(test, pool, running, 1);
	kjob_cancel(&submit_to_scope(test, sequence, create_task(test, pool))->job);
	submit_delayed_task(test, pool, HOUR);
	submit_new_promises(test, pool, 1);
	queued = submit_new_jobs(test, pool, BLOCK_NONE, 3);
	KUNIT_EXPECT_TRUE(test, kjob_cancel(&queued[1].job));
	expect_gauges(test, pool, 2, 3);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(counters_do_not_decrease_while_workers_retire),
	KUNIT_CASE(stolen_fork_does_not_hide_a_queued_job),
	KUNIT_CASE(gauges_agree_on_the_fork_of_an_inline_run),
	KUNIT_CASE(gauges_agree_on_a_job_that_its_waiter_runs),
	KUNIT_CASE(gauges_agree_on_waiting_tasks_and_cancelled_jobs),
	{},
};

FIXTURE_SUITE(stats, cases);
