// SPDX-License-Identifier: MIT
/*
 * Dependencies between plans.
 */
#include <sched.h>

#include "fixture.h"

#define CHAIN_LENGTH 1000

/* Two inputs complete in order, each with an errno or 0, and then the dependent completes. */
static const struct dependency_case {
	enum kjob_when condition;
	int first_error, second_error;
	int expected_result;
} dependency_cases[] = {
	{ KJOB_AFTER_ALL, 0, 0, 0 },
	{ KJOB_AFTER_ALL, 0, EIO, -EIO },
	{ KJOB_AFTER_ALL, EPERM, EIO, -EPERM },
	{ KJOB_AFTER_ANY, 0, EIO, 0 },
	{ KJOB_AFTER_ANY, EIO, 0, -EIO },
	{ KJOB_AFTER_FIRST_SUCCESS, EIO, 0, 0 },
	{ KJOB_AFTER_FIRST_SUCCESS, EIO, EIO, -EIO },
	{ KJOB_ON_FAILURE, 0, EIO, 0 },
	{ KJOB_ON_FAILURE, 0, 0, -ECANCELED },
	{ KJOB_ALWAYS, EIO, 0, 0 },
};

static struct kjob_desc make_job_with_error(uint64_t pool, uint32_t plan, uint64_t id, int error)
{
	return attach_plan(plan, make_job(pool, error ? "fail" : "nop", id, error));
}

static void check_dependency_case(const struct dependency_case *test_case,
				  bool submit_dependent_first)
{
	uint32_t inputs[] = { PLAN(.jobs = 1), PLAN(.jobs = 1) };
	struct kjob_plan plan = { .follow = test_case->condition,
				  .inputs = (uintptr_t)inputs,
				  .nr_inputs = 2 };
	uint64_t pool = POOL(.core_workers = 1);
	struct kjob_completion completion;

	if (submit_dependent_first)
		submit_job(make_job_with_error(pool, create_plan(plan), 2, 0));
	/* The input that is listed last completes first. */
	submit_job(make_job_with_error(pool, inputs[1], 0, test_case->first_error));
	assert_int_equal(collect_job().id, 0);
	submit_job(make_job_with_error(pool, inputs[0], 1, test_case->second_error));
	if (!submit_dependent_first) {
		assert_int_equal(collect_job().id, 1);
		submit_job(make_job_with_error(pool, create_plan(plan), 2, 0));
	}
	do {
		completion = collect_job();
	} while (completion.id != 2);
	if (get_uncollected_count())
		collect_job();
	assert_completion(completion, 2, test_case->expected_result ? KJOB_SKIPPED : KJOB_SUCCEEDED,
			  test_case->expected_result);
}

static void conditions_do_not_depend_on_submit_order(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(dependency_cases); i++) {
		check_dependency_case(&dependency_cases[i], true);
		check_dependency_case(&dependency_cases[i], false);
	}
}

static void a_dependent_waits_for_all_jobs_of_its_input(void **state)
{
	uint32_t first = PLAN(.jobs = 101), second = PLAN(DEPENDENCY(AFTER_ALL, first));
	struct kjob_completion completions[100];
	uint64_t pool = POOL(), other = POOL();

	submit_jobs(attach_plan(second, make_job(other, "nop", 0, 0)), 100);
	submit_jobs(attach_plan(first, make_job(pool, "nop", 0, 0)), 100);
	collect_jobs(completions, 100);
	assert_int_equal(get_stats(other).waiting, 100);
	assert_int_equal(run_job(attach_plan(first, make_job(pool, "nop", 100, 0))).id, 100);
	collect_jobs(completions, 100);
	assert_int_equal(get_stats(other).succeeded, 100);
}

static void a_race_cancels_current_and_later_jobs_of_other_inputs(void **state)
{
	uint32_t slow = PLAN(.jobs = 3), fast = PLAN(.jobs = 1);
	uint32_t race = PLAN(DEPENDENCY(AFTER_FIRST_SUCCESS, slow, fast));
	uint64_t pool = POOL(.core_workers = 1);
	struct kjob_completion completions[4];

	submit_jobs(attach_plan(slow, make_job(pool, "sleep", 0, HOUR)), 2);
	wait_until(get_stats(pool).blocked_workers == 1);
	submit_job(make_job_with_error(pool, race, 2, 0));
	submit_job(make_job_with_error(POOL(), fast, 3, 0));
	collect_jobs(completions, 4);
	assert_int_equal(completions[0].outcome, KJOB_INTERRUPTED);
	assert_int_equal(completions[1].outcome, KJOB_CANCELLED);
	assert_int_equal(completions[2].outcome, KJOB_SUCCEEDED);
	assert_completion(run_job(attach_plan(slow, make_job(pool, "sleep", 4, HOUR))), 4,
			  KJOB_CANCELLED, -ECANCELED);
}

