#!/usr/bin/env bats
# The copy engine, through write.

load common

reasons() {
	jq -r '[.not_shared[].reason] | join(" ")'
}

# bats test_tags=shares
@test "every whole block is shared, on XFS and Btrfs, and the report says so" {
	needs_root
	for folder in "$XFS" "$BTRFS"; do
		sample_tree "$folder/tree"
		report=$(vcpio write --json --reflink=always "$folder/tree" -o "$folder/out")
		equal "$(jq .shared_bytes <<<"$report")" "$(blocks shared "$folder/out" "$folder/tree")"
		equal "$(jq '.size - .shared_bytes - ([.not_shared[].bytes] | add)' <<<"$report")" 0
		holds "$folder/out" "$folder/tree"
		vcpio write --align 64K "$folder/tree" -o "$folder/out"
		blocks shared "$folder/out" "$folder/tree" 65536
	done
}

# bats test_tags=shares
@test "a 20 MiB file costs at most 8 KiB" {
	needs_root
	for folder in "$XFS" "$BTRFS"; do
		random_file "$folder/tree/blob" 20M
		vcpio write "$folder/tree" -o "$folder/out"
		(($(blocks own "$folder/out") <= 8192))
	done
}

# bats test_tags=shares
@test "where a clone is refused, auto copies and says why, and always leaves DEST alone" {
	needs_root
	mkdir tmpfs "$BTRFS/nocow"
	mount -t tmpfs none tmpfs
	chattr +C "$BTRFS/nocow"
	sample_tree "$BTRFS/tree"
	sample_tree "$EXT4/tree"
	while read -r tree out reason; do
		echo old >"$out"
		fails 1 "cannot share blocks" vcpio write --reflink=always "$tree" -o "$out"
		equal "$(cat "$out")" old
		equal "$(vcpio write --json "$tree" -o "$out" | reasons)" "headers small $reason"
		holds "$out" "$tree"
	done <<-END
		$BTRFS/tree $EXT4/out other-filesystem
		$BTRFS/tree tmpfs/out other-filesystem
		$BTRFS/tree $BTRFS/nocow/out nodatacow
		$EXT4/tree $EXT4/out unsupported
	END
	contains "$(vcpio write "$BTRFS/tree" -o - 2>&1 > >(cat >/dev/null))" "the destination is a pipe"
}

# bats test_tags=shares
@test "--reflink=never shares nothing" {
	needs_root
	sample_tree
	vcpio write tree -o out
	equal "$(vcpio write --json --reflink=never tree -o out | reasons)" "headers disabled"
	(($(blocks own out) >= $(stat -c %s out)))
}

@test "holes and unwritten extents are written out, unless --sparse=auto" {
	needs_root
	for folder in "$XFS" "$BTRFS" "$EXT4"; do
		sparse_file "$folder/tree/sparse"
		vcpio write "$folder/tree" -o "$folder/out"
		equal "$(blocks holes "$folder/out")" 0
		holds "$folder/out" "$folder/tree"
		vcpio write --sparse=auto "$folder/tree" -o "$folder/out"
		equal "$(blocks holes "$folder/out")" $((2 * 1048576 - 8192))
		holds "$folder/out" "$folder/tree"
		vcpio write "$folder/tree" -o "$folder/out"
		equal "$(blocks holes "$folder/out")" 0
	done
}

@test "a cold cache gives the same bytes with io_uring, without it, and with it denied" {
	needs_root
	sample_tree
	vcpio write tree -o expected
	for prefix in env "env VCPIO_IO_URING=0" "deny io_uring,newer"; do
		sync -f .
		find tree -type f -exec dd if={} iflag=nocache count=0 status=none ';'
		$prefix vcpio write --force tree -o out
		cmp out expected
	done
}

@test "a symlink is followed, and its target replaced without touching other links to it" {
	sample_tree
	mkdir real
	echo old >real/file
	ln real/file backup
	ln -s real/file link
	ln -s real/new dangling
	vcpio write tree -o link
	vcpio write tree -o dangling
	[[ -L link && -L dangling && $(cat backup) == old ]]
	holds real/file tree
	cmp real/file real/new
	fails 1 "real: Is a directory" vcpio write tree -o real
	fails 1 "nowhere/out: No such file" vcpio write tree -o nowhere/out
}

