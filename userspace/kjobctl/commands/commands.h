/* SPDX-License-Identifier: MIT */
/* Each command adds its options to @syntax, parses @words and returns the exit status. */
#ifndef KJOBCTL_COMMANDS_H
#define KJOBCTL_COMMANDS_H

#include "../parse/options.h"

int cmd_dump(struct syntax syntax, struct words words);
int cmd_hash(struct syntax syntax, struct words words);
int cmd_metrics(struct syntax syntax, struct words words);
int cmd_ops(struct syntax syntax, struct words words);
int cmd_pool_create(struct syntax syntax, struct words words);
int cmd_pool_list(struct syntax syntax, struct words words);
int cmd_pool_set(struct syntax syntax, struct words words);
int cmd_pool_shutdown(struct syntax syntax, struct words words);
int cmd_run(struct syntax syntax, struct words words);
int cmd_stat(struct syntax syntax, struct words words);
int cmd_submit(struct syntax syntax, struct words words);
int cmd_top(struct syntax syntax, struct words words);

#endif
