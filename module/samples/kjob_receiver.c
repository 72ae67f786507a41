// SPDX-License-Identifier: GPL-2.0-only
/*
 * An interrupt-driven receiver. A timer simulates a device that sends packets faster than
 * they can be decoded. Packets are decoded in parallel and delivered in order. When the
 * pool is full, the interrupt is masked until a poll finds a free slot. The module keeps
 * receiving until it is unloaded.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/kjob.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/timer.h>

#define PACKETS_PER_IRQ 16
#define IRQ_PERIOD msecs_to_jiffies(1)
#define POLL_PERIOD ms_to_ktime(2)
#define SELF_TEST_PACKETS 100

struct packet {
	struct kjob_task task;
	long number;
};

static struct kjob_pool *pool;
static struct kjob_scope in_order;
static struct kjob_rearmable poll;
static struct timer_list irq;

static long accepted, overloads; /* written by the interrupt */
static long delivered, misordered; /* written by deliver_packet(), which is serialized */
static DECLARE_COMPLETION(self_test_done);

/* Decoding times differ, so packets finish out of order. */
static long decode_packet(struct kjob *job)
{
	struct packet *packet = container_of(job, struct packet, task.job);

	fsleep((3 - packet->number % 3) * USEC_PER_MSEC);
	return packet->number;
}

static void deliver_packet(struct kjob *job, long number)
{
	if (number != delivered++)
		WRITE_ONCE(misordered, misordered + 1);
	if (delivered >= SELF_TEST_PACKETS && READ_ONCE(overloads) > 1)
		complete_all(&self_test_done);
	kfree(container_of(job, struct packet, task.job));
}

static int receive_packet(void)
{
	struct packet *packet = kmalloc(sizeof(*packet), GFP_ATOMIC);
	int err;

	if (!packet)
		return -ENOMEM;
	packet->number = accepted;
	kjob_task_init(&packet->task, decode_packet, deliver_packet);
	kjob_task_scope(&packet->task, &in_order);
	err = kjob_try_submit(pool, &packet->task.job);
	if (err)
		kfree(packet);
	else
		accepted++;
	return err;
}

static void handle_interrupt(struct timer_list *timer)
{
	for (int i = 0; i < PACKETS_PER_IRQ; i++) {
		if (receive_packet()) {
			WRITE_ONCE(overloads, overloads + 1);
			kjob_kick_in(&poll, POLL_PERIOD);
			return;
		}
	}
	mod_timer(timer, jiffies + IRQ_PERIOD);
}

/*
 * Unmasks the interrupt if a slot is free. The poll holds its own slot, so it runs in a
 * full pool.
 */
static long poll_free_slots(struct kjob *job)
{
	struct kjob_pool_stats stats;

	kjob_pool_get_stats(pool, &stats);
	if (stats.free_places)
		mod_timer(&irq, jiffies + IRQ_PERIOD);
	else
		kjob_kick_in(&poll, POLL_PERIOD);
	return 0;
}

/* Cancel the poll first, because it restarts the interrupt. Later kicks do nothing. */
static void receiver_stop(void)
{
	kjob_cancel_sync(&poll.task.job);
	timer_delete_sync(&irq);
	kjob_scope_join(&in_order);
	kjob_pool_destroy(pool);
	pr_info("%ld packets accepted, %ld delivered, %ld out of order; %ld overloads\n", accepted,
		delivered, misordered, overloads);
}

static int __init receiver_init(void)
{
	const struct kjob_pool_config config = { .name = "rx", .core_workers = 4, .capacity = 8 };
	int err;

	pool = kjob_pool_create(&config);
	if (IS_ERR(pool))
		return PTR_ERR(pool);
	kjob_scope_open(&in_order, &(struct kjob_scope_config){ .rule = KJOB_SCOPE_SEQUENCE });
	timer_setup(&irq, handle_interrupt, 0);

	kjob_rearmable_init(&poll, poll_free_slots, NULL);
	err = kjob_submit(pool, &poll.task.job);
	kjob_kick(&poll);

	if (!err &&
	    (!wait_for_completion_timeout(&self_test_done, 30 * HZ) || READ_ONCE(misordered)))
		err = -EIO;
	if (err)
		receiver_stop();
	return err;
}
module_init(receiver_init);

static void __exit receiver_exit(void)
{
	receiver_stop();
	WARN_ON(delivered != accepted || misordered);
}
module_exit(receiver_exit);

MODULE_DESCRIPTION("kjob sample: an interrupt-driven receiver");
MODULE_LICENSE("GPL");
