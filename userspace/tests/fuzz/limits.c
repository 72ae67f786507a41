// SPDX-License-Identifier: MIT
/* Asserts the device's limits on parsed job and pool options. */
#include <ctype.h>

#include "harness.h"

static void check_call(const struct call *call)
{
	const struct kjob_op_info *info = &call->op->info;

	for (const struct kjob_arg_info *arg = info->args; arg < info->args + info->nr_args;
	     arg++) {
		if (arg->type != KJOB_ARG_FILE)
			assert(call->args[arg->slot] >= arg->min &&
			       call->args[arg->slot] <= arg->max);
		else if (call->path)
			assert(call->file_slot == arg->slot);
		else
			assert(arg->flags & KJOB_ARG_OPTION);
	}
}

void check_pool_name(const char *name)
{
	assert(*name && strlen(name) <= KJOB_NAME_MAX);
	for (; *name; name++)
		assert(isalnum((unsigned char)*name) || strchr("_.-", *name));
}

void check_job_options(const struct job_options *job)
{
	const struct kjob_plan *plan = &job->plan;

	check_call(&job->call);
	if (*job->pool_name)
		check_pool_name(job->pool_name);
	assert(job->count >= 1 && job->count <= MAX_JOBS);
	assert(job->priority <= KJOB_PRIO_LOW);
	assert(job->limit <= MAX_JOBS && (job->limit || !job->limit_name));
	assert((plan->delay_ns | plan->timeout_ns | plan->period_ns) <= INT64_MAX);
	assert(plan->period_ns ? plan->period_ns >= NSEC_PER_USEC : !plan->runs);
	assert(plan->retries <= KJOB_RETRIES_MAX && (plan->retries || !plan->backoff_ns));
	assert(plan->backoff_ns <= KJOB_BACKOFF_MAX_NS);
}

void check_pool_limits(const struct pool_options *options)
{
	const struct kjob_pool_params *params = &options->params;

	/* Zero selects the default, so an option that was given must not parse to zero. */
	assert(!params->core_workers == !(params->set & KJOB_PARAM_CORE_WORKERS));
	assert(!params->max_workers == !(params->set & KJOB_PARAM_MAX_WORKERS));
	assert(!params->capacity == !(params->set & KJOB_PARAM_CAPACITY));
	assert(!params->keepalive_ms == !(params->set & KJOB_PARAM_KEEPALIVE));
	assert(!params->growth == !(params->set & KJOB_PARAM_GROWTH));
	assert(!params->cpus_size == !CPU_COUNT_S(sizeof(options->cpus), options->cpus.set));

	assert(params->max_workers <= KJOB_WORKERS_MAX);
	assert(params->core_workers <= (params->max_workers ?: KJOB_WORKERS_MAX));
	assert(params->capacity <= KJOB_CAPACITY_MAX || params->capacity == KJOB_HANDOFF);
	assert(params->nice >= -20 && params->nice <= 19);
	assert(params->policy <= KJOB_BLOCK && params->growth <= KJOB_GROW_WHEN_FULL);
}
