// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scopes nested in scopes and in jobs, and the inheritance of their context.
 */
#include "../helpers/test_task.h"

/* Runs the test task in @job->data as the member of a scope on this job's stack. */
static long run_member_in_scope(struct test_job *job)
{
	struct kjob_scope_config config = { .owner = &to_test_task(job)->job };
	struct test_task *member = job->data;
	struct kjob_scope scope;

	kjob_scope_open(&scope, &config);
	kjob_scope_submit(&scope, member->base.pool, &member->task);
	return kjob_scope_join(&scope);
}

static struct test_task *create_scope_owner(struct kunit *test, struct test_task *member)
{
	return create_step_task(test, member->base.pool, run_member_in_scope, member);
}

static long fork_child(struct test_job *job)
{
	struct kjob *child = job->data;

	kjob_fork(&to_test_task(job)->job, child);
	return kjob_join(child);
}

static void failure_stops_siblings_and_their_descendants(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_job *forked = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);
	struct test_task *grandchild = create_step_task(test, pool, fork_child, &forked->job);
	struct test_task *child = create_scope_owner(test, grandchild);
	struct kjob_scope *scope = SCOPE(test);
	struct test_task *sibling = submit_to_scope(test, scope, create_scope_owner(test, child));

	AWAIT(test, get_start_count(forked));
	submit_to_scope(test, scope, create_task_returning(test, pool, -EIO));
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), -EIO);
	KUNIT_EXPECT_EQ(test, get_task_end_count(sibling), 1);
	KUNIT_EXPECT_EQ(test, get_task_end_count(child), 1);
	KUNIT_EXPECT_EQ(test, get_task_end_count(grandchild), 1);
	KUNIT_EXPECT_EQ(test, get_end_count(forked), 1);
	EXPECT_JOB_END(test, forked, KJOB_INTERRUPTED, -EINTR);
}

static void cancelling_the_owner_cancels_its_scope(struct kunit *test)
{
	struct test_task *member = create_blocking_task(test, POOL(test));
	struct test_task *owner = submit_task(test, create_scope_owner(test, member));

	AWAIT(test, get_task_start_count(member));
	kjob_cancel(&owner->job);
	EXPECT_TASK_END(test, owner, KJOB_INTERRUPTED, -ECANCELED, 1);
	EXPECT_INTERRUPTED(test, member);
}

static void only_worker_can_join_a_scope_of_its_own_pool(struct kunit *test)
{
	struct test_task *member = create_task_returning(test, POOL(test, .core_workers = 1), -EIO);
	struct test_task *owner = create_scope_owner(test, create_scope_owner(test, member));

	kjob_task_delay(&member->task, SHORT_DELAY);
	kjob_task_retry(&member->task, 1, 0);
	EXPECT_TASK_END(test, submit_task(test, owner), KJOB_FAILED, -EIO, 1);
	KUNIT_EXPECT_EQ(test, get_task_start_count(member), 2);
}

static void inner_failure_does_not_propagate_and_outer_join_waits(struct kunit *test)
{
	struct kjob_scope *outer = SCOPE(test);
	struct kjob_scope *inner = SCOPE(test, .parent = outer);
	struct test_thread *joiner = spawn_scope_joiner(test, outer);

	submit_to_scope(test, inner, create_task_returning(test, POOL(test), -EIO));
	sleep_briefly();
	KUNIT_EXPECT_FALSE(test, is_thread_finished(joiner));
	KUNIT_EXPECT_EQ(test, join_scope(test, inner), -EIO);
	KUNIT_EXPECT_EQ(test, join_thread(test, joiner), 0);
}

static void cancel_reaches_through_2000_scopes_and_into_new_ones(struct kunit *test)
{
	const int depth = 2000;
	struct kjob_scope *scopes = alloc_large_array(test, depth, sizeof(*scopes));
	struct test_task *members = create_tasks(test, POOL(test), BLOCK_NONE, 2);
	struct kjob_scope_config config = {};

	for (int i = 0; i < depth - 1; i++) {
		kjob_scope_open(&scopes[i], &config);
		config.parent = &scopes[i];
	}
	kjob_task_delay(&members[0].task, HOUR);
	submit_to_scope(test, config.parent, &members[0]);
	kjob_scope_cancel(scopes);
	EXPECT_CANCELLED(test, &members[0]);

	kjob_scope_open(&scopes[depth - 1], &config);
	EXPECT_CANCELLED(test, submit_to_scope(test, &scopes[depth - 1], &members[1]));
	/* The intermediate scopes had no member to cancel, so their joins return 0. */
	for (int i = depth; i--;)
		KUNIT_EXPECT_EQ(test, kjob_scope_join(&scopes[i]),
				!i || i >= depth - 2 ? -ECANCELED : 0);
}

