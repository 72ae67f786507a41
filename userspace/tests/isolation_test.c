// SPDX-License-Identifier: MIT
/*
 * Operations that are denied to an unprivileged user who can open the device.
 */
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "fixture.h"

#define CGROUP "/sys/fs/cgroup/kjob-test"
#define MIB (1024L * 1024)
#define HIDDEN_ADDRESS "0000000000000000\n"

/* Root's pools, each with one job that runs until it is stopped. */
static uint64_t named_pool, private_pool;
static int root_fd, root_scope;

static int set_up(void **state)
{
	load_module("kjob_test_ops");
	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory +cpu");
	assert_false(open_device(NULL));
	named_pool = POOL(.name = "named", .kind = KJOB_KIND_NAMED, .core_workers = 2);
	private_pool = POOL(.name = "private");
	block_workers(named_pool, 1, 1);
	block_workers(private_pool, 2, 1);
	root_scope = kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, 0, 0);
	root_fd = dev;
	return 0;
}

static int tear_down(void **state)
{
	dev = root_fd;
	assert_int_equal(get_stats(named_pool).running, 1);
	assert_int_equal(get_stats(private_pool).running, 1);
	stop_pool(named_pool);
	return close_device(NULL) || unload_module("kjob_test_ops");
}

/* Opens a new file of the device, then switches the calling process to @uid. */
static void open_device_as(uid_t uid)
{
	assert_false(open_device(NULL));
	switch_user(uid);
}

static void open_the_device(void)
{
	switch_user(NOBODY_UID);
	assert_int_equal(kjob_open(), -EACCES);
}

static void access_another_users_jobs(void)
{
	struct kjob_pool_params params = {};
	struct kjob_pool_stats stats;

	open_device_as(NOBODY_UID);
	assert_int_equal(kjob_cancel(dev, 1), -ENOENT);
	assert_int_equal(kjob_cancel_all(dev), 0);
	assert_int_equal(kjob_scope_cancel(dev, root_scope), -ENOENT);
	assert_int_equal(kjob_collect(dev, &(struct kjob_completion){}, 1, 1, 0), 0);
	assert_int_equal(kjob_pool_find(dev, "private", &params), -ENOENT);
	assert_int_equal(kjob_pool_get_stats(dev, private_pool, &stats), -ENOENT);
	assert_int_equal(kjob_pool_shutdown(dev, private_pool, 0, 0, &stats), -ENOENT);
	assert_rejected(make_job(private_pool, "nop", 0, 0), -ENOENT);
	assert_int_equal(kjob_pool_next(dev, &params), 0);
	assert_int_equal(params.id, named_pool);
	assert_int_equal(kjob_pool_next(dev, &params), -ENOENT);
}

static void use_another_files_pool(void)
{
	struct kjob_pool_params params = {};

	open_device_as(0);
	assert_int_equal(kjob_pool_get(dev, private_pool, &params), 0);
	assert_int_equal(params.kind, KJOB_KIND_FOREIGN);
	assert_int_equal(kjob_pool_set(dev, &params), -EPERM);
	assert_rejected(make_job(private_pool, "nop", 0, 0), -EPERM);
}

static void manage_a_named_pool(void)
{
	struct kjob_pool_params create = { .name = "mine", .kind = KJOB_KIND_NAMED };
	struct kjob_pool_params change = { .id = named_pool, .set = KJOB_PARAM_POLICY };
	struct kjob_desc desc;

	open_device_as(NOBODY_UID);
	assert_int_equal(kjob_pool_create(dev, &create), -EPERM);
	assert_int_equal(kjob_pool_set(dev, &change), -EPERM);
	assert_int_equal(kjob_pool_shutdown(dev, named_pool, 0, 0, &(struct kjob_pool_stats){}),
			 -EPERM);
	desc = make_job(named_pool, "nop", 0, 0);
	assert_completion(run_job(desc), 0, KJOB_SUCCEEDED, 0);
	desc.flags = KJOB_JOB_DETACH;
	assert_rejected(desc, -EPERM);
}

/* A sysctl file checks the reader's credentials on each read, as well as on open. */
static void read_with_a_workers_credentials(void)
{
	int sysctl_fd = open("/proc/sys/kernel/usermodehelper/bset", O_RDONLY | O_CLOEXEC);

	open_device_as(0);
	assert_int_equal(run_job(make_hash_job(named_pool, sysctl_fd)).outcome, KJOB_SUCCEEDED);
	switch_user(NOBODY_UID);
	assert_completion(run_job(make_hash_job(named_pool, sysctl_fd)), 0, KJOB_FAILED, -EPERM);
}

/* %pK checks the reading thread's real credentials, which override_creds() does not change. */
static void read_a_kernel_address(void)
{
	const char *path = "/sys/module/kjob_test_ops/parameters/address";
	struct kjob_desc desc;

	write_text("/proc/sys/kernel/kptr_restrict", "1");
	assert_string_not_equal(read_text(path), HIDDEN_ADDRESS);
	open_device_as(NOBODY_UID);
	assert_string_equal(read_text(path), HIDDEN_ADDRESS);
	desc = make_job(named_pool, "sum", 0, open(path, O_RDONLY | O_CLOEXEC));
	desc.args[2] = KJOB_TO_END;
	assert_completion(run_job(desc), 0, KJOB_SUCCEEDED, 16 * '0' + '\n');
}

