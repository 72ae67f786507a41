// SPDX-License-Identifier: GPL-2.0-only
/*
 * CPU masks, isolated CPUs and CPU hotplug.
 */
#include <linux/cpu.h>

#include "../helpers/stress_load.h"
#include "../helpers/test_job.h"

static long may_use_cpu(struct test_job *job)
{
	return cpumask_test_cpu(job->value, current->cpus_ptr);
}

static void expect_workers_to_avoid_cpu(struct kunit *test, struct kjob_pool *pool,
					unsigned int cpu)
{
	struct test_job *jobs;

	move_to_cpu(test, cpu);
	jobs = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 8);
	for (int i = 0; i < 8; i++) {
		KUNIT_EXPECT_NE(test, jobs[i].cpu, cpu);
		jobs[i].step = may_use_cpu;
		jobs[i].value = cpu;
	}
	finish_jobs(test, jobs, 8);
}

static void nothing_runs_outside_the_mask(struct kunit *test)
{
	const struct cpumask *cpus = get_default_cpus(test);

	require_cpus(test, 2);
	expect_workers_to_avoid_cpu(test, POOL(test, .cpus = cpumask_of(cpumask_last(cpus))),
				    cpumask_first(cpus));
}

static void nothing_runs_on_an_isolated_cpu(struct kunit *test)
{
	const struct cpumask *housekeeping = get_default_cpus(test);
	unsigned int cpu;

	for_each_cpu_andnot(cpu, cpu_online_mask, housekeeping)
		break;
	if (cpu >= nr_cpu_ids)
		kunit_skip(test, "needs isolcpus=");
	expect_workers_to_avoid_cpu(test, POOL(test), cpu);
}

static void online_cpu(void *cpu)
{
	add_cpu(*(unsigned int *)cpu);
}

/* Returns the @n-th CPU from the end of the default mask. The teardown brings it back online. */
static unsigned int get_removable_cpu(struct kunit *test, unsigned int n)
{
	const struct cpumask *cpus = get_default_cpus(test);
	unsigned int *cpu = NEW(test, unsigned int);

	require_cpus(test, n + 2);
	*cpu = cpumask_nth(cpumask_weight(cpus) - 1 - n, cpus);
	if (!cpu_is_hotpluggable(*cpu))
		kunit_skip(test, "needs CPU hotplug");
	fixture_defer(test, TEARDOWN_RELEASE, online_cpu, cpu);
	return *cpu;
}

static void offline_does_not_wait_for_jobs_or_lose_them(struct kunit *test)
{
	unsigned int cpu = get_removable_cpu(test, 0);
	unsigned int workers = cpumask_weight(get_default_cpus(test));
	struct kjob_pool *pool = POOL(test, .core_workers = workers, .capacity = 100);
	struct test_job *blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, workers);
	struct test_job *queued;

	move_to_cpu(test, cpu);
	queued = submit_new_jobs(test, pool, BLOCK_NONE, 20);
	KUNIT_ASSERT_EQ(test, remove_cpu(cpu), 0);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 80);
	finish_jobs(test, blockers, 1);
	finish_jobs(test, queued, 20);
	finish_jobs(test, blockers, workers);
}

static void running_job_continues_when_its_only_cpu_goes_offline(struct kunit *test)
{
	unsigned int cpu = get_removable_cpu(test, 0);
	struct kjob_pool *pool = POOL(test, .cpus = cpumask_of(cpu));
	struct test_job *spinner = start_new_jobs(test, pool, BLOCK_SPIN, 1);

	KUNIT_ASSERT_EQ(test, remove_cpu(cpu), 0);
	finish_jobs(test, spinner, 1);
	finish_jobs(test, start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 3), 3);
}

static long get_pinned_cpu(struct test_job *job)
{
	return current->nr_cpus_allowed == 1 ? cpumask_first(current->cpus_ptr) : -ENXIO;
}

static void workers_are_pinned_again_after_online(struct kunit *test)
{
	unsigned int cpu = get_removable_cpu(test, 0);
	const struct cpumask *cpus = get_default_cpus(test);
	struct cpumask *pinned = fixture_alloc(test, 1, cpumask_size());
	unsigned int workers = cpumask_weight(cpus);
	struct kjob_pool *pool = POOL(test, .core_workers = workers);
	struct test_job *jobs;

	KUNIT_ASSERT_EQ(test, remove_cpu(cpu), 0);
	finish_jobs(test, start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, workers), workers);
	KUNIT_ASSERT_EQ(test, add_cpu(cpu), 0);

	jobs = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, workers);
	for (unsigned int i = 0; i < workers; i++) {
		jobs[i].step = get_pinned_cpu;
		release_latch(&jobs[i]);
		KUNIT_ASSERT_GE(test, kjob_wait_timeout(&jobs[i].job, TEST_TIMEOUT), 0);
		cpumask_set_cpu(jobs[i].result, pinned);
	}
	KUNIT_EXPECT_TRUE(test, cpumask_equal(pinned, cpus));
}

static void pool_created_while_a_cpu_is_offline_serves_it_later(struct kunit *test)
{
	unsigned int cpu = get_removable_cpu(test, 0);
	struct kjob_pool_config config = { .name = "offline", .cpus = cpumask_of(cpu) };
	struct kjob_pool *pool;

	KUNIT_ASSERT_EQ(test, remove_cpu(cpu), 0);
	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(kjob_pool_create(&config)), -EINVAL);
	pool = POOL(test);
	KUNIT_ASSERT_EQ(test, add_cpu(cpu), 0);
	move_to_cpu(test, cpu);
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));
}

/* The test runs once for each of the five policies, for 100 cycles in total. */
static void stress_load_completes_across_20_offline_cycles(struct kunit *test)
{
	unsigned int cpus[] = { get_removable_cpu(test, 0), get_removable_cpu(test, 1) };
	struct kjob_pool *pool = POOL(test, .max_workers = num_online_cpus() + 2, .capacity = 64,
				      .keepalive_ms = 100, .policy = get_param_policy(test));
	struct stress_load *load = stress_load_start(test, pool, 10000);

	for (int cycle = 0; cycle < 20; cycle++) {
		KUNIT_ASSERT_EQ(test, remove_cpu(cpus[cycle % 2]), 0);
		stress_load_wait_for_jobs(test, load, 1);
		KUNIT_ASSERT_EQ(test, add_cpu(cpus[cycle % 2]), 0);
	}
	stress_load_finish(test, load);
	stress_load_expect_bounds(test, load, 64 + num_online_cpus() + 2, num_online_cpus() + 2);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(nothing_runs_outside_the_mask),
	KUNIT_CASE(nothing_runs_on_an_isolated_cpu),
	KUNIT_CASE(offline_does_not_wait_for_jobs_or_lose_them),
	KUNIT_CASE(running_job_continues_when_its_only_cpu_goes_offline),
	KUNIT_CASE(workers_are_pinned_again_after_online),
	KUNIT_CASE(pool_created_while_a_cpu_is_offline_serves_it_later),
	KUNIT_CASE_PARAM_ATTR(stress_load_completes_across_20_offline_cycles, policy_gen_params,
			      { .speed = KUNIT_SPEED_SLOW }),
	{},
};

FIXTURE_SUITE(hotplug, cases);
