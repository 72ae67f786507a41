// SPDX-License-Identifier: GPL-2.0-only
/*
 * Parking. An accepted task that waits for an event keeps its slot, and stays on a
 * queue->parked list, where cancel and shutdown can claim it.
 *
 * The task's owner first arranges for kjob_unpark() to be called, and then calls kjob_park().
 * kjob_unpark() claims a parked task, so its caller becomes the owner. If it comes first, it
 * sets KJOB_RESUMED, and kjob_park() fails instead.
 *
 * An owner that holds a lock, or is completing another task, may not complete a task or do
 * unbounded work for it. It passes the task to pool->deferred_work.
 */
#include <linux/freezer.h>
#include <linux/sched/signal.h>

#include "deadlock.h"
#include "park.h"

#define KJOB_SIGNAL_POLL_INTERVAL (HZ / 10)

/* Jiffies. Limits how often a pool that repeatedly goes idle scans its parked tasks. */
#define KJOB_ORPHAN_SCAN_DELAY (HZ / 50)

/* Pass @job to pool->deferred_work, which aborts it if it has a stop request, or resumes it. */
void kjob_defer(struct kjob *job)
{
	struct kjob_pool *pool = kjob_get_pool(job);

	guard(raw_spinlock_irqsave)(&pool->lock);
	if (list_empty(&pool->deferred))
		queue_work(kjob_end_wq, &pool->deferred_work);
	kjob_link_tail(&job->node, &pool->deferred);
}

/* @job can be neither parked nor queued, because of a stop request or else a shutdown. */
static noinline void kjob_defer_drop(struct kjob *job)
{
	if (!kjob_get_stop_requests(job))
		kjob_update_traits(job, 0, KJOB_MUST_DROP);
	kjob_defer(job);
}

static bool kjob_is_resumed(struct kjob_wait *wait)
{
	return (atomic_read(&wait->suspended->state) & KJOB_RESUMED) ||
	       kjob_should_stop(wait->suspended);
}

static void kjob_search_suspended(struct kjob_search *search)
{
	guard(raw_spinlock_irqsave)(&kjob_search_lock);
	kjob_search_push(search, search->wait->suspended);
}

/* A task that runs in its submitter has no slot and cannot be parked, so the thread waits. */
static noinline void kjob_park_inline(struct kjob *job)
{
	bool interruptible = atomic_read(&job->state) & KJOB_INTERRUPTIBLE;
	struct kjob_wait wait = {
		.is_done = kjob_is_resumed,
		.search = kjob_search_suspended,
		.awaits_tasks = true,
		.is_retry = true,
		.suspended = job,
	};
	int err = kjob_wait_until(
		&wait, (interruptible ? TASK_INTERRUPTIBLE : TASK_KILLABLE) | TASK_FREEZABLE_UNSAFE,
		MAX_SCHEDULE_TIMEOUT);

	/* A pending signal that does not stop the job prevents an interruptible sleep, so poll. */
	while (err)
		err = kjob_wait_until(&wait, TASK_KILLABLE | TASK_FREEZABLE_UNSAFE,
				      KJOB_SIGNAL_POLL_INTERVAL);
	/* Another thread may dequeue the signal that ended the wait, so record it. */
	if (!(atomic_read(&job->state) & KJOB_RESUMED) &&
	    kjob_get_stop_requests(job) != KJOB_EXPIRED)
		kjob_request_stop(job, KJOB_STOP | KJOB_NO_START);
	kjob_clear_resumed(job);
}

/*
 * kjob_stop_and_claim() sets its request before it takes queue->lock. So in this function and
 * in __kjob_enqueue_task(), either the request is visible or that claim finds the task.
 */
