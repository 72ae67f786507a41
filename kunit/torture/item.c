// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life cycle of an item. Each step is checked, and recorded in its pool's expected counts.
 */
#include <linux/sched/signal.h>

#include "torture.h"

/* @item must be zeroed. */
void init_item(struct item *item, struct torture_thread *thread, struct torture_pool *tpool,
	       struct rnd_state *random)
{
	item->thread = thread;
	item->tpool = tpool;
	item->expected_result = 1 + get_random_below(random, INT_MAX);
	prandom_seed_state(&item->random, item->expected_result);
}

struct item *create_item(struct torture_thread *thread, struct torture_pool *tpool,
			 struct rnd_state *random)
{
	struct item *item = kzalloc(sizeof(*item), GFP_KERNEL | __GFP_NOFAIL);

	init_item(item, thread, tpool, random);
	return item;
}

/* Called by the function of @parent, whose depth is less than get_max_depth(). */
struct item *create_child(struct item *parent)
{
	struct round *round = parent->thread->round;
	struct rnd_state *random = &parent->random;
	struct torture_pool *tpool = round->has_deep_waits ? pick_pool(round, random) :
							     parent->tpool;
	struct item *child = create_item(parent->thread, tpool, random);

	child->depth = parent->depth + 1;
	child->crosses_pools = tpool != parent->tpool;
	return child;
}

/*
 * Each call site of an initializer is one lock class, and lockdep must see that waits
 * only go from one depth to the next.
 */
static_assert(MAX_NESTING == 2);

void init_job_by_depth(struct item *item, kjob_fn fn, kjob_done_fn done)
{
	if (item->depth == 0)
		kjob_init(&item->job, fn, done);
	else if (item->depth == 1)
		kjob_init(&item->job, fn, done);
	else
		kjob_init(&item->job, fn, done);
}

void init_task_by_depth(struct item *item, kjob_fn fn, kjob_done_fn done)
{
	if (item->depth == 0)
		kjob_task_init(&item->task, fn, done);
	else if (item->depth == 1)
		kjob_task_init(&item->task, fn, done);
	else
		kjob_task_init(&item->task, fn, done);
}

/* Records a submit's return value. Takes no item, since an accepted one may be freed by now. */
bool record_submit(struct torture_pool *tpool, int err)
{
	atomic_inc(err ? &tpool->outcomes[KJOB_REJECTED] : &tpool->accepted);
	CHECK(!err || err == -EAGAIN || err == -ETIMEDOUT ||
	      (err == -ESHUTDOWN && READ_ONCE(tpool->shutting_down)));
	return !err;
}

/* record_submit() for an item that is not freed before wait_for_item(). */
bool record_item_submit(struct item *item, int err)
{
	item->accepted = record_submit(item->tpool, err);
	return item->accepted;
}

/* Submits @item with a random priority, through a random single-job submit call. */
int submit_with_random_call(struct item *item, struct rnd_state *random)
{
	static const enum kjob_policy nonblocking_policies[] = {
		KJOB_ABORT,
		KJOB_DISCARD,
		KJOB_DISCARD_OLDEST,
	};
	struct kjob_pool *pool = item->tpool->pool;
	struct kjob *job = &item->job;

	if (get_random_one_in(random, 8))
		CHECK(!kjob_set_priority(job, get_random_below(random, KJOB_PRIO_LOW + 1)));

	if (item->crosses_pools) {
		unsigned int index = get_random_below(random, ARRAY_SIZE(nonblocking_policies));

		return kjob_submit_policy(pool, job, nonblocking_policies[index]);
	}

	switch (get_random_below(random, 8)) {
	case 0:
		return kjob_try_submit(pool, job);
	case 1:
		return kjob_submit_timeout(pool, job, get_random_below(random, 3));
	case 2:
		return kjob_submit_policy(pool, job, get_random_below(random, KJOB_BLOCK + 1));
	default:
		return kjob_submit(pool, job);
	}
}

bool submit_item(struct item *item, struct rnd_state *random)
{
	return record_item_submit(item, submit_with_random_call(item, random));
}

void cancel_item(struct item *item)
{
	WRITE_ONCE(item->stoppable, true);
	if (!kjob_cancel(&item->job))
		return;
	CHECK(!xchg(&item->cancelled, true));
	/* After a successful cancel the job is complete, so that its owner may free it. */
	CHECK(kjob_outcome(&item->job) != KJOB_PENDING);
	CHECK(atomic_read(&item->nr_completions) == item->has_callback);
}

