// SPDX-License-Identifier: MIT
/*
 * Submitting, collecting and cancelling.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#include "fixture.h"

#define THREAD_COUNT 4
#define JOBS_PER_THREAD 2000
#define BATCH_SIZE 20

static void submit_is_partial_at_the_limit(void **state)
{
	struct kjob_desc desc = make_job(POOL(.core_workers = 1), "nop", 0, 0), descs[5];

	for (size_t i = 0; i < ARRAY_SIZE(descs); i++, desc.id++)
		descs[i] = desc;
	assert_int_equal(kjob_set_limit(dev, 3), 0);
	assert_int_equal(kjob_submit(dev, descs, 5), 3);
	assert_int_equal(kjob_submit(dev, descs + 3, 2), -EBUSY);
	assert_completion(collect_job(), 0, KJOB_SUCCEEDED, 0);
	assert_int_equal(kjob_submit(dev, descs + 3, 2), 1);
	for (uint64_t id = 1; id <= 3; id++)
		assert_completion(collect_job(), id, KJOB_SUCCEEDED, 0);
	assert_int_equal(kjob_collect(dev, &(struct kjob_completion){}, 1, 1, KJOB_FOREVER), 0);
}

static void collect_times_out(void **state)
{
	uint64_t start_ns = get_time_ns();

	submit_job(make_job(POOL(), "sleep", 0, HOUR));
	assert_int_equal(kjob_collect(dev, &(struct kjob_completion){}, 1, 1, 50 * MS), 0);
	assert_true(get_time_ns() - start_ns >= 50 * MS);
}

static void cancel_ends_queued_and_running_jobs(void **state)
{
	uint64_t pool = POOL(.core_workers = 1);
	struct kjob_completion completion;

	block_workers(pool, 1, 1);
	submit_job(make_job(pool, "nop", 2, 0));
	/* Raising the limit moves the jobs to a larger table. */
	assert_int_equal(kjob_set_limit(dev, 100000), 0);
	assert_int_equal(kjob_cancel(dev, 2), 1);
	completion = collect_job();
	assert_completion(completion, 2, KJOB_CANCELLED, -ECANCELED);
	assert_int_equal(completion.worker, KJOB_WORKER_NONE);
	assert_int_equal(kjob_cancel(dev, 1), 1);
	assert_completion(collect_job(), 1, KJOB_INTERRUPTED, -EINTR);
}

static void a_stale_id_does_not_cancel_a_newer_job(void **state)
{
	uint64_t pool = POOL(.core_workers = 1);

	assert_completion(run_job(make_job(pool, "nop", 1, 0)), 1, KJOB_SUCCEEDED, 0);
	submit_job(make_job(pool, "sleep", 2, 50 * MS));
	assert_int_equal(kjob_cancel(dev, 1), -ENOENT);
	assert_int_equal(poll(&(struct pollfd){ .fd = dev, .events = POLLIN }, 1, 30000), 1);
	assert_int_equal(kjob_cancel(dev, 2), -ENOENT);
	assert_completion(collect_job(), 2, KJOB_SUCCEEDED, 0);
}

static void cancel_all_starts_no_queued_job(void **state)
{
	uint64_t pool = POOL(.core_workers = 2);

	block_workers(pool, 0, 2);
	submit_jobs(make_job(pool, "nop", 2, 0), 300);
	assert_int_equal(kjob_cancel_all(dev), 302);
	for (int i = 0; i < 302; i++) {
		struct kjob_completion completion = collect_job();

		assert_int_equal(completion.outcome,
				 completion.id < 2 ? KJOB_INTERRUPTED : KJOB_CANCELLED);
	}
	assert_int_equal(kjob_cancel_all(dev), 0);
}

