// SPDX-License-Identifier: GPL-2.0-only
/*
 * Instrumented jobs, and the steps that operate on them.
 */
#include <linux/sched.h>

#include "test_job.h"

static atomic_t start_sequence;

struct job_array {
	unsigned int count;
	struct test_job jobs[];
};

static int wait_for_latch(struct test_job *job)
{
	switch (job->block_mode) {
	case BLOCK_NONE:
		break;
	case BLOCK_INTERRUPTIBLE:
		return wait_for_completion_interruptible(&job->latch) ? -EINTR : 0;
	case BLOCK_UNINTERRUPTIBLE:
		wait_for_completion(&job->latch);
		break;
	case BLOCK_SPIN:
		while (!completion_done(&job->latch)) {
			if (kjob_should_stop(&job->job))
				return -EINTR;
			cond_resched();
		}
		break;
	}
	return 0;
}

long test_job_run(struct kjob *job)
{
	struct test_job *test_job = container_of(job, struct test_job, job);
	int err;

	test_job->order = atomic_inc_return(&start_sequence);
	test_job->cpu = raw_smp_processor_id();
	test_job->worker = kjob_worker_id(test_job->pool);
	test_job->task = current;
	atomic_inc_return_release(&test_job->start_count);

	err = wait_for_latch(test_job);
	if (err)
		return err;
	return test_job->step ? test_job->step(test_job->target) : test_job->value;
}

/* The done callback of test jobs and test tasks. */
void test_job_record_end(struct test_job *job, enum kjob_outcome outcome, long result)
{
	job->result = result;
	job->outcome = outcome;
	/* If @job->on_done resubmits the job, the next run's callback can race with this store. */
	if (job->on_done)
		WRITE_ONCE(job->done_result, job->on_done(job->target));
	atomic_inc_return_release(&job->end_count);
}

void test_job_done(struct kjob *job, long result)
{
	test_job_record_end(container_of(job, struct test_job, job), kjob_outcome(job), result);
}

/* @job must be zeroed. The caller initializes the kjob that will run it. */
void test_job_init(struct test_job *job, struct kjob_pool *pool, enum block_mode block_mode)
{
	init_completion(&job->latch);
	job->pool = pool;
	job->block_mode = block_mode;
	job->target = job;
}

void release_latches(struct test_job *jobs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		release_latch(&jobs[i]);
}

static void release_array_latches(void *data)
{
	struct job_array *array = data;

	release_latches(array->jobs, array->count);
}

struct test_job *create_jobs(struct kunit *test, struct kjob_pool *pool, enum block_mode block_mode,
			     unsigned int count)
{
	struct job_array *array = fixture_alloc(test, 1, struct_size(array, jobs, count));

	array->count = count;
	for (struct test_job *job = array->jobs; job < array->jobs + count; job++) {
		kjob_init(&job->job, test_job_run, test_job_done);
		test_job_init(job, pool, block_mode);
	}
	fixture_defer(test, TEARDOWN_RELEASE, release_array_latches, array);
	return array->jobs;
}

/* Uses kjob_try_submit(), so @pool must have @count free slots. */
struct test_job *submit_new_jobs(struct kunit *test, struct kjob_pool *pool,
				 enum block_mode block_mode, unsigned int count)
{
	struct test_job *jobs = create_jobs(test, pool, block_mode, count);

	for (unsigned int i = 0; i < count; i++)
		KUNIT_ASSERT_EQ_MSG(test, step_try_submit(&jobs[i]), 0, "job %u of %u", i, count);
	return jobs;
}

struct test_job *start_new_jobs(struct kunit *test, struct kjob_pool *pool,
				enum block_mode block_mode, unsigned int count)
{
	struct test_job *jobs = submit_new_jobs(test, pool, block_mode, count);

	for (unsigned int i = 0; i < count; i++)
		KUNIT_ASSERT_TRUE_MSG(test, wait_until(get_start_count(&jobs[i])), "job %u of %u",
				      i, count);
	return jobs;
}

