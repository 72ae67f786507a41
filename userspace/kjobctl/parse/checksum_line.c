// SPDX-License-Identifier: MIT
/* A backslash at the start of a line indicates that its path contains escapes. */
#include <stdio.h>
#include <string.h>

#include "checksum_line.h"

#define TAG "SHA256"
#define SEPARATORS " \t"
#define HEX_DIGITS "0123456789abcdefABCDEF"

static const char special_characters[] = "\\\n\r", escape_letters[] = "\\nr";

static void print_path(const char *path, bool escaped)
{
	for (;; path++) {
		size_t length = strcspn(path, escaped ? special_characters : "");

		fwrite(path, 1, length, stdout);
		path += length;
		if (!*path)
			return;
		putchar('\\');
		putchar(escape_letters[strchr(special_characters, *path) - special_characters]);
	}
}

void print_checksum_line(struct checksum_format format, const char *digest, const char *path)
{
	bool escaped = !format.zero_terminated && strpbrk(path, special_characters);

	if (escaped)
		putchar('\\');
	if (format.tagged) {
		fputs(TAG " (", stdout);
		print_path(path, escaped);
		printf(") = %s", digest);
	} else {
		fputs(digest, stdout);
		fputs(format.binary ? " *" : "  ", stdout);
		print_path(path, escaped);
	}
	putchar(format.zero_terminated ? '\0' : '\n');
}

void print_check_status(const char *path, const char *status)
{
	bool escaped = strchr(path, '\n');

	if (escaped)
		putchar('\\');
	print_path(path, escaped);
	printf(": %s\n", status);
}

static bool unescape_path(char *path)
{
	char *output = path;

	for (; *path; path++) {
		const char *letter;

		if (*path != '\\') {
			*output++ = *path;
			continue;
		}
		letter = strchr(escape_letters, *++path);
		if (!letter || !*letter)
			return false;
		*output++ = special_characters[letter - escape_letters];
	}
	*output = '\0';
	return true;
}

/* @text follows the tag. The path can contain parentheses, and the digest cannot. */
static bool parse_tagged_line(char *text, struct checksum_line *line)
{
	char *rest = strrchr(text, ')');

	text += *text == ' ';
	if (*text != '(' || !rest)
		return false;
	line->path = text + 1;
	*rest++ = '\0';
	rest += strspn(rest, SEPARATORS);
	if (*rest++ != '=')
		return false;
	line->digest = rest + strspn(rest, SEPARATORS);
	return strspn(line->digest, HEX_DIGITS) == DIGEST_HEX_LENGTH &&
	       !line->digest[DIGEST_HEX_LENGTH];
}

static bool parse_untagged_line(char *text, enum mode_marker *marker, struct checksum_line *line)
{
	char *rest = text + strspn(text, HEX_DIGITS);
	bool has_marker;

	if (rest - text != DIGEST_HEX_LENGTH || !strspn(rest, SEPARATORS) || !rest[1])
		return false;
	*rest++ = '\0';
	has_marker = (*rest == ' ' || *rest == '*') && rest[1];
	if (*marker == MODE_MARKER_UNKNOWN)
		*marker = has_marker ? MODE_MARKER_PRESENT : MODE_MARKER_ABSENT;
	line->digest = text;
	line->path = rest + (*marker == MODE_MARKER_PRESENT);
	return has_marker || *marker == MODE_MARKER_ABSENT;
}

bool parse_checksum_line(char *text, enum mode_marker *marker, struct checksum_line *line)
{
	bool escaped, valid;

	text += strspn(text, SEPARATORS);
	escaped = *text == '\\';
	text += escaped;
	if (!strncmp(text, TAG, strlen(TAG)))
		valid = parse_tagged_line(text + strlen(TAG), line);
	else
		valid = parse_untagged_line(text, marker, line);
	return valid && (!escaped || unescape_path(line->path));
}
