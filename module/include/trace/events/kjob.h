/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tracepoints. Callers pass only pointers and values that they already have, and the fields
 * are read here, so that a disabled tracepoint loads nothing.
 *
 * A probe may dereference @job only in kjob_submit, kjob_reject and kjob_steal.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM kjob

#ifndef _TRACE_KJOB_TYPES
#define _TRACE_KJOB_TYPES

#include <linux/kjob.h>

enum kjob_worker_change {
	KJOB_CHANGE_STARTED,
	KJOB_CHANGE_IDLE,
	KJOB_CHANGE_WOKEN,
	KJOB_CHANGE_BLOCKED,
	KJOB_CHANGE_UNBLOCKED,
	KJOB_CHANGE_EXITED,
};

#endif /* _TRACE_KJOB_TYPES */

#if !defined(_TRACE_KJOB_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_KJOB_H

#include <linux/tracepoint.h>

TRACE_DEFINE_ENUM(KJOB_SUCCEEDED);
TRACE_DEFINE_ENUM(KJOB_FAILED);
TRACE_DEFINE_ENUM(KJOB_DISCARDED);
TRACE_DEFINE_ENUM(KJOB_CANCELLED);
TRACE_DEFINE_ENUM(KJOB_INTERRUPTED);
TRACE_DEFINE_ENUM(KJOB_TIMED_OUT);
TRACE_DEFINE_ENUM(KJOB_DROPPED);
TRACE_DEFINE_ENUM(KJOB_SKIPPED);

TRACE_DEFINE_ENUM(KJOB_CHANGE_STARTED);
TRACE_DEFINE_ENUM(KJOB_CHANGE_IDLE);
TRACE_DEFINE_ENUM(KJOB_CHANGE_WOKEN);
TRACE_DEFINE_ENUM(KJOB_CHANGE_BLOCKED);
TRACE_DEFINE_ENUM(KJOB_CHANGE_UNBLOCKED);
TRACE_DEFINE_ENUM(KJOB_CHANGE_EXITED);

TRACE_EVENT(kjob_submit,
	TP_PROTO(const struct kjob_pool *pool, const struct kjob *job),
	TP_ARGS(pool, job),
	TP_STRUCT__entry(
		__array(char, pool, KJOB_NAME_MAX + 1)
		__field(u64, pool_id)
		__field(const void *, job)
		__field(void *, fn)
	),
	TP_fast_assign(
		memcpy(__entry->pool, pool->name, sizeof(__entry->pool));
		__entry->pool_id = pool->id;
		__entry->job = job;
		__entry->fn = job->fn;
	),
	TP_printk("pool=%s pool_id=%llu job=%p fn=%ps",
		  __entry->pool, __entry->pool_id, __entry->job, __entry->fn)
);

TRACE_EVENT(kjob_reject,
	TP_PROTO(const struct kjob_pool *pool, const struct kjob *job, int error),
	TP_ARGS(pool, job, error),
	TP_STRUCT__entry(
		__array(char, pool, KJOB_NAME_MAX + 1)
		__field(u64, pool_id)
		__field(const void *, job)
		__field(void *, fn)
		__field(int, error)
	),
	TP_fast_assign(
		memcpy(__entry->pool, pool->name, sizeof(__entry->pool));
		__entry->pool_id = pool->id;
		__entry->job = job;
		__entry->fn = job->fn;
		__entry->error = error;
	),
	TP_printk("pool=%s pool_id=%llu job=%p fn=%ps error=%d",
		  __entry->pool, __entry->pool_id, __entry->job, __entry->fn, __entry->error)
);

