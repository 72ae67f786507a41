/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A list whose walkers release its lock between entries, so that a critical section does not
 * grow with the list. A walker's cursor is on the entry that it visited last, and steps back
 * when that entry is deleted. The list's lock protects its cursors.
 */
#ifndef KJOB_CORE_LIST_H
#define KJOB_CORE_LIST_H

#include <linux/kjob.h>
#include <linux/sched.h>
#include <linux/spinlock.h>

enum kjob_walk_flags {
	KJOB_WALK_REVERSE = BIT(0), /* newest first, so entries that are added later are skipped */
	KJOB_WALK_SLEEP = BIT(1), /* the caller may sleep */
};

/* What a visitor tells kjob_list_walk() to do. */
enum kjob_walk_step {
	KJOB_WALK_NEXT,
	KJOB_WALK_STOP,
	KJOB_WALK_REPEAT, /* visit this entry again, if it is still on the list */
};

struct kjob_cursor {
	struct list_head *position;
	struct kjob_cursor *next;
	bool reverse;
};

static inline void kjob_list_init(struct kjob_list *list)
{
	INIT_LIST_HEAD(&list->head);
	list->cursors = NULL;
}

/* list_add_tail() without the call that CONFIG_DEBUG_LIST adds, for the paths of every task. */
static __always_inline void kjob_link_tail(struct list_head *node, struct list_head *head)
{
	node->next = head;
	node->prev = head->prev;
	WRITE_ONCE(head->prev->next, node);
	head->prev = node;
}

static inline void kjob_list_del(struct kjob_list *list, struct list_head *node)
{
	for (struct kjob_cursor *cursor = list->cursors; unlikely(cursor); cursor = cursor->next)
		if (cursor->position == node)
			cursor->position = cursor->reverse ? node->next : node->prev;
	__list_del(node->prev, node->next);
}

static inline void kjob_cursor_start(struct kjob_cursor *cursor, struct kjob_list *list,
				     bool reverse)
{
	*cursor = (struct kjob_cursor){ &list->head, list->cursors, reverse };
	list->cursors = cursor;
}

/* Returns the entry that @cursor has moved to, or NULL if it was on the last. */
static inline struct list_head *kjob_cursor_advance(struct kjob_cursor *cursor,
						    struct kjob_list *list)
{
	struct list_head *node = cursor->reverse ? cursor->position->prev : cursor->position->next;

	if (node == &list->head)
		return NULL;
	cursor->position = node;
	return node;
}

/*
 * Call @visit for each entry of @list and return whether it stopped the walk. @visit
 * runs under @lock, which nests inside @outer_lock unless that is NULL.
 */
static inline bool kjob_list_walk(struct kjob_list *list, raw_spinlock_t *outer_lock,
				  raw_spinlock_t *lock, enum kjob_walk_flags flags,
				  enum kjob_walk_step (*visit)(struct list_head *node, void *data),
				  void *data)
{
	struct kjob_cursor cursor, **link = &list->cursors;
	enum kjob_walk_step step = KJOB_WALK_NEXT;
	struct list_head *node = &list->head;

	scoped_guard(raw_spinlock_irqsave, lock)
		kjob_cursor_start(&cursor, list, flags & KJOB_WALK_REVERSE);
	while (node && step != KJOB_WALK_STOP) {
		if (flags & KJOB_WALK_SLEEP)
			cond_resched();

		guard(raw_spinlock_irqsave)(outer_lock ?: lock);
		if (outer_lock)
			raw_spin_lock(lock);
		if (step != KJOB_WALK_REPEAT || cursor.position != node)
			node = kjob_cursor_advance(&cursor, list);
		if (node)
			step = visit(node, data);
		if (outer_lock)
			raw_spin_unlock(lock);
	}

	guard(raw_spinlock_irqsave)(lock);
	while (*link != &cursor)
		link = &(*link)->next;
	*link = cursor.next;
	return step == KJOB_WALK_STOP;
}

#endif /* KJOB_CORE_LIST_H */