static void outer_deadline_times_out_inner_members(struct kunit *test)
{
	struct test_task *member = create_blocking_task(test, POOL(test));
	struct kjob_scope *inner =
		SCOPE(test, .parent = SCOPE(test, .timeout = SHORT_DELAY), .timeout = HOUR);

	submit_to_scope(test, inner, member);
	KUNIT_EXPECT_EQ(test, join_scope(test, inner), -ETIME);
	EXPECT_TASK_END(test, member, KJOB_TIMED_OUT, -ETIME, ANY_START_COUNT);
}

static long check_context(struct test_job *job)
{
	return kjob_context(&job->job) == job ? 0 : -ENOKEY;
}

static void context_reaches_inner_scopes_forks_and_dependents(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_job *forked = create_step_job(test, pool, check_context, NULL);
	struct test_task *member =
		create_scope_owner(test, create_step_task(test, pool, fork_child, &forked->job));
	struct test_task *dependents = create_tasks(test, pool, BLOCK_NONE, 2);
	struct kjob_scope *scope = SCOPE(test, .context = forked);
	struct test_task *unrelated = submit_task(test, create_task(test, pool));

	set_task_inputs(test, &dependents[0], KJOB_ALWAYS, member, 1);
	submit_task(test, &dependents[0]);
	submit_to_scope(test, scope, member);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), 0);
	set_task_inputs(test, &dependents[1], KJOB_ALWAYS, member, 1);
	submit_task(test, &dependents[1]);

	for (int i = 0; i < 2; i++) {
		EXPECT_TASK_SUCCESS(test, &dependents[i]);
		KUNIT_EXPECT_PTR_EQ(test, dependents[i].context, (void *)forked);
	}
	EXPECT_TASK_SUCCESS(test, unrelated);
	KUNIT_EXPECT_NULL(test, unrelated->context);
}

/* KASAN detects any access to the scope after its join. */
static void scope_can_be_freed_whichever_stop_races_its_join(struct kunit *test)
{
	struct test_task *members = create_tasks(test, POOL(test), BLOCK_NONE, 3);

	members[1].base.value = -EIO;
	for (int round = 1; round <= 200; round++) {
		struct kjob_scope_config config = { .timeout = round * 3 * NSEC_PER_USEC };
		struct kjob_scope *scope = kmalloc(sizeof(*scope), GFP_KERNEL);

		KUNIT_ASSERT_NOT_NULL(test, scope);
		kjob_scope_open(scope, &config);
		kjob_task_delay(&members[0].task, HOUR);
		for (int i = 0; i < 3; i++)
			submit_to_scope(test, scope, &members[i]);
		if (round % 2)
			kjob_scope_cancel(scope);
		KUNIT_EXPECT_LT(test, kjob_scope_join(scope), 0);
		kfree(scope);
		for (int i = 0; i < 3; i++)
			KUNIT_ASSERT_EQ(test, get_task_end_count(&members[i]), round);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(failure_stops_siblings_and_their_descendants),
	KUNIT_CASE(cancelling_the_owner_cancels_its_scope),
	KUNIT_CASE(only_worker_can_join_a_scope_of_its_own_pool),
	KUNIT_CASE(inner_failure_does_not_propagate_and_outer_join_waits),
	KUNIT_CASE(cancel_reaches_through_2000_scopes_and_into_new_ones),
	KUNIT_CASE(outer_deadline_times_out_inner_members),
	KUNIT_CASE(context_reaches_inner_scopes_forks_and_dependents),
	KUNIT_CASE(scope_can_be_freed_whichever_stop_races_its_join),
	{},
};

FIXTURE_SUITE(nested_scope, cases);
