/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_DEVICE_DEPENDENCY_H
#define KJOB_DEVICE_DEPENDENCY_H

#include "plan.h"

int kjob_deps_link(struct kjob_dev_plan *plan, const struct kjob_plan *params,
		   const struct kjob_plan_batch *batch);
void kjob_deps_unlink(struct kjob_dev_plan *plan);
void kjob_deps_add_result(struct kjob_dev_plan *plan, struct kjob_dep_result result);
bool kjob_deps_evaluate(struct kjob_file *file);
void kjob_deps_run_work(struct work_struct *work);

/* If this returns true, plan->decision is final. */
static inline bool kjob_deps_is_decided(const struct kjob_dev_plan *plan)
{
	/*
	 * Order the load of plan->state before loads of plan->decision. Pairs with
	 * smp_store_release() in try_decide().
	 */
	return smp_load_acquire(&plan->state) == KJOB_DEPS_DECIDED;
}

#endif /* KJOB_DEVICE_DEPENDENCY_H */
