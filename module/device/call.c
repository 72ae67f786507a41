// SPDX-License-Identifier: GPL-2.0-only
/*
 * The functions that a running operation calls: file reads, allocation, output and
 * checkpoints.
 */
#include <linux/cred.h>
#include <linux/freezer.h>
#include <linux/fs.h>
#include <linux/kthread.h>
#include <linux/magic.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "../compat.h"
#include "memory.h"
#include "operation.h"
#include "request.h"

/**
 * kjob_call_alloc - allocate memory charged to the submitter's memory cgroup
 * @call: a job of an operation with &kjob_op.allocates or a file argument
 * @size: the size in bytes
 *
 * Context: May sleep.
 * Return: Memory for kvfree(), or NULL where the OOM killer would be needed.
 */
void *kjob_call_alloc(struct kjob_call *call, size_t size)
{
	struct mem_cgroup *old_memcg;
	void *memory;

	if (WARN_ON_ONCE(!call_to_request(call)->has_refs))
		return NULL;
	old_memcg = set_active_memcg(call_to_request(call)->refs.memcg);
	memory = kvmalloc(size, KJOB_GFP_CLIENT);
	set_active_memcg(old_memcg);
	return memory;
}
EXPORT_SYMBOL_GPL(kjob_call_alloc);

/**
 * kjob_call_file_size - get the size of a job's file range
 * @call: a job of an operation that takes a file
 *
 * This is an estimate for dividing the work. A file may change, and those in /proc
 * report size zero, so only kjob_call_read() detects the end of the file.
 *
 * Context: May sleep.
 * Return: The number of bytes of the range that lie within the file's size.
 */
u64 kjob_call_file_size(struct kjob_call *call)
{
	struct kjob_request *req = call_to_request(call);
	const u64 *range;
	u64 size;

	if (WARN_ON_ONCE(req->op->file_slot < 0))
		return 0;
	range = &call->args[req->op->file_slot];
	size = i_size_read(file_inode(req->refs.file));
	return min(size - min(size, range[RANGE_OFFSET]), range[RANGE_LENGTH]);
}
EXPORT_SYMBOL_GPL(kjob_call_file_size);

/**
 * kjob_call_output - set the output bytes of a job's completion
 * @call: the job
 * @data: the output
 * @size: at most %KJOB_OUTPUT_MAX bytes
 *
 * Context: The job's function.
 */
void kjob_call_output(struct kjob_call *call, const void *data, size_t size)
{
	struct kjob_completion *completion = &call_to_request(call)->completion;

	if (WARN_ON_ONCE(size > sizeof(completion->output)))
		size = sizeof(completion->output);
	memcpy_and_pad(completion->output, sizeof(completion->output), data, size, 0);
	completion->output_size = size;
}
EXPORT_SYMBOL_GPL(kjob_call_output);

/**
 * kjob_call_attempt - get the number of a job's current attempt
 * @call: the job
 *
 * Context: The job's function.
 * Return: 1 for the first attempt of a run, and one more for each retry.
 */
unsigned int kjob_call_attempt(struct kjob_call *call)
{
	if (!call_to_request(call)->is_task)
		return 1;
	return kjob_task_attempts(to_kjob_task(call->job));
}
EXPORT_SYMBOL_GPL(kjob_call_attempt);

/**
 * kjob_op_checkpoint - let a long computation yield, freeze or stop
 * @job: the calling job
 *
 * An operation that computes or reads calls this about every millisecond. It is
 * also an RCU-tasks quiescent state, for which ftrace and BPF wait.
 *
 * Context: The job's function, with no lock held.
 * Return: 0, or -EINTR if the job should stop and return -EINTR.
 */
int kjob_op_checkpoint(struct kjob *job)
{
	cond_resched_tasks_rcu_qs();
	try_to_freeze();
	return kjob_should_stop(job) ? -EINTR : 0;
}
EXPORT_SYMBOL_GPL(kjob_op_checkpoint);

static ssize_t read_through_page_cache(struct file *file, void *buffer, size_t size, loff_t pos)
{
	struct kvec vec = { .iov_base = buffer, .iov_len = min_t(size_t, size, MAX_RW_COUNT) };
	struct iov_iter iter;
	struct kiocb kiocb;

	init_sync_kiocb(&kiocb, file);
	kiocb.ki_flags &= ~IOCB_DIRECT;
	kiocb.ki_pos = pos;
	iov_iter_kvec(&iter, ITER_DEST, &vec, 1, vec.iov_len);
	return vfs_iocb_iter_read(file, &kiocb, &iter);
}

