/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The busy-poll loop that precedes a sleep.
 */
#ifndef KJOB_POLL_H
#define KJOB_POLL_H

#include <linux/cpumask.h>
#include <linux/sched.h>
#include <linux/sched/clock.h>
#include <linux/sched/stat.h>

/**
 * kjob_poll_until - busy-poll for a condition that another CPU makes true
 * @condition: an expression, which is evaluated at least once
 * @timeout_ns: the longest time to poll, on local_clock()
 *
 * Context: Process context.
 * Return: True once @condition is true. False after @timeout_ns, when another thread needs
 * this CPU, or at once if only one CPU is online.
 */
#define kjob_poll_until(condition, timeout_ns)                                                     \
	({                                                                                         \
		u64 __poll_end = 0;                                                                \
		bool __poll_done;                                                                  \
                                                                                                   \
		while (!(__poll_done = (condition)) && num_online_cpus() > 1 && !need_resched() && \
		       single_task_running()) {                                                    \
			if (!__poll_end)                                                           \
				__poll_end = local_clock() + (timeout_ns);                         \
			else if (local_clock() > __poll_end)                                       \
				break;                                                             \
			cpu_relax();                                                               \
		}                                                                                  \
		__poll_done;                                                                       \
	})

#endif /* KJOB_POLL_H */
