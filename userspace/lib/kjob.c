// SPDX-License-Identifier: MIT
/*
 * libkjob: one function for each use of an ioctl.
 */
#include "kjob.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

/* Large enough for most dumps, which then take one ioctl. */
#define INITIAL_DUMP_SIZE 65536

static int convert_result(int ret)
{
	return ret < 0 ? -errno : ret;
}

static int set_errno(int error)
{
	errno = error;
	return -error;
}

static int call_ioctl(int fd, unsigned long command, __u32 *size_field, size_t size)
{
	*size_field = size;
	return convert_result(ioctl(fd, command, size_field));
}

/* Fails with ENOENT if @name is too long, since a truncated name could match another object. */
static int copy_name(char to[KJOB_NAME_MAX + 1], const char *name)
{
	return memccpy(to, name, '\0', KJOB_NAME_MAX + 1) ? 0 : set_errno(ENOENT);
}

int kjob_open(void)
{
	return convert_result(open(KJOB_DEVICE, O_RDWR | O_CLOEXEC));
}

int kjob_get_info(int fd, struct kjob_info *info)
{
	memset(info, 0, sizeof(*info));
	return call_ioctl(fd, KJOB_IOC_INFO, &info->size, sizeof(*info));
}

int kjob_set_limit(int fd, uint32_t uncollected)
{
	struct kjob_limit limit = { .uncollected = uncollected };

	return call_ioctl(fd, KJOB_IOC_SET_LIMIT, &limit.size, sizeof(limit));
}

int kjob_exchange(int fd, struct kjob_batch *batch)
{
	batch->submitted = 0;
	batch->job_size = sizeof(struct kjob_desc);
	batch->completion_size = sizeof(struct kjob_completion);
	return call_ioctl(fd, KJOB_IOC_SUBMIT, &batch->size, sizeof(*batch));
}

int kjob_submit(int fd, const struct kjob_desc *jobs, uint32_t nr_jobs)
{
	struct kjob_batch batch = { .jobs = (uintptr_t)jobs, .nr_jobs = nr_jobs };
	int ret = kjob_exchange(fd, &batch);

	if (batch.submitted || !nr_jobs)
		return (int)batch.submitted;
	return ret < 0 ? ret : set_errno(EBUSY);
}

int kjob_collect(int fd, struct kjob_completion *completions, uint32_t min, uint32_t max,
		 uint64_t timeout_ns)
{
	struct kjob_batch batch = {
		.completions = (uintptr_t)completions,
		.min_completions = min,
		.max_completions = max,
		.timeout_ns = timeout_ns,
	};

	return kjob_exchange(fd, &batch);
}

int kjob_cancel(int fd, uint64_t id)
{
	struct kjob_cancellation cancel = { .id = id };

	return call_ioctl(fd, KJOB_IOC_CANCEL, &cancel.size, sizeof(cancel));
}

int kjob_cancel_all(int fd)
{
	struct kjob_cancellation cancel = { .flags = KJOB_CANCEL_ALL };

	return call_ioctl(fd, KJOB_IOC_CANCEL, &cancel.size, sizeof(cancel));
}

int kjob_plan_create(int fd, struct kjob_plan *plan)
{
	return call_ioctl(fd, KJOB_IOC_PLAN_CREATE, &plan->size, sizeof(*plan));
}

int kjob_plan_create_batch(int fd, const struct kjob_plan *plans, uint32_t nr_plans, uint32_t *ids)
{
	struct kjob_plan_batch batch = {
		.nr_plans = nr_plans,
		.plans = (uintptr_t)plans,
		.ids = (uintptr_t)ids,
		.plan_size = sizeof(*plans),
	};

	return call_ioctl(fd, KJOB_IOC_PLAN_CREATE_BATCH, &batch.size, sizeof(batch));
}

enum kjob_dep_status kjob_get_skip_reason(const struct kjob_completion *completion)
{
	return completion->outcome == KJOB_SKIPPED ? completion->skip_reason : KJOB_DEP_NONE;
}

int kjob_semaphore_create(int fd, uint32_t permits)
{
	struct kjob_semaphore_params params = { .permits = permits };

	return call_ioctl(fd, KJOB_IOC_SEMAPHORE_CREATE, &params.size, sizeof(params));
}

int kjob_scope_create(int fd, enum kjob_scope_rule rule, uint32_t parent, uint64_t timeout_ns)
{
	struct kjob_scope_params params = {
		.rule = rule,
		.parent = parent,
		.timeout_ns = timeout_ns,
	};

	return call_ioctl(fd, KJOB_IOC_SCOPE_CREATE, &params.size, sizeof(params));
}

