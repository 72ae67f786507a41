// SPDX-License-Identifier: GPL-2.0-only
/*
 * The minimal example: create a pool, run a job and wait for its result.
 */
#include <linux/kjob.h>
#include <linux/module.h>

static long compute_answer(struct kjob *job)
{
	return 42;
}

static long run_one_job(void)
{
	const struct kjob_pool_config config = { .name = "hello" };
	struct kjob_pool *pool __free(kjob_pool_destroy) = kjob_pool_create(&config);
	struct kjob job;

	if (IS_ERR(pool))
		return PTR_ERR(pool);
	kjob_init(&job, compute_answer, NULL);
	return kjob_submit(pool, &job) ?: kjob_wait(&job);
}

static int __init hello_init(void)
{
	long result = run_one_job();

	pr_info(KBUILD_MODNAME ": the answer is %ld\n", result);
	return result == 42 ? 0 : -EIO;
}
module_init(hello_init);

static void __exit hello_exit(void)
{
}
module_exit(hello_exit);

MODULE_DESCRIPTION("kjob sample: one job");
MODULE_LICENSE("GPL");
