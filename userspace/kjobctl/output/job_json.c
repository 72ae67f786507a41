// SPDX-License-Identifier: MIT
/*
 * Strings are escaped by json-c. Numbers and constant strings need no escaping and are
 * appended directly, because printf() would dominate the run time with millions of jobs.
 */
#include <json.h>
#include <stdio.h>
#include <string.h>

#include "../util.h"
#include "job_json.h"
#include "results.h"

/* The buffer size for all keys and numbers of one line. */
#define NUMERIC_FIELDS_SIZE 512

static void print_string_field(const char *prefix, const char *text)
{
	struct json_object *string = check_allocation(json_object_new_string(text));

	fputs(prefix, stdout);
	fputs(json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE), stdout);
	json_object_put(string);
}

static char *append_field(char *output, const char *key, uint64_t number)
{
	return append_number(stpcpy(output, key), number);
}

static char *append_run_fields(char *output, const struct kjob_completion *completion)
{
	if (completion->worker == KJOB_WORKER_INLINE)
		output = stpcpy(output, ",\"worker\":\"caller\"");
	else
		output = append_field(output, ",\"worker\":", completion->worker);
	output = append_field(output, ",\"cpu\":", completion->cpu);
	return append_field(output, ",\"latency_ns\":", completion->end_ns - completion->submit_ns);
}

static void print_numeric_fields(const struct job_spec *spec,
				 const struct kjob_completion *completion)
{
	char text[NUMERIC_FIELDS_SIZE], *output = text;

	output = append_field(output, spec->name ? ",\"index\":" : "{\"job\":",
			      get_job_index(completion->id) + 1);
	output = stpcpy(stpcpy(output, ",\"outcome\":\""), get_outcome_name(completion->outcome));
	if (completion->result < 0)
		output = append_field(output, "\",\"result\":-", -(uint64_t)completion->result);
	else
		output = append_field(output, "\",\"result\":", completion->result);
	output = append_field(output, ",\"attempts\":", completion->attempts);
	if (spec->schedule->period_ns) {
		output = append_field(output, ",\"runs\":", completion->runs);
		output = append_field(output, ",\"failed_runs\":", completion->failed_runs);
		output = append_field(output, ",\"missed\":", completion->missed);
	}
	if (job_has_run(completion))
		output = append_run_fields(output, completion);
	fwrite(text, 1, output - text, stdout);
}

void print_job_json(const struct job_spec *spec, const struct kjob_completion *completion)
{
	if (spec->name)
		print_string_field("{\"job\":", spec->name);
	print_numeric_fields(spec, completion);
	if (completion->result < 0)
		print_string_field(",\"error\":", get_failure_cause(completion));
	if (completion->output_size)
		print_string_field(",\"output\":", format_output(spec->call.op, completion).text);
	fputs("}\n", stdout);
}
