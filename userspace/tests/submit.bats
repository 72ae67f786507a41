#!/usr/bin/env bats
# SPDX-License-Identifier: MIT

load helpers

@test "submit reports results, outputs and a summary, as text and as JSON" {
	local sum=ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad

	printf abc >file
	assert_exit 0 kjobctl submit SHA256 file
	assert_lines "output $sum" 'succeeded 1' 'elapsed *s' 'jobs a second *' \
		'median latency *s' 'p95 latency *s' 'peak workers *' 'peak concurrency 1' \
		'context switches *' 'steals *' 'inline runs 0'
	assert_exit 0 kjobctl submit --json sha256 file
	assert_lines '{"job":1,"outcome":"succeeded","result":*,"attempts":1,*,"output":"'$sum'"}'

	assert_exit 1 kjobctl submit fail eio --priority=LOW
	assert_lines 'result -5' 'succeeded 0' 'failed 1 (Input/output error)'
	assert_exit 0 kjobctl submit --workers=1 --policy Block --capacity 0 --count 3 \
		sleep 1.5MS --spin=9us
	assert_lines 'succeeded 3' 'peak workers 1' 'peak concurrency 1'
	assert_exit 0 kjobctl submit --count 6 --limit 1 --workers 3 sleep 2ms
	assert_lines 'succeeded 6' 'peak concurrency 1'

	# More jobs than a file's default limit on uncollected jobs.
	kjobctl submit --json --count 4200 --policy abort nop >objects 2>summary
	read_output summary
	assert_lines 'succeeded 4200'
	jq -se 'map(select(.outcome == "succeeded").job) | sort == [range(1; 4201)]' objects
}

