// SPDX-License-Identifier: MIT
/*
 * Runs a workload: submits its jobs in batches, collects their completions, and cancels the
 * remaining jobs on a termination signal.
 *
 * A submit can block indefinitely while it waits for a slot or runs a job inline, and a
 * timer signal would interrupt that job. Each submit queue therefore has its own thread,
 * which also collects after each batch, while the main thread reports results and progress.
 */
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#include "../device.h"
#include "../parse/workload.h"
#include "../util.h"
#include "engine.h"
#include "indirect_inputs.h"
#include "input_file.h"
#include "starvation.h"
#include "termination.h"

#define BATCH_SIZE 256
#define INVALID_FD INT32_MAX
#define TICK_NS (100 * NSEC_PER_MSEC)
/* After a cancel, kjobctl stops waiting if no job completes for this long. */
#define CANCEL_TIMEOUT_NS (5 * NSEC_PER_SEC)
/* How long ENOMEM is retried while the queue has no job in flight and no other job ends. */
#define ENOMEM_TIMEOUT_NS (5 * NSEC_PER_SEC)
/* Lets completions accumulate, so that a waiting submitter is not woken for each. */
#define COALESCE_US 1000
/* The default of 8 MiB for each thread could exceed RLIMIT_AS. */
#define SUBMITTER_STACK_SIZE (256 << 10)
/* Interrupts a submitter's system call. */
#define SIGNAL_WAKE SIGRTMIN

/* A position in a submit queue: job @index of the spec @spec_index. */
struct cursor {
	const struct workload *workload;
	uint32_t spec_index;
	uint32_t index;
};

static bool is_at_end(const struct cursor *cursor)
{
	return cursor->spec_index == NO_SPEC;
}

static const struct job_spec *get_cursor_spec(const struct cursor *cursor)
{
	return &cursor->workload->specs[cursor->spec_index];
}

/* Returns the id of the job at @cursor, and advances @cursor. */
static uint64_t take_next_job(struct cursor *cursor)
{
	uint64_t id = make_job_id(cursor->spec_index, cursor->index);

	if (++cursor->index == get_cursor_spec(cursor)->count) {
		cursor->spec_index = get_cursor_spec(cursor)->next_in_queue;
		cursor->index = 0;
	}
	return id;
}

/* Only the first spec may have a file argument. @first_args holds its open descriptor. */
static int submit_jobs(struct cursor cursor, const __u64 *first_args, unsigned int max_count)
{
	const struct job_spec *first = get_cursor_spec(&cursor);
	struct kjob_desc jobs[BATCH_SIZE];
	unsigned int count;

	for (count = 0; count < max_count && !is_at_end(&cursor); count++) {
		const struct job_spec *spec = get_cursor_spec(&cursor);
		const __u64 *args = spec == first ? first_args : spec->call.args;

		if (spec != first && spec->call.path)
			break;
		jobs[count] = (struct kjob_desc){
			.id = take_next_job(&cursor),
			.pool = spec->pool->id,
			.op = spec->call.op->info.id,
			.plan = spec->plan_id,
			.flags = cursor.workload->detach ? KJOB_JOB_DETACH : KJOB_JOB_TIMES,
			.priority = spec->priority,
			.args = { args[0], args[1], args[2], args[3] },
		};
	}
	return kjob_submit(get_device(), jobs, count);
}

/*
 * Submits up to @max_count (at most BATCH_SIZE) jobs from @cursor. Returns as kjob_submit().
 * An input file is open only during the submit, so RLIMIT_NOFILE does not limit a workload.
 */
static int submit_from_cursor(struct cursor cursor, unsigned int max_count)
{
	struct call call = get_cursor_spec(&cursor)->call;
	__u64 *file_args = &call.args[call.file_slot];
	off_t size = call.path ? open_input_file(call.path, file_args) : 0;
	int ret;

	/*
	 * The file has changed since check_file(). Submit an invalid descriptor, so that the
	 * device rejects the jobs and notifies their dependents.
	 */
	if (size < 0) {
		print_error("%s: %s", call.path, describe_file_error((int)size));
		*file_args = INVALID_FD;
	}
	ret = submit_jobs(cursor, call.args, max_count);
	if (call.path && size >= 0)
		close((int)*file_args);
	return ret;
}

