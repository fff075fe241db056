#!/usr/bin/env bats
# The examples of the manual and the README: each "$ " line is run, and must print what follows it.

load common

# transcript FILE: the blocks that begin with a prompt. In scdoc, a backslash escapes what follows.
transcript() {
	awk '/^```/ { inside = !inside; first = 1; next }
		inside && first { wanted = /^\$ /; first = 0 }
		inside && wanted' "$1" | if [[ $1 == *.scd ]]; then sed 's/\\\(.\)/\1/g'; else cat; fi
}

# Reads a transcript, and prints it again with the output that its commands give now.
replay() {
	awk '/^\$ / || continued {
		command = continued ? command "\n" $0 : $0
		continued = /\\$/
		if (!continued) printf "cat <<\"PROMPT\"\n%s\nPROMPT\n%s\n", command, substr(command, 3)
	}' >"$LOGS/script"
	timeout 60 bash -eo pipefail "$LOGS/script" </dev/null 2>&1 3>&-
}

# Sizes depend on the version of busybox, and paths on where the test runs.
in_general() {
	sed -E -e "s|$PWD|/home/me|g" -e 's/\b[1-9][0-9.]* ([KM]iB|B)\b/SIZE/g; s/\b[1-9][0-9]{4,}\b/SIZE/g; s/ +/ /g'
}

# is_true TRANSCRIPT
is_true() {
	local status=0
	replay <<<"$1" >"$LOGS/replayed" || status=$?
	diff -u <(in_general <<<"$1") <(in_general <"$LOGS/replayed")
	equal "$status" 0
}

# bats test_tags=shares
@test "every page's examples print what the page says" {
	needs_fuse
	own_disk xfs
	cd disk
	for page in "$TOP"/docs/vcpio-*.scd; do
		text=$(transcript "$page")
		[[ -n $text ]] || { [[ $page != *.1.scd ]] && continue; }
		[[ $page != *-run.1.scd ]] || continue
		echo "$page"
		rm -rf ./*
		kernels bzimage 6.1.0 >vmlinuz
		is_true "$(transcript "$TOP/docs/vcpio.1.scd")"
		is_true "$text"
		fails 1 "" is_mounted mnt
	done
}

# bats test_tags=guest
@test "the examples of vcpio-run(1) print what the page says" {
	debian_initrd linux-image-cloud-amd64 >/dev/null # for its indexes
	ln -s "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-* bzImage
	is_true "$(transcript "$TOP/docs/vcpio-run.1.scd")"
}

@test "every command has a page with all of its options, and every reference leads to a page" {
	for command in $(vcpio --help | awk '/^  [a-z]/ { print $1 }'); do
		page=$(cat "$TOP/docs/vcpio-$command.1.scd")
		for other in sources.7 write.1; do
			[[ $page != *"options of *vcpio-${other%.*}*"* ]] || page+=$(cat "$TOP/docs/vcpio-$other.scd")
		done
		[[ $command != *stage ]] || page+=$(cat "$TOP"/docs/vcpio-{stage.1,write.1,sources.7}.scd)
		[[ $command != gen_init_cpio ]] || continue
		for option in $(vcpio "$command" --help | sed -nE 's/^ *(-., )?(--[a-z-]+).*/\2/p' | sed /--help/d); do
			[[ $page == *"*$option"[!a-z-]* ]] || equal "$command $option" documented
		done
	done
	grep -ohE '\*vcpio[a-z_.-]*\*\([0-9]\)' "$TOP"/docs/*.scd | tr -d '*)' | tr '(' . | sort -u >references
	while read -r page; do grep -F NAME "$BUILD/docs/$page"; done <references
}

# bats test_tags=shares
@test "the README's fleet is served by nginx" {
	needs_fuse
	sample_tree
	pack tree | gzip >initrd.img
	mkdir html
	serve html
	text=$(transcript "$TOP/README.md" | sed -n '/^\$ .*\/srv\/hosts/,$p' | sed -E \
		-e "s|sudo ||; s|/srv/|srv/|g; s|/var/www/||g; s| /initrd.img| initrd.img|; s|http://localhost|$URL|")
	contains "$text" "vcpio mount"
	no_proxy='*' is_true "$text"
}
