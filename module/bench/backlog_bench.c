// SPDX-License-Identifier: GPL-2.0-only
/*
 * The overload and backlog benchmarks: the cost of submitting to a full executor, and of
 * operations on a long queue. In most cases the only worker is blocked on release_latch.
 */
#include "bench.h"

#define CAPACITY 64
/* A prime, so that stepping by it visits every job once. */
#define CANCEL_STRIDE 7919

static struct bench_window *blocker_window;
static struct bench_window *filler_window;
static DECLARE_COMPLETION(worker_blocked);
static DECLARE_COMPLETION(release_latch);

static void wait_on_latch(struct bench_item *item)
{
	complete(&worker_blocked);
	wait_for_completion(&release_latch);
}

static int block_worker(struct bench_window *window)
{
	static const struct bench_load load = { .nr_jobs = 1, .body = wait_on_latch };
	int err;

	blocker_window = bench_window_create(window->executor, &load, 0);
	if (!blocker_window)
		return -ENOMEM;
	reinit_completion(&release_latch);
	err = bench_window_submit(blocker_window);
	if (err)
		bench_window_finish(blocker_window);
	else
		wait_for_completion(&worker_blocked);
	return err;
}

static void release_worker(struct bench_window *window)
{
	complete_all(&release_latch);
	bench_window_finish(blocker_window);
}

static void drain_pool(struct bench_window *window)
{
	if (!window->executor->pool)
		return;
	release_worker(window);
	bench_window_finish(filler_window);
}

/* Blocks the only worker, and queues CAPACITY jobs. */
static int fill_pool(struct bench_window *window)
{
	static const struct bench_load load = { .nr_jobs = CAPACITY };
	const struct kjob_pool_config config = { .policy = window->load.policy };
	struct kjob_pool *pool = window->executor->pool;
	int err;

	if (!pool)
		return 0;
	filler_window = bench_window_create(window->executor, &load, 0);
	if (!filler_window)
		return -ENOMEM;
	err = kjob_pool_set(pool, &config, KJOB_SET_POLICY) ?: block_worker(window);
	if (err) {
		bench_window_finish(filler_window);
		return err;
	}
	/* The window's last CAPACITY jobs replace the fillers, and run in drain_pool(). */
	if (config.policy == KJOB_DISCARD_OLDEST) {
		filler_window->expected_drops = CAPACITY;
		window->expected_drops -= CAPACITY;
	}
	err = bench_window_submit(filler_window);
	if (err)
		drain_pool(window);
	return err;
}

static long run_empty_job(struct kjob *job)
{
	return 0;
}

static void record_result(struct kjob *job, long result)
{
	struct bench_item *item = container_of(job, struct bench_item, job);

	if (result)
		item->nr_drops++;
	else
		item->nr_runs++;
}

static int submit_to_full_pool(struct bench_window *window)
{
	struct bench_item *end = window->items + window->load.nr_jobs;
	struct kjob_pool *pool = window->executor->pool;

	if (window->load.policy != KJOB_CALLER_RUNS)
		window->expected_drops += window->load.nr_jobs;
	for (struct bench_item *item = window->items; item < end; item++) {
		kjob_init(&item->job, run_empty_job, record_result);
		if (kjob_submit(pool, &item->job))
			item->nr_drops++;
	}
	return 0;
}

static void run_empty_work(struct work_struct *work)
{
}

static int try_empty_semaphore(struct bench_window *window)
{
	struct bench_item *end = window->items + window->load.nr_jobs;
	struct semaphore slots;

	sema_init(&slots, 1);
	down(&slots);
	window->expected_drops += window->load.nr_jobs;
	for (struct bench_item *item = window->items; item < end; item++) {
		INIT_WORK(&item->work, run_empty_work);
		if (down_trylock(&slots))
			item->nr_drops++;
	}
	return 0;
}

static int overload_executor(struct bench_window *window)
{
	bench_window_begin_pass(window);
	return window->executor->pool ? submit_to_full_pool(window) : try_empty_semaphore(window);
}

static const struct bench_executor_type failed_trylock = { .name = "failed down_trylock" };
static const struct bench_executor_type *const full_executors[] = { &bench_kjob_droppable,
								    &failed_trylock, NULL };
static const struct bench_executor_type *const blocking_executors[] = { &bench_kjob_droppable,
									&bench_percpu_wq_semaphore,
									NULL };

#define FIXED_PASS_CASE(n, _name, _executors, ...)                                                \
	BENCH_TWO_SIZES(n, .name = _name, .executors = _executors, .measure = bench_measure_once, \
			__VA_ARGS__)
