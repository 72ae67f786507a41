// SPDX-License-Identifier: GPL-2.0-only
/*
 * The pool-wide admission bound, and the calls that acquire several slots at once.
 */
#include "../helpers/test_thread.h"

struct pool_size {
	const char *name;
	unsigned int workers;
	unsigned int capacity;
	unsigned int slot_count;
};

static const struct pool_size pool_sizes[] = {
	{ "hand-off", 3, KJOB_HANDOFF, 3 },   { "one worker", 1, 5, 6 },
	{ "fewer slots than CPUs", 2, 1, 3 }, { "an odd number", 4, 97, 101 },
	{ "a long queue", 4, 1500, 1504 },
};

KUNIT_ARRAY_PARAM_DESC(pool_size, pool_sizes, name);

static struct kjob_pool *create_sized_pool(struct kunit *test)
{
	const struct pool_size *pool_size = test->param_value;

	return POOL(test, .core_workers = pool_size->workers, .capacity = pool_size->capacity);
}

static void expect_full(struct kunit *test, struct kjob_pool *pool)
{
	const struct pool_size *pool_size = test->param_value;
	struct test_job *extra = create_job(test, pool);

	KUNIT_EXPECT_EQ(test, step_submit(extra), -EAGAIN);
	AWAIT_STAT(test, pool, running, pool_size->workers);
	AWAIT_STAT(test, pool, queued, pool_size->slot_count - pool_size->workers);
	EXPECT_STAT(test, pool, free_places, 0);
	KUNIT_EXPECT_TRUE(test, has_no_calls(extra));
}

/* The second round must find the slots that the first round left cached on other CPUs. */
static void one_cpu_takes_every_slot(struct kunit *test)
{
	const struct pool_size *pool_size = test->param_value;
	struct kjob_pool *pool = create_sized_pool(test);

	for (int round = 0; round < 2; round++) {
		struct test_job *jobs;

		move_to_nth_cpu(test, round);
		jobs = submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, pool_size->slot_count);
		expect_full(test, pool);
		finish_jobs(test, jobs, pool_size->slot_count);
		EXPECT_STAT(test, pool, free_places, pool_size->slot_count);
	}
}

/* Submits the array elements after @control until one is rejected. Returns the number accepted. */
static long fill_from_cpu(struct test_job *control)
{
	long count = 0;

	set_cpus_allowed_ptr(current, cpumask_of(control->cpu));
	wait_for_completion(control->data);
	while (count < control->value && !step_submit(&control[count + 1]))
		count++;
	return count;
}

static void racing_cpus_share_the_slots_exactly(struct kunit *test)
{
	const struct pool_size *pool_size = test->param_value;
	struct kjob_pool *pool = create_sized_pool(test);
	struct test_job *start = create_job(test, pool);
	struct test_thread *threads[4];
	long accepted = 0;

	for (int i = 0; i < ARRAY_SIZE(threads); i++) {
		struct test_job *control =
			create_jobs(test, pool, BLOCK_INTERRUPTIBLE, pool_size->slot_count + 2);

		control->cpu = cpumask_local_spread(i, NUMA_NO_NODE);
		control->value = pool_size->slot_count + 1;
		control->data = &start->latch;
		threads[i] = spawn_thread(test, fill_from_cpu, control);
	}
	release_latch(start);
	for (int i = 0; i < ARRAY_SIZE(threads); i++)
		accepted += join_thread(test, threads[i]);
	KUNIT_EXPECT_EQ(test, accepted, pool_size->slot_count);
	expect_full(test, pool);
}

static long submit_and_wait_repeatedly(struct test_job *job)
{
	long err = 0;

	for (int i = 0; i < 200 && !err; i++)
		err = step_submit_and_wait(job);
	return err;
}

/* There are as many submitters as slots, each with one job, so every submit has a free slot. */
static void no_submit_is_rejected_while_a_slot_is_free(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 3, .capacity = 1);
	struct test_thread *threads[4];

	for (int i = 0; i < ARRAY_SIZE(threads); i++)
		threads[i] = spawn_thread(test, submit_and_wait_repeatedly, create_job(test, pool));
	for (int i = 0; i < ARRAY_SIZE(threads); i++)
		KUNIT_EXPECT_EQ(test, join_thread(test, threads[i]), 0);
}

