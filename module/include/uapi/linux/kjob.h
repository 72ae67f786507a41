/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * The /dev/kjob ABI, and the definitions that it shares with the kernel API.
 *
 * A slot is one unit of a pool's bound on accepted jobs. Names that end in _ns are
 * in nanoseconds, and those that end in _ms in milliseconds.
 */
#ifndef _UAPI_LINUX_KJOB_H
#define _UAPI_LINUX_KJOB_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define KJOB_NAME_MAX 31
#define KJOB_CAPACITY_MAX 16777216
#define KJOB_WORKERS_MAX 4096
#define KJOB_RETRIES_MAX 65534
#define KJOB_BACKOFF_MAX_NS 3600000000000ULL

/* As a capacity: no queue, so a job is accepted only if a worker is free. */
#define KJOB_HANDOFF (~0U)

/**
 * enum kjob_policy - what a submit does when the pool has no free slot
 * @KJOB_ABORT: reject the job with -EAGAIN
 * @KJOB_CALLER_RUNS: run the job in the submitting thread
 * @KJOB_DISCARD: complete the new job with -ENOBUFS
 * @KJOB_DISCARD_OLDEST: complete the oldest queued job of the lowest priority with
 *	-ENOBUFS and take its slot; with none queued, as %KJOB_DISCARD
 * @KJOB_BLOCK: sleep until a slot is free, in FIFO order
 */
enum kjob_policy {
	KJOB_ABORT,
	KJOB_CALLER_RUNS,
	KJOB_DISCARD,
	KJOB_DISCARD_OLDEST,
	KJOB_BLOCK,
};

/**
 * enum kjob_growth - when a pool adds workers beyond its core
 * @KJOB_GROW_DEFAULT: %KJOB_GROW_WHEN_FULL for a hand-off pool, else
 *	%KJOB_GROW_WHEN_BLOCKED
 * @KJOB_GROW_WHEN_BLOCKED: when a worker sleeps in a job while others wait
 * @KJOB_GROW_WHEN_FULL: when a submit finds no free slot, before the policy applies
 */
enum kjob_growth {
	KJOB_GROW_DEFAULT,
	KJOB_GROW_WHEN_BLOCKED,
	KJOB_GROW_WHEN_FULL,
};

/**
 * enum kjob_priority - no job starts while one of a higher priority is queued
 * @KJOB_PRIO_NORMAL: the default
 * @KJOB_PRIO_HIGH: before all others
 * @KJOB_PRIO_LOW: after all others
 */
enum kjob_priority {
	KJOB_PRIO_NORMAL,
	KJOB_PRIO_HIGH,
	KJOB_PRIO_LOW,
};

/**
 * enum kjob_outcome - how a job completed
 * @KJOB_PENDING: it has not completed, or was never accepted
 * @KJOB_SUCCEEDED: its function returned zero or more
 * @KJOB_FAILED: its function returned an error
 * @KJOB_REJECTED: its submit failed; only the device reports this as an outcome
 * @KJOB_DISCARDED: a policy discarded it before it started, with -ENOBUFS
 * @KJOB_CANCELLED: it was cancelled before it started, with -ECANCELED
 * @KJOB_INTERRUPTED: it was asked to stop, and its function returned an error
 * @KJOB_TIMED_OUT: its deadline passed, with -ETIME
 * @KJOB_DROPPED: shutdown dropped it before it started, with -ESHUTDOWN
 * @KJOB_SKIPPED: its dependency condition cannot be met
 */
enum kjob_outcome {
	KJOB_PENDING,
	KJOB_SUCCEEDED,
	KJOB_FAILED,
	KJOB_REJECTED,
	KJOB_DISCARDED,
	KJOB_CANCELLED,
	KJOB_INTERRUPTED,
	KJOB_TIMED_OUT,
	KJOB_DROPPED,
	KJOB_SKIPPED,
};

/**
 * enum kjob_when - the dependency condition: which outcomes of its inputs let a job run
 * @KJOB_AFTER_ALL: all have succeeded. The error of the first input that does
 *	not succeed propagates
 * @KJOB_AFTER_ANY: the first to complete has succeeded; otherwise its error
 *	propagates. The others are cancelled
 * @KJOB_AFTER_FIRST_SUCCESS: one has succeeded, and the others are cancelled.
 *	If none does, the last error propagates
 * @KJOB_ON_FAILURE: one has failed, timed out, or been rejected or discarded, or
 *	was skipped because of that. If none has, the job is skipped with -ECANCELED
 * @KJOB_ALWAYS: all have completed
 *
 * A job to which an error propagates completes with that error, as %KJOB_SKIPPED.
 */
enum kjob_when {
	KJOB_AFTER_ALL,
	KJOB_AFTER_ANY,
	KJOB_AFTER_FIRST_SUCCESS,
	KJOB_ON_FAILURE,
	KJOB_ALWAYS,
};

