/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Adding and retiring workers. See manager.c.
 */
#ifndef KJOB_CORE_MANAGER_H
#define KJOB_CORE_MANAGER_H

#include <linux/kjob.h>

struct kjob_worker;

void kjob_add_workers(struct kjob_pool *pool, unsigned int n);
void kjob_remove_worker(struct kjob_pool *pool);
void kjob_update_concurrency(struct kjob_pool *pool);
bool kjob_would_grow_when_full(const struct kjob_pool *pool);
bool kjob_grow_when_full(struct kjob_pool *pool);
bool kjob_grow_for_work(struct kjob_pool *pool);
bool kjob_may_time_out(const struct kjob_worker *worker);
bool kjob_retire_worker(struct kjob_worker *worker, bool timed_out);
void kjob_release_compensation(struct kjob_pool *pool);
void kjob_recheck_pool(struct kjob_pool *pool);
void kjob_manager_init(struct kjob_pool *pool);
int kjob_spawn_core(struct kjob_pool *pool);

#endif /* KJOB_CORE_MANAGER_H */
