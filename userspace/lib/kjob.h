/* SPDX-License-Identifier: MIT */
/*
 * libkjob: a thin library over /dev/kjob.
 *
 * A call that fails sets errno and returns -errno. The library keeps no state,
 * so any thread may make any call on any descriptor. It fills in every size field.
 * <linux/kjob.h> describes the structs.
 */
#ifndef KJOB_H
#define KJOB_H

#include <linux/kjob.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KJOB_DEVICE "/dev/kjob"

/* Returns a descriptor for the other calls and for poll(). Closing it cancels its jobs. */
int kjob_open(void);
/* Fills in @info with the module's ABI version, features and limits. */
int kjob_get_info(int fd, struct kjob_info *info);
/* Sets how many jobs may be submitted and not yet collected. */
int kjob_set_limit(int fd, uint32_t uncollected);

/*
 * Submits and collects in one system call, and returns how many completions it
 * wrote. batch->submitted is valid after an error too.
 */
int kjob_exchange(int fd, struct kjob_batch *batch);
/*
 * Returns how many jobs were consumed, each of which yields one completion.
 * If none was consumed, returns -EBUSY at the limit of uncollected jobs, -ENOMEM
 * or -EINTR. After -EBUSY or -ENOMEM, collect completions and retry.
 */
int kjob_submit(int fd, const struct kjob_desc *jobs, uint32_t nr_jobs);
/*
 * Waits until @min completions are ready (or all that are uncollected, if fewer)
 * or @timeout_ns has passed, and returns how many it wrote, at most @max.
 */
int kjob_collect(int fd, struct kjob_completion *completions, uint32_t min, uint32_t max,
		 uint64_t timeout_ns);
/* Returns why a job was skipped, or KJOB_DEP_NONE if it was not. */
enum kjob_dep_status kjob_get_skip_reason(const struct kjob_completion *completion);
/* Both return how many pending jobs they matched. A stale @id gives -ENOENT. */
int kjob_cancel(int fd, uint64_t id);
int kjob_cancel_all(int fd);

/* These return a positive id, which is valid only for the same open file. */
int kjob_plan_create(int fd, struct kjob_plan *plan);
int kjob_semaphore_create(int fd, uint32_t permits);
int kjob_scope_create(int fd, enum kjob_scope_rule rule, uint32_t parent, uint64_t timeout_ns);
/*
 * Creates @plans in order, up to the first that fails, and writes their @ids. Returns how many
 * it created or, if none, the error. The input KJOB_BATCH_INDEX + N stands for plans[N].
 */
int kjob_plan_create_batch(int fd, const struct kjob_plan *plans, uint32_t nr_plans, uint32_t *ids);
/* Cancels the jobs of @scope and of its descendant scopes. */
int kjob_scope_cancel(int fd, uint32_t scope);
/* Releases a plan, semaphore or scope; see struct kjob_release. @result may be NULL. */
int kjob_release(int fd, uint32_t id, int64_t *result);

/* Both return -ENOENT if no operation matches. To list them all, start with op->id zero. */
int kjob_op_find(int fd, const char *name, struct kjob_op_info *op);
int kjob_op_next(int fd, struct kjob_op_info *op);

/* Both write the pool's id and effective settings back to @params. */
int kjob_pool_create(int fd, struct kjob_pool_params *params);
int kjob_pool_set(int fd, struct kjob_pool_params *params);
/*
 * These fill in @params, or return -ENOENT. Zero @params first, and optionally point
 * params->cpus at a buffer for the CPU mask. To list the pools, start with params->id zero.
 */
int kjob_pool_get(int fd, uint64_t pool, struct kjob_pool_params *params);
int kjob_pool_find(int fd, const char *name, struct kjob_pool_params *params);
int kjob_pool_next(int fd, struct kjob_pool_params *params);
/* These fill in the pool's counters, and its histograms. */
int kjob_pool_get_stats(int fd, uint64_t pool, struct kjob_pool_stats *stats);
int kjob_pool_get_latency(int fd, uint64_t pool, struct kjob_latency *latency);
/* Fills in at most @max entries, and returns how many CPUs there are. */
int kjob_pool_get_cpu_stats(int fd, uint64_t pool, struct kjob_cpu_stats *cpus, uint32_t max);
/*
 * Describes the workers and jobs of @pool or, if @pool is zero, of every pool visible to the
 * caller. Returns the length of *@text, a string that the caller frees.
 */
int kjob_dump(int fd, uint64_t pool, char **text);
/*
 * Shuts the pool down and waits for at most @timeout_ns; see struct kjob_pool_stop.
 * Returns 0 with @stats filled in, whose state shows whether the pool has terminated.
 */
int kjob_pool_shutdown(int fd, uint64_t pool, uint32_t flags, uint64_t timeout_ns,
		       struct kjob_pool_stats *stats);

#ifdef __cplusplus
}
#endif

#endif /* KJOB_H */
