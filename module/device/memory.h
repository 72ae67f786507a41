/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Allocations whose number a client controls. They fail with -ENOMEM before the
 * machine or the client's cgroup runs out of memory, and never invoke the OOM killer.
 */
#ifndef KJOB_DEVICE_MEMORY_H
#define KJOB_DEVICE_MEMORY_H

#include <linux/gfp.h>

#define KJOB_GFP_CLIENT (GFP_KERNEL_ACCOUNT | __GFP_RETRY_MAYFAIL | __GFP_NOWARN)

bool kjob_may_allocate(size_t used_bytes, size_t size);

#endif /* KJOB_DEVICE_MEMORY_H */
