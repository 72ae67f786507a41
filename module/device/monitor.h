/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_DEVICE_MONITOR_H
#define KJOB_DEVICE_MONITOR_H

struct kjob;
struct kjob_file;

const char *kjob_request_get_name(const struct kjob *job);
int kjob_ioctl_pool_detail(struct kjob_file *file, void *arg);
int kjob_ioctl_dump(struct kjob_file *file, void *arg);
void kjob_debugfs_init(void);
void kjob_debugfs_exit(void);

#endif /* KJOB_DEVICE_MONITOR_H */
