/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_DEVICE_OPERATION_H
#define KJOB_DEVICE_OPERATION_H

#include <linux/kjob.h>
#include <linux/refcount.h>

struct kjob_file;

/* A registered operation. Only @users changes. */
struct kjob_op_entry {
	long (*run)(struct kjob_call *call);
	/* NULL for a built-in operation, which outlives every job and needs no reference. */
	struct module *module;
	/* The index of the file argument in &kjob_call.args, or -1. */
	int file_slot;
	/* Its jobs need kjob_request_get_refs(). */
	bool needs_refs;
	unsigned int nr_slots;
	u64 min[KJOB_ARGS_MAX];
	u64 max[KJOB_ARGS_MAX];
	const struct kjob_op *op;
	refcount_t users;
	struct rcu_head rcu;
	struct kjob_op_info info;
};

struct kjob_op_entry *kjob_op_get(u32 id);
void kjob_op_add_ref(struct kjob_op_entry *entry);
void kjob_op_put(struct kjob_op_entry *entry);
const char *kjob_op_get_name(const struct kjob_op_entry *candidate);
int kjob_ioctl_op_info(struct kjob_file *file, void *arg);

#endif /* KJOB_DEVICE_OPERATION_H */
