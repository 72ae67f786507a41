// SPDX-License-Identifier: GPL-2.0-only
/*
 * Promises, and tasks that depend on other tasks.
 */
#include <linux/slab.h>

#include "../helpers/test_task.h"

static void promise_is_completed_once_from_an_interrupt(struct kunit *test)
{
	struct test_task *promise = submit_new_promises(test, POOL(test), 1);

	EXPECT_WAITING(test, promise);
	promise->base.value = 7;
	KUNIT_EXPECT_TRUE(test, call_in_hardirq(step_complete_promise, &promise->base));
	KUNIT_EXPECT_FALSE(test, kjob_promise_complete(&promise->task, -EIO));
	EXPECT_TASK_END(test, promise, KJOB_SUCCEEDED, 7, 0);
	KUNIT_EXPECT_FALSE(test, kjob_promise_complete(&promise->task, -EIO));
	KUNIT_EXPECT_EQ(test, kjob_wait(&promise->job), 7);
}

static void promise_can_be_completed_before_its_submit(struct kunit *test)
{
	struct test_task *promise = create_task(test, POOL(test));

	kjob_promise_init(&promise->task, test_task_done);
	KUNIT_EXPECT_TRUE(test, kjob_promise_complete(&promise->task, -EIO));
	EXPECT_TASK_END(test, submit_task(test, promise), KJOB_FAILED, -EIO, 0);
}

static void cancelled_or_timed_out_promise_cannot_be_completed(struct kunit *test)
{
	struct test_task *cancelled = submit_new_promises(test, POOL(test), 1);
	struct test_task *timed_out = create_task(test, cancelled->base.pool);

	KUNIT_EXPECT_TRUE(test, kjob_cancel(&cancelled->job));
	KUNIT_EXPECT_FALSE(test, kjob_promise_complete(&cancelled->task, 0));
	EXPECT_CANCELLED(test, cancelled);

	kjob_promise_init(&timed_out->task, test_task_done);
	kjob_task_timeout(&timed_out->task, SHORT_DELAY);
	EXPECT_TASK_END(test, submit_task(test, timed_out), KJOB_TIMED_OUT, -ETIME, 0);
	KUNIT_EXPECT_FALSE(test, kjob_promise_complete(&timed_out->task, 0));
}

static void completed_promise_keeps_its_result_after_a_cancel(struct kunit *test)
{
	struct test_task *promise = submit_new_promises(test, POOL(test), 1);
	bool completed, cancelled;

	scoped_guard(preempt) {
		completed = kjob_promise_complete(&promise->task, 7);
		cancelled = kjob_cancel(&promise->job);
	}
	KUNIT_EXPECT_TRUE(test, completed);
	KUNIT_EXPECT_FALSE(test, cancelled);
	EXPECT_TASK_END(test, promise, KJOB_SUCCEEDED, 7, 0);
}

static void promise_needs_no_worker(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *promise = submit_new_promises(test, pool, 1);

	block_worker(test, pool);
	kjob_promise_complete(&promise->task, 7);
	EXPECT_TASK_END(test, promise, KJOB_SUCCEEDED, 7, 0);
}

/*
 * Special values of rule_case.inputs. The test drops or cancels a DROP or CANCEL input,
 * and expects kjob to cancel a SUPERSEDED input and to leave a PENDING one. Any other
 * value is the result with which the test completes the input.
 */
enum {
	DROP = 1000,
	CANCEL,
	SUPERSEDED,
	PENDING
};