/**
 * enum kjob_dep_status - a job's outcome as its dependents and its scope see it
 * @KJOB_DEP_NONE: the job has not completed
 * @KJOB_DEP_SUCCESS: it succeeded, or is optional and failed
 * @KJOB_DEP_FAILURE: it failed, timed out, or was rejected or discarded
 * @KJOB_DEP_ABORTED: it was cancelled, or dropped by a shutdown
 * @KJOB_DEP_UNUSED: it lost a race, or is a fallback that was not needed. Its scope ignores it
 *
 * A skipped job has the status of the input whose error propagated to it.
 */
enum kjob_dep_status {
	KJOB_DEP_NONE,
	KJOB_DEP_SUCCESS,
	KJOB_DEP_FAILURE,
	KJOB_DEP_ABORTED,
	KJOB_DEP_UNUSED,
};

/**
 * enum kjob_scope_rule - how the members' results determine a scope's result
 * @KJOB_SCOPE_ALL_SUCCEED: the first member that does not succeed cancels the
 *	rest, and its error is the scope's. Otherwise the result is 0
 * @KJOB_SCOPE_FIRST_SUCCESS: the first member to succeed cancels the rest, and
 *	its result is the scope's. Otherwise the last error is, or -ENOENT
 * @KJOB_SCOPE_WAIT_ALL: no member cancels another. The result is the first
 *	error, or 0
 * @KJOB_SCOPE_SEQUENCE: as %KJOB_SCOPE_WAIT_ALL, and though the members run in
 *	parallel, they complete one at a time in submission order. Each
 *	keeps its slot until then
 *
 * Inputs that were cancelled because another input won a race, and fallbacks that
 * were not needed, do not count.
 */
enum kjob_scope_rule {
	KJOB_SCOPE_ALL_SUCCEED,
	KJOB_SCOPE_FIRST_SUCCESS,
	KJOB_SCOPE_WAIT_ALL,
	KJOB_SCOPE_SEQUENCE,
};

/**
 * enum kjob_pool_state - a pool's lifecycle state, which only advances
 * @KJOB_POOL_RUNNING: it accepts jobs
 * @KJOB_POOL_SHUTDOWN: it rejects new jobs and finishes the accepted ones
 * @KJOB_POOL_STOP: it also drops unstarted jobs and stops running ones
 * @KJOB_POOL_TIDYING: every job has completed and the workers are exiting
 * @KJOB_POOL_TERMINATED: none of its jobs, callbacks or workers executes any more
 */
enum kjob_pool_state {
	KJOB_POOL_RUNNING,
	KJOB_POOL_SHUTDOWN,
	KJOB_POOL_STOP,
	KJOB_POOL_TIDYING,
	KJOB_POOL_TERMINATED,
};

/**
 * struct kjob_pool_stats - a pool's gauges and counters
 * @state: an &enum kjob_pool_state
 * @workers: workers, including those whose thread is still starting
 * @peak_workers: the maximum of @workers so far
 * @blocked_workers: workers that sleep in a job or have called kjob_block_begin()
 * @running: jobs whose function is executing
 * @queued: jobs that are ready and have not started
 * @waiting: jobs that wait, without a thread, for a time, a job or a permit
 * @reserved: slots held by reservations
 * @free_places: free slots: how many more jobs the pool accepts without growing
 * @blocked_submitters: threads that sleep until a slot is free
 * @accepted: jobs accepted: those in flight plus every outcome but @rejected
 * @succeeded: jobs that completed as %KJOB_SUCCEEDED
 * @failed: jobs that completed as %KJOB_FAILED
 * @rejected: submits rejected because no slot was free, or after shutdown
 * @discarded: jobs that completed as %KJOB_DISCARDED
 * @cancelled: jobs that completed as %KJOB_CANCELLED
 * @interrupted: jobs that completed as %KJOB_INTERRUPTED
 * @timed_out: jobs that completed as %KJOB_TIMED_OUT
 * @dropped: jobs that completed as %KJOB_DROPPED
 * @skipped: jobs that completed as %KJOB_SKIPPED
 * @stolen: jobs that a worker took from another CPU's queue
 * @inline_runs: jobs run by their submitter or by a job that waited for them
 * @unobserved: failures whose result no caller could receive; each is logged
 * @leaks: jobs that returned with a lock held or preemption off; each is logged
 * @spawn_failures: worker threads that could not be started
 * @context_switches: context switches of the workers, past and present
 * @blocked_ns: total time that submitters have slept for a slot, added as each wakes
 * @stalls: how often the watchdog has found that no ready job would start
 *
 * The fields are read one after another, so they agree exactly only while
 * the pool is quiescent.
 */
