// SPDX-License-Identifier: MIT
/*
 * Hashes files in parallel and reports them in order. A descriptor is open only
 * until its job is submitted, and a result is buffered until its predecessors are
 * reported, so neither the descriptor limit nor a slow file delays the other jobs.
 *
 * A job reads only regular files. This process reads the others, each after its
 * predecessors are reported: reading a pipe consumes it, and opening one can block.
 */
#include <errno.h>
#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <string.h>
#include <unistd.h>

#include "../device.h"
#include "../parse/operation.h"
#include "../pool.h"
#include "../util.h"
#include "hasher.h"
#include "input_file.h"

#define MAX_IN_FLIGHT KJOB_UNCOLLECTED_DEFAULT
/* Large enough to amortize a worker's wakeup; the batch runs while later files are opened. */
#define OPEN_BATCH 64
#define COLLECT_BATCH 256
#define PRINT_INTERVAL_NS (100 * NSEC_PER_MSEC)
/* Files of this size get high priority: hashed last, one would leave the other CPUs idle. */
#define LARGE_FILE_SIZE (1 << 20)
#define STREAM_BUFFER_SIZE (64 << 10)
/* Standard input may have been opened with O_DIRECT. */
#define STREAM_BUFFER_ALIGNMENT 4096

/* A file is done when @open_error is set or @completion has an outcome. */
struct hashed_file {
	int open_error;
	struct kjob_completion completion;
};

struct hasher {
	const struct operation *op;
	uint64_t pool;
	const char *const *paths;
	struct hashed_file *files;
	size_t file_count;
	size_t opened_count;
	size_t reported_count;
	unsigned int in_flight;
};

static bool can_open_more(const struct hasher *hasher)
{
	return hasher->opened_count < hasher->file_count &&
	       hasher->in_flight + OPEN_BATCH <= MAX_IN_FLIGHT;
}

static unsigned int open_files(struct hasher *hasher, struct kjob_desc jobs[OPEN_BATCH])
{
	unsigned int count = 0;

	for (; count < OPEN_BATCH && hasher->opened_count < hasher->file_count;
	     hasher->opened_count++) {
		struct kjob_desc job = {
			.id = hasher->opened_count,
			.pool = hasher->pool,
			.op = hasher->op->info.id,
		};
		const char *path = hasher->paths[job.id];
		/* A job would not advance the file offset of standard input. */
		off_t size = strcmp(path, "-") != 0 ? open_input_file(path, job.args) : -ESPIPE;

		/* Submitting frees descriptors. */
		if (size == -EMFILE && count)
			break;
		if (size < 0) {
			hasher->files[job.id].open_error = (int)size;
			continue;
		}
		job.priority = size >= LARGE_FILE_SIZE ? KJOB_PRIO_HIGH : KJOB_PRIO_NORMAL;
		jobs[count++] = job;
	}
	return count;
}

static void submit_files(struct hasher *hasher)
{
	struct kjob_desc jobs[OPEN_BATCH];
	unsigned int count = open_files(hasher, jobs);

	for (unsigned int submitted_count = 0; submitted_count < count;) {
		int ret =
			kjob_submit(get_device(), jobs + submitted_count, count - submitted_count);

		submitted_count += ret == -EINTR ? 0 : check_result(ret, "submit");
	}
	for (unsigned int i = 0; i < count; i++)
		close((int)jobs[i].args[0]);
	hasher->in_flight += count;
}

static void collect_files(struct hasher *hasher, unsigned int min)
{
	struct kjob_completion completions[COLLECT_BATCH];
	unsigned int count =
		collect_completions(completions, min, COLLECT_BATCH, PRINT_INTERVAL_NS);

	for (unsigned int i = 0; i < count; i++)
		hasher->files[completions[i].id].completion = completions[i];
	hasher->in_flight -= count;
}

/* Reads @fd to its end. Returns zero or a negative errno. */
static int hash_descriptor(int fd, uint8_t digest[SHA256_DIGEST_SIZE])
{
	alignas(STREAM_BUFFER_ALIGNMENT) static uint8_t buffer[STREAM_BUFFER_SIZE];
	struct sha256_ctx state;
	ssize_t size;

	sha256_init(&state);
	while ((size = TEMP_FAILURE_RETRY(read(fd, buffer, sizeof(buffer)))) > 0)
		sha256_update(&state, size, buffer);
	if (size < 0)
		return -errno;
	sha256_digest(&state, SHA256_DIGEST_SIZE, digest);
	return 0;
}

static int hash_stream(const char *path, uint8_t digest[SHA256_DIGEST_SIZE])
{
	int fd, error;

	/* The writer of a pipe may be waiting for the earlier results. */
	flush_stdout();
	if (!strcmp(path, "-"))
		return hash_descriptor(STDIN_FILENO, digest);
	fd = open(path, O_RDONLY | O_NOCTTY);
	if (fd < 0)
		return -errno;
	error = hash_descriptor(fd, digest);
	close(fd);
	return error;
}

/* Completes @result, whose path is set. Returns false if the job of @file is still pending. */
static bool get_result(struct hashed_file *file, struct hash_result *result)
{
	struct kjob_completion *completion = &file->completion;

	static_assert(sizeof(completion->output) >= SHA256_DIGEST_SIZE);
	if (!file->open_error && completion->outcome == KJOB_PENDING)
		return false;

	if (file->open_error == -ESPIPE || completion->result == -ESPIPE) {
		result->error = hash_stream(result->path, completion->output);
	} else if (file->open_error) {
		result->error = file->open_error;
	} else if (completion->outcome != KJOB_SUCCEEDED) {
		result->error = (int)completion->result;
		result->error_text = get_failure_cause(completion);
	}
	if (!result->error)
		base16_encode_update(result->digest, SHA256_DIGEST_SIZE, completion->output);
	else if (!result->error_text)
		result->error_text = strerror(-result->error);
	return true;
}

static void report_done_files(struct hasher *hasher, hash_callback callback, void *context)
{
	for (; hasher->reported_count < hasher->opened_count; hasher->reported_count++) {
		struct hash_result result = {
			.index = hasher->reported_count,
			.path = hasher->paths[hasher->reported_count],
		};

		if (!get_result(&hasher->files[result.index], &result))
			break;
		callback(&result, context);
	}
}

/* All hash_files() calls of a process share one pool. */
static uint64_t get_hash_pool(void)
{
	static uint64_t pool;

	if (!pool)
		pool = create_command_pool("hash", &(struct pool_options){}, MAX_IN_FLIGHT);
	return pool;
}

void hash_files(const char *const *paths, size_t path_count, hash_callback callback, void *context)
{
	struct hasher hasher = {
		.op = find_operation("sha256"),
		.pool = get_hash_pool(),
		.paths = paths,
		.files = xcalloc(path_count, sizeof(*hasher.files)),
		.file_count = path_count,
	};

	while (hasher.reported_count < path_count) {
		if (can_open_more(&hasher)) {
			submit_files(&hasher);
			collect_files(&hasher, 0);
		} else {
			flush_stdout();
			collect_files(&hasher, COLLECT_BATCH);
		}
		report_done_files(&hasher, callback, context);
	}
	free(hasher.files);
}
