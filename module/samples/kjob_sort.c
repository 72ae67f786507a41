// SPDX-License-Identifier: GPL-2.0-only
/*
 * A merge sort by fork and join, and a checksum by ordered reduction. Both results are
 * compared with a serial computation on the same keys.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kjob.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/sort.h>

#define KEYS 20000
#define SERIAL_KEYS 1000
#define BASE 1000003

struct slice {
	struct kjob job;
	u32 *keys;
	u32 *scratch;
	size_t n;
};

static int compare_keys(const void *a, const void *b)
{
	u32 left = *(const u32 *)a, right = *(const u32 *)b;

	return (left > right) - (left < right);
}

static void merge_halves(struct slice *slice, size_t half)
{
	size_t left = 0, right = half;
	u32 *keys = slice->keys;

	for (size_t i = 0; i < slice->n; i++) {
		bool take_left = right == slice->n || (left < half && keys[left] <= keys[right]);

		slice->scratch[i] = keys[take_left ? left++ : right++];
	}
	memcpy(keys, slice->scratch, slice->n * sizeof(*keys));
}

static long merge_sort(struct kjob *job)
{
	struct slice *all = container_of(job, struct slice, job);
	size_t half = all->n / 2;
	struct slice left = { .keys = all->keys, .scratch = all->scratch, .n = half };
	struct slice right = { .keys = all->keys + half,
			       .scratch = all->scratch + half,
			       .n = all->n - half };
	long err;

	if (all->n <= SERIAL_KEYS) {
		sort(all->keys, all->n, sizeof(*all->keys), compare_keys, NULL);
		return 0;
	}
	kjob_init(&left.job, merge_sort, NULL);
	kjob_init(&right.job, merge_sort, NULL);
	kjob_fork(job, &left.job);
	kjob_fork(job, &right.job);
	/* Both are on this stack, so both are joined even if one has failed. */
	err = kjob_join(&right.job);
	err = kjob_join(&left.job) ?: err;
	if (!err)
		merge_halves(all, half);
	return err;
}

/* A polynomial in BASE, so the sum depends on the order of the keys and of the subranges. */
struct checksum {
	u64 sum;
	u64 scale;
};

static int checksum_range(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	struct checksum *part = value;
	const u32 *keys = data;

	*part = (struct checksum){ .scale = 1 };
	for (u64 i = from; i < to; i++) {
		part->sum = part->sum * BASE + keys[i];
		part->scale *= BASE;
	}
	return 0;
}

static void combine_checksums(void *left, const void *right, void *data)
{
	const struct checksum *tail = right;
	struct checksum *head = left;

	head->sum = head->sum * tail->scale + tail->sum;
	head->scale *= tail->scale;
}

static int compute_checksum(struct kjob_pool *pool, u32 *keys, struct checksum *result)
{
	const struct kjob_loop loop = {
		.end = KEYS, .body = checksum_range, .combine = combine_checksums, .data = keys
	};

	return kjob_parallel_reduce(pool, &loop, result, sizeof(*result));
}

static int sort_and_verify(struct kjob_pool *pool, u32 *keys, u32 *copy, u32 *scratch)
{
	struct slice all = { .keys = keys, .scratch = scratch, .n = KEYS };
	struct checksum parallel, serial;
	int err;

	get_random_bytes(keys, KEYS * sizeof(*keys));
	memcpy(copy, keys, KEYS * sizeof(*keys));
	sort(copy, KEYS, sizeof(*copy), compare_keys, NULL);
	checksum_range(NULL, 0, KEYS, &serial, copy);

	kjob_init(&all.job, merge_sort, NULL);
	err = kjob_submit(pool, &all.job) ?: kjob_wait(&all.job);
	if (!err)
		err = compute_checksum(pool, keys, &parallel);
	if (err)
		return err;
	pr_info("checksum %016llx in parallel, %016llx serially\n", parallel.sum, serial.sum);
	return parallel.sum == serial.sum && !memcmp(keys, copy, KEYS * sizeof(*keys)) ? 0 : -EIO;
}

static int __init sort_init(void)
{
	const struct kjob_pool_config config = kjob_config_cpu_bound("sort");
	struct kjob_pool *pool __free(kjob_pool_destroy) = kjob_pool_create(&config);
	u32 *keys;
	int err;

	if (IS_ERR(pool))
		return PTR_ERR(pool);
	keys = kvmalloc_array(3 * KEYS, sizeof(*keys), GFP_KERNEL);
	if (!keys)
		return -ENOMEM;
	err = sort_and_verify(pool, keys, keys + KEYS, keys + 2 * KEYS);
	kvfree(keys);
	return err;
}
module_init(sort_init);

static void __exit sort_exit(void)
{
}
module_exit(sort_exit);

MODULE_DESCRIPTION("kjob sample: a parallel merge sort and checksum");
MODULE_LICENSE("GPL");
