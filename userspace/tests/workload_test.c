// SPDX-License-Identifier: MIT
/*
 * Runs 'kjobctl submit' and 'kjobctl run': dependencies, full pools, memory and signals.
 */
#include <fnmatch.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "fixture.h"

#define CGROUP "/sys/fs/cgroup/workload_test"
#define TIMELINE "/tmp/workload_test.json"
#define MIB (1UL << 20)

/* The test's one running kjobctl, or zero, and the file with its stdout and stderr. */
static pid_t client;
static int output_fd = -1;

/* @job_file is its stdin. @setup, if not NULL, runs in the child before the exec. */
static void start_client(const char *arguments, const char *job_file, void (*setup)(void))
{
	int input_fd = create_memfd(job_file, strlen(job_file));
	char *argv[32] = { "kjobctl" }, *rest = strdupa(arguments);

	for (size_t i = 1; rest; i++)
		argv[i] = strsep(&rest, " ");
	close(output_fd);
	output_fd = create_memfd("", 0);
	assert_int_equal(lseek(input_fd, 0, SEEK_SET), 0);

	client = fork();
	assert_true(client >= 0);
	if (!client) {
		setenv("CMOCKA_TEST_ABORT", "1", 1);
		dup2(input_fd, STDIN_FILENO);
		dup2(output_fd, STDOUT_FILENO);
		dup2(output_fd, STDERR_FILENO);
		signal(SIGHUP, SIG_DFL);
		signal(SIGPIPE, SIG_DFL);
		if (setup)
			setup();
		execvp(argv[0], argv);
		_exit(127);
	}
	close(input_fd);
}

/* Returns the tail of the output so far, with consecutive spaces collapsed. */
static const char *read_output(void)
{
	static char text[16384];
	struct stat status;
	off_t offset = (fstat(output_fd, &status) ? 0 : status.st_size) - (off_t)sizeof(text) + 1;
	ssize_t size = pread(output_fd, text, sizeof(text) - 1, offset < 0 ? 0 : offset);
	size_t length = 0;

	for (ssize_t i = 0; i < size; i++) {
		if (text[i] != ' ' || !length || text[length - 1] != ' ')
			text[length++] = text[i];
	}
	text[length] = '\0';
	return text;
}

static bool has_output(const char *pattern)
{
	return !fnmatch(pattern, read_output(), 0);
}

static void assert_output(const char *pattern)
{
	if (!has_output(pattern))
		fail_msg("expected '%s', got: %s", pattern, read_output());
}

/* Returns the client's peak resident size in bytes. */
static size_t wait_for_client(int expected_status)
{
	struct rusage usage;
	int status;

	wait_until(wait4(client, &status, WNOHANG, &usage) == client);
	client = 0;
	if (status != expected_status)
		fail_msg("expected wait status %#x, got %#x: %s", expected_status, status,
			 read_output());
	return usage.ru_maxrss * 1024;
}

static size_t run_client(int expected_exit_status, const char *arguments, const char *job_file)
{
	start_client(arguments, job_file, NULL);
	return wait_for_client(W_EXITCODE(expected_exit_status, 0));
}

static void terminate_client(int signal_number)
{
	assert_int_equal(kill(client, signal_number), 0);
	wait_for_client(W_EXITCODE(0, signal_number));
}

/* Returns zeroes while the client has no pool with @name. */
static struct kjob_pool_stats get_stats_by_name(const char *name)
{
	struct kjob_pool_params params = {};
	struct kjob_pool_stats stats = {};

	if (!kjob_pool_find(dev, name, &params))
		kjob_pool_get_stats(dev, params.id, &stats);
	return stats;
}

static int tear_down(void **state)
{
	if (client) {
		kill(client, SIGKILL);
		waitpid(client, NULL, 0);
		client = 0;
	}
	unlink(TIMELINE);
	rmdir(CGROUP "/child");
	rmdir(CGROUP);
	return close_device(state);
}

