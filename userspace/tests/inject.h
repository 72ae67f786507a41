/* SPDX-License-Identifier: MIT */
/*
 * Fault injection: slab and page allocations, and copies from and to userspace.
 */
#ifndef INJECT_H
#define INJECT_H

#include "fixture.h"

#define KTHREADD_PID 2

bool can_inject_faults(void);
/* Setup and teardown functions for a cmocka group. */
int enable_fault_injection(void **state);
int disable_fault_injection(void **state);

/*
 * Repeats its body. In iteration N, UNDER_FAULT() fails the Nth allocation or user copy that
 * @task makes. The loop ends when the call makes fewer than N. The call's later slab
 * allocations also fail, because kvmalloc() would otherwise always recover.
 */
#define for_each_fault(task) for (begin_sweep(task); advance_sweep();)
/* Returns the result of @call, which must be a success or an error that the fault causes. */
#define UNDER_FAULT(call) (arm_fault(), disarm_fault(call))
void begin_sweep(pid_t task);
bool advance_sweep(void);
void arm_fault(void);
int disarm_fault(int ret);

/* Fails every allocation of every kernel thread, including threads created later. */
void fail_kthread_allocations(void);
/* Fails the allocation with which the next new kernel thread's total would exceed @bytes. */
void fail_new_kthread_allocation(unsigned int bytes);
/* Undoes either of the two functions above. Returns whether a slab allocation failed. */
bool restore_kthread_allocations(void);

#endif /* INJECT_H */
