// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps preempt notifiers enabled, so that loading and unloading kjob does not patch the
 * scheduler's code. An emulated CPU can execute the patch's breakpoint after it has been
 * removed, which causes an "int3" oops.
 */
#include <linux/module.h>
#include <linux/preempt.h>

static int __init test_notifiers_init(void)
{
	preempt_notifier_inc();
	return 0;
}
module_init(test_notifiers_init);

static void __exit test_notifiers_exit(void)
{
	preempt_notifier_dec();
}
module_exit(test_notifiers_exit);

MODULE_DESCRIPTION("Keeps preempt notifiers enabled, for kjob's tests");
MODULE_LICENSE("GPL");
