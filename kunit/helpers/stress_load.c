// SPDX-License-Identifier: GPL-2.0-only
/*
 * The stress load's jobs, the threads and timers that submit them, and the expected counters.
 */
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/sched/signal.h>

#include "stress_load.h"

#define THREAD_COUNT 4
#define SOURCE_COUNT (2 * THREAD_COUNT) /* each thread has a timer on its CPU */
#define JOBS_PER_SOURCE 32
#define BATCH_SIZE 4

/*
 * @input, @output and @run_count use plain accesses. Only the pool orders them between the
 * submitter, the function and the callback.
 */
struct load_job {
	struct kjob job;
	struct stress_load *load;
	atomic_t in_use;
	u32 input;
	u32 output;
	int run_count;
};

struct source {
	struct stress_load *load;
	struct rnd_state random;
	unsigned int cpu;
	struct task_struct *thread;
	struct hrtimer timer;
	struct load_job jobs[JOBS_PER_SOURCE];
};

struct stress_load {
	struct kjob_pool *pool;
	unsigned int interval_us;
	bool stopping;
	const char *failed_check;
	atomic_t accepted;
	atomic_t accepted_in_interrupts;
	atomic_t ended;
	atomic_t outcomes[KJOB_SKIPPED + 1];
	atomic_t cancelled;
	atomic_t syncs_started, syncs_ended; /* calls of kjob_cancel_sync() */
	atomic_t slots_used, peak_slots_used;
	atomic_t running, peak_running;
	struct source sources[SOURCE_COUNT];
};

