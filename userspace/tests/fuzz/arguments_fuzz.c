// SPDX-License-Identifier: MIT
/*
 * The input has one word per line. The first selects a parser, and the rest are its input.
 * Each value is also parsed by a reference implementation, and the results must agree.
 */
#include <ctype.h>

#include "harness.h"

#define DIGITS "0123456789"

/* Exceeds every limit, and cannot overflow when it is multiplied by a unit. */
#define HUGE_NUMBER ((__int128)1 << 70)

struct parse_state {
	struct value value;
	uint64_t number;
	struct cpus cpus;
};

/* Reads the digits at *@text, and returns -1 if there are none. */
static __int128 read_digits(const char **text)
{
	__int128 number = isdigit((unsigned char)**text) ? 0 : -1;

	for (; isdigit((unsigned char)**text); ++*text)
		number = number < HUGE_NUMBER ? number * 10 + (**text - '0') : number;
	return number;
}

static bool is_accepted(void (*parse)(void *input), void *input)
{
	const char *message = capture_parse_error(parse, input);

	assert(!message || !strncmp(message, "kjobctl: ", strlen("kjobctl: ")));
	return !message;
}

static void read_number(void *input)
{
	struct parse_state *parse_state = input;

	parse_state->number = parse_number(parse_state->value, 1, UINT64_MAX);
}

static void fuzz_number(const char *text)
{
	struct parse_state parse_state = { .value = { "number", text } };
	__int128 expected;

	text += *text == '+';
	expected = read_digits(&text);
	if (is_accepted(read_number, &parse_state))
		assert(!*text && expected >= 1 && parse_state.number == expected);
	else
		assert(*text || expected < 1 || expected > UINT64_MAX);
}

static uint64_t get_unit_ns(const char *unit)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {
		{ "ns", 1 },
		{ "us", 1000 },
		{ "\u00b5s", 1000 },
		{ "ms", 1000000 },
		{ "s", 1000000000 },
		{ "m", 60000000000 },
		{ "min", 60000000000 },
		{ "h", 3600000000000 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!strcasecmp(unit, units[i].name))
			return units[i].ns;
	}
	return 0;
}

/* Returns nanoseconds, rounded down, or -1 if @text is not a duration. */
static __int128 parse_reference_duration(const char *text)
{
	const char *unit = text, *fraction;
	__int128 integer_part = read_digits(&unit);
	uint64_t scale, fraction_ns = 0;

	unit += *unit == '.';
	fraction = unit;
	if (read_digits(&unit) < 0 && integer_part < 0)
		return -1;
	/* Zero needs no unit. */
	if (!text[strspn(text, "0.")] && !*unit)
		return 0;
	scale = get_unit_ns(unit);
	if (!scale)
		return -1;

	while (unit != fraction)
		fraction_ns = (fraction_ns + (*--unit - '0') * scale) / 10;
	return (integer_part < 0 ? 0 : integer_part) * scale + fraction_ns;
}

static void read_duration(void *input)
{
	struct parse_state *parse_state = input;

	parse_state->number = parse_duration(parse_state->value, 0, UINT64_MAX >> 1);
}

static void fuzz_duration(const char *text)
{
	struct parse_state parse_state = { .value = { "duration", text } };
	__int128 expected = parse_reference_duration(text), formatted;

	/* Floating-point rounding and roundl() can change the result by one. */
	if (!is_accepted(read_duration, &parse_state)) {
		assert(expected < 0 || expected >= INT64_MAX - 1);
		return;
	}
	assert(expected >= 0 && parse_state.number <= INT64_MAX);
	assert(parse_state.number >= expected - 1 && parse_state.number <= expected + 1);

	/* format_duration() must round-trip to three significant digits. */
	formatted = parse_reference_duration(format_duration(parse_state.number).text);
	assert(formatted >= 0 &&
	       llabs((long long)(formatted - parse_state.number)) <= parse_state.number / 200.0);
}

static bool parse_reference_cpus(const char *text, struct cpus *cpus)
{
	do {
		__int128 first = read_digits(&text), last = first;

		if (*text == '-') {
			text++;
			last = read_digits(&text);
		}
		if (first < 0 || last < first || last >= MAX_CPUS)
			return false;
		for (int cpu = first; cpu <= last; cpu++)
			CPU_SET_S(cpu, sizeof(*cpus), cpus->set);
	} while (*text++ == ',');
	return !text[-1];
}

