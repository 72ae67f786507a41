// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which results count toward a scope's result when its members depend on one another.
 */
#include "../helpers/test_task.h"

static struct test_task *submit_dependent_member(struct kunit *test, struct kjob_scope *scope,
						 enum kjob_when when, struct test_task *inputs,
						 unsigned int count)
{
	struct test_task *dependent = create_task(test, inputs->base.pool);

	set_task_inputs(test, dependent, when, inputs, count);
	return submit_to_scope(test, scope, dependent);
}

/* The members ignore stop requests, and run until their latches are released. */
static struct test_task *start_uninterruptible_members(struct kunit *test, struct kjob_scope *scope,
						       unsigned int count)
{
	struct test_task *members = create_tasks(test, POOL(test), BLOCK_UNINTERRUPTIBLE, count);

	for (unsigned int i = 0; i < count; i++) {
		submit_to_scope(test, scope, &members[i]);
		AWAIT(test, get_task_start_count(&members[i]));
	}
	return members;
}

static void finish_member(struct kunit *test, struct test_task *member, long result)
{
	member->base.value = result;
	release_latch(&member->base);
	AWAIT(test, get_task_end_count(member));
}

static long join_with_fallback(struct kunit *test, long primary_result, long fallback_result)
{
	struct kjob_pool *pool = POOL(test);
	struct test_task *primary = create_task_returning(test, pool, primary_result);
	struct test_task *fallback = create_task_returning(test, pool, fallback_result);
	struct kjob_scope *scope = SCOPE(test);

	set_task_inputs(test, fallback, KJOB_ON_FAILURE, primary, 1);
	submit_to_scope(test, scope, fallback);
	submit_to_scope(test, scope, primary);
	return join_scope(test, scope);
}

static void fallback_handles_a_failed_member(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, join_with_fallback(test, -EIO, 0), 0);
	KUNIT_EXPECT_EQ(test, join_with_fallback(test, 0, -ENXIO), 0);
	KUNIT_EXPECT_EQ(test, join_with_fallback(test, -EIO, -ENXIO), -ENXIO);
}

static void fallback_handles_an_input_that_fails_after_it_ran(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test);
	struct test_task *inputs = start_uninterruptible_members(test, scope, 2);
	struct test_task *fallback =
		submit_dependent_member(test, scope, KJOB_ON_FAILURE, inputs, 2);

	finish_member(test, &inputs[0], -EIO);
	EXPECT_TASK_SUCCESS(test, fallback);
	finish_member(test, &inputs[1], -EIO);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), 0);
}

static void rejection_propagates_to_the_members_dependents(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test, .rule = KJOB_SCOPE_WAIT_ALL);
	struct test_task *primary = create_task(test, POOL(test));
	struct test_task *fallback =
		submit_dependent_member(test, scope, KJOB_ON_FAILURE, primary, 1);
	struct kjob_pool *shut_down_pool = POOL(test);

	kjob_pool_shutdown(shut_down_pool);
	KUNIT_EXPECT_EQ(test, kjob_scope_submit(scope, shut_down_pool, &primary->task), -ESHUTDOWN);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), 0);
	EXPECT_TASK_SUCCESS(test, fallback);
	KUNIT_EXPECT_EQ(test, fallback->inputs->outcome, KJOB_REJECTED);
	KUNIT_EXPECT_EQ(test, get_task_end_count(primary), 0);

	kjob_task_timeout(&primary->task, HOUR);
	EXPECT_TASK_SUCCESS(test, submit_task(test, primary));
}

static void superseded_input_and_optional_failure_are_ignored(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test);
	struct test_task *inputs = start_uninterruptible_members(test, scope, 2);
	struct test_task *dependent =
		submit_dependent_member(test, scope, KJOB_AFTER_ANY, inputs, 2);
	struct test_task *optional = create_task_returning(test, inputs->base.pool, -EIO);

	kjob_task_optional(&optional->task);
	submit_to_scope(test, scope, optional);
	finish_member(test, &inputs[0], 0);
	EXPECT_TASK_SUCCESS(test, dependent);
	finish_member(test, &inputs[1], -EINTR);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), 0);
}

static void superseded_input_that_succeeds_does_not_decide_the_scope(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test, .rule = KJOB_SCOPE_FIRST_SUCCESS);
	struct test_task *inputs = start_uninterruptible_members(test, scope, 2);
	struct test_task *dependent = create_blocking_task(test, inputs->base.pool);

	set_task_inputs(test, dependent, KJOB_AFTER_ANY, inputs, 2);
	submit_to_scope(test, scope, dependent);
	finish_member(test, &inputs[0], 1);
	AWAIT(test, get_task_start_count(dependent));
	finish_member(test, &inputs[1], 2);
	finish_member(test, dependent, 3);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), 3);
}

static void failure_counts_if_no_member_handles_it(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test);
	struct test_task *member = start_uninterruptible_members(test, scope, 1);
	struct test_task *non_member = create_task(test, member->base.pool);

	submit_dependent_member(test, scope, KJOB_ALWAYS, member, 1);
	set_task_inputs(test, non_member, KJOB_ON_FAILURE, member, 1);
	submit_task(test, non_member);
	finish_member(test, member, -EIO);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), -EIO);
	EXPECT_TASK_SUCCESS(test, non_member);
}

/* A member depends on two inputs: one that fails, and a fallback that is skipped. */
static long join_with_unused_fallback(struct kunit *test, enum kjob_when when, bool fail_first)
{
	struct kjob_scope *scope = SCOPE(test);
	struct test_task *primary = start_uninterruptible_members(test, scope, 1);
	struct test_task *inputs = create_tasks(test, primary->base.pool, BLOCK_UNINTERRUPTIBLE, 2);

	submit_dependent_member(test, scope, when, inputs, 2);
	set_task_inputs(test, &inputs[1], KJOB_ON_FAILURE, primary, 1);
	submit_to_scope(test, scope, &inputs[0]);
	submit_to_scope(test, scope, &inputs[1]);
	if (fail_first)
		finish_member(test, &inputs[0], -EIO);
	finish_member(test, primary, 0);
	AWAIT(test, get_task_end_count(&inputs[1]));
	finish_member(test, &inputs[0], -EIO);
	return join_scope(test, scope);
}

static void unused_fallback_hides_no_failure(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, join_with_unused_fallback(test, KJOB_AFTER_FIRST_SUCCESS, true),
			-EIO);
	KUNIT_EXPECT_EQ(test, join_with_unused_fallback(test, KJOB_AFTER_ALL, false), -EIO);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(fallback_handles_a_failed_member),
	KUNIT_CASE(fallback_handles_an_input_that_fails_after_it_ran),
	KUNIT_CASE(rejection_propagates_to_the_members_dependents),
	KUNIT_CASE(superseded_input_and_optional_failure_are_ignored),
	KUNIT_CASE(superseded_input_that_succeeds_does_not_decide_the_scope),
	KUNIT_CASE(failure_counts_if_no_member_handles_it),
	KUNIT_CASE(unused_fallback_hides_no_failure),
	{},
};

FIXTURE_SUITE(scope_dependency, cases);
