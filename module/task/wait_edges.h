/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_TASK_WAIT_EDGES_H
#define KJOB_TASK_WAIT_EDGES_H

#include "task.h"

enum kjob_edge kjob_push_edge(struct kjob_search *search, struct kjob *job, unsigned int *index);
enum kjob_edge kjob_check_input(struct kjob *job, unsigned int *index);
void kjob_push_members(struct kjob_search *search, struct kjob_scope *root);

#endif /* KJOB_TASK_WAIT_EDGES_H */
