// SPDX-License-Identifier: MIT
/*
 * A client's threads, memory and priorities, and their effect on its cgroup and the machine.
 */
#include <linux/ioprio.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "fixture.h"

#define PARENT_CGROUP "/sys/fs/cgroup/kjob-resources"
#define CGROUP PARENT_CGROUP "/client"
#define MIB (1024L * 1024)
#define MEMORY_MAX (8 * MIB)
#define NPROC_LIMIT 16
/* A user that has no other process. */
#define TEST_UID (NOBODY_UID - 2)

static long read_field(const char *path, const char *key)
{
	const char *line = strstr(read_text(path), key);

	assert_non_null(line);
	return strtol(line + strlen(key), NULL, 10);
}

static int create_cgroups(void **state)
{
	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory +pids");
	assert_int_equal(mkdir(PARENT_CGROUP, 0755), 0);
	write_text(PARENT_CGROUP "/cgroup.subtree_control", "+memory +pids");
	return mkdir(CGROUP, 0755) || open_device(state);
}

static int remove_cgroups(void **state)
{
	write_text(CGROUP "/cgroup.kill", "1");
	wait_until(!rmdir(CGROUP));
	wait_until(!rmdir(PARENT_CGROUP));
	return close_device(state);
}

static void enter_cgroup(void)
{
	write_text(CGROUP "/cgroup.procs", "0");
	assert_false(close_device(NULL) || open_device(NULL));
}

static void run_sleeping_client(void)
{
	enter_cgroup();
	block_workers(POOL(.name = "client"), 0, 4);
	pause();
}

static void workers_neither_count_against_pids_nor_block_a_freeze(void **state)
{
	pid_t child = start_child(run_sleeping_client);
	struct kjob_pool_params pool = {};

	wait_until(!kjob_pool_find(dev, "client", &pool));
	wait_until(get_stats(pool.id).blocked_workers == 4);
	assert_string_equal(read_text(CGROUP "/pids.current"), "1\n");
	write_text(CGROUP "/cgroup.freeze", "1");
	wait_until(read_field(CGROUP "/cgroup.events", "frozen ") == 1);
	kill(child, SIGKILL);
	assert_int_equal(wait_for_child(child), SIGKILL);
}

