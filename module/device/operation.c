// SPDX-License-Identifier: GPL-2.0-only
/*
 * The registry of operations.
 */
#include <linux/err.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/wait_bit.h>
#include <linux/xarray.h>

#include "operation.h"

/* Written under registry_lock; read under it or RCU. */
static DEFINE_XARRAY_ALLOC1(registry);
static DEFINE_MUTEX(registry_lock);
static u32 next_id;

static bool copy_name(char *to, const char *name)
{
	return name && strscpy(to, name, KJOB_NAME_MAX + 1) > 0 &&
	       !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-")];
}

static bool copy_text(char *to, const char *text)
{
	return text && strscpy(to, text, KJOB_TEXT_MAX + 1) > 0;
}

static u64 get_last_choice(const char *choices)
{
	u64 last = 0;

	while (*choices)
		last += *choices++ == '|';
	return last;
}

static bool describe_arg(struct kjob_arg_info *info, const struct kjob_op_arg *arg)
{
	info->type = arg->type;
	info->flags = arg->option ? KJOB_ARG_OPTION : 0;
	info->min = arg->min;

	switch (arg->type) {
	case KJOB_ARG_INTEGER:
		info->max = U64_MAX;
		break;
	case KJOB_ARG_DURATION:
		info->max = KTIME_MAX;
		break;
	case KJOB_ARG_ERRNO:
		info->max = MAX_ERRNO;
		break;
	case KJOB_ARG_CHOICE:
		if (!copy_text(info->choices, arg->choices))
			return false;
		info->max = get_last_choice(arg->choices);
		break;
	case KJOB_ARG_FILE:
		if (arg->option)
			return false;
		info->max = U64_MAX;
		break;
	default:
		return false;
	}
	info->max = min_not_zero(info->max, arg->max);
	return copy_name(info->name, arg->name) && info->min <= info->max &&
	       !(arg->option && arg->min);
}

/* Assigns each argument its slots in &kjob_desc.args. Unused slots accept only zero. */
static bool describe_args(struct kjob_op_entry *entry, const struct kjob_op_arg *args)
{
	unsigned int i, slot = 0;

	entry->file_slot = -1;
	for (i = 0; i < KJOB_ARGS_MAX && args[i].name; i++) {
		struct kjob_arg_info *info = &entry->info.args[i];
		unsigned int end = slot + (args[i].type == KJOB_ARG_FILE ? 3 : 1);

		if (end > KJOB_ARGS_MAX || !describe_arg(info, &args[i]))
			return false;
		if (args[i].type == KJOB_ARG_FILE)
			entry->file_slot = slot;
		for (info->slot = slot; slot < end; slot++) {
			entry->min[slot] = info->min;
			entry->max[slot] = info->max;
		}
	}
	entry->info.nr_args = i;
	entry->nr_slots = slot;
	return true;
}

static struct kjob_op_entry *find_by_name(const char *name)
{
	struct kjob_op_entry *entry;
	unsigned long id;

	lockdep_assert_held(&registry_lock);
	xa_for_each(&registry, id, entry)
		if (!strncmp(entry->info.name, name, sizeof(entry->info.name)))
			return entry;
	return NULL;
}

/**
 * kjob_op_register - make an operation available to userspace
 * @op: the operation, which must stay valid until kjob_op_unregister()
 *
 * Context: May sleep.
 * Return: 0, -EINVAL for a bad description, -EEXIST or -ENOMEM.
 */
