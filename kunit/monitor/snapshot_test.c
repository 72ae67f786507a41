// SPDX-License-Identifier: GPL-2.0-only
/*
 * Snapshots: running jobs, wait reasons, scopes and wait cycles.
 */
#include <linux/slab.h>

#include "../helpers/stress_load.h"
#include "../helpers/test_task.h"

KUNIT_DEFINE_ACTION_WRAPPER(free_snapshot, kjob_snapshot_free, struct kjob_snapshot *);

static bool is_test_pool(struct kjob_pool *pool, void *unused)
{
	struct kjob_pool_config config;

	kjob_pool_get_config(pool, &config);
	return !strcmp(config.name, "test");
}

static struct kjob_snapshot *take_snapshot(struct kunit *test, unsigned int flags)
{
	struct kjob_snapshot *snapshot = kjob_snapshot_take(is_test_pool, NULL, flags);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, snapshot);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_snapshot, snapshot), 0);
	return snapshot;
}

static struct kjob_pool_view *get_first_pool(struct kjob_snapshot *snapshot)
{
	return list_first_entry(&snapshot->pools, struct kjob_pool_view, node);
}

/* Returns the first pool's entry with @kind and the wait reason @awaits, which must be unique. */
static struct kjob_entry *find_unique_entry(struct kunit *test, struct kjob_snapshot *snapshot,
					    enum kjob_entry_kind kind, enum kjob_awaits awaits)
{
	struct kjob_entry *entry, *found = NULL;

	list_for_each_entry(entry, &get_first_pool(snapshot)->entries, node) {
		if (entry->kind == kind && entry->awaits == awaits && entry->number) {
			KUNIT_ASSERT_NULL(test, found);
			found = entry;
		}
	}
	KUNIT_ASSERT_NOT_NULL_MSG(test, found, "kind %d, awaiting %d", kind, awaits);
	return found;
}

static unsigned int get_cycle_length(void)
{
	struct kjob_snapshot *snapshot __free(kjob_snapshot_free) =
		kjob_snapshot_take(is_test_pool, NULL, 0);
	const struct kjob_entry *entry = IS_ERR(snapshot) ? NULL : snapshot->cycle;
	unsigned int length = 0;

	for (; entry && (!length || entry != snapshot->cycle); entry = entry->next_in_cycle)
		length++;
	return length;
}

static void blocked_job_is_reported_with_name_and_age(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 2);
	unsigned long start = jiffies;
	struct test_job *blocked_job = start_new_jobs(test, pool, BLOCK_UNINTERRUPTIBLE, 1);
	struct kjob_snapshot *snapshot;
	struct kjob_entry *entry;

	AWAIT_STAT(test, pool, blocked_workers, 1);
	msleep(50);
	snapshot = take_snapshot(test, KJOB_SNAPSHOT_STACKS);
	entry = find_unique_entry(test, snapshot, KJOB_ENTRY_WORKER, KJOB_AWAITS_NOTHING);
	KUNIT_EXPECT_STREQ(test, entry->name, "test_job_run [kjob_kunit]");
	KUNIT_EXPECT_EQ(test, entry->state, KJOB_THREAD_BLOCKED);
	KUNIT_EXPECT_EQ(test, entry->worker, blocked_job->worker);
	KUNIT_EXPECT_EQ(test, entry->pid, blocked_job->task->pid);
	KUNIT_EXPECT_GE(test, entry->age_ns, 40 * NSEC_PER_MSEC);
	KUNIT_EXPECT_LE(test, entry->age_ns, (jiffies - start) * TICK_NSEC);
	KUNIT_EXPECT_EQ(test, entry->nr_frames > 0, KJOB_HAS_STACK_TRACES);
	KUNIT_EXPECT_NULL(test, snapshot->cycle);

	entry = find_unique_entry(test, take_snapshot(test, 0), KJOB_ENTRY_WORKER,
				  KJOB_AWAITS_NOTHING);
	KUNIT_EXPECT_EQ(test, entry->nr_frames, 0);
	KUNIT_EXPECT_STREQ(test, entry->comm, "");
}

static long free_self_and_sleep(struct kjob *job)
{
	kfree(job);
	schedule_timeout_interruptible(TEST_TIMEOUT);
	return 0;
}

static void freed_job_is_named(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob *job = kmalloc(sizeof(*job), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, job);
	kjob_init_detached(job, free_self_and_sleep, NULL);
	KUNIT_ASSERT_EQ(test, kjob_submit(pool, job), 0);
	AWAIT_STAT(test, pool, blocked_workers, 1);
	KUNIT_EXPECT_STREQ(
		test, find_unique_entry(test, take_snapshot(test, 0), KJOB_ENTRY_WORKER, 0)->name,
		"free_self_and_sleep [kjob_kunit]");
	kjob_pool_shutdown_now(pool);
}

