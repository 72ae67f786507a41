// SPDX-License-Identifier: MIT
#include <errno.h>
#include <string.h>

#include "device.h"
#include "parse/operation.h"
#include "util.h"

#define MISMATCH_ADVICE "install both from one release and reload the module"

static int open_device(void)
{
	int fd = kjob_open();
	struct kjob_info info;

	if (fd == -ENOENT || fd == -ENODEV || fd == -ENXIO)
		die(EXIT_FAILURE, "%s: %s: load the module ('modprobe kjob' or 'insmod kjob.ko')",
		    KJOB_DEVICE, strerror(-fd));
	if (fd == -EACCES || fd == -EPERM)
		die(EXIT_FAILURE, "%s: %s: run as root, or join the group kjob (see 'man kjobctl')",
		    KJOB_DEVICE, strerror(-fd));
	check_result(fd, "open " KJOB_DEVICE);

	check_result(kjob_get_info(fd, &info), "read the version of " KJOB_DEVICE);
	if (info.abi_version != KJOB_ABI_VERSION)
		die(EXIT_FAILURE, "the loaded module has ABI version %u and kjobctl has %u: %s",
		    info.abi_version, KJOB_ABI_VERSION, MISMATCH_ADVICE);
	return fd;
}

int get_device(void)
{
	static int fd = -1;

	if (fd < 0)
		fd = open_device();
	return fd;
}

int check_result(int ret, const char *action)
{
	if (ret == -ENOTTY || ret == -E2BIG)
		die(EXIT_FAILURE, "cannot %s: the loaded module is older than kjobctl: %s", action,
		    MISMATCH_ADVICE);
	if (ret < 0)
		die(EXIT_FAILURE, "cannot %s: %s", action, strerror(-ret));
	return ret;
}

unsigned int collect_completions(struct kjob_completion *completions, unsigned int min,
				 unsigned int max, uint64_t timeout_ns)
{
	int ret = kjob_collect(get_device(), completions, min, max, timeout_ns);

	return ret == -EINTR ? 0 : check_result(ret, "read results");
}

const char *get_outcome_name(enum kjob_outcome outcome)
{
	static const char *const names[NR_OUTCOMES] = {
		[KJOB_PENDING] = "accepted", /* the only outcome of a detached job */
		[KJOB_SUCCEEDED] = "succeeded", [KJOB_FAILED] = "failed",
		[KJOB_REJECTED] = "rejected",	[KJOB_DISCARDED] = "discarded",
		[KJOB_CANCELLED] = "cancelled", [KJOB_INTERRUPTED] = "interrupted",
		[KJOB_TIMED_OUT] = "timed-out", [KJOB_DROPPED] = "dropped",
		[KJOB_SKIPPED] = "skipped",
	};

	return names[outcome];
}

const char *get_failure_cause(const struct kjob_completion *completion)
{
	/* With KJOB_FAILED, the errno comes from the operation and has no special meaning. */
	if (completion->outcome != KJOB_FAILED) {
		switch (-completion->result) {
		case EAGAIN:
		case ENOBUFS:
			return "No free slot in the pool";
		case ESHUTDOWN:
		case ENOENT:
			return "The pool was shut down";
		case ESPIPE:
			return "Not a file that the kernel can read";
		}
	}
	return strerror((int)-completion->result);
}

const struct operation *get_operations(void)
{
	static struct operation *first;
	struct operation **link = &first;
	struct kjob_op_info info = {};
	int ret;

	if (first)
		return first;
	while ((ret = kjob_op_next(get_device(), &info)) != -ENOENT) {
		check_result(ret, "look up an operation");
		*link = create_operation(&info);
		link = &(*link)->next;
	}
	return first;
}
