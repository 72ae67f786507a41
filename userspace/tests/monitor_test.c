// SPDX-License-Identifier: MIT
/*
 * Monitoring pools through the device, debugfs, the kernel log and ftrace.
 */
#include <regex.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "fixture.h"

#define STALL_MS_PATH "/sys/module/kjob/parameters/stall_ms"
#define TRACING "/sys/kernel/tracing/"

/* The next call frees the returned text. */
static const char *get_dump(uint64_t pool)
{
	static char *text;
	int length;

	free(text);
	length = kjob_dump(dev, pool, &text);
	assert_in_range(length, 0, INT32_MAX);
	assert_int_equal(length, strlen(text));
	return text;
}

static bool matches_regex(const char *text, const char *pattern)
{
	regex_t regex;
	bool found;

	assert_false(regcomp(&regex, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB));
	found = !regexec(&regex, text, 0, NULL, 0);
	regfree(&regex);
	return found;
}

static void assert_match(const char *text, const char *pattern, bool is_expected)
{
	if (matches_regex(text, pattern) != is_expected)
		fail_msg("%s match for %s in:\n%s", is_expected ? "no" : "unexpected", pattern,
			 text);
}

/* Counts the unread records of @log_fd that match @pattern. */
static int count_log_matches(int log_fd, const char *pattern)
{
	char record[2048];
	ssize_t size;
	int count = 0;

	while ((size = read(log_fd, record, sizeof(record) - 1)) > 0) {
		record[size] = '\0';
		count += matches_regex(record, pattern);
	}
	return count;
}

static int load_test_ops(void **state)
{
	load_module("kjob_test_ops");
	return open_device(state);
}

static int unload_test_ops(void **state)
{
	write_text(STALL_MS_PATH, "30000");
	write_text("/sys/module/kjob_test_ops/parameters/release", "1");
	close_device(state);
	wait_until(!unload_module("kjob_test_ops"));
	return 0;
}

static void stuck_job_is_dumped_and_logged(void **state)
{
	uint64_t pool = POOL(.name = "stalled", .core_workers = 1);
	int log_fd = open_file("/dev/kmsg", O_RDONLY | O_NONBLOCK);
	const char *worker_pattern =
		"^  worker 0 .*: blocked in job 1 \\(stuck\\), age [0-9]+\\.[0-9]{3}s$";
	bool has_stacks;

	assert_int_equal(lseek(log_fd, 0, SEEK_END), 0);
	write_text(STALL_MS_PATH, "1");
	submit_jobs(make_job(pool, "stuck", 0, 0), 3);
	wait_until(get_stats(pool).stalls && get_stats(pool).blocked_workers);

	assert_match(get_dump(pool), "^pool stalled .*: running 1, queued 2, waiting 0", true);
	assert_match(get_dump(pool), worker_pattern, true);
	/* On Linux 6.1, a module cannot read another thread's stack. */
	has_stacks = !matches_regex(read_text("/proc/sys/kernel/osrelease"), "^6\\.1\\.");
	assert_match(get_dump(0), "run_stuck\\+0x.*\\[kjob_test_ops\\]", has_stacks);
	assert_match(get_dump(0), "cycle", false);
	assert_match(read_text("/sys/kernel/debug/kjob/dump"), worker_pattern, true);
	assert_int_equal(
		count_log_matches(log_fd, "kjob: stalled: .* job stuck has held worker 0 "), 1);
	close(log_fd);
}

static void wait_cycle_is_dumped(void **state)
{
	struct kjob_desc desc = make_job(POOL(.name = "pair", .core_workers = 2), "deadlock", 0, 0);
	struct kjob_plan plan = {};

	/* Only a job with a plan can be waited for in the kernel. */
	desc.plan = kjob_plan_create(dev, &plan);
	submit_jobs(desc, 2);
	wait_until(strstr(get_dump(0),
			  "\ncycle of waits: job 1 (deadlock) -> job 2 (deadlock) -> job 1 "));
}

static void waits_and_scopes_are_listed(void **state)
{
	uint64_t pool = POOL(.name = "planned", .core_workers = 1, .capacity = 2000);
	int outer = kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, 0, 0);
	struct kjob_plan plan = {
		.scope = kjob_scope_create(dev, KJOB_SCOPE_SEQUENCE, outer, 0),
		.delay_ns = HOUR,
	};
	struct kjob_desc desc = make_job(pool, "nop", 0, 0);

	desc.plan = kjob_plan_create(dev, &plan);
	submit_jobs(desc, 1100);
	assert_true(strlen(get_dump(pool)) > 65536);
	assert_match(get_dump(pool), "^  job 1 \\(nop\\) waits for its time, in 3[56][0-9][0-9]\\.",
		     true);
	assert_match(get_dump(pool), "^  and 76 more waiting\nscope 2 .*\n  scope 1 ", true);
	assert_match(get_dump(pool), "\\(sequence\\): members 1100\n    job 1 .* in pool planned$",
		     true);
}

static uint64_t shared_pool, private_pool;

/* Unescaped, this thread name would clear a terminal and forge a line of the dump. */
static void run_inline_with_control_characters_in_name(void)
{
	assert_false(prctl(PR_SET_NAME, "\033[2J\npool \xff"));
	submit_job(make_job(shared_pool, "sleep", 9, HOUR));
}