static __always_inline bool __kjob_park(struct kjob *job)
{
	struct kjob_extension *extension = kjob_get_extension(job);
	enum kjob_task_traits traits = extension->flags;
	struct kjob_queue *queue = kjob_get_queue(job);
	struct kjob_pool *pool = queue->pool;
	bool is_aborted, is_resumed;
	int state;

	guard(preempt)();
	scoped_guard(raw_spinlock_irqsave, &queue->lock) {
		state = atomic_read(&job->state);
		is_resumed = state & KJOB_RESUMED;
		is_aborted = (state & KJOB_STOP_REQUESTS) ||
			     kjob_is_dropped(pool, is_resumed ? 0 : traits);
		if (likely(!is_aborted && !is_resumed)) {
			WRITE_ONCE(job->where, (unsigned long)queue | KJOB_PARKED);
			kjob_link_tail(&job->node, &kjob_get_parked_list(queue, job)->head);
			WRITE_ONCE(queue->nr_parked, queue->nr_parked + 1);
		} else if (!is_aborted) {
			kjob_clear_resumed(job);
			if (traits & KJOB_FLUSH_EXEMPT)
				kjob_set_flush_color(pool, job, extension->next_color);
		}
	}

	if (unlikely(is_aborted))
		kjob_defer_drop(job);
	else if (unlikely(traits & KJOB_FLUSH_EXEMPT))
		kjob_count_finished(pool, state, 1);
	else
		/* A pool that is shut down may have nothing else to run now. */
		kjob_check_drained(pool);
	return is_aborted || !is_resumed;
}

static __always_inline bool __kjob_enqueue_task(struct kjob *job)
{
	struct kjob_queue *queue = kjob_get_queue(job);
	struct kjob_lane *lane = NULL;

	guard(preempt)();
	scoped_guard(raw_spinlock_irqsave, &queue->lock)
		if (likely(!kjob_must_not_start(job) && !kjob_is_dropped(queue->pool, 0)))
			lane = kjob_queue_add(queue, job);
	if (likely(lane))
		kjob_notify_lane(queue->pool, lane);
	else
		kjob_defer_drop(job);
	return true;
}

/* A waiter needs @job, and must look at it again once it is parked or queued. */
static noinline bool kjob_release_needed(struct kjob *job, bool park)
{
	guard(raw_spinlock_irqsave)(&kjob_search_lock);
	kjob_search_revisit(job);
	return park ? __kjob_park(job) : __kjob_enqueue_task(job);
}

/*
 * Give up @job until kjob_unpark(). If it has a stop request, or a shutdown drops it,
 * pool->deferred_work completes it instead. Returns false if the caller still owns the task,
 * because it was resumed already, or is an inline run and has waited here.
 */
__flatten bool kjob_park(struct kjob *job)
{
	if (unlikely(kjob_is_inline(job))) {
		kjob_park_inline(job);
		return false;
	}
	return unlikely(kjob_is_needed(job)) ? kjob_release_needed(job, true) : __kjob_park(job);
}

/* Give up @job, which is ready. It may be aborted instead, as in kjob_park(). */
void kjob_enqueue_task(struct kjob *job)
{
	if (unlikely(kjob_is_needed(job)))
		kjob_release_needed(job, false);
	else
		__kjob_enqueue_task(job);
}

/* kjob_unpark() for a task that has an owner. The caller holds queue->lock. */
void kjob_set_resumed(struct kjob_queue *queue, struct kjob *job)
{
	struct kjob_exec *exec = kjob_get_inline_exec(queue, job);

	/* A flush that begins later must wait for the resulting run. */
	if (!(atomic_read(&job->state) & KJOB_RESUMED))
		kjob_get_extension(job)->next_color = kjob_get_flush_color(queue->pool);
	/* Orders the caller's stores before that run. Pairs with kjob_clear_resumed(). */
	atomic_fetch_or(KJOB_RESUMED, &job->state);
	if (exec)
		wake_up_process(exec->task);
}

/* Whether @job must go through its queue, for priority, fairness or order. */
bool kjob_must_queue(struct kjob_worker *worker, struct kjob *job)
{
	struct kjob_pool *pool = worker->exec.pool;

	return kjob_may_have_level(pool, KJOB_PRIO_HIGH) || kjob_pool_is_stopping(pool) ||
	       kjob_get_priority(job) == KJOB_PRIO_LOW ||
	       ((worker->local_budget <= 1 || READ_ONCE(pool->config.max_workers) == 1) &&
		kjob_has_work(pool));
}

/*
 * Shutdown, and deferred work. These functions may sleep.
 */

