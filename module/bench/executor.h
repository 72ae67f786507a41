/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A common interface to kjob and the baseline executors.
 */
#ifndef _KJOB_BENCH_EXECUTOR_H
#define _KJOB_BENCH_EXECUTOR_H

#include <linux/semaphore.h>

#include "../test_compat.h"

struct bench_item;
struct bench_window;
struct kjob_pool;
struct kthread_worker;
struct workqueue_struct;

/**
 * struct bench_limits - an executor's limits; 0 selects the default
 * @capacity: a submitter blocks while @capacity jobs plus one per CPU are in flight
 * @max_workers: maximum number of jobs that run concurrently
 */
struct bench_limits {
	unsigned int capacity;
	unsigned int max_workers;
};

struct bench_executor {
	const struct bench_executor_type *type;
	struct kjob_pool *pool;
	struct workqueue_struct *workqueue;
	struct semaphore slots;
	struct kthread_worker **workers;
	unsigned int nr_workers;
};

/**
 * struct bench_executor_type - the operations of an executor in one mode of use
 * @name: name in the report
 * @create: initializes a zeroed executor
 * @destroy: undoes @create, even if @create failed
 * @prepare: initializes a job, outside the timed section
 * @submit: submits all jobs of a window, to avoid an indirect call per job
 * @submit_one: submits one job, from any context
 * @cancel: cancels a queued job, which is then counted as dropped
 * @wait: waits for one job. Optional
 * @flush: waits for all jobs
 */
struct bench_executor_type {
	const char *name;
	int (*create)(struct bench_executor *executor, const struct bench_limits *limits);
	void (*destroy)(struct bench_executor *executor);
	void (*prepare)(struct bench_item *item);
	int (*submit)(struct bench_window *window);
	int (*submit_one)(struct bench_item *item);
	bool (*cancel)(struct bench_item *item);
	int (*wait)(struct bench_item *item);
	void (*flush)(struct bench_executor *executor);
};

extern const struct bench_executor_type bench_kjob;
extern const struct bench_executor_type bench_kjob_callback;
extern const struct bench_executor_type bench_kjob_droppable;
extern const struct bench_executor_type bench_kjob_batch;
extern const struct bench_executor_type bench_kjob_batch_callback;
extern const struct bench_executor_type bench_kjob_exclusive;
extern const struct bench_executor_type bench_kjob_batch_exclusive;
extern const struct bench_executor_type bench_kjob_joined;
extern const struct bench_executor_type bench_kjob_awaited;
extern const struct bench_executor_type bench_percpu_wq;
extern const struct bench_executor_type bench_unbound_wq;
extern const struct bench_executor_type bench_percpu_wq_semaphore;
extern const struct bench_executor_type bench_unbound_wq_semaphore;
extern const struct bench_executor_type bench_kthread;
extern const struct bench_executor_type bench_kthread_round_robin;
extern const struct bench_executor_type bench_serial;

extern const struct bench_executor_type *const bench_kjob_only[];
extern const struct bench_executor_type *const bench_kjob_and_workqueues[];
extern const struct bench_executor_type *const bench_kjob_and_pinned[];

int bench_executor_create(struct bench_executor *executor, const struct bench_executor_type *type,
			  const struct bench_limits *limits);
void bench_executor_destroy(struct bench_executor *executor);

struct kthread_worker *bench_start_worker(unsigned int cpu);

#endif /* _KJOB_BENCH_EXECUTOR_H */
