// SPDX-License-Identifier: MIT
/*
 * The steps that create, reconfigure, query and shut down pools.
 */
#include <ctype.h>
#include <sched.h>
#include <sys/param.h>

#include "model.h"

#define LARGE_CAPACITY 100000

static struct pool nonexistent_pool = { .params = { .id = 1ULL << 40, .name = "none" },
					.terminated_time = 1 };

bool is_foreign(const struct pool *pool, const struct file *file)
{
	return pool->file && pool->file != file;
}

/* Usually returns a pool that accepts jobs from @file. */
struct pool *choose_pool(struct file *file)
{
	struct pool *pool;

	if (get_random_one_in(64))
		return &nonexistent_pool;
	do
		pool = &model.pools[get_random_below(model.nr_pools)];
	while ((is_foreign(pool, file) || pool->shut_down.first_time) && !get_random_one_in(64));
	return pool;
}

enum tristate is_pool_removed(const struct pool *pool, uint64_t before)
{
	if (pool->terminated_time && pool->terminated_time < before)
		return YES;
	return to_possible(has_occurred(&pool->shut_down, before));
}

static void generate_overload_params(struct kjob_pool_params *params)
{
	params->policy = get_random_below(KJOB_BLOCK + 1);
	params->capacity = !model.features.small_capacity ? LARGE_CAPACITY :
			   get_random_one_in(4)		  ? KJOB_HANDOFF :
							    1 + get_random_below(16);
}

struct kjob_pool_params generate_pool_params(enum kjob_pool_kind kind)
{
	struct kjob_pool_params params = { .kind = kind, .core_workers = 1 + get_random_below(2) };

	snprintf(params.name, sizeof(params.name), "random-%lu", ++model.clock);
	params.max_workers = params.core_workers + get_random_below(3);
	params.keepalive_ms = get_random_one_in(4) ? 1 + get_random_below(20) : 0;
	params.flags = get_random_one_in(8) ? KJOB_PARAMS_CORE_TIMEOUT : 0;
	params.growth = get_random_below(KJOB_GROW_WHEN_FULL + 1);
	generate_overload_params(&params);
	return params;
}

static void record_overload_params(struct pool *pool, const struct kjob_pool_params *params)
{
	uint32_t capacity = params->capacity == KJOB_HANDOFF ? 0 : params->capacity;

	pool->policy_mask |= 1 << params->policy;
	pool->slots.min_limit = MIN(pool->slots.min_limit, capacity);
}

void add_pool(struct file *file, const struct kjob_pool_params *params)
{
	struct pool *pool = &model.pools[model.nr_pools++];

	pool->params = *params;
	pool->file = params->kind == KJOB_KIND_NAMED ? NULL : file;
	pool->slots.min_limit = LARGE_CAPACITY;
	record_overload_params(pool, params);
}

static void corrupt_params(struct expected_errors *errors, struct kjob_pool_params *params)
{
	if (inject_invalid_argument(errors, EINVAL))
		params->reserved = 1;
	if (inject_invalid_argument(errors, EINVAL))
		params->set |= KJOB_PARAM_NICE << (1 + get_random_below(24));
	if (inject_invalid_argument(errors, EINVAL))
		params->lookup = KJOB_BY_NEXT + 1;
}

static void corrupt_overload_params(struct expected_errors *errors, struct kjob_pool_params *params)
{
	if (inject_invalid_argument(errors, EINVAL))
		params->policy = KJOB_BLOCK + 1;
	if (inject_invalid_argument(errors, EINVAL))
		params->capacity = KJOB_CAPACITY_MAX + 1;
}

static void check_overload_params(const struct kjob_pool_params *actual,
				  const struct kjob_pool_params *expected)
{
	require(actual->policy == expected->policy && actual->capacity == expected->capacity,
		"pool %s has policy %u and capacity %u", actual->name, actual->policy,
		actual->capacity);
}

