/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * kjob: a bounded per-CPU executor with work stealing and rejection policies.
 */
#ifndef _LINUX_KJOB_H
#define _LINUX_KJOB_H

#include <linux/kjob/condition.h>
#include <linux/kjob/fork.h>
#include <linux/kjob/job.h>
#include <linux/kjob/op.h>
#include <linux/kjob/pool.h>
#include <linux/kjob/repeat.h>
#include <linux/kjob/scope.h>
#include <linux/kjob/snapshot.h>
#include <linux/kjob/task.h>

#endif /* _LINUX_KJOB_H */
