// SPDX-License-Identifier: GPL-2.0-only
/*
 * Named and private pools: their lifetime, visibility and lookup, and the ioctls that
 * create, change, read and shut them down.
 */
#include <linux/bitmap.h>
#include <linux/cred.h>
#include <linux/freezer.h>
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/string.h>
#include <linux/uaccess.h>
#include <linux/wait_bit.h>
#include <linux/xarray.h>

#include "admin.h"
#include "device.h"
#include "file.h"
#include "monitor.h"
#include "pool.h"

#define NO_MATCH U64_MAX

#define LIVE_PARAMS (KJOB_PARAM_NICE - 1)
#define STOP_TIMEOUT HZ
#define CPU_WORDS BITS_TO_U64(nr_cpu_ids)

/* &kjob_pool_params.set is passed to kjob_pool_set() without translation. */
#define SAME_BIT(name) static_assert(!(KJOB_PARAM_##name ^ KJOB_SET_##name))
SAME_BIT(CORE_WORKERS);
SAME_BIT(MAX_WORKERS);
SAME_BIT(KEEPALIVE);
SAME_BIT(CAPACITY);
SAME_BIT(POLICY);
SAME_BIT(GROWTH);

/* Held from the check that a name is unused until the new pool is in pools_by_id. */
static DEFINE_MUTEX(naming_lock);

/* Read under RCU. */
static DEFINE_XARRAY_FLAGS(pools_by_id, XA_FLAGS_ACCOUNT);
/* Pools that are not yet freed, including those removed from pools_by_id. */
static atomic_t nr_pools;

static void free_pool(struct work_struct *work)
{
	struct kjob_dev_pool *pool = container_of(to_rcu_work(work), typeof(*pool), free_work);

	kjob_pool_destroy(pool->pool);
	kfree(pool);
	if (atomic_dec_and_test(&nr_pools))
		wake_up_var(&nr_pools);
}

/* The grace period covers lookups, and cancels of the pool's last jobs. */
void kjob_dev_pool_put(struct kjob_dev_pool *pool)
{
	if (!IS_ERR_OR_NULL(pool) && refcount_dec_and_test(&pool->refs))
		queue_rcu_work(kjob_device_wq, &pool->free_work);
}

/*
 * kptr_restrict tests the reading thread's real credentials, not the submitter's overriding
 * ones. Drop CAP_SYSLOG so that a job cannot read kernel addresses from a file.
 */
static int hide_kernel_addresses(void)
{
	struct cred *cred = prepare_creds();

	if (!cred)
		return -ENOMEM;
	cap_lower(cred->cap_effective, CAP_SYSLOG);
	return commit_creds(cred);
}

static unsigned int get_core_workers(struct kjob_dev_pool *pool)
{
	/*
	 * Order the load of pool->pool before the loads of its configuration. Pairs with
	 * smp_store_release() in kjob_dev_pool_create().
	 */
	struct kjob_pool *core_pool = smp_load_acquire(&pool->pool);
	struct kjob_pool_config config;

	/* kjob_pool_create() starts only core workers. */
	if (!core_pool)
		return KJOB_WORKERS_MAX;
	kjob_pool_get_config(core_pool, &config);
	return config.core_workers;
}

static int worker_start(void *data)
{
	struct kjob_dev_pool *pool = data;
	int err = hide_kernel_addresses();

	if (err || kjob_dev_pool_is_named(pool))
		return err;
	return kjob_owner_add_worker(&pool->owner, get_core_workers(pool));
}

static void worker_exit(void *data)
{
	struct kjob_dev_pool *pool = data;

	if (!kjob_dev_pool_is_named(pool))
		kjob_owner_remove_worker(&pool->owner);
}

static void pool_terminated(void *data)
{
	struct kjob_dev_pool *pool = data;

	/* If kjob_pool_create() fails, kjob_dev_pool_create() cleans up. */
	if (!pool->pool)
		return;
	/* Uncharge first, so that the quota is free if close() no longer finds the pool. */
	kjob_owner_uncharge_pool(&pool->owner);
	xa_cmpxchg(&pools_by_id, pool->id, pool, NULL, 0);
	WRITE_ONCE(pool->terminated, true);
	wake_up_all(&pool->termination);
	kjob_dev_pool_put(pool);
}

