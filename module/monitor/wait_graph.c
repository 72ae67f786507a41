// SPDX-License-Identifier: GPL-2.0-only
/*
 * Link the records of a snapshot: build the scope tree and the wait-for graph, and find a
 * cycle.
 */
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/xarray.h>

#include "../core/wait.h"
#include "../task/task.h"
#include "snapshot.h"
#include "wait_graph.h"

/* Value in &kjob_wait_graph.holders if more than one job holds a permit of the semaphore. */
#define KJOB_MULTIPLE_HOLDERS xa_mk_value(0)

/* Each xarray maps an address to a &struct kjob_record. */
struct kjob_wait_graph {
	struct kjob_snapshot *snapshot;
	struct xarray jobs;
	struct xarray threads; /* to the outermost job */
	struct xarray scopes;
	struct xarray holders; /* by semaphore */
	unsigned int nr_scopes;
};

static void *kjob_map_lookup(struct xarray *map, const void *address)
{
	return address ? xa_load(map, (unsigned long)address / sizeof(long)) : NULL;
}

static int kjob_map_insert(struct xarray *map, const void *address, void *record)
{
	if (!address)
		return 0;
	return xa_err(
		xa_store(map, (unsigned long)address / sizeof(long), record, GFP_KERNEL_ACCOUNT));
}

static int kjob_index_thread(struct kjob_wait_graph *graph, struct kjob_record *record)
{
	struct kjob_record *first = kjob_map_lookup(&graph->threads, record->thread);
	struct kjob_record **link = &first;

	while (*link && (*link)->depth < record->depth)
		link = &(*link)->inner;
	record->inner = *link;
	*link = record;
	return kjob_map_insert(&graph->threads, record->thread, first);
}

static int kjob_index_holder(struct kjob_wait_graph *graph, struct kjob_record *record)
{
	if (record->entry.awaits == KJOB_AWAITS_PERMIT)
		return 0;
	return kjob_map_insert(&graph->holders, record->semaphore,
			       kjob_map_lookup(&graph->holders, record->semaphore) ?
				       KJOB_MULTIPLE_HOLDERS :
				       record);
}

/* The scope may have been joined and freed. It is open only while scope->self == @address. */
static bool kjob_copy_scope(const struct kjob_scope *address, struct kjob_record *record)
{
	const struct kjob_scope *self;
	struct kjob_scope copy;

	if (copy_from_kernel_nofault(&copy, address, sizeof(copy)) || copy.self != address)
		return false;
	/* Order the copy before the reload of self. Pairs with smp_wmb() in kjob_scope_join(). */
	smp_rmb();
	if (get_kernel_nofault(self, &address->self) || self != address)
		return false;

	record->entry.kind = KJOB_ENTRY_SCOPE;
	record->entry.rule = copy.config.rule;
	record->entry.stopped = copy.stopped;
	record->entry.nr_members = atomic_read(&copy.users);
	record->scope = copy.config.parent;
	record->thread = copy.joiner;
	return true;
}

/* Returns NULL if the scope is closed or the snapshot has KJOB_SNAPSHOT_SCOPES already. */
static struct kjob_record *kjob_add_scope(struct kjob_wait_graph *graph, const void *address)
{
	struct kjob_record *record __free(kfree) = kzalloc(sizeof(*record), GFP_KERNEL_ACCOUNT);

	if (!record)
		return ERR_PTR(-ENOMEM);
	if (graph->nr_scopes == KJOB_SNAPSHOT_SCOPES || !kjob_copy_scope(address, record))
		return NULL;
	if (kjob_map_insert(&graph->scopes, address, record))
		return ERR_PTR(-ENOMEM);

	record->entry.number = ++graph->nr_scopes;
	list_add_tail(&record->entry.node, &graph->snapshot->scopes);
	return no_free_ptr(record);
}

/* Link @member to its scope, and each newly added scope to its parent. */
static int kjob_index_member(struct kjob_wait_graph *graph, struct kjob_record *member)
{
	while (member && member->scope) {
		struct kjob_record *known = kjob_map_lookup(&graph->scopes, member->scope);
		struct kjob_record *parent = known ?: kjob_add_scope(graph, member->scope);

		if (IS_ERR_OR_NULL(parent))
			return PTR_ERR_OR_ZERO(parent);

		member->entry.scope = &parent->entry;
		if (parent->last_member)
			parent->last_member->next_member = &member->entry;
		else
			parent->entry.first_member = &member->entry;
		parent->last_member = &member->entry;
		member = known ? NULL : parent;
	}
	return 0;
}

static int kjob_index_job(struct kjob_wait_graph *graph, struct kjob_record *record)
{
	return kjob_map_insert(&graph->jobs, record->info.job, record) ?:
		       kjob_index_thread(graph, record)		       ?:
		       kjob_index_holder(graph, record)		       ?:
		       kjob_index_member(graph, record);
}

static void kjob_add_target(struct kjob_record *record, struct kjob_record *target)
{
	if (target && target != KJOB_MULTIPLE_HOLDERS)
		record->entry.targets[record->entry.nr_targets++] = &target->entry;
}

