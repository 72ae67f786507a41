// SPDX-License-Identifier: GPL-2.0-only
/*
 * The workqueue baselines: per-CPU and unbound, optionally bounded by a semaphore.
 */
#include <linux/cpumask.h>

#include "executor.h"
#include "window.h"

static void run_work(struct work_struct *work)
{
	struct bench_item *item = container_of(work, struct bench_item, work);

	bench_item_run(item);
	bench_item_count(item);
}

static void run_bounded(struct work_struct *work)
{
	struct bench_item *item = container_of(work, struct bench_item, work);

	bench_item_run(item);
	up(&item->window->executor->slots);
	bench_item_count(item);
}

static void prepare_work(struct bench_item *item)
{
	INIT_WORK(&item->work, run_work);
}

static void prepare_bounded(struct bench_item *item)
{
	INIT_WORK(&item->work, run_bounded);
}

static int submit_each(struct bench_window *window)
{
	struct workqueue_struct *workqueue = window->executor->workqueue;

	for (unsigned int i = 0; i < window->load.nr_jobs; i++)
		if (!queue_work(workqueue, &window->items[i].work))
			return -EBUSY;
	return 0;
}

static int submit_bounded(struct bench_window *window)
{
	struct bench_executor *executor = window->executor;

	for (unsigned int i = 0; i < window->load.nr_jobs; i++) {
		down(&executor->slots);
		if (!queue_work(executor->workqueue, &window->items[i].work))
			return -EBUSY;
	}
	return 0;
}

static int submit_one(struct bench_item *item)
{
	return queue_work(item->window->executor->workqueue, &item->work) ? 0 : -EBUSY;
}

static bool wq_cancel(struct bench_item *item)
{
	if (!cancel_work(&item->work))
		return false;
	bench_item_drop(item);
	return true;
}

static int wq_wait(struct bench_item *item)
{
	flush_work(&item->work);
	return 0;
}

static void wq_flush(struct bench_executor *executor)
{
	flush_workqueue(executor->workqueue);
}

/* The default max_active would put part of a window on the slower inactive list. */
static int wq_create(struct bench_executor *executor, const struct bench_limits *limits,
		     unsigned int flags)
{
	sema_init(&executor->slots, limits->capacity + num_online_cpus());
	executor->workqueue = alloc_workqueue("bench", flags, limits->max_workers ?: WQ_MAX_ACTIVE);
	return executor->workqueue ? 0 : -ENOMEM;
}

static int create_percpu(struct bench_executor *executor, const struct bench_limits *limits)
{
	return wq_create(executor, limits, WQ_PERCPU);
}

static int create_unbound(struct bench_executor *executor, const struct bench_limits *limits)
{
	return wq_create(executor, limits, WQ_UNBOUND);
}

static void wq_destroy(struct bench_executor *executor)
{
	if (executor->workqueue)
		destroy_workqueue(executor->workqueue);
}

#define WQ_TYPE(_name, _create, _prepare, _submit) \
	{                                          \
		.name = _name,                     \
		.create = _create,                 \
		.destroy = wq_destroy,             \
		.prepare = _prepare,               \
		.submit = _submit,                 \
		.wait = wq_wait,                   \
		.submit_one = submit_one,          \
		.cancel = wq_cancel,               \
		.flush = wq_flush,                 \
	}

const struct bench_executor_type bench_percpu_wq =
	WQ_TYPE("per-CPU workqueue", create_percpu, prepare_work, submit_each);
const struct bench_executor_type bench_unbound_wq =
	WQ_TYPE("unbound workqueue", create_unbound, prepare_work, submit_each);
const struct bench_executor_type bench_percpu_wq_semaphore =
	WQ_TYPE("per-CPU workqueue", create_percpu, prepare_bounded, submit_bounded);
const struct bench_executor_type bench_unbound_wq_semaphore =
	WQ_TYPE("unbound workqueue", create_unbound, prepare_bounded, submit_bounded);

const struct bench_executor_type *const bench_kjob_and_workqueues[] = {
	&bench_kjob,
	&bench_percpu_wq,
	&bench_unbound_wq,
	NULL,
};

const struct bench_executor_type *const bench_kjob_and_pinned[] = {
	&bench_kjob,
	&bench_percpu_wq,
	&bench_kthread,
	NULL,
};
