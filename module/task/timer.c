// SPDX-License-Identifier: GPL-2.0-only
/*
 * Task timers.
 *
 * Each task has one node in a per-CPU timer base, set to the earlier of its wakeup time and its
 * deadline, and one hrtimer serves each base. An hrtimer per task would be twice the size, and
 * could not be cancelled from an interrupt without waiting for its callback. Here base->lock
 * excludes the expiry handler.
 *
 * Most tasks use the same delay as the previous one, so most timers are appended to a FIFO. The
 * rest are sorted in a tree. Distant ones are usually cancelled, so they stay on an unsorted list
 * until half of the time to the earliest has passed.
 *
 * On PREEMPT_RT the hrtimer expires in a thread, since unprivileged users can arm it.
 */
#include <linux/hrtimer.h>
#include <linux/percpu.h>
#include <linux/rbtree.h>

#include "task.h"
#include "timer.h"

/* The maximum number of timers that expire, or are sorted, in one interrupt. */
#define KJOB_TIMER_BATCH 128

/* A timer that is due later than this is distant. */
#define KJOB_TIMER_HORIZON_NS (200 * NSEC_PER_MSEC)

/* The minimum interval between interrupts, equal to the default timer slack of a process. */
#define KJOB_TIMER_GAP_NS (50 * NSEC_PER_USEC)

/* &kjob_task.timer_container */
enum kjob_timer_container {
	KJOB_TIMER_OFF,
	KJOB_TIMER_IN_LIST,
	KJOB_TIMER_IN_TREE,
};

struct kjob_timer_base {
	raw_spinlock_t lock; /* also protects @timer and @deadline of its tasks */
	struct list_head fifo; /* timers that were added in expiry order */
	struct rb_root_cached tree; /* the others, unless they are distant */
	struct list_head distant;
	ktime_t sort_time; /* when @distant moves to @tree, unless it is empty */
	struct hrtimer timer; /* not pinned, so it migrates on CPU hotplug */
	ktime_t expires; /* the expiry time of @timer, or 0 */
};

static DEFINE_PER_CPU_ALIGNED(struct kjob_timer_base, kjob_timer_bases);

static struct kjob_timer_base *kjob_get_timer_base(const struct kjob_task *task)
{
	return per_cpu_ptr(&kjob_timer_bases, READ_ONCE(task->timer_cpu));
}

raw_spinlock_t *kjob_get_timer_lock(const struct kjob_task *task)
{
	return &kjob_get_timer_base(task)->lock;
}

static void kjob_program_timer(struct kjob_timer_base *base, ktime_t expires)
{
	base->expires = expires;
	hrtimer_start(&base->timer, expires, HRTIMER_MODE_ABS);
}

static bool kjob_timer_less(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct kjob_timer, tree_node)->expires <
	       rb_entry(b, struct kjob_timer, tree_node)->expires;
}

static void kjob_sort_timer(struct kjob_timer_base *base, struct kjob_task *task)
{
	rb_add_cached(&task->timer.tree_node, &base->tree, kjob_timer_less);
	task->timer_container = KJOB_TIMER_IN_TREE;
}

/* Returns the time at which @base must next attend to the timer, which is due after @delay. */
static ktime_t kjob_timer_add(struct kjob_timer_base *base, struct kjob_task *task, ktime_t delay)
{
	struct kjob_timer *timer = &task->timer;

	task->timer_container = KJOB_TIMER_IN_LIST;
	if (list_empty(&base->fifo) ||
	    timer->expires >= list_last_entry(&base->fifo, struct kjob_timer, list_node)->expires) {
		kjob_link_tail(&timer->list_node, &base->fifo);
	} else if (delay < KJOB_TIMER_HORIZON_NS) {
		kjob_sort_timer(base, task);
	} else {
		if (list_empty(&base->distant) || timer->expires - delay / 2 < base->sort_time)
			base->sort_time = timer->expires - delay / 2;
		kjob_link_tail(&timer->list_node, &base->distant);
		return base->sort_time;
	}
	return timer->expires;
}

static void kjob_timer_del(struct kjob_timer_base *base, struct kjob_task *task)
{
	if (task->timer_container == KJOB_TIMER_IN_LIST)
		__list_del(task->timer.list_node.prev, task->timer.list_node.next);
	else
		rb_erase_cached(&task->timer.tree_node, &base->tree);
	task->timer_container = KJOB_TIMER_OFF;
}

static struct kjob_timer *kjob_get_next_timer(struct kjob_timer_base *base)
{
	struct kjob_timer *fifo =
		list_first_entry_or_null(&base->fifo, struct kjob_timer, list_node);
	struct kjob_timer *tree =
		rb_entry_safe(rb_first_cached(&base->tree), struct kjob_timer, tree_node);

	return !fifo || (tree && tree->expires < fifo->expires) ? tree : fifo;
}

/* Set the timer of @task to the absolute time @due, @delay from now, or cancel it if @due is 0. */
void kjob_timer_set(struct kjob_task *task, ktime_t due, ktime_t delay)
{
	struct kjob_timer_base *base = kjob_get_timer_base(task);

	lockdep_assert_held(&base->lock);
	if (task->timer_container) {
		kjob_timer_del(base, task);
		if (!due && list_empty(&base->distant) && !kjob_get_next_timer(base) &&
		    base->expires && hrtimer_try_to_cancel(&base->timer) > 0)
			base->expires = 0;
	}
	if (!due)
		return;

	WRITE_ONCE(task->timer.expires, due);
	due = kjob_timer_add(base, task, delay);
	if (!base->expires || due < base->expires)
		kjob_program_timer(base, due);
}

