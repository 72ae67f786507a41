// SPDX-License-Identifier: MIT
/* kjobctl: submits jobs to /dev/kjob, and manages and monitors its pools. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "commands/commands.h"
#include "util.h"

static const struct command {
	const char *name;
	const char *usage;
	const char *help;
	int (*run)(struct syntax syntax, struct words words);
} commands[] = {
	{ "submit", "[OPTION...] OPERATION [ARG...]", "run jobs and print a summary", cmd_submit },
	{ "run", "[OPTION...] JOBFILE", "run the jobs in a file", cmd_run },
	{ "hash", "[OPTION...] [FILE...]", "print or check SHA-256 sums", cmd_hash },
	{ "pool create", "NAME [OPTION...]", "create a persistent named pool", cmd_pool_create },
	{ "pool set", "NAME OPTION...", "reconfigure a named pool", cmd_pool_set },
	{ "pool list", "[POOL]", "show each pool's configuration", cmd_pool_list },
	{ "pool shutdown", "NAME [OPTION...]", "shut down a named pool", cmd_pool_shutdown },
	{ "stat", "[--json] [POOL]", "show the pools' statistics", cmd_stat },
	{ "top", "[--interval DURATION]", "monitor the pools interactively", cmd_top },
	{ "dump", "[POOL]", "show the state of workers and jobs", cmd_dump },
	{ "metrics", "[--private] [POOL]", "print the statistics for Prometheus", cmd_metrics },
	{ "ops", "", "list the operations and their arguments", cmd_ops },
	{}
};

static void print_help(FILE *stream)
{
	fputs("Usage: kjobctl COMMAND [ARG...]\n"
	      "Runs jobs in the kernel's kjob executor.\n\n",
	      stream);
	for (const struct command *command = commands; command->name; command++) {
		fprintf(stream, "  %s %-*s%s\n", command->name, 39 - (int)strlen(command->name),
			command->usage, command->help);
	}
	fputs("\nPOOL is a pool's name or id.\n"
	      "'kjobctl COMMAND --help' lists a command's options.\n"
	      "'kjobctl --version' prints the version.\n"
	      "Exit status: 0 on success, 1 on failure, 2 for invalid usage or input.\n",
	      stream);
}

static bool is_help_request(const char *word)
{
	return !strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help");
}

/* Returns the rest of @name if its first word is @word, and otherwise NULL. */
static const char *skip_first_word(const char *name, const char *word)
{
	size_t length = strcspn(name, " ");

	if (strncmp(name, word, length) != 0 || word[length])
		return NULL;
	return name + length + !!name[length];
}

static int run_command(const struct command *command, struct words words)
{
	return command->run((struct syntax){ .command = command->name, .usage = command->usage },
			    words);
}

static int dispatch_command(const char *first, struct words words)
{
	const char *second = words.count ? words.word[0] : "";
	bool has_subcommands = false;

	for (const struct command *command = commands; command->name; command++) {
		const char *rest = skip_first_word(command->name, first);

		if (!rest)
			continue;
		if (!*rest)
			return run_command(command, words);
		if (!strcmp(rest, second)) {
			shift_word(&words);
			return run_command(command, words);
		}
		has_subcommands = true;
	}

	if (is_help_request(has_subcommands ? second : first))
		print_help(stdout);
	else if (!strcmp(first, "--version"))
		puts("kjobctl " KJOB_VERSION);
	else if (!has_subcommands)
		die(EXIT_USAGE, "unknown command '%s' (see 'kjobctl --help')", first);
	else if (*second)
		die(EXIT_USAGE, "unknown command '%s %s' (see 'kjobctl --help')", first, second);
	else
		die(EXIT_USAGE, "%s: a subcommand is missing (see 'kjobctl --help')", first);
	return EXIT_SUCCESS;
}

/*
 * A later open() must not get the number of a closed standard descriptor. With
 * O_PATH, reads and writes still fail with EBADF.
 */
static void reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH) != fd)
			die(EXIT_FAILURE, "cannot reserve the closed descriptor %d: %m", fd);
	}
}

int main(int argc, const char **argv)
{
	int status;

	/* Line buffering emits each message in one write(). */
	setvbuf(stderr, NULL, _IOLBF, 0);
	reserve_standard_descriptors();
	/* With either variable, popt reads an option that follows an argument as an argument. */
	unsetenv("POSIXLY_CORRECT");
	unsetenv("POSIX_ME_HARDER");
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	status = dispatch_command(argv[1], (struct words){ argv + 2, argc - 2 });
	flush_stdout();
	return status;
}
