// SPDX-License-Identifier: MIT
#include "../device.h"
#include "../output/table.h"
#include "../parse/operation.h"
#include "commands.h"

int cmd_ops(struct syntax syntax, struct words words)
{
	struct table table =
		table_create((const char *const[]){ "OPERATION", "WHAT IT DOES", NULL });

	expect_no_arguments(parse_options(&syntax, words));
	for (const struct operation *op = get_operations(); op; op = op->next)
		table_add_item(&table, op->usage, "%s", op->info.summary);
	table_print(&table, stdout);
	return EXIT_SUCCESS;
}
