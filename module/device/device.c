// SPDX-License-Identifier: GPL-2.0-only
/*
 * /dev/kjob: the misc device and its file operations.
 */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/poll.h>

#include "device.h"
#include "file.h"
#include "ioctl.h"
#include "monitor.h"
#include "pool.h"

struct workqueue_struct *kjob_device_wq __ro_after_init;

static int device_open(struct inode *inode, struct file *filp)
{
	filp->private_data = kjob_file_open();
	return filp->private_data ? nonseekable_open(inode, filp) : -ENOMEM;
}

static int device_release(struct inode *inode, struct file *filp)
{
	kjob_file_close(filp->private_data);
	return 0;
}

static __poll_t device_poll(struct file *filp, struct poll_table_struct *table)
{
	struct kjob_file *file = filp->private_data;

	poll_wait(filp, &file->cq.pollers, table);
	kjob_cq_arm_poll(&file->cq);
	return atomic_read(&file->cq.ready) > 0 ? EPOLLIN | EPOLLRDNORM : 0;
}

static const struct file_operations device_fops = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.poll = device_poll,
	.unlocked_ioctl = kjob_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kjob",
	.fops = &device_fops,
	.mode = 0600,
};

int __init kjob_device_init(void)
{
	int err = kjob_requests_init();

	if (err)
		return err;
	kjob_device_wq = alloc_workqueue("kjob_device", WQ_UNBOUND, 0);
	err = kjob_device_wq ? misc_register(&device) : -ENOMEM;
	if (!err) {
		kjob_debugfs_init();
		return 0;
	}
	if (kjob_device_wq)
		destroy_workqueue(kjob_device_wq);
	kjob_requests_exit();
	return err;
}

void kjob_device_exit(void)
{
	kjob_debugfs_exit();
	misc_deregister(&device);
	kjob_dev_pools_exit();
	destroy_workqueue(kjob_device_wq);
	kjob_requests_exit();
}