static struct kjob_pool *start_pool(struct kjob_dev_pool *pool, struct kjob_pool_config *config)
{
	if (!kjob_dev_pool_is_named(pool)) {
		int err = kjob_owner_charge_pool(&pool->owner);

		if (err)
			return ERR_PTR(err);
		if (!kjob_quota_allows(&pool->owner, config->core_workers))
			return ERR_PTR(-EDQUOT);
	}
	config->flags |= KJOB_POOL_FREEZABLE;
	config->worker_start = worker_start;
	config->worker_exit = worker_exit;
	config->terminated = pool_terminated;
	config->data = pool;
	config->job_name = kjob_request_get_name;
	return kjob_pool_create(config);
}

/* Creates a pool private to @file, or a named one if @file is NULL. Returns a reference. */
static struct kjob_dev_pool *kjob_dev_pool_create(struct kjob_file *file,
						  struct kjob_pool_config *config)
{
	struct kjob_dev_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL_ACCOUNT);
	struct kjob_pool *core_pool;
	int err;

	if (!pool)
		return ERR_PTR(-ENOMEM);
	pool->file_id = file ? file->id : 0;
	refcount_set(&pool->refs, 2);
	init_waitqueue_head(&pool->termination);

	core_pool = start_pool(pool, config);
	if (IS_ERR(core_pool)) {
		kjob_owner_uncharge_pool(&pool->owner);
		kfree(pool);
		return ERR_CAST(core_pool);
	}
	INIT_RCU_WORK(&pool->free_work, free_pool);
	atomic_inc(&nr_pools);
	/*
	 * Order the initialization of *core_pool before the store of pool->pool. Pairs with
	 * smp_load_acquire() in get_core_workers().
	 */
	smp_store_release(&pool->pool, core_pool);
	pool->id = kjob_pool_id(core_pool);
	err = xa_insert(&pools_by_id, pool->id, pool, GFP_KERNEL_ACCOUNT);
	if (!err)
		return pool;
	kjob_pool_shutdown(core_pool);
	kjob_dev_pool_put(pool);
	return ERR_PTR(err);
}

/*
 * Returns a reference to a named pool or to one of @file's private pools. Fails with -EPERM
 * for any other visible pool, and otherwise with -ENOENT.
 */
struct kjob_dev_pool *kjob_dev_pool_get(struct kjob_file *file, u64 id)
{
	struct kjob_dev_pool *pool;

	scoped_guard(rcu) {
		pool = xa_load(&pools_by_id, id);
		if (pool && pool->id == id &&
		    (kjob_dev_pool_is_named(pool) || pool->file_id == file->id) &&
		    refcount_inc_not_zero(&pool->refs))
			return pool;
	}
	return ERR_PTR(kjob_pool_search(&(struct kjob_pool_query){ .file = file, .id = id }) ?:
			       -EPERM);
}

/*
 * Returns the &enum kjob_pool_kind of @pool as seen from @file, or -ENOENT if @pool is not
 * visible. Called from kjob_walk_pools(), with the pool's @config.
 */
int kjob_dev_pool_get_kind(struct kjob_file *file, struct kjob_pool *pool,
			   const struct kjob_pool_config *config)
{
	struct kjob_dev_pool *dev_pool = config->data;

	if (config->terminated != pool_terminated)
		return KJOB_KIND_KERNEL;
	if (xa_load(&pools_by_id, kjob_pool_id(pool)) != dev_pool)
		return -ENOENT;
	if (kjob_dev_pool_is_named(dev_pool))
		return KJOB_KIND_NAMED;
	if (dev_pool->file_id == file->id)
		return KJOB_KIND_PRIVATE;
	if (uid_eq(dev_pool->owner.uid, current_euid()) || kjob_is_admin_noaudit())
		return KJOB_KIND_FOREIGN;
	return -ENOENT;
}

static void kjob_dev_pool_shutdown(struct kjob_dev_pool *pool, bool now)
{
	WRITE_ONCE(pool->shut_down, true);
	if (now)
		kjob_pool_shutdown_now(pool->pool);
	else
		kjob_pool_shutdown(pool->pool);
}

/* Returns a reference to the next pool above *@id that belongs to @file_id, or NULL. */
static struct kjob_dev_pool *get_next_pool(u64 file_id, unsigned long *id)
{
	struct kjob_dev_pool *pool;

	guard(rcu)();
	do
		pool = xa_find_after(&pools_by_id, id, ULONG_MAX, XA_PRESENT);
	while (pool && (pool->file_id != file_id || !refcount_inc_not_zero(&pool->refs)));
	return pool;
}