static void each_wait_reason_is_reported(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob_semaphore *semaphore = NEW(test, struct kjob_semaphore);
	struct test_task *holder = create_blocking_task(test, pool),
			 *tasks = create_tasks(test, pool, BLOCK_NONE, 5);
	struct kjob_entry *running, *promise, *entry;
	struct kjob_snapshot *snapshot;

	kjob_semaphore_init(semaphore, 1);
	kjob_task_limit(&holder->task, semaphore);
	start_task(test, holder);
	kjob_promise_init(&tasks[0].task, test_task_done);
	kjob_task_limit(&tasks[1].task, semaphore);
	set_task_inputs(test, &tasks[2], KJOB_AFTER_ANY, tasks, 2);
	set_task_inputs(test, &tasks[3], KJOB_AFTER_ALL, holder, 1);
	kjob_rearmable_init(&tasks[4].rearmable, test_task_run, test_task_done);
	for (int i = 0; i < 5; i++)
		submit_task(test, &tasks[i]);
	submit_delayed_task(test, pool, HOUR);

	snapshot = take_snapshot(test, 0);
	running = find_unique_entry(test, snapshot, KJOB_ENTRY_WORKER, KJOB_AWAITS_NOTHING);
	promise = find_unique_entry(test, snapshot, KJOB_ENTRY_WAITING, KJOB_AWAITS_PROMISE);
	entry = find_unique_entry(test, snapshot, KJOB_ENTRY_WAITING, KJOB_AWAITS_PERMIT);
	KUNIT_EXPECT_PTR_EQ(test, entry->targets[0], running);
	entry = find_unique_entry(test, snapshot, KJOB_ENTRY_WAITING, KJOB_AWAITS_RACE);
	KUNIT_EXPECT_EQ(test, entry->nr_targets, 2);
	KUNIT_EXPECT_PTR_EQ(test, entry->targets[0], promise);
	entry = find_unique_entry(test, snapshot, KJOB_ENTRY_WAITING, KJOB_AWAITS_INPUTS);
	KUNIT_EXPECT_PTR_EQ(test, entry->targets[0], running);
	entry = find_unique_entry(test, snapshot, KJOB_ENTRY_WAITING, KJOB_AWAITS_TIME);
	KUNIT_EXPECT_TRUE(test, in_range(entry->due_ns, HOUR / 2, HOUR / 2));
	find_unique_entry(test, snapshot, KJOB_ENTRY_WAITING, KJOB_AWAITS_KICK);
	KUNIT_EXPECT_NULL(test, snapshot->cycle);
	kjob_pool_shutdown_now(pool);
}

static void waiting_jobs_beyond_the_limit_are_counted(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 2000);
	struct kjob_pool_view *view;

	/* A worker is listed once its thread has first run. */
	block_worker(test, pool);
	submit_new_promises(test, pool, KJOB_SNAPSHOT_WAITING + 5);
	view = get_first_pool(take_snapshot(test, 0));
	KUNIT_EXPECT_EQ(test, list_count_nodes(&view->entries), 1 + KJOB_SNAPSHOT_WAITING);
	KUNIT_EXPECT_EQ(test, view->nr_unlisted, 5);
	kjob_pool_shutdown_now(pool);
}

static void scopes_form_a_tree(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct kjob_scope *outer = SCOPE(test, .rule = KJOB_SCOPE_WAIT_ALL);
	struct kjob_scope *inner = SCOPE(test, .rule = KJOB_SCOPE_SEQUENCE, .parent = outer);
	struct test_task *running = submit_to_scope(test, outer, create_blocking_task(test, pool));
	struct kjob_entry *root, *queued;
	struct kjob_snapshot *snapshot;

	AWAIT(test, get_task_start_count(running));
	submit_to_scope(test, inner, create_task(test, pool));
	snapshot = take_snapshot(test, 0);
	KUNIT_ASSERT_EQ(test, list_count_nodes(&snapshot->scopes), 2);
	root = find_unique_entry(test, snapshot, KJOB_ENTRY_WORKER, KJOB_AWAITS_NOTHING)->scope;
	queued = find_unique_entry(test, snapshot, KJOB_ENTRY_WAITING, KJOB_AWAITS_WORKER);
	KUNIT_ASSERT_TRUE(test, root && queued->scope);
	KUNIT_EXPECT_NULL(test, root->scope);
	KUNIT_EXPECT_EQ(test, root->rule, KJOB_SCOPE_WAIT_ALL);
	KUNIT_EXPECT_EQ(test, root->nr_members, 2);
	KUNIT_EXPECT_PTR_EQ(test, root->first_member->next_member, queued->scope);
	KUNIT_EXPECT_PTR_EQ(test, queued->scope->scope, root);
	KUNIT_EXPECT_EQ(test, queued->scope->rule, KJOB_SCOPE_SEQUENCE);
}