/**
 * struct submitter - the thread of one submit queue
 * @engine: the owner; &engine.lock protects @in_flight, @is_waiting and @has_finished
 * @thread: the thread's id
 * @next: the next job to submit; private to the thread until pthread_join()
 * @max_in_flight: a copy of &submit_queue.max_in_flight
 * @in_flight: submitted minus collected; can be negative until a submit returns
 * @wakeup: signalled when a job of this queue is collected, and at each tick
 * @is_waiting: the thread is waiting on @wakeup
 * @has_finished: the thread has left its submit loop
 */
struct submitter {
	struct engine *engine;
	pthread_t thread;
	struct cursor next;
	int32_t max_in_flight;
	int32_t in_flight;
	pthread_cond_t wakeup;
	bool is_waiting;
	bool has_finished;
};

struct engine {
	const struct workload *workload;
	uint64_t deadline_ns;
	uint32_t batch_size;
	struct submitter *submitters;
	uint32_t submitter_count;
	int event_fd; /* wakes the main thread from poll() */
	atomic_bool has_failed; /* a write to stdout or a submit has failed */

	pthread_mutex_t lock; /* protects the members below while submitters run */
	struct report *report;
	uint32_t submitted_count;
	uint32_t ended_count;
	uint32_t active_count; /* submitters that have not finished */
	uint32_t waiting_count; /* submitters in wait_for_completion() */
	uint64_t next_tick_ns;
};

static void ignore_wake_signal(int signal)
{
}

static bool must_cancel(const struct engine *engine)
{
	return get_termination_signal() || engine->has_failed;
}

static bool must_stop_submitting(const struct engine *engine)
{
	return must_cancel(engine) || get_time_ns() >= engine->deadline_ns;
}

static void wake_submitter(struct submitter *submitter)
{
	if (!submitter->is_waiting)
		return;
	submitter->is_waiting = false;
	submitter->engine->waiting_count--;
	pthread_cond_signal(&submitter->wakeup);
}

static void handle_completion(struct engine *engine, const struct kjob_completion *completion)
{
	const struct job_spec *spec;
	struct submitter *submitter;

	if (completion->id == BARRIER_JOB_ID)
		return;
	spec = &engine->workload->specs[get_spec_index(completion->id)];
	submitter = &engine->submitters[spec->pool->queue_index];
	submitter->in_flight--;
	wake_submitter(submitter);
	engine->ended_count++;
	report_completion(engine->report, completion);
}

static void run_tick(struct engine *engine)
{
	if (!report_tick(engine->report))
		engine->has_failed = true;
	/* Memory may have become available. */
	for (uint32_t i = 0; i < engine->submitter_count; i++)
		wake_submitter(&engine->submitters[i]);
	engine->next_tick_ns = get_time_ns() + TICK_NS;
}

/* Reports every completion that is ready, after waiting at most a tick for @min of them. */
static void drain_completions(struct engine *engine, unsigned int min)
{
	struct kjob_completion completions[BATCH_SIZE];
	unsigned int count;

	do {
		count = collect_completions(completions, min, BATCH_SIZE, TICK_NS);
		for (unsigned int i = 0; i < count; i++)
			handle_completion(engine, &completions[i]);
		min = 0;

		if (get_time_ns() >= engine->next_tick_ns)
			run_tick(engine);
	} while (count == BATCH_SIZE && !must_cancel(engine));
}

/* The caller holds engine->lock. Returns after about TICK_NS at the latest. */
static void wait_for_completion(struct submitter *submitter)
{
	struct engine *engine = submitter->engine;

	submitter->is_waiting = true;
	if (!engine->waiting_count++)
		eventfd_write(engine->event_fd, 1);
	while (submitter->is_waiting)
		pthread_cond_wait(&submitter->wakeup, &engine->lock);
}

/*
 * The caller holds engine->lock, which is dropped during the submit. Returns false on
 * ENOMEM, in which case no job was consumed.
 */
