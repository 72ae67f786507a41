// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs a benchmark: each round takes one sample of each instance.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/math.h>
#include <linux/sched/signal.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "bench.h"

#define NR_WINDOW_PASSES (30000 / BENCH_WINDOW_SIZE)

struct instance_set {
	const struct bench_options *options;
	struct bench_instance *instances;
	unsigned int nr_instances;
};

/* The caller must call bench_executor_destroy(), even after a failure. */
int bench_executor_create(struct bench_executor *executor, const struct bench_executor_type *type,
			  const struct bench_limits *limits)
{
	*executor = (struct bench_executor){ .type = type };
	return type->create ? type->create(executor, limits) : 0;
}

void bench_executor_destroy(struct bench_executor *executor)
{
	if (executor->type && executor->type->destroy)
		executor->type->destroy(executor);
}

static int add_instance(struct instance_set *set, const struct bench_case *bench_case,
			const struct bench_executor_type *type, unsigned int size,
			unsigned int nr_passes)
{
	struct bench_limits limits = bench_case->limits;
	struct bench_instance *instance;
	int err;

	if (size > set->options->max_size)
		return 0;
	/* A repeated window fits in the default capacity. */
	if (!limits.capacity && nr_passes == 1)
		limits.capacity = size;
	instance = &set->instances[set->nr_instances++];
	instance->size = size;
	instance->nr_passes = nr_passes;
	instance->bench_case = bench_case;
	err = bench_executor_create(&instance->executor, type, &limits);
	if (!err && bench_case->neighbor)
		err = bench_executor_create(&instance->neighbor, type, bench_case->neighbor);
	return err;
}

static int add_case_instances(struct instance_set *set, const struct bench_case *bench_case)
{
	const char *name = set->options->case_name;
	unsigned int size = bench_case->size;
	int err = 0;

	if (!sysfs_streq(name, "") && !sysfs_streq(name, bench_case->name))
		return 0;
	for (unsigned int i = 0; !err && bench_case->executors[i]; i++) {
		const struct bench_executor_type *type = bench_case->executors[i];

		if (bench_case->has_window_size)
			err = add_instance(set, bench_case, type, BENCH_WINDOW_SIZE,
					   NR_WINDOW_PASSES);
		for (unsigned int divisor = int_pow(10, bench_case->nr_smaller_sizes);
		     !err && divisor; divisor /= 10)
			err = add_instance(set, bench_case, type, size / divisor, 1);
	}
	return err;
}

/* The caller must call destroy_instances(), even after a failure. */
static int create_instances(struct instance_set *set, const struct bench_case *cases)
{
	const struct bench_case *bench_case;
	unsigned int nr_instances = 0;
	int err = 0;

	for (bench_case = cases; bench_case->name; bench_case++)
		for (unsigned int i = 0; bench_case->executors[i]; i++)
			nr_instances +=
				1 + bench_case->has_window_size + bench_case->nr_smaller_sizes;
	set->instances = kcalloc(nr_instances, sizeof(*set->instances), GFP_KERNEL);
	if (!set->instances)
		return -ENOMEM;
	for (bench_case = cases; !err && bench_case->name; bench_case++)
		err = add_case_instances(set, bench_case);
	return err;
}

static void destroy_instances(struct instance_set *set)
{
	for (unsigned int i = 0; i < set->nr_instances; i++) {
		bench_executor_destroy(&set->instances[i].neighbor);
		bench_executor_destroy(&set->instances[i].executor);
	}
	kfree(set->instances);
}

static void print_field(struct seq_file *out, const char *name, u64 value)
{
	if (value)
		seq_printf(out, "\t%s=%llu", name, value);
}

static void print_optional_fields(struct seq_file *out, const struct bench_sample *sample)
{
	print_field(out, "p50_ns", sample->p50_ns);
	print_field(out, "p99_ns", sample->p99_ns);
	print_field(out, "p999_ns", sample->p999_ns);
	print_field(out, "irqs_off_ns", sample->irqs_off_ns);
	print_field(out, "lateness_ns", sample->lateness_ns);
	print_field(out, "job_bytes", sample->job_bytes);
	print_field(out, "new_threads", sample->new_threads);
	print_field(out, "shared_writes", sample->counts.shared_writes);
	print_field(out, "shared_reads", sample->counts.shared_reads);
	print_field(out, "locks", sample->counts.locks);
	print_field(out, "wakeups", sample->counts.wakeups);
	print_field(out, "steal_probes", sample->counts.steal_probes);
}

static int take_sample(struct bench_instance *instance, unsigned int round, struct seq_file *out)
{
	const struct bench_case *bench_case = instance->bench_case;
	const char *executor_name = instance->executor.type->name;
	struct bench_sample sample = {};
	int err;

	if (fatal_signal_pending(current))
		return -EINTR;
	err = (bench_case->measure ?: bench_measure)(instance, &sample);
	if (err) {
		pr_err("%s: %s failed: %pe\n", bench_case->name, executor_name, ERR_PTR(err));
		return err;
	}
	seq_printf(out, "%s\t%s\t%u\t%llu\t%llu\t%llu", bench_case->name, executor_name, round,
		   sample.nr_jobs, sample.wall_ns, sample.cpu_ns);
	print_field(out, "size", instance->size);
	print_optional_fields(out, &sample);
	seq_putc(out, '\n');
	return 0;
}

/*
 * Prints one line per sample. Round 0 is a warm-up. The order of the instances
 * rotates in each round, so that none always runs first.
 */
int bench_run_rounds(const struct bench_case *cases, const struct bench_options *options,
		     struct seq_file *out)
{
	struct instance_set set = { .options = options };
	int err = create_instances(&set, cases);

	for (unsigned int round = 0; !err && round <= options->rounds; round++)
		for (unsigned int i = 0; !err && i < set.nr_instances; i++)
			err = take_sample(&set.instances[(round + i) % set.nr_instances], round,
					  out);
	destroy_instances(&set);
	return err;
}
