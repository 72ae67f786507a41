// SPDX-License-Identifier: MIT
#include <libsmartcols.h>
#include <stdarg.h>

#include "table.h"

struct table table_create(const char *const headings[])
{
	struct table table = { .cells = check_allocation(scols_new_table()) };

	/* Let rows wrap on a narrow terminal; libsmartcols would otherwise drop columns. */
	scols_table_set_termforce(table.cells, SCOLS_TERMFORCE_NEVER);
	scols_table_set_column_separator(table.cells, "  ");
	for (; *headings; headings++) {
		int right = **headings == '>';

		check_allocation(scols_table_new_column(table.cells, *headings + right, 0,
							right ? SCOLS_FL_RIGHT : 0));
	}
	return table;
}

struct table table_create_list(void)
{
	struct table table = table_create((const char *const[]){ "", "", NULL });

	scols_table_enable_noheadings(table.cells, 1);
	return table;
}

void table_add_number_column(struct table *table, const char *heading)
{
	check_allocation(scols_table_new_column(table->cells, heading, 0, SCOLS_FL_RIGHT));
}

/* The table frees @text. */
static void add_cell(struct table *table, char *text)
{
	if (!table->column)
		table->row = check_allocation(scols_table_new_line(table->cells, NULL));
	scols_line_refer_data(table->row, table->column, text);
	table->column = (table->column + 1) % scols_table_get_ncols(table->cells);
}

void table_add(struct table *table, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_cell(table, xvasprintf(format, args));
	va_end(args);
}

void table_add_item(struct table *table, const char *label, const char *format, ...)
{
	va_list args;

	table_add(table, "%s", label);
	va_start(args, format);
	add_cell(table, xvasprintf(format, args));
	va_end(args);
}

void table_print(struct table *table, FILE *stream)
{
	scols_table_set_stream(table->cells, stream);
	if (scols_print_table(table->cells))
		die(EXIT_FAILURE, "cannot print a table: %m");
	scols_unref_table(table->cells);
}
