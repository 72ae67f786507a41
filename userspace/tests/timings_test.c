// SPDX-License-Identifier: MIT
/*
 * Compares kjobctl's streaming latency percentiles and peak concurrency with exact values.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../kjobctl/output/timings.c" /* NOLINT(bugprone-suspicious-include) */

/* Enough for several rounds of match_starts(). */
#define JOB_COUNT (3 * MAX_STARTS)
#define MAX_DURATION_NS 4096

void *check_allocation(void *memory)
{
	if (!memory)
		abort();
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return check_allocation(calloc(count, size));
}

static void add_job(struct timings *timings, uint64_t start_ns, uint64_t end_ns)
{
	timings_add(timings, &(struct kjob_completion){
				     .submit_ns = start_ns,
				     .start_ns = start_ns,
				     .end_ns = end_ns,
			     });
}

static void check_peak(struct timings *timings, size_t expected)
{
	timings_finish(timings);
	assert_int_equal(timings_get_peak_concurrency(timings), expected);
	timings_free(timings);
}

static void peak_is_exact_for_reordered_completions(void **state)
{
	size_t time_count = JOB_COUNT + 3 * MAX_DURATION_NS;
	int *deltas = xcalloc(time_count, sizeof(*deltas)), running = 0, expected = 0;
	unsigned short seed[3] = { 1, 2, 3 };
	struct timings timings;

	timings_init(&timings);
	for (size_t i = 0; i < JOB_COUNT; i++) {
		uint64_t end_ns = 2 * MAX_DURATION_NS + i + nrand48(seed) % 16;
		/* One job in a thousand may have started at any earlier time. */
		uint64_t max_ns = i % 1000 ? MAX_DURATION_NS : end_ns - 1;
		uint64_t duration_ns = 1 + nrand48(seed) % max_ns;

		add_job(&timings, end_ns - duration_ns, end_ns);
		deltas[end_ns - duration_ns]++;
		deltas[end_ns]--;
	}
	for (size_t ns = 0; ns < time_count; ns++) {
		running += deltas[ns];
		expected = MAX(expected, running);
	}
	free(deltas);
	assert_int_equal(timings.end_capacity, 2 * MAX_STARTS);
	check_peak(&timings, expected);
}

static void peak_may_exceed_the_buffers(void **state)
{
	struct timings timings;

	timings_init(&timings);
	for (size_t i = 1; i <= JOB_COUNT; i++)
		add_job(&timings, i, JOB_COUNT + i);
	check_peak(&timings, JOB_COUNT);
}

static void late_completion_does_not_overstate_the_peak(void **state)
{
	struct timings timings;

	timings_init(&timings);
	for (size_t i = 2; i <= JOB_COUNT; i++)
		add_job(&timings, i, i + 1);
	add_job(&timings, 1, 2);
	check_peak(&timings, 1);
}

static void percentiles_are_within_their_precision(void **state)
{
	for (uint64_t unit_ns = 1; unit_ns < UINT64_MAX / 100 / 7; unit_ns *= 7) {
		struct timings timings;

		timings_init(&timings);
		for (uint64_t i = 1; i <= 100; i++)
			add_job(&timings, 1, 1 + i * unit_ns);
		for (unsigned int percent = 50; percent <= 95; percent += 45) {
			uint64_t expected = percent * unit_ns;

			assert_in_range(timings_get_latency(&timings, percent),
					expected - expected / 2000, expected + expected / 2000);
		}
		check_peak(&timings, 100);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(peak_is_exact_for_reordered_completions),
		cmocka_unit_test(peak_may_exceed_the_buffers),
		cmocka_unit_test(late_completion_does_not_overstate_the_peak),
		cmocka_unit_test(percentiles_are_within_their_precision),
	};

	return cmocka_run_group_tests_name("timings", tests, NULL, NULL);
}
