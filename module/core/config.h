/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Pool configuration. See config.c.
 */
#ifndef KJOB_CORE_CONFIG_H
#define KJOB_CORE_CONFIG_H

#include <linux/kjob.h>

int kjob_config_init(struct kjob_pool *pool, const struct kjob_pool_config *config);
void kjob_config_update_cpus(struct kjob_pool *pool);

#endif /* KJOB_CORE_CONFIG_H */
