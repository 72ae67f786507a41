// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sequences: members that run in parallel and end in order.
 */
#include "../helpers/test_task.h"

struct sequence {
	struct kjob_scope *scope;
	struct test_task *members;
	unsigned int count;
	long next_index; /* not atomic, because the callbacks are serialized */
};

static long get_next_index(struct test_job *job)
{
	struct sequence *sequence = job->data;

	return sequence->next_index++;
}

static struct sequence *create_sequence(struct kunit *test, struct kjob_pool *pool,
					enum block_mode block_mode, unsigned int count)
{
	struct sequence *sequence = NEW(test, struct sequence);

	sequence->scope = SCOPE(test, .rule = KJOB_SCOPE_SEQUENCE);
	sequence->members = create_tasks(test, pool, block_mode, count);
	sequence->count = count;
	for (unsigned int i = 0; i < count; i++) {
		sequence->members[i].base.on_done = get_next_index;
		sequence->members[i].base.data = sequence;
	}
	return sequence;
}

static struct test_task *submit_members(struct kunit *test, struct sequence *sequence)
{
	for (unsigned int i = 0; i < sequence->count; i++)
		submit_to_scope(test, sequence->scope, &sequence->members[i]);
	return sequence->members;
}

static void expect_order(struct kunit *test, struct sequence *sequence, long result)
{
	KUNIT_EXPECT_EQ(test, join_scope(test, sequence->scope), result);
	for (unsigned int i = 0; i < sequence->count; i++) {
		KUNIT_ASSERT_EQ(test, get_task_end_count(&sequence->members[i]), 1);
		KUNIT_ASSERT_EQ(test, sequence->members[i].base.done_result, i);
	}
}

static void members_keep_their_slots_until_earlier_members_end(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 4);
	struct sequence *sequence = create_sequence(test, pool, BLOCK_INTERRUPTIBLE, 5);
	struct test_task *members = submit_members(test, sequence);

	members[2].base.value = -EIO;
	members[3].base.value = -ENXIO;
	for (int i = 4; i; i--)
		release_latch(&members[i].base);
	AWAIT(test, get_task_start_count(&members[0]) && STAT(pool, waiting) == 4);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 1);
	KUNIT_EXPECT_EQ(test, sequence->next_index, 0);

	/* members[1] has already run, so the cancel does not change its result. */
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&members[1].job));
	release_latch(&members[0].base);
	expect_order(test, sequence, -EIO);
	EXPECT_TASK_SUCCESS(test, &members[1]);
	EXPECT_TASK_SUCCESS(test, &members[4]);
}

static void cancelled_member_ends_in_order(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct sequence *sequence = create_sequence(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_task *members = submit_members(test, sequence);

	/* The member stays pending, so its owner must not free it yet. */
	KUNIT_EXPECT_FALSE(test, kjob_cancel(&members[1].job));
	KUNIT_EXPECT_EQ(test, kjob_outcome(&members[1].job), KJOB_PENDING);
	EXPECT_WAITING(test, &members[1]);
	release_latch(&members[0].base);
	expect_order(test, sequence, -ECANCELED);
	EXPECT_CANCELLED(test, &members[1]);
}

static void order_survives_shutdown_now(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct sequence *sequence = create_sequence(test, pool, BLOCK_UNINTERRUPTIBLE, 5);
	struct test_task *members = submit_members(test, sequence);

	AWAIT(test, get_task_start_count(members));
	KUNIT_EXPECT_EQ(test, kjob_pool_shutdown_now(pool), 4);
	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, 2), -ETIMEDOUT);
	release_latch(&members[0].base);
	expect_order(test, sequence, -ESHUTDOWN);
}

static void order_survives_a_cancelled_scope(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 3);
	struct sequence *sequence = create_sequence(test, pool, BLOCK_INTERRUPTIBLE, 9);

	submit_members(test, sequence);
	kjob_scope_cancel(sequence->scope);
	expect_order(test, sequence, -ECANCELED);
}

static void order_survives_overload(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .capacity = 8, .policy = get_param_policy(test));
	struct sequence *sequence = create_sequence(test, pool, BLOCK_NONE, 300);
	long next_index = 0;

	for (int i = 0; i < 300; i++) {
		kjob_task_optional(&sequence->members[i].task);
		if (i % 50 == 10)
			kjob_task_delay(&sequence->members[i].task, SHORT_DELAY / 10);
		if (kjob_scope_submit(sequence->scope, pool, &sequence->members[i].task))
			sequence->members[i].base.on_done = NULL;
	}
	join_scope(test, sequence->scope);
	for (int i = 0; i < 300; i++) {
		struct test_job *job = &sequence->members[i].base;

		KUNIT_ASSERT_EQ(test, get_end_count(job), !!job->on_done);
		if (job->on_done)
			KUNIT_ASSERT_EQ(test, job->done_result, next_index++);
	}
}

static long get_next_index_in_task_context(struct test_job *job)
{
	return in_task() ? get_next_index(job) : -EPERM;
}

