# Completion of cortex for bash. The program itself says what may come next.

_cortex() {
	local line=${COMP_LINE:0:COMP_POINT} words word files=
	read -ra words <<<"$line"
	[[ $line != *[[:space:]] ]] || words+=('')

	COMPREPLY=()
	while IFS=$'\t' read -r word _; do
		if [[ $word == '<files>' ]]; then
			files=yes
		elif [[ ${words[-1]} == "$2" ]]; then # else bash has cut the word at a colon, and would repeat its start
			COMPREPLY+=("$word")
		fi
	done < <("${1/#\~\//$HOME/}" --complete "${words[@]:1}" 2>/dev/null)

	[[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace
	# What follows DEVICE: is not on this machine.
	if [[ $files && ${words[-1]} != *:* ]]; then
		compopt -o filenames
		mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
	fi
}

complete -F _cortex cortex
