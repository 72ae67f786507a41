# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Bash completion for kjobctl. Commands and options come from its --help, and
# operations and pools from the device. The helpers share _kjobctl's variables.

_kjobctl_add_matches() {
	local word

	for word; do
		[[ $word != "$current"* ]] || COMPREPLY+=("$word")
	done
}

_kjobctl_complete_files() {
	compopt -o filenames 2>/dev/null || true # fails outside an interactive completion
	mapfile -t COMPREPLY < <(compgen -f -- "$current")
}

# _kjobctl_complete_pools [KIND]
_kjobctl_complete_pools() {
	local name kind

	while read -r name kind _; do
		[[ $kind == KIND || $kind != "${1:-$kind}" ]] || _kjobctl_add_matches "$name"
	done < <("$program" pool list 2>/dev/null)
}

# _kjobctl_complete_commands [FIRST WORD]
_kjobctl_complete_commands() {
	local line last='' pattern="^  ${1:+$1 }([a-z]+)"

	while IFS= read -r line; do
		[[ $line =~ $pattern && ${BASH_REMATCH[1]} != "$last" ]] || continue
		last=${BASH_REMATCH[1]}
		_kjobctl_add_matches "$last"
	done < <("$program" --help)
}

# _kjobctl_complete_value PLACEHOLDER
_kjobctl_complete_value() {
	local -a choices

	case $1 in
	POLICY) _kjobctl_add_matches abort caller-runs discard discard-oldest block ;;
	PRIORITY) _kjobctl_add_matches normal high low ;;
	NAME) _kjobctl_complete_pools named ;;
	FILE) _kjobctl_complete_files ;;
	*'|'*)
		IFS='|' read -ra choices <<<"$1"
		_kjobctl_add_matches "${choices[@]}"
		;;
	esac
}

# _kjobctl_complete_call [OPERATION [ARG...]]: completes submit's next argument.
_kjobctl_complete_call() {
	local line
	local -a usage

	while read -r line; do
		line=${line%%  *}
		while [[ $line =~ \[--[^]]*\] ]]; do
			line=${line/"${BASH_REMATCH[0]}"/}
		done
		read -ra usage <<<"$line"
		if (($# == 0)); then
			[[ ${usage[0]} == OPERATION ]] || _kjobctl_add_matches "${usage[0]}"
		elif [[ ${usage[0]} == "${1,,}" ]]; then
			_kjobctl_complete_value "${usage[$#]-}"
		fi
	done < <("$program" ops 2>/dev/null)
}

# _kjobctl_read_options COMMAND...: maps each option to its value's placeholder.
_kjobctl_read_options() {
	local line pattern='^ +(-., )?(--[a-z0-9_-]+)(=([^ ]+))?( {2}|$)'

	while IFS= read -r line; do
		[[ ! $line =~ $pattern ]] || options[${BASH_REMATCH[2]}]=${BASH_REMATCH[4]}
	done < <("$program" "$@" --help 2>/dev/null)
}

# _kjobctl_read_words WORD...: collects the arguments. If the last option still
# lacks its value, sets $pending_placeholder to that value's placeholder.
_kjobctl_read_words() {
	local word

	for word; do
		if [[ $pending_placeholder ]]; then
			pending_placeholder=
		elif [[ $word == -* ]]; then
			pending_placeholder=${options[$word]-}
		else
			arguments+=("$word")
			[[ $command != submit || ${#arguments[@]} != 1 ]] ||
				_kjobctl_read_options submit "$word"
		fi
	done
}

_kjobctl_complete_argument() {
	case $command:${#arguments[@]} in
	submit:*) _kjobctl_complete_call "${arguments[@]}" ;;
	hash:* | run:0) _kjobctl_complete_files ;;
	'pool set:0' | 'pool shutdown:0') _kjobctl_complete_pools named ;;
	'pool list:0' | stat:0 | dump:0 | metrics:0) _kjobctl_complete_pools ;;
	esac
}

_kjobctl() {
	local program=${1/#\~\//$HOME/} current command pending_placeholder=''
	local -a words arguments=()
	local -A options=()

	# COMP_WORDS would be split at each "=" too. The dot preserves an empty last word.
	# shellcheck disable=SC2162 # a backslash keeps a space in its word
	read -a words <<<"${COMP_LINE:0:COMP_POINT}."
	current=${words[-1]%.}
	set -- "${words[@]:1:${#words[@]}-2}"
	COMPREPLY=()

	if [[ $# == 0 || $* == pool ]]; then
		_kjobctl_complete_commands "$@"
		[[ $# != 0 || $current != -* ]] || _kjobctl_add_matches --help --version
		return 0
	fi
	if [[ $1 == pool ]]; then
		command="$1 $2"
		_kjobctl_read_options "$1" "$2"
		_kjobctl_read_words "${@:3}"
	else
		command=$1
		_kjobctl_read_options "$1"
		_kjobctl_read_words "${@:2}"
	fi
	if [[ $current == --*=* ]]; then
		pending_placeholder=${options[${current%%=*}]:-none}
		current=${current#*=}
	fi

	if [[ $pending_placeholder ]]; then
		_kjobctl_complete_value "$pending_placeholder"
	elif [[ $current == -* ]]; then
		_kjobctl_add_matches "${!options[@]}"
	else
		_kjobctl_complete_argument
	fi
	return 0
}

complete -F _kjobctl kjobctl
