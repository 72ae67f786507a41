/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_DEVICE_SUBMIT_H
#define KJOB_DEVICE_SUBMIT_H

struct kjob_batch;
struct kjob_file;

int kjob_file_submit(struct kjob_file *file, struct kjob_batch *batch);

#endif /* KJOB_DEVICE_SUBMIT_H */
