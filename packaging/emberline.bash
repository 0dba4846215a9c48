# shellcheck shell=bash
# Completes commands and options from emberline's own help, and anything else as a file.
_emberline() {
	local word=${COMP_WORDS[COMP_CWORD]} choices i
	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			declare -F _command_offset >/dev/null && _command_offset $((i + 1))
			return
		fi
	done
	if ((COMP_CWORD == 1)); then
		choices=$("$1" --help | sed -n 's/^  \([a-z]*\)  *[A-Z].*/\1/p')
	elif [[ $3 == -f || $3 == --format ]]; then
		choices=$("$1" export --help | sed -n 's/.*--format FORMAT *//p' | tr '|' ' ')
	elif [[ $word == -* ]]; then
		choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  ....\(--[a-z-]*\).*/\1/p')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _emberline emberline
