// SPDX-License-Identifier: GPL-2.0-only
/*
 * Selecting the job that a waiting thread runs, so that a limit on workers cannot deadlock.
 *
 * A waiter only runs a job that its wait needs, because an unrelated job might need the
 * waiter's own job, or a lock that the waiter holds. A breadth-first search finds the needed
 * jobs through inputs, permits, sequences and scopes, one edge in each critical section. A task
 * that it has seen returns to it when the task is next queued or parked. A waiter therefore
 * runs a whole graph in linear time, and repeats the full search only at a limited rate.
 *
 * A worker runs a needed job of its own pool as soon as that pool is saturated. Running any
 * other needed job would bypass its pool's worker limit and order, so that happens only in a
 * deadlock. Detection follows the wait-for graph: from a running job to the wait of its
 * thread, and from a queued job to the waits of all its pool's workers. If it reaches no
 * thread or event that can make progress, the waiter with the highest &enum kjob_help_level
 * acts.
 *
 * Lock order: kjob_waits_mutex, kjob_search_lock, and then the locks of scopes, semaphores and
 * queues.
 */
#include "deadlock.h"
#include "park.h"
#include "wait.h"

/* A thread cannot leave a registered wait, or run a job in it, without this mutex. */
static DEFINE_MUTEX(kjob_waits_mutex);
static HLIST_HEAD(kjob_waits);
static unsigned int kjob_nr_starved_waits;
static unsigned int kjob_last_search_id;
static unsigned long kjob_nr_reached_tasks; /* in the current full search */

/* Protects each wait's @tasks. A task on such a list has KJOB_SEARCHED, and stays pending. */
DEFINE_RAW_SPINLOCK(kjob_search_lock);
static HLIST_HEAD(kjob_searching_waits);

/*
 * After a full search that has reached more than KJOB_SMALL_SEARCH tasks, a waiter starts no
 * other for KJOB_SEARCH_BACKOFF times as long as it took.
 */
#define KJOB_SMALL_SEARCH 64
#define KJOB_SEARCH_BACKOFF 4

struct kjob_detection {
	unsigned int id;
	struct kjob_wait *origin;
	struct kjob_wait *last; /* the tail of the list from @origin */
	bool has_cycle; /* a reached wait needs @origin */
};

static unsigned int kjob_get_search_id(void)
{
	lockdep_assert_held(&kjob_waits_mutex);
	return ++kjob_last_search_id ?: ++kjob_last_search_id;
}

/* Record that @search->wait depends on the thread of @other. */
static void kjob_add_edge(struct kjob_search *search, struct kjob_wait *other)
{
	struct kjob_detection *detection = search->detection;

	search->is_blocked = true;
	detection->has_cycle |= other == detection->origin;
	if (other->detection_id == detection->id)
		return;

	other->detection_id = detection->id;
	other->next_reached = NULL;
	detection->last->next_reached = other;
	detection->last = other;
}

/* Whether every started worker of the saturated @pool is in a registered wait. */
static bool kjob_is_stalled(struct kjob_search *search, struct kjob_pool *pool)
{
	int nr_others = READ_ONCE(pool->nr_workers) - atomic_read(&pool->nr_starting);
	struct kjob_wait *wait;

	if (pool == search->stalled_pool)
		return true;

	hlist_for_each_entry(wait, &kjob_waits, node) {
		if (wait->worker_pool != pool)
			continue;
		nr_others--;
		if (search->detection)
			kjob_add_edge(search, wait);
	}
	if (nr_others > 0)
		return false;
	search->stalled_pool = pool;
	return true;
}

/* Whether the waiter's affinity is within @pool's CPUs, or it is already inside a job of @pool. */
static bool kjob_affinity_allows(const struct kjob_wait *wait, const struct kjob_pool *pool)
{
	unsigned int cpu;

	if (kjob_thread_executes(wait->exec, pool))
		return true;

	for_each_online_cpu(cpu)
		/* Hotplug may change the mask concurrently, as it may while the job runs. */
		if (data_race(cpumask_test_cpu(cpu, &wait->exec->task->cpus_mask)) &&
		    !cpumask_test_cpu(cpu, pool->cpus))
			return false;
	return true;
}

/* Returns what the waiter may do with a job that is queued in @pool. */
static enum kjob_help_level kjob_get_help_level(struct kjob_search *search, struct kjob_pool *pool)
{
	struct kjob_wait *wait = search->wait;

