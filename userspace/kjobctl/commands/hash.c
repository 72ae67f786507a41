// SPDX-License-Identifier: MIT
/* `kjobctl hash`: prints or verifies checksums, with the options and output of sha256sum. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "../parse/checksum_line.h"
#include "../run/hasher.h"
#include "../util.h"
#include "commands.h"

/* From --status, --quiet, no option and --warn. Each level adds to the previous one. */
enum check_verbosity {
	PRINT_ERRORS,
	PRINT_FAILURES,
	PRINT_MATCHES,
	PRINT_MALFORMED_LINES
};

struct check_options {
	enum check_verbosity verbosity;
	bool ignore_missing;
	bool strict;
};

/* @paths and @expected_digests have @entry_count elements each. */
struct checksum_file {
	const char *path;
	struct check_options options;
	char **paths;
	char (*expected_digests)[DIGEST_HEX_LENGTH];
	size_t entry_count;
	size_t malformed_count;
	size_t unreadable_count;
	size_t mismatch_count;
	size_t match_count;
};

static void add_entry(struct checksum_file *file, const struct checksum_line *line)
{
	size_t index = file->entry_count++;

	file->paths = grow_array(file->paths, index, sizeof(*file->paths));
	file->paths[index] = check_allocation(strdup(line->path));
	file->expected_digests = grow_array(file->expected_digests, index, DIGEST_HEX_LENGTH);
	memcpy(file->expected_digests[index], line->digest, DIGEST_HEX_LENGTH);
}

static void add_malformed_line(struct checksum_file *file, unsigned int line_number)
{
	file->malformed_count++;
	if (file->options.verbosity < PRINT_MALFORMED_LINES)
		return;
	set_location(file->path, line_number);
	print_error("improperly formatted SHA256 checksum line");
	set_location(NULL, 0);
}

/* Returns zero or a negative errno. */
static int read_entries(struct checksum_file *file, FILE *stream)
{
	enum mode_marker marker = MODE_MARKER_UNKNOWN;
	unsigned int line_number = 0;
	size_t capacity = 0;
	char *text = NULL;
	ssize_t length;
	int error;

	while ((length = getline(&text, &capacity, stream)) > 0) {
		struct checksum_line line;

		line_number++;
		length -= text[length - 1] == '\n';
		length -= length && text[length - 1] == '\r';
		text[length] = '\0';
		if (!length || text[0] == '#')
			continue;
		/* A NUL byte would hide the rest of the line, as in the output of --zero. */
		if (!memchr(text, '\0', length) && parse_checksum_line(text, &marker, &line) &&
		    (stream != stdin || strcmp(line.path, "-") != 0))
			add_entry(file, &line);
		else
			add_malformed_line(file, line_number);
	}
	error = feof(stream) ? 0 : -errno;
	free(text);
	return error;
}

static int load_entries(struct checksum_file *file)
{
	FILE *stream;
	int error;

	if (!strcmp(file->path, "-"))
		return read_entries(file, stdin);
	stream = fopen(file->path, "re");
	if (!stream)
		return -errno;
	error = read_entries(file, stream);
	fclose(stream);
	return error;
}

static void compare_digest(const struct hash_result *result, void *context)
{
	struct checksum_file *file = context;
	enum check_verbosity required_verbosity = PRINT_FAILURES;
	const char *status;

	if (result->error == -ENOENT && file->options.ignore_missing)
		return;
	if (result->error) {
		print_error("%s: %s", result->path, result->error_text);
		file->unreadable_count++;
		status = "FAILED open or read";
	} else if (strncasecmp(result->digest, file->expected_digests[result->index],
			       DIGEST_HEX_LENGTH) != 0) {
		file->mismatch_count++;
		status = "FAILED";
	} else {
		file->match_count++;
		status = "OK";
		required_verbosity = PRINT_MATCHES;
	}
	if (file->options.verbosity >= required_verbosity)
		print_check_status(result->path, status);
}

static void print_warning(size_t count, const char *singular, const char *plural,
			  const char *description)
{
	if (count)
		print_error("WARNING: %zu %s %s", count, count == 1 ? singular : plural,
			    description);
}

static void print_warnings(const struct checksum_file *file)
{
	print_warning(file->malformed_count, "line is", "lines are", "improperly formatted");
	print_warning(file->unreadable_count, "listed file", "listed files", "could not be read");
	print_warning(file->mismatch_count, "computed checksum", "computed checksums",
		      "did NOT match");
	if (file->options.ignore_missing && !file->match_count)
		print_error("%s: no file was verified", file->path);
}