static const struct rule_case {
	const char *name;
	enum kjob_when when;
	long inputs[3]; /* in the order that they end */
	long error; /* result of the skipped dependent, or 0 if it runs */
} rule_cases[] = {
	{ "all succeed", KJOB_AFTER_ALL, { 1, 2, 3 } },
	{ "all, one fails", KJOB_AFTER_ALL, { 1, -EIO, PENDING }, -EIO },
	{ "all, one is cancelled", KJOB_AFTER_ALL, { CANCEL, PENDING, PENDING }, -ECANCELED },
	{ "any succeeds", KJOB_AFTER_ANY, { 1, SUPERSEDED, SUPERSEDED } },
	{ "any fails", KJOB_AFTER_ANY, { -EIO, SUPERSEDED, SUPERSEDED }, -EIO },
	{ "first success", KJOB_AFTER_FIRST_SUCCESS, { -EIO, 2, SUPERSEDED } },
	{ "no success", KJOB_AFTER_FIRST_SUCCESS, { -EIO, CANCEL, -ENXIO }, -ENXIO },
	{ "a failure", KJOB_ON_FAILURE, { 1, -EIO, PENDING } },
	{ "no failure", KJOB_ON_FAILURE, { 1, CANCEL, 3 }, -ECANCELED },
	{ "no failure, the last is dropped", KJOB_ON_FAILURE, { 1, 2, DROP }, -ECANCELED },
	{ "always", KJOB_ALWAYS, { -EIO, CANCEL, 3 } },
};

KUNIT_ARRAY_PARAM_DESC(rule, rule_cases, name);

static void end_input(struct kunit *test, struct test_task *input, long action)
{
	if (action == CANCEL)
		kjob_cancel(&input->job);
	else if (action == DROP)
		kjob_pool_shutdown_now(input->base.pool);
	else
		kjob_promise_complete(&input->task, action);
	AWAIT(test, get_task_end_count(input));
}

static void expect_success_or_skip(struct kunit *test, struct test_task *dependent, long error)
{
	EXPECT_TASK_END(test, dependent, error ? KJOB_SKIPPED : KJOB_SUCCEEDED, error, !error);
}

static void condition_is_evaluated_as_inputs_end(struct kunit *test)
{
	const struct rule_case *rule = test->param_value;
	struct test_task *dependent = create_task(test, POOL(test, .core_workers = 1));
	struct test_task *inputs = submit_new_promises(test, POOL(test, .core_workers = 1), 3);
	int ended_count;

	set_task_inputs(test, dependent, rule->when, inputs, 3);
	submit_task(test, dependent);
	for (ended_count = 0; ended_count < 3 && rule->inputs[ended_count] <= CANCEL;
	     ended_count++) {
		KUNIT_EXPECT_TRUE(test, has_no_calls(&dependent->base));
		end_input(test, &inputs[ended_count], rule->inputs[ended_count]);
	}
	expect_success_or_skip(test, dependent, rule->error);

	for (int i = 0; i < ended_count; i++) {
		KUNIT_EXPECT_EQ(test, dependent->inputs[i].outcome, inputs[i].base.outcome);
		KUNIT_EXPECT_EQ(test, dependent->inputs[i].result, inputs[i].base.result);
	}
	for (int i = ended_count; i < 3; i++) {
		if (rule->inputs[i] == SUPERSEDED)
			EXPECT_CANCELLED(test, &inputs[i]);
		else
			EXPECT_WAITING(test, &inputs[i]);
	}
}

static void condition_is_evaluated_on_inputs_that_already_ended(struct kunit *test)
{
	const struct rule_case *rule = test->param_value;
	struct test_task *dependent = create_task(test, POOL(test, .core_workers = 1));
	struct test_task *inputs = submit_new_promises(test, POOL(test, .core_workers = 1), 3);

	for (int i = 0; i < 3 && rule->inputs[i] <= CANCEL; i++)
		end_input(test, &inputs[i], rule->inputs[i]);
	set_task_inputs(test, dependent, rule->when, inputs, 3);
	expect_success_or_skip(test, submit_task(test, dependent), rule->error);
	if (rule->inputs[2] == SUPERSEDED)
		EXPECT_CANCELLED(test, &inputs[2]);
}

static struct test_task *submit_dependent(struct kunit *test, enum kjob_when when,
					  struct test_task *inputs, unsigned int count)
{
	struct test_task *dependent = create_task(test, inputs->base.pool);

	set_task_inputs(test, dependent, when, inputs, count);
	return submit_task(test, dependent);
}

