// SPDX-License-Identifier: GPL-2.0-only
/*
 * A driver that destroys an idle freezable pool in its ->prepare() callback, when
 * kernel threads are already frozen. The callback then aborts the suspend, so that
 * no other device is suspended.
 */
#include <linux/kjob.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/pm.h>

#define TERMINATION_TIMEOUT (20 * HZ)

static bool destroyed;
module_param(destroyed, bool, 0444);
MODULE_PARM_DESC(destroyed, "Whether the suspend callback has destroyed the pool");

static struct platform_device *device;
static struct kjob_pool *pool;

static int destroy_pool_and_abort_suspend(struct device *dev)
{
	if (!pool)
		return -ECANCELED;

	/* kjob_pool_destroy() has no timeout, and a hang here would leave the machine frozen. */
	kjob_pool_shutdown(pool);
	if (!kjob_pool_await(pool, TERMINATION_TIMEOUT)) {
		kjob_pool_destroy(pool);
		pool = NULL;
		destroyed = true;
	}
	return -ECANCELED;
}

static const struct dev_pm_ops pm_ops = {
	.prepare = destroy_pool_and_abort_suspend,
};

static struct platform_driver driver = {
	.driver = { .name = KBUILD_MODNAME, .pm = &pm_ops },
};

static int __init init_test_suspend(void)
{
	const struct kjob_pool_config config = {
		.name = "test_suspend",
		.core_workers = 2,
		.flags = KJOB_POOL_FREEZABLE,
	};
	int err;

	pool = kjob_pool_create(&config);
	if (IS_ERR(pool))
		return PTR_ERR(pool);

	err = platform_driver_register(&driver);
	if (err)
		goto destroy_pool;

	device = platform_device_register_simple(KBUILD_MODNAME, PLATFORM_DEVID_NONE, NULL, 0);
	err = PTR_ERR_OR_ZERO(device);
	if (!err)
		return 0;

	platform_driver_unregister(&driver);
destroy_pool:
	kjob_pool_destroy(pool);
	return err;
}
module_init(init_test_suspend);

static void __exit exit_test_suspend(void)
{
	platform_device_unregister(device);
	platform_driver_unregister(&driver);
	kjob_pool_destroy(pool);
}
module_exit(exit_test_suspend);

MODULE_DESCRIPTION("Destroys a freezable pool in a suspend callback, for kjob's tests");
MODULE_LICENSE("GPL");
