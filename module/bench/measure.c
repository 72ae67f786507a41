// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes one sample: pinned submitters repeat a pass for SAMPLE_MS, or a fixed number of times.
 */
#include <linux/cpumask.h>
#include <linux/jiffies.h>
#include <linux/kernel_stat.h>
#include <linux/ktime.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/tick.h>

#include "bench.h"

#define SAMPLE_MS 40

struct submitter {
	struct kthread_work work;
	struct kthread_worker *thread;
	struct bench_window *window;
	const struct bench_case *bench_case;
	int (*pass)(struct bench_window *window);
	struct bench_sample *sample; /* set only by bench_measure_once() */
	unsigned int nr_passes;
	int err;
};

/*
 * Returns the non-idle time of all online CPUs. The tick code timestamps every
 * idle entry and exit, so unlike tick-sampled CPU time this includes short spins
 * and interrupts.
 */
u64 bench_get_cpu_ns(void)
{
	unsigned int cpu;
	u64 busy_ns = 0;

	for_each_online_cpu(cpu) {
		u64 idle_us = get_cpu_idle_time_us(cpu, NULL) + get_cpu_iowait_time_us(cpu, NULL);

		busy_ns += ktime_get_ns() - idle_us * NSEC_PER_USEC;
	}
	return busy_ns;
}

/* A sample accumulates the time of every interval from here to bench_sample_end(). */
void bench_sample_begin(struct bench_sample *sample)
{
	kjob_meter_start();
	sample->cpu_ns -= bench_get_cpu_ns();
	sample->wall_ns -= ktime_get_ns();
}

void bench_sample_end(struct bench_sample *sample)
{
	sample->wall_ns += ktime_get_ns();
	sample->cpu_ns += bench_get_cpu_ns();
	kjob_meter_stop(&sample->counts);
}

static void repeat_passes(struct kthread_work *work)
{
	struct submitter *submitter = container_of(work, struct submitter, work);
	unsigned long end = jiffies + msecs_to_jiffies(SAMPLE_MS);
	int err;

	do {
		err = submitter->pass(submitter->window);
		cond_resched();
	} while (!err && time_before(jiffies, end));
	submitter->err = err;
}

static int time_passes(struct submitter *submitter, unsigned int nr_passes)
{
	const struct bench_case *bench_case = submitter->bench_case;
	int err = bench_case->setup ? bench_case->setup(submitter->window) : 0;

	if (err)
		return err;
	bench_sample_begin(submitter->sample);
	while (!err && nr_passes--)
		err = submitter->pass(submitter->window);
	bench_sample_end(submitter->sample);
	if (bench_case->teardown)
		bench_case->teardown(submitter->window);
	return err;
}

static void time_all_passes(struct kthread_work *work)
{
	struct submitter *submitter = container_of(work, struct submitter, work);
	unsigned int step = submitter->bench_case->sets_up_each_pass ? 1 : submitter->nr_passes;

	for (unsigned int i = 0; !submitter->err && i < submitter->nr_passes; i += step)
		submitter->err = time_passes(submitter, step);
}

static int submitter_init(struct submitter *submitter, struct bench_instance *instance,
			  unsigned int index)
{
	const struct bench_case *bench_case = instance->bench_case;
	struct bench_load load = bench_case->load;

	load.nr_jobs = load.nr_jobs ?: instance->size;
	kthread_init_work(&submitter->work, submitter->sample ? time_all_passes : repeat_passes);
	submitter->bench_case = bench_case;
	submitter->pass = bench_case->pass ?: bench_window_run;
	submitter->thread = bench_start_worker(cpumask_nth(index, cpu_online_mask));
	if (IS_ERR(submitter->thread))
		return PTR_ERR(submitter->thread);
	submitter->window = bench_window_create(&instance->executor, &load, index);
	if (!submitter->window) {
		kthread_destroy_worker(submitter->thread);
		return -ENOMEM;
	}
	return 0;
}

static int submitter_finish(struct submitter *submitter, struct bench_sample *sample)
{
	struct bench_window *window = submitter->window;
	int err;

	sample->nr_jobs += (u64)window->nr_passes * window->load.nr_jobs;
	kthread_destroy_worker(submitter->thread);
	err = bench_window_finish(window);
	return submitter->err ?: err;
}

static void run_submitters(struct submitter *submitters, unsigned int n,
			   struct bench_sample *sample)
{
	bench_sample_begin(sample);
	/* Queue every submitter before the one on this CPU can preempt this thread. */
	preempt_disable();
	for (unsigned int i = 0; i < n; i++)
		kthread_queue_work(submitters[i].thread, &submitters[i].work);
	preempt_enable();
	for (unsigned int i = 0; i < n; i++)
		kthread_flush_work(&submitters[i].work);
	bench_sample_end(sample);
}

static int compare_u64(const void *a, const void *b)
{
	u64 left = *(const u64 *)a, right = *(const u64 *)b;

	return (left > right) - (left < right);
}

static void compute_percentiles(struct bench_sample *sample, u64 *latencies, size_t n)
{
	sort(latencies, n, sizeof(*latencies), compare_u64, NULL);
	sample->p50_ns = latencies[(n - 1) / 2];
	sample->p99_ns = latencies[(n - 1) * 99 / 100];
	sample->p999_ns = latencies[(n - 1) * 999 / 1000];
}

int bench_measure(struct bench_instance *instance, struct bench_sample *sample)
{
	unsigned int nr_submitters = instance->bench_case->every_cpu ? num_online_cpus() : 1;
	size_t nr_latencies = instance->bench_case->nr_latencies;
	struct submitter *submitters __free(kfree) =
		kcalloc(nr_submitters, sizeof(*submitters), GFP_KERNEL);
	u64 *latencies __free(kvfree) =
		kvcalloc(nr_submitters * nr_latencies, sizeof(u64), GFP_KERNEL);
	unsigned int n;
	int err = 0;

	if (!submitters || !latencies)
		return -ENOMEM;
	for (n = 0; n < nr_submitters; n++) {
		err = submitter_init(&submitters[n], instance, n);
		if (err)
			break;
		submitters[n].window->latencies = latencies + n * nr_latencies;
	}
	if (!err)
		run_submitters(submitters, n, sample);
	while (n--)
		err = submitter_finish(&submitters[n], sample) ?: err;
	if (nr_latencies)
		compute_percentiles(sample, latencies, nr_submitters * nr_latencies);
	return err;
}

/* Times the instance's passes on the first CPU, between the case's setup() and teardown(). */
int bench_measure_once(struct bench_instance *instance, struct bench_sample *sample)
{
	struct submitter submitter = { .sample = sample, .nr_passes = instance->nr_passes };
	int err = submitter_init(&submitter, instance, 0);

	if (err)
		return err;
	kthread_queue_work(submitter.thread, &submitter.work);
	kthread_flush_work(&submitter.work);
	return submitter_finish(&submitter, sample);
}
