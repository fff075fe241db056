#!/usr/bin/env bats
# stage. Only filesystems that these tests make are ever frozen.

load common

# As after a power cut: GRUB reads a copy of the disk that was taken while it was mounted.
grub_reads() {
	cp --sparse=always "$LOGS/disk.img" "$LOGS/copy.img"
	grub-fstest "$LOGS/copy.img" cmp "/$1" "disk/$1"
}

is_frozen() {
	! fsfreeze --freeze disk 2>/dev/null || ! fsfreeze --unfreeze disk
}

# bats test_tags=shares
@test "GRUB reads a staged image from a mounted Btrfs, but not one with holes" {
	own_disk btrfs
	sample_tree disk/tree
	sparse_file disk/tree/sparse
	vcpio stage disk/tree -o disk/initrd
	blocks shared disk/initrd disk/tree
	grub_reads initrd
	vcpio write --sparse=auto disk/tree -o disk/initrd
	fails 1 "read error at offset" grub_reads initrd
}

@test "GRUB reads a staged image from a mounted XFS, but not without the freeze" {
	own_disk xfs
	sample_tree disk/tree
	sparse_file disk/tree/sparse
	vcpio stage --freeze=never disk/tree -o disk/initrd
	sync -f disk
	fails 1 "not found" grub_reads initrd
	equal "$(vcpio stage --json disk/tree -o disk/initrd | jq -c '[.unchanged, .flushed]')" "[true,true]"
	grub_reads initrd
}

# bats test_tags=long
@test "killing stage, or its guard, between freeze and thaw leaves the filesystem writable" {
	own_disk xfs
	sample_tree
	vcpio stage tree -o disk/initrd
	for victim in stage:137 guard:1; do
		rm -f "$LOGS/trace"
		exits "${victim#*:}" traced -P "$PWD/disk" -e trace=ioctl -e inject=ioctl:delay_exit=1s:when=1 \
			vcpio stage tree -o disk/initrd 3>&- &
		eventually grep -qs 'FIFREEZE.* = 0' "$LOGS/trace"
		guard=$(awk '/FIFREEZE/ { print $1 }' "$LOGS/trace")
		is_frozen
		if [[ $victim == guard:* ]]; then kill -9 "$guard"; else kill -9 "$(ps -o ppid= -p "$guard")"; fi
		wait $! || true
		if is_frozen; then fsfreeze --unfreeze disk && false; fi
		touch disk/writable
	done
}

# bats test_tags=long
@test "a filesystem that someone else froze stays frozen" {
	own_disk xfs
	sample_tree
	traced -e trace=setsid -e inject=setsid:delay_exit=1s vcpio stage tree -o disk/initrd 2>said 3>&- &
	eventually grep -qs setsid "$LOGS/trace"
	fsfreeze --freeze disk
	eventually grep -q "someone else has frozen it" said || true
	fsfreeze --unfreeze disk
	wait $!
	grep "someone else has frozen it" said
}

@test "without the privilege it warns" {
	own_disk xfs
	sample_tree
	chown 65534 disk
	contains "$(as_user vcpio stage tree -o disk/initrd 2>&1)" "only root can flush its journal"
	vcpio verify disk/initrd tree
}

@test "on a root XFS it changes nothing until --freeze chooses" {
	own_disk xfs
	mkdir -p disk/{boot,proc,usr,var}
	cp -P /bin /lib* disk 2>/dev/null || true
	sample_tree disk/tree
	for folder in proc usr var; do mount --bind /$folder disk/$folder; done
	fails 1 "Choose --freeze=always" chroot disk vcpio stage /tree -o /boot/initrd
	equal "$(ls -A disk/boot)" ""
	install -d -o 65534 disk/theirs
	contains "$(chroot --userspec=65534:65534 disk vcpio stage /tree -o /theirs/initrd 2>&1)" "only root can flush its journal"
	holds disk/theirs/initrd disk/tree
	contains "$(chroot disk vcpio stage --freeze=always /tree -o /boot/initrd 2>&1)" "journal flushed"
	grub_reads boot/initrd
}

@test "what the kernel would not unpack whole, or is too large, is not staged" {
	sample_tree
	echo old >"$EXT4/initrd"
	calls newc 100644:no/parent 0:TRAILER!!! >orphan
	fails 1 "not staged, since the kernel would not unpack it whole" vcpio stage --backup orphan -o "$EXT4/initrd"
	fails 1 "over the --max-size of 102400" vcpio stage --max-size 100K tree -o "$EXT4/initrd"
	fails 1 "/dev/null: is not a regular file" vcpio stage tree -o /dev/null
	fails 2 "unknown option --sparse" vcpio stage --sparse=auto tree -o "$EXT4/initrd"
	equal "$(ls -A "$EXT4") $(cat "$EXT4/initrd")" "initrd old"
	truncate -s 201M tree/large
	contains "$(vcpio stage --dry-run tree -o "$EXT4/initrd" 2>&1)" "GRUB may run out of memory"
}

