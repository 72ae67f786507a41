// SPDX-License-Identifier: MIT
/*
 * The steps that submit, collect and cancel jobs, and those that apply to a whole file.
 */
#include <limits.h>
#include <poll.h>
#include <sys/param.h>

#include "model.h"

/* Larger than the chunks in which the device copies descriptors. */
#define MAX_BATCH 300
#define MAX_COLLECT 64

const char *const op_names[NR_OPS] = {
	[NOP] = "nop",	 [SPIN] = "spin",     [SLEEP] = "sleep",   [WAIT] = "wait",
	[FAIL] = "fail", [SHA256] = "sha256", [PRIMES] = "primes", [SUM] = "sum",
};

void call_info(struct client *client)
{
	struct file *file = client->file;
	struct call call = CALL(INFO);
	struct kjob_info info = {};

	if (!check_call(&call, issue_ioctl(client, &call, KJOB_IOC_INFO, &info, sizeof(info))))
		return;
	require(info.abi_version == KJOB_ABI_VERSION, "version %u", info.abi_version);
	require(file->shared || (info.uncollected == file->uncollected.count &&
				 info.uncollected_limit == file->limit),
		"%u of %u uncollected", info.uncollected, info.uncollected_limit);
}

void call_set_limit(struct client *client)
{
	struct kjob_limit limit = { .uncollected = 1 + get_random_below(
							       get_random_one_in(4) ? 32 : 20000) };
	struct gauge *uncollected = &client->file->uncollected;
	struct call call = CALL(SET_LIMIT);

	uncollected->min_limit = MIN(uncollected->min_limit, limit.uncollected);
	if (inject_invalid_argument(&call.expected_errors, EINVAL))
		limit.uncollected = get_random_one_in(2) ? 0 : KJOB_UNCOLLECTED_MAX + 1;
	if (check_call(&call,
		       issue_ioctl(client, &call, KJOB_IOC_SET_LIMIT, &limit, sizeof(limit))))
		client->file->limit = limit.uncollected;
}

void call_op_info(struct client *client)
{
	struct kjob_op_info info = { .lookup = get_random_below(KJOB_BY_NEXT + 1) };
	struct call call = CALL(OP_INFO);
	enum op op = get_random_below(NR_OPS);

	if (inject_invalid_argument(&call.expected_errors, ENOENT))
		info.id = UINT_MAX;
	else if (info.lookup == KJOB_BY_NAME)
		snprintf(info.name, sizeof(info.name), "%s", op_names[op]);
	else
		info.id = model.op_ids[op] - (info.lookup == KJOB_BY_NEXT);
	if (inject_invalid_argument(&call.expected_errors, EINVAL))
		info.lookup = KJOB_BY_NEXT + 1;
	if (check_call(&call, issue_ioctl(client, &call, KJOB_IOC_OP_INFO, &info, sizeof(info))))
		require(info.id == model.op_ids[op] && !strcmp(info.name, op_names[op]),
			"operation %u", info.id);
}

static void generate_operation(struct job *job, bool detached)
{
	__u64 *args = job->desc.args;

	job->op = get_random_one_in(2) ? get_random_below(NR_OPS) :
		  get_random_one_in(3) ? FAIL :
					 NOP;
	/* A detached job's failure would be logged. */
	if (detached && job->op == FAIL)
		job->op = NOP;
	job->desc.op = model.op_ids[job->op];
	switch (job->op) {
	case SPIN:
		args[0] = get_random_below(20 * US);
		break;
	case SLEEP:
	case WAIT:
		args[0] = model.features.endless_jobs && !detached && get_random_one_in(16) ?
				  HOUR :
				  get_random_below(200 * US);
		args[1] = get_random_below(2) * US;
		break;
	case FAIL:
		/* The range includes the errnos that the device itself returns. */
		args[0] = 1 + get_random_below(130);
		args[1] = get_random_below(3);
		break;
	case PRIMES:
		args[0] = get_random_below(100);
		args[1] = get_random_below(200);
		break;
	case SHA256:
	case SUM:
		args[0] = inject_invalid_argument(&job->expected_errors, EBADF) ? INT_MAX :
										  model.data_fd;
		args[1] = job->op == SHA256 ? 1 : get_random_below(2 * sizeof(DATA));
		args[2] = job->op == SHA256    ? 3 :
			  get_random_one_in(2) ? KJOB_TO_END :
						 get_random_below(sizeof(DATA));
		break;
	default:
		break;
	}
}

