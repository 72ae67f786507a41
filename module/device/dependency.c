// SPDX-License-Identifier: GPL-2.0-only
/*
 * Dependencies between plans. A plan decides its condition once, from the results of its
 * inputs, and signals its event, for which its jobs wait.
 *
 * When a plan's results change, its dependents' edges move to the tail of file->changed_edges
 * in constant time. Edges are evaluated from the head, so conditions see the inputs in
 * completion order. A completion evaluates at most EDGE_BATCH edges, and leaves the rest to
 * file->graph_work. That work item also cancels the inputs of decided races.
 */
#include <linux/uaccess.h>

#include "dependency.h"
#include "device.h"
#include "file.h"

/* The maximum number of edges that are evaluated with interrupts off. */
#define EDGE_BATCH 16

/* An unused job does not hide the error of an earlier one: see kjob_decide(). */
static bool may_replace_status(enum kjob_dep_status old, enum kjob_dep_status new)
{
	return new != KJOB_DEP_UNUSED || old == KJOB_DEP_NONE;
}

static void try_decide(struct kjob_dev_plan *plan)
{
	if (plan->state != KJOB_DEPS_WAITING || (!plan->decisive_seq && plan->nr_pending_inputs))
		return;
	plan->decision = kjob_decide(plan->when, plan->decision);
	/*
	 * Order the store of plan->decision before that of plan->state. Pairs with
	 * smp_load_acquire() in kjob_deps_is_decided().
	 */
	smp_store_release(&plan->state, KJOB_DEPS_DECIDED);
	kjob_event_signal(&plan->event, plan->decision);
	if (kjob_is_race(plan->when)) {
		list_add_tail(&plan->race_node, &plan->file->decided_races);
		queue_work(kjob_device_wq, &plan->file->graph_work);
	}
}

/* Updates the result that decides @plan: the earliest decisive one, or else the last. */
static void evaluate_edge(struct kjob_dev_plan *plan, struct kjob_edge *edge)
{
	const struct kjob_plan_results *results = &edge->input->results;

	for (int i = 0; i < ARRAY_SIZE(results->first_seq); i++) {
		u64 seq = results->first_seq[i];

		if (seq && (!plan->decisive_seq || seq < plan->decisive_seq) &&
		    kjob_is_decisive(plan->when, KJOB_DEP_SUCCESS + i)) {
			plan->decisive_seq = seq;
			plan->decision.status = KJOB_DEP_SUCCESS + i;
			plan->decision.result = results->first_error[i];
		}
	}
	if (results->nr_completed < edge->input->jobs) {
		list_add_tail(&edge->node, &edge->input->dependents);
	} else {
		plan->nr_pending_inputs--;
		if (!plan->decisive_seq &&
		    may_replace_status(plan->decision.status, results->last_status))
			plan->decision = (struct kjob_dep_result){ results->last_status,
								   results->last_error };
	}
	try_decide(plan);
}

/* Evaluates at most EDGE_BATCH changed edges. Returns whether more remain. */
bool kjob_deps_evaluate(struct kjob_file *file)
{
	lockdep_assert_held(&file->graph_lock);
	for (int i = 0; i < EDGE_BATCH && !list_empty(&file->changed_edges); i++) {
		struct kjob_edge *edge =
			list_first_entry(&file->changed_edges, typeof(*edge), node);

		list_del_init(&edge->node);
		if (edge->dependent->state != KJOB_DEPS_DECIDED)
			evaluate_edge(edge->dependent, edge);
	}
	return !list_empty(&file->changed_edges);
}

/* Evaluates every changed edge, and returns with file->graph_lock held. */
static void lock_and_flush_edges(struct kjob_file *file) __acquires(&file->graph_lock)
{
	raw_spin_lock_irq(&file->graph_lock);
	while (kjob_deps_evaluate(file)) {
		raw_spin_unlock_irq(&file->graph_lock);
		cond_resched();
		raw_spin_lock_irq(&file->graph_lock);
	}
}

/* Records the @result of a job of @plan. Any context. The caller holds the file's graph_lock. */
void kjob_deps_add_result(struct kjob_dev_plan *plan, struct kjob_dep_result result)
{
	struct kjob_plan_results *results = &plan->results;
	unsigned int index = result.status - KJOB_DEP_SUCCESS;
	bool is_first = !results->first_seq[index];

	if (is_first) {
		results->first_seq[index] = ++plan->file->completion_seq;
		results->first_error[index] = min(result.result, 0L);
	}
	if (may_replace_status(results->last_status, result.status)) {
		results->last_status = result.status;
		results->last_error = min(result.result, 0L);
	}
	if (++results->nr_completed == plan->jobs || is_first)
		list_splice_tail_init(&plan->dependents, &plan->file->changed_edges);
}

