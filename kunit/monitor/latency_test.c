// SPDX-License-Identifier: GPL-2.0-only
/*
 * The latency histograms, and the time that submitters spend blocked.
 */
#include "../helpers/test_task.h"

#define SLEEP_NS (30 * NSEC_PER_MSEC)
#define JOB_COUNT 2000

static struct kjob_latency *get_final_latency(struct kunit *test, struct kjob_pool *pool)
{
	struct kjob_latency *latency = NEW(test, struct kjob_latency);

	/*
	 * A worker records a job's times after the job has ended, so wait for the workers
	 * to exit.
	 */
	kjob_pool_shutdown(pool);
	KUNIT_ASSERT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	kjob_pool_get_latency(pool, latency);
	return latency;
}

/* Returns the number of jobs in the buckets whose upper bound exceeds @ns. */
static u64 count_jobs_above(const struct kjob_histogram *histogram, u64 ns)
{
	u64 count = 0;

	for (int i = 0; i < KJOB_BUCKETS; i++)
		count += kjob_bucket_ns(i + 1) > ns ? histogram->buckets[i] : 0;
	return count;
}

static void times_fall_in_their_buckets(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	u64 start = ktime_get_ns(), elapsed, queue_wait_ns;
	struct test_job *job = block_worker(test, pool);
	struct kjob_latency *latency;

	sleep_at_least(SLEEP_NS);
	release_latch(job);
	latency = get_final_latency(test, pool);
	elapsed = ktime_get_ns() - start;
	queue_wait_ns = latency->queue_wait.sum_ns;

	KUNIT_EXPECT_GE(test, latency->run_time.sum_ns, SLEEP_NS);
	KUNIT_EXPECT_LE(test, latency->run_time.sum_ns + queue_wait_ns, elapsed + NSEC_PER_USEC);
	for (int i = 0; i < KJOB_BUCKETS; i++) {
		KUNIT_EXPECT_EQ(test, latency->run_time.buckets[i],
				kjob_bucket_ns(i) <= latency->run_time.sum_ns &&
					latency->run_time.sum_ns < kjob_bucket_ns(i + 1));
		KUNIT_EXPECT_EQ(test, latency->queue_wait.buckets[i],
				kjob_bucket_ns(i) <= queue_wait_ns &&
					queue_wait_ns < kjob_bucket_ns(i + 1));
	}
}

static void queue_wait_starts_when_the_task_is_ready(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *blocker = block_worker(test, pool);
	struct test_task *delayed = create_task(test, pool);
	struct kjob_latency *latency;
	u64 start = ktime_get_ns();

	kjob_task_delay(&delayed->task, SLEEP_NS);
	submit_task(test, delayed);
	AWAIT_STAT(test, pool, waiting, 0);
	sleep_at_least(SLEEP_NS);
	release_latch(blocker);
	latency = get_final_latency(test, pool);

	KUNIT_EXPECT_GE(test, count_jobs_above(&latency->queue_wait, SLEEP_NS), 1);
	KUNIT_EXPECT_EQ(test, count_jobs_above(&latency->queue_wait, 0), 2);
	KUNIT_EXPECT_LE(test, count_jobs_above(&latency->queue_wait, 2 * (ktime_get_ns() - start)),
			1);
}

static void samples_are_weighted_for_unsampled_jobs(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = JOB_COUNT);
	struct test_job *blocker = block_worker(test, pool);
	struct kjob_latency *latency;

	submit_new_jobs(test, pool, BLOCK_NONE, JOB_COUNT);
	sleep_at_least(SLEEP_NS);
	release_latch(blocker);
	latency = get_final_latency(test, pool);

	/* Only each CPU's jobs after its last sample are missing. */
	KUNIT_EXPECT_GE(test, count_jobs_above(&latency->queue_wait, SLEEP_NS), JOB_COUNT / 2);
	KUNIT_EXPECT_LE(test, count_jobs_above(&latency->queue_wait, 0), JOB_COUNT + 1);
	KUNIT_EXPECT_EQ(test, count_jobs_above(&latency->run_time, 0),
			count_jobs_above(&latency->queue_wait, 0));
}

static void time_blocked_in_submit_is_counted(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_BLOCK);
	struct test_job *blocker = block_worker(test, pool);
	u64 start = ktime_get_ns();
	struct test_thread *submitter =
		spawn_blocked_thread(test, step_submit, create_job(test, pool));

	EXPECT_STAT(test, pool, blocked_ns, 0);
	sleep_at_least(SLEEP_NS);
	release_latch(blocker);
	KUNIT_ASSERT_EQ(test, join_thread(test, submitter), 0);
	KUNIT_EXPECT_GE(test, STAT(pool, blocked_ns), SLEEP_NS);
	KUNIT_EXPECT_LE(test, STAT(pool, blocked_ns), ktime_get_ns() - start);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(times_fall_in_their_buckets),
	KUNIT_CASE(queue_wait_starts_when_the_task_is_ready),
	KUNIT_CASE(samples_are_weighted_for_unsampled_jobs),
	KUNIT_CASE(time_blocked_in_submit_is_counted),
	{},
};

FIXTURE_SUITE(latency, cases);