struct kjob_pool_stats {
	__u32 state;
	__u32 workers;
	__u32 peak_workers;
	__u32 blocked_workers;
	__u32 running;
	__u32 queued;
	__u32 waiting;
	__u32 reserved;
	__u32 free_places;
	__u32 blocked_submitters;
	__aligned_u64 accepted;
	__aligned_u64 succeeded;
	__aligned_u64 failed;
	__aligned_u64 rejected;
	__aligned_u64 discarded;
	__aligned_u64 cancelled;
	__aligned_u64 interrupted;
	__aligned_u64 timed_out;
	__aligned_u64 dropped;
	__aligned_u64 skipped;
	__aligned_u64 stolen;
	__aligned_u64 inline_runs;
	__aligned_u64 unobserved;
	__aligned_u64 leaks;
	__aligned_u64 spawn_failures;
	__aligned_u64 context_switches;
	__aligned_u64 blocked_ns;
	__aligned_u64 stalls;
};

/**
 * struct kjob_cpu_stats - one CPU's share of &struct kjob_pool_stats
 * @cpu: its number
 * @has_queue: 1 if it is one of the pool's CPUs, else 0
 * @workers: workers that last ran on it
 * @running: jobs whose thread last ran on it
 * @queued: ready jobs on its queue
 * @waiting: waiting jobs on its queue
 * @accepted: jobs accepted on it
 * @ended: accepted jobs that completed on it, whatever their outcome
 * @rejected: submits rejected on it
 * @stolen: jobs that it took from other queues
 * @inline_runs: jobs that it ran inline
 * @blocked_ns: how long the submitters that woke on it had slept
 */
struct kjob_cpu_stats {
	__u32 cpu;
	__u32 has_queue;
	__u32 workers;
	__u32 running;
	__u32 queued;
	__u32 waiting;
	__aligned_u64 accepted;
	__aligned_u64 ended;
	__aligned_u64 rejected;
	__aligned_u64 stolen;
	__aligned_u64 inline_runs;
	__aligned_u64 blocked_ns;
};

#define KJOB_BUCKETS 124

/* The lower bound of bucket @i in ns: 0, 1, 2 and 3 us, then four buckets per doubling. */
static inline __u64 kjob_bucket_ns(unsigned int i)
{
	return 1000 * (i < 4 ? i : (4ULL + i % 4) << (i / 4 - 1));
}

/**
 * struct kjob_histogram - how long jobs took, estimated from a sample of them
 * @sum_ns: their total time
 * @buckets: how many took from kjob_bucket_ns(i) to just under kjob_bucket_ns(i + 1).
 *	The last bucket also counts all longer times. The counts never decrease
 *
 * A lightly loaded pool times every job, and a busy pool about one in a thousand.
 * Each sample is weighted by the number of jobs that it represents.
 */
struct kjob_histogram {
	__aligned_u64 sum_ns;
	__aligned_u64 buckets[KJOB_BUCKETS];
};

/**
 * struct kjob_latency - the times of the jobs that a pool's workers ran
 * @queue_wait: from ready to started
 * @run_time: from started until it completed or suspended itself
 */
struct kjob_latency {
	struct kjob_histogram queue_wait;
	struct kjob_histogram run_time;
};

/*
 * The device. Each ioctl takes a struct that starts with its own size, so that
 * it can grow: fields that an older caller lacks are zero, and a field that the
 * kernel does not know must be zero (-E2BIG). Unknown flags and non-zero
 * reserved fields are rejected (-EINVAL). Pointers are passed as 64-bit integers.
 */

#define KJOB_ABI_VERSION 1

#define KJOB_ARGS_MAX 4
#define KJOB_OUTPUT_MAX 32
#define KJOB_TEXT_MAX 95

#define KJOB_UNCOLLECTED_DEFAULT 4096
#define KJOB_UNCOLLECTED_MAX 1048576
#define KJOB_USER_POOLS_MAX 256
#define KJOB_USER_WORKERS_MAX 4096
#define KJOB_OBJECTS_MAX 16777216
#define KJOB_INPUTS_MAX 65536
#define KJOB_SCOPE_DEPTH_MAX 64

/* As a timeout: none. */
#define KJOB_FOREVER (~0ULL)
/* As the length of a file range: up to the end of the file. */
#define KJOB_TO_END (~0ULL)

/**
 * enum kjob_feature - optional features
 * @KJOB_FEATURE_DETACH: %KJOB_JOB_DETACH
 * @KJOB_FEATURE_CGROUP: never set, as workers stay in the root cgroup
 * @KJOB_FEATURE_MEMCG: memory is charged to the caller's cgroup
 * @KJOB_FEATURE_SKIP_REASON: &kjob_completion.skip_reason
 * @KJOB_FEATURE_PLAN_BATCH: KJOB_IOC_PLAN_CREATE_BATCH
 */
enum kjob_feature {
	KJOB_FEATURE_DETACH = 1 << 0,
	KJOB_FEATURE_CGROUP = 1 << 1,
	KJOB_FEATURE_MEMCG = 1 << 2,
	KJOB_FEATURE_SKIP_REASON = 1 << 3,
	KJOB_FEATURE_PLAN_BATCH = 1 << 4,
};