static void a_fallback_runs_for_failures_only(void **state)
{
	uint32_t rejected = PLAN(.jobs = 1),
		 skipped = PLAN(.jobs = 1, DEPENDENCY(AFTER_ALL, rejected));
	uint32_t cancelled = PLAN(.jobs = 1, .delay_ns = HOUR);
	uint32_t optional = PLAN(.jobs = 1, .flags = KJOB_PLAN_OPTIONAL);
	uint64_t pool = POOL();
	struct kjob_completion completions[7];

	submit_job(make_job_with_error(pool, skipped, 0, 0));
	submit_job(make_job_with_error(pool, PLAN(DEPENDENCY(ON_FAILURE, skipped)), 1, 0));
	submit_job(
		make_job_with_error(pool, PLAN(DEPENDENCY(ON_FAILURE, cancelled, optional)), 2, 0));
	submit_job(make_job_with_error(pool, PLAN(DEPENDENCY(AFTER_ALL, optional)), 3, 0));
	submit_job(attach_plan(rejected, make_job(pool, "nop", 4, 1)));
	submit_job(make_job_with_error(pool, optional, 5, EIO));
	submit_job(make_job_with_error(pool, cancelled, 6, 0));
	assert_int_equal(kjob_cancel(dev, 6), 1);
	collect_jobs(completions, 7);
	assert_completion(completions[0], 0, KJOB_SKIPPED, -ERANGE);
	assert_completion(completions[1], 1, KJOB_SUCCEEDED, 0);
	assert_completion(completions[2], 2, KJOB_SKIPPED, -ECANCELED);
	assert_completion(completions[3], 3, KJOB_SUCCEEDED, 0);
	assert_completion(completions[5], 5, KJOB_FAILED, -EIO);
}

static void a_chain_may_exceed_the_pool_capacity_and_the_file_limit(void **state)
{
	struct kjob_desc desc =
		make_job(POOL(.core_workers = 2, .capacity = 2, .policy = KJOB_BLOCK), "nop", 0, 0);
	uint32_t previous = PLAN(.jobs = 1);

	assert_int_equal(kjob_set_limit(dev, 8), 0);
	submit_job(attach_plan(previous, desc));
	for (desc.id = 1; desc.id < CHAIN_LENGTH; desc.id++) {
		desc.plan = PLAN(.jobs = 1, DEPENDENCY(AFTER_ALL, previous));
		assert_int_equal(kjob_release(dev, previous, NULL), 0);
		previous = desc.plan;
		if (desc.id >= 8)
			assert_completion(collect_job(), desc.id - 8, KJOB_SUCCEEDED, 0);
		submit_job(desc);
	}
}

/* Each plan holds a reference to its input, so releasing the last one frees the whole chain. */
static void close_frees_a_long_chain_that_never_started(void **state)
{
	struct kjob_desc desc = make_job(POOL(.capacity = CHAIN_LENGTH), "nop", 0, 0);

	desc.plan = PLAN(.jobs = 1);
	for (int i = 0; i < CHAIN_LENGTH; i++) {
		desc.plan = PLAN(.jobs = 1, DEPENDENCY(AFTER_ANY, desc.plan));
		if (i > CHAIN_LENGTH / 2)
			submit_job(desc);
	}
	assert_false(close_device(NULL));
	wait_until(!strcmp(read_text("/sys/module/kjob/refcnt"), "0\n"));
}

/*
 * With many dependents, the failure is collected and the success is posted before all of them
 * are notified of the failure.
 */
static void the_first_completion_decides_any_despite_a_late_notification(void **state)
{
	static uint32_t repeated_inputs[KJOB_INPUTS_MAX / 8];
	uint32_t failing = PLAN(.jobs = 1), succeeding = PLAN(.jobs = 1);
	uint64_t pool = POOL(.core_workers = 1);
	struct kjob_desc success = make_job_with_error(POOL(.core_workers = 1), succeeding, 0, 0);
	struct kjob_completion completions[2];

	submit_job(
		make_job_with_error(pool, PLAN(DEPENDENCY(AFTER_ANY, succeeding, failing)), 1, 0));
	for (size_t i = 0; i < ARRAY_SIZE(repeated_inputs); i++)
		repeated_inputs[i] = failing;
	PLAN(.follow = KJOB_ALWAYS, .inputs = (uintptr_t)repeated_inputs,
	     .nr_inputs = ARRAY_SIZE(repeated_inputs));

	assert_completion(run_job(make_job_with_error(pool, failing, 2, EIO)), 2, KJOB_FAILED,
			  -EIO);
	submit_job(success);
	collect_jobs(completions, ARRAY_SIZE(completions));
	assert_completion(completions[1], 1, KJOB_SKIPPED, -EIO);
}