/* Returns @header, the lines "l1: nop --after l0" to "l@length: ...", and @footer. */
static char *create_chain(const char *header, unsigned int length, const char *footer)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	assert_non_null(stream);
	fputs(header, stream);
	for (unsigned int i = 1; i <= length; i++)
		fprintf(stream, "l%u: nop --after l%u\n", i, i - 1);
	fputs(footer, stream);
	fclose(stream);
	return text;
}

static void skip_after_a_failure_counts_for_any_errno(void **state)
{
	run_client(1, "run -",
		   "a: fail EINTR\n b: nop --after a\n c: nop --on-failure a\n"
		   "d: fail ECANCELED\n e: nop --after d\n f: nop --after e\n"
		   "g: nop --on-failure d\n h: nop --on-failure g\n"
		   "i: nop --after h\n");
	assert_output("*\nb skipped 1 0 -4 - -\n*\ne skipped 1 0 -125 - -\nf skipped 1 0 -125 - -\n"
		      "*\nh skipped 1 0 -125 - - unused\ni skipped 1 0 -125 - - unused\n*");
}

static void a_line_with_a_late_failed_input_is_not_unused(void **state)
{
	run_client(1, "run -",
		   "a: nop\n spare: nop --on-failure a\n late: fail EIO --always spare\n"
		   "fallback: nop --on-failure late\n both: nop --after spare,late\n");
	assert_output("*\nspare skipped 1 0 -125 - - unused\n*\nboth skipped 1 0 -125 - -\n*");
}

/* The long chain needs barriers, which must not appear in the results. */
static void always_waits_for_indirect_inputs(void **state)
{
	for (unsigned int length = 1; length <= 41; length += 40) {
		char footer[64], expected[64], *job_file;

		snprintf(footer, sizeof(footer), "cleanup: nop --always l%u\n", length);
		job_file = create_chain("slow: wait 300ms\n broken: fail EIO\n"
					"l0: nop --after slow,broken\n",
					length, footer);
		run_client(1, "run --json -", job_file);
		free(job_file);
		assert_output("*{\"job\":\"slow\",*{\"job\":\"cleanup\",*");
		snprintf(expected, sizeof(expected), "*\nsucceeded 2\nfailed 1 *\nskipped %u\n*",
			 length + 1);
		assert_output(expected);
	}
}

static void full_pool_does_not_delay_other_pools(void **state)
{
	start_client("run --json -",
		     "pool full: --workers 1 --capacity 1\n"
		     "pool inline: --workers 1 --capacity 0 --policy caller-runs\n"
		     "blocked: sleep 1h --count 3 --pool full\n"
		     "caller: sleep 1h --count 3 --pool inline\n"
		     "dependent: nop --after blocked\n"
		     "independent: nop\n",
		     NULL);
	wait_until(has_output("*{\"job\":\"independent\",\"index\":1,\"outcome\":\"succeeded\"*"));
	wait_until(get_stats_by_name("full").blocked_submitters == 1);
	terminate_client(SIGINT);
	assert_output("*\nsucceeded 1\n*");
}

static void starvation_by_endless_jobs_is_rejected(void **state)
{
	static const char *const message = "-:*: *3 slots (--capacity plus --workers)*";

	run_client(2, "run --workers 1 --capacity 2 -",
		   "tick: nop --every 1h --count 3\n stop: nop\n end: nop --after-any tick,stop\n");
	assert_output(message);
	run_client(2, "run --workers 1 --capacity 2 -",
		   "tick: nop --every 1h\n waiter: nop --count 2 --always tick\n"
		   "stop: nop\n end: nop --after-any tick,stop\n");
	assert_output(message);
	run_client(2, "run --workers 1 --capacity 2 --policy discard-oldest -",
		   "tick: nop --every 1h --count 3\n stop: nop\n"
		   "end: nop --first-success tick,stop\n");
	assert_output(message);

	/* Both pools fill up, but each race is decided by a job that has a slot. */
	run_client(0, "run --workers 1 --capacity 2 -",
		   "pool other: --workers 1 --capacity 0\n"
		   "tick: nop --every 1h --count 4\n stop: nop --pool other\n"
		   "end: nop --after-any tick,stop\n"
		   "stop2: nop\n tick2: nop --every 1h --count 4\n"
		   "end2: nop --first-success tick2,stop2\n");
}

