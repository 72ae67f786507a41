// SPDX-License-Identifier: GPL-2.0-only
/*
 * Identify the job that a thread is running, without adding to that thread's fast path.
 *
 * A running job can complete and be freed at any time. As workqueue does for its dumps, read
 * the job with non-faulting accessors, and then check that exec->job is unchanged. A pointer
 * read in this way is never dereferenced or printed as an address.
 */
#include <linux/export.h>
#include <linux/uaccess.h>

#include "../core/worker.h"
#include "inspect.h"

/* Returns a value that changes with each job of a worker. An external @exec runs only one job. */
static unsigned int kjob_get_progress(struct kjob_exec *exec)
{
	struct kjob_worker *worker = container_of(exec, struct kjob_worker, exec);

	/* Only the worker writes these. A torn read only underestimates the job's age. */
	return exec->is_worker ? data_race(worker->next_queue << 8 | worker->local_budget) : 0;
}

/*
 * Set exec->since if the current job has no timestamp yet, and return the progress value.
 * Callers may race: each stores a time at which the job had already started.
 */
unsigned int kjob_record_progress(struct kjob_exec *exec)
{
	unsigned int progress = kjob_get_progress(exec);

	/* Load exec->noted before exec->since. Pairs with the release below. */
	if (smp_load_acquire(&exec->noted) != progress) {
		WRITE_ONCE(exec->since, jiffies);
		/* Store exec->since before exec->noted. Pairs with the acquire above. */
		smp_store_release(&exec->noted, progress);
	}
	return progress;
}

/**
 * kjob_name_as - name a running detached job through its pool's job_name()
 * @job: the job whose function is calling; pass NULL before the function frees the job
 *	or returns
 *
 * Without this call, a running detached job is reported by its function's name.
 *
 * Context: The job's function.
 */
void kjob_name_as(const struct kjob *job)
{
	struct kjob_worker *worker = kjob_get_current_worker();

	if (worker && !worker->exec.nr_nested)
		WRITE_ONCE(worker->exec.name_source, job);
}
EXPORT_SYMBOL_GPL(kjob_name_as);

/* The pool exists, so the module of its job_name() is loaded. */
static void kjob_get_job_name(struct kjob_pool *pool, const struct kjob *job,
			      struct kjob_job_info *info)
{
	const char *name;

	if (!job || !pool->config.job_name)
		return;

	guard(rcu)();
	guard(irqsave)();
	name = pool->config.job_name(job);
	if (name)
		strscpy(info->name, name, sizeof(info->name));
}

/* @job may have been freed. */
void kjob_get_job_info(struct kjob_pool *pool, const struct kjob *job, struct kjob_job_info *info)
{
	*info = (struct kjob_job_info){ .job = job };
	if (get_kernel_nofault(info->fn, &job->fn))
		info->fn = NULL;
	kjob_get_job_name(pool, job, info);
}

/* Returns false if @exec is between jobs. The caller holds exec->queue->lock. */
bool kjob_get_exec_job_info(struct kjob_exec *exec, struct kjob_job_info *info)
{
	/*
	 * Load exec->job before the job's fields, so that they are not from an earlier run.
	 * Pairs with the barrier in the claim that set exec->job.
	 */
	struct kjob *job = smp_load_acquire(&exec->job);

	lockdep_assert_held(&exec->queue->lock);
	if (!job)
		return false;

	if (kjob_is_detached_fn(job))
		*info = (struct kjob_job_info){ .fn = (kjob_fn)job };
	else
		kjob_get_job_info(exec->pool, job, info);
	/* A stolen fork is reported by the name of its root job. */
	kjob_get_job_name(exec->pool, READ_ONCE(exec->tree) ?: READ_ONCE(exec->name_source), info);
	kjob_record_progress(exec);
	info->age = max_t(long, jiffies - READ_ONCE(exec->since), 0);

	/*
	 * Order the loads from @job before the reload of exec->job. Pairs with the cmpxchg in
	 * kjob_set_idle(), which orders the store of exec->job before the job is freed.
	 */
	smp_rmb();
	return READ_ONCE(exec->job) == job;
}

/* Returns the job's name, never an address. Symbol lookup is slow, so call without locks. */
const char *kjob_get_job_info_name(struct kjob_job_info *info)
{
	if (!info->name[0]) {
		snprintf(info->name, sizeof(info->name), "%ps", info->fn);
		if (strstarts(info->name, "0x"))
			strscpy(info->name, "unknown", sizeof(info->name));
	}
	return info->name;
}
