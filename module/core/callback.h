/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The record of the callbacks that are running. See callback.c.
 */
#ifndef KJOB_CORE_CALLBACK_H
#define KJOB_CORE_CALLBACK_H

#include <linux/percpu.h>

#include "job.h"

/* The jobs whose callbacks began on one CPU and have not returned. Never dereferenced. */
struct kjob_callbacks {
	struct kjob *jobs[L1_CACHE_BYTES / sizeof(struct kjob *)];
};

DECLARE_PER_CPU_ALIGNED(struct kjob_callbacks, kjob_callbacks);
extern atomic_t kjob_nr_callback_waiters;
extern atomic_t kjob_nr_unrecorded_callbacks;

struct kjob **kjob_record_nested_callback(struct kjob *job);
void kjob_wake_callback_waiters(void);
void kjob_wait_for_callback(const struct kjob *job);

/* Call before @job becomes idle. Returns the record for kjob_end_callback(). */
static __always_inline struct kjob **kjob_begin_callback(struct kjob *job)
{
	struct kjob **record;

	/* An interrupt that takes the same record has released it before this continues. */
	guard(preempt)();
	record = this_cpu_ptr(&kjob_callbacks)->jobs;
	if (unlikely(READ_ONCE(*record)))
		return kjob_record_nested_callback(job);
	/* Orders the record's last user's callback before it. Pairs with kjob_is_in_callback(). */
	smp_store_release(record, job);
	return record;
}

/* The caller must then execute a full barrier and call kjob_maybe_wake_callback_waiters(). */
static __always_inline void kjob_end_callback(struct kjob **record)
{
	if (likely(record))
		/* Orders the callback's stores before this. Pairs with kjob_is_in_callback(). */
		smp_store_release(record, NULL);
	else
		atomic_dec_return(&kjob_nr_unrecorded_callbacks);
}

static __always_inline void kjob_maybe_wake_callback_waiters(void)
{
	if (unlikely(atomic_read(&kjob_nr_callback_waiters)))
		kjob_wake_callback_waiters();
}

#endif /* KJOB_CORE_CALLBACK_H */
