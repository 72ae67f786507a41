// SPDX-License-Identifier: GPL-2.0-only
/*
 * A file's plans, semaphores and scopes: their ids and reference counts.
 */
#include <linux/err.h>
#include <linux/kjob.h>
#include <linux/sched.h>
#include <linux/slab.h>

#include "memory.h"
#include "object.h"

#define TABLE_SIZE_MIN 16

static struct kjob_object **get_entry(struct kjob_objects *objects, u32 id)
{
	return &objects->table[id & (objects->table_size - 1)];
}

static void *alloc_zeroed(struct kjob_objects *objects, size_t size)
{
	return kjob_may_allocate(objects->bytes, size) ? kvzalloc(size, KJOB_GFP_CLIENT) : NULL;
}

/* Ids that have different entries still do so in a table of twice the size. */
static bool grow_table(struct kjob_objects *objects)
{
	u32 size = 2 * objects->table_size ?: TABLE_SIZE_MIN;
	struct kjob_object **table = alloc_zeroed(objects, size * sizeof(*table));

	if (!table)
		return false;
	for (u32 i = 0; i < objects->table_size; i++) {
		if (objects->table[i])
			table[objects->table[i]->id & (size - 1)] = objects->table[i];
		cond_resched();
	}
	kvfree(objects->table);
	objects->bytes += (size - objects->table_size) * sizeof(*table);
	objects->table = table;
	objects->table_size = size;
	return true;
}

/* Returns a zeroed object with one reference, for kvfree(), or an ERR_PTR(). */
void *kjob_object_alloc(struct kjob_objects *objects, size_t size, kjob_destructor *destroy)
{
	struct kjob_object *object;

	if (objects->count == KJOB_OBJECTS_MAX)
		return ERR_PTR(-EDQUOT);
	/* A table that is at most half full makes the amortized search for an id constant. */
	if (objects->count >= objects->table_size / 2 && !grow_table(objects))
		return ERR_PTR(-ENOMEM);
	object = alloc_zeroed(objects, size);
	if (!object)
		return ERR_PTR(-ENOMEM);
	object->bytes = size;
	objects->bytes += size;
	object->destroy = destroy;
	object->users = 1;
	objects->count++;
	return object;
}

/* Transfers the caller's reference to a new id, and returns the id. */
int kjob_object_publish(struct kjob_objects *objects, struct kjob_object *object)
{
	for (;;) {
		object->id = ++objects->last_id & INT_MAX;
		if (object->id && !*get_entry(objects, object->id))
			break;
		cond_resched();
	}
	*get_entry(objects, object->id) = object;
	return object->id;
}

/* Returns the object with @id if its destructor is @type or @type is NULL, otherwise NULL. */
void *kjob_object_find(struct kjob_objects *objects, u32 id, kjob_destructor *type)
{
	struct kjob_object *object = objects->table ? *get_entry(objects, id) : NULL;

	return object && object->id == id && (!type || object->destroy == type) ? object : NULL;
}

void *kjob_object_get(struct kjob_objects *objects, u32 id, kjob_destructor *type)
{
	struct kjob_object *object = kjob_object_find(objects, id, type);

	if (object)
		object->users++;
	return object;
}

/* Accepts NULL. Puts from a destructor are queued, so that a long chain does not recurse. */
void kjob_object_put(struct kjob_objects *objects, void *pointer)
{
	struct kjob_object *object = pointer;

	if (!object || --object->users)
		return;
	__llist_add(&object->free_node, &objects->free_list);
	if (objects->destroying)
		return;

	objects->destroying = true;
	while (!llist_empty(&objects->free_list)) {
		object = llist_entry(objects->free_list.first, struct kjob_object, free_node);
		objects->free_list.first = object->free_node.next;
		objects->bytes -= object->bytes;
		object->destroy(objects, object);
		objects->count--;
		cond_resched();
	}
	objects->destroying = false;
}

void kjob_object_release(struct kjob_objects *objects, u32 id)
{
	struct kjob_object *object = *get_entry(objects, id);

	*get_entry(objects, id) = NULL;
	kjob_object_put(objects, object);
}

/* Releases every id. No request is left, so this frees every object. */
void kjob_objects_release(struct kjob_objects *objects)
{
	for (u32 i = 0; i < objects->table_size; i++) {
		kjob_object_put(objects, objects->table[i]);
		cond_resched();
	}
	kvfree(objects->table);
}
