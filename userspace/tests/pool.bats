#!/usr/bin/env bats
# SPDX-License-Identifier: MIT

load helpers

@test "a pool accepts capacity + workers jobs, and then applies each overload policy" {
	create_pool full --workers 1 --capacity 2 --policy abort
	assert_exit 1 kjobctl submit --pool full --detach --count 5 sleep 1h
	assert_lines 'accepted 3' 'rejected 2 (No free slot in the pool)'
	wait_until assert_pool_stats 'running 1' 'queued 2' 'free_places 0'

	assert_exit 0 kjobctl pool set full --policy caller-runs
	assert_exit 0 kjobctl submit --pool full --json --count 2 nop
	assert_lines '{"job":2,"outcome":"succeeded",*"worker":"caller",*}' 'inline runs 2'

	assert_exit 0 kjobctl pool set full --policy discard
	assert_exit 1 kjobctl submit --pool full --json nop
	assert_lines '{"job":1,"outcome":"discarded","result":-105,"attempts":0,*}' 'discarded 1'

	# The first two jobs evict the queued sleep jobs, and the third evicts the first.
	assert_exit 0 kjobctl pool set full --policy discard-oldest
	start_client kjobctl submit --pool full --json --count 3 nop
	wait_until assert_client_lines '{"job":1,"outcome":"discarded",*}'
	assert_pool_stats 'running 1' 'queued 2' 'discarded 4'
	interrupt_client
	assert_lines 'discarded 1' 'cancelled 2'

	assert_exit 0 kjobctl pool set full --policy block
	start_client kjobctl submit --pool full --count 3 nop
	wait_until assert_pool_stats 'queued 2' 'blocked_submitters 1'
	assert_exit 0 kjobctl pool set full --workers 2
	wait_for_client 0
	assert_lines 'succeeded 3'
}

@test "pools are listed with their settings and statistics" {
	create_pool Db-1.x --workers 2 --max-workers 3 --capacity 0 --keepalive 1.5s \
		--cpus 0 --nice 5
	assert_usage_error "'Db-1.x' already exists" pool create Db-1.x
	assert_exit 0 kjobctl pool list
	assert_lines 'Db-1.x named running 2 3 0 block full 1.5s 5 0*'
	assert_exit 0 kjobctl pool set Db-1.x --max-workers 2 --capacity 7 --grow blocked \
		--keepalive 2h
	assert_exit 0 kjobctl pool list
	assert_lines 'Db-1.x named running 2 2 7 block blocked 2h 5 0*'

	assert_exit 1 kjobctl submit --pool Db-1.x --count 3 fail 5
	assert_exit 0 kjobctl stat
	assert_lines 'Db-1.x running 2 0 0 9 3 0 0 *'
	assert_exit 0 kjobctl stat --json
	assert_lines '{"name":"Db-1.x",*"state":"running",*"accepted":3,"succeeded":0,"failed":3,*}'
	assert_exit 0 kjobctl ops
	assert_lines 'sleep DURATION ?--spin DURATION? *' 'sha256 FILE *'

	assert_exit 1 setpriv --bounding-set=-sys_admin kjobctl pool shutdown Db-1.x
	assert_lines "kjobctl: cannot shut down pool 'Db-1.x': CAP_SYS_ADMIN is required*"
}

@test "shutdown lets jobs finish, or with --now stops them" {
	create_pool three --workers 3
	assert_exit 0 kjobctl submit --pool three --detach --count 8 sleep 1h
	wait_until assert_pool_stats 'running 3'
	assert_exit 1 kjobctl pool shutdown three --timeout 1ms
	assert_lines "kjobctl: pool 'three' has not terminated (pending jobs: 8)*"
	assert_exit 1 kjobctl submit --pool three nop
	assert_lines 'rejected 1 (The pool was shut down)'
	shut_down_pool --timeout 800ms --now
	assert_lines 'succeeded 0' 'interrupted 3' 'dropped 5'

	create_pool three --workers 3
	assert_exit 0 kjobctl submit --pool three --detach --count 8 sleep 300ms
	shut_down_pool
	assert_lines 'succeeded 8'
	assert_usage_error "no pool is named 'three'" stat three
}
