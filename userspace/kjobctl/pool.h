/* SPDX-License-Identifier: MIT */
/* Creates and looks up pools. On failure, these functions print an error and exit. */
#ifndef KJOBCTL_POOL_H
#define KJOBCTL_POOL_H

#include "parse/pool_options.h"

/* These return the pool's id. The policy defaults to KJOB_BLOCK. */
uint64_t create_named_pool(const char *name, const struct pool_options *options);
uint64_t create_private_pool(const char *name, const struct pool_options *options,
			     uint32_t default_capacity);
/* Creates a private pool named COMMAND.PID. */
uint64_t create_command_pool(const char *command, const struct pool_options *options,
			     uint32_t default_capacity);

/* Returns the id of the named pool @name. Exits if there is none or it is of another kind. */
uint64_t find_named_pool(const char *name);

/* As check_result(), for a call that creates, changes or shuts down the pool @name. */
void check_pool_result(int ret, const char *verb, const char *name);

/* @cpus is the pool's CPU mask. */
typedef void (*pool_visitor)(const struct kjob_pool_params *pool, const struct cpus *cpus,
			     const struct kjob_pool_stats *stats, void *context);

/*
 * Calls @visit on each pool that @selector matches, in the order of their ids, or
 * exits if it matches none. NULL matches every pool. A name matches the pools that
 * have it, but no private pool if a named pool does. A number that is no pool's name,
 * or that follows a '+', is an id.
 */
void visit_pools(const char *selector, pool_visitor visit, void *context);

bool is_private_pool(const struct kjob_pool_params *pool);

/* Returns false and leaves @stats unchanged if the pool no longer exists. */
bool read_pool_stats(uint64_t pool, struct kjob_pool_stats *stats);

const char *get_pool_state_name(enum kjob_pool_state state);
const char *get_pool_policy_name(const struct kjob_pool_params *pool);

/* Returns the number of slots that @pool has in addition to one per worker. */
uint32_t get_pool_capacity(const struct kjob_pool_params *pool);

#endif
