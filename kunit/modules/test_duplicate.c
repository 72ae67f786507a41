// SPDX-License-Identifier: GPL-2.0-only
/*
 * Two idle pools named "duplicate", with capacities 11 and 22, for the tests of
 * how kjobctl selects pools.
 */
#include <linux/kjob.h>
#include <linux/module.h>

static struct kjob_pool *first_pool, *second_pool;

static struct kjob_pool *create_pool(unsigned int capacity)
{
	const struct kjob_pool_config config = {
		.name = "duplicate",
		.core_workers = 1,
		.capacity = capacity,
	};

	return kjob_pool_create(&config);
}

static int __init test_duplicate_init(void)
{
	first_pool = create_pool(11);
	if (IS_ERR(first_pool))
		return PTR_ERR(first_pool);
	second_pool = create_pool(22);
	if (IS_ERR(second_pool))
		kjob_pool_destroy(first_pool);
	return PTR_ERR_OR_ZERO(second_pool);
}
module_init(test_duplicate_init);

static void __exit test_duplicate_exit(void)
{
	kjob_pool_destroy(second_pool);
	kjob_pool_destroy(first_pool);
}
module_exit(test_duplicate_exit);

MODULE_DESCRIPTION("Two pools with one name, for kjob's tests");
MODULE_LICENSE("GPL");
