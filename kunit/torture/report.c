// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reports of failed checks and stalled rounds.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/sched/debug.h>
#include <linux/stacktrace.h>

#include "torture.h"

#define MAX_LOGGED_FAILURES 10

static atomic_t failure_count, step_count;

bool check_condition(bool is_true, const char *condition, const char *function)
{
	if (!is_true && atomic_inc_return(&failure_count) <= MAX_LOGGED_FAILURES)
		pr_err("BUG: %s: expected %s\n", function, condition);
	return is_true;
}

unsigned int get_failure_count(void)
{
	return atomic_read(&failure_count);
}

/* The stall timeout applies to each step, because a long round is slow on a busy host. */
void count_step(void)
{
	atomic_inc(&step_count);
}

unsigned int get_step_count(void)
{
	return atomic_read(&step_count);
}

static void dump_pool(const struct kjob_pool_view *view)
{
	const struct kjob_pool_stats *stats = &view->stats;
	const struct kjob_entry *entry;

	pr_err("%s: state %u, workers %u (%u blocked), running %u, queued %u, waiting %u\n",
	       view->name, stats->state, stats->workers, stats->blocked_workers, stats->running,
	       stats->queued, stats->waiting);
	pr_err("  slots: %u free, %u reserved; %u blocked submitters\n", stats->free_places,
	       stats->reserved, stats->blocked_submitters);
	list_for_each_entry(entry, &view->entries, node) {
		pr_err("  kind %u, worker %u, CPU %u, state %u, job %s, awaits %u\n", entry->kind,
		       entry->worker, entry->cpu, entry->state, entry->name ?: "none",
		       entry->awaits);
		stack_trace_print(entry->frames, entry->nr_frames, 4);
	}
}

/* Only for a stalled round, whose state no longer changes. */
void dump_round(struct round *round)
{
	struct kjob_snapshot *snapshot __free(kjob_snapshot_free) =
		kjob_snapshot_take(NULL, NULL, KJOB_SNAPSHOT_STACKS);
	const struct kjob_pool_view *view;

	pr_err("has_deep_waits %d, has_realtime_threads %d, has_cpu_masks %d, had_low_stack %d\n",
	       round->has_deep_waits, round->has_realtime_threads, round->has_cpu_masks,
	       READ_ONCE(round->had_low_stack));
	if (!IS_ERR_OR_NULL(snapshot))
		list_for_each_entry(view, &snapshot->pools, node)
			dump_pool(view);

	for (int i = 0; i < round->nr_threads; i++) {
		const struct scenario *scenario = READ_ONCE(round->threads[i].scenario);

		if (!scenario)
			continue;
		pr_err("thread %d is in scenario '%s'\n", i, scenario->name);
		sched_show_task(round->threads[i].kthread);
	}
}
