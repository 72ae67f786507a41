// SPDX-License-Identifier: GPL-2.0-only
/*
 * Snapshots: copy the state of each pool's threads and waiting tasks. This takes no lock that a
 * job can hold, and bounds the time spent under each lock.
 */
#include <linux/export.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/stacktrace.h>
#include <linux/uaccess.h>

#include "../core/worker.h"
#include "../task/semaphore.h"
#include "../task/task.h"
#include "snapshot.h"
#include "wait_graph.h"

/* Extra records for threads and tasks that appear between counting and copying. */
#define KJOB_EXTRA_RECORDS 8

/* The maximum number of inputs examined per task. */
#define KJOB_MAX_INPUTS_SCANNED 64U

struct kjob_pool_copy {
	struct kjob_pool_view view;
	unsigned int nr_records;
	unsigned int limit;
	unsigned int budget; /* queued jobs left to examine on this queue */
	struct kjob_record records[];
};

struct kjob_snapshot_builder {
	struct kjob_snapshot *snapshot;
	bool (*filter)(struct kjob_pool *pool, void *data);
	void *data;
	bool stacks;
	unsigned int nr_jobs;
};

/*
 * Record the scope and permit of @job if it is a task. It may be freed concurrently, so returns
 * false unless *@location, where the caller found it, is unchanged afterwards.
 */
static bool kjob_copy_unlocked_task(struct kjob *const *location, const struct kjob *job,
				    struct kjob_record *record)
{
	struct kjob_task task;

	if (!job || get_kernel_nofault(task.job.state, &job->state) || !kjob_is_task(&task.job) ||
	    copy_from_kernel_nofault(&task, to_kjob_task(job), sizeof(task)))
		return true;

	record->scope = task.scope;
	record->semaphore = kjob_has_permit(&task) ? task.semaphore : NULL;
	/* Load the task before *@location. Pairs with the cmpxchg in kjob_set_idle(). */
	smp_rmb();
	return kjob_untag_entry(READ_ONCE(*location)) == job;
}

static bool kjob_copy_exec(struct kjob_exec *exec, void *data)
{
	struct kjob_worker *worker = container_of(exec, struct kjob_worker, exec);
	struct kjob_pool_copy *copy = data;
	struct kjob_record *record = &copy->records[copy->nr_records];
	struct kjob_entry *entry = &record->entry;

	if (!kjob_get_exec_job_info(exec, &record->info) ||
	    !kjob_copy_unlocked_task(&exec->job, record->info.job, record)) {
		memset(record, 0, sizeof(*record));
		if (!exec->is_worker)
			return false;
	} else if (!task_is_running(exec->task) ||
		   (exec->is_worker && READ_ONCE(worker->managed_block_depth))) {
		entry->state = KJOB_THREAD_BLOCKED;
	} else {
		entry->state = KJOB_THREAD_RUNNING;
	}

	entry->kind = exec->is_worker ? KJOB_ENTRY_WORKER : KJOB_ENTRY_INLINE;
	entry->worker = exec->is_worker ? worker->tag.id : 0;
	entry->cpu = task_cpu(exec->task);
	entry->age_ns = (u64)record->info.age * TICK_NSEC;
	record->thread = get_task_struct(exec->task);
	/* An external kjob_exec is on its thread's stack, which grows down. */
	record->depth = exec->is_worker ? 0 : ~(unsigned long)exec;
	return ++copy->nr_records == copy->limit;
}

static void kjob_copy_inputs(const struct kjob_task *task, struct kjob_record *record)
{
	enum kjob_when when = task->inputs[0].when;
	struct kjob_entry *entry = &record->entry;
	unsigned int n = 0;

	entry->nr_awaited = max(atomic_read(&task->undecided), 1);
	entry->awaits = kjob_is_race(when) && entry->nr_awaited > 1 ? KJOB_AWAITS_RACE :
								      KJOB_AWAITS_INPUTS;
	for (unsigned int i = 0; i < min(task->nr_inputs, KJOB_MAX_INPUTS_SCANNED); i++)
		if (n < KJOB_ENTRY_TARGETS && READ_ONCE(task->inputs[i].outcome) == KJOB_PENDING)
			record->inputs[n++] = &task->inputs[i].task->job;
}