	if (!kjob_is_saturated(pool) || kjob_pool_is_stopping(pool))
		return KJOB_HELP_NONE;
	if (wait->can_run && pool == wait->worker_pool)
		return KJOB_HELP_LOCAL;
	if (!search->detection &&
	    (wait->min_level == KJOB_HELP_LOCAL || (wait->help_pool && wait->help_pool != pool)))
		return KJOB_HELP_NONE;
	if (!kjob_is_stalled(search, pool))
		return KJOB_HELP_NONE;
	return wait->can_run && kjob_affinity_allows(wait, pool) ? KJOB_HELP_FOREIGN :
								   KJOB_HELP_ABORT;
}

/* Claim @job if it is queued and the waiter may take it. Returns whether it was queued. */
static bool kjob_visit_queued(struct kjob_search *search, struct kjob *job)
{
	enum kjob_help_level level;
	struct kjob_queue *queue;
	int state;

	guard(rcu)();
	queue = kjob_get_active_queue(job, &state);
	if (!queue || !kjob_is_queued(queue, job))
		return false;

	level = kjob_get_help_level(search, queue->pool);
	search->level = max(search->level, level);
	search->can_progress |= level == KJOB_HELP_NONE;
	if (search->may_claim && level >= search->wait->min_level &&
	    kjob_claim_job(queue, job, false)) {
		search->claimed = job;
		search->level = level;
		if (level != KJOB_HELP_LOCAL)
			search->wait->help_pool = queue->pool;
	}
	return true;
}

/* Add an edge to each other registered wait that is inside @target. Returns true if any is. */
static bool kjob_add_executor_edges(struct kjob_search *search, const void *target)
{
	struct kjob_wait *wait;
	bool found = false;

	hlist_for_each_entry(wait, &kjob_waits, node) {
		if (wait != search->wait && kjob_thread_executes(wait->exec, target)) {
			kjob_add_edge(search, wait);
			found = true;
		}
	}
	return found;
}

/* The wait needs the threads that execute @target, which is a running job or a frame. */
void kjob_search_executors(struct kjob_search *search, const void *target)
{
	if (search->detection && !kjob_add_executor_edges(search, target) &&
	    !kjob_thread_executes(search->wait->exec, target))
		search->can_progress = true;
}

static bool kjob_is_exec_progressing(struct kjob_exec *exec, void *unused)
{
	struct kjob_wait *wait;

	hlist_for_each_entry(wait, &kjob_waits, node)
		if (wait->exec->task == exec->task)
			return false;
	return READ_ONCE(exec->job);
}

static enum kjob_walk_step kjob_push_parked(struct list_head *node, void *search)
{
	kjob_search_push(search, list_entry(node, struct kjob, node));
	return KJOB_WALK_NEXT;
}

static enum kjob_walk_step kjob_push_if_flushed(struct list_head *node, void *search)
{
	struct kjob *job = list_entry(node, struct kjob, node);

	if (FIELD_GET(KJOB_COLOR, atomic_read(&job->state)) !=
	    kjob_get_flush_color(kjob_get_pool(job)))
		kjob_search_push(search, job);
	return KJOB_WALK_NEXT;
}

/* The wait needs the jobs of @pool: all of them, or if @is_flush, those of earlier epochs. */
void kjob_search_pool(struct kjob_search *search, struct kjob_pool *pool, bool is_flush)
{
	struct kjob_queue *queue;

	kjob_for_each_queue(queue, pool)
		kjob_list_walk(&queue->parked[false], &kjob_search_lock, &queue->lock,
			       KJOB_WALK_SLEEP, is_flush ? kjob_push_if_flushed : kjob_push_parked,
			       search);
	if (!search->detection)
		return;

	/* A job that waits may be newer than the flush, so it blocks only if no other job runs. */
	if (kjob_visit_execs(pool, KJOB_WALK_SLEEP, kjob_is_exec_progressing, NULL) ||
	    (kjob_has_work(pool) && !kjob_is_saturated(pool)))
		search->can_progress = true;
	kjob_add_executor_edges(search, pool);
}

/* The wait needs @job, which is plain, or a fork of @class. The waiter keeps @job alive. */
void kjob_search_job(struct kjob_search *search, struct kjob *job, const struct kjob_class *class)
{
	struct kjob_queue *queue;
	int state;

	if (kjob_visit_queued(search, job))
		return;
	kjob_search_executors(search, job);
	if (!class || !search->may_claim)
		return;

	guard(rcu)();
	queue = kjob_get_active_queue(job, &state);
	if (queue && (state & KJOB_FORKED) && queue->pool == search->wait->worker_pool &&
	    search->wait->can_run && kjob_get_help_level(search, queue->pool) == KJOB_HELP_LOCAL)
		search->claimed = class->claim_part(kjob_get_current_worker(), job);
	if (search->claimed)
		search->level = KJOB_HELP_LOCAL;
}

