// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waiting for a job or a pool, and the loop in which those waits, and joins, sleep.
 *
 * A job's waiters are hashed by the job's address, so a job contains no wait queue and a
 * waiter needs no pool. The kernel's hashed wait queues are unsuitable: their locks sleep on
 * PREEMPT_RT, and jobs complete in hard interrupts.
 */
#include <linux/export.h>
#include <linux/freezer.h>
#include <linux/hash.h>
#include <linux/sched/signal.h>

#include "deadlock.h"
#include "exec.h"
#include "park.h"
#include "wait.h"

#define KJOB_WAIT_BITS 8

struct kjob_waiter {
	struct hlist_node node;
	struct kjob *job;
	struct task_struct *task;
	long result; /* a copy, because the job may be reused at once */
	bool ended;
	/* Copies for the awaited run, because a callback may reinitialize the job. */
	int state;
	struct kjob_queue *queue;
	const struct kjob_class *class;
	struct kjob_wait wait;
};

static struct kjob_bucket {
	raw_spinlock_t lock; /* protects @waiters, and KJOB_WAITERS in their jobs */
	struct hlist_head waiters;
} ____cacheline_aligned_in_smp kjob_buckets[1 << KJOB_WAIT_BITS];

void kjob_wait_init(void)
{
	for (int i = 0; i < ARRAY_SIZE(kjob_buckets); i++)
		raw_spin_lock_init(&kjob_buckets[i].lock);
}

static struct kjob_bucket *kjob_get_wait_bucket(const struct kjob *job)
{
	return &kjob_buckets[hash_ptr(job, KJOB_WAIT_BITS)];
}

/* The slow path of kjob_try_set_idle(). bucket->lock excludes the waiters for the next run. */
bool kjob_set_idle_and_wake(struct kjob *job, unsigned int bits, unsigned int veto)
{
	struct kjob_bucket *bucket = kjob_get_wait_bucket(job);
	long result = job->result;
	struct kjob_waiter *waiter;
	struct hlist_node *next;
	int state;

	guard(irqsave)();
	for (;;) {
		state = atomic_read(&job->state);
		if (state & veto)
			return false;
		if (state & KJOB_SEARCHED) {
			kjob_search_remove(job);
			continue;
		}
		raw_spin_lock(&bucket->lock);
		if (atomic_try_cmpxchg(&job->state, &state, (state & KJOB_STICKY) | bits))
			break;
		raw_spin_unlock(&bucket->lock);
	}

	hlist_for_each_entry_safe(waiter, next, &bucket->waiters, node) {
		struct task_struct *task = waiter->task;

		if (waiter->job != job)
			continue;
		hlist_del(&waiter->node);
		waiter->result = result;
		/*
		 * Orders waiter->result before waiter->ended. Pairs with the acquire in
		 * kjob_waiter_is_done(). RCU keeps @task valid after the waiter returns.
		 */
		smp_store_release(&waiter->ended, true);
		wake_up_process(task);
	}
	raw_spin_unlock(&bucket->lock);
	return true;
}

/*
 * Waiting for a job
 */

static bool kjob_has_waiter(struct kjob_bucket *bucket, const struct kjob *job)
{
	struct kjob_waiter *waiter;

	hlist_for_each_entry(waiter, &bucket->waiters, node)
		if (waiter->job == job)
			return true;
	return false;
}

/*
 * Returns false if the job has completed meanwhile. KJOB_WAITERS in @waiter->state means that
 * an earlier wait for this run returned before the job completed.
 */