/* Creates, but does not submit, a job that calls @step on @target (on itself if NULL). */
struct test_job *create_step_job(struct kunit *test, struct kjob_pool *pool, step_fn step,
				 struct test_job *target)
{
	struct test_job *job = create_job(test, pool);

	job->step = step;
	job->target = target ?: job;
	return job;
}

struct kjob **create_kjob_array(struct kunit *test, struct test_job *jobs, unsigned int count)
{
	struct kjob **kjobs = fixture_alloc(test, count, sizeof(struct kjob *));

	for (unsigned int i = 0; i < count; i++)
		kjobs[i] = &jobs[i].job;
	return kjobs;
}

/* Waits for @job to end. Logs an error and returns false unless its records match. */
bool test_job_check_end(struct test_job *job, enum kjob_outcome outcome, long result,
			int start_count)
{
	struct kunit *test = kunit_get_current_test();

	if (wait_until(get_end_count(job)) && get_end_count(job) == 1 && job->outcome == outcome &&
	    job->result == result &&
	    (start_count == ANY_START_COUNT || get_start_count(job) == start_count))
		return true;
	kunit_err(test, "actual: start_count %d, end_count %d, outcome %d, result %ld\n",
		  get_start_count(job), get_end_count(job), job->outcome, job->result);
	return false;
}

bool check_job_end(struct test_job *job, enum kjob_outcome outcome, long result)
{
	int start_count = outcome == KJOB_SUCCEEDED || outcome == KJOB_FAILED ||
			  outcome == KJOB_INTERRUPTED;

	return test_job_check_end(job, outcome, result, start_count);
}

/* Releases the latches, and asserts that each job succeeds exactly once. */
void finish_jobs(struct kunit *test, struct test_job *jobs, unsigned int count)
{
	release_latches(jobs, count);
	for (unsigned int i = 0; i < count; i++)
		KUNIT_ASSERT_TRUE_MSG(test, check_job_end(&jobs[i], KJOB_SUCCEEDED, 0),
				      "job %u of %u", i, count);
}

/* Counts the free slots of @pool by filling them with jobs, which it cancels before returning. */
unsigned int count_free_slots(struct kunit *test, struct kjob_pool *pool)
{
	const unsigned int max_count = 128;
	struct test_job *jobs = create_jobs(test, pool, BLOCK_INTERRUPTIBLE, max_count);
	unsigned int count = 0;

	while (count < max_count && !step_try_submit(&jobs[count]))
		count++;
	for (unsigned int i = count; i--;)
		kjob_cancel_sync(&jobs[i].job);
	return count;
}

long step_submit(struct test_job *job)
{
	return kjob_submit(job->pool, &job->job);
}

long step_try_submit(struct test_job *job)
{
	return kjob_try_submit(job->pool, &job->job);
}

long step_submit_interruptible(struct test_job *test_job)
{
	struct kjob *job = &test_job->job;

	return kjob_submit_batch_interruptible(test_job->pool, &job, 1);
}

long step_wait(struct test_job *job)
{
	return kjob_wait(&job->job);
}

long step_submit_and_wait(struct test_job *job)
{
	return step_submit(job) ?: step_wait(job);
}

long step_cancel(struct test_job *job)
{
	return kjob_cancel(&job->job);
}

long step_cancel_sync(struct test_job *job)
{
	return kjob_cancel_sync(&job->job);
}

long step_should_stop(struct test_job *job)
{
	return kjob_should_stop(&job->job);
}

long step_flush(struct test_job *job)
{
	return kjob_pool_flush(job->pool);
}

long step_shutdown(struct test_job *job)
{
	kjob_pool_shutdown(job->pool);
	return 0;
}

long step_await(struct test_job *job)
{
	return kjob_pool_await(job->pool, TEST_TIMEOUT);
}
