// SPDX-License-Identifier: GPL-2.0-only
/*
 * A pool named "deadlock" whose two jobs wait for each other until the module is unloaded. The
 * tests use it to check how kjobctl shows another module's pool.
 */
#include <linux/kjob.h>
#include <linux/module.h>
#include <linux/sched.h>

static struct kjob_pool *pool;
static struct kjob jobs[2];

/* Waits with a timeout, since a stop request does not interrupt a wait. */
static long wait_for_job(struct kjob *job, struct kjob *other)
{
	while (!kjob_should_stop(job)) {
		kjob_wait_timeout(other, HZ);
		cond_resched();
	}
	return 0;
}

static long run_job_a(struct kjob *job)
{
	return wait_for_job(job, &jobs[1]);
}

static long run_job_b(struct kjob *job)
{
	return wait_for_job(job, &jobs[0]);
}

static void destroy_pool(void)
{
	kjob_pool_shutdown_now(pool);
	kjob_pool_destroy(pool);
}

static int __init test_cycle_init(void)
{
	/* At max_workers, a worker would run the other job instead of waiting for it. */
	const struct kjob_pool_config config = {
		.name = "deadlock",
		.core_workers = 2,
		.max_workers = 3,
	};
	int err;

	pool = kjob_pool_create(&config);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	kjob_init(&jobs[0], run_job_a, NULL);
	kjob_init(&jobs[1], run_job_b, NULL);
	err = kjob_submit(pool, &jobs[0]) ?: kjob_submit(pool, &jobs[1]);
	if (err)
		destroy_pool();
	return err;
}
module_init(test_cycle_init);

static void __exit test_cycle_exit(void)
{
	destroy_pool();
}
module_exit(test_cycle_exit);

MODULE_DESCRIPTION("Two jobs that wait for each other, for kjob's tests");
MODULE_LICENSE("GPL");
