/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_DEVICE_IOCTL_H
#define KJOB_DEVICE_IOCTL_H

struct file;

long kjob_ioctl(struct file *filp, unsigned int command, unsigned long arg);

#endif /* KJOB_DEVICE_IOCTL_H */