static bool submit_batch(struct submitter *submitter)
{
	struct engine *engine = submitter->engine;
	uint32_t allowed_count = submitter->max_in_flight - submitter->in_flight, count;
	uint64_t last_id = 0;
	int ret;

	pthread_mutex_unlock(&engine->lock);
	ret = submit_from_cursor(submitter->next, MIN(allowed_count, engine->batch_size));
	for (int i = 0; i < ret; i++)
		last_id = take_next_job(&submitter->next);
	pthread_mutex_lock(&engine->lock);

	count = ret == -EINTR || ret == -ENOMEM ? 0 : check_result(ret, "submit");
	submitter->in_flight += (int32_t)count;
	engine->submitted_count += count;
	drain_completions(engine, 0);
	if (engine->batch_size == 1 && count)
		report_submitted(engine->report, last_id);
	return ret != -ENOMEM;
}

/*
 * Retries after ENOMEM, since collecting completions frees memory. All jobs of the other
 * queues may depend on this queue's, so the wait for them ends after ENOMEM_TIMEOUT_NS. The
 * caller holds engine->lock.
 */
static void submit_with_retries(struct submitter *submitter)
{
	struct engine *engine = submitter->engine;
	uint64_t timeout_at_ns = 0;

	while (!must_stop_submitting(engine)) {
		uint32_t ended_count = engine->ended_count;

		if (submit_batch(submitter))
			return;
		if (engine->ended_count == ended_count)
			wait_for_completion(submitter);

		if (!timeout_at_ns || submitter->in_flight || engine->ended_count != ended_count) {
			timeout_at_ns = get_time_ns() + ENOMEM_TIMEOUT_NS;
		} else if (get_time_ns() > timeout_at_ns && !must_cancel(engine)) {
			print_error("cannot submit: %s", strerror(ENOMEM));
			engine->has_failed = true;
		}
	}
}

static void *run_submitter(void *data)
{
	struct submitter *submitter = data;
	struct engine *engine = submitter->engine;

	pthread_mutex_lock(&engine->lock);
	while (!is_at_end(&submitter->next) && !must_stop_submitting(engine)) {
		if (submitter->in_flight == submitter->max_in_flight)
			wait_for_completion(submitter);
		else
			submit_with_retries(submitter);
	}
	submitter->has_finished = true;
	if (!--engine->active_count)
		eventfd_write(engine->event_fd, 1);
	pthread_mutex_unlock(&engine->lock);
	return NULL;
}

/* The caller holds engine->lock, so nothing is submitted unless every thread starts. */
static void start_submitters(struct engine *engine, struct submit_queues queues)
{
	pthread_attr_t attributes;

	/* glibc would reserve 64 MiB of address space for each thread that allocates. */
	mallopt(M_ARENA_MAX, 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SUBMITTER_STACK_SIZE);

	engine->submitters = xcalloc(queues.count, sizeof(*engine->submitters));
	engine->submitter_count = queues.count;
	engine->active_count = queues.count;
	for (uint32_t i = 0; i < queues.count; i++) {
		struct submitter *submitter = &engine->submitters[i];

		*submitter = (struct submitter){
			.engine = engine,
			.next = { engine->workload, queues.queues[i].first_spec, 0 },
			.max_in_flight = (int32_t)queues.queues[i].max_in_flight,
			.wakeup = PTHREAD_COND_INITIALIZER,
		};
		check_result(-pthread_create(&submitter->thread, &attributes, run_submitter,
					     submitter),
			     "start a thread");
	}
	pthread_attr_destroy(&attributes);
}

/*
 * Drops engine->lock and sleeps until a tick, a signal, a write to engine->event_fd or, if a
 * submitter is waiting, a completion.
 */
static void wait_for_event(struct engine *engine)
{
	struct pollfd fds[] = { { engine->event_fd, POLLIN, 0 }, { get_device(), POLLIN, 0 } };
	nfds_t fd_count = engine->waiting_count ? 2 : 1;
	eventfd_t value;

	pthread_mutex_unlock(&engine->lock);
	if (poll(fds, fd_count, TICK_NS / NSEC_PER_MSEC) > 0) {
		if (fds[0].revents)
			eventfd_read(engine->event_fd, &value);
		else
			usleep(COALESCE_US);
	}
	pthread_mutex_lock(&engine->lock);
}

static void interrupt_submitters(struct engine *engine)
{
	for (uint32_t i = 0; i < engine->submitter_count; i++) {
		struct submitter *submitter = &engine->submitters[i];

		if (submitter->is_waiting)
			wake_submitter(submitter);
		else if (!submitter->has_finished)
			pthread_kill(submitter->thread, SIGNAL_WAKE);
	}
}

