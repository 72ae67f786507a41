// SPDX-License-Identifier: GPL-2.0-only
/*
 * Waiting for a job's callback. The callback may free its job, so the job cannot record that it
 * is running. The thread that calls it stores the job's address in per-CPU data instead.
 */
#include <linux/swait.h>

#include "../poll.h"
#include "callback.h"

/* Roughly the cost of a sleep and a wakeup. */
#define KJOB_CALLBACK_POLL_NS (10 * NSEC_PER_USEC)

DEFINE_PER_CPU_ALIGNED(struct kjob_callbacks, kjob_callbacks);
atomic_t kjob_nr_callback_waiters __read_mostly;
/* Callbacks that found all of their CPU's records in use. Every waiter waits for these. */
atomic_t kjob_nr_unrecorded_callbacks;
static DECLARE_SWAIT_QUEUE_HEAD(kjob_callback_waiters);

/* kjob_begin_callback() while another callback is nested in, or was preempted on, this CPU. */
struct kjob **kjob_record_nested_callback(struct kjob *job)
{
	struct kjob_callbacks *callbacks = this_cpu_ptr(&kjob_callbacks);

	for (int i = 1; i < ARRAY_SIZE(callbacks->jobs); i++)
		if (!cmpxchg(&callbacks->jobs[i], NULL, job))
			return &callbacks->jobs[i];
	atomic_inc(&kjob_nr_unrecorded_callbacks);
	return NULL;
}

static bool kjob_is_in_callback(const struct kjob *job)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct kjob_callbacks *callbacks = per_cpu_ptr(&kjob_callbacks, cpu);

		for (int i = 0; i < ARRAY_SIZE(callbacks->jobs); i++)
			/* Orders later loads after the callback. Pairs with kjob_end_callback(). */
			if (smp_load_acquire(&callbacks->jobs[i]) == job)
				return true;
	}
	/* The same, for a callback with no record. */
	return atomic_read_acquire(&kjob_nr_unrecorded_callbacks);
}

/* swake_up_all() would enable interrupts. */
void kjob_wake_callback_waiters(void)
{
	for (int n = atomic_read(&kjob_nr_callback_waiters); n > 0; n--)
		swake_up_one(&kjob_callback_waiters);
}

/* Wait until no thread is in a callback of @job. */
void kjob_wait_for_callback(const struct kjob *job)
{
	if (!kjob_is_in_callback(job) ||
	    kjob_poll_until(!kjob_is_in_callback(job), KJOB_CALLBACK_POLL_NS))
		return;

	/* Orders the count before the loads of the records. Pairs with kjob_count_finished(). */
	atomic_inc_return(&kjob_nr_callback_waiters);
	swait_event_exclusive(kjob_callback_waiters, !kjob_is_in_callback(job));
	atomic_dec(&kjob_nr_callback_waiters);
}
