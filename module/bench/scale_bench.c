// SPDX-License-Identifier: GPL-2.0-only
/*
 * The scale benchmark: the cost of one operation on many tasks, and the longest time for
 * which it keeps interrupts off. It is meant for a guest that counts instructions.
 */
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/slab.h>

#include "bench.h"

#define MAX_TASKS 1000000
#define PROBE_PERIOD_NS (100 * NSEC_PER_USEC)
#define PARK_DELAY_NS (3600 * NSEC_PER_SEC)
#define LINK_DELAY_NS (10 * NSEC_PER_USEC)
#define SCOPE_TIMEOUT_NS (10 * NSEC_PER_MSEC)
/* Upper bounds on the time to submit a task, and to start a sleeping job. */
#define MAX_SUBMIT_NS (10 * NSEC_PER_USEC)
#define MAX_START_NS NSEC_PER_MSEC
#define FULL_POOL_CAPACITY 64

struct member {
	struct kjob_task task;
	struct task_set *set;
};

/**
 * struct task_set - the state of one sample
 * @workload: the case's workload
 * @sample: the sample
 * @size: number of @members
 * @pool: the pool of @members
 * @second_pool: the pool of @promise in the deadline case, or NULL
 * @scope: the scope of @members, in the cases that use one
 * @promise: a task that is pending until the timed operation completes it
 * @root: the task or job that depends on, or waits for, @members
 * @inputs: @size + 1 inputs
 * @expiry: the common expiry time of the members' timers, or the scope's deadline
 * @probe: a periodic timer whose lateness is the time spent with interrupts off
 * @nr_sleeping: number of members that have entered sleep_until_stopped()
 * @nr_mismatches: number of members whose result was not &workload.expected_result
 * @pending: number of members that have not completed
 * @done: completed when @pending reaches zero
 * @members: the tasks
 */
struct task_set {
	const struct workload *workload;
	struct bench_sample *sample;
	unsigned int size;
	struct kjob_pool *pool;
	struct kjob_pool *second_pool;
	struct kjob_scope scope;
	struct kjob_task promise;
	struct kjob_task root;
	struct kjob_input *inputs;
	ktime_t expiry;
	struct hrtimer probe;
	atomic_t nr_sleeping;
	atomic_t nr_mismatches;
	atomic_t pending;
	struct completion done;
	struct member members[];
};

/**
 * struct workload - an operation on a task set
 * @setup: submits the members, outside the timed section. Optional
 * @run: the timed operation
 * @expected_result: the result of every member
 * @max_workers: the pool's worker limit, or 0 for the default
 */
struct workload {
	int (*setup)(struct task_set *set);
	int (*run)(struct task_set *set);
	long expected_result;
	unsigned int max_workers;
};

static struct member *to_member(struct kjob *job)
{
	return container_of(job, struct member, task.job);
}

static long run_empty_task(struct kjob *job)
{
	return 0;
}

static void count_member(struct kjob *job, long result)
{
	struct task_set *set = to_member(job)->set;

	if (result != set->workload->expected_result)
		atomic_inc(&set->nr_mismatches);
	if (atomic_dec_and_test(&set->pending))
		complete(&set->done);
}

static int wait_for_members(struct task_set *set)
{
	return wait_for_completion_killable(&set->done);
}

/* Submits the first @nr_members members. @set_options may be NULL. */
static int submit_members(struct task_set *set, unsigned int nr_members, kjob_fn fn,
			  void (*set_options)(struct task_set *set, unsigned int index))
{
	int err = 0;

	for (unsigned int i = 0; !err && i < nr_members; i++) {
		set->members[i].set = set;
		kjob_task_init(&set->members[i].task, fn, count_member);
		if (set_options)
			set_options(set, i);
		err = kjob_submit(set->pool, &set->members[i].task.job);
		if (i % BENCH_WINDOW_SIZE == 0)
			cond_resched();
	}
	return err;
}

static void set_park_delay(struct task_set *set, unsigned int index)
{
	kjob_task_delay(&set->members[index].task, PARK_DELAY_NS);
}

static int park_members(struct task_set *set)
{
	return submit_members(set, set->size, run_empty_task, set_park_delay);
}

static int submit_promise(struct task_set *set)
{
	kjob_promise_init(&set->promise, NULL);
	return kjob_submit(set->pool, &set->promise.job);
}

