/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Stop requests. See cancel.c.
 */
#ifndef KJOB_CORE_CANCEL_H
#define KJOB_CORE_CANCEL_H

#include <linux/workqueue.h>

#include "job.h"

void kjob_interrupt_all_jobs(struct kjob_pool *pool);
void kjob_sync_signal(struct kjob_exec *exec, int nesting);
void kjob_reset_signal(struct kjob_exec *exec);
void kjob_forward_stop_begin(struct work_struct *work, work_func_t stop);
void kjob_forward_stop_end(struct work_struct *work);
bool kjob_stop_and_claim(struct kjob *job, enum kjob_stop_request request, bool may_sleep);

#endif /* KJOB_CORE_CANCEL_H */
