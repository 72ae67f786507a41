/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Jobs: initializing, submitting, waiting for and cancelling them.
 */
#ifndef _LINUX_KJOB_JOB_H
#define _LINUX_KJOB_JOB_H

#include <linux/atomic.h>
#include <linux/bits.h>
#include <linux/errno.h>
#include <linux/list.h>
#include <linux/lockdep.h>
#include <linux/types.h>
#include <uapi/linux/kjob.h>

struct kjob;
struct kjob_frame;
struct kjob_class;
struct kjob_cursor;
struct kjob_pool;
struct kjob_exec;

/**
 * typedef kjob_fn - a job's function
 * @job: the job
 *
 * Context: Process context; may sleep.
 * Return: The job's result: zero or more for success, or a negative errno.
 */
typedef long (*kjob_fn)(struct kjob *job);

/**
 * typedef kjob_done_fn - a job's completion callback
 * @job: the job, which the callback may free or resubmit
 * @result: its result
 *
 * Context: Any context; must not sleep.
 */
typedef void (*kjob_done_fn)(struct kjob *job, long result);

/* The bits of &kjob.state that are set outside the core. */
#define __KJOB_DETACHED BIT(2)
#define __KJOB_IS_TASK BIT(3)

/*
 * A job, embedded in its owner's object. The job also serves as the handle for waiting and
 * cancelling. Every field is private to kjob.
 */
struct kjob {
	atomic_t state;
	u16 index; /* in its ring or deque */
	u16 worker; /* the last that forked or ran it */
	kjob_fn fn;
	kjob_done_fn done;
	unsigned long where;
	union {
		long result;
		struct kjob_frame *forker; /* while a forked job is pending */
	};
	union {
		struct list_head node;
		struct { /* while a fork or an inline run executes */
			struct kjob_frame *frame;
			struct kjob_exec *exec;
		};
	};
	union {
		const struct kjob_class *class; /* of a task or a fork */
		u64 ready_ns; /* of a plain job whose latency is sampled */
	};
#ifdef CONFIG_LOCKDEP
	struct lockdep_map lockdep_map;
#endif
};

/* Private to kjob: the core's state for a task. It directly follows the task's job. */
struct kjob_extension {
	u64 ready_ns; /* if the task's latency is sampled */
	struct list_head search_node; /* this and the next: see core/deadlock.c */
	unsigned int search_id;
	u8 flags;
	u8 next_color;
};

/* Private to kjob: see core/list.h. */
struct kjob_list {
	struct list_head head;
	struct kjob_cursor *cursors;
};

/* Private to kjob: the number of threads in kjob_cancel_sync(). */
extern atomic_t __kjob_nr_cancellers;

void __kjob_restore_cancelling(struct kjob *job);

#ifdef CONFIG_DEBUG_OBJECTS
void __kjob_debug_init(struct kjob *job);
#else
static inline void __kjob_debug_init(struct kjob *job)
{
}
#endif

static inline struct kjob *__kjob_init(struct kjob *job, kjob_fn fn, kjob_done_fn done,
				       unsigned int state, const char *name,
				       struct lock_class_key *key)
{
	__kjob_debug_init(job);
	lockdep_init_map(&job->lockdep_map, name, key, 0);
	if (IS_ENABLED(CONFIG_LOCKDEP))
		/* Orders the map before @done. Pairs with the acquire in kjob_annotate_wait(). */
		smp_wmb();
	/* A callback may initialize its job while another thread cancels or waits for it. */
	atomic_set(&job->state, state);
	WRITE_ONCE(job->fn, fn);
	WRITE_ONCE(job->where, 0);
	WRITE_ONCE(job->done, done);
	WRITE_ONCE(job->result, -ENOENT);
	if (unlikely(atomic_read(&__kjob_nr_cancellers)))
		__kjob_restore_cancelling(job);
	return job;
}

/* As with INIT_WORK(), each call site that initializes jobs is one lock class. */
#define __KJOB_INIT(job, fn, done, state, name)                           \
	({                                                                \
		static struct lock_class_key __key;                       \
                                                                          \
		__kjob_init(job, fn, done, state, "(kjob)" name, &__key); \
	})

/**
 * kjob_init - initialize a job
 * @job: the job, which must not be pending
 * @fn: its function
 * @done: called once when the job completes, whatever the outcome; may be NULL
 *
 * Once accepted, the job may be freed or resubmitted by @done or, without one,
 * when kjob_wait() has returned.
 */
#define kjob_init(job, fn, done) ((void)__KJOB_INIT(job, fn, done, 0, #fn))

/**
 * kjob_init_detached - initialize a job that its own function may free
 * @job: the job, which must not be pending
 * @fn: its function, which may free or resubmit the job
 * @dropped: called instead of @fn if the job completes without starting; may be NULL
 *
 * The job is idle from the moment @fn starts, so neither kjob_cancel() nor
 * kjob_wait() affects that run. An error that @fn returns is logged.
 */
#define kjob_init_detached(job, fn, dropped) \
	((void)__KJOB_INIT(job, fn, dropped, __KJOB_DETACHED, #fn))

int kjob_set_priority(struct kjob *job, enum kjob_priority priority);
int kjob_set_exclusive(struct kjob *job);
enum kjob_outcome kjob_outcome(const struct kjob *job);
struct kjob_pool *kjob_pool_of(const struct kjob *job);

int kjob_submit(struct kjob_pool *pool, struct kjob *job);
int kjob_submit_timeout(struct kjob_pool *pool, struct kjob *job, long timeout);
int kjob_submit_policy(struct kjob_pool *pool, struct kjob *job, enum kjob_policy policy);
int kjob_try_submit(struct kjob_pool *pool, struct kjob *job);
int kjob_submit_batch(struct kjob_pool *pool, struct kjob **jobs, unsigned int n);
int kjob_submit_batch_interruptible(struct kjob_pool *pool, struct kjob **jobs, unsigned int n);

/* Slots reserved by kjob_reserve(). Every field is private to kjob. */
struct kjob_reservation {
	struct kjob_pool *pool;
	atomic_t slots;
};

int kjob_reserve(struct kjob_pool *pool, struct kjob_reservation *reservation, unsigned int n);
int kjob_submit_reserved(struct kjob_reservation *reservation, struct kjob *job);
void kjob_unreserve(struct kjob_reservation *reservation);

long kjob_wait(struct kjob *job);
long kjob_wait_timeout(struct kjob *job, long timeout);
long kjob_wait_killable(struct kjob *job);

bool kjob_cancel(struct kjob *job);
bool kjob_cancel_sync(struct kjob *job);
bool kjob_should_stop(struct kjob *job);

void kjob_name_as(const struct kjob *job);

void kjob_block_begin(void);
void kjob_block_end(void);

void kjob_defer_stop_begin(void);
void kjob_defer_stop_end(void);

#endif /* _LINUX_KJOB_JOB_H */
