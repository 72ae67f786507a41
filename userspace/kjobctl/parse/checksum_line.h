/* SPDX-License-Identifier: MIT */
/* Prints and parses the lines of a checksum file, in sha256sum's formats. */
#ifndef KJOBCTL_CHECKSUM_LINE_H
#define KJOBCTL_CHECKSUM_LINE_H

#define DIGEST_HEX_LENGTH 64

/**
 * struct checksum_format - how a line is printed
 * @binary: "DIGEST *PATH" instead of "DIGEST  PATH"
 * @tagged: "SHA256 (PATH) = DIGEST"
 * @zero_terminated: the line ends with a NUL byte, and the path has no escapes
 */
struct checksum_format {
	bool binary;
	bool tagged;
	bool zero_terminated;
};

/*
 * Whether a space or an asterisk precedes the path in untagged lines. A path can start with
 * either character, so the first untagged line determines the format of the whole file.
 */
enum mode_marker {
	MODE_MARKER_UNKNOWN,
	MODE_MARKER_PRESENT,
	MODE_MARKER_ABSENT
};

/* Both members point into the parsed line. @digest has DIGEST_HEX_LENGTH digits of any case. */
struct checksum_line {
	const char *digest;
	char *path;
};

void print_checksum_line(struct checksum_format format, const char *digest, const char *path);

/* Prints "PATH: @status". */
void print_check_status(const char *path, const char *status);

/* Parses @text, which has no line terminator, in place. Returns false if it is malformed. */
bool parse_checksum_line(char *text, enum mode_marker *marker, struct checksum_line *line);

#endif
