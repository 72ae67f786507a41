/* SPDX-License-Identifier: MIT */
/* The options that describe a pool. */
#ifndef KJOBCTL_POOL_OPTIONS_H
#define KJOBCTL_POOL_OPTIONS_H

#include <kjob.h>

#include "options.h"
#include "value.h"

/* params.set records which options were given; --cpus sets params.cpus_size instead. */
struct pool_options {
	struct kjob_pool_params params;
	struct cpus cpus;
};

/* Indexed by enum kjob_policy and enum kjob_growth. */
extern const char *const policy_names[];
extern const char *const growth_names[];

struct option_group get_pool_option_group(struct pool_options *options);
bool has_pool_options(const struct pool_options *options);

/* Exits if the options contradict each other. */
void check_pool_options(const struct pool_options *options);

/* Copies @text to @name, or exits if it is not a valid pool name. */
void parse_pool_name(const char *text, char name[KJOB_NAME_MAX + 1]);

#endif
