/* SPDX-License-Identifier: MIT */
/*
 * The random test's model of the device. A round is a process whose threads, the clients, make
 * random ioctls. A client holds model.lock except during an ioctl, so the ioctls run
 * concurrently and the model's updates are serialized.
 */
#ifndef RANDOM_MODEL_H
#define RANDOM_MODEL_H

#include <pthread.h>
#include <stdatomic.h>

#include "../fixture.h"

#define US 1000ULL
#define MAX_CLIENTS 4
#define MAX_POOLS 16
#define MAX_OBJECTS 1024
#define MAX_JOBS 8192
#define MAX_INPUTS 3
#define DATA "0abc456789"

/* Three-valued logic: a call may or may not observe the effect of a concurrent call. */
enum tristate {
	NO,
	MAYBE,
	YES
};

/*
 * The calls that cause one effect: how many are in progress, and when the first and the last
 * successful one returned. Times are values of model.clock, which advances when a call starts
 * or returns.
 */
struct event {
	unsigned int pending;
	uint64_t first_time, last_time;
};

/* The errnos that a call or a job may fail with, as a bitmap, and whether it must fail. */
struct expected_errors {
	uint64_t bitmap[2];
	bool must_fail;
};

struct call {
	const char *name;
	uint64_t start_time;
	/* The event to record if the call succeeds, or NULL. */
	struct event *effect;
	struct expected_errors expected_errors;
};

/* A count of uncollected jobs, the lowest limit it has had, and when it last exceeded that. */
struct gauge {
	uint32_t count, min_limit;
	uint64_t exceeded_time;
};

struct pool {
	struct kjob_pool_params params;
	/* NULL for a named pool. */
	struct file *file;
	/* A bit for each overload policy that the pool has had. */
	unsigned int policy_mask;
	struct gauge slots;
	struct event reconfigured, shut_down;
	uint64_t terminated_time;
	bool has_shutdown_now;
	/* Pending creations that expect EEXIST for its name. They prevent a shutdown. */
	unsigned int pin_count;
	/* The statistics include detached jobs, whose outcomes are not reported. */
	bool has_detached_jobs;
	uint64_t succeeded, discarded;
};

enum kind {
	UNKNOWN,
	PLAN,
	SEMAPHORE,
	SCOPE
};

struct object {
	enum kind kind;
	uint32_t id;
	uint64_t created_time;
	struct event released;
	/* A plan's scope, or a scope's parent. */
	struct object *scope;

	struct kjob_plan plan;
	struct object *inputs[MAX_INPUTS];
	uint64_t nr_members;
	/*
	 * The client that is submitting to this plan, or NULL. If plan.jobs is set, only one
	 * may do so at a time, so that @nr_members is exact.
	 */
	struct client *submitter;
	/* This plan is an input of a KJOB_AFTER_ANY or KJOB_AFTER_FIRST_SUCCESS plan. */
	bool is_race_input;
	/* This plan was created before all the jobs of its inputs were submitted. */
	bool has_late_inputs;

	struct kjob_scope_params params;
	struct event cancelled;
	bool used;
	int64_t result;
};

enum op {
	NOP,
	SPIN,
	SLEEP,
	WAIT,
	FAIL,
	SHA256,
	PRIMES,
	SUM,
	NR_OPS
};

enum job_state {
	IN_FLIGHT,
	NOT_CONSUMED,
	COLLECTED
};

/* A job's id is its index in file->jobs. */
struct job {
	enum job_state state;
	enum op op;
	struct kjob_desc desc;
	struct pool *pool;
	/* The object that desc.plan refers to, or NULL, and whether the job joined that plan. */
	struct object *plan;
	enum tristate member;
	/* The errors that invalid fields of @desc cause. */
	struct expected_errors expected_errors;
	uint64_t submit_time, consumed_time;
	struct event cancelled;
	bool definitely_cancelled;
	struct kjob_completion completion;
};