TRACE_EVENT(kjob_start,
	TP_PROTO(const struct kjob_pool *pool, const struct kjob *job, kjob_fn fn),
	TP_ARGS(pool, job, fn),
	TP_STRUCT__entry(
		__array(char, pool, KJOB_NAME_MAX + 1)
		__field(u64, pool_id)
		__field(const void *, job)
		__field(void *, fn)
		__field(int, worker)
	),
	TP_fast_assign(
		memcpy(__entry->pool, pool->name, sizeof(__entry->pool));
		__entry->pool_id = pool->id;
		__entry->job = job;
		__entry->fn = fn;
		__entry->worker = max(kjob_worker_id(pool), -1);
	),
	TP_printk("pool=%s pool_id=%llu job=%p fn=%ps worker=%d",
		  __entry->pool, __entry->pool_id, __entry->job, __entry->fn, __entry->worker)
);

TRACE_EVENT(kjob_steal,
	TP_PROTO(const struct kjob_pool *pool, const struct kjob *job, unsigned int from_cpu),
	TP_ARGS(pool, job, from_cpu),
	TP_STRUCT__entry(
		__array(char, pool, KJOB_NAME_MAX + 1)
		__field(u64, pool_id)
		__field(const void *, job)
		__field(unsigned int, from_cpu)
	),
	TP_fast_assign(
		memcpy(__entry->pool, pool->name, sizeof(__entry->pool));
		__entry->pool_id = pool->id;
		__entry->job = job;
		__entry->from_cpu = from_cpu;
	),
	TP_printk("pool=%s pool_id=%llu job=%p from_cpu=%u",
		  __entry->pool, __entry->pool_id, __entry->job, __entry->from_cpu)
);

TRACE_EVENT(kjob_end,
	TP_PROTO(const struct kjob_pool *pool, const struct kjob *job, long result,
		 enum kjob_outcome outcome),
	TP_ARGS(pool, job, result, outcome),
	TP_STRUCT__entry(
		__array(char, pool, KJOB_NAME_MAX + 1)
		__field(u64, pool_id)
		__field(const void *, job)
		__field(long, result)
		__field(unsigned int, outcome)
	),
	TP_fast_assign(
		memcpy(__entry->pool, pool->name, sizeof(__entry->pool));
		__entry->pool_id = pool->id;
		__entry->job = job;
		__entry->result = result;
		__entry->outcome = outcome;
	),
	TP_printk("pool=%s pool_id=%llu job=%p outcome=%s result=%ld",
		  __entry->pool, __entry->pool_id, __entry->job,
		  __print_symbolic(__entry->outcome,
				   { KJOB_SUCCEEDED, "succeeded" },
				   { KJOB_FAILED, "failed" },
				   { KJOB_DISCARDED, "discarded" },
				   { KJOB_CANCELLED, "cancelled" },
				   { KJOB_INTERRUPTED, "interrupted" },
				   { KJOB_TIMED_OUT, "timed-out" },
				   { KJOB_DROPPED, "dropped" },
				   { KJOB_SKIPPED, "skipped" }),
		  __entry->result)
);

TRACE_EVENT(kjob_worker,
	TP_PROTO(const struct kjob_pool *pool, unsigned int worker, enum kjob_worker_change change),
	TP_ARGS(pool, worker, change),
	TP_STRUCT__entry(
		__array(char, pool, KJOB_NAME_MAX + 1)
		__field(u64, pool_id)
		__field(unsigned int, worker)
		__field(unsigned int, change)
	),
	TP_fast_assign(
		memcpy(__entry->pool, pool->name, sizeof(__entry->pool));
		__entry->pool_id = pool->id;
		__entry->worker = worker;
		__entry->change = change;
	),
	TP_printk("pool=%s pool_id=%llu worker=%u change=%s",
		  __entry->pool, __entry->pool_id, __entry->worker,
		  __print_symbolic(__entry->change,
				   { KJOB_CHANGE_STARTED, "started" },
				   { KJOB_CHANGE_IDLE, "idle" },
				   { KJOB_CHANGE_WOKEN, "woken" },
				   { KJOB_CHANGE_BLOCKED, "blocked" },
				   { KJOB_CHANGE_UNBLOCKED, "unblocked" },
				   { KJOB_CHANGE_EXITED, "exited" }))
);

#endif /* _TRACE_KJOB_H */

#include <trace/define_trace.h>
