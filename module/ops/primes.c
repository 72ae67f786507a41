// SPDX-License-Identifier: GPL-2.0-only
/*
 * A segmented sieve of the odd numbers, in which index i stands for 2i + 1.
 */
#include <linux/bitmap.h>
#include <linux/math.h>
#include <linux/math64.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "ops.h"

/* This bounds the table of divisors, and so a job's memory and a segment's time. */
#define NUMBER_MAX 1000000000000ULL
#define SEGMENT_SIZE SZ_32K

struct sieve {
	struct kjob_call *call;
	/* A clear bit for each odd prime up to the square root of the last number. */
	unsigned long *divisors;
	unsigned int nr_bits;
};

/* The index of the square of the number at @index. */
static u64 get_square_index(unsigned int index)
{
	return 2ULL * index * (index + 1);
}

static int find_divisors(struct sieve *sieve)
{
	bitmap_zero(sieve->divisors, sieve->nr_bits);
	__set_bit(0, sieve->divisors);
	for (unsigned int i = 1; get_square_index(i) < sieve->nr_bits; i++) {
		if (kjob_op_checkpoint(sieve->call->job))
			return -EINTR;
		if (test_bit(i, sieve->divisors))
			continue;
		for (unsigned int multiple = get_square_index(i); multiple < sieve->nr_bits;
		     multiple += 2 * i + 1)
			__set_bit(multiple, sieve->divisors);
	}
	return 0;
}

static unsigned int count_segment(const struct sieve *sieve, u8 *is_prime, u64 from,
				  unsigned int size)
{
	unsigned int i, count = 0;

	memset(is_prime, 1, size);
	for_each_clear_bit(i, sieve->divisors, sieve->nr_bits) {
		u32 multiple, prime = 2 * i + 1;

		if (get_square_index(i) >= from + size)
			break;
		if (get_square_index(i) >= from) {
			multiple = get_square_index(i) - from;
		} else {
			div_u64_rem(from - get_square_index(i) - 1, prime, &multiple);
			multiple = prime - 1 - multiple;
		}
		for (; multiple < size; multiple += prime)
			is_prime[multiple] = 0;
	}
	for (i = 0; i < size; i++)
		count += is_prime[i];
	return count;
}

static int count_range(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	u8 *is_prime __free(kvfree) = NULL;
	const struct sieve *sieve = data;
	u64 count = 0;

	is_prime = kjob_call_alloc(sieve->call, SEGMENT_SIZE);
	if (!is_prime)
		return -ENOMEM;
	for (; from < to; from += SEGMENT_SIZE) {
		if (kjob_op_checkpoint(job))
			return -EINTR;
		count += count_segment(sieve, is_prime, from, min_t(u64, to - from, SEGMENT_SIZE));
	}
	*(u64 *)value = count;
	return 0;
}

static long run_primes(struct kjob_call *call)
{
	u64 first = call->args[0], last = call->args[1];
	struct sieve sieve = { .call = call, .nr_bits = int_sqrt64(last) / 2 + 1 };
	struct kjob_loop loop = {
		.start = max(first / 2, 1ULL),
		.end = (last + 1) / 2,
		.body = count_range,
		.data = &sieve,
	};
	long count;

	sieve.divisors = kjob_call_alloc(call, BITS_TO_LONGS(sieve.nr_bits) * sizeof(long));
	if (!sieve.divisors)
		return -ENOMEM;
	count = find_divisors(&sieve) ?: kjob_reduce_sum(call, &loop);
	kvfree(sieve.divisors);
	return count < 0 ? count : count + (first <= 2 && last >= 2);
}

const struct kjob_op kjob_op_primes = {
	.name = "primes",
	.summary = "Count the primes from one number to another, inclusive, in parallel",
	.owner = THIS_MODULE,
	.args = {
		{ .name = "from", .type = KJOB_ARG_INTEGER, .max = NUMBER_MAX },
		{ .name = "to", .type = KJOB_ARG_INTEGER, .max = NUMBER_MAX },
	},
	.allocates = true,
	.run = run_primes,
};
