// SPDX-License-Identifier: MIT
/*
 * The built-in operations.
 */
#include "fixture.h"

#define DIGEST_OF_EMPTY "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define DIGEST_OF_ABC "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
#define DIGEST_OF_MILLION_A "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"

static void assert_digest(struct kjob_completion completion, int64_t size, const char *expected)
{
	char hex[2 * KJOB_OUTPUT_MAX + 1];

	assert_completion(completion, 0, KJOB_SUCCEEDED, size);
	assert_int_equal(completion.output_size, KJOB_OUTPUT_MAX);
	for (size_t i = 0; i < KJOB_OUTPUT_MAX; i++)
		snprintf(hex + 2 * i, 3, "%02x", completion.output[i]);
	assert_string_equal(hex, expected);
}

static void operations_are_listed_and_described(void **state)
{
	struct kjob_op_info op = {};

	assert_int_equal(kjob_op_next(dev, &op), 0);
	assert_string_equal(op.name, "nop");
	while (!kjob_op_next(dev, &op))
		assert_true(op.summary[0]);

	assert_int_equal(kjob_op_find(dev, "sleep", &op), 0);
	assert_int_equal(op.nr_args, 2);
	assert_int_equal(op.args[0].type, KJOB_ARG_DURATION);
	assert_string_equal(op.args[1].name, "spin");
	assert_int_equal(op.args[1].flags, KJOB_ARG_OPTION);
	assert_int_equal(op.args[1].slot, 1);
	assert_int_equal(kjob_op_find(dev, "absent", &op), -ENOENT);
}

static void a_jobs_own_error_is_a_failure(void **state)
{
	static const int errors[] = { EIO, ENOBUFS, ECANCELED, ESHUTDOWN, EINTR };
	uint64_t pool = POOL();

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++)
		assert_completion(run_job(make_job(pool, "fail", i, errors[i])), i, KJOB_FAILED,
				  -errors[i]);
}

static void sleep_then_spin_takes_the_sum_of_both_durations(void **state)
{
	struct kjob_desc desc = make_job(POOL(.core_workers = 1), "sleep", 0, 30 * MS);
	uint64_t start_time_ns = get_time_ns();
	struct kjob_completion completion;

	desc.args[1] = 20 * MS;
	desc.flags = KJOB_JOB_TIMES;
	completion = run_job(desc);
	assert_int_equal(completion.worker, 0);
	assert_in_range(completion.submit_ns, start_time_ns, completion.start_ns);
	assert_in_range(completion.end_ns, completion.start_ns + 49 * MS, get_time_ns());
}

static void spin_counts_cpu_time(void **state)
{
	uint64_t cpu = 1, start_ns;
	uint64_t pool = POOL(.core_workers = 3, .cpus = (uintptr_t)&cpu, .cpus_size = sizeof(cpu));

	start_ns = get_time_ns();
	submit_jobs(make_job(pool, "spin", 0, 50 * MS), 3);
	for (int i = 0; i < 3; i++)
		assert_int_equal(collect_job().cpu, 0);
	assert_true(get_time_ns() - start_ns >= 149 * MS);
}

static void wait_blocks_no_worker(void **state)
{
	uint64_t pool = POOL(.max_workers = 64, .core_workers = 1);
	struct kjob_desc short_wait = make_job(pool, "wait", 999, 20 * MS);
	struct kjob_completion completion;

	submit_jobs(make_job(pool, "wait", 0, HOUR), 500);
	short_wait.args[1] = 10 * MS;
	short_wait.flags = KJOB_JOB_TIMES;
	completion = run_job(short_wait);
	assert_completion(completion, 999, KJOB_SUCCEEDED, 0);
	assert_true(completion.end_ns - completion.start_ns >= 29 * MS);
	assert_int_equal(get_stats(pool).waiting, 500);
	assert_int_equal(get_stats(pool).peak_workers, 1);
	assert_int_equal(kjob_cancel(dev, 7), 1);
	assert_completion(collect_job(), 7, KJOB_INTERRUPTED, -ECANCELED);
}

static void primes_range_is_inclusive(void **state)
{
	static const uint64_t ranges[][3] = {
		{ 0, 0, 0 },
		{ 0, 1, 0 },
		{ 2, 2, 1 },
		{ 0, 3, 2 },
		{ 3, 3, 1 },
		{ 4, 4, 0 },
		{ 9, 9, 0 },
		{ 7, 2, 0 },
		{ 11, 13, 2 },
		{ 24, 28, 0 },
		{ 1, 121, 30 },
		{ 2, 1000000, 78498 },
		{ 999999999000, 1000000000000, 38 },
	};
	struct kjob_desc desc = make_job(POOL(), "primes", 0, 0);

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++) {
		memcpy(desc.args, ranges[i], 2 * sizeof(uint64_t));
		assert_completion(run_job(desc), 0, KJOB_SUCCEEDED, ranges[i][2]);
	}
	desc.args[1]++;
	assert_rejected(desc, -ERANGE);
}

