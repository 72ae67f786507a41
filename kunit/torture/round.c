// SPDX-License-Identifier: GPL-2.0-only
/*
 * The control thread's part of a round: creating, perturbing and terminating the pools.
 */
#include <linux/cpu.h>
#include <linux/delay.h>
#include <linux/hash.h>
#include <linux/sched/isolation.h>

#include "torture.h"

#define MAX_CORE 4
#define MAX_EXTRA 6
#define MAX_STEPS 16

/* On a slow kernel, a short round mostly creates and destroys pools, so some rounds are long. */
#define LONG_STEPS 128

/* How long an idle pool's workers must sleep. The rare long check detects slower polling. */
#define IDLE_MS 10
#define LONG_IDLE_MS 300

static void count_termination(void *data)
{
	struct torture_pool *tpool = data;

	CHECK(xa_empty(&tpool->worker_threads));
	atomic_inc(&tpool->terminations);
}

static int handle_overload(struct kjob_pool *pool, struct kjob *job, void *data)
{
	return kjob_submit_policy(pool, job, hash_ptr(job, 8) % (KJOB_BLOCK + 1));
}

/* Returns random values for the settings that kjob_pool_set() can change. */
static struct kjob_pool_config get_random_settings(struct torture_pool *tpool,
						   struct rnd_state *random)
{
	static const unsigned int capacities[] = { KJOB_HANDOFF, 1, 2, 8, 60, 300, 0, 0 };
	struct kjob_pool_config config = {};

	config.core_workers = get_random_one_in(random, 3) ? num_online_cpus() :
							     1 + get_random_below(random, MAX_CORE);
	config.max_workers = config.core_workers +
			     get_random_below(random, 2) * get_random_below(random, MAX_EXTRA);
	if (tpool->is_ordered) {
		config.core_workers = 1;
		config.max_workers = 1;
	}
	config.keepalive_ms = get_random_one_in(random, 4) ? 0 : 1 + get_random_below(random, 8);
	config.capacity = capacities[get_random_below(random, ARRAY_SIZE(capacities))];
	config.policy = get_random_below(random, KJOB_BLOCK + 1);
	config.growth = get_random_below(random, KJOB_GROW_WHEN_FULL + 1);
	config.handler = get_random_one_in(random, 8) ? handle_overload : NULL;
	WRITE_ONCE(tpool->worker_limit, max(tpool->worker_limit, config.max_workers));
	if (config.capacity != KJOB_HANDOFF)
		WRITE_ONCE(tpool->max_capacity,
			   max(tpool->max_capacity, config.capacity ?: KJOB_CAPACITY_MAX));
	WRITE_ONCE(tpool->min_core_workers, min(tpool->min_core_workers, config.core_workers));
	return config;
}

static bool create_pool(struct round *round, struct torture_pool *tpool, const char *name,
			struct rnd_state *random)
{
	struct kjob_pool_config config;

	xa_init_flags(&tpool->worker_threads, XA_FLAGS_ALLOC);
	tpool->min_core_workers = UINT_MAX;
	tpool->is_ordered = get_random_one_in(random, 6);
	tpool->has_realtime_workers = round->has_realtime_threads && get_random_one_in(random, 2);
	config = get_random_settings(tpool, random);
	config.name = name;
	if (get_random_one_in(random, 6)) {
		round->has_cpu_masks = true;
		config.cpus = cpumask_of(
			cpumask_nth(get_random_below(random, num_online_cpus()), cpu_online_mask));
	}
	config.flags = get_random_one_in(random, 4) ? KJOB_POOL_CORE_TIMEOUT : 0;
	config.worker_start = register_worker;
	config.worker_exit = unregister_worker;
	config.terminated = count_termination;
	config.data = tpool;
	tpool->pool = kjob_pool_create(&config);
	return CHECK(!IS_ERR(tpool->pool));
}

static void reconfigure_pool(struct torture_pool *tpool, struct rnd_state *random)
{
	struct kjob_pool_config config = get_random_settings(tpool, random);
	int err =
		kjob_pool_set(tpool->pool, &config, get_random_below(random, 2 * KJOB_SET_GROWTH));

	tpool->was_reconfigured = true;
	CHECK(err == (tpool->shutting_down ? -ESHUTDOWN : 0));
}

