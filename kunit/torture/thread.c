// SPDX-License-Identifier: GPL-2.0-only
/*
 * Test threads. Each runs random scenarios, and has an hrtimer that runs actions in hard
 * interrupt context.
 */
#include <linux/delay.h>
#include <linux/kthread.h>

#include "torture.h"

#define WINDOW_SCENARIO 0

static const struct scenario scenarios[] = {
	[WINDOW_SCENARIO] = { "window", run_window_scenario },
	{ "wait", run_wait_scenario },
	{ "nested", run_nested_scenario },
	{ "resubmit", run_resubmit_scenario },
	{ "statistics", run_statistics_scenario },
	{ "equal delay", run_equal_delay_scenario },
	{ "self-freeing", run_self_freeing_scenario },
	{ "reservation", run_reservation_scenario },
	{ "graph", run_graph_scenario },
	{ "periodic", run_periodic_scenario },
	{ "kick", run_kick_scenario },
	{ "loop", run_loop_scenario },
	{ "starvation", run_starvation_scenario },
	{ "leak", run_leak_scenario },
	{ "timeout", run_timeout_scenario },
	{ "fan-out", run_fanout_scenario },
};

static const struct scenario *pick_scenario(struct rnd_state *random)
{
	return &scenarios[get_random_below(random, ARRAY_SIZE(scenarios))];
}

/* Varies the delay, so that a submit finds the workers running, spinning, throttled or asleep. */
void delay_randomly(struct rnd_state *random)
{
	switch (get_random_below(random, 8)) {
	case 0:
		usleep_range(1 + get_random_below(random, 500), 600);
		break;
	case 1 ... 2:
		udelay(get_random_below(random, 60));
		break;
	case 3:
		cond_resched();
		break;
	}
}

/* If the chosen CPU is offline, the thread keeps its affinity. */
void migrate_randomly(struct rnd_state *random)
{
	set_cpus_allowed_ptr(current, get_random_one_in(random, 4) ?
					      cpu_possible_mask :
					      cpumask_of(get_random_below(random, nr_cpu_ids)));
}

static enum hrtimer_restart run_irq_action(struct hrtimer *timer)
{
	struct torture_thread *thread = container_of(timer, struct torture_thread, timer);

	thread->irq_action(thread->irq_item);
	complete(&thread->irq_done);
	return HRTIMER_NORESTART;
}

/* Calls @irq_action in a hard interrupt within 200 us, to race with the thread's next calls. */
void start_irq_action(struct item *item, void (*irq_action)(struct item *item))
{
	struct torture_thread *thread = item->thread;

	thread->irq_action = irq_action;
	thread->irq_item = item;
	hrtimer_start(&thread->timer, get_random_delay(&thread->random, 200),
		      HRTIMER_MODE_REL_PINNED_HARD);
}

void wait_for_irq_action(struct torture_thread *thread)
{
	if (thread->irq_action)
		wait_for_completion(&thread->irq_done);
	thread->irq_action = NULL;
}

static int run_scenarios(void *data)
{
	struct torture_thread *thread = data;
	struct rnd_state *random = &thread->random;
	struct round *round = thread->round;

	while (!READ_ONCE(round->should_stop)) {
		/* Only for one scenario at a time, so that other threads do not starve. */
		bool is_realtime = round->has_realtime_threads && get_random_one_in(random, 2);

		if (get_random_one_in(random, 16))
			migrate_randomly(random);
		if (is_realtime)
			sched_set_fifo(current);
		WRITE_ONCE(thread->scenario, round->only_scenario ?: pick_scenario(random));
		thread->scenario->run(thread, pick_pool(round, random));
		WRITE_ONCE(thread->scenario, NULL);
		if (is_realtime)
			sched_set_normal(current, 0);
		delay_randomly(random);
	}
	kthread_complete_and_exit(&thread->exited, 0);
}

/* Often starts a single thread, because another thread's submits would mask a lost wakeup. */
void start_threads(struct round *round, struct rnd_state *random, bool only_windows)
{
	unsigned int thread_count =
		get_random_one_in(random, 3) ? 1 : 1 + get_random_below(random, MAX_THREADS);

	round->only_scenario = get_random_one_in(random, 3) ? pick_scenario(random) : NULL;
	if (only_windows)
		round->only_scenario = &scenarios[WINDOW_SCENARIO];
	for (; round->nr_threads < thread_count; round->nr_threads++) {
		struct torture_thread *thread = &round->threads[round->nr_threads];

		thread->round = round;
		prandom_seed_state(&thread->random, prandom_u32_state(random));
		hrtimer_setup(&thread->timer, run_irq_action, CLOCK_MONOTONIC,
			      HRTIMER_MODE_REL_PINNED_HARD);
		init_completion(&thread->irq_done);
		init_completion(&thread->self_freeing_done);
		init_completion(&thread->exited);
		thread->kthread =
			kthread_run(run_scenarios, thread, "torture/%u", round->nr_threads);
		if (!CHECK(!IS_ERR(thread->kthread)))
			return;
	}
}

void stop_threads(struct round *round)
{
	WRITE_ONCE(round->should_stop, true);
	for (int i = 0; i < round->nr_threads; i++) {
		struct torture_thread *thread = &round->threads[i];

		/* Not kthread_stop(): its signal would be visible to jobs that run inline. */
		wait_for_completion(&thread->exited);
		hrtimer_cancel(&thread->timer);
	}
}
