// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kjob executor: a pool with default settings, except for the case's limits.
 */
#include "executor.h"
#include "window.h"

static struct bench_item *to_item(struct kjob *job)
{
	return container_of(job, struct bench_item, job);
}

static long run_job(struct kjob *job)
{
	bench_item_run(to_item(job));
	return 0;
}

static void count_job(struct kjob *job, long result)
{
	bench_item_count(to_item(job));
}

static long run_and_count(struct kjob *job)
{
	bench_item_run(to_item(job));
	bench_item_count(to_item(job));
	return 0;
}

static void drop_job(struct kjob *job, long result)
{
	bench_item_drop(to_item(job));
}

static void count_or_drop_job(struct kjob *job, long result)
{
	if (result)
		drop_job(job, result);
	else
		count_job(job, result);
}

static void prepare_detached(struct bench_item *item)
{
	kjob_init_detached(&item->job, run_and_count, drop_job);
}

static void prepare_callback(struct bench_item *item)
{
	kjob_init(&item->job, run_job, count_job);
}

static void prepare_droppable(struct bench_item *item)
{
	kjob_init(&item->job, run_job, count_or_drop_job);
}

static void prepare_awaited(struct bench_item *item)
{
	kjob_init(&item->job, run_and_count, NULL);
}

static void prepare_exclusive(struct bench_item *item)
{
	prepare_detached(item);
	kjob_set_exclusive(&item->job);
}

static int submit_each(struct bench_window *window)
{
	struct kjob_pool *pool = window->executor->pool;
	int err = 0;

	for (unsigned int i = 0; !err && i < window->load.nr_jobs; i++)
		err = kjob_submit(pool, &window->items[i].job);
	return err;
}

static int submit_batch(struct bench_window *window)
{
	int nr_accepted =
		kjob_submit_batch(window->executor->pool, window->jobs, window->load.nr_jobs);

	if (nr_accepted < 0)
		return nr_accepted;
	return nr_accepted == window->load.nr_jobs ? 0 : -EAGAIN;
}

static int submit_one(struct bench_item *item)
{
	return kjob_try_submit(item->window->executor->pool, &item->job);
}

static bool pool_cancel(struct bench_item *item)
{
	return kjob_cancel(&item->job);
}

static int pool_wait(struct bench_item *item)
{
	return kjob_wait(&item->job);
}

static int pool_join(struct bench_item *item)
{
	return kjob_join(&item->job);
}

static void pool_flush(struct bench_executor *executor)
{
	kjob_pool_flush(executor->pool);
}

static int pool_create(struct bench_executor *executor, const struct bench_limits *limits)
{
	const struct kjob_pool_config config = {
		.name = "bench",
		.max_workers = limits->max_workers,
		.capacity = limits->capacity,
		.policy = limits->capacity ? KJOB_BLOCK : KJOB_ABORT,
	};

	executor->pool = kjob_pool_create(&config);
	return PTR_ERR_OR_ZERO(executor->pool);
}

static void pool_destroy(struct bench_executor *executor)
{
	kjob_pool_destroy(executor->pool);
}

#define POOL_TYPE(_name, _prepare, ...) \
	{ .name = _name,                \
	  .create = pool_create,        \
	  .destroy = pool_destroy,      \
	  .flush = pool_flush,          \
	  .prepare = _prepare,          \
	  __VA_ARGS__ }

const struct bench_executor_type bench_kjob =
	POOL_TYPE("kjob", prepare_detached, .submit = submit_each, .submit_one = submit_one,
		  .cancel = pool_cancel);
const struct bench_executor_type bench_kjob_callback =
	POOL_TYPE("kjob, done callback", prepare_callback, .submit = submit_each);
const struct bench_executor_type bench_kjob_droppable =
	POOL_TYPE("kjob", prepare_droppable, .submit = submit_each, .submit_one = submit_one,
		  .cancel = pool_cancel);
const struct bench_executor_type bench_kjob_batch =
	POOL_TYPE("kjob", prepare_detached, .submit = submit_batch);
const struct bench_executor_type bench_kjob_batch_callback =
	POOL_TYPE("kjob, done callback", prepare_callback, .submit = submit_batch);
const struct bench_executor_type bench_kjob_exclusive =
	POOL_TYPE("kjob, exclusive", prepare_exclusive, .submit = submit_each);
const struct bench_executor_type bench_kjob_batch_exclusive =
	POOL_TYPE("kjob, exclusive", prepare_exclusive, .submit = submit_batch);
const struct bench_executor_type bench_kjob_joined =
	POOL_TYPE("kjob, joined", prepare_awaited, .submit = submit_each, .wait = pool_join);
const struct bench_executor_type bench_kjob_awaited =
	POOL_TYPE("kjob", prepare_awaited, .submit = submit_each, .wait = pool_wait);

const struct bench_executor_type *const bench_kjob_only[] = { &bench_kjob, NULL };