int kjob_scope_cancel(int fd, uint32_t scope)
{
	struct kjob_cancellation cancel = { .flags = KJOB_CANCEL_SCOPE, .id = scope };

	return call_ioctl(fd, KJOB_IOC_CANCEL, &cancel.size, sizeof(cancel));
}

int kjob_release(int fd, uint32_t id, int64_t *result)
{
	struct kjob_release release = { .id = id };
	int ret = call_ioctl(fd, KJOB_IOC_RELEASE, &release.size, sizeof(release));

	if (result)
		*result = release.result;
	return ret;
}

int kjob_op_find(int fd, const char *name, struct kjob_op_info *op)
{
	*op = (struct kjob_op_info){ .lookup = KJOB_BY_NAME };
	return copy_name(op->name, name) ?:
					   call_ioctl(fd, KJOB_IOC_OP_INFO, &op->size, sizeof(*op));
}

int kjob_op_next(int fd, struct kjob_op_info *op)
{
	*op = (struct kjob_op_info){ .lookup = KJOB_BY_NEXT, .id = op->id };
	return call_ioctl(fd, KJOB_IOC_OP_INFO, &op->size, sizeof(*op));
}

int kjob_pool_create(int fd, struct kjob_pool_params *params)
{
	return call_ioctl(fd, KJOB_IOC_POOL_CREATE, &params->size, sizeof(*params));
}

int kjob_pool_set(int fd, struct kjob_pool_params *params)
{
	return call_ioctl(fd, KJOB_IOC_POOL_SET, &params->size, sizeof(*params));
}

static int look_up_pool(int fd, enum kjob_lookup lookup, struct kjob_pool_params *params)
{
	int ret;

	params->lookup = lookup;
	ret = call_ioctl(fd, KJOB_IOC_POOL_GET, &params->size, sizeof(*params));
	params->lookup = KJOB_BY_ID;
	return ret;
}

int kjob_pool_get(int fd, uint64_t pool, struct kjob_pool_params *params)
{
	params->id = pool;
	return look_up_pool(fd, KJOB_BY_ID, params);
}

int kjob_pool_find(int fd, const char *name, struct kjob_pool_params *params)
{
	return copy_name(params->name, name) ?: look_up_pool(fd, KJOB_BY_NAME, params);
}

int kjob_pool_next(int fd, struct kjob_pool_params *params)
{
	return look_up_pool(fd, KJOB_BY_NEXT, params);
}

int kjob_pool_get_stats(int fd, uint64_t pool, struct kjob_pool_stats *stats)
{
	struct kjob_pool_report report = { .id = pool };
	int ret = call_ioctl(fd, KJOB_IOC_POOL_STATS, &report.size, sizeof(report));

	*stats = report.stats;
	return ret;
}

int kjob_pool_get_latency(int fd, uint64_t pool, struct kjob_latency *latency)
{
	struct kjob_pool_detail detail = { .id = pool };
	int ret = call_ioctl(fd, KJOB_IOC_POOL_DETAIL, &detail.size, sizeof(detail));

	*latency = detail.latency;
	return ret;
}

int kjob_pool_get_cpu_stats(int fd, uint64_t pool, struct kjob_cpu_stats *cpus, uint32_t max)
{
	struct kjob_pool_detail detail = {
		.cpu_size = sizeof(*cpus),
		.id = pool,
		.cpus = (uintptr_t)cpus,
		.max_cpus = max,
	};

	return call_ioctl(fd, KJOB_IOC_POOL_DETAIL, &detail.size, sizeof(detail)) ?:
		       (int)detail.nr_cpus;
}

int kjob_dump(int fd, uint64_t pool, char **text)
{
	struct kjob_dump dump = { .id = pool, .text_size = INITIAL_DUMP_SIZE };

	for (;; dump.text_size = 2 * dump.length) {
		int err;

		*text = calloc((size_t)dump.text_size + 1, 1);
		if (!*text)
			return -ENOMEM;
		dump.text = (uintptr_t)*text;
		err = call_ioctl(fd, KJOB_IOC_DUMP, &dump.size, sizeof(dump));
		if (!err && dump.length <= dump.text_size)
			return (int)dump.length;
		free(*text);
		*text = NULL;
		if (err)
			return err;
	}
}

int kjob_pool_shutdown(int fd, uint64_t pool, uint32_t flags, uint64_t timeout_ns,
		       struct kjob_pool_stats *stats)
{
	struct kjob_pool_stop stop = { .id = pool, .flags = flags, .timeout_ns = timeout_ns };
	int ret = call_ioctl(fd, KJOB_IOC_POOL_SHUTDOWN, &stop.size, sizeof(stop));

	*stats = stop.stats;
	return ret;
}
