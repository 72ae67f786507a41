// SPDX-License-Identifier: MIT
/*
 * Random numbers, the model's logical clock, and issuing an ioctl and checking its errno.
 */
#include <sys/ioctl.h>

#include "model.h"

#define INVALID_ARGUMENT_ONE_IN 48

static thread_local unsigned short random_state[3];

void seed_thread(uint64_t seed)
{
	/* Hash @seed, so that consecutive seeds give unrelated states. */
	seed *= 0x9e3779b97f4a7c15;
	seed ^= seed >> 29;
	memcpy(random_state, &seed, sizeof(random_state));
}

uint32_t get_random_below(uint32_t limit)
{
	return (uint64_t)nrand48(random_state) * limit >> 31;
}

bool get_random_one_in(uint32_t n)
{
	return !get_random_below(n);
}

void report_violation(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("# model violation: ", stdout);
	vprintf(format, args);
	puts("");
	va_end(args);
	_exit(1);
}

enum tristate has_occurred(const struct event *event, uint64_t before)
{
	if (event->first_time && event->first_time < before)
		return YES;
	return to_possible(event->first_time || event->pending);
}

bool has_overlap(const struct event *event, uint64_t since)
{
	return event->pending || event->last_time > since;
}

enum tristate to_definite(bool condition)
{
	return condition ? YES : NO;
}

enum tristate to_possible(bool condition)
{
	return condition ? MAYBE : NO;
}

/* Allows @error unless @applies is NO. The ABI defines no precedence among errors. */
void expect_error(struct expected_errors *errors, enum tristate applies, int error)
{
	if (applies != NO)
		errors->bitmap[error / 64] |= 1ULL << error % 64;
	errors->must_fail |= applies == YES;
}

bool is_expected_error(const struct expected_errors *errors, int64_t result)
{
	return result < 0 && result > -128 && errors->bitmap[-result / 64] >> -result % 64 & 1;
}

/* Occasionally returns true and expects @error. The caller must then corrupt an argument. */
bool inject_invalid_argument(struct expected_errors *errors, int error)
{
	bool is_injected = get_random_one_in(INVALID_ARGUMENT_ONE_IN);

	expect_error(errors, to_definite(is_injected), error);
	return is_injected;
}

void update_gauge(struct gauge *gauge, int delta)
{
	if (gauge->count > gauge->min_limit)
		gauge->exceeded_time = ++model.clock;
	gauge->count += delta;
}

bool was_full(const struct gauge *gauge, uint64_t since)
{
	return gauge->count > gauge->min_limit || gauge->exceeded_time > since;
}

/*
 * Copies @arg to @page, sometimes extended as by a newer ABI, or with an invalid size or
 * address. Returns the pointer to pass to ioctl().
 */
static char *marshal_argument(char *page, struct expected_errors *errors, const void *arg,
			      size_t size)
{
	uint32_t declared_size = size;

	memcpy(page, arg, size);
	memset(page + size, 0, 8);
	if (get_random_one_in(4)) {
		if (inject_invalid_argument(errors, EFAULT))
			return NULL;
		if (inject_invalid_argument(errors, EFAULT)) {
			memcpy(page + PAGE - sizeof(declared_size), &declared_size,
			       sizeof(declared_size));
			return page + PAGE - sizeof(declared_size);
		}
		declared_size += 8;
		if (inject_invalid_argument(errors, EINVAL))
			declared_size = get_random_below(8);
		else if (inject_invalid_argument(errors, E2BIG))
			declared_size = PAGE + 1 + get_random_below(1 << 30);
		else if (inject_invalid_argument(errors, E2BIG))
			page[size + get_random_below(8)] = 1;
	}
	memcpy(page, &declared_size, sizeof(declared_size));
	return page;
}

/* Drops model.lock during the ioctl. Returns its result or a negative errno. */
int issue_ioctl(struct client *client, struct call *call, unsigned long command, void *arg,
		size_t size)
{
	char *user_arg = marshal_argument(client->page, &call->expected_errors, arg, size);
	struct event *effect = call->effect;
	int fd = client->file->fd, ret;

	if (get_random_one_in(8) && inject_invalid_argument(&call->expected_errors, ENOTTY))
		command |= get_random_one_in(2) ? 16UL << get_random_below(4) :
						  size << _IOC_SIZESHIFT;
	if (effect)
		effect->pending++;

	pthread_mutex_unlock(&model.lock);
	ret = ioctl(fd, command, user_arg);
	ret = ret < 0 ? -errno : ret;
	totals->ioctl_count++;
	totals->error_count += ret < 0;
	pthread_mutex_lock(&model.lock);

	if (user_arg == client->page)
		memcpy(arg, user_arg, size);
	if (effect)
		effect->pending--;
	return ret;
}

/*
 * Checks @ret against call->expected_errors, which must be complete, and records call->effect
 * on success. Returns whether the call succeeded.
 */
bool check_call(const struct call *call, int ret)
{
	struct event *effect = call->effect;

	require(ret < 0 ? is_expected_error(&call->expected_errors, ret) :
			  !call->expected_errors.must_fail,
		"%s returned %d; expected errno bitmap %#lx", call->name, ret,
		call->expected_errors.bitmap[0]);
	if (ret >= 0 && effect) {
		effect->last_time = ++model.clock;
		effect->first_time = effect->first_time ?: effect->last_time;
	}
	return ret >= 0;
}
