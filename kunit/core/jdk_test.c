// SPDX-License-Identifier: GPL-2.0-only
/*
 * Replays traces of Java's ThreadPoolExecutor. kunit/data/README.md describes the format.
 */
#include <linux/string.h>

#include "../helpers/test_job.h"
#include "jdk_traces.h"

#define SCRIPT_COUNT 80
#define MAX_SCRIPT_JOBS 32
#define IGNORED (-1)

struct pool_state {
	int workers, running, queued, ran, dropped, job;
};

struct replay {
	struct kjob_pool *pool;
	struct test_job *jobs; /* job N is at index N - 1 */
	int submitted;
	u32 reported_mask; /* jobs that an earlier step started or dropped */
};

/* The parameter points to the script's first line in jdk_traces. */
static const void *get_next_script(const void *previous, char *description)
{
	const char *script = strstr(previous ? previous + 1 : jdk_traces, "pool ");

	if (script)
		snprintf(description, KUNIT_PARAM_DESC_SIZE, "%.*s", (int)strcspn(script, "\n"),
			 script);
	return script;
}

DEFINE_GENERATOR(script_gen_params, get_next_script)

static void trace_file_has_every_script(struct kunit *test)
{
	char description[KUNIT_PARAM_DESC_SIZE];
	const void *script = NULL;
	int count = 0;

	while ((script = get_next_script(script, description)))
		count++;
	KUNIT_EXPECT_EQ(test, count, SCRIPT_COUNT);
}

static struct kjob_pool *create_script_pool(struct kunit *test, const char *line)
{
	struct kjob_pool_config config = { .name = "jdk",
					   .growth = KJOB_GROW_WHEN_FULL,
					   .keepalive_ms = 3600 * MSEC_PER_SEC };
	char policy[16], name[KUNIT_PARAM_DESC_SIZE];
	const struct policy_param *param = NULL;

	if (sscanf(line, "pool %u %u %u %15s", &config.core_workers, &config.max_workers,
		   &config.capacity, policy) != 4)
		KUNIT_FAIL_AND_ABORT(test, "malformed pool line");
	do {
		param = get_next_policy(param, name);
		KUNIT_ASSERT_NOT_NULL(test, param);
	} while (strcmp(name, policy));
	config.policy = param->policy;
	config.capacity = config.capacity ?: KJOB_HANDOFF;
	return fixture_create_pool(test, &config);
}

static long block_unless_inline(struct test_job *job)
{
	if (job->worker < 0)
		return 0;
	return wait_for_completion_interruptible(&job->latch);
}

static const char *submit_next_job(struct kunit *test, struct replay *replay)
{
	struct test_job *job = &replay->jobs[replay->submitted];

	KUNIT_ASSERT_LT(test, replay->submitted++, MAX_SCRIPT_JOBS);
	job->step = block_unless_inline;
	switch (step_submit(job)) {
	case 0:
		return get_start_count(job) && job->task == current ? "inline" : "ok";
	case -EAGAIN:
		return "full";
	case -ESHUTDOWN:
		return "shutdown";
	default:
		return "another error";
	}
}

static const char *finish_oldest_job(struct replay *replay)
{
	for (int i = 0; i < replay->submitted; i++) {
		if (get_start_count(&replay->jobs[i]) && !get_end_count(&replay->jobs[i])) {
			release_latch(&replay->jobs[i]);
			return "ok";
		}
	}
	return "none running";
}

static const char *cancel_newest_job(struct replay *replay)
{
	for (int i = replay->submitted - 1; i >= 0; i--)
		if (has_no_calls(&replay->jobs[i]) && kjob_cancel(&replay->jobs[i].job))
			return "ok";
	return "none queued";
}

static const char *run_step(struct kunit *test, struct replay *replay, const char *step)
{
	if (!strcmp(step, "submit"))
		return submit_next_job(test, replay);
	if (!strcmp(step, "finish"))
		return finish_oldest_job(replay);
	if (!strcmp(step, "cancel"))
		return cancel_newest_job(replay);
	if (!strcmp(step, "shutdown")) {
		kjob_pool_shutdown(replay->pool);
		return "ok";
	}
	KUNIT_ASSERT_STREQ(test, step, "shutdown-now");
	kjob_pool_shutdown_now(replay->pool);
	/* The trace does not identify the jobs that this step drops. */
	replay->reported_mask = U32_MAX;
	return "ok";
}

/* Fills @actual. Returns whether the pool's running gauge agrees with the jobs' own counts. */
static bool read_pool_state(struct replay *replay, struct pool_state *actual)
{
	struct kjob_pool_stats stats;

	kjob_pool_get_stats(replay->pool, &stats);
	*actual = (struct pool_state){ .workers = stats.workers, .queued = stats.queued };
	for (int i = 0; i < replay->submitted; i++) {
		struct test_job *job = &replay->jobs[i];
		int end_count = get_end_count(job), start_count = get_start_count(job);

		actual->running += start_count - (start_count ? end_count : 0);
		actual->ran += start_count ? end_count : 0;
		actual->dropped += start_count ? 0 : end_count;
		if (!(replay->reported_mask & BIT(i)) &&
		    (start_count ? job->worker >= 0 : end_count))
			actual->job = i + 1;
	}
	return stats.running == actual->running;
}

static bool state_matches(struct replay *replay, const struct pool_state *expected,
			  struct pool_state *actual)
{
	return read_pool_state(replay, actual) &&
	       (expected->workers == IGNORED || actual->workers == expected->workers) &&
	       actual->running == expected->running && actual->queued == expected->queued &&
	       actual->ran == expected->ran && actual->dropped == expected->dropped &&
	       (expected->job == IGNORED || actual->job == expected->job);
}

static void replay_line(struct kunit *test, struct replay *replay, const char *line,
			int step_number)
{
	struct pool_state expected, actual;
	char step[16], expected_reply[16];

	if (sscanf(line, "%15s %15s %d %d %d %d %d %d", step, expected_reply, &expected.workers,
		   &expected.running, &expected.queued, &expected.ran, &expected.dropped,
		   &expected.job) != 8)
		KUNIT_FAIL_AND_ABORT(test, "step %d is malformed", step_number);
	KUNIT_ASSERT_STREQ_MSG(test, run_step(test, replay, step), expected_reply, "step %d",
			       step_number);
	KUNIT_ASSERT_TRUE_MSG(test, wait_until(state_matches(replay, &expected, &actual)),
			      "step %d (%s): actual state %d %d %d %d %d %d", step_number, step,
			      actual.workers, actual.running, actual.queued, actual.ran,
			      actual.dropped, actual.job);
	for (int i = 0; i < replay->submitted; i++)
		if (!has_no_calls(&replay->jobs[i]))
			replay->reported_mask |= BIT(i);
}

static void pool_matches_java_at_every_step(struct kunit *test)
{
	const char *line = test->param_value;
	struct replay replay = { .pool = create_script_pool(test, line) };
	int step_number = 0;

	replay.jobs = create_jobs(test, replay.pool, BLOCK_NONE, MAX_SCRIPT_JOBS);
	while (*(line = skip_spaces(strchrnul(line, '\n'))) && !strstarts(line, "pool "))
		replay_line(test, &replay, line, ++step_number);
	KUNIT_EXPECT_GT(test, step_number, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(trace_file_has_every_script),
	KUNIT_CASE_PARAM(pool_matches_java_at_every_step, script_gen_params),
	{},
};

FIXTURE_SUITE(jdk, cases);
