// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tracepoint definitions. They are exported so that other modules can attach probes.
 */
#include "../core/exec.h"

#define CREATE_TRACE_POINTS
#include <trace/events/kjob.h>

EXPORT_TRACEPOINT_SYMBOL_GPL(kjob_submit);
EXPORT_TRACEPOINT_SYMBOL_GPL(kjob_reject);
EXPORT_TRACEPOINT_SYMBOL_GPL(kjob_start);
EXPORT_TRACEPOINT_SYMBOL_GPL(kjob_steal);
EXPORT_TRACEPOINT_SYMBOL_GPL(kjob_end);
EXPORT_TRACEPOINT_SYMBOL_GPL(kjob_worker);

void kjob_trace_submit(struct kjob_pool *pool, const struct kjob *job)
{
	trace_kjob_submit(pool, job);
}

void kjob_trace_reject(struct kjob_pool *pool, const struct kjob *job, int error)
{
	trace_kjob_reject(pool, job, error);
}

void kjob_trace_start(struct kjob_pool *pool, const struct kjob *job, kjob_fn fn)
{
	trace_kjob_start(pool, job, fn);
}

void kjob_trace_end(struct kjob_pool *pool, const struct kjob *job, long result,
		    enum kjob_outcome outcome)
{
	trace_kjob_end(pool, job, result, outcome);
}
