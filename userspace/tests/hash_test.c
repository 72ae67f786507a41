// SPDX-License-Identifier: MIT
/* Compares `kjobctl hash` with sha256sum. */
#include <signal.h>
#include <sys/stat.h>

#include "fixture.h"
#include "shell_command.h"

/* The digest of "abc", from FIPS 180-2, and of no data. */
#define ABC "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
#define ABC_UPPER "BA7816BF8F01CFEA414140DE5DAE2223B00361A396177A9CB410FF61F20015AD"
#define EMPTY "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

static char *work_directory;

static void write_text_file(const char *path, const char *text)
{
	int fd = creat(path, 0600);

	assert_true(fd >= 0);
	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	close(fd);
}

static int create_files(void **state)
{
	work_directory = strdup("/tmp/hash_test.XXXXXX");
	assert_non_null(work_directory);
	assert_non_null(mkdtemp(work_directory));
	assert_int_equal(chdir(work_directory), 0);
	write_text_file("abc", "abc");
	write_text_file("a (b) = c", "abc");
	write_text_file("new\nline\\", "abc");
	return mkfifo("fifo", 0600);
}

static int remove_files(void **state)
{
	unlink("abc");
	unlink("a (b) = c");
	unlink("new\nline\\");
	unlink("fifo");
	unlink("sums");
	return rmdir(work_directory);
}

/* Runs @command with each program as $HASH, and compares stdout and the exit status. */
static void assert_same_as_sha256sum(const char *command, int expected_status)
{
	struct command_result expected, actual;

	setenv("HASH", "sha256sum", 1);
	expected = run_shell_command(command);
	setenv("HASH", "kjobctl hash", 1);
	actual = run_shell_command(command);

	assert_string_equal(actual.output, expected.output);
	assert_int_equal(actual.output_size, expected.output_size);
	assert_memory_equal(actual.output, expected.output, expected.output_size + 1);
	assert_int_equal(actual.exit_status, expected_status);
	assert_int_equal(expected.exit_status, expected_status);
}

/* /proc/1/cmdline is a regular file that a job is not allowed to read. */
static void hashes_pipes_devices_and_proc_files(void **state)
{
	assert_same_as_sha256sum(
		"printf abc >fifo &\n"
		"printf %200001s x | $HASH abc - fifo /dev/null /proc/1/cmdline - abc\n"
		"status=$?; kill $! 2>/dev/null; exit $status",
		0);
}

static void reads_standard_input_by_default(void **state)
{
	assert_shell_command("printf abc | kjobctl hash", 0, ABC "  -\n");
	assert_shell_command("kjobctl hash 2>&1 <&-", 1, "kjobctl: -: Bad file descriptor\n");
}

static void waits_for_a_write_lease(void **state)
{
	const struct timespec timeout = { .tv_sec = 120 };
	int fd = open("abc", O_RDWR | O_CLOEXEC), signal_number;
	struct command_result result;
	sigset_t lease_break;
	FILE *stream;

	sigemptyset(&lease_break);
	sigaddset(&lease_break, SIGIO);
	sigprocmask(SIG_BLOCK, &lease_break, NULL);
	assert_int_equal(fcntl(fd, F_SETLEASE, F_WRLCK), 0);
	stream = start_shell_command("kjobctl hash abc 2>&1");
	signal_number = sigtimedwait(&lease_break, NULL, &timeout);
	close(fd);

	result = finish_shell_command(stream);
	assert_int_equal(signal_number, SIGIO);
	assert_string_equal(result.output, ABC "  abc\n");
	assert_int_equal(result.exit_status, 0);
}

static void prints_each_line_format(void **state)
{
	assert_same_as_sha256sum("$HASH --tag a* new*", 0);
	assert_same_as_sha256sum("$HASH -bz a* new*", 0);
}

static void check_reads_each_line_format(void **state)
{
	write_text_file("sums", "# a comment\n" ABC "  abc\n" ABC_UPPER " *a (b) = c\r\n"
				"\n"
				" \\" ABC "  new\\nline\\\\\n"
				"SHA256 (a (b) = c) = " ABC "\n"
				"\\SHA256(new\\nline\\\\)= " ABC "\n" ABC "0  abc\n" ABC " abc\n"
				"\\" ABC "  a\\bc\n"
				"SHA256 (abc) = " ABC "0\n" EMPTY "  /dev/null");
	assert_same_as_sha256sum("$HASH -c sums 2>/dev/null", 0);
	assert_shell_command("kjobctl hash --check --strict --warn <sums 2>&1", 1,
			     "-:8: improperly formatted SHA256 checksum line\n-:9: *\n-:11: *\n"
			     "kjobctl: WARNING: 4 lines are improperly formatted\n");
}

static void check_reports_mismatches_and_unreadable_files(void **state)
{
	write_text_file("sums", ABC " abc\n" EMPTY " abc\n" ABC " missing\n" ABC " .\n");
	assert_same_as_sha256sum("$HASH --check sums 2>/dev/null", 1);
	assert_shell_command("kjobctl hash -c --quiet --ignore-missing sums absent abc 2>&1", 1,
			     "abc: FAILED\n"
			     "kjobctl: .: Is a directory\n"
			     ".: FAILED open or read\n"
			     "kjobctl: WARNING: 1 listed file could not be read\n"
			     "kjobctl: WARNING: 1 computed checksum did NOT match\n"
			     "kjobctl: absent: No such file or directory\n"
			     "kjobctl: abc: no properly formatted checksum lines found\n");
}

static void check_fails_if_no_file_was_verified(void **state)
{
	write_text_file("sums", ABC "  missing\n");
	assert_same_as_sha256sum("$HASH -c --status --ignore-missing sums 2>&1", 1);
}

static void rejects_check_options_without_check(void **state)
{
	assert_shell_command("kjobctl hash --status abc 2>&1", 2,
			     "kjobctl: hash: --status needs --check\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hashes_pipes_devices_and_proc_files),
		cmocka_unit_test(reads_standard_input_by_default),
		cmocka_unit_test(waits_for_a_write_lease),
		cmocka_unit_test(prints_each_line_format),
		cmocka_unit_test(check_reads_each_line_format),
		cmocka_unit_test(check_reports_mismatches_and_unreadable_files),
		cmocka_unit_test(check_fails_if_no_file_was_verified),
		cmocka_unit_test(rejects_check_options_without_check),
	};

	return cmocka_run_group_tests(tests, create_files, remove_files);
}
