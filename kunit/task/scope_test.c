// SPDX-License-Identifier: GPL-2.0-only
/*
 * A scope's rules, deadline and cancel.
 */
#include "../helpers/test_task.h"

static struct test_task *start_members(struct kunit *test, struct kjob_scope *scope,
				       enum block_mode block_mode, unsigned int count)
{
	struct test_task *members = create_tasks(test, POOL(test), block_mode, count);

	for (unsigned int i = 0; i < count; i++) {
		kjob_task_scope(&members[i].task, scope);
		start_task(test, &members[i]);
	}
	return members;
}

static void finish_member(struct kunit *test, struct test_task *member, long result)
{
	member->base.value = result;
	release_latch(&member->base);
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&member->job, TEST_TIMEOUT), result);
}

static void empty_scope_joins_immediately(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, join_scope(test, SCOPE(test, .timeout = HOUR)), 0);
	KUNIT_EXPECT_EQ(test, join_scope(test, SCOPE(test, .rule = KJOB_SCOPE_FIRST_SUCCESS)),
			-ENOENT);
}

/* In rule_case.members, marks a member that the scope must stop. */
#define STOPPED 1000

static const struct rule_case {
	const char *name;
	enum kjob_scope_rule rule;
	long members[3]; /* their results, in the order that they end */
	long result;
} rule_cases[] = {
	{ "all succeed", KJOB_SCOPE_ALL_SUCCEED, { 1, 2, 3 }, 0 },
	{ "one fails", KJOB_SCOPE_ALL_SUCCEED, { 1, -EIO, STOPPED }, -EIO },
	{ "first success", KJOB_SCOPE_FIRST_SUCCESS, { -EIO, 2, STOPPED }, 2 },
	{ "no success", KJOB_SCOPE_FIRST_SUCCESS, { -EIO, -EPERM, -ENXIO }, -ENXIO },
	{ "wait for all", KJOB_SCOPE_WAIT_ALL, { -EIO, -ENXIO, 3 }, -EIO },
};

KUNIT_ARRAY_PARAM_DESC(rule, rule_cases, name);

static void rule_decides_the_scope(struct kunit *test)
{
	const struct rule_case *rule = test->param_value;
	struct kjob_scope *scope = SCOPE(test, .rule = rule->rule);
	struct test_task *members = start_members(test, scope, BLOCK_INTERRUPTIBLE, 3);

	for (int i = 0; i < 3; i++) {
		if (rule->members[i] == STOPPED)
			EXPECT_INTERRUPTED(test, &members[i]);
		else
			finish_member(test, &members[i], rule->members[i]);
	}
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), rule->result);
}

static long step_cancel_scope(struct test_job *job)
{
	kjob_scope_cancel(job->data);
	return 0;
}

static void cancel_from_an_interrupt_reaches_every_kind_of_member(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob_semaphore *semaphore = NEW(test, struct kjob_semaphore);
	struct kjob_scope *scope = SCOPE(test, .rule = KJOB_SCOPE_WAIT_ALL);
	struct test_task *members = create_tasks(test, pool, BLOCK_NONE, 6);
	struct test_job *blocker = block_worker(test, pool);

	kjob_semaphore_init(semaphore, 0);
	kjob_task_delay(&members[1].task, HOUR);
	kjob_task_limit(&members[2].task, semaphore);
	set_task_inputs(test, &members[3], KJOB_ALWAYS, &members[1], 1);
	kjob_promise_init(&members[4].task, test_task_done);
	kjob_rearmable_init(&members[5].rearmable, test_task_run, test_task_done);
	for (int i = 0; i < 6; i++)
		submit_to_scope(test, scope, &members[i]);

	blocker->data = scope;
	call_in_hardirq(step_cancel_scope, blocker);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), -ECANCELED);
	for (int i = 0; i < 6; i++) {
		KUNIT_EXPECT_EQ(test, get_task_end_count(&members[i]), 1);
		EXPECT_CANCELLED(test, &members[i]);
	}
}

static void late_member_never_runs_and_join_waits_for_running_members(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test);
	struct test_task *uninterruptible = start_members(test, scope, BLOCK_UNINTERRUPTIBLE, 1);
	struct test_thread *joiner;

	kjob_scope_cancel(scope);
	EXPECT_CANCELLED(test, submit_to_scope(test, scope,
					       create_task(test, uninterruptible->base.pool)));
	joiner = spawn_scope_joiner(test, scope);
	sleep_briefly();
	KUNIT_EXPECT_FALSE(test, is_thread_finished(joiner));
	release_latch(&uninterruptible->base);
	KUNIT_EXPECT_EQ(test, join_thread(test, joiner), -ECANCELED);
	EXPECT_TASK_SUCCESS(test, uninterruptible);
}

static void cancel_does_not_change_a_decided_result(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test, .rule = KJOB_SCOPE_FIRST_SUCCESS);

	finish_member(test, start_members(test, scope, BLOCK_INTERRUPTIBLE, 1), 7);
	kjob_scope_cancel(scope);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), 7);
}

