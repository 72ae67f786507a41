// SPDX-License-Identifier: GPL-2.0-only
/*
 * The worker cap causes no deadlock among jobs that block only in kjob's waits,
 * joins and loops. Work that no worker can run ends with -EDEADLK.
 */
#include "../helpers/low_stack.h"
#include "../helpers/test_task.h"

#define TASK_COUNT 3

/* The tasks that one parent job submits and waits for. The last one is awaited. */
struct workload {
	struct test_task *tasks;
	struct kjob_input inputs[TASK_COUNT];
	struct kjob_semaphore semaphore;
	struct kjob_scope scope;
};

static void add_dependency(struct workload *workload, int dependent_index, int input_index)
{
	struct kjob_input *input = &workload->inputs[input_index];

	input->task = &workload->tasks[input_index].task;
	kjob_task_after(&workload->tasks[dependent_index].task, KJOB_AFTER_ALL, input, 1);
}

static long submit_tasks(struct workload *workload)
{
	long err = 0;

	for (int i = 0; !err && i < TASK_COUNT; i++)
		err = step_submit_task(&workload->tasks[i].base);
	return err;
}

static long submit_tasks_and_wait(struct workload *workload)
{
	return submit_tasks(workload) ?: kjob_wait(&workload->tasks[TASK_COUNT - 1].job);
}

static long wait_for_chain(struct test_job *parent)
{
	add_dependency(parent->data, 1, 0);
	add_dependency(parent->data, 2, 1);
	return submit_tasks_and_wait(parent->data);
}

/* The input becomes ready only after the parent has gone to sleep. */
static long wait_for_delayed_chain(struct test_job *parent)
{
	struct workload *workload = parent->data;

	kjob_task_delay(&workload->tasks[0].task, SHORT_DELAY);
	return wait_for_chain(parent);
}

static void set_fan_in_inputs(struct workload *workload)
{
	for (int i = 0; i < TASK_COUNT - 1; i++)
		workload->inputs[i].task = &workload->tasks[i].task;
}

static long wait_for_fan_in(struct test_job *parent)
{
	struct workload *workload = parent->data;

	set_fan_in_inputs(workload);
	kjob_task_after(&workload->tasks[2].task, KJOB_AFTER_ALL, workload->inputs, 2);
	return submit_tasks_and_wait(workload);
}

static long suspend_until_inputs_end(struct test_job *job)
{
	struct workload *workload = job->data;

	return kjob_resume_after(&to_test_task(job)->task, KJOB_AFTER_ALL, workload->inputs, 2,
				 NULL);
}

static long wait_for_suspended_task(struct test_job *parent)
{
	struct workload *workload = parent->data;

	set_fan_in_inputs(workload);
	workload->tasks[2].base.step = suspend_until_inputs_end;
	workload->tasks[2].base.data = workload;
	return submit_tasks_and_wait(workload);
}

/* Task 0 holds the permit while it is queued, and task 1 is an earlier waiter. */
static long wait_for_permit(struct test_job *parent)
{
	struct workload *workload = parent->data;

	kjob_semaphore_init(&workload->semaphore, 1);
	for (int i = 0; i < TASK_COUNT; i++)
		kjob_task_limit(&workload->tasks[i].task, &workload->semaphore);
	return submit_tasks_and_wait(workload);
}

static long wait_for_sequence_member(struct test_job *parent)
{
	struct kjob_scope_config config = { .rule = KJOB_SCOPE_SEQUENCE };
	struct workload *workload = parent->data;
	long result;

	kjob_scope_open(&workload->scope, &config);
	for (int i = 0; i < TASK_COUNT; i++)
		kjob_task_scope(&workload->tasks[i].task, &workload->scope);
	result = submit_tasks_and_wait(workload);
	return kjob_scope_join(&workload->scope) ?: result;
}