/* Waits for the job in @job->data until that job ends or this task gets a stop request. */
static long step_wait_until_stopped(struct test_job *job)
{
	while (!kjob_should_stop(&to_test_task(job)->job))
		if (kjob_wait_timeout(job->data, HZ / 5) != -ETIMEDOUT)
			break;
	return 0;
}

static struct test_task *create_waiter(struct kunit *test, struct kjob_pool *pool, struct kjob *job)
{
	struct test_task *task = create_blocking_task(test, pool);

	task->base.step = step_wait_until_stopped;
	task->base.data = job;
	return task;
}

static void jobs_of_two_pools_await_one_another(struct kunit *test)
{
	struct test_task *a = start_task(test, create_waiter(test, POOL(test), NULL));
	struct test_task *b = start_task(test, create_waiter(test, POOL(test), &a->job));

	a->base.data = &b->job;
	release_latch(&a->base);
	sleep_briefly();
	KUNIT_EXPECT_EQ(test, get_cycle_length(), 0);
	release_latch(&b->base);
	KUNIT_EXPECT_TRUE(test, wait_until(get_cycle_length() == 2));
	kjob_cancel(&a->job);
}

static void dependency_cycle_is_detected(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_task *tasks = create_tasks(test, pool, BLOCK_NONE, 3);

	for (int i = 0; i < 3; i++) {
		KUNIT_EXPECT_EQ(test, get_cycle_length(), 0);
		set_task_inputs(test, &tasks[i], KJOB_AFTER_ALL, &tasks[(i + 1) % 3], 1);
		submit_task(test, &tasks[i]);
	}
	KUNIT_EXPECT_EQ(test, get_cycle_length(), 3);
	kjob_pool_shutdown_now(pool);
}

static long step_join_dependent(struct test_job *job)
{
	struct test_task *dependent = job->data;
	struct kjob_scope scope;

	kjob_scope_open(&scope, &(struct kjob_scope_config){ .owner = &to_test_task(job)->job });
	kjob_scope_submit(&scope, job->pool, &dependent->task);
	return kjob_scope_join(&scope);
}

static void join_of_a_dependent_member_is_a_cycle(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test);
	struct test_task *dependent = create_task(test, pool);
	struct test_task *joiner = create_step_task(test, pool, step_join_dependent, dependent);

	set_task_inputs(test, dependent, KJOB_AFTER_ALL, joiner, 1);
	submit_task(test, joiner);
	KUNIT_EXPECT_TRUE(test, wait_until(get_cycle_length() == 3));
	kjob_cancel(&joiner->job);
}

static void running_the_awaited_job_is_no_cycle(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1);
	struct test_job *awaited = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, 1);
	struct kjob_snapshot *snapshot;
	struct kjob_entry *waiter;

	SUBMIT(test, create_step_job(test, pool, step_submit_and_wait, awaited));
	AWAIT(test, get_start_count(awaited) && STAT(pool, blocked_workers));
	snapshot = take_snapshot(test, 0);
	waiter = find_unique_entry(test, snapshot, KJOB_ENTRY_WORKER, KJOB_AWAITS_JOB);
	KUNIT_EXPECT_PTR_EQ(test, waiter->targets[0],
			    find_unique_entry(test, snapshot, KJOB_ENTRY_INLINE,
					      KJOB_AWAITS_NOTHING));
	KUNIT_EXPECT_NULL(test, snapshot->cycle);
}

static long step_create_and_destroy_pools(struct test_job *job)
{
	const struct kjob_pool_config config = { .name = "temporary", .core_workers = 1 };

	for (int i = 0; i < 20; i++) {
		struct kjob_pool *pool __free(kjob_pool_destroy) = kjob_pool_create(&config);
		int err = PTR_ERR_OR_ZERO(pool) ?: kjob_submit(pool, &job->job);

		if (err)
			return err;
	}
	return 0;
}

