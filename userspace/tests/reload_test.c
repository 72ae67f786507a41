// SPDX-License-Identifier: MIT
/*
 * Loading and unloading kjob while clients use it leaks no resource.
 */
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "fixture.h"

#define DEFAULT_RELOADS 2
#define CLIENT_COUNT 3
#define JOB_COUNT 16
#define DUMP_PATH "/sys/kernel/debug/kjob/dump"
/* The kernel's own caches vary by this much, regardless of the number of reloads. */
#define TOLERANCE_KB 512

static struct {
	atomic_uint load_count;
	/* The number of clients that have run their workload since the latest load. */
	atomic_uint finished_clients;
} *shared;

/* Leaves running, queued and waiting jobs for close() to cancel, and detached jobs for rmmod. */
static void run_workload(void)
{
	struct kjob_pool_params named = { .kind = KJOB_KIND_NAMED, .core_workers = 1 };
	uint64_t pool = POOL(.core_workers = 1, .max_workers = 2);
	uint32_t input = PLAN(.jobs = 1, .scope = kjob_scope_create(dev, 0, 0, HOUR));
	struct kjob_completion completions[JOB_COUNT];
	struct kjob_desc detached;

	submit_jobs(make_job(pool, "wait", 0, 1000), JOB_COUNT);
	collect_jobs(completions, JOB_COUNT);
	for (int i = 0; i < JOB_COUNT; i++)
		assert_completion(completions[i], i, KJOB_SUCCEEDED, 0);

	snprintf(named.name, sizeof(named.name), "client-%d", getpid());
	detached = make_job(create_pool(named), "sleep", 0, HOUR);
	detached.flags = KJOB_JOB_DETACH;
	submit_jobs(detached, 2);
	submit_job(
		attach_plan(PLAN(.period_ns = 10 * MS), (struct kjob_desc){
								.pool = detached.pool,
								.op = make_job(0, "nop", 0, 0).op,
								.flags = KJOB_JOB_DETACH,
							}));
	submit_job(attach_plan(PLAN(DEPENDENCY(AFTER_ANY, input)), make_job(pool, "nop", 0, 0)));
	submit_job(attach_plan(input, make_job(pool, "wait", 0, HOUR)));
	submit_jobs(make_job(pool, "sleep", 0, HOUR), 4);
}

/* Runs the workload once per load. Its other opens race with loading and unloading. */
static void run_client(void)
{
	unsigned int last_load = 0;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;; usleep(arc4random_uniform(50000))) {
		if (!arc4random_uniform(8))
			close(open(DUMP_PATH, O_RDONLY | O_CLOEXEC));
		if (open_device(NULL)) {
			assert_true(dev == -ENOENT || dev == -ENODEV || dev == -ENXIO);
			continue;
		}
		if (last_load != shared->load_count) {
			last_load = shared->load_count;
			run_workload();
			shared->finished_clients++;
		}
		assert_false(close_device(NULL));
	}
}

static void run_workload_until_killed(void)
{
	assert_false(open_device(NULL));
	run_workload();
	shared->finished_clients++;
	pause();
}

/* Returns the first line of @path that contains @word, in a static buffer, or NULL. */
static const char *find_line(const char *path, const char *word)
{
	static char line[256];
	FILE *file = open_stream(path);
	bool found = false;

	while (!found && fgets(line, sizeof(line), file))
		found = strstr(line, word);
	fclose(file);
	return found ? line : NULL;
}

/* Checking the loaded state too verifies that the paths and names are correct. */
static void assert_module_resources(bool loaded)
{
	static const char *const paths[] = {
		KJOB_DEVICE,
		DUMP_PATH,
		"/sys/module/kjob",
		"/sys/class/misc/kjob",
		"/sys/kernel/tracing/events/kjob",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (!access(paths[i], F_OK) != loaded)
			fail_msg("%s is %s", paths[i], loaded ? "missing" : "still present");
	assert_int_equal(!!find_line("/sys/devices/system/cpu/hotplug/states", "kjob"), loaded);
	/* A kernel that merges slab caches lists kjob's under other names. */
	assert_true(loaded || !find_line("/proc/slabinfo", "kjob_"));
	wait_until(!!find_kernel_thread(has_name_prefix, "kjob/") == loaded);
	/* The workqueue's rescuer thread. Linux 6.1 uses the second name. */
	wait_until((find_kernel_thread(has_name_prefix, "kworker/R-kjob") ||
		    find_kernel_thread(has_name_prefix, "kjob_end")) == loaded);
}

static void kill_client(pid_t client)
{
	kill(client, SIGKILL);
	assert_int_equal(wait_for_child(client), SIGKILL);
}

static void load_and_unload(void)
{
	pid_t victim;
	int err;

	shared->finished_clients = 0;
	shared->load_count++;
	load_module("kjob");
	victim = start_child(run_workload_until_killed);
	wait_until(shared->finished_clients == CLIENT_COUNT + 1);
	assert_module_resources(true);
	kill_client(victim);
	wait_until((err = unload_module("kjob")) != -EWOULDBLOCK);
	assert_int_equal(err, 0);
	assert_module_resources(false);
}

static long read_meminfo_kb(const char *field)
{
	return strtol(find_line("/proc/meminfo", field) + strlen(field), NULL, 10);
}

static void reloading_under_load_leaks_nothing(void **state)
{
	static const char *const fields[] = { "VmallocUsed:", "Percpu:" };
	uint64_t reloads = get_env_number("RELOADS", DEFAULT_RELOADS);
	long baseline_kb[ARRAY_SIZE(fields)];
	pid_t clients[CLIENT_COUNT];

	shared = map_shared_memory(sizeof(*shared));
	load_module("kjob_test_notifiers");
	assert_int_equal(unload_module("kjob"), 0);
	for (int i = 0; i < CLIENT_COUNT; i++)
		clients[i] = start_child(run_client);

	load_and_unload();
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		baseline_kb[i] = read_meminfo_kb(fields[i]);
	for (uint64_t i = 1; i < reloads; i++)
		load_and_unload();
	for (int i = 0; i < CLIENT_COUNT; i++)
		kill_client(clients[i]);

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		printf("# %s %+ld kB in %u loads\n", fields[i],
		       read_meminfo_kb(fields[i]) - baseline_kb[i], shared->load_count);
		wait_until(read_meminfo_kb(fields[i]) <= baseline_kb[i] + TOLERANCE_KB);
	}
	assert_int_equal(unload_module("kjob_test_notifiers"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reloading_under_load_leaks_nothing),
	};

	return cmocka_run_group_tests_name("reload", tests, NULL, NULL);
}
