// SPDX-License-Identifier: MIT
#include <string.h>

#include "../util.h"
#include "job_options.h"
#include "pool_options.h"

static struct kjob_plan *get_plan(struct job_options *job)
{
	return &job->plan;
}

static void set_count(void *target, struct value value)
{
	struct job_options *job = target;

	job->count = parse_number(value, 1, MAX_JOBS);
}

static void set_priority(void *target, struct value value)
{
	static const char *const names[] = { [KJOB_PRIO_NORMAL] = "normal",
					     [KJOB_PRIO_HIGH] = "high",
					     [KJOB_PRIO_LOW] = "low",
					     NULL };
	struct job_options *job = target;

	job->priority = parse_choice(value, names);
}

static void set_pool(void *target, struct value value)
{
	struct job_options *job = target;

	parse_pool_name(value.text, job->pool_name);
}

static void set_delay(void *job, struct value value)
{
	get_plan(job)->delay_ns = parse_duration(value, 0, INT64_MAX);
}

static void set_timeout(void *job, struct value value)
{
	get_plan(job)->timeout_ns = parse_duration(value, 1, INT64_MAX);
}

static void set_period(void *job, struct value value)
{
	get_plan(job)->period_ns = parse_duration(value, NSEC_PER_USEC, INT64_MAX);
}

static void set_runs(void *job, struct value value)
{
	get_plan(job)->runs = parse_number(value, 1, UINT32_MAX);
}

static void set_retries(void *job, struct value value)
{
	get_plan(job)->retries = parse_number(value, 0, KJOB_RETRIES_MAX);
}

static void set_backoff(void *job, struct value value)
{
	get_plan(job)->backoff_ns = parse_duration(value, 0, KJOB_BACKOFF_MAX_NS);
}

static void set_limit(void *target, struct value value)
{
	const char *equals = strchr(value.text, '=');
	struct job_options *job = target;

	if (job->limit)
		die(EXIT_USAGE, "%s: a job accepts only one limit", value.name);
	if (equals) {
		job->limit_name = check_allocation(strndup(value.text, equals - value.text));
		value.text = equals + 1;
	}
	job->limit = parse_number(value, 1, MAX_JOBS);
}

struct option_group get_job_option_group(struct job_options *job)
{
	static const struct option_def definitions[] = {
		{ "--count", "N", "number of identical jobs (default: 1)", set_count },
		{ "--priority", "PRIORITY", "high, normal (default) or low", set_priority },
		{ "--pool", "NAME", "run the jobs in this pool", set_pool },
		{ "--delay", "DURATION", "wait this long before starting", set_delay },
		{ "--timeout", "DURATION", "limit each attempt, from when it is ready",
		  set_timeout },
		{ "--every", "DURATION", "repeat with this period", set_period },
		{ "--runs", "N", "stop repeating after N runs", set_runs },
		{ "--retries", "N", "retry up to N times on failure or timeout", set_retries },
		{ "--backoff", "DURATION", "first retry delay; doubles with each retry",
		  set_backoff },
		{ "--limit", "[NAME=]N", "run at most N of these jobs concurrently", set_limit },
		{}
	};

	return (struct option_group){ "Job options:", definitions, job };
}

static void add_inputs(struct job_options *job, struct value value, enum kjob_when condition)
{
	size_t length = job->input_names ? strlen(job->input_names) : 0;

	if (length && job->plan.follow != condition)
		die(EXIT_USAGE,
		    "%s: a job accepts only one of --after, --after-any, --first-success, --on-failure and --always (use an intermediate nop job to combine them)",
		    value.name);
	if (!value.text[strspn(value.text, ",")])
		die(EXIT_USAGE, "%s: the list of input names is empty", value.name);

	job->plan.follow = condition;
	job->input_names =
		check_allocation(realloc(job->input_names, length + strlen(value.text) + 2));
	stpcpy(stpcpy(job->input_names + length, value.text), ",");
}

static void set_after(void *job, struct value value)
{
	add_inputs(job, value, KJOB_AFTER_ALL);
}

static void set_after_any(void *job, struct value value)
{
	add_inputs(job, value, KJOB_AFTER_ANY);
}

static void set_first_success(void *job, struct value value)
{
	add_inputs(job, value, KJOB_AFTER_FIRST_SUCCESS);
}

static void set_on_failure(void *job, struct value value)
{
	add_inputs(job, value, KJOB_ON_FAILURE);
}

static void set_always(void *job, struct value value)
{
	add_inputs(job, value, KJOB_ALWAYS);
}

static void set_optional(void *job, struct value value)
{
	get_plan(job)->flags |= KJOB_PLAN_OPTIONAL;
}

struct option_group get_dependency_option_group(struct job_options *job)
{
	static const struct option_def definitions[] = {
		{ "--after", "NAME,...", "run once all inputs have succeeded", set_after },
		{ "--after-any", "NAME,...", "run if the first input to end succeeds",
		  set_after_any },
		{ "--first-success", "NAME,...", "run once any input succeeds", set_first_success },
		{ "--on-failure", "NAME,...", "run as a fallback if an input fails",
		  set_on_failure },
		{ "--always", "NAME,...", "run once all inputs end, with any outcome", set_always },
		{ "--optional", NULL, "count this line's failure as a success", set_optional },
		{}
	};

	return (struct option_group){ "Dependencies:", definitions, job };
}

void parse_job_options(struct job_options *job, struct syntax syntax, struct words words)
{
	/* groups[0] is for the operation's options, which take precedence after its name. */
	struct option_group groups[MAX_OPTION_GROUPS + 1] = { [1] = get_job_option_group(job) };

	job->count = 1;
	for (int i = 0; syntax.groups && syntax.groups[i].options; i++)
		groups[i + 2] = syntax.groups[i];

	syntax.groups = groups + 1;
	syntax.options_first = true;
	words = parse_options(&syntax, words);
	if (!words.count)
		die(EXIT_USAGE, "the OPERATION is missing (see 'kjobctl ops')");
	job->call.op = find_operation(shift_word(&words));

	groups[0] = get_call_option_group(&job->call);
	syntax.groups = groups;
	syntax.options_first = false;
	parse_call_arguments(&job->call, parse_options(&syntax, words));

	if (job->plan.runs && !job->plan.period_ns)
		die(EXIT_USAGE, "--runs needs --every");
	if (job->plan.backoff_ns && !job->plan.retries)
		die(EXIT_USAGE, "--backoff needs --retries");
}

void free_job_options(struct job_options *job)
{
	free(job->call.path);
	free(job->limit_name);
	free(job->input_names);
}
