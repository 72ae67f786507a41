/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_DEVICE_H
#define KJOB_DEVICE_H

/* Frees files and pools, and runs kjob_deps_run_work(). kjob_device_exit() drains it. */
extern struct workqueue_struct *kjob_device_wq;

int kjob_device_init(void);
void kjob_device_exit(void);

#endif /* KJOB_DEVICE_H */
