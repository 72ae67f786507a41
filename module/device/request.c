// SPDX-License-Identifier: GPL-2.0-only
/*
 * Requests: allocation, execution, cancellation and completion, first for plain jobs and
 * then for tasks.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/ktime.h>
#include <linux/memcontrol.h>
#include <linux/slab.h>

#include "../compat.h"
#include "dependency.h"
#include "file.h"
#include "memory.h"
#include "operation.h"
#include "plan.h"
#include "request.h"

/* Indexed by &kjob_request.is_task. */
static struct kmem_cache *slabs[2] __ro_after_init;
/* Detached requests belong to no file, so kjob_may_allocate() treats them as one client. */
static atomic_t nr_detached;

int __init kjob_requests_init(void)
{
	slabs[false] = kmem_cache_create("kjob_plain_request",
					 offsetofend(struct kjob_request, job),
					 __alignof__(struct kjob_request), SLAB_ACCOUNT, NULL);
	slabs[true] = KMEM_CACHE(kjob_request, SLAB_ACCOUNT);
	if (slabs[false] && slabs[true])
		return 0;
	kjob_requests_exit();
	return -ENOMEM;
}

void kjob_requests_exit(void)
{
	kmem_cache_destroy(slabs[true]);
	kmem_cache_destroy(slabs[false]);
}

/* kernel_read() warns about some files that fail this check, and others block indefinitely. */
static int check_readable(struct file *file)
{
	umode_t mode = file_inode(file)->i_mode;

	if (!(file->f_mode & FMODE_READ))
		return -EBADF;
	if (S_ISDIR(mode))
		return -EISDIR;
	if (!S_ISREG(mode) || !file->f_op->read_iter || file->f_op->read)
		return -ESPIPE;
	return 0;
}

static struct cgroup_subsys_state *get_blkcg_css(void)
{
#ifdef CONFIG_BLK_CGROUP
	return task_get_css(current, io_cgrp_id);
#else
	return NULL;
#endif
}

static int get_file_ref(struct kjob_submitter_refs *refs, const u64 *range)
{
	struct file *file __free(fput) = NULL;
	int err;

	if (range[RANGE_OFFSET] > OFFSET_MAX)
		return -ERANGE;
	if (range[RANGE_FD] <= INT_MAX)
		file = fget(range[RANGE_FD]);
	if (!file)
		return -EBADF;
	err = check_readable(file);
	if (err)
		return err;
	refs->file = no_free_ptr(file);
	/* Threads that share a cred all store zero to cred->non_rcu. */
	refs->cred = data_race(get_current_cred());
	refs->blkcg_css = get_blkcg_css();
	return 0;
}

/* Takes references to the operation's module and to the calling thread's resources. */
int kjob_request_get_refs(struct kjob_request *req)
{
	if (req->op->file_slot >= 0) {
		int err = get_file_ref(&req->refs, &req->call.args[req->op->file_slot]);

		if (err)
			return err;
		req->has_file_ref = true;
	}
	req->refs.memcg = get_mem_cgroup_from_mm(current->mm);
	kjob_op_add_ref(req->op);
	req->has_refs = true;
	return 0;
}

/* Drops every reference but the one to the file argument. Any context. */
void kjob_request_put_refs(struct kjob_request *req)
{
	if (!req->has_refs)
		return;
	if (req->op->file_slot >= 0) {
		put_cred(req->refs.cred);
		if (IS_ENABLED(CONFIG_BLK_CGROUP))
			css_put(req->refs.blkcg_css);
	}
	mem_cgroup_put(req->refs.memcg);
	kjob_op_put(req->op);
	req->has_refs = false;
}

/*
 * The collecting thread calls this, because its last fput() completes before its system
 * call returns. A worker's fput() would be deferred, and keep the mount busy meanwhile. Any
 * context.
 */
void kjob_request_put_file(struct kjob_request *req)
{
	if (req->has_file_ref)
		fput(req->refs.file);
	req->has_file_ref = false;
}