/* A parked task has no owner, so only its wait sources can modify it concurrently. */
static void kjob_copy_wait(struct kjob_task *task, struct kjob_record *record)
{
	ktime_t due = READ_ONCE(task->timer.expires);
	/* The timer may be expiring, but its lock cannot be taken inside the queue's lock. */
	bool timed = data_race(task->timer_container && due != task->deadline);
	struct kjob_entry *entry = &record->entry;

	if (task->nr_inputs) {
		kjob_copy_inputs(task, record);
	} else if (timed) {
		entry->awaits = KJOB_AWAITS_TIME;
		entry->due_ns = max(due - ktime_get(), 0);
	} else if (READ_ONCE(task->permit) == KJOB_PERMIT_WAITING) {
		entry->awaits = KJOB_AWAITS_PERMIT;
		record->semaphore = task->semaphore;
	} else {
		entry->awaits = task->entry_fn ? KJOB_AWAITS_KICK : KJOB_AWAITS_PROMISE;
	}
}

/* Returns the record of the task at *@location, or NULL if that is no longer there. */
static struct kjob_record *kjob_copy_task(struct kjob_pool_copy *copy, struct kjob_pool *pool,
					  struct kjob *const *location)
{
	struct kjob_record *record = &copy->records[copy->nr_records];
	struct kjob *job = kjob_untag_entry(READ_ONCE(*location));

	memset(record, 0, sizeof(*record));
	record->entry.kind = KJOB_ENTRY_WAITING;
	record->entry.awaits = KJOB_AWAITS_WORKER;
	kjob_get_job_info(pool, job, &record->info);
	return job && kjob_copy_unlocked_task(location, job, record) ? record : NULL;
}

static enum kjob_walk_step kjob_copy_parked(struct list_head *node, void *data)
{
	struct kjob_task *task = list_entry(node, struct kjob_task, job.node);
	struct kjob_pool_copy *copy = data;
	struct kjob_record *record;

	if (copy->nr_records == copy->limit)
		return KJOB_WALK_STOP;
	record = kjob_copy_task(copy, kjob_get_pool(&task->job), &(struct kjob *){ &task->job });
	kjob_copy_wait(task, record);
	if (!task->entry_fn)
		strscpy(record->info.name, "promise", sizeof(record->info.name));
	copy->nr_records++;
	return KJOB_WALK_NEXT;
}

/* Copy a queued job if it is in a scope, so that a scope whose members are all queued is found. */
static bool kjob_copy_if_member(struct kjob_pool_copy *copy, struct kjob_pool *pool,
				struct kjob *const *location)
{
	struct kjob_record *record;

	if (copy->nr_records == copy->limit || !copy->budget)
		return false;
	copy->budget--;
	record = kjob_copy_task(copy, pool, location);
	copy->nr_records += record && record->scope;
	return true;
}

static enum kjob_walk_step kjob_copy_listed(struct list_head *node, void *copy)
{
	struct kjob *job = list_entry(node, struct kjob, node);

	return kjob_copy_if_member(copy, kjob_get_pool(job), &job) ? KJOB_WALK_NEXT :
								     KJOB_WALK_STOP;
}

static void kjob_copy_queued_members(struct kjob_pool_copy *copy, struct kjob_queue *queue)
{
	copy->budget = KJOB_SNAPSHOT_WAITING;
	for (struct kjob_lane *lane = queue->lanes; lane->level != KJOB_LEVEL_FORKED; lane++) {
		unsigned long tail = READ_ONCE(lane->ring.tail);

		for (unsigned long i = tail - lane->ring.mask - 1; i != tail; i++)
			if (READ_ONCE(lane->ring.entries[i & lane->ring.mask]))
				kjob_copy_if_member(copy, queue->pool,
						    &lane->ring.entries[i & lane->ring.mask]);
		kjob_list_walk(&lane->list, NULL, &queue->lock, KJOB_WALK_SLEEP, kjob_copy_listed,
			       copy);
	}
}

static int kjob_compare_execs(const void *a, const void *b)
{
	const struct kjob_record *x = a, *y = b;

	return (int)(x->entry.kind - y->entry.kind) ?: (int)(x->entry.worker - y->entry.worker);
}

static struct kjob_pool_copy *kjob_copy_pool(struct kjob_pool *pool)
{
	struct kjob_pool_stats stats;
	struct kjob_pool_copy *copy;
	unsigned int max_threads, max_waiting;
	struct kjob_queue *queue;

	kjob_pool_get_stats(pool, &stats);
	max_threads = stats.workers + stats.running + KJOB_EXTRA_RECORDS;
	max_waiting = min(stats.waiting + stats.queued + KJOB_EXTRA_RECORDS, KJOB_SNAPSHOT_WAITING);
	copy = kvzalloc(struct_size(copy, records, max_threads + max_waiting), GFP_KERNEL_ACCOUNT);
	if (!copy)
		return NULL;

	copy->view.id = pool->id;
	copy->view.stats = stats;
	strscpy(copy->view.name, pool->name, sizeof(copy->view.name));
	INIT_LIST_HEAD(&copy->view.entries);

