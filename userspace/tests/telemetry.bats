#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# shellcheck disable=SC2016 # awk and tmux expand their own variables

load helpers

TOP=$BATS_TEST_DIRNAME/../..
STALL_MS=/sys/module/kjob/parameters/stall_ms

# assert_json FILE FILTER...: each jq FILTER must return true for the JSON in FILE.
assert_json() {
	local program='def events(phase): [.traceEvents[] | select(.ph == phase)];' number=0 filter

	for filter in "${@:2}"; do
		program+=" (select([$filter] != [true]) | \"filter $((++number)) fails\"),"
	done
	assert_exit 0 jq --raw-output "$program \"checked\"" "$1"
	[[ $output == $'checked\n' ]] || { cat output "$1"; return 1; }
}

# get_struct_fields STRUCT: prints the names of STRUCT's fields in the uapi header, as a JSON array.
get_struct_fields() {
	echo "[$(sed -En "/^struct $1 \{/,/^\}/s/^\t.* (\w+);/\"\1\"/p" \
		"$TOP/module/include/uapi/linux/kjob.h" | paste -sd,)]"
}

# assert_no_match REGEX: REGEX must not match $output.
assert_no_match() {
	[[ $output =~ $1 ]] || return 0
	echo "unexpected '${BASH_REMATCH[0]}' in: $output"
	return 1
}

# Runs a command as another user, who may open the device and has no other privilege.
run_as_nobody() {
	setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+dac_override \
		--ambient-caps=+dac_override "$@"
}

assert_dump_lines() {
	assert_exit 0 kjobctl dump "$1" && assert_lines "${@:2}"
}

assert_metrics() {
	assert_exit 0 kjobctl metrics --private && assert_lines "$@"
}

run_tmux() {
	tmux -S "$BATS_TEST_TMPDIR/tmux" -f /dev/null "$@" 3>&-
}

assert_screen_lines() {
	assert_exit 0 run_tmux capture-pane -p && assert_lines "$@"
}

teardown() {
	[[ ! -S tmux ]] || run_tmux kill-server
	[[ -z ${stall_ms:-} ]] || echo "$stall_ms" >$STALL_MS
	[[ ! -d /sys/module/kjob_test_ops ]] || echo 1 >/sys/module/kjob_test_ops/parameters/release
	[[ ! -d /sys/module/kjob_test_cycle ]] || rmmod kjob_test_cycle
	clean_up_client_and_pool
	[[ ! -d /sys/module/kjob_test_ops ]] || wait_until rmmod kjob_test_ops
}

@test "stat and metrics report every statistic, and promtool accepts the metrics" {
	# A name that looks like a number, on a named pool and on a private one.
	create_pool 1e3 --workers 1 --capacity 1
	assert_exit 0 kjobctl submit --pool 1e3 --count 5 sleep 20ms
	assert_exit 1 kjobctl submit --pool 1e3 --count 2 fail 5
	printf '%s\n' 'pool 1e3: --workers 1' 'blocked: sleep 1h --pool 1e3' >duplicate.jobs
	start_client kjobctl run duplicate.jobs
	wait_until assert_metrics 'kjob_running{pool="1e3",id="*"} 1'

	kjobctl stat --json 1e3 >stat.json
	assert_json stat.json '.name == "1e3" and .state == "running"' \
		"$(get_struct_fields kjob_pool_stats) + $(get_struct_fields kjob_latency) - keys == []" \
		"($(get_struct_fields kjob_cpu_stats) | sort) == (.cpus[0] | keys)" \
		'[.accepted, .succeeded, .failed, .free_places] == [7, 5, 2, 2]' \
		'[.cpus[].ended] | add == 7' \
		'.blocked_ns == ([.cpus[].blocked_ns] | add)' \
		'.run_time | .count > 0 and .count == ([.buckets[].count] | add)' \
		'.run_time | .p95_ns >= 16384000 and .p50_ns <= .p95_ns and .p95_ns <= .p99_ns' \
		'.run_time | .p50_ns >= .buckets[0].from_ns and .p99_ns <= .buckets[-1].to_ns'
	assert_pool_stats 'name 1e3' 'stalls 0' 'time mean p50 p95 p99' 'run_time *s *s *s *s' \
		'cpu workers running queued * blocked_ns'

	assert_metrics 'kjob_accepted_total{pool="1e3"} 7' 'kjob_capacity{pool="1e3"} 1' \
		'kjob_jobs_total{pool="1e3",outcome="failed"} 2' \
		'kjob_state{pool="1e3",state="running"} 1' 'kjob_state{pool="1e3",state="stop"} 0' \
		'kjob_blocked_seconds_total{pool="1e3"} *.?????????' \
		'kjob_run_time_seconds_bucket{pool="1e3",le="0.032768"} *' \
		'kjob_run_time_seconds_bucket{pool="1e3",le="+Inf"} [1-7]' \
		'kjob_cpu_queued{pool="1e3",cpu="0"} 0'
	mv output scrape
	assert_exit 0 "$TOP/build/promtool" check metrics <scrape
	# promtool accepts a duplicate series, but a Prometheus server does not.
	assert_exit 0 awk '!/^#/ && (!/^kjob_[a-z_]*\{pool="/ || seen[$1]++) { print; exit 1 }' \
		scrape

	assert_exit 0 run_as_nobody kjobctl metrics --private
	assert_lines 'kjob_workers{pool="1e3"} 1'
	assert_no_match 'id='
	assert_usage_error "no pool is named 'none'" metrics none
}