void call_pool_create(struct client *client)
{
	struct kjob_pool_params params =
		generate_pool_params(get_random_one_in(3) ? KJOB_KIND_NAMED : KJOB_KIND_PRIVATE);
	struct pool *existing_pool = choose_pool(client->file);
	bool named = params.kind == KJOB_KIND_NAMED;
	struct call call = CALL(POOL_CREATE);
	uint64_t cpus = 1ULL << sched_getcpu();
	struct kjob_pool_params expected;
	bool is_duplicate_name, is_reserved;
	int ret;

	is_duplicate_name = named && !existing_pool->file &&
			    !is_pool_removed(existing_pool, call.start_time);
	if (is_duplicate_name)
		memcpy(params.name, existing_pool->params.name, sizeof(params.name));
	if (get_random_one_in(4)) {
		params.cpus = inject_invalid_argument(&call.expected_errors, EFAULT) ?
				      0 :
				      (uintptr_t)&cpus;
		params.cpus_size =
			sizeof(cpus) - inject_invalid_argument(&call.expected_errors, EINVAL);
	}
	if (model.nr_pools + model.nr_reserved_pools == MAX_POOLS) {
		params.name[get_random_below(4)] = '/';
		expect_error(&call.expected_errors, YES, EINVAL);
	}
	corrupt_params(&call.expected_errors, &params);
	corrupt_overload_params(&call.expected_errors, &params);
	expect_error(&call.expected_errors, to_definite(is_duplicate_name), EEXIST);
	expect_error(&call.expected_errors, to_definite(named && model.features.unprivileged),
		     EPERM);

	expected = params;
	existing_pool->pin_count += is_duplicate_name;
	is_reserved = !call.expected_errors.must_fail;
	model.nr_reserved_pools += is_reserved;
	ret = issue_ioctl(client, &call, KJOB_IOC_POOL_CREATE, &params, sizeof(params));
	model.nr_reserved_pools -= is_reserved;
	existing_pool->pin_count -= is_duplicate_name;
	if (check_call(&call, ret)) {
		check_overload_params(&params, &expected);
		add_pool(client->file, &params);
	}
}

static void expect_management_errors(struct call *call, struct client *client, struct pool *pool)
{
	bool allowed = pool->file ? pool->file == client->file : !model.features.unprivileged;

	expect_error(&call->expected_errors, is_pool_removed(pool, call->start_time), ENOENT);
	expect_error(&call->expected_errors, to_definite(!allowed), EPERM);
}

void call_pool_set(struct client *client)
{
	struct kjob_pool_params params = generate_pool_params(KJOB_KIND_PRIVATE), expected;
	struct pool *pool = choose_pool(client->file);
	struct call call = CALL(POOL_SET);
	int ret;

	/* Allow one POOL_SET per pool at a time, so that the model knows their order. */
	if (pool->reconfigured.pending)
		return;
	params.id = pool->params.id;
	params.set = get_random_below(KJOB_PARAM_NICE) | KJOB_PARAM_CAPACITY | KJOB_PARAM_POLICY;
	record_overload_params(pool, &params);
	corrupt_params(&call.expected_errors, &params);
	corrupt_overload_params(&call.expected_errors, &params);

	expected = params;
	call.effect = &pool->reconfigured;
	ret = issue_ioctl(client, &call, KJOB_IOC_POOL_SET, &params, sizeof(params));
	expect_management_errors(&call, client, pool);
	expect_error(&call.expected_errors, has_occurred(&pool->shut_down, call.start_time),
		     ESHUTDOWN);
	if (check_call(&call, ret)) {
		check_overload_params(&params, &expected);
		pool->params = params;
	}
}

void call_pool_get(struct client *client)
{
	struct pool *pool = choose_pool(client->file);
	struct call call = CALL(POOL_GET);
	uint64_t cpus = 0;
	struct kjob_pool_params params = {
		.lookup = get_random_below(KJOB_BY_NEXT + 1),
		.cpus = (uintptr_t)&cpus,
		.cpus_size = sizeof(cpus),
	};
	bool next = params.lookup == KJOB_BY_NEXT;
	enum tristate is_removed;
	int ret;

	if (params.lookup == KJOB_BY_NAME)
		memcpy(params.name, pool->params.name, sizeof(params.name));
	else
		params.id = pool->params.id - next;
	if (inject_invalid_argument(&call.expected_errors, EFAULT))
		params.cpus = 0;
	corrupt_params(&call.expected_errors, &params);
	ret = issue_ioctl(client, &call, KJOB_IOC_POOL_GET, &params, sizeof(params));
	is_removed = is_pool_removed(pool, call.start_time);
	expect_error(&call.expected_errors, next ? to_possible(is_removed) : is_removed, ENOENT);
	if (!check_call(&call, ret) || is_removed)
		return;

	require(params.id == pool->params.id && cpus, "pool %s", params.name);
	require(params.kind ==
			(is_foreign(pool, client->file) ? KJOB_KIND_FOREIGN : pool->params.kind),
		"pool %s is of kind %u", params.name, params.kind);
	if (!has_overlap(&pool->reconfigured, call.start_time))
		check_overload_params(&params, &pool->params);
}