/**
 * struct kjob_info - KJOB_IOC_INFO: the version, features and limits
 * @size: the size of this struct
 * @abi_version: out: %KJOB_ABI_VERSION
 * @features: out: a set of &enum kjob_feature
 * @name_max: out: characters in a pool's name
 * @capacity_max: out: a pool's capacity
 * @workers_max: out: workers in a pool
 * @user_pools_max: out: one user's private pools
 * @user_workers_max: out: workers in one user's private pools
 * @uncollected_max: out: the maximum of @uncollected_limit
 * @uncollected_limit: out: the jobs that this file may have uncollected
 * @uncollected: out: the jobs that it has now
 * @objects_max: out: a file's plans, semaphores and scopes together
 * @inputs_max: out: a plan's inputs
 */
struct kjob_info {
	__u32 size;
	__u32 abi_version;
	__aligned_u64 features;
	__u32 name_max;
	__u32 capacity_max;
	__u32 workers_max;
	__u32 user_pools_max;
	__u32 user_workers_max;
	__u32 uncollected_max;
	__u32 uncollected_limit;
	__u32 uncollected;
	__u32 objects_max;
	__u32 inputs_max;
};

/**
 * struct kjob_limit - KJOB_IOC_SET_LIMIT: change this file's limit
 * @size: the size of this struct
 * @uncollected: jobs submitted and not yet collected: 1 to %KJOB_UNCOLLECTED_MAX
 */
struct kjob_limit {
	__u32 size;
	__u32 uncollected;
};

/**
 * enum kjob_job_flags - options of a job
 * @KJOB_JOB_TIMES: record when the job was submitted, started and completed
 * @KJOB_JOB_DETACH: let it outlive the file; needs a named pool and
 *	CAP_SYS_ADMIN. Its completion is posted immediately: %KJOB_PENDING if the pool
 *	accepted the job, else %KJOB_REJECTED. Its plan, if any, may set only
 *	times and retries
 */
enum kjob_job_flags {
	KJOB_JOB_TIMES = 1 << 0,
	KJOB_JOB_DETACH = 1 << 1,
};

/**
 * struct kjob_desc - a job to submit
 * @id: a value that the caller chooses, used in its completion and to cancel it
 * @pool: a named pool's id, or that of one of this file's private pools
 * @op: the operation's id
 * @plan: the id of a &struct kjob_plan, or zero to run once, as soon as possible
 * @flags: a set of &enum kjob_job_flags
 * @priority: an &enum kjob_priority
 * @reserved: zero
 * @args: as the operation's &struct kjob_arg_info describe them; the rest zero
 */
struct kjob_desc {
	__aligned_u64 id;
	__aligned_u64 pool;
	__u32 op;
	__u32 plan;
	__u32 flags;
	__u16 priority;
	__u16 reserved;
	__aligned_u64 args[KJOB_ARGS_MAX];
};

/* As &kjob_completion.worker: the job never started, or its submitter ran it. */
#define KJOB_WORKER_NONE (-1)
#define KJOB_WORKER_INLINE (-2)

/**
 * struct kjob_completion - the result of a job
 * @id: &kjob_desc.id
 * @result: zero or more, or a negative errno. For %KJOB_REJECTED it is the
 *	cause: -EAGAIN (no free slot), -ESHUTDOWN, -ENOENT (no such pool or plan),
 *	-ENOSPC (its plan has all its jobs),
 *	-EOPNOTSUPP (no such operation), -EINVAL, -E2BIG, -ERANGE (an argument),
 *	-EBADF (not open for reading), -EISDIR, -ESPIPE (not a regular file that
 *	the kernel can read), -EPERM or -ENOMEM
 * @outcome: an &enum kjob_outcome
 * @output_size: how many bytes of @output are valid
 * @cpu: where the job started, if it did
 * @skip_reason: for %KJOB_SKIPPED, the &enum kjob_dep_status that propagated to the job
 * @worker: which of its pool's workers ran it, or %KJOB_WORKER_NONE or
 *	%KJOB_WORKER_INLINE
 * @attempts: how often it was started; for a periodic job, in its last run
 * @output: what the operation produced
 * @submit_ns: when the kernel read the descriptor, on CLOCK_MONOTONIC
 * @start_ns: when the job started, or zero if it never did
 * @end_ns: when it completed
 * @runs: the runs that it completed
 * @failed_runs: those that failed or timed out
 * @missed: the periods that it skipped
 *
 * The three times are valid only with %KJOB_JOB_TIMES, and the last three fields
 * only for a job with a plan. The kernel need not write invalid fields.
 */