static void dependent_runs_in_its_own_pool(struct kunit *test)
{
	struct test_task *input = create_task(test, POOL(test));
	struct test_task *dependent = create_task(test, POOL(test));

	set_task_inputs(test, dependent, KJOB_AFTER_ALL, input, 1);
	EXPECT_WAITING(test, submit_task(test, dependent));
	submit_task(test, input);
	EXPECT_TASK_SUCCESS(test, dependent);
	KUNIT_EXPECT_GE(test, dependent->base.worker, 0);
}

static void after_all_with_no_inputs_is_ready(struct kunit *test)
{
	struct test_task *task = create_task(test, POOL(test));

	kjob_task_after(&task->task, KJOB_AFTER_ALL, NULL, 0);
	EXPECT_TASK_SUCCESS(test, submit_task(test, task));
}

static void free_input(struct kjob *job, long result)
{
	kfree(to_kjob_task(job));
}

static void inputs_may_be_freed_when_they_end(struct kunit *test)
{
	struct test_task *dependent = create_task(test, POOL(test));
	struct kjob_input *inputs = fixture_alloc(test, 2, sizeof(*inputs));

	for (int i = 0; i < 2; i++) {
		inputs[i].task = kmalloc(sizeof(*inputs[i].task), GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, inputs[i].task);
		kjob_promise_init(inputs[i].task, free_input);
		KUNIT_ASSERT_EQ(test, kjob_submit(dependent->base.pool, &inputs[i].task->job), 0);
	}
	kjob_task_after(&dependent->task, KJOB_AFTER_ANY, inputs, 2);
	submit_task(test, dependent);
	kjob_promise_complete(inputs[1].task, 7);
	EXPECT_TASK_SUCCESS(test, dependent);
	KUNIT_EXPECT_EQ(test, inputs[1].result, 7);
	AWAIT_STAT(test, dependent->base.pool, cancelled, 1);
}

static void cancelled_dependent_detaches_from_its_inputs(struct kunit *test)
{
	struct test_task *inputs = submit_new_promises(test, POOL(test), 2);
	struct test_task *dependent = submit_dependent(test, KJOB_AFTER_ANY, inputs, 2);

	KUNIT_EXPECT_TRUE(test, kjob_cancel(&dependent->job));
	EXPECT_CANCELLED(test, dependent);
	kunit_kfree(test, dependent->inputs);
	end_input(test, &inputs[0], 7);
	EXPECT_WAITING(test, &inputs[1]);
}

static void running_superseded_input_is_interrupted(struct kunit *test)
{
	struct test_task *inputs = create_tasks(test, POOL(test), BLOCK_INTERRUPTIBLE, 2);
	struct test_task *dependent = submit_dependent(test, KJOB_AFTER_FIRST_SUCCESS, inputs, 2);

	start_task(test, &inputs[0]);
	start_task(test, &inputs[1]);
	release_latch(&inputs[1].base);
	EXPECT_TASK_SUCCESS(test, dependent);
	EXPECT_INTERRUPTED(test, &inputs[0]);
}

static void input_submitted_after_it_is_superseded_never_starts(struct kunit *test)
{
	struct test_task *inputs = create_tasks(test, POOL(test), BLOCK_NONE, 2);
	struct test_task *dependent = submit_dependent(test, KJOB_AFTER_ANY, inputs, 2);

	submit_task(test, &inputs[0]);
	EXPECT_TASK_SUCCESS(test, dependent);
	EXPECT_CANCELLED(test, submit_task(test, &inputs[1]));
}

static void optional_failure_counts_as_success(struct kunit *test)
{
	struct test_task *input = create_task_returning(test, POOL(test), -EIO);
	struct test_task *early_dependent = submit_dependent(test, KJOB_AFTER_ALL, input, 1);

	kjob_task_optional(&input->task);
	EXPECT_TASK_END(test, submit_task(test, input), KJOB_FAILED, -EIO, 1);
	EXPECT_TASK_SUCCESS(test, early_dependent);
	KUNIT_EXPECT_EQ(test, early_dependent->inputs->result, -EIO);
	EXPECT_TASK_SUCCESS(test, submit_dependent(test, KJOB_AFTER_ALL, input, 1));
	expect_success_or_skip(test, submit_dependent(test, KJOB_ON_FAILURE, input, 1), -ECANCELED);
}

