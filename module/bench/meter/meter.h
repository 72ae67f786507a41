/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Event counters for a build with KJOB_METER=1. In other builds the calls are no-ops.
 */
#ifndef _KJOB_METER_H
#define _KJOB_METER_H

#include <linux/types.h>

/**
 * struct kjob_counts - event counts, summed over all CPUs
 * @shared_writes: writes to a cache line of which another CPU has a copy
 * @shared_reads: reads of a line that only other CPUs have
 * @locks: spinlock and mutex acquisitions
 * @wakeups: thread wakeups in the whole system
 * @steal_probes: times that a CPU switched to reading another CPU's queue or deque
 */
struct kjob_counts {
	u64 shared_writes;
	u64 shared_reads;
	u64 locks;
	u64 wakeups;
	u64 steal_probes;
};

#ifdef KJOB_METER
void kjob_meter_start(void);
void kjob_meter_stop(struct kjob_counts *counts);
#else
static inline void kjob_meter_start(void)
{
}

static inline void kjob_meter_stop(struct kjob_counts *counts)
{
}
#endif

#endif /* _KJOB_METER_H */
