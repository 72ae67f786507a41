// SPDX-License-Identifier: GPL-2.0-only
/*
 * Parallel loops: split the range recursively by forking, and combine the results in index
 * order.
 */
#include <linux/export.h>
#include <linux/log2.h>
#include <linux/math64.h>
#include <linux/sched/signal.h>

#include "fork.h"

/* For the default grain: enough calls to balance uneven load, at negligible overhead. */
#define KJOB_CALLS_PER_CPU 8

/* Limits the number of forks, and so the recursion depth, for any grain. */
#define KJOB_FORKS_PER_CPU 64

struct kjob_loop_state {
	const struct kjob_loop *loop;
	struct kjob *root;
	struct kjob *caller; /* the calling job, if @root is submitted and not forked */
	u64 grain;
	size_t size; /* of a reduction value in bytes, or 0 */
	int error; /* the first error */
};

struct kjob_subrange {
	struct kjob job;
	struct kjob_loop_state *state;
	u64 from;
	u64 to;
	unsigned int depth_left; /* remaining recursion depth */
	bool started;
	u64 value[KJOB_REDUCE_MAX / sizeof(u64)];
};

static void kjob_combine_values(struct kjob_loop_state *state, void *left, const void *right)
{
	if (state->size && !READ_ONCE(state->error))
		state->loop->combine(left, right, state->loop->data);
}

static bool kjob_caller_should_stop(struct kjob_loop_state *state)
{
	return state->caller && kjob_should_stop(state->caller);
}

static bool kjob_loop_should_stop(struct kjob *job, struct kjob_loop_state *state)
{
	return kjob_should_stop(job) || kjob_caller_should_stop(state);
}

/* noinline keeps the buffer @next out of each stack frame of the recursion. */
static noinline void kjob_run_range_serially(struct kjob *job, struct kjob_loop_state *state,
					     u64 from, u64 to, void *value)
{
	const struct kjob_loop *loop = state->loop;
	u64 next[KJOB_REDUCE_MAX / sizeof(u64)];

	for (void *out = value; from < to && !READ_ONCE(state->error); out = next) {
		u64 end = from + min(to - from, state->grain);
		int err = kjob_loop_should_stop(job, state) ?
				  -ECANCELED :
				  loop->body(job, from, end, out, loop->data);

		/* Cancelling the root stops the body calls that are in progress. */
		if (err < 0 && !cmpxchg(&state->error, 0, err))
			kjob_cancel(state->root);
		if (out == next)
			kjob_combine_values(state, value, next);
		from = end;
		cond_resched_tasks_rcu_qs();
	}
}

static long kjob_run_subrange(struct kjob *job);

static void kjob_split_range(struct kjob *job, struct kjob_loop_state *state, u64 from, u64 to,
			     unsigned int depth_left, void *value)
{
	u64 nr_calls = div64_u64(to - from - 1, state->grain) + 1;
	struct kjob_subrange right = {
		.state = state,
		.from = from + nr_calls / 2 * state->grain,
		.to = to,
		.depth_left = depth_left - 1,
	};

	if (nr_calls == 1 || !depth_left || READ_ONCE(state->error) || kjob_is_stack_low()) {
		kjob_run_range_serially(job, state, from, to, value);
		return;
	}

	kjob_init(&right.job, kjob_run_subrange, NULL);
	kjob_fork(job, &right.job);
	kjob_split_range(job, state, from, right.from, right.depth_left, value);
	kjob_join(&right.job);
	/*
	 * The fork did not start because of low stack or a stop request. In the latter case
	 * kjob_run_range_serially() records -ECANCELED.
	 */
	if (!right.started)
		kjob_run_range_serially(job, state, right.from, to, right.value);
	kjob_combine_values(state, value, right.value);
}

static long kjob_run_subrange(struct kjob *job)
{
	struct kjob_subrange *subrange = container_of(job, struct kjob_subrange, job);

	subrange->started = true;
	kjob_split_range(job, subrange->state, subrange->from, subrange->to, subrange->depth_left,
			 subrange->value);
	return READ_ONCE(subrange->state->error);
}

