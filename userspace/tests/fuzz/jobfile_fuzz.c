// SPDX-License-Identifier: MIT
/* The input is a job file. */
#include "../../kjobctl/parse/jobfile.h"
#include "harness.h"

#define PATH "fuzz.jobs"

struct job_file {
	const char *text;
	size_t size;
	unsigned int nr_lines;
	uint32_t nr_jobs; /* out */
};

static unsigned int count_lines(const char *text, size_t size)
{
	unsigned int lines = 0;

	for (size_t i = 0; i < size; i++)
		lines += text[i] == '\n' || i + 1 == size ||
			 (text[i] == '\r' && text[i + 1] != '\n');
	return lines;
}

static bool is_ready(const struct job_spec *spec, const bool *is_sorted)
{
	for (uint32_t i = 0; i < spec->nr_inputs; i++) {
		if (!is_sorted[spec->inputs[i]])
			return false;
	}
	return true;
}

/* Checks that each step takes the earliest line whose inputs are sorted, which excludes cycles. */
static void check_order(const struct workload *workload)
{
	bool *is_sorted = xcalloc(workload->nr_specs, sizeof(*is_sorted));

	for (uint32_t step = 0; step < workload->nr_specs; step++) {
		uint32_t next = 0;

		while (next < workload->nr_specs &&
		       (is_sorted[next] || !is_ready(&workload->specs[next], is_sorted)))
			next++;
		assert(next < workload->nr_specs && workload->order[step] == next);
		is_sorted[next] = true;
	}
	free(is_sorted);
}

static void check_against_earlier(const struct workload *workload, const struct job_spec *spec)
{
	const struct job_limit *limit = spec->schedule->limit;
	unsigned int limit_line = spec->line;

	for (const struct job_spec *earlier = spec; earlier-- != workload->specs;) {
		assert(earlier->line < spec->line && strcmp(earlier->name, spec->name) != 0);
		if (earlier->schedule->limit == limit)
			limit_line = earlier->line;
	}
	assert(!limit || (limit->permits && limit->line == limit_line));
}

static void check_stored_options(const struct job_spec *spec)
{
	const struct job_schedule *schedule = spec->schedule;

	check_job_options(&(struct job_options){
		.count = spec->count,
		.call = spec->call,
		.plan = {
			.delay_ns = schedule->delay_ns,
			.timeout_ns = schedule->timeout_ns,
			.backoff_ns = schedule->backoff_ns,
			.period_ns = schedule->period_ns,
			.runs = schedule->runs,
			.retries = schedule->retries,
		},
		.priority = spec->priority,
		.limit = schedule->limit ? schedule->limit->permits : 0,
	});
}

static void check_line(const struct workload *workload, const struct job_spec *spec)
{
	const char *names = get_input_names(spec);

	check_stored_options(spec);
	check_against_earlier(workload, spec);
	assert(*spec->name && strlen(spec->name) <= MAX_NAME_LENGTH);
	assert(!strpbrk(spec->name, ",:# \t\r\n"));

	for (uint32_t i = 0; i < spec->nr_inputs; i++) {
		const char *expected;

		assert(spec->inputs[i] < workload->nr_specs);
		expected = workload->specs[spec->inputs[i]].name;
		names += strspn(names, ",");
		assert(!strncmp(names, expected, strlen(expected)));
		names += strlen(expected);
		assert(*names == ',');
	}
	assert(!names[strspn(names, ",")]);
}

static void check_workload(const struct workload *workload, unsigned int nr_lines)
{
	uint64_t nr_jobs = 0;

	for (uint32_t i = 0; i < workload->nr_specs; i++) {
		const struct job_spec *spec = &workload->specs[i];

		check_line(workload, spec);
		assert(spec->line >= 1 && spec->line <= nr_lines);
		nr_jobs += spec->count;
	}
	assert(nr_jobs == workload->nr_jobs && nr_jobs >= 1 && nr_jobs <= MAX_JOBS);
	check_order(workload);

	assert(workload->nr_declared_pools <= KJOB_USER_POOLS_MAX);
	for (const struct job_pool *pool = workload->pools; pool; pool = pool->next) {
		check_pool_name(pool->name);
		if (pool->options)
			check_pool_limits(pool->options);
	}
}

static void parse_and_check(void *input)
{
	struct job_file *file = input;
	struct workload workload = { .path = PATH };
	char *text = copy_text(file->text, file->size);

	parse_job_file(&workload, text, file->size);
	check_workload(&workload, file->nr_lines);
	file->nr_jobs = workload.nr_jobs;
	workload_free(&workload);
}

/* Returns the line number in the error message, or zero if no line has an error. */
static unsigned long find_error_line(struct job_file *file)
{
	const char *message;
	unsigned long line;
	char *cause;

	file->nr_lines = count_lines(file->text, file->size);
	message = capture_parse_error(parse_and_check, file);
	if (!message || !strcmp(message, "kjobctl: " PATH ": the file has no jobs"))
		return 0;

	assert(!strncmp(message, PATH ":", strlen(PATH ":")));
	line = strtoul(message + strlen(PATH ":"), &cause, 10);
	assert(line >= 1 && line <= file->nr_lines);
	assert(!strncmp(cause, ": ", 2) && cause[2]);
	return line;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = xcalloc(size + 1, 1);
	struct job_file file = { .text = memcpy(text + 1, data, size), .size = size };
	struct job_file shifted = { .text = text, .size = size + 1 };
	unsigned long line = find_error_line(&file);

	/* A leading blank line must change only the line numbers. */
	text[0] = '\n';
	assert(find_error_line(&shifted) == line + !!line && shifted.nr_jobs == file.nr_jobs);
	free(text);
	return 0;
}