static bool kjob_add_waiter(struct kjob_waiter *waiter)
{
	struct kjob_bucket *bucket = kjob_get_wait_bucket(waiter->job);
	atomic_t *job_state = &waiter->job->state;
	/* Orders job->result after job->state. Pairs with kjob_set_idle(). */
	int state = atomic_read_acquire(job_state);

	if (!kjob_is_active(state))
		return false;

	guard(raw_spinlock_irqsave)(&bucket->lock);
	do {
		if (!kjob_is_active(state)) {
			/* The same, after a failed exchange. */
			smp_acquire__after_ctrl_dep();
			return false;
		}
	} while (!atomic_try_cmpxchg(job_state, &state, state | KJOB_WAITERS));

	/* With KJOB_WAITERS set, the job cannot become idle until bucket->lock is released. */
	waiter->state = state;
	waiter->queue = kjob_get_queue(waiter->job);
	waiter->class = state & (KJOB_IS_TASK | KJOB_FORKED) ? waiter->job->class : NULL;
	if ((state & KJOB_WAITERS) && kjob_has_waiter(bucket, waiter->job))
		waiter->state &= ~KJOB_WAITERS;
	hlist_add_head(&waiter->node, &bucket->waiters);
	return true;
}

/* Returns false if the job has completed meanwhile. */
static bool kjob_remove_waiter(struct kjob_waiter *waiter)
{
	guard(raw_spinlock_irqsave)(&kjob_get_wait_bucket(waiter->job)->lock);
	if (waiter->ended)
		return false;
	hlist_del(&waiter->node);
	return true;
}

/* Call @visit, with interrupts off, for each thread that waits for a job. */
void kjob_walk_waiters(void (*visit)(const struct task_struct *task, const struct kjob *job,
				     void *data),
		       void *data)
{
	struct kjob_waiter *waiter;

	for (int i = 0; i < ARRAY_SIZE(kjob_buckets); i++) {
		guard(raw_spinlock_irqsave)(&kjob_buckets[i].lock);
		hlist_for_each_entry(waiter, &kjob_buckets[i].waiters, node)
			visit(waiter->task, waiter->job, data);
	}
}

/* The workers of a stopping pool take no forks, so the waiter drops the fork that it awaits. */
static void kjob_drop_awaited_fork(struct kjob_waiter *waiter)
{
	guard(rcu)();
	if (!READ_ONCE(waiter->ended) && kjob_pool_is_stopping(waiter->queue->pool) &&
	    kjob_claim_job(waiter->queue, waiter->job, false))
		kjob_abort_claimed(waiter->queue->pool, waiter->job, KJOB_STATUS_DROPPED, false);
}

static bool kjob_waiter_is_done(struct kjob_wait *wait)
{
	struct kjob_waiter *waiter = container_of(wait, struct kjob_waiter, wait);

	if (waiter->state & KJOB_FORKED)
		kjob_drop_awaited_fork(waiter);
	/* Orders waiter->result after waiter->ended. Pairs with kjob_set_idle_and_wake(). */
	return smp_load_acquire(&waiter->ended);
}

static void kjob_search_awaited(struct kjob_search *search)
{
	struct kjob_waiter *waiter = container_of(search->wait, struct kjob_waiter, wait);

	if (READ_ONCE(waiter->ended))
		return;

	guard(raw_spinlock_irqsave)(&kjob_search_lock);
	if (waiter->state & KJOB_IS_TASK)
		kjob_search_push(search, waiter->job);
	else
		kjob_search_job(search, waiter->job, waiter->class);
}

static int kjob_block_waiter(struct kjob_waiter *waiter, unsigned int sleep_state, long timeout)
{
	int err;

	waiter->wait = (struct kjob_wait){
		.is_done = kjob_waiter_is_done,
		.search = kjob_search_awaited,
		.awaits_tasks = waiter->class,
		.is_retry = waiter->state & KJOB_WAITERS,
	};
	/* A search must not miss a job that its submitter is still putting in the ring. */
	if (kjob_get_current_exec()) {
		guard(rcu)();
		if (!READ_ONCE(waiter->ended))
			kjob_ring_wait_for_producer(
				&kjob_get_lane(waiter->queue, waiter->state)->ring);
	}
	err = kjob_wait_until(&waiter->wait, sleep_state, timeout);
	return err && kjob_remove_waiter(waiter) ? err : 0;
}

