// SPDX-License-Identifier: GPL-2.0-only
/*
 * Module definition of kjob_kunit.ko, and the setup and teardown of each test case.
 */
#include <linux/module.h>
#include <linux/random.h>
#include <linux/sched/isolation.h>
#include <linux/slab.h>

#include "fixture.h"

static unsigned int seed;
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "Seed of the randomized tests; 0 selects a random seed for each test");

struct fixture {
	struct list_head stages[TEARDOWN_STAGES];
};

struct deferred {
	struct list_head node;
	kunit_action_t *action;
	void *data;
};

struct owned_pool {
	struct kunit *test;
	struct kjob_pool *pool;
};

int fixture_init(struct kunit *test)
{
	struct fixture *fixture = kunit_kzalloc(test, sizeof(*fixture), GFP_KERNEL);

	if (!fixture)
		return -ENOMEM;
	for (int stage = 0; stage < TEARDOWN_STAGES; stage++)
		INIT_LIST_HEAD(&fixture->stages[stage]);
	test->priv = fixture;
	return 0;
}

void fixture_exit(struct kunit *test)
{
	struct fixture *fixture = test->priv;
	struct deferred *deferred;

	for (int stage = 0; fixture && stage < TEARDOWN_STAGES; stage++)
		list_for_each_entry(deferred, &fixture->stages[stage], node)
			deferred->action(deferred->data);
}

/* Allocates zeroed memory, which is freed after the test's pools and threads have stopped. */
void *fixture_alloc(struct kunit *test, size_t count, size_t size)
{
	void *memory = kunit_kcalloc(test, count, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	return memory;
}

KUNIT_DEFINE_ACTION_WRAPPER(free_large_array, kvfree, const void *);

/* Like fixture_alloc(), for arrays that may be too large for kmalloc(). */
void *alloc_large_array(struct kunit *test, size_t count, size_t size)
{
	void *array = kvcalloc(count, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, array);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_large_array, array), 0);
	return array;
}

void fixture_defer(struct kunit *test, enum teardown_stage stage, kunit_action_t *action,
		   void *data)
{
	struct deferred *deferred = NEW(test, struct deferred);
	struct fixture *fixture = test->priv;

	deferred->action = action;
	deferred->data = data;
	list_add(&deferred->node, &fixture->stages[stage]);
}

void fixture_seed_random(struct kunit *test, struct rnd_state *random)
{
	unsigned int selected_seed = seed ?: get_random_u32_above(0);

	kunit_info(test, "kjob_kunit.seed=%u\n", selected_seed);
	prandom_seed_state(random, selected_seed);
}

static void stop_pool(void *data)
{
	struct owned_pool *owned = data;

	if (owned->pool)
		kjob_pool_shutdown_now(owned->pool);
}

/* In every test, a terminated pool has no jobs, and its outcome counters sum to accepted. */
static void check_final_stats(struct kunit *test, struct kjob_pool *pool)
{
	struct kjob_pool_stats stats;

	kjob_pool_get_stats(pool, &stats);
	KUNIT_EXPECT_EQ(test, stats.state, KJOB_POOL_TERMINATED);
	KUNIT_EXPECT_EQ(test, stats.workers, 0);
	KUNIT_EXPECT_EQ(test, stats.blocked_workers, 0);
	KUNIT_EXPECT_EQ(test, stats.running, 0);
	KUNIT_EXPECT_EQ(test, stats.queued, 0);
	KUNIT_EXPECT_EQ(test, stats.waiting, 0);
	KUNIT_EXPECT_EQ(test, stats.blocked_submitters, 0);
	KUNIT_EXPECT_EQ(test, stats.accepted,
			stats.succeeded + stats.failed + stats.discarded + stats.cancelled +
				stats.interrupted + stats.timed_out + stats.dropped +
				stats.skipped);
}

static void destroy_pool(void *data)
{
	struct owned_pool *owned = data;

	if (!owned->pool)
		return;
	KUNIT_EXPECT_EQ(owned->test, kjob_pool_await(owned->pool, TEST_TIMEOUT), 0);
	check_final_stats(owned->test, owned->pool);
	kjob_pool_destroy(owned->pool);
}

