/* SPDX-License-Identifier: MIT */
/* Draws the screen of `kjobctl top`. */
#ifndef KJOBCTL_TOP_SCREEN_H
#define KJOBCTL_TOP_SCREEN_H

#include "../parse/value.h"
#include "../util.h"
#include "snapshot.h"

/* A pool at both ends of the last interval. *@before is zeroed if the pool is newer. */
struct pool_interval {
	const struct pool_snapshot *now;
	const struct pool_snapshot *before;
	uint64_t interval_ns;
};

/* @intervals has an entry for each pool in @now, in display order. */
struct top {
	struct snapshot now;
	struct snapshot before;
	struct pool_interval *intervals;
	size_t selected;
};

void draw_top(const struct top *top);

#endif