static __always_inline void record_start(struct kjob_request *req)
{
	int worker = kjob_worker_id(req->pool);

	WRITE_ONCE(req->started, true);
	req->completion.worker = worker < 0 ? KJOB_WORKER_INLINE : worker;
	req->completion.cpu = raw_smp_processor_id();
	req->completion.attempts = 1;
	if (req->flags & KJOB_JOB_TIMES)
		req->completion.start_ns = ktime_get_ns();
}

static long kjob_plain_run(struct kjob *job)
{
	struct kjob_request *req = job_to_request(job);

	/* The request was cancelled while its submitter waited for a slot. */
	if (unlikely(READ_ONCE(req->cancelled)))
		return -ECANCELED;
	record_start(req);
	return req->op->run(&req->call);
}

static __always_inline void post_completion(struct kjob_request *req, enum kjob_outcome outcome,
					    long result, struct kjob_dev_plan *plan)
{
	req->completion.outcome = outcome;
	req->completion.result = result;
	if (req->flags & KJOB_JOB_TIMES && !req->completion.end_ns)
		req->completion.end_ns = ktime_get_ns();
	if (req->has_refs)
		kjob_request_put_refs(req);
	WRITE_ONCE(req->completed, true);
	if (plan && (plan->jobs || plan->scope))
		kjob_plan_post_request(plan, req);
	else
		kjob_cq_post(&req->file->cq, &req->node);
}

/* Posts the completion of @req. Call exactly once per request. Any context. */
void kjob_request_post(struct kjob_request *req, enum kjob_outcome outcome, long result)
{
	if (outcome == KJOB_SKIPPED)
		req->completion.skip_reason = req->plan->decision.status;
	post_completion(req, outcome, result, req->plan);
}

static void kjob_plain_done(struct kjob *job, long result)
{
	struct kjob_request *req = job_to_request(job);

	if (likely(result >= 0))
		post_completion(req, KJOB_SUCCEEDED, result, NULL);
	else if (result == -ECANCELED && !req->started)
		kjob_request_post(req, KJOB_CANCELLED, result);
	else
		kjob_request_post(req, kjob_outcome(job), result);
}

void kjob_plain_request_reset(struct kjob_request *req)
{
	kjob_init(&req->job, kjob_plain_run, kjob_plain_done);
	kjob_set_exclusive(&req->job);
	req->priority = KJOB_PRIO_NORMAL;
}

/* @nr_in_use is the client's current number of requests. Returns NULL if memory is short. */
struct kjob_request *kjob_request_alloc(bool is_task, unsigned int nr_in_use)
{
	struct kjob_request *req;

	/* Count every request at the larger size, so that a mix of sizes cannot skip a check. */
	if (!kjob_may_allocate(nr_in_use * sizeof(*req), sizeof(*req)))
		return NULL;
	req = kmem_cache_zalloc(slabs[is_task], KJOB_GFP_CLIENT);
	if (!req)
		return NULL;
	req->call.job = &req->job;
	req->is_task = is_task;
	if (!is_task)
		kjob_plain_request_reset(req);
	return req;
}

/* Any context. @req must already be removed from its plan. */
void kjob_request_free(struct kjob_request *req)
{
	kmem_cache_free(slabs[req->is_task], req);
}

/*
 * Returns whether the job was pending. A job that has started is stopped only if
 * @stop_running is set. The caller holds the file's lock.
 */
bool kjob_request_cancel(struct kjob_request *req, bool stop_running)
{
	/* A pending job's pool exists, and pools are freed after an RCU grace period. */
	guard(rcu)();
	if (READ_ONCE(req->completed) || req->flags & KJOB_JOB_DETACH)
		return false;
	if (stop_running || !READ_ONCE(req->started)) {
		/*
		 * kjob_cancel() misses a job that is not yet accepted. Order the store of
		 * req->cancelled before its load of job->state. Pairs with the atomic claim of
		 * the job that precedes the load of req->cancelled in kjob_plain_run(), and
		 * with smp_mb() in kjob_task_request_submit().
		 */
		smp_store_mb(req->cancelled, true);
		kjob_cancel(&req->job);
	}
	return true;
}

