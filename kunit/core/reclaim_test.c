// SPDX-License-Identifier: GPL-2.0-only
/*
 * Forward progress on the block I/O and memory reclaim paths.
 */
#include <linux/bio.h>
#include <linux/fs.h>
#include <linux/workqueue.h>

#include "../helpers/test_thread.h"

/* Calls @step as ->submit_bio would: a bio submitted meanwhile is only added to a list. */
static long call_inside_submit_bio(step_fn step, struct test_job *job)
{
	struct bio_list bio_lists[2] = {};
	long result;

	current->bio_list = bio_lists;
	result = step(job);
	current->bio_list = NULL;
	return result;
}

static long join_job(struct test_job *job)
{
	return kjob_join(&job->job);
}

static long join_inside_submit_bio(struct test_job *job)
{
	return call_inside_submit_bio(join_job, job);
}

static long submit_inside_submit_bio(struct test_job *job)
{
	return call_inside_submit_bio(step_submit, job);
}

static void join_inside_submit_bio_only_waits(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_job *job = create_job(test, pool);
	struct test_thread *joiner;

	kjob_init(&job->job, test_job_run, NULL);
	SUBMIT(test, job);
	joiner = spawn_blocked_thread(test, join_inside_submit_bio, job);
	release_latch(&blockers[0]);
	KUNIT_EXPECT_EQ(test, join_thread(test, joiner), 0);
	KUNIT_EXPECT_PTR_EQ(test, job->task, blockers[0].task);
}

static void caller_runs_inside_submit_bio_sleeps_for_a_slot(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *job = create_job(test, pool);
	struct test_thread *submitter = spawn_blocked_thread(test, submit_inside_submit_bio, job);

	AWAIT_STAT(test, pool, blocked_submitters, 1);
	release_latch(blocker);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
	EXPECT_JOB_SUCCESS(test, job);
	KUNIT_EXPECT_PTR_EQ(test, job->task, blocker->task);
}

/* More than the idle kworkers of any worker pool. */
#define BLOCKING_WORK_COUNT 256

struct blocking_work {
	struct work_struct work;
	struct completion *latch;
};

static void block_kworker(struct work_struct *work)
{
	wait_for_completion(container_of(work, struct blocking_work, work)->latch);
}

KUNIT_DEFINE_ACTION_WRAPPER(free_workqueue, destroy_workqueue, struct workqueue_struct *);
KUNIT_DEFINE_ACTION_WRAPPER(put_file, fput, struct file *);

static struct workqueue_struct *create_unbound_workqueue(struct kunit *test, unsigned int flags)
{
	struct workqueue_struct *workqueue =
		alloc_workqueue("kjob_kunit", WQ_UNBOUND | flags, BLOCKING_WORK_COUNT);

	KUNIT_ASSERT_NOT_NULL(test, workqueue);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_workqueue, workqueue), 0);
	return workqueue;
}

static bool write_sysctl(struct file *file, const char *value)
{
	loff_t position = 0;

	return kernel_write(file, value, strlen(value), &position) == strlen(value);
}

/*
 * As under memory pressure, every unbound kworker is blocked and no thread can be
 * created, so only a workqueue with a rescuer makes progress.
 */
static void pool_terminates_when_no_kworker_is_available(struct kunit *test)
{
	const unsigned int work_count = 2 * BLOCKING_WORK_COUNT;
	struct blocking_work *works = fixture_alloc(test, work_count, sizeof(*works));
	struct completion *latch = NEW(test, struct completion);
	struct workqueue_struct *workqueues[] = {
		create_unbound_workqueue(test, 0),
		create_unbound_workqueue(test, WQ_HIGHPRI),
	};
	struct file *threads_max = filp_open("/proc/sys/kernel/threads-max", O_RDWR, 0);
	unsigned int cpu = cpumask_first(get_default_cpus(test));
	char saved_value[16] = {};
	struct kjob_pool *pool;
	loff_t position = 0;

	if (IS_ERR(threads_max))
		kunit_skip(test, "needs /proc/sys/kernel/threads-max");
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, put_file, threads_max), 0);
	KUNIT_ASSERT_GT(
		test, kernel_read(threads_max, saved_value, sizeof(saved_value) - 1, &position), 0);
	/* Work queued from one CPU goes to the same worker pools. */
	move_to_cpu(test, cpu);
	pool = POOL(test, .cpus = cpumask_of(cpu));
	init_completion(latch);

	/* No assertion may abort before the limit is restored: the teardown needs a thread. */
	KUNIT_ASSERT_TRUE(test, write_sysctl(threads_max, "20"));
	for (unsigned int i = 0; i < work_count; i++) {
		works[i].latch = latch;
		INIT_WORK(&works[i].work, block_kworker);
		queue_work(workqueues[i % 2], &works[i].work);
	}
	kjob_pool_shutdown(pool);
	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	complete_all(latch);
	KUNIT_EXPECT_TRUE(test, write_sysctl(threads_max, saved_value));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(join_inside_submit_bio_only_waits),
	KUNIT_CASE(caller_runs_inside_submit_bio_sleeps_for_a_slot),
	KUNIT_CASE(pool_terminates_when_no_kworker_is_available),
	{},
};

FIXTURE_SUITE(reclaim, cases);
