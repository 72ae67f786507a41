// SPDX-License-Identifier: GPL-2.0-only
/*
 * Creating, describing, listing and destroying pools.
 */
#include "../helpers/test_job.h"

struct bad_config {
	const char *description;
	struct kjob_pool_config config;
};

static const struct bad_config bad_configs[] = {
	{ "no name", {} },
	{ "empty name", { .name = "" } },
	{ "long name", { .name = "0123456789abcdef0123456789abcdef" } },
	{ "space in name", { .name = "a b" } },
	{ "slash in name", { .name = "a/b" } },
	{ "format in name", { .name = "a%s" } },
	{ "Latin-1 letter in name", { .name = "caf\xe9" } },
	{ "capacity", { .name = "a", .capacity = KJOB_CAPACITY_MAX + 1 } },
	{ "core workers", { .name = "a", .core_workers = KJOB_WORKERS_MAX + 1 } },
	{ "max workers", { .name = "a", .max_workers = KJOB_WORKERS_MAX + 1 } },
	{ "core above max", { .name = "a", .core_workers = 3, .max_workers = 2 } },
	{ "policy", { .name = "a", .policy = KJOB_BLOCK + 1 } },
	{ "growth", { .name = "a", .growth = KJOB_GROW_WHEN_FULL + 1 } },
	{ "flags", { .name = "a", .flags = BIT(31) } },
	{ "nice", { .name = "a", .nice = MAX_NICE + 1 } },
	{ "no CPU", { .name = "a", .cpus = cpu_none_mask } },
};

KUNIT_ARRAY_PARAM_DESC(bad_config, bad_configs, description);

static void bad_config_is_refused(struct kunit *test)
{
	const struct bad_config *bad = test->param_value;
	struct kjob_pool *pool = kjob_pool_create(&bad->config);

	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(pool), -EINVAL);
	kjob_pool_destroy(pool);
}

static struct kjob_pool_config *get_config(struct kunit *test, struct kjob_pool *pool)
{
	struct kjob_pool_config *config = NEW(test, struct kjob_pool_config);

	kjob_pool_get_config(pool, config);
	return config;
}

static void zero_means_default(struct kunit *test)
{
	unsigned int cpus = cpumask_weight(get_default_cpus(test));
	struct kjob_pool *pool = POOL(test);
	struct kjob_pool_config *config = get_config(test, pool);

	KUNIT_EXPECT_EQ(test, config->core_workers, cpus);
	KUNIT_EXPECT_EQ(test, config->max_workers, cpus + 256);
	KUNIT_EXPECT_EQ(test, config->keepalive_ms, 60000);
	KUNIT_EXPECT_EQ(test, config->capacity, 1024 * cpus);
	KUNIT_EXPECT_EQ(test, config->policy, KJOB_ABORT);
	KUNIT_EXPECT_EQ(test, config->growth, KJOB_GROW_WHEN_BLOCKED);
	EXPECT_STAT(test, pool, state, KJOB_POOL_RUNNING);
	EXPECT_STAT(test, pool, workers, cpus);
	EXPECT_STAT(test, pool, free_places, 1025 * cpus);
}

static void defaults_derive_from_the_given_fields(struct kunit *test)
{
	struct kjob_pool_config *fixed = get_config(test, POOL(test, .core_workers = 3));
	struct kjob_pool_config *capped = get_config(test, POOL(test, .max_workers = 1));
	struct kjob_pool_config *handoff = get_config(test, POOL(test, .capacity = KJOB_HANDOFF));

	KUNIT_EXPECT_EQ(test, fixed->max_workers, 3);
	KUNIT_EXPECT_EQ(test, fixed->capacity, 3 * 1024);
	KUNIT_EXPECT_EQ(test, capped->core_workers, 1);
	KUNIT_EXPECT_EQ(test, handoff->capacity, KJOB_HANDOFF);
	KUNIT_EXPECT_EQ(test, handoff->growth, KJOB_GROW_WHEN_FULL);
}