static void scope_fail_counts_as_a_member_failure(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test);
	struct test_task *member = start_members(test, scope, BLOCK_INTERRUPTIBLE, 1);

	kjob_scope_fail(scope, -ENOMEM);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), -ENOMEM);
	EXPECT_INTERRUPTED(test, member);
}

static void deadline_times_out_current_and_late_members(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_task *members = create_tasks(test, pool, BLOCK_INTERRUPTIBLE, 3);
	ktime_t start_time = ktime_get();
	struct kjob_scope *scope = SCOPE(test, .timeout = 3 * SHORT_DELAY);

	kjob_task_retry(&members[0].task, 9, 0);
	kjob_task_delay(&members[1].task, HOUR);
	submit_to_scope(test, scope, &members[0]);
	submit_to_scope(test, scope, &members[1]);
	EXPECT_TASK_END(test, &members[0], KJOB_TIMED_OUT, -ETIME, ANY_START_COUNT);
	KUNIT_EXPECT_LE(test, get_task_start_count(&members[0]), 1);
	KUNIT_EXPECT_GE(test, ktime_get() - start_time, 3 * SHORT_DELAY);
	EXPECT_TASK_END(test, &members[1], KJOB_TIMED_OUT, -ETIME, 0);
	EXPECT_TASK_END(test, submit_to_scope(test, scope, &members[2]), KJOB_TIMED_OUT, -ETIME, 0);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), -ETIME);
}

static void fatal_signal_cancels_the_scope(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test);
	struct test_task *member = start_members(test, scope, BLOCK_INTERRUPTIBLE, 1);
	struct test_thread *joiner = spawn_scope_joiner(test, scope);

	signal_thread(joiner, SIGUSR1);
	sleep_briefly();
	KUNIT_EXPECT_EQ(test, get_task_end_count(member), 0);
	signal_thread(joiner, SIGKILL);
	KUNIT_EXPECT_EQ(test, join_thread(test, joiner), -ECANCELED);
	EXPECT_INTERRUPTED(test, member);
}

static void shutdown_now_fails_the_scope(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test);
	struct test_task *member = create_task(test, POOL(test));

	kjob_task_delay(&member->task, HOUR);
	kjob_pool_shutdown_now(submit_to_scope(test, scope, member)->base.pool);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), -ESHUTDOWN);
}

static long set_value_and_spin(struct test_job *job)
{
	WRITE_ONCE(job->value, 1);
	mdelay(20);
	return 0;
}

static void join_waits_for_callbacks(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test);
	struct test_task *member = create_task(test, POOL(test));

	member->base.on_done = set_value_and_spin;
	submit_to_scope(test, scope, member);
	AWAIT(test, READ_ONCE(member->base.value));
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), 0);
	KUNIT_EXPECT_EQ(test, get_task_end_count(member), 1);
}

static void optional_failure_decides_a_first_success_scope_with_zero(struct kunit *test)
{
	struct kjob_scope *scope = SCOPE(test, .rule = KJOB_SCOPE_FIRST_SUCCESS);
	struct kjob_pool *pool = POOL(test);
	struct test_task *optional = create_task_returning(test, pool, -EIO),
			 *delayed = create_task(test, pool);

	kjob_task_delay(&delayed->task, HOUR);
	submit_to_scope(test, scope, delayed);
	kjob_task_optional(&optional->task);
	submit_to_scope(test, scope, optional);
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), 0);
	EXPECT_TASK_END(test, optional, KJOB_FAILED, -EIO, 1);
	EXPECT_CANCELLED(test, delayed);
}

static void manual_scope_counts_only_reported_results(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob_scope *scope = SCOPE(test, .manual_results = true);
	struct test_task *failed = create_task_returning(test, pool, -EIO);
	struct test_task *pending = create_task(test, pool);

	kjob_task_delay(&pending->task, HOUR);
	submit_to_scope(test, scope, pending);
	submit_to_scope(test, scope, failed);
	EXPECT_TASK_END(test, failed, KJOB_FAILED, -EIO, 1);
	kjob_scope_report(scope, (struct kjob_dep_result){ KJOB_DEP_SUCCESS, 7 });
	kjob_scope_report(scope, (struct kjob_dep_result){ KJOB_DEP_UNUSED, -ECANCELED });
	EXPECT_WAITING(test, pending);

	kjob_scope_report(scope, (struct kjob_dep_result){ KJOB_DEP_FAILURE, -ENOSPC });
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), -ENOSPC);
	EXPECT_CANCELLED(test, pending);
}

static void reported_success_decides_a_manual_first_success_scope(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob_scope *scope =
		SCOPE(test, .rule = KJOB_SCOPE_FIRST_SUCCESS, .manual_results = true);
	struct test_task *member = submit_to_scope(test, scope, create_task(test, pool));

	EXPECT_TASK_SUCCESS(test, member);
	kjob_scope_report(scope, (struct kjob_dep_result){ KJOB_DEP_FAILURE, -EIO });
	kjob_scope_report(scope, (struct kjob_dep_result){ KJOB_DEP_SUCCESS, 7 });
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), 7);
}

