#compdef profctl
# Completion of profctl for zsh. It asks "profctl --complete" what may come next.

local program=${(Q)words[1]} line word
local -a answer candidates

[[ $words[1] != \~/* ]] || program=$HOME${program#\~}
answer=("${(@f)$($program --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")

case $answer[1] in
command\ *)
	shift ${answer[1]#* } words
	((CURRENT -= ${answer[1]#* }))
	_normal
	;;
files\ *)
	compset -p ${answer[1]#* }
	_files
	;;
words)
	for line in "${(@)answer[2,-1]}"; do
		word=${line%%$'\t'*}
		candidates+=("${${word//\\/\\\\}//:/\\:}${${line#"$word"}/$'\t'/:}")
	done
	_describe 'profctl argument' candidates
	;;
*) return 1 ;;
esac