static void maximum_values_are_accepted(struct kunit *test)
{
	struct kjob_pool_config config = {
		.name = "AZaz09_.-0123456789abcdef012345",
		.core_workers = 1,
		.max_workers = KJOB_WORKERS_MAX,
		.capacity = KJOB_CAPACITY_MAX,
	};
	struct kjob_pool *pool = fixture_create_pool(test, &config);

	KUNIT_EXPECT_STREQ(test, get_config(test, pool)->name, config.name);
	EXPECT_STAT(test, pool, free_places, KJOB_CAPACITY_MAX + 1);
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));
}

static void name_and_cpus_are_copied(struct kunit *test)
{
	struct cpumask *cpus = fixture_alloc(test, 1, cpumask_size());
	char name[] = "mine";
	struct kjob_pool_config config = { .name = name, .cpus = cpus };
	struct kjob_pool *pool;

	cpumask_copy(cpus, cpu_online_mask);
	pool = fixture_create_pool(test, &config);
	name[0] = 'w';
	cpumask_clear(cpus);
	KUNIT_EXPECT_STREQ(test, get_config(test, pool)->name, "mine");
	KUNIT_EXPECT_TRUE(test, cpumask_equal(get_config(test, pool)->cpus, cpu_online_mask));
}

static long describe_thread(struct test_job *job)
{
	strscpy(job->data, current->comm, TASK_COMM_LEN);
	return task_nice(current);
}

static void worker_has_the_name_and_nice_value(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .nice = 7);
	struct test_job *job = create_step_job(test, pool, describe_thread, NULL);

	job->data = fixture_alloc(test, TASK_COMM_LEN, 1);
	SUBMIT(test, job);
	EXPECT_JOB_END(test, job, KJOB_SUCCEEDED, 7);
	KUNIT_EXPECT_STREQ(test, job->data, "kjob/test/0");
}

static long step_get_worker_id(struct test_job *job)
{
	return kjob_worker_id(job->pool);
}

static void worker_ids_are_per_pool(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 3);
	struct test_job *blockers = start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 3);
	struct test_job *unrelated =
		create_step_job(test, POOL(test), step_get_worker_id, blockers);

	KUNIT_EXPECT_EQ(test,
			BIT(blockers[0].worker) | BIT(blockers[1].worker) | BIT(blockers[2].worker),
			7);
	KUNIT_EXPECT_EQ(test, kjob_worker_id(pool), -ENOENT);
	SUBMIT(test, unrelated);
	EXPECT_JOB_END(test, unrelated, KJOB_FAILED, -ENOENT);
}

struct search {
	u64 id;
	int visited;
};

static int match_id(struct kjob_pool *pool, void *data)
{
	struct search *search = data;

	search->visited++;
	return kjob_pool_id(pool) == search->id ? search->visited : 0;
}

/* Returns the 1-based position of pool @id in the list of pools, or 0 if it is not listed. */
static int get_pool_position(u64 id)
{
	return kjob_walk_pools(match_id, &(struct search){ .id = id });
}

static void pools_are_listed_in_order_until_destroyed(struct kunit *test)
{
	struct kjob_pool *first = POOL(test, .core_workers = 1);
	u64 second_id = kjob_pool_id(POOL(test, .core_workers = 1));
	u64 first_id = kjob_pool_id(first);

	KUNIT_EXPECT_GT(test, get_pool_position(first_id), 0);
	KUNIT_EXPECT_GT(test, get_pool_position(second_id), get_pool_position(first_id));
	fixture_disown_pool(test, first);
	kjob_pool_destroy(first);
	POOL(test, .core_workers = 1);
	KUNIT_EXPECT_EQ(test, get_pool_position(first_id), 0);
}

static void device_owns_its_pool(struct kunit *test)
{
	struct device *dev = kunit_device_register(test, "kjob-test");
	struct kjob_pool_config config = {};
	struct kjob_pool *pool;
	struct test_job *job;
	u64 id;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dev);
	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(devm_kjob_pool_create(dev, &config)), -EINVAL);
	config.name = "managed";
	pool = devm_kjob_pool_create(dev, &config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pool);
	id = kjob_pool_id(pool);
	job = submit_new_job(test, pool);

	kunit_device_unregister(test, dev);
	KUNIT_EXPECT_EQ(test, get_end_count(job), 1);
	KUNIT_EXPECT_EQ(test, get_pool_position(id), 0);
}

