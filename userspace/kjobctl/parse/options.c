// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <popt.h>
#include <stdio.h>
#include <string.h>

#include "../util.h"
#include "options.h"

#define MAX_OPTIONS 24 /* in one group */

#define POPT_NEXT_ARGUMENT "!#:+"

/* Return values of poptGetNextOpt(). 0 is an argument, and options count from FIRST_OPTION. */
enum {
	HELP = 1,
	FIRST_OPTION
};

/* Each table has an extra entry for its terminator, and @top another for --help. */
struct popt_tables {
	struct poptOption top[MAX_OPTION_GROUPS + 2];
	struct poptOption groups[MAX_OPTION_GROUPS][MAX_OPTIONS + 1];
};

static char get_short_name(const struct syntax *syntax, const struct option_def *option)
{
	for (const char *const *name = syntax->short_options; name && *name; name++) {
		if (!strcmp(*name, option->name))
			return option->name[2];
	}
	return '\0';
}

static void build_group_table(struct poptOption *table, const struct syntax *syntax,
			      const struct option_def *option, int id)
{
	for (; option->name; option++) {
		*table++ = (struct poptOption){
			.longName = option->name + 2,
			.shortName = get_short_name(syntax, option),
			.argInfo = option->value ? POPT_ARG_STRING : POPT_ARG_NONE,
			.val = id++,
			.descrip = option->help,
			.argDescrip = option->value,
		};
	}
	*table = (struct poptOption)POPT_TABLEEND;
}

static void build_popt_tables(struct popt_tables *tables, const struct syntax *syntax)
{
	struct poptOption *entry = tables->top;

	if (syntax->usage) {
		*entry++ = (struct poptOption){
			.longName = "help",
			.shortName = 'h',
			.val = HELP,
			.descrip = "show this help",
		};
	}
	for (int i = 0; syntax->groups && syntax->groups[i].options; i++) {
		build_group_table(tables->groups[i], syntax, syntax->groups[i].options,
				  FIRST_OPTION + i * MAX_OPTIONS);
		*entry++ = (struct poptOption){
			.argInfo = POPT_ARG_INCLUDE_TABLE,
			.arg = tables->groups[i],
			.descrip = syntax->groups[i].title,
		};
	}
	*entry = (struct poptOption)POPT_TABLEEND;
}

static void show_help(poptContext popt, const struct syntax *syntax)
{
	char usage[256];

	snprintf(usage, sizeof(usage), "kjobctl %s %s", syntax->command, syntax->usage);
	poptSetOtherOptionHelp(popt, usage);
	poptPrintHelp(popt, stdout, 0);
	flush_stdout();
	exit(EXIT_SUCCESS);
}

static void reject_option(const struct syntax *syntax, const char *word, int error)
{
	if (error == POPT_ERROR_BADOPT && isdigit((unsigned char)word[1]))
		die(EXIT_USAGE, "%s: an argument cannot be negative", word);
	die(EXIT_USAGE, "%s: %s (see 'kjobctl %s --help')", word, poptStrerror(error),
	    syntax->command);
}

static void apply_option(const struct syntax *syntax, int index, const char *text)
{
	const struct option_group *group = &syntax->groups[index / MAX_OPTIONS];
	const struct option_def *option = &group->options[index % MAX_OPTIONS];

	if (!group->target)
		die(EXIT_USAGE, "%s: this option belongs on a line of the job file", option->name);
	option->set(group->target, (struct value){ option->name, text });
}

void set_flag(void *flag, struct value value)
{
	*(bool *)flag = true;
}

static bool is_long_option(const char *word)
{
	return word[0] == '-' && word[1] == '-' && word[2];
}

/*
 * In an option's value, popt replaces POPT_NEXT_ARGUMENT with a later argument, or hangs.
 * This cannot be disabled.
 */
static void reject_substitutions(struct words words)
{
	for (int i = 0; i < words.count; i++) {
		if (strstr(words.word[i], POPT_NEXT_ARGUMENT) &&
		    (is_long_option(words.word[i]) || (i && is_long_option(words.word[i - 1]))))
			die(EXIT_USAGE, "%s: an option's value cannot contain '%s'", words.word[i],
			    POPT_NEXT_ARGUMENT);
	}
}

/* Parses @words, and returns @arguments with the further arguments appended. */
static struct words parse_with_popt(const struct syntax *syntax, struct words words,
				    struct words arguments)
{
	struct popt_tables tables;
	poptContext popt;
	int id;

	reject_substitutions(words);
	build_popt_tables(&tables, syntax);
	popt = check_allocation(poptGetContext(NULL, words.count, words.word, tables.top,
					       POPT_CONTEXT_KEEP_FIRST | POPT_CONTEXT_ARG_OPTS));
	while ((id = poptGetNextOpt(popt)) != -1) {
		/* The last word read, valid or not, as a pointer to the original string. */
		const char *word = poptBadOption(popt, 0);
		char *text = poptGetOptArg(popt);

		if (id < 0)
			reject_option(syntax, word, id);
		else if (id == HELP)
			show_help(popt, syntax);
		else if (id)
			apply_option(syntax, id - FIRST_OPTION, text);
		free(text);
		if (id)
			continue;

		if (syntax->options_first) {
			for (arguments = words; arguments.word[0] != word;)
				shift_word(&arguments);
			break;
		}
		arguments.word[arguments.count++] = word;
	}
	poptFreeContext(popt);
	return arguments;
}

/*
 * Applies "--name" or "--name VALUE" at the start of @words, and returns how many words that
 * took. Returns zero for any other form, and for any error in the syntax.
 */
static int apply_simple_option(const struct syntax *syntax, struct words words)
{
	const char *word = words.word[0];

	if (!is_long_option(word) || !syntax->groups)
		return 0;
	for (const struct option_group *group = syntax->groups; group->options; group++) {
		for (const struct option_def *option = group->options; option->name; option++) {
			const char *text;

			if (option->name[2] != word[2] || strcmp(option->name, word) != 0)
				continue;
			text = option->value && words.count > 1 ? words.word[1] : NULL;
			if (!group->target ||
			    (option->value &&
			     (!text || *text == '-' || strchr(text, *POPT_NEXT_ARGUMENT))))
				return 0;
			option->set(group->target, (struct value){ option->name, text });
			return text ? 2 : 1;
		}
	}
	return 0;
}

/* Initializing popt costs more than all else for a job file line, so it is used only if needed. */
struct words parse_options(const struct syntax *syntax, struct words words)
{
	struct words arguments = { words.word, 0 };

	while (words.count) {
		int used_count = 1;

		if (words.word[0][0] != '-' && syntax->options_first)
			return words;
		if (words.word[0][0] == '-')
			used_count = apply_simple_option(syntax, words);
		else
			arguments.word[arguments.count++] = words.word[0];
		if (!used_count)
			return parse_with_popt(syntax, words, arguments);
		words.word += used_count;
		words.count -= used_count;
	}
	return arguments;
}

const char *parse_one_argument(const struct syntax *syntax, struct words words)
{
	struct words arguments = parse_options(syntax, words);
	const char *argument = shift_word(&arguments);

	expect_no_arguments(arguments);
	return argument;
}

const char *shift_word(struct words *words)
{
	if (!words->count)
		return NULL;
	words->count--;
	return *words->word++;
}

void expect_no_arguments(struct words words)
{
	if (words.count)
		die(EXIT_USAGE, "unexpected argument '%s'", words.word[0]);
}
