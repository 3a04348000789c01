# shellcheck shell=bash
# Completion of profctl for bash-completion. It asks "profctl --complete" what may come next.

# Another program's command line. COMP_WORDS is split at = and : too, so it needs its own count.
_profctl_command() {
	local i
	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} != -- ]] || break
	done
	_command_offset $((i + 1))
}

_profctl() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword
	_init_completion -n '=:@' || return

	local program=${words[0]} typed=${cur//[\'\"]/} tail=${2//[\'\"]/} answer line
	__expand_tilde_by_ref program
	# shellcheck disable=SC2162 # to remove the backslashes, as the shell will
	{ IFS= read typed && IFS= read tail; } <<<"$typed"$'\n'"$tail"
	mapfile -t answer < <("$program" --complete "${words[@]:1:cword-1}" "$typed" 2>/dev/null)

	case ${answer[0]-} in
	command\ *) _profctl_command ;;
	files\ *)
		cur=${cur:${answer[0]#* }}
		_filedir
		;;
	words)
		# Readline replaces only the tail of the word, after its last =, : or @.
		local head=${typed%"$tail"}
		for line in "${answer[@]:1}"; do
			line=${line%%$'\t'*}
			line=${line#"$head"}
			if [[ $cur == *\'* ]]; then
				line=${line//\'/\'\\\'\'}
			elif [[ $cur == *\"* ]]; then
				[[ $line != *[\"\$\`\\!]* ]] || continue
			elif [[ $line == *[!A-Za-z0-9,._/@:=-]* ]]; then
				printf -v line %q "$line"
			fi
			COMPREPLY+=("$line")
		done
		;;
	esac
}

complete -F _profctl profctl
