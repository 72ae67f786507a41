// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kthread_worker baseline, with one worker pinned to each CPU.
 */
#include <linux/cpumask.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "executor.h"
#include "window.h"

struct kthread_worker *bench_start_worker(unsigned int cpu)
{
	struct kthread_worker *worker = kthread_run_worker_on_cpu(cpu, 0, "bench");

	/* On newer kernels, the creator must wake the thread. */
	if (!IS_ERR(worker))
		wake_up_process(worker->task);
	return worker;
}

static void run_work(struct kthread_work *work)
{
	struct bench_item *item = container_of(work, struct bench_item, kthread_work);

	bench_item_run(item);
	bench_item_count(item);
}

static void prepare_work(struct bench_item *item)
{
	kthread_init_work(&item->kthread_work, run_work);
}

static int submit_locally(struct bench_window *window)
{
	struct kthread_worker *worker = window->executor->workers[window->submitter_index];

	for (unsigned int i = 0; i < window->load.nr_jobs; i++)
		if (!kthread_queue_work(worker, &window->items[i].kthread_work))
			return -EBUSY;
	return 0;
}

static int submit_round_robin(struct bench_window *window)
{
	struct bench_executor *executor = window->executor;

	for (unsigned int i = 0; i < window->load.nr_jobs; i++)
		if (!kthread_queue_work(executor->workers[i % executor->nr_workers],
					&window->items[i].kthread_work))
			return -EBUSY;
	return 0;
}

static int submit_one(struct bench_item *item)
{
	struct kthread_worker *worker =
		item->window->executor->workers[item->window->submitter_index];

	return kthread_queue_work(worker, &item->kthread_work) ? 0 : -EBUSY;
}

static bool workers_cancel(struct bench_item *item)
{
	if (!kthread_cancel_work_sync(&item->kthread_work))
		return false;
	bench_item_drop(item);
	return true;
}

static int workers_wait(struct bench_item *item)
{
	kthread_flush_work(&item->kthread_work);
	return 0;
}

static void workers_flush(struct bench_executor *executor)
{
	for (unsigned int i = 0; i < executor->nr_workers; i++)
		kthread_flush_worker(executor->workers[i]);
}

static int workers_create(struct bench_executor *executor, const struct bench_limits *limits)
{
	unsigned int cpu;

	executor->workers = kcalloc(nr_cpu_ids, sizeof(*executor->workers), GFP_KERNEL);
	if (!executor->workers)
		return -ENOMEM;
	for_each_online_cpu(cpu) {
		struct kthread_worker *worker = bench_start_worker(cpu);

		if (IS_ERR(worker))
			return PTR_ERR(worker);
		executor->workers[executor->nr_workers++] = worker;
	}
	return 0;
}

static void workers_destroy(struct bench_executor *executor)
{
	for (unsigned int i = 0; i < executor->nr_workers; i++)
		kthread_destroy_worker(executor->workers[i]);
	kfree(executor->workers);
}

#define WORKERS_TYPE(_name, _submit)        \
	{                                   \
		.name = _name,              \
		.create = workers_create,   \
		.destroy = workers_destroy, \
		.prepare = prepare_work,    \
		.submit = _submit,          \
		.wait = workers_wait,       \
		.submit_one = submit_one,   \
		.cancel = workers_cancel,   \
		.flush = workers_flush,     \
	}

const struct bench_executor_type bench_kthread = WORKERS_TYPE("kthread_worker", submit_locally);
const struct bench_executor_type bench_kthread_round_robin =
	WORKERS_TYPE("kthread_worker, round robin", submit_round_robin);
