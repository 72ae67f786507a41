// SPDX-License-Identifier: MIT
/*
 * A job that runs in its submitter's thread, and signals that do not stop it.
 */
#include <limits.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "fixture.h"

#define INLINE_JOB_ID 1
/* Several periods of the kernel's poll for signals. */
#define OBSERVATION_US 250000

static struct kjob_desc inline_job;

static void ignore_signal(int signal)
{
}

static void submit_inline_job(void)
{
	assert_int_equal(
		sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore_signal }, NULL), 0);
	submit_job(inline_job);
}

/* Returns the state letter of /proc/@pid/stat. */
static char get_process_state(pid_t pid)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return strrchr(read_text(path), ')')[2];
}

/* Starts a child that runs an endless job of @op under caller-runs. */
static pid_t start_inline_job(const char *op)
{
	uint64_t pool =
		POOL(.core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);
	pid_t child;

	block_workers(pool, 0, 1);
	inline_job = make_endless_job(pool, op);
	inline_job.id = INLINE_JOB_ID;
	child = start_child(submit_inline_job);
	wait_until(get_stats(pool).inline_runs == 1);
	return child;
}

static void assert_inline_job_continues(pid_t child, const char *op)
{
	assert_int_equal(
		kjob_collect(dev, &(struct kjob_completion){}, 1, 1, OBSERVATION_US * 1000ULL), 0);
	/* A pending signal must not turn the job's sleep into a busy loop. */
	if (!strcmp(op, "sleep") || !strcmp(op, "wait"))
		wait_until(get_process_state(child) != 'R');
}

static void assert_inline_job_was_interrupted(void)
{
	struct kjob_completion completion = collect_job();

	assert_int_equal(completion.id, INLINE_JOB_ID);
	assert_int_equal(completion.outcome, KJOB_INTERRUPTED);
}

static void stop_and_continue_do_not_end_an_inline_job(void **state)
{
	static const char *const ops[] = { "sleep", "wait", "spin" };

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		pid_t child = start_inline_job(ops[i]);

		kill(child, SIGSTOP);
		assert_inline_job_continues(child, ops[i]);
		kill(child, SIGCONT);
		kill(child, SIGUSR1);
		assert_inline_job_was_interrupted();
		assert_int_equal(wait_for_child(child), 0);
	}
}

/* While a thread is traced, ignored signals are queued, and fatal ones do not become SIGKILL. */
static void a_tracer_does_not_end_an_inline_job(void **state)
{
	pid_t child = start_inline_job("sleep");

	assert_int_equal(ptrace(PTRACE_SEIZE, child, NULL, NULL), 0);
	assert_int_equal(ptrace(PTRACE_INTERRUPT, child, NULL, NULL), 0);
	kill(child, SIGWINCH);
	assert_inline_job_continues(child, "sleep");
	kill(child, SIGTERM);
	assert_inline_job_was_interrupted();
	assert_true(WIFSTOPPED(wait_for_child(child)));
	kill(child, SIGKILL);
	assert_int_equal(wait_for_child(child), SIGKILL);
}

static void a_suspend_does_not_end_an_inline_job(void **state)
{
	pid_t child = start_inline_job("spin");

	run_suspend_cycle();
	assert_inline_job_continues(child, "spin");
	kill(child, SIGKILL);
	assert_inline_job_was_interrupted();
	assert_int_equal(wait_for_child(child), SIGKILL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(stop_and_continue_do_not_end_an_inline_job),
		DEVICE_TEST(a_tracer_does_not_end_an_inline_job),
		DEVICE_TEST(a_suspend_does_not_end_an_inline_job),
	};

	return cmocka_run_group_tests_name("signals", tests, NULL, NULL);
}
