// SPDX-License-Identifier: MIT
/*
 * Plans: delays, timeouts, retries, periods, semaphores and scopes.
 */
#include "fixture.h"

static uint64_t pool;

static int set_up(void **state)
{
	if (open_device(state))
		return -1;
	pool = POOL(.core_workers = 4);
	return 0;
}

static struct kjob_desc enable_timestamps(struct kjob_desc desc)
{
	desc.flags = KJOB_JOB_TIMES;
	return desc;
}

static void a_delay_holds_a_slot_and_no_worker(void **state)
{
	struct kjob_completion completion;

	submit_job(attach_plan(PLAN(.delay_ns = HOUR), make_job(pool, "nop", 1, 0)));
	completion = run_job(enable_timestamps(
		attach_plan(PLAN(.delay_ns = 30 * MS), make_job(pool, "nop", 0, 0))));
	assert_true(completion.start_ns - completion.submit_ns >= 30 * MS);
	assert_int_equal(get_stats(pool).waiting, 1);
	assert_int_equal(kjob_cancel(dev, 1), 1);
	completion = collect_job();
	assert_completion(completion, 1, KJOB_CANCELLED, -ECANCELED);
	assert_int_equal(completion.attempts, 0);
}

static void each_attempt_has_its_own_timeout(void **state)
{
	uint32_t plan = PLAN(.timeout_ns = 10 * MS, .retries = 2);
	struct kjob_completion completion =
		run_job(enable_timestamps(attach_plan(plan, make_job(pool, "sleep", 0, HOUR))));

	assert_completion(completion, 0, KJOB_TIMED_OUT, -ETIME);
	assert_true(completion.end_ns - completion.submit_ns >= 30 * MS);
	assert_completion(run_job(attach_plan(plan, make_job(pool, "wait", 0, HOUR))), 0,
			  KJOB_TIMED_OUT, -ETIME);
}

static bool is_timer_armed(void)
{
	FILE *timers = open_stream("/proc/timer_list");
	bool armed = false;
	char line[256];

	while (!armed && fgets(line, sizeof(line), timers))
		armed = strstr(line, "kjob_timer_interrupt");
	assert_int_equal(fclose(timers), 0);
	return armed;
}

static void completed_jobs_leave_no_timer_armed(void **state)
{
	uint32_t plan = PLAN(.timeout_ns = HOUR);
	struct kjob_completion completions[100];

	submit_job(attach_plan(plan, make_job(pool, "sleep", ARRAY_SIZE(completions), HOUR)));
	submit_jobs(attach_plan(plan, make_job(pool, "nop", 0, 0)), ARRAY_SIZE(completions));
	collect_jobs(completions, ARRAY_SIZE(completions));
	assert_true(is_timer_armed());
	assert_true(kjob_cancel(dev, ARRAY_SIZE(completions)) >= 0);
	assert_int_equal(collect_job().id, ARRAY_SIZE(completions));
	assert_false(is_timer_armed());
}

static void retries_back_off_until_exhausted(void **state)
{
	struct kjob_desc desc = attach_plan(PLAN(.retries = 2, .backoff_ns = 10 * MS),
					    enable_timestamps(make_job(pool, "fail", 0, EIO)));
	struct kjob_completion completion;

	desc.args[1] = 2;
	completion = run_job(desc);
	assert_completion(completion, 0, KJOB_SUCCEEDED, 0);
	assert_int_equal(completion.attempts, 3);
	assert_true(completion.end_ns - completion.start_ns >= 30 * MS);
	desc.args[1] = 3;
	assert_completion(run_job(desc), 0, KJOB_FAILED, -EIO);
}

static void a_periodic_job_continues_after_failed_runs(void **state)
{
	struct kjob_completion completion;

	completion = run_job(
		attach_plan(PLAN(.period_ns = MS, .runs = 5), make_job(pool, "fail", 0, EIO)));
	assert_completion(completion, 0, KJOB_FAILED, -EIO);
	assert_int_equal(completion.runs, 5);
	assert_int_equal(completion.failed_runs, 5);

	completion = run_job(
		attach_plan(PLAN(.period_ns = MS, .runs = 2), make_job(pool, "sleep", 0, 20 * MS)));
	assert_true(completion.missed >= 19);
	completion = run_job(
		attach_plan(PLAN(.period_ns = MS, .runs = 2, .flags = KJOB_PLAN_FIXED_DELAY),
			    make_job(pool, "sleep", 0, 20 * MS)));
	assert_int_equal(completion.missed, 0);

	/* This job repeats until the teardown closes the file. */
	submit_job(attach_plan(PLAN(.period_ns = MS), make_job(pool, "nop", 0, 0)));
}

