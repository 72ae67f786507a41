/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A window is a set of jobs that one thread submits and then waits for. Every
 * executor runs and counts them through the same two functions.
 */
#ifndef _KJOB_BENCH_WINDOW_H
#define _KJOB_BENCH_WINDOW_H

#include <linux/atomic.h>
#include <linux/cache.h>
#include <linux/completion.h>
#include <linux/kjob.h>
#include <linux/kthread.h>
#include <linux/workqueue.h>

#define BENCH_WINDOW_SIZE 256

struct bench_executor;

struct bench_item {
	union {
		struct kjob job;
		struct work_struct work;
		struct kthread_work kthread_work;
	};
	struct bench_window *window;
	unsigned long nr_runs;
	unsigned long nr_drops;
	u64 result;
} ____cacheline_aligned;

/**
 * struct bench_load - the jobs of a window
 * @nr_jobs: number of jobs
 * @body: function that each job calls, or NULL for empty jobs
 * @body_ns: time parameter of the workload; for bench_compute(), the duration of @body
 * @policy: the pool's policy, in the cases that submit to a full pool
 */
struct bench_load {
	unsigned int nr_jobs;
	void (*body)(struct bench_item *item);
	unsigned int body_ns;
	enum kjob_policy policy;
};

/**
 * struct bench_window - one submitter's jobs
 * @executor: the executor that runs the jobs
 * @load: number of jobs and their body
 * @submitter_index: index of the submitting CPU among the online CPUs
 * @jobs: pointer to each item's job, for kjob_submit_batch()
 * @nr_passes: number of times that the window has been submitted
 * @expected_drops: number of jobs expected to complete without running
 * @latencies: output array, for a pass that measures latency
 * @pending: number of jobs in this pass that bench_item_count() has not yet counted
 * @done: completed when @pending reaches zero
 * @items: the jobs
 */
struct bench_window {
	struct bench_executor *executor;
	struct bench_load load;
	unsigned int submitter_index;
	struct kjob **jobs;
	unsigned long nr_passes;
	unsigned long expected_drops;
	u64 *latencies;
	atomic_t pending ____cacheline_aligned;
	struct completion done;
	struct bench_item items[];
};

static __always_inline void bench_item_run(struct bench_item *item)
{
	if (item->window->load.body)
		item->window->load.body(item);
	item->nr_runs++;
}

/* The submitter may reuse @item as soon as this decrements window->pending. */
static __always_inline void bench_item_count(struct bench_item *item)
{
	struct bench_window *window = item->window;

	if (atomic_dec_and_test(&window->pending))
		complete(&window->done);
}

static inline void bench_item_drop(struct bench_item *item)
{
	item->nr_drops++;
	bench_item_count(item);
}

struct bench_window *bench_window_create(struct bench_executor *executor,
					 const struct bench_load *load,
					 unsigned int submitter_index);
void bench_window_begin_pass(struct bench_window *window);
int bench_window_submit(struct bench_window *window);
int bench_window_wait(struct bench_window *window);
void bench_window_set_priority(struct bench_window *window, enum kjob_priority priority,
			       unsigned int first, unsigned int step);
int bench_window_run(struct bench_window *window);
int bench_window_finish(struct bench_window *window);

#endif /* _KJOB_BENCH_WINDOW_H */
