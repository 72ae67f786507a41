/* SPDX-License-Identifier: MIT */
/* A hash table from names, which are not copied, to objects. NULL is an empty table. */
#ifndef KJOBCTL_NAME_TABLE_H
#define KJOBCTL_NAME_TABLE_H

struct name_table;

/* Creates a table that holds @count names without rehashing. */
struct name_table *name_table_create(unsigned int count);

/* Returns @object, or the earlier object with @name, which then stays. */
void *name_table_add(struct name_table **names, const char *name, void *object);

/* Returns NULL if @name is not in the table. */
void *name_table_find(struct name_table *names, const char *name);

void name_table_free(struct name_table *names);

#endif