/* Frees a detached request that its pool accepted. Any context. */
static void free_detached(struct kjob *job, long result)
{
	struct kjob_request *req = job_to_request(job);

	kjob_request_put_file(req);
	kjob_request_put_refs(req);
	kjob_request_free(req);
	atomic_dec(&nr_detached);
}

static long run_detached(struct kjob *job)
{
	struct kjob_request *req = job_to_request(job);
	long result;

	kjob_name_as(job);
	result = req->op->run(&req->call);
	/* Forks that the operation left unjoined use the request and its module. */
	kjob_join_all(job);
	kjob_name_as(NULL);
	free_detached(job, result);
	return result;
}

/*
 * Submits a copy of @req that belongs to no file, and posts @req with KJOB_PENDING as the
 * acknowledgment. Returns as kjob_submit_batch_interruptible() does for one job.
 */
int kjob_request_detach(struct kjob_request *req)
{
	struct kjob_request *copy = kjob_request_alloc(req->is_task, atomic_read(&nr_detached));
	int ret;

	if (!copy)
		return -ENOMEM;
	memcpy(copy->call.args, req->call.args, sizeof(req->call.args));
	copy->op = req->op;
	copy->pool = req->pool;
	copy->refs = req->refs;
	copy->has_refs = req->has_refs;
	copy->has_file_ref = req->has_file_ref;
	if (req->is_task)
		kjob_task_request_init(copy, req->plan, true);
	else
		kjob_init_detached(&copy->job, run_detached, free_detached);
	kjob_set_priority(&copy->job, req->priority);

	atomic_inc(&nr_detached);
	ret = kjob_submit_batch_interruptible(req->pool, &(struct kjob *){ &copy->job }, 1);
	if (ret < 0) {
		atomic_dec(&nr_detached);
		kjob_request_free(copy);
		return ret;
	}
	req->has_refs = false;
	req->has_file_ref = false;
	kjob_request_post(req, KJOB_PENDING, 0);
	return ret;
}

/* Sets end_ns here, because another job may take this job's permit before task_done() runs. */
static long run_step(struct kjob_request *req, long (*step)(struct kjob_call *call))
{
	long result;

	req->next = NULL;
	result = step(&req->call);
	if (req->flags & KJOB_JOB_TIMES)
		req->completion.end_ns = req->next ? 0 : ktime_get_ns();
	return result;
}

static long run_task(struct kjob *job)
{
	struct kjob_request *req = job_to_request(job);

	if (!req->started)
		record_start(req);
	req->completion.output_size = 0;
	return run_step(req, req->op->run);
}

static long resume_task(struct kjob *job)
{
	struct kjob_request *req = job_to_request(job);

	return run_step(req, req->next);
}

static long return_success(struct kjob_call *call)
{
	return 0;
}

/**
 * kjob_call_resume_in - suspend a job and release its thread
 * @call: a job of an operation with &kjob_op.suspends
 * @ns: the delay in nanoseconds
 * @next: the function to call after the delay, like &kjob_op.run; NULL to succeed with 0
 *
 * Context: The job's function.
 * Return: The value that the job's function must return immediately.
 */
long kjob_call_resume_in(struct kjob_call *call, u64 ns, long (*next)(struct kjob_call *call))
{
	struct kjob_request *req = call_to_request(call);

	if (WARN_ON_ONCE(!req->op->op->suspends))
		return -EINVAL;
	if (!next && req->flags & KJOB_JOB_TIMES)
		next = return_success;
	req->next = next;
	return kjob_resume_in(&req->task, min_t(u64, ns, KTIME_MAX), next ? resume_task : NULL);
}
EXPORT_SYMBOL_GPL(kjob_call_resume_in);

static void put_completion_ref(struct kjob_request *req)
{
	if (atomic_dec_and_test(&req->completion_refs))
		kjob_request_post(req, req->completion.outcome, req->completion.result);
}

static bool has_failed(struct kjob *job)
{
	return kjob_classify_outcome(kjob_outcome(job), false) == KJOB_DEP_FAILURE;
}