/* Only the last task is a member, so the join has to run tasks outside its scope. */
static long join_scope_with_external_inputs(struct test_job *parent)
{
	struct workload *workload = parent->data;
	long err;

	add_dependency(workload, 1, 0);
	add_dependency(workload, 2, 1);
	kjob_scope_open(&workload->scope, &(struct kjob_scope_config){});
	kjob_task_scope(&workload->tasks[2].task, &workload->scope);
	err = submit_tasks(workload);
	return kjob_scope_join(&workload->scope) ?: err;
}

static const struct wait_pattern {
	const char *name;
	step_fn step;
} wait_patterns[] = {
	{ "chain", wait_for_chain },
	{ "delayed chain", wait_for_delayed_chain },
	{ "fan-in", wait_for_fan_in },
	{ "suspended task", wait_for_suspended_task },
	{ "semaphore", wait_for_permit },
	{ "sequence", wait_for_sequence_member },
	{ "scope with external inputs", join_scope_with_external_inputs },
};

KUNIT_ARRAY_PARAM_DESC(wait_pattern, wait_patterns, name);

/* Each parent blocks on its latch, and then calls @step on a workload in @task_pool. */
static struct test_job *submit_parents(struct kunit *test, struct kjob_pool *pool,
				       struct kjob_pool *task_pool, step_fn step,
				       unsigned int parent_count)
{
	struct test_job *parents = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, parent_count);

	for (unsigned int i = 0; i < parent_count; i++) {
		struct workload *workload = NEW(test, struct workload);

		workload->tasks = create_tasks(test, task_pool, BLOCK_NONE, TASK_COUNT);
		parents[i].step = step;
		parents[i].data = workload;
		SUBMIT(test, &parents[i]);
	}
	return parents;
}

static void expect_parents_to_finish(struct kunit *test, struct test_job *parents,
				     unsigned int parent_count)
{
	finish_jobs(test, parents, parent_count);
	for (unsigned int i = 0; i < parent_count; i++) {
		struct workload *workload = parents[i].data;

		for (int j = 0; j < TASK_COUNT; j++)
			EXPECT_TASK_SUCCESS(test, &workload->tasks[j]);
	}
}

static void only_worker_runs_dependencies_and_no_unrelated_job(struct kunit *test)
{
	const struct wait_pattern *pattern = test->param_value;
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *parent = submit_parents(test, pool, pool, pattern->step, 1);
	/* If the parent ran this job, it would block on the job's latch. */
	struct test_job *unrelated = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);

	expect_parents_to_finish(test, parent, 1);
	finish_jobs(test, unrelated, 1);
}

static void waiters_finish_in_a_pool_that_grew_to_its_cap(struct kunit *test)
{
	const unsigned int max_workers = 4, parent_count = 12;
	const struct wait_pattern *pattern = test->param_value;
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = max_workers);
	struct test_job *parents = submit_parents(test, pool, pool, pattern->step, parent_count);

	AWAIT_STAT(test, pool, running, max_workers);
	expect_parents_to_finish(test, parents, parent_count);
	EXPECT_STAT(test, pool, peak_workers, max_workers);
}

static void two_pools_at_their_caps_wait_for_one_another(struct kunit *test)
{
	const struct wait_pattern *pattern = test->param_value;
	struct kjob_pool_config config = kjob_config_ordered("test");
	struct kjob_pool *pools[] = { fixture_create_pool(test, &config),
				      fixture_create_pool(test, &config) };
	struct test_job *parents[2];

	for (int i = 0; i < 2; i++) {
		parents[i] = submit_parents(test, pools[i], pools[!i], pattern->step, 1);
		AWAIT(test, get_start_count(parents[i]));
	}
	release_latch(parents[1]);
	for (int i = 0; i < 2; i++)
		expect_parents_to_finish(test, parents[i], 1);
}

/* A job of @outer_pool waits for one of @inner_pool, which waits for the returned job. */
static struct test_job *submit_wait_chain(struct kunit *test, struct kjob_pool *outer_pool,
					  struct kjob_pool *inner_pool, struct test_job **outermost)
{
	struct test_job *innermost = create_job(test, outer_pool);
	struct test_job *middle =
		create_step_job(test, inner_pool, step_submit_and_wait, innermost);

