// SPDX-License-Identifier: GPL-2.0-only
/*
 * The table of ioctls, and the copying of their size-first structs.
 */
#include <linux/fs.h>
#include <linux/nospec.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "file.h"
#include "ioctl.h"
#include "monitor.h"
#include "operation.h"
#include "plan.h"
#include "pool.h"
#include "submit.h"

/* The largest descriptor or completion size that a caller may pass, in bytes. */
#define ITEM_SIZE_MAX 1024

static int get_info(struct kjob_file *file, void *arg)
{
	struct kjob_info *info = arg;

	info->abi_version = KJOB_ABI_VERSION;
	info->features = KJOB_FEATURE_DETACH | KJOB_FEATURE_SKIP_REASON | KJOB_FEATURE_PLAN_BATCH |
			 (IS_ENABLED(CONFIG_MEMCG) ? KJOB_FEATURE_MEMCG : 0);
	info->name_max = KJOB_NAME_MAX;
	info->capacity_max = KJOB_CAPACITY_MAX;
	info->workers_max = KJOB_WORKERS_MAX;
	info->user_pools_max = KJOB_USER_POOLS_MAX;
	info->user_workers_max = KJOB_USER_WORKERS_MAX;
	info->uncollected_max = KJOB_UNCOLLECTED_MAX;
	info->objects_max = KJOB_OBJECTS_MAX;
	info->inputs_max = KJOB_INPUTS_MAX;
	info->uncollected_limit = READ_ONCE(file->limit);
	info->uncollected = READ_ONCE(file->cq.expected);
	return 0;
}

struct ioctl_spec {
	int (*handle)(struct kjob_file *file, void *arg);
	size_t size;
	/* The size that the struct had when it was introduced. */
	size_t min_size;
	/* Whether the struct is copied back to the caller. */
	bool has_reply;
	/* Destroys what @handle created, if copying the reply with its id fails. */
	void (*undo)(struct kjob_file *file, void *arg);
};