struct kjob_completion {
	__aligned_u64 id;
	__s64 result;
	__u8 outcome;
	__u8 output_size;
	union {
		__u16 cpu;
		__u16 skip_reason;
	};
	__s16 worker;
	__u16 attempts;
	__u8 output[KJOB_OUTPUT_MAX];
	__aligned_u64 submit_ns;
	__aligned_u64 start_ns;
	__aligned_u64 end_ns;
	__aligned_u64 runs;
	__aligned_u64 failed_runs;
	__aligned_u64 missed;
};

/**
 * struct kjob_batch - KJOB_IOC_SUBMIT: submit jobs, then collect completions
 * @size: the size of this struct
 * @submitted: out, also on an error: how many descriptors were consumed. Each
 *	yields exactly one completion. It is less than @nr_jobs without an
 *	error at the file's limit of uncollected jobs
 * @jobs: points to @nr_jobs of &struct kjob_desc
 * @completions: points to a buffer for @max_completions of &struct kjob_completion
 * @nr_jobs: may be zero, to collect only
 * @max_completions: may be zero, to submit only
 * @min_completions: wait until this many are ready, or all that the file has
 *	uncollected if that is fewer
 * @job_size: the size of a descriptor
 * @completion_size: the size of a completion
 * @timeout_ns: the longest wait for @min_completions; zero is %KJOB_FOREVER
 *
 * The ioctl returns how many completions it wrote. When it fails (-EINTR,
 * -EFAULT, -ENOMEM) it has collected none, and they stay for the next call.
 */
struct kjob_batch {
	__u32 size;
	__u32 submitted;
	__aligned_u64 jobs;
	__aligned_u64 completions;
	__u32 nr_jobs;
	__u32 max_completions;
	__u32 min_completions;
	__u16 job_size;
	__u16 completion_size;
	__aligned_u64 timeout_ns;
};

/* In &kjob_cancellation.flags: every job of this file; the id must be zero. */
#define KJOB_CANCEL_ALL (1U << 0)
/* The id is a scope's: its current and future jobs and its descendants'. The ioctl returns 0. */
#define KJOB_CANCEL_SCOPE (1U << 1)

/**
 * struct kjob_cancellation - KJOB_IOC_CANCEL: cancel jobs of this file
 * @size: the size of this struct
 * @flags: zero, %KJOB_CANCEL_ALL or %KJOB_CANCEL_SCOPE
 * @id: the &kjob_desc.id of the jobs to cancel
 *
 * The ioctl returns how many pending jobs matched, without waiting for the
 * running ones. An @id that no pending job has gives -ENOENT.
 */
struct kjob_cancellation {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
};

/**
 * enum kjob_plan_flags - options of a plan
 * @KJOB_PLAN_OPTIONAL: its dependents and its scope count a failure as a success
 * @KJOB_PLAN_UNJUDGED: its jobs do not affect their scope's result, for example
 *	because a fallback handles their failure
 * @KJOB_PLAN_FIXED_DELAY: the period counts from the end of the previous run,
 *	not from when that was due
 */
enum kjob_plan_flags {
	KJOB_PLAN_OPTIONAL = 1 << 0,
	KJOB_PLAN_UNJUDGED = 1 << 1,
	KJOB_PLAN_FIXED_DELAY = 1 << 2,
};

/**
 * struct kjob_plan - KJOB_IOC_PLAN_CREATE: the options of a set of jobs
 * @size: the size of this struct
 * @flags: a set of &enum kjob_plan_flags
 * @jobs: how many jobs will use this plan. Zero is any number, but then it
 *	cannot be an input
 * @inputs: points to @nr_inputs 32-bit ids of earlier plans. Each stands for all
 *	its jobs, whether they are not yet submitted or already collected
 * @nr_inputs: at most %KJOB_INPUTS_MAX
 * @follow: the dependency condition, an &enum kjob_when, over all the jobs of @inputs
 * @retries: further attempts after one that fails or times out
 * @semaphore: each attempt holds one of its permits; zero for none
 * @scope: the scope of its jobs; zero for none
 * @delay_ns: from when a job is accepted and its inputs allow it, until it is ready
 * @timeout_ns: for each attempt, from when it is ready; zero for none
 * @backoff_ns: the wait before the first retry, which doubles for each next one
 * @period_ns: makes its jobs periodic; zero for one run
 * @runs: a periodic job completes after this many runs; zero for no limit
 *
 * The ioctl returns the plan's id. A job waits for its inputs, then its delay,
 * then its permit, all without a thread, but it holds a slot in its pool.
 */
struct kjob_plan {
	__u32 size;
	__u32 flags;
	__aligned_u64 jobs;
	__aligned_u64 inputs;
	__u32 nr_inputs;
	__u16 follow;
	__u16 retries;
	__u32 semaphore;
	__u32 scope;
	__aligned_u64 delay_ns;
	__aligned_u64 timeout_ns;
	__aligned_u64 backoff_ns;
	__aligned_u64 period_ns;
	__aligned_u64 runs;
};

/* As an input of a plan in a batch, this plus N stands for the batch's earlier plan at index N. */
#define KJOB_BATCH_INDEX (1U << 31)