	*outermost = create_step_job(test, outer_pool, step_submit_and_wait, middle);
	SUBMIT(test, *outermost);
	return innermost;
}

static void wait_chain_through_another_pool_finishes(struct kunit *test)
{
	struct test_job *outermost;
	struct test_job *innermost = submit_wait_chain(test, POOL(test, .core_workers = 1),
						       POOL(test, .core_workers = 1), &outermost);

	EXPECT_JOB_SUCCESS(test, outermost);
	EXPECT_JOB_SUCCESS(test, innermost);
}

static struct kjob_pool *create_pinned_pool(struct kunit *test, unsigned int cpu_index)
{
	return POOL(test, .cpus = cpumask_of(cpumask_nth(cpu_index, get_default_cpus(test))),
		    .core_workers = 1);
}

static void wait_chain_through_disjoint_cpu_masks_fails_with_edeadlk(struct kunit *test)
{
	struct test_job *outermost, *innermost;

	require_cpus(test, 2);
	innermost = submit_wait_chain(test, create_pinned_pool(test, 0),
				      create_pinned_pool(test, 1), &outermost);
	EXPECT_JOB_END(test, outermost, KJOB_FAILED, -EDEADLK);
	KUNIT_EXPECT_EQ(test, get_start_count(innermost), 0);
	KUNIT_EXPECT_EQ(test, kjob_outcome(&innermost->job), KJOB_FAILED);
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&innermost->job, 0), -EDEADLK);
}

/* @waiter cannot run @awaited, and the worker that can is blocked in @blocker. */
static void expect_job_left_to_blocked_worker(struct kunit *test, struct test_job *waiter,
					      struct test_job *awaited, struct test_job *blocker)
{
	SUBMIT(test, waiter);
	AWAIT(test, STAT(awaited->pool, queued) == 1 && get_start_count(waiter));
	sleep_briefly();
	KUNIT_EXPECT_TRUE(test, has_no_calls(awaited));
	release_latch(blocker);
	EXPECT_JOB_SUCCESS(test, waiter);
	EXPECT_JOB_SUCCESS(test, awaited);
	KUNIT_EXPECT_PTR_EQ(test, awaited->task, blocker->task);
}

static void waiter_on_another_cpu_leaves_the_job_to_a_busy_worker(struct kunit *test)
{
	struct test_job *blocker, *awaited, *waiter;

	require_cpus(test, 2);
	blocker = block_worker(test, create_pinned_pool(test, 0));
	awaited = create_job(test, blocker->pool);
	waiter = create_step_job(test, create_pinned_pool(test, 1), step_submit_and_wait, awaited);
	expect_job_left_to_blocked_worker(test, waiter, awaited, blocker);
}

static long submit_and_wait_with_low_stack(struct test_job *job)
{
	return step_submit(job) ?: call_with_low_stack(step_wait, job);
}

static void waiter_with_low_stack_leaves_the_job_to_a_busy_worker(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *awaited = create_job(test, pool);
	struct test_job *waiter =
		create_step_job(test, pool, submit_and_wait_with_low_stack, awaited);

	expect_job_left_to_blocked_worker(test, waiter, awaited, blocker);
}

static long call_pattern_with_low_stack(struct test_job *parent)
{
	const struct wait_pattern *pattern = (const struct wait_pattern *)parent->value;

	return call_with_low_stack(pattern->step, parent);
}

static void only_worker_with_low_stack_gets_edeadlk(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *parent = submit_parents(test, pool, pool, call_pattern_with_low_stack, 1);
	struct workload *workload = parent->data;

	parent->value = (long)test->param_value;
	release_latch(parent);
	EXPECT_JOB_END(test, parent, KJOB_FAILED, -EDEADLK);
	KUNIT_EXPECT_EQ(test, get_task_end_count(&workload->tasks[TASK_COUNT - 1]), 1);
	KUNIT_EXPECT_EQ(test, get_task_start_count(&workload->tasks[TASK_COUNT - 1]), 0);
}