static void stop_pools(u64 file_id)
{
	struct kjob_dev_pool *pool;
	unsigned long id = 0;

	while ((pool = get_next_pool(file_id, &id))) {
		kjob_dev_pool_shutdown(pool, true);
		kjob_dev_pool_put(pool);
	}
}

/*
 * Shuts down @file's private pools and waits for their termination, so that their quota is
 * free when close() returns. Returns the remainder of @timeout, in jiffies.
 */
long kjob_dev_pools_close(struct kjob_file *file, long timeout)
{
	struct kjob_dev_pool *pool;
	unsigned long id = 0;

	stop_pools(file->id);
	while (timeout && (pool = get_next_pool(file->id, &id))) {
		timeout =
			wait_event_timeout(pool->termination, READ_ONCE(pool->terminated), timeout);
		kjob_dev_pool_put(pool);
	}
	return timeout;
}

/* No file is left, so only named pools can still have jobs: detached ones. */
void kjob_dev_pools_exit(void)
{
	stop_pools(0);
	wait_var_event(&nr_pools, !atomic_read(&nr_pools));
}

static void fill_pool_params(struct kjob_pool_params *params, const struct kjob_pool_config *config)
{
	strscpy_pad(params->name, config->name, sizeof(params->name));
	params->flags = (config->flags & KJOB_POOL_CORE_TIMEOUT ? KJOB_PARAMS_CORE_TIMEOUT : 0) |
			(config->handler ? KJOB_PARAMS_HANDLER : 0);
	params->core_workers = config->core_workers;
	params->max_workers = config->max_workers;
	params->keepalive_ms = config->keepalive_ms;
	params->capacity = config->capacity;
	params->policy = config->policy;
	params->growth = config->growth;
	params->nice = config->nice;
}

/* A named pool has rank zero, and so precedence over the other kinds. */
static u64 get_name_rank(const struct kjob_pool_query *query, const char *name, int kind)
{
	if (strncmp(name, query->name, sizeof(query->name)))
		return NO_MATCH;
	return kind == KJOB_KIND_NAMED ? 0 : kind + 1;
}

/* A pool may be destroyed once the walk has left it, so copy out each better match at once. */
static int match_pool(struct kjob_pool *pool, void *data)
{
	struct kjob_pool_query *query = data;
	u64 id = kjob_pool_id(pool), rank;
	struct kjob_pool_config config;
	int kind, cpu;

	if ((query->lookup == KJOB_BY_ID && id != query->id) ||
	    (query->lookup == KJOB_BY_NEXT && id <= query->id))
		return 0;
	kjob_pool_get_config(pool, &config);
	kind = kjob_dev_pool_get_kind(query->file, pool, &config);
	if (kind < 0)
		return 0;
	rank = query->lookup == KJOB_BY_NAME ? get_name_rank(query, config.name, kind) : id;
	if (rank >= query->best_rank)
		return 0;

	query->best_rank = rank;
	if (query->params) {
		query->params->id = id;
		query->params->kind = kind;
		fill_pool_params(query->params, &config);
	}
	if (query->cpus)
		cpumask_copy(query->cpus, config.cpus);
	if (query->stats)
		kjob_pool_get_stats(pool, query->stats);
	if (query->detail) {
		kjob_pool_get_latency(pool, &query->detail->latency);
		query->detail->nr_cpus = 0;
		for_each_present_cpu(cpu)
			kjob_pool_get_cpu_stats(pool, cpu,
						&query->cpu_stats[query->detail->nr_cpus++]);
	}
	return query->lookup == KJOB_BY_ID;
}

/* Returns 0 or -ENOENT. May sleep. */
int kjob_pool_search(struct kjob_pool_query *query)
{
	query->best_rank = NO_MATCH;
	kjob_walk_pools(match_pool, query);
	return query->best_rank == NO_MATCH ? -ENOENT : 0;
}

/* Fails with -EINVAL if the mask has a CPU at or above nr_cpu_ids. */
static int copy_cpus_from_user(struct cpumask *cpus, const struct kjob_pool_params *params)
{
	u64 *words __free(kfree) = kcalloc(CPU_WORDS, sizeof(u64), GFP_KERNEL);
	int err;

	if (!words)
		return -ENOMEM;
	err = copy_struct_from_user(words, CPU_WORDS * sizeof(u64), u64_to_user_ptr(params->cpus),
				    params->cpus_size);
	if (err)
		return err == -E2BIG ? -EINVAL : err;
	if (nr_cpu_ids % 64 && words[CPU_WORDS - 1] >> nr_cpu_ids % 64)
		return -EINVAL;
	bitmap_from_arr64(cpumask_bits(cpus), words, nr_cpu_ids);
	return 0;
}

