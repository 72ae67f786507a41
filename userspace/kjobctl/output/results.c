// SPDX-License-Identifier: MIT
#include <sys/param.h>

#include "../util.h"
#include "results.h"

/* KJOB_PENDING is the outcome of a detached job that was accepted. */
static bool is_successful(enum kjob_outcome outcome)
{
	return outcome == KJOB_SUCCEEDED || outcome == KJOB_PENDING;
}

uint32_t results_get_outcome_count(const struct line_results *results, enum kjob_outcome outcome)
{
	if (results->details)
		return results->details->outcome_counts[outcome];
	return outcome == results->outcome ? results->ended : 0;
}

struct result_details results_get_details(const struct line_results *results)
{
	struct result_details details = {};

	details.outcome_counts[results->outcome] = results->ended;
	return results->details ? *results->details : details;
}

struct kjob_completion results_get_representative(const struct line_results *results)
{
	struct kjob_completion representative = { .outcome = results->outcome,
						  .result = results->result };

	if (results->details) {
		representative.output_size = results->details->output_size;
		memcpy(representative.output, results->details->output, representative.output_size);
	}
	return representative;
}

static struct result_details *allocate_details(struct line_results *results)
{
	if (!results->details) {
		results->details = xcalloc(1, sizeof(*results->details));
		results->details->outcome_counts[results->outcome] = results->ended;
	}
	return results->details;
}

static void set_representative(struct line_results *results,
			       const struct kjob_completion *completion)
{
	if (completion->output_size || results->details) {
		allocate_details(results)->output_size = completion->output_size;
		memcpy(results->details->output, completion->output, completion->output_size);
	}
	results->outcome = completion->outcome;
	results->result = completion->result;
}

static void add_times(struct line_results *results, const struct kjob_completion *completion)
{
	if (!results->start_ns || completion->start_ns < results->start_ns) {
		results->submit_ns = completion->submit_ns;
		results->start_ns = completion->start_ns;
	}
	results->end_ns = MAX(results->end_ns, completion->end_ns);
}

static void add_error(struct line_results *results, const struct job_spec *spec,
		      const struct kjob_completion *completion)
{
	if (kjob_get_skip_reason(completion) == KJOB_DEP_UNUSED)
		return;
	results->has_error = true;
	if (completion->outcome != KJOB_CANCELLED && completion->outcome != KJOB_INTERRUPTED)
		results->has_failure = !(spec->plan_flags & KJOB_PLAN_OPTIONAL);
}

void results_add(struct line_results *results, const struct job_spec *spec,
		 const struct kjob_completion *completion)
{
	if (results->ended && completion->outcome != results->outcome)
		allocate_details(results);
	if (!results->ended ||
	    (is_successful(results->outcome) && !is_successful(completion->outcome)))
		set_representative(results, completion);
	if (spec->schedule->period_ns) {
		struct result_details *details = allocate_details(results);

		details->runs += completion->runs;
		details->failed_runs += completion->failed_runs;
		details->missed += completion->missed;
	}

	if (!is_successful(completion->outcome))
		add_error(results, spec, completion);
	if (results->details)
		results->details->outcome_counts[completion->outcome]++;
	results->ended++;
	results->attempts += completion->attempts;
	if (job_has_run(completion))
		add_times(results, completion);
}

void results_free(struct line_results *results)
{
	free(results->details);
}

static bool has_outcome(const struct line_results *results, enum kjob_outcome outcome)
{
	return results_get_outcome_count(results, outcome);
}

/*
 * A job is skipped for the reason of the first input that decides its condition. If another
 * input fails later, the line is not unused, so the exit status does not depend on timing.
 */
static void add_late_failures(const struct workload *workload, struct line_results *all_results)
{
	for (uint32_t position = 0; position < workload->nr_specs; position++) {
		const struct job_spec *spec = &workload->specs[workload->order[position]];
		struct line_results *results = &all_results[workload->order[position]];

		if (!has_outcome(results, KJOB_SKIPPED) || spec->condition == KJOB_ON_FAILURE)
			continue;
		for (uint32_t i = 0; i < spec->nr_inputs; i++) {
			if (all_results[spec->inputs[i]].has_failure)
				add_error(results, spec,
					  &(struct kjob_completion){ .outcome = KJOB_SKIPPED });
		}
	}
}

/*
 * Returns the reason that @spec gives for ignoring the errors of its inputs. At this point,
 * @results->ignore_reason is the reason that a dependent of @spec has set, if any.
 */
static enum ignore_reason get_input_ignore_reason(const struct job_spec *spec,
						  const struct line_results *results)
{
	bool started = results->attempts || results_get_details(results).runs;

	if (spec->condition == KJOB_ON_FAILURE) {
		bool is_error_free = !results->has_error || results->ignore_reason ||
				     (spec->plan_flags & KJOB_PLAN_OPTIONAL);

		return is_error_free && !has_outcome(results, KJOB_SKIPPED) ? IGNORE_HANDLED :
									      IGNORE_NONE;
	}
	/* A race decided by an unused input is skipped, but still cancels its other inputs. */
	if (started || (is_race(spec) && !results->has_error))
		return is_race(spec) ? IGNORE_SUPERSEDED : IGNORE_NONE;
	/* If @spec never started, its ignore reason also covers the input that caused that. */
	return spec->condition == KJOB_ALWAYS ? IGNORE_NONE : results->ignore_reason;
}

bool evaluate_results(const struct workload *workload, struct line_results *all_results)
{
	bool success = true;

	add_late_failures(workload, all_results);
	/* Visit dependents before their inputs. */
	for (uint32_t position = workload->nr_specs; position--;) {
		const struct job_spec *spec = &workload->specs[workload->order[position]];
		struct line_results *results = &all_results[workload->order[position]];
		enum ignore_reason ignore_reason = get_input_ignore_reason(spec, results);

		for (uint32_t i = 0; ignore_reason && i < spec->nr_inputs; i++)
			all_results[spec->inputs[i]].ignore_reason = ignore_reason;

		if (!results->has_error)
			results->ignore_reason =
				has_outcome(results, KJOB_SKIPPED) ? IGNORE_UNUSED : IGNORE_NONE;
		else if (spec->plan_flags & KJOB_PLAN_OPTIONAL)
			results->ignore_reason = IGNORE_OPTIONAL;
		if (results->ended < spec->count || (results->has_error && !results->ignore_reason))
			success = false;
	}
	return success;
}
