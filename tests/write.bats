#!/usr/bin/env bats
# The copy engine and atomic replacement, through write.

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

@test "the mode follows the sources, the umask and the file replaced" {
	mode() { rm -f out && vcpio write -q "$@" above/tree -o out && stat -c %a out; }
	sample_tree above/tree
	mkdir -m 700 above/tree/empty
	equal "$(mode) $(umask 027 && mode) $(mode --mode 664)" "644 640 664"
	for path in above above/tree above/tree/etc above/tree/etc/motd; do
		for denial in o-rx g-rx; do
			chmod "$denial" "$path"
			equal "$path $(mode)" "$path 600"
			chmod go+rX "$path"
		done
		setfacl -m u:1:- "$path"
		equal "$path $(mode)" "$path 600"
		setfacl -b "$path"
	done
	chmod 640 out
	vcpio write --force above/tree -o out
	equal "$(stat -c %a out)" 640
}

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

@test "a full disk names the bytes needed and free, and leaves the old file" {
	needs_root
	random_file tree/big 3M
	mkdir small
	mount -t tmpfs -o size=1M none small
	echo old >small/out
	fails 1 "needs 3150336 bytes (3.0 MiB) beside the old file, and 1044480 (1020.0 KiB) are free: No space" \
		vcpio write tree -o small/out
	fails 1 "small/out: needs over" vcpio write --compress zstd tree -o small/out
	equal "$(ls -A small) $(cat small/out)" "out old"
}

PUBLISH_CALLS=(fchmod ftruncate pwrite64 fsync linkat renameat2 fsync:when=2)

@test "a failure at any call of publishing leaves the old file, or none, and nothing else" {
	sample_tree
	mkdir dest
	for call in "${PUBLISH_CALLS[@]}"; do
		for error in EIO ENOSPC ENOMEM; do
			echo old >dest/out
			fails 1 "dest/out: " traced -e "inject=$call:error=$error" vcpio write tree -o dest/out
			equal "$call $(ls -A dest) $(cat dest/out)" "$call out old"
		done
		rm dest/out
		[[ $call != renameat2 ]] || continue
		fails 1 "Input/output error" traced -e "inject=$call:error=EIO" vcpio write tree -o dest/out
		equal "$call $(ls -A dest)" "$call "
	done
}

@test "a kill at any call of publishing leaves the file wholly old or new, and the next run tidies up" {
	sample_tree
	vcpio write tree -o new
	echo old >old
	for call in "${PUBLISH_CALLS[@]}" unlinkat; do
		cp old out
		fails 137 "" traced -e "inject=$call:signal=KILL" vcpio write tree -o out
		cmp -s out old || cmp out new
		[[ $call == renameat2 || $call == *when=2 || $call == unlinkat ]] || nothing_left_in .
		vcpio write tree -o out
		nothing_left_in .
	done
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

@test "two writers at once leave one whole archive" {
	sample_tree a
	sample_tree b
	for _ in {1..10}; do
		vcpio write -q --force a -o out 3>&- &
		vcpio write -q --force b -o out
		wait $!
		vcpio verify out a || vcpio verify out b
	done
	nothing_left_in .
}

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

@test "a terminal gets a progress bar for slow work only" {
	mkdir tree
	truncate -s 100M tree/file
	slow='vcpio write tree -o >(sleep 1.2; cat >/dev/null)'
	contains "$(script -qec "bash -c '$slow'" /dev/null)" "of 100.0 MiB"
	[[ $(bash -c "$slow" 2>&1) != *"of 100.0 MiB"* ]]
	[[ $(script -qec 'vcpio write --exclude file tree -o out' /dev/null) != *%* ]]
}

@test "the replaced file's ACL is kept, so its mask grants its group nothing" {
	sample_tree
	install -m 600 /dev/null out
	setfacl -m u:1:r out
	before=$(getfacl -n out)
	vcpio write tree -o out
	equal "$(getfacl -n out)" "$before"
}

# bats test_tags=shares
@test "--reflink=always does not mind a small file from another filesystem" {
	needs_root
	sample_tree
	text_file "$EXT4/overlay/a.conf" small
	vcpio write --reflink=always tree "$EXT4/overlay" -o out
	blocks shared out tree
}
