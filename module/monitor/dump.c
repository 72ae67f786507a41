// SPDX-License-Identifier: GPL-2.0-only
/*
 * Formats a snapshot as text, for KJOB_IOC_DUMP and debugfs.
 */
#include <linux/export.h>
#include <linux/kjob.h>
#include <linux/seq_buf.h>
#include <linux/slab.h>
#include <linux/string_helpers.h>

#include "../compat.h"

#define INITIAL_SIZE (4 * PAGE_SIZE)

/* The indentation limit keeps the text size linear in the number of nested scopes. */
#define INDENT_MAX 32

static const char *const pool_states[] = {
	[KJOB_POOL_RUNNING] = "running",
	[KJOB_POOL_SHUTDOWN] = "shutdown",
	[KJOB_POOL_STOP] = "stop",
	[KJOB_POOL_TIDYING] = "tidying",
	[KJOB_POOL_TERMINATED] = "terminated",
};

static const char *const thread_states[] = {
	[KJOB_THREAD_IDLE] = "idle",
	[KJOB_THREAD_RUNNING] = "running",
	[KJOB_THREAD_BLOCKED] = "blocked",
};

static const char *const rule_names[] = {
	[KJOB_SCOPE_ALL_SUCCEED] = "all-succeed",
	[KJOB_SCOPE_FIRST_SUCCESS] = "first-success",
	[KJOB_SCOPE_WAIT_ALL] = "wait-all",
	[KJOB_SCOPE_SEQUENCE] = "sequence",
};

/* Per wait reason: the prefix of the list of targets, and the text if the list is empty. */
static const struct {
	const char *prefix;
	const char *without_targets;
} wait_texts[] = {
	[KJOB_AWAITS_JOB] = { "", "a job that is queued or not shown" },
	[KJOB_AWAITS_SCOPE] = { "", "a scope" },
	[KJOB_AWAITS_INPUTS] = { "", "its inputs" },
	[KJOB_AWAITS_RACE] = { "one of ", "one of its inputs" },
	[KJOB_AWAITS_TIME] = { .without_targets = "its time, in " },
	[KJOB_AWAITS_PERMIT] = { "a permit held by ", "a permit" },
	[KJOB_AWAITS_PROMISE] = { .without_targets = "its completion" },
	[KJOB_AWAITS_KICK] = { .without_targets = "a kick" },
	[KJOB_AWAITS_WORKER] = { .without_targets = "a worker" },
};

/* Escapes @name, since threads and other modules can choose arbitrary names. */
static void print_name(struct seq_buf *out, const char *name)
{
	for (; *name; name++) {
		char text[sizeof("\\xff")] = {};

		string_escape_mem(name, 1, text, sizeof(text), ESCAPE_HEX | ESCAPE_NAP, NULL);
		seq_buf_printf(out, "%s", text);
	}
}

static void print_seconds(struct seq_buf *out, u64 ns)
{
	u32 remainder_ns;
	u64 seconds = div_u64_rem(ns, NSEC_PER_SEC, &remainder_ns);

	seq_buf_printf(out, "%llu.%03us", seconds, (u32)(remainder_ns / NSEC_PER_MSEC));
}

static void print_label(struct seq_buf *out, const struct kjob_entry *entry)
{
	if (entry->kind == KJOB_ENTRY_SCOPE) {
		seq_buf_printf(out, "scope %u", entry->number);
		return;
	}
	seq_buf_printf(out, "job %u (", entry->number);
	print_name(out, entry->name);
	seq_buf_printf(out, ")");
}

static void print_wait(struct seq_buf *out, const struct kjob_entry *entry)
{
	seq_buf_printf(out, "waits for %s",
		       entry->nr_targets ? wait_texts[entry->awaits].prefix :
					   wait_texts[entry->awaits].without_targets);
	for (unsigned int i = 0; i < entry->nr_targets; i++) {
		seq_buf_printf(out, "%s", i ? ", " : "");
		print_label(out, entry->targets[i]);
	}
	if (entry->nr_targets && entry->nr_awaited > entry->nr_targets)
		seq_buf_printf(out, " and %u more", entry->nr_awaited - entry->nr_targets);
	if (entry->awaits == KJOB_AWAITS_TIME)
		print_seconds(out, entry->due_ns);
}

static void print_thread(struct seq_buf *out, const struct kjob_entry *entry)
{
	if (entry->kind == KJOB_ENTRY_WORKER) {
		seq_buf_printf(out, "  worker %u (pid %d, ", entry->worker, entry->pid);
	} else if (entry->comm[0]) {
		seq_buf_printf(out, "  inline in ");
		print_name(out, entry->comm);
		seq_buf_printf(out, " (pid %d, ", entry->pid);
	} else {
		seq_buf_printf(out, "  inline (");
	}
	seq_buf_printf(out, "CPU %u): %s", entry->cpu, thread_states[entry->state]);
	if (entry->state == KJOB_THREAD_IDLE)
		return;

	seq_buf_printf(out, " in ");
	print_label(out, entry);
	seq_buf_printf(out, ", age ");
	print_seconds(out, entry->age_ns);
	if (entry->awaits) {
		seq_buf_printf(out, ", ");
		print_wait(out, entry);
	}
	for (unsigned int i = 0; i < entry->nr_frames; i++)
		seq_buf_printf(out, "\n      %pB", (void *)entry->frames[i]);
}

