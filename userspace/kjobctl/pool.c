// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "device.h"
#include "pool.h"
#include "util.h"

void check_pool_result(int ret, const char *verb, const char *name)
{
	const char *cause = strerror(-ret);

	if (ret >= 0)
		return;
	if (ret == -EPERM)
		cause = "CAP_SYS_ADMIN is required: run as root";
	else if (ret == -ESHUTDOWN || ret == -ENOENT)
		cause = "it has been shut down";
	die(EXIT_FAILURE, "cannot %s pool '%s': %s", verb, name, cause);
}

static uint64_t create_pool(const char *name, const struct pool_options *options,
			    enum kjob_pool_kind kind, uint32_t default_capacity)
{
	struct kjob_pool_params params = options->params;
	struct cpus cpus = options->cpus;
	int ret;

	check_pool_options(options);
	parse_pool_name(name, params.name);
	params.kind = kind;
	params.cpus = params.cpus_size ? (uintptr_t)&cpus : 0;
	params.capacity = params.capacity ?: default_capacity;
	if (!(params.set & KJOB_PARAM_POLICY))
		params.policy = KJOB_BLOCK;

	ret = kjob_pool_create(get_device(), &params);
	if (ret == -EEXIST)
		die(EXIT_USAGE, "pool '%s' already exists", name);
	/* The parser has already checked every other cause of EINVAL. */
	if (ret == -EINVAL && options->params.cpus_size)
		die(EXIT_USAGE, "--cpus: none of these CPUs is online");
	if (ret == -EPERM && kind == KJOB_KIND_PRIVATE)
		die(EXIT_USAGE, "a private pool cannot have more --cpus or a lower --nice than %s",
		    "kjobctl itself");
	if (ret == -EDQUOT)
		die(EXIT_FAILURE,
		    "a user may have %d private pools, with %d workers in all, or fewer if RLIMIT_NPROC (ulimit -u) is lower",
		    KJOB_USER_POOLS_MAX, KJOB_USER_WORKERS_MAX);
	check_pool_result(ret, "create", name);
	return params.id;
}

uint64_t create_named_pool(const char *name, const struct pool_options *options)
{
	return create_pool(name, options, KJOB_KIND_NAMED, 0);
}

uint64_t create_private_pool(const char *name, const struct pool_options *options,
			     uint32_t default_capacity)
{
	return create_pool(name, options, KJOB_KIND_PRIVATE, default_capacity);
}

uint64_t create_command_pool(const char *command, const struct pool_options *options,
			     uint32_t default_capacity)
{
	char name[KJOB_NAME_MAX + 1];

	snprintf(name, sizeof(name), "%s.%d", command, getpid());
	return create_private_pool(name, options, default_capacity);
}

/* Returns false if no pool has @name. A named pool has precedence over the other kinds. */
static bool find_pool_by_name(const char *name, struct kjob_pool_params *pool)
{
	int ret = kjob_pool_find(get_device(), name, pool);

	return ret != -ENOENT && !check_result(ret, "look up a pool");
}

[[noreturn]] static void reject_unknown_name(const char *name)
{
	die(EXIT_USAGE, "no pool is named '%s' (see 'kjobctl pool list')", name);
}

uint64_t find_named_pool(const char *name)
{
	struct kjob_pool_params pool = {};

	if (!find_pool_by_name(name, &pool))
		reject_unknown_name(name);
	if (pool.kind != KJOB_KIND_NAMED)
		die(EXIT_USAGE, "pool '%s' belongs to another %s and can only be monitored", name,
		    pool.kind == KJOB_KIND_KERNEL ? "module" : "process");
	return pool.id;
}

bool is_private_pool(const struct kjob_pool_params *pool)
{
	return pool->kind == KJOB_KIND_PRIVATE || pool->kind == KJOB_KIND_FOREIGN;
}

/* A zeroed filter matches every pool. */
struct pool_filter {
	const char *name;
	uint64_t id;
	bool excludes_private;
};

static struct pool_filter resolve_selector(const char *selector)
{
	const char *digits = selector + (*selector == '+');
	struct kjob_pool_params pool = {};
	int ret;

	if (find_pool_by_name(selector, &pool)) {
		return (struct pool_filter){
			.name = selector,
			.excludes_private = pool.kind == KJOB_KIND_NAMED,
		};
	}
	if (*digits < '1' || digits[strspn(digits, "0123456789")])
		reject_unknown_name(selector);

	ret = kjob_pool_get(get_device(), strtoull(digits, NULL, 10), &pool);
	if (ret == -ENOENT)
		die(EXIT_USAGE, "no pool has the name or id '%s' (see 'kjobctl pool list')",
		    selector);
	check_result(ret, "look up a pool");
	return (struct pool_filter){ .id = pool.id };
}

static bool matches_filter(const struct kjob_pool_params *pool, struct pool_filter filter)
{
	return (!filter.name || !strcmp(pool->name, filter.name)) &&
	       (!filter.id || pool->id == filter.id) &&
	       !(filter.excludes_private && is_private_pool(pool));
}

void visit_pools(const char *selector, pool_visitor visit, void *context)
{
	struct pool_filter filter = selector ? resolve_selector(selector) : (struct pool_filter){};
	struct kjob_pool_stats stats;
	struct cpus cpus;

	for (uint64_t id = 0;;) {
		struct kjob_pool_params pool = {
			.id = id,
			.cpus = (uintptr_t)&cpus,
			.cpus_size = sizeof(cpus),
		};
		int ret = kjob_pool_next(get_device(), &pool);

		if (ret == -ENOENT)
			return;
		check_result(ret, "list the pools");
		id = pool.id;
		if (matches_filter(&pool, filter) && read_pool_stats(id, &stats))
			visit(&pool, &cpus, &stats, context);
	}
}

bool read_pool_stats(uint64_t pool, struct kjob_pool_stats *stats)
{
	struct kjob_pool_stats new_stats;
	int ret = kjob_pool_get_stats(get_device(), pool, &new_stats);

	if (ret == -ENOENT)
		return false;
	check_result(ret, "read a pool's statistics");
	*stats = new_stats;
	return true;
}

const char *get_pool_state_name(enum kjob_pool_state state)
{
	static const char *const names[] = {
		[KJOB_POOL_RUNNING] = "running",
		[KJOB_POOL_SHUTDOWN] = "shutdown",
		[KJOB_POOL_STOP] = "stop",
		[KJOB_POOL_TIDYING] = "tidying",
		[KJOB_POOL_TERMINATED] = "terminated",
	};

	return names[state];
}

const char *get_pool_policy_name(const struct kjob_pool_params *pool)
{
	return pool->flags & KJOB_PARAMS_HANDLER ? "handler" : policy_names[pool->policy];
}

uint32_t get_pool_capacity(const struct kjob_pool_params *pool)
{
	return pool->capacity == KJOB_HANDOFF ? 0 : pool->capacity;
}
