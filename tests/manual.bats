#!/usr/bin/env bats
# The README and the manual's pages. What needs an installed machine is in acceptance/readme.bats.

load common
load examples

# pages_are_true FOLDER
pages_are_true() {
	local page
	needs_fuse
	for page in "$TOP"/docs/vcpio-*.scd; do
		[[ $page != *-run.1.scd && $page != *-initrd.conf.5.scd ]] || continue
		echo "$page"
		cd "$(mktemp -d "$1/page.XXXXXX")" || return
		chmod 755 .
		kernels bzimage 6.1.0 >vmlinuz
		is_true "$(transcript "$TOP/docs/vcpio.1.scd")"
		is_true "$(transcript "$page")"
		fails 1 "" is_mounted mnt
	done
}

# bats test_tags=long
@test "every page's examples print what the page says, on XFS" {
	own_disk xfs
	pages_are_true "$PWD/disk"
}

# bats test_tags=long
@test "every page's examples print what the page says, on Btrfs" {
	pages_are_true "$BTRFS"
}

# bats test_tags=long
@test "every page's examples print what the page says, on ext4" {
	pages_are_true "$EXT4"
}

# bats test_tags=shares,long
@test "the README's first example prints what it says on Btrfs and on ext4, for root and for a user" {
	needs_fuse
	for user in 0 65534; do
		for type in btrfs ext4; do
			cd "$([[ $type == ext4 ]] && echo "$EXT4" || echo "$BTRFS")"
			install -d -o $user $user
			cd $user
			is_true "$(readme "vcpio" $type | sed 's,/var/tmp/,,g')" \
				timeout 60 setpriv --reuid $user --regid $user --clear-groups bash -ec
			cd try
			cmp -n "$(stat -c %s copy)" copy boot/initrd
			holds copy tree
			[[ $type == ext4 ]] || blocks shared copy tree
		done
	done
}

# bats test_tags=guest
@test "the examples of run print what the README and the page say" {
	cd "$EXT4"
	link_kernel
	is_true "$(readme "Test in a guest" | sed 's| /vmlinuz| vmlinuz|')"
	is_true "$(transcript "$TOP/docs/vcpio-run.1.scd")"
}

@test "the README's fleet is served by nginx, on ext4" {
	needs_fuse
	cd "$EXT4"
	sample_tree
	pack tree | gzip >initrd.img
	mkdir html
	serve html
	no_proxy='*' is_true "$(readme "Serve a fleet" | sed -E -e "s|sudo ||; s|/srv/|srv/|g; s|/var/www/||g" \
		-e "s| /initrd.img| initrd.img|; s|http://localhost|$URL|")"
}

@test "every example belongs to a test" {
	for page in "$TOP"/docs/*.scd; do
		prompt='\$'
		[[ $page != *-initrd.conf.5.scd ]] || prompt='#'
		equal "$(code_blocks "$page" | sed -z "/^$prompt /d" | tr -d '\0')" ""
	done
	tests=$(cat "$TOP"/tests/{,acceptance/}*.bats | grep -E '\b(readme|recipe|recipe_text|code_blocks) ')
	# A test takes all the blocks of one language under a heading, and names any but the usual two.
	awk '/^#+ / && !inside { heading = $0; sub(/^#+ /, "", heading) }
		/^```/ && (inside = !inside) { print "\"" heading "\"" (/^```(sh|console)$/ ? "" : " " substr($0, 4)) }
		' "$TOP"/{docs/recipes.md,README.md} | sort -u >blocks
	(($(wc -l <blocks) > 15))
	while IFS= read -r block; do contains "$tests" " $block"; done <blocks
	equal "$(grep -c '^```.' "$TOP/docs/recipes.md")" "$(code_blocks "$TOP/docs/recipes.md" | tr -cd '\0' | wc -c)"
}

@test "the help of each command leads to a page that has its options, and every reference leads to a page" {
	for command in $(vcpio --help | awk '/^  [a-z]/ { print $1 }'); do
		page=$(vcpio "$command" --help | sed -n 's/^See the manual \(.*\)(1)\.$/\1/p')
		text=$(cat "$TOP/docs/${page:-vcpio-write}.1.scd")
		contains "$text" "*vcpio $command*"
		text+=$(cat "$TOP"/docs/vcpio{.1,-sources.7}.scd)
		[[ $command != *stage ]] || text+=$(cat "$TOP/docs/vcpio-write.1.scd")
		for option in $(vcpio "$command" --help | sed -nE 's/^ *(-., )?(--[a-z-]+).*/\2/p'); do
			[[ $text == *"*$option"[!a-z-]* ]] || equal "$command $option" documented
		done
	done
	git -C "$TOP" -c safe.directory="$TOP" grep -ohE '\bvcpio[a-z_.-]*\*?\([157]\)' README.md docs src tools |
		tr -d '*)' | tr '(' . | sort -u >references
	(($(wc -l <references) >= 10))
	while read -r page; do grep -F NAME "$BUILD/docs/$page"; done <references
}

@test "the help names reflink/ before any other way to copy" {
	contains "$(vcpio --help | grep -m 1 -w cp)" "cp -f --reflink=auto mnt/reflink/initramfs.cpio"
}

@test "the README names every library that the build needs" {
	readme=$(cat "$TOP/README.md")
	sed -nE "s/^  (dependency\()?'(lib)?([a-z][a-z0-9]+)'[,)].*/\3/p" "$TOP/meson.build" | grep -vx 'vcpio\|threads\|dl' >names
	(($(wc -l <names) > 10))
	while read -r name; do contains "$readme" "${name%2}"; done <names
}

@test "the manual is short, names no commit, and does without the code's own words" {
	manual=("$TOP"/{README.md,docs/recipes.md,docs/*.scd})
	(($(cat "${manual[@]}" | wc -w) <= 10000))
	equal "$(grep -iwE '(spool|twin|filler|guard)s?|child(ren)?|interim' "${manual[@]}" "$TOP/docs/changelog.md")" ""
	equal "$(grep -rwE '[0-9a-f]{7}' "$TOP"/{README.md,docs} | grep -wE '[a-f]*[0-9]+[a-f][0-9a-f]{3,}')" ""
	contains "$(cat "$TOP/docs/changelog.md")" "## $(vcpio --version | cut -d' ' -f2)"
}
