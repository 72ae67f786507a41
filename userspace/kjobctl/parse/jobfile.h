/* SPDX-License-Identifier: MIT */
#ifndef KJOBCTL_JOBFILE_H
#define KJOBCTL_JOBFILE_H

#include <stddef.h>

#include "workload.h"

#define MAX_NAME_LENGTH 255

/* Reads all of @path, or of standard input for "-", into a buffer for parse_job_file(). */
char *read_job_file(const char *path, size_t *size);

/*
 * Parses the @size bytes of @text into @workload, whose path must be set, or exits with
 * "FILE:LINE: cause". @text must have @size + 1 bytes allocated, and is freed.
 *
 * This opens no file, and uses the device only through get_operations().
 */
void parse_job_file(struct workload *workload, char *text, size_t size);

#endif
