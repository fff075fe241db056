#!/usr/bin/env bats
# The archive's bytes, and bad input.

load common

@test "GNU cpio, bsdtar and busybox unpack it, at every alignment" {
	sample_tree
	mkfifo tree/fifo
	random_file tree/$'odd \n\\\xff name' 5000
	for options in --align={0,4096,64K} --crc; do
		vcpio write "$options" tree -o out
		holds out tree
		mkdir gnu busy
		(cd gnu && cpio -idm --quiet) <out
		(cd busy && busybox cpio -idm) <out
		diff <(describe gnu) <(describe tree)
		diff -r --no-dereference -x fifo busy tree
		rm -r gnu busy
	done
}

@test "entries are sorted bytewise by their whole names" {
	mkdir -p tree/{a/x,a-b,a.d/y,ab}
	equal "$(vcpio write -q tree -o - | names_in -)" "$(find tree -mindepth 1 -printf '%P\n' | sort)"
}

@test "devices and sockets keep their types and numbers" {
	needs_root
	mkdir tree
	mknod tree/char c 5 1
	mknod tree/block b 259 70000
	python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("tree/socket")'
	listing=$(vcpio write -q tree -o - | cpio -tv --quiet | awk '{ print substr($1, 1, 1), $5, $6 }')
	contains "$listing" $'b 259, 70000\nc 5, 1\ns 0'
}

@test "the bytes depend on neither inode numbers nor the filesystem" {
	sample_tree
	cp -a tree "$BTRFS/tree"
	cmp <(vcpio write -q tree -o -) <(vcpio write -q "$BTRFS/tree" -o -)
}

@test "a hard link's count is of the names in the archive, and the last has the data" {
	sample_tree
	ln tree/bin/tool outside
	equal "$(field bin/alias '[.nlink, .size] | @sh' tree)" "2 0"
	equal "$(field bin/tool '[.nlink, .size] | @sh' tree)" "2 20000"
	equal "$(field bin/alias '[.nlink, .size] | @sh' --no-hardlinks tree)" "1 20000"
	equal "$(field bin/alias '[.nlink, .size] | @sh' --exclude tool tree)" "1 20000"
}

@test "equal inode numbers on two subvolumes are not a hard link" {
	needs_root
	cd "$BTRFS"
	mkdir tree
	for name in a b; do
		btrfs -q subvolume create tree/$name
		echo $name >tree/$name/1
		ln tree/$name/1 tree/$name/2
	done
	vcpio write tree -o out
	holds out tree
}

@test "the caller's ids become 0, unless --owner says otherwise" {
	needs_root
	text_file tree/mine a
	text_file tree/theirs b
	chown 65534:65534 tree/mine
	chown 7:8 tree/theirs
	owners() { as_user vcpio write -q "$@" tree -o - | cpio -tvn --quiet | awk '$NF != "." { printf "%s:%s ", $3, $4 }'; }
	equal "$(owners)" "0:0 7:8 "
	equal "$(owners --owner keep)" "65534:65534 7:8 "
	equal "$(owners --owner 3:4)" "3:4 3:4 "
}

@test "--mtime sets and SOURCE_DATE_EPOCH clamps" {
	mkdir tree
	touch -d @100 tree/old
	touch -d @3000 tree/new
	export SOURCE_DATE_EPOCH=2000
	equal "$(field old .mtime tree) $(field new .mtime tree)" "100 2000"
	equal "$(field old .mtime --mtime 5000 tree)" 5000
	SOURCE_DATE_EPOCH=soon fails 2 "SOURCE_DATE_EPOCH=soon: expected seconds" vcpio write tree -o out
}

@test "an mtime outside the format is clamped, with a warning" {
	mkdir tree
	touch -d @-5 tree/early
	contains "$(vcpio write tree -o out 2>&1)" "warning: early: its mtime is outside"
	equal "$(field early .mtime out)" 0
}

@test "--exclude takes names, paths and folders" {
	mkdir -p tree/{.git/x,a/build,b}
	touch tree/a/{x.o,x.c} tree/b/{build,x.c}
	equal "$(vcpio list --exclude .git --exclude '*.o' --exclude build/ --exclude ./b/x.c tree | xargs)" \
		"a a/x.c b b/build"
}

@test "--one-file-system keeps the mount point and leaves its contents" {
	needs_root
	mkdir -p tree/sub
	mount -t tmpfs none tree/sub
	touch tree/sub/file
	equal "$(vcpio list --one-file-system tree)" sub
	equal "$(vcpio list tree | xargs)" "sub sub/file"
}