/* One base per queue keeps equal delays in submission order. A re-armable job has its own. */
static void kjob_select_timer_base(struct kjob_task *task)
{
	WRITE_ONCE(task->timer_cpu, kjob_get_home_cpu(&task->job));
}

/* Start the timeout of the current attempt. */
void kjob_timer_start_timeout(struct kjob_task *task)
{
	kjob_select_timer_base(task);
	guard(raw_spinlock_irqsave)(kjob_get_timer_lock(task));
	task->deadline = kjob_get_expiry(task->timeout);
	kjob_timer_set(task, task->deadline, task->timeout);
}

__flatten void kjob_timer_wake_in(struct kjob_task *task, ktime_t delay)
{
	ktime_t expiry = kjob_get_expiry(delay), due = min_not_zero(expiry, task->deadline);

	kjob_select_timer_base(task);
	guard(raw_spinlock_irqsave)(kjob_get_timer_lock(task));
	task->flags |= KJOB_TASK_TIMED;
	kjob_timer_set(task, due, due == expiry ? delay : 0);
}

__flatten void kjob_timer_cancel(struct kjob_task *task)
{
	guard(raw_spinlock_irqsave)(kjob_get_timer_lock(task));
	kjob_timer_set(task, 0, 0);
	task->deadline = 0;
}

/*
 * Adds @task to @claimed if its wait has ended, and the caller must wake it. Returns false if the
 * caller must wake those that are already there first.
 */
static bool kjob_expire_timer(struct kjob_task *task, ktime_t now, struct list_head *claimed)
{
	if (task->deadline && task->timer.expires >= task->deadline) {
		kjob_timer_set(task, 0, 0);
		kjob_abort_async(&task->job, KJOB_EXPIRED);
		return true;
	}
	/* The owner of a task that has yet to park would enqueue it ahead of the earlier ones. */
	if (!list_empty(claimed) && !kjob_is_parked(&task->job))
		return false;

	kjob_timer_set(task, task->deadline, task->deadline - now);
	if (kjob_unpark(&task->job))
		kjob_link_tail(&task->job.node, claimed);
	return true;
}

/* The gap grows by 256 ns per expired timer, so that dense timers share interrupts. */
static ktime_t kjob_get_timer_gap(unsigned int nr_expired)
{
	return KJOB_TIMER_GAP_NS + nr_expired * 256;
}

/* Whether an unsorted timer may be due before @timer. */
static bool kjob_may_follow_distant(const struct kjob_timer_base *base,
				    const struct kjob_timer *timer)
{
	return !list_empty(&base->distant) &&
	       timer->expires - KJOB_TIMER_HORIZON_NS / 2 > base->sort_time;
}

/* Expire and sort one batch of timers, and program the hrtimer for the rest. */
static void kjob_run_timers(struct kjob_timer_base *base, struct list_head *claimed)
{
	ktime_t now = ktime_get(), expires;
	struct kjob_timer *next;
	unsigned int count = 0;

	guard(raw_spinlock_irqsave)(&base->lock);
	/* Earlier than any timer, so that kjob_timer_set() does not reprogram the hrtimer. */
	base->expires = 1;
	for (; count < KJOB_TIMER_BATCH; count++) {
		next = kjob_get_next_timer(base);
		if (next && next->expires <= now && !kjob_may_follow_distant(base, next)) {
			if (!kjob_expire_timer(container_of(next, struct kjob_task, timer), now,
					       claimed))
				break;
		} else if (!list_empty(&base->distant) && base->sort_time <= now) {
			next = list_first_entry(&base->distant, struct kjob_timer, list_node);
			list_del(&next->list_node);
			kjob_sort_timer(base, container_of(next, struct kjob_task, timer));
		} else {
			break;
		}
	}

	next = kjob_get_next_timer(base);
	expires = min_not_zero(next ? next->expires : 0,
			       list_empty(&base->distant) ? 0 : base->sort_time);
	base->expires = 0;
	if (expires)
		kjob_program_timer(base, max(expires, kjob_get_expiry(kjob_get_timer_gap(count))));
}

static enum hrtimer_restart kjob_timer_interrupt(struct hrtimer *timer)
{
	LIST_HEAD(claimed);

	kjob_run_timers(container_of(timer, struct kjob_timer_base, timer), &claimed);
	kjob_wake_tasks(&claimed);
	return HRTIMER_NORESTART;
}

void kjob_timers_init(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct kjob_timer_base *base = per_cpu_ptr(&kjob_timer_bases, cpu);

		raw_spin_lock_init(&base->lock);
		INIT_LIST_HEAD(&base->fifo);
		INIT_LIST_HEAD(&base->distant);
		base->tree = RB_ROOT_CACHED;
		hrtimer_setup(&base->timer, kjob_timer_interrupt, CLOCK_MONOTONIC,
			      HRTIMER_MODE_ABS);
	}
}

void kjob_timers_exit(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu)
		hrtimer_cancel(&per_cpu_ptr(&kjob_timer_bases, cpu)->timer);
}
