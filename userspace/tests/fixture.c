// SPDX-License-Identifier: MIT
#include "fixture.h"

#include <dirent.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

int dev = -1;

int open_device(void **state)
{
	dev = kjob_open();
	return dev < 0;
}

int close_device(void **state)
{
	int err = dev < 0 ? 0 : close(dev);

	dev = -1;
	return err;
}

uint64_t get_env_number(const char *name, uint64_t default_value)
{
	char variable[64], *end;
	const char *text;
	uint64_t value;

	snprintf(variable, sizeof(variable), "KJOB_%s", name);
	text = getenv(variable);
	if (!text || !*text)
		return default_value;
	value = strtoull(text, &end, 0);
	if (*end)
		fail_msg("%s must be a number, not '%s'", name, text);
	return value;
}

uint64_t get_time_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

void sleep_or_time_out(uint64_t start_ns)
{
	if (get_time_ns() - start_ns > TEST_TIMEOUT_NS)
		fail_msg("wait_until() timed out after %llu ms", TEST_TIMEOUT_NS / MS);
	usleep(1000);
}

uint64_t create_pool(struct kjob_pool_params params)
{
	if (!params.name[0])
		snprintf(params.name, sizeof(params.name), "test");
	assert_int_equal(kjob_pool_create(dev, &params), 0);
	return params.id;
}

struct kjob_pool_stats get_stats(uint64_t pool)
{
	struct kjob_pool_stats stats;

	assert_int_equal(kjob_pool_get_stats(dev, pool, &stats), 0);
	return stats;
}

struct kjob_pool_stats stop_pool(uint64_t pool)
{
	struct kjob_pool_stats stats;

	assert_int_equal(kjob_pool_shutdown(dev, pool, KJOB_SHUTDOWN_NOW, 0, &stats), 0);
	wait_until(kjob_pool_get_stats(dev, pool, &(struct kjob_pool_stats){}) == -ENOENT);
	return stats;
}

struct kjob_desc make_job(uint64_t pool, const char *op, uint64_t id, uint64_t arg)
{
	struct kjob_op_info info;

	assert_int_equal(kjob_op_find(dev, op, &info), 0);
	return (struct kjob_desc){ .id = id, .pool = pool, .op = info.id, .args = { arg } };
}

uint32_t create_plan(struct kjob_plan plan)
{
	int id = kjob_plan_create(dev, &plan);

	assert_in_range(id, 1, INT_MAX);
	return id;
}

struct kjob_desc attach_plan(uint32_t plan, struct kjob_desc desc)
{
	desc.plan = plan;
	return desc;
}

struct kjob_desc make_hash_job(uint64_t pool, int fd)
{
	struct kjob_desc desc = make_job(pool, "sha256", 0, fd);

	desc.args[2] = KJOB_TO_END;
	return desc;
}

struct kjob_desc make_endless_job(uint64_t pool, const char *op)
{
	struct kjob_desc desc = make_job(pool, op, 0, HOUR);

	if (!strcmp(op, "primes")) {
		desc.args[0] = 0;
		desc.args[1] = 1000000000000;
	} else if (!strcmp(op, "sha256") || !strcmp(op, "sum")) {
		desc.args[0] = create_memfd("", 0);
		desc.args[2] = KJOB_TO_END;
		assert_int_equal(ftruncate((int)desc.args[0], 1LL << 40), 0);
	}
	return desc;
}

void submit_job(struct kjob_desc desc)
{
	assert_int_equal(kjob_submit(dev, &desc, 1), 1);
}

void submit_jobs(struct kjob_desc desc, unsigned int count)
{
	struct kjob_desc *descs = calloc(count, sizeof(*descs));
	int submitted;

	assert_non_null(descs);
	for (unsigned int i = 0; i < count; i++, desc.id++)
		descs[i] = desc;
	submitted = kjob_submit(dev, descs, count);
	free(descs);
	assert_int_equal(submitted, count);
}

void block_workers(uint64_t pool, uint64_t id, unsigned int count)
{
	submit_jobs(make_job(pool, "sleep", id, HOUR), count);
	wait_until(get_stats(pool).blocked_workers == count);
}

struct kjob_completion collect_job(void)
{
	struct kjob_completion completion;

	assert_int_equal(kjob_collect(dev, &completion, 1, 1, TEST_TIMEOUT_NS), 1);
	return completion;
}

void collect_jobs(struct kjob_completion *by_id, unsigned int count)
{
	memset(by_id, 0, count * sizeof(*by_id));
	for (unsigned int i = 0; i < count; i++) {
		struct kjob_completion completion = collect_job();

		assert_in_range(completion.id, 0, count - 1);
		assert_int_equal(by_id[completion.id].outcome, KJOB_PENDING);
		by_id[completion.id] = completion;
	}
}

