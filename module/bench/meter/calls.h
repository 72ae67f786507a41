/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Functions that instrumented code calls. The compiler or hooks.h inserts the calls.
 */
#ifndef _KJOB_METER_CALLS_H
#define _KJOB_METER_CALLS_H

#include <linux/mutex.h>
#include <linux/spinlock.h>

void __tsan_init(void);
void __tsan_read1(void *address);
void __tsan_read_range(void *address, unsigned long size);
void __tsan_write1(void *address);
void __tsan_write_range(void *address, unsigned long size);

void kjob_meter_spin_lock(raw_spinlock_t *lock);
void kjob_meter_spin_lock_irq(raw_spinlock_t *lock);
unsigned long kjob_meter_spin_lock_irqsave(raw_spinlock_t *lock);
int kjob_meter_spin_trylock(raw_spinlock_t *lock);
void kjob_meter_mutex_lock(struct mutex *lock);

#endif /* _KJOB_METER_CALLS_H */