int kjob_op_register(const struct kjob_op *op)
{
	struct kjob_op_entry *entry __free(kfree) = kzalloc(sizeof(*entry), GFP_KERNEL);
	int err;

	if (!entry)
		return -ENOMEM;
	if (!op->run || !op->owner || op->output > KJOB_OUTPUT_TEXT ||
	    !copy_name(entry->info.name, op->name) ||
	    !copy_text(entry->info.summary, op->summary) || !describe_args(entry, op->args))
		return -EINVAL;
	entry->info.output = op->output;
	entry->info.flags = op->suspends ? KJOB_OP_SUSPENDS : 0;
	entry->run = op->run;
	entry->module = op->owner == THIS_MODULE ? NULL : op->owner;
	entry->needs_refs = entry->module || entry->file_slot >= 0 || op->allocates;
	entry->op = op;
	refcount_set(&entry->users, 1);

	guard(mutex)(&registry_lock);
	if (find_by_name(op->name))
		return -EEXIST;
	/* Cyclic, so that an id kept past an unload does not refer to another operation. */
	err = xa_alloc_cyclic(&registry, &entry->info.id, entry, xa_limit_32b, &next_id,
			      GFP_KERNEL);
	if (err < 0)
		return err;
	entry = NULL;
	return 0;
}
EXPORT_SYMBOL_GPL(kjob_op_register);

static void drop_user(struct kjob_op_entry *entry)
{
	if (refcount_dec_and_test(&entry->users)) {
		/*
		 * Order the store of entry->users before the load of the wait queue in
		 * wake_up_var(). Pairs with the barrier in kjob_op_unregister()'s
		 * wait_var_event().
		 */
		smp_mb__after_atomic();
		wake_up_var(&entry->users);
	}
}

/**
 * kjob_op_unregister - unregister an operation
 * @op: a registered operation
 *
 * Waits for its jobs to complete. In a module's exit function there are none.
 *
 * Context: May sleep.
 */
void kjob_op_unregister(const struct kjob_op *op)
{
	struct kjob_op_entry *entry;

	scoped_guard(mutex, &registry_lock) {
		entry = find_by_name(op->name);
		if (WARN_ON(!entry || entry->op != op))
			return;
		xa_erase(&registry, entry->info.id);
	}
	drop_user(entry);
	wait_var_event(&entry->users, !refcount_read(&entry->users));
	kfree_rcu(entry, rcu);
}
EXPORT_SYMBOL_GPL(kjob_op_unregister);

/* Returns the name of @candidate, or NULL if it is not a registered entry. Call under RCU. */
const char *kjob_op_get_name(const struct kjob_op_entry *candidate)
{
	struct kjob_op_entry *entry;
	unsigned long id;

	xa_for_each(&registry, id, entry)
		if (entry == candidate)
			return entry->info.name;
	return NULL;
}

/* Returns the operation with its module pinned, or NULL. */
struct kjob_op_entry *kjob_op_get(u32 id)
{
	struct kjob_op_entry *entry;

	guard(rcu)();
	entry = xa_load(&registry, id);
	if (!entry || !entry->module)
		return entry;
	/* A count in entry->users blocks kjob_op_unregister(), so entry->module stays valid. */
	if (!refcount_inc_not_zero(&entry->users))
		return NULL;
	if (try_module_get(entry->module))
		return entry;
	drop_user(entry);
	return NULL;
}

void kjob_op_add_ref(struct kjob_op_entry *entry)
{
	if (entry->module) {
		refcount_inc(&entry->users);
		__module_get(entry->module);
	}
}

/* Any context. */
void kjob_op_put(struct kjob_op_entry *entry)
{
	if (entry && entry->module) {
		module_put(entry->module);
		drop_user(entry);
	}
}

int kjob_ioctl_op_info(struct kjob_file *file, void *arg)
{
	struct kjob_op_info *info = arg;
	u32 size = info->size, lookup = info->lookup;
	unsigned long id = info->id;
	struct kjob_op_entry *entry;

	guard(mutex)(&registry_lock);
	switch (lookup) {
	case KJOB_BY_ID:
		entry = xa_load(&registry, id);
		break;
	case KJOB_BY_NAME:
		entry = find_by_name(info->name);
		break;
	case KJOB_BY_NEXT:
		entry = xa_find_after(&registry, &id, U32_MAX, XA_PRESENT);
		break;
	default:
		return -EINVAL;
	}
	if (!entry)
		return -ENOENT;
	*info = entry->info;
	info->size = size;
	info->lookup = lookup;
	return 0;
}