/* Reads @path, or standard input for "-", and prints the results. Returns true on success. */
static bool verify_checksum_file(const char *path, struct check_options options)
{
	struct checksum_file file = { .path = path, .options = options };
	int error = load_entries(&file);

	if (error) {
		print_error("%s: %s", path, strerror(-error));
	} else if (!file.entry_count) {
		print_error("%s: no properly formatted checksum lines found", path);
	} else {
		hash_files((const char *const *)file.paths, file.entry_count, compare_digest,
			   &file);
		if (options.verbosity >= PRINT_FAILURES)
			print_warnings(&file);
	}

	for (size_t i = 0; i < file.entry_count; i++)
		free(file.paths[i]);
	free(file.paths);
	free(file.expected_digests);
	return file.match_count && !file.mismatch_count && !file.unreadable_count &&
	       !(options.strict && file.malformed_count);
}

/* @print_option is the last output option given, and @check_option the last verification option. */
struct hash_command {
	bool check;
	struct checksum_format format;
	struct check_options check_options;
	const char *print_option;
	const char *check_option;
	bool failed;
};

static struct checksum_format *get_format(struct hash_command *command, struct value value)
{
	command->print_option = value.name;
	return &command->format;
}

static void set_binary(void *command, struct value value)
{
	get_format(command, value)->binary = true;
}

static void set_text(void *command, struct value value)
{
	get_format(command, value)->binary = false;
}

static void set_tag(void *command, struct value value)
{
	get_format(command, value)->tagged = true;
}

static void set_zero(void *command, struct value value)
{
	get_format(command, value)->zero_terminated = true;
}

static void set_check(void *target, struct value value)
{
	struct hash_command *command = target;

	command->check = true;
}

static struct check_options *get_check_options(struct hash_command *command, struct value value)
{
	command->check_option = value.name;
	return &command->check_options;
}

static void set_ignore_missing(void *command, struct value value)
{
	get_check_options(command, value)->ignore_missing = true;
}

static void set_quiet(void *command, struct value value)
{
	get_check_options(command, value)->verbosity = PRINT_FAILURES;
}

static void set_status(void *command, struct value value)
{
	get_check_options(command, value)->verbosity = PRINT_ERRORS;
}

static void set_strict(void *command, struct value value)
{
	get_check_options(command, value)->strict = true;
}

static void set_warn(void *command, struct value value)
{
	get_check_options(command, value)->verbosity = PRINT_MALFORMED_LINES;
}

static const struct option_def print_definitions[] = {
	{ "--binary", NULL, "print '*' before each name", set_binary },
	{ "--text", NULL, "print a space before each name (default)", set_text },
	{ "--tag", NULL, "print 'SHA256 (NAME) = DIGEST'", set_tag },
	{ "--zero", NULL, "end each line with NUL, and do not escape names", set_zero },
	{}
};

static const struct option_def check_definitions[] = {
	{ "--check", NULL, "verify the checksums that each FILE lists", set_check },
	{ "--ignore-missing", NULL, "skip listed files that do not exist", set_ignore_missing },
	{ "--quiet", NULL, "print no line for a file that matches", set_quiet },
	{ "--status", NULL, "print only errors; the exit status is the result", set_status },
	{ "--strict", NULL, "fail if a line is malformed", set_strict },
	{ "--warn", NULL, "report each malformed line", set_warn },
	{}
};

static void print_result(const struct hash_result *result, void *context)
{
	struct hash_command *command = context;

	if (result->error) {
		print_error("%s: %s", result->path, result->error_text);
		command->failed = true;
	} else {
		print_checksum_line(command->format, result->digest, result->path);
	}
}

int cmd_hash(struct syntax syntax, struct words words)
{
	struct hash_command command = { .check_options.verbosity = PRINT_MATCHES };
	const struct option_group groups[] = { { "Output options:", print_definitions, &command },
					       { "Verification options:", check_definitions,
						 &command },
					       {} };
	const char *standard_input = "-";
	struct words paths;

	syntax.groups = groups;
	syntax.short_options =
		(const char *const[]){ "--binary", "--text", "--zero", "--check", "--warn", NULL };
	paths = parse_options(&syntax, words);
	if (!paths.count)
		paths = (struct words){ &standard_input, 1 };
	if (command.check && command.print_option)
		die(EXIT_USAGE, "hash: %s cannot be used with --check", command.print_option);
	if (!command.check && command.check_option)
		die(EXIT_USAGE, "hash: %s needs --check", command.check_option);

	if (command.check) {
		while (paths.count) {
			if (!verify_checksum_file(shift_word(&paths), command.check_options))
				command.failed = true;
		}
	} else {
		hash_files(paths.word, paths.count, print_result, &command);
	}
	return command.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
