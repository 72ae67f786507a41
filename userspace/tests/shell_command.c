// SPDX-License-Identifier: MIT
#include <fnmatch.h>
#include <sys/wait.h>

#include "fixture.h"
#include "shell_command.h"

FILE *start_shell_command(const char *command)
{
	/* NOLINTNEXTLINE(bugprone-command-processor): the tests need pipes and redirections */
	FILE *stream = popen(command, "re");

	assert_non_null(stream);
	return stream;
}

struct command_result finish_shell_command(FILE *stream)
{
	struct command_result result = {};
	int wait_status;

	result.output_size = fread(result.output, 1, sizeof(result.output), stream);
	wait_status = pclose(stream);
	assert_true(result.output_size < sizeof(result.output));
	assert_true(WIFEXITED(wait_status));
	result.exit_status = WEXITSTATUS(wait_status);
	return result;
}

struct command_result run_shell_command(const char *command)
{
	return finish_shell_command(start_shell_command(command));
}

void assert_shell_command(const char *command, int expected_status, const char *expected_output)
{
	struct command_result result = run_shell_command(command);

	if (result.exit_status == expected_status &&
	    !fnmatch(expected_output, result.output, FNM_NOESCAPE))
		return;
	/* fail_msg() truncates a long message, newline included, which breaks the TAP output. */
	printf("%s\nexpected status %d and output:\n%s\ngot status %d and output:\n%s\n", command,
	       expected_status, expected_output, result.exit_status, result.output);
	fail();
}
