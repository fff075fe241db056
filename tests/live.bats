#!/usr/bin/env bats
# Following the sources.

load common

CHANGES=(
	'echo HELLO >tree/etc/motd'
	'chmod 640 tree/data/1'
	'mkdir -p tree/new/deeper && echo a >tree/new/deeper/file'
	'mv tree/new tree/etc/moved'
	'echo b >>tree/etc/moved/deeper/file'
	'mv tree/data/4096 tree/data/4097'
	'ln tree/data/7900 tree/etc/link && echo c >>tree/etc/link'
	'rm tree/bin/alias'
	'ln -sfn elsewhere tree/init'
	'rm -r tree/etc/moved && mkdir tree/etc/moved && chmod 711 tree/etc/moved'
	'touch -d @5 tree/data'
	'mount -t tmpfs none tree/etc/moved && echo d >tree/etc/moved/file'
	'umount tree/etc/moved'
	'mv tree old && cp -a old tree && echo e >tree/swapped'
	'echo f >>tree/swapped'
)

follows_every_change() {
	for change in "${CHANGES[@]}"; do
		echo "$change"
		eval "$change"
		vcpio write -q tree -o - | cmp - "$A"
	done
}

@test "an open sees every change, when watching" {
	sample_tree
	mounted tree
	follows_every_change
	equal "$(state '[.refresh, .watching] | @sh')" "'watch' 'files'"
}

@test "an open sees every change, when scanning" {
	sample_tree
	mounted --refresh=scan tree
	follows_every_change
}

# bats test_tags=slow
@test "a thousand appends are each seen by read, mmap and sendfile" {
	text_file tree/log start
	mounted tree
	for way in read mmap sendfile; do
		calls append-rounds tree/log "$A" $way 1000
	done
}

@test "a write through a hard link outside the tree is seen" {
	sample_tree
	mounted tree
	holds "$A" tree
	ln tree/etc/motd outside
	echo HELLO >outside
	rm outside
	holds "$A" tree
}

@test "a symlink that is the source, or above it, may be swapped" {
	text_file v1/tree/file one
	text_file v2/tree/file two
	ln -s v1 current
	mounted current/tree
	holds "$A" v1/tree
	ln -sfn v2 current
	holds "$A" v2/tree
	chmod 700 v2
	equal "$(stat -c %a "$A")" 600
}