@test "a pipe, a device and /dev/stdout are written to" {
	sample_tree
	vcpio write tree -o expected
	mkfifo fifo
	vcpio write tree -o fifo 3>&- &
	cmp fifo expected
	wait $!
	[[ -p fifo ]]
	{ printf abc && vcpio write tree -o /dev/stdout && printf def; } >joined
	cmp joined <(printf abc && cat expected && printf def)
	vcpio write tree -o - >>joined
	cmp joined <(printf abc && cat expected && printf def && cat expected)
	fails 1 "/dev/full: cannot write: No space left" vcpio write tree -o /dev/full
	fails 1 "standard output" bash -c 'exec vcpio write tree -o - >&-'
}

@test "an output inside the source is left out" {
	sample_tree
	names=$(vcpio list tree)
	vcpio write tree -o tree/out
	vcpio write tree -o tree/out
	equal "$(vcpio list tree/out)" "$names"
	vcpio write tree -o - >tree/out
	equal "$(vcpio list tree/out)" "$names"
}

# bats test_tags=long
@test "an archive that is right already is left alone, and any difference is found" {
	unchanged() { vcpio write --json "$@" "$folder/tree" -o "$out" | jq .unchanged; }
	for folder in "$XFS" "$BTRFS" "$EXT4"; do
		out=$folder/out
		sample_tree "$folder/tree"
		equal "$(unchanged)" false
		before=$(stat -c '%i %y %z' "$out")
		equal "$(unchanged) $(stat -c '%i %y %z' "$out")" "true $before"
		equal "$(unchanged --force) $(unchanged --mode 600) $(unchanged --mode 600)" "false false true"
		for offset in 3 2000 "$(field data/300000 '.offset + 100000' "$out")" $(($(stat -c %s "$out") - 2)); do
			printf XY | dd of="$out" bs=1 seek="$offset" conv=notrunc status=none
			equal "$offset $(unchanged)" "$offset false"
			holds "$out" "$folder/tree"
		done
	done
}

# bats test_tags=shares
@test "equal bytes that could be shared, and are not, are rewritten" {
	needs_root
	sample_tree
	vcpio write --reflink=never tree -o out
	equal "$(vcpio write --json tree -o out | jq .unchanged)" false
	blocks shared out tree
}

@test "an error from a source is named, and the old file stays" {
	sample_tree
	echo old >out
	for calls in pread64,preadv2 ioctl; do
		for error in EIO ENOMEM; do
			fails 1 "tree/data/300000" traced -P "$PWD/tree/data/300000" -e "inject=$calls:error=$error" \
				env VCPIO_IO_URING=0 vcpio write --sparse=auto tree -o out
			equal "$(cat out)" old
		done
	done
}

@test "interrupted calls and short counts change nothing" {
	sample_tree
	vcpio write tree -o expected
	LD_PRELOAD=$SCRATCH/bin/stutter.so vcpio write -q tree -o "$EXT4/out"
	cmp "$EXT4/out" expected
	LD_PRELOAD=$SCRATCH/bin/stutter.so vcpio write -q tree -o - | cmp - expected
	traced -e inject=ioctl,fsync,ftruncate,openat2:error=EINTR:when=1+2 vcpio write -q tree -o out
	cmp out expected
}

# bats test_tags=long
@test "write starts again when a source changes, but not for ever, and not into a pipe" {
	sample_tree
	traced -e inject=ftruncate:delay_exit=1s:when=1 vcpio write tree -o out 3>&- &
	eventually grep -q ftruncate "$LOGS/trace"
	echo later >tree/etc/motd
	wait $!
	holds out tree
	cp out before
	while [[ ! -e stop ]]; do echo more >>tree/etc/motd; done 3>&- &
	fails 1 "tree/etc/motd: changed while it was being read" \
		traced -e inject=ftruncate:delay_exit=100ms vcpio write tree -o out
	equal "$(grep -c O_TMPFILE "$LOGS/trace")" 5
	fails 1 "tree/etc/motd: changed" traced -e inject=prlimit64:delay_exit=100ms vcpio write tree -o /dev/null
	touch stop
	wait $!
	cmp out before
}

# bats test_tags=long
@test "a terminal gets a progress bar for slow work only" {
	mkdir tree
	truncate -s 100M tree/file
	slow='vcpio write tree -o >(sleep 1.2; cat >/dev/null)'
	contains "$(script -qec "bash -c '$slow'" /dev/null)" "of 100.0 MiB"
	[[ $(bash -c "$slow" 2>&1) != *"of 100.0 MiB"* ]]
	[[ $(script -qec 'vcpio write --exclude file tree -o out' /dev/null) != *%* ]]
}

