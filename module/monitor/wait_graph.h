/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_MONITOR_WAIT_GRAPH_H
#define KJOB_MONITOR_WAIT_GRAPH_H

#include <linux/kjob.h>

int kjob_snapshot_resolve_links(struct kjob_snapshot *snapshot);

#endif /* KJOB_MONITOR_WAIT_GRAPH_H */
