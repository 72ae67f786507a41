// SPDX-License-Identifier: GPL-2.0-only
/*
 * Large fan-outs and fan-ins over two events and a delayed task, each of which is freed as soon
 * as it has ended. A task may have the same source many times, so that a source exceeds 128
 * links even in a small pool. Some timers are more than 200 ms away.
 */
#include "torture.h"

#define EVENT_COUNT 2
#define MAX_DEPENDENTS 200
#define MIN_LARGE_FAN_IN 33
#define MAX_LARGE_FAN_IN 512
#define DISTANT_DELAY (200 * NSEC_PER_MSEC)

struct dependent {
	struct item item;
	enum kjob_when when;
	struct kjob_input inputs[];
};

struct fanout {
	struct item *sources[EVENT_COUNT + 1]; /* the events, and the task if it was accepted */
	unsigned int nr_sources;
	struct dependent *dependents[MAX_DEPENDENTS];
	unsigned int nr_dependents;
	long result; /* of each source and dependent that succeeds */
};

struct delayed_task {
	struct item item;
	ktime_t earliest_start;
};

static long run_delayed_task(struct kjob *job)
{
	struct delayed_task *delayed = container_of(job, struct delayed_task, item.job);

	begin_item_run(&delayed->item);
	CHECK(ktime_get() >= delayed->earliest_start);
	return end_item_run(&delayed->item, delayed->item.expected_result);
}

static struct item *submit_delayed_task(struct torture_thread *thread, struct torture_pool *tpool,
					ktime_t delay, long result)
{
	struct delayed_task *delayed = kzalloc(sizeof(*delayed), GFP_KERNEL | __GFP_NOFAIL);
	struct item *item = &delayed->item;

	init_item(item, thread, tpool, &thread->random);
	item->expected_result = result;
	item->stoppable = true;
	delayed->earliest_start = ktime_get() + delay;
	kjob_task_init(&item->task, run_delayed_task, NULL);
	kjob_task_delay(&item->task, delay);
	record_item_submit(item, kjob_try_submit(tpool->pool, &item->job));
	return item;
}

static long run_dependent(struct kjob *job)
{
	struct dependent *dependent = container_of(job, struct dependent, item.job);
	unsigned int nr_ended = 0, nr_succeeded = 0;
	struct item *item = &dependent->item;

	begin_item_run(item);
	for (unsigned int i = 0; i < item->nr_inputs; i++) {
		struct kjob_input *input = &dependent->inputs[i];

		nr_ended += input->outcome != KJOB_PENDING;
		if (input->outcome == KJOB_SUCCEEDED) {
			CHECK(input->result == item->expected_result);
			nr_succeeded++;
		}
	}
	if (dependent->when == KJOB_ALWAYS)
		CHECK(nr_ended == item->nr_inputs);
	else
		CHECK(nr_succeeded >= (dependent->when == KJOB_AFTER_ALL ? item->nr_inputs : 1));
	return end_item_run(item, item->expected_result);
}

/* Adds a dependent to @fanout. Returns false if its submit was rejected. */
static bool submit_dependent(struct fanout *fanout, struct torture_thread *thread,
			     struct torture_pool *tpool)
{
	static const enum kjob_when conditions[] = { KJOB_AFTER_ALL, KJOB_AFTER_ANY,
						     KJOB_AFTER_FIRST_SUCCESS, KJOB_ALWAYS };
	struct rnd_state *random = &thread->random;
	unsigned int nr_inputs = 1;
	struct dependent *dependent;
	struct item *item;

	if (!fanout->nr_dependents || get_random_one_in(random, 32))
		nr_inputs = MIN_LARGE_FAN_IN +
			    get_random_below(random, MAX_LARGE_FAN_IN - MIN_LARGE_FAN_IN);
	dependent = kzalloc(struct_size(dependent, inputs, nr_inputs), GFP_KERNEL | __GFP_NOFAIL);
	fanout->dependents[fanout->nr_dependents++] = dependent;
	dependent->when = conditions[get_random_below(random, ARRAY_SIZE(conditions))];
	for (unsigned int i = 0; i < nr_inputs; i++)
		dependent->inputs[i].task =
			&fanout->sources[get_random_below(random, fanout->nr_sources)]->task;

	item = &dependent->item;
	init_item(item, thread, tpool, random);
	item->expected_result = fanout->result;
	item->nr_inputs = nr_inputs;
	item->has_callback = true;
	kjob_task_init(&item->task, run_dependent, complete_item);
	kjob_task_after(&item->task, dependent->when, dependent->inputs, nr_inputs);
	if (get_random_one_in(random, 4)) {
		item->stoppable = true;
		kjob_task_timeout(&item->task,
				  DISTANT_DELAY + get_random_delay(random, USEC_PER_SEC));
	}
	return record_item_submit(item, kjob_try_submit(tpool->pool, &item->job));
}

static void signal_event(struct item *event)
{
	struct kjob_dep_result result = { KJOB_DEP_SUCCESS, event->expected_result };

	if (get_random_one_in(&event->random, 4))
		result = (struct kjob_dep_result){ KJOB_DEP_FAILURE, -EIO };
	kjob_event_signal(&event->task, result);
}

static void end_events(struct fanout *fanout, struct torture_thread *thread)
{
	start_irq_action(fanout->sources[0], signal_event);
	delay_randomly(&thread->random);
	signal_event(fanout->sources[1]);
	kfree(fanout->sources[1]);
	for (unsigned int i = 0; i < fanout->nr_dependents; i++)
		if (get_random_one_in(&thread->random, 8))
			cancel_item(&fanout->dependents[i]->item);
	wait_for_irq_action(thread);
	kfree(fanout->sources[0]);
}

void run_fanout_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct fanout *fanout = kzalloc(sizeof(*fanout), GFP_KERNEL | __GFP_NOFAIL);
	struct rnd_state *random = &thread->random;
	unsigned int nr_dependents = 1 + get_random_below(random, MAX_DEPENDENTS);
	ktime_t delay = get_random_delay(random, 4000);
	struct item *source, *last_timer = NULL;

	fanout->result = 1 + get_random_below(random, INT_MAX);
	for (int i = 0; i < EVENT_COUNT; i++) {
		fanout->sources[i] = create_item(thread, tpool, random);
		fanout->sources[i]->expected_result = fanout->result;
		kjob_event_init(&fanout->sources[i]->task);
	}
	if (get_random_one_in(random, 16)) {
		/* A timer is treated as distant only if an earlier submit has set a later one. */
		last_timer = submit_delayed_task(thread, tpool, 100 * DISTANT_DELAY, 0);
		delay += DISTANT_DELAY;
	}
	source = submit_delayed_task(thread, tpool, delay, fanout->result);
	if (last_timer) {
		cancel_item(last_timer);
		wait_for_item(last_timer);
		kfree(last_timer);
	}
	fanout->sources[EVENT_COUNT] = source;
	fanout->nr_sources = EVENT_COUNT + source->accepted;

	while (submit_dependent(fanout, thread, pick_pool(thread->round, random)) &&
	       fanout->nr_dependents < nr_dependents)
		;
	end_events(fanout, thread);
	finish_item(source, random);
	kfree(source);

	for (unsigned int i = 0; i < fanout->nr_dependents; i++) {
		struct dependent *dependent = fanout->dependents[i];

		finish_item(&dependent->item, random);
		CHECK(dependent->when != KJOB_ALWAYS || dependent->item.outcome != KJOB_SKIPPED);
		kfree(dependent);
	}
	kfree(fanout);
}
