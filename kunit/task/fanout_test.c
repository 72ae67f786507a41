// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sources with more dependents, and tasks with more inputs, than one critical section handles.
 */
#include <linux/slab.h>

#include "../helpers/test_task.h"

/* A source notifies 128 dependents itself. A work item notifies the rest, 128 at a time. */
#define DEPENDENT_COUNT 300

/* The end of a wait detaches at most 32 inputs, and a cancel in atomic context 4096. */
#define RACE_INPUT_COUNT 40
#define ATOMIC_CANCEL_INPUTS_MAX 4096

struct fanout {
	struct test_task *dependents;
	struct kjob_input inputs[DEPENDENT_COUNT];
	bool is_cancelled[DEPENDENT_COUNT];
};

static struct kjob_pool *create_pool(struct kunit *test)
{
	return POOL(test, .core_workers = 1, .max_workers = 1, .capacity = 3 * DEPENDENT_COUNT);
}

/* Creates DEPENDENT_COUNT dependents of @source. Does not submit them. */
static struct fanout *create_fanout(struct kunit *test, struct kjob_pool *pool,
				    struct kjob_task *source)
{
	struct fanout *fanout = NEW(test, struct fanout);

	fanout->dependents = create_tasks(test, pool, BLOCK_NONE, DEPENDENT_COUNT);
	for (int i = 0; i < DEPENDENT_COUNT; i++) {
		fanout->inputs[i].task = source;
		kjob_task_after(&fanout->dependents[i].task, KJOB_AFTER_ALL, &fanout->inputs[i], 1);
	}
	return fanout;
}

/* Returns 0 or the error of the first rejected submit. Any context. */
static int submit_dependents(struct fanout *fanout)
{
	int err = 0;

	for (int i = 0; i < DEPENDENT_COUNT && !err; i++)
		err = kjob_try_submit(fanout->dependents[i].base.pool, &fanout->dependents[i].job);
	return err;
}

static struct fanout *submit_new_fanout(struct kunit *test, struct kjob_pool *pool,
					struct kjob_task *source)
{
	struct fanout *fanout = create_fanout(test, pool, source);

	KUNIT_ASSERT_EQ(test, submit_dependents(fanout), 0);
	return fanout;
}

/* Checks every dependent of a source that has ended with @outcome and @result. */
static void assert_notified(struct kunit *test, struct fanout *fanout, enum kjob_outcome outcome,
			    long result)
{
	for (int i = 0; i < DEPENDENT_COUNT; i++) {
		struct test_task *dependent = &fanout->dependents[i];

		if (fanout->is_cancelled[i]) {
			KUNIT_ASSERT_TRUE(test,
					  check_task_end(dependent, KJOB_CANCELLED, -ECANCELED, 0));
			continue;
		}
		if (outcome == KJOB_SUCCEEDED)
			KUNIT_ASSERT_TRUE(test, check_task_end(dependent, KJOB_SUCCEEDED, 0, 1));
		else
			KUNIT_ASSERT_TRUE(test, check_task_end(dependent, KJOB_SKIPPED, result, 0));
		KUNIT_ASSERT_EQ(test, fanout->inputs[i].outcome, outcome);
		KUNIT_ASSERT_EQ(test, fanout->inputs[i].result, result);
	}
}

static const struct source_case {
	const char *name;
	enum kjob_outcome outcome;
	long result;
} source_cases[] = {
	{ "succeeds", KJOB_SUCCEEDED, 7 },
	{ "fails", KJOB_FAILED, -EIO },
	{ "is cancelled in an interrupt", KJOB_CANCELLED, -ECANCELED },
};

KUNIT_ARRAY_PARAM_DESC(source_case, source_cases, name);

static void every_dependent_gets_the_outcome_of_its_source(struct kunit *test)
{
	const struct source_case *expected = test->param_value;
	struct kjob_pool *pool = create_pool(test);
	struct test_job *blocker = block_worker(test, pool);
	struct test_task *source =
		submit_task(test, create_task_returning(test, pool, expected->result));
	struct fanout *fanout = submit_new_fanout(test, pool, &source->task);

	if (expected->outcome == KJOB_CANCELLED) {
		KUNIT_EXPECT_TRUE(test, call_in_hardirq(step_cancel_task, &source->base));
		KUNIT_EXPECT_EQ(test, get_task_end_count(source), 1);
	}
	release_latch(blocker);
	assert_notified(test, fanout, expected->outcome, expected->result);
}

