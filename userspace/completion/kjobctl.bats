#!/usr/bin/env bats
# SPDX-License-Identifier: MIT
# 'make test-manual' runs this, since it is slow on the debug kernel.

load ../tests/helpers

# assert_completions 'LINE' WORD...: Tab at the end of "kjobctl LINE" offers exactly the WORDs.
assert_completions() {
	COMP_LINE="kjobctl $1" COMP_POINT=$((8 + ${#1})) _kjobctl kjobctl
	[[ ${COMPREPLY[*]} == "${*:2}" ]] && return
	echo "'$1' offers '${COMPREPLY[*]}', not '${*:2}'"
	return 1
}

@test "completion offers commands, options, values, operations and pools" {
	# shellcheck source=userspace/completion/kjobctl.bash
	. "$BATS_TEST_DIRNAME/kjobctl.bash"
	create_pool wait
	: >'my file'

	assert_completions p pool
	assert_completions 'pool s' set shutdown
	assert_completions 'pool shutdown ' wait
	assert_completions 'pool list ' wait
	assert_completions 'hash --ch' --check
	assert_completions 'run --fa' --fail-fast
	assert_completions 'run --pool=w' wait
	assert_completions 'pool set wait --grow ' blocked full
	assert_completions 'submit --pool wait s' spin sleep sha256 sum
	assert_completions 'submit fail 5 --times 2 --timeo' --timeout
	assert_completions 'submit sleep 1s --sp' --spin
	assert_completions 'submit sum my\ ' 'my file'

	# The completion has its own copy of these two lists.
	local option choices
	for option in --policy --priority; do
		assert_exit 2 kjobctl submit "$option" none nop
		read -ra choices <<<"${output##*one of }"
		assert_completions "submit $option " "${choices[@]%,}"
	done
}