/**
 * struct kjob_plan_batch - KJOB_IOC_PLAN_CREATE_BATCH: create plans in order
 * @size: the size of this struct
 * @nr_plans: may be zero
 * @plans: points to @nr_plans of &struct kjob_plan, whose own size fields are ignored
 * @ids: points to a buffer for their @nr_plans 32-bit ids
 * @plan_size: the size of a plan
 * @reserved: zero
 *
 * The ioctl stops at the first plan that it cannot create. It returns how many it
 * created or, if none, that plan's error.
 */
struct kjob_plan_batch {
	__u32 size;
	__u32 nr_plans;
	__aligned_u64 plans;
	__aligned_u64 ids;
	__u32 plan_size;
	__u32 reserved;
};

/**
 * struct kjob_semaphore_params - KJOB_IOC_SEMAPHORE_CREATE, which returns its id
 * @size: the size of this struct
 * @permits: how many jobs may hold it at once; at least one
 */
struct kjob_semaphore_params {
	__u32 size;
	__u32 permits;
};

/**
 * struct kjob_scope_params - KJOB_IOC_SCOPE_CREATE, which returns its id
 * @size: the size of this struct
 * @rule: an &enum kjob_scope_rule
 * @parent: a scope whose cancellation and deadline apply to this one; zero for none.
 *	At most %KJOB_SCOPE_DEPTH_MAX scopes nest (-E2BIG)
 * @reserved: zero
 * @timeout_ns: from now until its jobs are stopped and time out; zero for never
 *
 * A job that is skipped for a cause other than a failure does not count.
 */
struct kjob_scope_params {
	__u32 size;
	__u32 rule;
	__u32 parent;
	__u32 reserved;
	__aligned_u64 timeout_ns;
};

/**
 * struct kjob_release - KJOB_IOC_RELEASE: release a plan, a semaphore or a scope
 * @size: the size of this struct
 * @id: the object, which exists while jobs and plans still use it. A scope gives
 *	-EBUSY until its plans and child scopes are released and its jobs collected
 * @result: out: a scope's result, or else zero
 *
 * Closing the file releases them all.
 */
struct kjob_release {
	__u32 size;
	__u32 id;
	__s64 result;
};

/**
 * enum kjob_lookup - how a query selects an operation or a pool
 * @KJOB_BY_ID: by its id
 * @KJOB_BY_NAME: by its name
 * @KJOB_BY_NEXT: the lowest id above the one given; ids start at 1
 */
enum kjob_lookup {
	KJOB_BY_ID,
	KJOB_BY_NAME,
	KJOB_BY_NEXT,
};

/**
 * enum kjob_arg_type - the type of an operation's argument
 * @KJOB_ARG_INTEGER: an unsigned number
 * @KJOB_ARG_DURATION: nanoseconds
 * @KJOB_ARG_ERRNO: a positive error number
 * @KJOB_ARG_CHOICE: the index of a name in &kjob_arg_info.choices
 * @KJOB_ARG_FILE: three arguments: a descriptor of a regular file that is open for
 *	reading, an offset, and a length or %KJOB_TO_END. The descriptor may be
 *	closed once the job is submitted
 */
enum kjob_arg_type {
	KJOB_ARG_INTEGER,
	KJOB_ARG_DURATION,
	KJOB_ARG_ERRNO,
	KJOB_ARG_CHOICE,
	KJOB_ARG_FILE,
};

/* In &kjob_arg_info.flags: given as --NAME VALUE, and zero if omitted. */
#define KJOB_ARG_OPTION (1U << 0)

/**
 * struct kjob_arg_info - one argument of an operation
 * @name: in lower case
 * @choices: for %KJOB_ARG_CHOICE, the names, separated by '|'
 * @type: an &enum kjob_arg_type
 * @flags: zero for a positional argument, or %KJOB_ARG_OPTION
 * @slot: its index in &kjob_desc.args
 * @min: the lowest value allowed
 * @max: the highest value allowed
 */
struct kjob_arg_info {
	char name[KJOB_NAME_MAX + 1];
	char choices[KJOB_TEXT_MAX + 1];
	__u16 type;
	__u16 flags;
	__u32 slot;
	__aligned_u64 min;
	__aligned_u64 max;
};

/**
 * enum kjob_output_type - how to show &kjob_completion.output
 * @KJOB_OUTPUT_NONE: there is none
 * @KJOB_OUTPUT_HEX: as hexadecimal bytes
 * @KJOB_OUTPUT_TEXT: as text, which has no terminating null
 */
enum kjob_output_type {
	KJOB_OUTPUT_NONE,
	KJOB_OUTPUT_HEX,
	KJOB_OUTPUT_TEXT,
};

/* In &kjob_op_info.flags: its jobs may suspend, which releases their thread. */
#define KJOB_OP_SUSPENDS (1U << 0)

