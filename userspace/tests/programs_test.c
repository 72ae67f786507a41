// SPDX-License-Identifier: MIT
/*
 * Runs the 32-bit builds of the ABI's tests, and libkjob's examples.
 */
#include <limits.h>
#include <spawn.h>

#include "fixture.h"

struct program {
	/* Relative to the directory of this executable. */
	const char *path;
	const char *expected_output;
};

static void check_program(void **state)
{
	const struct program *program = *state;
	char directory[PATH_MAX], path[2 * PATH_MAX], output[256] = "";
	char *argv[2] = { path, NULL };
	posix_spawn_file_actions_t actions;
	int output_fd = create_memfd("", 0);
	pid_t child;

	assert_non_null(realpath("/proc/self/exe", directory));
	*strrchr(directory, '/') = '\0';
	snprintf(path, sizeof(path), "%s/%s", directory, program->path);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	assert_int_equal(posix_spawn(&child, path, &actions, NULL, argv, environ), 0);
	posix_spawn_file_actions_destroy(&actions);
	assert_int_equal(wait_for_child(child), 0);
	assert_true(pread(output_fd, output, sizeof(output) - 1, 0) >= 0);
	assert_string_equal(output, program->expected_output);
}

#define PROGRAM(path, output)                                                                 \
	{                                                                                     \
		.name = #path, .test_func = check_program, .initial_state = &(struct program) \
		{                                                                             \
			path, output                                                          \
		}                                                                             \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		PROGRAM("compat/abi_test", ""),
		PROGRAM("compat/jobs_test", ""),
		PROGRAM("compat/plans_test", ""),
		PROGRAM("../examples/submit_and_wait", "78498 primes up to a million\n"),
		PROGRAM("../examples/epoll_loop", "1000 jobs succeeded\n"),
		PROGRAM("../examples/graph",
			"fetch: 1 attempts, result 0\n"
			"flaky: 3 attempts, result 0\nrender: 1 attempts, result 0\n"),
	};

	return cmocka_run_group_tests_name("programs", tests, NULL, NULL);
}