static void perturb_pool(struct torture_pool *tpool, struct rnd_state *random)
{
	switch (get_random_below(random, 8)) {
	case 0 ... 4:
		reconfigure_pool(tpool, random);
		break;
	case 5 ... 6:
		kjob_pool_flush(tpool->pool);
		break;
	default:
		kjob_snapshot_free(kjob_snapshot_take(NULL, NULL, KJOB_SNAPSHOT_STACKS));
	}
}

/* Returns the CPU that it took offline, or 0 for none. CPU 0 always stays online. */
static unsigned int offline_random_cpu(struct rnd_state *random)
{
	unsigned int cpu = get_random_below(random, nr_cpu_ids);

	if (!IS_ENABLED(CONFIG_HOTPLUG_CPU) || !cpu || !cpu_online(cpu))
		return 0;
	/* Linux 6.12 may refuse to take down the only isolated CPU, with or without kjob. */
	if (!cpumask_test_cpu(cpu, housekeeping_cpumask(HK_TYPE_DOMAIN_BOOT)))
		return 0;
	return CHECK(!remove_cpu(cpu)) ? cpu : 0;
}

/* Half of the rounds are steady, because a perturbation could restart a stalled pool. */
static void run_load(struct round *round, struct rnd_state *random)
{
	bool is_steady = get_random_one_in(random, 2), is_long = get_random_one_in(random, 4);
	int steps = is_long ? LONG_STEPS : 1 + get_random_below(random, MAX_STEPS);
	unsigned int offline_cpu;

	start_threads(round, random, is_long && get_random_one_in(random, 2));
	offline_cpu = !is_steady && get_random_one_in(random, 6) ? offline_random_cpu(random) : 0;
	while (steps--) {
		usleep_range(1 + get_random_below(random, 8000), 8000);
		if (!is_steady)
			perturb_pool(pick_pool(round, random), random);
		count_step();
	}
	if (offline_cpu)
		CHECK(!add_cpu(offline_cpu));

	for (int i = 0; !is_steady && i < POOL_COUNT + 1; i++)
		if (get_random_one_in(random, 2))
			shut_down_pool(pick_pool(round, random), get_random_one_in(random, 2));
	stop_threads(round);

	for (int i = 0; i < POOL_COUNT; i++) {
		struct torture_pool *tpool = &round->pools[i];

		check_idle_pool(round, tpool);
		if (!tpool->shutting_down && get_random_one_in(random, 8))
			wait_for_idle_workers(tpool, get_random_one_in(random, 16) ? LONG_IDLE_MS :
										     IDLE_MS);
		terminate_pool(round, tpool, random);
		check_terminated_pool(tpool);
	}
	for (int depth = 0; depth <= MAX_NESTING; depth++)
		CHECK(kjob_semaphore_available(&round->semaphores[depth].semaphore) ==
		      round->permit_count);
}

/* Returns how many jobs the round's pools accepted. */
unsigned int run_round(struct round *round, struct rnd_state *random)
{
	unsigned int jobs = 0;

	memset(round, 0, sizeof(*round));
	round->has_loops = get_random_one_in(random, 3);
	round->has_deep_waits = get_random_one_in(random, 2);
	round->has_realtime_threads = get_random_one_in(random, 4);
	round->permit_count = 1 + get_random_below(random, MAX_PERMITS);
	for (int depth = 0; depth <= MAX_NESTING; depth++)
		kjob_semaphore_init(&round->semaphores[depth].semaphore, round->permit_count);
	if (create_pool(round, &round->pools[0], "torture0", random) &&
	    create_pool(round, &round->pools[1], "torture1", random))
		run_load(round, random);

	for (int i = 0; i < POOL_COUNT; i++) {
		kjob_pool_destroy(round->pools[i].pool);
		jobs += atomic_read(&round->pools[i].accepted);
	}
	return jobs;
}
