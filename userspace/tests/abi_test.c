// SPDX-License-Identifier: MIT
/*
 * Invalid arguments fail with the documented errno, and lose no job or completion.
 */
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "fixture.h"

/* With no padding, the layout is the same for 32-bit callers. */
static_assert(sizeof(struct kjob_desc) == 64 && sizeof(struct kjob_completion) == 104 &&
		      sizeof(struct kjob_batch) == 48 && sizeof(struct kjob_pool_params) == 96 &&
		      sizeof(struct kjob_plan) == 80 && sizeof(struct kjob_op_info) == 752,
	      "the ABI has changed");

static int call_ioctl(unsigned long command, void *arg)
{
	int ret = ioctl(dev, command, arg);

	return ret < 0 ? -errno : ret;
}

static void info_reports_the_limits(void **state)
{
	struct kjob_info info;

	assert_int_equal(kjob_get_info(dev, &info), 0);
	assert_int_equal(info.abi_version, KJOB_ABI_VERSION);
	assert_true(info.features & KJOB_FEATURE_DETACH);
	assert_int_equal(info.capacity_max, 16777216);
	assert_int_equal(info.workers_max, 4096);
	assert_int_equal(info.user_pools_max, 256);
	assert_int_equal(info.user_workers_max, 4096);
	assert_int_equal(info.uncollected_limit, 4096);

	assert_int_equal(kjob_set_limit(dev, 0), -EINVAL);
	assert_int_equal(kjob_set_limit(dev, 1048577), -EINVAL);
	assert_int_equal(kjob_set_limit(dev, 1048576), 0);
	assert_int_equal(kjob_get_info(dev, &info), 0);
	assert_int_equal(info.uncollected_limit, info.uncollected_max);
}

static void every_ioctl_checks_its_struct(void **state)
{
	for (unsigned long cmd = KJOB_IOC_INFO; cmd <= KJOB_IOC_DUMP; cmd++) {
		uint32_t *truncated = map_before_guard_page(sizeof(uint32_t));
		uint32_t words[512] = { sizeof(uint32_t) };

		assert_int_equal(call_ioctl(cmd, NULL), -EFAULT);
		assert_int_equal(call_ioctl(cmd, words), -EINVAL);
		words[0] = UINT32_MAX;
		assert_int_equal(call_ioctl(cmd, words), -E2BIG);
		words[0] = sizeof(words);
		words[511] = 1;
		assert_int_equal(call_ioctl(cmd, words), -E2BIG);
		*truncated = sizeof(words);
		assert_int_equal(call_ioctl(cmd, truncated), -EFAULT);
	}
	assert_int_equal(call_ioctl(KJOB_IOC_DUMP + 1, NULL), -ENOTTY);
	assert_int_equal(call_ioctl(_IO(KJOB_IOC_TYPE + 1, 0), NULL), -ENOTTY);
}

static void unknown_flags_are_rejected(void **state)
{
	struct kjob_cancellation cancel = { .size = sizeof(cancel), .flags = 4 };
	struct kjob_op_info op = { .size = sizeof(op), .lookup = KJOB_BY_NEXT + 1 };
	struct kjob_pool_report report = { .size = sizeof(report), .id = POOL(), .reserved = 1 };
	struct kjob_batch batch = { .size = sizeof(batch), .nr_jobs = 1, .job_size = 8 };

	assert_int_equal(call_ioctl(KJOB_IOC_CANCEL, &cancel), -EINVAL);
	assert_int_equal(call_ioctl(KJOB_IOC_OP_INFO, &op), -EINVAL);
	assert_int_equal(call_ioctl(KJOB_IOC_POOL_STATS, &report), -EINVAL);
	assert_int_equal(call_ioctl(KJOB_IOC_SUBMIT, &batch), -EINVAL);
	assert_int_equal(kjob_pool_shutdown(dev, report.id, 2, 0, &report.stats), -EINVAL);
	assert_int_equal(kjob_collect(dev, NULL, 2, 1, 0), -EINVAL);
	assert_int_equal(get_stats(report.id).state, KJOB_POOL_RUNNING);
}

