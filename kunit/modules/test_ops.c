// SPDX-License-Identifier: GPL-2.0-only
/*
 * Operations for the tests of the device, registered through the public API.
 */
#include <linux/kjob.h>
#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/sched/signal.h>
#include <linux/wait.h>

static DECLARE_WAIT_QUEUE_HEAD(latch_waitqueue);
static bool latch_released;

static long run_stuck(struct kjob_call *call)
{
	wait_event_idle(latch_waitqueue, READ_ONCE(latch_released));
	return 0;
}

static int release_latch(const char *value, const struct kernel_param *param)
{
	WRITE_ONCE(latch_released, true);
	wake_up_all(&latch_waitqueue);
	return 0;
}

module_param_call(release, release_latch, NULL, NULL, 0200);
MODULE_PARM_DESC(release, "Any write releases the stuck jobs");

static int show_address(char *buffer, const struct kernel_param *param)
{
	return sysfs_emit(buffer, "%pK\n", param);
}

module_param_call(address, NULL, show_address, NULL, 0444);
MODULE_PARM_DESC(address, "A kernel address, printed subject to kptr_restrict");

#define RESTARTS_PER_READ 2

static int show_after_restarts(char *buffer, const struct kernel_param *param)
{
	static atomic_t call_count;

	if (atomic_inc_return(&call_count) % (RESTARTS_PER_READ + 1))
		return restart_syscall();
	return sysfs_emit(buffer, "ok\n");
}

module_param_call(restarting, NULL, show_after_restarts, NULL, 0444);
MODULE_PARM_DESC(restarting, "Returns a restart code twice, then three bytes");

static int show_restart_code(char *buffer, const struct kernel_param *param)
{
	return restart_syscall();
}

module_param_call(always_restarting, NULL, show_restart_code, NULL, 0444);
MODULE_PARM_DESC(always_restarting, "Returns a restart code from every read");

static struct kjob *deadlocked_jobs[2];
static atomic_t nr_started, nr_finished;

/* Two of these jobs wait for each other. Neither returns while the other may still access it. */
static long run_deadlock(struct kjob_call *call)
{
	unsigned int index = atomic_inc_return(&nr_started) - 1;

	if (index >= ARRAY_SIZE(deadlocked_jobs))
		return -EBUSY;
	WRITE_ONCE(deadlocked_jobs[index], call->job);
	wake_up_all(&latch_waitqueue);
	wait_event_idle(latch_waitqueue,
			READ_ONCE(deadlocked_jobs[!index]) || READ_ONCE(latch_released));
	while (!READ_ONCE(latch_released))
		kjob_wait_timeout(deadlocked_jobs[!index], HZ / 2);

	atomic_inc_return(&nr_finished);
	wake_up_all(&latch_waitqueue);
	wait_event_idle(latch_waitqueue,
			atomic_read(&nr_finished) >= min(atomic_read(&nr_started), 2));
	return 0;
}

static long run_pid(struct kjob_call *call)
{
	return task_pid_nr(current);
}

static long run_echo(struct kjob_call *call)
{
	static const char *const words[] = { "red", "green" };
	const char *word = words[call->args[1]];

	kjob_call_output(call, word, strlen(word));
	return call->args[0] + call->args[2];
}

static int run_empty_body(struct kjob *job, u64 from, u64 to, void *value, void *data)
{
	return 0;
}

/* Forks without allocating, unlike the built-in operations that fork. */
static long run_fork(struct kjob_call *call)
{
	const struct kjob_loop loop = { .end = 64, .grain = 1, .body = run_empty_body };

	return kjob_parallel_for(kjob_pool_of(call->job), &loop);
}

static struct kjob unjoined_child;
static struct kjob_call *unjoined_call;

static long run_unjoined_child(struct kjob *job)
{
	run_stuck(unjoined_call);
	/* KASAN reports this read if the request has been freed. */
	return READ_ONCE(unjoined_call->args[0]);
}

/* At most one of these jobs may be pending. */
static long run_unjoined_fork(struct kjob_call *call)
{
	unjoined_call = call;
	kjob_init(&unjoined_child, run_unjoined_child, NULL);
	kjob_fork(call->job, &unjoined_child);
	return 0;
}

static long run_signal_pending(struct kjob_call *call)
{
	return signal_pending(current);
}

static long run_rcu_tasks(struct kjob_call *call)
{
	synchronize_rcu_tasks();
	return 0;
}

static const struct kjob_op ops[] = {
	{ .name = "unjoined-fork", .summary = "Return without joining a stuck fork",
	  .owner = THIS_MODULE, .run = run_unjoined_fork },
	{ .name = "signal-pending", .summary = "Return 1 if the thread has a signal pending",
	  .owner = THIS_MODULE, .run = run_signal_pending },
	{ .name = "rcu-tasks", .summary = "Wait for an RCU-tasks grace period",
	  .owner = THIS_MODULE, .run = run_rcu_tasks },
	{ .name = "stuck", .summary = "Ignore stop requests", .owner = THIS_MODULE,
	  .run = run_stuck },
	{ .name = "deadlock", .summary = "Wait for another job of this kind", .owner = THIS_MODULE,
	  .run = run_deadlock },
	{ .name = "pid", .summary = "Return the thread's pid", .owner = THIS_MODULE,
	  .run = run_pid },
	{ .name = "fork", .summary = "Fork and join", .owner = THIS_MODULE, .run = run_fork },
	{
		.name = "echo",
		.summary = "Return a sum and a word",
		.owner = THIS_MODULE,
		.args = {
			{ .name = "number", .type = KJOB_ARG_INTEGER, .min = 1, .max = 9 },
			{ .name = "color", .type = KJOB_ARG_CHOICE, .choices = "red|green" },
			{ .name = "plus", .type = KJOB_ARG_INTEGER, .option = true, .max = 9 },
		},
		.output = KJOB_OUTPUT_TEXT,
		.run = run_echo,
	},
};

#define INVALID_OP(...) { .summary = "Invalid", .owner = THIS_MODULE, .run = run_pid, __VA_ARGS__ }

static const struct kjob_op invalid_ops[] = {
	{ .name = "no-owner", .summary = "Invalid", .run = run_pid },
	INVALID_OP(.name = "nop"),
	INVALID_OP(.name = "Upper"),
	INVALID_OP(.name = "no-choices", .args = { { .name = "a", .type = KJOB_ARG_CHOICE } }),
	INVALID_OP(.name = "empty-range", .args = { { .name = "a", .min = 2, .max = 1 } }),
	INVALID_OP(.name = "too-many-args", .args = { { .name = "a", .type = KJOB_ARG_FILE },
						      { .name = "b", .type = KJOB_ARG_FILE } }),
};

static void unregister_ops(unsigned int count)
{
	while (count--)
		kjob_op_unregister(&ops[count]);
}

/* Fails with -EPROTO if kjob_op_register() accepts an invalid operation. */
static int __init test_ops_init(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(invalid_ops); i++) {
		if (!kjob_op_register(&invalid_ops[i])) {
			kjob_op_unregister(&invalid_ops[i]);
			return -EPROTO;
		}
	}
	for (unsigned int i = 0; i < ARRAY_SIZE(ops); i++) {
		if (kjob_op_register(&ops[i])) {
			unregister_ops(i);
			return -EINVAL;
		}
	}
	return 0;
}
module_init(test_ops_init);

static void __exit test_ops_exit(void)
{
	unregister_ops(ARRAY_SIZE(ops));
}
module_exit(test_ops_exit);

MODULE_DESCRIPTION("Operations for kjob's tests");
MODULE_LICENSE("GPL");
