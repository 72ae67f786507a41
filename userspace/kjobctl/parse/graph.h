/* SPDX-License-Identifier: MIT */
#ifndef KJOBCTL_GRAPH_H
#define KJOBCTL_GRAPH_H

#include "workload.h"

/* The dependents of spec i are @indexes[@offsets[i]] up to @indexes[@offsets[i + 1]]. */
struct dependents {
	uint32_t *indexes;
	uint32_t *offsets;
};

struct dependents find_dependents(const struct job_spec *specs, uint32_t count);
void free_dependents(struct dependents *dependents);

/*
 * Returns the indexes of @specs, with inputs before their dependents and otherwise in file
 * order. The caller frees the array. On a cycle, exits with an error located in @path.
 */
uint32_t *sort_by_dependencies(const struct job_spec *specs, uint32_t count, const char *path);

#endif