static void invalid_pools_are_rejected(void **state)
{
	static const uint64_t empty_mask, absent_cpu_mask[128] = { [0] = 1, [127] = 1 };
	struct kjob_pool_params invalid[] = {
		{ .name = "" },
		{ .name = "a/b" },
		{ .name = "p", .capacity = KJOB_CAPACITY_MAX + 1 },
		{ .name = "p", .core_workers = KJOB_WORKERS_MAX + 1 },
		{ .name = "p", .max_workers = KJOB_WORKERS_MAX + 1 },
		{ .name = "p", .core_workers = 2, .max_workers = 1 },
		{ .name = "p", .policy = KJOB_BLOCK + 1 },
		{ .name = "p", .growth = KJOB_GROW_WHEN_FULL + 1 },
		{ .name = "p", .set = KJOB_PARAM_NICE, .nice = 20 },
		{ .name = "p", .set = KJOB_PARAM_NICE << 1 },
		{ .name = "p", .flags = KJOB_PARAMS_HANDLER },
		{ .name = "p", .kind = KJOB_KIND_KERNEL },
		{ .name = "p", .reserved = 1 },
		{ .name = "p", .cpus = (uintptr_t)&empty_mask, .cpus_size = sizeof(empty_mask) },
		{ .name = "p",
		  .cpus = (uintptr_t)absent_cpu_mask,
		  .cpus_size = sizeof(absent_cpu_mask) },
	};
	struct kjob_pool_params params = { .name = "p", .cpus = 1, .cpus_size = 8 };
	struct kjob_pool_params unterminated = {};

	for (size_t i = 0; i < ARRAY_SIZE(invalid); i++)
		if (kjob_pool_create(dev, &invalid[i]) != -EINVAL)
			fail_msg("invalid[%zu]: expected EINVAL", i);
	assert_int_equal(kjob_pool_create(dev, &params), -EFAULT);
	memset(unterminated.name, 'x', sizeof(unterminated.name));
	assert_int_equal(kjob_pool_create(dev, &unterminated), -EINVAL);
	assert_int_equal(kjob_pool_next(dev, &(struct kjob_pool_params){}), -ENOENT);
}

static void invalid_plans_are_rejected(void **state)
{
	uint32_t unbounded_plan = PLAN(), semaphore = kjob_semaphore_create(dev, 1);
	struct {
		struct kjob_plan plan;
		int error;
	} invalid[] = {
		{ { .flags = KJOB_PLAN_FIXED_DELAY << 1 }, EINVAL },
		{ { .follow = KJOB_ALWAYS + 1 }, EINVAL },
		{ { .runs = 1 }, EINVAL },
		{ { DEPENDENCY(AFTER_ALL, unbounded_plan) }, EINVAL },
		{ { DEPENDENCY(AFTER_ALL, semaphore) }, ENOENT },
		{ { .nr_inputs = 1 }, EFAULT },
		{ { .nr_inputs = KJOB_INPUTS_MAX + 1 }, E2BIG },
		{ { .semaphore = unbounded_plan }, ENOENT },
		{ { .scope = semaphore }, ENOENT },
		{ { .retries = KJOB_RETRIES_MAX + 1 }, ERANGE },
		{ { .backoff_ns = KJOB_BACKOFF_MAX_NS + 1 }, ERANGE },
		{ { .delay_ns = 1ULL << 63 }, ERANGE },
	};

	for (size_t i = 0; i < ARRAY_SIZE(invalid); i++)
		if (kjob_plan_create(dev, &invalid[i].plan) != -invalid[i].error)
			fail_msg("invalid[%zu]: expected errno %d", i, invalid[i].error);
	assert_int_equal(kjob_semaphore_create(dev, 0), -EINVAL);
	assert_int_equal(kjob_scope_create(dev, KJOB_SCOPE_SEQUENCE + 1, 0, 0), -EINVAL);
	assert_int_equal(kjob_scope_create(dev, KJOB_SCOPE_WAIT_ALL, semaphore, 0), -ENOENT);
	assert_int_equal(kjob_scope_cancel(dev, semaphore), -ENOENT);
	assert_int_equal(kjob_release(dev, unbounded_plan, NULL), 0);
	assert_int_equal(kjob_release(dev, unbounded_plan, NULL), -ENOENT);
	assert_rejected(attach_plan(unbounded_plan, make_job(POOL(), "nop", 0, 0)), -ENOENT);
}

static void each_malformed_job_yields_one_completion(void **state)
{
	static const int errors[] = { 0, EINVAL, EINVAL, EINVAL, EOPNOTSUPP, ENOENT, ERANGE, 0 };
	struct kjob_desc descs[ARRAY_SIZE(errors)], valid = make_job(POOL(), "nop", 0, 0);
	unsigned int id_mask = 0;

	for (size_t i = 0; i < ARRAY_SIZE(descs); i++, valid.id++)
		descs[i] = valid;
	descs[1].flags = 1 << 15;
	descs[2].priority = KJOB_PRIO_LOW + 1;
	descs[3].reserved = 1;
	descs[4].op = 0;
	descs[5].pool = ~0ULL;
	descs[6].args[3] = 1;
	assert_int_equal(kjob_submit(dev, descs, ARRAY_SIZE(descs)), ARRAY_SIZE(descs));

	for (size_t i = 0; i < ARRAY_SIZE(descs); i++) {
		struct kjob_completion completion = collect_job();

		assert_int_equal(completion.result, -errors[completion.id]);
		assert_int_equal(completion.outcome,
				 completion.result ? KJOB_REJECTED : KJOB_SUCCEEDED);
		id_mask |= 1U << completion.id;
	}
	assert_int_equal(id_mask, 0xff);
	assert_int_equal(get_uncollected_count(), 0);
	assert_rejected(make_job(valid.pool, "fail", 0, 0), -ERANGE);
	assert_rejected(make_job(valid.pool, "fail", 0, 4096), -ERANGE);
}

