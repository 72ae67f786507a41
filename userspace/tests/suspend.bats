#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# A driver's use of a freezable pool in its suspend callback. This is not a KUnit
# suite because insmod, which waits for KUnit suites, cannot be frozen.

setup() {
	[[ -w /sys/power/pm_test ]] || skip "needs CONFIG_PM_DEBUG"
}

teardown() {
	[[ ! -d /sys/module/kjob_test_suspend ]] || rmmod kjob_test_suspend
	[[ ! -w /sys/power/pm_test ]] || echo none >/sys/power/pm_test
}

@test "a suspend callback destroys an idle pool whose workers are frozen" {
	local error_message

	insmod "$KJOB_MODULES/kjob_test_suspend.ko"
	echo devices >/sys/power/pm_test
	# The callback aborts the suspend with ECANCELED, before 9p's device is reset.
	error_message=$(printf freeze 2>&1 >/sys/power/state) || true
	[[ $error_message == *'Operation canceled' ]]
	[[ $(</sys/module/kjob_test_suspend/parameters/destroyed) == Y ]]
}
