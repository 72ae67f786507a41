// SPDX-License-Identifier: MIT
/*
 * Events are written as the jobs end, so memory use is independent of the job count. Names
 * are escaped by json-c; everything else is a number or a constant string.
 */
#include <errno.h>
#include <inttypes.h>
#include <json.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "../util.h"
#include "results.h"
#include "timeline.h"

/* A pool's tracks: the submitter's, and then one for each worker. */
enum {
	CALLER_TRACK,
	FIRST_WORKER_TRACK,
	NR_TRACKS = FIRST_WORKER_TRACK + KJOB_WORKERS_MAX
};

struct track_set {
	unsigned char bits[howmany(NR_TRACKS, NBBY)];
};

/**
 * struct timeline - a trace that is being written
 * @workload: the running workload
 * @path: the output path, for error messages
 * @file: the output stream
 * @error: the errno of the first failed write, or zero
 * @origin_ns: the trace's time zero
 * @event_count: the number of events written
 * @last_spec: the spec of the latest job event, or NULL
 * @last_name: the name of @last_spec as a JSON string
 * @named_tracks: for each pool, the tracks whose name has been written
 */
struct timeline {
	const struct workload *workload;
	const char *path;
	FILE *file;
	int error;
	uint64_t origin_ns;
	uint64_t event_count;
	const struct job_spec *last_spec;
	char *last_name;
	struct track_set *named_tracks;
};

/* The ids of an event's track. Both are nonzero, since viewers treat zero as the idle task. */
struct track {
	unsigned int pid;
	unsigned int tid;
};

static char *quote_json_string(const char *text)
{
	struct json_object *string = check_allocation(json_object_new_string(text));
	char *quoted = xasprintf("%s", json_object_to_json_string(string));

	json_object_put(string);
	return quoted;
}

static __printf(2, 3) void emit_text(struct timeline *timeline, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (vfprintf(timeline->file, format, args) < 0 && !timeline->error)
		timeline->error = errno;
	va_end(args);
}

/* The trace format's unit is microseconds. */
static void emit_time(struct timeline *timeline, const char *key, uint64_t ns)
{
	emit_text(timeline, ",\"%s\":%llu.%03llu", key, ns / NSEC_PER_USEC, ns % NSEC_PER_USEC);
}

/* @name is a JSON string. The caller appends the fields of @phase and the closing brace. */
static void begin_event(struct timeline *timeline, struct track track, char phase, const char *name)
{
	emit_text(timeline, "%s\n{\"ph\":\"%c\",\"name\":%s,\"pid\":%u,\"tid\":%u",
		  timeline->event_count++ ? "," : "", phase, name, track.pid, track.tid);
}

static struct track get_pool_track(const struct job_pool *pool, unsigned int index)
{
	return (struct track){ pool->index + 1, (pool->index + 1) * NR_TRACKS + index };
}

static void emit_pool_name(struct timeline *timeline, const struct job_pool *pool)
{
	char *name = quote_json_string(*pool->name ? pool->name : "private pool");

	begin_event(timeline, get_pool_track(pool, CALLER_TRACK), 'M', "\"process_name\"");
	emit_text(timeline, ",\"args\":{\"name\":%s}}", name);
	free(name);
}

static struct track get_worker_track(struct timeline *timeline, const struct job_pool *pool,
				     int worker)
{
	unsigned int index = worker < 0 ? CALLER_TRACK : FIRST_WORKER_TRACK + worker;
	unsigned char *named_tracks = timeline->named_tracks[pool->index].bits;
	struct track track = get_pool_track(pool, index);

	if (isset(named_tracks, index))
		return track;
	setbit(named_tracks, index);
	begin_event(timeline, track, 'M', "\"thread_name\"");
	if (worker < 0)
		emit_text(timeline, ",\"args\":{\"name\":\"caller\"}}");
	else
		emit_text(timeline, ",\"args\":{\"name\":\"worker %d\"}}", worker);
	return track;
}

