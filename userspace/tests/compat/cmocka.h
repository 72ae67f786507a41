/* SPDX-License-Identifier: MIT */
/*
 * A minimal replacement for cmocka in the 32-bit tests, since a 64-bit Debian has no 32-bit
 * build of the library. The first failure exits the program.
 */
#ifndef COMPAT_CMOCKA_H
#define COMPAT_CMOCKA_H

#include <assert.h>
#include <err.h>
#include <stdint.h>

struct CMUnitTest {
	void (*run)(void **state);
	int (*set_up)(void **state);
	int (*tear_down)(void **state);
};

#define cmocka_unit_test_setup_teardown(test, set_up, tear_down) { test, set_up, tear_down }
#define cmocka_run_group_tests_name(name, tests, ...)    \
	({                                               \
		typeof(tests) *all = &(tests);           \
		run_tests(name, *all, ARRAY_SIZE(*all)); \
	})

#define fail_msg(...) errx(1, __VA_ARGS__)
#define assert_true(value) assert(value)
#define assert_false(value) assert(!(value))
#define assert_non_null(value) assert(value)
#define assert_int_equal(a, b) assert((uint64_t)(a) == (uint64_t)(b))
#define assert_in_range(value, min, max) assert(is_in_range(value, min, max))

static inline bool is_in_range(uint64_t value, uint64_t min, uint64_t max)
{
	return value >= min && value <= max;
}

static inline int run_tests(const char *name, const struct CMUnitTest *tests, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (tests[i].set_up(NULL))
			fail_msg("%s: cannot set up test %zu", name, i + 1);
		tests[i].run(NULL);
		assert_false(tests[i].tear_down(NULL));
	}
	return 0;
}

#endif /* COMPAT_CMOCKA_H */
