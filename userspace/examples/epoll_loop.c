// SPDX-License-Identifier: MIT
/*
 * Keeps a window of jobs in flight from an event loop that never blocks in kjob.
 * Build: cc epoll_loop.c $(pkg-config --cflags --libs kjob)
 */
#include <err.h>
#include <kjob.h>
#include <stdio.h>
#include <sys/epoll.h>

#define JOBS 1000
#define WINDOW 256

int main(void)
{
	/* The pool has a slot for each job of the window, so no job is rejected. */
	struct kjob_pool_params pool = { .name = "example", .capacity = WINDOW };
	int fd = kjob_open(), epoll = epoll_create1(EPOLL_CLOEXEC);
	int submitted = 0, ended = 0, succeeded = 0;
	struct epoll_event event = { .events = EPOLLIN };
	struct kjob_completion done[WINDOW];
	struct kjob_desc jobs[WINDOW];
	struct kjob_op_info wait;

	if (fd < 0 || kjob_pool_create(fd, &pool) || kjob_op_find(fd, "wait", &wait) ||
	    epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event))
		err(1, KJOB_DEVICE);

	while (ended < JOBS) {
		int count = 0;

		for (int id = submitted; id < JOBS && id < ended + WINDOW; id++)
			jobs[count++] = (struct kjob_desc){
				.id = id,
				.pool = pool.id,
				.op = wait.id,
				.args = { 1000000 },
			};
		count = kjob_submit(fd, jobs, count);
		if (count < 0 || epoll_wait(epoll, &event, 1, -1) < 0)
			err(1, "submitting");
		submitted += count;

		count = kjob_collect(fd, done, 0, WINDOW, KJOB_FOREVER);
		if (count < 0)
			err(1, "collecting");
		for (int i = 0; i < count; i++, ended++)
			succeeded += done[i].outcome == KJOB_SUCCEEDED;
	}
	printf("%d jobs succeeded\n", succeeded);
	return succeeded != JOBS;
}