struct kjob_completion run_job(struct kjob_desc desc)
{
	submit_job(desc);
	return collect_job();
}

uint32_t get_uncollected_count(void)
{
	struct kjob_info info;

	assert_int_equal(kjob_get_info(dev, &info), 0);
	return info.uncollected;
}

void assert_rejected(struct kjob_desc desc, int error)
{
	assert_completion(run_job(desc), desc.id, KJOB_REJECTED, error);
}

pid_t start_child(void (*body)(void))
{
	pid_t child;

	fflush(NULL);
	child = fork();
	assert_true(child >= 0);
	if (child)
		return child;
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	setvbuf(stdout, NULL, _IONBF, 0);
	body();
	_exit(0);
}

int wait_for_child(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, 0), child);
	return status;
}

void run_in_child(void (*body)(void))
{
	assert_int_equal(wait_for_child(start_child(body)), 0);
}

void *map_shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	assert_true(memory != MAP_FAILED);
	return memory;
}

void switch_user(uid_t uid)
{
	assert_int_equal(setresgid(uid, uid, uid), 0);
	assert_int_equal(setresuid(uid, uid, uid), 0);
}

void *map_before_guard_page(size_t size)
{
	char *pages =
		mmap(NULL, 2UL * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_int_equal(mprotect(pages + PAGE, PAGE, PROT_NONE), 0);
	return pages + PAGE - size;
}

int create_memfd(const void *data, size_t size)
{
	int fd = memfd_create("test", MFD_CLOEXEC);

	assert_int_equal(write(fd, data, size), size);
	return fd;
}

int open_file(const char *path, int flags)
{
	int fd = open(path, flags | O_CLOEXEC);

	if (fd < 0)
		fail_msg("%s: %s", path, strerror(errno));
	return fd;
}

FILE *open_stream(const char *path)
{
	FILE *stream = fopen(path, "re");

	if (!stream)
		fail_msg("%s: %s", path, strerror(errno));
	return stream;
}

void write_text(const char *path, const char *text)
{
	int fd = open_file(path, O_WRONLY);

	if (write(fd, text, strlen(text)) < 0)
		fail_msg("%s: %s", path, strerror(errno));
	close(fd);
}

const char *read_text(const char *path)
{
	static char text[4096];
	int fd = open_file(path, O_RDONLY);
	ssize_t size = read(fd, text, sizeof(text) - 1);

	if (size < 0)
		fail_msg("%s: %s", path, strerror(errno));
	else
		text[size] = '\0';
	close(fd);
	return text;
}

static bool has_executable(pid_t pid)
{
	char path[PATH_MAX], first_byte;

	snprintf(path, sizeof(path), "/proc/%d/exe", pid);
	return readlink(path, &first_byte, 1) > 0;
}

pid_t find_kernel_thread(bool (*visit)(pid_t thread, const char *data), const char *data)
{
	DIR *processes = opendir("/proc");
	struct dirent *entry;
	pid_t found = 0;

	if (!processes)
		abort();
	while (!found && (entry = readdir(processes))) {
		pid_t pid = strtol(entry->d_name, NULL, 10);

		if (pid && !has_executable(pid) && visit(pid, data))
			found = pid;
	}
	closedir(processes);
	return found;
}

bool has_name_prefix(pid_t thread, const char *prefix)
{
	char path[PATH_MAX], name[64] = "";
	ssize_t size;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", thread);
	/* The thread may have exited. */
	fd = open(path, O_RDONLY | O_CLOEXEC);
	size = read(fd, name, sizeof(name) - 1);
	close(fd);
	return size > 0 && !strncmp(name, prefix, strlen(prefix));
}

void run_suspend_cycle(void)
{
	write_text("/sys/module/suspend/parameters/pm_test_delay", "0");
	write_text("/sys/power/pm_test", "freezer");
	write_text("/sys/power/state", "freeze");
	write_text("/sys/power/pm_test", "none");
}

void load_module(const char *name)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s.ko", getenv("KJOB_MODULES") ?: ".", name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || syscall(SYS_finit_module, fd, "", 0))
		fail_msg("%s: %s", path, strerror(errno));
	close(fd);
}

int unload_module(const char *name)
{
	return syscall(SYS_delete_module, name, O_NONBLOCK) ? -errno : 0;
}

void wait_for_cleanup(void)
{
	wait_until(kjob_pool_next(dev, &(struct kjob_pool_params){}) == -ENOENT);
	wait_until(!strcmp(read_text("/sys/module/kjob/refcnt"), "1\n"));
}
