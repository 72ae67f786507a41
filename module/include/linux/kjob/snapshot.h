/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Snapshots: a copy of the pools' state and of the wait-for graph. Pools keep running while a
 * snapshot is taken, so it is not atomic.
 */
#ifndef _LINUX_KJOB_SNAPSHOT_H
#define _LINUX_KJOB_SNAPSHOT_H

#include <linux/kjob/pool.h>
#include <linux/list.h>
#include <linux/sched.h>

/* The maximum number of waiting jobs per pool, and of scopes, in a snapshot. */
#define KJOB_SNAPSHOT_WAITING 1024
#define KJOB_SNAPSHOT_SCOPES 4096

#define KJOB_ENTRY_TARGETS 8
#define KJOB_ENTRY_FRAMES 16

/**
 * enum kjob_entry_kind - what a &struct kjob_entry describes
 * @KJOB_ENTRY_WORKER: a worker, and its job if it has one
 * @KJOB_ENTRY_INLINE: a job that its submitter or a waiter is running
 * @KJOB_ENTRY_WAITING: a task that has no thread
 * @KJOB_ENTRY_SCOPE: a scope with a listed job as a member or descendant
 */
enum kjob_entry_kind {
	KJOB_ENTRY_WORKER,
	KJOB_ENTRY_INLINE,
	KJOB_ENTRY_WAITING,
	KJOB_ENTRY_SCOPE,
};

/**
 * enum kjob_thread_state - what a thread is doing
 * @KJOB_THREAD_IDLE: it has no job
 * @KJOB_THREAD_RUNNING: it is in a job, and runnable
 * @KJOB_THREAD_BLOCKED: it sleeps in a job, or has called kjob_block_begin()
 */
enum kjob_thread_state {
	KJOB_THREAD_IDLE,
	KJOB_THREAD_RUNNING,
	KJOB_THREAD_BLOCKED,
};

/**
 * enum kjob_awaits - the wait reason of a job
 * @KJOB_AWAITS_NOTHING: no kjob object
 * @KJOB_AWAITS_JOB: another job, in kjob_wait(), kjob_join() or an inline run
 * @KJOB_AWAITS_SCOPE: a scope, in kjob_scope_join()
 * @KJOB_AWAITS_INPUTS: its inputs
 * @KJOB_AWAITS_RACE: one of several inputs
 * @KJOB_AWAITS_TIME: a delay, period or backoff
 * @KJOB_AWAITS_PERMIT: a semaphore's permit
 * @KJOB_AWAITS_PROMISE: kjob_promise_complete()
 * @KJOB_AWAITS_KICK: kjob_kick()
 * @KJOB_AWAITS_WORKER: a worker. Ready jobs are listed only if they are members of a
 *	scope
 */
enum kjob_awaits {
	KJOB_AWAITS_NOTHING,
	KJOB_AWAITS_JOB,
	KJOB_AWAITS_SCOPE,
	KJOB_AWAITS_INPUTS,
	KJOB_AWAITS_RACE,
	KJOB_AWAITS_TIME,
	KJOB_AWAITS_PERMIT,
	KJOB_AWAITS_PROMISE,
	KJOB_AWAITS_KICK,
	KJOB_AWAITS_WORKER,
};

/**
 * struct kjob_entry - a worker, a job or a scope in a snapshot
 * @node: on &kjob_pool_view.entries, or for a scope on &kjob_snapshot.scopes
 * @kind: worker, inline run, waiting task or scope
 * @number: from 1, among this snapshot's jobs or among its scopes; 0 for an idle worker
 * @pool: NULL for a scope
 * @name: the job's name, by &kjob_pool_config.job_name or its function; never an
 *	address
 * @awaits: what the job waits for
 * @nr_awaited: the number of jobs or scopes that it waits for
 * @nr_targets: the number of valid @targets
 * @targets: awaited entries that are in the snapshot. For a permit, the holder, if the
 *	snapshot has exactly one
 * @due_ns: for %KJOB_AWAITS_TIME, the remaining time in nanoseconds
 * @scope: the scope that the job or scope is in, or NULL
 * @first_member: a scope's first job or nested scope in the snapshot
 * @next_member: the next member of @scope
 * @next_in_cycle: what it waits for, if it is in &kjob_snapshot.cycle
 * @state: the thread's state
 * @worker: the worker's number
 * @cpu: where the thread last ran
 * @age_ns: the job's run time in nanoseconds, underestimated by up to 250 ms
 * @pid: the thread's PID in the caller's namespace, or 0
 * @comm: the thread's name, with %KJOB_SNAPSHOT_STACKS
 * @nr_frames: how many of @frames are valid; only with %KJOB_SNAPSHOT_STACKS
 * @frames: the thread's stack, innermost first
 * @rule: a scope's &enum kjob_scope_rule
 * @stopped: why a scope was stopped: -ECANCELED, -ETIME, or 0 if it was not
 * @nr_members: a scope's pending jobs and nested scopes, in the snapshot or not
 */
struct kjob_entry {
	struct list_head node;
	enum kjob_entry_kind kind;
	unsigned int number;
	const struct kjob_pool_view *pool;
	const char *name;

	enum kjob_awaits awaits;
	unsigned int nr_awaited;
	unsigned int nr_targets;
	struct kjob_entry *targets[KJOB_ENTRY_TARGETS];
	u64 due_ns;
	struct kjob_entry *scope;
	struct kjob_entry *first_member;
	struct kjob_entry *next_member;
	struct kjob_entry *next_in_cycle;

	enum kjob_thread_state state;
	unsigned int worker;
	unsigned int cpu;
	u64 age_ns;
	pid_t pid;
	char comm[TASK_COMM_LEN];
	unsigned int nr_frames;
	unsigned long frames[KJOB_ENTRY_FRAMES];

	unsigned int rule;
	int stopped;
	unsigned int nr_members;
};

/**
 * struct kjob_pool_view - a pool in a snapshot
 * @node: on &kjob_snapshot.pools
 * @id: kjob_pool_id()
 * @name: its name
 * @stats: its statistics
 * @entries: its workers by number, then its inline runs, then its waiting jobs
 * @nr_unlisted: the number of waiting jobs omitted from @entries
 */
struct kjob_pool_view {
	struct list_head node;
	u64 id;
	char name[KJOB_NAME_MAX + 1];
	struct kjob_pool_stats stats;
	struct list_head entries;
	unsigned int nr_unlisted;
};

/**
 * struct kjob_snapshot - what kjob_snapshot_take() returns
 * @pools: of &struct kjob_pool_view, oldest first
 * @scopes: of &struct kjob_entry. Those with no &kjob_entry.scope are the roots
 * @cycle: an entry in a cycle of waits, or NULL if there is none
 */
struct kjob_snapshot {
	struct list_head pools;
	struct list_head scopes;
	struct kjob_entry *cycle;
};

/* Include thread names and stacks, which only root should see. */
#define KJOB_SNAPSHOT_STACKS BIT(0)

struct kjob_snapshot *kjob_snapshot_take(bool (*filter)(struct kjob_pool *pool, void *data),
					 void *data, unsigned int flags);
void kjob_snapshot_free(struct kjob_snapshot *snapshot);
char *kjob_snapshot_format(const struct kjob_snapshot *snapshot);

DEFINE_FREE(kjob_snapshot_free, struct kjob_snapshot *, kjob_snapshot_free(_T))

#endif /* _LINUX_KJOB_SNAPSHOT_H */
