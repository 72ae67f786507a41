// SPDX-License-Identifier: GPL-2.0-only
/*
 * Plans with their members and results, scopes, semaphores, and KJOB_IOC_RELEASE.
 */
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "../compat.h"
#include "dependency.h"
#include "device.h"
#include "file.h"
#include "plan.h"

#define KNOWN_FLAGS (KJOB_PLAN_OPTIONAL | KJOB_PLAN_UNJUDGED | KJOB_PLAN_FIXED_DELAY)

void kjob_plan_destroy(struct kjob_objects *objects, struct kjob_object *object)
{
	struct kjob_dev_plan *plan = container_of(object, struct kjob_dev_plan, object);

	kjob_deps_unlink(plan);
	kjob_object_put(objects, plan->semaphore);
	kjob_object_put(objects, plan->scope);
	kvfree(plan);
}

static int check_params(const struct kjob_plan *params)
{
	if (params->flags & ~KNOWN_FLAGS || params->follow > KJOB_ALWAYS ||
	    (params->runs && !params->period_ns))
		return -EINVAL;
	if (params->nr_inputs > KJOB_INPUTS_MAX)
		return -E2BIG;
	if (params->retries > KJOB_RETRIES_MAX || params->backoff_ns > KJOB_BACKOFF_MAX_NS ||
	    (params->delay_ns | params->timeout_ns | params->period_ns) > KTIME_MAX ||
	    params->runs != (unsigned long)params->runs)
		return -ERANGE;
	return 0;
}

static int fill_plan(struct kjob_dev_plan *plan, const struct kjob_plan *params,
		     const struct kjob_plan_batch *batch)
{
	struct kjob_objects *objects = &plan->file->objects;

	INIT_LIST_HEAD(&plan->dependents);
	plan->delay = params->delay_ns;
	plan->timeout = params->timeout_ns;
	plan->backoff = params->backoff_ns;
	plan->period = params->period_ns;
	plan->runs = params->runs;
	plan->jobs = params->jobs;
	plan->retries = params->retries;
	plan->flags = params->flags;
	plan->semaphore = kjob_object_get(objects, params->semaphore, kjob_semaphore_destroy);
	plan->scope = kjob_object_get(objects, params->scope, kjob_scope_destroy);
	if ((params->semaphore && !plan->semaphore) || (params->scope && !plan->scope))
		return -ENOENT;
	return params->nr_inputs ? kjob_deps_link(plan, params, batch) : 0;
}

/* Returns the new plan's id, or an error. batch->nr_plans plans of @batch precede it. */
static int create_plan(struct kjob_file *file, const struct kjob_plan *params,
		       const struct kjob_plan_batch *batch)
{
	struct kjob_dev_plan *plan;
	size_t size = params->nr_inputs ? struct_size(plan, edges, params->nr_inputs) :
					  offsetof(struct kjob_dev_plan, race_node);
	int err = check_params(params);

	if (err)
		return err;
	guard(mutex)(&file->lock);
	plan = kjob_object_alloc(&file->objects, size, kjob_plan_destroy);
	if (IS_ERR(plan))
		return PTR_ERR(plan);
	plan->file = file;
	err = fill_plan(plan, params, batch);
	if (!err)
		return kjob_object_publish(&file->objects, &plan->object);
	kjob_object_put(&file->objects, plan);
	return err;
}

int kjob_ioctl_plan_create(struct kjob_file *file, void *arg)
{
	return create_plan(file, arg, &(struct kjob_plan_batch){});
}

/* Creates the plan of @batch at index batch->nr_plans, and writes its id. */
static int create_next_plan(struct kjob_file *file, const struct kjob_plan_batch *batch)
{
	u32 __user *ids = u64_to_user_ptr(batch->ids);
	struct kjob_plan params;
	u64 address = batch->plans + (u64)batch->nr_plans * batch->plan_size;
	int err = copy_struct_from_user(&params, sizeof(params), u64_to_user_ptr(address),
					batch->plan_size);
	int id = err ?: create_plan(file, &params, batch);

	if (id < 0 || !put_user(id, ids + batch->nr_plans))
		return min(id, 0);
	kjob_ioctl_release(file, &(struct kjob_release){ .id = id });
	return -EFAULT;
}

