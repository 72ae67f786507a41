// SPDX-License-Identifier: MIT
/*
 * File arguments on sysfs, on a block device and on FUSE.
 */
#include <linux/fuse.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "fixture.h"

#define PARAMETERS "/sys/module/kjob_test_ops/parameters/"
#define BLOCK_DEVICE "/dev/ram0"
#define MOUNT_POINT "/dev/shm/kjob-files"
#define DATA_PATH MOUNT_POINT "/data"
#define DATA_SIZE (64 * 1024 + 1500)
#define CGROUP "/sys/fs/cgroup/kjob-files"

static int load_test_ops(void **state)
{
	load_module("kjob_test_ops");
	return open_device(state);
}

static int unload_test_ops(void **state)
{
	return close_device(state) || unload_module("kjob_test_ops");
}

/* Closes the file argument of @desc, so that the job has the last reference to it. */
static void submit_and_close(struct kjob_desc desc)
{
	submit_job(desc);
	close((int)desc.args[0]);
}

static void a_read_is_retried_after_a_restart_code(void **state)
{
	uint64_t pool =
		POOL(.core_workers = 1, .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);
	uint64_t queueing_pool = POOL(.core_workers = 1);
	struct kjob_completion completion;

	submit_and_close(
		make_hash_job(queueing_pool, open_file(PARAMETERS "restarting", O_RDONLY)));
	assert_completion(collect_job(), 0, KJOB_SUCCEEDED, 3);
	assert_completion(run_job(make_job(queueing_pool, "signal-pending", 0, 0)), 0,
			  KJOB_SUCCEEDED, 0);

	block_workers(pool, 1, 1);
	submit_and_close(make_hash_job(pool, open_file(PARAMETERS "restarting", O_RDONLY)));
	completion = collect_job();
	assert_completion(completion, 0, KJOB_SUCCEEDED, 3);
	assert_int_equal(completion.worker, KJOB_WORKER_INLINE);
}

static void a_cancel_stops_the_retries_of_a_read(void **state)
{
	uint64_t pool = POOL(.core_workers = 1);

	submit_and_close(make_hash_job(pool, open_file(PARAMETERS "always_restarting", O_RDONLY)));
	wait_until(get_stats(pool).blocked_workers == 1);
	assert_int_equal(kjob_cancel(dev, 0), 1);
	assert_completion(collect_job(), 0, KJOB_INTERRUPTED, -EINTR);
}

static void run_program(char *const argv[])
{
	pid_t child;

	assert_int_equal(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ), 0);
	assert_int_equal(wait_for_child(child), 0);
}

static void mount_block_device(void)
{
	assert_int_equal(mount(BLOCK_DEVICE, MOUNT_POINT, "ext2", 0, NULL), 0);
}

/* Creates an unmounted file system with one file, all of whose bytes are 1. */
static int create_file_system(void **state)
{
	static char data[DATA_SIZE];
	int fd;

	if (access(BLOCK_DEVICE, F_OK))
		run_program((char *[]){ "modprobe", "--all", "brd", "ext4", NULL });
	run_program((char *[]){ "mke2fs", "-qF", "-t", "ext2", BLOCK_DEVICE, "512k", NULL });
	assert_int_equal(mkdir(MOUNT_POINT, 0755), 0);
	mount_block_device();
	fd = creat(DATA_PATH, 0644);
	assert_int_equal(write(fd, memset(data, 1, sizeof(data)), sizeof(data)), sizeof(data));
	close(fd);
	return umount(MOUNT_POINT);
}

static int remove_mount_point(void **state)
{
	return rmdir(MOUNT_POINT);
}

static int mount_and_open(void **state)
{
	mount_block_device();
	return open_device(state);
}

static int close_and_unmount(void **state)
{
	return close_device(state) || umount2(MOUNT_POINT, MNT_DETACH);
}

static void a_collected_job_does_not_keep_its_mount_busy(void **state)
{
	uint64_t pool = POOL(.core_workers = 1);
	struct kjob_desc desc = make_hash_job(pool, -1);

	for (int i = 0; i < 6; i++) {
		/* The delay lets the descriptor be closed before the job ends. */
		desc.plan = i % 2 ? PLAN(.delay_ns = 5 * MS) : 0;
		desc.args[0] = open_file(DATA_PATH, O_RDONLY);
		submit_and_close(desc);
		assert_completion(collect_job(), 0, KJOB_SUCCEEDED, DATA_SIZE);
		assert_int_equal(umount(MOUNT_POINT), 0);
		mount_block_device();
	}
}

static void o_direct_files_may_have_any_size_and_range(void **state)
{
	static const struct {
		uint64_t offset, length;
		int64_t expected_size;
	} ranges[] = {
		{ 0, KJOB_TO_END, DATA_SIZE },
		{ DATA_SIZE - 1500, KJOB_TO_END, 1500 },
		{ 3, KJOB_TO_END, DATA_SIZE - 3 },
		{ 0, 5, 5 },
	};
	uint64_t pool = POOL();
	int fd = open_file(DATA_PATH, O_RDONLY | O_DIRECT);

	for (size_t i = 0; i < 2 * ARRAY_SIZE(ranges); i++) {
		struct kjob_desc desc = make_job(pool, i % 2 ? "sum" : "sha256", i, fd);

		desc.args[1] = ranges[i / 2].offset;
		desc.args[2] = ranges[i / 2].length;
		assert_completion(run_job(desc), i, KJOB_SUCCEEDED, ranges[i / 2].expected_size);
	}
	close(fd);
}

