# shellcheck shell=bash
# Completes commands and options from idperf's own help, and otherwise file names.
_idperf() {
	local program=${COMP_WORDS[0]} current=${COMP_WORDS[COMP_CWORD]} commands command word choices
	commands=$("$program" help | sed -n 's/^  \([a-z-]*\) .*/\1/p')
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ $word == -- ]] && return
		[[ -z $command && $word != help && $'\n'$commands$'\n' == *$'\n'$word$'\n'* ]] && command=$word
	done
	if [[ -z $command ]]; then
		choices="$commands --buildid-dir --no-pager"
	elif [[ $current == -* ]]; then
		choices=$("$program" "$command" -h | sed -n 's/^  \(-., \|    \)\(--[a-zA-Z0-9-]*\).*/\2/p')
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}
complete -o default -F _idperf idperf
