// SPDX-License-Identifier: MIT
#include "inject.h"

#include <limits.h>

#define FAILSLAB "/sys/kernel/debug/failslab/"
#define FAIL_PAGE "/sys/kernel/debug/fail_page_alloc/"

static struct {
	pid_t task;
	int fail_nth_fd, make_it_fail_fd;
	unsigned int nth, error_count;
	bool injected;
} sweep;

static long failures_allowed;

bool can_inject_faults(void)
{
	return !access(FAILSLAB, F_OK);
}

static void set_fault_attribute(const char *name, const char *value)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), FAILSLAB "%s", name);
	write_text(path, value);
	snprintf(path, sizeof(path), FAIL_PAGE "%s", name);
	write_text(path, value);
}

static int open_proc_file(pid_t task, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/proc/%d/%s", task, name);
	return open(path, O_RDWR | O_CLOEXEC);
}

static bool set_make_it_fail(pid_t thread, const char *value)
{
	int fd = open_proc_file(thread, "make-it-fail");

	/* The thread may have exited. */
	if (fd >= 0 && write(fd, value, 1) < 0)
		assert_int_equal(errno, ESRCH);
	close(fd);
	return false;
}

int enable_fault_injection(void **state)
{
	set_fault_attribute("verbose", "0");
	set_fault_attribute("task-filter", "Y");
	set_fault_attribute("ignore-gfp-wait", "N");
	write_text(FAIL_PAGE "ignore-gfp-highmem", "N");
	write_text(FAIL_PAGE "min-order", "0");
	write_text("/sys/kernel/debug/fail_usercopy/verbose", "0");
	return 0;
}

int disable_fault_injection(void **state)
{
	set_fault_attribute("probability", "0");
	find_kernel_thread(set_make_it_fail, "0");
	set_fault_attribute("ignore-gfp-wait", "Y");
	return 0;
}

static void fail_allocations(long times, unsigned int after_bytes)
{
	char text[32];

	failures_allowed = times;
	snprintf(text, sizeof(text), "%ld", times);
	write_text(FAILSLAB "times", text);
	snprintf(text, sizeof(text), "%u", after_bytes);
	write_text(FAILSLAB "space", text);
	write_text(FAILSLAB "probability", "100");
}

void begin_sweep(pid_t task)
{
	sweep = (typeof(sweep)){
		.task = task,
		.fail_nth_fd = open_proc_file(task, "fail-nth"),
		.make_it_fail_fd = open_proc_file(task, "make-it-fail"),
		.injected = true,
	};
	assert_true(sweep.fail_nth_fd >= 0 && sweep.make_it_fail_fd >= 0);
	fail_allocations(INT_MAX, 0);
}

bool advance_sweep(void)
{
	sweep.nth++;
	if (sweep.injected)
		return true;
	close(sweep.fail_nth_fd);
	close(sweep.make_it_fail_fd);
	write_text(FAILSLAB "probability", "0");
	/* If no call failed, the faults were not injected into the code under test. */
	assert_true(sweep.error_count);
	printf("# %u faults caused %u errors\n", sweep.nth - 2, sweep.error_count);
	return false;
}

void arm_fault(void)
{
	char text[16];
	int length = snprintf(text, sizeof(text), "%u", sweep.nth);

	/*
	 * make-it-fail takes effect once fail-nth reaches 0. Leave it clear on kthreadd,
	 * because new threads would inherit it.
	 */
	if (sweep.task != KTHREADD_PID)
		assert_int_equal(pwrite(sweep.make_it_fail_fd, "1", 1, 0), 1);
	assert_int_equal(pwrite(sweep.fail_nth_fd, text, length, 0), length);
}

/* copy_process() reports one of its failed allocations as -EAGAIN. */
static bool is_expected_error(int err)
{
	return err == -ENOMEM || err == (sweep.task == KTHREADD_PID ? -EAGAIN : -EFAULT);
}

int disarm_fault(int ret)
{
	char remaining = 0;

	/* If the call did not trigger the fault, this pread() or pwrite() may. */
	sweep.injected = pread(sweep.fail_nth_fd, &remaining, 1, 0) == 1 && remaining == '0';
	while (pwrite(sweep.fail_nth_fd, "0", 1, 0) < 0)
		assert_int_equal(errno, EFAULT);
	assert_int_equal(pwrite(sweep.make_it_fail_fd, "0", 1, 0), 1);
	if (ret < 0 && !(sweep.injected && is_expected_error(ret)))
		fail_msg("fault %u: unexpected result %d", sweep.nth, ret);
	sweep.error_count += ret < 0;
	return ret;
}

/* A new thread inherits make-it-fail from kthreadd. */
void fail_kthread_allocations(void)
{
	find_kernel_thread(set_make_it_fail, "1");
	write_text(FAIL_PAGE "times", "-1");
	write_text(FAIL_PAGE "probability", "100");
	fail_allocations(INT_MAX, 0);
}

/* A nonzero fail-nth exempts kthreadd itself from make-it-fail, and is not inherited. */
void fail_new_kthread_allocation(unsigned int bytes)
{
	write_text("/proc/2/fail-nth", "1000000");
	set_make_it_fail(KTHREADD_PID, "1");
	fail_allocations(1, bytes);
}

bool restore_kthread_allocations(void)
{
	set_fault_attribute("probability", "0");
	write_text("/proc/2/fail-nth", "0");
	set_make_it_fail(KTHREADD_PID, "0");
	return strtol(read_text(FAILSLAB "times"), NULL, 10) != failures_allowed;
}
