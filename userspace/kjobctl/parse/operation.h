/* SPDX-License-Identifier: MIT */
/* The operations, as the device describes them, and their arguments. */
#ifndef KJOBCTL_OPERATION_H
#define KJOBCTL_OPERATION_H

#include <kjob.h>

#include "options.h"

/**
 * struct operation - an operation that a module has registered
 * @next: the next operation in the list
 * @info: the device's description
 * @usage: its name and arguments, as in "sleep DURATION [--spin DURATION]"
 * @arg_names: each argument's name in error messages: "sleep DURATION" or "--spin"
 * @options: the arguments that are options
 */
struct operation {
	struct operation *next;
	struct kjob_op_info info;
	char *usage;
	char *arg_names[KJOB_ARGS_MAX];
	struct option_def options[KJOB_ARGS_MAX + 1];
};

/* An operation and its arguments. The code that opens @path sets @args from @file_slot on. */
struct call {
	const struct operation *op;
	__u64 args[KJOB_ARGS_MAX];
	char *path;
	unsigned int file_slot;
};

struct operation *create_operation(const struct kjob_op_info *info);

/* Compares @name case-insensitively. Exits if no operation matches. */
const struct operation *find_operation(const char *name);

struct option_group get_call_option_group(struct call *call);

/* Parses the positional arguments. */
void parse_call_arguments(struct call *call, struct words arguments);

/* A job's output as printable ASCII; a byte takes up to four characters. */
struct output_text {
	char text[4 * KJOB_OUTPUT_MAX + 1];
};

struct output_text format_output(const struct operation *op,
				 const struct kjob_completion *completion);

#endif
