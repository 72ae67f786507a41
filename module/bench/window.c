// SPDX-License-Identifier: GPL-2.0-only
/*
 * Submits a window of jobs, and verifies that each job completed once per pass.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/overflow.h>
#include <linux/slab.h>

#include "executor.h"
#include "window.h"

#define LOST_JOB_TIMEOUT (20 * HZ)

/* Returns NULL if allocation fails. */
struct bench_window *bench_window_create(struct bench_executor *executor,
					 const struct bench_load *load,
					 unsigned int submitter_index)
{
	struct bench_window *window =
		kvzalloc(struct_size(window, items, load->nr_jobs), GFP_KERNEL);

	if (!window)
		return NULL;
	window->jobs = kvcalloc(load->nr_jobs, sizeof(*window->jobs), GFP_KERNEL);
	if (!window->jobs) {
		kvfree(window);
		return NULL;
	}
	window->executor = executor;
	window->load = *load;
	window->submitter_index = submitter_index;
	init_completion(&window->done);
	for (unsigned int i = 0; i < load->nr_jobs; i++) {
		window->items[i].window = window;
		window->jobs[i] = &window->items[i].job;
		if (executor->type->prepare)
			executor->type->prepare(&window->items[i]);
	}
	return window;
}

/* Sets @priority on every @step-th job from index @first. Only kjob has priorities. */
void bench_window_set_priority(struct bench_window *window, enum kjob_priority priority,
			       unsigned int first, unsigned int step)
{
	for (unsigned int i = first; window->executor->pool && i < window->load.nr_jobs; i += step)
		kjob_set_priority(&window->items[i].job, priority);
}

/* The caller must then submit every job of @window. */
void bench_window_begin_pass(struct bench_window *window)
{
	window->nr_passes++;
	atomic_set(&window->pending, window->load.nr_jobs);
}

int bench_window_submit(struct bench_window *window)
{
	bench_window_begin_pass(window);
	return window->executor->type->submit(window);
}

/* Sleeps until the last job has been counted. */
int bench_window_wait(struct bench_window *window)
{
	if (wait_for_completion_timeout(&window->done, LOST_JOB_TIMEOUT))
		return 0;
	pr_err("%s: %d jobs are still pending after the timeout\n", window->executor->type->name,
	       atomic_read(&window->pending));
	return -ETIMEDOUT;
}

int bench_window_run(struct bench_window *window)
{
	return bench_window_submit(window) ?: bench_window_wait(window);
}

static int check_completion_counts(const struct bench_window *window)
{
	const char *name = window->executor->type->name;
	unsigned long nr_drops = 0;

	for (unsigned int i = 0; i < window->load.nr_jobs; i++) {
		const struct bench_item *item = &window->items[i];

		if (item->nr_runs + item->nr_drops != window->nr_passes) {
			pr_err("%s: job %u completed %lu times, expected %lu\n", name, i,
			       item->nr_runs + item->nr_drops, window->nr_passes);
			return -EIO;
		}
		nr_drops += item->nr_drops;
	}
	if (nr_drops != window->expected_drops) {
		pr_err("%s: %lu jobs were dropped, expected %lu\n", name, nr_drops,
		       window->expected_drops);
		return -EIO;
	}
	return 0;
}

/* Waits for the jobs and frees them. Returns -EIO unless each completed once per pass. */
int bench_window_finish(struct bench_window *window)
{
	struct bench_executor *executor = window->executor;
	int err;

	if (executor->type->flush)
		executor->type->flush(executor);
	err = check_completion_counts(window);
	kvfree(window->jobs);
	kvfree(window);
	return err;
}
