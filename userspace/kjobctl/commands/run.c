// SPDX-License-Identifier: MIT
#include <locale.h>

#include "../parse/jobfile.h"
#include "../run/engine.h"
#include "../util.h"
#include "commands.h"

static void set_fail_fast(void *target, struct value value)
{
	struct workload *workload = target;

	workload->fail_fast = true;
}

static void set_deadline(void *target, struct value value)
{
	struct workload *workload = target;

	workload->deadline_ns = parse_duration(value, 1, INT64_MAX);
}

static void set_default_pool(void *name, struct value value)
{
	parse_pool_name(value.text, name);
}

int cmd_run(struct syntax syntax, struct words words)
{
	static const struct option_def run_options[] = {
		{ "--fail-fast", NULL, "cancel all jobs at the first unhandled failure",
		  set_fail_fast },
		{ "--deadline", "DURATION", "time out all pending jobs after DURATION",
		  set_deadline },
		{}
	};
	static const struct option_def default_pool_options[] = {
		{ "--pool", "NAME", "use this named pool (default: a private pool)",
		  set_default_pool },
		{}
	};
	struct default_pool pool = { .command = syntax.command };
	struct output_options output = {};
	struct workload workload = {};
	const struct option_group groups[] = {
		{ "Run options:", run_options, &workload },
		{ "For lines that name no pool:", default_pool_options, pool.name },
		get_pool_option_group(&pool.options),
		get_output_option_group(&output),
		{ "On a line, 'NAME: OPERATION [ARG...] [OPTION...]':",
		  get_job_option_group(NULL).options, NULL },
		get_dependency_option_group(NULL),
		{}
	};
	size_t size;
	char *text;

	syntax.groups = groups;
	workload.path = parse_one_argument(&syntax, words);
	if (!workload.path)
		die(EXIT_USAGE, "run: the JOBFILE is missing");

	/* A job file is UTF-8, whatever the user's locale. */
	setlocale(LC_CTYPE, "C.UTF-8");
	text = read_job_file(workload.path, &size);
	parse_job_file(&workload, text, size);
	return run_workload(&workload, &pool, output);
}