static struct kjob_wait *kjob_find_searching_wait(unsigned int search_id)
{
	struct kjob_wait *wait;

	hlist_for_each_entry(wait, &kjob_searching_waits, search_node)
		if (wait->search_id == search_id)
			return wait;
	return NULL;
}

/* Take @job off the list that it is on. The search's accesses to it end here. */
static void kjob_pop_task(struct kjob *job)
{
	lockdep_assert_held(&kjob_search_lock);
	list_del(&kjob_get_extension(job)->search_node);
	/* A full barrier. Pairs with the cmpxchg in kjob_try_set_idle(). */
	atomic_fetch_andnot(KJOB_SEARCHED, &job->state);
}

/* Append @job to @wait->tasks if it is an active task. Another wait may lose it thereby. */
static void kjob_append_task(struct kjob_wait *wait, struct kjob *job)
{
	struct kjob_extension *extension = kjob_get_extension(job);
	int state = atomic_read(&job->state);

	lockdep_assert_held(&kjob_search_lock);
	do {
		if (!kjob_is_active(state) || !(state & KJOB_IS_TASK))
			return;
	} while (!atomic_try_cmpxchg(&job->state, &state, state | KJOB_SEARCHED));

	if (state & KJOB_SEARCHED)
		list_del(&extension->search_node);
	/* The task's edges may have changed, and another task may have reused its address. */
	if (wait->expanding == job)
		wait->expanding = NULL;
	list_add_tail(&extension->search_node, &wait->tasks);
	kjob_set_search_id(job, wait->search_id);
}

/* The wait needs @job, which the caller keeps allocated. Call under kjob_search_lock. */
void kjob_search_push(struct kjob_search *search, struct kjob *job)
{
	kjob_nr_reached_tasks++;
	if (READ_ONCE(kjob_get_extension(job)->search_id) != search->wait->search_id)
		kjob_append_task(search->wait, job);
}

/* Return @job to the search that has seen it. Call under kjob_search_lock. */
void kjob_search_revisit(struct kjob *job)
{
	struct kjob_wait *wait = kjob_find_searching_wait(kjob_get_extension(job)->search_id);

	if (wait)
		kjob_append_task(wait, job);
	else
		kjob_set_search_id(job, 0);
}

/* For a task that is about to become idle. */
void kjob_search_remove(struct kjob *job)
{
	guard(raw_spinlock_irqsave)(&kjob_search_lock);
	if (atomic_read(&job->state) & KJOB_SEARCHED)
		kjob_pop_task(job);
}

static struct kjob *kjob_get_first_task(struct kjob_wait *wait)
{
	struct kjob_extension *extension =
		list_first_entry_or_null(&wait->tasks, struct kjob_extension, search_node);

	return extension ? (struct kjob *)extension - 1 : NULL;
}

/* Follow one edge of the first task, or finish with that task. Returns false if there is none. */
static bool kjob_visit_next_edge(struct kjob_search *search)
{
	struct kjob_wait *wait = search->wait;
	enum kjob_edge edge;
	struct kjob *job;

	guard(raw_spinlock_irqsave)(&kjob_search_lock);
	job = kjob_get_first_task(wait);
	if (!job)
		return false;
	if (wait->expanding != job)
		wait->next_edge = 0;
	wait->expanding = job;

	edge = job->class->push_edge(search, job, &wait->next_edge);
	if (edge == KJOB_EDGE_NEXT)
		return true;
	if (edge == KJOB_EDGE_OWNED && !kjob_visit_queued(search, job))
		kjob_search_executors(search, job);
	kjob_pop_task(job);
	return true;
}

static void kjob_visit_tasks(struct kjob_search *search)
{
	while (search->wait->search_id && !search->claimed && kjob_visit_next_edge(search))
		cond_resched();
}

/* Forget the tasks that @wait has seen, and continue under @search_id unless that is 0. */
static void kjob_reset_search(struct kjob_wait *wait, unsigned int search_id)
{
	for (; wait->search_id || search_id; cond_resched()) {
		struct kjob *job;

		guard(raw_spinlock_irqsave)(&kjob_search_lock);
		/* kjob_search_revisit() must not refill the list meanwhile. */
		hlist_del_init(&wait->search_node);
		job = wait->search_id ? kjob_get_first_task(wait) : NULL;
		if (job) {
			kjob_pop_task(job);
			continue;
		}
		INIT_LIST_HEAD(&wait->tasks);
		wait->search_id = search_id;
		if (search_id)
			hlist_add_head(&wait->search_node, &kjob_searching_waits);
		return;
	}
}

