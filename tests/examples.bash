# shellcheck shell=bash
# The examples of the manual: each line with a prompt is run, and must print what follows it.

# code_blocks FILE [HEADING]: each block ends in a NUL. In scdoc, a backslash escapes what follows.
code_blocks() {
	awk -v heading="${2:-}" '
		/^```/ { if (inside && here) printf "%c", 0; inside = !inside; next }
		!inside && /^#+ / { sub(/^#+ /, ""); here = heading == "" || $0 == heading }
		inside && here' "$1" | if [[ $1 == *.scd ]]; then sed 's/\\\(.\)/\1/g'; else cat; fi
}

# transcript FILE [HEADING]: the blocks that begin with "$ ".
transcript() {
	code_blocks "$@" | sed -zn '/^\$ /p' | tr -d '\0'
}

# readme HEADING [ext4]: a block without a prompt replaces, on ext4, the output that begins as it does.
readme() {
	local other=''
	[[ ${2:-} != ext4 ]] || other=$(code_blocks "$TOP/README.md" "$1" | sed -z '/^\$ /d' | tr -d '\0')
	transcript "$TOP/README.md" "$1" | OTHER=$other awk '
		BEGIN { split(ENVIRON["OTHER"], words, " ") }
		/^\$ / { is_replaced = 0 }
		words[1] != "" && $1 == words[1] { print ENVIRON["OTHER"]; is_replaced = 1 }
		!is_replaced' | grep .
}

# Reads a transcript, and prints a script that prints it again with the output of today.
replaying_script() {
	awk '/^[$#] / || continued || in_document {
		command = continued || in_document ? command "\n" $0 : $0
		continued = /\\$/
		in_document = in_document ? $0 != "END" : /<<.END.$/
		if (!continued && !in_document) printf "cat <<\"PROMPT\"\n%s\nPROMPT\n%s\n", command, substr(command, 3)
	}'
}

# Sizes, counts and versions depend on the machine's packages, and paths on where the test runs.
in_general() {
	sed -E -e "s|$PWD|/home/me|g; s/initrd.img-[^: ]+/initrd.img-VERSION/; s/[0-9]+ (entries|files)/MANY \1/" \
		-e 's/\b[1-9][0-9.]*(M| [KM]iB| B)\b/SIZE/g; s/\b[1-9][0-9]{4,}\b/SIZE/g; s/ +/ /g'
}

# is_true TRANSCRIPT [RUNNER...]: the runner is given the script as one more argument.
is_true() {
	local status=0 runner=("${@:2}")
	(($# > 1)) || runner=(timeout 200 bash -eo pipefail -c)
	[[ -n $1 ]]
	"${runner[@]}" "$(replaying_script <<<"$1")" </dev/null >"$LOGS/replayed" 2>&1 3>&- || status=$?
	diff -u <(in_general <<<"$1") <(in_general <"$LOGS/replayed")
	equal "$status" 0
}

# recipe_text TITLE [LANGUAGE]: its commands, or its file of that kind.
recipe_text() {
	awk -v title="## $1" -v fence="\`\`\`${2:-sh}" '
		/^## / { here = $0 == title } /^```/ { code = $0 == fence; next } here && code' \
		"${RECIPES:-$TOP/docs/recipes.md}" | grep ''
}

recipe() {
	mkdir -p mnt boot efi
	recipe_text "$1" >recipe.sh
	timeout 200 sh -e recipe.sh </dev/null 3>&-
}

# Debian's kernel as ./vmlinuz, a link by which its modules are found too.
link_kernel() {
	debian_initrd linux-image-cloud-amd64 >/dev/null # for its indexes
	ln -s "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-* "${1:-vmlinuz}"
}
