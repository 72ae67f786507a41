// SPDX-License-Identifier: MIT
/*
 * Prints the Prometheus text format, in which all samples of a metric must be adjacent. Pool
 * names need no escaping, because the module restricts their characters.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "../device.h"
#include "../output/snapshot.h"
#include "../output/stats.h"
#include "../pool.h"
#include "../util.h"
#include "commands.h"

static void declare_metric(const char *metric, const char *type, const char *help)
{
	printf("# HELP %s %s.\n# TYPE %s %s\n", metric, help, metric, type);
}

/* Returns the metric's name, which the caller frees. */
static char *declare_field(const char *prefix, const struct stat_field *field)
{
	static const struct {
		const char *type;
		const char *suffix;
	} types[] = {
		[STAT_GAUGE] = { "gauge", "" },
		[STAT_COUNTER] = { "counter", "_total" },
		[STAT_TIME] = { "counter", "_seconds_total" },
		[STAT_HISTOGRAM] = { "histogram", "_seconds" },
	};
	int length = strlen(field->name) - (field->type == STAT_TIME ? strlen("_ns") : 0);
	char *metric;

	metric = xasprintf("%s%.*s%s", prefix, length, field->name, types[field->type].suffix);
	declare_metric(metric, types[field->type].type, field->help);
	return metric;
}

/* Omits the closing brace, so that the caller can append labels. */
static void begin_sample(const char *metric, const char *suffix, const struct pool_snapshot *pool)
{
	printf("%s%s{pool=\"%s\"", metric, suffix, pool->params.name);
	/* Only named pools have unique names, and each series needs a unique set of labels. */
	if (pool->params.kind != KJOB_KIND_NAMED)
		printf(",id=\"%llu\"", pool->params.id);
}

static void finish_count_sample(uint64_t count)
{
	printf("} %" PRIu64 "\n", count);
}

static void finish_seconds_sample(uint64_t ns)
{
	printf("} %llu.%09llu\n", ns / NSEC_PER_SEC, ns % NSEC_PER_SEC);
}

static void finish_field_sample(const void *stats, const struct stat_field *field)
{
	if (field->type == STAT_TIME)
		finish_seconds_sample(get_stat_value(stats, field));
	else
		finish_count_sample(get_stat_value(stats, field));
}

static void print_states(const struct snapshot *snapshot)
{
	declare_metric("kjob_state", "gauge", "1 for the state that the pool is in");
	for (size_t i = 0; i < snapshot->nr_pools; i++) {
		for (unsigned int state = 0; state <= KJOB_POOL_TERMINATED; state++) {
			begin_sample("kjob_state", "", &snapshot->pools[i]);
			printf(",state=\"%s\"", get_pool_state_name(state));
			finish_count_sample(state == snapshot->pools[i].stats.state);
		}
	}
}

static uint32_t get_max_workers(const struct kjob_pool_params *pool)
{
	return pool->max_workers;
}

static void print_setting(const struct snapshot *snapshot, const char *metric, const char *help,
			  uint32_t (*value)(const struct kjob_pool_params *pool))
{
	declare_metric(metric, "gauge", help);
	for (size_t i = 0; i < snapshot->nr_pools; i++) {
		begin_sample(metric, "", &snapshot->pools[i]);
		finish_count_sample(value(&snapshot->pools[i].params));
	}
}

static void print_outcome(const struct snapshot *snapshot, const struct stat_field *field)
{
	/* The outcome fields are adjacent in stat_fields[], and KJOB_SUCCEEDED is the first. */
	if (field->outcome == KJOB_SUCCEEDED)
		declare_metric("kjob_jobs_total", "counter", field->help);
	for (size_t i = 0; i < snapshot->nr_pools; i++) {
		begin_sample("kjob_jobs_total", "", &snapshot->pools[i]);
		printf(",outcome=\"%s\"", get_outcome_name(field->outcome));
		finish_field_sample(&snapshot->pools[i].stats, field);
	}
}

static void print_pool_field(const char *metric, const struct pool_snapshot *pool,
			     const struct stat_field *field)
{
	begin_sample(metric, "", pool);
	finish_field_sample(&pool->stats, field);
}

static void print_cpu_field(const char *metric, const struct pool_snapshot *pool,
			    const struct stat_field *field)
{
	for (unsigned int i = 0; i < pool->nr_cpus; i++) {
		begin_sample(metric, "", pool);
		printf(",cpu=\"%u\"", pool->cpus[i].cpu);
		finish_field_sample(&pool->cpus[i], field);
	}
}

/* Prometheus stores a series for each bucket, so print only the bounds that are powers of two. */
static void print_histogram(const char *metric, const struct pool_snapshot *pool,
			    const struct stat_field *field)
{
	const struct kjob_histogram *histogram = get_stat_histogram(&pool->latency, field);
	uint64_t count = 0;

	for (unsigned int i = 0; i < KJOB_BUCKETS; i++) {
		uint64_t bound_ns = kjob_bucket_ns(i + 1);

		count += histogram->buckets[i];
		if (!powerof2(bound_ns / NSEC_PER_USEC))
			continue;
		begin_sample(metric, "_bucket", pool);
		if (i < KJOB_BUCKETS - 1)
			printf(",le=\"%.15g\"", (double)bound_ns / NSEC_PER_SEC);
		else
			fputs(",le=\"+Inf\"", stdout);
		finish_count_sample(count);
	}
	begin_sample(metric, "_sum", pool);
	finish_seconds_sample(histogram->sum_ns);
	begin_sample(metric, "_count", pool);
	finish_count_sample(count);
}

static void print_fields(const struct snapshot *snapshot, const char *prefix,
			 const struct stat_field *fields,
			 void (*print)(const char *metric, const struct pool_snapshot *pool,
				       const struct stat_field *field))
{
	for (const struct stat_field *field = fields; field->name; field++) {
		char *metric;

		if (field->outcome != KJOB_PENDING) {
			print_outcome(snapshot, field);
			continue;
		}
		metric = declare_field(prefix, field);
		for (size_t i = 0; i < snapshot->nr_pools; i++)
			print(metric, &snapshot->pools[i], field);
		free(metric);
	}
}

int cmd_metrics(struct syntax syntax, struct words words)
{
	static const struct option_def definitions[] = {
		{ "--private", NULL, "include private pools, each of which adds new series",
		  set_flag },
		{}
	};
	bool include_private = false;
	const struct option_group groups[] = {
		{ "Metrics options:", definitions, &include_private }, {}
	};
	struct snapshot snapshot;
	const char *selector;

	syntax.groups = groups;
	selector = parse_one_argument(&syntax, words);
	snapshot = take_snapshot(selector);
	/* Each process has new pool names and ids, and Prometheus stores every series it sees. */
	if (!selector && !include_private)
		remove_private_pools(&snapshot);

	print_states(&snapshot);
	print_setting(&snapshot, "kjob_capacity", "Slots in addition to one per worker",
		      get_pool_capacity);
	print_setting(&snapshot, "kjob_max_workers", "The maximum number of workers",
		      get_max_workers);
	print_fields(&snapshot, "kjob_", stat_fields, print_pool_field);
	print_fields(&snapshot, "kjob_", latency_fields, print_histogram);
	print_fields(&snapshot, "kjob_cpu_", cpu_fields, print_cpu_field);
	free_snapshot(&snapshot);
	return EXIT_SUCCESS;
}
