// SPDX-License-Identifier: GPL-2.0-only
/*
 * The chain benchmark: jobs that run one after another. Each task depends on the
 * previous task, and each work item queues the next one.
 */
#include <linux/slab.h>

#include "bench.h"

#define NR_LINKS 100000

struct link {
	union {
		struct {
			struct kjob_task task;
			struct kjob_input input;
		};
		struct work_struct work;
	};
	struct chain *chain;
	unsigned int sequence;
};

struct chain {
	struct bench_executor *executor;
	struct completion done;
	atomic_t pending;
	unsigned int nr_runs;
	unsigned int nr_links;
	struct link links[];
};

static void record_link_run(struct link *link)
{
	link->sequence = ++link->chain->nr_runs;
}

static void count_link(struct link *link)
{
	struct chain *chain = link->chain;

	if (atomic_dec_and_test(&chain->pending))
		complete(&chain->done);
}

static long run_task(struct kjob *job)
{
	record_link_run(container_of(job, struct link, task.job));
	return 0;
}

static void count_task(struct kjob *job, long result)
{
	count_link(container_of(job, struct link, task.job));
}

static void run_work(struct work_struct *work)
{
	struct link *link = container_of(work, struct link, work);

	record_link_run(link);
	if (link->sequence < link->chain->nr_links)
		queue_work(link->chain->executor->workqueue, &link[1].work);
	count_link(link);
}

static int build_tasks(struct chain *chain)
{
	struct link *end = chain->links + chain->nr_links;
	int err = 0;

	kjob_task_init(&chain->links[0].task, run_task, count_task);
	for (struct link *link = &chain->links[1]; !err && link < end; link++) {
		kjob_task_init(&link->task, run_task, count_task);
		link->input.task = &link[-1].task;
		kjob_task_after(&link->task, KJOB_AFTER_ALL, &link->input, 1);
		err = kjob_submit(chain->executor->pool, &link->task.job);
	}
	return err;
}

static int build_work(struct chain *chain)
{
	for (unsigned int i = 0; i < chain->nr_links; i++)
		INIT_WORK(&chain->links[i].work, run_work);
	return 0;
}

static int run_chain(struct chain *chain, struct bench_sample *sample, bool include_build)
{
	struct bench_executor *executor = chain->executor;
	int err;

	chain->nr_runs = 0;
	atomic_set(&chain->pending, chain->nr_links);
	if (include_build)
		bench_sample_begin(sample);
	err = executor->pool ? build_tasks(chain) : build_work(chain);
	if (err)
		return err;
	if (!include_build)
		bench_sample_begin(sample);
	if (executor->pool)
		err = kjob_submit(executor->pool, &chain->links[0].task.job);
	else
		queue_work(executor->workqueue, &chain->links[0].work);
	if (!err)
		wait_for_completion(&chain->done);
	bench_sample_end(sample);
	return err;
}

static int measure_chain(struct bench_instance *instance, struct bench_sample *sample,
			 bool include_build)
{
	struct bench_executor *executor = &instance->executor;
	struct chain *chain = kvzalloc(struct_size(chain, links, instance->size), GFP_KERNEL);
	int err = 0;

	if (!chain)
		return -ENOMEM;
	chain->executor = executor;
	chain->nr_links = instance->size;
	init_completion(&chain->done);
	for (unsigned int i = 0; i < chain->nr_links; i++)
		chain->links[i].chain = chain;

	sample->nr_jobs = chain->nr_links * instance->nr_passes;
	for (unsigned int i = 0; !err && i < instance->nr_passes; i++)
		err = run_chain(chain, sample, include_build);
	/* Only kjob_submit() can fail. Drop the accepted tasks, which would wait indefinitely. */
	if (err)
		kjob_pool_shutdown_now(executor->pool);
	executor->type->flush(executor);

	for (unsigned int i = 0; !err && i < chain->nr_links; i++)
		if (chain->links[i].sequence != i + 1)
			err = -EIO;
	kvfree(chain);
	return err;
}

static int measure_run(struct bench_instance *instance, struct bench_sample *sample)
{
	return measure_chain(instance, sample, false);
}

static int measure_build_and_run(struct bench_instance *instance, struct bench_sample *sample)
{
	return measure_chain(instance, sample, true);
}

#define CHAIN_CASE(_name, _measure)               \
	{ .name = _name,                          \
	  .executors = bench_kjob_and_workqueues, \
	  .size = NR_LINKS,                       \
	  .has_window_size = true,                \
	  .measure = _measure }

const struct bench_case bench_chain_cases[] = {
	CHAIN_CASE("run", measure_run),
	CHAIN_CASE("build and run", measure_build_and_run),
	{},
};
