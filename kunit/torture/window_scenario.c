// SPDX-License-Identifier: GPL-2.0-only
/*
 * A window of empty detached jobs, resubmitted as fast as possible. Only such short jobs make
 * workers spin, throttle stealing and yield, so these jobs omit the slower checks of struct
 * item.
 */
#include "torture.h"

#define MAX_JOBS 256
#define MAX_PASSES 32

struct window_entry {
	struct kjob job;
	struct window *window;
	unsigned int nr_completions;
};

struct window {
	struct torture_pool *tpool;
	unsigned int nr_jobs;
	unsigned int batch;
	atomic_t pending;
	atomic_t run_count; /* in this pass */
	struct completion done;
	struct window_entry *last_entry; /* the last that an ordered pool's worker ran */
	struct kjob *jobs[MAX_JOBS];
	struct window_entry entries[MAX_JOBS];
};

static void complete_entry(struct window_entry *entry)
{
	struct window *window = entry->window;

	entry->nr_completions++;
	if (atomic_dec_and_test(&window->pending))
		complete(&window->done);
}

static long run_entry(struct kjob *job)
{
	struct window_entry *entry = container_of(job, struct window_entry, job);
	struct window *window = entry->window;

	if (window->tpool->is_ordered && kjob_worker_id(window->tpool->pool) >= 0) {
		CHECK(!window->last_entry || window->last_entry < entry);
		window->last_entry = entry;
	}
	atomic_inc(&window->run_count);
	complete_entry(entry);
	return 0;
}

static void complete_dropped_entry(struct kjob *job, long result)
{
	struct window_entry *entry = container_of(job, struct window_entry, job);

	CHECK(result == -ENOBUFS ||
	      (result == -ESHUTDOWN && READ_ONCE(entry->window->tpool->stopping)));
	atomic_inc(&entry->window->tpool->outcomes[kjob_outcome(job)]);
	complete_entry(entry);
}

/* Returns how many jobs were accepted before the first rejection. */
static unsigned int submit_window(struct window *window)
{
	struct kjob_pool *pool = window->tpool->pool;
	unsigned int accepted_count = 0;

	while (accepted_count < window->nr_jobs) {
		int n = min(window->batch, window->nr_jobs - accepted_count);
		int result = n > 1 ? kjob_submit_batch(pool, window->jobs + accepted_count, n) :
			     kjob_submit(pool, window->jobs[accepted_count]) ?:
									       1;

		accepted_count += max(result, 0);
		if (result < n) {
			record_submit(window->tpool, result < 0 ? result : -EAGAIN);
			break;
		}
	}
	atomic_add(accepted_count, &window->tpool->accepted);
	return accepted_count;
}

/* Returns how many jobs were accepted. */
static unsigned int run_pass(struct window *window, unsigned int pass)
{
	struct torture_pool *tpool = window->tpool;
	unsigned int accepted_count, early_run_count, run_count;

	window->last_entry = NULL;
	atomic_set(&window->run_count, 0);
	atomic_set(&window->pending, window->nr_jobs);
	accepted_count = submit_window(window);
	/* Unlike atomic_read(), a read-modify-write never returns a stale count. */
	early_run_count = atomic_fetch_add(0, &window->run_count);
	for (unsigned int i = accepted_count; i < window->nr_jobs; i++)
		complete_entry(&window->entries[i]);
	wait_for_completion(&window->done);

	run_count = atomic_read(&window->run_count);
	atomic_add(run_count, &tpool->outcomes[KJOB_SUCCEEDED]);
	/* Each job that ran after submit_window() returned was holding a slot at that time. */
	CHECK(run_count - early_run_count <=
	      READ_ONCE(tpool->max_capacity) + READ_ONCE(tpool->worker_limit));
	for (unsigned int i = 0; i < window->nr_jobs; i++)
		CHECK(window->entries[i].nr_completions == pass);
	return accepted_count;
}

void run_window_scenario(struct torture_thread *thread, struct torture_pool *tpool)
{
	struct window *window = kvzalloc(sizeof(*window), GFP_KERNEL);
	struct rnd_state *random = &thread->random;
	unsigned int passes = 1 + get_random_below(random, MAX_PASSES);
	bool exclusive = get_random_one_in(random, 2);

	if (!CHECK(window))
		return;

	window->tpool = tpool;
	window->nr_jobs = get_random_one_in(random, 2) ? MAX_JOBS :
							 1 + get_random_below(random, 40);
	window->batch = get_random_one_in(random, 2) ? 1 : 1 + get_random_below(random, MAX_JOBS);
	init_completion(&window->done);
	for (unsigned int i = 0; i < window->nr_jobs; i++) {
		window->entries[i].window = window;
		window->jobs[i] = &window->entries[i].job;
		kjob_init_detached(window->jobs[i], run_entry, complete_dropped_entry);
		if (exclusive)
			CHECK(!kjob_set_exclusive(window->jobs[i]));
	}
	for (unsigned int pass = 1; pass <= passes && !READ_ONCE(thread->round->should_stop);
	     pass++)
		atomic_add(run_pass(window, pass), &thread->round->empty_jobs);
	kvfree(window);
}
