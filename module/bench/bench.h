/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A benchmark is an array of cases. A case is a workload and the executors that run it.
 *
 * To add a benchmark, copy blocking_bench.c, declare its array below, and list its name
 * in main.c and in scripts/benchlib/benchmarks.py.
 */
#ifndef _KJOB_BENCH_H
#define _KJOB_BENCH_H

#include <linux/types.h>

#include "executor.h"
#include "meter/meter.h"
#include "window.h"

struct seq_file;

/**
 * struct bench_sample - one round of one instance
 * @nr_jobs: number of jobs that ran
 * @wall_ns: elapsed time
 * @cpu_ns: non-idle time, summed over all CPUs
 * @p50_ns: median latency, or 0 if the case does not measure latency
 * @p99_ns: 99th percentile latency, or 0
 * @p999_ns: 99.9th percentile latency, or 0
 * @irqs_off_ns: longest time with interrupts off, or 0 if the case does not measure it
 * @lateness_ns: time from a deadline until it took effect, or 0
 * @job_bytes: size of one job, or 0 if the case does not report it
 * @new_threads: number of kernel threads created, if the case reports it
 * @counts: event counts, in a build with KJOB_METER
 */
struct bench_sample {
	u64 nr_jobs;
	u64 wall_ns;
	u64 cpu_ns;
	u64 p50_ns;
	u64 p99_ns;
	u64 p999_ns;
	u64 irqs_off_ns;
	u64 lateness_ns;
	unsigned int job_bytes;
	unsigned int new_threads;
	struct kjob_counts counts;
};

/**
 * struct bench_instance - one executor under one case, kept for all rounds
 * @bench_case: the case
 * @size: input size, or 0 if the case has none
 * @nr_passes: number of times that a sample repeats the input
 * @executor: the executor to measure
 * @neighbor: a second executor of the same type, if &bench_case.neighbor is set
 */
struct bench_instance {
	const struct bench_case *bench_case;
	unsigned int size;
	unsigned int nr_passes;
	struct bench_executor executor;
	struct bench_executor neighbor;
};

/**
 * struct bench_case - a workload
 * @name: name in the report
 * @size: input size, or 0. It is the default for @load.nr_jobs and @limits.capacity
 * @nr_smaller_sizes: number of further sizes, each a tenth of the next, to measure growth
 * @has_window_size: also run with %BENCH_WINDOW_SIZE, repeated for about 30,000 jobs
 * @executors: NULL-terminated array of the executor types to measure
 * @limits: limits of each executor
 * @neighbor: limits of &bench_instance.neighbor, or NULL to create none
 * @load: the jobs of each submitter
 * @every_cpu: submit from every CPU, instead of only the first
 * @nr_latencies: number of entries that @pass stores in &bench_window.latencies
 * @setup: called by bench_measure_once() before the timed passes
 * @teardown: called after the timed passes, unless @setup failed
 * @sets_up_each_pass: call @setup and @teardown around every pass
 * @pass: the step that a submitter repeats. Default: bench_window_run()
 * @measure: takes one sample. Default: bench_measure()
 * @data: private data for @measure
 */
struct bench_case {
	const char *name;
	unsigned int size;
	unsigned int nr_smaller_sizes;
	bool has_window_size;
	const struct bench_executor_type *const *executors;
	struct bench_limits limits;
	const struct bench_limits *neighbor;
	struct bench_load load;
	bool every_cpu;
	unsigned int nr_latencies;
	int (*setup)(struct bench_window *window);
	void (*teardown)(struct bench_window *window);
	bool sets_up_each_pass;
	int (*pass)(struct bench_window *window);
	int (*measure)(struct bench_instance *instance, struct bench_sample *sample);
	const void *data;
};

/**
 * struct bench_options - what bench_run_rounds() runs
 * @rounds: number of timed rounds
 * @case_name: name of the only case to run, with an optional newline; empty for all
 * @max_size: instances with a larger &bench_instance.size are skipped
 */
struct bench_options {
	unsigned int rounds;
	const char *case_name;
	unsigned int max_size;
};

#define BENCH_TWO_SIZES(n, ...) { .size = (n), .nr_smaller_sizes = 1, __VA_ARGS__ }

/* Each array ends with a zeroed case. */
extern const struct bench_case bench_throughput_cases[];
extern const struct bench_case bench_batch_cases[];
extern const struct bench_case bench_short_job_cases[];
extern const struct bench_case bench_long_job_cases[];
extern const struct bench_case bench_round_trip_cases[];
extern const struct bench_case bench_backpressure_cases[];
extern const struct bench_case bench_fork_join_cases[];
extern const struct bench_case bench_chain_cases[];
extern const struct bench_case bench_blocking_cases[];
extern const struct bench_case bench_delay_cases[];
extern const struct bench_case bench_isolation_cases[];
extern const struct bench_case bench_overload_cases[];
extern const struct bench_case bench_backlog_cases[];
extern const struct bench_case bench_task_cases[];
extern const struct bench_case bench_pool_cases[];
extern const struct bench_case bench_latency_cases[];
extern const struct bench_case bench_affinity_cases[];
extern const struct bench_case bench_contention_cases[];
extern const struct bench_case bench_scale_cases[];

int bench_run_rounds(const struct bench_case *cases, const struct bench_options *options,
		     struct seq_file *out);

u64 bench_get_cpu_ns(void);
void bench_sample_begin(struct bench_sample *sample);
void bench_sample_end(struct bench_sample *sample);
int bench_measure(struct bench_instance *instance, struct bench_sample *sample);
int bench_measure_once(struct bench_instance *instance, struct bench_sample *sample);
int bench_measure_trees(struct bench_instance *instance, struct bench_sample *sample);

void bench_calibrate(void);
void bench_compute(struct bench_item *item);

#endif /* _KJOB_BENCH_H */