static int copy_cpus_to_user(const struct kjob_pool_params *params, const struct cpumask *cpus)
{
	u64 *words __free(kfree) = kzalloc(params->cpus_size, GFP_KERNEL);
	unsigned int last = cpumask_last(cpus);

	if (!words)
		return -ENOMEM;
	if (last >= params->cpus_size * BITS_PER_BYTE)
		return -EOVERFLOW;
	bitmap_to_arr64(words, cpumask_bits(cpus), last + 1);
	return copy_to_user(u64_to_user_ptr(params->cpus), words, params->cpus_size) ? -EFAULT : 0;
}

static bool are_params_valid(const struct kjob_pool_params *params)
{
	return !params->reserved && !(params->set & ~(LIVE_PARAMS | KJOB_PARAM_NICE)) &&
	       !(params->flags & ~(KJOB_PARAMS_CORE_TIMEOUT | KJOB_PARAMS_HANDLER)) &&
	       params->cpus_size <= PAGE_SIZE && IS_ALIGNED(params->cpus_size, sizeof(u64));
}

static struct kjob_pool_config params_to_config(const struct kjob_pool_params *params)
{
	return (struct kjob_pool_config){
		.name = params->name,
		.core_workers = params->core_workers,
		.max_workers = params->max_workers,
		.keepalive_ms = params->keepalive_ms,
		.capacity = params->capacity,
		.policy = params->policy,
		.growth = params->growth,
		.flags = params->flags & KJOB_PARAMS_CORE_TIMEOUT ? KJOB_POOL_CORE_TIMEOUT : 0,
		.nice = params->set & KJOB_PARAM_NICE ? params->nice : 0,
	};
}

static int read_pool_params(struct kjob_file *file, u64 id, struct kjob_pool_params *params)
{
	struct kjob_pool_query query = { .file = file, .id = id, .params = params };

	return kjob_pool_search(&query);
}

static struct kjob_dev_pool *create_named_pool(struct kjob_file *file,
					       struct kjob_pool_config *config)
{
	struct kjob_pool_query query = { .file = file, .lookup = KJOB_BY_NAME };

	if (!kjob_is_admin())
		return ERR_PTR(-EPERM);
	strscpy(query.name, config->name, sizeof(query.name));
	guard(mutex)(&naming_lock);
	if (!kjob_pool_search(&query) && !query.best_rank)
		return ERR_PTR(-EEXIST);
	return kjob_dev_pool_create(NULL, config);
}

static struct kjob_dev_pool *
create_pool(struct kjob_file *file, const struct kjob_pool_params *params, struct cpumask *cpus)
{
	struct kjob_pool_config config = params_to_config(params);
	int err;

	if (params->cpus_size) {
		err = copy_cpus_from_user(cpus, params);
		if (err)
			return ERR_PTR(err);
		config.cpus = cpus;
	}
	if (params->kind == KJOB_KIND_NAMED)
		return create_named_pool(file, &config);
	err = kjob_owner_restrict_config(&config, cpus, params->set & KJOB_PARAM_NICE);
	return err ? ERR_PTR(err) : kjob_dev_pool_create(file, &config);
}

int kjob_ioctl_pool_create(struct kjob_file *file, void *arg)
{
	struct kjob_pool_params *params = arg;
	struct kjob_dev_pool *pool __free(kjob_dev_pool) = NULL;
	cpumask_var_t cpus;

	if (!are_params_valid(params) || params->lookup || params->id ||
	    params->kind > KJOB_KIND_NAMED || params->flags & KJOB_PARAMS_HANDLER ||
	    params->core_workers > KJOB_WORKERS_MAX ||
	    strnlen(params->name, sizeof(params->name)) > KJOB_NAME_MAX)
		return -EINVAL;
	if (!zalloc_cpumask_var(&cpus, GFP_KERNEL))
		return -ENOMEM;
	pool = create_pool(file, params, cpus);
	free_cpumask_var(cpus);
	return IS_ERR(pool) ? PTR_ERR(pool) : read_pool_params(file, pool->id, params);
}

/* Returns a pool that the caller may change or shut down. */
static struct kjob_dev_pool *get_manageable_pool(struct kjob_file *file, u64 id)
{
	struct kjob_dev_pool *pool = kjob_dev_pool_get(file, id);

