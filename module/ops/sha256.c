// SPDX-License-Identifier: GPL-2.0-only
#include <crypto/hash.h>
#include <crypto/sha2.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "ops.h"

#define BUFFER_MIN SZ_1K
#define BUFFER_MAX SZ_32K

/* Makes modprobe load the accelerated implementations, if they are modules. */
MODULE_SOFTDEP("pre: sha256");

/* With init_on_alloc, zeroing a large buffer costs more than hashing a small file. */
static size_t get_buffer_size(struct kjob_call *call)
{
	/* A file that reports size zero, as those in /proc do, may have any length. */
	return clamp_t(u64, kjob_call_file_size(call) ?: BUFFER_MAX, BUFFER_MIN, BUFFER_MAX);
}

/* Returns how many bytes it hashed. */
static long hash_range(struct kjob_call *call, struct shash_desc *desc, size_t buffer_size)
{
	void *buffer __free(kvfree) = kjob_call_alloc(call, buffer_size);
	u64 offset = 0;

	if (!buffer)
		return -ENOMEM;
	for (;;) {
		ssize_t size = kjob_call_read(call, buffer, buffer_size, offset);
		int err;

		if (size <= 0)
			return size ?: min_t(u64, offset, LONG_MAX);
		err = crypto_shash_update(desc, buffer, size) ?: kjob_op_checkpoint(call->job);
		if (err)
			return err;
		offset += size;
	}
}

static long digest_range(struct kjob_call *call, struct crypto_shash *tfm)
{
	u8 digest[SHA256_DIGEST_SIZE];
	SHASH_DESC_ON_STACK(desc, tfm);
	long size;
	int err;

	desc->tfm = tfm;
	size = crypto_shash_init(desc) ?: hash_range(call, desc, get_buffer_size(call));
	if (size < 0)
		return size;
	err = crypto_shash_final(desc, digest);
	if (err)
		return err;
	kjob_call_output(call, digest, sizeof(digest));
	return size;
}

/* Allocates a transform per job, to use the fastest loaded implementation without pinning it. */
static long run_sha256(struct kjob_call *call)
{
	struct crypto_shash *tfm = crypto_alloc_shash("sha256", 0, 0);
	long result;

	if (IS_ERR(tfm))
		return PTR_ERR(tfm);
	result = digest_range(call, tfm);
	crypto_free_shash(tfm);
	return result;
}

const struct kjob_op kjob_op_sha256 = {
	.name = "sha256",
	.summary = "Hash a file; the result is the number of bytes read",
	.owner = THIS_MODULE,
	.args = { { .name = "file", .type = KJOB_ARG_FILE } },
	.output = KJOB_OUTPUT_HEX,
	.run = run_sha256,
};
