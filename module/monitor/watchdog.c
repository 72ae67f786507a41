// SPDX-License-Identifier: GPL-2.0-only
/*
 * The watchdog reports a pool whose ready jobs do not start.
 *
 * It ticks only while the pool is in use: waking a worker, or a worker finding a job, arms it.
 * Each tick also restarts the sampling of latencies.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/moduleparam.h>

#include "../core/worker.h"
#include "inspect.h"
#include "latency.h"
#include "watchdog.h"

/* The tick interval, and so the maximum by which a job's age is underestimated. */
#define KJOB_TICK_MS 250

static unsigned int stall_ms = 30000;
module_param(stall_ms, uint, 0644);
MODULE_PARM_DESC(stall_ms, "Report a pool that starts no ready job for this many ms; 0 disables");

/* Freezable, so that pools that are frozen for system suspend are not reported as stalled. */
static struct workqueue_struct *kjob_watchdog_wq;

struct kjob_watchdog_scan {
	unsigned int progress;
	bool busy;
};

struct kjob_longest_running {
	struct kjob_job_info info;
	int worker;
};

static bool kjob_check_exec(struct kjob_exec *exec, void *data)
{
	struct kjob_watchdog_scan *scan = data;

	scan->progress += kjob_record_progress(exec);
	if (exec->is_worker)
		scan->progress += READ_ONCE(container_of(exec, struct kjob_worker, exec)->helped);
	scan->busy |= !!READ_ONCE(exec->job);
	return false;
}

static bool kjob_find_longest_running(struct kjob_exec *exec, void *data)
{
	struct kjob_longest_running *longest = data;
	struct kjob_job_info info;

	if (exec->is_worker && kjob_get_exec_job_info(exec, &info) &&
	    (longest->worker < 0 || info.age > longest->info.age)) {
		longest->info = info;
		longest->worker = container_of(exec, struct kjob_worker, exec)->tag.id;
	}
	return false;
}

static void kjob_report_stall(struct kjob_pool *pool, u64 stalled_ms)
{
	struct kjob_longest_running longest = { .worker = -1 };

	kjob_visit_execs(pool, KJOB_WALK_SLEEP, kjob_find_longest_running, &longest);
	if (longest.worker < 0)
		pr_warn("%s: no ready job has started for %llu ms, and no worker is running one\n",
			pool->name, stalled_ms);
	else
		pr_warn("%s: no ready job has started for %llu ms; job %s has held worker %d for %u ms\n",
			pool->name, stalled_ms, kjob_get_job_info_name(&longest.info),
			longest.worker, jiffies_to_msecs(longest.info.age));
}

static void kjob_check_progress(struct kjob_pool *pool, unsigned int progress, bool queued)
{
	unsigned int limit_ms = pool->config.stall_ms ?: READ_ONCE(stall_ms);
	struct kjob_watchdog *watchdog = &pool->watchdog;

	if (!queued || !watchdog->queued || progress != watchdog->progress) {
		watchdog->stalled_ms = 0;
		watchdog->reported = false;
	} else {
		watchdog->stalled_ms += KJOB_TICK_MS;
	}
	watchdog->progress = progress;
	watchdog->queued = queued;

	if (limit_ms && watchdog->stalled_ms >= limit_ms && !watchdog->reported) {
		watchdog->reported = true;
		kjob_report_stall(pool, watchdog->stalled_ms);
		WRITE_ONCE(watchdog->stalls, watchdog->stalls + 1);
	}
}

static void kjob_watchdog_tick(struct work_struct *work)
{
	struct kjob_pool *pool = container_of(work, struct kjob_pool, watchdog.tick.work);
	struct kjob_watchdog_scan scan = { .busy = kjob_sample_restart(pool) };
	/* Not kjob_has_work(): a worker that runs its own forks does not change the progress. */
	bool queued = kjob_has_queued(pool);

	kjob_visit_execs(pool, KJOB_WALK_SLEEP, kjob_check_exec, &scan);
	kjob_check_progress(pool, scan.progress, queued);
	if (scan.busy || queued || atomic_read(&pool->nr_runnable))
		kjob_watchdog_arm(pool);
	else
		kjob_reset_sample_weights(pool);
}

/* Any context but NMI. */
void kjob_watchdog_arm(struct kjob_pool *pool)
{
	if (!delayed_work_pending(&pool->watchdog.tick))
		queue_delayed_work(kjob_watchdog_wq, &pool->watchdog.tick,
				   msecs_to_jiffies(KJOB_TICK_MS));
}

void kjob_watchdog_init(struct kjob_pool *pool)
{
	INIT_DELAYED_WORK(&pool->watchdog.tick, kjob_watchdog_tick);
}

int kjob_watchdogs_init(void)
{
	kjob_watchdog_wq = alloc_workqueue("kjob_watchdog", WQ_UNBOUND | WQ_FREEZABLE, 0);
	return kjob_watchdog_wq ? 0 : -ENOMEM;
}

void kjob_watchdogs_exit(void)
{
	destroy_workqueue(kjob_watchdog_wq);
}