static int build_race(struct task_set *set)
{
	int err = park_members(set) ?: submit_promise(set);

	if (err)
		return err;
	for (unsigned int i = 0; i < set->size; i++)
		set->inputs[i].task = &set->members[i].task;
	set->inputs[set->size].task = &set->promise;
	kjob_task_init(&set->root, run_empty_task, NULL);
	kjob_task_after(&set->root, KJOB_AFTER_ANY, set->inputs, set->size + 1);
	return kjob_submit(set->pool, &set->root.job);
}

static int decide_race(struct task_set *set)
{
	kjob_promise_complete(&set->promise, 0);
	return kjob_wait(&set->root.job) ?: wait_for_members(set);
}

static void set_input(struct task_set *set, unsigned int index, struct kjob_task *input)
{
	set->inputs[index].task = input;
	kjob_task_after(&set->members[index].task, KJOB_AFTER_ALL, &set->inputs[index], 1);
}

static void set_promise_input(struct task_set *set, unsigned int index)
{
	set_input(set, index, &set->promise);
}

static int build_dependents(struct task_set *set)
{
	int err = submit_promise(set);

	return err ?: submit_members(set, set->size, run_empty_task, set_promise_input);
}

static int cancel_promise(struct task_set *set)
{
	scoped_guard(irqsave)
		kjob_cancel(&set->promise.job);
	return wait_for_members(set);
}

static void set_scope(struct task_set *set, unsigned int index)
{
	kjob_task_scope(&set->members[index].task, &set->scope);
}

static void set_scope_and_park_delay(struct task_set *set, unsigned int index)
{
	set_scope(set, index);
	set_park_delay(set, index);
}

static int cancel_scope(struct task_set *set)
{
	kjob_scope_cancel(&set->scope);
	return kjob_scope_join(&set->scope) == -ECANCELED ? 0 : -EIO;
}

static int build_scope(struct task_set *set)
{
	int err;

	kjob_scope_open(&set->scope, &(struct kjob_scope_config){});
	err = submit_members(set, set->size, run_empty_task, set_scope_and_park_delay);
	if (err)
		cancel_scope(set);
	return err;
}

static int build_scope_and_second_pool(struct task_set *set)
{
	set->second_pool = kjob_pool_create(&(struct kjob_pool_config){ .name = "bench-deadline" });
	return PTR_ERR_OR_ZERO(set->second_pool) ?: build_scope(set);
}

static void record_deadline_lateness(struct kjob *job, long result)
{
	struct task_set *set = container_of(job, struct task_set, promise.job);

	set->sample->lateness_ns = ktime_get() - set->expiry;
}

static int cancel_scope_during_deadline(struct task_set *set)
{
	struct kjob_scope scope;
	int err;

	set->expiry = ktime_get() + SCOPE_TIMEOUT_NS;
	kjob_scope_open(&scope, &(struct kjob_scope_config){ .timeout = SCOPE_TIMEOUT_NS });
	kjob_promise_init(&set->promise, record_deadline_lateness);
	kjob_scope_submit(&scope, set->second_pool, &set->promise);
	err = cancel_scope(set);
	return kjob_scope_join(&scope) == -ETIME ? err : -EIO;
}

/* Sleeps until shortly before set->expiry. Returns -ETIME if the setup took longer. */
static int wait_for_expiry(struct task_set *set)
{
	ktime_t wakeup = set->expiry - 2 * PROBE_PERIOD_NS;

	set_current_state(TASK_IDLE);
	schedule_hrtimeout(&wakeup, HRTIMER_MODE_ABS);
	return ktime_before(ktime_get(), set->expiry) ? 0 : -ETIME;
}

static void set_common_delay(struct task_set *set, unsigned int index)
{
	kjob_task_delay(&set->members[index].task, set->expiry - ktime_get());
}

static int build_delays(struct task_set *set)
{
	set->expiry = ktime_get() + (u64)set->size * MAX_SUBMIT_NS;
	return submit_members(set, set->size, run_empty_task, set_common_delay) ?:
		       wait_for_expiry(set);
}

static int run_root(struct task_set *set, kjob_fn fn)
{
	int err;

	kjob_init(&set->root.job, fn, NULL);
	err = kjob_submit(set->pool, &set->root.job);
	return err ?: kjob_wait(&set->root.job) ?: wait_for_members(set);
}

/* The delay grows with the set, so that all members are suspended at the same time. */
static long suspend_member(struct kjob *job)
{
	ktime_t delay = (u64)to_member(job)->set->size * MAX_SUBMIT_NS;

	return kjob_resume_in(to_kjob_task(job), delay, run_empty_task);
}

