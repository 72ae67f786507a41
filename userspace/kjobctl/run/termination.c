// SPDX-License-Identifier: MIT
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>

#include "../util.h"
#include "termination.h"

/* timeout(1) sends its signal twice, so a repetition within this interval is ignored. */
#define REPEAT_INTERVAL_NS NSEC_PER_SEC

static atomic_int recorded_signal;
static atomic_uint_least64_t first_signal_ns;

static void terminate_by_signal(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

/* A second signal terminates immediately, in case the output or a job blocks. */
static void record_signal(int number)
{
	uint64_t first_ns = 0, signal_ns = get_time_ns();

	if (atomic_compare_exchange_strong(&first_signal_ns, &first_ns, signal_ns))
		recorded_signal = number;
	else if (number != SIGPIPE && signal_ns > first_ns + REPEAT_INTERVAL_NS)
		terminate_by_signal(number);
}

int get_termination_signal(void)
{
	return recorded_signal;
}

/* A shell aborts its loop or script only if the child was terminated by the signal. */
static void raise_recorded_signal(void)
{
	int number = recorded_signal;

	if (!number)
		return;
	fflush(NULL);
	terminate_by_signal(number);
}

static bool is_ignored(int number)
{
	struct sigaction action;

	return !sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN;
}

void defer_termination_signals(void)
{
	/* The device's waits return EINTR regardless; SA_RESTART prevents truncated output. */
	const struct sigaction action = { .sa_handler = record_signal, .sa_flags = SA_RESTART };
	static const int ignorable_signals[] = { SIGHUP, SIGPIPE, SIGTERM };

	if (atexit(raise_recorded_signal))
		die(EXIT_FAILURE, "cannot register an exit handler");
	/* A script's background jobs start with SIGINT ignored, yet 'kill -INT' stops a run. */
	sigaction(SIGINT, &action, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(ignorable_signals); i++) {
		if (!is_ignored(ignorable_signals[i]))
			sigaction(ignorable_signals[i], &action, NULL);
	}
}

void restore_sigpipe(void)
{
	if (recorded_signal == SIGPIPE)
		raise_recorded_signal();
	/* After another signal, a broken pipe must not change the exit status. */
	if (!recorded_signal && !is_ignored(SIGPIPE))
		signal(SIGPIPE, SIG_DFL);
}
