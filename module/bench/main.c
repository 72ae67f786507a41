// SPDX-License-Identifier: GPL-2.0-only
/*
 * The in-kernel benchmarks. Reading kjob_bench/NAME in debugfs runs the benchmark
 * NAME and returns its samples. kjob_bench/cpu_ns is the CPU clock for the
 * benchmarks that run in userspace.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/debugfs.h>
#include <linux/kernel_stat.h>
#include <linux/module.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <linux/tick.h>

#include "bench.h"

static const struct {
	const char *name;
	const struct bench_case *cases;
} benchmarks[] = {
	{ "throughput", bench_throughput_cases },
	{ "batch", bench_batch_cases },
	{ "short-jobs", bench_short_job_cases },
	{ "long-jobs", bench_long_job_cases },
	{ "round-trip", bench_round_trip_cases },
	{ "backpressure", bench_backpressure_cases },
	{ "fork-join", bench_fork_join_cases },
	{ "chain", bench_chain_cases },
	{ "blocking", bench_blocking_cases },
	{ "delay", bench_delay_cases },
	{ "isolation", bench_isolation_cases },
	{ "overload", bench_overload_cases },
	{ "backlog", bench_backlog_cases },
	{ "tasks", bench_task_cases },
	{ "pools", bench_pool_cases },
	{ "latency", bench_latency_cases },
	{ "affinity", bench_affinity_cases },
	{ "contention", bench_contention_cases },
	{ "scale", bench_scale_cases },
};

static unsigned short rounds = 7;
module_param(rounds, ushort, 0644);
MODULE_PARM_DESC(rounds, "Number of timed rounds of each benchmark");

static char case_name[64];
module_param_string(case_name, case_name, sizeof(case_name), 0644);
MODULE_PARM_DESC(case_name, "Name of the only case to run, or empty for all");

static unsigned int max_size;
module_param(max_size, uint, 0644);
MODULE_PARM_DESC(max_size, "Largest input size to run, or 0 for no limit");

static struct dentry *debugfs_directory;

static int benchmark_show(struct seq_file *out, void *unused)
{
	const struct bench_options options = {
		.rounds = rounds,
		.case_name = case_name,
		.max_size = max_size ?: UINT_MAX,
	};

	bench_calibrate();
	return bench_run_rounds(out->private, &options, out);
}

/* Preallocate the buffer: seq_file reruns the benchmark each time that it has to grow one. */
static int benchmark_open(struct inode *inode, struct file *file)
{
	return single_open_size(file, benchmark_show, inode->i_private, (rounds + 1) * SZ_8K);
}

static const struct file_operations benchmark_fops = {
	.owner = THIS_MODULE,
	.open = benchmark_open,
	.read = seq_read,
	.release = single_release,
};

static int cpu_ns_get(void *unused, u64 *value)
{
	*value = bench_get_cpu_ns();
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(cpu_ns_fops, cpu_ns_get, NULL, "%llu\n");

static int __init bench_init(void)
{
	if (get_cpu_idle_time_us(raw_smp_processor_id(), NULL) == U64_MAX) {
		pr_err("measuring CPU time needs a tickless kernel\n");
		return -EOPNOTSUPP;
	}
	debugfs_directory = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file_unsafe("cpu_ns", 0400, debugfs_directory, NULL, &cpu_ns_fops);
	for (unsigned int i = 0; i < ARRAY_SIZE(benchmarks); i++)
		debugfs_create_file(benchmarks[i].name, 0400, debugfs_directory,
				    (void *)benchmarks[i].cases, &benchmark_fops);
	return 0;
}
module_init(bench_init);

static void __exit bench_exit(void)
{
	debugfs_remove(debugfs_directory);
}
module_exit(bench_exit);

MODULE_DESCRIPTION("Times kjob against workqueue and kthread_worker");
MODULE_LICENSE("GPL");
