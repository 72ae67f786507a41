/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The torture test runs in rounds. Each round creates random pools, in which test threads run
 * random scenarios while the control thread reconfigures the pools, takes CPUs offline and
 * shuts the pools down. The test counts each submit and completion, and compares its counts
 * with the pools' statistics at the end of the round.
 *
 * A scenario waits for its own jobs without polling, and never waits for a job that depends on
 * a later step of the scenario. A job waits only for jobs of a greater nesting depth, and
 * never blocks for a slot in another pool. The waits therefore form no cycle, and a round that
 * does not finish is a bug in kjob.
 */
#ifndef KJOB_TORTURE_H
#define KJOB_TORTURE_H

#include <linux/completion.h>
#include <linux/hrtimer.h>
#include <linux/kjob.h>
#include <linux/prandom.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "../../module/test_compat.h"

#define POOL_COUNT 2
#define MAX_THREADS 6
#define MAX_PERMITS 2
#define MAX_NESTING 2

/* A pool under test, with the expected values of its counters. */
struct torture_pool {
	struct kjob_pool *pool;
	bool is_ordered; /* max_workers is always 1 */
	bool shutting_down; /* set before either kind of shutdown */
	bool stopping; /* set before kjob_pool_shutdown_now() */
	unsigned int worker_limit; /* the highest max_workers so far */
	unsigned int max_capacity; /* the highest capacity so far */
	bool has_realtime_workers;
	bool was_reconfigured;
	unsigned int min_core_workers; /* the lowest core_workers so far */
	struct xarray worker_threads; /* the task_struct of each worker */
	struct torture_thread *starvation_owner; /* runs the starvation scenario here */
	atomic_t terminations;
	atomic_t accepted;
	atomic_t outcomes[KJOB_SKIPPED + 1];
	atomic_t leaks; /* jobs that leaked a preempt count or an RCU section */
	atomic_t nr_unobserved; /* failed detached jobs, which are not in @outcomes */
	atomic_t loops; /* parallel loops, whose internal jobs are not recorded */
};

struct graph;
struct item;

struct torture_thread {
	struct round *round;
	struct task_struct *kthread;
	struct completion exited;
	struct rnd_state random;
	const struct scenario *scenario;

	struct hrtimer timer;
	void (*irq_action)(struct item *item);
	struct item *irq_item;
	struct completion irq_done;

	atomic_t nr_self_freeing; /* pending self-freeing items, plus 1 for the thread */
	struct completion self_freeing_done;
};

struct counted_semaphore {
	struct kjob_semaphore semaphore;
	atomic_t holder_count;
};

struct round {
	struct torture_pool pools[POOL_COUNT];
	struct torture_thread threads[MAX_THREADS];
	unsigned int nr_threads;
	const struct scenario *only_scenario;
	bool has_loops;
	bool has_deep_waits; /* two levels deep, across pools, or with a low stack */
	bool has_realtime_threads;
	bool has_cpu_masks; /* a pool is restricted to one CPU */
	bool had_low_stack; /* a job came close to kjob's stack limit */
	bool should_stop;
	unsigned int permit_count;
	/* One for each depth, so that no permit holder waits for its own semaphore. */
	struct counted_semaphore semaphores[MAX_NESTING + 1];
	atomic_t empty_jobs; /* jobs submitted by the window scenario */
};

struct scenario {
	const char *name;
	void (*run)(struct torture_thread *thread, struct torture_pool *tpool);
};

/*
 * An instrumented job of any type. Only kjob orders the accesses to its plain fields by the
 * submitter, function, callback and waiter, so KCSAN detects a missing barrier.
 */
struct item {
	union {
		struct kjob job;
		struct kjob_task task;
		struct kjob_periodic periodic;
		struct kjob_rearmable rearmable;
	};
	struct torture_thread *thread;
	struct torture_pool *tpool;
	struct rnd_state random; /* for its function */
	long expected_result; /* the result of a success */
	long observed_result; /* the function's copy of @expected_result */
	unsigned int depth; /* 0 if a test thread created it, else its parent's plus 1 */
	struct task_struct *excluded_thread; /* must not run the item inline */
	unsigned int runs;
	atomic_t running;
	atomic_t nr_completions;
	enum kjob_outcome outcome;
	long result;
	bool has_callback;
	bool accepted;
	bool crosses_pools; /* its parent is a job of the other pool */
	bool repeats;
	bool stoppable; /* a cancel, timeout or scope may have stopped it */
	bool cancelled; /* kjob_cancel() or kjob_cancel_sync() returned true */

	bool needs_permit;
	bool has_timeout;
	unsigned int nr_inputs;
	struct graph *graph;
	unsigned int index; /* in @graph */

	struct item *partner;

	atomic_t kicks;
	int kicks_seen;
	struct completion ran;
};

#define to_item(ptr) container_of(ptr, struct item, job)

