// SPDX-License-Identifier: MIT
/*
 * Peak concurrency is the number of start times that remain when each is matched
 * with the latest unmatched end time that does not exceed it. A matched pair cannot
 * affect the peak again, so it is dropped. Completions arrive nearly in the order of
 * their end times; delaying the match of the latest start times covers the disorder.
 */
#include <string.h>
#include <sys/param.h>

#include "../util.h"
#include "timings.h"

#define RADIX_BITS 8
#define RADIX (1U << RADIX_BITS)

/* Each doubling of the latency has 1 << MANTISSA_BITS buckets. */
#define MANTISSA_BITS 10
#define BUCKET_COUNT ((64 - MANTISSA_BITS + 1) << MANTISSA_BITS)

#define MAX_STARTS 65536
#define RETAINED_STARTS (MAX_STARTS / 4)

void timings_init(struct timings *timings)
{
	*timings = (struct timings){
		.latency_buckets = xcalloc(BUCKET_COUNT, sizeof(uint32_t)),
		.starts = xcalloc(MAX_STARTS, sizeof(uint64_t)),
		.sort_buffer = xcalloc(MAX_STARTS, sizeof(uint64_t)),
		.ends = xcalloc(MAX_STARTS, sizeof(uint64_t)),
		.end_capacity = MAX_STARTS,
	};
}

void timings_free(struct timings *timings)
{
	free(timings->latency_buckets);
	free(timings->starts);
	free(timings->sort_buffer);
	free(timings->ends);
}

static size_t get_bucket_index(uint64_t ns)
{
	unsigned int shift = 63 - __builtin_clzll(ns >> MANTISSA_BITS | 1);

	return ((size_t)shift << MANTISSA_BITS) + (ns >> shift);
}

static uint64_t get_bucket_midpoint(size_t index)
{
	unsigned int shift = MAX(index >> MANTISSA_BITS, 1) - 1;
	uint64_t mantissa = index - ((size_t)shift << MANTISSA_BITS);

	return (mantissa << shift) + (1ULL << shift) / 2;
}

static void sort_by_digit(const uint64_t *from, uint64_t *to, size_t count, unsigned int shift)
{
	size_t next[RADIX + 1] = {};

	for (size_t i = 0; i < count; i++)
		next[(from[i] >> shift) % RADIX + 1]++;
	for (size_t digit = 1; digit < RADIX; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++)
		to[next[(from[i] >> shift) % RADIX]++] = from[i];
}

/* With qsort(), summarizing a million nop jobs takes longer than running them. */
static void radix_sort(uint64_t **values, uint64_t **scratch, size_t count)
{
	uint64_t varying_bits = 0;

	for (size_t i = 0; i < count; i++)
		varying_bits |= (*values)[i] ^ (*values)[0];
	for (unsigned int shift = 0; varying_bits; shift += RADIX_BITS) {
		uint64_t *sorted = *scratch;

		sort_by_digit(*values, sorted, count, shift);
		*scratch = *values;
		*values = sorted;
		varying_bits >>= RADIX_BITS;
	}
}

/* Matches the @count earliest start times, and removes them and their matches. */
static void match_starts(struct timings *timings, size_t count)
{
	uint64_t *ends = timings->ends;
	size_t stack_size = 0, next_end = 0;

	radix_sort(&timings->starts, &timings->sort_buffer, timings->start_count);
	for (size_t i = 0; i < count; i++) {
		timings->horizon_ns = MAX(timings->horizon_ns, timings->starts[i]);
		while (next_end < timings->end_count && ends[next_end] <= timings->starts[i])
			ends[stack_size++] = ends[next_end++];
		if (stack_size)
			stack_size--;
		else
			timings->peak++;
	}

	memmove(ends + stack_size, ends + next_end,
		(timings->end_count - next_end) * sizeof(*ends));
	timings->end_count -= next_end - stack_size;
	timings->start_count -= count;
	memmove(timings->starts, timings->starts + count, timings->start_count * sizeof(uint64_t));
}

static void insert_end(struct timings *timings, uint64_t end_ns)
{
	size_t index = timings->end_count++;

	if (index == timings->end_capacity) {
		timings->end_capacity *= 2;
		timings->ends = check_allocation(
			reallocarray(timings->ends, timings->end_capacity, sizeof(*timings->ends)));
	}
	for (; index && timings->ends[index - 1] > end_ns; index--)
		timings->ends[index] = timings->ends[index - 1];
	timings->ends[index] = end_ns;
}

void timings_add(struct timings *timings, const struct kjob_completion *completion)
{
	timings->count++;
	timings->latency_buckets[get_bucket_index(completion->end_ns - completion->submit_ns)]++;

	/* Skip a completion RETAINED_STARTS jobs out of order: it could overstate the peak. */
	if (completion->end_ns <= timings->horizon_ns)
		return;
	insert_end(timings, completion->end_ns);
	timings->starts[timings->start_count++] = completion->start_ns;
	if (timings->start_count == MAX_STARTS)
		match_starts(timings, MAX_STARTS - RETAINED_STARTS);
}

void timings_finish(struct timings *timings)
{
	match_starts(timings, timings->start_count);
}

uint64_t timings_get_latency(const struct timings *timings, unsigned int percent)
{
	uint64_t rank = howmany((uint64_t)timings->count * percent, 100);
	size_t index = 0;

	for (; rank > timings->latency_buckets[index]; index++)
		rank -= timings->latency_buckets[index];
	return get_bucket_midpoint(index);
}

size_t timings_get_peak_concurrency(const struct timings *timings)
{
	/* On a coarse clock, every job may start and end at the same time. */
	return MAX(timings->peak, MIN(timings->count, 1));
}
