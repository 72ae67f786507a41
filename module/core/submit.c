// SPDX-License-Identifier: GPL-2.0-only
/*
 * The submit calls, and the rejection policies.
 *
 * A submit has four steps:
 *
 * 1. kjob_begin_submit() enters KJOB_SUBMITTING, which excludes other submitters.
 * 2. kjob_acquire_slot() takes a slot; see admission.c. If none is free, the pool's handler or
 *    policy decides what happens to the job.
 * 3. kjob_accept_and_enqueue() enters KJOB_ACTIVE and puts the job on this CPU's queue. A task
 *    goes to its launch method instead.
 * 4. kjob_notify_lane() wakes a worker if necessary; see wakeup.c.
 *
 * kjob_submit_fast() does all four for plain jobs and ready tasks, with one cmpxchg for both the
 * slots and the ring entries. Every other case takes kjob_submit_slow().
 */
#include <linux/export.h>
#include <linux/ktime.h>
#include <linux/sched.h>
#include <linux/sched/signal.h>

#include "admission.h"
#include "exec.h"
#include "park.h"
#include "submit.h"

/* Jobs per ring open. Bounds the time with preemption disabled, and the first job's latency. */
#define KJOB_SUBMIT_CHUNK 64U

/* Jobs between cond_resched() calls. Fewer would only switch to the woken worker and back. */
#define KJOB_RESCHED_INTERVAL 1024

static const struct kjob_submit_params kjob_default_submit_params = {
	.timeout = MAX_SCHEDULE_TIMEOUT
};

/* Enter KJOB_SUBMITTING. Returns 0 or -EBUSY. */
static __always_inline int kjob_begin_submit(struct kjob *job)
{
	while (!kjob_try_begin_submit(job, kjob_read_for_submit(job))) {
		/*
		 * Orders the caller's stores before the load of job->state. Pairs with the
		 * cmpxchg in kjob_set_idle(), so that if a detached job is still busy, its
		 * next run sees those stores.
		 */
		smp_mb();
		if (atomic_read(&job->state) & KJOB_BUSY)
			return -EBUSY;
	}
	return 0;
}

/*
 * Accept a job for which the caller has a slot, and enqueue or launch it. Returns -ESHUTDOWN if
 * pool->state is past @last_state, and the caller then still owns both the job and the slot.
 */
static int kjob_accept_and_enqueue(struct kjob_pool *pool, struct kjob *job,
				   enum kjob_pool_state last_state)
{
	struct kjob_queue *queue = kjob_get_local_queue(pool);
	struct kjob_lane *lane;

	/* kjob_park() and kjob_enqueue_task() check pool->state again, under queue->lock. */
	if (kjob_is_task(job)) {
		if (READ_ONCE(pool->state) > last_state)
			return -ESHUTDOWN;
		kjob_accept_job(queue, job, kjob_count_begun(pool, 1), true);
		job->class->launch(job);
		return 0;
	}

	guard(preempt)();
	scoped_guard(raw_spinlock_irqsave, &queue->lock) {
		if (READ_ONCE(pool->state) > last_state)
			return -ESHUTDOWN;
		kjob_accept_job(queue, job, kjob_count_begun(pool, 1), false);
		lane = kjob_queue_add(queue, job);
	}
	kjob_notify_lane(pool, lane);
	return 0;
}

static __always_inline int kjob_count_rejection(struct kjob_pool *pool, struct kjob *job, int err)
{
	if (trace_kjob_reject_enabled())
		kjob_trace_reject(pool, job, err);
	kjob_add_count(&pool->cpu->count.outcomes[KJOB_REJECTED], 1);
	return err;
}

/* Make a job that the caller was submitting idle again. Returns @err. */
static int kjob_reject_job(struct kjob_pool *pool, struct kjob *job, int err)
{
	if (err != -EINTR)
		kjob_count_rejection(pool, job, err);
	kjob_abort_submit(job);
	return err;
}

/*
 * Rejection policies, which apply when no slot is free
 */

static bool kjob_needs_slot(struct kjob *job)
{
	return kjob_is_task(job) && job->class->needs_slot(job);
}

/* Accept @job with @flags, and complete it at once. */
static void kjob_accept_and_abort(struct kjob_pool *pool, struct kjob *job, unsigned int flags,
				  struct kjob_status status)
{
	kjob_accept_job(kjob_get_local_queue(pool), job, flags, kjob_is_task(job));
	if (kjob_is_task(job))
		job->class->prepare(job);
	__kjob_abort_claimed(pool, job, flags & KJOB_NO_SLOT, status, true);
}

