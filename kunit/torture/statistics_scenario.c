// SPDX-License-Identifier: GPL-2.0-only
/*
 * No counter decreases between two calls of kjob_pool_get_stats().
 */
#include "torture.h"

#define MAX_SAMPLES 256

static void check_counters_monotonic(const struct kjob_pool_stats *before,
				     const struct kjob_pool_stats *after)
{
	CHECK(after->state >= before->state);
	CHECK(after->peak_workers >= before->peak_workers);
	CHECK(after->accepted >= before->accepted);
	CHECK(after->succeeded >= before->succeeded);
	CHECK(after->failed >= before->failed);
	CHECK(after->rejected >= before->rejected);
	CHECK(after->discarded >= before->discarded);
	CHECK(after->cancelled >= before->cancelled);
	CHECK(after->interrupted >= before->interrupted);
	CHECK(after->timed_out >= before->timed_out);
	CHECK(after->dropped >= before->dropped);
	CHECK(after->skipped >= before->skipped);
	CHECK(after->stolen >= before->stolen);
	CHECK(after->inline_runs >= before->inline_runs);
	CHECK(after->unobserved >= before->unobserved);
	CHECK(after->leaks >= before->leaks);
	CHECK(after->spawn_failures >= before->spawn_failures);
	CHECK(after->context_switches >= before->context_switches);
	CHECK(after->blocked_ns >= before->blocked_ns);
	CHECK(after->stalls >= before->stalls);
}

/* The jobs make the pool grow, so that workers retire between the samples. */
void run_statistics_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct kjob_pool_stats before, after;

	kjob_pool_get_stats(tpool->pool, &before);
	run_wait_scenario(thread, tpool);
	for (int count = 1 + get_random_below(&thread->random, MAX_SAMPLES); count; count--) {
		kjob_pool_get_stats(tpool->pool, &after);
		check_counters_monotonic(&before, &after);
		before = after;
		cond_resched();
	}
}