/* Tell lockdep that the caller depends on every lock that jobs of this lock class take. */
noinline void kjob_annotate_wait(struct kjob *job)
{
#ifdef CONFIG_LOCKDEP
	struct kjob_worker *worker = kjob_get_current_worker();
	/*
	 * Orders the loads of the map after job->done. Pairs with the smp_wmb() in
	 * __kjob_init().
	 */
	bool has_callback = smp_load_acquire(&job->done);
	int state = atomic_read_acquire(&job->state);
	struct lockdep_map map;

	lockdep_copy_map(&map, &job->lockdep_map);
	/*
	 * Orders the copy of the map before the second load of job->state, which checks that
	 * no callback can have rewritten the map. Pairs with kjob_set_idle().
	 */
	smp_rmb();
	if (has_callback && !kjob_is_active(state & atomic_read(&job->state)))
		return;
	/* Two jobs of one lock class are not a cycle, and a wait for the caller's own job fails. */
	if (worker && worker->lockdep_map.key == map.key)
		return;
	lock_map_acquire(&map);
	lock_map_release(&map);
#endif
}

static long kjob_wait_common(struct kjob *job, unsigned int sleep_state, long timeout)
{
	struct kjob_waiter waiter __uninitialized;
	bool has_callback = READ_ONCE(job->done);
	struct kjob_exec *exec;
	int state, err;

	might_sleep();
	/*
	 * Orders the loads of job->where and job->result after job->state. Pairs with
	 * kjob_set_active() and kjob_set_idle().
	 */
	state = atomic_read_acquire(&job->state);
	if (WARN_ON_ONCE(state & KJOB_EXCLUSIVE))
		return -EINVAL;
	waiter.queue = kjob_get_queue(job);

	if (kjob_is_active(state)) {
		exec = kjob_get_current_exec();
		if (exec && kjob_thread_executes(exec, job))
			return -EDEADLK;
		if (timeout <= 0)
			return -ETIMEDOUT;
	}

	waiter.job = job;
	waiter.task = current;
	waiter.ended = false;
	if (kjob_is_active(state) && kjob_add_waiter(&waiter)) {
		err = kjob_block_waiter(&waiter, sleep_state, timeout);
		if (err)
			return err;
	} else {
		waiter.result = READ_ONCE(job->result);
	}

	/* A job with no queue may have been reinitialized by a callback that is still running. */
	if (has_callback || !waiter.queue)
		kjob_wait_for_callback(job);
	return waiter.result;
}

/* Wait without the lockdep annotation, for a joiner that shares a lock class with its forks. */
long kjob_wait_unannotated(struct kjob *job, unsigned int sleep_state)
{
	return kjob_wait_common(job, sleep_state, MAX_SCHEDULE_TIMEOUT);
}

/**
 * kjob_wait - wait until a job has completed and its callback has returned
 * @job: the job, which must stay alive during the call
 *
 * A worker that waits counts as blocked. If its pool cannot grow, the worker itself runs @job
 * and the tasks that @job depends on. It runs a job of another pool only to break a deadlock.
 * If the stack depth or that pool's CPU mask prevents this, @job or the task it depends on
 * completes with -EDEADLK. For a detached job, the wait ends when the job starts.
 *
 * Context: Process context; may sleep.
 * Return: The job's result, -ENOENT if it was never accepted, or -EDEADLK if the caller is
 * inside @job.
 */
long kjob_wait(struct kjob *job)
{
	kjob_annotate_wait(job);
	return kjob_wait_unannotated(job, TASK_UNINTERRUPTIBLE);
}
EXPORT_SYMBOL_GPL(kjob_wait);

/**
 * kjob_wait_timeout - kjob_wait() with a timeout
 * @job: the job
 * @timeout: the longest wait, in jiffies
 *
 * The caller runs no job, so that it returns on time. The exception is a job that an earlier
 * wait has left pending, so that a polling loop cannot deadlock.
 *
 * Context: Process context; may sleep.
 * Return: As kjob_wait(), or -ETIMEDOUT, which leaves the job pending.
 */