static void choose_plan(struct client *client, struct job *job)
{
	struct object *plan = choose_object(client->file, PLAN);
	bool detached = job->desc.flags & KJOB_JOB_DETACH;
	uint64_t jobs;

	if (!plan || (detached && is_endless(&plan->plan)))
		return;
	jobs = plan->plan.jobs;
	if (jobs && ((plan->submitter && plan->submitter != client) || plan->released.pending ||
		     (plan->nr_members == jobs && !get_random_one_in(16))))
		return;

	job->plan = plan;
	job->desc.plan = plan->id;
	if (is_missing(plan, PLAN, job->submit_time) == YES)
		return;
	if (detached && (jobs || plan->plan.nr_inputs || plan->plan.semaphore || plan->scope)) {
		expect_error(&job->expected_errors, YES, EINVAL);
		return;
	}
	if (jobs)
		plan->submitter = client;
	if (jobs && plan->nr_members == jobs) {
		expect_error(&job->expected_errors, YES, ENOSPC);
		return;
	}
	plan->nr_members += !!jobs;
	job->member = jobs ? YES : MAYBE;
}

static void corrupt_desc(struct expected_errors *errors, struct kjob_desc *desc)
{
	if (inject_invalid_argument(errors, EINVAL))
		desc->flags |= KJOB_JOB_DETACH << (1 + get_random_below(29));
	if (inject_invalid_argument(errors, EINVAL))
		desc->priority = KJOB_PRIO_LOW + 1;
	if (inject_invalid_argument(errors, EINVAL))
		desc->reserved = 1;
	if (inject_invalid_argument(errors, EOPNOTSUPP))
		desc->op = get_random_below(2) * UINT_MAX;
	if (inject_invalid_argument(errors, ERANGE))
		desc->args[KJOB_ARGS_MAX - 1] = 1;
}

/* Adds the job to the model before the ioctl, since another client may collect it first. */
static void add_job(struct client *client, const struct call *call, char *buffer, size_t size)
{
	struct file *file = client->file;
	struct job *job = &file->jobs[file->nr_jobs];
	bool detached = get_random_one_in(32);

	job->submit_time = call->start_time;
	job->pool = choose_pool(file);
	job->desc.id = file->nr_jobs++;
	job->desc.pool = job->pool->params.id;
	job->desc.priority = get_random_one_in(4) ? get_random_below(KJOB_PRIO_LOW + 1) :
						    KJOB_PRIO_NORMAL;
	job->desc.flags = (get_random_one_in(4) ? KJOB_JOB_TIMES : 0) |
			  (detached ? KJOB_JOB_DETACH : 0);
	generate_operation(job, detached);
	if (get_random_one_in(2))
		choose_plan(client, job);
	if (get_random_one_in(4))
		corrupt_desc(&job->expected_errors, &job->desc);

	memcpy(buffer, &job->desc, sizeof(job->desc));
	if (size > sizeof(job->desc))
		buffer[size - 1] = inject_invalid_argument(&job->expected_errors, E2BIG);
	job->pool->has_detached_jobs |= detached;
	update_gauge(&job->pool->slots, 1);
	update_gauge(&file->uncollected, 1);
}

static void commit_submit(struct client *client, struct job *job, bool consumed)
{
	if (job->plan && job->plan->submitter == client)
		job->plan->submitter = NULL;
	if (consumed) {
		job->consumed_time = ++model.clock;
		return;
	}
	require(job->state == IN_FLIGHT, "job %llu completed without being consumed", job->desc.id);
	if (job->plan && job->plan->plan.jobs && job->member)
		job->plan->nr_members--;
	job->state = NOT_CONSUMED;
	job->member = NO;
	update_gauge(&job->pool->slots, -1);
	update_gauge(&client->file->uncollected, -1);
}

static struct kjob_batch generate_batch(const struct file *file)
{
	struct kjob_batch batch = {
		.nr_jobs = get_random_one_in(3) ?
				   0 :
				   1 + get_random_below(get_random_one_in(512) ? MAX_BATCH : 4),
		.max_completions = get_random_one_in(3) ? 0 : 1 + get_random_below(MAX_COLLECT),
		.job_size = sizeof(struct kjob_desc) + 8 * get_random_one_in(8),
		.completion_size = sizeof(struct kjob_completion) + 8 * get_random_one_in(8),
	};

