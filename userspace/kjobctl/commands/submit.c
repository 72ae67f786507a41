// SPDX-License-Identifier: MIT
#include <string.h>

#include "../run/engine.h"
#include "../util.h"
#include "commands.h"

int cmd_submit(struct syntax syntax, struct words words)
{
	static const struct option_def submit_options[] = {
		{ "--detach", NULL, "return once the jobs are accepted; needs --pool", set_flag },
		{}
	};
	struct default_pool pool = { .command = syntax.command };
	struct output_options output = {};
	struct workload workload = {};
	const struct option_group groups[] = { { "Submit options:", submit_options,
						 &workload.detach },
					       get_pool_option_group(&pool.options),
					       get_output_option_group(&output),
					       {} };
	struct job_options job = {};

	syntax.groups = groups;
	parse_job_options(&job, syntax, words);
	if (workload.detach && !*job.pool_name)
		die(EXIT_USAGE,
		    "--detach needs --pool, since a private pool terminates when kjobctl exits");
	if (workload.detach && job.limit)
		die(EXIT_USAGE,
		    "--detach conflicts with --limit, which is released when kjobctl exits");
	if (workload.detach && output.timeline_path)
		die(EXIT_USAGE,
		    "--detach conflicts with --timeline, since detached jobs report no timestamps");

	memcpy(pool.name, job.pool_name, sizeof(pool.name));
	workload_add_jobs(&workload, NULL, 0, &job);
	free_job_options(&job);
	workload.order = xcalloc(1, sizeof(*workload.order));
	return run_workload(&workload, &pool, output);
}