long kjob_wait_timeout(struct kjob *job, long timeout)
{
	return kjob_wait_common(job, TASK_UNINTERRUPTIBLE, timeout);
}
EXPORT_SYMBOL_GPL(kjob_wait_timeout);

/**
 * kjob_wait_killable - kjob_wait() that a fatal signal interrupts
 * @job: the job
 *
 * Context: Process context; may sleep.
 * Return: As kjob_wait(), or -EINTR, which leaves the job pending.
 */
long kjob_wait_killable(struct kjob *job)
{
	kjob_annotate_wait(job);
	return kjob_wait_unannotated(job, TASK_KILLABLE);
}
EXPORT_SYMBOL_GPL(kjob_wait_killable);

/*
 * The wait loop
 *
 * A worker that waits counts as blocked, so that its pool grows. If the pool cannot grow, a
 * thread that waits inside a job helps: it runs the jobs that its wait needs. deadlock.c
 * selects them.
 */

/*
 * Jiffies until a thread creation counts as stalled. Reclaim may be waiting for the waiter's
 * job.
 */
#define KJOB_SPAWN_TIMEOUT HZ

/* Jiffies. The interval between a waiter's searches doubles from the minimum to the maximum. */
#define KJOB_MIN_SEARCH_INTERVAL 2L
#define KJOB_MAX_SEARCH_INTERVAL ((long)HZ)

/* Whether no worker is idle, and none can be added. */
bool kjob_is_saturated(const struct kjob_pool *pool)
{
	if (kjob_has_idle_worker(pool))
		return false;
	if (atomic_read(&pool->nr_starting))
		return time_after(jiffies, READ_ONCE(pool->spawn_began) + KJOB_SPAWN_TIMEOUT);
	return READ_ONCE(pool->nr_workers) >= READ_ONCE(pool->config.max_workers) ||
	       READ_ONCE(pool->spawn_failed);
}

static bool kjob_wake_helper(struct kjob_exec *exec, void *unused)
{
	struct kjob_worker *worker = container_of(exec, struct kjob_worker, exec);

	if (exec->is_worker && READ_ONCE(worker->helping)) {
		WRITE_ONCE(worker->helping, false);
		wake_up_process(exec->task);
	}
	return false;
}

/* A job is ready and no worker is available. Wake the waiting workers, which may need that job. */
void kjob_wake_helpers(struct kjob_pool *pool)
{
	if (READ_ONCE(pool->helpers_waiting) && kjob_is_saturated(pool) &&
	    xchg(&pool->helpers_waiting, false))
		kjob_visit_execs(pool, 0, kjob_wake_helper, NULL);
}

/* Request that kjob_wake_helpers() clear @worker->helping and wake @worker. */
static void kjob_request_wakeup(struct kjob_worker *worker)
{
	WRITE_ONCE(worker->helping, true);
	/*
	 * Orders the stores of worker->helping and pool->helpers_waiting before the loads of
	 * the queues. Pairs with the producer barrier; see wakeup.c.
	 */
	xchg(&worker->exec.pool->helpers_waiting, true);
}

/* Run or abort, according to @level, a job that the caller has claimed during @wait. */
static void kjob_handle_claimed_job(struct kjob_wait *wait, struct kjob *job,
				    enum kjob_help_level level)
{
	struct kjob_worker *worker = kjob_get_current_worker();

	if (worker) {
		WRITE_ONCE(worker->helping, false);
		WRITE_ONCE(worker->helped, worker->helped + 1);
	}

	if (level == KJOB_HELP_ABORT)
		kjob_abort_claimed(kjob_pool_of(job), job,
				   (struct kjob_status){ -EDEADLK, KJOB_FAILED }, true);
	else if (level == KJOB_HELP_LOCAL && wait->exec->is_worker && kjob_is_fork(job))
		job->class->run(wait->exec, job);
	else
		kjob_run_external(kjob_get_queue(job), job, 0);
	cond_resched_tasks_rcu_qs();
}

