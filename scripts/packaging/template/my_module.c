// SPDX-License-Identifier: GPL-2.0-only
/*
 * A template for a module that uses kjob: a pool with the lifetime of the module, and
 * requests that free themselves on completion.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kjob.h>
#include <linux/module.h>
#include <linux/slab.h>

struct my_request {
	struct kjob job;
	long number;
};

static struct kjob_pool *my_pool;

/* Runs on a worker, and may sleep. */
static long my_request_run(struct kjob *job)
{
	struct my_request *request = container_of(job, struct my_request, job);

	return request->number * request->number;
}

/* Called once for each accepted job, whatever its outcome. Must not sleep. */
static void my_request_done(struct kjob *job, long result)
{
	struct my_request *request = container_of(job, struct my_request, job);

	pr_info("request %ld ended with %ld\n", request->number, result);
	kfree(request);
}

static int my_request_submit(long number)
{
	struct my_request *request = kmalloc(sizeof(*request), GFP_KERNEL);
	int err;

	if (!request)
		return -ENOMEM;
	request->number = number;
	kjob_init(&request->job, my_request_run, my_request_done);
	err = kjob_submit(my_pool, &request->job);
	if (err)
		kfree(request); /* the caller still owns a rejected job */
	return err;
}

static int __init my_module_init(void)
{
	const struct kjob_pool_config config = {
		.name = KBUILD_MODNAME,
		.capacity = 64,
		.policy = KJOB_BLOCK,
	};
	int err;

	my_pool = kjob_pool_create(&config);
	if (IS_ERR(my_pool))
		return PTR_ERR(my_pool);
	err = my_request_submit(7);
	if (err)
		kjob_pool_destroy(my_pool);
	return err;
}
module_init(my_module_init);

static void __exit my_module_exit(void)
{
	/* Waits for every job and callback, so none outlives this module's code. */
	kjob_pool_destroy(my_pool);
}
module_exit(my_module_exit);

MODULE_DESCRIPTION("A module that uses kjob");
MODULE_LICENSE("GPL");
