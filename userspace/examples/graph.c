// SPDX-License-Identifier: MIT
/*
 * A dependency graph: "render" runs once "fetch" and a retried "flaky" have succeeded.
 * Build: cc graph.c $(pkg-config --cflags --libs kjob)
 */
#include <err.h>
#include <errno.h>
#include <kjob.h>
#include <stdio.h>

#define MS 1000000ULL

enum {
	FETCH,
	FLAKY,
	RENDER,
	JOBS
};

static int check_result(int ret)
{
	if (ret < 0)
		err(1, KJOB_DEVICE);
	return ret;
}

/* Submits one job with its own plan. Returns the plan's id, for use as a dependency. */
static uint32_t submit_job(int fd, const char *op, struct kjob_desc job, struct kjob_plan plan)
{
	struct kjob_op_info info;

	check_result(kjob_op_find(fd, op, &info));
	plan.jobs = 1;
	job.op = info.id;
	job.plan = check_result(kjob_plan_create(fd, &plan));
	check_result(kjob_submit(fd, &job, 1));
	return job.plan;
}

int main(void)
{
	static const char *const names[JOBS] = { "fetch", "flaky", "render" };
	struct kjob_pool_params pool = { .name = "example" };
	struct kjob_completion done[JOBS];
	int fd = check_result(kjob_open());
	uint32_t inputs[2];

	check_result(kjob_pool_create(fd, &pool));
	inputs[0] = submit_job(
		fd, "wait", (struct kjob_desc){ .id = FETCH, .pool = pool.id, .args = { 20 * MS } },
		(struct kjob_plan){ .timeout_ns = 60000 * MS });
	inputs[1] = submit_job(
		fd, "fail",
		(struct kjob_desc){ .id = FLAKY, .pool = pool.id, .args = { EAGAIN, 2 } },
		(struct kjob_plan){ .retries = 2, .backoff_ns = MS });
	submit_job(fd, "spin",
		   (struct kjob_desc){ .id = RENDER, .pool = pool.id, .args = { 5 * MS } },
		   (struct kjob_plan){ .inputs = (uintptr_t)inputs, .nr_inputs = 2 });

	for (int i = 0; i < JOBS; i++) {
		struct kjob_completion completion;

		check_result(kjob_collect(fd, &completion, 1, 1, KJOB_FOREVER));
		done[completion.id] = completion;
	}
	for (int id = 0; id < JOBS; id++)
		printf("%s: %u attempts, result %lld\n", names[id], done[id].attempts,
		       done[id].result);
	return done[RENDER].outcome != KJOB_SUCCEEDED;
}