static void deadline_does_not_replace_a_reported_error(struct kunit *test)
{
	struct test_task *member = create_task(test, POOL(test, .core_workers = 1));
	struct kjob_scope *scope = SCOPE(test, .timeout = SHORT_DELAY, .manual_results = true);

	kjob_task_delay(&member->task, HOUR);
	submit_to_scope(test, scope, member);
	EXPECT_TASK_END(test, member, KJOB_TIMED_OUT, -ETIME, 0);
	kjob_scope_report(scope, (struct kjob_dep_result){ KJOB_DEP_FAILURE, -EIO });
	KUNIT_EXPECT_EQ(test, join_scope(test, scope), -EIO);
}

/* A callback must not sleep, so this busy-waits until the task in @job->data has ended. */
static long step_spin_until_task_ends(struct test_job *job)
{
	unsigned long deadline = jiffies + TEST_TIMEOUT / 2;

	release_latch(job);
	while (!get_task_end_count(job->data)) {
		if (time_after(jiffies, deadline))
			return -ETIMEDOUT;
		cpu_relax();
	}
	return 0;
}

static void deadline_is_not_delayed_by_the_stop_of_another_scope(struct kunit *test)
{
	struct test_task *spinner, *member;
	struct kjob_scope *scope;

	require_cpus(test, 2);
	spinner = create_task(test, POOL(test, .core_workers = 1));
	member = create_task(test, POOL(test, .core_workers = 1));
	spinner->base.on_done = step_spin_until_task_ends;
	spinner->base.data = member;
	kjob_task_delay(&spinner->task, HOUR);
	kjob_task_delay(&member->task, HOUR);

	scope = SCOPE(test, .rule = KJOB_SCOPE_WAIT_ALL);
	submit_to_scope(test, scope, spinner);
	kjob_scope_cancel(scope);
	AWAIT(test, completion_done(&spinner->base.latch));

	submit_to_scope(test, SCOPE(test, .timeout = SHORT_DELAY), member);
	EXPECT_TASK_END(test, member, KJOB_TIMED_OUT, -ETIME, 0);
	EXPECT_CANCELLED(test, spinner);
	KUNIT_EXPECT_EQ(test, spinner->base.done_result, 0);
}

#define LATE_MEMBER_COUNT 100

/* Submits the task to the scope in @job->data. */
static long step_submit_member(struct test_job *job)
{
	return kjob_scope_submit(job->data, job->pool, &to_test_task(job)->task);
}

static long step_open_and_join_scope(struct test_job *first_member)
{
	kjob_scope_open(first_member->data, &(struct kjob_scope_config){});
	step_submit_member(first_member);
	return kjob_scope_join(first_member->data);
}

static void only_worker_runs_members_that_are_added_during_its_join(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 1);
	struct test_task *members = create_tasks(test, pool, BLOCK_NONE, LATE_MEMBER_COUNT);
	struct test_job *joiner =
		create_step_job(test, pool, step_open_and_join_scope, &members[0].base);
	struct kjob_scope *scope = NEW(test, struct kjob_scope);

	for (int i = 0; i < LATE_MEMBER_COUNT; i++) {
		members[i].base.data = scope;
		if (i % 2)
			kjob_task_delay(&members[i].task, 100 * NSEC_PER_USEC);
		if (i) {
			members[i - 1].base.step = step_submit_member;
			members[i - 1].base.target = &members[i].base;
		}
	}
	SUBMIT(test, joiner);
	EXPECT_JOB_SUCCESS(test, joiner);
	EXPECT_STAT(test, pool, succeeded, LATE_MEMBER_COUNT + 1);
	EXPECT_STAT(test, pool, peak_workers, 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(empty_scope_joins_immediately),
	KUNIT_CASE_PARAM(rule_decides_the_scope, rule_gen_params),
	KUNIT_CASE(cancel_from_an_interrupt_reaches_every_kind_of_member),
	KUNIT_CASE(late_member_never_runs_and_join_waits_for_running_members),
	KUNIT_CASE(cancel_does_not_change_a_decided_result),
	KUNIT_CASE(scope_fail_counts_as_a_member_failure),
	KUNIT_CASE(deadline_times_out_current_and_late_members),
	KUNIT_CASE(fatal_signal_cancels_the_scope),
	KUNIT_CASE(shutdown_now_fails_the_scope),
	KUNIT_CASE(join_waits_for_callbacks),
	KUNIT_CASE(optional_failure_decides_a_first_success_scope_with_zero),
	KUNIT_CASE(manual_scope_counts_only_reported_results),
	KUNIT_CASE(reported_success_decides_a_manual_first_success_scope),
	KUNIT_CASE(deadline_does_not_replace_a_reported_error),
	KUNIT_CASE(deadline_is_not_delayed_by_the_stop_of_another_scope),
	KUNIT_CASE(only_worker_runs_members_that_are_added_during_its_join),
	{},
};

FIXTURE_SUITE(scope, cases);
