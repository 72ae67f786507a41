// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "../device.h"
#include "../output/stats.h"
#include "../output/table.h"
#include "../pool.h"
#include "commands.h"

static const char *parse_name(struct syntax syntax, struct option_group options, struct words words)
{
	const char *name;

	syntax.groups = (const struct option_group[]){ options, {} };
	name = parse_one_argument(&syntax, words);
	if (!name)
		die(EXIT_USAGE, "%s: the pool's NAME is missing", syntax.command);
	return name;
}

int cmd_pool_create(struct syntax syntax, struct words words)
{
	struct pool_options options = {};

	create_named_pool(parse_name(syntax, get_pool_option_group(&options), words), &options);
	return EXIT_SUCCESS;
}

int cmd_pool_set(struct syntax syntax, struct words words)
{
	struct pool_options options = {};
	const char *name = parse_name(syntax, get_pool_option_group(&options), words);

	if (!has_pool_options(&options))
		die(EXIT_USAGE, "pool set: at least one pool option is required");
	if (options.params.cpus_size || (options.params.set & KJOB_PARAM_NICE))
		die(EXIT_USAGE, "pool set: --cpus and --nice are fixed when a pool is created");
	check_pool_options(&options);

	options.params.id = find_named_pool(name);
	check_pool_result(kjob_pool_set(get_device(), &options.params), "change", name);
	return EXIT_SUCCESS;
}

static void add_pool_row(const struct kjob_pool_params *pool, const struct cpus *cpus,
			 const struct kjob_pool_stats *stats, void *table)
{
	static const char *const kinds[] = {
		[KJOB_KIND_PRIVATE] = "private",
		[KJOB_KIND_NAMED] = "named",
		[KJOB_KIND_KERNEL] = "kernel",
		[KJOB_KIND_FOREIGN] = "private",
	};
	char *cpu_list = format_cpus(cpus);

	table_add(table, "%s", pool->name);
	table_add(table, "%s", kinds[pool->kind]);
	table_add(table, "%s", get_pool_state_name(stats->state));
	table_add(table, "%u", pool->core_workers);
	table_add(table, "%u", pool->max_workers);
	table_add(table, "%u", get_pool_capacity(pool));
	table_add(table, "%s", get_pool_policy_name(pool));
	table_add(table, "%s", growth_names[pool->growth]);
	table_add(table, "%s", format_duration(pool->keepalive_ms * NSEC_PER_MSEC).text);
	table_add(table, "%d", pool->nice);
	table_add(table, "%s", cpu_list);
	table_add(table, "%llu", pool->id);
	free(cpu_list);
}

int cmd_pool_list(struct syntax syntax, struct words words)
{
	static const char *const headings[] = { "NAME",	      "KIND",	   "STATE",  ">CORE",
						">MAX",	      ">CAPACITY", "POLICY", "GROW",
						">KEEPALIVE", ">NICE",	   "CPUS",   ">ID",
						NULL };
	struct table table = table_create(headings);

	visit_pools(parse_one_argument(&syntax, words), add_pool_row, &table);
	table_print(&table, stdout);
	return EXIT_SUCCESS;
}

struct shutdown_options {
	uint64_t timeout_ns;
	bool now;
};

static void set_timeout(void *target, struct value value)
{
	struct shutdown_options *options = target;

	options->timeout_ns = parse_duration(value, 0, INT64_MAX);
}

static void set_now(void *target, struct value value)
{
	struct shutdown_options *options = target;

	options->now = true;
}

static void print_outcomes(const struct kjob_pool_stats *stats)
{
	struct table table = table_create_list();

	for (const struct stat_field *field = stat_fields; field->name; field++) {
		uint64_t job_count = get_stat_value(stats, field);

		if (field->outcome == KJOB_SUCCEEDED ||
		    (field->outcome != KJOB_PENDING && job_count))
			table_add_item(&table, get_outcome_name(field->outcome), "%" PRIu64,
				       job_count);
	}
	table_print(&table, stdout);
}

int cmd_pool_shutdown(struct syntax syntax, struct words words)
{
	static const struct option_def definitions[] = {
		{ "--timeout", "DURATION", "maximum wait (default: unlimited; 0 with --now)",
		  set_timeout },
		{ "--now", NULL, "stop the remaining jobs after the timeout", set_now },
		{}
	};
	struct shutdown_options options = { .timeout_ns = KJOB_FOREVER };
	struct option_group group = { "Shutdown options:", definitions, &options };
	const char *name = parse_name(syntax, group, words);
	struct kjob_pool_stats stats;
	int ret;

	if (options.now && options.timeout_ns == KJOB_FOREVER)
		options.timeout_ns = 0;
	ret = kjob_pool_shutdown(get_device(), find_named_pool(name),
				 options.now ? KJOB_SHUTDOWN_NOW : 0, options.timeout_ns, &stats);
	check_pool_result(ret, "shut down", name);

	print_outcomes(&stats);
	if (stats.state != KJOB_POOL_TERMINATED)
		die(EXIT_FAILURE, "pool '%s' has not terminated (pending jobs: %" PRIu64 ")%s",
		    name, count_pending_jobs(&stats), options.now ? "" : "; --now stops them");
	return EXIT_SUCCESS;
}
