// SPDX-License-Identifier: GPL-2.0-only
/*
 * The delay and tasks benchmarks: a set of tasks with options, or the subranges of a
 * parallel loop, against the same number of work items. The delay benchmark also
 * reports the memory and threads that delayed jobs use.
 */
#include <linux/prandom.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "bench.h"

#define DELAY_US (50 * USEC_PER_MSEC)
#define LONG_DELAY_US (60 * USEC_PER_SEC)
#define NR_PERMITS 4

struct member {
	union {
		struct kjob_task task;
		struct delayed_work work;
	};
	struct job_set *set;
	unsigned int delay_us;
	unsigned int nr_completions;
};

struct job_set {
	struct bench_executor *executor;
	unsigned int size;
	struct kjob_scope scope;
	struct kjob_semaphore semaphore;
	atomic_t pending ____cacheline_aligned;
	struct completion done;
	struct member members[];
};

/**
 * struct workload - runs a job set, and returns when every member has completed
 * @run_on_pool: implementation for kjob
 * @run_on_workqueue: implementation for a workqueue
 * @delay_us: minimum delay of a member
 * @spread_us: maximum random addition to @delay_us
 */
struct workload {
	int (*run_on_pool)(struct job_set *set);
	int (*run_on_workqueue)(struct job_set *set);
	unsigned int delay_us;
	unsigned int spread_us;
};

/* Returns NULL after the last member. Calls cond_resched() periodically. */
static struct member *get_next_member(struct member *member)
{
	struct job_set *set = member->set;
	size_t next = member - set->members + 1;

	if (next % BENCH_WINDOW_SIZE == 0)
		cond_resched();
	return next < set->size ? member + 1 : NULL;
}

static struct member *to_member(struct kjob *job)
{
	return container_of(job, struct member, task.job);
}

static void decrement_pending(struct job_set *set)
{
	if (atomic_dec_and_test(&set->pending))
		complete(&set->done);
}

static void count_completion(struct member *member)
{
	member->nr_completions++;
	decrement_pending(member->set);
}

static int wait_for_members(struct job_set *set)
{
	wait_for_completion(&set->done);
	return 0;
}

static long run_task(struct kjob *job)
{
	return 0;
}

static void count_task(struct kjob *job, long result)
{
	count_completion(to_member(job));
}

static void run_work(struct work_struct *work)
{
	count_completion(container_of(work, struct member, work.work));
}

/* A rejected member is not counted in nr_completions, so measure_job_set() returns -EIO. */
static void submit_task(struct member *member)
{
	if (kjob_submit(member->set->executor->pool, &member->task.job))
		decrement_pending(member->set);
}

static void delay_tasks(struct job_set *set)
{
	for (struct member *member = set->members; member; member = get_next_member(member)) {
		kjob_task_init(&member->task, run_task, count_task);
		kjob_task_delay(&member->task, member->delay_us * NSEC_PER_USEC);
		submit_task(member);
	}
}

static void delay_work(struct job_set *set)
{
	for (struct member *member = set->members; member; member = get_next_member(member)) {
		INIT_DELAYED_WORK(&member->work, run_work);
		queue_delayed_work(set->executor->workqueue, &member->work,
				   usecs_to_jiffies(member->delay_us));
	}
}

static int run_delayed_tasks(struct job_set *set)
{
	delay_tasks(set);
	return wait_for_members(set);
}

static int run_delayed_work(struct job_set *set)
{
	delay_work(set);
	return wait_for_members(set);
}

static int cancel_delayed_tasks(struct job_set *set)
{
	int err = 0;

	delay_tasks(set);
	for (struct member *member = set->members; member; member = get_next_member(member))
		if (!kjob_cancel(&member->task.job))
			err = -ENOENT;
	return wait_for_members(set) ?: err;
}

static int cancel_delayed_works(struct job_set *set)
{
	delay_work(set);
	for (struct member *member = set->members; member; member = get_next_member(member))
		if (cancel_delayed_work(&member->work))
			count_completion(member);
	return wait_for_members(set);
}

static int run_plain_work(struct job_set *set)
{
	for (struct member *member = set->members; member; member = get_next_member(member)) {
		INIT_WORK(&member->work.work, run_work);
		queue_work(set->executor->workqueue, &member->work.work);
	}
	return wait_for_members(set);
}

static int run_with_semaphore(struct job_set *set)
{
	for (struct member *member = set->members; member; member = get_next_member(member)) {
		kjob_task_init(&member->task, run_task, count_task);
		kjob_task_limit(&member->task, &set->semaphore);
		submit_task(member);
	}
	return wait_for_members(set);
}

static int run_in_scope(struct job_set *set, enum kjob_scope_rule rule)
{
	kjob_scope_open(&set->scope, &(struct kjob_scope_config){ .rule = rule });
	for (struct member *member = set->members; member; member = get_next_member(member)) {
		kjob_task_init(&member->task, run_task, count_task);
		kjob_scope_submit(&set->scope, set->executor->pool, &member->task);
	}
	return kjob_scope_join(&set->scope) ?: wait_for_members(set);
}