static long join_suspending_members(struct kjob *job)
{
	struct task_set *set = container_of(job, struct task_set, root.job);
	int err;

	kjob_scope_open(&set->scope, &(struct kjob_scope_config){ .owner = job });
	err = submit_members(set, set->size, suspend_member, set_scope);
	return kjob_scope_join(&set->scope) ?: err;
}

static int join_from_job(struct task_set *set)
{
	return run_root(set, join_suspending_members);
}

static void set_link_options(struct task_set *set, unsigned int index)
{
	set_input(set, index, index ? &set->members[index - 1].task : &set->promise);
	kjob_task_delay(&set->members[index].task, LINK_DELAY_NS);
}

static int build_chain(struct task_set *set)
{
	int err = submit_promise(set);

	return err ?: submit_members(set, set->size, run_empty_task, set_link_options);
}

static long wait_for_chain(struct kjob *job)
{
	struct task_set *set = container_of(job, struct task_set, root.job);

	kjob_promise_complete(&set->promise, 0);
	return kjob_wait(&set->members[set->size - 1].task.job);
}

static int wait_from_job(struct task_set *set)
{
	return run_root(set, wait_for_chain);
}

static int shut_down_pool(struct task_set *set)
{
	kjob_pool_shutdown_now(set->pool);
	return wait_for_members(set);
}

static int take_snapshot(struct task_set *set)
{
	struct kjob_snapshot *snapshot = kjob_snapshot_take(NULL, NULL, 0);

	if (IS_ERR(snapshot))
		return PTR_ERR(snapshot);
	kjob_snapshot_free(snapshot);
	return 0;
}

static long sleep_until_stopped(struct kjob *job)
{
	atomic_inc(&to_member(job)->set->nr_sleeping);
	while (!kjob_should_stop(job))
		schedule_timeout_interruptible(MAX_SCHEDULE_TIMEOUT);
	return -ESHUTDOWN;
}

static int replace_pool(struct task_set *set, unsigned int nr_workers, unsigned int capacity)
{
	const struct kjob_pool_config config = { .name = "bench",
						 .core_workers = nr_workers,
						 .capacity = capacity };
	struct kjob_pool *pool = kjob_pool_create(&config);

	if (IS_ERR(pool))
		return PTR_ERR(pool);
	kjob_pool_destroy(set->pool);
	set->pool = pool;
	return 0;
}

static int check_sleeping_count(struct task_set *set, unsigned int expected)
{
	return atomic_read(&set->nr_sleeping) == expected ? 0 : -ETIME;
}

static void set_common_timeout(struct task_set *set, unsigned int index)
{
	kjob_task_timeout(&set->members[index].task, set->expiry - ktime_get());
}

static int start_sleeping_members(struct task_set *set)
{
	int err = replace_pool(set, set->size, set->size);

	set->expiry = ktime_get() + (u64)set->size * MAX_START_NS;
	err = err ?: submit_members(set, set->size, sleep_until_stopped, set_common_timeout);
	return err ?: wait_for_expiry(set) ?: check_sleeping_count(set, set->size);
}

/* Blocks one worker per CPU, so that the other CPUs are idle, and fills the queue. */
static int fill_pool(struct task_set *set)
{
	unsigned int nr_workers = num_online_cpus();
	unsigned int nr_members = nr_workers + FULL_POOL_CAPACITY;
	int err = replace_pool(set, nr_workers, FULL_POOL_CAPACITY);

	atomic_set(&set->pending, nr_members);
	err = err ?: submit_members(set, nr_members, sleep_until_stopped, NULL);
	msleep(MSEC_PER_SEC);
	return err ?: check_sleeping_count(set, nr_workers);
}

static int submit_to_full_pool(struct task_set *set)
{
	for (unsigned int i = 0; i < set->size; i++) {
		kjob_init(&set->root.job, run_empty_task, NULL);
		if (kjob_submit(set->pool, &set->root.job) != -EAGAIN)
			return -EIO;
	}
	return 0;
}

static void record_probe_lateness(struct task_set *set)
{
	ktime_t lateness = ktime_get() - hrtimer_get_expires(&set->probe);

	set->sample->irqs_off_ns = max_t(s64, set->sample->irqs_off_ns, lateness);
}

