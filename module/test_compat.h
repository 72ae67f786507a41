/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The differences between kernels that only the tests and the benchmark see. See compat.h.
 */
#ifndef KJOB_TEST_COMPAT_H
#define KJOB_TEST_COMPAT_H

#include <linux/list.h>

#include "compat.h"

#ifndef HAVE_kthread_stop_put /* linux/kthread.h */
static inline int kthread_stop_put(struct task_struct *task)
{
	int result = kthread_stop(task);

	put_task_struct(task);
	return result;
}
#endif

#ifndef HAVE_kthread_run_worker_on_cpu /* linux/kthread.h */
#define kthread_run_worker_on_cpu kthread_create_worker_on_cpu
#endif

#ifndef HAVE_WQ_PERCPU /* linux/workqueue.h */
#define WQ_PERCPU 0
#endif

#ifndef HAVE_list_count_nodes /* linux/list.h */
static inline size_t list_count_nodes(struct list_head *head)
{
	struct list_head *node;
	size_t count = 0;

	list_for_each(node, head)
		count++;
	return count;
}
#endif

#ifdef HAVE_intlog2 /* linux/int_log.h */
#include <linux/int_log.h>
#else
/* Returns log2(@value) with 24 fractional bits. Each squaring yields the next bit. */
static inline unsigned int intlog2(u32 value)
{
	unsigned int log = ilog2(value);
	u64 mantissa = (u64)value << (31 - log);

	for (int bit = 0; bit < 24; bit++) {
		mantissa = mantissa * mantissa >> 31;
		log = log << 1 | mantissa >> 32;
		mantissa >>= mantissa >> 32;
	}
	return log;
}
#endif

#if IS_ENABLED(CONFIG_KUNIT)
#include <kunit/test-bug.h>
#include <kunit/test.h>

#ifndef HAVE_kunit_get_current_test /* kunit/test-bug.h */
#define kunit_get_current_test() (current->kunit_test)
#endif

#ifndef KUNIT_FAIL_AND_ABORT
#define KUNIT_FAIL_AND_ABORT KUNIT_ASSERT_FAILURE
#endif

#ifndef KUNIT_CASE_SLOW
#define KUNIT_CASE_SLOW KUNIT_CASE
#define KUNIT_CASE_PARAM_ATTR(name, generator, ...) KUNIT_CASE_PARAM(name, generator)
#endif

#ifndef KUNIT_ARRAY_PARAM_DESC
#define KUNIT_ARRAY_PARAM_DESC(name, array, member)                               \
	static void name##_describe(typeof(&(array)[0]) param, char *description) \
	{                                                                         \
		strscpy(description, param->member, KUNIT_PARAM_DESC_SIZE);       \
	}                                                                         \
	KUNIT_ARRAY_PARAM(name, array, name##_describe)
#endif

/* Define @name for KUNIT_CASE_PARAM(), from a function of the previous parameter and a buffer. */
#ifdef HAVE_kunit_array_gen_params /* kunit/test.h */
#define DEFINE_GENERATOR(name, next)                                                     \
	static inline const void *name(struct kunit *test, const void *last, char *text) \
	{                                                                                \
		return next(last, text);                                                 \
	}
#else
#define DEFINE_GENERATOR(name, next)                                 \
	static inline const void *name(const void *last, char *text) \
	{                                                            \
		return next(last, text);                             \
	}
#endif

#ifndef HAVE_kunit_add_action_or_reset /* kunit/resource.h */
typedef void kunit_action_t(void *data);

struct kunit_action {
	struct kunit_resource resource;
	kunit_action_t *function;
};

static inline void kunit_run_action(struct kunit_resource *resource)
{
	container_of(resource, struct kunit_action, resource)->function(resource->data);
}

static inline int kunit_add_action_or_reset(struct kunit *test, kunit_action_t *function,
					    void *data)
{
	struct kunit_action *action = kzalloc(sizeof(*action), GFP_KERNEL);

	if (!action) {
		function(data);
		return -ENOMEM;
	}
	action->function = function;
	action->resource.should_kfree = true;
	return __kunit_add_resource(test, NULL, kunit_run_action, &action->resource, data);
}

#define KUNIT_DEFINE_ACTION_WRAPPER(wrapper, function, type) \
	static void wrapper(void *data)                      \
	{                                                    \
		function((type)data);                        \
	}
#endif

/* Only the misuse suite traces the console, and it is skipped without this export. */
#ifndef HAVE___tracepoint_console /* Module.symvers */
static inline int kjob_trace_console_unsupported(void (*probe)(void *, const char *, size_t),
						 void *data)
{
	return -EOPNOTSUPP;
}

#define register_trace_console kjob_trace_console_unsupported
#define unregister_trace_console kjob_trace_console_unsupported
#endif

#ifdef HAVE_kunit_device_register /* kunit/device.h */
#include <kunit/device.h>
#else
#include <linux/device.h>

static inline struct device *kunit_device_register(struct kunit *test, const char *name)
{
	/* No owner, as the suites run before their module is in sysfs. */
	return __root_device_register(name, NULL);
}

static inline void kunit_device_unregister(struct kunit *test, struct device *device)
{
	root_device_unregister(device);
}
#endif
#endif /* CONFIG_KUNIT */

#endif /* KJOB_TEST_COMPAT_H */
