/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Kbuild includes this header in each instrumented file. -fsanitize=thread reports plain
 * loads and stores to meter.c. These macros add accesses in assembly or out-of-line code.
 */
#ifndef _KJOB_METER_HOOKS_H
#define _KJOB_METER_HOOKS_H

#include <linux/instrumented.h>
#include <linux/percpu-defs.h>

/* Every atomic operation and bit operation calls one of these macros. */
#define instrument_atomic_read_write(address, ...) __builtin___tsan_write1((void *)(address))
#define instrument_atomic_write(address, ...) __builtin___tsan_write1((void *)(address))

#undef this_cpu_add
#define this_cpu_add(variable, value)                                      \
	do {                                                               \
		__auto_type __metered = &(variable);                       \
                                                                           \
		__builtin___tsan_write1((void *)(unsigned long)__metered); \
		__pcpu_size_call(this_cpu_add_, *__metered, value);        \
	} while (0)

#define _raw_spin_lock kjob_meter_spin_lock
#define _raw_spin_lock_irq kjob_meter_spin_lock_irq
#define _raw_spin_lock_irqsave kjob_meter_spin_lock_irqsave
#define _raw_spin_trylock kjob_meter_spin_trylock
#define mutex_lock kjob_meter_mutex_lock

#endif /* _KJOB_METER_HOOKS_H */
