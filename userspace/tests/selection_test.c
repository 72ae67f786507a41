// SPDX-License-Identifier: MIT
/* Which pools kjobctl shows: by default, for a name and for an id. */
#include "fixture.h"
#include "shell_command.h"

/* Exports the ids of the module's two pools as $FIRST and $SECOND. */
static int load_duplicate_pools(void **state)
{
	static const char *const variables[] = { "FIRST", "SECOND" };
	struct kjob_pool_params pool = {};
	char id[24];

	load_module("kjob_test_duplicate");
	assert_false(open_device(state));
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		do
			assert_int_equal(kjob_pool_next(dev, &pool), 0);
		while (strcmp(pool.name, "duplicate") != 0);
		snprintf(id, sizeof(id), "%llu", pool.id);
		setenv(variables[i], id, 1);
	}
	return 0;
}

static int unload_duplicate_pools(void **state)
{
	return unload_module("kjob_test_duplicate") ?: close_device(state);
}

/* The command succeeds. Its output matches @format, with the two ids in place of %1$s and %2$s. */
#define assert_output(command, format)                                                       \
	do {                                                                                 \
		char expected[512];                                                          \
                                                                                             \
		snprintf(expected, sizeof(expected), format "%1$.0s%2$.0s", getenv("FIRST"), \
			 getenv("SECOND"));                                                  \
		assert_shell_command(command " 2>&1", 0, expected);                          \
	} while (0)

static void a_name_selects_every_pool_that_has_it(void **state)
{
	assert_output("kjobctl stat duplicate",
		      "name * duplicate\nid * %1$s\n*\n\nname * duplicate\nid * %2$s\n*");
	assert_output("kjobctl dump duplicate",
		      "pool duplicate (id %1$s, *\npool duplicate (id %2$s, *");
	assert_output("kjobctl pool list duplicate",
		      "NAME * ID\nduplicate * 11 * %1$s\nduplicate * 22 * %2$s\n");
	assert_output("kjobctl stat", "NAME * ID\n*duplicate * %1$s\nduplicate * %2$s\n");
}

static void an_id_selects_one_pool(void **state)
{
	struct command_result dump = run_shell_command("kjobctl dump $FIRST");
	char heading[64];

	snprintf(heading, sizeof(heading), "pool duplicate (id %s,", getenv("FIRST"));
	assert_memory_equal(dump.output, heading, strlen(heading));
	assert_null(strstr(dump.output, "\npool "));
	assert_output("kjobctl stat --json $SECOND", "{\"name\":\"duplicate\",\"id\":%2$s,*");
	assert_shell_command("kjobctl stat 4000000000 2>&1", 2,
			     "kjobctl: no pool has the name or id '4000000000' *");
}

static void a_plus_sign_selects_the_id_over_a_numeric_name(void **state)
{
	struct kjob_pool_params pool = { .core_workers = 1 };

	snprintf(pool.name, sizeof(pool.name), "%s", getenv("SECOND"));
	create_pool(pool);
	assert_output("kjobctl pool list $SECOND", "NAME * ID\n%2$s * private *");
	assert_output("kjobctl pool list +$SECOND", "NAME * ID\nduplicate * 22 * %2$s\n");
}

static void metrics_omit_private_pools_by_default(void **state)
{
	POOL(.name = "submit.123", .core_workers = 1);
	assert_output("kjobctl metrics | grep -e ^kjob_capacity -e submit.123",
		      "kjob_capacity{pool=\"duplicate\",id=\"%1$s\"} 11\n"
		      "kjob_capacity{pool=\"duplicate\",id=\"%2$s\"} 22\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_name_selects_every_pool_that_has_it),
		cmocka_unit_test(an_id_selects_one_pool),
		cmocka_unit_test(a_plus_sign_selects_the_id_over_a_numeric_name),
		cmocka_unit_test(metrics_omit_private_pools_by_default),
	};

	return cmocka_run_group_tests(tests, load_duplicate_pools, unload_duplicate_pools);
}
