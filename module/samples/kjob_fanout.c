// SPDX-License-Identifier: GPL-2.0-only
/*
 * A request that fans out to slow and faulty servers, within a deadline. No
 * call holds a thread while it waits for its reply.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kjob.h>
#include <linux/module.h>
#include <linux/slab.h>

#define NR_IMAGES 40
#define MAX_CONNECTIONS 10
#define HUNG_LATENCY_MS (3600 * MSEC_PER_SEC)
#define NEAR_REPLY 7

/* A call to a simulated server, which fails @failures times and then returns @reply. */
struct call {
	struct kjob_task task;
	unsigned int latency_ms;
	unsigned int failures;
	long reply;
};

struct request {
	struct kjob_scope scope;
	struct call near, far, orders, ads, cached_ads, images[NR_IMAGES];
	struct kjob_input ads_input;
	struct kjob_semaphore connections;
	atomic_t downloads;
	long user;
};

static long receive_reply(struct kjob *job)
{
	struct call *call = container_of(job, struct call, task.job);

	return kjob_task_attempts(&call->task) <= call->failures ? -EIO : call->reply;
}

static long send_call(struct kjob *job)
{
	struct call *call = container_of(job, struct call, task.job);

	return kjob_resume_in(&call->task, ms_to_ktime(call->latency_ms), receive_reply);
}

static long finish_download(struct kjob *job)
{
	struct request *request = kjob_context(job);

	atomic_dec(&request->downloads);
	return 0;
}

static long start_download(struct kjob *job)
{
	struct request *request = kjob_context(job);

	if (atomic_inc_return(&request->downloads) > MAX_CONNECTIONS)
		return -EMFILE;
	return kjob_resume_in(to_kjob_task(job), ms_to_ktime(5), finish_download);
}

static void fetch_images(struct kjob_pool *pool, struct request *request)
{
	kjob_semaphore_init(&request->connections, MAX_CONNECTIONS);
	for (int i = 0; i < NR_IMAGES; i++) {
		struct kjob_task *image = &request->images[i].task;

		kjob_task_init(image, start_download, NULL);
		kjob_task_limit(image, &request->connections);
		kjob_scope_submit(&request->scope, pool, image);
	}
}

static void fetch_orders(struct kjob_pool *pool, struct request *request)
{
	kjob_task_init(&request->orders.task, send_call, NULL);
	kjob_task_retry(&request->orders.task, 2, ms_to_ktime(1));
	kjob_scope_submit(&request->scope, pool, &request->orders.task);
}

/* Submit the fallback first, so that the scope ignores a failure of the primary call. */
static void fetch_ads(struct kjob_pool *pool, struct request *request)
{
	kjob_task_init(&request->ads.task, send_call, NULL);
	kjob_task_init(&request->cached_ads.task, send_call, NULL);
	request->ads_input.task = &request->ads.task;
	kjob_task_after(&request->cached_ads.task, KJOB_ON_FAILURE, &request->ads_input, 1);
	kjob_scope_submit(&request->scope, pool, &request->cached_ads.task);
	kjob_scope_submit(&request->scope, pool, &request->ads.task);
}

static long race_replicas(struct kjob_pool *pool, struct request *request)
{
	const struct kjob_scope_config config = { .rule = KJOB_SCOPE_FIRST_SUCCESS,
						  .parent = &request->scope };
	struct kjob_scope race;

	kjob_scope_open(&race, &config);
	kjob_task_init(&request->near.task, send_call, NULL);
	kjob_task_init(&request->far.task, send_call, NULL);
	kjob_scope_submit(&race, pool, &request->near.task);
	kjob_scope_submit(&race, pool, &request->far.task);
	return kjob_scope_join(&race);
}

/* A rejected submit fails the scope, so kjob_scope_join() reports every error. */
static long serve_request(struct kjob_pool *pool, struct request *request, ktime_t timeout)
{
	const struct kjob_scope_config config = { .timeout = timeout, .context = request };

	kjob_scope_open(&request->scope, &config);
	fetch_images(pool, request);
	fetch_orders(pool, request);
	fetch_ads(pool, request);
	request->user = race_replicas(pool, request);
	if (request->user < 0)
		kjob_scope_cancel(&request->scope);
	return kjob_scope_join(&request->scope);
}

static bool check_fault_handling(struct kjob_pool *pool, struct request *request)
{
	long result;

	request->near = (struct call){ .latency_ms = 2, .reply = NEAR_REPLY };
	request->far.latency_ms = HUNG_LATENCY_MS;
	request->orders.failures = 2;
	request->ads.failures = 1;
	result = serve_request(pool, request, ms_to_ktime(30 * MSEC_PER_SEC));
	pr_info("with faulty servers: %ld\n", result);
	return !result && request->user == NEAR_REPLY &&
	       kjob_task_attempts(&request->orders.task) == 3 &&
	       kjob_outcome(&request->cached_ads.task.job) == KJOB_SUCCEEDED;
}

static bool check_deadline(struct kjob_pool *pool, struct request *request)
{
	long result;

	request->orders.latency_ms = HUNG_LATENCY_MS;
	result = serve_request(pool, request, ms_to_ktime(50));
	pr_info("with a server that hangs: %ld\n", result);
	return result == -ETIME &&
	       kjob_semaphore_available(&request->connections) == MAX_CONNECTIONS;
}

static int __init fanout_init(void)
{
	const struct kjob_pool_config config = { .name = "fanout" };
	struct kjob_pool *pool __free(kjob_pool_destroy) = kjob_pool_create(&config);
	struct request *requests __free(kfree) = kcalloc(2, sizeof(*requests), GFP_KERNEL);

	if (IS_ERR(pool))
		return PTR_ERR(pool);
	if (!requests)
		return -ENOMEM;
	return check_fault_handling(pool, &requests[0]) && check_deadline(pool, &requests[1]) ?
		       0 :
		       -EIO;
}
module_init(fanout_init);

static void __exit fanout_exit(void)
{
}
module_exit(fanout_exit);

MODULE_DESCRIPTION("kjob sample: a request that fans out");
MODULE_LICENSE("GPL");
