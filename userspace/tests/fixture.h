/* SPDX-License-Identifier: MIT */
/*
 * Helpers for the tests of the device, which run as root in the QEMU guest. Each helper
 * asserts that it succeeded.
 */
#ifndef FIXTURE_H
#define FIXTURE_H

#include <errno.h>
#include <fcntl.h>
#include <kjob.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MS 1000000ULL
/* A job that sleeps this long blocks its worker until the job is stopped. */
#define HOUR (3600000 * MS)
#define TEST_TIMEOUT_NS (30000 * MS)
#define PAGE 4096
#define NOBODY_UID 65534

/* The current test's descriptor for /dev/kjob, which DEVICE_TEST() opens and closes. */
extern int dev;
int open_device(void **state);
int close_device(void **state);
#define DEVICE_TEST(test) cmocka_unit_test_setup_teardown(test, open_device, close_device)

/* Returns the number in the environment variable KJOB_@name, or @default_value if it is unset. */
uint64_t get_env_number(const char *name, uint64_t default_value);

uint64_t get_time_ns(void);
void sleep_or_time_out(uint64_t wait_start_ns);
#define wait_until(condition)                             \
	do {                                              \
		uint64_t wait_start_ns = get_time_ns();   \
                                                          \
		while (!(condition))                      \
			sleep_or_time_out(wait_start_ns); \
	} while (0)

uint64_t create_pool(struct kjob_pool_params params);
/* Creates a pool, which is private unless .kind is set. */
#define POOL(...) create_pool((struct kjob_pool_params){ __VA_ARGS__ })
struct kjob_pool_stats get_stats(uint64_t pool);
struct kjob_pool_stats stop_pool(uint64_t pool);

struct kjob_desc make_job(uint64_t pool, const char *op, uint64_t id, uint64_t arg);
uint32_t create_plan(struct kjob_plan plan);
#define PLAN(...) create_plan((struct kjob_plan){ __VA_ARGS__ })
/* An initializer for PLAN(): the dependency condition and the ids of the input plans. */
#define DEPENDENCY(condition, ...)                                                    \
	.follow = KJOB_##condition, .inputs = (uintptr_t)(uint32_t[]){ __VA_ARGS__ }, \
	.nr_inputs = sizeof((uint32_t[]){ __VA_ARGS__ }) / sizeof(uint32_t)
struct kjob_desc attach_plan(uint32_t plan, struct kjob_desc desc);
struct kjob_desc make_hash_job(uint64_t pool, int fd);
/* Returns a job of the built-in operation @op that runs for at least an hour. */
struct kjob_desc make_endless_job(uint64_t pool, const char *op);
void submit_job(struct kjob_desc desc);
/* Submits @count copies of @desc, with consecutive ids starting at @desc.id. */
void submit_jobs(struct kjob_desc desc, unsigned int count);
/* Blocks @count workers in sleep jobs, with consecutive ids starting at @id. */
void block_workers(uint64_t pool, uint64_t id, unsigned int count);
struct kjob_completion collect_job(void);
/* Collects @count jobs with ids 0 to @count - 1, and stores each completion in @by_id[id]. */
void collect_jobs(struct kjob_completion *by_id, unsigned int count);
struct kjob_completion run_job(struct kjob_desc desc);
uint32_t get_uncollected_count(void);

#define assert_completion(completion, expected_id, expected_outcome, expected_result) \
	do {                                                                          \
		struct kjob_completion actual_completion = (completion);              \
                                                                                      \
		assert_int_equal(actual_completion.id, expected_id);                  \
		assert_int_equal(actual_completion.result, expected_result);          \
		assert_int_equal(actual_completion.outcome, expected_outcome);        \
	} while (0)
void assert_rejected(struct kjob_desc desc, int error);

/* Runs @body in a child process. A failed assertion aborts the child. */
pid_t start_child(void (*body)(void));
int wait_for_child(pid_t child);
void run_in_child(void (*body)(void));
/* Returns zeroed memory that is shared with children forked later. */
void *map_shared_memory(size_t size);
void switch_user(uid_t uid);

/* Returns the address of @size writable bytes that are followed by an inaccessible page. */
void *map_before_guard_page(size_t size);
int create_memfd(const void *data, size_t size);
int open_file(const char *path, int flags);
FILE *open_stream(const char *path);
void write_text(const char *path, const char *text);
/* Returns a static buffer, which the next call overwrites. */
const char *read_text(const char *path);
/* Returns the first kernel thread for which @visit is true, or 0. */
pid_t find_kernel_thread(bool (*visit)(pid_t thread, const char *data), const char *data);
/* A @visit callback for find_kernel_thread(). */
bool has_name_prefix(pid_t thread, const char *prefix);
/* Freezes and thaws every freezable task, as a suspend does. */
void run_suspend_cycle(void);
void load_module(const char *name);
/* Returns 0 or a negative errno. */
int unload_module(const char *name);
/* Waits until no pool is listed and @dev holds the only reference to kjob.ko. */
void wait_for_cleanup(void);

#endif /* FIXTURE_H */
