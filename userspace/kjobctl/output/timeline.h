/* SPDX-License-Identifier: MIT */
/* --timeline: writes Chrome trace JSON, with a process per pool and a thread per worker. */
#ifndef KJOBCTL_TIMELINE_H
#define KJOBCTL_TIMELINE_H

#include "../parse/workload.h"

/*
 * The workload's pools must exist. Timestamps are relative to this call. Exits if @path
 * cannot be created.
 */
struct timeline *timeline_open(const char *path, const struct workload *workload);

void timeline_add(struct timeline *timeline, const struct kjob_completion *completion);

/* Frees @timeline. If any write failed, prints an error and returns false. */
bool timeline_close(struct timeline *timeline);

#endif