static void shutdown_lets_dependents_finish(struct kunit *test)
{
	struct test_task *promise = submit_new_promises(test, POOL(test), 1);
	struct test_task *dependent = submit_dependent(test, KJOB_AFTER_ALL, promise, 1);
	struct test_task *delayed = create_task(test, promise->base.pool);

	set_task_inputs(test, delayed, KJOB_AFTER_ALL, promise, 1);
	kjob_task_delay(&delayed->task, HOUR);
	submit_task(test, delayed);
	kjob_pool_shutdown(promise->base.pool);
	EXPECT_WAITING(test, dependent);
	end_input(test, promise, 0);
	EXPECT_TASK_SUCCESS(test, dependent);
	EXPECT_DROPPED(test, delayed);
}

static void dependent_outlives_the_pool_of_its_input(struct kunit *test)
{
	struct kjob_pool *input_pool = POOL(test);
	struct test_task *dependent = create_task(test, POOL(test));

	set_task_inputs(test, dependent, KJOB_AFTER_ALL,
			submit_delayed_task(test, input_pool, HOUR), 1);
	submit_task(test, dependent);
	fixture_disown_pool(test, input_pool);
	kjob_pool_destroy(input_pool);
	expect_success_or_skip(test, dependent, -ESHUTDOWN);
}

static int set_realtime_policy(void *data)
{
	sched_set_fifo(current);
	return 0;
}

static long return_zero(struct kjob *job)
{
	return 0;
}

/* On success, the input in @job->data is freed, so KASAN reports any later access. */
static long free_idle_input(struct test_job *job)
{
	struct kjob_task *input = job->data;

	if (kjob_outcome(&input->job) == KJOB_PENDING)
		return -EBUSY;
	kfree(input);
	job->data = NULL;
	return 0;
}

static void free_remaining_input(void *job)
{
	kfree(((struct test_job *)job)->data);
}

/* The real-time worker of the dependent preempts the worker that completes the input. */
static void input_is_idle_before_its_dependent_starts(struct kunit *test)
{
	const struct cpumask *cpu_mask = cpumask_of(cpumask_first(get_default_cpus(test)));
	struct kjob_pool *input_pool = POOL(test, .cpus = cpu_mask, .core_workers = 1);
	struct kjob_pool *dependent_pool = POOL(test, .cpus = cpu_mask, .core_workers = 1,
						.worker_start = set_realtime_policy);

	for (int round = 0; round < 10; round++) {
		struct test_task *dependent =
			create_step_task(test, dependent_pool, free_idle_input, NULL);
		struct kjob_input *input = NEW(test, struct kjob_input);

		KUNIT_ASSERT_EQ(
			test,
			kunit_add_action_or_reset(test, free_remaining_input, &dependent->base), 0);
		input->task = kmalloc(sizeof(*input->task), GFP_KERNEL);
		KUNIT_ASSERT_NOT_NULL(test, input->task);
		dependent->base.data = input->task;
		kjob_task_init(input->task, return_zero, NULL);
		/* A timeout keeps the input off the fast path for completion. */
		if (round % 2)
			kjob_task_timeout(input->task, HOUR);

		kjob_task_after(&dependent->task, KJOB_AFTER_ALL, input, 1);
		submit_task(test, dependent);
		KUNIT_ASSERT_EQ(test, kjob_submit(input_pool, &input->task->job), 0);
		KUNIT_ASSERT_TRUE(test, check_task_end(dependent, KJOB_SUCCEEDED, 0, 1));
	}
}

