# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
# Sourced by every script that runs on the host.

set -euo pipefail
shopt -s inherit_errexit nullglob

TOP=$(realpath "${BASH_SOURCE[0]%/*}/../..")
SCRIPTS=$TOP/scripts
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/kjob
PATH=$PATH:/usr/sbin:/sbin
# In the header of each section 9 man page, which is how uninstall identifies them
API_MANUAL_TITLE='kjob Kernel API'

log_message() {
	printf '%s\n' "$*" >&2
}

die() {
	log_message "${0##*/}: $*"
	exit 2
}

# get_userspace_variable NAME: prints the value of a variable in userspace/Makefile
get_userspace_variable() {
	MAKEFLAGS='' make --silent --no-print-directory -C "$TOP/userspace" "print-$1"
}

# get_kernel_release KDIR
get_kernel_release() {
	cut -d '"' -f 2 "$1/include/generated/utsrelease.h"
}

# ensure_cached PATH COMMAND...: runs COMMAND to create PATH, unless PATH is complete.
# COMMAND runs under a lock. If it is interrupted, the next call runs it again.
ensure_cached() {
	local path=$1
	shift
	[[ -e $path.done && -e $path ]] && return
	mkdir -p "${path%/*}"
	(
		flock --nonblock 9 || {
			log_message "Waiting for another process to finish $path"
			flock 9
		}
		[[ -e $path.done && -e $path ]] && exit
		rm -f "$path.done"
		"$@" >&2
		touch "$path.done"
	) 9>"$path.lock"
}