/* Complete a claimed job with -ESHUTDOWN. Returns true if it had never started. */
bool kjob_drop_job(struct kjob_pool *pool, struct kjob *job)
{
	bool started = kjob_get_traits(job) & KJOB_STARTED;

	kjob_abort_claimed(pool, job, KJOB_STATUS_DROPPED, true);
	cond_resched();
	return !started;
}

/* Returns the number of dropped tasks that had never started. */
unsigned int kjob_drop_parked(struct kjob_queue *queue, bool drop_on_shutdown)
{
	for (unsigned int dropped = 0;;) {
		struct kjob *job;

		scoped_guard(raw_spinlock_irqsave, &queue->lock) {
			job = list_first_entry_or_null(&queue->parked[drop_on_shutdown].head,
						       struct kjob, node);
			if (!job)
				return dropped;
			kjob_parked_del(queue, job);
		}
		dropped += kjob_drop_job(queue->pool, job);
	}
}

void kjob_request_orphan_scan(struct kjob_pool *pool)
{
	queue_delayed_work(kjob_end_wq, &pool->orphan_scan, KJOB_ORPHAN_SCAN_DELAY);
}

struct kjob_orphan_scan {
	struct kjob_queue *queue;
	struct list_head orphans;
	struct kjob *job;
	unsigned int index; /* of the next input of @job */
};

/* An orphan is a task that waits for an input that was rejected or never submitted. */
static enum kjob_walk_step kjob_claim_if_orphan(struct list_head *node, void *data)
{
	struct kjob *job = list_entry(node, struct kjob, node);
	struct kjob_orphan_scan *scan = data;
	enum kjob_edge edge;

	if (scan->job != job)
		scan->index = 0;
	scan->job = job;
	edge = job->class->check_input(job, &scan->index);
	if (edge == KJOB_EDGE_IDLE) {
		kjob_parked_del(scan->queue, job);
		kjob_link_tail(&job->node, &scan->orphans);
	} else if (edge == KJOB_EDGE_OWNED) {
		kjob_request_orphan_scan(scan->queue->pool);
	}
	return edge == KJOB_EDGE_NEXT ? KJOB_WALK_REPEAT : KJOB_WALK_NEXT;
}

static void kjob_drop_orphans(struct work_struct *work)
{
	struct kjob_pool *pool = container_of(work, struct kjob_pool, orphan_scan.work);
	struct kjob_orphan_scan scan = { .orphans = LIST_HEAD_INIT(scan.orphans) };
	struct kjob *job, *next;

	kjob_for_each_queue(scan.queue, pool)
		kjob_list_walk(&scan.queue->parked[false], NULL, &scan.queue->lock,
			       KJOB_WALK_REVERSE | KJOB_WALK_SLEEP, kjob_claim_if_orphan, &scan);
	list_for_each_entry_safe_reverse(job, next, &scan.orphans, node) kjob_drop_job(pool, job);
}

static struct kjob *kjob_take_deferred(struct kjob_pool *pool)
{
	struct kjob *job;

	guard(raw_spinlock_irqsave)(&pool->lock);
	job = list_first_entry_or_null(&pool->deferred, struct kjob, node);
	if (job)
		list_del(&job->node);
	return job;
}

static void kjob_run_deferred_work(struct work_struct *work)
{
	struct kjob_pool *pool = container_of(work, struct kjob_pool, deferred_work);
	struct kjob_queue *queue;
	struct kjob *job;

	if (!kjob_pool_is_running(pool))
		kjob_for_each_queue(queue, pool)
			kjob_drop_parked(queue, true);

	while ((job = kjob_take_deferred(pool))) {
		int state = atomic_read(&job->state);

		if (state & KJOB_STOP_REQUESTS)
			kjob_abort_claimed(pool, job, KJOB_STATUS_CANCELLED, true);
		else if (kjob_get_traits(job) & KJOB_MUST_DROP)
			kjob_drop_job(pool, job);
		else if (job->class->resume(job))
			kjob_count_finished(pool, state, 1);
		cond_resched();
	}
}

void kjob_park_init(struct kjob_pool *pool)
{
	INIT_LIST_HEAD(&pool->deferred);
	INIT_WORK(&pool->deferred_work, kjob_run_deferred_work);
	INIT_DELAYED_WORK(&pool->orphan_scan, kjob_drop_orphans);
}