static int submit_to_scoped_pool(const char *name, struct test_job *job)
{
	struct kjob_pool *pool __free(kjob_pool_destroy) =
		kjob_pool_create(&(struct kjob_pool_config){ .name = name });

	if (IS_ERR(pool))
		return PTR_ERR(pool);
	job->pool = pool;
	job->value = kjob_pool_id(pool);
	return step_submit(job);
}

static void leaving_the_scope_destroys_the_pool(struct kunit *test)
{
	struct test_job *job = create_job(test, NULL);

	KUNIT_EXPECT_EQ(test, submit_to_scoped_pool("", job), -EINVAL);
	KUNIT_ASSERT_EQ(test, submit_to_scoped_pool("scoped", job), 0);
	KUNIT_EXPECT_EQ(test, get_end_count(job), 1);
	KUNIT_EXPECT_EQ(test, get_pool_position(job->value), 0);
	kjob_pool_destroy(NULL);
}

static struct kjob_pool_config *resolve_config(struct kunit *test, struct kjob_pool_config config)
{
	return get_config(test, fixture_create_pool(test, &config));
}

static void cpu_bound_preset_has_one_worker_per_cpu(struct kunit *test)
{
	struct kjob_pool_config *config = resolve_config(test, kjob_config_cpu_bound("cpu"));

	KUNIT_EXPECT_EQ(test, config->core_workers, cpumask_weight(get_default_cpus(test)));
	KUNIT_EXPECT_EQ(test, config->max_workers, config->core_workers);
	KUNIT_EXPECT_LE(test, config->capacity, KJOB_CAPACITY_MAX);
}

static void io_preset_is_sized_by_the_ratio(struct kunit *test)
{
	unsigned int cpus = cpumask_weight(get_default_cpus(test));

	KUNIT_EXPECT_EQ(test,
			resolve_config(test, kjob_config_blocking_io("io", 90, 10))->max_workers,
			10 * cpus);
	KUNIT_EXPECT_EQ(test,
			resolve_config(test, kjob_config_blocking_io("io", 0, 10))->max_workers,
			cpus);
	KUNIT_EXPECT_EQ(test,
			resolve_config(test, kjob_config_blocking_io("io", ~0U, 0))->max_workers,
			KJOB_WORKERS_MAX);
}

static void ordered_preset_has_one_worker(struct kunit *test)
{
	struct kjob_pool_config *config = resolve_config(test, kjob_config_ordered("ordered"));

	KUNIT_EXPECT_EQ(test, config->max_workers, 1);
	KUNIT_EXPECT_LE(test, config->capacity, KJOB_CAPACITY_MAX);
}

static void handoff_preset_queues_nothing(struct kunit *test)
{
	struct kjob_pool_config config = kjob_config_handoff("handoff", 6);
	struct kjob_pool *pool = fixture_create_pool(test, &config);

	start_new_jobs(test, pool, BLOCK_INTERRUPTIBLE, 6);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(bad_config_is_refused, bad_config_gen_params),
	KUNIT_CASE(zero_means_default),
	KUNIT_CASE(defaults_derive_from_the_given_fields),
	KUNIT_CASE(maximum_values_are_accepted),
	KUNIT_CASE(name_and_cpus_are_copied),
	KUNIT_CASE(worker_has_the_name_and_nice_value),
	KUNIT_CASE(worker_ids_are_per_pool),
	KUNIT_CASE(pools_are_listed_in_order_until_destroyed),
	KUNIT_CASE(device_owns_its_pool),
	KUNIT_CASE(leaving_the_scope_destroys_the_pool),
	KUNIT_CASE(cpu_bound_preset_has_one_worker_per_cpu),
	KUNIT_CASE(io_preset_is_sized_by_the_ratio),
	KUNIT_CASE(ordered_preset_has_one_worker),
	KUNIT_CASE(handoff_preset_queues_nothing),
	{},
};

FIXTURE_SUITE(pool, cases);