struct timeline *timeline_open(const char *path, const struct workload *workload)
{
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));

	*timeline = (struct timeline){
		.workload = workload,
		.path = path,
		.named_tracks = xcalloc(workload->nr_pools, sizeof(*timeline->named_tracks)),
	};
	timeline->file = fopen(path, "we");
	if (!timeline->file)
		die(EXIT_USAGE, "--timeline: %s: %m", path);

	emit_text(timeline, "{\"traceEvents\":[");
	for (const struct job_pool *pool = workload->pools; pool; pool = pool->next) {
		if (pool->id)
			emit_pool_name(timeline, pool);
	}
	timeline->origin_ns = get_time_ns();
	return timeline;
}

static void begin_job_event(struct timeline *timeline, struct track track, char phase,
			    const struct kjob_completion *completion, uint64_t ns)
{
	const struct job_spec *spec = &timeline->workload->specs[get_spec_index(completion->id)];

	if (spec != timeline->last_spec) {
		free(timeline->last_name);
		timeline->last_name = quote_json_string(spec->name ?: spec->call.op->info.name);
		timeline->last_spec = spec;
	}
	begin_event(timeline, track, phase, timeline->last_name);
	emit_time(timeline, "ts", ns - timeline->origin_ns);
}

static void finish_job_event(struct timeline *timeline, const struct kjob_completion *completion)
{
	emit_text(timeline,
		  ",\"args\":{\"index\":%u,\"outcome\":\"%s\",\"result\":%lld,\"attempts\":%u",
		  get_job_index(completion->id) + 1, get_outcome_name(completion->outcome),
		  completion->result, completion->attempts);
	if (job_has_run(completion)) {
		emit_text(timeline, ",\"cpu\":%u", completion->cpu);
		emit_time(timeline, "waited_us", completion->start_ns - completion->submit_ns);
	}
	emit_text(timeline, "}}");
}

/* Whether the job occupied one worker continuously from its start to its end. */
static bool ran_without_suspending(const struct job_spec *spec,
				   const struct kjob_completion *completion)
{
	if (spec->schedule->period_ns || (spec->call.op->info.flags & KJOB_OP_SUSPENDS))
		return false;
	return !spec->schedule->retries ||
	       (completion->attempts == 1 && completion->outcome == KJOB_SUCCEEDED);
}

/* Slices on one track cannot overlap, so use async events, which get separate tracks. */
static void add_async_span(struct timeline *timeline, struct track track,
			   const struct kjob_completion *completion)
{
	begin_job_event(timeline, track, 'b', completion, completion->start_ns);
	emit_text(timeline, ",\"cat\":\"job\",\"id\":\"%#llx\"", completion->id + 1);
	finish_job_event(timeline, completion);
	begin_job_event(timeline, track, 'e', completion, completion->end_ns);
	emit_text(timeline, ",\"cat\":\"job\",\"id\":\"%#llx\"}", completion->id + 1);
}

void timeline_add(struct timeline *timeline, const struct kjob_completion *completion)
{
	const struct job_spec *spec = &timeline->workload->specs[get_spec_index(completion->id)];
	struct track track;

	if (!job_has_run(completion)) {
		/* A job that was never submitted has no timestamps. */
		begin_job_event(timeline, get_pool_track(spec->pool, CALLER_TRACK), 'i', completion,
				completion->end_ns ?: get_time_ns());
		emit_text(timeline, ",\"s\":\"p\"");
		finish_job_event(timeline, completion);
		return;
	}

	track = get_worker_track(timeline, spec->pool, completion->worker);
	if (ran_without_suspending(spec, completion)) {
		begin_job_event(timeline, track, 'X', completion, completion->start_ns);
		emit_time(timeline, "dur", completion->end_ns - completion->start_ns);
		finish_job_event(timeline, completion);
	} else {
		add_async_span(timeline, track, completion);
	}
}

bool timeline_close(struct timeline *timeline)
{
	int error;

	emit_text(timeline, "\n]}\n");
	error = fclose(timeline->file) ? errno : timeline->error;
	if (error)
		print_error("--timeline: %s: %s", timeline->path, strerror(error));

	free(timeline->last_name);
	free(timeline->named_tracks);
	free(timeline);
	return !error;
}
