// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tracks a pool's workers through its worker_start and worker_exit hooks, to check their
 * number and that they sleep when idle.
 */
#include <linux/delay.h>
#include <linux/sched.h>

#include "torture.h"

static DEFINE_MUTEX(worker_threads_lock); /* protects each pool's @worker_threads */

int register_worker(void *data)
{
	struct torture_pool *tpool = data;
	u32 id;

	if (tpool->has_realtime_workers)
		sched_set_fifo_low(current);

	guard(mutex)(&worker_threads_lock);
	CHECK(!xa_alloc(&tpool->worker_threads, &id, current, xa_limit_31b, GFP_KERNEL));
	/* xa_alloc() returns the lowest free index, so at least @id other workers exist. */
	CHECK(id < READ_ONCE(tpool->worker_limit));
	return 0;
}

void unregister_worker(void *data)
{
	struct torture_pool *tpool = data;
	struct task_struct *worker;
	unsigned long id;

	guard(mutex)(&worker_threads_lock);
	xa_for_each(&tpool->worker_threads, id, worker)
		if (worker == current)
			xa_erase(&tpool->worker_threads, id);
}

/*
 * Returns whether every worker is in TASK_IDLE. @switch_count gets the sum of their voluntary
 * context switches.
 */
static bool are_workers_idle(struct torture_pool *tpool, unsigned long *switch_count)
{
	struct task_struct *worker;
	unsigned long id;

	*switch_count = 0;
	guard(mutex)(&worker_threads_lock);
	xa_for_each(&tpool->worker_threads, id, worker) {
		if ((READ_ONCE(worker->__state) & TASK_IDLE) != TASK_IDLE)
			return false;
		*switch_count += READ_ONCE(worker->nvcsw);
	}
	return true;
}

/*
 * Waits until no worker of an idle pool has run for @ms. The time that takes depends on how
 * the emulator schedules each CPU, so there is no timeout here: a pool whose workers keep
 * waking is reported as a stalled round.
 */
void wait_for_idle_workers(struct torture_pool *tpool, unsigned int ms)
{
	unsigned long before, after;

	for (;;) {
		bool was_idle = are_workers_idle(tpool, &before);

		msleep(was_idle ? ms : 1);
		if (was_idle && are_workers_idle(tpool, &after) && after == before)
			return;
	}
}
