// SPDX-License-Identifier: GPL-2.0-only
/*
 * Submits a batch in chunks of consecutive descriptors for one pool. A chunk's requests are
 * prepared under the file's lock, and submitted without it: its leading plain jobs as one
 * batch, and the others one at a time.
 */
#include <linux/ktime.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "admin.h"
#include "file.h"
#include "memory.h"
#include "operation.h"
#include "plan.h"
#include "pool.h"
#include "submit.h"

#define KNOWN_FLAGS (KJOB_JOB_TIMES | KJOB_JOB_DETACH)

/* The header of a descriptor is the fields between its id and its arguments. */
#define DESC_HEADER_OFFSET offsetofend(struct kjob_desc, id)
#define DESC_HEADER_WORDS 3
static_assert(DESC_HEADER_OFFSET + DESC_HEADER_WORDS * sizeof(u64) ==
	      offsetof(struct kjob_desc, args));
static_assert(KJOB_ARGS_MAX == 4);

/*
 * The maximum chunk length, and the number of descriptors between reschedule points, at
 * which the woken worker may preempt the submitter. A typical batch should fit.
 */
#define CHUNK_MAX 256

/* The state of one ioctl. It holds references to the last operation and pool that it used. */
struct submission {
	struct kjob_file *file;
	struct kjob_op_entry *op;
	struct kjob_dev_pool *pool;
	/* The current chunk: its submit time or zero, and its number of leading plain jobs. */
	u64 now;
	int nr_plain;
	struct kjob *jobs[CHUNK_MAX];
};

static __always_inline bool are_args_valid(const struct kjob_op_entry *op, const u64 *args)
{
	/* Use pointers: UBSAN checks an array index with a call, which a user access forbids. */
	const u64 *min = op->min, *max = op->max;
	bool invalid = false;

	if (!op->nr_slots)
		return !(args[0] | args[1] | args[2] | args[3]);
	for (int i = 0; i < KJOB_ARGS_MAX; i++)
		invalid |= (args[i] < min[i]) | (args[i] > max[i]);
	return !invalid;
}

static int check_desc(struct submission *sub, const struct kjob_desc *desc)
{
	if (desc->flags & ~KNOWN_FLAGS || desc->priority > KJOB_PRIO_LOW || desc->reserved)
		return -EINVAL;
	if (!sub->op || desc->op != sub->op->info.id) {
		kjob_op_put(sub->op);
		sub->op = kjob_op_get(desc->op);
	}
	if (!sub->op)
		return -EOPNOTSUPP;
	return are_args_valid(sub->op, desc->args) ? 0 : -ERANGE;
}

static int select_pool(struct submission *sub, u64 id)
{
	struct kjob_dev_pool *pool;

	if (sub->pool && sub->pool->id == id)
		return 0;
	pool = kjob_dev_pool_get(sub->file, id);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	kjob_dev_pool_put(sub->pool);
	sub->pool = pool;
	return 0;
}

/* req->call.args is already set. Makes no function call, as it runs in a user access section. */
static __always_inline void fill_request(struct kjob_request *req, struct kjob_file *file,
					 struct kjob_op_entry *op, u64 id, u32 flags, u64 now)
{
	req->op = op;
	req->flags = flags;
	req->started = false;
	req->completed = false;
	req->completion.id = id;
	req->completion.output_size = 0;
	req->completion.cpu = 0;
	req->completion.worker = KJOB_WORKER_NONE;
	req->completion.attempts = 0;
	if (flags & KJOB_JOB_TIMES) {
		req->completion.submit_ns = now;
		req->completion.start_ns = 0;
		req->completion.end_ns = 0;
	}
	kjob_file_rehash_request(file, req);
}

/*
 * Stores @err, or any further error in @desc, in req->completion.result. A malformed job is
 * still added to its plan, where it counts as a failure.
 */
