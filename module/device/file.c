// SPDX-License-Identifier: GPL-2.0-only
/*
 * An open file: request allocation, the limit of uncollected jobs, cancellation, the last
 * close, and collecting completions.
 */
#include <linux/log2.h>
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "dependency.h"
#include "device.h"
#include "file.h"
#include "memory.h"
#include "plan.h"
#include "pool.h"

#define REQUESTS_PER_BUCKET 4
#define REQUEST_CACHE_MAX KJOB_UNCOLLECTED_DEFAULT
#define CLOSE_TIMEOUT HZ

/* Completions written between two calls of cond_resched(). */
#define COLLECT_BATCH 1024

#define FIELD(name) offsetof(struct kjob_completion, name)

static void free_table(struct kjob_file *file, struct hlist_head *table)
{
	if (table != &file->initial_bucket)
		kvfree(table);
}

/* If the allocation fails, the old table stays and lookups are only slower. */
static void grow_table(struct kjob_file *file)
{
	unsigned int bits = order_base_2(DIV_ROUND_UP(file->nr_requests, REQUESTS_PER_BUCKET));
	unsigned int old_bits = file->by_id_bits;
	struct hlist_head *old = file->by_id, *table, *bucket;
	struct kjob_request *req;
	struct hlist_node *next;

	if (bits <= old_bits)
		return;
	table = kvcalloc(BIT(bits), sizeof(*table), KJOB_GFP_CLIENT);
	if (!table)
		return;
	file->by_id = table;
	file->by_id_bits = bits;
	for (bucket = old; bucket < old + BIT(old_bits); bucket++) {
		hlist_for_each_entry_safe(req, next, bucket, by_id) {
			kjob_file_rehash_request(file, req);
			cond_resched();
		}
		cond_resched();
	}
	free_table(file, old);
}

/* Returns a cached or new request, or NULL. The caller holds the file's lock. */
struct kjob_request *kjob_file_get_request(struct kjob_file *file, bool is_task)
{
	struct kjob_request *req;

	if (file->caches[is_task].count)
		return kjob_cache_pop(&file->caches[is_task]);
	req = kjob_request_alloc(is_task, file->nr_requests - file->caches[!is_task].count);
	if (req) {
		file->nr_requests++;
		req->file = file;
		hlist_add_head(&req->by_id, file->by_id);
	}
	return req;
}

int kjob_ioctl_set_limit(struct kjob_file *file, void *arg)
{
	const struct kjob_limit *limit = arg;

	if (!limit->uncollected || limit->uncollected > KJOB_UNCOLLECTED_MAX)
		return -EINVAL;
	guard(mutex)(&file->lock);
	WRITE_ONCE(file->limit, limit->uncollected);
	return 0;
}

/* Caches the requests on file->deferred, then shrinks each cache to @max_cached requests. */
static void free_requests(struct kjob_file *file, unsigned int max_cached)
{
	struct kjob_request *req, *next;

	llist_for_each_entry_safe(req, next, __llist_del_all(&file->deferred), node) {
		kjob_request_put_file(req);
		if (req->plan)
			kjob_plan_remove_request(req);
		if (!req->is_task)
			kjob_plain_request_reset(req);
		kjob_cache_push(&file->caches[req->is_task], req);
		cond_resched();
	}
	for (int i = 0; i < ARRAY_SIZE(file->caches); i++) {
		while (unlikely(file->caches[i].count > max_cached)) {
			req = kjob_cache_pop(&file->caches[i]);
			file->nr_requests--;
			hlist_del(&req->by_id);
			kjob_request_free(req);
			cond_resched();
		}
	}
}

/* Calls kjob_cq_retire() and finishes kjob_file_recycle(). The caller holds the file's lock. */
void kjob_file_retire(struct kjob_file *file, int collected, int withdrawn)
{
	kjob_cq_retire(&file->cq, collected, withdrawn);
	free_requests(file, REQUEST_CACHE_MAX);
}

