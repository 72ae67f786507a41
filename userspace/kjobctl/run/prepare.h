/* SPDX-License-Identifier: MIT */
#ifndef KJOBCTL_PREPARE_H
#define KJOBCTL_PREPARE_H

#include "../parse/workload.h"

/* The pool of jobs without --pool: @name or, if that is empty, a private pool with @options. */
struct default_pool {
	const char *command;
	char name[KJOB_NAME_MAX + 1];
	struct pool_options options;
};

/*
 * Checks the files and pools that @workload names, and creates its pools, plans, semaphores
 * and scope, which starts the deadline. Exits if the workload cannot run. Returns the number
 * of barrier jobs submitted; see indirect_inputs.h.
 */
uint32_t prepare_workload(struct workload *workload, const struct default_pool *default_pool);

#endif
