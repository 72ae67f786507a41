// SPDX-License-Identifier: GPL-2.0-only
/*
 * Events, and the status that a task's dependents see.
 */
#include "../helpers/test_task.h"

static struct test_task *create_event(struct kunit *test)
{
	struct test_task *event = create_task(test, NULL);

	kjob_event_init(&event->task);
	return event;
}

static struct test_task *submit_dependent(struct kunit *test, struct kjob_pool *pool,
					  enum kjob_when when, struct test_task *source)
{
	struct test_task *dependent = create_task(test, pool);

	set_task_inputs(test, dependent, when, source, 1);
	return submit_task(test, dependent);
}

/* A dependent runs if @expected.status is KJOB_DEP_SUCCESS, and is otherwise skipped. */
static void expect_decision(struct kunit *test, struct test_task *dependent,
			    struct kjob_dep_result expected)
{
	if (expected.status == KJOB_DEP_SUCCESS)
		EXPECT_TASK_SUCCESS(test, dependent);
	else
		EXPECT_TASK_END(test, dependent, KJOB_SKIPPED, expected.result, 0);
	KUNIT_EXPECT_EQ(test, kjob_task_get_dep_status(&dependent->task), expected.status);
}

static const struct event_case {
	const char *name;
	struct kjob_dep_result signal;
	struct kjob_dep_result on_failure; /* the decision of KJOB_ON_FAILURE */
} event_cases[] = {
	{ "success", { KJOB_DEP_SUCCESS, 7 }, { KJOB_DEP_UNUSED, -ECANCELED } },
	{ "failure", { KJOB_DEP_FAILURE, -EIO }, { KJOB_DEP_SUCCESS } },
	{ "aborted", { KJOB_DEP_ABORTED, -ESHUTDOWN }, { KJOB_DEP_UNUSED, -ECANCELED } },
	{ "unused", { KJOB_DEP_UNUSED, -ECANCELED }, { KJOB_DEP_UNUSED, -ECANCELED } },
};

KUNIT_ARRAY_PARAM_DESC(event_case, event_cases, name);

static void check_event(struct kunit *test, bool signal_first)
{
	const struct event_case *expected = test->param_value;
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *event = create_event(test), *after_all, *on_failure, *always;

	if (signal_first)
		kjob_event_signal(&event->task, expected->signal);
	after_all = submit_dependent(test, pool, KJOB_AFTER_ALL, event);
	on_failure = submit_dependent(test, pool, KJOB_ON_FAILURE, event);
	always = submit_dependent(test, pool, KJOB_ALWAYS, event);
	if (!signal_first) {
		EXPECT_STAT(test, pool, waiting, 3);
		kjob_event_signal(&event->task, expected->signal);
	}

	expect_decision(test, after_all, expected->signal);
	expect_decision(test, on_failure, expected->on_failure);
	EXPECT_TASK_SUCCESS(test, always);
	KUNIT_EXPECT_EQ(test, always->inputs[0].result, expected->signal.result);
}

static void signal_reaches_waiting_dependents(struct kunit *test)
{
	check_event(test, false);
}

static void signal_reaches_later_dependents(struct kunit *test)
{
	check_event(test, true);
}

static void shutdown_keeps_the_dependents_of_an_event(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *event = create_event(test);
	struct test_task *dependent = submit_dependent(test, pool, KJOB_AFTER_ALL, event);
	struct test_task *orphan =
		submit_dependent(test, pool, KJOB_AFTER_ALL, create_task(test, pool));

	kjob_pool_shutdown(pool);
	/* The scan that drops @orphan has also visited @dependent. */
	EXPECT_DROPPED(test, orphan);
	EXPECT_WAITING(test, dependent);
	kjob_event_signal(&event->task, (struct kjob_dep_result){ KJOB_DEP_SUCCESS, 0 });
	EXPECT_TASK_SUCCESS(test, dependent);
	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
}

static enum kjob_dep_status wait_for_dep_status(struct kunit *test, struct test_task *task)
{
	AWAIT(test, get_task_end_count(task));
	return kjob_task_get_dep_status(&task->task);
}

static void dep_status_classifies_each_outcome(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *succeeded = submit_task(test, create_task(test, pool));
	struct test_task *failed = submit_task(test, create_task_returning(test, pool, -EIO));
	struct test_task *optional = create_task_returning(test, pool, -EIO);
	struct test_task *timed_out = create_blocking_task(test, pool);
	struct test_task *cancelled = submit_delayed_task(test, pool, HOUR);
	struct test_task *dropped = submit_delayed_task(test, pool, HOUR);

	kjob_task_optional(&optional->task);
	submit_task(test, optional);
	kjob_task_timeout(&timed_out->task, SHORT_DELAY);
	submit_task(test, timed_out);
	kjob_cancel(&cancelled->job);
	kjob_pool_shutdown(pool);

	KUNIT_EXPECT_EQ(test, wait_for_dep_status(test, succeeded), KJOB_DEP_SUCCESS);
	KUNIT_EXPECT_EQ(test, wait_for_dep_status(test, failed), KJOB_DEP_FAILURE);
	KUNIT_EXPECT_EQ(test, wait_for_dep_status(test, optional), KJOB_DEP_SUCCESS);
	KUNIT_EXPECT_EQ(test, wait_for_dep_status(test, timed_out), KJOB_DEP_FAILURE);
	KUNIT_EXPECT_EQ(test, wait_for_dep_status(test, cancelled), KJOB_DEP_ABORTED);
	KUNIT_EXPECT_EQ(test, wait_for_dep_status(test, dropped), KJOB_DEP_ABORTED);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(signal_reaches_waiting_dependents, event_case_gen_params),
	KUNIT_CASE_PARAM(signal_reaches_later_dependents, event_case_gen_params),
	KUNIT_CASE(shutdown_keeps_the_dependents_of_an_event),
	KUNIT_CASE(dep_status_classifies_each_outcome),
	{},
};

FIXTURE_SUITE(event, cases);
