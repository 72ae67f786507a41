/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_TASK_TIMER_H
#define KJOB_TASK_TIMER_H

#include <linux/kjob.h>

void kjob_timers_init(void);
void kjob_timers_exit(void);
raw_spinlock_t *kjob_get_timer_lock(const struct kjob_task *task);
void kjob_timer_set(struct kjob_task *task, ktime_t due, ktime_t delay);
void kjob_timer_wake_in(struct kjob_task *task, ktime_t delay);
void kjob_timer_start_timeout(struct kjob_task *task);
void kjob_timer_cancel(struct kjob_task *task);

#endif /* KJOB_TASK_TIMER_H */