/* Only the test's thread may assert. Other contexts record a failure for stress_load_finish(). */
#define CHECK(load, condition)                                        \
	do {                                                          \
		if (!(condition))                                     \
			WRITE_ONCE((load)->failed_check, #condition); \
	} while (0)

static long run_job(struct kjob *job)
{
	struct load_job *item = container_of(job, struct load_job, job);
	struct stress_load *load = item->load;
	bool on_worker = kjob_worker_id(load->pool) >= 0;
	long result = item->input % 16 == 0 ? -EIO : 0;

	update_peak(&load->peak_running, atomic_add_return(on_worker, &load->running));
	CHECK(load, !on_worker || !signal_pending(current) || kjob_should_stop(job));
	item->run_count++;
	item->output = item->input;
	if (item->input % 16 == 1)
		usleep_range_state(200, 400, TASK_IDLE);
	if (kjob_should_stop(job))
		result = -EINTR;
	atomic_sub(on_worker, &load->running);
	atomic_dec(&load->slots_used);
	return result;
}

static void end_job(struct kjob *job, long result)
{
	struct load_job *item = container_of(job, struct load_job, job);
	enum kjob_outcome outcome = kjob_outcome(job);
	bool ran = result == 0 || result == -EIO || result == -EINTR;
	struct stress_load *load = item->load;

	CHECK(load, item->run_count == ran);
	CHECK(load, !ran || item->output == item->input);
	CHECK(load, (result == 0) == (outcome == KJOB_SUCCEEDED));
	CHECK(load, (result == -ENOBUFS) == (outcome == KJOB_DISCARDED));
	CHECK(load, (result == -ECANCELED) == (outcome == KJOB_CANCELLED));
	CHECK(load, (result == -ESHUTDOWN) == (outcome == KJOB_DROPPED));
	atomic_sub(!ran, &load->slots_used);
	atomic_inc(&load->outcomes[outcome]);
	atomic_inc(&load->ended);
	CHECK(load, atomic_xchg(&item->in_use, false));
}

static u32 get_random_below(struct source *source, u32 limit)
{
	return prandom_u32_state(&source->random) % limit;
}

static unsigned int take_idle_jobs(struct source *source, struct kjob **jobs,
				   unsigned int max_count)
{
	unsigned int count = 0;

	for (int i = 0; i < JOBS_PER_SOURCE && count < max_count; i++) {
		struct load_job *item = &source->jobs[i];

		if (atomic_read_acquire(&item->in_use))
			continue;
		atomic_set(&item->in_use, true);
		item->input = prandom_u32_state(&source->random);
		item->run_count = 0;
		CHECK(source->load,
		      !kjob_set_priority(&item->job, get_random_below(source, 16) ?
							     KJOB_PRIO_NORMAL :
							     get_random_below(source, 3)));
		jobs[count++] = &item->job;
	}
	return count;
}

static int submit_reserved(struct kjob_pool *pool, struct kjob *job)
{
	struct kjob_reservation reservation;
	int err = kjob_reserve(pool, &reservation, 2);

	if (err)
		return err;
	err = kjob_submit_reserved(&reservation, job);
	kjob_unreserve(&reservation);
	return err == -EAGAIN ? -EPROTO : err;
}

/* Returns as kjob_submit_batch() does. */
static int submit_by_random_method(struct source *source, struct kjob **jobs, unsigned int count)
{
	struct kjob_pool *pool = source->load->pool;

	if (count > 1)
		return kjob_submit_batch(pool, jobs, count);
	if (!get_random_below(source, 8))
		return submit_reserved(pool, *jobs) ?: 1;
	return (source->thread ? kjob_submit(pool, *jobs) : kjob_try_submit(pool, *jobs)) ?: 1;
}

static void submit_idle_jobs(struct source *source)
{
	struct stress_load *load = source->load;
	int syncs = atomic_read_acquire(&load->syncs_ended);
	struct kjob *jobs[BATCH_SIZE];
	int count, accepted;

	count = take_idle_jobs(source, jobs,
			       source->thread && !get_random_below(source, 4) ? BATCH_SIZE : 1);
	if (!count)
		return;
	accepted = submit_by_random_method(source, jobs, count);
	/* A submit of an idle job returns -EBUSY only during kjob_cancel_sync() of that job. */
	if (accepted == -EBUSY)
		CHECK(load, atomic_fetch_add(0, &load->syncs_started) != syncs);
	else
		CHECK(load, accepted > 0 || accepted == -EAGAIN || accepted == -ESHUTDOWN);
	accepted = max(accepted, 0);
	update_peak(&load->peak_slots_used, atomic_add_return(accepted, &load->slots_used));
	atomic_add(accepted, &load->accepted);
	if (in_hardirq())
		atomic_add(accepted, &load->accepted_in_interrupts);

	for (int i = accepted; i < count; i++) {
		struct load_job *refused = container_of(jobs[i], struct load_job, job);

		CHECK(load, !refused->run_count && atomic_xchg(&refused->in_use, false));
	}
}

/*
 * Cancels a job of any source, in any state. The first jobs of a source are submitted most
 * often.
 */
static void cancel_random_job(struct source *source)
{
	struct stress_load *load = source->load;
	struct kjob *job = &load->sources[get_random_below(source, SOURCE_COUNT)]
				    .jobs[get_random_below(source, 4)]
				    .job;

	if (!source->thread || get_random_below(source, 8)) {
		atomic_add(kjob_cancel(job), &load->cancelled);
		return;
	}
	atomic_inc_return(&load->syncs_started);
	atomic_add(kjob_cancel_sync(job), &load->cancelled);
	atomic_inc_return(&load->syncs_ended);
}

static void run_burst(struct source *source, int submit_count)
{
	while (submit_count--) {
		submit_idle_jobs(source);
		if (!get_random_below(source, 4))
			cancel_random_job(source);
	}
}

static enum hrtimer_restart run_timer_burst(struct hrtimer *timer)
{
	run_burst(container_of(timer, struct source, timer), 2);
	return HRTIMER_NORESTART;
}

static int run_source_thread(void *data)
{
	struct source *source = data;
	struct stress_load *load = source->load;

	while (!kthread_should_stop()) {
		/* This fails while the CPU is offline. The thread then runs on any CPU. */
		set_cpus_allowed_ptr(current, cpumask_of(source->cpu));
		if (!READ_ONCE(load->stopping)) {
			/* The timer should interrupt this thread's own submits and cancels. */
			if (!hrtimer_active(&source[THREAD_COUNT].timer))
				hrtimer_start(&source[THREAD_COUNT].timer,
					      get_random_below(source, 1000) * NSEC_PER_USEC,
					      HRTIMER_MODE_REL_PINNED_HARD);
			run_burst(source, 16);
		}
		usleep_range(load->interval_us, 2 * load->interval_us);
	}
	return 0;
}

static void stop_sources(void *data)
{
	struct stress_load *load = data;

	WRITE_ONCE(load->stopping, true);
	for (struct source *source = load->sources; source < load->sources + SOURCE_COUNT;
	     source++) {
		if (source->thread)
			kthread_stop(source->thread);
		source->thread = NULL;
		hrtimer_cancel(&source->timer);
	}
}

static void init_source(struct source *source, struct stress_load *load, u32 seed)
{
	source->load = load;
	source->cpu = cpumask_local_spread(source - load->sources, NUMA_NO_NODE);
	prandom_seed_state(&source->random, seed);
	hrtimer_setup(&source->timer, run_timer_burst, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_PINNED_HARD);
	for (int i = 0; i < JOBS_PER_SOURCE; i++) {
		kjob_init(&source->jobs[i].job, run_job, end_job);
		source->jobs[i].load = load;
	}
}

/* Each thread sleeps for one to two times @interval_us between bursts. */
struct stress_load *stress_load_start(struct kunit *test, struct kjob_pool *pool,
				      unsigned int interval_us)
{
	struct stress_load *load = NEW(test, struct stress_load);
	struct rnd_state random;

	fixture_seed_random(test, &random);
	load->pool = pool;
	load->interval_us = interval_us;
	for (int i = 0; i < SOURCE_COUNT; i++)
		init_source(&load->sources[i], load, prandom_u32_state(&random));
	fixture_defer(test, TEARDOWN_JOIN, stop_sources, load);
	for (int i = 0; i < THREAD_COUNT; i++) {
		struct task_struct *thread =
			kthread_create(run_source_thread, &load->sources[i], "kunit_load/%d", i);

		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, thread);
		load->sources[i].thread = thread;
		wake_up_process(thread);
	}
	return load;
}

