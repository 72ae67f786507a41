/* SPDX-License-Identifier: MIT */
/* Splits the words of a command line or a job file line into options and arguments. */
#ifndef KJOBCTL_OPTIONS_H
#define KJOBCTL_OPTIONS_H

#include "value.h"

#define MAX_OPTION_GROUPS 6

struct words {
	const char **word;
	int count;
};

/**
 * struct option_def - one option
 * @name: the long name, including "--"
 * @value: the value's placeholder in --help, or NULL if it takes none
 * @help: the description in --help
 * @set: parses the value into the group's target, or exits. &value.text is
 *	valid only during the call.
 */
struct option_def {
	const char *name;
	const char *value;
	const char *help;
	void (*set)(void *target, struct value value);
};

/* The setter for an option without a value, in a group whose target is a bool. */
void set_flag(void *flag, struct value value);

/*
 * Options that are parsed into @target. If @target is NULL, they are valid only in a job
 * file and are listed for --help. Arrays of options and of groups end with a zeroed entry.
 */
struct option_group {
	const char *title;
	const struct option_def *options;
	void *target;
};

/**
 * struct syntax - the options that a command accepts
 * @command: the command's name, as in "pool create"
 * @usage: the synopsis for --help, or NULL to disable --help
 * @groups: the option groups, or NULL
 * @short_options: NULL, or a NULL-terminated list of the options whose first letter
 *	is also a short option
 * @options_first: the first argument ends the options
 */
struct syntax {
	const char *command;
	const char *usage;
	const struct option_group *groups;
	const char *const *short_options;
	bool options_first;
};

/* Applies the options in @words and returns the arguments, which reuse the array of @words. */
struct words parse_options(const struct syntax *syntax, struct words words);

/* As parse_options(), but returns the only argument or NULL. Exits if there are several. */
const char *parse_one_argument(const struct syntax *syntax, struct words words);

/* Removes the first word and returns it, or NULL if there is none. */
const char *shift_word(struct words *words);

/* Exits if any word is left. */
void expect_no_arguments(struct words words);

#endif
