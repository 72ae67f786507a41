// SPDX-License-Identifier: GPL-2.0-only
/*
 * A counting semaphore on which tasks wait without a thread. A returned permit is handed
 * directly to the oldest waiter, so no permit is free while a task waits.
 */
#include <linux/export.h>

#include "semaphore.h"
#include "task.h"

/**
 * kjob_semaphore_init - prepare a semaphore
 * @semaphore: the semaphore, which tasks of any pools may share
 * @permits: how many tasks may hold a permit at once
 *
 * Context: Any context.
 */
void kjob_semaphore_init(struct kjob_semaphore *semaphore, unsigned int permits)
{
	raw_spin_lock_init(&semaphore->lock);
	semaphore->permits = permits;
	semaphore->nr_holders = 0;
	semaphore->search_id = 0;
	INIT_LIST_HEAD(&semaphore->waiters);
	INIT_LIST_HEAD(&semaphore->holders);
}
EXPORT_SYMBOL_GPL(kjob_semaphore_init);

/**
 * kjob_semaphore_available - count the permits that no task holds
 * @semaphore: the semaphore
 *
 * Context: Any context but NMI.
 * Return: The count, which may be stale on return.
 */
unsigned int kjob_semaphore_available(struct kjob_semaphore *semaphore)
{
	guard(raw_spinlock_irqsave)(&semaphore->lock);
	return semaphore->permits - semaphore->nr_holders;
}
EXPORT_SYMBOL_GPL(kjob_semaphore_available);

/* Returns false if @task must park. It then holds the permit when it is woken. */
bool kjob_take_permit(struct kjob_task *task)
{
	struct kjob_semaphore *semaphore = task->semaphore;
	bool is_free;

	guard(raw_spinlock_irqsave)(&semaphore->lock);
	is_free = semaphore->nr_holders < semaphore->permits;
	semaphore->nr_holders += is_free;
	WRITE_ONCE(task->permit, is_free ? KJOB_PERMIT_HELD : KJOB_PERMIT_WAITING);
	kjob_link_tail(&task->permit_node, is_free ? &semaphore->holders : &semaphore->waiters);
	return is_free;
}

/* Release the permit of @task, or remove @task from the waiters. */
void kjob_return_permit(struct kjob_task *task)
{
	struct kjob_semaphore *semaphore = task->semaphore;
	struct kjob_task *next;

	if (!(task->flags & KJOB_TASK_LIMITED))
		WRITE_ONCE(task->semaphore, NULL);

	scoped_guard(raw_spinlock_irqsave, &semaphore->lock) {
		enum kjob_permit permit = task->permit;

		WRITE_ONCE(task->permit, KJOB_PERMIT_NONE);
		if (permit != KJOB_PERMIT_NONE)
			__list_del(task->permit_node.prev, task->permit_node.next);
		if (permit != KJOB_PERMIT_HELD)
			return;

		next = list_first_entry_or_null(&semaphore->waiters, struct kjob_task, permit_node);
		if (!next) {
			semaphore->nr_holders--;
			return;
		}
		__list_del(&semaphore->waiters, next->permit_node.next);
		kjob_link_tail(&next->permit_node, &semaphore->holders);
		WRITE_ONCE(next->permit, KJOB_PERMIT_HELD);
		if (!kjob_unpark(&next->job))
			return;
	}
	kjob_task_wake(next);
}

/*
 * Push one holder, by rotating the list, until *@index reaches their number. A search does so
 * only for the first waiter that it reaches.
 */
enum kjob_edge kjob_push_holder(struct kjob_search *search, struct kjob_semaphore *semaphore,
				unsigned int *index)
{
	guard(raw_spinlock)(&semaphore->lock);
	if (semaphore->search_id == search->wait->search_id ||
	    (*index)++ >= semaphore->nr_holders) {
		semaphore->search_id = search->wait->search_id;
		return KJOB_EDGE_END;
	}
	kjob_search_push(
		search, &list_first_entry(&semaphore->holders, struct kjob_task, permit_node)->job);
	list_rotate_left(&semaphore->holders);
	return KJOB_EDGE_NEXT;
}
