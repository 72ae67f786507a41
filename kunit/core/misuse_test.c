// SPDX-License-Identifier: GPL-2.0-only
/*
 * Misuse is reported, with the name of the job's function.
 *
 * The reports taint the kernel, so these tests run only with misuse=1. The check of the
 * kernel log ignores reports that name a misused_*() function, and each test checks that
 * it caused exactly one report.
 */
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <trace/events/printk.h>

#include "../helpers/low_stack.h"
#include "../helpers/test_task.h"

static bool misuse;
module_param(misuse, bool, 0444);
MODULE_PARM_DESC(misuse, "Run the tests that trigger kernel warnings");

/* Counts kernel log lines by category. */
struct log_monitor {
	struct kunit *test;
	char name[64]; /* the function that the report must name */
	const char *expected_text;
	atomic_t report_count; /* kjob's lines that contain @name and @expected_text */
	atomic_t warning_count; /* the kernel's own warnings */
	atomic_t unexpected_count; /* other lines from kjob or debugobjects */
};

static void count_log_line(void *data, const char *text, size_t length)
{
	struct log_monitor *monitor = data;
	bool has_name = strnstr(text, monitor->name, length);

	if (str_has_prefix(text, "kjob: "))
		atomic_inc(has_name && strnstr(text, monitor->expected_text, length) ?
				   &monitor->report_count :
				   &monitor->unexpected_count);
	else if (str_has_prefix(text, "ODEBUG: "))
		atomic_inc(has_name ? &monitor->warning_count : &monitor->unexpected_count);
	else if (str_has_prefix(text, "BUG: "))
		atomic_inc(&monitor->warning_count);
}

static void check_log_counts(void *data)
{
	struct log_monitor *monitor = data;
	struct kunit *test = monitor->test;

	unregister_trace_console(count_log_line, monitor);
	tracepoint_synchronize_unregister();
	KUNIT_EXPECT_EQ(test, atomic_read(&monitor->report_count), 1);
	KUNIT_EXPECT_LE(test, atomic_read(&monitor->warning_count), 1);
	KUNIT_EXPECT_EQ(test, atomic_read(&monitor->unexpected_count), 0);
}

/*
 * Expects exactly one report, with @expected_text, between this call and the end of the
 * teardown.
 */
static struct log_monitor *expect_report(struct kunit *test, bool is_supported, void *reported_fn,
					 const char *expected_text)
{
	struct log_monitor *monitor = NEW(test, struct log_monitor);

	if (!is_supported || !IS_ENABLED(CONFIG_TRACEPOINTS))
		kunit_skip(test, "needs more of the kernel's debug options");

	snprintf(monitor->name, sizeof(monitor->name), "%ps", reported_fn);
	*strchrnul(monitor->name, ' ') = '\0';
	monitor->test = test;
	monitor->expected_text = expected_text;
	KUNIT_ASSERT_EQ(test, register_trace_console(count_log_line, monitor), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, check_log_counts, monitor), 0);
	return monitor;
}

static long misused_fn(struct kjob *job)
{
	return 0;
}

static void misused_done(struct kjob *job, long result)
{
	WARN(1, "the callback of an abandoned job was called");
}

/* The pool's only worker calls each of these functions, so @task stays pending. */
static int queue_job(struct kjob *caller, struct kjob_task *task)
{
	kjob_init(&task->job, misused_fn, misused_done);
	return kjob_submit(kjob_pool_of(caller), &task->job);
}

static int queue_detached(struct kjob *caller, struct kjob_task *task)
{
	kjob_init_detached(&task->job, misused_fn, misused_done);
	return kjob_submit(kjob_pool_of(caller), &task->job);
}

static int queue_exclusive(struct kjob *caller, struct kjob_task *task)
{
	kjob_init(&task->job, misused_fn, misused_done);
	return kjob_set_exclusive(&task->job) ?: kjob_submit(kjob_pool_of(caller), &task->job);
}

static int fork_job(struct kjob *caller, struct kjob_task *task)
{
	kjob_init(&task->job, misused_fn, misused_done);
	kjob_fork(caller, &task->job);
	return 0;
}