static void sum_adds_every_byte_of_its_range(void **state)
{
	static uint8_t bytes[(3 << 20) + 5];
	struct kjob_desc desc = make_job(POOL(), "sum", 0, 0);
	int64_t sum = 0;

	for (size_t i = 0; i < sizeof(bytes); i++)
		sum += bytes[i] = i % 251;
	desc.args[0] = create_memfd(bytes, sizeof(bytes));
	desc.args[2] = KJOB_TO_END;
	assert_completion(run_job(desc), 0, KJOB_SUCCEEDED, sum);
	desc.args[1] = 3;
	desc.args[2] = sizeof(bytes) - 4;
	assert_int_equal(run_job(desc).result, sum - 1 - 2 - bytes[sizeof(bytes) - 1]);

	/* stat() reports a size of 0 for this file. */
	desc.args[0] = open("/proc/sys/kernel/ostype", O_RDONLY | O_CLOEXEC);
	desc.args[1] = 0;
	assert_int_equal(run_job(desc).result, 'L' + 'i' + 'n' + 'u' + 'x' + '\n');
}

static void long_computations_stop(void **state)
{
	static const char *const ops[] = { "spin", "sha256", "sum", "primes" };

	for (size_t i = 0; i < ARRAY_SIZE(ops); i++) {
		uint64_t pool = POOL();

		submit_job(make_endless_job(pool, ops[i]));
		wait_until(get_stats(pool).running);
		stop_pool(pool);
		assert_int_equal(collect_job().outcome, KJOB_INTERRUPTED);
	}
}

static void sha256_hashes_files_and_ranges(void **state)
{
	static char data[1000000];
	uint64_t pool = POOL();
	struct kjob_desc range = make_hash_job(pool, create_memfd("--abc--", 7));
	int fd;

	assert_digest(run_job(make_hash_job(pool, create_memfd("", 0))), 0, DIGEST_OF_EMPTY);
	range.args[1] = 2;
	range.args[2] = 3;
	assert_digest(run_job(range), 3, DIGEST_OF_ABC);
	range.args[1] = INT64_MAX;
	assert_digest(run_job(range), 0, DIGEST_OF_EMPTY);
	range.args[1]++;
	assert_rejected(range, -ERANGE);

	fd = create_memfd(memset(data, 'a', sizeof(data)), sizeof(data));
	submit_job(make_hash_job(pool, fd));
	close(fd);
	assert_digest(collect_job(), sizeof(data), DIGEST_OF_MILLION_A);

	/* stat() reports a size of 0 for this file. */
	fd = open("/proc/version", O_RDONLY | O_CLOEXEC);
	assert_int_equal(run_job(make_hash_job(pool, fd)).result,
			 strlen(read_text("/proc/version")));
}

static void sha256_accepts_only_regular_readable_files(void **state)
{
	uint64_t pool = POOL();
	struct kjob_desc oversized_fd = make_hash_job(pool, create_memfd("", 0));
	int pipe_ends[2];

	assert_int_equal(pipe2(pipe_ends, O_CLOEXEC), 0);
	assert_rejected(make_hash_job(pool, pipe_ends[0]), -ESPIPE);
	assert_rejected(make_hash_job(pool, dev), -ESPIPE);
	assert_rejected(make_hash_job(pool, open("/proc/self/mem", O_RDONLY | O_CLOEXEC)), -ESPIPE);
	assert_rejected(make_hash_job(pool, open("/", O_RDONLY | O_CLOEXEC)), -EISDIR);
	assert_rejected(make_hash_job(pool, open("/tmp", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)),
			-EBADF);
	assert_rejected(make_hash_job(pool, open("/proc/version", O_PATH | O_CLOEXEC)), -EBADF);
	assert_rejected(make_hash_job(pool, -1), -EBADF);
	oversized_fd.args[0] += 1ULL << 32;
	assert_rejected(oversized_fd, -EBADF);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(operations_are_listed_and_described),
		DEVICE_TEST(a_jobs_own_error_is_a_failure),
		DEVICE_TEST(sleep_then_spin_takes_the_sum_of_both_durations),
		DEVICE_TEST(spin_counts_cpu_time),
		DEVICE_TEST(wait_blocks_no_worker),
		DEVICE_TEST(primes_range_is_inclusive),
		DEVICE_TEST(sum_adds_every_byte_of_its_range),
		DEVICE_TEST(long_computations_stop),
		DEVICE_TEST(sha256_hashes_files_and_ranges),
		DEVICE_TEST(sha256_accepts_only_regular_readable_files),
	};

	return cmocka_run_group_tests_name("ops", tests, NULL, NULL);
}
