// SPDX-License-Identifier: GPL-2.0-only
/*
 * Parallel for and ordered reduce.
 */
#include "../helpers/test_task.h"

#define MAX_INDICES 1000

struct test_loop {
	struct kjob_loop loop;
	struct kjob_pool *pool;
	atomic_t visits[MAX_INDICES];
	atomic_t call_count;
	atomic_t max_width;
	atomic_t running_count;
};

/* A reduced range. @gap_count counts the joins in which the two spans were not adjacent. */
struct span {
	u64 from;
	u64 to;
	u64 gap_count;
	u64 subrange_count;
};

static_assert(sizeof(struct span) == KJOB_REDUCE_MAX);

static int count_visits(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	struct test_loop *test_loop = data;

	atomic_inc(&test_loop->call_count);
	update_peak(&test_loop->max_width, to - from);
	for (u64 i = from; i < to; i++)
		atomic_inc(&test_loop->visits[i - test_loop->loop.start]);
	return kjob_pool_of(job) == test_loop->pool ? 0 : -EXDEV;
}

static int init_span(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	*(struct span *)value = (struct span){ .from = from, .to = to, .subrange_count = 1 };
	return 0;
}

static void join_spans(void *left, const void *right, void *data)
{
	const struct span *next = right;
	struct span *span = left;

	span->gap_count += next->gap_count + (span->to != next->from);
	span->subrange_count += next->subrange_count;
	span->to = next->to;
}

static struct test_loop *create_loop(struct kunit *test, struct kjob_pool *pool, u64 start, u64 end,
				     u64 grain)
{
	struct test_loop *test_loop = NEW(test, struct test_loop);

	test_loop->pool = pool;
	test_loop->loop =
		(struct kjob_loop){ start, end, grain, count_visits, join_spans, test_loop };
	return test_loop;
}

static long step_run_loop(struct test_job *job)
{
	struct test_loop *test_loop = job->data;

	return kjob_parallel_for(test_loop->pool, &test_loop->loop);
}

static struct test_job *create_loop_caller(struct kunit *test, struct test_loop *test_loop)
{
	struct test_job *job = create_step_job(test, test_loop->pool, step_run_loop, NULL);

	job->data = test_loop;
	return job;
}

static long run_loop(struct kunit *test, struct test_loop *test_loop)
{
	return join_thread(test,
			   spawn_thread(test, step_run_loop, create_loop_caller(test, test_loop)));
}

static void expect_one_visit_each(struct kunit *test, struct test_loop *test_loop)
{
	for (int i = 0; i < MAX_INDICES; i++)
		KUNIT_ASSERT_EQ(test, atomic_read(&test_loop->visits[i]),
				i < test_loop->loop.end - test_loop->loop.start);
}

static const struct range_case {
	const char *name;
	u64 start, end, grain;
} ranges[] = {
	{ "one index", 5, 6, 0 },
	{ "automatic grain", 3, 1000, 0 },
	{ "grain of one", 0, 300, 1 },
	{ "uneven grain", 10, 1000, 7 },
	{ "grain beyond the range", 0, 10, U64_MAX },
	{ "the last indices", U64_MAX - 999, U64_MAX, 0 },
};

KUNIT_ARRAY_PARAM_DESC(range, ranges, name);

static void each_index_is_visited_once(struct kunit *test)
{
	const struct range_case *range = test->param_value;
	struct test_loop *test_loop =
		create_loop(test, POOL(test), range->start, range->end, range->grain);

	KUNIT_EXPECT_EQ(test, run_loop(test, test_loop), 0);
	expect_one_visit_each(test, test_loop);
	KUNIT_EXPECT_LE(test, atomic_read(&test_loop->max_width), range->grain ?: MAX_INDICES / 2);
}

static void expect_ordered_reduce(struct kunit *test, struct kjob_pool *pool, u64 end, u64 grain)
{
	struct kjob_loop loop = { 0, end, grain, init_span, join_spans };
	struct span span;

	KUNIT_ASSERT_EQ(test, kjob_parallel_reduce(pool, &loop, &span, sizeof(span)), 0);
	KUNIT_EXPECT_EQ(test, span.from, 0);
	KUNIT_EXPECT_EQ(test, span.to, end);
	KUNIT_EXPECT_EQ(test, span.gap_count, 0);
	KUNIT_EXPECT_GE(test, span.subrange_count, grain ? div64_u64(end, grain) : 2);
}

