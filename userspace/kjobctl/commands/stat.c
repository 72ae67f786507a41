// SPDX-License-Identifier: MIT
/* `kjobctl stat`: prints the pools' statistics as JSON or as tables. */
#include <inttypes.h>
#include <json.h>
#include <stdio.h>

#include "../output/snapshot.h"
#include "../output/stats.h"
#include "../output/table.h"
#include "../pool.h"
#include "../util.h"
#include "commands.h"

/* Returns @value, which @object then owns. */
static struct json_object *add_member(struct json_object *object, const char *key,
				      struct json_object *value)
{
	json_object_object_add(object, key, check_allocation(value));
	return value;
}

static void add_number(struct json_object *object, const char *key, uint64_t number)
{
	add_member(object, key, json_object_new_uint64(number));
}

static struct json_object *append_object(struct json_object *array)
{
	struct json_object *object = check_allocation(json_object_new_object());

	json_object_array_add(array, object);
	return object;
}

static void add_fields(struct json_object *object, const void *stats,
		       const struct stat_field *fields)
{
	for (const struct stat_field *field = fields; field->name; field++)
		add_number(object, field->name, get_stat_value(stats, field));
}

static void add_buckets(struct json_object *array, const struct kjob_histogram *histogram)
{
	for (unsigned int i = 0; i < KJOB_BUCKETS; i++) {
		struct json_object *bucket;

		if (!histogram->buckets[i])
			continue;
		bucket = append_object(array);
		add_number(bucket, "from_ns", kjob_bucket_ns(i));
		if (i < KJOB_BUCKETS - 1)
			add_number(bucket, "to_ns", kjob_bucket_ns(i + 1));
		add_number(bucket, "count", histogram->buckets[i]);
	}
}

static void add_histogram(struct json_object *object, const struct kjob_histogram *histogram)
{
	uint64_t count = histogram_get_count(histogram);

	add_number(object, "count", count);
	add_number(object, "sum_ns", histogram->sum_ns);
	for (unsigned int i = 0; count && i < NR_PERCENTILES; i++) {
		char key[32];

		snprintf(key, sizeof(key), "p%u_ns", percentiles[i]);
		add_number(object, key, histogram_get_percentile(histogram, percentiles[i]));
	}
	add_buckets(add_member(object, "buckets", json_object_new_array()), histogram);
}

static void add_cpus(struct json_object *array, const struct pool_snapshot *pool)
{
	for (unsigned int i = 0; i < pool->nr_cpus; i++) {
		const struct kjob_cpu_stats *cpu = &pool->cpus[i];
		struct json_object *object = append_object(array);

		add_number(object, "cpu", cpu->cpu);
		add_member(object, "has_queue", json_object_new_boolean(cpu->has_queue));
		add_fields(object, cpu, cpu_fields);
	}
}

/* One object on one line. */
static void print_stat_json(const struct pool_snapshot *pool)
{
	struct json_object *object = check_allocation(json_object_new_object());

	add_member(object, "name", json_object_new_string(pool->params.name));
	add_number(object, "id", pool->params.id);
	add_member(object, "state", json_object_new_string(get_pool_state_name(pool->stats.state)));
	add_fields(object, &pool->stats, stat_fields);
	for (const struct stat_field *field = latency_fields; field->name; field++) {
		add_histogram(add_member(object, field->name, json_object_new_object()),
			      get_stat_histogram(&pool->latency, field));
	}
	add_cpus(add_member(object, "cpus", json_object_new_array()), pool);
	puts(json_object_to_json_string_ext(object, JSON_C_TO_STRING_PLAIN));
	json_object_put(object);
}

static void add_field_value(struct table *table, const void *stats, const struct stat_field *field)
{
	table_add(table, "%" PRIu64, get_stat_value(stats, field));
}

static void print_pool_fields(const struct pool_snapshot *pool)
{
	struct table table = table_create_list();

	table_add_item(&table, "name", "%s", pool->params.name);
	table_add_item(&table, "id", "%llu", pool->params.id);
	table_add_item(&table, "state", "%s", get_pool_state_name(pool->stats.state));
	for (const struct stat_field *field = stat_fields; field->name; field++) {
		table_add(&table, "%s", field->name);
		add_field_value(&table, &pool->stats, field);
	}
	table_print(&table, stdout);
}

static void print_latency(const struct kjob_latency *latency)
{
	static const char *const headings[] = { "time", ">mean", ">p50", ">p95", ">p99", NULL };
	struct table table = table_create(headings);

	for (const struct stat_field *field = latency_fields; field->name; field++) {
		const struct kjob_histogram *histogram = get_stat_histogram(latency, field);
		uint64_t count = histogram_get_count(histogram);

		table_add(&table, "%s", field->name);
		table_add(&table, "%s",
			  count ? format_duration(histogram->sum_ns / count).text : "-");
		for (unsigned int i = 0; i < NR_PERCENTILES; i++)
			table_add(&table, "%s", format_percentile(histogram, percentiles[i]).text);
	}
	putchar('\n');
	table_print(&table, stdout);
}

static void print_cpus(const struct pool_snapshot *pool)
{
	struct table table = table_create((const char *const[]){ ">cpu", NULL });

	for (const struct stat_field *field = cpu_fields; field->name; field++)
		table_add_number_column(&table, field->name);
	for (unsigned int i = 0; i < pool->nr_cpus; i++) {
		table_add(&table, "%u", pool->cpus[i].cpu);
		for (const struct stat_field *field = cpu_fields; field->name; field++)
			add_field_value(&table, &pool->cpus[i], field);
	}
	putchar('\n');
	table_print(&table, stdout);
}

static void print_details(const struct pool_snapshot *pool)
{
	print_pool_fields(pool);
	print_latency(&pool->latency);
	print_cpus(pool);
}

static void add_overview_row(const struct kjob_pool_params *pool, const struct cpus *cpus,
			     const struct kjob_pool_stats *stats, void *table)
{
	const uint64_t values[] = {
		stats->workers,	 stats->running,   stats->queued,   stats->free_places,
		stats->accepted, stats->succeeded, stats->rejected, stats->stolen,
	};

	table_add(table, "%s", pool->name);
	table_add(table, "%s", get_pool_state_name(stats->state));
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		table_add(table, "%" PRIu64, values[i]);
	table_add(table, "%llu", pool->id);
}

static void print_overview(void)
{
	static const char *const headings[] = { "NAME",	     "STATE",	">WORKERS",  ">RUNNING",
						">QUEUED",   ">FREE",	">ACCEPTED", ">SUCCEEDED",
						">REJECTED", ">STOLEN", ">ID",	     NULL };
	struct table table = table_create(headings);

	visit_pools(NULL, add_overview_row, &table);
	table_print(&table, stdout);
}

int cmd_stat(struct syntax syntax, struct words words)
{
	static const struct option_def definitions[] = {
		{ "--json", NULL, "print one line of JSON per pool", set_flag }, {}
	};
	bool json = false;
	const struct option_group groups[] = { { "Output options:", definitions, &json }, {} };
	struct snapshot snapshot;
	const char *selector;

	syntax.groups = groups;
	selector = parse_one_argument(&syntax, words);
	if (!selector && !json) {
		print_overview();
		return EXIT_SUCCESS;
	}

	snapshot = take_snapshot(selector);
	for (size_t i = 0; i < snapshot.nr_pools; i++) {
		if (i && !json)
			putchar('\n');
		if (json)
			print_stat_json(&snapshot.pools[i]);
		else
			print_details(&snapshot.pools[i]);
	}
	free_snapshot(&snapshot);
	return EXIT_SUCCESS;
}
