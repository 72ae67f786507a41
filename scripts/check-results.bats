#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-only
# Runs on the host: check-results must count every kind of error as a failure.

PASSING=('@suite good' '1..1' 'ok 1 works' '@exit 0')

setup() {
	log=$BATS_TEST_TMPDIR/kernel
	echo '[    1.0] kjob: loading out-of-tree module taints kernel.' >"$log"
}

# expect_counts "PASSED FAILED SKIPPED" LINE...
expect_counts() {
	printf '%s\n' "${@:2}" | "$BATS_TEST_DIRNAME/check-results" "$log" "$log.counts"
	diff <(echo "$1") "$log.counts"
}

@test "cases count, and their summaries do not" {
	expect_counts '3 0 1' \
		'@suite kunit' '1..1' '    1..3' '    ok 1 plain' '    ok 2 other # SKIP' \
		'        ok 1 first' '        ok 2 second' '    ok 3 table' 'ok 1 suite' '@exit 0' @end
}

@test "a failing document after a passing one fails" {
	expect_counts '1 1 0' '@suite kunit' '1..1' '    1..1' '    ok 1 a' 'ok 1 first' \
		'1..1' '    1..1' '        not ok 1 row' '    not ok 1 b' 'not ok 1 second' '@exit 0' @end
}

@test "a suite that fails with no failing case fails" {
	expect_counts '1 1 0' '@suite kunit' '1..1' '    1..1' '    ok 1 a' \
		'not ok 1 suite' '@exit 0' @end
}

@test "a failing case and its exit status are one failure" {
	expect_counts '1 1 0' '@suite unit' '1..2' 'ok 1 - a' 'not ok 2 - b' '@exit 1' @end
}

@test "a crash after passing cases fails" {
	expect_counts '1 1 0' '@suite unit' '1..1' 'ok 1 - a' '@exit 139' @end
}

@test "fewer results than planned fail" {
	expect_counts '1 1 0' '@suite unit' '1..2' 'ok 1 - a' '@exit 0' @end
}

@test "a failing step fails" {
	expect_counts '1 1 0' "${PASSING[@]}" '@step kmemleak' 'unreferenced object' '@exit 1' @end
}

@test "a run that does not end fails" {
	expect_counts '1 1 0' "${PASSING[@]}" '@suite stuck'
	expect_counts '1 1 0' "${PASSING[@]}"
	expect_counts '0 1 0'
}

@test "a run with no test fails" {
	expect_counts '0 1 0' '@suite kunit' '@exit 0' '@step unload' '@exit 0' @end
	expect_counts '0 1 1' '@suite unit' '1..1' 'ok 1 a # skip' '@exit 0' @end
}

@test "a kernel report fails" {
	expect_counts '1 0 0' "${PASSING[@]}" @end
	for report in 'WARNING: CPU: 0 PID: 1 at pool.c:1' 'BUG: KASAN: slab-use-after-free' \
		'WARNING: possible circular locking dependency detected' 'UBSAN: shift-out-of-bounds' \
		'INFO: task insmod:70 blocked for more than 60 seconds.' \
		'rcu: INFO: rcu_preempt self-detected stall on CPU' \
		'kjob: test: job f [m] leaked preempt count +1' 'Out of memory. ODEBUG disabled' \
		'kmemleak: Kernel memory leak detector disabled'; do
		echo "[    2.0] $report" >"$log"
		expect_counts '1 1 0' "${PASSING[@]}" @end
	done
}

@test "a leak by the torture test's run_leaking_job is expected" {
	echo '[    2.0] kjob: a: job run_leaking_job [kjob_torture] leaked preempt count +1' >"$log"
	expect_counts '1 0 0' "${PASSING[@]}" @end
}

# log_race FRAME...: logs a data race whose second access has this stack.
log_race() {
	printf '[    2.0] %s\n' 'BUG: KCSAN: data-race in a / b' \
		'write to 0xffff0 of 8 bytes by task 7 on cpu 0:' ' a+0x1/0x2' ' kthread+0x1/0x2' \
		"${access:-read} to 0xffff0 of 8 bytes by interrupt on cpu 1:" "$@" \
		'Reported by Kernel Concurrency Sanitizer on:' >>"$log"
}

@test "a data race fails if it involves kjob" {
	log_race ' enqueue_task+0x1/0x2' ' try_to_wake_up+0x1/0x2' \
		' kjob_wake_worker+0x1/0x2 [kjob]'
	expect_counts '1 0 0' "${PASSING[@]}" @end
	log_race ' rb_erase+0x1/0x2' ' kjob_disarm+0x1/0x2 [kjob]'
	expect_counts '1 1 0' "${PASSING[@]}" @end
}

@test "a marked access involves kjob only if kjob made it directly" {
	local access='read-write (marked)'

	log_race ' queue_work_on+0x1/0x2' ' kjob_grow_for_work+0x1/0x2 [kjob]'
	expect_counts '1 0 0' "${PASSING[@]}" @end
	log_race ' kjob_grow_for_work+0x1/0x2 [kjob]'
	expect_counts '1 1 0' "${PASSING[@]}" @end
}

@test "a line interleaved with an unrelated data race is checked separately" {
	log_race 'kjob: a: job run_leaking_job [kjob_torture] leaked preempt count +1' ' b+0x1/0x2'
	expect_counts '1 0 0' "${PASSING[@]}" @end
	log_race ' b+0x1/0x2' 'WARNING: CPU: 0 PID: 1 at pool.c:1'
	expect_counts '1 1 0' "${PASSING[@]}" @end
}

@test "the misuse suite's reports are expected only while it runs" {
	for report in 'WARNING: CPU: 0 PID: 1 at lib/debugobjects.c:1 debug_print_object+0x1/0x2' \
		'BUG: sleeping function called from invalid context at module/core/job.c:1' \
		'ODEBUG: free active object: 0 object type: kjob hint: misused_fn+0x0/0x10' \
		'kjob: job misused_fn [kjob_kunit] misused: freed while pending'; do
		printf '[    2.0] %s\r\n' '=== kjob_misuse' "$report" '=== unload' >"$log"
		expect_counts '1 0 0' "${PASSING[@]}" @end
		printf '[    2.0] %s\r\n' "$report" '=== kjob_misuse' >"$log"
		expect_counts '1 1 0' "${PASSING[@]}" @end
		printf '[    2.0] %s\r\n' '=== kjob_misuse' '=== unload' "$report" >"$log"
		expect_counts '1 1 0' "${PASSING[@]}" @end
	done
	for report in 'BUG: KASAN: slab-use-after-free' 'WARNING: CPU: 0 PID: 1 at pool.c:1' \
		'ODEBUG: free active object: 0 object type: timer_list hint: tick+0x0/0x10' \
		'kjob: job run_test_job [kjob_kunit] misused: freed while pending'; do
		printf '[    2.0] %s\r\n' '=== kjob_misuse' "$report" >"$log"
		expect_counts '1 1 0' "${PASSING[@]}" @end
	done
}
