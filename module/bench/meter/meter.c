// SPDX-License-Identifier: GPL-2.0-only
/*
 * A cache coherence model that receives every memory access of core/, fork/, task/,
 * work/ and monitor/. It tracks which CPUs have a copy of each cache line. The modeled
 * caches have no size limit.
 */
/* Lint compiles this file without -DKJOB_METER. */
#define KJOB_METER 1

#include <linux/hash.h>
#include <linux/tracepoint.h>

#include "../../core/worker.h"
#include "calls.h"
#include "meter.h"

#define LINE_BITS 18
#define NO_OWNER 0

/**
 * struct cache_line - state of one cache line
 * @number: address divided by SMP_CACHE_BYTES
 * @sharers: bitmask of the CPUs that have a copy
 * @owner: 1 + the CPU of the queue or deque that contains the line, or NO_OWNER
 *
 * On a hash collision, the new line replaces the old one unless that has an @owner.
 */
struct cache_line {
	unsigned long number;
	unsigned long sharers;
	unsigned int owner;
};

static struct cache_line cache_lines[1 << LINE_BITS];
static bool is_counting;
static struct tracepoint *waking_tracepoint;
static DEFINE_PER_CPU(struct kjob_counts, events);
static DEFINE_PER_CPU(unsigned int, last_owner);

static __always_inline struct cache_line *find_line(const void *pointer)
{
	unsigned long number = (unsigned long)pointer;
	struct cache_line *line;

	/* A value below PAGE_OFFSET is the offset of a per-CPU variable. */
	if (number < PAGE_OFFSET)
		number += per_cpu_offset(raw_smp_processor_id());
	number /= SMP_CACHE_BYTES;
	line = &cache_lines[hash_long(number, LINE_BITS)];
	if (line->number != number) {
		if (line->owner != NO_OWNER)
			return NULL;
		*line = (struct cache_line){ .number = number };
	}
	return line;
}

static __always_inline void record_read(const void *address)
{
	struct cache_line *line = is_counting ? find_line(address) : NULL;
	unsigned int cpu = raw_smp_processor_id();

	if (!line)
		return;
	if (!test_bit(cpu, &line->sharers)) {
		if (line->sharers)
			this_cpu_inc(events.shared_reads);
		set_bit(cpu, &line->sharers);
	}
	if (line->owner != NO_OWNER && line->owner != this_cpu_read(last_owner)) {
		this_cpu_write(last_owner, line->owner);
		if (line->owner != cpu + 1)
			this_cpu_inc(events.steal_probes);
	}
}

static __always_inline void record_write(const void *address)
{
	struct cache_line *line = is_counting ? find_line(address) : NULL;
	unsigned long cpu_bit = BIT(raw_smp_processor_id());

	if (line && line->sharers != cpu_bit && xchg(&line->sharers, cpu_bit) & ~cpu_bit)
		this_cpu_inc(events.shared_writes);
}

/* objtool allows these functions in a user access section, so they must make no calls. */
notrace void __tsan_read1(void *address)
{
	record_read(address);
}

notrace void __tsan_read_range(void *address, unsigned long size)
{
	record_read(address);
}

notrace void __tsan_write1(void *address)
{
	record_write(address);
}

notrace void __tsan_write_range(void *address, unsigned long size)
{
	record_write(address);
}

void __tsan_read2(void *address) __alias(__tsan_read1);
void __tsan_read4(void *address) __alias(__tsan_read1);
void __tsan_read8(void *address) __alias(__tsan_read1);
void __tsan_read16(void *address) __alias(__tsan_read1);
void __tsan_write2(void *address) __alias(__tsan_write1);
void __tsan_write4(void *address) __alias(__tsan_write1);
void __tsan_write8(void *address) __alias(__tsan_write1);
void __tsan_write16(void *address) __alias(__tsan_write1);

void __tsan_init(void)
{
}

static void record_lock(const void *lock)
{
	if (is_counting)
		this_cpu_inc(events.locks);
	record_write(lock);
}

void kjob_meter_spin_lock(raw_spinlock_t *lock)
{
	record_lock(lock);
	_raw_spin_lock(lock);
}

void kjob_meter_spin_lock_irq(raw_spinlock_t *lock)
{
	record_lock(lock);
	_raw_spin_lock_irq(lock);
}

unsigned long kjob_meter_spin_lock_irqsave(raw_spinlock_t *lock)
{
	record_lock(lock);
	return _raw_spin_lock_irqsave(lock);
}

int kjob_meter_spin_trylock(raw_spinlock_t *lock)
{
	record_lock(lock);
	return _raw_spin_trylock(lock);
}

void kjob_meter_mutex_lock(struct mutex *lock)
{
	record_lock(lock);
	mutex_lock(lock);
}

static void record_wakeup(void *unused, struct task_struct *task)
{
	this_cpu_inc(events.wakeups);
}

static void find_waking_tracepoint(struct tracepoint *tracepoint, void *unused)
{
	if (!strcmp(tracepoint->name, "sched_waking"))
		waking_tracepoint = tracepoint;
}

static void set_owner(const void *start, size_t size, unsigned int cpu)
{
	for (const void *address = start; address < start + size; address += SMP_CACHE_BYTES) {
		struct cache_line *line = find_line(address);

		if (line)
			line->owner = cpu + 1;
	}
}

static int set_owners(struct kjob_pool *pool, void *unused)
{
	struct kjob_queue *queue;

	guard(rcu)();
	kjob_for_each_queue(queue, pool) {
		struct kjob_worker *worker = xa_load(&pool->workers, queue->index);

		set_owner(queue, sizeof(*queue), queue->cpu);
		if (worker)
			set_owner(&worker->deque, sizeof(worker->deque), queue->cpu);
	}
	return 0;
}

/**
 * kjob_meter_start - reset the counters and the cache model, and start counting
 */
void kjob_meter_start(void)
{
	unsigned int cpu;

	kjob_meter_stop(&(struct kjob_counts){});
	WARN_ON_ONCE(nr_cpu_ids > BITS_PER_LONG);
	memset(cache_lines, 0, sizeof(cache_lines));
	kjob_walk_pools(set_owners, NULL);
	for_each_kernel_tracepoint(find_waking_tracepoint, NULL);
	WARN_ON_ONCE(!waking_tracepoint ||
		     tracepoint_probe_register(waking_tracepoint, record_wakeup, NULL));
	for_each_possible_cpu(cpu)
		per_cpu(events, cpu) = (struct kjob_counts){};
	WRITE_ONCE(is_counting, true);
}
EXPORT_SYMBOL_GPL(kjob_meter_start);

/**
 * kjob_meter_stop - stop counting
 * @counts: the counts since kjob_meter_start() are added to this
 */
void kjob_meter_stop(struct kjob_counts *counts)
{
	if (!xchg(&is_counting, false))
		return;
	counts->shared_writes += kjob_sum(&events.shared_writes);
	counts->shared_reads += kjob_sum(&events.shared_reads);
	counts->locks += kjob_sum(&events.locks);
	counts->wakeups += kjob_sum(&events.wakeups);
	counts->steal_probes += kjob_sum(&events.steal_probes);
	if (waking_tracepoint)
		tracepoint_probe_unregister(waking_tracepoint, record_wakeup, NULL);
	tracepoint_synchronize_unregister();
}
EXPORT_SYMBOL_GPL(kjob_meter_stop);