static void enter_cgroup(void)
{
	write_text(CGROUP "/child/cgroup.procs", "0");
}

/* The limit is on the parent of the client's cgroup. */
static void create_cgroup(const char *memory_max)
{
	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
	assert_int_equal(mkdir(CGROUP, 0755), 0);
	assert_int_equal(mkdir(CGROUP "/child", 0755), 0);
	write_text(CGROUP "/memory.max", memory_max);
}

static void jobs_in_flight_fit_the_cgroup(void **state)
{
	create_cgroup("4M");
	start_client("run -",
		     "pool large:\n pool small:\n"
		     "backlog: wait 1h --count 20000 --pool large\n"
		     "quick: nop --count 1200 --pool small\n"
		     "end: nop --after quick --pool small\n",
		     enter_cgroup);
	wait_until(get_stats_by_name("small").succeeded == 1201);
	assert_in_range(get_stats_by_name("large").accepted, 1, 4 * MIB / 2 / 1024);
	terminate_client(SIGTERM);
	assert_non_null(strstr(read_text(CGROUP "/memory.events"), "\noom 0\n"));
}

/* memory.max is lowered after kjobctl has read it, to less than the jobs need in total. */
static void submit_is_retried_after_enomem(void **state)
{
	uint64_t pool = POOL(.name = "enomem", .kind = KJOB_KIND_NAMED, .core_workers = 1,
			     .max_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_BLOCK);
	struct kjob_pool_params params = {
		.id = pool,
		.set = KJOB_PARAM_CAPACITY,
		.capacity = 100000,
	};
	char memory_max[32];

	create_cgroup("max");
	block_workers(pool, 0, 1);
	start_client("submit --pool enomem --count 3500 wait 1ns", "", enter_cgroup);
	wait_until(get_stats(pool).blocked_submitters == 1);
	snprintf(memory_max, sizeof(memory_max), "%llu",
		 strtoull(read_text(CGROUP "/memory.current"), NULL, 10) + 3 * MIB / 2);
	write_text(CGROUP "/memory.max", memory_max);

	/* The worker is occupied, so no job ends before memory is exhausted. */
	assert_int_equal(kjob_pool_set(dev, &params), 0);
	wait_until(!get_stats(pool).blocked_submitters);
	for (uint64_t accepted = 0; accepted != get_stats(pool).accepted; usleep(100000))
		accepted = get_stats(pool).accepted;
	assert_in_range(get_stats(pool).accepted, 2, 3499);
	assert_int_equal(kjob_cancel_all(dev), 1);
	wait_for_client(0);
	stop_pool(pool);
	assert_output("succeeded 3500\n*");
	assert_non_null(strstr(read_text(CGROUP "/memory.events"), "\noom_kill 0\n"));
}

static void limit_address_space(void)
{
	assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){ 50000000, 50000000 }), 0);
}

static void address_space_is_independent_of_count_and_pools(void **state)
{
	char job_file[1024] = "";

	for (int i = 0; i < 7; i++) {
		sprintf(job_file + strlen(job_file),
			"pool p%d: --workers 1 --capacity 0\n"
			"j%d: nop --count 2 --pool p%d\n",
			i, i, i);
	}
	start_client("run --json -", job_file, limit_address_space);
	wait_for_client(0);

	start_client("submit --count 2000000 --workers 1 --capacity 0 sleep 1h", "",
		     limit_address_space);
	snprintf(job_file, sizeof(job_file), "submit.%d", client);
	wait_until(get_stats_by_name(job_file).blocked_submitters == 1);
	terminate_client(SIGINT);
	assert_output("*\ncancelled 1999999\ninterrupted 1\n*");
}