static void shutdown_drops_the_dependents_of_a_refused_input(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 1);
	struct test_task *input = create_task(test, pool), *dependent = create_task(test, pool);
	struct test_task *indirect_dependent = create_task(test, pool);

	set_task_inputs(test, dependent, KJOB_AFTER_ALL, input, 1);
	set_task_inputs(test, indirect_dependent, KJOB_AFTER_ALL, submit_task(test, dependent), 1);
	submit_task(test, indirect_dependent);
	KUNIT_ASSERT_EQ(test, step_submit_task(&input->base), -EAGAIN);

	kjob_pool_shutdown(pool);
	KUNIT_ASSERT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	EXPECT_DROPPED(test, dependent);
	KUNIT_EXPECT_EQ(test, indirect_dependent->base.result, -ESHUTDOWN);
	KUNIT_EXPECT_EQ(test, get_task_start_count(indirect_dependent), 0);
}

/* A running job may still submit an input to another pool. */
static void shutdown_keeps_dependents_until_the_pool_has_nothing_to_run(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	struct test_task *inputs = create_tasks(test, POOL(test, .core_workers = 1), BLOCK_NONE, 2);
	struct test_task *dependents = create_tasks(test, pool, BLOCK_NONE, 2);
	struct test_job *blocker = block_worker(test, pool);

	for (int i = 0; i < 2; i++) {
		set_task_inputs(test, &dependents[i], KJOB_AFTER_ALL, &inputs[i], 1);
		submit_task(test, &dependents[i]);
	}
	kjob_pool_shutdown(pool);
	EXPECT_WAITING(test, &dependents[0]);
	submit_task(test, &inputs[0]);
	EXPECT_TASK_SUCCESS(test, &dependents[0]);
	EXPECT_WAITING(test, &dependents[1]);

	release_latch(blocker);
	KUNIT_ASSERT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	EXPECT_DROPPED(test, &dependents[1]);
}

/* The pool has nothing to run from the start, but one input is pending in another pool. */
static void shutdown_drops_a_dependent_after_its_last_pending_input(struct kunit *test)
{
	struct test_task *inputs =
		create_tasks(test, POOL(test, .core_workers = 1), BLOCK_INTERRUPTIBLE, 2);
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *dependent = create_task(test, pool);

	start_task(test, &inputs[0]);
	set_task_inputs(test, dependent, KJOB_AFTER_ALL, inputs, 2);
	submit_task(test, dependent);
	kjob_pool_shutdown(pool);
	sleep_briefly();
	release_latch(&inputs[0].base);
	KUNIT_ASSERT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	EXPECT_DROPPED(test, dependent);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(promise_is_completed_once_from_an_interrupt),
	KUNIT_CASE(promise_can_be_completed_before_its_submit),
	KUNIT_CASE(cancelled_or_timed_out_promise_cannot_be_completed),
	KUNIT_CASE(completed_promise_keeps_its_result_after_a_cancel),
	KUNIT_CASE(promise_needs_no_worker),
	KUNIT_CASE_PARAM(condition_is_evaluated_as_inputs_end, rule_gen_params),
	KUNIT_CASE_PARAM(condition_is_evaluated_on_inputs_that_already_ended, rule_gen_params),
	KUNIT_CASE(dependent_runs_in_its_own_pool),
	KUNIT_CASE(after_all_with_no_inputs_is_ready),
	KUNIT_CASE(inputs_may_be_freed_when_they_end),
	KUNIT_CASE(cancelled_dependent_detaches_from_its_inputs),
	KUNIT_CASE(running_superseded_input_is_interrupted),
	KUNIT_CASE(input_submitted_after_it_is_superseded_never_starts),
	KUNIT_CASE(optional_failure_counts_as_success),
	KUNIT_CASE(shutdown_lets_dependents_finish),
	KUNIT_CASE(dependent_outlives_the_pool_of_its_input),
	KUNIT_CASE(input_is_idle_before_its_dependent_starts),
	KUNIT_CASE(shutdown_drops_the_dependents_of_a_refused_input),
	KUNIT_CASE(shutdown_keeps_dependents_until_the_pool_has_nothing_to_run),
	KUNIT_CASE(shutdown_drops_a_dependent_after_its_last_pending_input),
	{},
};

FIXTURE_SUITE(dependency, cases);
