/* SPDX-License-Identifier: MIT */
/* Runs shell commands for the cmocka tests of kjobctl, which start faster than bats suites. */
#ifndef SHELL_COMMAND_H
#define SHELL_COMMAND_H

#include <stdio.h>

/* @output is the command's stdout, with a terminator after @output_size bytes. */
struct command_result {
	int exit_status;
	size_t output_size;
	char output[16384];
};

FILE *start_shell_command(const char *command);
struct command_result finish_shell_command(FILE *stream);
struct command_result run_shell_command(const char *command);

/* Asserts the exit status, and that all of stdout matches the glob @expected_output. */
void assert_shell_command(const char *command, int expected_status, const char *expected_output);

#endif