	batch.nr_jobs = MIN(batch.nr_jobs, MAX_JOBS - file->nr_jobs);
	if (get_random_one_in(8))
		batch.min_completions = get_random_below(batch.max_completions + 1);
	if (get_random_one_in(2))
		batch.timeout_ns = 1 + get_random_below(200 * US);
	return batch;
}

static void corrupt_batch(struct expected_errors *errors, struct kjob_batch *batch)
{
	if (inject_invalid_argument(errors, EINVAL))
		batch->min_completions = batch->max_completions + 1;
	else if (batch->nr_jobs && inject_invalid_argument(errors, EINVAL))
		batch->job_size = sizeof(struct kjob_desc) + (get_random_one_in(2) ? 1 : -8);
	else if (batch->max_completions && inject_invalid_argument(errors, EINVAL))
		batch->completion_size = sizeof(struct kjob_completion) - 8;
	else if (get_random_one_in(64))
		batch->jobs = 0;
	else if (get_random_one_in(64))
		batch->completions = 0;
}

/* On an unshared file, the numbers of consumed and of collected jobs are predictable. */
static void check_counts(const struct file *file, const struct kjob_batch *batch,
			 uint32_t uncollected_before, uint32_t collected)
{
	uint32_t free_entries = file->limit - MIN(uncollected_before, file->limit);
	uint32_t min_collected = MIN(batch->min_completions, uncollected_before + batch->submitted);

	require(batch->submitted == MIN(batch->nr_jobs, free_entries),
		"%u of %u consumed, with %u free entries", batch->submitted, batch->nr_jobs,
		free_entries);
	require(batch->timeout_ns || collected >= min_collected,
		"collected %u; expected at least %u", collected, min_collected);
}

void call_submit(struct client *client)
{
	struct kjob_completion completions[2 * MAX_COLLECT];
	struct kjob_desc descs[2 * MAX_BATCH];
	struct file *file = client->file;
	struct job *jobs = &file->jobs[file->nr_jobs];
	struct kjob_batch batch = generate_batch(file);
	uint32_t uncollected_before = file->uncollected.count;
	struct call call = CALL(SUBMIT);
	int ret;

	memset(descs, 0, batch.nr_jobs * batch.job_size);
	for (uint32_t i = 0; i < batch.nr_jobs; i++)
		add_job(client, &call, (char *)descs + i * batch.job_size, batch.job_size);
	batch.jobs = (uintptr_t)descs;
	batch.completions = (uintptr_t)completions;
	corrupt_batch(&call.expected_errors, &batch);
	ret = issue_ioctl(client, &call, KJOB_IOC_SUBMIT, &batch, sizeof(batch));

	require(batch.submitted <=
			(call.expected_errors.must_fail || !batch.jobs ? 0 : batch.nr_jobs),
		"%u consumed", batch.submitted);
	require(ret < 0 || batch.submitted == batch.nr_jobs ||
			was_full(&file->uncollected, call.start_time),
		"%u consumed", batch.submitted);
	for (uint32_t i = 0; i < batch.nr_jobs; i++)
		commit_submit(client, &jobs[i], i < batch.submitted);
	expect_error(&call.expected_errors, to_possible(!batch.jobs || !batch.completions), EFAULT);
	expect_error(&call.expected_errors, to_possible(model.features.signals), EINTR);
	if (!check_call(&call, ret))
		return;

	require((uint32_t)ret <= (batch.completions ? batch.max_completions : 0), "collected %d",
		ret);
	if (!file->shared)
		check_counts(file, &batch, uncollected_before, ret);
	for (int i = 0; i < ret; i++)
		check_completion(file, (void *)((char *)completions + i * batch.completion_size));
}

static void cancel_job(struct client *client, struct call *call, struct job *job)
{
	struct kjob_cancellation cancel = { .id = job->desc.id };
	bool consumed = job->consumed_time, has_ended = job->state != IN_FLIGHT;
	int ret;

	call->effect = &job->cancelled;
	ret = issue_ioctl(client, call, KJOB_IOC_CANCEL, &cancel, sizeof(cancel));
	expect_error(&call->expected_errors, has_ended ? YES : MAYBE, ENOENT);
	require(!check_call(call, ret) || ret == 1, "cancel returned %d", ret);
	job->definitely_cancelled |= consumed && (ret == 1 || ret == -ENOENT);
}

