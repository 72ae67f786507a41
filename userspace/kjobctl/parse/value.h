/* SPDX-License-Identifier: MIT */
/* Parses and formats option values. On invalid input, a parser prints an error and exits. */
#ifndef KJOBCTL_VALUE_H
#define KJOBCTL_VALUE_H

#include <sched.h>
#include <stdint.h>

/* @name identifies the option or argument in error messages, as in "--workers". */
struct value {
	const char *name;
	const char *text;
};

/* Returned by value, so that a call can be an argument of printf(). */
struct short_text {
	char text[32];
};

uint64_t parse_number(struct value value, uint64_t min, uint64_t max);
int parse_signed(struct value value, int min, int max);

/* The result, @min and @max are in nanoseconds. */
uint64_t parse_duration(struct value value, uint64_t min, uint64_t max);
struct short_text format_duration(uint64_t ns);

/* Returns the index in @choices, which ends with NULL. Empty entries match nothing. */
unsigned int parse_choice(struct value value, const char *const choices[]);

/* Accepts a positive number, or a name such as EIO. */
uint64_t parse_errno(struct value value, uint64_t min, uint64_t max);

/* The largest value of CONFIG_NR_CPUS. */
#define MAX_CPUS 8192

struct cpus {
	cpu_set_t set[MAX_CPUS / CPU_SETSIZE];
};

/* Parses a CPU list such as "0-3,8". */
void parse_cpus(struct value value, struct cpus *cpus);

/* The caller frees the result. */
char *format_cpus(const struct cpus *cpus);

#endif