static void kjob_set_target(struct kjob_record *record, enum kjob_awaits awaits,
			    struct kjob_record *target)
{
	record->entry.awaits = awaits;
	record->entry.nr_awaited = 1;
	record->entry.nr_targets = 0;
	kjob_add_target(record, target);
}

static int kjob_link_job(struct kjob_wait_graph *graph, struct kjob_record *record)
{
	if (record->inner) {
		kjob_set_target(record, KJOB_AWAITS_JOB, record->inner);
		record->entry.nr_frames = 0;
	} else if (record->entry.awaits == KJOB_AWAITS_PERMIT) {
		kjob_add_target(record, kjob_map_lookup(&graph->holders, record->semaphore));
	} else {
		for (int i = 0; i < KJOB_ENTRY_TARGETS; i++)
			kjob_add_target(record, kjob_map_lookup(&graph->jobs, record->inputs[i]));
	}
	return 0;
}

/*
 * Attribute the wait of @thread to its innermost job. Skip this if @thread is running @target,
 * or a member of @target, inline: the wait then belongs to an outer job.
 */
static void kjob_link_thread(struct kjob_wait_graph *graph, const struct task_struct *thread,
			     enum kjob_awaits awaits, struct kjob_record *target)
{
	struct kjob_record *record = kjob_map_lookup(&graph->threads, thread);

	while (record && record->inner) {
		record = record->inner;
		if (target && (record == target || record->entry.scope == &target->entry))
			return;
	}
	if (record && record->entry.state == KJOB_THREAD_BLOCKED && record != target)
		kjob_set_target(record, awaits, target);
}

static void kjob_link_waiter(const struct task_struct *thread, const struct kjob *job, void *data)
{
	struct kjob_wait_graph *graph = data;

	kjob_link_thread(graph, thread, KJOB_AWAITS_JOB, kjob_map_lookup(&graph->jobs, job));
}

/*
 * Returns the next entry that must complete before @record can, or NULL. An any-of condition
 * has no edges, because it requires no particular input.
 */
static struct kjob_entry *kjob_get_next_wait_edge(struct kjob_record *record)
{
	struct kjob_entry *entry = &record->entry;
	unsigned int n = record->nr_edges_visited++;

	if (entry->kind == KJOB_ENTRY_SCOPE)
		record->current_edge = n ? record->current_edge->next_member : entry->first_member;
	else if (n < entry->nr_targets && entry->awaits != KJOB_AWAITS_RACE)
		record->current_edge = entry->targets[n];
	else
		record->current_edge = NULL;
	return record->current_edge;
}

static void kjob_record_cycle(struct kjob_snapshot *snapshot, struct kjob_entry *first)
{
	snapshot->cycle = first;
	for (struct kjob_entry *entry = first; !entry->next_in_cycle; entry = entry->next_in_cycle)
		entry->next_in_cycle = to_kjob_record(entry)->current_edge;
}

/* Iterative depth-first search that stores its path in the records. Returns 1 for a cycle. */
static int kjob_find_cycle_from(struct kjob_wait_graph *graph, struct kjob_record *record)
{
	if (record->visited)
		return 0;

	while (record) {
		struct kjob_entry *edge = kjob_get_next_wait_edge(record);

		record->visited = true;
		record->on_path = edge;
		if (!edge) {
			record = record->predecessor;
		} else if (to_kjob_record(edge)->on_path) {
			kjob_record_cycle(graph->snapshot, edge);
			return 1;
		} else if (!to_kjob_record(edge)->visited) {
			to_kjob_record(edge)->predecessor = record;
			record = to_kjob_record(edge);
		}
	}
	return 0;
}

/* Call @visit for each job until it returns non-zero, and return that. */
static int kjob_visit_jobs(struct kjob_wait_graph *graph,
			   int (*visit)(struct kjob_wait_graph *graph, struct kjob_record *record))
{
	struct kjob_pool_view *pool;
	struct kjob_record *record;

	list_for_each_entry(pool, &graph->snapshot->pools, node) {
		list_for_each_entry(record, &pool->entries, entry.node) {
			int ret = record->entry.number ? visit(graph, record) : 0;

			if (ret)
				return ret;
		}
		cond_resched();
	}
	return 0;
}

/* Returns 0 or -ENOMEM. */
int kjob_snapshot_resolve_links(struct kjob_snapshot *snapshot)
{
	struct kjob_wait_graph graph = { .snapshot = snapshot };
	struct xarray *maps[] = { &graph.jobs, &graph.threads, &graph.scopes, &graph.holders };
	struct kjob_record *record;
	int err;

	for (int i = 0; i < ARRAY_SIZE(maps); i++)
		xa_init_flags(maps[i], XA_FLAGS_ACCOUNT);

	err = kjob_visit_jobs(&graph, kjob_index_job);
	if (!err) {
		kjob_visit_jobs(&graph, kjob_link_job);
		kjob_walk_waiters(kjob_link_waiter, &graph);
		list_for_each_entry(record, &snapshot->scopes, entry.node)
			kjob_link_thread(&graph, record->thread, KJOB_AWAITS_SCOPE, record);
		kjob_visit_jobs(&graph, kjob_find_cycle_from);
	}

	for (int i = 0; i < ARRAY_SIZE(maps); i++)
		xa_destroy(maps[i]);
	return err;
}