/* Cancels the requests in @bucket that match *@id, or all of them if @id is NULL. */
static int cancel_bucket(struct hlist_head *bucket, const u64 *id, bool stop_running)
{
	struct kjob_request *req;
	int nr_pending = 0;

	hlist_for_each_entry(req, bucket, by_id) {
		if (!id || req->completion.id == *id)
			nr_pending += kjob_request_cancel(req, stop_running);
		cond_resched();
	}
	cond_resched();
	return nr_pending;
}

/* Cancels unstarted jobs first. Otherwise the worker of a stopped job would start them. */
static int cancel_jobs(struct kjob_file *file, const u64 *id)
{
	struct hlist_head *first, *end, *bucket;
	int nr_pending = 0;

	guard(mutex)(&file->lock);
	if (!file->cq.expected)
		return 0;
	if (id)
		grow_table(file);
	first = id ? kjob_file_get_bucket(file, *id) : file->by_id;
	end = first + (id ? 1 : BIT(file->by_id_bits));
	for (bucket = first; bucket < end; bucket++)
		nr_pending += cancel_bucket(bucket, id, false);
	for (bucket = first; bucket < end; bucket++)
		cancel_bucket(bucket, id, true);
	return nr_pending;
}

int kjob_ioctl_cancel(struct kjob_file *file, void *arg)
{
	const struct kjob_cancellation *cancel = arg;

	if (cancel->flags == KJOB_CANCEL_ALL && !cancel->id)
		return cancel_jobs(file, NULL);
	if (cancel->flags == KJOB_CANCEL_SCOPE)
		return kjob_dev_scope_cancel(file, cancel->id);
	if (cancel->flags)
		return -EINVAL;
	return cancel_jobs(file, &cancel->id) ?: -ENOENT;
}

/* Every job has completed, so each request is in the completion queue or the cache. */
static void free_file(struct kjob_file *file)
{
	struct llist_node *node;

	mutex_lock(&file->lock);
	while ((node = kjob_cq_fetch(&file->cq))) {
		file->cq.oldest = node->next;
		kjob_file_recycle(file, llist_entry(node, struct kjob_request, node));
		cond_resched();
	}
	free_requests(file, 0);
	kjob_objects_release(&file->objects);
	mutex_unlock(&file->lock);

	cancel_work_sync(&file->graph_work);
	free_table(file, file->by_id);
	kfree(file->submission);
	mutex_destroy(&file->lock);
	kfree_rcu(file, rcu);
}

struct kjob_file *kjob_file_open(void)
{
	static atomic64_t last_id;
	struct kjob_file *file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);

	if (!file)
		return NULL;
	kjob_cq_init(&file->cq);
	mutex_init(&file->lock);
	raw_spin_lock_init(&file->graph_lock);
	INIT_LIST_HEAD(&file->changed_edges);
	INIT_LIST_HEAD(&file->decided_races);
	INIT_WORK(&file->graph_work, kjob_deps_run_work);
	file->id = atomic64_inc_return(&last_id);
	file->limit = KJOB_UNCOLLECTED_DEFAULT;
	file->by_id = &file->initial_bucket;
	return file;
}

static bool are_jobs_completed(struct kjob_file *file)
{
	return kjob_cq_arm_wakeup(&file->cq, INT_MAX);
}

static int wake_orphan(struct wait_queue_entry *wait, unsigned int mode, int flags, void *key)
{
	queue_work(kjob_device_wq, &container_of(wait, struct kjob_file, orphan_wait)->orphan_work);
	return 1;
}

static void reap_orphan(struct work_struct *work)
{
	struct kjob_file *file = container_of(work, struct kjob_file, orphan_work);

	if (!are_jobs_completed(file))
		return;
	remove_wait_queue(&file->cq.waiters, &file->orphan_wait);
	cancel_work(work);
	free_file(file);
	module_put(THIS_MODULE);
}

