// SPDX-License-Identifier: GPL-2.0-only
/*
 * The statistics are consistent with one another and with the tracepoints.
 */
#include <trace/events/kjob.h>

#include "../helpers/stress_load.h"
#include "../helpers/test_task.h"

#define NR_TASKS 200

struct event_counts {
	u64 pool_id;
	atomic_t submits;
	atomic_t rejects;
	atomic_t starts;
	atomic_t steals;
	atomic_t ends[KJOB_SKIPPED + 1];
	atomic_t changes[KJOB_CHANGE_EXITED + 1];
};

static void count_event(struct event_counts *event_counts, const struct kjob_pool *pool,
			atomic_t *counter)
{
	if (kjob_pool_id(pool) == event_counts->pool_id)
		atomic_inc(counter);
}

static void on_submit(void *data, const struct kjob_pool *pool, const struct kjob *job)
{
	count_event(data, pool, &((struct event_counts *)data)->submits);
}

static void on_reject(void *data, const struct kjob_pool *pool, const struct kjob *job, int error)
{
	count_event(data, pool, &((struct event_counts *)data)->rejects);
}

static void on_start(void *data, const struct kjob_pool *pool, const struct kjob *job, kjob_fn fn)
{
	count_event(data, pool, &((struct event_counts *)data)->starts);
}

static void on_steal(void *data, const struct kjob_pool *pool, const struct kjob *job,
		     unsigned int from_cpu)
{
	count_event(data, pool, &((struct event_counts *)data)->steals);
}

static void on_end(void *data, const struct kjob_pool *pool, const struct kjob *job, long result,
		   enum kjob_outcome outcome)
{
	count_event(data, pool, &((struct event_counts *)data)->ends[outcome]);
}

static void on_worker(void *data, const struct kjob_pool *pool, unsigned int worker,
		      enum kjob_worker_change change)
{
	count_event(data, pool, &((struct event_counts *)data)->changes[change]);
}

static void unregister_probes(void *event_counts)
{
	unregister_trace_kjob_submit(on_submit, event_counts);
	unregister_trace_kjob_reject(on_reject, event_counts);
	unregister_trace_kjob_start(on_start, event_counts);
	unregister_trace_kjob_steal(on_steal, event_counts);
	unregister_trace_kjob_end(on_end, event_counts);
	unregister_trace_kjob_worker(on_worker, event_counts);
	tracepoint_synchronize_unregister();
}

static struct event_counts *register_probes(struct kunit *test, struct kjob_pool *pool)
{
	struct event_counts *event_counts = NEW(test, struct event_counts);

	event_counts->pool_id = kjob_pool_id(pool);
	KUNIT_ASSERT_EQ(test,
			register_trace_kjob_submit(on_submit, event_counts)	    ?:
				register_trace_kjob_reject(on_reject, event_counts) ?:
				register_trace_kjob_start(on_start, event_counts)   ?:
				register_trace_kjob_steal(on_steal, event_counts)   ?:
				register_trace_kjob_end(on_end, event_counts)	    ?:
				register_trace_kjob_worker(on_worker, event_counts),
			0);
	fixture_defer(test, TEARDOWN_DESTROY, unregister_probes, event_counts);
	return event_counts;
}

static void expect_cpu_stats_to_sum(struct kunit *test, struct kjob_pool *pool, u64 ended)
{
	struct kjob_cpu_stats cpu_stats, sum = {};
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		kjob_pool_get_cpu_stats(pool, cpu, &cpu_stats);
		sum.running += cpu_stats.running;
		sum.queued += cpu_stats.queued;
		sum.waiting += cpu_stats.waiting;
		sum.accepted += cpu_stats.accepted;
		sum.ended += cpu_stats.ended;
		sum.rejected += cpu_stats.rejected;
		sum.stolen += cpu_stats.stolen;
		sum.inline_runs += cpu_stats.inline_runs;
		sum.blocked_ns += cpu_stats.blocked_ns;
	}
	EXPECT_STAT(test, pool, running, sum.running);
	EXPECT_STAT(test, pool, queued, sum.queued);
	EXPECT_STAT(test, pool, waiting, sum.waiting);
	EXPECT_STAT(test, pool, accepted, sum.accepted);
	EXPECT_STAT(test, pool, rejected, sum.rejected);
	EXPECT_STAT(test, pool, stolen, sum.stolen);
	EXPECT_STAT(test, pool, inline_runs, sum.inline_runs);
	EXPECT_STAT(test, pool, blocked_ns, sum.blocked_ns);
	KUNIT_EXPECT_EQ(test, sum.ended, ended);
}

/* The pool must be in a steady state, with @in_flight jobs pending. */
static void expect_stats_to_match_events(struct kunit *test, struct kjob_pool *pool,
					 struct event_counts *event_counts, unsigned int in_flight)
{
	u64 ended = 0;

	for (int outcome = 0; outcome < ARRAY_SIZE(event_counts->ends); outcome++)
		ended += atomic_read(&event_counts->ends[outcome]);
	EXPECT_STAT(test, pool, accepted, ended + in_flight);
	EXPECT_STAT(test, pool, accepted, atomic_read(&event_counts->submits));
	EXPECT_STAT(test, pool, rejected, atomic_read(&event_counts->rejects));
	EXPECT_STAT(test, pool, stolen, atomic_read(&event_counts->steals));
	EXPECT_STAT(test, pool, succeeded, atomic_read(&event_counts->ends[KJOB_SUCCEEDED]));
	EXPECT_STAT(test, pool, failed, atomic_read(&event_counts->ends[KJOB_FAILED]));
	EXPECT_STAT(test, pool, discarded, atomic_read(&event_counts->ends[KJOB_DISCARDED]));
	EXPECT_STAT(test, pool, cancelled, atomic_read(&event_counts->ends[KJOB_CANCELLED]));
	EXPECT_STAT(test, pool, interrupted, atomic_read(&event_counts->ends[KJOB_INTERRUPTED]));
	EXPECT_STAT(test, pool, timed_out, atomic_read(&event_counts->ends[KJOB_TIMED_OUT]));
	EXPECT_STAT(test, pool, dropped, atomic_read(&event_counts->ends[KJOB_DROPPED]));
	EXPECT_STAT(test, pool, skipped, atomic_read(&event_counts->ends[KJOB_SKIPPED]));
	expect_cpu_stats_to_sum(test, pool, ended);
}