static void allocate_anonymous_memory(size_t size)
{
	assert_true(mmap(NULL, size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
}

/* The limit is on the parent, so that the device has to check the client's ancestors. */
static void enter_limited_cgroup(void)
{
	char limit[32];

	snprintf(limit, sizeof(limit), "%ld", MEMORY_MAX);
	write_text(PARENT_CGROUP "/memory.max", limit);
	enter_cgroup();
	assert_int_equal(kjob_set_limit(dev, KJOB_UNCOLLECTED_MAX), 0);
	allocate_anonymous_memory(MEMORY_MAX * 3 / 8);
}

static void assert_memory_is_available(void)
{
	allocate_anonymous_memory(MEMORY_MAX / 8);
	assert_int_equal(read_field(PARENT_CGROUP "/memory.events", "\noom "), 0);
}

static void submit_until_enomem(void)
{
	struct kjob_desc descs[256] = {};
	struct kjob_completion completions[ARRAY_SIZE(descs)];
	int ret;

	enter_limited_cgroup();
	allocate_anonymous_memory(MEMORY_MAX / 8);
	/* Each job is rejected, and its request stays allocated until it is collected. */
	do
		ret = kjob_submit(dev, descs, ARRAY_SIZE(descs));
	while (ret > 0);
	assert_int_equal(ret, -ENOMEM);
	assert_memory_is_available();

	assert_int_equal(kjob_collect(dev, completions, 0, ARRAY_SIZE(completions), 0),
			 ARRAY_SIZE(completions));
	assert_int_equal(kjob_submit(dev, descs, ARRAY_SIZE(descs)), ARRAY_SIZE(descs));
}

static void requests_leave_memory_for_the_cgroup(void **state)
{
	run_in_child(submit_until_enomem);
}

/* Returns how many plans were created. Each takes just under 32 KiB. */
static int create_plans_until_enomem(void)
{
	static uint32_t inputs[768];
	struct kjob_plan plan = { .inputs = (uintptr_t)inputs, .nr_inputs = ARRAY_SIZE(inputs) };
	uint32_t input = PLAN(.jobs = 1);
	int ret, plan_count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++)
		inputs[i] = input;
	while ((ret = kjob_plan_create(dev, &plan)) > 0)
		plan_count++;
	assert_int_equal(ret, -ENOMEM);
	assert_memory_is_available();
	return plan_count;
}

static void create_plans_with_page_cache(void)
{
	int fd = open_file("/usr/bin/perl", O_RDONLY);
	char buffer[16 * PAGE];

	assert_int_equal(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
	enter_limited_cgroup();
	while (read(fd, buffer, sizeof(buffer)) > 0)
		continue;
	wait_until(read_field(CGROUP "/memory.stat", "\nfile ") > 2 * MIB);
	/* If page cache counted as unavailable, only the first MiB would be allowed: 34 plans. */
	assert_in_range(create_plans_until_enomem(), 48, 256);
}

static void plans_displace_page_cache_and_leave_memory_for_the_cgroup(void **state)
{
	run_in_child(create_plans_with_page_cache);
}

static void grow_to_the_nproc_limit(void)
{
	struct kjob_pool_params oversized = { .name = "p", .core_workers = NPROC_LIMIT };
	uint64_t pool;

	assert_int_equal(setrlimit(RLIMIT_NPROC, &(struct rlimit){ NPROC_LIMIT, NPROC_LIMIT }), 0);
	switch_user(TEST_UID);
	assert_int_equal(kjob_pool_create(dev, &oversized), -EDQUOT);

	pool = POOL(.core_workers = 1, .max_workers = 2 * NPROC_LIMIT);
	submit_jobs(make_job(pool, "sleep", 0, HOUR), 2 * NPROC_LIMIT);
	wait_until(get_stats(pool).spawn_failures);
	/* Three quarters of the limit, less this process. */
	wait_until(get_stats(pool).blocked_workers == NPROC_LIMIT * 3 / 4 - 1);
	assert_completion(run_job(make_job(POOL(.core_workers = 4), "nop", 99, 0)), 99,
			  KJOB_SUCCEEDED, 0);
	oversized.core_workers = 1;
	assert_int_equal(kjob_pool_create(dev, &oversized), -EDQUOT);
}

static void growth_respects_rlimit_nproc_and_leaves_workers_for_new_pools(void **state)
{
	run_in_child(grow_to_the_nproc_limit);
}

static void check_inherited_priorities(const char *name, int policy, int io_priority)
{
	struct kjob_pool_params params = { .core_workers = 1 };
	char prefix[32];
	pid_t worker;

	assert_int_equal(sched_setscheduler(0, policy, &(struct sched_param){}), 0);
	assert_int_equal(syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, io_priority), 0);
	snprintf(params.name, sizeof(params.name), "%s", name);
	create_pool(params);
	assert_int_equal(sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){}), 0);

	snprintf(prefix, sizeof(prefix), "kjob/%s/", name);
	worker = find_kernel_thread(has_name_prefix, prefix);
	assert_true(worker > 0);
	assert_int_equal(sched_getscheduler(worker), policy);
	assert_int_equal(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, worker), io_priority);
	assert_int_equal(getpriority(PRIO_PROCESS, worker), 3);
}

static void create_pools_with_low_priorities(void)
{
	assert_int_equal(setpriority(PRIO_PROCESS, 0, 3), 0);
	check_inherited_priorities("batch", SCHED_BATCH, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 7));
	check_inherited_priorities("idle", SCHED_IDLE, IOPRIO_PRIO_VALUE(IOPRIO_CLASS_IDLE, 0));
}

static void a_private_pool_inherits_the_io_priority_and_scheduling_policy(void **state)
{
	run_in_child(create_pools_with_low_priorities);
}

#define CGROUP_TEST(test) cmocka_unit_test_setup_teardown(test, create_cgroups, remove_cgroups)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CGROUP_TEST(workers_neither_count_against_pids_nor_block_a_freeze),
		CGROUP_TEST(requests_leave_memory_for_the_cgroup),
		CGROUP_TEST(plans_displace_page_cache_and_leave_memory_for_the_cgroup),
		DEVICE_TEST(growth_respects_rlimit_nproc_and_leaves_workers_for_new_pools),
		DEVICE_TEST(a_private_pool_inherits_the_io_priority_and_scheduling_policy),
	};

	return cmocka_run_group_tests_name("resources", tests, NULL, NULL);
}
