// SPDX-License-Identifier: MIT
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>

#include "../parse/jobfile.h"
#include "../util.h"
#include "job_json.h"
#include "job_log.h"
#include "report.h"
#include "results.h"
#include "stats.h"
#include "summary.h"
#include "timeline.h"

static int get_display_width(const char *name)
{
	wchar_t characters[MAX_NAME_LENGTH + 1];
	int length = 0;

	/* Fast path for ASCII names; check_name() has excluded control characters. */
	while (name[length] && isascii(name[length]))
		length++;
	if (!name[length])
		return length;
	return wcswidth(characters, mbstowcs(characters, name, ARRAY_SIZE(characters)));
}

/* The NOTES column, a comma-separated list. */
struct notes {
	FILE *stream;
	const char *separator;
};

static __printf(2, 3) void add_note(struct notes *notes, const char *format, ...)
{
	va_list args;

	fputs(notes->separator, notes->stream);
	va_start(args, format);
	vfprintf(notes->stream, format, args);
	va_end(args);
	notes->separator = ", ";
}

static void print_notes(const struct job_spec *spec, const struct line_results *results,
			FILE *stream)
{
	static const char *const ignore_notes[] = {
		[IGNORE_OPTIONAL] = "optional",
		[IGNORE_UNUSED] = "unused",
		[IGNORE_HANDLED] = "handled",
		[IGNORE_SUPERSEDED] = "lost the race",
	};
	const struct kjob_completion representative = results_get_representative(results);
	const struct result_details details = results_get_details(results);
	struct notes notes = { stream, "  " };

	for (enum kjob_outcome outcome = 0; outcome < NR_OUTCOMES; outcome++) {
		uint32_t job_count = details.outcome_counts[outcome];

		if (job_count && job_count < spec->count)
			add_note(&notes, "%u %s", job_count, get_outcome_name(outcome));
	}
	if (spec->schedule->period_ns)
		add_note(&notes, "%" PRIu64 " runs, %" PRIu64 " failed, %" PRIu64 " missed",
			 details.runs, details.failed_runs, details.missed);
	if (representative.outcome == KJOB_FAILED || representative.outcome == KJOB_REJECTED)
		add_note(&notes, "%s", get_failure_cause(&representative));
	if (results->ignore_reason)
		add_note(&notes, "%s", ignore_notes[results->ignore_reason]);
	if (representative.output_size)
		add_note(&notes, "%s", format_output(spec->call.op, &representative).text);
}

/* An upper bound on the columns from OUTCOME to TOOK, in bytes. */
#define FIXED_COLUMNS_SIZE 160
/* A name's padding is at most as long as the widest name. */
#define ROW_SIZE (2 * MAX_NAME_LENGTH + FIXED_COLUMNS_SIZE)

/* Appends a column separator and @text, aligned right in @width columns, to a row of spaces. */
static char *append_cell(char *output, const char *text, size_t length, size_t width)
{
	output += 2 + width - MIN(length, width);
	while (length--)
		*output++ = *text++;
	return output;
}

static char *append_number_cell(char *output, uint64_t magnitude, bool is_negative, size_t width)
{
	char text[24], *end = text + sizeof(text), *start = end;

	do {
		start--;
		*start = (char)('0' + magnitude % 10);
	} while ((magnitude /= 10));
	if (is_negative)
		*(--start) = '-';
	return append_cell(output, start, end - start, width);
}

static char *append_duration_cell(char *output, const struct line_results *results, uint64_t ns)
{
	struct short_text duration = results->start_ns ? format_duration(ns) :
							 (struct short_text){ "-" };

	return append_cell(output, duration.text, strlen(duration.text), 7);
}

static bool has_notes(const struct job_spec *spec, const struct line_results *results)
{
	return results->details || results->ignore_reason || results->has_error ||
	       results->ended < spec->count || spec->schedule->period_ns;
}

/* Avoids printf(), which would cost as much as running the line's job. */
static void print_row(const struct job_spec *spec, const struct line_results *results,
		      int name_width, FILE *stream)
{
	const char *outcome = results->ended ? get_outcome_name(results->outcome) : "running";
	size_t name_length = strlen(spec->name);
	size_t outcome_offset = name_length + name_width - get_display_width(spec->name) + 2;
	char row[ROW_SIZE], *end = row + outcome_offset + 11;
	bool is_negative = results->result < 0;

	memset(row, ' ', outcome_offset + FIXED_COLUMNS_SIZE - 2);
	memcpy(row, spec->name, name_length);
	*stpcpy(row + outcome_offset, outcome) = ' ';
	end = append_number_cell(end, spec->count, false, 7);
	end = append_number_cell(end, results->attempts, false, 8);
	end = append_number_cell(
		end, is_negative ? -(uint64_t)results->result : (uint64_t)results->result,
		is_negative, 8);
	end = append_duration_cell(end, results, results->start_ns - results->submit_ns);
	end = append_duration_cell(end, results, results->end_ns - results->start_ns);
	fwrite_unlocked(row, 1, end - row, stream);
	if (has_notes(spec, results))
		print_notes(spec, results, stream);
	putc_unlocked('\n', stream);
}