struct kjob_pool *fixture_create_pool(struct kunit *test, const struct kjob_pool_config *config)
{
	struct owned_pool *owned = NEW(test, struct owned_pool);
	struct kjob_pool *pool;

	owned->test = test;
	fixture_defer(test, TEARDOWN_RELEASE, stop_pool, owned);
	fixture_defer(test, TEARDOWN_DESTROY, destroy_pool, owned);
	pool = kjob_pool_create(config);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pool);
	owned->pool = pool;
	return pool;
}

/* Removes @pool from the teardown. The caller must destroy @pool. */
void fixture_disown_pool(struct kunit *test, struct kjob_pool *pool)
{
	struct fixture *fixture = test->priv;
	struct deferred *deferred;

	list_for_each_entry(deferred, &fixture->stages[TEARDOWN_DESTROY], node) {
		struct owned_pool *owned = deferred->data;

		if (deferred->action == destroy_pool && owned->pool == pool)
			owned->pool = NULL;
	}
}

u64 get_pool_stat(struct kjob_pool *pool, size_t offset)
{
	struct kjob_pool_stats stats;
	void *field = (void *)&stats + offset;

	kjob_pool_get_stats(pool, &stats);
	/* The fields before accepted are 32-bit gauges. The rest are 64-bit counters. */
	return offset < offsetof(struct kjob_pool_stats, accepted) ? *(u32 *)field : *(u64 *)field;
}

bool wait_for_pool_stat(struct kjob_pool *pool, size_t offset, u64 value)
{
	struct kunit *test = kunit_get_current_test();

	if (wait_until(get_pool_stat(pool, offset) == value))
		return true;
	kunit_err(test, "timed out: the statistic is %llu, expected %llu\n",
		  get_pool_stat(pool, offset), value);
	return false;
}

/* Waits until @count reaches @value. Times out only if @count is unchanged for TEST_TIMEOUT. */
bool wait_for_count(struct kunit *test, atomic_t *count, int value)
{
	int last_count;

	while ((last_count = atomic_read_acquire(count)) < value) {
		if (!wait_until(atomic_read(count) != last_count)) {
			kunit_err(test, "timed out: the count is %d, expected %d\n", last_count,
				  value);
			return false;
		}
		sleep_briefly();
	}
	return true;
}

/* Returns the online CPUs of a pool that is created with config.cpus == NULL. */
const struct cpumask *get_default_cpus(struct kunit *test)
{
	struct cpumask *cpus = fixture_alloc(test, 1, cpumask_size());

	cpumask_and(cpus, housekeeping_cpumask(HK_TYPE_DOMAIN_BOOT),
		    housekeeping_cpumask(HK_TYPE_WQ));
	cpumask_and(cpus, cpus, cpu_online_mask);
	return cpus;
}

void require_cpus(struct kunit *test, unsigned int count)
{
	if (cpumask_weight(get_default_cpus(test)) < count)
		kunit_skip(test, "needs %u CPUs", count);
}

/* Each test case runs on a new thread, so the affinity does not have to be restored. */
void move_to_cpu(struct kunit *test, unsigned int cpu)
{
	KUNIT_ASSERT_EQ(test, set_cpus_allowed_ptr(current, cpumask_of(cpu)), 0);
}

void move_to_nth_cpu(struct kunit *test, unsigned int n)
{
	const struct cpumask *cpus = get_default_cpus(test);

	move_to_cpu(test, cpumask_nth(n % cpumask_weight(cpus), cpus));
}

static const struct policy_param policies[] = {
	{ "abort", KJOB_ABORT },     { "caller-runs", KJOB_CALLER_RUNS },
	{ "discard", KJOB_DISCARD }, { "discard-oldest", KJOB_DISCARD_OLDEST },
	{ "block", KJOB_BLOCK },
};

const void *get_next_policy(const void *previous, char *description)
{
	const struct policy_param *last = previous, *next = last ? last + 1 : policies;

	if (next == policies + ARRAY_SIZE(policies))
		return NULL;
	strscpy(description, next->name, KUNIT_PARAM_DESC_SIZE);
	return next;
}

MODULE_DESCRIPTION("KUnit suites for kjob");
MODULE_LICENSE("GPL");
