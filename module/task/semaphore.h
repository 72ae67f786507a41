/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_TASK_SEMAPHORE_H
#define KJOB_TASK_SEMAPHORE_H

#include "task.h"

bool kjob_take_permit(struct kjob_task *task);
void kjob_return_permit(struct kjob_task *task);
enum kjob_edge kjob_push_holder(struct kjob_search *search, struct kjob_semaphore *semaphore,
				unsigned int *index);

#endif /* KJOB_TASK_SEMAPHORE_H */
