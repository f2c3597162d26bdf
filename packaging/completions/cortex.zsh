#compdef cortex
# Completion of cortex for zsh. The program itself says what may come next.

local -a lines described hosts
local line word result=1

lines=(${(f)"$(${~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
for line in $lines; do
	word=${line%%$'\t'*}
	case $line in
	'<files>') [[ $PREFIX != *:* ]] && _files && result=0 ;;
	*$'\t'*) described+=("$word:${line#*$'\t'}") ;;
	*:) hosts+=($word) ;;
	*) described+=($word) ;;
	esac
done
_describe -t values cortex described && result=0
compadd -S '' -a hosts && result=0
return result
