/* SPDX-License-Identifier: MIT */
/* Opens the files that jobs read. */
#ifndef KJOBCTL_INPUT_FILE_H
#define KJOBCTL_INPUT_FILE_H

#include <linux/types.h>
#include <sys/types.h>

/**
 * open_input_file() - open a regular file for a job
 * @path: the file, or "-" for the remainder of standard input
 * @args: receives the values of a %KJOB_ARG_FILE: the new descriptor, the offset and the length
 *
 * Return: the file's size, or a negative errno for describe_file_error().
 */
off_t open_input_file(const char *path, __u64 args[3]);

const char *describe_file_error(int error);

#endif