static void full_pool_does_not_affect_another_pool(struct kunit *test)
{
	struct kjob_pool *full = POOL(test, .core_workers = 1, .capacity = 1);

	submit_new_jobs(test, full, BLOCK_INTERRUPTIBLE, 2);
	EXPECT_JOB_SUCCESS(test,
			   submit_new_job(test, POOL(test, .core_workers = 1, .capacity = 1)));
}

static void batch_stops_when_the_pool_is_full(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 68);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 72);
	struct kjob **kjobs = create_kjob_array(test, jobs, 72);

	KUNIT_EXPECT_EQ(test, kjob_submit_batch(pool, kjobs, 0), 0);
	KUNIT_ASSERT_EQ(test, kjob_submit_batch(pool, kjobs, 72), 70);
	KUNIT_EXPECT_EQ(test, kjob_submit_batch(pool, kjobs + 70, 2), -EAGAIN);
	finish_jobs(test, jobs, 70);
	KUNIT_EXPECT_TRUE(test, has_no_calls(&jobs[70]));

	KUNIT_ASSERT_EQ(test, kjob_submit_batch(pool, kjobs + 70, 2), 2);
	finish_jobs(test, jobs + 70, 2);
}

static void batch_stops_at_a_busy_job(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 8);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 5);
	struct kjob **kjobs = create_kjob_array(test, jobs, 5);

	kjobs[2] = kjobs[0];
	KUNIT_EXPECT_EQ(test, kjob_submit_batch(pool, kjobs, 5), 2);
	KUNIT_EXPECT_EQ(test, kjob_submit_batch(pool, kjobs + 2, 3), -EBUSY);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 8);
	finish_jobs(test, jobs, 2);
	KUNIT_EXPECT_TRUE(test, has_no_calls(&jobs[3]));
}

static void batch_applies_the_policy_to_each_job(struct kunit *test)
{
	enum kjob_policy policy = get_param_policy(test);
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 2, .policy = policy);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, 100);
	int accepted = kjob_submit_batch(pool, create_kjob_array(test, jobs, 100), 100);

	KUNIT_EXPECT_GE(test, accepted, policy == KJOB_ABORT ? 4 : 100);
	kjob_pool_flush(pool);
	for (int i = 0; i < 100; i++)
		KUNIT_EXPECT_EQ_MSG(test, get_end_count(&jobs[i]), i < accepted, "job %d", i);
}

static void release_reservation(void *reservation)
{
	kjob_unreserve(reservation);
}

static struct kjob_reservation *reserve_slots(struct kunit *test, struct kjob_pool *pool,
					      unsigned int slot_count)
{
	struct kjob_reservation *reservation = NEW(test, struct kjob_reservation);

	KUNIT_ASSERT_EQ(test, kjob_reserve(pool, reservation, slot_count), 0);
	fixture_defer(test, TEARDOWN_RELEASE, release_reservation, reservation);
	return reservation;
}

static void reservation_is_all_or_nothing(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2, .capacity = 4);
	struct kjob_reservation *reservation = reserve_slots(test, pool, 4);
	struct kjob_reservation refused;

	KUNIT_EXPECT_EQ(test, kjob_reserve(pool, &refused, 3), -EAGAIN);
	KUNIT_EXPECT_EQ(test, kjob_reserve(pool, &refused, UINT_MAX), -EAGAIN);
	EXPECT_STAT(test, pool, reserved, 4);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 2);
	kjob_unreserve(reservation);
	EXPECT_STAT(test, pool, reserved, 0);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 6);
}

static long step_submit_reserved(struct test_job *job)
{
	return kjob_submit_reserved(job->data, &job->job);
}