/* The deadline has passed before the first submit, which keeps this quick. */
static void verbose_lists_more_jobs_than_it_keeps_in_memory(void **state)
{
	run_client(1, "run --verbose --deadline 1ns -", "a: nop --count 17000\n b: nop\n");
	assert_output("*\njob a\\[17000]: timed-out never ran\njob b: timed-out never ran\n*");
}

static void line_takes_at_most_250_bytes(void **state)
{
	enum {
		LINE_COUNT = 10000
	};
	static char job_file[LINE_COUNT * sizeof("line10000: nop\n")];
	size_t baseline = run_client(1, "run --deadline 1ns -", "line: nop\n"), length = 0;

	for (int i = 0; i < LINE_COUNT; i++)
		length += sprintf(job_file + length, "line%d: nop\n", i);
	/* The kernel's count of resident pages is approximate. */
	assert_in_range(run_client(1, "run --deadline 1ns -", job_file), 1,
			baseline + 250 * LINE_COUNT + MIB / 2);
}

static void assert_complete_timeline(void)
{
	const char *text = read_text(TIMELINE);

	if (fnmatch("{\"traceEvents\":\\[\n{*\"outcome\":\"interrupted\"*}\n]}\n", text, 0) ||
	    strstr(text, "elapsed"))
		fail_msg("invalid timeline: %s", text);
}

static void start_endless_client(const char *arguments, void (*setup)(void))
{
	char name[KJOB_NAME_MAX + 1];

	start_client(arguments, "", setup);
	snprintf(name, sizeof(name), "submit.%d", client);
	wait_until(get_stats_by_name(name).blocked_workers == 1);
}

static void signal_terminates_after_the_summary(void **state)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		start_endless_client("submit --timeline " TIMELINE " sleep 1h", NULL);
		terminate_client(signals[i]);
		assert_output("*\ninterrupted 1\nelapsed *");
		assert_complete_timeline();
	}
}

static void close_stdin_and_stderr(void)
{
	close(STDIN_FILENO);
	close(STDERR_FILENO);
}

static void closed_descriptors_do_not_corrupt_the_timeline(void **state)
{
	start_endless_client("submit --json --timeline " TIMELINE " sleep 1h",
			     close_stdin_and_stderr);
	terminate_client(SIGINT);
	assert_output("{\"job\":1,\"outcome\":\"interrupted\",*}\n");
	assert_complete_timeline();
}

static void break_stdout(void)
{
	int fds[2];

	assert_int_equal(pipe(fds), 0);
	close(fds[0]);
	dup2(fds[1], STDOUT_FILENO);
}

static void broken_pipe_leaves_a_complete_timeline(void **state)
{
	/* With one worker, the first job has suspended itself before the second ends. */
	start_client("run --json --workers 1 --timeline " TIMELINE " -",
		     "endless: wait 1h\n quick: nop\n", break_stdout);
	wait_for_client(W_EXITCODE(0, SIGPIPE));
	assert_string_equal(read_output(), "");
	assert_complete_timeline();
}

#define CLIENT_TEST(test) cmocka_unit_test_setup_teardown(test, open_device, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CLIENT_TEST(skip_after_a_failure_counts_for_any_errno),
		CLIENT_TEST(a_line_with_a_late_failed_input_is_not_unused),
		CLIENT_TEST(always_waits_for_indirect_inputs),
		CLIENT_TEST(full_pool_does_not_delay_other_pools),
		CLIENT_TEST(starvation_by_endless_jobs_is_rejected),
		CLIENT_TEST(jobs_in_flight_fit_the_cgroup),
		CLIENT_TEST(submit_is_retried_after_enomem),
		CLIENT_TEST(address_space_is_independent_of_count_and_pools),
		CLIENT_TEST(verbose_lists_more_jobs_than_it_keeps_in_memory),
		CLIENT_TEST(line_takes_at_most_250_bytes),
		CLIENT_TEST(signal_terminates_after_the_summary),
		CLIENT_TEST(closed_descriptors_do_not_corrupt_the_timeline),
		CLIENT_TEST(broken_pipe_leaves_a_complete_timeline),
	};

	return cmocka_run_group_tests_name("workload", tests, NULL, NULL);
}
