/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Waiting for jobs and pools. See wait.c.
 */
#ifndef KJOB_CORE_WAIT_H
#define KJOB_CORE_WAIT_H

#include "job.h"

struct kjob_wait;

typedef bool (*kjob_pool_predicate)(struct kjob_pool *pool, unsigned int argument);

void kjob_wait_init(void);
void kjob_annotate_wait(struct kjob *job);
long kjob_wait_unannotated(struct kjob *job, unsigned int sleep_state);
void kjob_walk_waiters(void (*visit)(const struct task_struct *task, const struct kjob *job,
				     void *data),
		       void *data);

int kjob_prepare_pool_wait(struct kjob_pool *pool, long timeout);
int kjob_wait_for_pool(struct kjob_pool *pool, kjob_pool_predicate is_done, unsigned int argument,
		       long timeout);
void kjob_wake_pool_waiters(struct kjob_pool *pool);
bool kjob_set_idle_and_wake(struct kjob *job, unsigned int bits, unsigned int veto);
bool kjob_is_saturated(const struct kjob_pool *pool);
void kjob_wake_helpers(struct kjob_pool *pool);
int kjob_wait_until(struct kjob_wait *wait, unsigned int sleep_state, long timeout);

#endif /* KJOB_CORE_WAIT_H */