static void reserved_submit_succeeds_in_a_full_pool(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 2);
	struct kjob_reservation *reservation = reserve_slots(test, pool, 2);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_NONE, 3);
	struct test_job *blocker = block_worker(test, pool);

	jobs[1].data = reservation;
	KUNIT_EXPECT_EQ(test, step_submit(&jobs[0]), -EAGAIN);
	KUNIT_EXPECT_EQ(test, kjob_submit_reserved(reservation, &jobs[0].job), 0);
	KUNIT_EXPECT_EQ(test, kjob_submit_reserved(reservation, &jobs[0].job), -EBUSY);
	KUNIT_EXPECT_EQ(test, call_in_hardirq(step_submit_reserved, &jobs[1]), 0);
	KUNIT_EXPECT_EQ(test, kjob_submit_reserved(reservation, &jobs[2].job), -ENOSPC);
	finish_jobs(test, blocker, 1);
	finish_jobs(test, jobs, 2);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 3);
	KUNIT_EXPECT_EQ(test, step_submit_and_wait(&jobs[2]), 0);
}

static void reservation_survives_a_shrink(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 8);
	struct kjob_reservation *reservation = reserve_slots(test, pool, 9);
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 9);

	KUNIT_ASSERT_EQ(test, SET_CONFIG(pool, KJOB_SET_CAPACITY, .capacity = 1), 0);
	for (int i = 0; i < 9; i++)
		KUNIT_ASSERT_EQ(test, kjob_submit_reserved(reservation, &jobs[i].job), 0);
	finish_jobs(test, jobs, 9);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 2);
}

static void returned_reservation_wakes_a_submitter(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 1, .policy = KJOB_BLOCK);
	struct kjob_reservation *reservation = reserve_slots(test, pool, 2);
	struct test_thread *submitter =
		spawn_blocked_thread(test, step_submit_and_wait, create_job(test, pool));

	kjob_unreserve(reservation);
	KUNIT_EXPECT_EQ(test, join_thread(test, submitter), 0);
}

static void reservation_blocks_neither_flush_nor_shutdown(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob_reservation *reservation = reserve_slots(test, pool, 2);
	struct test_job *job = create_job(test, pool);
	struct kjob_reservation refused;

	join_thread(test, spawn_thread(test, step_flush, job));
	kjob_pool_shutdown(pool);
	KUNIT_EXPECT_EQ(test, kjob_pool_await(pool, TEST_TIMEOUT), 0);
	KUNIT_EXPECT_EQ(test, kjob_submit_reserved(reservation, &job->job), -ESHUTDOWN);
	KUNIT_EXPECT_EQ(test, kjob_reserve(pool, &refused, 1), -ESHUTDOWN);
	KUNIT_EXPECT_TRUE(test, has_no_calls(job));
}

/* A pool whose three slots are held by @running, @queued and @reservation. */
struct full_pool {
	struct kjob_pool *pool;
	struct test_job *running;
	struct test_job *queued;
	struct kjob_reservation reservation;
};

static void end_reservation(void *reservation)
{
	kjob_unreserve(reservation);
}

/* A pool records the first rejection, and the second takes a shorter path. */
static void assert_rejects_twice(struct kunit *test, struct kjob_pool *pool)
{
	struct test_job *job = create_job(test, pool);

	for (int i = 0; i < 2; i++)
		KUNIT_ASSERT_EQ(test, step_try_submit(job), -EAGAIN);
}

static struct full_pool *fill_pool(struct kunit *test, void (*init_running)(struct test_job *job))
{
	struct full_pool *full = NEW(test, struct full_pool);

	full->pool = POOL(test, .core_workers = 1, .max_workers = 1, .capacity = 2);
	full->running = create_jobs(test, full->pool, BLOCK_INTERRUPTIBLE, 1);
	if (init_running)
		init_running(full->running);
	SUBMIT(test, full->running);
	AWAIT(test, get_start_count(full->running));
	full->queued = submit_new_jobs(test, full->pool, BLOCK_INTERRUPTIBLE, 1);
	fixture_defer(test, TEARDOWN_RELEASE, end_reservation, &full->reservation);
	KUNIT_ASSERT_EQ(test, kjob_reserve(full->pool, &full->reservation, 1), 0);
	assert_rejects_twice(test, full->pool);
	return full;
}

static void init_without_callback(struct test_job *job)
{
	kjob_init(&job->job, test_job_run, NULL);
}

