// SPDX-License-Identifier: GPL-2.0-only
/*
 * The order in which jobs run, the CPUs on which they run, and freedom from starvation.
 */
#include <linux/workqueue.h>

#include "../helpers/test_thread.h"

static long count_allowed_cpus(struct test_job *job)
{
	return current->nr_cpus_allowed;
}

static void jobs_from_one_cpu_run_on_all(struct kunit *test)
{
	const struct cpumask *cpus = get_default_cpus(test);
	struct cpumask *used = fixture_alloc(test, 1, cpumask_size());
	unsigned int count = cpumask_weight(cpus);
	struct kjob_pool *pool = POOL(test, .core_workers = count);
	struct test_job *jobs;

	require_cpus(test, 2);
	move_to_nth_cpu(test, 0);
	jobs = start_new_jobs(test, pool, BLOCK_SPIN, count);
	for (unsigned int i = 0; i < count; i++) {
		cpumask_set_cpu(jobs[i].cpu, used);
		jobs[i].step = count_allowed_cpus;
		release_latch(&jobs[i]);
		EXPECT_JOB_END(test, &jobs[i], KJOB_SUCCEEDED, 1);
	}
	KUNIT_EXPECT_TRUE(test, cpumask_equal(used, cpus));
	KUNIT_EXPECT_GE(test, STAT(pool, stolen), count - 1);
}

static void workers_are_unpinned_if_fewer_than_cpus(struct kunit *test)
{
	struct test_job *job =
		create_step_job(test, POOL(test, .core_workers = 1), count_allowed_cpus, NULL);

	require_cpus(test, 2);
	KUNIT_EXPECT_GE(test, step_submit_and_wait(job), cpumask_weight(get_default_cpus(test)));
}

/*
 * Submits one batch, so that the worker that dequeues the long job could also dequeue
 * later ones.
 */
static void expect_no_job_to_wait_for_a_long_job(struct kunit *test, enum block_mode block_mode)
{
	struct kjob_pool *pool = POOL(test, .core_workers = max(num_online_cpus(), 2U));
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, 100);

	jobs[0].block_mode = block_mode;
	KUNIT_ASSERT_EQ(test, kjob_submit_batch(pool, create_kjob_array(test, jobs, 100), 100),
			100);
	finish_jobs(test, jobs + 1, 99);
	finish_jobs(test, jobs, 1);
}

static void no_job_waits_behind_a_sleeping_job(struct kunit *test)
{
	expect_no_job_to_wait_for_a_long_job(test, BLOCK_INTERRUPTIBLE);
}

static void no_job_waits_behind_a_cpu_bound_job(struct kunit *test)
{
	require_cpus(test, 2);
	expect_no_job_to_wait_for_a_long_job(test, BLOCK_SPIN);
}

static long submit_and_spin(struct test_job *job)
{
	long err = step_submit(job->data);

	while (!err && !completion_done(&job->latch))
		cond_resched();
	return err;
}

static void job_submitted_by_a_busy_worker_is_stolen(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_job *parent = create_step_job(test, pool, submit_and_spin, NULL);

	require_cpus(test, 2);
	parent->data = create_job(test, pool);
	SUBMIT(test, parent);
	EXPECT_JOB_SUCCESS(test, parent->data);
}

static void real_time_submitter_gets_another_cpus_worker(struct kunit *test)
{
	struct test_job *job = create_job(test, POOL(test));
	unsigned long deadline = jiffies + TEST_TIMEOUT;

	require_cpus(test, 2);
	move_to_nth_cpu(test, 1);
	sleep_briefly();
	sched_set_fifo(current);
	SUBMIT(test, job);
	while (!get_end_count(job) && time_before(jiffies, deadline))
		cond_resched();
	EXPECT_JOB_SUCCESS(test, job);
	KUNIT_EXPECT_NE(test, job->cpu, raw_smp_processor_id());
}

static void jobs_run_though_their_submitter_keeps_its_cpu(struct kunit *test)
{
	struct test_job *jobs = create_jobs(test, POOL(test), BLOCK_NONE, 64);
	unsigned long deadline = jiffies + TEST_TIMEOUT / 2;
	long err = 0;
	int end_count;

	require_cpus(test, 2);
	move_to_nth_cpu(test, 1);
	sleep_briefly();
	preempt_disable();
	for (int i = 0; i < 64 && !err; i++)
		err = step_try_submit(&jobs[i]);
	while (!(end_count = get_end_count(jobs)) && time_before(jiffies, deadline))
		cpu_relax();
	preempt_enable();
	KUNIT_EXPECT_EQ(test, err, 0);
	KUNIT_EXPECT_EQ(test, end_count, 1);
}