@test "microcode comes first, unpadded, with its own data" {
	random_file tree/a 9000
	random_file tree/kernel/x86/microcode/GenuineIntel.bin 9000
	ln tree/kernel/x86/microcode/GenuineIntel.bin tree/z
	vcpio write tree -o out
	equal "$(vcpio list out | xargs)" "kernel kernel/x86 kernel/x86/microcode kernel/x86/microcode/GenuineIntel.bin a z"
	equal "$(field kernel/x86/microcode/GenuineIntel.bin '[.offset, .size] | @sh' out)" "524 9000"
}

@test "the root is the filler, so a tree without folders needs no other" {
	random_file tree/file 70000
	equal "$(vcpio write -q tree -o - | bsdtar -tf - | xargs)" ". file"
	equal "$(vcpio write -q --align 64K tree -o - | bsdtar -tf - | uniq -c | xargs)" "16 . 1 file"
}

# bats test_tags=long
@test "the deepest tree and thousands of files fit in 64 descriptors" {
	mkdir -p tree/many
	calls deep-tree tree 4095
	(cd tree/many && head -c 10000000 /dev/urandom | split -b 5000 -a 3)
	(ulimit -n 64 && vcpio write tree -o out)
	equal "$(cpio -t --quiet <out | awk 'length == 4095' | wc -l)" 1
	grep -q 'deep!deep!' out
	vcpio verify out tree
}

@test "what the kernel would drop is refused" {
	mkdir long trailer big
	calls deep-tree long 4096
	fails 1 "the kernel would drop it; shorten or exclude it" vcpio write long -o out
	touch 'trailer/TRAILER!!!'
	fails 1 "trailer/TRAILER!!!: this name ends a cpio archive" vcpio write trailer -o out
	truncate -s 4G big/file
	fails 1 "big/file: is 4 GiB or larger" vcpio write big -o out
	truncate -s 2G big/file
	contains "$(vcpio list big 2>&1)" "file: is 2 GiB or larger, which Linux 6.1 cannot unpack"
	[[ ! -e out ]]
}

@test "an unreadable file or folder is named" {
	needs_root
	sample_tree
	chmod 600 tree/etc/motd
	fails 1 "tree/etc/motd: cannot read: Permission denied" as_user vcpio list tree
	chmod 700 tree/etc
	fails 1 "tree/etc: cannot read this folder: Permission denied" as_user vcpio list tree
}

@test "sources that are none are refused, and nothing hangs" {
	mkfifo fifo
	touch empty
	fails 1 "missing: No such file or directory" vcpio list missing
	fails 1 "fifo: is empty" vcpio list fifo
	fails 1 "empty: is empty" vcpio list empty
	fails 1 "/dev/zero: is not a directory, a list or an initramfs" vcpio list /dev/zero
	fails 1 "is an ELF program" vcpio list /bin/sh
}

@test "wrong usage is status 2" {
	mkdir tree
	for option in --align={3,128K,-1,x} --owner={1,a:b,1:} --mtime={-1,4294967296} --mode={9,1777} \
		--reflink=yes --sparse=always --compress={rar,zstd:20} --exclude=; do
		fails 2 "$option: " vcpio write "$option" tree -o out
	done
	fails 2 "unknown option --alig" vcpio write --alig 0 tree -o out
	fails 2 "--crc takes no value" vcpio write --crc=1 tree -o out
	fails 2 "--align needs a value" vcpio write tree -o out --align
	fails 2 "expected -o FILE" vcpio write tree
	fails 2 "cannot go with --align 0" vcpio write --reflink=always --align 0 tree -o out
	fails 2 "cannot go with --compress" vcpio write --reflink --compress xz tree -o out
	fails 2 "cannot both go to standard output" vcpio write --json tree -o -
	fails 2 "unknown command wirte" vcpio wirte tree -o out
	fails 2 "expected SOURCE... MOUNTPOINT" vcpio mount tree
}

@test "names stay text in messages, listings and JSON" {
	mkdir tree
	touch tree/$'a\033[2J\n"\xff'
	equal "$(vcpio list tree)" 'a\033[2J\n"\377'
	vcpio list --json tree | python3 -c 'import json, os, sys; os.stat("tree/" + json.load(sys.stdin)[0]["name"])'
	fails 1 'no\033[2J\nsuch: No such file' vcpio list $'no\033[2J\nsuch'
}