struct file {
	int fd;
	bool shared, has_sequence;
	uint32_t limit;
	struct gauge uncollected;
	struct event cancelled;
	/* The start time of the latest successful KJOB_CANCEL_ALL. */
	uint64_t cancel_all_time;
	unsigned int nr_jobs, nr_objects;
	struct job jobs[MAX_JOBS];
	struct object objects[MAX_OBJECTS];
};

struct client {
	pthread_t thread;
	uint64_t seed;
	struct file *private_file;
	/* The file that the current step uses. */
	struct file *file;
	/* A page for ioctl arguments, followed by a guard page. */
	char *page;
};

/* A round enables only some of these, since each allows outcomes that could hide a bug. */
struct round_features {
	bool signals, cancels, shutdowns, small_capacity, unprivileged;
	/* Jobs that end only when cancelled. A call that waits for one needs @signals. */
	bool endless_jobs;
};

struct model {
	pthread_mutex_t lock;
	uint64_t clock;
	struct round_features features;
	uint32_t op_ids[NR_OPS];
	/* A memfd that contains DATA. */
	int data_fd;
	unsigned int nr_pools, nr_reserved_pools;
	struct pool pools[MAX_POOLS];
};

/* Shared with the process that supervises the rounds. */
struct totals {
	atomic_ulong ioctl_count, error_count;
	atomic_ulong outcomes[KJOB_SKIPPED + 1];
};

extern struct model model;
extern struct totals *totals;
extern const char *const op_names[NR_OPS];

/* call.c */
void seed_thread(uint64_t seed);
uint32_t get_random_below(uint32_t limit);
bool get_random_one_in(uint32_t n);
#define require(condition, format, ...)                                             \
	do {                                                                        \
		if (!(condition))                                                   \
			report_violation("%s: " format, #condition, ##__VA_ARGS__); \
	} while (0)
[[noreturn, gnu::format(printf, 1, 2)]] void report_violation(const char *format, ...);
enum tristate has_occurred(const struct event *event, uint64_t before);
bool has_overlap(const struct event *event, uint64_t since);
enum tristate to_definite(bool condition);
enum tristate to_possible(bool condition);
void expect_error(struct expected_errors *errors, enum tristate applies, int error);
bool is_expected_error(const struct expected_errors *errors, int64_t result);
bool inject_invalid_argument(struct expected_errors *errors, int error);
void update_gauge(struct gauge *gauge, int delta);
bool was_full(const struct gauge *gauge, uint64_t since);
#define CALL(command) ((struct call){ .name = #command, .start_time = ++model.clock })
int issue_ioctl(struct client *client, struct call *call, unsigned long command, void *arg,
		size_t size);
bool check_call(const struct call *call, int ret);

/* pools.c */
struct pool *choose_pool(struct file *file);
enum tristate is_pool_removed(const struct pool *pool, uint64_t before);
bool is_foreign(const struct pool *pool, const struct file *file);
void add_pool(struct file *file, const struct kjob_pool_params *params);
struct kjob_pool_params generate_pool_params(enum kjob_pool_kind kind);
void check_pool_stats(const struct pool *pool, int fd);

/* plans.c */
struct object *choose_object(struct file *file, enum kind kind);
enum tristate is_missing(const struct object *object, enum kind kind, uint64_t before);
bool is_full(const struct object *plan);
bool are_inputs_full(const struct object *plan);
bool is_endless(const struct kjob_plan *plan);

/* jobs.c */
void cancel_endless_jobs(struct file *file);
void drain_file(struct file *file);

/* oracle.c */
void check_completion(struct file *file, const struct kjob_completion *completion);
void check_graph(const struct file *file);

/* The steps, one for each ioctl. */
typedef void step_fn(struct client *client);
step_fn call_info, call_set_limit, call_op_info, call_submit, call_cancel;
step_fn call_pool_create, call_pool_set, call_pool_get, call_pool_stats, call_pool_shutdown;
step_fn call_pool_detail, call_dump;
step_fn call_plan_create, call_semaphore_create, call_scope_create, call_release;

/* round.c */
void run_clients(void);

#endif /* RANDOM_MODEL_H */