static void the_earliest_failure_decides_any_behind_other_dependents(void **state)
{
	static uint32_t repeated_inputs[KJOB_INPUTS_MAX];
	uint32_t failing = PLAN(.jobs = 1), succeeding = PLAN(.jobs = 1);
	uint64_t pool = POOL(.core_workers = 1);
	struct kjob_completion completions[3];

	for (size_t i = 0; i < ARRAY_SIZE(repeated_inputs); i++)
		repeated_inputs[i] = failing;
	PLAN(.follow = KJOB_ALWAYS, .inputs = (uintptr_t)repeated_inputs,
	     .nr_inputs = ARRAY_SIZE(repeated_inputs));
	submit_job(
		make_job_with_error(pool, PLAN(DEPENDENCY(AFTER_ANY, succeeding, failing)), 0, 0));

	const struct kjob_desc inputs[] = { make_job_with_error(pool, failing, 1, EIO),
					    make_job_with_error(pool, succeeding, 2, 0) };

	assert_int_equal(kjob_submit(dev, inputs, ARRAY_SIZE(inputs)), ARRAY_SIZE(inputs));
	collect_jobs(completions, ARRAY_SIZE(completions));
	assert_completion(completions[0], 0, KJOB_SKIPPED, -EIO);
}

static void set_scheduler(int policy, int priority)
{
	assert_int_equal(sched_setscheduler(0, policy, &(struct sched_param){ priority }), 0);
}

/* On the only CPU, a real-time thread sees the state that the completion itself left. */
static void a_completion_notifies_a_bounded_number_of_plans(void **state)
{
	static struct kjob_completion completions[CHAIN_LENGTH + 1];
	uint64_t pool = POOL(.capacity = CHAIN_LENGTH);
	uint32_t input = PLAN(.jobs = 1), waiting_count;
	struct kjob_desc malformed = attach_plan(input, make_job(pool, "nop", CHAIN_LENGTH, 1));

	for (int i = 0; i < CHAIN_LENGTH; i++)
		submit_job(make_job_with_error(pool, PLAN(DEPENDENCY(ALWAYS, input)), i, 0));
	set_scheduler(SCHED_FIFO, 1);
	submit_job(malformed);
	waiting_count = get_stats(pool).waiting;
	set_scheduler(SCHED_OTHER, 0);

	collect_jobs(completions, ARRAY_SIZE(completions));
	assert_int_equal(get_stats(pool).succeeded, CHAIN_LENGTH);
	if (sysconf(_SC_NPROCESSORS_ONLN) == 1)
		assert_in_range(waiting_count, CHAIN_LENGTH - 64, CHAIN_LENGTH);
}

/* The dependents either wait for their decisions, or are submitted after them. */
static void check_skip_reasons(bool submit_dependents_first)
{
	uint32_t failing = PLAN(.jobs = 1), cancelled = PLAN(.jobs = 1, .delay_ns = HOUR);
	uint32_t winner = PLAN(.jobs = 1), loser = PLAN(.jobs = 1, .delay_ns = HOUR);
	const struct {
		uint32_t plan;
		enum kjob_dep_status expected_reason;
	} dependents[] = {
		{ PLAN(DEPENDENCY(AFTER_ALL, failing)), KJOB_DEP_FAILURE },
		{ PLAN(DEPENDENCY(AFTER_ALL, cancelled)), KJOB_DEP_ABORTED },
		{ PLAN(DEPENDENCY(AFTER_ALL, loser)), KJOB_DEP_UNUSED },
		{ PLAN(DEPENDENCY(ON_FAILURE, winner)), KJOB_DEP_UNUSED },
	};
	const unsigned int count = ARRAY_SIZE(dependents);
	struct kjob_completion completions[2 * ARRAY_SIZE(dependents)];
	uint64_t pool = POOL(), first_input_id = submit_dependents_first ? count : 0;

	PLAN(DEPENDENCY(AFTER_ANY, winner, loser));
	for (unsigned int i = 0; submit_dependents_first && i < count; i++)
		submit_job(make_job_with_error(pool, dependents[i].plan, i, 0));
	submit_job(make_job_with_error(pool, failing, first_input_id, ECANCELED));
	submit_job(make_job_with_error(pool, cancelled, first_input_id + 1, 0));
	submit_job(make_job_with_error(pool, loser, first_input_id + 2, 0));
	submit_job(make_job_with_error(pool, winner, first_input_id + 3, 0));
	assert_int_equal(kjob_cancel(dev, first_input_id + 1), 1);
	collect_jobs(completions, first_input_id + 4);
	assert_int_equal(kjob_get_skip_reason(&completions[first_input_id]), KJOB_DEP_NONE);

	for (unsigned int i = 0; i < count; i++) {
		if (!submit_dependents_first)
			completions[i] =
				run_job(make_job_with_error(pool, dependents[i].plan, i, 0));
		assert_completion(completions[i], i, KJOB_SKIPPED, -ECANCELED);
		assert_int_equal(kjob_get_skip_reason(&completions[i]),
				 dependents[i].expected_reason);
	}
}