/*
 * Prints a row for each line of a job file; call evaluate_results() first. A file may have
 * millions of lines, so the rows are streamed without a struct table.
 */
static void print_rows(const struct workload *workload, const struct line_results *all_results,
		       FILE *stream)
{
	int width = strlen("JOB");

	for (uint32_t i = 0; i < workload->nr_specs; i++) {
		int name_width = get_display_width(workload->specs[i].name);

		width = MAX(width, name_width);
	}

	fprintf(stream, "%-*s  %-11s  %7s  %8s  %8s  %7s  %7s  NOTES\n", width, "JOB", "OUTCOME",
		"COUNT", "ATTEMPTS", "RESULT", "WAITED", "TOOK");
	for (uint32_t i = 0; i < workload->nr_specs; i++)
		print_row(&workload->specs[i], &all_results[i], width, stream);
	fputc('\n', stream);
}

#define PROGRESS_DELAY_NS (500 * NSEC_PER_MSEC)

/**
 * struct report - the state of the output
 * @workload: the running workload
 * @options: the output options
 * @text: the stream for all output except JSON
 * @summary: the statistics of the whole run
 * @all_results: the results of each spec
 * @job_log: for --verbose, or NULL
 * @timeline: for --timeline, or NULL
 * @write_errno: the errno of the first failed flush of stdout, or zero
 * @has_terminal: stderr is a terminal, so progress can be shown
 * @shows_progress: the progress line is on the terminal now
 */
struct report {
	const struct workload *workload;
	struct output_options options;
	FILE *text;
	struct summary summary;
	struct line_results *all_results;
	struct job_log *job_log;
	struct timeline *timeline;
	int write_errno;
	bool has_terminal;
	bool shows_progress;
};

static void set_json(void *target, struct value value)
{
	struct output_options *options = target;

	options->json = true;
}

static void set_verbose(void *target, struct value value)
{
	struct output_options *options = target;

	options->verbose = true;
}

static void set_timeline(void *target, struct value value)
{
	struct output_options *options = target;

	free(options->timeline_path);
	options->timeline_path = xasprintf("%s", value.text);
}

struct option_group get_output_option_group(struct output_options *options)
{
	static const struct option_def definitions[] = {
		{ "--json", NULL, "print one JSON object per job; other output goes to stderr",
		  set_json },
		{ "--verbose", NULL, "submit jobs singly and show the pool's state", set_verbose },
		{ "--timeline", "FILE", "write a trace of the run, for Perfetto", set_timeline },
		{}
	};

	return (struct option_group){ "Output options:", definitions, options };
}

struct report *report_start(const struct workload *workload, struct output_options options)
{
	struct report *report = xcalloc(1, sizeof(*report));

	report->workload = workload;
	report->options = options;
	report->text = options.json ? stderr : stdout;
	report->has_terminal = isatty(STDERR_FILENO);
	report->all_results = xcalloc(workload->nr_specs, sizeof(*report->all_results));
	if (options.verbose)
		report->job_log = job_log_create(workload);
	if (options.timeline_path)
		report->timeline = timeline_open(options.timeline_path, workload);
	summary_start(&report->summary, workload);
	return report;
}

static void hide_progress(struct report *report)
{
	if (!report->shows_progress)
		return;
	fputs("\r\033[K", stderr);
	fflush(stderr);
	report->shows_progress = false;
}

bool report_tick(struct report *report)
{
	uint64_t elapsed_ns = get_time_ns() - report->summary.start_ns;
	uint32_t ended = report->summary.ended, total = report->workload->nr_jobs;

	summary_sample_pools(&report->summary);
	if (fflush(stdout) && !report->write_errno)
		report->write_errno = errno;
	if (ferror(stdout))
		return false;
	if (!report->has_terminal || elapsed_ns < PROGRESS_DELAY_NS)
		return true;
	fprintf(stderr, "\r%u of %u jobs (%llu%%), %s\033[K", ended, total, 100ULL * ended / total,
		format_duration(elapsed_ns).text);
	fflush(stderr);
	report->shows_progress = true;
	return true;
}

static const struct job_spec *get_job_spec(const struct report *report, uint64_t id)
{
	return &report->workload->specs[get_spec_index(id)];
}

/* Starts a line of --verbose: "job 3: ", "job user: " or "job orders[3]: ". */
static void print_label(const struct report *report, uint64_t id)
{
	const struct job_spec *spec = get_job_spec(report, id);

	if (!spec->name)
		fprintf(report->text, "job %u: ", get_job_index(id) + 1);
	else if (spec->count == 1)
		fprintf(report->text, "job %s: ", spec->name);
	else
		fprintf(report->text, "job %s[%u]: ", spec->name, get_job_index(id) + 1);
}