static int run_scope(struct job_set *set)
{
	return run_in_scope(set, KJOB_SCOPE_ALL_SUCCEED);
}

static int run_sequence(struct job_set *set)
{
	return run_in_scope(set, KJOB_SCOPE_SEQUENCE);
}

static int visit_members(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	struct job_set *set = data;

	for (u64 i = from; i < to; i++)
		set->members[i].nr_completions++;
	return 0;
}

static int count_members(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	*(u64 *)value = to - from;
	return visit_members(job, from, to, value, data);
}

static void add_counts(void *left, const void *right, void *data)
{
	*(u64 *)left += *(const u64 *)right;
}

static int run_parallel_for(struct job_set *set)
{
	const struct kjob_loop loop = {
		.end = set->size, .grain = 1, .body = visit_members, .data = set
	};

	return kjob_parallel_for(set->executor->pool, &loop);
}

static int run_parallel_reduce(struct job_set *set)
{
	const struct kjob_loop loop = { .end = set->size,
					.grain = 1,
					.body = count_members,
					.combine = add_counts,
					.data = set };
	u64 sum = 0;
	int err = kjob_parallel_reduce(set->executor->pool, &loop, &sum, sizeof(sum));

	return err ?: sum == set->size ? 0 : -EIO;
}

/* Idle kjob and workqueue workers exit after a minute or more, so the count includes them. */
static int count_kernel_threads(void)
{
	struct task_struct *task;
	int n = 0;

	guard(rcu)();
	for_each_process(task)
		n += !!(task->flags & PF_KTHREAD);
	return n;
}

static struct job_set *create_job_set(struct bench_instance *instance)
{
	const struct workload *workload = instance->bench_case->data;
	unsigned int size = instance->size;
	struct job_set *set = kvzalloc(struct_size(set, members, size), GFP_KERNEL);
	struct rnd_state random;

	if (!set)
		return NULL;
	set->executor = &instance->executor;
	set->size = size;
	kjob_semaphore_init(&set->semaphore, NR_PERMITS);
	init_completion(&set->done);
	prandom_seed_state(&random, size);
	for (struct member *member = set->members; member; member = get_next_member(member)) {
		member->set = set;
		member->delay_us = workload->delay_us + reciprocal_scale(prandom_u32_state(&random),
									 workload->spread_us);
	}
	return set;
}

static int measure_job_set(struct bench_instance *instance, struct bench_sample *sample)
{
	const struct workload *workload = instance->bench_case->data;
	struct job_set *set __free(kvfree) = create_job_set(instance);
	struct bench_executor *executor = &instance->executor;
	int err = 0;

	if (!set)
		return -ENOMEM;
	bench_sample_begin(sample);
	for (unsigned int i = 0; !err && i < instance->nr_passes; i++) {
		atomic_set(&set->pending, set->size);
		err = executor->pool ? workload->run_on_pool(set) : workload->run_on_workqueue(set);
	}
	bench_sample_end(sample);
	sample->nr_jobs = set->size * instance->nr_passes;

	executor->type->flush(executor);
	for (struct member *member = set->members; member; member = get_next_member(member))
		if (member->nr_completions != instance->nr_passes)
			return err ?: -EIO;
	return err;
}

static int measure_footprint(struct bench_instance *instance, struct bench_sample *sample)
{
	int nr_threads = count_kernel_threads();
	int err = measure_job_set(instance, sample);

	sample->new_threads = max(count_kernel_threads() - nr_threads, 0);
	sample->job_bytes = instance->executor.pool ? sizeof(struct kjob_task) :
						      sizeof(struct delayed_work);
	return err;
}

static const struct workload delay_workload = { run_delayed_tasks, run_delayed_work, DELAY_US };

#define DELAY_CASE(n, _executors)       \
	{ .name = "50 ms",              \
	  .size = (n),                  \
	  .executors = _executors,      \
	  .measure = measure_footprint, \
	  .data = &delay_workload }

const struct bench_case bench_delay_cases[] = {
	DELAY_CASE(100000, bench_kjob_and_workqueues),
	DELAY_CASE(1000000, bench_kjob_only),
	{},
};

#define TASK_CASE(_name, _has_window_size, ...)                                          \
	BENCH_TWO_SIZES(50000, .name = _name, .executors = bench_kjob_and_workqueues,    \
			.has_window_size = _has_window_size, .measure = measure_job_set, \
			.data = &(const struct workload){ __VA_ARGS__ })

const struct bench_case bench_task_cases[] = {
	TASK_CASE("scope", true, run_scope, run_plain_work),
	TASK_CASE("sequence", true, run_sequence, run_plain_work),
	TASK_CASE("semaphore", true, run_with_semaphore, run_plain_work),
	TASK_CASE("random delays", false, run_delayed_tasks, run_delayed_work, 0, DELAY_US),
	TASK_CASE("cancelled delays", true, cancel_delayed_tasks, cancel_delayed_works,
		  LONG_DELAY_US, LONG_DELAY_US),
	TASK_CASE("parallel for", false, run_parallel_for, run_plain_work),
	TASK_CASE("parallel reduce", false, run_parallel_reduce, run_plain_work),
	{},
};
