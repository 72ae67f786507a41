#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-only
# Runs on the host, with mocks of dpkg-query, sudo and apt-get that record their calls.

setup() {
	local program

	# Unlike the checkout and the directories of bats, this is readable by any user.
	work_directory=$(mktemp -d -p /tmp)
	cd "$work_directory" || return
	cp -r "$BATS_TEST_DIRNAME"/{packages,lib} .
	mkdir bin
	printf '#!/bin/sh\necho installed kmod\n' >bin/dpkg-query
	for program in sudo apt-get; do
		printf '#!/bin/sh\necho "%s $*" >>calls\n' "$program" >"bin/$program"
	done
	: >calls
	chmod -R a+rwx .
	PATH=$work_directory/bin:$PATH
}

teardown() {
	rm -r "$work_directory"
}

run_unprivileged() {
	if ((EUID == 0)); then
		run setpriv --reuid=65534 --regid=65534 --clear-groups "$@"
	else
		run "$@"
	fi
}

@test "an ordinary user with no terminal gets the command, and sudo is not called" {
	run_unprivileged ./packages fetch </dev/null
	diff /dev/null calls
	((status == 2))
	[[ $output == *'sudo apt-get install --no-install-recommends xz-utils' ]]
}

@test "an ordinary user at a terminal is asked before sudo is called" {
	run_unprivileged env SHELL=/bin/sh script -qec './packages fetch' /dev/null <<<n
	diff /dev/null calls
	((status == 2))

	run_unprivileged env SHELL=/bin/sh script -qec './packages fetch' /dev/null <<<y
	((status == 0))
	[[ $(<calls) == 'sudo apt-get -q update'$'\n''sudo '*' install '*' xz-utils' ]]
}

@test "root with no terminal installs the missing packages" {
	((EUID == 0)) || skip 'needs root'
	./packages fetch </dev/null
	diff - calls <<-END
		apt-get -q update
		apt-get -qy install --no-install-recommends xz-utils
	END
}