static int delay_task(struct kjob *caller, struct kjob_task *task)
{
	kjob_task_init(task, misused_fn, misused_done);
	kjob_task_delay(task, HOUR);
	return kjob_submit(kjob_pool_of(caller), &task->job);
}

static int submit_promise(struct kjob *caller, struct kjob_task *task)
{
	kjob_promise_init(task, misused_done);
	return kjob_submit(kjob_pool_of(caller), &task->job);
}

static const struct job_kind {
	const char *name;
	int (*make_pending)(struct kjob *caller, struct kjob_task *task);
	void *reported_fn;
} job_kinds[] = {
	{ "plain", queue_job, misused_fn },	      { "detached", queue_detached, misused_fn },
	{ "exclusive", queue_exclusive, misused_fn }, { "fork", fork_job, misused_fn },
	{ "task", delay_task, misused_fn },	      { "promise", submit_promise, misused_done },
};

KUNIT_ARRAY_PARAM_DESC(job_kind, job_kinds, name);

/* Runs @step in a job with the test's job kind, and checks that the pool leaks no slot. */
static void run_misuse_in_job(struct kunit *test, step_fn step, const char *expected_text)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 3);
	struct test_job *caller = create_step_job(test, pool, step, NULL);
	const struct job_kind *job_kind = test->param_value;

	expect_report(test, IS_ENABLED(CONFIG_DEBUG_OBJECTS_FREE), job_kind->reported_fn,
		      expected_text);
	caller->data = (void *)job_kind;
	KUNIT_EXPECT_EQ(test, step_submit_and_wait(caller), 0);
	KUNIT_EXPECT_EQ(test, count_free_slots(test, pool), 4);
}

static long free_while_pending(struct test_job *caller)
{
	struct kjob_task *task __free(kfree) = kmalloc(sizeof(*task), GFP_KERNEL);
	const struct job_kind *job_kind = caller->data;

	return task ? job_kind->make_pending(&caller->job, task) : -ENOMEM;
}

static void freeing_a_pending_job_is_reported(struct kunit *test)
{
	run_misuse_in_job(test, free_while_pending, "freed while pending");
}

static long init_while_pending(struct test_job *caller)
{
	const struct job_kind *job_kind = caller->data;
	struct kjob_task task;
	int err = job_kind->make_pending(&caller->job, &task);

	kjob_init(&task.job, test_job_run, NULL);
	return err;
}

static void initializing_a_pending_job_on_a_stack_is_reported(struct kunit *test)
{
	run_misuse_in_job(test, init_while_pending, "initialised while pending");
}

static long reinitialize_job(struct test_job *job)
{
	kjob_init(&job->job, test_job_run, test_job_done);
	return 0;
}

static void initializing_in_an_interrupt_is_reported(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *blocker = block_worker(test, pool);
	struct test_job *job = create_job(test, pool);

	expect_report(test, IS_ENABLED(CONFIG_DEBUG_OBJECTS), misused_fn,
		      "initialised while pending");
	kjob_init(&job->job, misused_fn, misused_done);
	SUBMIT(test, job);
	call_in_hardirq(reinitialize_job, job);
	SUBMIT(test, job);
	release_latch(blocker);
	EXPECT_JOB_SUCCESS(test, job);
}

static long misused_sleep(struct kjob *job)
{
	while (!kjob_should_stop(job))
		msleep_interruptible(100);
	return -EINTR;
}

static void freeing_a_running_job_is_reported_and_waits_for_it(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob *job = NEW(test, struct kjob);

	expect_report(test, IS_ENABLED(CONFIG_DEBUG_OBJECTS_FREE), misused_sleep,
		      "freed while pending");
	kjob_init(job, misused_sleep, misused_done);
	KUNIT_ASSERT_EQ(test, kjob_submit(pool, job), 0);
	AWAIT_STAT(test, pool, blocked_workers, 1);
	kunit_kfree(test, job);
	EXPECT_STAT(test, pool, interrupted, 1);
}

