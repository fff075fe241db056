#!/usr/bin/env bats
# Sources and locations whose meaning depends on the process, which a daemon does not stay.

load common

setup_sources() {
	needs_fuse
	mkdir mnt
	text_file tree/motd hello
	echo "file /motd tree/motd 644 0 0" >list
	vcpio write -q tree -o image
}

in_background() {
	vcpio mount "$@" mnt 3>&-
}

# shows SOURCE...: now and after an edit. Then it unmounts.
shows() {
	vcpio write -q "$@" -o - | cmp - "$A"
	echo more >>tree/motd
	vcpio write -q "$@" -o - | cmp - "$A"
	umount mnt
}

# refused MESSAGE SOURCE...
refused() {
	fails 1 "$1" vcpio mount "${@:2}" mnt 3>&-
	equal "$(ls mnt)" ""
}

@test "a list on /dev/stdin is mounted, and followed by its name" {
	setup_sources
	in_background /dev/stdin <list
	echo "dir /added 755 0 0" >>list
	shows list
}

@test "a folder, a list or an image may be named by descriptor or through /proc/self" {
	setup_sources
	for source in tree list image; do
		for path in /dev/fd/7 /proc/self/fd/7 /proc/thread-self/fd/7 "/dev/fd/8/$source" \
			"/proc/self/cwd/$source" "/proc/self/root$PWD/$source"; do
			echo "$path"
			in_background "$path" 7<"$source" 8<.
			shows "$source"
		done
	done
	sh -c 'exec vcpio mount /proc/$$/fd/7 mnt' 7<tree 3>&-
	shows tree
	mounted /proc/self/cwd/tree
	holds "$A" tree
}

@test "a location may be named by descriptor or through /proc/self" {
	setup_sources
	printf '%s\n' "file /a /dev/stdin 644 0 0" "tree /b /dev/fd/7" "tree /c /proc/self/cwd/tree" >own
	printf '%s\n' "file /a tree/motd 644 0 0" "tree /b tree" "tree /c tree" >plain
	in_background own <tree/motd 7<tree
	shows plain
}

@test "symlinks before and after a descriptor are followed anew" {
	setup_sources
	text_file other/file text
	ln -s /dev/fd/7/after before
	ln -s tree after
	in_background before 7<. 9<&-
	holds "$A" tree
	ln -sfn other after
	holds "$A" other
	ln -sfn tree before
	holds "$A" tree
	ln -sfn /dev/fd/9 before
	fails 1 "Input/output error" cat "$A"
	contains "$(state .error)" "before: leads to a descriptor that was not open when vcpio started"
}

@test "a list without a name is read once" {
	setup_sources
	in_background /dev/stdin <<<"$(<list)"
	shows list
	cp list unlinked
	exec 7<unlinked
	rm unlinked
	echo "dir /decoy 755 0 0" >"unlinked (deleted)"
	vcpio write -q /dev/fd/7 -o - | cmp - <(vcpio write -q list -o -)
	in_background /dev/fd/7
	shows list
}

@test "an image without a name is read once, and anything else is refused" {
	setup_sources
	mkdir gone covered
	echo "file /a /dev/stdin 644 0 0" >own
	exec 5<image 6<gone 7<tree/motd 8<covered
	rm -r image gone tree/motd
	mount -t tmpfs none covered
	vcpio write /dev/fd/5 -o out
	cmp out /dev/fd/5
	for path in /dev/fd/{6,8}; do
		refused "$path: leads to something that no path names" "$path"
		fails 1 "$path: leads to something that no path names" vcpio write "$path" -o out
	done
	refused "own:1: /dev/stdin: leads to something that no path names" own <&7
	refused "own:1: /dev/stdin: leads to something that no path names" own <<<text
	refused "/dev/fd/9: leads to a descriptor that was not open" /dev/fd/9 9<&-
	refused "/proc/self/fdinfo: describes whichever process reads it" /proc/self/fdinfo
}

@test "nothing is mounted if the inherited descriptors cannot be listed" {
	setup_sources
	fails 1 "/proc/self/fd: Input/output error" traced -e inject=getdents64:error=EIO:when=1 \
		timeout 5 vcpio mount -f list mnt 3>&-
}