@test "--backup keeps the previous image, and --dry-run changes nothing" {
	sample_tree
	kernels bzimage 6.1.0 >vmlinuz
	cd "$BTRFS"
	vcpio stage "$XFS/tree" -o initrd
	cp initrd first
	echo HELLO >"$XFS/tree/etc/motd"
	command=(vcpio stage --json --backup --kernel "$XFS/vmlinuz" --entry loader/entries "$XFS/tree" -o initrd)
	foretold=$("${command[@]}" --dry-run | jq -c 'del(.dry_run)')
	equal "$(find . | sort | xargs)" ". ./first ./initrd"
	cmp initrd first
	equal "$("${command[@]}" | jq -c 'del(.dry_run)')" "$foretold"
	equal "$("${command[@]}" | jq -c '[.unchanged, .kernel.unchanged, .entry.unchanged]')" "[true,true,true]"
	cmp initrd.old first
}

@test "rewriting the same bytes does not cost the backup" {
	for text in one two; do
		text_file tree/file $text
		vcpio stage --backup tree -o "$EXT4/initrd"
	done
	vcpio stage --backup --force tree -o "$EXT4/initrd"
	equal "$(bsdtar -xOf "$EXT4/initrd.old" file)" one
}

@test "an image may have the longest name that there is" {
	sample_tree
	name=$EXT4/$(printf %0255d 0)
	vcpio stage tree -o "$name"
	holds "$name" tree
}

@test "Debian's lsinitramfs needs the tail, and lists a staged image" {
	sample_tree
	vcpio stage tree -o "$EXT4/initrd"
	lsinitramfs "$EXT4/initrd" >listed
	equal "$(grep -vxF . listed)" "$(vcpio list tree)"
	vcpio stage --no-compat-tail tree -o "$EXT4/initrd"
	vcpio write -q tree -o - | cmp - "$EXT4/initrd"
}

# bats test_tags=shares
@test "a mounted archive keeps its sharing, also under an overlay" {
	cd "$BTRFS"
	sample_tree
	text_file overlay/extra new
	mounted tree
	vcpio stage "$A" overlay -o initrd
	blocks shared initrd tree
	vcpio verify initrd tree overlay
}

@test "an entry's paths start at the top of its filesystem" {
	own_disk btrfs
	sample_tree
	kernels bzimage 6.1.0 >vmlinuz-1
	btrfs -q subvolume create disk/@
	mkdir -p disk/@/boot root
	mount -o subvol=@ "$(findmnt -no SOURCE disk)" root
	# shellcheck disable=SC2016
	vcpio stage tree -o disk/initrd --kernel vmlinuz-1 --entry disk/loader/entries --title 'My $(title)' --cmdline 'a="b c"'
	# shellcheck disable=SC2016
	equal "$(grep -v '^#' disk/loader/entries/vcpio-initrd.conf)" 'title My $(title)
version 6.1.0
linux /vmlinuz-1
initrd /initrd
options a="b c"'
	vcpio stage tree -o root/boot/initrd --kernel vmlinuz-1 --entry root/boot/loader/entries
	equal "$(grep -v '^#' root/boot/loader/entries/*)" $'title initrd\nversion 6.1.0\nlinux /@/boot/vmlinuz-1\ninitrd /@/boot/initrd'
	cmp root/boot/vmlinuz-1 vmlinuz-1
}

@test "user text cannot add lines to an entry" {
	sample_tree
	kernels bzimage 6.1.0 >vmlinuz
	entry=(--kernel vmlinuz --entry "$EXT4/entries" tree)
	fails 2 "expected one line" vcpio stage --title $'a\nlinux /evil' "${entry[@]}" -o "$EXT4/initrd"
	fails 2 "expected one line" vcpio stage --cmdline $'a\rinitrd /evil' "${entry[@]}" -o "$EXT4/initrd"
	fails 1 "cannot stand in a loader entry" vcpio stage "${entry[@]}" -o "$EXT4/"$'a\nb'
	fails 1 "is not on the filesystem of" vcpio stage "${entry[@]}" -o "$BTRFS/initrd"
	fails 2 "--kernel and --entry go together" vcpio stage --kernel vmlinuz tree -o "$EXT4/initrd"
	equal "$(ls -A "$EXT4")" ""
}