static void stress_load_agrees_with_tracepoints(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 2, .capacity = 6, .policy = get_param_policy(test));
	struct event_counts *event_counts = register_probes(test, pool);
	struct stress_load *load = stress_load_start(test, pool, 1000);

	stress_load_wait_for_jobs(test, load, 300);
	stress_load_finish(test, load);
	expect_stats_to_match_events(test, pool, event_counts, 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&event_counts->starts),
			STAT(pool, succeeded) + STAT(pool, failed) + STAT(pool, interrupted));

	start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	submit_new_jobs(test, pool, BLOCK_NONE, 3);
	submit_delayed_task(test, pool, HOUR);
	expect_stats_to_match_events(test, pool, event_counts, 6);
	EXPECT_STAT(test, pool, queued, 3);
}

/* Submits @tasks[@i], which at random fails, retries, times out, has an input or is cancelled. */
static void submit_at_random(struct kunit *test, struct test_task *tasks, int i,
			     struct rnd_state *random)
{
	u32 random_bits = prandom_u32_state(random);
	struct test_task *task = &tasks[i];

	task->base.value = random_bits & 3 ? 0 : -EIO;
	if (random_bits & BIT(2))
		kjob_task_retry(&task->task, 1, 0);
	if (random_bits & BIT(3))
		kjob_task_timeout(&task->task, 100 * NSEC_PER_USEC);
	if (random_bits & BIT(4))
		kjob_task_delay(&task->task, SHORT_DELAY);
	if (i && (random_bits & BIT(5)))
		set_task_inputs(test, task, KJOB_AFTER_ALL, &tasks[(random_bits >> 16) % i], 1);
	submit_task(test, task);
	if (!(random_bits & GENMASK(8, 6)))
		kjob_cancel(&task->job);
}

static void tasks_agree_with_tracepoints(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct event_counts *event_counts = register_probes(test, pool);
	struct test_task *tasks = create_tasks(test, pool, BLOCK_NONE, NR_TASKS);
	struct rnd_state random;
	int starts = 0;

	fixture_seed_random(test, &random);
	for (int i = 0; i < NR_TASKS; i++)
		submit_at_random(test, tasks, i, &random);
	kjob_pool_flush(pool);
	submit_delayed_task(test, pool, HOUR);
	expect_stats_to_match_events(test, pool, event_counts, 1);

	kjob_pool_shutdown(pool);
	KUNIT_ASSERT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	expect_stats_to_match_events(test, pool, event_counts, 0);
	for (int i = 0; i < NR_TASKS; i++)
		starts += get_task_start_count(&tasks[i]);
	KUNIT_EXPECT_EQ(test, atomic_read(&event_counts->starts), starts);
}

static void worker_state_changes_are_traced(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 2);
	struct test_job *first = block_worker(test, pool);
	atomic_t *changes;

	AWAIT_STAT(test, pool, blocked_workers, 1);
	changes = register_probes(test, pool)->changes;
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));
	KUNIT_EXPECT_EQ(test, atomic_read(&changes[KJOB_CHANGE_STARTED]), 1);
	AWAIT(test, atomic_read(&changes[KJOB_CHANGE_IDLE]));

	release_latch(block_worker(test, pool));
	release_latch(first);
	kjob_pool_shutdown(pool);
	KUNIT_ASSERT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&changes[KJOB_CHANGE_EXITED]), 2);
	KUNIT_EXPECT_EQ(test, atomic_read(&changes[KJOB_CHANGE_WOKEN]),
			atomic_read(&changes[KJOB_CHANGE_IDLE]));
	KUNIT_EXPECT_EQ(test, atomic_read(&changes[KJOB_CHANGE_UNBLOCKED]),
			atomic_read(&changes[KJOB_CHANGE_BLOCKED]) + 1);
}

static void each_run_of_a_rearmable_job_is_counted_and_traced(struct kunit *test)
{
	const unsigned int success_count = 10;
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct event_counts *event_counts = register_probes(test, pool);
	struct test_task *task = create_task(test, pool);

	kjob_rearmable_init(&task->rearmable, test_task_run, test_task_done);
	submit_task(test, task);
	for (unsigned int run = 0; run <= success_count; run++) {
		task->base.value = run < success_count ? 0 : -EIO;
		kjob_kick(&task->rearmable);
		KUNIT_ASSERT_EQ(test, kjob_pool_flush(pool), 0);
	}
	KUNIT_EXPECT_EQ(test, atomic_read(&event_counts->starts), success_count + 1);
	EXPECT_STAT(test, pool, succeeded, success_count);
	EXPECT_STAT(test, pool, failed, 1);
	/* The job itself is still pending. */
	expect_stats_to_match_events(test, pool, event_counts, 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(stress_load_agrees_with_tracepoints, policy_gen_params),
	KUNIT_CASE(tasks_agree_with_tracepoints),
	KUNIT_CASE(worker_state_changes_are_traced),
	KUNIT_CASE(each_run_of_a_rearmable_job_is_counted_and_traced),
	{},
};

FIXTURE_SUITE(trace, cases);