static void a_semaphore_limits_jobs_across_plans(void **state)
{
	uint32_t semaphore = kjob_semaphore_create(dev, 2);
	struct kjob_completion completions[6];

	submit_jobs(attach_plan(PLAN(.semaphore = semaphore), make_job(pool, "sleep", 0, HOUR)), 2);
	submit_jobs(attach_plan(PLAN(.semaphore = semaphore), make_job(pool, "nop", 2, 0)), 4);
	assert_int_equal(kjob_release(dev, semaphore, NULL), 0);
	wait_until(get_stats(pool).blocked_workers == 2);
	assert_int_equal(get_stats(pool).waiting, 4);
	assert_int_equal(kjob_cancel(dev, 0), 1);
	wait_until(get_stats(pool).succeeded == 4);
	assert_int_equal(kjob_cancel(dev, 1), 1);
	collect_jobs(completions, 6);
}

static void holders_of_one_permit_report_no_overlap(void **state)
{
	uint32_t plan = PLAN(.semaphore = kjob_semaphore_create(dev, 1));
	struct kjob_completion completions[12];

	submit_jobs(enable_timestamps(attach_plan(plan, make_job(pool, "sleep", 0, MS))), 6);
	submit_jobs(enable_timestamps(attach_plan(plan, make_job(pool, "wait", 6, MS))), 6);
	collect_jobs(completions, ARRAY_SIZE(completions));
	for (size_t i = 1; i < ARRAY_SIZE(completions); i++)
		assert_in_range(completions[i - 1].end_ns, completions[i - 1].start_ns + MS,
				completions[i].start_ns);
}

static void a_plan_accepts_only_its_declared_job_count(void **state)
{
	struct kjob_desc desc = attach_plan(PLAN(.jobs = 1), make_job(pool, "nop", 0, 0));

	assert_completion(run_job(desc), 0, KJOB_SUCCEEDED, 0);
	assert_rejected(desc, -ENOSPC);
}

static void a_detached_job_may_use_only_timing_options(void **state)
{
	struct kjob_desc desc = make_job(POOL(.kind = KJOB_KIND_NAMED), "wait", 0, MS);
	uint64_t named_pool = desc.pool;

	desc.flags = KJOB_JOB_DETACH;
	assert_rejected(attach_plan(PLAN(.semaphore = kjob_semaphore_create(dev, 1)), desc),
			-EINVAL);
	assert_completion(run_job(attach_plan(PLAN(.period_ns = 20 * MS, .runs = 3), desc)), 0,
			  KJOB_PENDING, 0);
	assert_false(close_device(NULL) || open_device(NULL));
	wait_until(get_stats(named_pool).succeeded == 1);
	stop_pool(named_pool);
}

/* Checks that @plan keeps @scope busy, releases both, and returns the scope's result. */
static int64_t release_scope(uint32_t scope, uint32_t plan)
{
	int64_t result;

	assert_int_equal(kjob_release(dev, scope, &result), -EBUSY);
	assert_int_equal(kjob_release(dev, plan, NULL), 0);
	assert_int_equal(kjob_release(dev, scope, &result), 0);
	return result;
}

static void a_failure_cancels_its_scope_and_the_children(void **state)
{
	uint32_t scope = kjob_scope_create(dev, KJOB_SCOPE_ALL_SUCCEED, 0, 0);
	uint32_t child = kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, scope, 0);
	uint32_t plan = PLAN(.scope = scope), inner = PLAN(.scope = child, .delay_ns = HOUR);
	uint32_t ignored_plan = PLAN(.scope = scope, .flags = KJOB_PLAN_UNJUDGED);
	struct kjob_completion completions[3];

	assert_completion(run_job(attach_plan(ignored_plan, make_job(pool, "fail", 0, EPERM))), 0,
			  KJOB_FAILED, -EPERM);
	assert_int_equal(kjob_release(dev, ignored_plan, NULL), 0);
	submit_job(attach_plan(inner, make_job(pool, "nop", 0, 0)));
	submit_job(attach_plan(plan, make_job(pool, "sleep", 1, HOUR)));
	wait_until(get_stats(pool).blocked_workers == 1);
	submit_job(attach_plan(plan, make_job(pool, "fail", 2, EIO)));
	collect_jobs(completions, 3);
	assert_int_equal(completions[0].outcome, KJOB_CANCELLED);
	assert_int_equal(completions[1].outcome, KJOB_INTERRUPTED);
	assert_completion(run_job(attach_plan(plan, make_job(pool, "nop", 3, 0))), 3,
			  KJOB_CANCELLED, -ECANCELED);
	assert_int_equal(release_scope(child, inner), -ECANCELED);
	assert_int_equal(release_scope(scope, plan), -EIO);
}

