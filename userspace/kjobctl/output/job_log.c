// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "../util.h"
#include "job_log.h"

#define MAX_MEMORY_RECORDS 16384

/**
 * struct job_log - a record for each job, in the order of the file
 * @spec_offsets: for each spec, the index of its first record
 * @records: the first %MAX_MEMORY_RECORDS
 * @fd: the temporary file with the remaining records, or -1 if there are none
 */
struct job_log {
	uint32_t *spec_offsets;
	struct job_record *records;
	int fd;
};

static off_t get_file_offset(uint32_t index)
{
	return (off_t)(index - MAX_MEMORY_RECORDS) * sizeof(struct job_record);
}

static int create_temporary_file(off_t size)
{
	const char *directory = getenv("TMPDIR");
	char *path;
	int fd, error;

	if (!directory || !*directory)
		directory = "/tmp";
	path = xasprintf("%s/kjobctl.XXXXXX", directory);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0 || unlink(path))
		die(EXIT_FAILURE, "--verbose: cannot create a temporary file in %s: %m", directory);
	free(path);

	/* A full filesystem is reported before any job runs. */
	error = posix_fallocate(fd, 0, size);
	if (error)
		die(EXIT_FAILURE, "--verbose: cannot allocate %lld bytes in %s: %s",
		    (long long)size, directory, strerror(error));
	return fd;
}

struct job_log *job_log_create(const struct workload *workload)
{
	struct job_log *log = xcalloc(1, sizeof(*log));

	log->spec_offsets = xcalloc(workload->nr_specs, sizeof(*log->spec_offsets));
	for (uint32_t i = 1; i < workload->nr_specs; i++)
		log->spec_offsets[i] = log->spec_offsets[i - 1] + workload->specs[i - 1].count;
	log->records = xcalloc(MIN(workload->nr_jobs, MAX_MEMORY_RECORDS), sizeof(*log->records));
	log->fd = workload->nr_jobs > MAX_MEMORY_RECORDS ?
			  create_temporary_file(get_file_offset(workload->nr_jobs)) :
			  -1;
	return log;
}

static uint32_t get_record_index(const struct job_log *log, uint64_t id)
{
	return log->spec_offsets[get_spec_index(id)] + get_job_index(id);
}

void job_log_write(struct job_log *log, const struct kjob_completion *completion)
{
	struct job_record record = { completion->outcome, completion->cpu, completion->worker };
	uint32_t index = get_record_index(log, completion->id);

	if (index < MAX_MEMORY_RECORDS)
		log->records[index] = record;
	else if (pwrite(log->fd, &record, sizeof(record), get_file_offset(index)) != sizeof(record))
		die(EXIT_FAILURE, "--verbose: cannot write the temporary file: %m");
}

struct job_record job_log_read(const struct job_log *log, uint64_t id)
{
	uint32_t index = get_record_index(log, id);
	struct job_record record;

	if (index < MAX_MEMORY_RECORDS)
		return log->records[index];
	if (pread(log->fd, &record, sizeof(record), get_file_offset(index)) != sizeof(record))
		die(EXIT_FAILURE, "--verbose: cannot read the temporary file: %m");
	return record;
}

void job_log_destroy(struct job_log *log)
{
	if (log->fd >= 0)
		close(log->fd);
	free(log->records);
	free(log->spec_offsets);
	free(log);
}