static void print_pool(struct seq_buf *out, const struct kjob_pool_view *pool)
{
	const struct kjob_pool_stats *stats = &pool->stats;
	const struct kjob_entry *entry;

	seq_buf_printf(out, "pool %s (id %llu, %s): ", pool->name, pool->id,
		       pool_states[stats->state]);
	seq_buf_printf(out, "running %u, queued %u, waiting %u, blocked submitters %u\n",
		       stats->running, stats->queued, stats->waiting, stats->blocked_submitters);
	list_for_each_entry(entry, &pool->entries, node) {
		if (entry->kind == KJOB_ENTRY_WAITING) {
			seq_buf_printf(out, "  ");
			print_label(out, entry);
			seq_buf_printf(out, " ");
			print_wait(out, entry);
		} else {
			print_thread(out, entry);
		}
		seq_buf_printf(out, "\n");
		cond_resched();
	}
	if (pool->nr_unlisted)
		seq_buf_printf(out, "  and %u more waiting\n", pool->nr_unlisted);
}

static void print_member(struct seq_buf *out, const struct kjob_entry *entry, unsigned int depth)
{
	seq_buf_printf(out, "%*s", 2 * min_t(int, depth, INDENT_MAX), "");
	print_label(out, entry);
	if (entry->kind != KJOB_ENTRY_SCOPE) {
		seq_buf_printf(out, " in pool %s\n", entry->pool->name);
		return;
	}
	seq_buf_printf(out, " (%s%s): members %u\n",
		       entry->rule < ARRAY_SIZE(rule_names) ? rule_names[entry->rule] : "closing",
		       entry->stopped == -ETIME ? ", timed out" :
		       entry->stopped		? ", stopped" :
						  "",
		       entry->nr_members);
}

static void print_tree(struct seq_buf *out, const struct kjob_entry *entry)
{
	unsigned int depth = 0;

	while (entry) {
		print_member(out, entry, depth);
		if (entry->first_member) {
			entry = entry->first_member;
			depth++;
			continue;
		}
		for (; depth && !entry->next_member; depth--)
			entry = entry->scope;
		entry = entry->next_member;
		cond_resched();
	}
}

static void print_cycle(struct seq_buf *out, const struct kjob_entry *first)
{
	const struct kjob_entry *entry = first;

	seq_buf_printf(out, "cycle of waits: ");
	print_label(out, first);
	do {
		entry = entry->next_in_cycle;
		seq_buf_printf(out, " -> ");
		print_label(out, entry);
	} while (entry != first);
	seq_buf_printf(out, "\n");
}

static void print_snapshot(struct seq_buf *out, const struct kjob_snapshot *snapshot)
{
	const struct kjob_pool_view *pool;
	const struct kjob_entry *entry;

	list_for_each_entry(pool, &snapshot->pools, node)
		if (!seq_buf_has_overflowed(out))
			print_pool(out, pool);
	list_for_each_entry(entry, &snapshot->scopes, node)
		if (!entry->scope && !seq_buf_has_overflowed(out))
			print_tree(out, entry);
	if (snapshot->cycle)
		print_cycle(out, snapshot->cycle);
}

/**
 * kjob_snapshot_format - format a snapshot as text
 * @snapshot: the result of kjob_snapshot_take(), which may be an error pointer
 *
 * The text is that of "kjobctl dump": lines of printable ASCII, meant for people
 * and not for parsing.
 *
 * Context: Process context; may sleep.
 * Return: A null-terminated string that the caller frees with kvfree(),
 * ERR_PTR(-ENOMEM), or the error in @snapshot.
 */
char *kjob_snapshot_format(const struct kjob_snapshot *snapshot)
{
	if (IS_ERR(snapshot))
		return ERR_CAST(snapshot);

	for (size_t size = INITIAL_SIZE; size <= INT_MAX; size *= 4) {
		char *text __free(kvfree) = kvzalloc(size, GFP_KERNEL_ACCOUNT);
		struct seq_buf out;

		if (!text)
			break;
		seq_buf_init(&out, text, size);
		print_snapshot(&out, snapshot);
		if (!seq_buf_has_overflowed(&out))
			return no_free_ptr(text);
	}
	return ERR_PTR(-ENOMEM);
}
EXPORT_SYMBOL_GPL(kjob_snapshot_format);
