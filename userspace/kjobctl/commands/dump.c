// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>

#include "../device.h"
#include "../pool.h"
#include "../util.h"
#include "commands.h"

/* Dumps the pool @id, or all pools if @id is zero. Returns false if the pool has terminated. */
static bool print_dump(uint64_t id)
{
	char *text;
	int ret = kjob_dump(get_device(), id, &text);

	if (id && ret == -ENOENT)
		return false;
	check_result(ret, "dump the pools");
	fputs(text, stdout);
	free(text);
	return true;
}

static void dump_pool(const struct kjob_pool_params *pool, const struct cpus *cpus,
		      const struct kjob_pool_stats *stats, void *dumped)
{
	*(bool *)dumped |= print_dump(pool->id);
}

int cmd_dump(struct syntax syntax, struct words words)
{
	const char *selector = parse_one_argument(&syntax, words);
	bool dumped = false;

	if (!selector) {
		print_dump(0);
		return EXIT_SUCCESS;
	}
	visit_pools(selector, dump_pool, &dumped);
	if (!dumped)
		die(EXIT_FAILURE, "pool '%s' terminated while it was being read", selector);
	return EXIT_SUCCESS;
}