static void cancel_inputs(struct kjob_dev_plan *plan, bool stop_running)
{
	for (u32 i = 0; i < plan->nr_linked; i++) {
		kjob_plan_cancel_jobs(plan->edges[i].input, stop_running);
		cond_resched();
	}
}

/*
 * Cancels the remaining input jobs if @plan is a decided race, and drops its references to
 * the inputs. @plan is decided or has no user. The caller holds the file's lock.
 */
void kjob_deps_unlink(struct kjob_dev_plan *plan)
{
	struct kjob_file *file = plan->file;
	bool must_cancel;

	if (!plan->nr_linked)
		return;
	scoped_guard(raw_spinlock_irq, &file->graph_lock) {
		must_cancel = !list_empty(&plan->race_node);
		list_del_init(&plan->race_node);
		WRITE_ONCE(plan->state, KJOB_DEPS_DECIDED);
	}
	if (must_cancel) {
		cancel_inputs(plan, false);
		cancel_inputs(plan, true);
	}
	while (plan->nr_linked) {
		struct kjob_edge *edge = &plan->edges[--plan->nr_linked];

		scoped_guard(raw_spinlock_irq, &file->graph_lock)
			list_del(&edge->node);
		kjob_object_put(&file->objects, edge->input);
		cond_resched();
	}
}

/* The function of file->graph_work. Cancelling needs the file's mutex. */
void kjob_deps_run_work(struct work_struct *work)
{
	struct kjob_file *file = container_of(work, struct kjob_file, graph_work);
	struct kjob_dev_plan *race;

	guard(mutex)(&file->lock);
	do {
		lock_and_flush_edges(file);
		race = list_first_entry_or_null(&file->decided_races, typeof(*race), race_node);
		raw_spin_unlock_irq(&file->graph_lock);
		if (race)
			kjob_deps_unlink(race);
	} while (race);
}

/* Links the input whose id is at @from. batch->nr_plans plans of @batch precede @plan. */
static int link_input(struct kjob_dev_plan *plan, const u32 __user *from,
		      const struct kjob_plan_batch *batch)
{
	struct kjob_edge *edge = &plan->edges[plan->nr_linked];
	const u32 __user *ids = u64_to_user_ptr(batch->ids);
	struct kjob_file *file = plan->file;
	u32 id;

	if (get_user(id, from) ||
	    (id >= KJOB_BATCH_INDEX && id - KJOB_BATCH_INDEX < batch->nr_plans &&
	     get_user(id, ids + (id - KJOB_BATCH_INDEX))))
		return -EFAULT;
	edge->dependent = plan;
	edge->input = kjob_object_get(&file->objects, id, kjob_plan_destroy);
	if (!edge->input)
		return -ENOENT;
	plan->nr_linked++;

	guard(raw_spinlock_irq)(&file->graph_lock);
	list_add_tail(&edge->node, edge->input->results.nr_completed ? &file->changed_edges :
								       &edge->input->dependents);
	return edge->input->jobs ? 0 : -EINVAL;
}

/* The caller holds the file's lock. kjob_plan_destroy() unlinks @plan, also after an error. */
int kjob_deps_link(struct kjob_dev_plan *plan, const struct kjob_plan *params,
		   const struct kjob_plan_batch *batch)
{
	const u32 __user *inputs = u64_to_user_ptr(params->inputs);

	plan->has_inputs = true;
	plan->when = params->follow;
	plan->nr_pending_inputs = params->nr_inputs;
	INIT_LIST_HEAD(&plan->race_node);
	kjob_event_init(&plan->event);
	for (u32 i = 0; i < params->nr_inputs; i++) {
		int err = link_input(plan, &inputs[i], batch);

		if (err)
			return err;
		cond_resched();
	}

	/* Inputs are linked in any order, so decide only once all their results are evaluated. */
	lock_and_flush_edges(plan->file);
	plan->state = KJOB_DEPS_WAITING;
	try_decide(plan);
	raw_spin_unlock_irq(&plan->file->graph_lock);
	if (kjob_deps_is_decided(plan))
		kjob_deps_unlink(plan);
	return 0;
}
