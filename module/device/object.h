/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The objects that a file refers to by id: plans, semaphores and scopes. Every function
 * needs the file's lock.
 */
#ifndef KJOB_DEVICE_OBJECT_H
#define KJOB_DEVICE_OBJECT_H

#include <linux/llist.h>
#include <linux/types.h>

struct kjob_object;
struct kjob_objects;

/* Frees an object. The function's address also identifies the object's type. */
typedef void kjob_destructor(struct kjob_objects *objects, struct kjob_object *object);

/* The first member of each type. An object references only older ones, so there is no cycle. */
struct kjob_object {
	kjob_destructor *destroy;
	u32 bytes;
	u32 id;
	union {
		/* One for the id until it is released, and one per referring request or object. */
		unsigned long users;
		struct llist_node free_node;
	};
};

/* Starts zeroed. */
struct kjob_objects {
	/* Indexed by id modulo @table_size, a power of two. Ids that would collide are skipped. */
	struct kjob_object **table;
	u32 table_size;
	u32 last_id;
	unsigned int count;
	size_t bytes;
	struct llist_head free_list;
	bool destroying;
};

void kjob_objects_release(struct kjob_objects *objects);
void *kjob_object_alloc(struct kjob_objects *objects, size_t size, kjob_destructor *destroy);
int kjob_object_publish(struct kjob_objects *objects, struct kjob_object *object);
void *kjob_object_find(struct kjob_objects *objects, u32 id, kjob_destructor *type);
void *kjob_object_get(struct kjob_objects *objects, u32 id, kjob_destructor *type);
void kjob_object_put(struct kjob_objects *objects, void *object);
void kjob_object_release(struct kjob_objects *objects, u32 id);

#endif /* KJOB_DEVICE_OBJECT_H */