/* Keeps @file and the module alive until the last job completes, without blocking a thread. */
static void orphan_file(struct kjob_file *file)
{
	__module_get(THIS_MODULE);
	INIT_WORK(&file->orphan_work, reap_orphan);
	init_waitqueue_func_entry(&file->orphan_wait, wake_orphan);
	/* Once on the wait queue, reap_orphan() may run. The lock keeps it from freeing @file. */
	guard(spinlock_irq)(&file->cq.waiters.lock);
	__add_wait_queue(&file->cq.waiters, &file->orphan_wait);
	queue_work(kjob_device_wq, &file->orphan_work);
}

void kjob_file_close(struct kjob_file *file)
{
	long timeout;

	cancel_jobs(file, NULL);
	timeout = kjob_dev_pools_close(file, CLOSE_TIMEOUT);
	if (wait_event_timeout(file->cq.waiters, are_jobs_completed(file), timeout))
		free_file(file);
	else
		orphan_file(file);
}

/* Writes the valid fields, and zeroes the part of a larger @size that this version lacks. */
static __always_inline bool put_completion(void __user *to, const struct kjob_request *req,
					   size_t size)
{
	const void *from = &req->completion;

	unsafe_copy_to_user(to, from, FIELD(output), fault);
	if (req->completion.output_size)
		unsafe_copy_to_user(to + FIELD(output), from + FIELD(output), KJOB_OUTPUT_MAX,
				    fault);
	if (req->flags & KJOB_JOB_TIMES)
		unsafe_copy_to_user(to + FIELD(submit_ns), from + FIELD(submit_ns),
				    FIELD(runs) - FIELD(submit_ns), fault);
	if (req->is_task)
		unsafe_copy_to_user(to + FIELD(runs), from + FIELD(runs),
				    sizeof(req->completion) - FIELD(runs), fault);
	for (size_t offset = sizeof(req->completion); unlikely(offset < size);
	     offset += sizeof(u64))
		unsafe_put_user(0, (u64 __user *)(to + offset), fault);
	return true;
fault:
	return false;
}

/*
 * Copies up to @max fetched completions directly from their requests to @buffer, and
 * recycles the requests. Returns how many it copied.
 */
static int write_completions(struct kjob_file *file, void __user *buffer, int max, size_t size)
{
	struct llist_node *node = file->cq.oldest;
	int count = 0;

	if (!user_write_access_begin(buffer, max * size))
		return 0;
	for (; node && count < max; count++, buffer += size) {
		struct kjob_request *req = llist_entry(node, struct kjob_request, node);

		if (unlikely(!put_completion(buffer, req, size)))
			break;
		node = node->next;
		kjob_file_recycle(file, req);
	}
	user_write_access_end();
	file->cq.oldest = node;
	return count;
}

/*
 * Returns how many completions it wrote, or an error if none. A request leaves the
 * completion queue only after its copy has succeeded, so neither a signal nor a bad pointer
 * loses a completion.
 */
int kjob_file_collect(struct kjob_file *file, const struct kjob_batch *batch)
{
	int max = min_t(u32, batch->max_completions, KJOB_UNCOLLECTED_MAX);
	void __user *buffer = u64_to_user_ptr(batch->completions);
	size_t size = batch->completion_size;
	int err, count = 0;

	err = kjob_cq_wait(&file->cq, min_t(u32, batch->min_completions, max), batch->timeout_ns);
	if (err)
		return err;

	/* A multishot poll of io_uring does not call the poll method after each wakeup. */
	if (waitqueue_active(&file->cq.pollers))
		kjob_cq_arm_poll(&file->cq);

	guard(mutex)(&file->lock);
	while (count < max && kjob_cq_fetch(&file->cq)) {
		int written;

		if (count)
			cond_resched();
		written = write_completions(file, buffer + count * size,
					    min(max - count, COLLECT_BATCH), size);
		if (!written) {
			err = -EFAULT;
			break;
		}
		count += written;
	}
	if (!count)
		return err;
	kjob_file_retire(file, count, 0);
	return count;
}