static void a_newer_caller_may_have_longer_structs(void **state)
{
	struct {
		struct kjob_desc desc;
		uint64_t extra;
	} descs[2] = {
		{ make_job(POOL(), "nop", 1, 0), 1 },
		{ make_job(POOL(), "nop", 2, 0), 0 },
	};
	struct {
		struct kjob_completion completion;
		uint64_t extra;
	} completions[2];
	struct kjob_batch batch = {
		.size = sizeof(batch),
		.jobs = (uintptr_t)descs,
		.nr_jobs = 2,
		.job_size = sizeof(descs[0]),
		.completions = (uintptr_t)completions,
		.completion_size = sizeof(completions[0]),
		.min_completions = 2,
		.max_completions = 2,
	};

	memset(completions, 0xff, sizeof(completions));
	assert_int_equal(call_ioctl(KJOB_IOC_SUBMIT, &batch), 2);
	assert_completion(completions[0].completion, 1, KJOB_REJECTED, -E2BIG);
	assert_completion(completions[1].completion, 2, KJOB_SUCCEEDED, 0);
	assert_int_equal(completions[0].extra | completions[1].extra, 0);
}

static void invalid_pointers_lose_no_completion(void **state)
{
	struct kjob_desc *descs = map_before_guard_page(3 * sizeof(*descs) + 8);
	struct kjob_completion *short_buffer = map_before_guard_page(sizeof(*short_buffer) + 8);
	struct kjob_batch batch = { .jobs = (uintptr_t)descs, .nr_jobs = 5 };
	uint64_t pool = POOL(.core_workers = 1);

	for (int i = 0; i < 3; i++)
		descs[i] = make_job(pool, "nop", i, 0);
	assert_int_equal(kjob_exchange(dev, &batch), -EFAULT);
	assert_int_equal(batch.submitted, 3);

	assert_int_equal(kjob_collect(dev, NULL, 3, 3, TEST_TIMEOUT_NS), -EFAULT);
	assert_int_equal(kjob_collect(dev, short_buffer, 3, 3, TEST_TIMEOUT_NS), 1);
	assert_completion(*short_buffer, 0, KJOB_SUCCEEDED, 0);
	assert_completion(collect_job(), 1, KJOB_SUCCEEDED, 0);
	assert_completion(collect_job(), 2, KJOB_SUCCEEDED, 0);
	assert_int_equal(get_uncollected_count(), 0);
}

static void a_read_only_struct_has_no_effect(void **state)
{
	struct kjob_desc desc = make_job(POOL(), "nop", 0, 0);
	struct kjob_batch *batch = map_before_guard_page(PAGE);

	*batch = (struct kjob_batch){
		.size = sizeof(*batch),
		.jobs = (uintptr_t)&desc,
		.nr_jobs = 1,
		.job_size = sizeof(desc),
	};
	assert_int_equal(mprotect(batch, PAGE, PROT_READ), 0);
	assert_int_equal(call_ioctl(KJOB_IOC_SUBMIT, batch), -EFAULT);
	assert_int_equal(get_uncollected_count(), 0);
}

static void a_struct_with_a_read_only_tail_has_no_effect(void **state)
{
	char *tail = map_before_guard_page(0);
	struct kjob_pool_params *params = (void *)(tail - sizeof(uint64_t));

	assert_int_equal(mprotect(tail, PAGE, PROT_READ | PROT_WRITE), 0);
	*params = (struct kjob_pool_params){
		.size = sizeof(*params),
		.id = POOL(.capacity = 5),
		.set = KJOB_PARAM_CAPACITY,
		.capacity = 6,
	};
	assert_int_equal(mprotect(tail, PAGE, PROT_READ), 0);
	assert_int_equal(call_ioctl(KJOB_IOC_POOL_SET, params), -EFAULT);
	assert_int_equal(get_stats(params->id).free_places - get_stats(params->id).workers, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(info_reports_the_limits),
		DEVICE_TEST(every_ioctl_checks_its_struct),
		DEVICE_TEST(unknown_flags_are_rejected),
		DEVICE_TEST(invalid_pools_are_rejected),
		DEVICE_TEST(invalid_plans_are_rejected),
		DEVICE_TEST(each_malformed_job_yields_one_completion),
		DEVICE_TEST(a_newer_caller_may_have_longer_structs),
		DEVICE_TEST(invalid_pointers_lose_no_completion),
		DEVICE_TEST(a_read_only_struct_has_no_effect),
		DEVICE_TEST(a_struct_with_a_read_only_tail_has_no_effect),
	};

	return cmocka_run_group_tests_name("abi", tests, NULL, NULL);
}
