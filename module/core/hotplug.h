/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * CPU topology and hotplug. See hotplug.c.
 */
#ifndef KJOB_CORE_HOTPLUG_H
#define KJOB_CORE_HOTPLUG_H

#include <linux/kjob.h>

struct kjob_worker;

void kjob_bind_worker(struct kjob_worker *worker);
void kjob_rebind_self(struct kjob_worker *worker);
int kjob_hotplug_init(void);
void kjob_hotplug_exit(void);
int kjob_hotplug_attach(struct kjob_pool *pool, const struct kjob_pool_config *config);
void kjob_hotplug_detach(struct kjob_pool *pool);
void kjob_apply_affinity(struct kjob_pool *pool, bool cpus_changed);

#endif /* KJOB_CORE_HOTPLUG_H */