/* Whether @worker's pool has ready jobs that only its waiting workers might start. */
static bool kjob_has_starved_jobs(struct kjob_worker *worker)
{
	return worker && kjob_is_saturated(worker->exec.pool) && kjob_has_work(worker->exec.pool);
}

/* Whether a waiter whose pool has no starved jobs should call kjob_claim_needed_job(). */
static bool kjob_is_registration_due(const struct kjob_wait *wait, long interval)
{
	return wait->registered ? wait->starved || READ_ONCE(wait->kicked) :
				  interval > KJOB_MIN_SEARCH_INTERVAL;
}

/*
 * Sleep for up to @timeout jiffies, unless the wait is done or must search again. Returns the
 * remaining jiffies.
 */
static long kjob_sleep_once(struct kjob_wait *wait, unsigned int sleep_state, long timeout,
			    struct kjob_worker *helper)
{
	/* A long wait is normal here, so TASK_NOLOAD hides it from the hung-task detector. */
	set_current_state(sleep_state | (sleep_state & TASK_UNINTERRUPTIBLE ? TASK_NOLOAD : 0));
	if (!wait->is_done(wait) && !READ_ONCE(wait->kicked) &&
	    (!helper || READ_ONCE(helper->helping)))
		timeout = schedule_timeout(timeout);
	__set_current_state(TASK_RUNNING);
	return timeout;
}

static int kjob_check_wait(unsigned int sleep_state, long timeout)
{
	if (timeout <= 0)
		return -ETIMEDOUT;
	return signal_pending_state(sleep_state, current) ? -EINTR : 0;
}

/*
 * Wait, and run the jobs that the wait needs. Most waits are short, so a waiter takes
 * kjob_waits_mutex for a search only if its pool has starved jobs, or after its first
 * interval. Every deadlock includes a pool with starved jobs, so only the workers of such a
 * pool keep searching. They poll, because nothing wakes them when a job of another pool
 * completes.
 */
static int kjob_help_until(struct kjob_wait *wait, unsigned int sleep_state, long timeout)
{
	struct kjob_worker *worker = kjob_get_current_worker();
	long interval = KJOB_MIN_SEARCH_INTERVAL;
	bool is_blocking = false;
	int err = 0;

	while (!wait->is_done(wait) && !(err = kjob_check_wait(sleep_state, timeout))) {
		bool starved = kjob_has_starved_jobs(worker);
		bool needs_wakeup = worker && (wait->awaits_tasks || !starved);
		enum kjob_help_level level;
		struct kjob *job = NULL;
		long slice, remaining;

		if (needs_wakeup) {
			kjob_request_wakeup(worker);
			starved = kjob_has_starved_jobs(worker);
		}
		/* A freezing worker starts no job, and freezes in its sleep. */
		if (worker && freezing(current))
			WRITE_ONCE(wait->kicked, false);
		else if (starved || kjob_is_registration_due(wait, interval))
			job = kjob_claim_needed_job(wait, starved, &level);

		if (job) {
			if (is_blocking)
				kjob_block_end();
			is_blocking = false;
			kjob_handle_claimed_job(wait, job, level);
			interval = KJOB_MIN_SEARCH_INTERVAL;
			continue;
		}
		if (!is_blocking)
			kjob_block_begin();
		is_blocking = true;

		/* A pool with a starting worker becomes saturated at KJOB_SPAWN_TIMEOUT. */
		if (starved || !wait->registered)
			slice = min(interval, timeout);
		else
			slice = worker ? min((long)KJOB_SPAWN_TIMEOUT, timeout) : timeout;
		remaining = kjob_sleep_once(wait, sleep_state, slice, needs_wakeup ? worker : NULL);
		if (!remaining)
			interval = min(interval * 2, KJOB_MAX_SEARCH_INTERVAL);
		else if (wait->registered)
			/* If the next search is postponed, it must follow soon. */
			interval = KJOB_MIN_SEARCH_INTERVAL;
		if (timeout != MAX_SCHEDULE_TIMEOUT)
			timeout -= slice - remaining;
	}

	if (worker)
		WRITE_ONCE(worker->helping, false);
	kjob_unregister_wait(wait);
	if (is_blocking)
		kjob_block_end();
	return err;
}