/* Waits until @job_count more jobs have succeeded, and an interrupt has submitted a job. */
void stress_load_wait_for_jobs(struct kunit *test, struct stress_load *load, unsigned int job_count)
{
	atomic_t *succeeded = &load->outcomes[KJOB_SUCCEEDED];
	int target_count = atomic_read(succeeded) + job_count;

	AWAIT(test, atomic_read(succeeded) >= target_count);
	AWAIT(test, atomic_read(&load->accepted_in_interrupts));
}

static void check_counters(struct kunit *test, struct stress_load *load)
{
	struct kjob_pool_stats stats;
	atomic_t *outcomes = load->outcomes;

	kjob_pool_get_stats(load->pool, &stats);
	KUNIT_EXPECT_EQ(test, stats.accepted, atomic_read(&load->accepted));
	KUNIT_EXPECT_EQ(test, stats.succeeded, atomic_read(&outcomes[KJOB_SUCCEEDED]));
	KUNIT_EXPECT_EQ(test, stats.failed, atomic_read(&outcomes[KJOB_FAILED]));
	KUNIT_EXPECT_EQ(test, stats.interrupted, atomic_read(&outcomes[KJOB_INTERRUPTED]));
	KUNIT_EXPECT_EQ(test, stats.discarded, atomic_read(&outcomes[KJOB_DISCARDED]));
	KUNIT_EXPECT_EQ(test, stats.dropped, atomic_read(&outcomes[KJOB_DROPPED]));
	KUNIT_EXPECT_EQ(test, stats.cancelled, atomic_read(&outcomes[KJOB_CANCELLED]));
	KUNIT_EXPECT_EQ(test, stats.cancelled, atomic_read(&load->cancelled));
	KUNIT_EXPECT_EQ(test, stats.unobserved + stats.leaks + stats.reserved, 0);
}

/* Stops the load, and checks that each accepted job ends once without any further submit. */
void stress_load_finish(struct kunit *test, struct stress_load *load)
{
	stop_sources(load);
	AWAIT(test, atomic_read(&load->ended) == atomic_read(&load->accepted));
	kjob_pool_flush(load->pool);
	KUNIT_EXPECT_STREQ(test, load->failed_check ?: "", "");
	check_counters(test, load);
}

void stress_load_expect_bounds(struct kunit *test, struct stress_load *load,
			       unsigned int slot_count, unsigned int worker_count)
{
	/* Each source may have released a job's slot and not yet called its callback. */
	KUNIT_EXPECT_LE(test, atomic_read(&load->peak_slots_used), slot_count + SOURCE_COUNT);
	KUNIT_EXPECT_LE(test, atomic_read(&load->peak_running), worker_count);
	KUNIT_EXPECT_LE(test, STAT(load->pool, peak_workers), worker_count);
}
