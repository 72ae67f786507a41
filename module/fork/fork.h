/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_FORK_FORK_H
#define KJOB_FORK_FORK_H

#include "../core/forking.h"

/* Returns the job that @exec is running, or NULL if that job is detached. */
static inline struct kjob *kjob_get_exec_job(const struct kjob_exec *exec)
{
	return kjob_is_detached_fn(exec->job) ? NULL : exec->job;
}

#endif /* KJOB_FORK_FORK_H */
