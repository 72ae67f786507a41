#!/usr/bin/env bats
# SPDX-License-Identifier: MIT

load helpers

@test "hash prints what sha256sum prints, for more files than descriptors" {
	local names=(large empty 'a space' 'back\slash' $'new\nline' $'carriage\rreturn' -dash
		$'\\all\n\r\\' $'\xff\ttab' '%s%n') name

	for name in "${names[@]:2}"; do
		echo "$name" >"./$name"
	done
	: >empty
	head -c 3000001 /dev/urandom >large
	names+=("${names[@]:1}" "${names[@]:1}" /usr/include/linux/ac*.h - -)

	sha256sum -- "${names[@]}" <large >expected
	(ulimit -n 8 && exec kjobctl hash -- "${names[@]}") <large >actual
	cmp expected actual
}

@test "hash reports each file that it cannot read, in order, and continues" {
	local sum=e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855

	: >first
	: >last
	(umask 777 && : >secret)
	assert_exit 1 timeout 120 setpriv --bounding-set=-dac_override,-dac_read_search \
		kjobctl hash first $'no\nfile' . secret /proc/self/mem last
	assert_lines "$sum first
kjobctl: no?x0afile: No such file or directory
kjobctl: .: Is a directory
kjobctl: secret: Permission denied
kjobctl: /proc/self/mem: *
$sum last"

	hash_to_full_disk() { kjobctl hash first >/dev/full; }
	assert_exit 1 hash_to_full_disk
	assert_lines 'kjobctl: write error: No space left on device'
}