int kjob_ioctl_plan_create_batch(struct kjob_file *file, void *arg)
{
	struct kjob_plan_batch *batch = arg;
	u32 count = batch->nr_plans;
	int err = 0;

	if (batch->reserved || batch->plan_size < offsetofend(struct kjob_plan, runs) ||
	    batch->plan_size > PAGE_SIZE)
		return -EINVAL;
	for (batch->nr_plans = 0; !err && batch->nr_plans < count; batch->nr_plans += !err) {
		err = fatal_signal_pending(current) ? -EINTR : create_next_plan(file, batch);
		cond_resched();
	}
	return batch->nr_plans ?: err;
}

/* Adds @req to the plan that @desc names. The caller holds the file's lock. */
int kjob_plan_add_request(struct kjob_request *req, const struct kjob_desc *desc)
{
	struct kjob_dev_plan *plan =
		kjob_object_find(&req->file->objects, desc->plan, kjob_plan_destroy);

	if (!plan)
		return -ENOENT;
	/* A detached job outlives the file, and these features need the file. */
	if (desc->flags & KJOB_JOB_DETACH &&
	    (plan->jobs || plan->has_inputs || plan->semaphore || plan->scope))
		return -EINVAL;
	if (plan->jobs && plan->nr_added == plan->jobs)
		return -ENOSPC;
	plan->object.users++;
	plan->nr_added++;
	req->plan = plan;
	hlist_add_head(&req->member, &plan->members);
	req->cancelled = plan->superseded;
	return 0;
}

/* @req was collected, or withdrawn before its submit. The caller holds the file's lock. */
void kjob_plan_remove_request(struct kjob_request *req)
{
	struct kjob_dev_plan *plan = req->plan;

	req->plan = NULL;
	hlist_del(&req->member);
	/* Otherwise an unbounded chain of plans would keep all its predecessors allocated. */
	if (kjob_deps_is_decided(plan))
		kjob_deps_unlink(plan);
	kjob_object_put(&plan->file->objects, plan);
}

/*
 * Cancels the current and future jobs of @plan. @stop_running is as for
 * kjob_request_cancel(). The caller holds the file's lock.
 */
void kjob_plan_cancel_jobs(struct kjob_dev_plan *plan, bool stop_running)
{
	struct kjob_request *req;

	if (plan->all_cancelled)
		return;
	WRITE_ONCE(plan->superseded, true);
	plan->all_cancelled = stop_running;
	hlist_for_each_entry(req, &plan->members, member) {
		kjob_request_cancel(req, stop_running);
		cond_resched();
	}
}

static struct kjob_dep_result get_dep_result(const struct kjob_dev_plan *plan,
					     const struct kjob_completion *completion)
{
	enum kjob_dep_status status =
		completion->outcome == KJOB_SKIPPED ?
			completion->skip_reason :
			kjob_classify_outcome(completion->outcome, READ_ONCE(plan->superseded));

	if (status == KJOB_DEP_FAILURE && plan->flags & KJOB_PLAN_OPTIONAL)
		return (struct kjob_dep_result){ KJOB_DEP_SUCCESS, 0 };
	return (struct kjob_dep_result){ status, completion->result };
}

/* A decided race handles its inputs' errors. For skipped jobs, see &struct kjob_scope_params. */
static bool counts_for_scope(const struct kjob_dev_plan *plan, enum kjob_outcome outcome,
			     enum kjob_dep_status status)
{
	if (!plan->scope || plan->flags & KJOB_PLAN_UNJUDGED)
		return false;
	return status == KJOB_DEP_SUCCESS ||
	       (!READ_ONCE(plan->superseded) &&
		(status == KJOB_DEP_FAILURE || outcome != KJOB_SKIPPED));
}

