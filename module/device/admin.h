/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Checks for CAP_SYS_ADMIN, which allows managing named pools and seeing all private ones.
 */
#ifndef KJOB_DEVICE_ADMIN_H
#define KJOB_DEVICE_ADMIN_H

#include <linux/capability.h>
#include <linux/user_namespace.h>

static inline bool kjob_is_admin(void)
{
	/* capable() sets PF_SUPERPRIV, while a signal sender may read current->flags. */
	return data_race(capable(CAP_SYS_ADMIN));
}

static inline bool kjob_is_admin_noaudit(void)
{
	/* The same race on current->flags as in kjob_is_admin(). */
	return data_race(ns_capable_noaudit(&init_user_ns, CAP_SYS_ADMIN));
}

#endif /* KJOB_DEVICE_ADMIN_H */
