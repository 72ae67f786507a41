/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * All differences between the kernels that kjob supports. The code is written for the newest
 * kernel, and this file supplies what older ones lack.
 *
 * Stable kernels backport features, so each is probed. For each test of HAVE_name below,
 * Kbuild defines that macro if the file in the adjacent comment contains the word "name", in
 * which an underscore also matches an opening parenthesis. Module.symvers lists the exported
 * symbols.
 *
 * test_compat.h has what only the tests and the benchmark need. The public headers and the
 * samples must include neither file.
 */
#ifndef KJOB_COMPAT_H
#define KJOB_COMPAT_H

#include <linux/cleanup.h>
#include <linux/cpu.h>
#include <linux/cpumask.h>
#include <linux/file.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/sched/isolation.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/stacktrace.h>
#include <linux/topology.h>
#include <linux/workqueue.h>

#ifndef HAVE_hrtimer_setup /* linux/hrtimer.h */
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef HAVE_hrtimer_setup_on_stack /* linux/hrtimer.h */
static inline void hrtimer_setup_on_stack(struct hrtimer *timer,
					  enum hrtimer_restart (*function)(struct hrtimer *),
					  clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init_on_stack(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef HAVE_task_is_runnable /* linux/sched.h */
static inline bool task_is_runnable(struct task_struct *task)
{
	return READ_ONCE(task->on_rq);
}
#endif

/* Newer kernels unpin a thread that was created for a node, whenever a CPU comes online. */
#ifdef HAVE_kthread_affine_preferred /* linux/kthread.h */
#define KJOB_NODE_THREADS_STAY_PINNED false
#else
#define KJOB_NODE_THREADS_STAY_PINNED true
#endif

/* On kernels that have both, cpusets may replace the mask of HK_TYPE_DOMAIN at any time. */
#ifndef HAVE_HK_TYPE_DOMAIN_BOOT /* linux/sched/isolation.h */
#define HK_TYPE_DOMAIN_BOOT HK_TYPE_DOMAIN
#endif

/* Without this export, CPUs that share a cache count as no nearer than the rest of the package. */
#ifndef HAVE_cpu_clustergroup_mask /* Module.symvers */
#ifdef CONFIG_X86
#undef topology_cluster_cpumask
#define topology_cluster_cpumask topology_sibling_cpumask
#endif
#endif

#ifdef HAVE_stack_trace_save_tsk /* Module.symvers */
#define KJOB_HAS_STACK_TRACES true
#else
#define KJOB_HAS_STACK_TRACES false
#define stack_trace_save_tsk(...) 0
#endif

#ifndef HAVE_DEFINE_FREE_fput /* linux/file.h */
DEFINE_FREE(fput, struct file *, IS_ERR_OR_NULL(_T) ? (void)0 : fput(_T))
#endif

#ifndef HAVE_DEFINE_FREE_kvfree /* linux/slab.h */
DEFINE_FREE(kvfree, void *, kvfree(IS_ERR(_T) ? NULL : _T))
#endif

#ifndef HAVE_DEFINE_LOCK_GUARD_0_cpus_read_lock /* linux/cpu*.h */
DEFINE_LOCK_GUARD_0(cpus_read_lock, cpus_read_lock(), cpus_read_unlock())
#endif

#endif /* KJOB_COMPAT_H */