/* Called first in an item's function, to check the context that the job runs in. */
void begin_item_run(struct item *item)
{
	/*
	 * A stop sets @stoppable or @stopping, then the stop flag, then sends the signal. Read
	 * them in the reverse order.
	 */
	bool signalled = signal_pending(current);
	bool stop = kjob_should_stop(&item->job);

	CHECK(!signalled || stop);
	CHECK(!stop || READ_ONCE(item->stoppable) || READ_ONCE(item->tpool->stopping));
	CHECK(in_task() && !irqs_disabled() && !preempt_count() && !rcu_preempt_depth());
	CHECK(atomic_inc_return_relaxed(&item->running) == 1);
	CHECK(!atomic_read(&item->nr_completions));
	CHECK(READ_ONCE(item->excluded_thread) != current);
	record_stack_use(item->thread->round);
	item->runs++;
	item->observed_result = item->expected_result;
}

long end_item_run(struct item *item, long result)
{
	atomic_dec(&item->running);
	return result;
}

static void check_completion(const struct item *item, enum kjob_outcome outcome, long result)
{
	bool unstarted = !item->runs || item->repeats;

	switch (outcome) {
	case KJOB_SUCCEEDED:
		CHECK(result == item->expected_result &&
		      item->observed_result == item->expected_result);
		break;
	case KJOB_FAILED:
		if (result == -EDEADLK)
			CHECK(item->depth && may_break_deadlock(item->thread->round));
		else
			CHECK(item->runs && result == -EIO);
		break;
	case KJOB_DISCARDED:
		CHECK(result == -ENOBUFS && !item->runs);
		break;
	case KJOB_CANCELLED:
		CHECK(result == -ECANCELED && unstarted && READ_ONCE(item->stoppable));
		break;
	case KJOB_INTERRUPTED:
		CHECK(result < 0 && item->runs);
		CHECK(READ_ONCE(item->stoppable) || READ_ONCE(item->tpool->shutting_down));
		break;
	case KJOB_TIMED_OUT:
		CHECK(result == -ETIME && READ_ONCE(item->stoppable));
		break;
	case KJOB_DROPPED:
		CHECK(result == -ESHUTDOWN && unstarted && READ_ONCE(item->tpool->shutting_down));
		break;
	default:
		CHECK(outcome == KJOB_SKIPPED && result < 0 && item->nr_inputs && !item->runs);
	}
}

void record_completion(struct item *item, enum kjob_outcome outcome, long result)
{
	CHECK(atomic_inc_return_relaxed(&item->nr_completions) == 1);
	CHECK(!atomic_read(&item->running));
	check_completion(item, outcome, result);
	item->outcome = outcome;
	item->result = result;
	atomic_inc(&item->tpool->outcomes[outcome]);
}

void complete_item(struct kjob *job, long result)
{
	record_completion(to_item(job), kjob_outcome(job), result);
}

/* Waits for @item, if it was accepted. No interrupt action may still be using it. */
void wait_for_item(struct item *item)
{
	long result = kjob_wait(&item->job);

	if (!item->accepted) {
		CHECK(!item->runs && !atomic_read(&item->nr_completions) && !item->cancelled);
		return;
	}
	if (!item->has_callback)
		complete_item(&item->job, result);
	CHECK(atomic_read(&item->nr_completions) == 1 && result == item->result);
	CHECK(!item->cancelled || item->repeats || !item->runs);
}

/* wait_for_item() after a random cancel, timed wait or join. @item may then be freed. */
void finish_item(struct item *item, struct rnd_state *random)
{
	switch (get_random_below(random, 16)) {
	case 0:
		cancel_item(item);
		break;
	case 1:
		WRITE_ONCE(item->stoppable, true);
		item->cancelled |= kjob_cancel_sync(&item->job);
		CHECK(!item->accepted || kjob_outcome(&item->job) != KJOB_PENDING);
		break;
	case 2:
		WRITE_ONCE(item->excluded_thread, current);
		kjob_wait_timeout(&item->job, get_random_below(random, 2));
		WRITE_ONCE(item->excluded_thread, NULL);
		break;
	case 3 ... 7:
		kjob_join(&item->job);
		CHECK(!item->accepted || kjob_outcome(&item->job) != KJOB_PENDING);
		break;
	case 8:
		if (item->depth && item->thread->round->has_deep_waits &&
		    get_random_one_in(random, 4)) {
			wait_with_low_stack(item);
			return;
		}
	}
	wait_for_item(item);
}
