/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Selection of the jobs whose latency is measured.
 *
 * Each lane has the ring index of its next sample, which a job on the list brings one closer. The
 * job at that index gets a timestamp and KJOB_SAMPLED, and runs through kjob_run_sampled().
 */
#ifndef KJOB_MONITOR_LATENCY_H
#define KJOB_MONITOR_LATENCY_H

#include "../core/pool.h"

void __cold kjob_begin_sample(struct kjob_lane *lane, struct kjob *job, unsigned long index);
bool kjob_run_sampled(struct kjob_exec *exec, struct kjob *job);
bool kjob_sample_restart(struct kjob_pool *pool);
void kjob_reset_sample_weights(struct kjob_pool *pool);

#endif /* KJOB_MONITOR_LATENCY_H */