@test "submit delays, repeats, retries and times out jobs" {
	assert_exit 0 kjobctl submit primes 2 10000
	assert_lines 'result 1229'
	assert_exit 0 kjobctl submit --json --delay 100ms nop
	[[ $output =~ \"latency_ns\":([0-9]+) ]]
	((BASH_REMATCH[1] >= 100000000))
	assert_exit 1 kjobctl submit --json --every 1ms --runs 3 fail 5
	assert_lines '{"job":1,"outcome":"failed",*,"runs":3,"failed_runs":3,"missed":*}' 'runs 3'
	assert_exit 1 kjobctl submit --retries 2 --backoff 1ms fail 5
	assert_lines 'attempts 3' 'failed 1 *'
	assert_exit 1 kjobctl submit --timeout 1ms sleep 1h
	assert_lines 'result -62' 'timed-out 1'

	create_pool pair --workers 2
	start_client kjobctl submit --pool pair --count 300 wait 1h
	wait_until assert_pool_stats 'waiting 300'
	interrupt_client
	assert_lines 'interrupted 300' 'peak concurrency 300'
}

@test "a pool fills its core, its queue and its maximum, then rejects; Ctrl-C prints a summary" {
	start_client kjobctl submit --workers 2 --max-workers 4 --capacity 2 --grow full \
		--policy abort --verbose --count 7 sleep 1h
	wait_until assert_client_lines 'job 7: *'
	interrupt_client
	assert_lines 'job 1: started workers 2, queued 0
job 2: started workers 2, queued 0
job 3: queued workers 2, queued 1
job 4: queued workers 2, queued 2
job 5: added a worker workers 3, queued 2
job 6: added a worker workers 4, queued 2
job 7: rejected workers 4, queued 2' 'job 7: rejected never ran' \
		'succeeded 0' 'rejected 1 (No free slot in the pool)' 'peak workers 4'
}

@test "a terminal shows progress while a submit blocks, and its Ctrl-C cancels" {
	local keys

	create_pool narrow --workers 1 --capacity 0
	mkfifo keyboard
	exec {keys}<>keyboard
	start_client script -qfec 'exec kjobctl submit --pool narrow --count 5 sleep 1h' \
		/dev/null <keyboard
	shows_progress() { read_output client-output && [[ $output == *'0 of 5 jobs (0%)'* ]]; }
	wait_until shows_progress
	wait_until assert_pool_stats 'running 1' 'blocked_submitters 1'
	printf '\3' >&"$keys"
	wait_for_client 130
	output=${output//$'\r'/}
	assert_lines 'cancelled 4' 'interrupted 1'
}

@test "jobs submitted from one CPU run on all of them" {
	local cpus cpu

	cpus=$(nproc)
	create_pool wide --workers "$cpus"
	# A named pool's CPU mask does not depend on the submitter's affinity.
	start_client taskset -c 0 kjobctl submit --pool wide --json --count "$cpus" spin 1h
	wait_until assert_pool_stats "running $cpus"
	interrupt_client
	for ((cpu = 0; cpu < cpus; cpu++)); do
		assert_lines '{*"outcome":"interrupted",*"cpu":'$cpu',*}'
	done
	assert_lines "peak concurrency $cpus"
}

@test "kill -9 with 500 sleeping jobs frees the module, and kjobctl reports its absence" {
	start_client kjobctl submit --workers 8 --verbose --count 500 sleep 1h
	wait_until grep -q '^job 500: ' client-output
	kill_client
	rmmod kjob

	assert_exit 1 kjobctl ops
	assert_lines 'kjobctl: /dev/kjob: *load the module*'
	assert_exit 0 kjobctl submit --help
	assert_lines 'Usage: kjobctl submit *' ' --capacity=N *'
	insmod "$KJOB_MODULES/kjob.ko"
}

@test "an invalid command line is reported with its cause" {
	assert_usage_error "unknown command 'pool frob'" pool frob
	assert_usage_error '--wrokers: unknown option' submit --wrokers 2 nop
	assert_usage_error '--count: missing argument' submit nop --count
	assert_usage_error "value cannot contain '!#:+'" submit nop --count '!#:+3' -
	assert_usage_error 'OPERATION is missing' submit --count 2
	assert_usage_error "unknown operation 'nap'" submit nap
	assert_usage_error 'missing (usage: sleep DURATION' submit sleep
	assert_usage_error "unexpected argument 'x' (usage: nop)" submit nop x
	assert_usage_error '--spin: unknown option' submit nop --spin 1ms
	assert_usage_error "'5' needs a unit" submit sleep 5
	assert_usage_error "--spin: '5 ms' has an unknown unit" submit sleep 1ms --spin '5 ms'
	assert_usage_error "'1e3s' is not a duration" submit spin 1e3s
	assert_usage_error 'out of range' submit spin 9999999999h
	assert_usage_error 'cannot be negative' submit fail -5
	assert_usage_error "--count: '1k' is not a whole number" submit --count 1k nop
	assert_usage_error '--workers: 4097 is out of range (1 to 4096)' submit --workers 4097 nop
	assert_usage_error 'more than --max-workers 2' submit --workers 3 --max-workers 2 nop
	assert_usage_error "'drop' is not one of abort, caller-runs," submit --policy drop nop
	assert_usage_error "'0,3-1' is not a CPU list" submit --cpus 0,3-1 nop
	assert_usage_error 'none of these CPUs is online' pool create far --cpus 4000
	assert_usage_error "no pool is named 'none'" submit --pool none nop
	assert_usage_error '--pool takes no other pool option' submit --pool none --workers 1 nop
	assert_usage_error '--runs needs --every' submit --runs 2 nop
	assert_usage_error '--detach needs --pool' submit --detach nop
	assert_usage_error 'missing: No such file' submit sha256 missing
	assert_usage_error "'a/b' is not a pool name" pool create a/b
	assert_usage_error 'fixed when a pool is created' pool set none --nice 1
}

@test "without permission, or with another version of the module, kjobctl prints the remedy" {
	# The user cannot open the device, and may have no access to the build directory.
	local kjobctl
	kjobctl=$(type -P kjobctl)
	assert_exit 1 setpriv --reuid=65534 /proc/self/fd/9 ops 9<"$kjobctl"
	assert_lines 'kjobctl: /dev/kjob: Permission denied: run as root, or join the group kjob*'

	assert_exit 1 "${kjobctl%/bin/*}/tests/mismatch/kjobctl" ops
	assert_lines 'kjobctl: the loaded module has ABI version * and kjobctl has *: install both*'

	# Like an older module, this device does not implement kjobctl's ioctl.
	assert_exit 1 unshare --mount sh -c 'mount --bind /dev/null /dev/kjob && exec kjobctl ops'
	assert_lines 'kjobctl: *the loaded module is older than kjobctl: install both*'
}