static void priorities_order_queued_jobs(void **state)
{
	static const uint8_t priorities[] = { KJOB_PRIO_HIGH, KJOB_PRIO_NORMAL, KJOB_PRIO_LOW };
	uint64_t pool = POOL(.core_workers = 1);

	block_workers(pool, 9, 1);
	for (int i = 2; i >= 0; i--) {
		struct kjob_desc desc = make_job(pool, "nop", i, 0);

		desc.priority = priorities[i];
		submit_job(desc);
	}
	assert_int_equal(kjob_cancel(dev, 9), 1);
	assert_int_equal(collect_job().id, 9);
	for (int i = 0; i < 3; i++)
		assert_int_equal(collect_job().id, i);
}

static void poll_reports_each_edge(void **state)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	struct pollfd poll_fd = { .fd = dev, .events = POLLIN };
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	uint64_t pool = POOL();

	assert_int_equal(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, dev, &event), 0);
	for (int i = 0; i < 20; i++) {
		assert_int_equal(poll(&poll_fd, 1, 0), 0);
		submit_job(make_job(pool, "sleep", i, MS));
		assert_int_equal(epoll_wait(epoll_fd, &event, 1, 30000), 1);
		assert_int_equal(kjob_collect(dev, &(struct kjob_completion){}, 0, 1, 0), 1);
	}
	close(epoll_fd);
}

static void each_completion_gives_an_edge_while_others_are_uncollected(void **state)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	uint64_t pool = POOL();

	assert_int_equal(epoll_ctl(epoll_fd, EPOLL_CTL_ADD, dev, &event), 0);
	for (int i = 0; i < 6; i++) {
		submit_job(make_job(pool, "nop", i, 0));
		assert_int_equal(epoll_wait(epoll_fd, &event, 1, TEST_TIMEOUT_NS / MS), 1);
		if (i % 2)
			collect_job();
	}
	close(epoll_fd);
}

/* State shared with a test's other threads. */
static struct {
	pthread_t main_thread;
	uint64_t pool;
	struct kjob_desc desc;
	atomic_int completions[THREAD_COUNT * JOBS_PER_THREAD];
	atomic_int next_id;
} shared;

static void ignore_signal(int signal)
{
}

/* Waits until a submitter is blocked for a slot or runs a job inline. */
static void wait_for_blocked_submitter(void)
{
	struct kjob_pool_stats stats;

	while (!kjob_pool_get_stats(dev, shared.pool, &stats) && !stats.blocked_submitters &&
	       !stats.inline_runs)
		usleep(1000);
}

static void *signal_submitter(void *unused)
{
	wait_for_blocked_submitter();
	pthread_kill(shared.main_thread, SIGUSR1);
	return NULL;
}

/* Submits 100 sleep jobs to a small pool until a signal arrives. Returns how many were consumed. */
static uint32_t submit_until_signal(enum kjob_policy policy)
{
	struct kjob_desc descs[100];
	struct kjob_batch batch = { .jobs = (uintptr_t)descs, .nr_jobs = ARRAY_SIZE(descs) };
	pthread_t thread;

	sigaction(SIGUSR1,
		  &(struct sigaction){ .sa_handler = ignore_signal, .sa_flags = SA_RESTART }, NULL);
	shared.main_thread = pthread_self();
	shared.pool = POOL(.core_workers = 1, .capacity = 1, .policy = policy);
	for (size_t i = 0; i < ARRAY_SIZE(descs); i++)
		descs[i] = make_job(shared.pool, "sleep", i, HOUR);
	assert_int_equal(pthread_create(&thread, NULL, signal_submitter, NULL), 0);
	assert_int_equal(kjob_exchange(dev, &batch), -EINTR);
	pthread_join(thread, NULL);
	assert_int_equal(get_uncollected_count(), batch.submitted);
	return batch.submitted;
}

static void a_signal_interrupts_the_wait_for_a_slot(void **state)
{
	assert_int_equal(submit_until_signal(KJOB_BLOCK), 2);
	assert_int_equal(kjob_cancel_all(dev), 2);
}

static void a_signal_stops_an_inline_run(void **state)
{
	assert_int_equal(submit_until_signal(KJOB_CALLER_RUNS), 3);
	assert_completion(collect_job(), 2, KJOB_INTERRUPTED, -EINTR);
}

