// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <kjob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "input_file.h"

off_t open_input_file(const char *path, __u64 args[3])
{
	bool is_stdin = !strcmp(path, "-");
	struct stat status;
	int fd;

	/* Check the type first: opening a FIFO or a device can block or have side effects. */
	if (is_stdin ? fstat(STDIN_FILENO, &status) : stat(path, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return S_ISDIR(status.st_mode) ? -EISDIR : -ESPIPE;

	/* The flags guard against a path replaced since stat(); the module rechecks the type. */
	fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	/* Another process holds a lease. A blocking open waits until that is released. */
	if (fd < 0 && errno == EWOULDBLOCK)
		fd = open(path, O_RDONLY | O_NOCTTY);
	if (fd < 0)
		return -errno;
	args[0] = fd;
	args[1] = is_stdin ? lseek(fd, 0, SEEK_CUR) : 0;
	args[2] = KJOB_TO_END;
	return status.st_size;
}

const char *describe_file_error(int error)
{
	return error == -ESPIPE ? "Not a regular file" : strerror(-error);
}