/*
 * Evict a job of @lane and accept @job. The victim's slot passes directly to @job, so that no
 * other submit can take it. Returns 0, -ENOENT if there is no victim, or -EAGAIN for a retry.
 */
static int kjob_try_replace(struct kjob_pool *pool, struct kjob_lane *lane, struct kjob *job)
{
	struct kjob_queue *queue = lane->queue;
	struct kjob_lane *target = NULL;
	bool has_backlog;
	struct kjob *victim;

	scoped_guard(preempt) {
		scoped_guard(raw_spinlock_irqsave, &queue->lock) {
			if (!kjob_pool_is_running(pool))
				return -ENOENT;
			victim = kjob_lane_evict(lane, READ_ONCE(pool->config.max_workers) == 1);
			if (IS_ERR_OR_NULL(victim))
				return victim ? -EAGAIN : -ENOENT;
			has_backlog = !list_empty(&lane->list.head);
			if (likely(!kjob_is_task(job) && queue == kjob_get_local_queue(pool))) {
				kjob_accept_job(queue, job, kjob_count_begun(pool, 1), false);
				target = kjob_queue_add(queue, job);
			}
		}
		/* A lane with a backlog has as many jobs as before, and never appeared empty. */
		if (target && (target != lane || !has_backlog))
			kjob_notify_lane(pool, target);
	}
	/* The submit cannot fail after an eviction, so it is ordered before a shutdown. */
	if (!target && kjob_accept_and_enqueue(pool, job, KJOB_POOL_SHUTDOWN))
		kjob_accept_and_abort(pool, job, kjob_count_begun(pool, 1), KJOB_STATUS_DROPPED);
	__kjob_abort_claimed(pool, victim, KJOB_NO_SLOT, KJOB_STATUS_DISCARDED, true);
	return 0;
}

/*
 * Replace the oldest job of the lowest priority with @job, or return false. The pool submits
 * only to queue 0, so a job on another queue predates this policy and is older.
 */
static noinline __flatten bool kjob_replace_oldest(struct kjob_pool *pool, struct kjob *job)
{
	static const u8 levels[] = { KJOB_PRIO_LOW, KJOB_PRIO_NORMAL, KJOB_PRIO_HIGH };

	for (int i = 0; i < ARRAY_SIZE(levels); i++) {
		unsigned int index = kjob_may_have_level(pool, levels[i]) ? pool->nr_queues : 0;

		while (index--) {
			struct kjob_lane *lane = &pool->queues[index]->lanes[levels[i]];
			int err = -ENOENT;

			while (test_bit(index, pool->nonempty[levels[i]]) &&
			       (err = kjob_try_replace(pool, lane, job)) == -EAGAIN)
				cond_resched();
			if (!err)
				return true;
		}
	}
	return false;
}

static int kjob_discard(struct kjob_pool *pool, struct kjob *job, bool oldest)
{
	unsigned int flags;

	if (kjob_needs_slot(job))
		return -EAGAIN;
	if (oldest && kjob_replace_oldest(pool, job))
		return 0;

	flags = kjob_count_begun(pool, 1);
	/*
	 * Orders cpu->begun before the load of pool->state, so that the pool cannot terminate
	 * during the callback. Pairs with the barrier in kjob_is_color_drained().
	 */
	smp_mb();
	if (unlikely(!kjob_pool_is_running(pool))) {
		kjob_count_finished(pool, flags, 1);
		return -ESHUTDOWN;
	}
	kjob_accept_and_abort(pool, job, flags | KJOB_NO_SLOT, KJOB_STATUS_DISCARDED);
	return 0;
}

static int kjob_run_in_caller(struct kjob_pool *pool, struct kjob *job, bool interruptible)
{
	if (kjob_is_stack_low())
		return -EAGAIN;
	/* Do not start a job for which kjob_should_stop() would already be true. */
	if (interruptible ? signal_pending(current) : fatal_signal_pending(current))
		return -EINTR;
	if (!kjob_run_external(kjob_get_local_queue(pool), job,
			       KJOB_NO_SLOT | KJOB_INLINE |
				       (interruptible ? KJOB_INTERRUPTIBLE : 0)))
		return -ESHUTDOWN;
	return 0;
}