static long submit_with_timeout(struct test_job *job)
{
	return kjob_submit_timeout(job->pool, &job->job, TEST_TIMEOUT);
}

static long submit_with_policy(struct test_job *job)
{
	return kjob_submit_policy(job->pool, &job->job, KJOB_ABORT);
}

static const struct sleeping_submit {
	const char *name;
	step_fn step;
} sleeping_submits[] = {
	{ "plain", step_submit },
	{ "timeout", submit_with_timeout },
	{ "policy", submit_with_policy },
	{ "batch", step_submit_interruptible },
};

KUNIT_ARRAY_PARAM_DESC(sleeping_submit, sleeping_submits, name);

/* The call is reported even though the pool has a free slot and the call does not sleep. */
static void sleeping_submit_in_atomic_context_is_reported(struct kunit *test)
{
	const struct sleeping_submit *submit = test->param_value;
	struct test_job *job = create_job(test, POOL(test, .core_workers = 1));

	expect_report(test, IS_ENABLED(CONFIG_DEBUG_ATOMIC_SLEEP), misused_fn, "atomic context");
	kjob_init(&job->job, misused_fn, NULL);
	scoped_guard(preempt)
		submit->step(job);
	KUNIT_EXPECT_EQ(test, step_wait(job), 0);
}

static long misused_preemption(struct kjob *job)
{
	preempt_disable();
	local_irq_disable();
	return 0;
}

static long misused_rcu(struct kjob *job)
{
	rcu_read_lock();
	return 0;
}

static long is_context_atomic(struct test_job *job)
{
	return preempt_count() || irqs_disabled() || rcu_preempt_depth();
}

static void expect_leak_cleared(struct kunit *test, kjob_fn leaking_fn, const char *expected_text)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob *job = NEW(test, struct kjob);

	expect_report(test, IS_ENABLED(CONFIG_PREEMPT_RCU), leaking_fn, expected_text);
	kjob_init(job, leaking_fn, NULL);
	KUNIT_ASSERT_EQ(test, kjob_submit(pool, job), 0);
	KUNIT_EXPECT_EQ(test,
			step_submit_and_wait(create_step_job(test, pool, is_context_atomic, NULL)),
			0);
	EXPECT_STAT(test, pool, leaks, 1);
}

static void leaked_preempt_count_is_reported_and_cleared(struct kunit *test)
{
	expect_leak_cleared(test, misused_preemption, "preempt count +1");
}

static void leaked_rcu_lock_is_reported_and_cleared(struct kunit *test)
{
	expect_leak_cleared(test, misused_rcu, "RCU depth +1");
}

static DEFINE_MUTEX(leaked_mutex);

/* With mutex_lock(), lockdep would find a cycle in the worker's next job and disable itself. */
static long misused_mutex(struct kjob *job)
{
	return mutex_trylock(&leaked_mutex) ? 0 : -EBUSY;
}

static void unlock_leaked_mutex(void *unused)
{
	mutex_unlock(&leaked_mutex);
}

static void leaked_lock_is_reported_only_for_its_job(struct kunit *test)
{
	struct kjob *job = NEW(test, struct kjob);
	struct kjob_pool *pool;

	expect_report(test, IS_ENABLED(CONFIG_LOCKDEP), misused_mutex, "locks +1");
	pool = POOL(test, .core_workers = 1, .worker_exit = unlock_leaked_mutex);
	kjob_init(job, misused_mutex, NULL);
	KUNIT_ASSERT_EQ(test, kjob_submit(pool, job), 0);
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));
	EXPECT_STAT(test, pool, leaks, 1);
}

struct counting_job {
	struct kjob job;
	atomic_t *run_count;
};

static long count_run(struct kjob *job)
{
	atomic_inc(container_of(job, struct counting_job, job)->run_count);
	return 0;
}

static long fork_on_stack_child(struct test_job *parent)
{
	struct counting_job child = { .run_count = parent->data };

	kjob_init(&child.job, count_run, NULL);
	kjob_fork(&parent->job, &child.job);
	return 0;
}