@test "every command has help with examples, and every option is in the completion" {
	contains "$(vcpio --version)" "vcpio 0."
	# shellcheck source=/dev/null
	source "$TOP/tools/completion.bash"
	for command in $(vcpio --help | awk '/^  [a-z]/ { print $1 }'); do
		help=$(vcpio "$command" --help)
		contains "$help" "Examples:"
		# shellcheck disable=SC2034
		COMP_WORDS=(vcpio "$command" --) COMP_CWORD=2
		_vcpio vcpio -- "$command"
		sed -nE 's/^ *(-., )?(--[a-z-]*).*/\2/p' <<<"$help" | while read -r option; do
			contains "${COMPREPLY[*]}" "$option"
		done
	done
}

# mib_read PATTERN: of the files whose paths match, according to the trace of `reads`.
mib_read() {
	cat "$LOGS"/trace.* | awk -v file="^[a-z0-9]*\\\\([0-9]*<[^>]*$1" '
		$0 ~ file && $NF ~ /^[0-9]+$/ { sum += $NF } END { print int(sum / 1048576) }'
}

# reads COMMAND...: traces its reads, with a file for each thread so that no line is split.
reads() {
	rm -f "$LOGS"/trace.*
	VCPIO_IO_URING=0 traced -ff -y -s0 -e trace=read,pread64,preadv2 "$@"
}

# Makes ./tree with 20 names for a file of 4 MiB, and the same as other kinds of source.
many_links() {
	random_file tree/0 4M
	for name in {1..19}; do ln tree/0 "tree/$name"; done
	for name in {0..19}; do echo "file /$name tree/$name 644 0 0"; done >tree.list
	tar -cf tree.tar -C tree .
	pack tree >tree.img
	gzip -1k tree.tar tree.img
}

# bats test_tags=long
@test "--crc reads a file once for its sum, however many names it has" {
	many_links
	for source in tree tree.list tree.tar tree.img; do
		for options in --flatten{,\ --no-hardlinks}; do
			# shellcheck disable=SC2086
			reads vcpio explain --crc $options $source >/dev/null
			equal "$source $options $(mib_read /tree)" "$source $options 4"
		done
	done
	reads vcpio gen_init_cpio -o plain tree.list
	copied=$(mib_read /tree)
	reads vcpio gen_init_cpio -c -o summed tree.list
	equal "$(mib_read /tree)" $((copied + 4))
	vcpio verify summed
}

# bats test_tags=long
@test "--share-with compares two files once, however many names they have" {
	many_links
	cp -a tree same
	cp -a tree other
	printf 'its end!' | dd of=other/0 bs=8 seek=$((512 * 1024 - 1)) conv=notrunc status=none
	for source in tree tree.list tree.{tar,img}{,.gz}; do
		for options in --flatten --no-hardlinks; do
			reads vcpio explain $options --share-with same "$source" >/dev/null
			equal "$source $options $(mib_read /same/)" "$source $options 4"
			reads vcpio explain $options --share-with other "$source" >/dev/null
			# Unpacked data goes by only once, so what matched is then copied from the candidate.
			[[ $source == *.gz ]] && expected=7 || expected=4
			equal "$source $options $(mib_read /other/)" "$source $options $expected"
		done
	done
}

# bats test_tags=long
@test "a mount with --crc sums only what has changed" {
	needs_fuse
	many_links
	text_file small/motd one
	read_so_far() { awk '$1 == "rchar:" { print int($2 / 1048576) }' "/proc/$DAEMON/io"; }
	for source in tree tree.list tree.tar; do
		mounted --crc --refresh scan $source small
		equal "$(read_so_far)" 4
		for word in two six ten; do
			text_file small/motd $word
			head -c 1 "$A" >/dev/null
		done
		equal "$source $(state .generation) $(read_so_far)" "$source 4 4"
		echo $source | dd of=tree/0 conv=notrunc status=none
		vcpio write -q --crc $source small -o - | cmp - "$A"
		stop
	done
}

@test "a mounted archive is not taken for an ordinary file if the mount table cannot be read" {
	text_file tree/motd hello
	mounted tree
	# With -D, vcpio takes over the shell's process id, and so strace can be told its mount table.
	# shellcheck disable=SC2016
	cp_without_table() {
		ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 sh -c 'exec strace -D -o "$0" -P /proc/$$/mountinfo \
			-e inject=read:error=ENOMEM vcpio cp "$@"' "$LOGS/trace" "$@"
	}
	fails 1 "$A: Cannot allocate memory" cp_without_table "$A" tree/motd
	equal "$(<tree/motd)" hello
}
