// SPDX-License-Identifier: GPL-2.0-only
/*
 * The wait-for edges of a pending task: its inputs, the holders of its semaphore's permits, or
 * the earlier members of its sequence. The core queries them when a waiter searches for a job
 * to run, and when a pool that is shut down has no ready job.
 */
#include "dependency.h"
#include "scope.h"
#include "semaphore.h"
#include "wait_edges.h"

enum kjob_edge kjob_check_input(struct kjob *job, unsigned int *index)
{
	return kjob_visit_input(to_kjob_task(job), index, NULL);
}

/* A member of a sequence completes only after the previous one. */
static void kjob_push_predecessor(struct kjob_search *search, struct kjob_task *task)
{
	struct kjob_scope *scope = READ_ONCE(task->scope);

	if (!kjob_is_sequence(scope))
		return;

	guard(raw_spinlock)(&scope->lock);
	if (!list_empty(&task->member) && !list_is_first(&task->member, &scope->members.head))
		kjob_search_push(search, &list_prev_entry(task, member)->job);
}

/* @search keeps @job pending, and so keeps the task's scope and semaphore valid. */
enum kjob_edge kjob_push_edge(struct kjob_search *search, struct kjob *job, unsigned int *index)
{
	struct kjob_task *task = to_kjob_task(job);
	struct kjob_semaphore *semaphore = NULL;
	enum kjob_edge edge = KJOB_EDGE_OWNED;

	if (!*index)
		kjob_push_predecessor(search, task);

	/* An owner may be changing the task's fields. */
	if (kjob_lock_parked(job) || job == search->wait->suspended) {
		if (READ_ONCE(task->permit) == KJOB_PERMIT_WAITING)
			semaphore = task->semaphore;
		else
			edge = kjob_visit_input(task, index, search);
	} else if (READ_ONCE(task->state) == KJOB_TASK_REORDER) {
		edge = KJOB_EDGE_END;
	}
	kjob_unlock_parked(job);
	return semaphore ? kjob_push_holder(search, semaphore, index) : edge;
}

static enum kjob_walk_step kjob_push_member(struct list_head *node, void *search)
{
	kjob_search_push(search, &list_entry(node, struct kjob_task, member)->job);
	return KJOB_WALK_NEXT;
}

static enum kjob_walk_step kjob_collect_child(struct list_head *node, void *scopes)
{
	struct kjob_scope *child = list_entry(node, struct kjob_scope, sibling);

	if (atomic_inc_not_zero(&child->users))
		list_add_tail(&child->search_node, scopes);
	return KJOB_WALK_NEXT;
}

/* Push the members of @root and of the scopes nested in it. Later members inherit the search. */
void kjob_push_members(struct kjob_search *search, struct kjob_scope *root)
{
	LIST_HEAD(scopes);

	for (list_add(&root->search_node, &scopes); !list_empty(&scopes);) {
		struct kjob_scope *scope =
			list_first_entry(&scopes, struct kjob_scope, search_node);

		list_del(&scope->search_node);
		WRITE_ONCE(scope->search_id, search->wait->search_id);
		kjob_list_walk(&scope->members, &kjob_search_lock, &scope->lock, KJOB_WALK_SLEEP,
			       kjob_push_member, search);
		kjob_list_walk(&scope->children, NULL, &scope->lock, KJOB_WALK_SLEEP,
			       kjob_collect_child, &scopes);
		if (scope != root)
			kjob_scope_put(scope);
	}
}