static void cancel_scope(struct client *client, struct call *call, struct object *scope)
{
	struct kjob_cancellation cancel = { .flags = KJOB_CANCEL_SCOPE, .id = scope->id };
	int ret;

	call->effect = &scope->cancelled;
	ret = issue_ioctl(client, call, KJOB_IOC_CANCEL, &cancel, sizeof(cancel));
	expect_error(&call->expected_errors, is_missing(scope, SCOPE, call->start_time), ENOENT);
	require(!check_call(call, ret) || !ret, "scope cancel returned %d", ret);
}

static void cancel_all(struct client *client, struct call *call)
{
	struct kjob_cancellation cancel = { .flags = KJOB_CANCEL_ALL,
					    .id = !model.features.cancels };
	struct file *file = client->file;
	int ret;

	expect_error(&call->expected_errors, to_definite(cancel.id), EINVAL);
	if (inject_invalid_argument(&call->expected_errors, EINVAL))
		cancel.flags |= KJOB_CANCEL_SCOPE << get_random_below(30);
	if (!call->expected_errors.must_fail)
		call->effect = &file->cancelled;
	ret = issue_ioctl(client, call, KJOB_IOC_CANCEL, &cancel, sizeof(cancel));
	if (!check_call(call, ret))
		return;
	require(file->shared || (uint32_t)ret <= file->uncollected.count, "cancel returned %d",
		ret);
	file->cancel_all_time = MAX(file->cancel_all_time, call->start_time);
}

void call_cancel(struct client *client)
{
	struct file *file = client->file;
	struct object *scope = get_random_one_in(8) ? choose_object(file, SCOPE) : NULL;
	struct call call = CALL(CANCEL);

	if (!model.features.cancels || !file->nr_jobs || get_random_one_in(8))
		cancel_all(client, &call);
	else if (scope)
		cancel_scope(client, &call, scope);
	else
		cancel_job(
			client, &call,
			&file->jobs[file->nr_jobs - 1 - get_random_below(MIN(file->nr_jobs, 8))]);
}

/* A job deadlocks if it depends on a later job of its own sequence scope. */
static bool may_never_complete(const struct file *file, const struct job *job)
{
	const struct object *plan = job->plan;

	return job->desc.args[0] == HOUR ||
	       (plan && (is_endless(&plan->plan) || !are_inputs_full(plan) ||
			 (plan->has_late_inputs && file->has_sequence)));
}

/* Skips the jobs that must complete without help, or because of an earlier cancel. */
void cancel_endless_jobs(struct file *file)
{
	for (struct job *job = file->jobs; job < file->jobs + file->nr_jobs; job++) {
		if (job->state != IN_FLIGHT || job->definitely_cancelled ||
		    job->consumed_time < file->cancel_all_time || !may_never_complete(file, job))
			continue;
		job->cancelled.pending++;
		kjob_cancel(file->fd, job->desc.id);
	}
}

static void report_lost_job(const struct file *file)
{
	const struct job *job = file->jobs;
	char *dump;

	while (job->state != IN_FLIGHT)
		job++;
	kjob_dump(file->fd, 0, &dump);
	report_violation("%u jobs never completed, starting with %llu (%s) in %s\n%s",
			 file->uncollected.count, job->desc.id, op_names[job->op],
			 job->pool->params.name, dump ?: "");
}

void drain_file(struct file *file)
{
	struct pollfd poll_fd = { .fd = file->fd, .events = POLLIN };
	struct kjob_completion completions[MAX_COLLECT];
	struct kjob_info info;

	while (file->uncollected.count) {
		int count;

		if (poll(&poll_fd, 1, TEST_TIMEOUT_NS / MS / 2) != 1)
			report_lost_job(file);
		count = kjob_collect(file->fd, completions, 0, ARRAY_SIZE(completions), 0);
		require(count > 0, "collect returned %d after POLLIN", count);
		for (int i = 0; i < count; i++)
			check_completion(file, &completions[i]);
	}
	require(!kjob_get_info(file->fd, &info) && !info.uncollected, "%u uncollected",
		info.uncollected);
}
