// SPDX-License-Identifier: GPL-2.0-only
/*
 * Restricts a private pool to its creator's CPU affinity, CPU and I/O priority, and
 * per-user quota of pools and workers.
 *
 * Workers stay in the root cgroup, as kworkers do. A cgroup's freezer would wait for them
 * indefinitely, and its pids.max would count them without limiting them.
 */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/ioprio.h>
#include <linux/mutex.h>
#include <linux/sched/isolation.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <uapi/linux/sched/types.h>

#include "../compat.h"
#include "admin.h"
#include "owner.h"

/* One user's usage. It exists while the user has a private pool. */
struct kjob_quota {
	struct hlist_node node;
	kuid_t uid;
	unsigned int pools;
	unsigned int workers;
};

/* Protects the table, every quota, and each owner's @quota and @workers. */
static DEFINE_MUTEX(quota_lock);
static DEFINE_HASHTABLE(quotas, 6);

/*
 * Checks @config against the calling thread's CPU affinity and nice value, which are also
 * the defaults. @cpus is the buffer for the default mask.
 */
int kjob_owner_restrict_config(struct kjob_pool_config *config, struct cpumask *cpus,
			       bool nice_given)
{
	if (!nice_given)
		config->nice = task_nice(current);
	if (config->nice < task_nice(current))
		return config->nice < MIN_NICE ? -EINVAL : -EPERM;
	if (config->cpus)
		return cpumask_subset(config->cpus, &current->cpus_mask) ? 0 : -EPERM;

	cpumask_and(cpus, &current->cpus_mask, housekeeping_cpumask(HK_TYPE_DOMAIN_BOOT));
	if (!cpumask_intersects(cpus, cpu_online_mask))
		cpumask_copy(cpus, &current->cpus_mask);
	config->cpus = cpus;
	return 0;
}

static struct kjob_quota *find_or_add_quota(kuid_t uid)
{
	struct kjob_quota *quota;

	hash_for_each_possible(quotas, quota, node, __kuid_val(uid))
		if (uid_eq(quota->uid, uid))
			return quota;
	quota = kzalloc(sizeof(*quota), GFP_KERNEL);
	if (quota) {
		quota->uid = uid;
		hash_add(quotas, &quota->node, __kuid_val(uid));
	}
	return quota;
}

/* The value that ioprio_set() stored, which is of IOPRIO_CLASS_NONE by default. */
static int get_io_priority(void)
{
	return current->io_context ? current->io_context->ioprio : IOPRIO_DEFAULT;
}

/* Charges one pool to the calling thread's user. */
int kjob_owner_charge_pool(struct kjob_pool_owner *owner)
{
	struct kjob_quota *quota;

	owner->uid = current_euid();
	owner->sched_policy = current->policy;
	owner->io_priority = get_io_priority();
	owner->nproc_limit = min_t(unsigned long, rlimit(RLIMIT_NPROC), INT_MAX);
	owner->nproc_exempt = uid_eq(current_uid(), GLOBAL_ROOT_UID) || kjob_is_admin_noaudit();
	guard(mutex)(&quota_lock);
	quota = find_or_add_quota(owner->uid);
	if (!quota)
		return -ENOMEM;
	if (quota->pools == KJOB_USER_POOLS_MAX)
		return -EDQUOT;
	quota->pools++;
	owner->quota = quota;
	/* Threads that share a cred all store zero to cred->non_rcu. */
	owner->cred = data_race(get_current_cred());
	return 0;
}

/* Call after the workers have exited. Does nothing unless kjob_owner_charge_pool() succeeded. */
void kjob_owner_uncharge_pool(struct kjob_pool_owner *owner)
{
	guard(mutex)(&quota_lock);
	if (!owner->quota)
		return;
	if (!--owner->quota->pools) {
		hash_del(&owner->quota->node);
		kfree(owner->quota);
	}
	owner->quota = NULL;
	put_cred(owner->cred);
}

/*
 * The most workers that the user may have once this pool has added one. A worker
 * beyond the core may use only three quarters of each limit, which leaves the rest
 * for the core workers of new pools and for the user's processes.
 */
static int get_worker_limit(const struct kjob_pool_owner *owner, bool is_core)
{
	int quota_limit = KJOB_USER_WORKERS_MAX, nproc_limit = owner->nproc_limit;

	if (!is_core) {
		quota_limit -= quota_limit / 4;
		nproc_limit -= nproc_limit / 4;
	}
	/* Root's count includes every kernel thread, and so the workers themselves. */
	if (!owner->nproc_exempt)
		nproc_limit -= get_rlimit_value(owner->cred->ucounts, UCOUNT_RLIMIT_NPROC);
	else if (is_core)
		return quota_limit;
	return min(quota_limit, nproc_limit);
}

/* Whether @workers more core workers fit, so that a request fails before it starts a thread. */
bool kjob_quota_allows(const struct kjob_pool_owner *owner, int workers)
{
	guard(mutex)(&quota_lock);
	return !owner->quota || workers <= 0 ||
	       workers <= get_worker_limit(owner, true) - (int)owner->quota->workers;
}

/* Real-time policies are not inherited. */
static int inherit_priorities(const struct kjob_pool_owner *owner)
{
	const struct sched_attr attr = {
		.sched_policy = owner->sched_policy,
		.sched_nice = task_nice(current),
	};

	if (attr.sched_policy == SCHED_IDLE || attr.sched_policy == SCHED_BATCH) {
		int err = sched_setattr_nocheck(current, &attr);

		if (err)
			return err;
	}
	if (!IS_ENABLED(CONFIG_BLOCK) || !ioprio_valid(owner->io_priority))
		return 0;
	return set_task_ioprio(current, owner->io_priority);
}

/* Called by a new worker of a pool with @core_workers. The worker exits if this fails. */
int kjob_owner_add_worker(struct kjob_pool_owner *owner, unsigned int core_workers)
{
	int err;

	scoped_guard(mutex, &quota_lock) {
		bool is_core = owner->workers < core_workers;

		if ((int)owner->quota->workers >= get_worker_limit(owner, is_core))
			return -EDQUOT;
		owner->quota->workers++;
		owner->workers++;
	}
	/* Outside quota_lock, so that a SCHED_IDLE thread does not delay other users' pools. */
	err = inherit_priorities(owner);
	if (err)
		kjob_owner_remove_worker(owner);
	return err;
}

void kjob_owner_remove_worker(struct kjob_pool_owner *owner)
{
	/* A SCHED_IDLE thread would delay quota_lock's waiters and the pool's termination. */
	if (current->policy != SCHED_NORMAL)
		sched_set_normal(current, task_nice(current));

	guard(mutex)(&quota_lock);
	owner->quota->workers--;
	owner->workers--;
}
