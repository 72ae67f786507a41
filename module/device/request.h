/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A request represents one descriptor, from its submit until its completion is collected.
 * It embeds a task if it has a plan or its operation suspends, and otherwise a plain job.
 */
#ifndef KJOB_DEVICE_REQUEST_H
#define KJOB_DEVICE_REQUEST_H

#include <linux/kjob.h>
#include <linux/llist.h>

struct kjob_dev_plan;
struct kjob_file;
struct kjob_op_entry;

/* The three slots of a file argument in &kjob_call.args. */
enum {
	RANGE_FD,
	RANGE_OFFSET,
	RANGE_LENGTH
};

/* References to the submitter's resources. Without a file argument, only @memcg is set. */
struct kjob_submitter_refs {
	struct mem_cgroup *memcg;
	struct file *file;
	const struct cred *cred;
	struct cgroup_subsys_state *blkcg_css;
};

/*
 * The submitter owns a request until the pool accepts it, then the job until it is posted,
 * then the file. The file's lock always protects @by_id.
 */
struct kjob_request {
	struct kjob_call call;
	struct kjob_file *file;
	struct kjob_op_entry *op;
	struct kjob_pool *pool;
	/* May be NULL. A task request holds a reference, and is on plan->members. */
	struct kjob_dev_plan *plan;
	struct hlist_node by_id;
	/* On the file's completion queue, request cache or deferred list. */
	struct llist_node node;
	u8 flags;
	u8 priority;
	bool is_task;
	/* Holds a reference to @refs.file, until the request is collected. */
	bool has_file_ref;
	/* Holds references to @op and the rest of @refs, until the request completes. */
	bool has_refs;
	/* kjob_request_cancel() accesses these three concurrently with the job. */
	bool cancelled;
	bool started;
	bool completed;
	struct kjob_completion completion;
	struct kjob_submitter_refs refs;

	/* Without @is_task, the allocation ends after @job. */
	union {
		struct kjob job;
		struct kjob_task task;
		struct kjob_periodic periodic;
	} ____cacheline_aligned;
	struct hlist_node member;
	struct kjob_input plan_input;
	/* The function that the operation passed to kjob_call_resume_in(). */
	long (*next)(struct kjob_call *call);
	/* One count for the submitter and one for the job. The last put posts the request. */
	atomic_t completion_refs;
};

static inline struct kjob_request *call_to_request(struct kjob_call *call)
{
	return container_of(call, struct kjob_request, call);
}

#define job_to_request(pointer) container_of(pointer, struct kjob_request, job)

int kjob_requests_init(void);
void kjob_requests_exit(void);
struct kjob_request *kjob_request_alloc(bool is_task, unsigned int nr_in_use);
void kjob_plain_request_reset(struct kjob_request *req);
void kjob_request_free(struct kjob_request *req);

void kjob_request_post(struct kjob_request *req, enum kjob_outcome outcome, long result);
bool kjob_request_cancel(struct kjob_request *req, bool stop_running);
int kjob_request_detach(struct kjob_request *req);

int kjob_request_get_refs(struct kjob_request *req);
void kjob_request_put_refs(struct kjob_request *req);
void kjob_request_put_file(struct kjob_request *req);

void kjob_task_request_init(struct kjob_request *req, const struct kjob_dev_plan *plan,
			    bool detached);
int kjob_task_request_submit(struct kjob_request *req);

#endif /* KJOB_DEVICE_REQUEST_H */