static struct kjob_request *prepare_request(struct submission *sub, const struct kjob_desc *desc,
					    int err)
{
	struct kjob_request *req =
		kjob_file_get_request(sub->file, desc->plan || (!err && sub->op->op->suspends));

	if (!req)
		return NULL;
	if (desc->plan) {
		int plan_err = kjob_plan_add_request(req, desc);

		err = err ?: plan_err;
	}
	if (req->is_task)
		kjob_task_request_init(req, req->plan, false);
	if (desc->flags & KJOB_JOB_TIMES && !sub->now)
		sub->now = ktime_get_ns();

	memcpy(req->call.args, desc->args, sizeof(desc->args));
	fill_request(req, sub->file, sub->op, desc->id, desc->flags, sub->now);
	req->priority = desc->priority;
	if (!err && desc->priority)
		err = kjob_set_priority(&req->job, desc->priority);
	if (!err && req->op->needs_refs)
		err = kjob_request_get_refs(req);
	req->completion.result = err ?: select_pool(sub, desc->pool);
	if (!req->completion.result)
		req->pool = sub->pool->pool;
	return req;
}

/*
 * Fast path: prepares descriptors that have the same header as the plain descriptor
 * @previous, reading each directly into a cached request. Stops when the cache is empty.
 */
static int prepare_uniform_requests(struct submission *sub, const struct kjob_desc __user *from,
				    const struct kjob_desc *previous, struct kjob **jobs, int count)
{
	u64 expected[DESC_HEADER_WORDS], header[DESC_HEADER_WORDS], id, now = sub->now;
	struct kjob_request_cache cache = sub->file->caches[false];
	struct kjob_pool *pool = sub->pool->pool;
	struct kjob_op_entry *op = sub->op;
	struct kjob_file *file = sub->file;
	int n = 0;

	memcpy(expected, (const void *)previous + DESC_HEADER_OFFSET, sizeof(expected));
	count = min_t(int, count, cache.count);
	if (!user_read_access_begin(from, count * sizeof(*from)))
		return 0;
	for (; n < count; n++, from++) {
		const u64 __user *words = (const void __user *)from + DESC_HEADER_OFFSET;
		struct kjob_request *req = llist_entry(cache.first, typeof(*req), node);
		u64 *args = req->call.args;

		unsafe_get_user(id, &from->id, out);
		unsafe_get_user(header[0], &words[0], out);
		unsafe_get_user(header[1], &words[1], out);
		unsafe_get_user(header[2], &words[2], out);
		unsafe_get_user(args[0], &from->args[0], out);
		unsafe_get_user(args[1], &from->args[1], out);
		unsafe_get_user(args[2], &from->args[2], out);
		unsafe_get_user(args[3], &from->args[3], out);
		if ((header[0] ^ expected[0]) | (header[1] ^ expected[1]) |
			    (header[2] ^ expected[2]) ||
		    !are_args_valid(op, args))
			break;

		kjob_cache_pop(&cache);
		fill_request(req, file, op, id, previous->flags, now);
		req->pool = pool;
		jobs[n] = &req->job;
	}
out:
	user_read_access_end();
	file->caches[false] = cache;
	return n;
}

static bool is_plain(const struct kjob_request *req)
{
	return !req->completion.result && !req->is_task && !(req->flags & KJOB_JOB_DETACH);
}

/* Returns 0, -EFAULT, or -E2BIG if the bytes beyond this version's struct are not zero. */
static int read_desc(struct kjob_desc *desc, const void __user *from, size_t size)
{
	int zeroed = size > sizeof(*desc) ?
			     check_zeroed_user(from + sizeof(*desc), size - sizeof(*desc)) :
			     1;

	if (zeroed < 0 || copy_from_user(desc, from, sizeof(*desc)))
		return -EFAULT;
	return zeroed ? 0 : -E2BIG;
}

/*
 * Prepares a chunk of up to @count descriptors. Returns its length, 0 at file->limit, or an
 * error.
 */
static int prepare_chunk(struct submission *sub, const void __user *from, u32 count, size_t size)
{
	struct kjob_file *file = sub->file;
	struct kjob_request *req;
	struct kjob_desc desc;
	int err = 0, n = 0;
	u64 pool_id = 0;

	sub->now = 0;
	sub->nr_plain = 0;
	guard(mutex)(&file->lock);
	while (n < count && file->cq.expected + n < file->limit) {
		err = read_desc(&desc, from + n * size, size);
		if (err == -EFAULT || (n && desc.pool != pool_id))
			break;
		pool_id = desc.pool;
		req = prepare_request(sub, &desc, err ?: check_desc(sub, &desc));
		if (!req) {
			err = -ENOMEM;
			break;
		}
		sub->jobs[n++] = &req->job;
		if (!is_plain(req))
			continue;
		/* Let further plain jobs lead the next chunk. */
		if (sub->nr_plain < n - 1)
			break;
		if (n < count && size == sizeof(desc) && !desc.priority && !sub->op->needs_refs)
			n += prepare_uniform_requests(sub, from + n * size, &desc, sub->jobs + n,
						      min(count, file->limit - file->cq.expected) -
							      n);
		sub->nr_plain = n;
	}
	kjob_cq_add_expected(&file->cq, n);
	return n ?: err;
}

