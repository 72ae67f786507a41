// SPDX-License-Identifier: MIT
/*
 * Submits one job to a private pool and waits for its result.
 * Build: cc submit_and_wait.c $(pkg-config --cflags --libs kjob)
 */
#include <err.h>
#include <kjob.h>
#include <stdio.h>

int main(void)
{
	struct kjob_pool_params pool = { .name = "example" };
	struct kjob_completion done;
	struct kjob_op_info primes;
	int fd = kjob_open();

	if (fd < 0 || kjob_pool_create(fd, &pool) || kjob_op_find(fd, "primes", &primes))
		err(1, KJOB_DEVICE);
	struct kjob_desc job = { .pool = pool.id, .op = primes.id, .args = { 2, 1000000 } };

	if (kjob_submit(fd, &job, 1) < 0 || kjob_collect(fd, &done, 1, 1, KJOB_FOREVER) < 0)
		err(1, "running the job");
	printf("%lld primes up to a million\n", done.result);
	return done.outcome != KJOB_SUCCEEDED;
}
