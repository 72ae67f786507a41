// SPDX-License-Identifier: MIT
#include <err.h>
#include <stdio.h>
#include <time.h>

#include "unicode.h"
#include "util.h"

static struct {
	const char *file;
	unsigned int line;
} location;

void set_location(const char *file, unsigned int line)
{
	location.file = file;
	location.line = line;
}

void print_error(const char *format, ...)
{
	char *message;
	va_list args;

	va_start(args, format);
	message = xvasprintf(format, args);
	va_end(args);

	/* Preserves the order of the output if stdout and stderr are the same file. */
	fflush(stdout);
	if (location.file && location.line) {
		print_escaped(stderr, location.file);
		fprintf(stderr, ":%u: ", location.line);
	} else {
		fputs("kjobctl: ", stderr);
	}
	print_escaped(stderr, message);
	fputc('\n', stderr);
	free(message);
}

void *check_allocation(void *memory)
{
	if (!memory)
		errx(EXIT_FAILURE, "out of memory");
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return check_allocation(calloc(count ?: 1, size));
}

void *grow_array(void *array, size_t count, size_t size)
{
	/* The capacity doubles, so the array is full whenever @count is a power of two. */
	return count & (count - 1) ? array :
				     check_allocation(reallocarray(array, 2 * count ?: 1, size));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;

	return check_allocation(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = xvasprintf(format, args);
	va_end(args);
	return text;
}

char *append_number(char *output, uint64_t number)
{
	char *end = output + 1;

	for (uint64_t rest = number / 10; rest; rest /= 10)
		end++;
	for (char *digit = end; digit > output; number /= 10)
		*--digit = (char)('0' + number % 10);
	return end;
}

void flush_stdout(void)
{
	if (fflush(stdout))
		die(EXIT_FAILURE, "write error: %m");
	if (ferror(stdout))
		die(EXIT_FAILURE, "write error");
}

uint64_t get_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}