void call_pool_stats(struct client *client)
{
	struct pool *pool = choose_pool(client->file);
	uint64_t min_succeeded = pool->succeeded;
	struct call call = CALL(POOL_STATS);
	struct kjob_pool_report report = {
		.id = pool->params.id,
		.reserved = inject_invalid_argument(&call.expected_errors, EINVAL),
	};
	int ret = issue_ioctl(client, &call, KJOB_IOC_POOL_STATS, &report, sizeof(report));
	enum tristate shut_down = has_occurred(&pool->shut_down, call.start_time);

	expect_error(&call.expected_errors, is_pool_removed(pool, call.start_time), ENOENT);
	if (!check_call(&call, ret))
		return;
	require(report.stats.succeeded >= min_succeeded, "pool %s", pool->params.name);
	require(shut_down != (report.stats.state == KJOB_POOL_RUNNING ? YES : NO),
		"pool %s is in state %u", pool->params.name, report.stats.state);
}

void call_pool_detail(struct client *client)
{
	struct pool *pool = choose_pool(client->file);
	struct call call = CALL(POOL_DETAIL);
	struct kjob_cpu_stats cpus[2] = { { .cpu = ~0U } };
	struct kjob_pool_detail detail = {
		.id = pool->params.id,
		.cpu_size = sizeof(*cpus) - inject_invalid_argument(&call.expected_errors, EINVAL),
		.cpus = inject_invalid_argument(&call.expected_errors, EFAULT) ? 0 :
										 (uintptr_t)cpus,
		.max_cpus = 1 + get_random_below(ARRAY_SIZE(cpus)),
	};
	int ret = issue_ioctl(client, &call, KJOB_IOC_POOL_DETAIL, &detail, sizeof(detail));

	expect_error(&call.expected_errors, is_pool_removed(pool, call.start_time), ENOENT);
	if (check_call(&call, ret))
		require(detail.nr_cpus && !cpus[0].cpu, "pool %s", pool->params.name);
}

void call_dump(struct client *client)
{
	struct pool *pool = get_random_one_in(4) ? NULL : choose_pool(client->file);
	struct call call = CALL(DUMP);
	char text[PAGE] = "";
	struct kjob_dump dump = {
		.id = pool ? pool->params.id : 0,
		.reserved = inject_invalid_argument(&call.expected_errors, EINVAL),
		.text = (uintptr_t)text,
		.text_size = get_random_below(sizeof(text)),
	};
	int ret = issue_ioctl(client, &call, KJOB_IOC_DUMP, &dump, sizeof(dump));

	if (pool)
		expect_error(&call.expected_errors, is_pool_removed(pool, call.start_time), ENOENT);
	if (!check_call(&call, ret))
		return;
	require(strlen(text) == MIN(dump.length, dump.text_size), "%s", text);
	for (const char *cursor = text; *cursor; cursor++)
		require(isprint(*cursor) || *cursor == '\n', "%s", text);
}

void call_pool_shutdown(struct client *client)
{
	struct pool *pool = choose_pool(client->file);
	struct call call = CALL(POOL_SHUTDOWN);
	bool waits_indefinitely = get_random_one_in(3);
	struct kjob_pool_stop stop = {
		.id = pool->params.id,
		.flags = get_random_one_in(2) ? KJOB_SHUTDOWN_NOW : 0,
		.timeout_ns = waits_indefinitely ? KJOB_FOREVER : get_random_below(2) * MS,
	};
	int ret;

	if (pool->pin_count)
		return;
	if (!model.features.shutdowns || get_random_one_in(8)) {
		stop.flags |= KJOB_SHUTDOWN_NOW << (1 + get_random_below(30));
		expect_error(&call.expected_errors, YES, EINVAL);
	} else {
		call.effect = &pool->shut_down;
		pool->has_shutdown_now |= stop.flags;
	}
	ret = issue_ioctl(client, &call, KJOB_IOC_POOL_SHUTDOWN, &stop, sizeof(stop));
	expect_management_errors(&call, client, pool);
	if (!check_call(&call, ret))
		return;
	if (stop.stats.state == KJOB_POOL_TERMINATED)
		pool->terminated_time = pool->terminated_time ?: ++model.clock;
	else
		require(stop.stats.state != KJOB_POOL_RUNNING &&
				(!waits_indefinitely || model.features.signals),
			"pool %s is in state %u", pool->params.name, stop.stats.state);
}

/* Every job has been collected, so the pool's counters must equal the model's. */
void check_pool_stats(const struct pool *pool, int fd)
{
	struct kjob_pool_stats stats;

	if (pool->shut_down.first_time || pool->has_detached_jobs)
		return;
	require(!kjob_pool_get_stats(fd, pool->params.id, &stats), "pool %s", pool->params.name);
	require(stats.succeeded == pool->succeeded && stats.discarded == pool->discarded, "pool %s",
		pool->params.name);
	require(stats.accepted == stats.succeeded + stats.failed + stats.discarded +
					  stats.cancelled + stats.interrupted + stats.timed_out +
					  stats.skipped,
		"pool %s", pool->params.name);
}
