/* SPDX-License-Identifier: MIT */
/* Defers the signals that terminate kjobctl, so that it can cancel its jobs and report first. */
#ifndef KJOBCTL_TERMINATION_H
#define KJOBCTL_TERMINATION_H

/* From now on the first such signal is recorded, and exit() terminates the process by it. */
void defer_termination_signals(void);

/* Returns the recorded signal, or zero. */
int get_termination_signal(void);

/* Restores the default action of SIGPIPE, and terminates now if that is the recorded signal. */
void restore_sigpipe(void);

#endif