static void scopes_nest_up_to_the_limit(void **state)
{
	int outermost = kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, 0, 0), scope = outermost;

	for (int depth = 1; depth < KJOB_SCOPE_DEPTH_MAX; depth++) {
		scope = kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, scope, 0);
		assert_true(scope > 0);
	}
	assert_int_equal(kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, scope, 0), -E2BIG);
	submit_job(
		attach_plan(PLAN(.scope = scope, .delay_ns = HOUR), make_job(pool, "nop", 0, 0)));
	assert_int_equal(kjob_scope_cancel(dev, outermost), 0);
	assert_completion(collect_job(), 0, KJOB_CANCELLED, -ECANCELED);
}

static void the_first_success_decides_its_scope(void **state)
{
	uint32_t scope = kjob_scope_create(dev, KJOB_SCOPE_FIRST_SUCCESS, 0, 0);
	uint32_t plan = PLAN(.scope = scope);
	struct kjob_desc successful_job = attach_plan(plan, make_job(pool, "primes", 1, 0));
	struct kjob_completion completions[2];

	submit_job(attach_plan(plan, make_job(pool, "wait", 0, HOUR)));
	assert_completion(run_job(attach_plan(plan, make_job(pool, "fail", 9, EIO))), 9,
			  KJOB_FAILED, -EIO);
	successful_job.args[1] = 10;
	submit_job(successful_job);
	collect_jobs(completions, 2);
	assert_int_equal(release_scope(scope, plan), 4);
}

static void a_deadline_or_a_cancel_stops_a_scope(void **state)
{
	uint32_t scope = kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, 0, 30 * MS);
	uint32_t plan = PLAN(.scope = scope);

	assert_completion(run_job(attach_plan(plan, make_job(pool, "sleep", 0, HOUR))), 0,
			  KJOB_TIMED_OUT, -ETIME);
	assert_int_equal(release_scope(scope, plan), -ETIME);

	scope = kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, 0, KJOB_FOREVER);
	plan = PLAN(.scope = scope, .delay_ns = HOUR);
	submit_job(attach_plan(plan, make_job(pool, "nop", 0, 0)));
	assert_int_equal(kjob_scope_cancel(dev, scope), 0);
	assert_completion(collect_job(), 0, KJOB_CANCELLED, -ECANCELED);
	assert_int_equal(release_scope(scope, plan), -ECANCELED);
}

static void a_sequence_completes_in_order(void **state)
{
	uint32_t plan = PLAN(.scope = kjob_scope_create(dev, KJOB_SCOPE_SEQUENCE, 0, 0));

	for (int i = 0; i < 4; i++)
		submit_job(attach_plan(plan, make_job(pool, "sleep", i, 10 * MS * (4 - i))));
	for (int i = 0; i < 4; i++)
		assert_completion(collect_job(), i, KJOB_SUCCEEDED, 0);
}

#define PLAN_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, close_device)

int main(void)
{
	const struct CMUnitTest tests[] = {
		PLAN_TEST(a_delay_holds_a_slot_and_no_worker),
		PLAN_TEST(each_attempt_has_its_own_timeout),
		PLAN_TEST(completed_jobs_leave_no_timer_armed),
		PLAN_TEST(retries_back_off_until_exhausted),
		PLAN_TEST(a_periodic_job_continues_after_failed_runs),
		PLAN_TEST(a_semaphore_limits_jobs_across_plans),
		PLAN_TEST(holders_of_one_permit_report_no_overlap),
		PLAN_TEST(a_plan_accepts_only_its_declared_job_count),
		PLAN_TEST(a_detached_job_may_use_only_timing_options),
		PLAN_TEST(a_failure_cancels_its_scope_and_the_children),
		PLAN_TEST(scopes_nest_up_to_the_limit),
		PLAN_TEST(the_first_success_decides_its_scope),
		PLAN_TEST(a_deadline_or_a_cancel_stops_a_scope),
		PLAN_TEST(a_sequence_completes_in_order),
	};

	return cmocka_run_group_tests_name("plans", tests, NULL, NULL);
}