	copy->limit = max_threads;
	kjob_visit_execs(pool, KJOB_WALK_SLEEP, kjob_copy_exec, copy);
	sort(copy->records, copy->nr_records, sizeof(copy->records[0]), kjob_compare_execs, NULL);

	copy->limit = copy->nr_records + max_waiting;
	kjob_for_each_queue(queue, pool) {
		unsigned int first_index = copy->nr_records;

		for (int i = 0; i < ARRAY_SIZE(queue->parked); i++)
			kjob_list_walk(&queue->parked[i], NULL, &queue->lock, KJOB_WALK_SLEEP,
				       kjob_copy_parked, copy);
		copy->view.nr_unlisted +=
			max_t(int, kjob_count_waiting(queue) - (copy->nr_records - first_index), 0);
	}
	kjob_for_each_queue(queue, pool)
		kjob_copy_queued_members(copy, queue);
	return copy;
}

/* Drops the reference to @thread, which is only a lookup key afterwards. */
static void kjob_copy_thread(struct kjob_entry *entry, struct task_struct *thread, bool stacks)
{
	entry->pid = task_pid_vnr(thread);
	if (stacks)
		get_task_comm(entry->comm, thread);
#ifdef CONFIG_STACKTRACE
	if (stacks && entry->state != KJOB_THREAD_IDLE)
		entry->nr_frames =
			stack_trace_save_tsk(thread, entry->frames, KJOB_ENTRY_FRAMES, 0);
#endif
	put_task_struct(thread);
}

static int kjob_snapshot_add_pool(struct kjob_pool *pool, void *data)
{
	struct kjob_snapshot_builder *builder = data;
	struct kjob_pool_copy *copy;

	if (builder->filter && !builder->filter(pool, builder->data))
		return 0;
	copy = kjob_copy_pool(pool);
	if (!copy)
		return -ENOMEM;

	list_add_tail(&copy->view.node, &builder->snapshot->pools);
	for (unsigned int i = 0; i < copy->nr_records; i++) {
		struct kjob_record *record = &copy->records[i];
		struct kjob_entry *entry = &record->entry;

		list_add_tail(&entry->node, &copy->view.entries);
		entry->pool = &copy->view;
		if (record->thread)
			kjob_copy_thread(entry, record->thread, builder->stacks);
		if (entry->kind != KJOB_ENTRY_WORKER || entry->state != KJOB_THREAD_IDLE) {
			entry->number = ++builder->nr_jobs;
			entry->name = kjob_get_job_info_name(&record->info);
		}
		cond_resched();
	}
	return 0;
}

/**
 * kjob_snapshot_take - copy what pools are doing
 * @filter: selects the pools, as a visitor of kjob_walk_pools(); NULL for all
 * @data: passed to @filter
 * @flags: zero or %KJOB_SNAPSHOT_STACKS
 *
 * This function waits for no job, so it works on a hung pool.
 *
 * Context: Process context; may sleep.
 * Return: A snapshot for kjob_snapshot_free(), or ERR_PTR(-ENOMEM).
 */
struct kjob_snapshot *kjob_snapshot_take(bool (*filter)(struct kjob_pool *pool, void *data),
					 void *data, unsigned int flags)
{
	struct kjob_snapshot *snapshot __free(kjob_snapshot_free) =
		kzalloc(sizeof(*snapshot), GFP_KERNEL_ACCOUNT);
	struct kjob_snapshot_builder builder = {
		.snapshot = snapshot,
		.filter = filter,
		.data = data,
		.stacks = flags & KJOB_SNAPSHOT_STACKS,
	};
	int err;

	if (!snapshot)
		return ERR_PTR(-ENOMEM);
	INIT_LIST_HEAD(&snapshot->pools);
	INIT_LIST_HEAD(&snapshot->scopes);
	err = kjob_walk_pools(kjob_snapshot_add_pool, &builder) ?:
		      kjob_snapshot_resolve_links(snapshot);
	return err ? ERR_PTR(err) : no_free_ptr(snapshot);
}
EXPORT_SYMBOL_GPL(kjob_snapshot_take);

/**
 * kjob_snapshot_free - free a snapshot
 * @snapshot: the snapshot; NULL and error pointers are ignored
 *
 * Context: Process context; may sleep.
 */
void kjob_snapshot_free(struct kjob_snapshot *snapshot)
{
	struct kjob_pool_copy *copy, *next_copy;
	struct kjob_record *record, *next_record;

	if (IS_ERR_OR_NULL(snapshot))
		return;

	list_for_each_entry_safe(copy, next_copy, &snapshot->pools, view.node)
		kvfree(copy);
	list_for_each_entry_safe(record, next_record, &snapshot->scopes, entry.node)
		kfree(record);
	kfree(snapshot);
}
EXPORT_SYMBOL_GPL(kjob_snapshot_free);
