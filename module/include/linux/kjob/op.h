/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Operations: the jobs that userspace can submit through /dev/kjob.
 */
#ifndef _LINUX_KJOB_OP_H
#define _LINUX_KJOB_OP_H

#include <linux/kjob/job.h>
#include <linux/types.h>
#include <uapi/linux/kjob.h>

struct module;

/**
 * struct kjob_call - one job of an operation
 * @job: for kjob_should_stop(), kjob_op_checkpoint() and kjob_fork(). Without
 *	a plan it is exclusive, and must not be waited for
 * @args: the arguments in the order of &kjob_op.args, each within its bounds.
 *	Durations are in nanoseconds. A file takes three elements and is read
 *	with kjob_call_read()
 */
struct kjob_call {
	struct kjob *job;
	u64 args[KJOB_ARGS_MAX];
};

/**
 * struct kjob_op_arg - describes an argument, so that clients can parse it
 * @name: 1 to 31 of a-z, 0-9, '_' and '-'; NULL ends the list
 * @type: its type; an operation takes at most one file
 * @option: it is given as --name VALUE, and is zero if omitted
 * @choices: for %KJOB_ARG_CHOICE, the names, separated by '|'
 * @min: the lowest value allowed; zero for an option
 * @max: the highest value allowed, or zero for the maximum of @type
 */
struct kjob_op_arg {
	const char *name;
	enum kjob_arg_type type;
	bool option;
	const char *choices;
	u64 min;
	u64 max;
};

/**
 * struct kjob_op - an operation
 * @name: 1 to 31 of a-z, 0-9, '_' and '-'
 * @summary: what it does, in at most 95 characters
 * @owner: THIS_MODULE, which cannot unload until the operation's jobs have completed
 * @args: its arguments
 * @output: how clients display the data passed to kjob_call_output()
 * @allocates: it calls kjob_call_alloc(); implied by a file argument
 * @suspends: it calls kjob_call_resume_in()
 * @run: executes one job and returns its result: zero or more, or a negative errno.
 *	It may sleep. Anyone who can open the device can cause it to be called
 */
struct kjob_op {
	const char *name;
	const char *summary;
	struct module *owner;
	struct kjob_op_arg args[KJOB_ARGS_MAX];
	enum kjob_output_type output;
	bool allocates;
	bool suspends;
	long (*run)(struct kjob_call *call);
};

int kjob_op_register(const struct kjob_op *op);
void kjob_op_unregister(const struct kjob_op *op);

int kjob_op_checkpoint(struct kjob *job);
void kjob_call_output(struct kjob_call *call, const void *data, size_t size);
ssize_t kjob_call_read(struct kjob_call *call, void *buffer, size_t size, u64 offset);
u64 kjob_call_file_size(struct kjob_call *call);
void *kjob_call_alloc(struct kjob_call *call, size_t size);
unsigned int kjob_call_attempt(struct kjob_call *call);
long kjob_call_resume_in(struct kjob_call *call, u64 ns, long (*next)(struct kjob_call *call));

#endif /* _LINUX_KJOB_OP_H */
