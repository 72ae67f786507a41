// SPDX-License-Identifier: MIT
/* Wraps kjob_get_info(), so that kjobctl sees a module with the next ABI version. */
#include <kjob.h>

int real_get_info(int fd, struct kjob_info *info) __asm__("__real_kjob_get_info");
int get_next_info(int fd, struct kjob_info *info) __asm__("__wrap_kjob_get_info");

int get_next_info(int fd, struct kjob_info *info)
{
	int ret = real_get_info(fd, info);

	info->abi_version++;
	return ret;
}