/* Posts @req, and passes its result to the scope and the dependents of @plan. Any context. */
void kjob_plan_post_request(struct kjob_dev_plan *plan, struct kjob_request *req)
{
	struct kjob_dep_result result = get_dep_result(plan, &req->completion);
	struct kjob_file *file = plan->file;
	int ready;

	/* Once @req is in the completion queue, only RCU keeps @file allocated. */
	guard(rcu)();
	/* Neither a member that the scope cancels nor a dependent may be posted before @req. */
	scoped_guard(raw_spinlock_irqsave, &file->graph_lock) {
		if (counts_for_scope(plan, req->completion.outcome, result.status))
			kjob_scope_report(&plan->scope->scope, result);
		if (plan->jobs)
			kjob_deps_add_result(plan, result);
		ready = kjob_cq_add(&file->cq, &req->node);
		if (kjob_deps_evaluate(file))
			queue_work(kjob_device_wq, &file->graph_work);
	}
	kjob_cq_wake(&file->cq, ready);
}

void kjob_semaphore_destroy(struct kjob_objects *objects, struct kjob_object *object)
{
	kvfree(container_of(object, struct kjob_dev_semaphore, object));
}

int kjob_ioctl_semaphore_create(struct kjob_file *file, void *arg)
{
	const struct kjob_semaphore_params *params = arg;
	struct kjob_dev_semaphore *semaphore;

	if (!params->permits)
		return -EINVAL;
	guard(mutex)(&file->lock);
	semaphore = kjob_object_alloc(&file->objects, sizeof(*semaphore), kjob_semaphore_destroy);
	if (IS_ERR(semaphore))
		return PTR_ERR(semaphore);
	kjob_semaphore_init(&semaphore->semaphore, params->permits);
	return kjob_object_publish(&file->objects, &semaphore->object);
}

/* The scope has no job or child left, so the join waits at most for a callback to return. */
void kjob_scope_destroy(struct kjob_objects *objects, struct kjob_object *object)
{
	struct kjob_dev_scope *scope = container_of(object, struct kjob_dev_scope, object);
	long result = kjob_scope_join(&scope->scope);

	if (scope->result)
		*scope->result = result;
	kjob_object_put(objects, scope->parent);
	kvfree(scope);
}

int kjob_ioctl_scope_create(struct kjob_file *file, void *arg)
{
	const struct kjob_scope_params *params = arg;
	struct kjob_scope_config config = {
		.rule = params->rule,
		.manual_results = true,
		.timeout = params->timeout_ns < KTIME_MAX ? params->timeout_ns : 0,
	};
	struct kjob_dev_scope *scope, *parent;

	if (params->rule > KJOB_SCOPE_SEQUENCE || params->reserved)
		return -EINVAL;
	guard(mutex)(&file->lock);
	parent = kjob_object_find(&file->objects, params->parent, kjob_scope_destroy);
	if (params->parent && !parent)
		return -ENOENT;
	if (parent && parent->depth == KJOB_SCOPE_DEPTH_MAX)
		return -E2BIG;
	scope = kjob_object_alloc(&file->objects, sizeof(*scope), kjob_scope_destroy);
	if (IS_ERR(scope))
		return PTR_ERR(scope);

	scope->parent = kjob_object_get(&file->objects, params->parent, kjob_scope_destroy);
	scope->depth = parent ? parent->depth + 1 : 1;
	config.parent = parent ? &parent->scope : NULL;
	kjob_scope_open(&scope->scope, &config);
	return kjob_object_publish(&file->objects, &scope->object);
}

int kjob_dev_scope_cancel(struct kjob_file *file, u64 id)
{
	struct kjob_dev_scope *scope;

	guard(mutex)(&file->lock);
	scope = id > U32_MAX ? NULL : kjob_object_find(&file->objects, id, kjob_scope_destroy);
	if (!scope)
		return -ENOENT;
	kjob_scope_cancel(&scope->scope);
	return 0;
}

int kjob_ioctl_release(struct kjob_file *file, void *arg)
{
	struct kjob_release *release = arg;
	struct kjob_dev_scope *scope;

	guard(mutex)(&file->lock);
	if (!kjob_object_find(&file->objects, release->id, NULL))
		return -ENOENT;
	scope = kjob_object_find(&file->objects, release->id, kjob_scope_destroy);
	if (scope && scope->object.users > 1)
		return -EBUSY;
	release->result = 0;
	if (scope)
		scope->result = &release->result;
	kjob_object_release(&file->objects, release->id);
	return 0;
}
