// SPDX-License-Identifier: GPL-2.0-only
/*
 * The workload of a task's attempts, and scenarios with timeouts, periodic tasks and
 * re-armable jobs.
 */
#include <linux/sched/signal.h>

#include "torture.h"

#define TIMEOUT_TASK_COUNT 8

static struct counted_semaphore *get_semaphore(const struct item *item)
{
	return &item->thread->round->semaphores[item->depth];
}

static long run_with_permit(struct item *item, bool has_permit)
{
	atomic_t *holder_count = &get_semaphore(item)->holder_count;
	long result;

	CHECK(atomic_add_return(has_permit, holder_count) <= item->thread->round->permit_count);
	result = run_workload(item);
	atomic_sub(has_permit, holder_count);
	return result;
}

static long resume_after_delay(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	return end_item_run(item, run_with_permit(item, item->needs_permit));
}

static long resume_with_permit(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	return end_item_run(item, run_with_permit(item, true));
}

/* Like any interruptible sleep in the kernel, this does not check kjob_should_stop(). */
static long sleep_until_interrupted(void)
{
	while (!signal_pending(current))
		schedule_timeout_interruptible(MAX_SCHEDULE_TIMEOUT);
	return -EINTR;
}

long run_attempt(struct kjob *job)
{
	struct item *item = to_item(job);
	struct rnd_state *random = &item->random;
	long result;

	begin_item_run(item);
	if (get_random_one_in(random, 8))
		result = kjob_resume_in(&item->task, get_random_delay(random, 200),
					resume_after_delay);
	else if (!item->needs_permit && get_random_one_in(random, 8))
		result = kjob_resume_with_permit(&item->task, &get_semaphore(item)->semaphore,
						 resume_with_permit);
	else if (item->has_timeout && get_random_one_in(random, 4))
		result = sleep_until_interrupted();
	else
		result = run_with_permit(item, item->needs_permit);
	return end_item_run(item, result);
}

void set_random_task_options(struct item *item, struct rnd_state *random)
{
	struct kjob_task *task = &item->task;

	if (get_random_one_in(random, 5))
		kjob_task_delay(task, get_random_delay(random, 500));
	item->has_timeout = get_random_one_in(random, 5);
	if (item->has_timeout)
		kjob_task_timeout(task, get_random_delay(random, 1000));
	if (get_random_one_in(random, 4))
		kjob_task_retry(task, 1 + get_random_below(random, 2),
				get_random_below(random, 100) * NSEC_PER_USEC);
	item->needs_permit = get_random_one_in(random, 4);
	if (item->needs_permit)
		kjob_task_limit(task, &get_semaphore(item)->semaphore);
}

static struct item *create_task(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct item *item = create_item(thread, tpool, &thread->random);

	item->has_callback = true;
	item->stoppable = true;
	return item;
}

static long run_until_interrupted(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	return end_item_run(item, sleep_until_interrupted());
}

/* The tasks fill a small pool, so that some time out in their submitter's thread. */
void run_timeout_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct rnd_state *random = &thread->random;
	struct item *items[TIMEOUT_TASK_COUNT];

	for (int i = 0; i < TIMEOUT_TASK_COUNT; i++) {
		items[i] = create_task(thread, tpool);
		kjob_task_init(&items[i]->task, run_until_interrupted, complete_item);
		kjob_task_timeout(&items[i]->task, get_random_delay(random, 4000));
		submit_item(items[i], random);
	}
	for (int i = 0; i < TIMEOUT_TASK_COUNT; i++) {
		finish_item(items[i], random);
		kfree(items[i]);
	}
}

static void check_failed_run(struct kjob *job, long result)
{
	CHECK(result < 0 && !atomic_read(&to_item(job)->nr_completions));
}

void run_periodic_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct rnd_state *random = &thread->random;
	struct item *item = create_task(thread, tpool);
	struct kjob_periodic *periodic = &item->periodic;

	item->repeats = true;
	kjob_periodic_init(periodic, run_attempt, complete_item,
			   get_random_below(random, KJOB_FIXED_DELAY + 1),
			   get_random_delay(random, 200));
	periodic->max_runs = 1 + get_random_below(random, 4);
	periodic->failed = check_failed_run;
	set_random_task_options(item, random);
	submit_item(item, random);
	if (get_random_one_in(random, 3))
		start_irq_action(item, cancel_item);
	wait_for_irq_action(thread);

	wait_for_item(item);
	CHECK(periodic->runs <= periodic->max_runs);
	CHECK(item->outcome != KJOB_SUCCEEDED ||
	      (periodic->runs == periodic->max_runs && !periodic->failed_runs));
	kfree(item);
}

static long run_rearmable(struct kjob *job)
{
	struct item *item = to_item(job);

	begin_item_run(item);
	WRITE_ONCE(item->kicks_seen, atomic_read(&item->kicks));
	run_workload(item);
	/* The statistics count each run as a job. */
	record_submit(item->tpool, 0);
	atomic_inc(&item->tpool->outcomes[KJOB_SUCCEEDED]);
	complete(&item->ran);
	return end_item_run(item, 0);
}

static void complete_rearmable(struct kjob *job, long result)
{
	complete_item(job, result);
	complete(&to_item(job)->ran);
}

static void kick_item(struct item *item)
{
	int kicks = atomic_inc_return_relaxed(&item->kicks);

	kjob_kick_in(&item->rearmable,
		     (item->expected_result + kicks) % 3 ? 0 : item->expected_result % 200000);
}

/* Kicks may coalesce, but a run must begin after the last kick. */
void run_kick_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct rnd_state *random = &thread->random;
	struct item *item = create_task(thread, tpool);

	item->repeats = true;
	init_completion(&item->ran);
	kjob_rearmable_init(&item->rearmable, run_rearmable, complete_rearmable);
	if (submit_item(item, random)) {
		start_irq_action(item, kick_item);
		for (int n = get_random_below(random, 8); n; n--) {
			kick_item(item);
			delay_randomly(random);
		}
		wait_for_irq_action(thread);
		while (READ_ONCE(item->kicks_seen) != atomic_read(&item->kicks) &&
		       !atomic_read(&item->nr_completions))
			wait_for_completion(&item->ran);

		start_irq_action(item, kick_item);
		delay_randomly(random);
		cancel_item(item);
		wait_for_irq_action(thread);
	}
	wait_for_item(item);
	CHECK(item->runs <= atomic_read(&item->kicks));
	kfree(item);
}