/* Makes @pool add a worker, and returns that worker's pid. */
static pid_t add_worker(uint64_t pool)
{
	block_workers(pool, 9, 1);
	return (pid_t)run_job(make_job(pool, "pid", 0, 0)).result;
}

static void widen_affinity_or_lower_nice(void)
{
	struct kjob_pool_params lower_nice = { .name = "p", .set = KJOB_PARAM_NICE, .nice = 4 };
	cpu_set_t all_cpus, one_cpu, worker_cpus;
	struct kjob_pool_params wider_affinity = {
		.name = "p",
		.cpus = (uintptr_t)&all_cpus,
		.cpus_size = sizeof(all_cpus),
	};
	pid_t worker;

	open_device_as(NOBODY_UID);
	assert_int_equal(sched_getaffinity(0, sizeof(all_cpus), &all_cpus), 0);
	CPU_ZERO(&one_cpu);
	CPU_SET(CPU_COUNT(&all_cpus) - 1, &one_cpu);
	assert_int_equal(sched_setaffinity(0, sizeof(one_cpu), &one_cpu), 0);
	assert_int_equal(setpriority(PRIO_PROCESS, 0, 5), 0);

	assert_int_equal(kjob_pool_create(dev, &lower_nice), -EPERM);
	assert_int_equal(kjob_pool_create(dev, &wider_affinity),
			 CPU_COUNT(&all_cpus) > 1 ? -EPERM : 0);
	worker = add_worker(POOL());
	assert_int_equal(getpriority(PRIO_PROCESS, worker), 5);
	assert_int_equal(sched_getaffinity(worker, sizeof(worker_cpus), &worker_cpus), 0);
	assert_true(CPU_EQUAL(&worker_cpus, &one_cpu));
}

static void exceed_the_quotas(void)
{
	struct kjob_pool_params params = { .name = "p", .core_workers = KJOB_USER_WORKERS_MAX };
	int first_fd, second_fd = kjob_open();

	open_device_as(NOBODY_UID - 1);
	POOL(.core_workers = 1);
	assert_int_equal(kjob_pool_create(dev, &params), -EDQUOT);
	params.id = POOL(.core_workers = 1);
	params.set = KJOB_PARAM_CORE_WORKERS;
	assert_int_equal(kjob_pool_set(dev, &params), -EDQUOT);

	for (int pool_count = 2; pool_count < KJOB_USER_POOLS_MAX; pool_count++)
		POOL(.core_workers = 1);
	first_fd = dev;
	dev = second_fd;
	params = (struct kjob_pool_params){ .name = "p", .core_workers = 1 };
	assert_int_equal(kjob_pool_create(dev, &params), -EDQUOT);
	close(first_fd);
	wait_until(!kjob_pool_create(dev, &params));
}

static void enter_cgroup(void)
{
	write_text(CGROUP "/cgroup.procs", "0");
	open_device_as(NOBODY_UID);
}

static long read_memory_stat(const char *key)
{
	const char *line = strstr(read_text(CGROUP "/memory.stat"), key);

	assert_non_null(line);
	return strtol(line + strlen(key), NULL, 10);
}

static void fill_the_page_cache_uncharged(void)
{
	int fd = open("/usr/bin/perl", O_RDONLY | O_CLOEXEC);

	assert_int_equal(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED), 0);
	enter_cgroup();
	assert_true(run_job(make_hash_job(named_pool, fd)).result > 2 * MIB);
	wait_until(read_memory_stat("\nfile ") > 2 * MIB);
}

static void exceed_the_memory_limit(void)
{
	struct kjob_desc descs[1024] = {};
	int ret = 0;

	write_text(CGROUP "/memory.max", "4M");
	enter_cgroup();
	assert_int_equal(kjob_set_limit(dev, 32 * ARRAY_SIZE(descs)), 0);
	while (ret >= 0)
		ret = kjob_submit(dev, descs, ARRAY_SIZE(descs));
	close(dev);
	assert_int_equal(ret, -ENOMEM);
}

static int create_cgroup(void **state)
{
	return mkdir(CGROUP, 0755);
}

static int remove_cgroup(void **state)
{
	wait_until(!rmdir(CGROUP));
	return 0;
}

static void run_test_in_child(void **body)
{
	run_in_child((void (*)(void))*body);
}

#define DENIAL_TEST(body, ...)            \
	{ .name = "cannot_" #body,        \
	  .test_func = run_test_in_child, \
	  .initial_state = (body),        \
	  __VA_ARGS__ }
#define IN_CGROUP .setup_func = create_cgroup, .teardown_func = remove_cgroup

int main(void)
{
	const struct CMUnitTest tests[] = {
		DENIAL_TEST(open_the_device),
		DENIAL_TEST(access_another_users_jobs),
		DENIAL_TEST(use_another_files_pool),
		DENIAL_TEST(manage_a_named_pool),
		DENIAL_TEST(read_with_a_workers_credentials),
		DENIAL_TEST(read_a_kernel_address),
		DENIAL_TEST(widen_affinity_or_lower_nice),
		DENIAL_TEST(fill_the_page_cache_uncharged, IN_CGROUP),
		DENIAL_TEST(exceed_the_memory_limit, IN_CGROUP),
		DENIAL_TEST(exceed_the_quotas),
	};

	return cmocka_run_group_tests_name("isolation", tests, set_up, tear_down);
}