static enum hrtimer_restart run_probe(struct hrtimer *probe)
{
	record_probe_lateness(container_of(probe, struct task_set, probe));
	hrtimer_set_expires(probe, ktime_get() + PROBE_PERIOD_NS);
	return HRTIMER_RESTART;
}

static int time_operation(struct task_set *set)
{
	int err;

	hrtimer_setup(&set->probe, run_probe, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	hrtimer_start(&set->probe, PROBE_PERIOD_NS, HRTIMER_MODE_REL_PINNED_HARD);
	bench_sample_begin(set->sample);
	err = set->workload->run(set);
	bench_sample_end(set->sample);
	hrtimer_cancel(&set->probe);
	/* After a long timer interrupt, the hrtimer core postpones the next one. */
	record_probe_lateness(set);
	return err;
}

static int measure_operation(struct bench_instance *instance, struct bench_sample *sample)
{
	const struct workload *workload = instance->bench_case->data;
	unsigned int size = instance->size;
	/* The capacity includes the promise and the root. */
	const struct kjob_pool_config config = { .name = "bench",
						 .max_workers = workload->max_workers,
						 .capacity = size + 2 };
	struct task_set *set __free(kvfree) = kvzalloc(struct_size(set, members, size), GFP_KERNEL);
	struct kjob_input *inputs __free(kvfree) = kvcalloc(size + 1, sizeof(*inputs), GFP_KERNEL);
	int err;

	if (!set || !inputs)
		return -ENOMEM;
	set->workload = workload;
	set->sample = sample;
	set->size = size;
	set->inputs = inputs;
	atomic_set(&set->pending, size);
	init_completion(&set->done);
	set->pool = kjob_pool_create(&config);
	if (IS_ERR(set->pool))
		return PTR_ERR(set->pool);

	sample->nr_jobs = size;
	err = workload->setup ? workload->setup(set) : 0;
	err = err ?: time_operation(set);

	kjob_pool_shutdown_now(set->pool);
	kjob_pool_destroy(set->pool);
	kjob_pool_destroy(set->second_pool);
	/* Wait for RCU-deferred frees, so that they do not count in the next sample. */
	rcu_barrier();
	return err ?: atomic_read(&set->pending) || atomic_read(&set->nr_mismatches) ? -EIO : 0;
}

/* Each sample creates its own pool, so that no other case's workers exist. */
static const struct bench_executor_type private_pool = { .name = "kjob" };
static const struct bench_executor_type *const executors[] = { &private_pool, NULL };

#define SCALE_CASE(n, nr_sizes, _name, ...)                                     \
	{                                                                       \
		.name = _name, .size = (n), .nr_smaller_sizes = (nr_sizes) - 1, \
		.executors = executors, .measure = measure_operation,           \
		.data = &(const struct workload)                                \
		{                                                               \
			__VA_ARGS__                                             \
		}                                                               \
	}

const struct bench_case bench_scale_cases[] = {
	SCALE_CASE(MAX_TASKS, 3, "race", build_race, decide_race, -ECANCELED),
	SCALE_CASE(MAX_TASKS, 3, "dependents", build_dependents, cancel_promise, -ECANCELED),
	SCALE_CASE(MAX_TASKS, 3, "scope cancel", build_scope, cancel_scope, -ECANCELED),
	SCALE_CASE(MAX_TASKS, 3, "delays", build_delays, wait_for_members),
	SCALE_CASE(MAX_TASKS, 4, "scope join", NULL, join_from_job, .max_workers = 1),
	SCALE_CASE(MAX_TASKS, 4, "chain wait", build_chain, wait_from_job, .max_workers = 1),
	SCALE_CASE(MAX_TASKS, 3, "shutdown-now", park_members, shut_down_pool, -ESHUTDOWN),
	SCALE_CASE(MAX_TASKS, 3, "snapshot", park_members, take_snapshot, -ESHUTDOWN),
	SCALE_CASE(600, 1, "timeouts", start_sleeping_members, wait_for_members, -ETIME),
	SCALE_CASE(KJOB_WORKERS_MAX, 1, "timeouts", start_sleeping_members, wait_for_members,
		   -ETIME),
	SCALE_CASE(MAX_TASKS, 3, "deadline", build_scope_and_second_pool,
		   cancel_scope_during_deadline, -ECANCELED),
	SCALE_CASE(10000, 1, "refusal", fill_pool, submit_to_full_pool, -ESHUTDOWN),
	{},
};
