// SPDX-License-Identifier: GPL-2.0-only
/*
 * Scenarios with plain jobs: jobs that are waited for, and jobs that free themselves.
 */
#include "torture.h"

#define MAX_GROUP_SIZE 12

static struct item *create_plain_job(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct item *item = create_item(thread, tpool, &thread->random);

	item->has_callback = get_random_one_in(&thread->random, 2);
	kjob_init(&item->job, run_item, item->has_callback ? complete_item : NULL);
	return item;
}

static void submit_from_irq(struct item *item)
{
	struct kjob_pool *pool = item->tpool->pool;
	struct kjob_reservation reservation;
	int err;

	if (get_random_one_in(&item->random, 4) && !kjob_reserve(pool, &reservation, 2)) {
		err = kjob_submit_reserved(&reservation, &item->job);
		CHECK(err != -EAGAIN);
		kjob_unreserve(&reservation);
	} else {
		err = kjob_try_submit(pool, &item->job);
	}
	record_item_submit(item, err);
}

static void finish_plain_job(struct item *item, struct rnd_state *random)
{
	finish_item(item, random);
	CHECK(item->runs <= 1 && item->cancelled == (item->outcome == KJOB_CANCELLED));
	/* A job that ran has its function's result, even if it was interrupted. */
	CHECK(item->runs == (item->result == item->expected_result || item->result == -EIO ||
			     item->result == -EINTR));
	/* A graceful shutdown runs every plain job that it has accepted. */
	CHECK(item->outcome != KJOB_DROPPED || READ_ONCE(item->tpool->stopping));
	kfree(item);
}

/* An interrupt submits the first job or cancels a random one, while the thread submits the rest. */
void run_wait_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct rnd_state *random = &thread->random;
	unsigned int n = 1 + get_random_below(random, MAX_GROUP_SIZE);
	bool submits_from_irq = get_random_one_in(random, 4);
	struct item *items[MAX_GROUP_SIZE];

	for (int i = 0; i < n; i++)
		items[i] = create_plain_job(thread, tpool);
	if (submits_from_irq)
		start_irq_action(items[0], submit_from_irq);
	else if (get_random_one_in(random, 2))
		start_irq_action(items[get_random_below(random, n)], cancel_item);

	for (int i = submits_from_irq; i < n; i++)
		submit_item(items[i], random);
	wait_for_irq_action(thread);
	while (n--)
		finish_plain_job(items[n], random);
}

static long run_waiter(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	run_nested_work(item);
	return end_item_run(item, item->expected_result);
}

/* Submits enough jobs that wait for other jobs to bring a pool to its worker cap. */
void run_nested_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct rnd_state *random = &thread->random;
	unsigned int count = 1 + get_random_below(random, MAX_GROUP_SIZE);
	bool uses_both_pools = get_random_one_in(random, 2);
	struct item *items[MAX_GROUP_SIZE];

	for (int i = 0; i < count; i++) {
		if (uses_both_pools)
			tpool = pick_pool(thread->round, random);
		items[i] = create_item(thread, tpool, random);
		kjob_init(&items[i]->job, run_waiter, NULL);
		submit_item(items[i], random);
	}
	while (count--)
		finish_plain_job(items[count], random);
}

static void free_self_freeing(struct item *item)
{
	struct torture_thread *thread = item->thread;

	CHECK(item->runs <= 1);
	kfree(item);
	if (atomic_dec_and_test(&thread->nr_self_freeing))
		complete(&thread->self_freeing_done);
}

static void complete_self_freeing(struct kjob *job, long result)
{
	complete_item(job, result);
	free_self_freeing(to_item(job));
}

static long run_detached(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	run_workload(item);
	record_completion(item, KJOB_SUCCEEDED, end_item_run(item, item->expected_result));
	free_self_freeing(item);
	return 0;
}

static struct item *create_self_freeing(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct item *item = create_item(thread, tpool, &thread->random);

	if (get_random_one_in(&thread->random, 2))
		kjob_init_detached(&item->job, run_detached, complete_self_freeing);
	else
		kjob_init(&item->job, run_item, complete_self_freeing);
	if (get_random_one_in(&thread->random, 3))
		CHECK(!kjob_set_exclusive(&item->job));
	atomic_inc(&thread->nr_self_freeing);
	return item;
}

static void free_rejected(struct item *item)
{
	CHECK(!item->runs && !atomic_read(&item->nr_completions));
	free_self_freeing(item);
}

static void wait_for_self_freeing(struct torture_thread *thread, struct torture_pool *tpool)
{
	if (get_random_one_in(&thread->random, 4)) {
		kjob_pool_flush(tpool->pool);
		CHECK(atomic_read(&thread->nr_self_freeing) == 1);
	}
	if (!atomic_dec_and_test(&thread->nr_self_freeing))
		wait_for_completion(&thread->self_freeing_done);
}

void run_self_freeing_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct rnd_state *random = &thread->random;

	atomic_set(&thread->nr_self_freeing, 1);
	for (int n = 1 + get_random_below(random, 2 * MAX_GROUP_SIZE); n; n--) {
		struct item *item = create_self_freeing(thread, tpool);

		if (!record_submit(tpool, submit_with_random_call(item, random)))
			free_rejected(item);
		if (get_random_one_in(random, 4))
			delay_randomly(random);
	}
	wait_for_self_freeing(thread, tpool);
}

void run_reservation_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct rnd_state *random = &thread->random;
	unsigned int slot_count = 1 + get_random_below(random, 4),
		     n = get_random_below(random, slot_count + 1);
	struct kjob_reservation reservation;
	int err = kjob_reserve(tpool->pool, &reservation, slot_count);

	if (err) {
		CHECK(err == -EAGAIN || (err == -ESHUTDOWN && READ_ONCE(tpool->shutting_down)));
		return;
	}

	atomic_set(&thread->nr_self_freeing, 1);
	while (n--) {
		struct item *item = create_self_freeing(thread, tpool);

		delay_randomly(random);
		err = kjob_submit_reserved(&reservation, &item->job);
		CHECK(err != -EAGAIN);
		if (!record_submit(tpool, err))
			free_rejected(item);
	}
	kjob_unreserve(&reservation);
	wait_for_self_freeing(thread, tpool);
}
