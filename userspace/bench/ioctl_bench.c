// SPDX-License-Identifier: MIT
/*
 * The ioctl benchmark: batches of empty jobs through libkjob, against io_uring
 * NOPs that IOSQE_ASYNC sends to io-wq. Both make one system call per batch,
 * rebuild every descriptor and check every completion.
 */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <kjob.h>
#include <liburing.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define NS_PER_SECOND 1000000000ULL
#define SAMPLE_NS (NS_PER_SECOND / 25)
#define BATCH_MAX 256
/* Large enough to make the cost of clock_gettime() per job negligible. */
#define JOBS_PER_CLOCK_READ 64

struct session {
	int fd;
	uint64_t pool;
	uint32_t nop;
	struct io_uring ring;
	/* Completion counts in the current sample, by job id (the index in the batch). */
	uint64_t completions[BATCH_MAX];
};

static int check_result(int result, const char *operation)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", operation, strerror(-result));
	return result;
}

static void count_completion(struct session *session, uint64_t id, int64_t result)
{
	if (id >= BATCH_MAX || result)
		errx(EXIT_FAILURE, "job %" PRIu64 " completed with result %" PRId64, id, result);
	session->completions[id]++;
}

static void run_kjob(struct session *session, unsigned int nr_jobs)
{
	static struct kjob_desc jobs[BATCH_MAX];
	static struct kjob_completion completions[BATCH_MAX];
	struct kjob_batch batch = {
		.jobs = (uintptr_t)jobs,
		.completions = (uintptr_t)completions,
		.nr_jobs = nr_jobs,
		.min_completions = nr_jobs,
		.max_completions = nr_jobs,
	};
	int nr_collected;

	for (unsigned int i = 0; i < nr_jobs; i++)
		jobs[i] = (struct kjob_desc){ .id = i, .pool = session->pool, .op = session->nop };
	nr_collected = check_result(kjob_exchange(session->fd, &batch), "kjob_exchange");
	for (int i = 0; i < nr_collected; i++)
		count_completion(session, completions[i].id, completions[i].result);
}

static void run_io_wq(struct session *session, unsigned int nr_jobs)
{
	struct io_uring_cqe *cqes[BATCH_MAX];
	unsigned int nr_collected;

	for (unsigned int i = 0; i < nr_jobs; i++) {
		struct io_uring_sqe *sqe = io_uring_get_sqe(&session->ring);

		if (!sqe)
			errx(EXIT_FAILURE, "io_uring_get_sqe: submission queue is full");
		io_uring_prep_nop(sqe);
		io_uring_sqe_set_flags(sqe, IOSQE_ASYNC);
		io_uring_sqe_set_data64(sqe, i);
	}
	check_result(io_uring_submit_and_wait(&session->ring, nr_jobs), "io_uring_submit_and_wait");
	/* After submitting SQEs, io_uring_submit_and_wait() does not report an interrupted wait. */
	while (io_uring_cq_ready(&session->ring) < nr_jobs) {
		int err = io_uring_wait_cqe_nr(&session->ring, cqes, nr_jobs);

		if (err != -EINTR)
			check_result(err, "io_uring_wait_cqe_nr");
	}
	nr_collected = io_uring_peek_batch_cqe(&session->ring, cqes, nr_jobs);
	for (unsigned int i = 0; i < nr_collected; i++)
		count_completion(session, cqes[i]->user_data, cqes[i]->res);
	io_uring_cq_advance(&session->ring, nr_collected);
}

static const struct bench_instance {
	const char *name;
	void (*run_batch)(struct session *session, unsigned int nr_jobs);
	unsigned int batch_size;
} instances[] = {
	{ "kjob", run_kjob, 1 },	 { "io-wq", run_io_wq, 1 },
	{ "kjob", run_kjob, 16 },	 { "io-wq", run_io_wq, 16 },
	{ "kjob", run_kjob, BATCH_MAX }, { "io-wq", run_io_wq, BATCH_MAX },
};

static uint64_t get_wall_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static uint64_t read_cpu_ns(const char *clock_path)
{
	FILE *file = fopen(clock_path, "re");
	char text[32];

	if (!file || !fgets(text, sizeof(text), file) || fclose(file))
		err(EXIT_FAILURE, "%s", clock_path);
	return strtoull(text, NULL, 10);
}

static void take_sample(struct session *session, const struct bench_instance *instance,
			unsigned int round, const char *cpu_clock)
{
	uint64_t nr_batches = 0, cpu_ns, start_ns, wall_ns;

	memset(session->completions, 0, sizeof(session->completions));
	cpu_ns = read_cpu_ns(cpu_clock);
	start_ns = get_wall_ns();
	do {
		for (unsigned int jobs = 0; jobs < JOBS_PER_CLOCK_READ;
		     jobs += instance->batch_size, nr_batches++)
			instance->run_batch(session, instance->batch_size);
		wall_ns = get_wall_ns() - start_ns;
	} while (wall_ns < SAMPLE_NS);
	cpu_ns = read_cpu_ns(cpu_clock) - cpu_ns;

	for (unsigned int i = 0; i < instance->batch_size; i++)
		if (session->completions[i] != nr_batches)
			errx(EXIT_FAILURE,
			     "%s: job %u completed %" PRIu64 " times, expected %" PRIu64,
			     instance->name, i, session->completions[i], nr_batches);
	printf("batch %u\t%s\t%u\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\n", instance->batch_size,
	       instance->name, round, nr_batches * instance->batch_size, wall_ns, cpu_ns);
}

static void open_session(struct session *session)
{
	struct kjob_pool_params params = { .name = "bench" };
	struct kjob_op_info nop;

	session->fd = check_result(kjob_open(), KJOB_DEVICE);
	check_result(kjob_pool_create(session->fd, &params), "kjob_pool_create");
	check_result(kjob_op_find(session->fd, "nop", &nop), "kjob_op_find");
	check_result(io_uring_queue_init(BATCH_MAX, &session->ring, 0), "io_uring_queue_init");
	session->pool = params.id;
	session->nop = nop.id;
}

int main(int argc, char **argv)
{
	const char *cpu_clock = getenv("KJOB_BENCH_CPU_CLOCK");
	unsigned long rounds = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
	static struct session session;

	if (!rounds || !cpu_clock)
		errx(2, "usage: KJOB_BENCH_CPU_CLOCK=FILE ioctl_bench ROUNDS");
	open_session(&session);
	/* Round 0 is a warm-up. */
	for (unsigned int round = 0; round <= rounds; round++)
		for (unsigned int i = 0; i < ARRAY_SIZE(instances); i++)
			take_sample(&session, &instances[(round + i) % ARRAY_SIZE(instances)],
				    round, cpu_clock);
	return EXIT_SUCCESS;
}