/* One failure frees a worker, which may then run the other awaited job. */
static void last_worker_to_wait_with_low_stack_detects_the_deadlock(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_job *waiters = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_job *awaited = create_jobs(test, pool, BLOCK_NONE, 2);
	int failure_count = 0;

	for (int i = 0; i < 2; i++) {
		waiters[i].step = submit_and_wait_with_low_stack;
		waiters[i].target = &awaited[i];
	}
	release_latches(waiters, 2);
	AWAIT(test, get_end_count(&waiters[0]) && get_end_count(&waiters[1]));
	for (int i = 0; i < 2; i++) {
		KUNIT_EXPECT_EQ(test, waiters[i].result,
				get_start_count(&awaited[i]) ? 0 : -EDEADLK);
		failure_count += waiters[i].result == -EDEADLK;
	}
	KUNIT_EXPECT_GE(test, failure_count, 1);
}

/* One level of nested parallel loops. */
struct loop_level {
	struct kjob_pool *pool;
	struct loop_level *inner;
	unsigned int iteration_count;
	atomic_t call_count;
	bool has_barrier;
};

static int run_loop_level(struct loop_level *level);

static int run_loop_body(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	struct loop_level *level = data;

	atomic_inc(&level->call_count);
	if (level->has_barrier &&
	    !wait_until(atomic_read(&level->call_count) == level->iteration_count))
		return -ETIMEDOUT;
	return level->inner ? run_loop_level(level->inner) : 0;
}

static int run_loop_level(struct loop_level *level)
{
	struct kjob_loop loop = {
		.end = level->iteration_count,
		.grain = 1,
		.body = run_loop_body,
		.data = level,
	};

	return kjob_parallel_for(level->pool, &loop);
}

static long run_outermost_loop(struct test_job *job)
{
	return run_loop_level(job->data);
}

static void loops_nested_over_pools_a_b_a_finish(struct kunit *test)
{
	struct kjob_pool_config config = kjob_config_cpu_bound("test");
	struct kjob_pool *pools[] = { fixture_create_pool(test, &config),
				      fixture_create_pool(test, &config) };
	struct loop_level *levels = fixture_alloc(test, 3, sizeof(*levels));
	unsigned int worker_count = STAT(pools[0], workers);
	struct test_job *caller = create_job(test, NULL);

	for (int i = 0; i < 3; i++) {
		levels[i].pool = pools[i % 2];
		levels[i].inner = i < 2 ? &levels[i + 1] : NULL;
		levels[i].iteration_count = i ? 4 : worker_count;
	}
	/* Every worker of pool A is in the outermost body before an inner loop starts. */
	levels[0].has_barrier = true;
	caller->data = levels;
	KUNIT_EXPECT_EQ(test, join_thread(test, spawn_thread(test, run_outermost_loop, caller)), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&levels[2].call_count), worker_count * 4 * 4);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(only_worker_runs_dependencies_and_no_unrelated_job,
			 wait_pattern_gen_params),
	KUNIT_CASE_PARAM(waiters_finish_in_a_pool_that_grew_to_its_cap, wait_pattern_gen_params),
	KUNIT_CASE_PARAM(two_pools_at_their_caps_wait_for_one_another, wait_pattern_gen_params),
	KUNIT_CASE(wait_chain_through_another_pool_finishes),
	KUNIT_CASE(wait_chain_through_disjoint_cpu_masks_fails_with_edeadlk),
	KUNIT_CASE(waiter_on_another_cpu_leaves_the_job_to_a_busy_worker),
	KUNIT_CASE(waiter_with_low_stack_leaves_the_job_to_a_busy_worker),
	KUNIT_CASE_PARAM(only_worker_with_low_stack_gets_edeadlk, wait_pattern_gen_params),
	KUNIT_CASE(last_worker_to_wait_with_low_stack_detects_the_deadlock),
	KUNIT_CASE(loops_nested_over_pools_a_b_a_finish),
	{},
};

FIXTURE_SUITE(deadlock, cases);
