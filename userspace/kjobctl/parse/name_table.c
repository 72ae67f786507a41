// SPDX-License-Identifier: MIT
/*
 * A hash table with linear probing. json-c's table takes several times as long and as much
 * memory for each line of a job file.
 */
#include <string.h>

#include "../util.h"
#include "name_table.h"

#define FNV_OFFSET_BASIS 0xcbf29ce484222325
#define FNV_PRIME 0x100000001b3
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

struct name_entry {
	const char *name;
	void *object;
};

/* At most half of the @size @entries are used. @size is a power of two. */
struct name_table {
	size_t size;
	size_t count;
	struct name_entry entries[];
};

static uint32_t hash_name(const char *name)
{
	uint64_t hash = FNV_OFFSET_BASIS;

	while (*name)
		hash = (hash ^ (unsigned char)*name++) * FNV_PRIME;
	return hash * GOLDEN_RATIO >> 32;
}

/* Returns the entry of @name, or the empty entry where it belongs. */
static struct name_entry *find_entry(struct name_table *names, const char *name)
{
	for (size_t index = hash_name(name);; index++) {
		struct name_entry *entry = &names->entries[index & (names->size - 1)];

		if (!entry->name || !strcmp(entry->name, name))
			return entry;
	}
}

struct name_table *name_table_create(unsigned int count)
{
	size_t size = (size_t)2 << (32 - __builtin_clz(count | 1));
	struct name_table *names = xcalloc(1, sizeof(*names) + size * sizeof(*names->entries));

	names->size = size;
	return names;
}

static struct name_table *grow_table(struct name_table *old)
{
	struct name_table *names = name_table_create(old ? old->count : 0);

	for (size_t i = 0; old && i < old->size; i++) {
		if (old->entries[i].name)
			*find_entry(names, old->entries[i].name) = old->entries[i];
	}
	names->count = old ? old->count : 0;
	free(old);
	return names;
}

void *name_table_add(struct name_table **names, const char *name, void *object)
{
	struct name_entry *entry;

	if (!*names || (*names)->count == (*names)->size / 2)
		*names = grow_table(*names);
	entry = find_entry(*names, name);
	if (!entry->name) {
		*entry = (struct name_entry){ name, object };
		(*names)->count++;
	}
	return entry->object;
}

void *name_table_find(struct name_table *names, const char *name)
{
	return names ? find_entry(names, name)->object : NULL;
}

void name_table_free(struct name_table *names)
{
	free(names);
}
