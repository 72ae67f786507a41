// SPDX-License-Identifier: MIT
/* A mock get_operations(): some built-in operations, and two with other argument types. */
#include "harness.h"

#define ARG(arg_name, kind, ...) { .name = arg_name, .type = KJOB_ARG_##kind, __VA_ARGS__ }
#define OPTION .flags = KJOB_ARG_OPTION

static const struct kjob_op_info infos[] = {
	{ .name = "nop" },
	{ .name = "spin", .nr_args = 1, .args = { ARG("duration", DURATION, .max = INT64_MAX) } },
	{ .name = "sha256", .nr_args = 1, .args = { ARG("file", FILE, .max = UINT64_MAX) } },
	{ .name = "sleep", .nr_args = 2, .args = {
		ARG("duration", DURATION, .max = INT64_MAX),
		ARG("spin", DURATION, OPTION, .slot = 1, .max = INT64_MAX),
	} },
	{ .name = "fail", .nr_args = 2, .args = {
		ARG("errno", ERRNO, .min = 1, .max = 4095),
		ARG("times", INTEGER, OPTION, .slot = 1, .max = UINT64_MAX),
	} },
	/* Its --count shadows the job option of that name. */
	{ .name = "narrow", .nr_args = 3, .args = {
		ARG("mode", CHOICE, .choices = "read|write|trim", .max = 2),
		ARG("errno", ERRNO, .slot = 1, .min = 2, .max = 11),
		ARG("count", INTEGER, OPTION, .slot = 2, .max = 9),
	} },
	{ .name = "note", .nr_args = 1, .args = { ARG("log", FILE, OPTION, .max = UINT64_MAX) } },
};

const struct operation *get_operations(void)
{
	static struct operation *first;

	for (size_t i = first ? 0 : ARRAY_SIZE(infos); i--;) {
		struct operation *op = create_operation(&infos[i]);

		op->next = first;
		first = op;
	}
	return first;
}
