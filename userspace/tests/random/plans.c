// SPDX-License-Identifier: MIT
/*
 * The steps that create and release plans, semaphores and scopes.
 */
#include <limits.h>
#include <sys/param.h>

#include "model.h"

#define RECENT_OBJECTS 16

static struct object nonexistent_object = { .id = INT_MAX };

/* Usually returns a recent, unreleased object of @kind. Returns NULL if it finds none. */
struct object *choose_object(struct file *file, enum kind kind)
{
	if (get_random_one_in(128))
		return &nonexistent_object;
	for (int tries = 0; file->nr_objects && tries < RECENT_OBJECTS; tries++) {
		unsigned int age = get_random_below(MIN(file->nr_objects, RECENT_OBJECTS));
		struct object *object = &file->objects[file->nr_objects - 1 - age];

		if (((!kind || object->kind == kind) && !object->released.first_time) ||
		    get_random_one_in(128))
			return object;
	}
	return NULL;
}

/* Returns whether a lookup of @object as a @kind fails. NULL is id 0, which is not looked up. */
enum tristate is_missing(const struct object *object, enum kind kind, uint64_t before)
{
	if (!object)
		return NO;
	return !object->kind || object->kind != kind ? YES :
						       has_occurred(&object->released, before);
}

static uint32_t get_id(const struct object *object)
{
	return object ? object->id : 0;
}

bool is_full(const struct object *plan)
{
	return plan->nr_members == plan->plan.jobs && !plan->submitter;
}

bool are_inputs_full(const struct object *plan)
{
	for (uint32_t i = 0; i < plan->plan.nr_inputs; i++)
		if (!is_full(plan->inputs[i]))
			return false;
	return true;
}

bool is_endless(const struct kjob_plan *plan)
{
	return plan->delay_ns == HOUR || (plan->period_ns && !plan->runs);
}

static void add_object(struct file *file, struct object *object, int id)
{
	for (unsigned int i = 0; i < file->nr_objects; i++)
		require(file->objects[i].id != (uint32_t)id, "id %d", id);
	require(id > 0 && file->nr_objects < MAX_OBJECTS, "id %d", id);
	object->id = id;
	object->created_time = ++model.clock;
	file->objects[file->nr_objects++] = *object;
}

static struct kjob_plan generate_plan(void)
{
	struct kjob_plan plan = { .jobs = get_random_one_in(3) ? 0 : 1 + get_random_below(3) };

	plan.flags = get_random_one_in(3) ? get_random_below(2 * KJOB_PLAN_FIXED_DELAY) : 0;
	plan.follow = get_random_below(KJOB_ALWAYS + 1);
	if (get_random_one_in(4))
		plan.delay_ns = model.features.endless_jobs && get_random_one_in(8) ?
					HOUR :
					get_random_below(500 * US);
	if (get_random_one_in(6))
		plan.timeout_ns = 1 + get_random_below(2 * MS);
	if (get_random_one_in(3)) {
		plan.retries = 1 + get_random_below(3);
		plan.backoff_ns = get_random_below(50 * US);
	}
	if (get_random_one_in(8)) {
		plan.runs = model.features.endless_jobs && get_random_one_in(8) ?
				    0 :
				    1 + get_random_below(3);
		plan.period_ns = plan.runs ? 1 + get_random_below(200 * US) : 10 * MS;
	}
	return plan;
}

static void choose_inputs(struct file *file, struct object *new, uint32_t *ids)
{
	struct kjob_plan *plan = &new->plan;

	for (int tries = get_random_below(2 * MAX_INPUTS); tries && plan->nr_inputs < MAX_INPUTS;
	     tries--) {
		struct object *input = choose_object(file, PLAN);

		if (!input || (!input->plan.jobs && !get_random_one_in(32)) ||
		    (!is_full(input) && !model.features.endless_jobs))
			continue;
		input->is_race_input |= plan->follow == KJOB_AFTER_ANY ||
					plan->follow == KJOB_AFTER_FIRST_SUCCESS;
		ids[plan->nr_inputs] = input->id;
		new->inputs[plan->nr_inputs++] = input;
	}
	plan->inputs = (uintptr_t)ids;
	new->has_late_inputs = !are_inputs_full(new);
}

static void corrupt_plan(struct expected_errors *errors, struct kjob_plan *plan)
{
	if (inject_invalid_argument(errors, EINVAL))
		plan->flags |= KJOB_PLAN_FIXED_DELAY << (1 + get_random_below(28));
	else if (inject_invalid_argument(errors, EINVAL))
		plan->follow = KJOB_ALWAYS + 1;
	else if (inject_invalid_argument(errors, ERANGE))
		plan->backoff_ns = KJOB_BACKOFF_MAX_NS + 1;
	else if (inject_invalid_argument(errors, ERANGE))
		plan->delay_ns = KJOB_FOREVER;
	else if (inject_invalid_argument(errors, E2BIG))
		plan->nr_inputs = KJOB_INPUTS_MAX + 1;
	else if (plan->nr_inputs && inject_invalid_argument(errors, EFAULT))
		plan->inputs = 0;
}