static void *cancel_all_jobs(void *unused)
{
	wait_for_blocked_submitter();
	kjob_cancel_all(dev);
	return NULL;
}

static void cancel_ends_a_job_that_waits_for_a_slot(void **state)
{
	struct kjob_completion completions[2];
	pthread_t thread;

	shared.pool = POOL(.core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_BLOCK);
	block_workers(shared.pool, 0, 1);
	assert_int_equal(pthread_create(&thread, NULL, cancel_all_jobs, NULL), 0);
	submit_job(make_job(shared.pool, "sleep", 1, HOUR));
	pthread_join(thread, NULL);
	assert_int_equal(kjob_collect(dev, completions, 2, 2, TEST_TIMEOUT_NS), 2);
	assert_completion(completions[completions[1].id == 1], 1, KJOB_CANCELLED, -ECANCELED);
}

/* Submits, cancels and collects through its own duplicate of the descriptor. */
static void *exchange_jobs(void *unused)
{
	struct kjob_completion completions[BATCH_SIZE];
	struct kjob_desc descs[BATCH_SIZE];
	int fd = dup(dev), count = 0;

	for (int submitted_count = 0; submitted_count < JOBS_PER_THREAD || count > 0;
	     submitted_count += BATCH_SIZE) {
		struct kjob_batch batch = {
			.jobs = (uintptr_t)descs,
			.nr_jobs = submitted_count < JOBS_PER_THREAD ? BATCH_SIZE : 0,
			.completions = (uintptr_t)completions,
			.max_completions = BATCH_SIZE,
			.min_completions = 1 + submitted_count / BATCH_SIZE % BATCH_SIZE,
		};

		for (uint32_t i = 0; i < batch.nr_jobs; i++) {
			descs[i] = shared.desc;
			descs[i].id = shared.next_id++;
		}
		count = kjob_exchange(fd, &batch);
		kjob_cancel(fd, shared.next_id - BATCH_SIZE / 2);
		for (int i = 0; i < count; i++)
			shared.completions[completions[i].id]++;
	}
	close(fd);
	return NULL;
}

static void threads_on_one_file_see_each_completion_once(void **state)
{
	pthread_t threads[THREAD_COUNT];

	shared.desc = make_job(POOL(.capacity = 16, .policy = KJOB_BLOCK), "nop", 0, 0);
	for (int i = 0; i < THREAD_COUNT; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, exchange_jobs, NULL), 0);
	for (int i = 0; i < THREAD_COUNT; i++)
		pthread_join(threads[i], NULL);
	for (size_t i = 0; i < ARRAY_SIZE(shared.completions); i++)
		assert_int_equal(shared.completions[i], 1);
}

static void submit_shared_job(void)
{
	submit_job(shared.desc);
}

static void a_child_shares_the_file_and_its_exit_cancels_nothing(void **state)
{
	shared.desc = make_job(POOL(), "sleep", 7, 200 * MS);
	run_in_child(submit_shared_job);
	assert_completion(collect_job(), 7, KJOB_SUCCEEDED, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(submit_is_partial_at_the_limit),
		DEVICE_TEST(collect_times_out),
		DEVICE_TEST(cancel_ends_queued_and_running_jobs),
		DEVICE_TEST(a_stale_id_does_not_cancel_a_newer_job),
		DEVICE_TEST(cancel_all_starts_no_queued_job),
		DEVICE_TEST(priorities_order_queued_jobs),
		DEVICE_TEST(poll_reports_each_edge),
		DEVICE_TEST(each_completion_gives_an_edge_while_others_are_uncollected),
		DEVICE_TEST(a_signal_interrupts_the_wait_for_a_slot),
		DEVICE_TEST(a_signal_stops_an_inline_run),
		DEVICE_TEST(cancel_ends_a_job_that_waits_for_a_slot),
		DEVICE_TEST(threads_on_one_file_see_each_completion_once),
		DEVICE_TEST(a_child_shares_the_file_and_its_exit_cancels_nothing),
	};

	return cmocka_run_group_tests_name("jobs", tests, NULL, NULL);
}