static void long_backlog_ends_in_order_and_not_in_an_interrupt(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .capacity = 2000);
	struct sequence *sequence = create_sequence(test, pool, BLOCK_NONE, 2000);

	kjob_promise_init(&sequence->members->task, test_task_done);
	submit_members(test, sequence);
	AWAIT_STAT(test, pool, waiting, 2000);
	sequence->members[1999].base.on_done = get_next_index_in_task_context;
	KUNIT_EXPECT_TRUE(test, call_in_hardirq(step_cancel_task, &sequence->members->base));
	expect_order(test, sequence, -ECANCELED);
}

static void cancel_of_the_first_member_ends_it_immediately(struct kunit *test)
{
	struct test_job *blocker = block_worker(test, POOL(test, .core_workers = 1));
	struct sequence *sequence = create_sequence(test, blocker->pool, BLOCK_NONE, 2);
	struct test_task *members = submit_members(test, sequence);

	KUNIT_EXPECT_TRUE(test, kjob_cancel(&members[0].job));
	KUNIT_EXPECT_EQ(test, get_task_end_count(&members[0]), 1);
	release_latch(blocker);
	expect_order(test, sequence, -ECANCELED);
}

static long cancel_member_sync(struct test_job *job)
{
	return kjob_cancel_sync(&to_test_task(job)->job);
}

static void cancel_sync_waits_for_earlier_members(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct sequence *sequence = create_sequence(test, pool, BLOCK_INTERRUPTIBLE, 2);
	struct test_task *members = submit_members(test, sequence);
	struct test_thread *canceller =
		spawn_blocked_thread(test, cancel_member_sync, &members[1].base);

	AWAIT_STAT(test, pool, waiting, 1);
	release_latch(&members[0].base);
	KUNIT_EXPECT_TRUE(test, join_thread(test, canceller));
	KUNIT_EXPECT_EQ(test, get_task_end_count(&members[1]), 1);
	EXPECT_CANCELLED(test, &members[1]);
}

/* Members that have run keep their slots, so the pool is full with nothing queued. */
static void member_without_a_slot_is_refused_or_waits(struct kunit *test)
{
	enum kjob_policy policy = get_param_policy(test);
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 4, .policy = policy);
	struct sequence *sequence = create_sequence(test, pool, BLOCK_INTERRUPTIBLE, 6);
	struct test_task *members = submit_members(test, sequence);
	struct test_task *excess_member = create_task(test, pool);
	struct test_thread *submitter;

	for (int i = 1; i < 6; i++)
		release_latch(&members[i].base);
	AWAIT(test, get_task_start_count(&members[0]) && STAT(pool, waiting) == 5);
	kjob_task_scope(&excess_member->task, sequence->scope);

	if (policy != KJOB_CALLER_RUNS && policy != KJOB_BLOCK) {
		KUNIT_EXPECT_EQ(test, step_submit_task(&excess_member->base), -EAGAIN);
		EXPECT_STAT(test, pool, accepted, 6);
		return;
	}
	submitter = spawn_blocked_thread(test, step_submit_task, &excess_member->base);
	AWAIT_STAT(test, pool, blocked_submitters, 1);
	EXPECT_STAT(test, pool, accepted, 6);
	release_latch(&members[0].base);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
	EXPECT_TASK_SUCCESS(test, excess_member);
}

/* An evicted member would stay pending behind the first, so its slot cannot be reused. */
static void eviction_does_not_let_a_sequence_exceed_the_bound(struct kunit *test)
{
	const unsigned int slot_count = 5, member_count = 20;
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = slot_count - 1,
				      .policy = KJOB_DISCARD_OLDEST);
	struct sequence *sequence = create_sequence(test, pool, BLOCK_INTERRUPTIBLE, member_count);

	submit_to_scope(test, sequence->scope, sequence->members);
	AWAIT(test, get_task_start_count(sequence->members));
	for (unsigned int i = 1; i < member_count; i++)
		KUNIT_ASSERT_EQ_MSG(
			test, kjob_scope_submit(sequence->scope, pool, &sequence->members[i].task),
			i < slot_count ? 0 : -EAGAIN, "member %u", i);

	/* A plain job cannot take a member's slot either. */
	SUBMIT(test, create_job(test, pool));
	KUNIT_EXPECT_EQ(test, STAT(pool, running) + STAT(pool, queued) + STAT(pool, waiting),
			slot_count);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(members_keep_their_slots_until_earlier_members_end),
	KUNIT_CASE(cancelled_member_ends_in_order),
	KUNIT_CASE(order_survives_shutdown_now),
	KUNIT_CASE(order_survives_a_cancelled_scope),
	KUNIT_CASE_PARAM(order_survives_overload, policy_gen_params),
	KUNIT_CASE(long_backlog_ends_in_order_and_not_in_an_interrupt),
	KUNIT_CASE(cancel_of_the_first_member_ends_it_immediately),
	KUNIT_CASE(cancel_sync_waits_for_earlier_members),
	KUNIT_CASE_PARAM(member_without_a_slot_is_refused_or_waits, policy_gen_params),
	KUNIT_CASE(eviction_does_not_let_a_sequence_exceed_the_bound),
	{},
};

FIXTURE_SUITE(sequence, cases);