@test "an unchanged tree costs no scan and keeps its page cache; an edit costs no full scan" {
	sample_tree
	mounted tree
	cat "$A" >/dev/null
	before=$(state '[.generation, .full_scans, .read_bytes] | @sh')
	scans=$(state .full_scans)
	cat "$A" tree/data/* >/dev/null
	equal "$(state '[.generation, .full_scans, .read_bytes] | @sh')" "$before"
	echo HELLO >tree/etc/motd
	equal "$(state '[.generation, .full_scans] | @sh')" "2 $scans"
}

@test "the mtime advances a second with each generation, and only then" {
	sample_tree
	SOURCE_DATE_EPOCH=1 mounted --exclude '*.tmp' tree
	first=$(stat -c %Y "$A")
	touch tree/ignored.tmp
	equal "$(stat -c %Y "$A")" "$first"
	for step in 1 2 3; do
		echo $step >tree/etc/motd
		(($(stat -c %Y "$A") > first))
		first=$(stat -c %Y "$A")
	done
}

@test "an overflowing event queue loses nothing" {
	sample_tree
	mounted tree
	scans=$(state .full_scans)
	kill -STOP "$DAEMON"
	python3 -c "
import os
for i in range($(cat /proc/sys/fs/inotify/max_queued_events)): os.utime('tree/data/' + '01'[i % 2])"
	echo HELLO >tree/etc/motd
	kill -CONT "$DAEMON"
	holds "$A" tree
	equal "$(state .full_scans)" $((scans + 1))
}

@test "a tree too large for a quarter of the watches is scanned, so an edit through an outside link is seen" {
	needs_fuse
	sample_tree
	mkdir mnt
	ln tree/data/7900 outside
	# A user namespace has an allowance of its own.
	cat >inside <<-'END'
		echo "$1" >/proc/sys/user/max_inotify_watches
		vcpio mount --refresh "$2" tree mnt
		trap 'umount mnt' EXIT
		cat mnt/initramfs.cpio mnt/reflink/initramfs.cpio >/dev/null
		echo more >>"$3"
		vcpio write -q tree -o expected
		vcpio cp -q mnt/initramfs.cpio copy
		for copy in mnt/initramfs.cpio mnt/reflink/initramfs.cpio copy; do cmp expected $copy; done
		jq -c '[.refresh, .watching]' mnt/status.json
	END
	with() { unshare --map-root-user --mount sh -e inside "$@" 2>&1; }
	scans="a quarter of fs.inotify.max_user_watches, so the sources are scanned at each lookup instead of watched"$'\n["scan",null]'
	contains "$(with 40 watch outside)" "more files than $scans"
	contains "$(with 8 watch outside)" "$scans"
	contains "$(with 40 folders tree/etc/motd)" '["folders","folders"]'
	contains "$(with 8 folders outside)" "more folders than $scans"
}

@test "a source on FUSE is scanned instead, and the mount says so" {
	mkdir -p empty lower
	sample_tree real/tree
	needs_fuse
	start vcpio mount -f --outdir real empty lower
	mounted lower/out/tree
	contains "$(cat "$LOGS/daemon")" "FUSE or virtual filesystem, so the sources are scanned"
	echo HELLO >real/tree/etc/motd
	holds "$A" real/tree
	equal "$(state .refresh)" scan
	stop
}

@test "a change first noticed by a read makes the next open right" {
	sample_tree
	mounted --refresh folders tree
	calls store-through-mapping tree/data/70001 sh -c "! cat $A >/dev/null && cat $A >copy"
	holds copy tree
}

@test "an open file keeps its generation: its bytes or EIO" {
	sample_tree
	mounted tree
	vcpio write tree -o first
	exec 5<"$A" 6<"$A"
	random_file tree/added 50000
	holds "$A" tree
	equal "$(stat -L -c %s /dev/fd/5)" "$(stat -c %s first)"
	cmp first - <&5
	exec 5<"$A"
	echo HELLO >tree/etc/motd
	holds "$A" tree
	cmp first - <&6
	dd iflag=nocache count=0 status=none <&5
	fails 1 "Input/output error" cat <&5
}

# bats test_tags=shares
@test "with --pin an open file survives anything, in a snapshot that lives while it is open" {
	snapshots() { equal "$(find "/proc/$DAEMON/fd" -lname "$XFS/#*" | wc -l)" "$1"; }
	sample_tree
	mkdir boot
	mounted --pin --outdir boot tree
	vcpio write tree -o first
	snapshots 0
	exec 5<"$A" 6<"$A"
	snapshots 1
	echo HELLO >tree/data/300000
	rm -r tree/bin
	cmp first - <&5
	cat <&6 >mnt/out/copy
	cmp first boot/copy
	vcpio cp /dev/fd/5 copy
	cmp first copy
	holds "$A" tree
	exec 5<&- 6<&-
	eventually snapshots 0
	equal "$(echo *)" "boot copy first mnt tree"
}

@test "--pin says when its snapshots will be copies" {
	sample_tree
	mounted --pin-dir "$EXT4" tree
	contains "$(cat "$LOGS/daemon")" "each open version is copied in full to $EXT4"
	holds "$A" tree
}

@test "a broken tree fails each open, says why once, and works when mended" {
	sample_tree
	mounted_by_user tree
	chmod 0 tree/etc/motd
	fails 1 "Input/output error" as_user cat "$A"
	fails 1 "Input/output error" as_user cat "$A"
	contains "$(as_user jq -r .error mnt/status.json)" "tree/etc/motd: cannot read: Permission denied"
	equal "$(grep -c "motd: cannot read" "$LOGS/daemon")" 1
	chmod 644 tree/etc/motd
	mv tree away
	fails 1 "Input/output error" as_user cat "$A"
	mv away tree
	as_user cat "$A" | holds - tree
	equal "$(as_user jq .error mnt/status.json)" null
}

@test "an edited list, its locations and a replaced base image are followed" {
	sample_tree
	vcpio write --compress gzip tree -o base
	echo one >one
	echo two >two
	echo "file /x one 644 0 0" >list
	mounted base list
	for change in 'echo ONE >one' 'sed -i s/one/two/ list' 'echo "tree /t tree" >>list' \
		'echo more >>tree/etc/motd' 'vcpio write tree -o base'; do
		eval "$change"
		vcpio write -q base list -o - | cmp - "$A"
	done
	echo nonsense >>list
	contains "$(state .error)" "list:3: 'nonsense' is not"
}

# bats test_tags=slow
@test "ten thousand edits leave memory, descriptors and watches flat" {
	usage() {
		awk '/^RssAnon/ { print $2 }' "/proc/$DAEMON/status"
		find "/proc/$DAEMON/fd" | wc -l
		cat "/proc/$DAEMON"/fdinfo/* | grep -c ^inotify
	}
	edit() {
		python3 -c "
import os
for i in range($1):
    open('new', 'w').write(str(i))
    os.rename('tree/file', f'kept/{i}')
    os.rename('new', 'tree/file')
    open('$A', 'rb').read(1)"
	}
	text_file tree/file start
	mkdir kept
	mounted tree
	edit 500
	read -r memory descriptors watches < <(usage | xargs)
	edit 10000
	read -r memory_after descriptors_after watches_after < <(usage | xargs)
	equal "$(state .generation) $descriptors_after $watches_after" "10501 $descriptors $watches"
	((memory_after < memory + 1024))
}

races() {
	mkdir tree boot
	mounted "${@:2}" --outdir boot tree
	race edit tree 1 3 40 3>&- &
	race read mnt 8 3 "$1"
	wait $!
	holds "$A" tree
}

# bats test_tags=race,long
@test "racing readers get whole versions or EIO, on XFS" {
	races plain
}

# bats test_tags=race,long
@test "racing readers get whole versions or EIO, on Btrfs, when scanning" {
	cd "$BTRFS"
	races plain --refresh=scan
}

# bats test_tags=race,long
@test "with --pin no racing read fails" {
	cd "$BTRFS"
	races pinned --pin
}

@test "the race check does notice a torn file" {
	mkdir tree
	race edit tree 1 0 1
	vcpio write tree -o out
	race check out
	printf torn | dd of=out bs=1 seek="$(field 1-1 '.offset + .size - 4' out)" conv=notrunc status=none
	fails 1 "WRONG BYTES: 1-1" race check out
}

@test "a write through a name that has been unlinked is seen" {
	text_file tree/other text
	echo old >side
	ln side tree/file
	exec 5<>side
	rm side
	mounted tree
	holds "$A" tree
	echo new >&5
	holds "$A" tree
}

@test "with --pin a handled signal does not fail an open" {
	mkdir tree
	truncate -s 200M tree/a
	random_file tree/b 100M
	mounted --pin-dir "$EXT4" tree
	python3 -c "
import ctypes, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
fd = ctypes.CDLL(None).open(b'$A', 0)
signal.setitimer(signal.ITIMER_REAL, 0)
assert fd >= 0"
}

warnings() {
	cat "$A" >/dev/null
	grep -c -- "$1" "$LOGS/daemon" || true
}

@test "each warning is logged when it appears, and again only if it went and came back" {
	text_file tree/motd hello
	touch -d @-5 tree/first
	mounted tree
	touch -d @-5 tree/second
	equal "$(warnings 'first: its mtime') $(warnings 'second: its mtime')" "1 1"
	echo HELLO >tree/motd
	equal "$(warnings clamped)" 2
	touch tree/first
	equal "$(warnings clamped)" 2
	touch -d @-5 tree/first
	equal "$(warnings 'first: its mtime') $(warnings clamped)" "2 3"
}

@test "a new warning is not hidden behind many old ones, nor an old one once those are gone" {
	mkdir -p lower/{1..7} lower/z upper
	touch lower/{1..7}/file upper/{1..7} upper/z
	touch -d @-5 upper/old{1..7}
	mounted lower upper
	equal "$(warnings 'replaces a folder') $(warnings clamped)" "5 5"
	equal "$(warnings '7 entries in all') $(warnings '7 warnings in all')" "1 1"
	# This one leaves the archive as it was.
	touch lower/z/file
	equal "$(warnings 'z replaces a folder') $(warnings 'replaces a folder')" "1 6"
	touch -d @-5 upper/young
	equal "$(warnings 'young: its mtime') $(warnings clamped) $(warnings 'in all')" "1 6 2"
	rm upper/{1..5} upper/old{1..5}
	equal "$(warnings 'replaces a folder') $(warnings clamped) $(warnings 'in all')" "8 8 2"
}
