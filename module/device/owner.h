/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KJOB_DEVICE_OWNER_H
#define KJOB_DEVICE_OWNER_H

#include <linux/kjob.h>
#include <linux/uidgid.h>

struct kjob_quota;

/* The user who created a private pool, and the limits that its workers inherit. */
struct kjob_pool_owner {
	kuid_t uid;
	struct kjob_quota *quota;
	unsigned int workers;

	/* Copied from the creating thread. */
	const struct cred *cred;
	unsigned int sched_policy;
	int io_priority;
	int nproc_limit;
	/* The creator's fork() is exempt from RLIMIT_NPROC, so the core workers are too. */
	bool nproc_exempt;
};

int kjob_owner_restrict_config(struct kjob_pool_config *config, struct cpumask *cpus,
			       bool nice_given);
int kjob_owner_charge_pool(struct kjob_pool_owner *owner);
void kjob_owner_uncharge_pool(struct kjob_pool_owner *owner);
bool kjob_quota_allows(const struct kjob_pool_owner *owner, int workers);
int kjob_owner_add_worker(struct kjob_pool_owner *owner, unsigned int core_workers);
void kjob_owner_remove_worker(struct kjob_pool_owner *owner);

#endif /* KJOB_DEVICE_OWNER_H */
