// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <sys/param.h>

#include "../pool.h"
#include "summary.h"

void summary_start(struct summary *summary, const struct workload *workload)
{
	*summary = (struct summary){
		.workload = workload,
		.pools = xcalloc(workload->nr_pools, sizeof(*summary->pools)),
	};
	for (const struct job_pool *pool = workload->pools; pool; pool = pool->next) {
		struct pool_usage *usage = &summary->pools[pool->index];

		read_pool_stats(pool->id, &usage->first);
		usage->last = usage->first;
		usage->peak_workers = usage->first.workers;
		usage->shown_workers = usage->first.workers;
	}
	timings_init(&summary->timings);
	summary->start_ns = get_time_ns();
}

void summary_add(struct summary *summary, const struct kjob_completion *completion)
{
	summary->ended++;
	if (!summary->outcomes[completion->outcome]++)
		summary->first_completions[completion->outcome] = *completion;
	summary->inline_runs += completion->worker == KJOB_WORKER_INLINE;
	if (job_has_run(completion))
		timings_add(&summary->timings, completion);
}

void summary_sample_pools(struct summary *summary)
{
	for (const struct job_pool *pool = summary->workload->pools; pool; pool = pool->next) {
		struct pool_usage *usage = &summary->pools[pool->index];

		read_pool_stats(pool->id, &usage->last);
		/* stats.peak_workers is exact, but may predate this run. */
		if (usage->last.peak_workers > usage->first.peak_workers)
			usage->peak_workers = usage->last.peak_workers;
		usage->peak_workers = MAX(usage->peak_workers, usage->last.workers);
	}
}

static enum kjob_outcome get_success_outcome(const struct summary *summary)
{
	return summary->workload->detach ? KJOB_PENDING : KJOB_SUCCEEDED;
}

void summary_stop(struct summary *summary)
{
	summary->elapsed_ns = get_time_ns() - summary->start_ns;
	summary_sample_pools(summary);
}

static void add_outcomes(const struct summary *summary, struct table *table)
{
	for (enum kjob_outcome outcome = 0; outcome < NR_OUTCOMES; outcome++) {
		uint32_t job_count = summary->outcomes[outcome];

		if (job_count && (outcome == KJOB_FAILED || outcome == KJOB_REJECTED))
			table_add_item(table, get_outcome_name(outcome), "%u (%s)", job_count,
				       get_failure_cause(&summary->first_completions[outcome]));
		else if (job_count || outcome == get_success_outcome(summary))
			table_add_item(table, get_outcome_name(outcome), "%u", job_count);
	}
	if (summary->ended < summary->workload->nr_jobs)
		table_add_item(table, "still running", "%u",
			       summary->workload->nr_jobs - summary->ended);
}

static void add_times(struct summary *summary, struct table *table)
{
	struct timings *timings = &summary->timings;
	double rate = (double)timings->count * NSEC_PER_SEC / (double)summary->elapsed_ns;

	timings_finish(timings);
	table_add_item(table, "elapsed", "%s", format_duration(summary->elapsed_ns).text);
	table_add_item(table, "jobs a second", "%.*f", rate < 100 ? 2 : 0, rate);
	if (timings->count) {
		table_add_item(table, "median latency", "%s",
			       format_duration(timings_get_latency(timings, 50)).text);
		table_add_item(table, "p95 latency", "%s",
			       format_duration(timings_get_latency(timings, 95)).text);
	}
}

static void add_scheduling(const struct summary *summary, struct table *table)
{
	uint64_t workers = 0, switches = 0, steals = 0;

	for (size_t i = 0; i < summary->workload->nr_pools; i++) {
		const struct pool_usage *pool = &summary->pools[i];

		workers += pool->peak_workers;
		switches += pool->last.context_switches - pool->first.context_switches;
		steals += pool->last.stolen - pool->first.stolen;
	}
	table_add_item(table, "peak workers", "%" PRIu64, workers);
	table_add_item(table, "peak concurrency", "%zu",
		       timings_get_peak_concurrency(&summary->timings));
	table_add_item(table, "context switches", "%" PRIu64, switches);
	table_add_item(table, "steals", "%" PRIu64, steals);
	table_add_item(table, "inline runs", "%u", summary->inline_runs);
}

void summary_tabulate(struct summary *summary, struct table *table)
{
	add_outcomes(summary, table);
	if (summary->workload->detach)
		return;
	add_times(summary, table);
	add_scheduling(summary, table);
}

void summary_free(struct summary *summary)
{
	timings_free(&summary->timings);
	free(summary->pools);
}
