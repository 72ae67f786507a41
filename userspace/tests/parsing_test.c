// SPDX-License-Identifier: MIT
/* How kjobctl splits a command line or a job file into words. */
#include "fixture.h"
#include "shell_command.h"

static void posixly_correct_does_not_change_parsing(void **state)
{
	assert_shell_command(
		"export POSIXLY_CORRECT=1 POSIX_ME_HARDER=1;"
		"echo 'a: fail 5 --count 3 --optional' | kjobctl run - --workers 3 2>&1",
		0, "*\nfailed * 3 *\npeak workers * 3\n*");
}

static void unicode_spaces_separate_words(void **state)
{
	assert_shell_command("kjobctl run - 2>&1 <<END\n"
			     "\u00a0\u00a0# a comment\n"
			     "pool\u00a0db\u202f:\u00a0--workers\u20071\n"
			     "first\u00a0:\u00a0sleep\u00a01ms\u3000--pool db\u00a0# a comment\n"
			     "\u2003\n"
			     "caf\u00e9: nop --count\u00a02\u00a0\n"
			     "last: nop --after first,\u00a0caf\u00e9\n"
			     "END",
			     0, "*\nfirst  *\ncaf\u00e9  *\nlast  *\nsucceeded * 4\n*");
}

static void messages_name_invisible_characters(void **state)
{
	assert_shell_command("echo 'a: sha256 \"\u00e9\u00a0\u200b\xa0\"' | kjobctl run - 2>&1", 2,
			     "-:1: \u00e9<U+00A0><U+200B>\\xa0: No such file or directory\n");
	assert_shell_command("kjobctl pool\u00a0list 2>&1", 2,
			     "kjobctl: unknown command 'pool<U+00A0>list' *");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(posixly_correct_does_not_change_parsing),
		cmocka_unit_test(unicode_spaces_separate_words),
		cmocka_unit_test(messages_name_invisible_characters),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