static inline u32 get_random_below(struct rnd_state *random, u32 limit)
{
	return prandom_u32_state(random) % limit;
}

static inline bool get_random_one_in(struct rnd_state *random, u32 n)
{
	return !get_random_below(random, n);
}

static inline ktime_t get_random_delay(struct rnd_state *random, u32 max_us)
{
	return 1 + get_random_below(random, max_us * NSEC_PER_USEC);
}

static inline struct torture_pool *pick_pool(struct round *round, struct rnd_state *random)
{
	return &round->pools[get_random_below(random, POOL_COUNT)];
}

static inline unsigned int get_max_depth(const struct round *round)
{
	return round->has_deep_waits ? MAX_NESTING : 1;
}

/* Whether kjob may end awaited work with -EDEADLK. */
static inline bool may_break_deadlock(const struct round *round)
{
	return (round->has_deep_waits && round->has_cpu_masks) || READ_ONCE(round->had_low_stack);
}

/* report.c */
#define CHECK(condition) check_condition(condition, #condition, __func__)
bool check_condition(bool is_true, const char *condition, const char *function);
unsigned int get_failure_count(void);
void count_step(void);
unsigned int get_step_count(void);
void dump_round(struct round *round);

/* item.c */
void init_item(struct item *item, struct torture_thread *thread, struct torture_pool *tpool,
	       struct rnd_state *random);
struct item *create_item(struct torture_thread *thread, struct torture_pool *tpool,
			 struct rnd_state *random);
struct item *create_child(struct item *parent);
void init_job_by_depth(struct item *item, kjob_fn fn, kjob_done_fn done);
void init_task_by_depth(struct item *item, kjob_fn fn, kjob_done_fn done);
bool record_submit(struct torture_pool *tpool, int err);
void record_completion(struct item *item, enum kjob_outcome outcome, long result);
int submit_with_random_call(struct item *item, struct rnd_state *random);
bool record_item_submit(struct item *item, int err);
bool submit_item(struct item *item, struct rnd_state *random);
void cancel_item(struct item *item);
void begin_item_run(struct item *item);
long end_item_run(struct item *item, long result);
void complete_item(struct kjob *job, long result);
void wait_for_item(struct item *item);
void finish_item(struct item *item, struct rnd_state *random);

/* stack.c */
void record_stack_use(struct round *round);
void wait_with_low_stack(struct item *item);

/* pool_checks.c */
void check_idle_pool(struct round *round, struct torture_pool *tpool);
void check_terminated_pool(struct torture_pool *tpool);

/* shutdown.c */
void shut_down_pool(struct torture_pool *tpool, bool now);
void terminate_pool(struct round *round, struct torture_pool *tpool, struct rnd_state *random);

/* workers.c */
int register_worker(void *data);
void unregister_worker(void *data);
void wait_for_idle_workers(struct torture_pool *tpool, unsigned int ms);

/* workload.c */
void run_fork_tree(struct item *item);
void run_nested_work(struct item *item);
long run_workload(struct item *item);
long run_item(struct kjob *job);

/* thread.c */
void start_threads(struct round *round, struct rnd_state *random, bool only_windows);
void stop_threads(struct round *round);
void start_irq_action(struct item *item, void (*irq_action)(struct item *item));
void wait_for_irq_action(struct torture_thread *thread);
void migrate_randomly(struct rnd_state *random);
void delay_randomly(struct rnd_state *random);

/* job_scenarios.c */
void run_wait_scenario(struct torture_thread *thread, struct torture_pool *tpool);
void run_nested_scenario(struct torture_thread *thread, struct torture_pool *tpool);
void run_self_freeing_scenario(struct torture_thread *thread, struct torture_pool *tpool);
void run_reservation_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* window_scenario.c */
void run_window_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* starvation_scenario.c */
void run_starvation_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* leak_scenario.c */
void run_leak_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* loop_scenario.c */
void run_loop(struct round *round, struct torture_pool *tpool, struct rnd_state *random,
	      struct kjob *caller, unsigned int depth);
void run_loop_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* graph_scenario.c */
void run_nested_graph(struct item *parent);
void run_graph_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* resubmit_scenario.c */
void run_resubmit_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* statistics_scenario.c */
void run_statistics_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* delay_scenario.c */
void run_equal_delay_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* fanout_scenario.c */
void run_fanout_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* task_scenarios.c */
void set_random_task_options(struct item *item, struct rnd_state *random);
long run_attempt(struct kjob *job);
void run_timeout_scenario(struct torture_thread *thread, struct torture_pool *tpool);
void run_periodic_scenario(struct torture_thread *thread, struct torture_pool *tpool);
void run_kick_scenario(struct torture_thread *thread, struct torture_pool *tpool);

/* round.c */
unsigned int run_round(struct round *round, struct rnd_state *random);

#endif /* KJOB_TORTURE_H */