static void read_cpus(void *input)
{
	struct parse_state *parse_state = input;

	parse_cpus(parse_state->value, &parse_state->cpus);
}

static void fuzz_cpus(const char *text)
{
	struct parse_state parse_state = { .value = { "cpus", text } };
	struct cpus expected = {}, formatted = {};
	bool valid = parse_reference_cpus(text, &expected);
	char *list;

	assert(is_accepted(read_cpus, &parse_state) == valid);
	if (!valid)
		return;
	assert(CPU_EQUAL_S(sizeof(expected), parse_state.cpus.set, expected.set));

	list = format_cpus(&parse_state.cpus);
	assert(parse_reference_cpus(list, &formatted) && strlen(list) <= strlen(text));
	assert(CPU_EQUAL_S(sizeof(expected), formatted.set, expected.set));
	free(list);
}

static void read_submit(void *input)
{
	struct pool_options pool = {};
	struct job_options job = {};
	const struct option_group groups[] = { get_pool_option_group(&pool), {} };

	parse_job_options(&job, (struct syntax){ .command = "submit", .groups = groups },
			  *(struct words *)input);
	check_pool_options(&pool);
	check_job_options(&job);
	check_pool_limits(&pool);
	free_job_options(&job);
}

/* A reference parser that consumes the words in step with parse_options(). */
struct reference_parser {
	struct words rest;
	const char **arguments;
	int nr_arguments;
};

/* Records any arguments, and returns the next option or NULL. */
static const char *find_next_option(struct reference_parser *reference)
{
	bool options_ended = false;
	const char *word;

	while ((word = shift_word(&reference->rest))) {
		if (options_ended || word[0] != '-' || !word[1])
			reference->arguments[reference->nr_arguments++] = word;
		else if (!strcmp(word, "--"))
			options_ended = true;
		else
			break;
	}
	return word;
}

static void check_option(void *reference, struct value value)
{
	const char *word = find_next_option(reference), *text;

	assert(word && !strncmp(word, value.name, strlen(value.name)));
	text = word + strlen(value.name);
	if (!strcmp(value.name, "--flag")) {
		assert(!*text);
		return;
	}
	assert(!*text || *text == '=');
	text = *text ? text + 1 : shift_word(&((struct reference_parser *)reference)->rest);
	assert(text && !strcmp(value.text, text));
}

/* Checks that each word is passed on, unchanged and in order, as an option, value or argument. */
static void read_options(void *input)
{
	static const struct option_def options[] = { { "--flag", NULL, "", check_option },
						     { "--text", "TEXT", "", check_option },
						     {} };
	struct words words = *(struct words *)input, arguments;
	size_t size = words.count * sizeof(*words.word);
	const char **copy = (const char **)copy_text(words.word, size);
	struct reference_parser reference = { { copy, words.count }, copy, 0 };
	const struct option_group groups[] = { { "", options, &reference }, {} };

	arguments = parse_options(&(struct syntax){ .command = "fuzz", .groups = groups }, words);
	assert(!find_next_option(&reference) && arguments.count == reference.nr_arguments);
	for (int i = 0; i < arguments.count; i++)
		assert(arguments.word[i] == reference.arguments[i]);
	free(copy);
}

static void fuzz_parser(const char *parser, struct words words)
{
	if (!strcmp(parser, "submit"))
		is_accepted(read_submit, &words);
	else if (!strcmp(parser, "options"))
		is_accepted(read_options, &words);
	else if (!strcmp(parser, "number") && words.count)
		fuzz_number(words.word[0]);
	else if (!strcmp(parser, "duration") && words.count)
		fuzz_duration(words.word[0]);
	else if (!strcmp(parser, "cpus") && words.count)
		fuzz_cpus(words.word[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = copy_text(data, size), *rest = text;
	char **copies = xcalloc(size + 1, sizeof(*copies));
	const char **word_buffer = xcalloc(size + 1, sizeof(*word_buffer));
	int count = 0;

	/* Allocate each word separately, so that ASan detects a read past its end. */
	do {
		copies[count] = check_allocation(strdup(strsep(&rest, "\n")));
		word_buffer[count] = copies[count];
		count++;
	} while (rest && *rest);
	fuzz_parser(word_buffer[0], (struct words){ word_buffer + 1, count - 1 });

	while (count)
		free(copies[--count]);
	free(copies);
	free(word_buffer);
	free(text);
	return 0;
}