/* The external exec keeps the pool from terminating while the caller sleeps. */
static noinline int kjob_block_submitter(struct kjob_pool *pool, struct kjob *job,
					 const struct kjob_submit_params *params)
{
	unsigned int sleep_state = params->interruptible ? TASK_INTERRUPTIBLE : TASK_KILLABLE;
	struct kjob_exec external __uninitialized;
	bool is_task = kjob_is_task(job);
	u64 start = ktime_get_ns();
	int err;

	kjob_enter_external(&external, kjob_get_local_queue(pool), NULL);
	kjob_update_state(job, KJOB_STATE, KJOB_BLOCKED);
	err = kjob_acquire_slot_blocking(pool, job, sleep_state, params->timeout);
	kjob_add_count(&pool->cpu->count.blocked_ns, ktime_get_ns() - start);
	if (err)
		kjob_reject_job(pool, job, err);
	else if (is_task)
		job->class->launch(job);
	kjob_exec_leave(&external);
	return err;
}

static bool kjob_caller_can_run(struct kjob *job)
{
	/* See kjob_can_run_inline(). kjob_run_in_caller() reports a low stack as an error. */
	if (current->bio_list || kjob_needs_slot(job))
		return false;
	return !kjob_is_task(job) || (job->class->is_ready && job->class->is_ready(job));
}

/*
 * KJOB_CALLER_RUNS and KJOB_BLOCK fall back to each other. The caller cannot run a job that is
 * not ready to start. A thread inside one of the pool's jobs must not block, because it might
 * be the only thread that can release a slot.
 */
static int kjob_apply_policy(struct kjob_pool *pool, struct kjob *job, enum kjob_policy policy,
			     const struct kjob_submit_params *params)
{
	int err = -EAGAIN;

	if (policy == KJOB_DISCARD || policy == KJOB_DISCARD_OLDEST) {
		err = kjob_discard(pool, job, policy == KJOB_DISCARD_OLDEST);
	} else if (policy != KJOB_ABORT) {
		bool can_run = kjob_caller_can_run(job);

		if ((policy == KJOB_BLOCK || !can_run) && !kjob_is_called_from_pool(pool))
			return kjob_block_submitter(pool, job, params);
		if (can_run)
			err = kjob_run_in_caller(pool, job, params->interruptible);
	}
	return err ? kjob_reject_job(pool, job, err) : 0;
}

/*
 * The submit calls
 */

static __always_inline enum kjob_policy kjob_get_policy(const struct kjob_pool *pool,
							const struct kjob_submit_params *params)
{
	return params->override_policy ? params->policy : READ_ONCE(pool->config.policy);
}

/* The caller is submitting @job, and found no slot. */
static noinline __flatten int kjob_submit_to_full(struct kjob_pool *pool, struct kjob *job,
						  const struct kjob_submit_params *params)
{
	typeof(pool->config.handler) handler = READ_ONCE(pool->config.handler);

	if (!handler || params->override_policy)
		return kjob_apply_policy(pool, job, kjob_get_policy(pool, params), params);
	kjob_abort_submit(job);
	return handler(pool, job, pool->config.data);
}

noinline __flatten int kjob_submit_slow(struct kjob_pool *pool, struct kjob *job,
					const struct kjob_submit_params *params)
{
	int err = kjob_begin_submit(job);

	if (err)
		return err;

	err = kjob_acquire_slot(pool, kjob_get_local_lane(pool, atomic_read(&job->state)));
	if (err == -EAGAIN)
		return kjob_submit_to_full(pool, job, params);
	if (likely(!err)) {
		err = kjob_accept_and_enqueue(pool, job, KJOB_POOL_RUNNING);
		if (likely(!err))
			return 0;
		kjob_release_slots(pool, 1);
	}
	return kjob_reject_job(pool, job, err);
}

static noinline int kjob_submit_many(struct kjob_pool *pool, struct kjob **jobs, unsigned int n,
				     const struct kjob_submit_params *params)
{
	unsigned int accepted = 0, resched_count = 0;

	n = min_t(unsigned int, n, INT_MAX);
	while (accepted < n) {
		struct kjob *job = jobs[accepted];
		unsigned int nr_submitted = kjob_submit_fast(
			pool, jobs + accepted, min(n - accepted, KJOB_SUBMIT_CHUNK), true, NULL);
		int err = 0;

		if (!nr_submitted)
			err = kjob_is_task(job) ? job->class->submit(pool, job, params) :
						  kjob_submit_slow(pool, job, params);
		if (err)
			return accepted ? accepted : err;
		accepted += nr_submitted ?: 1;
		if (accepted - resched_count >= KJOB_RESCHED_INTERVAL) {
			resched_count = accepted;
			cond_resched();
		}
	}
	return accepted;
}

