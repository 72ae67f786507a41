/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_MONITOR_WATCHDOG_H
#define KJOB_MONITOR_WATCHDOG_H

#include <linux/kjob.h>

int kjob_watchdogs_init(void);
void kjob_watchdogs_exit(void);
void kjob_watchdog_init(struct kjob_pool *pool);
void kjob_watchdog_arm(struct kjob_pool *pool);

#endif /* KJOB_MONITOR_WATCHDOG_H */