static void skipped_jobs_with_the_same_error_report_their_reasons(void **state)
{
	check_skip_reasons(true);
	check_skip_reasons(false);
}

static void plans_in_a_batch_may_depend_on_earlier_ones(void **state)
{
	uint32_t outside = PLAN(.jobs = 1), ids[3] = {};
	const struct kjob_plan plans[] = {
		{ .jobs = 1 },
		{ .jobs = 1, DEPENDENCY(AFTER_ALL, outside, KJOB_BATCH_INDEX) },
		{ DEPENDENCY(ON_FAILURE, KJOB_BATCH_INDEX + 1) },
	};
	struct kjob_completion completions[3];
	uint64_t pool = POOL();

	assert_int_equal(kjob_plan_create_batch(dev, plans, ARRAY_SIZE(plans), ids), 3);
	submit_job(make_job_with_error(pool, ids[2], 2, 0));
	submit_job(make_job_with_error(pool, ids[1], 1, 0));
	submit_job(make_job_with_error(pool, ids[0], 0, EIO));
	collect_jobs(completions, ARRAY_SIZE(completions));
	assert_completion(completions[1], 1, KJOB_SKIPPED, -EIO);
	assert_completion(completions[2], 2, KJOB_SUCCEEDED, 0);
}

static void a_batch_stops_at_its_first_invalid_plan(void **state)
{
	uint32_t scope = kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, 0, 0), ids[2] = {};
	const struct kjob_plan plans[] = {
		{ .jobs = 1, .scope = scope },
		{ DEPENDENCY(AFTER_ALL, KJOB_BATCH_INDEX + 1) },
	};

	assert_int_equal(kjob_plan_create_batch(dev, plans, 0, ids), 0);
	assert_int_equal(kjob_plan_create_batch(dev, NULL, 1, ids), -EFAULT);
	assert_int_equal(kjob_plan_create_batch(dev, plans, 1, NULL), -EFAULT);
	assert_int_equal(kjob_plan_create_batch(dev, plans + 1, 1, ids), -ENOENT);
	assert_int_equal(kjob_plan_create_batch(dev, plans, 2, ids), 1);
	assert_int_equal(ids[1], 0);
	/* A plan that a failed call had left would keep the scope busy. */
	assert_int_equal(kjob_release(dev, ids[0], NULL), 0);
	assert_int_equal(kjob_release(dev, scope, NULL), 0);
}

static void released_ids_stay_invalid_while_new_plans_are_created(void **state)
{
	uint32_t kept[CHAIN_LENGTH], released[CHAIN_LENGTH];

	for (int i = 0; i < CHAIN_LENGTH; i++) {
		kept[i] = PLAN();
		released[i] = PLAN();
		assert_int_equal(kjob_release(dev, released[i], NULL), 0);
	}
	for (int i = 0; i < CHAIN_LENGTH; i++)
		assert_int_equal(kjob_release(dev, released[i], NULL), -ENOENT);
	for (int i = 0; i < CHAIN_LENGTH; i++)
		assert_int_equal(kjob_release(dev, kept[i], NULL), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(conditions_do_not_depend_on_submit_order),
		DEVICE_TEST(a_dependent_waits_for_all_jobs_of_its_input),
		DEVICE_TEST(a_race_cancels_current_and_later_jobs_of_other_inputs),
		DEVICE_TEST(the_first_completion_decides_any_despite_a_late_notification),
		DEVICE_TEST(a_fallback_runs_for_failures_only),
		DEVICE_TEST(a_chain_may_exceed_the_pool_capacity_and_the_file_limit),
		DEVICE_TEST(close_frees_a_long_chain_that_never_started),
		DEVICE_TEST(the_earliest_failure_decides_any_behind_other_dependents),
		DEVICE_TEST(a_completion_notifies_a_bounded_number_of_plans),
		DEVICE_TEST(skipped_jobs_with_the_same_error_report_their_reasons),
		DEVICE_TEST(plans_in_a_batch_may_depend_on_earlier_ones),
		DEVICE_TEST(a_batch_stops_at_its_first_invalid_plan),
		DEVICE_TEST(released_ids_stay_invalid_while_new_plans_are_created),
	};

	return cmocka_run_group_tests_name("graph", tests, NULL, NULL);
}
