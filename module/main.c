// SPDX-License-Identifier: GPL-2.0-only
/*
 * Module initialization and exit.
 */
#include <linux/module.h>

#include "core/pool.h"
#include "device/device.h"
#include "ops/ops.h"
#include "task/dependency.h"
#include "task/timer.h"

static int __init kjob_module_init(void)
{
	int err = kjob_core_init();

	if (err)
		return err;
	kjob_dependencies_init();
	kjob_timers_init();
	err = kjob_ops_init();
	if (err)
		goto exit_timers;
	err = kjob_device_init();
	if (!err)
		return 0;

	kjob_ops_exit();
exit_timers:
	kjob_timers_exit();
	kjob_core_exit();
	return err;
}
module_init(kjob_module_init);

static void __exit kjob_module_exit(void)
{
	kjob_device_exit();
	kjob_ops_exit();
	kjob_timers_exit();
	kjob_core_exit();
}
module_exit(kjob_module_exit);

MODULE_DESCRIPTION("Bounded per-CPU executor with work stealing and rejection policies");
MODULE_LICENSE("GPL");