# bats test_tags=shares
@test "--reflink=always does not mind a small file from another filesystem" {
	needs_root
	sample_tree
	text_file "$EXT4/overlay/a.conf" small
	vcpio write --reflink=always tree "$EXT4/overlay" -o out
	blocks shared out tree
}

# bats test_tags=shares
@test "an alignment below the block size fails always, and auto names the one that works" {
	needs_fuse
	sample_tree
	echo old >out
	mounted --align 512 tree
	for way in "write --align 512 tree -o" "stage --freeze=never --align 512 tree -o" "cp $A" "write $A -o"; do
		read -ra words <<<"$way"
		fails 1 "out: cannot share blocks: data that is not aligned to the destination's blocks; build it with --align 4096" \
			vcpio "${words[@]}" out --reflink=always
		equal "$(cat out)" old
		contains "$(vcpio "${words[@]}" auto 2>&1)" "With --align 4096,"
		equal "$(vcpio "${words[@]}" auto --json | jq -c '[.unchanged, .better_align]')" "[true,4096]"
		equal "$(vcpio "${words[@]}" "$EXT4/out" --json | jq .better_align)" null
		rm auto
	done
	fails 1 "Invalid argument" vcpio exec cp --reflink=always "$A" out
	fails 1 "Invalid cross-device link" cp --reflink=always mnt/reflink/initramfs.cpio out
	contains "$(state .reflink_obstacle)" "mount with --align 4096"
}

# bats test_tags=shares
@test "what no alignment could share does not fail always" {
	needs_root
	random_file "early/$UCODE" 20000
	random_file early/small 3000
	vcpio write --reflink=always --align 512 early -o out
	sample_tree
	vcpio write --reflink=always --align 64K tree -o out
	blocks shared out tree
}

# bats test_tags=shares
@test "on larger blocks, write and explain name the alignment, and agree" {
	needs_root
	for block in 16384 65536; do
		make_filesystem xfs "$LOGS/$block" 400M -b size=$block || skip "this kernel cannot mount larger blocks"
		mkdir $block
		mount --move "$LOGS/$block" $block
		sample_tree $block/tree
		fails 1 "build it with --align $block" vcpio write --reflink=always $block/tree -o $block/out
		contains "$(vcpio explain $block/tree)" "With --align $block,"
		for align in 4096 $block; do
			equal "$(vcpio explain --json --align "$align" $block/tree | jq -c '[.shared_bytes, .better_align]')" \
				"$(vcpio write --json --align "$align" $block/tree -o $block/out | jq -c '[.shared_bytes, .better_align]')"
		done
		vcpio write --reflink=always --align $block $block/tree -o $block/out
		(($(stat -c %s $block/out) - $(blocks own $block/out) >= 300000 / block * block))
	done
}

# bats test_tags=long
@test "a write in progress is waited for, also where a seek takes no lock" {
	needs_root
	mkdir tree
	for type in ramfs tmpfs; do
		mount -t $type none tree
		stall tree/file 1 vcpio write tree -o out
		equal "$type $(bsdtar -xOf out file | tr -s ab)" "$type b"
		umount tree
	done
}

@test "fillers that are cut out of an image are not taken from the count of entries" {
	mkdir -p base/usr/lib
	ln -s usr/lib base/lib
	for name in a b c; do random_file top/lib/$name 70000; done
	(cd top && find lib | sort | vcpio dracut-cpio --data-align 65536 ../top.img)
	equal "$(vcpio write --json base top.img -o out | jq .entries) $(vcpio list out | wc -l)" "6 6"
}

# bats test_tags=race,long
@test "several workers make one copy, by clone and by byte, and all stop when one fails" {
	for file in {1..200}; do random_file "tree/$file" $((40000 + file)); done
	mounted tree
	for out in out "$EXT4/out"; do
		vcpio write tree -o "$out"
		holds "$out" tree
		vcpio cp "$A" "$out.copy"
		cmp "$out" "$out.copy"
	done
	traced -e trace=openat,openat2 vcpio write --force tree -o out
	(($(nproc) == 1 || $(awk '/openat.*[/"][0-9]+"/ { print $1 }' "$LOGS/trace" | sort -u | wc -l) > 1))
	mkdir small
	mount -t tmpfs -o size=5M none small
	fails 1 "No space left on device" vcpio write tree -o small/out
	equal "$(ls -A small)" ""
}
