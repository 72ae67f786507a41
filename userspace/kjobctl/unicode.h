/* SPDX-License-Identifier: MIT */
/* Classifies and prints the characters of UTF-8 text, in any locale. */
#ifndef KJOBCTL_UNICODE_H
#define KJOBCTL_UNICODE_H

#include <stdio.h>

/* The size in bytes of the white space character that starts @text, or zero if none does. */
size_t get_space_size(const char *text);

/*
 * Prints an ASCII control character or a byte that is not UTF-8 as "\xNN", and any
 * other character that a terminal shows as a blank or not at all as "<U+NNNN>".
 */
void print_escaped(FILE *stream, const char *text);

#endif
