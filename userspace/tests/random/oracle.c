// SPDX-License-Identifier: MIT
/*
 * The test oracle: checks each completion against the calls made while its job was in flight.
 */
#include "model.h"

#define DIGEST_OF_ABC                                                      \
	"\xba\x78\x16\xbf\x8f\x01\xcf\xea\x41\x41\x40\xde\x5d\xae\x22\x23" \
	"\xb0\x03\x61\xa3\x96\x17\x7a\x9c\xb4\x10\xff\x61\xf2\x00\x15\xad"

#define require_job(job, condition)                                 \
	do {                                                        \
		if (!(condition))                                   \
			report_invalid_completion(job, #condition); \
	} while (0)

static const struct kjob_plan *get_plan(const struct job *job)
{
	static const struct kjob_plan empty_plan;

	return job->plan ? &job->plan->plan : &empty_plan;
}

[[noreturn]] static void report_invalid_completion(const struct job *job, const char *condition)
{
	const struct kjob_completion *completion = &job->completion;
	const struct kjob_plan *plan = get_plan(job);

	printf("# job %llu: %s %llu %llu, flags %#x\n", completion->id, op_names[job->op],
	       job->desc.args[0], job->desc.args[1], job->desc.flags);
	printf("# plan: delay %llu, timeout %llu, retries %u, runs %llu, condition %u, %u inputs\n",
	       plan->delay_ns, plan->timeout_ns, plan->retries, plan->runs, plan->follow,
	       plan->nr_inputs);
	printf("# pool: policy mask %#x\n", job->pool->policy_mask);
	if (job->plan && job->plan->scope)
		printf("# scope: rule %u\n", job->plan->scope->params.rule);
	report_violation("%s: outcome %u, result %lld, %u attempts, worker %d", condition,
			 completion->outcome, completion->result, completion->attempts,
			 completion->worker);
}

static bool is_prime(uint64_t n)
{
	for (uint64_t divisor = 2; divisor * divisor <= n; divisor++)
		if (n % divisor == 0)
			return false;
	return n > 1;
}

/* Returns the result of the job's last attempt, assuming that it is not stopped. */
static int64_t get_expected_result(const struct job *job)
{
	const __u64 *args = job->desc.args;
	int64_t result = 0;

	switch (job->op) {
	case FAIL:
		return args[1] && job->completion.attempts > args[1] ? 0 : -(int64_t)args[0];
	case SHA256:
		return args[2];
	case PRIMES:
		for (uint64_t n = args[0]; n <= args[1]; n++)
			result += is_prime(n);
		return result;
	case SUM:
		for (uint64_t offset = args[1]; offset < strlen(DATA) && offset - args[1] < args[2];
		     offset++)
			result += DATA[offset];
		return result;
	default:
		return 0;
	}
}

static bool may_hit_policy(const struct job *job, enum kjob_policy policy)
{
	return job->pool->policy_mask & 1 << policy &&
	       was_full(&job->pool->slots, job->submit_time);
}

static bool may_be_shut_down(const struct job *job)
{
	return has_occurred(&job->pool->shut_down, job->submit_time);
}

static bool may_be_cancelled(const struct file *file, const struct job *job)
{
	const struct object *scope = job->plan ? job->plan->scope : NULL;

	for (; scope; scope = scope->scope)
		if (has_occurred(&scope->cancelled, job->submit_time) ||
		    scope->params.rule == KJOB_SCOPE_ALL_SUCCEED ||
		    scope->params.rule == KJOB_SCOPE_FIRST_SUCCESS)
			return true;
	return (job->plan && job->plan->is_race_input) ||
	       has_overlap(&job->cancelled, job->submit_time) ||
	       has_overlap(&file->cancelled, job->submit_time);
}

static bool may_be_stopped(const struct file *file, const struct job *job)
{
	return may_be_cancelled(file, job) ||
	       (may_be_shut_down(job) && job->pool->has_shutdown_now) ||
	       (model.features.signals && job->completion.worker == KJOB_WORKER_INLINE);
}

static bool has_deadline(const struct job *job)
{
	const struct object *scope = job->plan ? job->plan->scope : NULL;

	for (; scope; scope = scope->scope)
		if (scope->params.timeout_ns)
			return true;
	return get_plan(job)->timeout_ns;
}

static bool was_cancelled_before_submit(const struct job *job)
{
	const struct object *scope = job->plan ? job->plan->scope : NULL;

	for (; scope; scope = scope->scope)
		if (has_occurred(&scope->cancelled, job->submit_time) == YES)
			return true;
	return false;
}

/* The discard policies reject a member of a sequence, which must keep a slot. */
static bool may_find_no_slot(const struct job *job)
{
	const struct object *scope = job->plan ? job->plan->scope : NULL;

	return may_hit_policy(job, KJOB_ABORT) ||
	       (scope && scope->params.rule == KJOB_SCOPE_SEQUENCE &&
		(may_hit_policy(job, KJOB_DISCARD) || may_hit_policy(job, KJOB_DISCARD_OLDEST)));
}

static struct expected_errors get_expected_errors(const struct file *file, const struct job *job)
{
	struct expected_errors errors = job->expected_errors;

	expect_error(&errors, is_missing(job->plan, PLAN, job->submit_time), ENOENT);
	expect_error(&errors, is_pool_removed(job->pool, job->submit_time), ENOENT);
	expect_error(&errors, to_definite(is_foreign(job->pool, file)), EPERM);
	expect_error(&errors, to_possible(may_be_shut_down(job)), ESHUTDOWN);
	expect_error(&errors, to_possible(may_find_no_slot(job)), EAGAIN);
	if (job->desc.flags & KJOB_JOB_DETACH) {
		expect_error(&errors, to_definite(job->pool->file), EINVAL);
		expect_error(&errors, to_definite(model.features.unprivileged), EPERM);
	}
	return errors;
}

static void check_started_job(const struct job *job)
{
	const struct kjob_completion *completion = &job->completion;
	const struct kjob_plan *plan = get_plan(job);

	require_job(job, has_occurred(&job->pool->shut_down, job->submit_time) != YES);
	require_job(job, !was_cancelled_before_submit(job) && plan->delay_ns != HOUR);
	require_job(job, completion->worker >= 0 || may_hit_policy(job, KJOB_CALLER_RUNS));
	require_job(job, completion->attempts <= plan->retries + 1);
	if (job->desc.flags & KJOB_JOB_TIMES)
		require_job(job, completion->submit_ns + plan->delay_ns <= completion->start_ns &&
					 completion->start_ns <= completion->end_ns);
}

static void check_finished_job(const struct file *file, const struct job *job)
{
	const struct kjob_completion *completion = &job->completion;
	const struct kjob_plan *plan = get_plan(job);
	bool failed = completion->outcome == KJOB_FAILED;
	unsigned int attempts = 1;

	require_job(job, completion->worker != KJOB_WORKER_NONE && job->desc.args[0] != HOUR);
	require_job(job, completion->result == get_expected_result(job) &&
				 failed == (completion->result < 0));
	require_job(job, !plan->period_ns || completion->runs == plan->runs);
	if (job->op == FAIL)
		attempts += failed ? plan->retries : job->desc.args[1];
	require_job(job, completion->attempts == attempts || has_deadline(job) ||
				 (failed && may_be_stopped(file, job)));
	require_job(job,
		    completion->output_size == (job->op == SHA256 ? sizeof(DIGEST_OF_ABC) - 1 : 0));
	require_job(job, !memcmp(completion->output, DIGEST_OF_ABC, completion->output_size));
}

static void check_accepted_job(const struct file *file, const struct job *job)
{
	const struct kjob_plan *plan = get_plan(job);
	bool started = job->completion.worker != KJOB_WORKER_NONE;
	int64_t result = job->completion.result;

	if (started)
		check_started_job(job);
	switch (job->completion.outcome) {
	case KJOB_SUCCEEDED:
	case KJOB_FAILED:
		check_finished_job(file, job);
		break;
	case KJOB_DISCARDED:
		require_job(job, result == -ENOBUFS && !started);
		require_job(job, may_hit_policy(job, KJOB_DISCARD) ||
					 may_hit_policy(job, KJOB_DISCARD_OLDEST));
		break;
	case KJOB_CANCELLED:
		require_job(job, result == -ECANCELED && (!started || plan->period_ns));
		require_job(job, may_be_cancelled(file, job));
		break;
	case KJOB_INTERRUPTED:
		require_job(job, started || plan->timeout_ns);
		require_job(job, may_be_stopped(file, job));
		require_job(job, result == -EINTR || result == -ECANCELED ||
					 (result == -ESHUTDOWN && may_be_shut_down(job)) ||
					 (result < 0 && result == get_expected_result(job)));
		break;
	case KJOB_TIMED_OUT:
		require_job(job, result == -ETIME && has_deadline(job));
		break;
	case KJOB_DROPPED:
		require_job(job, result == -ESHUTDOWN && may_be_shut_down(job));
		require_job(job, job->pool->has_shutdown_now || plan->delay_ns || plan->period_ns);
		break;
	case KJOB_SKIPPED:
		require_job(job, result < 0 && !started && plan->nr_inputs);
		break;
	default:
		report_invalid_completion(job, "invalid outcome");
	}
}

void check_completion(struct file *file, const struct kjob_completion *completion)
{
	struct expected_errors errors;
	struct job *job;

	require(completion->id < file->nr_jobs, "job %llu was never submitted", completion->id);
	job = &file->jobs[completion->id];
	job->completion = *completion;
	require_job(job, job->state == IN_FLIGHT);
	job->state = COLLECTED;

	errors = get_expected_errors(file, job);
	if (completion->outcome == KJOB_REJECTED) {
		require_job(job, is_expected_error(&errors, completion->result));
	} else {
		require_job(job, !errors.must_fail);
		if (job->desc.flags & KJOB_JOB_DETACH)
			require_job(job,
				    completion->outcome == KJOB_PENDING && !completion->result);
		else
			check_accepted_job(file, job);
	}

	totals->outcomes[completion->outcome]++;
	job->pool->succeeded += completion->outcome == KJOB_SUCCEEDED;
	job->pool->discarded += completion->outcome == KJOB_DISCARDED;
	/* The model cannot observe when a detached job releases its slot. */
	if (completion->outcome != KJOB_PENDING)
		update_gauge(&job->pool->slots, -1);
	update_gauge(&file->uncollected, -1);
}

static enum tristate is_failure(const struct job *job)
{
	switch (job->completion.outcome) {
	case KJOB_FAILED:
	case KJOB_TIMED_OUT:
	case KJOB_REJECTED:
	case KJOB_DISCARDED:
		return YES;
	case KJOB_SKIPPED:
		return to_possible(get_plan(job)->follow != KJOB_ON_FAILURE);
	default:
		return NO;
	}
}

/* Returns whether the job's dependents and its scope count it as a success. */
static enum tristate is_success(const struct job *job)
{
	if (job->completion.result >= 0)
		return YES;
	return get_plan(job)->flags & KJOB_PLAN_OPTIONAL ? is_failure(job) : NO;
}

/* Lower and upper bounds on the successes and failures in a set of jobs. */
struct outcome_counts {
	unsigned int jobs;
	unsigned int min_successes, max_successes;
	unsigned int min_failures, max_failures;
	bool has_result;
};

static void count_job(struct outcome_counts *counts, const struct job *job, int64_t result)
{
	enum tristate failure = get_plan(job)->flags & KJOB_PLAN_OPTIONAL ? NO : is_failure(job);
	enum tristate success = is_success(job);

	counts->jobs++;
	counts->min_successes += success == YES;
	counts->max_successes += success != NO;
	counts->min_failures += failure == YES;
	counts->max_failures += failure != NO;
	counts->has_result |= job->completion.result == result || (success && !result);
}

static void check_dependent(const struct file *file, const struct job *dependent)
{
	const struct object *plan = dependent->plan;
	int64_t result = dependent->completion.result;
	bool full = are_inputs_full(plan), may_run, may_skip;
	struct outcome_counts inputs = {};

	for (const struct job *job = file->jobs; job < file->jobs + file->nr_jobs; job++)
		for (uint32_t i = 0; job->member && i < plan->plan.nr_inputs; i++)
			if (job->plan == plan->inputs[i])
				count_job(&inputs, job, result);

	switch (plan->plan.follow) {
	case KJOB_AFTER_ALL:
		may_run = full && inputs.max_successes == inputs.jobs;
		may_skip = inputs.has_result && inputs.min_successes < inputs.jobs;
		break;
	case KJOB_AFTER_ANY:
		may_run = inputs.max_successes;
		may_skip = inputs.has_result && inputs.min_successes < inputs.jobs;
		break;
	case KJOB_AFTER_FIRST_SUCCESS:
		may_run = inputs.max_successes;
		may_skip = full && inputs.has_result && !inputs.min_successes;
		break;
	case KJOB_ON_FAILURE:
		may_run = inputs.max_failures;
		may_skip = full && result == -ECANCELED && !inputs.min_failures;
		break;
	default:
		may_run = full;
		may_skip = false;
	}
	require_job(dependent, dependent->completion.outcome == KJOB_SKIPPED ? may_skip : may_run);
}

static void check_scope(const struct file *file, const struct object *scope)
{
	bool is_first_success = scope->params.rule == KJOB_SCOPE_FIRST_SUCCESS, decided = false;
	struct outcome_counts members = {};

	for (const struct job *job = file->jobs; job < file->jobs + file->nr_jobs; job++) {
		if (!job->member || job->plan->scope != scope ||
		    job->plan->plan.flags & KJOB_PLAN_UNJUDGED)
			continue;
		count_job(&members, job, scope->result);
		if (is_first_success)
			decided |= job->completion.outcome == KJOB_SUCCEEDED;
		else
			decided |= job->completion.outcome == KJOB_FAILED && !is_success(job) &&
				   !job->plan->is_race_input;
	}
	if (scope->result == -ECANCELED && scope->cancelled.first_time)
		return;
	require(members.has_result || scope->result == (is_first_success ? -ENOENT : 0),
		"scope %u has result %ld", scope->id, scope->result);
	require(!decided || is_first_success == (scope->result >= 0), "scope %u has result %ld",
		scope->id, scope->result);
}

/*
 * Dependents and scopes are checked after the round, since a client may collect a dependent
 * before another client has recorded the input's completion.
 */
void check_graph(const struct file *file)
{
	for (const struct job *job = file->jobs; job < file->jobs + file->nr_jobs; job++)
		if (job->member && get_plan(job)->nr_inputs &&
		    (job->completion.outcome == KJOB_SKIPPED ||
		     job->completion.worker != KJOB_WORKER_NONE))
			check_dependent(file, job);
	for (unsigned int i = 0; i < file->nr_objects; i++)
		if (file->objects[i].kind == SCOPE && file->objects[i].released.first_time)
			check_scope(file, &file->objects[i]);
}
