/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An open file of the device: its requests, its objects and its completion queue.
 */
#ifndef KJOB_DEVICE_FILE_H
#define KJOB_DEVICE_FILE_H

#include <linux/hash.h>
#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "cq.h"
#include "object.h"
#include "request.h"

struct submission;

/* Collected requests of one size, for reuse. */
struct kjob_request_cache {
	struct llist_node *first;
	unsigned int count;
};

/* L: protected by @lock, which is never held while waiting for a slot or a job. */
struct kjob_file {
	/* L for the consumer side. cq.expected is the number of uncollected requests. */
	struct kjob_cq cq;
	/* Protects the fields marked L. */
	struct mutex lock;
	/* Never reused, so a private pool can refer to its file after the file is freed. */
	u64 id;
	unsigned int limit; /* L: maximum number of uncollected requests */
	unsigned int nr_requests; /* L: including cached requests */
	struct hlist_head *by_id; /* L: hash table of all requests, cached ones too */
	unsigned int by_id_bits; /* L: zero until a cancel by id grows the table */
	struct hlist_head initial_bucket; /* L: the table while @by_id_bits is zero */
	struct kjob_request_cache caches[2]; /* L: indexed by &kjob_request.is_task */
	struct llist_head deferred; /* L: collected requests to reset and cache */
	struct submission *submission; /* cached buffer, taken with xchg() */
	struct kjob_objects objects; /* L */

	/* Protects the next three fields, and those that plan.h marks G. */
	raw_spinlock_t graph_lock;
	u64 completion_seq; /* orders the results of plans */
	struct list_head changed_edges; /* see dependency.c */
	struct list_head decided_races; /* whose inputs @graph_work has yet to cancel */
	struct work_struct graph_work;

	/* After the last close, these free a file whose jobs outlasted CLOSE_TIMEOUT. */
	struct wait_queue_entry orphan_wait;
	struct work_struct orphan_work;
	struct rcu_head rcu;
};

static inline struct hlist_head *kjob_file_get_bucket(struct kjob_file *file, u64 id)
{
	return &file->by_id[file->by_id_bits ? hash_64(id, file->by_id_bits) : 0];
}

/* Moves @req to the bucket of its new id. Does nothing until a cancel by id grows the table. */
static __always_inline void kjob_file_rehash_request(struct kjob_file *file,
						     struct kjob_request *req)
{
	if (unlikely(file->by_id_bits)) {
		__hlist_del(&req->by_id);
		hlist_add_head(&req->by_id, kjob_file_get_bucket(file, req->completion.id));
	}
}

/* @req must have @completed set, no plan, and an idle job of normal priority. */
static __always_inline void kjob_cache_push(struct kjob_request_cache *cache,
					    struct kjob_request *req)
{
	req->cancelled = false;
	req->node.next = cache->first;
	cache->first = &req->node;
	cache->count++;
}

/* @cache must not be empty. */
static __always_inline struct kjob_request *kjob_cache_pop(struct kjob_request_cache *cache)
{
	struct kjob_request *req = llist_entry(cache->first, struct kjob_request, node);

	cache->first = req->node.next;
	cache->count--;
	return req;
}

/*
 * Caches a request that has @completed set, or defers that to the next kjob_file_retire().
 * Makes no function call, so it is allowed in a user access section. The caller holds the
 * file's lock.
 */
static __always_inline void kjob_file_recycle(struct kjob_file *file, struct kjob_request *req)
{
	if (unlikely(req->is_task | req->priority | req->has_file_ref)) {
		req->node.next = file->deferred.first;
		file->deferred.first = &req->node;
	} else {
		kjob_cache_push(&file->caches[false], req);
	}
}

struct kjob_file *kjob_file_open(void);
struct kjob_request *kjob_file_get_request(struct kjob_file *file, bool is_task);
void kjob_file_close(struct kjob_file *file);
void kjob_file_retire(struct kjob_file *file, int collected, int withdrawn);
int kjob_ioctl_set_limit(struct kjob_file *file, void *arg);
int kjob_ioctl_cancel(struct kjob_file *file, void *arg);
int kjob_file_collect(struct kjob_file *file, const struct kjob_batch *batch);

#endif /* KJOB_DEVICE_FILE_H */
