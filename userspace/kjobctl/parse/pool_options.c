// SPDX-License-Identifier: MIT
#include <string.h>

#include "../util.h"
#include "pool_options.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

const char *const policy_names[] = {
	[KJOB_ABORT] = "abort",	    [KJOB_CALLER_RUNS] = "caller-runs",
	[KJOB_DISCARD] = "discard", [KJOB_DISCARD_OLDEST] = "discard-oldest",
	[KJOB_BLOCK] = "block",	    NULL
};

const char *const growth_names[] = { [KJOB_GROW_DEFAULT] = "",
				     [KJOB_GROW_WHEN_BLOCKED] = "blocked",
				     [KJOB_GROW_WHEN_FULL] = "full",
				     NULL };

static struct kjob_pool_params *mark_param_set(struct pool_options *options, enum kjob_param param)
{
	options->params.set |= param;
	return &options->params;
}

static void set_workers(void *options, struct value value)
{
	mark_param_set(options, KJOB_PARAM_CORE_WORKERS)->core_workers =
		parse_number(value, 1, KJOB_WORKERS_MAX);
}

static void set_max_workers(void *options, struct value value)
{
	mark_param_set(options, KJOB_PARAM_MAX_WORKERS)->max_workers =
		parse_number(value, 1, KJOB_WORKERS_MAX);
}

static void set_capacity(void *options, struct value value)
{
	mark_param_set(options, KJOB_PARAM_CAPACITY)->capacity =
		parse_number(value, 0, KJOB_CAPACITY_MAX) ?: KJOB_HANDOFF;
}

static void set_keepalive(void *options, struct value value)
{
	mark_param_set(options, KJOB_PARAM_KEEPALIVE)->keepalive_ms =
		parse_duration(value, NSEC_PER_MSEC, UINT32_MAX * NSEC_PER_MSEC) / NSEC_PER_MSEC;
}

static void set_cpus(void *target, struct value value)
{
	struct pool_options *options = target;

	parse_cpus(value, &options->cpus);
	options->params.cpus_size = sizeof(options->cpus);
}

static void set_nice(void *options, struct value value)
{
	mark_param_set(options, KJOB_PARAM_NICE)->nice = parse_signed(value, -20, 19);
}

static void set_policy(void *options, struct value value)
{
	mark_param_set(options, KJOB_PARAM_POLICY)->policy = parse_choice(value, policy_names);
}

static void set_growth(void *options, struct value value)
{
	mark_param_set(options, KJOB_PARAM_GROWTH)->growth = parse_choice(value, growth_names);
}

struct option_group get_pool_option_group(struct pool_options *options)
{
	static const struct option_def definitions[] = {
		{ "--workers", "N", "core workers (default: one per CPU)", set_workers },
		{ "--max-workers", "N",
		  "worker limit (default: --workers if given, otherwise core workers + 256)",
		  set_max_workers },
		{ "--capacity", "N", "queue capacity; 0 for direct hand-off", set_capacity },
		{ "--keepalive", "DURATION", "idle timeout of non-core workers (default: 60s)",
		  set_keepalive },
		{ "--cpus", "LIST", "the workers' CPU affinity, as in 0-3,8", set_cpus },
		{ "--nice", "N", "the workers' nice value", set_nice },
		{ "--policy", "POLICY",
		  "when full: abort, caller-runs, discard, discard-oldest or block (default)",
		  set_policy },
		{ "--grow", "blocked|full", "add a worker when one blocks, or when no slot is free",
		  set_growth },
		{}
	};

	return (struct option_group){ "Pool options:", definitions, options };
}

bool has_pool_options(const struct pool_options *options)
{
	return options->params.set || options->params.cpus_size;
}

void check_pool_options(const struct pool_options *options)
{
	const struct kjob_pool_params *params = &options->params;

	if (params->max_workers && params->core_workers > params->max_workers)
		die(EXIT_USAGE, "--workers %u is more than --max-workers %u", params->core_workers,
		    params->max_workers);
}

void parse_pool_name(const char *text, char name[KJOB_NAME_MAX + 1])
{
	size_t length = strspn(text, NAME_CHARACTERS);

	if (!length || length > KJOB_NAME_MAX || text[length])
		die(EXIT_USAGE, "'%s' is not a pool name, which is 1 to %d of A-Z a-z 0-9 _ . -",
		    text, KJOB_NAME_MAX);
	memcpy(name, text, length + 1);
}