static void init_detached(struct test_job *job)
{
	kjob_init_detached(&job->job, test_job_run, NULL);
}

static void complete_running_job(struct kunit *test, struct full_pool *full)
{
	release_latch(full->running);
	KUNIT_ASSERT_EQ(test, kjob_wait_timeout(&full->running->job, TEST_TIMEOUT), 0);
}

static void start_queued_job(struct kunit *test, struct full_pool *full)
{
	release_latch(full->running);
	AWAIT(test, get_start_count(full->queued));
}

static void cancel_queued_job(struct kunit *test, struct full_pool *full)
{
	KUNIT_ASSERT_TRUE(test, kjob_cancel(&full->queued->job));
}

static void release_reserved_slot(struct kunit *test, struct full_pool *full)
{
	kjob_unreserve(&full->reservation);
}

static void raise_capacity(struct kunit *test, struct full_pool *full)
{
	KUNIT_ASSERT_EQ(test, SET_CONFIG(full->pool, KJOB_SET_CAPACITY, .capacity = 3), 0);
}

static void add_worker(struct kunit *test, struct full_pool *full)
{
	KUNIT_ASSERT_EQ(test,
			SET_CONFIG(full->pool, KJOB_SET_CORE_WORKERS | KJOB_SET_MAX_WORKERS,
				   .core_workers = 2, .max_workers = 2),
			0);
}

static const struct slot_gain {
	const char *name;
	void (*gain_slot)(struct kunit *test, struct full_pool *full);
	void (*init_running)(struct test_job *job);
} slot_gains[] = {
	{ "completion", complete_running_job },
	{ "completion without a callback", complete_running_job, init_without_callback },
	{ "completion of a detached job", start_queued_job, init_detached },
	{ "cancel", cancel_queued_job },
	{ "unreserve", release_reserved_slot },
	{ "capacity", raise_capacity },
	{ "workers", add_worker },
};

KUNIT_ARRAY_PARAM_DESC(slot_gain, slot_gains, name);

static void full_pool_accepts_one_job_after_gaining_a_slot(struct kunit *test)
{
	const struct slot_gain *gain = test->param_value;
	struct full_pool *full = fill_pool(test, gain->init_running);

	gain->gain_slot(test, full);
	submit_new_jobs(test, full->pool, BLOCK_INTERRUPTIBLE, 1);
	assert_rejects_twice(test, full->pool);
}

static void submit_from_callback(struct test_job *job)
{
	job->on_done = step_try_submit;
}

static void full_pool_accepts_a_job_from_a_callback(struct kunit *test)
{
	struct full_pool *full = fill_pool(test, submit_from_callback);

	full->running->target = create_job(test, full->pool);
	complete_running_job(test, full);
	KUNIT_EXPECT_EQ(test, full->running->done_result, 0);
	assert_rejects_twice(test, full->pool);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(one_cpu_takes_every_slot, pool_size_gen_params),
	KUNIT_CASE_PARAM(racing_cpus_share_the_slots_exactly, pool_size_gen_params),
	KUNIT_CASE(no_submit_is_rejected_while_a_slot_is_free),
	KUNIT_CASE(full_pool_does_not_affect_another_pool),
	KUNIT_CASE(batch_stops_when_the_pool_is_full),
	KUNIT_CASE(batch_stops_at_a_busy_job),
	KUNIT_CASE_PARAM(batch_applies_the_policy_to_each_job, policy_gen_params),
	KUNIT_CASE(reservation_is_all_or_nothing),
	KUNIT_CASE(reserved_submit_succeeds_in_a_full_pool),
	KUNIT_CASE(reservation_survives_a_shrink),
	KUNIT_CASE(returned_reservation_wakes_a_submitter),
	KUNIT_CASE(reservation_blocks_neither_flush_nor_shutdown),
	KUNIT_CASE_PARAM(full_pool_accepts_one_job_after_gaining_a_slot, slot_gain_gen_params),
	KUNIT_CASE(full_pool_accepts_a_job_from_a_callback),
	{},
};

FIXTURE_SUITE(admission, cases);