#define POLICY_CASE(_name, _policy)                                                            \
	FIXED_PASS_CASE(100000, _name, full_executors, .has_window_size = true,                \
			.limits = { .capacity = CAPACITY, .max_workers = 1 },                  \
			.load.policy = _policy, .setup = fill_pool, .pass = overload_executor, \
			.teardown = drain_pool)

const struct bench_case bench_overload_cases[] = {
	POLICY_CASE("abort", KJOB_ABORT),
	POLICY_CASE("discard", KJOB_DISCARD),
	POLICY_CASE("caller-runs", KJOB_CALLER_RUNS),
	POLICY_CASE("discard-oldest", KJOB_DISCARD_OLDEST),
	BENCH_TWO_SIZES(50000, .name = "block", .executors = blocking_executors,
			.has_window_size = true, .every_cpu = true, .limits.capacity = CAPACITY),
	{},
};

static int build_backlog(struct bench_window *window)
{
	int err = block_worker(window);

	if (err)
		return err;
	err = bench_window_submit(window);
	if (err)
		release_worker(window);
	return err;
}

static int cancel_each(struct bench_window *window, unsigned int step)
{
	unsigned int n = window->load.nr_jobs;

	window->expected_drops += n;
	for (unsigned int i = 0, index = 0; i < n; i++, index = (index + step) % n)
		if (!window->executor->type->cancel(&window->items[index]))
			return -ENOENT;
	return 0;
}

static int cancel_scattered(struct bench_window *window)
{
	return cancel_each(window, CANCEL_STRIDE);
}

/* Replaces the pool, which drop_all() shut down in the previous round. */
static int build_backlog_in_new_pool(struct bench_window *window)
{
	const struct bench_limits limits = { .capacity = window->load.nr_jobs, .max_workers = 1 };
	struct bench_executor *executor = window->executor;
	struct bench_executor new_executor;
	int err = bench_executor_create(&new_executor, executor->type, &limits);

	if (!err) {
		swap(executor->pool, new_executor.pool);
		err = build_backlog(window);
	}
	bench_executor_destroy(&new_executor);
	return err;
}

static int drop_all(struct bench_window *window)
{
	if (!window->executor->pool)
		return cancel_each(window, 1);
	window->expected_drops = window->load.nr_jobs;
	kjob_pool_shutdown_now(window->executor->pool);
	return bench_window_wait(window);
}

static int flush_all(struct bench_window *window)
{
	complete_all(&release_latch);
	window->executor->type->flush(window->executor);
	return atomic_read(&window->pending) ? -EIO : 0;
}

static int flush_each(struct bench_window *window)
{
	struct bench_executor *executor = window->executor;

	bench_window_begin_pass(window);
	for (unsigned int i = 0; i < window->load.nr_jobs; i++) {
		int err = executor->type->submit_one(&window->items[i]);

		if (err)
			return err;
		executor->type->flush(executor);
		if (!window->items[i].nr_runs)
			return -EIO;
	}
	return 0;
}

static int mix_priorities(struct bench_window *window)
{
	bench_window_set_priority(window, KJOB_PRIO_HIGH, 1, 3);
	bench_window_set_priority(window, KJOB_PRIO_LOW, 2, 3);
	return 0;
}

static const struct bench_executor_type *const queue_executors[] = { &bench_kjob_droppable,
								     &bench_percpu_wq,
								     &bench_kthread, NULL };

#define BLOCKED_WORKER_CASE(n, _name, _executors, _setup, _pass, ...)                         \
	FIXED_PASS_CASE(n, _name, _executors, .limits.max_workers = 1, .setup = _setup,       \
			.pass = _pass, .teardown = release_worker, .sets_up_each_pass = true, \
			__VA_ARGS__)

const struct bench_case bench_backlog_cases[] = {
	BLOCKED_WORKER_CASE(1000000, "cancel", queue_executors, build_backlog, cancel_scattered,
			    .has_window_size = true),
	BLOCKED_WORKER_CASE(100000, "shutdown-now", bench_kjob_and_pinned,
			    build_backlog_in_new_pool, drop_all),
	BLOCKED_WORKER_CASE(100000, "flush", bench_kjob_and_pinned, build_backlog, flush_all),
	FIXED_PASS_CASE(1000, "flush after each job", bench_kjob_and_workqueues,
			.pass = flush_each),
	FIXED_PASS_CASE(100000, "three priorities", queue_executors, .has_window_size = true,
			.setup = mix_priorities),
	{},
};
