// SPDX-License-Identifier: GPL-2.0-only
/*
 * A module that registers its own operation. Its jobs add to one shared counter,
 * which shows a data race and two fixes:
 *
 *	kjobctl submit --count 4 count 1000000 plain
 *	cat /sys/module/kjob_count/parameters/total
 *
 * On several CPUs "plain" falls short of 4000000. "atomic" and "mutex" never do.
 * Write 0 to the same file to start again.
 */
#include <linux/kjob.h>
#include <linux/module.h>
#include <linux/mutex.h>

#define ADDS_PER_CHECKPOINT 4096

enum method {
	PLAIN,
	ATOMIC,
	MUTEX
};

static atomic64_t total;
module_param_named(total, *(u64 *)&total.counter, ullong, 0644);
MODULE_PARM_DESC(total, "The shared counter");

static DEFINE_MUTEX(total_lock);

/* Another job can add between the read and the write, and that addition is lost. */
static void increment_nonatomic(void)
{
	atomic64_set(&total, atomic64_read(&total) + 1);
}

static void add_one(enum method method)
{
	switch (method) {
	case PLAIN:
		increment_nonatomic();
		break;
	case ATOMIC:
		atomic64_inc(&total);
		break;
	case MUTEX:
		mutex_lock(&total_lock);
		increment_nonatomic();
		mutex_unlock(&total_lock);
		break;
	}
}

static long run_count(struct kjob_call *call)
{
	for (u64 i = 0; i < call->args[0]; i++) {
		if (i % ADDS_PER_CHECKPOINT == 0 && kjob_op_checkpoint(call->job))
			return -EINTR;
		add_one(call->args[1]);
	}
	return atomic64_read(&total) & LONG_MAX;
}

static const struct kjob_op count_op = {
	.name = "count",
	.summary = "Add 1 to a shared counter N times; the result is the counter then",
	.owner = THIS_MODULE,
	.args = {
		{ .name = "n", .type = KJOB_ARG_INTEGER },
		{ .name = "method", .type = KJOB_ARG_CHOICE, .choices = "plain|atomic|mutex" },
	},
	.run = run_count,
};

static int __init count_init(void)
{
	return kjob_op_register(&count_op);
}
module_init(count_init);

static void __exit count_exit(void)
{
	kjob_op_unregister(&count_op);
}
module_exit(count_exit);

MODULE_DESCRIPTION("kjob sample: an operation that shows a data race");
MODULE_LICENSE("GPL");