static int read_all_statistics(struct kjob_pool *pool, void *latency)
{
	kjob_pool_get_stats(pool, &(struct kjob_pool_stats){});
	kjob_pool_get_cpu_stats(pool, 0, &(struct kjob_cpu_stats){});
	kjob_pool_get_latency(pool, latency);
	return 0;
}

static void monitoring_is_safe_while_pools_are_created_and_destroyed(struct kunit *test)
{
	struct kjob_pool *pool =
		POOL(test, .core_workers = 2, .capacity = 8, .policy = KJOB_CALLER_RUNS);
	struct stress_load *load = stress_load_start(test, pool, 1000);
	struct test_thread *creator =
		spawn_thread(test, step_create_and_destroy_pools, create_job(test, pool));
	struct kjob_latency *latency = NEW(test, struct kjob_latency);
	struct kjob_snapshot *snapshot;

	do {
		snapshot = kjob_snapshot_take(NULL, NULL, KJOB_SNAPSHOT_STACKS);
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, snapshot);
		KUNIT_EXPECT_NULL(test, snapshot->cycle);
		kjob_snapshot_free(snapshot);
		kjob_walk_pools(read_all_statistics, latency);
		cond_resched();
	} while (!is_thread_finished(creator));
	KUNIT_EXPECT_EQ(test, join_thread(test, creator), 0);
	stress_load_finish(test, load);
}

/* Simulates a reader that is preempted indefinitely while it takes a snapshot. */
static bool block_in_filter(struct kjob_pool *pool, void *data)
{
	struct test_job *job = data;

	wait_for_completion(&job->latch);
	return true;
}

static long step_take_blocked_snapshot(struct test_job *job)
{
	kjob_snapshot_free(kjob_snapshot_take(block_in_filter, job, 0));
	return 0;
}

static void blocked_snapshot_stalls_no_submitter(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .capacity = 4, .policy = KJOB_BLOCK);
	struct test_thread *reader =
		spawn_blocked_thread(test, step_take_blocked_snapshot, create_job(test, pool));
	struct stress_load *load = stress_load_start(test, pool, 1000);

	stress_load_wait_for_jobs(test, load, 200);
	stress_load_finish(test, load);
	KUNIT_EXPECT_FALSE(test, is_thread_finished(reader));
}

static void queued_members_of_each_priority_are_reported(struct kunit *test)
{
	struct kjob_pool *pool = POOL(test, .core_workers = 1, .max_workers = 1);
	struct kjob_scope *scope = SCOPE(test, .rule = KJOB_SCOPE_WAIT_ALL);
	struct test_task *members = create_tasks(test, pool, BLOCK_NONE, KJOB_PRIO_LOW + 1);
	struct kjob_entry *scope_entry, *entry;
	struct kjob_snapshot *snapshot;
	unsigned int member_count = 0;

	block_worker(test, pool);
	for (int priority = 0; priority <= KJOB_PRIO_LOW; priority++) {
		kjob_set_priority(&members[priority].job, priority);
		submit_to_scope(test, scope, &members[priority]);
	}

	snapshot = take_snapshot(test, 0);
	KUNIT_ASSERT_EQ(test, list_count_nodes(&snapshot->scopes), 1);
	scope_entry = list_first_entry(&snapshot->scopes, struct kjob_entry, node);
	for (entry = scope_entry->first_member; entry; entry = entry->next_member) {
		KUNIT_EXPECT_EQ(test, entry->kind, KJOB_ENTRY_WAITING);
		KUNIT_EXPECT_EQ(test, entry->awaits, KJOB_AWAITS_WORKER);
		KUNIT_EXPECT_STREQ(test, entry->name, "test_task_run [kjob_kunit]");
		member_count++;
	}
	KUNIT_EXPECT_EQ(test, member_count, KJOB_PRIO_LOW + 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(blocked_job_is_reported_with_name_and_age),
	KUNIT_CASE(freed_job_is_named),
	KUNIT_CASE(each_wait_reason_is_reported),
	KUNIT_CASE(waiting_jobs_beyond_the_limit_are_counted),
	KUNIT_CASE(scopes_form_a_tree),
	KUNIT_CASE(jobs_of_two_pools_await_one_another),
	KUNIT_CASE(dependency_cycle_is_detected),
	KUNIT_CASE(join_of_a_dependent_member_is_a_cycle),
	KUNIT_CASE(running_the_awaited_job_is_no_cycle),
	KUNIT_CASE(monitoring_is_safe_while_pools_are_created_and_destroyed),
	KUNIT_CASE(blocked_snapshot_stalls_no_submitter),
	KUNIT_CASE(queued_members_of_each_priority_are_reported),
	{},
};

FIXTURE_SUITE(snapshot, cases);