static void submit_racing_with_worker_sleep_loses_no_wakeup(struct kunit *test)
{
	struct test_job *job = create_job(test, POOL(test));
	unsigned long deadline;

	for (int i = 0; i < 600; i++) {
		SUBMIT(test, job);
		/* Poll, because kjob_wait() could wake a worker and hide a lost wakeup. */
		deadline = jiffies + TEST_TIMEOUT;
		while (get_end_count(job) == i && time_before(jiffies, deadline))
			schedule();
		KUNIT_ASSERT_EQ(test, get_end_count(job), i + 1);
		udelay(i % 150);
	}
}

static void one_worker_keeps_submission_order(struct kunit *test)
{
	struct kjob_pool_config config = kjob_config_ordered("ordered");
	struct test_job *jobs =
		create_jobs(test, fixture_create_pool(test, &config), BLOCK_NONE, 1000);

	jobs[0].block_mode = BLOCK_INTERRUPTIBLE;
	for (int i = 0; i < 1000; i++) {
		if (i % 50 == 0)
			move_to_nth_cpu(test, i / 50);
		if (i == 700)
			release_latch(&jobs[0]);
		KUNIT_ASSERT_EQ(test,
				i % 7 ? step_submit(&jobs[i]) :
					call_in_hardirq(step_try_submit, &jobs[i]),
				0);
	}
	finish_jobs(test, jobs, 1000);
	for (int i = 1; i < 1000; i++)
		KUNIT_ASSERT_LT_MSG(test, jobs[i - 1].order, jobs[i].order, "job %d", i);
}

/* All workers but one stay blocked, so only the pool's dequeue order determines the start order. */
static void priorities_are_strict_across_cpus(struct kunit *test)
{
	static const enum kjob_priority ascending[] = { KJOB_PRIO_LOW, KJOB_PRIO_NORMAL,
							KJOB_PRIO_HIGH };
	struct kjob_pool *pool = POOL(test, .core_workers = 4);
	struct test_job *blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 4);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, 24);

	for (int i = 0; i < 24; i++) {
		move_to_nth_cpu(test, i);
		KUNIT_ASSERT_EQ(test, kjob_set_priority(&jobs[i].job, ascending[i % 3]), 0);
		SUBMIT(test, &jobs[i]);
	}
	release_latch(blockers);
	finish_jobs(test, jobs, 24);
	for (int i = 0; i < 24; i++)
		for (int j = 0; j < 24; j++)
			if (i % 3 > j % 3)
				KUNIT_ASSERT_LT(test, jobs[i].order, jobs[j].order);
}

static void priority_is_set_while_idle_and_persists(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *urgent = create_job(test, pool);

	KUNIT_EXPECT_EQ(test, kjob_set_priority(&urgent->job, KJOB_PRIO_LOW + 1), -EINVAL);
	KUNIT_EXPECT_EQ(test, kjob_set_priority(&urgent->job, KJOB_PRIO_HIGH), 0);
	for (int run = 0; run < 2; run++) {
		struct test_job *blocker = block_worker(test, pool);
		struct test_job *older = submit_new_job(test, pool);

		SUBMIT(test, urgent);
		KUNIT_EXPECT_EQ(test, kjob_set_priority(&urgent->job, KJOB_PRIO_LOW), -EBUSY);
		release_latch(blocker);
		finish_jobs(test, older, 1);
		KUNIT_EXPECT_EQ(test, get_end_count(urgent), run + 1);
		KUNIT_EXPECT_LT(test, urgent->order, older->order);
	}
}

/* Jobs that resubmit themselves until the pool is shut down. */
static struct test_job *start_resubmitting_jobs(struct kunit *test, struct kjob_pool *pool,
						unsigned int count)
{
	struct test_job *resubmitting = create_jobs(test, pool, BLOCK_NONE, count);

	for (unsigned int i = 0; i < count; i++) {
		resubmitting[i].on_done = step_try_submit;
		SUBMIT(test, &resubmitting[i]);
	}
	AWAIT(test, get_end_count(resubmitting) > 10);
	return resubmitting;
}

