// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "../device.h"
#include "../util.h"
#include "operation.h"

static unsigned int parse_arg_choice(const struct kjob_arg_info *arg, struct value value)
{
	const char *choices[sizeof(arg->choices) + 1];
	char *rest = strdupa(arg->choices);
	size_t count = 0;

	while (rest)
		choices[count++] = strsep(&rest, "|");
	choices[count] = NULL;
	return parse_choice(value, choices);
}

static void parse_arg(struct call *call, unsigned int index, const char *text)
{
	const struct kjob_arg_info *arg = &call->op->info.args[index];
	struct value value = { call->op->arg_names[index], text };
	__u64 *slot = &call->args[arg->slot];

	switch (arg->type) {
	case KJOB_ARG_DURATION:
		*slot = parse_duration(value, arg->min, arg->max);
		break;
	case KJOB_ARG_ERRNO:
		*slot = parse_errno(value, arg->min, arg->max);
		break;
	case KJOB_ARG_CHOICE:
		*slot = parse_arg_choice(arg, value);
		break;
	case KJOB_ARG_FILE:
		free(call->path);
		call->path = check_allocation(strdup(text));
		call->file_slot = arg->slot;
		break;
	default:
		*slot = parse_number(value, arg->min, arg->max);
	}
}

static void set_arg_option(void *target, struct value value)
{
	struct call *call = target;
	unsigned int index = 0;

	while (call->op->arg_names[index] != value.name)
		index++;
	parse_arg(call, index, value.text);
}

struct option_group get_call_option_group(struct call *call)
{
	return (struct option_group){ call->op->usage, call->op->options, call };
}

void parse_call_arguments(struct call *call, struct words arguments)
{
	const struct operation *op = call->op;

	for (unsigned int i = 0; i < op->info.nr_args; i++) {
		if (op->info.args[i].flags & KJOB_ARG_OPTION)
			continue;
		if (!arguments.count)
			die(EXIT_USAGE, "an argument is missing (usage: %s)", op->usage);
		parse_arg(call, i, shift_word(&arguments));
	}
	if (arguments.count)
		die(EXIT_USAGE, "unexpected argument '%s' (usage: %s)", arguments.word[0],
		    op->usage);
}

static char *copy_upper_case(const char *text)
{
	char *upper = check_allocation(strdup(text));

	for (char *c = upper; *c; c++)
		*c = (char)toupper((unsigned char)*c);
	return upper;
}

static const char *get_option_placeholder(const struct kjob_arg_info *arg)
{
	switch (arg->type) {
	case KJOB_ARG_DURATION:
		return "DURATION";
	case KJOB_ARG_ERRNO:
		return "ERRNO";
	case KJOB_ARG_CHOICE:
		return arg->choices;
	case KJOB_ARG_FILE:
		return "FILE";
	default:
		return "N";
	}
}

struct operation *create_operation(const struct kjob_op_info *info)
{
	struct operation *op = xcalloc(1, sizeof(*op));
	struct option_def *option = op->options;
	size_t size;
	FILE *usage = check_allocation(open_memstream(&op->usage, &size));

	op->info = *info;
	fputs(op->info.name, usage);
	for (unsigned int i = 0; i < op->info.nr_args; i++) {
		const struct kjob_arg_info *arg = &op->info.args[i];
		char *label = copy_upper_case(arg->name);

		if (arg->flags & KJOB_ARG_OPTION) {
			op->arg_names[i] = xasprintf("--%s", arg->name);
			*option++ = (struct option_def){ op->arg_names[i],
							 get_option_placeholder(arg), NULL,
							 set_arg_option };
			fprintf(usage, " [--%s %s]", arg->name, get_option_placeholder(arg));
		} else {
			op->arg_names[i] = xasprintf("%s %s", op->info.name, label);
			fprintf(usage, " %s", arg->type == KJOB_ARG_CHOICE ? arg->choices : label);
		}
		free(label);
	}
	fclose(usage);
	check_allocation(op->usage);
	return op;
}

const struct operation *find_operation(const char *name)
{
	for (const struct operation *op = get_operations(); op; op = op->next) {
		if (!strcasecmp(op->info.name, name))
			return op;
	}
	die(EXIT_USAGE, "unknown operation '%s' (see 'kjobctl ops')", name);
}

struct output_text format_output(const struct operation *op,
				 const struct kjob_completion *completion)
{
	static const char digits[] = "0123456789abcdef";
	bool is_text = op->info.output == KJOB_OUTPUT_TEXT;
	struct output_text result;
	char *end = result.text;

	for (unsigned int i = 0; i < completion->output_size; i++) {
		unsigned char byte = completion->output[i];

		if (is_text && isprint(byte)) {
			*end++ = (char)byte;
			continue;
		}
		if (is_text)
			end = stpcpy(end, "\\x");
		*end++ = digits[byte >> 4];
		*end++ = digits[byte & 0xf];
	}
	*end = '\0';
	return result;
}
