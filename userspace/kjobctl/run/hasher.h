/* SPDX-License-Identifier: MIT */
/* Computes the SHA-256 digests of a list of files. */
#ifndef KJOBCTL_HASHER_H
#define KJOBCTL_HASHER_H

#include <stddef.h>

#include "../parse/checksum_line.h"

/**
 * struct hash_result - the outcome for one file
 * @index: the file's index in the list
 * @path: its path, or "-" for standard input
 * @error: zero, or a negative errno
 * @error_text: describes @error, if that is set
 * @digest: in lower-case hexadecimal, unless @error is set
 */
struct hash_result {
	size_t index;
	const char *path;
	int error;
	const char *error_text;
	char digest[DIGEST_HEX_LENGTH + 1];
};

typedef void (*hash_callback)(const struct hash_result *result, void *context);

/* Calls @callback once for each of @paths, in their order. */
void hash_files(const char *const *paths, size_t path_count, hash_callback callback, void *context);

#endif