void report_submitted(struct report *report, uint64_t id)
{
	const struct job_spec *spec = get_job_spec(report, id);
	struct job_record record = job_log_read(report->job_log, id);
	struct pool_usage *pool = &report->summary.pools[spec->pool->index];
	const struct kjob_pool_stats *stats = &pool->last;
	const char *event = "started";
	uint64_t queued;

	summary_sample_pools(&report->summary);
	queued = MAX(count_pending_jobs(stats), stats->workers) - stats->workers;
	if (record.outcome == KJOB_REJECTED || record.outcome == KJOB_DISCARDED)
		event = get_outcome_name(record.outcome);
	else if (record.worker == KJOB_WORKER_INLINE)
		event = "ran in the caller";
	else if (stats->workers > pool->shown_workers)
		event = "added a worker";
	else if (spec->nr_inputs || spec->schedule->limit || spec->schedule->delay_ns)
		event = "accepted";
	else if (queued)
		event = "queued";
	pool->shown_workers = stats->workers;

	hide_progress(report);
	print_label(report, id);
	fprintf(report->text, "%-17s  workers %u, queued %" PRIu64 "\n", event, stats->workers,
		queued);
}

void report_completion(struct report *report, const struct kjob_completion *completion)
{
	const struct job_spec *spec = get_job_spec(report, completion->id);

	summary_add(&report->summary, completion);
	results_add(&report->all_results[get_spec_index(completion->id)], spec, completion);
	if (report->job_log)
		job_log_write(report->job_log, completion);
	if (report->timeline)
		timeline_add(report->timeline, completion);
	if (report->options.json) {
		hide_progress(report);
		print_job_json(spec, completion);
	}
}

static void print_job_worker(const struct report *report, uint64_t id)
{
	struct job_record record = job_log_read(report->job_log, id);
	FILE *text = report->text;

	if (record.outcome == KJOB_PENDING)
		return;
	print_label(report, id);
	fprintf(text, "%-11s  ", get_outcome_name(record.outcome));
	if (record.worker == KJOB_WORKER_NONE)
		fputs("never ran\n", text);
	else if (record.worker == KJOB_WORKER_INLINE)
		fprintf(text, "the caller, on CPU %u\n", record.cpu);
	else
		fprintf(text, "worker %d, on CPU %u\n", record.worker, record.cpu);
}

static void print_job_workers(const struct report *report)
{
	const struct workload *workload = report->workload;

	fputc('\n', report->text);
	for (uint32_t spec_index = 0; spec_index < workload->nr_specs; spec_index++) {
		for (uint32_t index = 0; index < workload->specs[spec_index].count; index++)
			print_job_worker(report, make_job_id(spec_index, index));
	}
	fputc('\n', report->text);
}

/* Adds the results of `submit`. For a job file, print_rows() shows them instead. */
static void add_results(const struct job_spec *spec, const struct line_results *results,
			struct table *table)
{
	const struct kjob_completion representative = results_get_representative(results),
				     *completion = &representative;
	const struct result_details details = results_get_details(results);

	if (spec->count == 1 && results->ended)
		table_add_item(table, "result", "%lld", completion->result);
	if (spec->count == 1 && completion->output_size)
		table_add_item(table, "output", "%s",
			       format_output(spec->call.op, completion).text);
	if (spec->schedule->retries)
		table_add_item(table, "attempts", "%" PRIu64, results->attempts);
	if (spec->schedule->period_ns) {
		table_add_item(table, "runs", "%" PRIu64, details.runs);
		table_add_item(table, "failed runs", "%" PRIu64, details.failed_runs);
		table_add_item(table, "missed", "%" PRIu64, details.missed);
	}
}

bool report_stop(struct report *report)
{
	summary_stop(&report->summary);
	hide_progress(report);
	return !report->timeline || timeline_close(report->timeline);
}

int report_finish(struct report *report)
{
	const struct workload *workload = report->workload;
	struct table table = table_create_list();
	bool success = evaluate_results(workload, report->all_results);

	if (report->write_errno)
		die(EXIT_FAILURE, "write error: %s", strerror(report->write_errno));
	flush_stdout();
	if (report->options.verbose && !workload->detach)
		print_job_workers(report);
	if (workload->path)
		print_rows(workload, report->all_results, report->text);
	else if (!workload->detach)
		add_results(workload->specs, report->all_results, &table);
	summary_tabulate(&report->summary, &table);
	table_print(&table, report->text);

	free(report->options.timeline_path);
	summary_free(&report->summary);
	for (uint32_t i = 0; i < workload->nr_specs; i++)
		results_free(&report->all_results[i]);
	free(report->all_results);
	if (report->job_log)
		job_log_destroy(report->job_log);
	free(report);
	return success ? EXIT_SUCCESS : EXIT_FAILURE;
}