/* The caller holds engine->lock, which this function releases. */
static void wait_for_submitters(struct engine *engine)
{
	while (engine->active_count) {
		/* Resend SIGNAL_WAKE each time, since it can arrive just before a submit. */
		if (must_stop_submitting(engine))
			interrupt_submitters(engine);
		wait_for_event(engine);
		drain_completions(engine, 0);
	}
	pthread_mutex_unlock(&engine->lock);
	for (uint32_t i = 0; i < engine->submitter_count; i++)
		pthread_join(engine->submitters[i].thread, NULL);
}

/* Barrier jobs may complete after all other jobs, so the minimum count excludes them. */
static void drain_remaining(struct engine *engine)
{
	drain_completions(engine, MIN(engine->submitted_count - engine->ended_count, BATCH_SIZE));
}

static void cancel_submitted(struct engine *engine)
{
	uint64_t last_end_ns;

	check_result(kjob_cancel_all(get_device()), "cancel the jobs");
	last_end_ns = get_time_ns();
	while (engine->ended_count < engine->submitted_count &&
	       get_time_ns() - last_end_ns < CANCEL_TIMEOUT_NS) {
		uint32_t ended_count = engine->ended_count;

		drain_remaining(engine);
		if (engine->ended_count != ended_count)
			last_end_ns = get_time_ns();
	}
}

/* Reports each unsubmitted job with the outcome that the device would have given it. */
static void report_unsubmitted_jobs(struct engine *engine)
{
	bool cancelled = must_cancel(engine);
	struct kjob_completion completion = {
		.outcome = cancelled ? KJOB_CANCELLED : KJOB_TIMED_OUT,
		.result = cancelled ? -ECANCELED : -ETIME,
		.worker = KJOB_WORKER_NONE,
	};

	for (uint32_t i = 0; i < engine->submitter_count; i++) {
		struct cursor *next = &engine->submitters[i].next;

		while (!is_at_end(next)) {
			completion.id = take_next_job(next);
			report_completion(engine->report, &completion);
		}
	}
}

static struct submit_queues prepare_queues(struct workload *workload,
					   const struct default_pool *default_pool)
{
	struct submit_queues queues;
	uint32_t barrier_count;

	/* The submitters enforce the actual limits. */
	check_result(kjob_set_limit(get_device(), KJOB_UNCOLLECTED_MAX),
		     "set the limit of uncollected jobs");
	barrier_count = prepare_workload(workload, default_pool);
	queues = create_submit_queues(workload, KJOB_UNCOLLECTED_MAX - barrier_count);
	check_starvation(workload, queues);
	return queues;
}

int run_workload(struct workload *workload, const struct default_pool *default_pool,
		 struct output_options output)
{
	const struct sigaction wake = { .sa_handler = ignore_wake_signal, .sa_flags = SA_RESTART };
	struct submit_queues queues = prepare_queues(workload, default_pool);
	struct engine engine = {
		.workload = workload,
		.deadline_ns = workload->deadline_ns ? get_time_ns() + workload->deadline_ns :
						       UINT64_MAX,
		.batch_size = output.verbose ? 1 : BATCH_SIZE,
		.event_fd = eventfd(0, EFD_CLOEXEC),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	bool is_timeline_complete;
	int status;

	if (engine.event_fd < 0)
		die(EXIT_FAILURE, "cannot create an eventfd: %m");
	sigaction(SIGNAL_WAKE, &wake, NULL);
	pthread_mutex_lock(&engine.lock);
	start_submitters(&engine, queues);
	free(queues.queues);
	/* Defer signals only afterwards: opening the timeline can block, as on a FIFO. */
	engine.report = report_start(workload, output);
	defer_termination_signals();

	wait_for_submitters(&engine);
	while (engine.ended_count < engine.submitted_count && !must_cancel(&engine))
		drain_remaining(&engine);
	if (must_cancel(&engine))
		cancel_submitted(&engine);
	report_unsubmitted_jobs(&engine);

	is_timeline_complete = report_stop(engine.report);
	restore_sigpipe();
	status = report_finish(engine.report);
	close(engine.event_fd);
	free(engine.submitters);
	workload_free(workload);
	return is_timeline_complete && !engine.has_failed ? status : EXIT_FAILURE;
}
