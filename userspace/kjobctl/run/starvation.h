/* SPDX-License-Identifier: MIT */
#ifndef KJOBCTL_STARVATION_H
#define KJOBCTL_STARVATION_H

#include "submit_queue.h"

/* Exits if unbounded periodic jobs could keep other jobs of @workload from being submitted. */
void check_starvation(const struct workload *workload, struct submit_queues queues);

#endif