#define IOCTL(name, handler, type, last_field, reply, ...)                               \
	[_IOC_NR(KJOB_IOC_##name)] = { .handle = (handler),                              \
				       .size = sizeof(struct type),                      \
				       .min_size = offsetofend(struct type, last_field), \
				       .has_reply = (reply),                             \
				       __VA_ARGS__ }

/* KJOB_IOC_SUBMIT bypasses the table: it is the hot path, and it replies after an error too. */
static const struct ioctl_spec ioctls[] = {
	IOCTL(INFO, get_info, kjob_info, inputs_max, true),
	IOCTL(SET_LIMIT, kjob_ioctl_set_limit, kjob_limit, uncollected, false),
	IOCTL(CANCEL, kjob_ioctl_cancel, kjob_cancellation, id, false),
	IOCTL(OP_INFO, kjob_ioctl_op_info, kjob_op_info, args, true),
	IOCTL(POOL_CREATE, kjob_ioctl_pool_create, kjob_pool_params, reserved, true,
	      .undo = kjob_undo_pool_create),
	IOCTL(POOL_SET, kjob_ioctl_pool_set, kjob_pool_params, reserved, true),
	IOCTL(POOL_GET, kjob_ioctl_pool_get, kjob_pool_params, reserved, true),
	IOCTL(POOL_STATS, kjob_ioctl_pool_stats, kjob_pool_report, stats.context_switches, true),
	IOCTL(POOL_SHUTDOWN, kjob_ioctl_pool_shutdown, kjob_pool_stop, stats.context_switches,
	      true),
	IOCTL(PLAN_CREATE, kjob_ioctl_plan_create, kjob_plan, runs, false),
	IOCTL(SEMAPHORE_CREATE, kjob_ioctl_semaphore_create, kjob_semaphore_params, permits, false),
	IOCTL(SCOPE_CREATE, kjob_ioctl_scope_create, kjob_scope_params, timeout_ns, false),
	IOCTL(RELEASE, kjob_ioctl_release, kjob_release, result, true),
	IOCTL(POOL_DETAIL, kjob_ioctl_pool_detail, kjob_pool_detail, latency, true),
	IOCTL(DUMP, kjob_ioctl_dump, kjob_dump, length, true),
	IOCTL(PLAN_CREATE_BATCH, kjob_ioctl_plan_create_batch, kjob_plan_batch, reserved, false),
};

/* Returns the size of the caller's struct. */
static __always_inline int read_struct(void *to, size_t size, size_t min_size, u32 __user *from)
{
	u32 user_size;

	if (get_user(user_size, from))
		return -EFAULT;
	if (user_size < min_size)
		return -EINVAL;
	if (user_size > PAGE_SIZE)
		return -E2BIG;
	return copy_struct_from_user(to, size, from, user_size) ?: user_size;
}

static int dispatch_ioctl(struct kjob_file *file, const struct ioctl_spec *spec, u32 __user *uarg)
{
	void *arg __free(kfree) = kmalloc(spec->size, GFP_KERNEL);
	int size, ret;

	if (!arg)
		return -ENOMEM;
	size = read_struct(arg, spec->size, spec->min_size, uarg);
	if (size < 0)
		return size;
	size = spec->has_reply ? min_t(size_t, size, spec->size) : 0;
	/* Check that the reply is writable before the handler has any effect. */
	if (copy_to_user(uarg, arg, size))
		return -EFAULT;
	ret = spec->handle(file, arg);
	if (ret < 0 || !copy_to_user(uarg, arg, size))
		return ret;
	if (spec->undo)
		spec->undo(file, arg);
	return -EFAULT;
}

static bool is_item_size_valid(size_t size, size_t min_size)
{
	return size >= min_size && size <= ITEM_SIZE_MAX && IS_ALIGNED(size, sizeof(u64));
}

static bool is_batch_valid(const struct kjob_batch *batch)
{
	return batch->min_completions <= batch->max_completions &&
	       (!batch->nr_jobs || is_item_size_valid(batch->job_size, sizeof(struct kjob_desc))) &&
	       (!batch->max_completions ||
		is_item_size_valid(batch->completion_size, sizeof(struct kjob_completion)));
}

static int submit_and_collect(struct kjob_file *file, struct kjob_batch __user *ubatch)
{
	struct kjob_batch batch;
	int ret = read_struct(&batch, sizeof(batch), sizeof(batch), &ubatch->size);

	if (ret < 0)
		return ret;
	if (put_user(0, &ubatch->submitted))
		return -EFAULT;
	if (!is_batch_valid(&batch))
		return -EINVAL;

	batch.submitted = 0;
	ret = batch.nr_jobs ? kjob_file_submit(file, &batch) : 0;
	if (batch.submitted && put_user(batch.submitted, &ubatch->submitted))
		return -EFAULT;
	if (!ret && batch.max_completions)
		ret = kjob_file_collect(file, &batch);
	/*
	 * If batch.submitted is 0, return -ERESTARTNOHAND: the ioctl restarts after SIGSTOP or
	 * a freeze, and fails with EINTR if a signal handler ran.
	 */
	return ret == -EINTR && !batch.submitted ? -ERESTARTNOHAND : ret;
}

long kjob_ioctl(struct file *filp, unsigned int command, unsigned long arg)
{
	/* An index beyond the table becomes zero, and then fails the comparison with @command. */
	unsigned int nr = array_index_nospec(_IOC_NR(command), ARRAY_SIZE(ioctls));

	if (likely(command == KJOB_IOC_SUBMIT))
		return submit_and_collect(filp->private_data, (void __user *)arg);
	if (command != _IO(KJOB_IOC_TYPE, nr) || !ioctls[nr].handle)
		return -ENOTTY;
	return dispatch_ioctl(filp->private_data, &ioctls[nr], (void __user *)arg);
}