/* The waits have no lockdep annotation, because all loops share one lock class. */
static int kjob_submit_and_wait(struct kjob_pool *pool, struct kjob *root)
{
	long result;

	do {
		result = kjob_submit_policy(pool, root, KJOB_CALLER_RUNS);
		if (result)
			return result;

		/* A stop request for the caller may have arrived before @root was submitted. */
		if (kjob_caller_should_stop(container_of(root, struct kjob_subrange, job)->state) ||
		    kjob_wait_unannotated(root, TASK_KILLABLE) == -EINTR)
			kjob_cancel(root);
		result = kjob_wait_unannotated(root, TASK_UNINTERRUPTIBLE);
	} while (kjob_outcome(root) == KJOB_DISCARDED);
	return result < 0 && fatal_signal_pending(current) ? -EINTR : result;
}

struct kjob_loop_canceller {
	struct work_struct work;
	struct kjob *root;
};

static void kjob_cancel_loop(struct work_struct *work)
{
	kjob_cancel(container_of(work, struct kjob_loop_canceller, work)->root);
}

static noinline int kjob_submit_loop(struct kjob_pool *pool, struct kjob_loop_state *state)
{
	struct kjob_exec *exec = kjob_get_current_exec();
	struct kjob_loop_canceller canceller = { .root = state->root };
	int err;

	if (exec)
		state->caller = exec->frame ? exec->frame->job : kjob_get_exec_job(exec);
	kjob_forward_stop_begin(&canceller.work, kjob_cancel_loop);
	err = kjob_submit_and_wait(pool, state->root);
	kjob_forward_stop_end(&canceller.work);
	return err;
}

/* A job of @pool forks the loop, and so needs no second slot. Other callers submit it. */
static int kjob_run_loop(struct kjob_pool *pool, struct kjob_loop_state *state)
{
	struct kjob_exec *exec = kjob_get_current_exec();

	/* kjob_join() would run the fork inside ->submit_bio(); see kjob_can_run_inline(). */
	if (!exec || exec->pool != pool || current->bio_list)
		return kjob_submit_loop(pool, state);
	kjob_fork(NULL, state->root);
	return kjob_join(state->root);
}

/**
 * kjob_parallel_reduce - compute a value over a range, in parallel
 * @pool: the pool to run the loop in; if it is full, the calling thread runs part of
 *	the loop
 * @loop: the range and the loop body
 * @value: receives the values of all calls, combined in index order. It is unchanged on
 *	failure, or if the range is empty
 * @size: size of @value in bytes, at most %KJOB_REDUCE_MAX
 *
 * The first error prevents further calls of the body, and asks those in progress to
 * stop. No call is executing when this returns.
 *
 * Context: Process context; may sleep.
 * Return: 0, the first error of the body, -EINVAL, -ESHUTDOWN, -EINTR if the caller was
 * killed, -ECANCELED if the calling job or the pool was stopped, -EDEADLK as described
 * at kjob_wait(), or -EOVERFLOW or -EAGAIN if the caller has too little stack left to
 * run part of the loop.
 */
int kjob_parallel_reduce(struct kjob_pool *pool, const struct kjob_loop *loop, void *value,
			 size_t size)
{
	unsigned int nr_cpus = kjob_count_online_cpus(pool);
	struct kjob_loop_state state = { .loop = loop, .grain = loop->grain, .size = size };
	struct kjob_subrange root = {
		.state = &state,
		.from = loop->start,
		.to = loop->end,
		.depth_left = order_base_2(nr_cpus * KJOB_FORKS_PER_CPU),
	};
	int err;

	if (!loop->body || size > KJOB_REDUCE_MAX || (size && !loop->combine))
		return -EINVAL;
	if (loop->end <= loop->start)
		return 0;
	if (!state.grain)
		state.grain =
			div_u64(loop->end - loop->start - 1, nr_cpus * KJOB_CALLS_PER_CPU) + 1;

	kjob_init(&root.job, kjob_run_subrange, NULL);
	state.root = &root.job;
	err = kjob_run_loop(pool, &state);
	if (!err && size)
		memcpy(value, root.value, size);
	return err;
}
EXPORT_SYMBOL_GPL(kjob_parallel_reduce);

/**
 * kjob_parallel_for - call a function over a range, in parallel
 * @pool: the pool to run the loop in; if it is full, the calling thread runs part of
 *	the loop
 * @loop: the range and the loop body; its @combine is not used
 *
 * Context: Process context; may sleep.
 * Return: As kjob_parallel_reduce().
 */
int kjob_parallel_for(struct kjob_pool *pool, const struct kjob_loop *loop)
{
	return kjob_parallel_reduce(pool, loop, NULL, 0);
}
EXPORT_SYMBOL_GPL(kjob_parallel_for);
