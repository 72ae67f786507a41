// SPDX-License-Identifier: GPL-2.0-only
#include <linux/sizes.h>
#include <linux/slab.h>

#include "ops.h"

#define BUFFER_SIZE SZ_32K
#define CHUNK_SIZE SZ_1M

struct file_chunks {
	struct kjob_call *call;
	u64 count;
};

static void add_values(void *left, const void *right, void *data)
{
	*(u64 *)left += *(const u64 *)right;
}

/* Runs @loop in the pool of @call, and returns the total of its u64 values. */
long kjob_reduce_sum(struct kjob_call *call, struct kjob_loop *loop)
{
	u64 total = 0;
	int err;

	loop->combine = add_values;
	err = kjob_parallel_reduce(kjob_pool_of(call->job), loop, &total, sizeof(total));
	if (err)
		return err;
	return total > LONG_MAX ? -EOVERFLOW : total;
}

/* The last chunk reads until end of file, because the reported size may be wrong. */
static int sum_chunks(struct kjob *job, u64 first, u64 end, void *value, void *data)
{
	u8 *buffer __free(kvfree) = NULL;
	const struct file_chunks *file = data;
	u64 from = first * CHUNK_SIZE, to = end == file->count ? U64_MAX : end * CHUNK_SIZE;
	u64 sum = 0;

	buffer = kjob_call_alloc(file->call, BUFFER_SIZE);
	if (!buffer)
		return -ENOMEM;
	while (from < to) {
		ssize_t size = kjob_op_checkpoint(job) ?:
				       kjob_call_read(file->call, buffer,
						      min_t(u64, to - from, BUFFER_SIZE), from);

		if (size < 0)
			return size;
		if (!size)
			break;
		for (ssize_t i = 0; i < size; i++)
			sum += buffer[i];
		from += size;
	}
	*(u64 *)value = sum;
	return 0;
}

static long run_sum(struct kjob_call *call)
{
	struct file_chunks file = { call, kjob_call_file_size(call) / CHUNK_SIZE + 1 };
	struct kjob_loop loop = { .end = file.count, .body = sum_chunks, .data = &file };

	return kjob_reduce_sum(call, &loop);
}

const struct kjob_op kjob_op_sum = {
	.name = "sum",
	.summary = "Add up the bytes of a file, in parallel",
	.owner = THIS_MODULE,
	.args = { { .name = "file", .type = KJOB_ARG_FILE } },
	.run = run_sum,
};
