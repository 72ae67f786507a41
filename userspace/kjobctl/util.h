/* SPDX-License-Identifier: MIT */
/* Error messages, exit statuses, and wrappers that exit on failure. */
#ifndef KJOBCTL_UTIL_H
#define KJOBCTL_UTIL_H

#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
#define __printf(text, first) __attribute__((format(printf, text, first)))

#define NSEC_PER_USEC 1000ULL
#define NSEC_PER_MSEC 1000000ULL
#define NSEC_PER_SEC 1000000000ULL

/* The exit status for invalid usage or input. */
#define EXIT_USAGE 2

/* Prints one line on stderr, with invisible characters escaped. "%m" works. */
__printf(1, 2) void print_error(const char *format, ...);

/* Sets the prefix of error messages: "FILE:LINE:", or "kjobctl:" without @file or @line. */
void set_location(const char *file, unsigned int line);

#define die(status, ...)                  \
	do {                              \
		print_error(__VA_ARGS__); \
		exit(status);             \
	} while (0)

void *xcalloc(size_t count, size_t size);
__printf(1, 2) char *xasprintf(const char *format, ...);
__printf(1, 0) char *xvasprintf(const char *format, va_list args);

/* Extends @array from @count elements by one. Only grow_array() may have allocated @array. */
void *grow_array(void *array, size_t count, size_t size);

/* Returns @memory, or exits with "out of memory" if it is NULL. */
void *check_allocation(void *memory);

/* Writes at most 20 digits and no NUL, much faster than printf(). Returns the end pointer. */
char *append_number(char *output, uint64_t number);

/* Flushes stdout, and exits if this or any earlier write to it failed. */
void flush_stdout(void);

/* Reads CLOCK_MONOTONIC. */
uint64_t get_time_ns(void);

#endif