static uint64_t named_pool;

static void hash_in_cgroup(void)
{
	int fd = open_file(DATA_PATH, O_RDONLY);

	write_text(CGROUP "/cgroup.procs", "0");
	assert_completion(run_job(make_hash_job(named_pool, fd)), 0, KJOB_SUCCEEDED, DATA_SIZE);
}

static void reads_are_charged_to_the_submitters_block_cgroup(void **state)
{
	const char *field;
	long read_bytes;

	write_text("/sys/fs/cgroup/cgroup.subtree_control", "+io");
	assert_int_equal(mkdir(CGROUP, 0755), 0);
	named_pool = POOL(.kind = KJOB_KIND_NAMED, .core_workers = 1);
	run_in_child(hash_in_cgroup);
	stop_pool(named_pool);
	field = strstr(read_text(CGROUP "/io.stat"), "rbytes=");
	read_bytes = field ? strtol(field + strlen("rbytes="), NULL, 10) : 0;
	wait_until(!rmdir(CGROUP));
	assert_in_range(read_bytes, DATA_SIZE, 2 * DATA_SIZE);
}

/* A FUSE server whose root is a 3-byte file. It replies to reads once @reads_allowed is set. */
static struct {
	atomic_bool read_received;
	atomic_bool reads_allowed;
} *fuse_state;
static int fuse_fd;

static void send_fuse_reply(uint64_t unique, int error, const void *data, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, error, unique };
	struct iovec parts[] = { { &header, sizeof(header) }, { (void *)data, size } };

	assert_int_equal(writev(fuse_fd, parts, ARRAY_SIZE(parts)), header.len);
}

static void run_fuse_server(void)
{
	const struct fuse_init_out init = {
		.major = FUSE_KERNEL_VERSION,
		.minor = FUSE_KERNEL_MINOR_VERSION,
		.max_write = PAGE,
	};
	const struct fuse_attr_out attributes = {
		.attr = { .ino = FUSE_ROOT_ID, .size = 3, .mode = S_IFREG | 0444, .nlink = 1 },
	};
	union {
		struct fuse_in_header header;
		char bytes[FUSE_MIN_READ_BUFFER];
	} request;

	while (read(fuse_fd, &request, sizeof(request)) > 0) {
		uint64_t unique = request.header.unique;

		switch (request.header.opcode) {
		case FUSE_INIT:
			send_fuse_reply(unique, 0, &init, sizeof(init));
			break;
		case FUSE_GETATTR:
			send_fuse_reply(unique, 0, &attributes, sizeof(attributes));
			break;
		case FUSE_OPEN:
			send_fuse_reply(unique, 0, &(struct fuse_open_out){},
					sizeof(struct fuse_open_out));
			break;
		case FUSE_READ:
			fuse_state->read_received = true;
			wait_until(fuse_state->reads_allowed);
			send_fuse_reply(unique, 0, "abc", 3);
			break;
		default:
			send_fuse_reply(unique, -EOPNOTSUPP, NULL, 0);
		}
	}
}

static void suspend_completes_while_a_job_waits_for_a_fuse_server(void **state)
{
	const char *path = MOUNT_POINT "/fuse";
	char options[128];
	pid_t server;

	if (access("/dev/fuse", F_OK))
		run_program((char *[]){ "modprobe", "fuse", NULL });
	fuse_state = map_shared_memory(sizeof(*fuse_state));
	fuse_fd = open_file("/dev/fuse", O_RDWR);
	snprintf(options, sizeof(options), "fd=%d,rootmode=%o,user_id=0,group_id=0", fuse_fd,
		 S_IFREG);
	assert_int_equal(mknod(path, S_IFREG | 0444, 0), 0);
	assert_int_equal(mount("test", path, "fuse", MS_RDONLY, options), 0);
	server = start_child(run_fuse_server);
	close(fuse_fd);

	submit_job(make_hash_job(POOL(), open_file(path, O_RDONLY)));
	wait_until(fuse_state->read_received);
	run_suspend_cycle();
	fuse_state->reads_allowed = true;
	assert_completion(collect_job(), 0, KJOB_SUCCEEDED, 3);

	kill(server, SIGKILL);
	assert_int_equal(wait_for_child(server), SIGKILL);
	assert_int_equal(umount2(path, MNT_DETACH), 0);
}

#define SYSFS_TEST(test) cmocka_unit_test_setup_teardown(test, load_test_ops, unload_test_ops)
#define MOUNT_TEST(test) cmocka_unit_test_setup_teardown(test, mount_and_open, close_and_unmount)

int main(void)
{
	const struct CMUnitTest tests[] = {
		SYSFS_TEST(a_read_is_retried_after_a_restart_code),
		SYSFS_TEST(a_cancel_stops_the_retries_of_a_read),
		MOUNT_TEST(o_direct_files_may_have_any_size_and_range),
		MOUNT_TEST(reads_are_charged_to_the_submitters_block_cgroup),
		MOUNT_TEST(a_collected_job_does_not_keep_its_mount_busy),
		MOUNT_TEST(suspend_completes_while_a_job_waits_for_a_fuse_server),
	};

	return cmocka_run_group_tests_name("files", tests, create_file_system, remove_mount_point);
}