static void free_source(struct kjob *job, long result)
{
	kfree_sensitive(container_of(job, struct kjob_task, job));
}

static long step_cancel_data(struct test_job *job)
{
	return kjob_cancel(job->data);
}

static void source_may_be_freed_by_its_callback(struct kunit *test)
{
	struct kjob_pool *pool = create_pool(test);
	struct test_job *canceller = create_job(test, pool);
	struct kjob_task *source = kmalloc(sizeof(*source), GFP_KERNEL);
	struct fanout *fanout;

	KUNIT_ASSERT_NOT_NULL(test, source);
	kjob_promise_init(source, free_source);
	KUNIT_ASSERT_EQ(test, kjob_submit(pool, &source->job), 0);
	fanout = submit_new_fanout(test, pool, source);

	canceller->data = &source->job;
	/* On PREEMPT_RT, a hard interrupt must not free memory. */
	KUNIT_EXPECT_TRUE(test, IS_ENABLED(CONFIG_PREEMPT_RT) ?
					step_cancel_data(canceller) :
					call_in_hardirq(step_cancel_data, canceller));
	assert_notified(test, fanout, KJOB_CANCELLED, -ECANCELED);
}

/* Resubmits the source and two new dependents in @job->data, and cancels the second. */
static long step_resubmit_source(struct test_job *job)
{
	struct test_task *late_dependents = job->data;

	job->on_done = NULL;
	return kjob_try_submit(job->pool, &to_test_task(job)->job)	   ?:
		       kjob_try_submit(job->pool, &late_dependents[0].job) ?:
		       kjob_try_submit(job->pool, &late_dependents[1].job) ?:
		       !kjob_cancel(&late_dependents[1].job);
}

static void each_run_of_a_resubmitted_source_has_its_own_dependents(struct kunit *test)
{
	struct kjob_pool *pool = create_pool(test);
	struct test_job *blocker = block_worker(test, pool);
	struct test_task *source = create_task_returning(test, pool, 7);
	struct test_task *late_dependents = create_tasks(test, pool, BLOCK_NONE, 2);
	struct fanout *fanout;

	for (int i = 0; i < 2; i++)
		set_task_inputs(test, &late_dependents[i], KJOB_AFTER_ALL, source, 1);
	source->base.data = late_dependents;
	source->base.on_done = step_resubmit_source;
	fanout = submit_new_fanout(test, pool, &submit_task(test, source)->task);

	KUNIT_ASSERT_TRUE(test, call_in_hardirq(step_cancel_task, &source->base));
	KUNIT_ASSERT_EQ(test, source->base.done_result, 0);
	EXPECT_CANCELLED(test, &late_dependents[1]);
	release_latch(blocker);
	assert_notified(test, fanout, KJOB_CANCELLED, -ECANCELED);
	EXPECT_TASK_SUCCESS(test, &late_dependents[0]);
	KUNIT_EXPECT_EQ(test, late_dependents[0].inputs[0].result, 7);
}

/* Signals the event, and cancels every third dependent in @job->data. Returns the successes. */
static long step_signal_and_cancel(struct test_job *job)
{
	struct fanout *fanout = job->data;
	long cancelled_count = 0;

	kjob_event_signal(&to_test_task(job)->task,
			  (struct kjob_dep_result){ KJOB_DEP_SUCCESS, 7 });
	for (int i = DEPENDENT_COUNT - 1; i >= 0; i -= 3) {
		fanout->is_cancelled[i] = kjob_cancel(&fanout->dependents[i].job);
		cancelled_count += fanout->is_cancelled[i];
	}
	return cancelled_count;
}

static void dependents_may_be_cancelled_before_they_are_notified(struct kunit *test)
{
	struct kjob_pool *pool = create_pool(test);
	struct test_job *blocker = block_worker(test, pool);
	struct test_task *event = create_task(test, pool);

	kjob_event_init(&event->task);
	event->base.data = submit_new_fanout(test, pool, &event->task);
	/* A cancel fails for a dependent that the work item is enqueuing. */
	KUNIT_EXPECT_GT(test, call_in_hardirq(step_signal_and_cancel, &event->base), 0);
	release_latch(blocker);
	assert_notified(test, event->base.data, KJOB_SUCCEEDED, 7);
}

