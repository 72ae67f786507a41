/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_MONITOR_TRACE_H
#define KJOB_MONITOR_TRACE_H

#include <linux/kjob.h>

void __cold kjob_trace_submit(struct kjob_pool *pool, const struct kjob *job);
void __cold kjob_trace_reject(struct kjob_pool *pool, const struct kjob *job, int error);
void __cold kjob_trace_start(struct kjob_pool *pool, const struct kjob *job, kjob_fn fn);
void __cold kjob_trace_end(struct kjob_pool *pool, const struct kjob *job, long result,
			   enum kjob_outcome outcome);

#endif /* KJOB_MONITOR_TRACE_H */
