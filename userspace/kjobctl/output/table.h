/* SPDX-License-Identifier: MIT */
/* Aligned text, filled cell by cell. */
#ifndef KJOBCTL_TABLE_H
#define KJOBCTL_TABLE_H

#include <stdio.h>

#include "../util.h"

struct table {
	struct libscols_table *cells;
	struct libscols_line *row;
	size_t column;
};

/* @headings is NULL-terminated. A heading that starts with '>' is right-aligned. */
struct table table_create(const char *const headings[]);

/* Two columns, a label and its value, with no headings. */
struct table table_create_list(void);

/* Call before the first cell is added. */
void table_add_number_column(struct table *table, const char *heading);

/* Fills the next cell, on a new row if the last is full. */
__printf(2, 3) void table_add(struct table *table, const char *format, ...);

/* Fills a row of two cells. */
__printf(3, 4) void table_add_item(struct table *table, const char *label, const char *format, ...);

/* Prints and frees @table. */
void table_print(struct table *table, FILE *stream);

#endif