static ssize_t read_file(struct file *file, void *buffer, size_t size, loff_t pos)
{
	loff_t next_pos = pos;
	ssize_t ret = kernel_read(file, buffer, size, &next_pos);

	/* Direct I/O gives -EINVAL for an unaligned range, and -EFAULT if it takes no kvec. */
	if ((ret == -EINVAL || ret == -EFAULT) && file->f_flags & O_DIRECT)
		return read_through_page_cache(file, buffer, size, pos);
	return ret;
}

/*
 * System suspend freezes a FUSE server before the workers, and a worker that waits for a
 * FUSE reply cannot freeze. The freezer must therefore skip the worker during the read,
 * which makes no progress anyway while the server is frozen.
 */
static bool must_skip_freezer(struct file *file)
{
	return (current->flags & (PF_KTHREAD | PF_NOFREEZE)) == PF_KTHREAD &&
	       d_real_inode(file->f_path.dentry)->i_sb->s_magic == FUSE_SUPER_MAGIC;
}

static ssize_t read_as_submitter(const struct kjob_submitter_refs *refs, void *buffer, size_t size,
				 loff_t pos)
{
	const struct cred *old_cred = override_creds(refs->cred);
	struct mem_cgroup *old_memcg = set_active_memcg(refs->memcg);
	bool skip_freezer = must_skip_freezer(refs->file);
	ssize_t ret;

	kthread_associate_blkcg(refs->blkcg_css);
	if (skip_freezer)
		data_race(current->flags |= PF_NOFREEZE); /* the freezer polls the flags */
	ret = read_file(refs->file, buffer, size, pos);
	if (skip_freezer)
		data_race(current->flags &= ~PF_NOFREEZE); /* the same race */
	kthread_associate_blkcg(NULL);
	set_active_memcg(old_memcg);
	revert_creds(old_cred);
	return ret;
}

static bool is_interruption(ssize_t ret)
{
	return ret == -EINTR || ret == -ERESTARTSYS || ret == -ERESTARTNOINTR ||
	       ret == -ERESTARTNOHAND || ret == -ERESTART_RESTARTBLOCK;
}

/* Returns whether to retry an interrupted read. Sleeps for a jiffy before returning true. */
static bool prepare_retry(struct kjob_call *call)
{
	if (!signal_pending(current))
		return false;

	/* restart_syscall() sets TIF_SIGPENDING, which only a return to userspace would clear. */
	scoped_guard(spinlock_irq, &unrcu_pointer(current->sighand)->siglock)
		recalc_sigpending();
	/*
	 * A stop request for one of the job's forks shows only as its worker's
	 * TIF_NOTIFY_SIGNAL.
	 */
	if (kjob_should_stop(call->job) ||
	    (current->flags & PF_KTHREAD && test_thread_flag(TIF_NOTIFY_SIGNAL)))
		return false;
	schedule_timeout_killable(1);
	return true;
}

/**
 * kjob_call_read - read from a job's file argument
 * @call: a job of an operation that takes a file
 * @buffer: the destination
 * @size: the maximum number of bytes to read
 * @offset: the byte offset from the start of the job's range
 *
 * The read has the submitter's credentials, memory cgroup and block cgroup. It is
 * retried if anything but a stop request interrupts it. @buffer, @size and @offset
 * need no alignment, even for a file that was opened with O_DIRECT.
 *
 * Context: May sleep.
 * Return: The bytes read, 0 at the end of the range or the file, -EINTR if the job
 * should stop, or another negative errno.
 */
ssize_t kjob_call_read(struct kjob_call *call, void *buffer, size_t size, u64 offset)
{
	struct kjob_request *req = call_to_request(call);
	const u64 *range;
	u64 length;
	ssize_t ret;

	if (WARN_ON_ONCE(req->op->file_slot < 0))
		return -EBADF;
	range = &call->args[req->op->file_slot];
	length = min_t(u64, range[RANGE_LENGTH], OFFSET_MAX - range[RANGE_OFFSET]);
	if (offset >= length)
		return 0;
	size = min_t(u64, size, length - offset);

	do {
		ret = read_as_submitter(&req->refs, buffer, size, range[RANGE_OFFSET] + offset);
		if (!is_interruption(ret))
			return ret;
	} while (prepare_retry(call));
	return -EINTR;
}
EXPORT_SYMBOL_GPL(kjob_call_read);
