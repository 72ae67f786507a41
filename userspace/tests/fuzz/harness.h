/* SPDX-License-Identifier: MIT */
/* Shared by the fuzzers, which link kjobctl's parsers with exit() renamed to fuzz_exit(). */
#ifndef KJOB_FUZZ_HARNESS_H
#define KJOB_FUZZ_HARNESS_H

#include <assert.h>
#include <string.h>

#include "../../kjobctl/device.h"
#include "../../kjobctl/parse/workload.h"
#include "../../kjobctl/util.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/*
 * Calls @parse. If it returns, asserts that it printed and leaked nothing, and returns NULL.
 * If it exits, asserts EXIT_USAGE and one printable line of output, and returns that line,
 * which is valid until the next call.
 */
const char *capture_parse_error(void (*parse)(void *input), void *input);

/* Returns a NUL-terminated copy in a block of exactly @size + 1 bytes. The caller frees it. */
char *copy_text(const void *data, size_t size);

/* limits.c: assert that the parsed options are within the device's limits. */
void check_job_options(const struct job_options *job);
void check_pool_limits(const struct pool_options *options);
void check_pool_name(const char *name);

#endif
