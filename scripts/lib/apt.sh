# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Downloads and unpacks Debian packages without installing them. Source common.sh first.

DEFAULT_SERIES=6.12

# The caller may change these two before it calls with_apt.
apt_directory=$CACHE/linux-$DEFAULT_SERIES/apt # holds the private package lists
apt_suite=                                     # if set, the only suite to download from

apt_options=(-o "APT::Sandbox::User=$(id -un)")

# select_suites SUITE...: restricts apt to each SUITE, on the host's Debian mirror.
select_suites() {
	local mirror suite

	# shellcheck disable=SC2016 # apt expands $(REPO_URI)
	mirror=$(apt-get "${apt_options[@]}" indextargets --format '$(REPO_URI)' 'Label: Debian' |
		sed -n 1p)
	[[ $mirror ]] || die "cannot fetch $*: apt's sources have no Debian mirror"
	for suite; do
		case $suite in
		*-security) echo "deb ${mirror%/}-security $suite main" ;;
		*) echo "deb $mirror $suite main" ;;
		esac
	done >"$apt_directory/sources.list"
	apt_options+=(-o "Dir::Etc::SourceList=$apt_directory/sources.list"
		-o Dir::Etc::SourceParts=-)
	apt-get "${apt_options[@]}" -qq update
}

# is_package_available PACKAGE
is_package_available() {
	[[ $(apt-cache "${apt_options[@]}" show "$1" 2>/dev/null) == *Version:* ]]
}

# add_architecture ARCHITECTURE: makes its packages available in addition to amd64's.
add_architecture() {
	apt_options+=(-o APT::Architectures::=amd64 -o "APT::Architectures::=$1")
}

# with_apt COMMAND...: runs COMMAND with private package lists. Updating those needs no
# root privileges, and is necessary because Debian removes old package versions.
with_apt() {
	local lock apt_options=("${apt_options[@]}"
		-o "Dir::State::Lists=$apt_directory/lists" -o "Dir::Cache=$apt_directory")

	mkdir -p "$apt_directory/lists/partial"
	exec {lock}>"$apt_directory.lock"
	flock "$lock"
	apt-get "${apt_options[@]}" -qq update
	if [[ $apt_suite ]]; then
		select_suites "$apt_suite"
	elif is_package_available linux-source-6.1 &&
		! is_package_available "linux-source-$DEFAULT_SERIES"; then
		# Debian 12 has Linux 6.12 only in the security suite, which debootstrap omits.
		select_suites bookworm bookworm-security
	fi
	"$@"
	exec {lock}>&-
}

# list_dependencies PACKAGE PATTERN: prints the dependencies of PACKAGE that match PATTERN.
list_dependencies() {
	apt-cache "${apt_options[@]}" depends "$1" | sed -n 's/^ *Depends: //p' | grep -E "$2" ||
		die "package $1 is unavailable, or has no dependency that matches $2"
}

# unpack_packages DIRECTORY PACKAGE...: replaces DIRECTORY with the files of each PACKAGE.
unpack_packages() {
	local directory=$1 deb
	shift
	rm -rf "$directory"
	mkdir -p "$directory"
	log_message "Downloading $*"
	(cd "$directory" && apt-get "${apt_options[@]}" download "$@")
	for deb in "$directory"/*.deb; do
		log_message "Unpacking ${deb##*/}"
		dpkg-deb --extract "$deb" "$directory"
		rm "$deb"
	done
}
