/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_TASK_DEPENDENCY_H
#define KJOB_TASK_DEPENDENCY_H

#include "task.h"

void kjob_dependencies_init(void);
bool kjob_attach_inputs(struct kjob_task *task);
void kjob_detach_inputs(struct kjob_task *task, bool may_sleep);
enum kjob_edge kjob_visit_input(struct kjob_task *task, unsigned int *index,
				struct kjob_search *search);
void kjob_set_idle_and_notify(struct kjob_task *task, unsigned int bits);
bool kjob_notify_rejection(struct kjob_task *task, int err);
enum kjob_task_marks kjob_close_promise(struct kjob_task *task);

static inline struct kjob_dep_result kjob_get_decision(const struct kjob_input *decider)
{
	return kjob_decide(decider->when,
			   (struct kjob_dep_result){ decider->dep_status, decider->result });
}

/* kjob_detach_inputs() for the usual link of a chain: one input, whose success has decided. */
static inline bool kjob_try_detach_sole_input(struct kjob_task *task)
{
	/* Orders later accesses to the input after this. Pairs with kjob_unlink_input(). */
	if (task->nr_inputs > 1 || smp_load_acquire(&task->inputs->is_linked) ||
	    kjob_get_decision(task->inputs).status != KJOB_DEP_SUCCESS)
		return false;
	task->nr_inputs = 0;
	return true;
}

#endif /* KJOB_TASK_DEPENDENCY_H */