static void kjob_run_search(struct kjob_search *search)
{
	kjob_reset_search(search->wait, kjob_get_search_id());
	search->wait->search(search);
	kjob_visit_tasks(search);
}

/*
 * Search all that the wait of @own needs, which may claim a job of its own pool. Otherwise,
 * returns the level at which that waiter must act if it is in a deadlock, or KJOB_HELP_NONE. If
 * another waiter in the deadlock has a higher level, wakes that one instead.
 */
static noinline enum kjob_help_level kjob_detect_deadlock(struct kjob_search *own)
{
	struct kjob_wait *origin = own->wait, *best = origin;
	struct kjob_detection detection = {
		.id = kjob_get_search_id(),
		.origin = origin,
		.last = origin,
	};
	enum kjob_help_level best_level = KJOB_HELP_NONE;

	origin->detection_id = detection.id;
	origin->next_reached = NULL;
	for (struct kjob_wait *wait = origin; wait; wait = wait->next_reached) {
		struct kjob_search search = {
			.wait = wait,
			.detection = &detection,
			.may_claim = wait == origin,
		};

		kjob_run_search(&search);
		if (wait == origin) {
			own->claimed = search.claimed;
			own->level = search.level;
		} else if (search.level == KJOB_HELP_LOCAL) {
			/* This pass has used up a job that the other waiter would have claimed. */
			wait->next_search = 0;
		}
		/* With no edge, the wait is over or needs only a timer, a promise or a submit. */
		if (search.can_progress || !search.is_blocked || search.level == KJOB_HELP_LOCAL)
			return KJOB_HELP_NONE;
		if (search.level > best_level) {
			best_level = search.level;
			best = wait;
		}
	}

	if (!detection.has_cycle)
		return KJOB_HELP_NONE;
	if (best == origin)
		return best_level;
	WRITE_ONCE(best->kicked, true);
	wake_up_process(best->exec->task);
	return KJOB_HELP_NONE;
}

static void kjob_set_registered(struct kjob_wait *wait, bool registered, bool starved)
{
	lockdep_assert_held(&kjob_waits_mutex);
	if (registered && !wait->registered)
		hlist_add_head(&wait->node, &kjob_waits);
	else if (!registered && wait->registered)
		hlist_del(&wait->node);
	kjob_nr_starved_waits += starved - wait->starved;
	wait->registered = registered;
	wait->starved = starved;
}

/*
 * Claim a job that the caller's @wait needs, and store in @level how to handle it. If there is
 * none, returns NULL and leaves @wait registered for other waiters' detections. @starved is
 * true if the caller is a worker of a saturated pool that has ready jobs.
 */
struct kjob *kjob_claim_needed_job(struct kjob_wait *wait, bool starved,
				   enum kjob_help_level *level)
{
	struct kjob_search search = { .wait = wait, .may_claim = true };
	ktime_t start;
	bool kicked;

	guard(mutex)(&kjob_waits_mutex);
	kicked = xchg(&wait->kicked, false);
	kjob_set_registered(wait, true, starved);
	/* Every deadlock that a waiter can break includes a starved wait. */
	if (!kjob_nr_starved_waits)
		return NULL;

	kjob_visit_tasks(&search);
	start = ktime_get();
	if (!search.claimed && (kicked || start >= wait->next_search)) {
		kjob_nr_reached_tasks = 0;
		wait->min_level = KJOB_HELP_LOCAL;
		wait->help_pool = NULL;
		wait->min_level = kjob_detect_deadlock(&search) ?: KJOB_HELP_LOCAL;
		if (wait->min_level != KJOB_HELP_LOCAL) {
			search.stalled_pool = NULL;
			kjob_run_search(&search);
		}
		if (kjob_nr_reached_tasks > KJOB_SMALL_SEARCH)
			wait->next_search =
				start + (KJOB_SEARCH_BACKOFF + 1) * (ktime_get() - start);
	}

	if (search.claimed)
		kjob_set_registered(wait, false, false);
	*level = search.level;
	return search.claimed;
}

/* Call when @wait has finished. */
void kjob_unregister_wait(struct kjob_wait *wait)
{
	if (wait->registered) {
		guard(mutex)(&kjob_waits_mutex);
		kjob_set_registered(wait, false, false);
	}
	WRITE_ONCE(wait->kicked, false);
	kjob_reset_search(wait, 0);
}