/**
 * struct kjob_op_info - KJOB_IOC_OP_INFO: describe an operation
 * @size: the size of this struct
 * @lookup: an &enum kjob_lookup; no match gives -ENOENT
 * @id: in and out: for &kjob_desc.op
 * @output: out: an &enum kjob_output_type
 * @flags: out: zero or %KJOB_OP_SUSPENDS
 * @nr_args: out: how many of @args are valid
 * @name: in and out: in lower case
 * @summary: out: one line that says what it does
 * @args: out: its arguments
 */
struct kjob_op_info {
	__u32 size;
	__u32 lookup;
	__u32 id;
	__u8 output;
	__u8 flags;
	__u16 nr_args;
	char name[KJOB_NAME_MAX + 1];
	char summary[KJOB_TEXT_MAX + 1];
	struct kjob_arg_info args[KJOB_ARGS_MAX];
};

/**
 * enum kjob_pool_kind - who owns a pool
 * @KJOB_KIND_PRIVATE: this file's; it is shut down at the file's last close
 * @KJOB_KIND_NAMED: usable by all; CAP_SYS_ADMIN creates, changes and shuts it down
 * @KJOB_KIND_KERNEL: another module's, which can only be monitored
 * @KJOB_KIND_FOREIGN: another file's private pool, which only its user and
 *	CAP_SYS_ADMIN can see, and only monitor
 */
enum kjob_pool_kind {
	KJOB_KIND_PRIVATE,
	KJOB_KIND_NAMED,
	KJOB_KIND_KERNEL,
	KJOB_KIND_FOREIGN,
};

/**
 * enum kjob_param - names a field of &struct kjob_pool_params
 * @KJOB_PARAM_CORE_WORKERS: &kjob_pool_params.core_workers
 * @KJOB_PARAM_MAX_WORKERS: &kjob_pool_params.max_workers
 * @KJOB_PARAM_KEEPALIVE: &kjob_pool_params.keepalive_ms
 * @KJOB_PARAM_CAPACITY: &kjob_pool_params.capacity
 * @KJOB_PARAM_POLICY: &kjob_pool_params.policy
 * @KJOB_PARAM_GROWTH: &kjob_pool_params.growth
 * @KJOB_PARAM_NICE: &kjob_pool_params.nice, which is fixed at creation
 */
enum kjob_param {
	KJOB_PARAM_CORE_WORKERS = 1 << 0,
	KJOB_PARAM_MAX_WORKERS = 1 << 1,
	KJOB_PARAM_KEEPALIVE = 1 << 2,
	KJOB_PARAM_CAPACITY = 1 << 3,
	KJOB_PARAM_POLICY = 1 << 4,
	KJOB_PARAM_GROWTH = 1 << 5,
	KJOB_PARAM_NICE = 1 << 6,
};

/**
 * enum kjob_params_flags - options of a pool
 * @KJOB_PARAMS_CORE_TIMEOUT: core workers retire after the keep-alive too
 * @KJOB_PARAMS_HANDLER: out only: its module's handler replaces the policy
 */
enum kjob_params_flags {
	KJOB_PARAMS_CORE_TIMEOUT = 1 << 0,
	KJOB_PARAMS_HANDLER = 1 << 1,
};

/**
 * struct kjob_pool_params - KJOB_IOC_POOL_CREATE, _SET and _GET
 * @size: the size of this struct
 * @lookup: for GET, an &enum kjob_lookup; else zero. A name finds a named pool
 *	first, then this file's own, then any other
 * @id: the pool's id, never reused; zero for CREATE
 * @name: required for CREATE; unique among named pools (-EEXIST)
 * @kind: an &enum kjob_pool_kind
 * @flags: a set of &enum kjob_params_flags
 * @set: a set of &enum kjob_param. SET changes just these fields. CREATE reads
 *	all the fields, but @nice only if it is named here
 * @core_workers: default: one per CPU
 * @max_workers: default: @core_workers if that was given, else 256 more
 * @keepalive_ms: default: 60000
 * @capacity: or %KJOB_HANDOFF for none. Default: 1024 per core worker
 * @policy: an &enum kjob_policy
 * @growth: an &enum kjob_growth
 * @nice: default: a private pool's creator's, which is also the minimum (-EPERM)
 * @cpus: points to a CPU mask of 64-bit words, such as a cpu_set_t, which CREATE
 *	reads and GET writes. Default: the housekeeping CPUs. A private pool stays
 *	within its creator's affinity (-EPERM)
 * @cpus_size: the size of that mask in bytes, or zero for none
 * @reserved: zero
 *
 * Zero means the default. All three calls write back the pool's current values.
 */
struct kjob_pool_params {
	__u32 size;
	__u32 lookup;
	__aligned_u64 id;
	char name[KJOB_NAME_MAX + 1];
	__u16 kind;
	__u16 flags;
	__u32 set;
	__u32 core_workers;
	__u32 max_workers;
	__u32 keepalive_ms;
	__u32 capacity;
	__u16 policy;
	__u16 growth;
	__s32 nice;
	__aligned_u64 cpus;
	__u32 cpus_size;
	__u32 reserved;
};

