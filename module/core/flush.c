// SPDX-License-Identifier: GPL-2.0-only
/*
 * Flush: waiting for the jobs accepted so far.
 *
 * A job takes the current flush color, pool->epoch % KJOB_NR_COLORS, when it is accepted. Each
 * CPU counts the jobs of each color that have begun and finished, and a color has drained when
 * the two sums are equal. A flush advances the epoch and waits for the older colors to drain,
 * so later jobs cannot delay it. A new epoch may only reuse a color that has drained.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/export.h>

#include "admission.h"
#include "flush.h"
#include "wait.h"

bool kjob_is_color_drained(struct kjob_pool *pool, unsigned int epoch)
{
	unsigned int color = epoch % KJOB_NR_COLORS, cpu;
	unsigned long finished = 0;

	/*
	 * Orders the store of pool->epoch before the loads of cpu->finished. Pairs with the
	 * barrier in kjob_count_finished(): either the job is counted here, or its thread
	 * sees the new epoch and calls kjob_flush_notify().
	 */
	smp_mb();
	for_each_possible_cpu(cpu)
		finished += atomic_long_read(&per_cpu_ptr(pool->cpu, cpu)->finished[color]);
	/*
	 * Orders the loads of cpu->finished before those of cpu->begun and of the jobs'
	 * results. Pairs with the same barrier, so that each job counted as finished is also
	 * counted as begun.
	 */
	smp_mb();
	return finished == kjob_sum(&pool->cpu->begun[color]);
}

/* Count a KJOB_FLUSH_EXEMPT job as begun in @color. Its owner finishes the old color. */
void kjob_set_flush_color(struct kjob_pool *pool, struct kjob *job, unsigned int color)
{
	this_cpu_inc(pool->cpu->begun[color]);
	kjob_update_state(job, KJOB_COLOR, FIELD_PREP(KJOB_COLOR, color));
}

/* A job of @color, which is not current, has finished. Wake the flushers if it was the last. */
void kjob_flush_notify(struct kjob_pool *pool, unsigned int color)
{
	if (!kjob_is_color_drained(pool, color))
		return;

	guard(raw_spinlock_irqsave)(&pool->lock);
	kjob_wake_pool_waiters(pool);
}

/* Advance the epoch past @last, unless the next color is in use. Returns true if it is past. */
static bool kjob_advance_epoch(struct kjob_pool *pool, unsigned int last)
{
	guard(raw_spinlock_irqsave)(&pool->lock);
	if (pool->epoch == last && kjob_is_color_drained(pool, last + 1)) {
		WRITE_ONCE(pool->epoch, last + 1);
		/*
		 * The new epoch reuses a color, so a job of that color that is just finishing
		 * may see it as current and skip kjob_flush_notify(). Wake the flushers here
		 * instead.
		 */
		kjob_wake_pool_waiters(pool);
	}
	return pool->epoch != last;
}

/* Whether every job of epoch @last and before has finished. */
static bool kjob_is_flushed(struct kjob_pool *pool, unsigned int last)
{
	if (!kjob_advance_epoch(pool, last))
		return false;

	/* Check the oldest color first, because a repeating job moves to newer colors. */
	for (unsigned int epoch = last + 2 - KJOB_NR_COLORS; epoch != last + 1; epoch++) {
		/* A color that a later epoch has reused had drained by then. */
		if (!kjob_is_color_drained(pool, epoch) &&
		    READ_ONCE(pool->epoch) - epoch < KJOB_NR_COLORS)
			return false;
	}
	return true;
}

/**
 * kjob_pool_flush - wait for the jobs that a pool has accepted so far
 * @pool: the pool
 *
 * Context: Process context; may sleep.
 * Return: 0 once their functions and callbacks have returned, or -EDEADLK at once
 * if called from one of the pool's own jobs.
 */
int kjob_pool_flush(struct kjob_pool *pool)
{
	unsigned int last;
	int err = kjob_prepare_pool_wait(pool, MAX_SCHEDULE_TIMEOUT);

	if (err) {
		/* Log the error, because the caller may ignore the return value. */
		pr_err_ratelimited("%s: %ps flushes the pool from one of its jobs\n", pool->name,
				   __builtin_return_address(0));
		return err;
	}

	scoped_guard(raw_spinlock_irqsave, &pool->lock)
		last = pool->epoch;
	kjob_wait_for_pool(pool, kjob_is_flushed, last, MAX_SCHEDULE_TIMEOUT);
	/* The last job's thread may have yet to do this, and the caller may submit at once. */
	kjob_clear_full(pool);
	return 0;
}
EXPORT_SYMBOL_GPL(kjob_pool_flush);