static noinline int kjob_submit_as_batch(struct kjob_pool *pool, struct kjob *job,
					 const struct kjob_submit_params *params)
{
	return min(kjob_submit_many(pool, &job, 1, params), 0);
}

/* A separate function, so that neither it nor the fast path saves registers for the other. */
static noinline int kjob_submit_other(struct kjob_pool *pool, struct kjob *job,
				      const struct kjob_submit_params *params)
{
	int state = atomic_read(&job->state);

	if (!kjob_is_full(pool))
		return state & KJOB_IS_TASK ? job->class->submit(pool, job, params) :
					      kjob_submit_as_batch(pool, job, params);

	if (kjob_get_policy(pool, params) == KJOB_ABORT && !(state & KJOB_BUSY) &&
	    (params->override_policy || !READ_ONCE(pool->config.handler)))
		return kjob_count_rejection(pool, job, -EAGAIN);
	return kjob_begin_submit(job) ?: kjob_submit_to_full(pool, job, params);
}

static __always_inline int kjob_submit_one(struct kjob_pool *pool, struct kjob *job,
					   const struct kjob_submit_params *params)
{
	if (likely(!kjob_is_full(pool)) && likely(kjob_submit_fast(pool, &job, 1, false, NULL)))
		return 0;
	return kjob_submit_other(pool, job, params);
}

/**
 * kjob_submit - submit a job to a pool
 * @pool: the pool
 * @job: an initialized, idle job
 *
 * If no slot is free, the pool's policy or handler decides. An accepted job completes exactly
 * once, possibly before this returns; a discarded job counts as accepted. A rejected job is
 * unchanged.
 *
 * Context: Process context; may sleep.
 * Return: 0 if the job was accepted, -EAGAIN if no slot is free, -ESHUTDOWN if the pool is
 * shut down, -EBUSY if the job is still pending, or -EINTR if the caller was killed while it
 * waited for a slot.
 */
int kjob_submit(struct kjob_pool *pool, struct kjob *job)
{
	kjob_assert_sleepable(job);
	return kjob_submit_one(pool, job, &kjob_default_submit_params);
}
EXPORT_SYMBOL_GPL(kjob_submit);

/**
 * kjob_submit_timeout - kjob_submit() with a limit on the wait for a slot
 * @pool: the pool
 * @job: an initialized, idle job
 * @timeout: the longest sleep under %KJOB_BLOCK, in jiffies
 *
 * Context: Process context; may sleep.
 * Return: As kjob_submit(), or -ETIMEDOUT.
 */
int kjob_submit_timeout(struct kjob_pool *pool, struct kjob *job, long timeout)
{
	kjob_assert_sleepable(job);
	return kjob_submit_one(pool, job, &(struct kjob_submit_params){ .timeout = timeout });
}
EXPORT_SYMBOL_GPL(kjob_submit_timeout);

/**
 * kjob_submit_policy - kjob_submit() with a policy for this job alone
 * @pool: the pool
 * @job: an initialized, idle job
 * @policy: replaces the pool's policy and handler
 *
 * Context: Process context; may sleep.
 * Return: As kjob_submit(), or -EINVAL for an unknown policy.
 */
int kjob_submit_policy(struct kjob_pool *pool, struct kjob *job, enum kjob_policy policy)
{
	const struct kjob_submit_params params = {
		.override_policy = true,
		.policy = policy,
		.timeout = MAX_SCHEDULE_TIMEOUT,
	};

	kjob_assert_sleepable(job);
	return policy > KJOB_BLOCK ? -EINVAL : kjob_submit_one(pool, job, &params);
}
EXPORT_SYMBOL_GPL(kjob_submit_policy);

/**
 * kjob_try_submit - submit a job to a pool if a slot is free
 * @pool: the pool
 * @job: an initialized, idle job
 *
 * Context: Any context but NMI.
 * Return: 0, -EAGAIN whatever the pool's policy, -ESHUTDOWN or -EBUSY.
 */
int kjob_try_submit(struct kjob_pool *pool, struct kjob *job)
{
	static const struct kjob_submit_params params = { .override_policy = true,
							  .policy = KJOB_ABORT };

	return kjob_submit_one(pool, job, &params);
}
EXPORT_SYMBOL_GPL(kjob_try_submit);