@test "--backup spares what Debian's initrd.img.old leads to" {
	sample_tree
	cd "$EXT4"
	echo one >initrd.img-1
	echo two >initrd.img-2
	ln -s initrd.img-1 initrd.img.old
	ln -s initrd.img-2 initrd.img
	vcpio stage --backup "$XFS/tree" -o initrd.img
	equal "$(cat initrd.img-1 initrd.img-2.old | xargs)" "one two"
}

@test "out/ is no place to stage" {
	sample_tree
	mounted --outdir "$EXT4" tree
	fails 1 "stage into the --outdir itself" vcpio stage tree -o mnt/out/initrd
}

@test "a kernel that is in its place already is not touched" {
	sample_tree
	cd "$BTRFS"
	kernels bzimage 6.1.0 >vmlinuz
	chmod 755 vmlinuz
	cp --reflink=never vmlinuz "$XFS/vmlinuz"
	before=$(stat -c '%i %a %y %z' vmlinuz)
	for kernel in vmlinuz "$XFS/vmlinuz"; do
		equal "$(vcpio stage --json "$XFS/tree" -o initrd --kernel "$kernel" --entry entries | jq .kernel.unchanged)" true
		equal "$(stat -c '%i %a %y %z' vmlinuz)" "$before"
	done
}

@test "images whose names differ only in punctuation each keep an entry of their own" {
	own_disk btrfs
	sample_tree
	kernels bzimage 6.1.0 >vmlinuz
	stage() { vcpio stage --json tree -o "disk/$1" --kernel vmlinuz --entry disk/entries | jq -r .entry.path; }
	plain=disk/entries/vcpio-initrd-6.1-rt.conf
	equal "$(stage initrd-6.1+rt)" $plain
	second=$(stage initrd-6.1-rt)
	equal "$(grep -h ^initrd $plain "$second" | xargs)" "initrd /initrd-6.1+rt initrd /initrd-6.1-rt"
	printf '\xef\xbb\xbfinitrd\t /ucode initrd-6.1+rt\r\n\r\nlinux /vmlinuz\r\n' >$plain
	equal "$(stage initrd-6.1+rt) $(stage initrd-6.1-rt)" "$plain $second"
	rm $plain
	equal "$(stage initrd-6.1-rt) $(echo disk/entries/*)" "$second $second"
}

@test "it warns of a command line that GRUB's script parser would cut" {
	sample_tree
	kernels bzimage 6.1.0 >vmlinuz
	command=(vcpio stage -q tree -o "$EXT4/initrd" --kernel vmlinuz --entry "$EXT4/entries" --cmdline)
	fails 1 "--strict allows none" "${command[@]}" 'a=1;b=2' --strict
	equal "$(ls -A "$EXT4")" ""
	for line in 'a=1;b=2 quiet' 'a=x&y quiet' 'a=<b quiet' 'a="b quiet' 'a #b quiet' "a=b\\"; do
		contains "$("${command[@]}" "$line" 2>&1)" "warning: --cmdline: GRUB would cut the line"
	done
	fails 1 "" grub-script-check <<<'linux /k a=x&y'
	for line in 'a="1;2" b#c' 'a=1\;2'; do
		equal "$("${command[@]}" "$line" 2>&1)" ""
		grub-script-check <<<"linux /k $line"
	done
}

@test "a shortage is blamed on the file that does not fit, and a dry run needs no room" {
	needs_root
	random_file tree/big 1M
	kernels bzimage 6.1.0 7340032 >vmlinuz
	mkdir small
	mount -t tmpfs -o size=6M none small
	echo old >small/initrd
	fails 1 "vcpio: small/vmlinuz: needs 7340032 bytes (7.0 MiB) beside the new image and the backup, and 5226496 (" \
		vcpio stage --backup tree -o small/initrd --kernel vmlinuz --entry small/entries
	equal "$(ls -A small) $(cat small/initrd)" "initrd old"
	random_file tree/big 7M
	foretold=$(vcpio stage --json --dry-run --compress zstd tree -o small/initrd | jq .needed_bytes)
	vcpio stage --compress zstd tree -o "$EXT4/initrd"
	equal "$foretold" "$(stat -c %s "$EXT4/initrd")"
	contains "$(vcpio stage --dry-run tree -o small/initrd 2>&1)" "is needed, but there is only 6.0 MiB"
	equal "$(vcpio stage --json --dry-run --compress zstd tree -o "$EXT4/initrd" | jq .unchanged)" true
}