@test "dump names a stuck job and a cycle, and hides stacks and private pools from other users" {
	insmod "$KJOB_MODULES/kjob_test_ops.ko"
	stall_ms=$(<$STALL_MS)
	echo 500 >$STALL_MS
	create_pool stalled --workers 1
	assert_exit 0 kjobctl submit --pool stalled --detach --count 2 stuck
	wait_until assert_pool_stats 'running 1' 'queued 1' 'stalls 1'
	assert_dump_lines stalled ' worker 0 (*): blocked in job 1 (stuck), age *s'
	# On Linux 6.1, a module cannot read another thread's stack.
	[[ $(uname -r) == 6.1.* ]] || assert_dump_lines stalled ' run_stuck+0x*'
	assert_exit 0 dmesg
	assert_lines \
		'*kjob: stalled: no ready job has started for * ms; job stuck has held worker 0 *'

	insmod "$KJOB_MODULES/kjob_test_cycle.ko"
	wait_until assert_dump_lines deadlock \
		'cycle of waits: job 1 (*) -> job 2 (*) -> job 1 (*)' \
		'cycle of waits: *(run_job_a ?kjob_test_cycle?)*' \
		'cycle of waits: *(run_job_b ?kjob_test_cycle?)*'
	assert_no_match stalled

	printf '%s\n' 'pool secret: --workers 1' 'blocked: sleep 1h --pool secret' >secret.jobs
	start_client kjobctl run secret.jobs
	wait_until assert_dump_lines secret ' worker 0 (*): blocked in job 1 (sleep), *'
	assert_exit 0 run_as_nobody kjobctl dump
	assert_lines 'pool stalled *' '* blocked in job ? (stuck), *' 'pool deadlock *'
	assert_no_match 'secret|run_stuck|0x|[0-9a-f]{12}'
	assert_exit 0 run_as_nobody kjobctl stat --json
	assert_lines '{"name":"stalled",*}' '{"name":"deadlock",*}'
	assert_no_match secret
	assert_exit 2 run_as_nobody kjobctl dump secret
}

@test "top fits 80 columns, tracks the pools, and handles keys and resizes" {
	local heading=' POOL WORK RUN QUEUE WAIT FULL END/s FAIL/s REJ/s QUEUE95 RUN95'
	local long=a-name-of-thirty-one-characters

	assert_usage_error 'top needs a terminal' top
	run_tmux new-session -d -x 80 -y 25 \
		'TERM=dumb kjobctl top; kjobctl top --interval 250ms; echo "status $?"; read -r _'
	wait_until assert_screen_lines "$heading" ' There is no pool.'

	create_pool $long --workers 1 --capacity 5 --cpus 0
	assert_exit 0 kjobctl submit --pool $long --detach --count 6 sleep 1h
	wait_until assert_screen_lines '>a-name-of-thirty+ 1 1 5 0 100% 0 0 0 - -' \
		"$long: running, capacity 5, block" ' 0 ?##### ? 5 1 0 0'

	printf '%s\n' 'pool 007: --workers 1' 'tick: sleep 10ms --count 20000 --pool 007' >tick.jobs
	start_client kjobctl run tick.jobs
	run_tmux resize-window -x 100 -y 30
	wait_until assert_screen_lines ">$long 1 1 5 *" ' 007 1 [01] * [1-9]* 0 0 *s *s'
	run_tmux send-keys Down
	wait_until assert_screen_lines '>007 *' '007: running, *' \
		'run_time *s *s *s run_time *s *s *s'

	run_tmux resize-window -x 5 -y 2
	wait_until assert_screen_lines 'kjob'
	run_tmux resize-window -x 40 -y 12
	wait_until assert_screen_lines ' POOL WORK RUN QUEUE WAIT FULL'
	run_tmux resize-window -x 80 -y 25
	kill_client
	wait_until assert_screen_lines "$heading" 'kjob pools 1 *' '>a-name-of-thirty+ *'

	run_tmux send-keys q
	wait_until assert_screen_lines 'kjobctl: top cannot draw on a terminal with TERM=dumb' \
		'status 0'
}

@test "--timeline has a track for each worker, on which jobs do not overlap" {
	cat >trace.jobs <<-'END'
		pool db: --workers 2
		'a"\é': sleep 5ms --count 8 --pool db
		42: wait 50ms --count 3
		flaky: fail 5 --times 1 --retries 1
		fallback: nop --on-failure 42
	END
	assert_exit 0 kjobctl run --timeline run.json --workers 1 trace.jobs
	assert_json run.json \
		'events("M") | map(select(.name == "process_name").args.name) | sort == ["db", "private pool"]' \
		'events("X") | map(.name | explode) | unique == [[97, 34, 92, 233]]' \
		'events("X") | map(.args.index) | sort == [range(1; 9)]' \
		'events("X") | all(.dur >= 5000 and .ts >= 0 and .args.outcome == "succeeded")' \
		'events("X") | group_by(.tid) | all(sort_by(.ts) | [.[:-1], .[1:]] | transpose | all(.[0].ts + .[0].dur <= .[1].ts))' \
		'(events("X") | map(.tid)) - (events("M") | map(select(.args.name | test("^worker [01]$")).tid)) == []' \
		'events("b") | map(.name) | sort == ["42", "42", "42", "flaky"]' \
		'events("b", "e") | group_by(.id) | all(length == 2 and .[0].ts < .[1].ts)' \
		'events("i") | map([.name, .args.outcome]) == [["fallback", "skipped"]]'

	assert_exit 1 kjobctl submit --timeline submit.json --count 3 fail 5
	assert_json submit.json \
		'events("X") | map([.name, .args.result]) == [range(3) | ["fail", -5]]'
	assert_exit 1 kjobctl submit --timeline /dev/full nop
	assert_lines 'succeeded 1' 'kjobctl: --timeline: /dev/full: No space left on device'
	assert_usage_error '--timeline: no/such: No such file' submit --timeline no/such nop
}