static void task_done(struct kjob *job, long result)
{
	struct kjob_request *req = job_to_request(job);
	struct kjob_completion *completion = &req->completion;

	completion->outcome = kjob_outcome(job);
	completion->result = result;
	completion->attempts = kjob_task_attempts(&req->task);
	/* A periodic or retried job may be stopped long after its last step, so drop that time. */
	if (req->plan && (req->plan->period || req->plan->retries) &&
	    completion->outcome != KJOB_SUCCEEDED && completion->outcome != KJOB_FAILED)
		completion->end_ns = 0;
	if (req->plan && req->plan->period) {
		completion->runs = req->periodic.runs;
		completion->failed_runs = req->periodic.failed_runs;
		completion->missed = req->periodic.missed;
	} else if (req->started) {
		completion->runs = 1;
		completion->failed_runs = has_failed(job);
	}
	put_completion_ref(req);
}

static void detached_done(struct kjob *job, long result)
{
	if (has_failed(job))
		pr_warn_ratelimited("detached job %s completed with %pe\n",
				    job_to_request(job)->op->info.name, ERR_PTR(result));
	free_detached(job, result);
}

/* completion.failed_runs reports failed runs, so they are not logged. */
static void ignore_failed_run(struct kjob *job, long result)
{
}

/* Initializes the task of @req with the options of @plan, which may be NULL. */
void kjob_task_request_init(struct kjob_request *req, const struct kjob_dev_plan *plan,
			    bool detached)
{
	kjob_done_fn done = detached ? detached_done : task_done;
	struct kjob_task *task = &req->task;

	req->completion.runs = 0;
	req->completion.failed_runs = 0;
	req->completion.missed = 0;
	if (plan && plan->period) {
		kjob_periodic_init(&req->periodic, run_task, done,
				   plan->flags & KJOB_PLAN_FIXED_DELAY ? KJOB_FIXED_DELAY :
									 KJOB_FIXED_RATE,
				   plan->period);
		req->periodic.max_runs = plan->runs;
		req->periodic.failed = detached ? NULL : ignore_failed_run;
	} else {
		kjob_task_init(task, run_task, done);
	}
	if (!plan)
		return;
	if (plan->delay)
		kjob_task_delay(task, plan->delay);
	if (plan->timeout)
		kjob_task_timeout(task, plan->timeout);
	if (plan->retries)
		kjob_task_retry(task, plan->retries, plan->backoff);
	if (plan->semaphore)
		kjob_task_limit(task, &plan->semaphore->semaphore);
	if (plan->scope)
		kjob_task_scope(task, &plan->scope->scope);
}

/* Returns as kjob_submit_batch_interruptible() does for one job. */
int kjob_task_request_submit(struct kjob_request *req)
{
	struct kjob_dev_plan *plan = req->plan;
	struct kjob *job = &req->job;
	int ret;

	/* A job that is already cancelled or skipped completes without taking a slot. */
	if (READ_ONCE(req->cancelled)) {
		kjob_request_post(req, KJOB_CANCELLED, -ECANCELED);
		return 1;
	}
	if (plan && plan->has_inputs) {
		if (!kjob_deps_is_decided(plan)) {
			req->plan_input.task = &plan->event;
			kjob_task_after(&req->task, KJOB_AFTER_ALL, &req->plan_input, 1);
		} else if (plan->decision.status != KJOB_DEP_SUCCESS) {
			kjob_request_post(req, KJOB_SKIPPED, plan->decision.result);
			return 1;
		}
	}

	atomic_set(&req->completion_refs, 2);
	ret = kjob_submit_batch_interruptible(req->pool, &job, 1);
	if (ret < 0)
		return ret;
	/*
	 * Order the submit's store of job->state before the load of req->cancelled. Pairs with
	 * smp_store_mb() in kjob_request_cancel(), so that at least one side cancels the job.
	 */
	smp_mb();
	if (READ_ONCE(req->cancelled))
		kjob_cancel(job);
	put_completion_ref(req);
	return ret;
}
