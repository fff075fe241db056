# shellcheck shell=bash
# Bash completion for vcpio. The commands and options come from its own help.

_vcpio_values() {
	case $1 in
	--reflink) echo auto always never ;;
	--freeze) echo auto always never unless-root ;;
	--sparse) echo never auto ;;
	--refresh) echo watch scan folders never ;;
	--compress) echo zstd gzip xz lz4 ;;
	--align) echo 0 4096 65536 ;;
	--owner) echo keep 0:0 ;;
	esac
}

_vcpio() {
	local word=$2 option=$3 words
	if [[ ${COMP_WORDS[1]} == run && " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
		# What follows is the guest's command, which has none of vcpio's options.
		COMPREPLY=()
		[[ $option != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$word")
		return
	fi
	[[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
	[[ $word != = ]] || word=
	if ((COMP_CWORD == 1)); then
		words="$("$1" --help | awk '/^  [a-z]/ { print $1 }') --help --version"
	elif [[ $word == -* ]]; then
		words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^ *\(-., \)\?\(--[a-z-]*\).*/\2/p')
	else
		words=$(_vcpio_values "$option")
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _vcpio vcpio