/*
 * Wait for up to @timeout jiffies until @wait->is_done() is true. Returns 0, -ETIMEDOUT or
 * -EINTR.
 */
int kjob_wait_until(struct kjob_wait *wait, unsigned int sleep_state, long timeout)
{
	struct kjob_worker *worker = kjob_get_current_worker();
	int err = 0;

	/*
	 * The jobs that a worker waits for may freeze, so it must freeze too, even with locks
	 * held.
	 */
	if (worker)
		sleep_state |= TASK_FREEZABLE_UNSAFE;

	wait->exec = kjob_get_current_exec();
	if (wait->exec && (timeout == MAX_SCHEDULE_TIMEOUT || wait->is_retry)) {
		wait->worker_pool = worker ? worker->exec.pool : NULL;
		wait->can_run = kjob_can_run_inline();
		wait->min_level = KJOB_HELP_LOCAL;
		return kjob_help_until(wait, sleep_state, timeout);
	}

	kjob_block_begin();
	while (!wait->is_done(wait) && !(err = kjob_check_wait(sleep_state, timeout)))
		timeout = kjob_sleep_once(wait, sleep_state, timeout, NULL);
	kjob_block_end();
	return err;
}

/*
 * Waiting for a condition on a whole pool: a flush, or termination
 */

struct kjob_pool_waiter {
	struct kjob_wait wait;
	struct list_head node; /* on pool->waiters */
	struct task_struct *task;
	struct kjob_pool *pool;
	kjob_pool_predicate is_done;
	unsigned int argument;
};

/* Returns -EDEADLK if called from one of @pool's jobs. Annotates an unbounded wait for lockdep. */
int kjob_prepare_pool_wait(struct kjob_pool *pool, long timeout)
{
	might_sleep();
	if (kjob_is_called_from_pool(pool))
		return -EDEADLK;

	if (timeout == MAX_SCHEDULE_TIMEOUT) {
		lock_map_acquire(&pool->lockdep_map);
		lock_map_release(&pool->lockdep_map);
	}
	return 0;
}

static bool kjob_pool_waiter_is_done(struct kjob_wait *wait)
{
	struct kjob_pool_waiter *waiter = container_of(wait, struct kjob_pool_waiter, wait);

	return waiter->is_done(waiter->pool, waiter->argument);
}

static void kjob_search_awaited_pool(struct kjob_search *search)
{
	struct kjob_pool *pool = container_of(search->wait, struct kjob_pool_waiter, wait)->pool;

	/*
	 * A pool that is shut down accepts no newer jobs, so the wait then needs all of its
	 * jobs.
	 */
	kjob_search_pool(search, pool, kjob_pool_is_running(pool));
}

/* Sleep for up to @timeout jiffies until @is_done(@pool, @argument). Returns 0 or -ETIMEDOUT. */
int kjob_wait_for_pool(struct kjob_pool *pool, kjob_pool_predicate is_done, unsigned int argument,
		       long timeout)
{
	struct kjob_pool_waiter waiter = {
		.wait = {
			.is_done = kjob_pool_waiter_is_done,
			.search = kjob_search_awaited_pool,
			.awaits_tasks = true,
		},
		.task = current,
		.pool = pool,
		.is_done = is_done,
		.argument = argument,
	};
	int err;

	scoped_guard(raw_spinlock_irqsave, &pool->lock)
		list_add_tail(&waiter.node, &pool->waiters);
	err = kjob_wait_until(&waiter.wait, TASK_UNINTERRUPTIBLE, timeout);

	guard(raw_spinlock_irqsave)(&pool->lock);
	list_del(&waiter.node);
	return err;
}

void kjob_wake_pool_waiters(struct kjob_pool *pool)
{
	struct kjob_pool_waiter *waiter;

	lockdep_assert_held(&pool->lock);
	list_for_each_entry(waiter, &pool->waiters, node)
		wake_up_process(waiter->task);
}