static void resubmitting_jobs_starve_no_other_queue(struct kunit *test)
{
	unsigned int cpus = cpumask_weight(get_default_cpus(test));
	struct kjob_pool *pool = POOL(test, .core_workers = cpus);

	start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, cpus - 1);
	start_resubmitting_jobs(test, pool, 4);
	for (unsigned int i = 0; i < cpus; i++) {
		move_to_nth_cpu(test, i);
		EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));
	}
}

static long return_zero(void *unused)
{
	return 0;
}

/* This test is only effective on a kernel that does not preempt, as with preempt=none. */
static void saturated_worker_shares_its_cpu(struct kunit *test)
{
	unsigned int cpu = cpumask_last(get_default_cpus(test));
	struct test_job *resubmitting =
		start_resubmitting_jobs(test, POOL(test, .cpus = cpumask_of(cpu)), 4);
	int before;

	move_to_cpu(test, cpu);
	KUNIT_EXPECT_EQ(test, work_on_cpu(cpu, return_zero, NULL), 0);
	before = get_end_count(resubmitting);
	AWAIT(test, get_end_count(resubmitting) > before);
}

static bool is_switch_count_stable(struct kjob_pool *pool)
{
	u64 before = STAT(pool, context_switches);

	msleep(200);
	return STAT(pool, context_switches) == before;
}

static void idle_pool_neither_wakes_nor_adds_load(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .max_workers = 4, .keepalive_ms = 1);
	struct test_job *jobs = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 4);

	finish_jobs(test, jobs, 4);
	AWAIT_STAT(test, pool, workers, 2);
	jobs = submit_new_job(test, pool);
	finish_jobs(test, jobs, 1);
	AWAIT(test, is_switch_count_stable(pool));
	KUNIT_EXPECT_GT(test, STAT(pool, context_switches), 0);
	/* The job ran after the extra workers had retired, so its thread still exists. */
	KUNIT_EXPECT_TRUE(test, strchr("IS", task_state_to_char(jobs->task)));
}

/* The rings of the high and low priorities have at most 512 entries. */
#define BACKLOG_LENGTH 700

static void priority_backlogs_keep_submission_order(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .max_workers = 1, .capacity = 2 * BACKLOG_LENGTH);
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *high = create_jobs(test, pool, BLOCK_NONE, 2 * BACKLOG_LENGTH);
	struct test_job *low = high + BACKLOG_LENGTH;

	for (int i = 0; i < BACKLOG_LENGTH; i++) {
		kjob_set_priority(&low[i].job, KJOB_PRIO_LOW);
		SUBMIT(test, &low[i]);
		kjob_set_priority(&high[i].job, KJOB_PRIO_HIGH);
		SUBMIT(test, &high[i]);
	}
	release_latch(blocker);
	AWAIT_STAT(test, pool, succeeded, 2 * BACKLOG_LENGTH + 1);
	for (int i = 0; i < 2 * BACKLOG_LENGTH; i++) {
		KUNIT_ASSERT_EQ(test, get_start_count(&high[i]), 1);
		KUNIT_ASSERT_EQ(test, high[i].order - blocker->order, i + 1);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(jobs_from_one_cpu_run_on_all),
	KUNIT_CASE(workers_are_unpinned_if_fewer_than_cpus),
	KUNIT_CASE(no_job_waits_behind_a_sleeping_job),
	KUNIT_CASE(no_job_waits_behind_a_cpu_bound_job),
	KUNIT_CASE(job_submitted_by_a_busy_worker_is_stolen),
	KUNIT_CASE(real_time_submitter_gets_another_cpus_worker),
	KUNIT_CASE(jobs_run_though_their_submitter_keeps_its_cpu),
	KUNIT_CASE(submit_racing_with_worker_sleep_loses_no_wakeup),
	KUNIT_CASE(one_worker_keeps_submission_order),
	KUNIT_CASE(priorities_are_strict_across_cpus),
	KUNIT_CASE(priority_is_set_while_idle_and_persists),
	KUNIT_CASE(resubmitting_jobs_starve_no_other_queue),
	KUNIT_CASE(saturated_worker_shares_its_cpu),
	KUNIT_CASE(idle_pool_neither_wakes_nor_adds_load),
	KUNIT_CASE(priority_backlogs_keep_submission_order),
	{},
};

FIXTURE_SUITE(schedule, cases);