/* The child is so deep in the stack that no later call overwrites it. */
static long misused_fork(struct kjob *job)
{
	return call_with_low_stack(fork_on_stack_child, container_of(job, struct test_job, job));
}

static void unjoined_child_on_the_stack_is_reported_and_not_run(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *parent = create_job(test, pool);
	atomic_t *run_count = NEW(test, atomic_t);

	expect_report(test, true, misused_fork, "unjoined");
	kjob_init(&parent->job, misused_fork, NULL);
	parent->data = run_count;
	SUBMIT(test, parent);
	KUNIT_EXPECT_EQ(test, kjob_wait_timeout(&parent->job, TEST_TIMEOUT), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(run_count), 0);
	EXPECT_JOB_SUCCESS(test, submit_new_job(test, pool));
}

static int enter_noio_scope(void *data)
{
	memalloc_noio_save();
	return 0;
}

static long misused_memalloc(struct kjob *job)
{
	memalloc_nofs_save();
	memalloc_noreclaim_save();
	return 0;
}

static long get_memalloc_flags(struct test_job *job)
{
	return current->flags & (PF_MEMALLOC | PF_MEMALLOC_NOFS | PF_MEMALLOC_NOIO);
}

/* The flag that worker_start set is no leak, and stays. */
static void leaked_memalloc_flags_are_reported_and_cleared(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .worker_start = enter_noio_scope);
	struct test_job *next = create_step_job(test, pool, get_memalloc_flags, NULL);
	struct kjob *job = NEW(test, struct kjob);

	expect_report(test, true, misused_memalloc, "memalloc flags");
	kjob_init(job, misused_memalloc, NULL);
	KUNIT_ASSERT_EQ(test, kjob_submit(pool, job), 0);
	SUBMIT(test, next);
	EXPECT_JOB_END(test, next, KJOB_SUCCEEDED, PF_MEMALLOC_NOIO);
	EXPECT_STAT(test, pool, leaks, 1);
}

static long destroy_pool(struct test_job *job)
{
	kjob_pool_destroy(job->pool);
	return 0;
}

static void destroy_reports_the_promise_that_it_waits_for(struct kunit *test)
{
	struct log_monitor *monitor =
		expect_report(test, true, test_task_done, "waits for promise");
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_task *promise = submit_new_promises(test, pool, 1);
	struct test_thread *destroyer;

	fixture_disown_pool(test, pool);
	destroyer = spawn_thread(test, destroy_pool, &promise->base);
	KUNIT_EXPECT_TRUE(test, wait_until(atomic_read(&monitor->report_count)));
	KUNIT_EXPECT_TRUE(test, kjob_promise_complete(&promise->task, 0));
	join_thread(test, destroyer);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(freeing_a_pending_job_is_reported, job_kind_gen_params),
	KUNIT_CASE_PARAM(initializing_a_pending_job_on_a_stack_is_reported, job_kind_gen_params),
	KUNIT_CASE(initializing_in_an_interrupt_is_reported),
	KUNIT_CASE(freeing_a_running_job_is_reported_and_waits_for_it),
	KUNIT_CASE_PARAM(sleeping_submit_in_atomic_context_is_reported, sleeping_submit_gen_params),
	KUNIT_CASE(leaked_preempt_count_is_reported_and_cleared),
	KUNIT_CASE(leaked_rcu_lock_is_reported_and_cleared),
	KUNIT_CASE(leaked_lock_is_reported_only_for_its_job),
	KUNIT_CASE(unjoined_child_on_the_stack_is_reported_and_not_run),
	KUNIT_CASE(leaked_memalloc_flags_are_reported_and_cleared),
	KUNIT_CASE(destroy_reports_the_promise_that_it_waits_for),
	{},
};

static int init_on_request(struct kunit *test)
{
	if (!misuse)
		kunit_skip(test, "needs kjob_kunit.misuse=1");
	return fixture_init(test);
}

static struct kunit_suite kjob_misuse_suite = {
	.name = "kjob_misuse",
	.init = init_on_request,
	.exit = fixture_exit,
	.test_cases = cases,
};

kunit_test_suite(kjob_misuse_suite);
