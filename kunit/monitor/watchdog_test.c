// SPDX-License-Identifier: GPL-2.0-only
/*
 * The watchdog, which reports a pool whose queued jobs make no progress.
 */
#include <linux/tracepoint.h>
#include <linux/workqueue.h>

#include "../helpers/test_task.h"

/* Longer than three scan intervals of the watchdog. */
#define SCAN_WAIT_MS 800

static void watchdog_reports_each_stall_once(struct kunit *test)
{
	struct kjob_pool *stalled_pool = POOL(test, .core_workers = 1, .stall_ms = 1);
	struct kjob_pool *busy_pool = POOL(test, .core_workers = 1, .stall_ms = 1);
	struct test_job *first = block_worker(test, stalled_pool);

	block_worker(test, busy_pool);
	submit_delayed_task(test, busy_pool, HOUR);
	submit_new_jobs(test, stalled_pool, BLOCK_INTERRUPTIBLE, 2);
	AWAIT_STAT(test, stalled_pool, stalls, 1);
	msleep(SCAN_WAIT_MS);
	EXPECT_STAT(test, stalled_pool, stalls, 1);
	EXPECT_STAT(test, busy_pool, stalls, 0);

	release_latch(first);
	AWAIT_STAT(test, stalled_pool, stalls, 2);
}

/* The task's submit fills the slot cache, so the two plain jobs take the fast path. */
static void watchdog_sees_jobs_behind_a_parked_task(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .stall_ms = 1);

	submit_delayed_task(test, pool, HOUR);
	submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	AWAIT_STAT(test, pool, stalls, 1);
}

struct scan_counter {
	struct tracepoint *work_tracepoint;
	atomic_t count;
};

static void on_work_start(void *data, struct work_struct *work)
{
	char name[sizeof("kjob_watchdog")];

	snprintf(name, sizeof(name), "%ps", work->func);
	if (!strcmp(name, "kjob_watchdog"))
		atomic_inc(&((struct scan_counter *)data)->count);
}

static void find_work_tracepoint(struct tracepoint *tracepoint, void *data)
{
	if (!strcmp(tracepoint->name, "workqueue_execute_start"))
		((struct scan_counter *)data)->work_tracepoint = tracepoint;
}

static void unregister_work_probe(void *data)
{
	tracepoint_probe_unregister(((struct scan_counter *)data)->work_tracepoint, on_work_start,
				    data);
	tracepoint_synchronize_unregister();
}

static bool is_scan_count_stable(struct scan_counter *scan_counter)
{
	int before = atomic_read(&scan_counter->count);

	msleep(SCAN_WAIT_MS);
	return atomic_read(&scan_counter->count) == before;
}

static void watchdog_stops_while_the_pool_is_idle(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .stall_ms = 1);
	struct scan_counter *scan_counter = NEW(test, struct scan_counter);

	for_each_kernel_tracepoint(find_work_tracepoint, scan_counter);
	KUNIT_ASSERT_NOT_NULL(test, scan_counter->work_tracepoint);
	KUNIT_ASSERT_EQ(test,
			tracepoint_probe_register(scan_counter->work_tracepoint, on_work_start,
						  scan_counter),
			0);
	fixture_defer(test, TEARDOWN_DESTROY, unregister_work_probe, scan_counter);

	submit_delayed_task(test, pool, HOUR);
	finish_jobs(test, submit_new_jobs(test, pool, BLOCK_NONE, 100), 100);
	AWAIT(test, atomic_read(&scan_counter->count));
	AWAIT(test, is_scan_count_stable(scan_counter));

	/* The earlier jobs left slots cached. These two submits must still restart the watchdog. */
	submit_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 2);
	AWAIT_STAT(test, pool, stalls, 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(watchdog_reports_each_stall_once),
	KUNIT_CASE(watchdog_sees_jobs_behind_a_parked_task),
	KUNIT_CASE(watchdog_stops_while_the_pool_is_idle),
	{},
};

FIXTURE_SUITE(watchdog, cases);
