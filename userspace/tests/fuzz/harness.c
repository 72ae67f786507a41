// SPDX-License-Identifier: MIT
/* Runs a parser that exits on invalid input, repeatedly in one process. */
#include <ctype.h>
#include <locale.h>
#include <popt.h>
#include <sanitizer/allocator_interface.h>
#include <setjmp.h>
#include <stdio.h>

#include "../../kjobctl/unicode.h"
#include "harness.h"

#define MAX_BLOCKS (1 << 16)
#define MAX_MESSAGE (1 << 20)

[[noreturn]] void fuzz_exit(int status);
const char *__real_poptStrerror(int error);
const char *__wrap_poptStrerror(int error);

/* The parser's live allocations. It does not free them before exit(), so the harness does. */
static void *blocks[MAX_BLOCKS];
static size_t nr_blocks;
static thread_local bool tracking;

static char message[MAX_MESSAGE];
static FILE *message_stream;
static jmp_buf exit_target;

static void record_malloc(const volatile void *block, size_t size)
{
	if (!tracking)
		return;
	assert(nr_blocks < MAX_BLOCKS);
	blocks[nr_blocks++] = (void *)block;
}

static void record_free(const volatile void *block)
{
	for (size_t i = tracking ? nr_blocks : 0; i--;) {
		if (blocks[i] == block) {
			blocks[i] = blocks[--nr_blocks];
			return;
		}
	}
}

/* gettext caches its allocations, so do not track them. */
const char *__wrap_poptStrerror(int error)
{
	const char *text;

	tracking = false;
	text = __real_poptStrerror(error);
	tracking = true;
	return text;
}

void fuzz_exit(int status)
{
	assert(status == EXIT_USAGE);
	longjmp(exit_target, 1);
}

static const char *validate_message(void)
{
	long length = ftell(message_stream);

	assert(length > 1 && message[length - 1] == '\n');
	message[length - 1] = '\0';
	for (long i = 0; i < length - 1; i++)
		assert(!iscntrl((unsigned char)message[i]));
	return message;
}

static bool try_parse(void (*parse)(void *input), void *input)
{
	if (setjmp(exit_target))
		return false;
	parse(input);
	return true;
}

const char *capture_parse_error(void (*parse)(void *input), void *input)
{
	FILE *real_stderr = stderr;
	bool accepted;

	set_location(NULL, 0);
	if (fseek(message_stream, 0, SEEK_SET))
		abort();
	stderr = message_stream;
	tracking = true;
	accepted = try_parse(parse, input);
	tracking = false;
	stderr = real_stderr;

	if (accepted) {
		assert(!nr_blocks && !ftell(message_stream));
		return NULL;
	}
	while (nr_blocks)
		free(blocks[--nr_blocks]);
	return validate_message();
}

/* Writes to descriptor 2, because stderr is redirected during a parse. */
void __assert_fail(const char *assertion, const char *file, unsigned int line, const char *function)
{
	dprintf(2, "%s:%u: %s: '%s' failed\n", file, line, function, assertion);
	abort();
}

char *copy_text(const void *data, size_t size)
{
	return memcpy(xcalloc(size + 1, 1), data, size);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	wchar_t character;

	/* Set the locale as cmd_run() does, and trigger one-time allocations before tracking. */
	check_allocation(setlocale(LC_CTYPE, "C.UTF-8"));
	mbstowcs(&character, "", 1);
	get_space_size("\u00a0");
	get_operations();

	message_stream = check_allocation(fmemopen(message, sizeof(message), "w"));
	setvbuf(message_stream, NULL, _IONBF, 0);
	__sanitizer_install_malloc_and_free_hooks(record_malloc, record_free);
	return 0;
}
