#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# Suspend under load. This is not a KUnit suite because insmod, which waits for
# KUnit suites, cannot be frozen. Pools created through the device are freezable.

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	[[ -w /sys/power/pm_test ]] || skip "needs CONFIG_PM_DEBUG"
	load_pids=()
	echo 0 >/sys/module/suspend/parameters/pm_test_delay
}

teardown() {
	touch stop
	kjobctl pool shutdown load --now &>/dev/null || true
	kjobctl pool shutdown long --now &>/dev/null || true
	[[ ! -w /sys/power/pm_test ]] || echo none >/sys/power/pm_test
}

# generate_load NAME OPERATION...: submits batches of jobs until the file "stop" exists,
# and appends their results to NAME.json.
generate_load() {
	until [[ -e stop ]]; do
		kjobctl submit --pool load --count 100 --json "${@:2}" \
			>>"$1.json" 2>"$1.log" || return
	done
}

# get_statistic POOL FIELD
get_statistic() {
	[[ $(kjobctl stat --json "$1") =~ \"$2\":\ *([0-9]+) ]] && echo "${BASH_REMATCH[1]}"
}

# wait_until_above POOL FIELD VALUE
wait_until_above() {
	local deadline=$((SECONDS + 30))

	until (($(get_statistic "$1" "$2") > $3)); do
		((SECONDS < deadline)) || return
	done
}

@test "suspend freezes short and long jobs, and each job still completes once" {
	kjobctl pool create long --workers 2
	kjobctl submit --pool long --detach sleep 1h
	kjobctl submit --pool long --detach spin 1h
	kjobctl pool create load --capacity 64 --max-workers 8
	generate_load computing spin 500us 3>&- &
	load_pids+=($!)
	generate_load sleeping sleep 2ms 3>&- &
	load_pids+=($!)
	wait_until_above long running 1
	wait_until_above load succeeded 0

	# Deeper levels reset the device that holds the guest's root, which 9p does not survive.
	echo freezer >/sys/power/pm_test
	for _ in 1 2 3; do
		echo mem >/sys/power/state
		wait_until_above load succeeded "$(get_statistic load succeeded)"
	done

	touch stop
	wait "${load_pids[0]}"
	wait "${load_pids[1]}"
	result_count=$(cat computing.json sleeping.json | grep -c '"attempts": *1\b')
	((result_count > 0 && result_count % 100 == 0))
	(($(get_statistic load accepted) == result_count))
	(($(get_statistic load succeeded) == result_count))
	(($(get_statistic long running) == 2))
}