	if (IS_ERR(pool) || !kjob_dev_pool_is_named(pool) || kjob_is_admin())
		return pool;
	kjob_dev_pool_put(pool);
	return ERR_PTR(-EPERM);
}

static bool core_fits_quota(struct kjob_dev_pool *pool, int core_workers)
{
	struct kjob_pool_stats stats;

	kjob_pool_get_stats(pool->pool, &stats);
	return kjob_quota_allows(&pool->owner, core_workers - (int)stats.workers);
}

int kjob_ioctl_pool_set(struct kjob_file *file, void *arg)
{
	struct kjob_pool_params *params = arg;
	struct kjob_dev_pool *pool __free(kjob_dev_pool) = NULL;
	struct kjob_pool_config config = params_to_config(params);
	int err;

	if (!are_params_valid(params) || params->lookup || params->set & ~LIVE_PARAMS ||
	    params->core_workers > KJOB_WORKERS_MAX)
		return -EINVAL;
	pool = get_manageable_pool(file, params->id);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	if (params->set & KJOB_PARAM_CORE_WORKERS && !core_fits_quota(pool, params->core_workers))
		return -EDQUOT;
	err = kjob_pool_set(pool->pool, &config, params->set);
	return err ?: read_pool_params(file, pool->id, params);
}

int kjob_ioctl_pool_get(struct kjob_file *file, void *arg)
{
	struct kjob_pool_params *params = arg;
	struct kjob_pool_query query = {
		.file = file,
		.lookup = params->lookup,
		.id = params->id,
		.params = params,
	};
	cpumask_var_t cpus;
	int err;

	if (!are_params_valid(params) || params->lookup > KJOB_BY_NEXT)
		return -EINVAL;
	if (!zalloc_cpumask_var(&cpus, GFP_KERNEL))
		return -ENOMEM;
	memcpy(query.name, params->name, sizeof(query.name));
	query.cpus = cpus;
	err = kjob_pool_search(&query);
	if (!err && params->cpus_size)
		err = copy_cpus_to_user(params, cpus);
	free_cpumask_var(cpus);
	return err;
}

int kjob_ioctl_pool_stats(struct kjob_file *file, void *arg)
{
	struct kjob_pool_report *report = arg;
	struct kjob_pool_query query = { .file = file, .id = report->id, .stats = &report->stats };

	return report->reserved ? -EINVAL : kjob_pool_search(&query);
}

/* Returns zero after @timeout jiffies, and a negative value after a signal. */
static long wait_for_termination(struct kjob_dev_pool *pool, long timeout)
{
	return wait_event_freezable_timeout(pool->termination, READ_ONCE(pool->terminated),
					    timeout);
}

int kjob_ioctl_pool_shutdown(struct kjob_file *file, void *arg)
{
	struct kjob_pool_stop *stop = arg;
	struct kjob_dev_pool *pool __free(kjob_dev_pool) = NULL;
	u64 ticks = div_u64(stop->timeout_ns, TICK_NSEC) + !!stop->timeout_ns;
	long timeout = stop->timeout_ns < KTIME_MAX ? min_t(u64, ticks, MAX_SCHEDULE_TIMEOUT) :
						      MAX_SCHEDULE_TIMEOUT;

	if (stop->flags & ~KJOB_SHUTDOWN_NOW)
		return -EINVAL;
	pool = get_manageable_pool(file, stop->id);
	if (IS_ERR(pool))
		return PTR_ERR(pool);

	kjob_dev_pool_shutdown(pool, false);
	if (!wait_for_termination(pool, timeout) && stop->flags & KJOB_SHUTDOWN_NOW) {
		kjob_dev_pool_shutdown(pool, true);
		wait_for_termination(pool, STOP_TIMEOUT);
	}
	/* The state becomes KJOB_POOL_TERMINATED just after pool_terminated() sets the flag. */
	if (READ_ONCE(pool->terminated))
		kjob_pool_await(pool->pool, MAX_SCHEDULE_TIMEOUT);
	kjob_pool_get_stats(pool->pool, &stop->stats);
	return 0;
}

void kjob_undo_pool_create(struct kjob_file *file, void *arg)
{
	const struct kjob_pool_params *params = arg;
	struct kjob_pool_stop stop = { .id = params->id, .flags = KJOB_SHUTDOWN_NOW };

	kjob_ioctl_pool_shutdown(file, &stop);
}
