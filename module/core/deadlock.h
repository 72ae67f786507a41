/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The state of a wait, and the search for jobs that a waiter may run. See deadlock.c.
 */
#ifndef KJOB_CORE_DEADLOCK_H
#define KJOB_CORE_DEADLOCK_H

#include "worker.h"

struct kjob_search;

/* What a waiter may do with a queued job that it needs, from least to most preferred. */
enum kjob_help_level {
	KJOB_HELP_NONE,
	KJOB_HELP_ABORT, /* complete it with -EDEADLK */
	KJOB_HELP_FOREIGN, /* run it, though the waiter is not a worker of its pool */
	KJOB_HELP_LOCAL, /* run it, as a worker of its pool */
};

/*
 * One wait, on its thread's stack. The caller of kjob_wait_until() sets the first
 * group of fields and zeroes the rest. M: kjob_waits_mutex. S: kjob_search_lock.
 */
struct kjob_wait {
	/* Called with the task state set. The thread that makes it true then wakes the waiter. */
	bool (*is_done)(struct kjob_wait *wait);
	/* Reports what the wait needs, by calling kjob_search_*(). Any thread; may sleep. */
	void (*search)(struct kjob_search *search);
	struct kjob *suspended; /* the inline run that is itself waiting, if any */
	bool awaits_tasks; /* a job that becomes ready later may be needed */
	bool is_retry; /* the wait may run jobs even though it has a timeout */

	bool can_run; /* see kjob_can_run_inline() */
	int kicked; /* another waiter has asked it to search */
	bool registered; /* M: on kjob_waits */
	bool starved; /* M: registered by a worker of a saturated pool with ready jobs */
	enum kjob_help_level min_level; /* M: of the jobs that it claims from @tasks */
	struct kjob_pool *help_pool; /* M: the one pool to which a lower level applies */
	unsigned int detection_id; /* M: the last detection that reached it */
	unsigned int search_id; /* M and S: of the tasks that it has seen, or 0 */
	struct kjob *expanding; /* S: the task to which @next_edge applies */
	unsigned int next_edge; /* S */
	ktime_t next_search; /* M: until then, it only visits @tasks */
	struct kjob_exec *exec; /* the thread's innermost exec */
	struct kjob_pool *worker_pool; /* the pool of which the thread is a worker, or NULL */
	struct hlist_node node; /* M */
	struct kjob_wait *next_reached; /* M */
	struct list_head tasks; /* S: to visit, once @search_id is set */
	struct hlist_node search_node; /* S: on kjob_searching_waits, likewise */
};

/* One pass over what @wait needs. It may claim a job, and may be part of a detection. */
struct kjob_search {
	struct kjob_wait *wait;
	struct kjob_detection *detection;
	struct kjob_pool *stalled_pool; /* the last pool that was found to be stalled */
	struct kjob *claimed;
	enum kjob_help_level level; /* of @claimed, or the highest that was found */
	bool may_claim; /* the calling thread is that of @wait */
	bool is_blocked; /* it needs something that only another waiter can do */
	bool can_progress; /* it needs something that will happen without help */
};

extern raw_spinlock_t kjob_search_lock;
struct kjob *kjob_claim_needed_job(struct kjob_wait *wait, bool starved,
				   enum kjob_help_level *level);
void kjob_unregister_wait(struct kjob_wait *wait);
void kjob_search_job(struct kjob_search *search, struct kjob *job, const struct kjob_class *class);
void kjob_search_executors(struct kjob_search *search, const void *target);
void kjob_search_pool(struct kjob_search *search, struct kjob_pool *pool, bool is_flush);
void kjob_search_push(struct kjob_search *search, struct kjob *job);
void kjob_search_revisit(struct kjob *job);
void kjob_search_remove(struct kjob *job);

/* Whether a search has seen the task @job, whose owner then calls kjob_search_revisit(). */
static inline bool kjob_is_needed(struct kjob *job)
{
	return READ_ONCE(kjob_get_extension(job)->search_id);
}

/* Make a task that has just been accepted part of the search @search_id, or of none if 0. */
static inline void kjob_set_search_id(struct kjob *job, unsigned int search_id)
{
	WRITE_ONCE(kjob_get_extension(job)->search_id, search_id);
}

#endif /* KJOB_CORE_DEADLOCK_H */
