# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Helpers for the kjobctl suites, which run as root with kjob.ko loaded. Starting a
# process is slow on a debug kernel, so the helpers use shell builtins where possible.
#
# No test depends on timing: a job that must hold its slot sleeps for an hour,
# and the test waits for the state that it needs.

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	client='' pool=''
	# Keeps bats from tracing the helpers' commands, which costs more than kjobctl does.
	set +T
}

teardown() {
	clean_up_client_and_pool
}

clean_up_client_and_pool() {
	[[ -z $client ]] || kill -KILL "$client"
	[[ -z $pool ]] || kjobctl pool shutdown "$pool" --now
}

# Sets $output to the text of file $1, with consecutive spaces collapsed.
read_output() {
	IFS= read -rd '' output <"$1" || true
	while [[ $output == *'  '* ]]; do
		output=${output//  / }
	done
}

# check_exit_status EXPECTED ACTUAL FILE
check_exit_status() {
	read_output "$3"
	(($1 == $2)) && return
	echo "expected exit status $1, got $2; output: $output"
	return 1
}

# assert_exit STATUS COMMAND...: runs COMMAND, checks its exit status, and stores its stdout
# and stderr in $output.
assert_exit() {
	local status=0

	"${@:2}" >output 2>&1 3>&- || status=$?
	check_exit_status "$1" "$status" output
}

# assert_lines GLOB...: each GLOB must match whole lines of $output.
assert_lines() {
	local glob

	for glob; do
		[[ $'\n'$output == *$'\n'$glob$'\n'* ]] && continue
		echo "no line matches '$glob' in: $output"
		return 1
	done
}

# assert_usage_error CAUSE ARG...: kjobctl must fail with status 2 and print CAUSE.
assert_usage_error() {
	assert_exit 2 kjobctl "${@:2}" && assert_lines "kjobctl: *$1*"
}

# wait_until COMMAND...: retries until COMMAND succeeds. The timeout only detects a hang.
wait_until() {
	local deadline=$((SECONDS + 120))

	until "$@" >attempt; do
		((SECONDS < deadline)) || { cat attempt; return 1; }
		sleep 0.1
	done
}

# create_pool NAME OPTION...: creates the test's named pool, which teardown shuts down.
create_pool() {
	assert_exit 0 kjobctl pool create "$@"
	pool=$1
}

# shut_down_pool OPTION...
shut_down_pool() {
	assert_exit 0 kjobctl pool shutdown "$pool" "$@"
	pool=''
}

# assert_pool_stats 'KEY VALUE'...
assert_pool_stats() {
	assert_exit 0 kjobctl stat "$pool" && assert_lines "$@"
}

# start_client COMMAND...: runs the test's one background client.
start_client() {
	: >client-output
	"$@" >>client-output 2>&1 <&0 3>&- &
	client=$!
}

assert_client_lines() {
	read_output client-output
	assert_lines "$@"
}

# wait_for_client STATUS: checks the client's exit status, and stores its output in $output.
wait_for_client() {
	local status=0

	wait "$client" || status=$?
	client=''
	check_exit_status "$1" "$status" client-output
}

kill_client() {
	kill -KILL "$client"
	wait_for_client 137
}

interrupt_client() {
	kill -INT "$client"
	wait_for_client 130
}
