// SPDX-License-Identifier: GPL-2.0-only
/*
 * The stack usage of a chain of dependent tasks does not grow with its length.
 */
#include <linux/sched/task_stack.h>

#include "../helpers/test_task.h"

#define LINK_COUNT 100000

struct link {
	struct kjob_task task;
	struct kjob_input input;
	struct chain *chain;
};

struct chain {
	atomic_t end_count;
	atomic_t max_stack_bytes; /* peak stack usage in a callback */
	struct link links[LINK_COUNT];
};

static long add_one(struct kjob *job)
{
	return container_of(job, struct link, task.job)->input.result + 1;
}

static void record_link_end(struct kjob *job, long result)
{
	struct chain *chain = container_of(job, struct link, task.job)->chain;

	if (in_task())
		update_peak(&chain->max_stack_bytes,
			    task_stack_page(current) + THREAD_SIZE - __builtin_frame_address(0));
	atomic_inc_return_release(&chain->end_count);
}

static struct chain *submit_chain(struct kunit *test, struct test_task *head)
{
	struct chain *chain = alloc_large_array(test, 1, sizeof(*chain));
	struct kjob_task *previous = &head->task;
	int err = 0;

	for (struct link *link = chain->links; link < chain->links + LINK_COUNT && !err; link++) {
		link->chain = chain;
		link->input.task = previous;
		kjob_task_init(&link->task, add_one, record_link_end);
		kjob_task_after(&link->task, KJOB_AFTER_ALL, &link->input, 1);
		err = kjob_submit(head->base.pool, &link->task.job);
		previous = &link->task;
	}
	KUNIT_ASSERT_EQ(test, err, 0);
	return chain;
}

static const struct chain_case {
	const char *name;
	long head;
	long tail;
	enum kjob_outcome outcome;
} chain_cases[] = {
	{ "completes", 0, LINK_COUNT, KJOB_SUCCEEDED },
	{ "fails", -EIO, -EIO, KJOB_SKIPPED },
	{ "is cancelled", -ECANCELED, -ECANCELED, KJOB_SKIPPED },
};

KUNIT_ARRAY_PARAM_DESC(chain_case, chain_cases, name);

static void chain_of_100000_ends_in_constant_stack(struct kunit *test)
{
	const struct chain_case *chain_case = test->param_value;
	struct test_task *head = submit_new_promises(test, POOL(test, .capacity = LINK_COUNT), 1);
	struct chain *chain = submit_chain(test, head);
	struct kjob *tail = &chain->links[LINK_COUNT - 1].task.job;

	head->base.value = chain_case->head;
	KUNIT_EXPECT_TRUE(test,
			  call_in_hardirq(chain_case->head == -ECANCELED ? step_cancel_task :
									   step_complete_promise,
					  &head->base));
	KUNIT_ASSERT_TRUE(test, wait_for_count(test, &chain->end_count, LINK_COUNT));
	KUNIT_EXPECT_EQ(test, atomic_read(&chain->end_count), LINK_COUNT);
	KUNIT_EXPECT_EQ(test, kjob_wait(tail), chain_case->tail);
	KUNIT_EXPECT_EQ(test, kjob_outcome(tail), chain_case->outcome);
	KUNIT_EXPECT_LT(test, atomic_read(&chain->max_stack_bytes), THREAD_SIZE / 4);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM_ATTR(chain_of_100000_ends_in_constant_stack, chain_case_gen_params,
			      { .speed = KUNIT_SPEED_SLOW }),
	{},
};

FIXTURE_SUITE(chain, cases);
