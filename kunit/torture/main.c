// SPDX-License-Identifier: GPL-2.0-only
/*
 * Loading this module runs the torture test, and fails if any check fails. After a stall the
 * test's threads still exist, so the module loads and cannot be removed.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/sched/debug.h>

#include "torture.h"

#define PROGRESS_MS (100 * MSEC_PER_SEC)

static unsigned int duration = 5;
module_param(duration, uint, 0444);
MODULE_PARM_DESC(duration, "Seconds to run for; 0 for no limit");

static unsigned long long job_limit;
module_param_named(jobs, job_limit, ullong, 0444);
MODULE_PARM_DESC(jobs, "Stop once this many jobs have completed; 0 for no limit");

static unsigned int seed;
module_param(seed, uint, 0444);
MODULE_PARM_DESC(seed, "Determines the pools and scenarios, but not timing; 0 for a random seed");

static unsigned int stall_timeout = 20;
module_param(stall_timeout, uint, 0444);
MODULE_PARM_DESC(stall_timeout, "Seconds in one step after which a round counts as stalled");

static struct round round;
static unsigned int rounds;
static u64 jobs, empty_jobs;
static u64 elapsed_ms;
static DECLARE_COMPLETION(finished);

static bool is_limit_reached(void)
{
	return (duration && elapsed_ms >= (u64)duration * MSEC_PER_SEC) ||
	       (job_limit && jobs >= job_limit);
}

static void log_progress(void)
{
	pr_notice("%u rounds, %llu jobs (%llu not empty) in %llu s, %llu jobs/s, %u failures\n",
		  rounds, jobs, jobs - empty_jobs, div_u64(elapsed_ms, MSEC_PER_SEC),
		  div64_u64(jobs * MSEC_PER_SEC, elapsed_ms ?: 1), get_failure_count());
}

static int run_rounds(void *unused)
{
	ktime_t start = ktime_get();
	struct rnd_state random;
	u64 logged_ms = 0;

	do {
		prandom_seed_state(&random, seed + rounds);
		jobs += run_round(&round, &random);
		empty_jobs += atomic_read(&round.empty_jobs);
		WRITE_ONCE(rounds, rounds + 1);
		elapsed_ms = ktime_ms_delta(ktime_get(), start);
		if (elapsed_ms - logged_ms >= PROGRESS_MS) {
			log_progress();
			logged_ms = elapsed_ms;
		}
	} while (!get_failure_count() && !is_limit_reached());
	kthread_complete_and_exit(&finished, 0);
}

static bool wait_unless_stalled(void)
{
	unsigned int last_progress = 0, stalled_seconds = 0;

	while (!wait_for_completion_timeout(&finished, HZ)) {
		unsigned int now = READ_ONCE(rounds) + get_step_count();

		stalled_seconds = now == last_progress ? stalled_seconds + 1 : 0;
		last_progress = now;
		if (stalled_seconds >= stall_timeout)
			return false;
	}
	return true;
}

static int __init torture_init(void)
{
	struct task_struct *control_thread;

	seed = seed ?: get_random_u32_above(0);
	pr_notice("seed %u\n", seed);
	control_thread = kthread_run(run_rounds, NULL, "torture");
	if (IS_ERR(control_thread))
		return PTR_ERR(control_thread);

	if (!wait_unless_stalled()) {
		pr_err("BUG: the round with seed %u has stalled\n", seed + READ_ONCE(rounds));
		dump_round(&round);
		sched_show_task(control_thread);
		__module_get(THIS_MODULE);
		return 0;
	}

	if (get_failure_count())
		pr_err("the round with seed %u failed\n", seed + rounds - 1);
	log_progress();
	return get_failure_count() ? -EIO : 0;
}
module_init(torture_init);

static void __exit torture_exit(void)
{
}
module_exit(torture_exit);

MODULE_DESCRIPTION("Torture test for kjob");
MODULE_LICENSE("GPL");
