/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The fixture of every suite: pools that the teardown destroys, and waits with a timeout.
 * Declare a suite with FIXTURE_SUITE().
 */
#ifndef KJOB_KUNIT_FIXTURE_H
#define KJOB_KUNIT_FIXTURE_H

#include <kunit/test-bug.h>
#include <kunit/test.h>
#include <linux/delay.h>
#include <linux/iopoll.h>
#include <linux/kjob.h>
#include <linux/prandom.h>

#include "../../module/test_compat.h"

/* Timeout of every wait. Only a hang exceeds it. */
#define TEST_TIMEOUT_SECONDS 20
#define TEST_TIMEOUT (TEST_TIMEOUT_SECONDS * HZ)

int fixture_init(struct kunit *test);
void fixture_exit(struct kunit *test);

#define FIXTURE_SUITE(topic, cases)                        \
	static struct kunit_suite kjob_##topic##_suite = { \
		.name = "kjob_" #topic,                    \
		.init = fixture_init,                      \
		.exit = fixture_exit,                      \
		.test_cases = cases,                       \
	};                                                 \
	kunit_test_suite(kjob_##topic##_suite)

/*
 * KUnit runs its actions in reverse order of registration, which could free a job before
 * its pool has stopped. These stages run in this order, before any KUnit action.
 */
enum teardown_stage {
	TEARDOWN_RELEASE, /* release latches and shut down pools; must not block */
	TEARDOWN_JOIN, /* wait for threads that use the pools */
	TEARDOWN_DESTROY, /* destroy the pools */
	TEARDOWN_STAGES,
};

void fixture_defer(struct kunit *test, enum teardown_stage stage, kunit_action_t *action,
		   void *data);
void *fixture_alloc(struct kunit *test, size_t count, size_t size);
void *alloc_large_array(struct kunit *test, size_t count, size_t size);
void fixture_seed_random(struct kunit *test, struct rnd_state *random);

#define NEW(test, type) ((type *)fixture_alloc(test, 1, sizeof(type)))

struct kjob_pool *fixture_create_pool(struct kunit *test, const struct kjob_pool_config *config);
void fixture_disown_pool(struct kunit *test, struct kjob_pool *pool);

/* POOL(test, .core_workers = 1, ...) */
#define POOL(test, ...) \
	fixture_create_pool(test, &(struct kjob_pool_config){ .name = "test", __VA_ARGS__ })

/* SET_CONFIG(pool, KJOB_SET_CAPACITY, .capacity = 1) */
#define SET_CONFIG(pool, settings, ...) \
	kjob_pool_set(pool, &(struct kjob_pool_config){ __VA_ARGS__ }, settings)

u64 get_pool_stat(struct kjob_pool *pool, size_t offset);

#define STAT(pool, field) get_pool_stat(pool, offsetof(struct kjob_pool_stats, field))

/* Polls @condition. Returns false if it is still false after TEST_TIMEOUT. */
#define wait_until(condition)                                                                  \
	({                                                                                     \
		bool __met;                                                                    \
                                                                                               \
		!read_poll_timeout(!!, __met, __met, 400, TEST_TIMEOUT_SECONDS * USEC_PER_SEC, \
				   false, condition);                                          \
	})

#define AWAIT(test, condition)                                                \
	do {                                                                  \
		bool condition_met = wait_until(condition);                   \
                                                                              \
		KUNIT_ASSERT_TRUE_MSG(test, condition_met, "%s", #condition); \
	} while (0)

bool wait_for_count(struct kunit *test, atomic_t *count, int value);
bool wait_for_pool_stat(struct kjob_pool *pool, size_t offset, u64 value);

#define AWAIT_STAT(test, pool, field, value)                                                      \
	KUNIT_ASSERT_TRUE(test, wait_for_pool_stat(pool, offsetof(struct kjob_pool_stats, field), \
						   value))

#define EXPECT_STAT(test, pool, field, value) KUNIT_EXPECT_EQ(test, STAT(pool, field), value)

/* Delay before checking that an event has not occurred. Too short a delay fails no test. */
static inline void sleep_briefly(void)
{
	msleep(20);
}

/* Sleeps for @duration by ktime_get(). msleep() counts jiffies, which lag if a CPU stalls. */
static inline void sleep_at_least(ktime_t duration)
{
	unsigned long us = ktime_to_us(duration);

	usleep_range(us, us + USEC_PER_MSEC);
}

/* Atomically sets @peak to max(@peak, @value). */
static inline void update_peak(atomic_t *peak, int value)
{
	int old_peak = atomic_read(peak);

	while (old_peak < value && !atomic_try_cmpxchg(peak, &old_peak, value))
		;
}

const struct cpumask *get_default_cpus(struct kunit *test);
void require_cpus(struct kunit *test, unsigned int count);
void move_to_cpu(struct kunit *test, unsigned int cpu);
void move_to_nth_cpu(struct kunit *test, unsigned int n);

struct policy_param {
	const char *name;
	enum kjob_policy policy;
};

/* For KUNIT_CASE_PARAM(): a &struct policy_param for each policy. */
const void *get_next_policy(const void *previous, char *description);
DEFINE_GENERATOR(policy_gen_params, get_next_policy)

static inline enum kjob_policy get_param_policy(struct kunit *test)
{
	return ((const struct policy_param *)test->param_value)->policy;
}

#endif /* KJOB_KUNIT_FIXTURE_H */