static void reduce_combines_in_order(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);

	expect_ordered_reduce(test, pool, 1001, 3);
	expect_ordered_reduce(test, pool, U64_MAX, 0);
}

static void fine_grain_does_not_overflow_the_stack(struct kunit *test)
{
	expect_ordered_reduce(test, POOL(test, .core_workers = 1), 1 << 14, 1);
}

static void empty_and_invalid_loops_call_nothing(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_loop *test_loop = create_loop(test, pool, 5, 4, 0);
	u8 value[KJOB_REDUCE_MAX + 1] = { 42 };

	KUNIT_EXPECT_EQ(test, kjob_parallel_for(pool, &test_loop->loop), 0);
	KUNIT_EXPECT_EQ(test, kjob_parallel_reduce(pool, &test_loop->loop, value, 1), 0);
	test_loop->loop.end = 10;
	KUNIT_EXPECT_EQ(test, kjob_parallel_reduce(pool, &test_loop->loop, value, sizeof(value)),
			-EINVAL);
	test_loop->loop.combine = NULL;
	KUNIT_EXPECT_EQ(test, kjob_parallel_reduce(pool, &test_loop->loop, value, 1), -EINVAL);
	test_loop->loop.body = NULL;
	KUNIT_EXPECT_EQ(test, kjob_parallel_for(pool, &test_loop->loop), -EINVAL);
	KUNIT_EXPECT_EQ(test, atomic_read(&test_loop->call_count), 0);
	KUNIT_EXPECT_EQ(test, value[0], 42);
}

static int run_until_stopped(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	struct test_loop *test_loop = data;

	atomic_inc(&test_loop->running_count);
	while (!kjob_should_stop(job))
		usleep_range(500, 1000);
	atomic_dec(&test_loop->running_count);
	return -ECANCELED;
}

static int fail_on_second_call(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	struct test_loop *test_loop = data;

	if (atomic_inc_return(&test_loop->call_count) == 2)
		return -EIO;
	return run_until_stopped(job, from, to, value, data);
}

static void first_error_stops_the_rest(struct kunit *test)
{
	struct test_loop *test_loop = create_loop(test, POOL(test, .core_workers = 2), 0, 1000, 1);

	test_loop->loop.body = fail_on_second_call;
	KUNIT_EXPECT_EQ(test, run_loop(test, test_loop), -EIO);
	KUNIT_EXPECT_EQ(test, atomic_read(&test_loop->running_count), 0);
	KUNIT_EXPECT_LE(test, atomic_read(&test_loop->call_count), 3);
}

static void only_worker_can_loop_on_its_own_pool(struct kunit *test)
{
	struct test_loop *test_loop = create_loop(test, POOL(test, .core_workers = 1), 0, 100, 1);
	struct test_job *caller = create_loop_caller(test, test_loop);

	SUBMIT(test, caller);
	EXPECT_JOB_SUCCESS(test, caller);
	expect_one_visit_each(test, test_loop);
}

static void full_pool_loops_in_the_caller(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF,
				      .policy = get_param_policy(test));
	struct test_loop *test_loop = create_loop(test, pool, 0, 100, 1);

	block_worker(test, pool);
	KUNIT_EXPECT_EQ(test, run_loop(test, test_loop), 0);
	expect_one_visit_each(test, test_loop);
}

static long shut_down_and_run_loop(struct test_job *job)
{
	kjob_pool_shutdown(job->pool);
	return step_run_loop(job);
}

static void inline_job_loops_without_a_second_submit(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);
	struct test_loop *test_loop = create_loop(test, pool, 0, 100, 1);
	struct test_job *caller = create_loop_caller(test, test_loop);

	block_worker(test, pool);
	caller->step = shut_down_and_run_loop;
	SUBMIT(test, caller);
	EXPECT_JOB_SUCCESS(test, caller);
	expect_one_visit_each(test, test_loop);
	EXPECT_STAT(test, pool, accepted, 2);
	EXPECT_STAT(test, pool, inline_runs, 1);
}

