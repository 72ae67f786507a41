// SPDX-License-Identifier: MIT
/* Splits a job file into lines and words, and parses them into a workload. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <wctype.h>

#include "../unicode.h"
#include "../util.h"
#include "graph.h"
#include "jobfile.h"
#include "name_table.h"
#include "options.h"

#define MAX_FILE_SIZE (64 << 20)
#define MAX_LINE_LENGTH (64 << 10)
/* Each word takes at least one character and one separator. */
#define MAX_WORDS (MAX_LINE_LENGTH / 2 + 1)
#define MIN_READ_SIZE (64 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Lines and words are NUL-terminated in place, so the byte at @end must be writable. */
struct line_reader {
	const char *path;
	char *next;
	char *end;
	unsigned int number;
};

static struct line_reader create_line_reader(const char *path, char *text, size_t size)
{
	text[size] = '\0';
	return (struct line_reader){ path, text, text + size, 0 };
}

/* Returns the next line and makes it the location of error messages, or returns NULL. */
static char *read_next_line(struct line_reader *reader)
{
	char *line = reader->next;
	size_t length;

	if (line >= reader->end)
		return NULL;
	set_location(reader->path, ++reader->number);

	/* Concatenated files can have a byte order mark on any line. */
	if (*line == *BYTE_ORDER_MARK && !strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	length = strcspn(line, "\r\n");
	if (length > MAX_LINE_LENGTH)
		die(EXIT_USAGE, "longer than the limit of %d KiB per line", MAX_LINE_LENGTH >> 10);
	if (!line[length] && line + length != reader->end)
		die(EXIT_USAGE, "unexpected NUL byte: a job file must be text in UTF-8");

	reader->next = line + length + (line[length] == '\r' && line[length + 1] == '\n' ? 2 : 1);
	line[length] = '\0';
	return line;
}

/* Whether @c is printable ASCII with no special meaning in a word. May be false for more. */
static bool is_ordinary(char c)
{
	return (signed char)c > ',' && c != '\\' && c != '\x7f';
}

static inline char *skip_spaces(char *text)
{
	size_t size;

	while (*text == ' ')
		text++;
	while (*text && !is_ordinary(*text) && (size = get_space_size(text)))
		text += size;
	return text;
}

/* Copies quoted text from @from to *@to. Returns the position after the closing @quote. */
static char *copy_quoted(char *from, char **to, char quote)
{
	for (; *from != quote; from++) {
		if (!*from)
			die(EXIT_USAGE, "a closing %c is missing", quote);
		if (quote == '"' && *from == '\\' && (from[1] == '"' || from[1] == '\\'))
			from++;
		*(*to)++ = *from;
	}
	return from + 1;
}

/* Unquotes and NUL-terminates the word at @from in place. Returns the rest of the line. */
static char *unquote_word(char *from)
{
	char *to;

	while (is_ordinary(*from))
		from++;
	to = from;
	while (*from && *from != ' ' && !get_space_size(from)) {
		char c = *from++;

		if (c == '"' || c == '\'') {
			from = copy_quoted(from, &to, c);
		} else if (c == '\\') {
			if (!*from)
				die(EXIT_USAGE, "a backslash does not continue a line");
			*to++ = *from++;
		} else {
			*to++ = c;
			if (c == ',' && !strchr("-#", *skip_spaces(from)))
				from = skip_spaces(from);
		}
	}
	from = skip_spaces(from);
	*to = '\0';
	return from;
}

/*
 * Splits @text at Unicode white space, up to a word that starts with '#'. Quotes and
 * backslashes work much as in the shell, and a list may have spaces after its commas.
 */
static struct words split_words(char *text, const char *word_buffer[MAX_WORDS])
{
	struct words words = { word_buffer, 0 };

	for (text = skip_spaces(text); *text && *text != '#'; text = unquote_word(text))
		word_buffer[words.count++] = text;
	return words;
}

/* A name must be valid unquoted in a list of inputs, and printable in tables and JSON. */
static void check_name(const char *name)
{
	wchar_t characters[MAX_NAME_LENGTH + 1];
	size_t count = 0;

	while (is_ordinary(name[count]))
		count++;
	if (count && count <= MAX_NAME_LENGTH && !name[count])
		return;
	if (strlen(name) > MAX_NAME_LENGTH)
		die(EXIT_USAGE, "a name is longer than the limit of %d bytes", MAX_NAME_LENGTH);
	count = mbstowcs(characters, name, ARRAY_SIZE(characters));
	if (count == (size_t)-1)
		die(EXIT_USAGE, "the name is not valid UTF-8");
	if (!count)
		die(EXIT_USAGE, "the name before the colon is missing");
	while (count--) {
		if (!iswgraph(characters[count]) || characters[count] == L',')
			die(EXIT_USAGE,
			    "the name '%s' contains a space, a comma or a control character", name);
	}
}

static void parse_job_line(struct workload *workload, const char *name, unsigned int line,
			   struct words words)
{
	struct job_options job = {};
	const struct option_group groups[] = { get_dependency_option_group(&job), {} };

	check_name(name);
	parse_job_options(&job, (struct syntax){ .command = "run", .groups = groups }, words);
	workload_add_jobs(workload, name, line, &job);
	free_job_options(&job);
}

static void parse_pool_line(struct workload *workload, const char *text, unsigned int line,
			    struct words words)
{
	struct option_group groups[2] = {};
	char name[KJOB_NAME_MAX + 1];
	struct job_pool *pool;

	parse_pool_name(text, name);
	pool = workload_get_pool(workload, name, line);
	if (pool->options)
		die(EXIT_USAGE, "duplicate pool '%s', first on line %u", name, pool->line);
	if (++workload->nr_declared_pools > KJOB_USER_POOLS_MAX)
		die(EXIT_USAGE, "more than the limit of %d private pools", KJOB_USER_POOLS_MAX);

	pool->line = line;
	pool->options = xcalloc(1, sizeof(*pool->options));
	groups[0] = get_pool_option_group(pool->options);
	expect_no_arguments(
		parse_options(&(struct syntax){ .command = "run", .groups = groups }, words));
	check_pool_options(pool->options);
}

static void parse_line(struct workload *workload, char *text, unsigned int line,
		       const char *word_buffer[MAX_WORDS])
{
	char *rest = text + strcspn(text, ":#");
	bool has_colon = *rest == ':';
	const char *first, *second;
	struct words label;

	*rest++ = '\0';
	label = split_words(text, word_buffer);
	if (!label.count && !has_colon)
		return;
	first = shift_word(&label) ?: "";
	second = shift_word(&label);
	if (!has_colon || label.count || (second && strcasecmp(first, "pool") != 0))
		die(EXIT_USAGE, "a line starts with 'NAME:' or 'pool NAME:', and NAME is one word");

	if (second)
		parse_pool_line(workload, second, line, split_words(rest, word_buffer));
	else
		parse_job_line(workload, first, line, split_words(rest, word_buffer));
}

static void resolve_inputs(struct workload *workload, struct job_spec *spec,
			   struct name_table *lines)
{
	char *name = (char *)get_input_names(spec);
	size_t comma_count = 0;

	for (const char *c = name; *c; c++)
		comma_count += *c == ',';
	if (!comma_count)
		return;
	spec->inputs = workload_allocate(workload, comma_count * sizeof(*spec->inputs));

	while (comma_count--) {
		char *comma = strchr(name, ',');
		const struct job_spec *input;

		*comma = '\0';
		input = name_table_find(lines, name);
		if (input)
			spec->inputs[spec->nr_inputs++] = input - workload->specs;
		else if (*name)
			die(EXIT_USAGE, "unknown name '%s': no job line defines it", name);
		*comma = ',';
		name = comma + 1;
	}
}

static void resolve_names(struct workload *workload)
{
	struct job_spec *end = workload->specs + workload->nr_specs;
	struct name_table *lines = name_table_create(workload->nr_specs);

	for (struct job_spec *spec = workload->specs; spec < end; spec++) {
		const struct job_spec *first = name_table_add(&lines, spec->name, spec);

		set_location(workload->path, spec->line);
		if (first != spec)
			die(EXIT_USAGE, "duplicate name '%s', first on line %u", spec->name,
			    first->line);
	}
	for (struct job_spec *spec = workload->specs; spec < end; spec++) {
		set_location(workload->path, spec->line);
		resolve_inputs(workload, spec, lines);
	}
	name_table_free(lines);
}

static void check_file_size(const char *path, uint64_t size)
{
	if (size > MAX_FILE_SIZE)
		die(EXIT_USAGE, "%s: larger than the limit of %d MiB for a job file", path,
		    MAX_FILE_SIZE >> 20);
}

char *read_job_file(const char *path, size_t *size)
{
	bool is_stdin = !strcmp(path, "-");
	FILE *file = is_stdin ? stdin : fopen(path, "re");
	struct stat status;
	char *text = NULL;
	size_t capacity;

	if (!file || fstat(fileno(file), &status))
		die(EXIT_USAGE, "%s: %m", path);
	check_file_size(path, status.st_size);

	/* A pipe has no size, so the buffer doubles until a read leaves part of it unused. */
	*size = 0;
	for (capacity = MAX(status.st_size + 1, MIN_READ_SIZE);; capacity *= 2) {
		capacity = MIN(capacity, MAX_FILE_SIZE + 1);
		text = check_allocation(realloc(text, capacity));
		*size += fread(text + *size, 1, capacity - *size, file);
		if (ferror(file))
			die(EXIT_USAGE, "%s: %m", path);
		if (feof(file))
			break;
		check_file_size(path, *size);
	}
	if (!is_stdin)
		fclose(file);
	return text;
}

void parse_job_file(struct workload *workload, char *text, size_t size)
{
	struct line_reader reader = create_line_reader(workload->path, text, size);
	const char **word_buffer = xcalloc(MAX_WORDS, sizeof(*word_buffer));
	char *line;

	while ((line = read_next_line(&reader)))
		parse_line(workload, line, reader.number, word_buffer);
	free(word_buffer);
	free(text);

	if (!workload->nr_specs) {
		set_location(NULL, 0);
		die(EXIT_USAGE, "%s: the file has no jobs", workload->path);
	}
	resolve_names(workload);
	workload->order = sort_by_dependencies(workload->specs, workload->nr_specs, workload->path);
	set_location(NULL, 0);
}
