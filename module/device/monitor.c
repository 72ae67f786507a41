// SPDX-License-Identifier: GPL-2.0-only
/*
 * Monitoring from userspace: KJOB_IOC_POOL_DETAIL, and the dump by ioctl and in debugfs.
 * Nothing is copied to userspace until the walk of the pools has finished.
 */
#include <linux/debugfs.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/user_namespace.h>

#include "../compat.h"
#include "admin.h"
#include "monitor.h"
#include "operation.h"
#include "pool.h"
#include "request.h"

static struct dentry *debugfs_dir;

/* The &kjob_pool_config.job_name callback: returns the name of the request's operation. */
const char *kjob_request_get_name(const struct kjob *job)
{
	const struct kjob_request *req = job_to_request(job);
	struct kjob_op_entry *op;
	struct kjob *request_job;

	/* @job may not be embedded in @req, and either may have been freed, so reads can fault. */
	if (get_kernel_nofault(request_job, &req->call.job) || request_job != job ||
	    get_kernel_nofault(op, &req->op))
		return NULL;
	return kjob_op_get_name(op);
}

/* The pools that @file may see: the one with @id, or all for zero. */
struct selection {
	struct kjob_file *file;
	u64 id;
};

static bool is_selected(struct kjob_pool *pool, void *data)
{
	const struct selection *selection = data;
	struct kjob_pool_config config;

	if (selection->id && selection->id != kjob_pool_id(pool))
		return false;
	kjob_pool_get_config(pool, &config);
	return kjob_dev_pool_get_kind(selection->file, pool, &config) >= 0;
}

static int copy_cpu_stats_to_user(const struct kjob_pool_detail *detail,
				  const struct kjob_cpu_stats *cpus)
{
	size_t copy_size = min_t(size_t, detail->cpu_size, sizeof(*cpus));
	char __user *to = u64_to_user_ptr(detail->cpus);

	for (unsigned int i = 0; i < min(detail->nr_cpus, detail->max_cpus); i++) {
		if (copy_to_user(to, &cpus[i], copy_size) ||
		    clear_user(to + copy_size, detail->cpu_size - copy_size))
			return -EFAULT;
		to += detail->cpu_size;
	}
	return 0;
}

int kjob_ioctl_pool_detail(struct kjob_file *file, void *arg)
{
	struct kjob_cpu_stats *cpus __free(kvfree) =
		kvcalloc(nr_cpu_ids, sizeof(*cpus), GFP_KERNEL);
	struct kjob_pool_detail *detail = arg;
	struct kjob_pool_query query = {
		.file = file, .id = detail->id, .detail = detail, .cpu_stats = cpus
	};

	if (!cpus)
		return -ENOMEM;
	if (detail->max_cpus &&
	    (detail->cpu_size < offsetofend(struct kjob_cpu_stats, blocked_ns) ||
	     detail->cpu_size > PAGE_SIZE))
		return -EINVAL;
	return kjob_pool_search(&query) ?: copy_cpu_stats_to_user(detail, cpus);
}

/* Stacks need CAP_SYS_ADMIN, as /proc/PID/stack does. */
int kjob_ioctl_dump(struct kjob_file *file, void *arg)
{
	struct kjob_snapshot *snapshot __free(kjob_snapshot_free) = NULL;
	char *text __free(kvfree) = NULL;
	struct kjob_dump *dump = arg;

	if (dump->reserved)
		return -EINVAL;
	snapshot = kjob_snapshot_take(is_selected, &(struct selection){ file, dump->id },
				      kjob_is_admin_noaudit() ? KJOB_SNAPSHOT_STACKS : 0);
	text = kjob_snapshot_format(snapshot);
	if (IS_ERR(text))
		return PTR_ERR(text);
	if (dump->id && list_empty(&snapshot->pools))
		return -ENOENT;

	dump->length = strlen(text);
	if (copy_to_user(u64_to_user_ptr(dump->text), text, min(dump->length, dump->text_size)))
		return -EFAULT;
	return 0;
}

static int dump_show(struct seq_file *seq, void *unused)
{
	bool is_admin = file_ns_capable(seq->file, &init_user_ns, CAP_SYS_ADMIN);
	struct kjob_snapshot *snapshot __free(kjob_snapshot_free) =
		kjob_snapshot_take(NULL, NULL, is_admin ? KJOB_SNAPSHOT_STACKS : 0);
	char *text __free(kvfree) = kjob_snapshot_format(snapshot);

	if (IS_ERR(text))
		return PTR_ERR(no_free_ptr(text));
	seq_puts(seq, text);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(dump);

void __init kjob_debugfs_init(void)
{
	debugfs_dir = debugfs_create_dir("kjob", NULL);
	debugfs_create_file("dump", 0400, debugfs_dir, NULL, &dump_fops);
}

void kjob_debugfs_exit(void)
{
	debugfs_remove(debugfs_dir);
}
