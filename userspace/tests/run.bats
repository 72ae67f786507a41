#!/usr/bin/env bats
# SPDX-License-Identifier: MIT

load helpers

# run_job_file STATUS 'OPTION...' LINE...: runs a job file with these lines.
run_job_file() {
	printf '%s\n' "${@:3}" >file
	# shellcheck disable=SC2086 # a list of words
	assert_exit "$1" kjobctl run $2 file
}

# assert_file_error 'LINE: CAUSE' LINE...
assert_file_error() {
	run_job_file 2 '' "${@:2}" && assert_lines "file:$1*"
}

@test "each dependency condition applies, and only unhandled failures count" {
	run_job_file 0 --fail-fast \
		'last: nop --after first,flaky,optional-job' \
		'first: sleep 1ms --count 3' \
		'flaky: fail 11 --times 2 --retries 2' \
		'optional-job: fail 5 --optional' \
		'cause: fail 5' 'effect: nop --after cause' 'fallback: nop --on-failure effect' \
		'unneeded: nop --on-failure first' 'indirect: nop --after unneeded' \
		'slow: wait 1h' 'broken: fail 5' 'quick: nop' \
		'race: nop --first-success slow,broken,quick' \
		'slower: wait 1h' 'quicker: nop' 'any: nop --after-any slower,quicker' \
		'late: wait 1h --timeout 1ms' 'cleanup: nop --always late' \
		'retry: nop --on-failure late'
	assert_lines 'last succeeded 1 1 0 *' 'first succeeded 3 3 0 *' 'flaky succeeded 1 3 *' \
		'optional-job failed 1 1 -5 * Input/output error, optional' \
		'cause failed * handled' 'effect skipped 1 0 -5 - - handled' \
		'fallback succeeded *' \
		'unneeded skipped 1 0 -125 - - unused' 'indirect skipped 1 0 -125 - - unused' \
		'slow * lost the race' 'race succeeded *' 'slower * lost the race' \
		'any succeeded *' 'late timed-out * handled' 'cleanup succeeded *'

	run_job_file 1 '' 'a: fail 5' 'b: nop --after a' 'c: nop --always b'
	assert_lines 'a failed * Input/output error' 'b skipped 1 0 -5 - -' 'c succeeded *'
	run_job_file 1 '' 'a: fail 5' 'b: fail 6 --on-failure a'
	run_job_file 1 '' 'a: fail 5' 'b: fail 6' 'c: nop --first-success a,b'
	run_job_file 1 '' 'a: fail 5' 'b: nop --on-failure a' 'c: nop --after a'
	run_job_file 0 '' 'a: fail 5' 'b: fail 6 --on-failure a' 'c: nop --on-failure b'

	run_job_file 1 --fail-fast 'hung: sleep 1h' 'bad: fail 5'
	assert_lines 'bad failed *' 'succeeded 0'
	run_job_file 1 '--deadline 50ms --workers 1 --capacity 0' 'hung: sleep 1h --count 3'
	assert_lines 'timed-out 3'
}

@test "lines are submitted in dependency order, to pools of any size, and share limits" {
	local lines=('pool db: --workers 1 --capacity 0') i

	for i in {1..9}; do
		lines+=("link$i: nop --count 2 --pool db --after link$((i + 1))")
	done
	run_job_file 0 '' "${lines[@]}" 'link10: nop'
	assert_lines 'succeeded 19'

	run_job_file 0 '--json --workers 1 --capacity 0' \
		'a: nop --after z' 'b: nop --after a' 'c: nop --after z' 'y: nop' 'z: nop' 'e: nop'
	[[ $output == *'"y"'*'"z"'*'"a"'*'"b"'*'"c"'*'"e"'* ]]

	create_pool large --workers 4
	printf '%s: sleep 1h --count 3 --limit db=2\n' a b >file
	start_client kjobctl run --pool large file
	wait_until assert_pool_stats 'running 2' 'waiting 4'
	interrupt_client
}

@test "a job file may have a BOM, any line ending, tabs and quotes" {
	printf abc >'my #1 file'
	printf '%s' $'\xef\xbb\xbf# it\'s a comment\r\n\r\n' $'Pool\tdb : --policy=ABORT\r\n' \
		$'\tcaf\xc3\xa9:SLEEP\t1MS --pool=db # "open\r\n' $' \t\r\n' \
		$'"q\\"": sha256 "my #1 file" --after caf\xc3\xa9, b\r' \
		'b: sum my\ \#1\ file' >file
	assert_exit 0 kjobctl run --json file
	assert_lines '{"job":"café","index":1,"outcome":"succeeded",*}' \
		'{"job":"q\\"","index":1,"outcome":"succeeded",*"output":"ba7816bf*"}' \
		'{"job":"b","index":1,"outcome":"succeeded","result":294,*}' 'succeeded 3'
}

@test "an invalid job file is reported with its line and the cause, and no job runs" {
	create_pool idle --workers 1
	assert_file_error "3: duplicate name 'a', first on line 1" 'a: nop --pool idle' '' 'a: nop'
	assert_file_error "2: unknown name 'c'" 'a: nop --pool idle' 'b: nop --after a,c'
	assert_file_error '2: dependency cycle*: b -> c -> b' \
		'a: nop --after b' 'b: nop --after c' 'c: nop --always b'
	assert_file_error "1: sleep DURATION: '5' needs a unit" 'a: sleep 5'
	assert_file_error "1: a line starts with 'NAME:'" 'sleep 5ms'
	assert_file_error '1: a closing " is missing' 'a: sha256 "x'
	assert_file_error '2: gone: No such file' 'a: nop --pool idle' 'b: sha256 gone'
	assert_file_error "2: no pool is named 'db'" 'a: nop --pool idle' 'b: nop --pool db'
	assert_file_error "2: duplicate pool 'db'" 'pool db:' 'pool db: --workers 1'
	assert_file_error "2: --limit: 'x' is 3 here but 2 on line 1" \
		'a: nop --limit x=2' 'b: nop --limit x=3'
	assert_file_error '1: --always: a job accepts only one of' 'a: nop --after b --always c'
	assert_file_error '2: more than the limit of 16777216 jobs' \
		'a: nop --count 16777216' 'b: nop'
	assert_pool_stats 'accepted 0'

	printf '%65537s' '' >file
	assert_exit 2 kjobctl run file
	assert_lines 'file:1: longer than the limit of 64 KiB*'
	printf '\xff\xfea\0:\0' >file
	assert_exit 2 kjobctl run file
	assert_lines 'file:1: *UTF-8'
	truncate --size=$((64 << 20 | 1)) file
	assert_usage_error 'limit of 64 MiB' run file
	assert_usage_error '--count: this option belongs on a line' run --count 2 file
}

@test "each example job file runs" {
	local examples=$BATS_TEST_DIRNAME/../examples

	assert_exit 0 kjobctl run "$examples/bulkhead.jobs"
	assert_lines 'succeeded 32' 'peak workers 8'
	assert_exit 0 kjobctl run "$examples/sizing.jobs"
	assert_lines 'succeeded 40' 'peak workers 9'
	assert_exit 0 kjobctl run "$examples/back-pressure.jobs"
	assert_lines 'refused rejected 12 * optional' 'slowed succeeded 12 12 *' 'inline runs [1-9]'
	assert_exit 0 kjobctl run "$examples/fan-out.jobs"
	assert_lines 'page succeeded *' 'orders succeeded 1 3 *' 'reviews timed-out *' \
		'cached-reviews succeeded *'
}