/* Undoes prepare_chunk() for the jobs that a signal kept from being submitted. */
static void withdraw_requests(struct submission *sub, int from, int count)
{
	guard(mutex)(&sub->file->lock);
	for (int i = from; i < count; i++) {
		struct kjob_request *req = job_to_request(sub->jobs[i]);

		kjob_request_put_refs(req);
		if (req->plan)
			req->plan->nr_added--;
		req->completed = true;
		kjob_file_recycle(sub->file, req);
	}
	kjob_file_retire(sub->file, 0, count - from);
}

/* Submits one or more jobs from @index. Returns as kjob_submit_batch_interruptible(). */
static int submit_requests(struct submission *sub, int index)
{
	struct kjob_request *req = job_to_request(sub->jobs[index]);

	/* prepare_uniform_requests() leaves req->completion.result stale, so test @index first. */
	if (index < sub->nr_plain || is_plain(req))
		return kjob_submit_batch_interruptible(req->pool, sub->jobs + index,
						       max(sub->nr_plain - index, 1));
	if (req->completion.result)
		return req->completion.result;
	if (!(req->flags & KJOB_JOB_DETACH))
		return kjob_task_request_submit(req);
	if (!kjob_dev_pool_is_named(sub->pool))
		return -EINVAL;
	return kjob_is_admin() ? kjob_request_detach(req) : -EPERM;
}

/* Returns how many of the chunk's requests were consumed before a signal arrived. */
static int submit_chunk(struct submission *sub, int count)
{
	int done = 0;

	while (done < count) {
		int ret = submit_requests(sub, done);

		if (ret > 0) {
			done += ret;
			if (likely(done >= sub->nr_plain))
				continue;
			/* The next job was rejected. Resubmitting it would count two rejections. */
			if (READ_ONCE(sub->pool->shut_down))
				ret = -ESHUTDOWN;
			else
				ret = signal_pending(current) ? -EINTR : -EAGAIN;
		}
		if (ret == -EINTR)
			break;
		kjob_request_post(job_to_request(sub->jobs[done++]), KJOB_REJECTED, ret);
	}
	return done;
}

static int submit_chunks(struct submission *sub, struct kjob_batch *batch)
{
	const void __user *from = u64_to_user_ptr(batch->jobs);

	for (;;) {
		u32 max_count = CHUNK_MAX - batch->submitted % CHUNK_MAX;
		int count = prepare_chunk(sub, from,
					  min(batch->nr_jobs - batch->submitted, max_count),
					  batch->job_size);
		int done;

		if (count <= 0)
			return count;
		done = submit_chunk(sub, count);
		batch->submitted += done;
		if (unlikely(done < count)) {
			withdraw_requests(sub, done, count);
			return -EINTR;
		}
		if (batch->submitted == batch->nr_jobs)
			return 0;
		from += count * batch->job_size;
		if (count == max_count) {
			if (signal_pending(current))
				return -EINTR;
			cond_resched();
		}
	}
}

/* Consumes at least one descriptor unless @file is at its limit. Updates batch->submitted. */
int kjob_file_submit(struct kjob_file *file, struct kjob_batch *batch)
{
	struct submission *sub = xchg(&file->submission, NULL) ?:
					 kmalloc(sizeof(*sub), KJOB_GFP_CLIENT);
	int err;

	if (!sub)
		return -ENOMEM;

	sub->file = file;
	sub->op = NULL;
	sub->pool = NULL;
	err = submit_chunks(sub, batch);
	kjob_dev_pool_put(sub->pool);
	kjob_op_put(sub->op);
	kfree(xchg(&file->submission, sub));
	return err;
}
