// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "../util.h"
#include "value.h"

#define DIGITS "0123456789"
#define MAX_ERRNO 4095

/* In descending order. */
static const struct unit {
	const char *name;
	uint64_t ns;
} units[] = {
	{ "h", 3600 * NSEC_PER_SEC }, { "min", 60 * NSEC_PER_SEC },
	{ "m", 60 * NSEC_PER_SEC },   { "s", NSEC_PER_SEC },
	{ "ms", NSEC_PER_MSEC },      { "us", NSEC_PER_USEC },
	{ "\u00b5s", NSEC_PER_USEC }, { "ns", 1 },
};

#define UNIT_NAMES "ns, us, ms, s, min or h"

static void reject_out_of_range(struct value value, long double min, long double max)
{
	die(EXIT_USAGE, "%s: %s is out of range (%.0Lf to %.0Lf)", value.name, value.text, min,
	    max);
}

/* long double represents every signed and unsigned 64-bit value exactly. */
static long double parse_integer(struct value value, long double min, long double max)
{
	long double number = strtold(value.text, NULL);
	const char *digits = value.text + (*value.text == '-' || *value.text == '+');

	if (!*digits || digits[strspn(digits, DIGITS)])
		die(EXIT_USAGE, "%s: '%s' is not a whole number", value.name, value.text);
	if (number < min || number > max)
		reject_out_of_range(value, min, max);
	return number;
}

uint64_t parse_number(struct value value, uint64_t min, uint64_t max)
{
	return (uint64_t)parse_integer(value, min, max);
}

int parse_signed(struct value value, int min, int max)
{
	return (int)parse_integer(value, min, max);
}

static uint64_t parse_unit(struct value value, const char *unit)
{
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!strcasecmp(unit, units[i].name))
			return units[i].ns;
	}
	if (!*unit)
		die(EXIT_USAGE, "%s: '%s' needs a unit: " UNIT_NAMES, value.name, value.text);
	die(EXIT_USAGE, "%s: '%s' has an unknown unit: use " UNIT_NAMES, value.name, value.text);
}

uint64_t parse_duration(struct value value, uint64_t min, uint64_t max)
{
	long double ns;
	char *unit;

	/* strtold() also takes signs, exponents and "inf". */
	ns = strtold(value.text, &unit);
	if (unit == value.text || unit != value.text + strspn(value.text, DIGITS "."))
		die(EXIT_USAGE, "%s: '%s' is not a duration such as 250us or 1.5s", value.name,
		    value.text);
	if (ns || *unit)
		ns = roundl(ns * parse_unit(value, unit));
	if (ns < min || ns > max)
		die(EXIT_USAGE, "%s: %s is out of range (%s to %s)", value.name, value.text,
		    format_duration(min).text, format_duration(max).text);
	return (uint64_t)ns;
}

/*
 * Appends three significant digits, without trailing zeros. Avoids printf(), since each line
 * of a job file prints two durations.
 */
static char *append_quotient(char *output, uint64_t dividend, uint64_t divisor)
{
	uint64_t integer_part = dividend / divisor;
	unsigned int scale = integer_part < 10 ? 100 : integer_part < 100 ? 10 : 1;
	uint64_t scaled =
		integer_part * scale + (dividend % divisor * scale + divisor / 2) / divisor;

	output = append_number(output, scaled / scale);
	if (scaled % scale)
		*output++ = '.';
	while ((scaled %= scale)) {
		scale /= 10;
		output = append_number(output, scaled / scale);
	}
	return output;
}

struct short_text format_duration(uint64_t ns)
{
	const struct unit *unit = units;
	struct short_text result;

	/* Up to 1000 s, seconds are easier to compare than minutes. */
	while (unit->ns > 1 &&
	       (unit->ns > ns || (unit->ns > NSEC_PER_SEC && ns < 1000 * NSEC_PER_SEC)))
		unit++;
	stpcpy(append_quotient(result.text, ns, unit->ns), unit->name);
	return result;
}

unsigned int parse_choice(struct value value, const char *const choices[])
{
	char list[256] = "";

	for (unsigned int i = 0; choices[i]; i++) {
		size_t used = strlen(list);

		if (!*choices[i])
			continue;
		if (!strcasecmp(value.text, choices[i]))
			return i;
		snprintf(list + used, sizeof(list) - used, "%s%s", used ? ", " : "", choices[i]);
	}
	die(EXIT_USAGE, "%s: '%s' is not one of %s", value.name, value.text, list);
}

uint64_t parse_errno(struct value value, uint64_t min, uint64_t max)
{
	if (!isalpha((unsigned char)value.text[0]))
		return parse_number(value, min, max);

	for (int error = 1; error <= MAX_ERRNO; error++) {
		const char *name = strerrorname_np(error);

		if (!name || strcasecmp(value.text, name) != 0)
			continue;
		if ((uint64_t)error < min || (uint64_t)error > max)
			reject_out_of_range(value, min, max);
		return error;
	}
	die(EXIT_USAGE, "%s: '%s' is not an error number or a name such as EIO", value.name,
	    value.text);
}

static void reject_cpu_list(struct value value)
{
	die(EXIT_USAGE, "%s: '%s' is not a CPU list such as 0-3,8", value.name, value.text);
}

static unsigned long parse_cpu(struct value value, const char *text, char **end)
{
	unsigned long cpu = strtoul(text, end, 10);

	if (!isdigit((unsigned char)*text))
		reject_cpu_list(value);
	if (cpu >= MAX_CPUS)
		die(EXIT_USAGE, "%s: %s is out of range (0 to %d)", value.name, value.text,
		    MAX_CPUS - 1);
	return cpu;
}

void parse_cpus(struct value value, struct cpus *cpus)
{
	char *end = NULL;

	CPU_ZERO_S(sizeof(*cpus), cpus->set);
	do {
		unsigned long cpu = parse_cpu(value, end ? end + 1 : value.text, &end);
		unsigned long last = *end == '-' ? parse_cpu(value, end + 1, &end) : cpu;

		if (last < cpu || (*end && *end != ','))
			reject_cpu_list(value);
		for (; cpu <= last; cpu++)
			CPU_SET_S(cpu, sizeof(*cpus), cpus->set);
	} while (*end);
}

static bool has_cpu(const struct cpus *cpus, int cpu)
{
	return CPU_ISSET_S(cpu, sizeof(*cpus), cpus->set);
}

char *format_cpus(const struct cpus *cpus)
{
	const char *separator = "";
	char *text = NULL;
	size_t size;
	FILE *list = check_allocation(open_memstream(&text, &size));

	for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
		if (!has_cpu(cpus, cpu))
			continue;
		if (!cpu || !has_cpu(cpus, cpu - 1))
			fprintf(list, "%s%d", separator, cpu);
		else if (!has_cpu(cpus, cpu + 1))
			fprintf(list, "-%d", cpu);
		separator = ",";
	}
	fclose(list);
	return check_allocation(text);
}
