// SPDX-License-Identifier: GPL-2.0-only
/*
 * Parallel loops, called by test threads, by jobs and by the bodies of other loops.
 */
#include "torture.h"

#define MAX_INDICES 200
#define MAX_NESTED_LOOPS 3

struct test_loop {
	struct kjob_loop loop;
	struct round *round;
	unsigned int depth; /* as in struct item */
	u32 seed; /* for the nested loops */
	unsigned int nesting_count; /* this many leading indices each run a nested loop */
	u64 failing_index; /* the body fails at this index, if it is in range */
	u8 visit_counts[MAX_INDICES];
};

/* The value of a reduction. Only adjacent spans in ascending order may be combined. */
struct span {
	u64 from, to;
};

static noinline void run_nested_loop(struct test_loop *test_loop, struct kjob *job, u64 index)
{
	struct rnd_state random;

	prandom_seed_state(&random, test_loop->seed + index);
	run_loop(test_loop->round, pick_pool(test_loop->round, &random), &random, job,
		 test_loop->depth + 1);
}

static int visit_range(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	struct test_loop *test_loop = data;
	const struct kjob_loop *loop = &test_loop->loop;

	if (!CHECK(loop->start <= from && from < to && to <= loop->end))
		return -ERANGE;
	CHECK(!loop->grain || to - from <= loop->grain);
	record_stack_use(test_loop->round);
	for (u64 i = from; i < to; i++) {
		test_loop->visit_counts[i - loop->start]++;
		if (i - loop->start < test_loop->nesting_count)
			run_nested_loop(test_loop, job, i);
	}
	if (loop->combine)
		*(struct span *)value = (struct span){ from, to };
	return from <= test_loop->failing_index && test_loop->failing_index < to ? -EIO : 0;
}

static void combine_spans(void *left, const void *right, void *data)
{
	const struct span *next = right;
	struct span *span = left;

	CHECK(span->to == next->from);
	span->to = next->to;
}

static bool may_fail_with(int err, struct round *round, struct torture_pool *tpool,
			  struct kjob *caller)
{
	if (err == -ESHUTDOWN)
		return READ_ONCE(tpool->shutting_down);
	if (err == -ECANCELED)
		return READ_ONCE(tpool->stopping) || (caller && kjob_should_stop(caller));
	if (err == -EDEADLK)
		return caller && may_break_deadlock(round);
	return caller && (err == -EOVERFLOW || err == -EAGAIN);
}

/* @caller is the job whose function calls this, or NULL. */
void run_loop(struct round *round, struct torture_pool *tpool, struct rnd_state *random,
	      struct kjob *caller, unsigned int depth)
{
	struct test_loop *test_loop = kzalloc(sizeof(*test_loop), GFP_KERNEL | __GFP_NOFAIL);
	unsigned int n = 1 + get_random_below(random, MAX_INDICES);
	struct kjob_loop *loop = &test_loop->loop;
	struct span span = {};
	int err;

	/* Across the 32-bit boundary */
	loop->start = U32_MAX - get_random_below(random, MAX_INDICES);
	loop->end = loop->start + n;
	loop->grain = get_random_one_in(random, 2) ? 0 : 1 + get_random_below(random, n);
	loop->body = visit_range;
	loop->combine = get_random_one_in(random, 2) ? combine_spans : NULL;
	loop->data = test_loop;
	test_loop->failing_index =
		get_random_one_in(random, 4) ? loop->start + get_random_below(random, n) : 0;
	test_loop->round = round;
	test_loop->depth = depth;
	test_loop->seed = prandom_u32_state(random);
	if (round->has_deep_waits && depth < MAX_NESTING)
		test_loop->nesting_count = get_random_below(random, MAX_NESTED_LOOPS + 1);

	atomic_inc(&tpool->loops);
	err = loop->combine ? kjob_parallel_reduce(tpool->pool, loop, &span, sizeof(span)) :
			      kjob_parallel_for(tpool->pool, loop);

	CHECK(err == (test_loop->failing_index ? -EIO : 0) ||
	      may_fail_with(err, round, tpool, caller));
	if (loop->combine)
		CHECK(err ? !span.to : span.from == loop->start && span.to == loop->end);
	while (n--)
		CHECK(test_loop->visit_counts[n] == 1 || (err && !test_loop->visit_counts[n]));
	kfree(test_loop);
}

void run_loop_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	if (thread->round->has_loops)
		run_loop(thread->round, tpool, &thread->random, NULL, 0);
	else
		run_window_scenario(thread, tpool);
}
