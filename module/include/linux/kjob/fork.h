/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Fork and join, and the parallel loops built on them.
 */
#ifndef _LINUX_KJOB_FORK_H
#define _LINUX_KJOB_FORK_H

#include <linux/kjob/job.h>

void kjob_fork(struct kjob *parent, struct kjob *child);
long kjob_join(struct kjob *child);
void kjob_join_all(struct kjob *parent);

/* The maximum size in bytes of a value of kjob_parallel_reduce(). */
#define KJOB_REDUCE_MAX 32

/**
 * struct kjob_loop - a loop over the indices from @start up to but not @end
 * @start: the first index
 * @end: one past the last; the loop is empty if this is not above @start
 * @grain: the maximum number of indices in one call of @body. Zero chooses a grain that
 *	gives each CPU several calls
 * @body: handles the indices from @from up to @to, and for a reduction stores
 *	their value in @value. It may sleep, and should poll kjob_should_stop()
 *	on @job if it runs for long. It returns 0 or a negative errno
 * @combine: for a reduction, folds @right into @left, the value of the indices
 *	just before. It must be associative, and need not be commutative
 * @data: passed to @body and @combine
 */
struct kjob_loop {
	u64 start;
	u64 end;
	u64 grain;
	int (*body)(struct kjob *job, u64 from, u64 to, void *value, void *data);
	void (*combine)(void *left, const void *right, void *data);
	void *data;
};

int kjob_parallel_for(struct kjob_pool *pool, const struct kjob_loop *loop);
int kjob_parallel_reduce(struct kjob_pool *pool, const struct kjob_loop *loop, void *value,
			 size_t size);

#endif /* _LINUX_KJOB_FORK_H */