/* Signals the event, and reuses it at once for the dependents in @job->data. */
static long step_signal_twice(struct test_job *job)
{
	struct kjob_task *event = &to_test_task(job)->task;
	int err;

	kjob_event_signal(event, (struct kjob_dep_result){ KJOB_DEP_SUCCESS, 7 });
	kjob_event_init(event);
	err = submit_dependents(job->data);
	kjob_event_signal(event, (struct kjob_dep_result){ KJOB_DEP_FAILURE, -EIO });
	return err;
}

static void consecutive_fanouts_at_one_address_keep_their_results(struct kunit *test)
{
	struct kjob_pool *pool = create_pool(test);
	struct test_task *event = create_task(test, pool);
	struct fanout *first;

	kjob_event_init(&event->task);
	first = submit_new_fanout(test, pool, &event->task);
	event->base.data = create_fanout(test, pool, &event->task);
	KUNIT_ASSERT_EQ(test, call_in_hardirq(step_signal_twice, &event->base), 0);
	assert_notified(test, first, KJOB_SUCCEEDED, 7);
	assert_notified(test, event->base.data, KJOB_FAILED, -EIO);
}

static void large_race_cancels_every_loser(struct kunit *test)
{
	struct kjob_pool *pool = create_pool(test);
	struct test_task *inputs = submit_new_promises(test, pool, RACE_INPUT_COUNT);
	struct test_task *winner = &inputs[RACE_INPUT_COUNT / 2];
	struct test_task *dependent = create_task(test, pool);

	set_task_inputs(test, dependent, KJOB_AFTER_ANY, inputs, RACE_INPUT_COUNT);
	submit_task(test, dependent);
	KUNIT_ASSERT_TRUE(test, kjob_promise_complete(&winner->task, 7));
	EXPECT_TASK_SUCCESS(test, dependent);
	EXPECT_TASK_END(test, winner, KJOB_SUCCEEDED, 7, 0);
	for (struct test_task *input = inputs; input < inputs + RACE_INPUT_COUNT; input++) {
		if (input == winner)
			continue;
		KUNIT_ASSERT_TRUE(test, check_task_end(input, KJOB_CANCELLED, -ECANCELED, 0));
		KUNIT_EXPECT_EQ(test, kjob_task_get_dep_status(&input->task), KJOB_DEP_UNUSED);
	}
}

/* Submits a task with @input_count inputs, all of which are @source. */
static struct test_task *submit_fan_in(struct kunit *test, struct test_task *source,
				       unsigned int input_count)
{
	struct test_task *task = create_task(test, source->base.pool);

	task->inputs = alloc_large_array(test, input_count, sizeof(*task->inputs));
	for (unsigned int i = 0; i < input_count; i++)
		task->inputs[i].task = &source->task;
	kjob_task_after(&task->task, KJOB_AFTER_ALL, task->inputs, input_count);
	return submit_task(test, task);
}

static void atomic_cancel_of_a_large_fan_in_completes_later(struct kunit *test)
{
	struct test_task *source = submit_new_promises(test, create_pool(test), 1);
	struct test_task *at_limit = submit_fan_in(test, source, ATOMIC_CANCEL_INPUTS_MAX);
	struct test_task *over_limit = submit_fan_in(test, source, ATOMIC_CANCEL_INPUTS_MAX + 1);

	KUNIT_EXPECT_TRUE(test, call_in_hardirq(step_cancel_task, &at_limit->base));
	KUNIT_EXPECT_EQ(test, get_task_end_count(at_limit), 1);
	KUNIT_EXPECT_FALSE(test, call_in_hardirq(step_cancel_task, &over_limit->base));
	EXPECT_CANCELLED(test, over_limit);
	KUNIT_EXPECT_EQ(test, get_task_end_count(source), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(every_dependent_gets_the_outcome_of_its_source, source_case_gen_params),
	KUNIT_CASE(source_may_be_freed_by_its_callback),
	KUNIT_CASE(each_run_of_a_resubmitted_source_has_its_own_dependents),
	KUNIT_CASE(dependents_may_be_cancelled_before_they_are_notified),
	KUNIT_CASE(consecutive_fanouts_at_one_address_keep_their_results),
	KUNIT_CASE(large_race_cancels_every_loser),
	KUNIT_CASE(atomic_cancel_of_a_large_fan_in_completes_later),
	{},
};

FIXTURE_SUITE(fanout, cases);