/**
 * struct kjob_pool_report - KJOB_IOC_POOL_STATS: read a pool's statistics
 * @size: the size of this struct
 * @reserved: zero
 * @id: the pool
 * @stats: out
 */
struct kjob_pool_report {
	__u32 size;
	__u32 reserved;
	__aligned_u64 id;
	struct kjob_pool_stats stats;
};

/**
 * struct kjob_pool_detail - KJOB_IOC_POOL_DETAIL: read latencies and per-CPU statistics
 * @size: the size of this struct
 * @cpu_size: the size of a &struct kjob_cpu_stats
 * @id: the pool
 * @cpus: points to a buffer for @max_cpus entries, filled in CPU number order
 * @max_cpus: may be zero
 * @nr_cpus: out: how many CPUs are present, which may be more than @max_cpus
 * @latency: out
 */
struct kjob_pool_detail {
	__u32 size;
	__u32 cpu_size;
	__aligned_u64 id;
	__aligned_u64 cpus;
	__u32 max_cpus;
	__u32 nr_cpus;
	struct kjob_latency latency;
};

/**
 * struct kjob_dump - KJOB_IOC_DUMP: describe the state of pools as text
 * @size: the size of this struct
 * @reserved: zero
 * @id: one pool, or zero for all that the caller may see
 * @text: points to a buffer of @text_size bytes
 * @text_size: may be zero
 * @length: out: the bytes in the whole dump, of which at most @text_size were written
 *
 * The text is for people: lines of printable ASCII, with no terminating null.
 * Only CAP_SYS_ADMIN gets stacks, and the names of threads that are not workers.
 */
struct kjob_dump {
	__u32 size;
	__u32 reserved;
	__aligned_u64 id;
	__aligned_u64 text;
	__u32 text_size;
	__u32 length;
};

/* In &kjob_pool_stop.flags: after the timeout, stop remaining jobs and wait up to 1 s more. */
#define KJOB_SHUTDOWN_NOW (1U << 0)

/**
 * struct kjob_pool_stop - KJOB_IOC_POOL_SHUTDOWN: shut a pool down and wait for it
 * @size: the size of this struct
 * @flags: zero or %KJOB_SHUTDOWN_NOW
 * @id: a named pool, or one of this file's private pools
 * @timeout_ns: how long its jobs get to finish; may be zero or %KJOB_FOREVER
 * @stats: out: the state is %KJOB_POOL_TERMINATED unless the wait timed out or a
 *	signal interrupted it
 *
 * The pool stays listed, and rejects jobs, until it has terminated.
 */
struct kjob_pool_stop {
	__u32 size;
	__u32 flags;
	__aligned_u64 id;
	__aligned_u64 timeout_ns;
	struct kjob_pool_stats stats;
};

/* The numbers encode no size, since the structs carry their own. */
#define KJOB_IOC_TYPE 0xD9
#define KJOB_IOC_INFO _IO(KJOB_IOC_TYPE, 0)
#define KJOB_IOC_SET_LIMIT _IO(KJOB_IOC_TYPE, 1)
#define KJOB_IOC_SUBMIT _IO(KJOB_IOC_TYPE, 2)
#define KJOB_IOC_CANCEL _IO(KJOB_IOC_TYPE, 3)
#define KJOB_IOC_OP_INFO _IO(KJOB_IOC_TYPE, 4)
#define KJOB_IOC_POOL_CREATE _IO(KJOB_IOC_TYPE, 5)
#define KJOB_IOC_POOL_SET _IO(KJOB_IOC_TYPE, 6)
#define KJOB_IOC_POOL_GET _IO(KJOB_IOC_TYPE, 7)
#define KJOB_IOC_POOL_STATS _IO(KJOB_IOC_TYPE, 8)
#define KJOB_IOC_POOL_SHUTDOWN _IO(KJOB_IOC_TYPE, 9)
#define KJOB_IOC_PLAN_CREATE _IO(KJOB_IOC_TYPE, 10)
#define KJOB_IOC_SEMAPHORE_CREATE _IO(KJOB_IOC_TYPE, 11)
#define KJOB_IOC_SCOPE_CREATE _IO(KJOB_IOC_TYPE, 12)
#define KJOB_IOC_RELEASE _IO(KJOB_IOC_TYPE, 13)
#define KJOB_IOC_POOL_DETAIL _IO(KJOB_IOC_TYPE, 14)
#define KJOB_IOC_DUMP _IO(KJOB_IOC_TYPE, 15)
#define KJOB_IOC_PLAN_CREATE_BATCH _IO(KJOB_IOC_TYPE, 48)

#endif /* _UAPI_LINUX_KJOB_H */