static struct object *choose_scope(struct file *file)
{
	struct object *scope = get_random_one_in(3) ? choose_object(file, SCOPE) : NULL;

	if (scope)
		scope->used = true;
	return scope;
}

void call_plan_create(struct client *client)
{
	struct file *file = client->file;
	struct object *semaphore = get_random_one_in(4) ? choose_object(file, SEMAPHORE) : NULL;
	struct object new = { .kind = PLAN, .plan = generate_plan(), .scope = choose_scope(file) };
	struct call call = CALL(PLAN_CREATE);
	uint32_t ids[MAX_INPUTS];
	struct kjob_plan plan;
	int ret;

	new.plan.semaphore = get_id(semaphore);
	new.plan.scope = get_id(new.scope);
	choose_inputs(file, &new, ids);
	plan = new.plan;
	corrupt_plan(&call.expected_errors, &plan);
	ret = issue_ioctl(client, &call, KJOB_IOC_PLAN_CREATE, &plan, sizeof(plan));

	expect_error(&call.expected_errors, is_missing(semaphore, SEMAPHORE, call.start_time),
		     ENOENT);
	expect_error(&call.expected_errors, is_missing(new.scope, SCOPE, call.start_time), ENOENT);
	for (uint32_t i = 0; i < new.plan.nr_inputs; i++) {
		expect_error(&call.expected_errors,
			     is_missing(new.inputs[i], PLAN, call.start_time), ENOENT);
		expect_error(&call.expected_errors, to_definite(!new.inputs[i]->plan.jobs), EINVAL);
	}
	if (check_call(&call, ret))
		add_object(file, &new, ret);
}

void call_semaphore_create(struct client *client)
{
	struct call call = CALL(SEMAPHORE_CREATE);
	struct kjob_semaphore_params params = {
		.permits = inject_invalid_argument(&call.expected_errors, EINVAL) ?
				   0 :
				   1 + get_random_below(3),
	};
	int ret = issue_ioctl(client, &call, KJOB_IOC_SEMAPHORE_CREATE, &params, sizeof(params));

	if (check_call(&call, ret))
		add_object(client->file, &(struct object){ .kind = SEMAPHORE }, ret);
}

void call_scope_create(struct client *client)
{
	struct object new = { .kind = SCOPE, .scope = choose_scope(client->file) };
	struct call call = CALL(SCOPE_CREATE);
	int ret;

	new.params.rule = get_random_below(KJOB_SCOPE_SEQUENCE + 1);
	new.params.parent = get_id(new.scope);
	new.params.timeout_ns = get_random_one_in(6) ? 1 + get_random_below(10 * MS) : 0;
	new.params.reserved = inject_invalid_argument(&call.expected_errors, EINVAL);
	if (inject_invalid_argument(&call.expected_errors, EINVAL))
		new.params.rule = KJOB_SCOPE_SEQUENCE + 1;
	client->file->has_sequence |= new.params.rule == KJOB_SCOPE_SEQUENCE;
	ret = issue_ioctl(client, &call, KJOB_IOC_SCOPE_CREATE, &new.params, sizeof(new.params));
	expect_error(&call.expected_errors, is_missing(new.scope, SCOPE, call.start_time), ENOENT);
	if (check_call(&call, ret))
		add_object(client->file, &new, ret);
}

/* A released plan keeps its scope busy while its jobs or its dependents still reference it. */
static enum tristate is_busy(const struct file *file, const struct object *scope, uint64_t since)
{
	const struct object *end = file->objects + file->nr_objects;

	for (const struct object *user = file->objects; user < end; user++)
		if (user->scope == scope && user->created_time < since &&
		    !has_occurred(&user->released, since))
			return YES;
	return to_possible(scope->used);
}

void call_release(struct client *client)
{
	struct object *object = choose_object(client->file, UNKNOWN);
	struct kjob_release release = { .id = get_id(object) };
	struct call call = CALL(RELEASE);
	int ret;

	if (!object || object->submitter)
		return;
	call.effect = &object->released;
	ret = issue_ioctl(client, &call, KJOB_IOC_RELEASE, &release, sizeof(release));
	expect_error(&call.expected_errors, is_missing(object, object->kind, call.start_time),
		     ENOENT);
	if (object->kind == SCOPE)
		expect_error(&call.expected_errors, is_busy(client->file, object, call.start_time),
			     EBUSY);
	if (!check_call(&call, ret))
		return;
	require(object->released.first_time == object->released.last_time, "id %u", object->id);
	require(object->kind == SCOPE || !release.result, "id %u", object->id);
	object->result = release.result;
}