/**
 * kjob_submit_batch - kjob_submit() for several jobs, at a lower cost per job
 * @pool: the pool
 * @jobs: the jobs, submitted in order up to the first that is rejected
 * @n: the number of @jobs
 *
 * Context: Process context; may sleep.
 * Return: The number of jobs accepted or, if none was, kjob_submit()'s error.
 */
int kjob_submit_batch(struct kjob_pool *pool, struct kjob **jobs, unsigned int n)
{
	if (n)
		kjob_assert_sleepable(jobs[0]);
	return kjob_submit_many(pool, jobs, n, &kjob_default_submit_params);
}
EXPORT_SYMBOL_GPL(kjob_submit_batch);

/**
 * kjob_submit_batch_interruptible - kjob_submit_batch() on behalf of userspace
 * @pool: the pool
 * @jobs: the jobs, submitted in order up to the first that is rejected
 * @n: the number of @jobs
 *
 * Any signal, not only a fatal one, ends the wait for a slot with -EINTR. A signal that has a
 * handler or is fatal makes kjob_should_stop() true for a job that runs in the caller.
 *
 * Context: Process context; may sleep.
 * Return: As kjob_submit_batch().
 */
int kjob_submit_batch_interruptible(struct kjob_pool *pool, struct kjob **jobs, unsigned int n)
{
	static const struct kjob_submit_params params = {
		.interruptible = true,
		.timeout = MAX_SCHEDULE_TIMEOUT,
	};

	if (n)
		kjob_assert_sleepable(jobs[0]);
	return kjob_submit_many(pool, jobs, n, &params);
}
EXPORT_SYMBOL_GPL(kjob_submit_batch_interruptible);

/*
 * Reservations
 */

/**
 * kjob_reserve - reserve slots for later submits
 * @pool: the pool
 * @reservation: filled in; on failure it holds no slot
 * @n: the number of slots: all are taken, or none
 *
 * A reservation does not delay the pool's termination, but it must be ended by
 * kjob_unreserve() before the pool is destroyed.
 *
 * Context: Any context but NMI.
 * Return: 0, -EAGAIN if fewer than @n slots are free, or -ESHUTDOWN.
 */
int kjob_reserve(struct kjob_pool *pool, struct kjob_reservation *reservation, unsigned int n)
{
	int err = kjob_acquire_slots(pool, n);

	reservation->pool = pool;
	atomic_set(&reservation->slots, err ? 0 : n);
	return err;
}
EXPORT_SYMBOL_GPL(kjob_reserve);

/*
 * Count @n reserved slots as used, so that the pool cannot terminate until they are released.
 * The full barrier orders the store of pool->reserved before the caller's load of pool->state,
 * and pairs with the barrier in kjob_begin_shutdown().
 */
static void kjob_consume_reservation(struct kjob_pool *pool, unsigned int n)
{
	atomic_sub_return(n, &pool->reserved);
}

/**
 * kjob_submit_reserved - submit a job into a reserved slot
 * @reservation: from kjob_reserve(); several threads may share it
 * @job: an initialized, idle job
 *
 * Context: Any context but NMI.
 * Return: 0, -ENOSPC if the reservation is used up, -ESHUTDOWN or -EBUSY. A
 * rejected submit uses no slot.
 */
int kjob_submit_reserved(struct kjob_reservation *reservation, struct kjob *job)
{
	struct kjob_pool *pool = reservation->pool;
	int err = kjob_begin_submit(job);

	if (err)
		return err;

	if (atomic_dec_if_positive(&reservation->slots) < 0) {
		kjob_abort_submit(job);
		return -ENOSPC;
	}

	kjob_consume_reservation(pool, 1);
	err = kjob_accept_and_enqueue(pool, job, KJOB_POOL_RUNNING);
	if (err) {
		kjob_reject_job(pool, job, err);
		atomic_inc(&pool->reserved);
		atomic_inc(&reservation->slots);
		kjob_check_drained(pool);
	}
	return err;
}
EXPORT_SYMBOL_GPL(kjob_submit_reserved);

/**
 * kjob_unreserve - release a reservation's unused slots
 * @reservation: from kjob_reserve()
 *
 * Context: Any context but NMI.
 */
void kjob_unreserve(struct kjob_reservation *reservation)
{
	unsigned int n = atomic_xchg(&reservation->slots, 0);

	if (!n)
		return;
	kjob_consume_reservation(reservation->pool, n);
	kjob_release_slots(reservation->pool, n);
}
EXPORT_SYMBOL_GPL(kjob_unreserve);
