/* SPDX-License-Identifier: MIT */
/* Descriptor tables for the statistics of a pool and its CPUs, shared by all output formats. */
#ifndef KJOBCTL_STATS_H
#define KJOBCTL_STATS_H

#include <kjob.h>
#include <stddef.h>

#include "../parse/value.h"

enum stat_type {
	STAT_GAUGE, /* 32 bits */
	STAT_COUNTER, /* 64 bits */
	STAT_TIME, /* a counter of nanoseconds, whose name ends with "_ns" */
	STAT_HISTOGRAM,
};

/* @outcome is the outcome that the field counts, or KJOB_PENDING for any other field. */
struct stat_field {
	const char *name;
	const char *help;
	size_t offset;
	enum stat_type type;
	enum kjob_outcome outcome;
};

/* Each ends with a zeroed entry. */
extern const struct stat_field stat_fields[]; /* of struct kjob_pool_stats */
extern const struct stat_field cpu_fields[]; /* of struct kjob_cpu_stats */
extern const struct stat_field latency_fields[]; /* of struct kjob_latency */

/* @stats is the struct that @field's table describes. */
uint64_t get_stat_value(const void *stats, const struct stat_field *field);
const struct kjob_histogram *get_stat_histogram(const struct kjob_latency *latency,
						const struct stat_field *field);

/* Both count only accepted jobs. */
uint64_t count_ended_jobs(const struct kjob_pool_stats *stats);
uint64_t count_pending_jobs(const struct kjob_pool_stats *stats);

/* The percentiles that `stat` and `top` show. */
#define NR_PERCENTILES 3
extern const unsigned int percentiles[NR_PERCENTILES];

uint64_t histogram_get_count(const struct kjob_histogram *histogram);

/* Returns the percentile in nanoseconds. @histogram must not be empty. */
uint64_t histogram_get_percentile(const struct kjob_histogram *histogram, unsigned int percent);

/* Formats the percentile as a duration, or as "-" if @histogram is empty. */
struct short_text format_percentile(const struct kjob_histogram *histogram, unsigned int percent);

/* Returns the samples that were added between @before and @now. */
struct kjob_histogram histogram_subtract(const struct kjob_histogram *now,
					 const struct kjob_histogram *before);

#endif