static void monitor_as_unprivileged_user(void)
{
	struct kjob_latency latency;
	char *text;

	assert_false(open_device(NULL));
	switch_user(NOBODY_UID);
	assert_match(get_dump(0), "^  worker 0 .* job 1 \\(sleep\\)", true);
	assert_match(get_dump(0), "^  inline \\(CPU [0-9]+\\): blocked in job 2 \\(sleep\\)", true);
	assert_match(get_dump(0), "secret|scope|job 3|0x|[0-9a-f]{8}|\\[kjob\\]|2J", false);
	assert_int_equal(kjob_dump(dev, private_pool, &text), -ENOENT);
	assert_int_equal(kjob_pool_get_latency(dev, private_pool, &latency), -ENOENT);
	assert_int_equal(kjob_pool_get_cpu_stats(dev, private_pool, NULL, 0), -ENOENT);
	assert_int_equal(open("/sys/kernel/debug/kjob/dump", O_RDONLY | O_CLOEXEC), -1);
}

static void dump_hides_private_data_and_escapes_names(void **state)
{
	struct kjob_plan plan = { .scope = kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, 0, 0) };
	struct kjob_desc desc;
	pid_t child;

	shared_pool = POOL(.name = "shared", .kind = KJOB_KIND_NAMED, .core_workers = 1,
			   .capacity = KJOB_HANDOFF, .policy = KJOB_CALLER_RUNS);
	private_pool = POOL(.name = "secret");
	desc = make_job(shared_pool, "sleep", 1, HOUR);
	desc.flags = KJOB_JOB_DETACH;
	submit_job(desc);
	desc = make_job(private_pool, "sleep", 2, HOUR);
	desc.plan = kjob_plan_create(dev, &plan);
	submit_job(desc);
	child = start_child(run_inline_with_control_characters_in_name);
	wait_until(matches_regex(get_dump(0), "^scope") &&
		   matches_regex(get_dump(shared_pool), "worker 0 .*blocked") &&
		   matches_regex(get_dump(shared_pool), "inline.*blocked"));

	assert_match(get_dump(0), "^pool secret ", true);
	assert_match(get_dump(0), "^  inline in \\\\x1b\\[2J\\\\x0apool \\\\xff \\(pid ", true);
	assert_match(get_dump(0), "[^ -~]", false);
	run_in_child(monitor_as_unprivileged_user);
	assert_false(kill(child, SIGKILL));
	wait_for_child(child);
	stop_pool(shared_pool);
}

static void latency_and_cpu_stats_are_reported(void **state)
{
	uint64_t pool = POOL(.name = "detailed", .core_workers = 1), accepted = 0, queued = 0;
	struct kjob_latency latency;
	struct kjob_cpu_stats cpus[64];
	int count;

	run_job(make_job(pool, "sleep", 0, 20 * MS));
	block_workers(pool, 1, 1);
	submit_jobs(make_job(pool, "nop", 2, 0), 3);
	assert_int_equal(kjob_pool_get_latency(dev, pool, &latency), 0);
	assert_in_range(latency.run_time.sum_ns, 20 * MS, TEST_TIMEOUT_NS);

	count = kjob_pool_get_cpu_stats(dev, pool, cpus, ARRAY_SIZE(cpus));
	assert_int_equal(count, sysconf(_SC_NPROCESSORS_ONLN));
	for (int i = 0; i < count; i++) {
		assert_int_equal(cpus[i].cpu, i);
		accepted += cpus[i].accepted;
		queued += cpus[i].queued;
	}
	assert_int_equal(accepted, 5);
	assert_int_equal(queued, 3);
	assert_int_equal(kjob_pool_get_cpu_stats(dev, pool, NULL, 0), count);
	assert_int_equal(kjob_pool_get_cpu_stats(dev, pool, NULL, 1), -EFAULT);
	assert_int_equal(kjob_pool_get_latency(dev, 0, &latency), -ENOENT);
}

static void short_buffer_is_not_overrun(void **state)
{
	char text[] = "........";
	struct kjob_dump args = {
		.size = sizeof(args),
		.id = POOL(.name = "p"),
		.text = (uintptr_t)text,
		.text_size = 4,
	};

	assert_int_equal(ioctl(dev, KJOB_IOC_DUMP, &args), 0);
	assert_string_equal(text, "pool....");
	assert_true(args.length > sizeof(text));
	args.reserved = 1;
	assert_int_equal(ioctl(dev, KJOB_IOC_DUMP, &args), -1);
	assert_int_equal(errno, EINVAL);
}

static void ftrace_shows_the_events(void **state)
{
	uint64_t pool = POOL(.name = "traced", .core_workers = 1);
	const char *trace;

	write_text(TRACING "events/kjob/filter", "pool == \"traced\"");
	write_text(TRACING "events/kjob/enable", "1");
	run_job(make_job(pool, "fail", 0, EIO));
	stop_pool(pool);
	write_text(TRACING "events/kjob/enable", "0");
	write_text(TRACING "events/kjob/filter", "0");

	trace = read_text(TRACING "trace");
	assert_match(trace, "kjob_submit: pool=traced pool_id=[0-9]+ job=.* fn=.* \\[kjob\\]$",
		     true);
	assert_match(trace, "kjob_start: pool=traced .* worker=0$", true);
	assert_match(trace, "kjob_end: pool=traced .* outcome=failed result=-5$", true);
	assert_match(trace, "kjob_worker: pool=traced .* worker=0 change=exited$", true);
}

#define OPS_TEST(test) cmocka_unit_test_setup_teardown(test, load_test_ops, unload_test_ops)

int main(void)
{
	const struct CMUnitTest tests[] = {
		OPS_TEST(stuck_job_is_dumped_and_logged),
		OPS_TEST(wait_cycle_is_dumped),
		DEVICE_TEST(waits_and_scopes_are_listed),
		DEVICE_TEST(dump_hides_private_data_and_escapes_names),
		DEVICE_TEST(latency_and_cpu_stats_are_reported),
		DEVICE_TEST(short_buffer_is_not_overrun),
		DEVICE_TEST(ftrace_shows_the_events),
	};

	return cmocka_run_group_tests_name("monitor", tests, NULL, NULL);
}
