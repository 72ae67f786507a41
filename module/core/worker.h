/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Workers. Each is starting, runnable, blocked (inside a job) or idle.
 */
#ifndef KJOB_CORE_WORKER_H
#define KJOB_CORE_WORKER_H

#include <linux/preempt.h>
#include <linux/sched.h>

#include "deque.h"
#include "exec.h"
#include "wakeup.h"

/*
 * After this many jobs, a worker starts one search at another queue, so that a stream of local
 * jobs cannot starve a queue whose own worker is busy. Prime, to avoid synchronizing with a
 * periodic load.
 */
#define KJOB_LOCAL_BUDGET 61

/* Only the worker's own thread writes the fields that have no tag. See pool.h for the tags. */
struct kjob_worker {
	struct __kjob_worker_tag tag; /* I: first, so that a NULL tag is a NULL worker */
	struct kjob_exec exec;
	struct kjob *next; /* from the last kjob_hand_off() */
	bool accepts_hand_off; /* it is running a class job, and has had none */
	struct kjob_queue *home; /* the queue of the CPU on which it last searched */
	struct kjob_lane *lane; /* of @home, at the level of the job that it last found */
	unsigned int slowpath_mask; /* the pool->slowpath_flags that end its use of @lane */
	unsigned int local_budget; /* jobs until a search starts at another queue */
	unsigned int next_queue; /* selects that queue, round-robin */
	unsigned int helped; /* jobs run while waiting, for the watchdog */
	unsigned int managed_block_depth; /* depth of kjob_block_begin() */
	bool asleep; /* sleeping in a job, outside a managed block */
	int reconfigured; /* A: the pool's limits have changed */
	bool helping; /* A: in a wait; kjob_wake_helpers() must wake it */
	bool must_exit; /* A: set by kjob_reap_worker() */
	bool keepalive_running; /* it has run no job since @idle_since */
	unsigned long idle_since; /* jiffies */
	bool spin; /* its last idle period was short */
	bool steals_too_short; /* see kjob_update_steal_cost() */
	unsigned int nr_steals; /* weighted, since @steals_too_short was last computed */
	u64 steal_ns; /* time spent running jobs in the same period */
	bool starting; /* counted in pool->nr_starting */
	struct kjob_queue *wake_queue; /* A: the queue for which it was woken */
	struct task_struct *task; /* M: set once, and NULL while it starts */
	const struct cpumask *affinity; /* M: the mask to which it was last bound */
	struct preempt_notifier notifier;
	struct list_head node; /* P: on pool->retired */
	struct completion started;
	struct completion bound;
	struct completion exited;
	int start_error;
	struct rcu_head rcu;
	struct kjob_deque deque ____cacheline_aligned_in_smp;
#ifdef CONFIG_LOCKDEP
	struct lockdep_map lockdep_map; /* a copy of the running job's map */
#endif
};

int kjob_worker_main(void *data);

static __always_inline struct kjob_worker *kjob_get_current_worker(void)
{
	static_assert(!offsetof(struct kjob_worker, tag));
	return container_of(__kjob_current_tag(), struct kjob_worker, tag);
}

static __always_inline void kjob_trace_worker(const struct kjob_worker *worker,
					      enum kjob_worker_change change)
{
	trace_kjob_worker(worker->exec.pool, worker->tag.id, change);
}

#endif /* KJOB_CORE_WORKER_H */
