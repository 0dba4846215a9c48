#compdef emberline
# Completes commands and options from emberline's own help, and anything else as a file.
local -a choices
local separator=$words[(i)--]
if ((separator < CURRENT)); then
	shift $separator words
	((CURRENT -= separator))
	_normal
elif ((CURRENT == 2)); then
	choices=(${(f)"$($words[1] --help | sed -n 's/^  \([a-z]*\)  *\([A-Z].*\)/\1:\2/p')"})
	_describe command choices
elif [[ $PREFIX == -* ]]; then
	choices=(${(f)"$($words[1] $words[2] --help 2>/dev/null |
		sed -n 's/^  ....\(--[a-z-]*\) [^ ]*  *\(.*\)/\1:\2/p')"})
	_describe option choices
else
	_files
fi
