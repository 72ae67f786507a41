/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Flush colors. See flush.c.
 */
#ifndef KJOB_CORE_FLUSH_H
#define KJOB_CORE_FLUSH_H

#include <linux/kjob.h>

bool kjob_is_color_drained(struct kjob_pool *pool, unsigned int epoch);
void kjob_set_flush_color(struct kjob_pool *pool, struct kjob *job, unsigned int color);
void kjob_flush_notify(struct kjob_pool *pool, unsigned int color);

#endif /* KJOB_CORE_FLUSH_H */