static void evicted_loop_still_runs(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 1, .capacity = 1, .policy = KJOB_DISCARD_OLDEST);
	struct test_loop *test_loop = create_loop(test, pool, 0, 100, 1);
	struct test_thread *caller;

	block_worker(test, pool);
	caller = spawn_blocked_thread(test, step_run_loop, create_loop_caller(test, test_loop));
	SUBMIT(test, create_job(test, pool));
	KUNIT_EXPECT_EQ(test, join_thread(test, caller), 0);
	expect_one_visit_each(test, test_loop);
}

static struct test_loop *create_blocking_loop(struct kunit *test)
{
	struct test_loop *test_loop = create_loop(test, POOL(test, .core_workers = 2), 0, 1000, 1);

	test_loop->loop.body = run_until_stopped;
	return test_loop;
}

static void fatal_signal_stops_the_loop(struct kunit *test)
{
	struct test_loop *test_loop = create_blocking_loop(test);
	struct test_thread *caller =
		spawn_thread(test, step_run_loop, create_loop_caller(test, test_loop));

	AWAIT(test, atomic_read(&test_loop->running_count));
	signal_thread(caller, SIGKILL);
	KUNIT_EXPECT_EQ(test, join_thread(test, caller), -EINTR);
	KUNIT_EXPECT_EQ(test, atomic_read(&test_loop->running_count), 0);
}

static void expect_cancel_to_stop_loop(struct kunit *test, struct test_loop *test_loop,
				       struct kjob_pool *caller_pool)
{
	struct test_job *caller = create_loop_caller(test, test_loop);

	caller->pool = caller_pool;
	SUBMIT(test, caller);
	AWAIT(test, atomic_read(&test_loop->running_count));
	kjob_cancel(&caller->job);
	EXPECT_JOB_END(test, caller, KJOB_INTERRUPTED, -ECANCELED);
	KUNIT_EXPECT_EQ(test, atomic_read(&test_loop->running_count), 0);
}

static void cancelling_the_calling_job_stops_the_loop(struct kunit *test)
{
	struct test_loop *test_loop = create_blocking_loop(test);

	expect_cancel_to_stop_loop(test, test_loop, test_loop->pool);
	expect_cancel_to_stop_loop(test, test_loop, POOL(test, .core_workers = 1));
}

static void shutdown_refuses_new_loops_and_stops_old_ones(struct kunit *test)
{
	struct test_loop *test_loop = create_blocking_loop(test);
	struct test_thread *caller =
		spawn_thread(test, step_run_loop, create_loop_caller(test, test_loop));

	AWAIT(test, atomic_read(&test_loop->running_count));
	kjob_pool_shutdown(test_loop->pool);
	KUNIT_EXPECT_EQ(test, run_loop(test, test_loop), -ESHUTDOWN);
	KUNIT_EXPECT_FALSE(test, is_thread_finished(caller));
	kjob_pool_shutdown_now(test_loop->pool);
	KUNIT_EXPECT_LT(test, join_thread(test, caller), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&test_loop->running_count), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(each_index_is_visited_once, range_gen_params),
	KUNIT_CASE(reduce_combines_in_order),
	KUNIT_CASE(fine_grain_does_not_overflow_the_stack),
	KUNIT_CASE(empty_and_invalid_loops_call_nothing),
	KUNIT_CASE(first_error_stops_the_rest),
	KUNIT_CASE(only_worker_can_loop_on_its_own_pool),
	KUNIT_CASE_PARAM(full_pool_loops_in_the_caller, policy_gen_params),
	KUNIT_CASE(inline_job_loops_without_a_second_submit),
	KUNIT_CASE(evicted_loop_still_runs),
	KUNIT_CASE(fatal_signal_stops_the_loop),
	KUNIT_CASE(cancelling_the_calling_job_stops_the_loop),
	KUNIT_CASE(shutdown_refuses_new_loops_and_stops_old_ones),
	{},
};

FIXTURE_SUITE(loop, cases);
