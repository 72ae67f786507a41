// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <limits.h>
#include <locale.h>
#include <string.h>
#include <wchar.h>

#include "unicode.h"

/* Unicode's White_Space property beyond ASCII. iswspace() omits the no-break spaces. */
#define SPACES                                                                      \
	L"\u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008" \
	L"\u2009\u200a\u2028\u2029\u202f\u205f\u3000"
/* The soft hyphen, the zero-width characters and the bidirectional controls. */
#define FORMAT_CHARACTERS                                                     \
	L"\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e" \
	L"\u2060\u2066\u2067\u2068\u2069\ufeff"
#define LAST_C1_CONTROL 0x9f

/* Decodes the character that starts @text. Returns its size, or zero if it is not UTF-8. */
static size_t decode_character(const char *text, wchar_t *character)
{
	static locale_t utf8_locale;
	size_t available = strnlen(text, MB_LEN_MAX), size;
	locale_t previous_locale;

	if (!utf8_locale)
		utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	previous_locale = uselocale(utf8_locale);
	size = mbrtowc(character, text, available, &(mbstate_t){});
	uselocale(previous_locale);
	return size <= available ? size : 0;
}

size_t get_space_size(const char *text)
{
	wchar_t character;
	size_t size;

	if (isascii(*text))
		return isspace((unsigned char)*text) != 0;
	size = decode_character(text, &character);
	return size && wcschr(SPACES, character) ? size : 0;
}

void print_escaped(FILE *stream, const char *text)
{
	while (*text) {
		wchar_t character = (unsigned char)*text;
		size_t size = isascii(*text) ? 1 : decode_character(text, &character);

		if (!size || iscntrl((unsigned char)*text))
			fprintf(stream, "\\x%02x", (unsigned char)*text);
		else if (size > 1 && (character <= LAST_C1_CONTROL ||
				      wcschr(SPACES FORMAT_CHARACTERS, character)))
			fprintf(stream, "<U+%04X>", (unsigned int)character);
		else
			fwrite(text, 1, size, stream);
		text += size ?: 1;
	}
}
