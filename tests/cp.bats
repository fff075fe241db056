#!/usr/bin/env bats
# vcpio cp, and the side channel.

load common

# bats test_tags=shares,long
@test "cp shares every block, for root and for a user, across subvolumes too" {
	needs_fuse
	btrfs -q subvolume create "$BTRFS/boot"
	mkdir boot
	for folder in "$XFS" "$BTRFS"; do
		cd "$folder"
		sample_tree
		for prefix in env as_user; do
			if [[ $prefix == env ]]; then mounted tree; else mounted_by_user tree; fi
			$prefix vcpio cp --reflink=always "$A" boot
			$prefix vcpio exec cp --reflink=always "$A" boot/exec
			equal "$($prefix jq .read_bytes mnt/status.json)" 0
			for copy in boot/*; do
				blocks shared "$copy" tree
				$prefix cat "$A" | cmp - "$copy"
			done
			equal "$($prefix vcpio cp --json "$A" boot | jq -c '[.unchanged, .entries]')" "[true,15]"
			stop
			rm boot/*
		done
	done
}

# bats test_tags=shares
@test "cp works through a bind mount, with --pin, and on an ordinary file" {
	sample_tree
	mounted --pin tree
	mkdir bound
	mount --bind mnt bound
	vcpio cp bound/initramfs.cpio first
	vcpio cp first second
	vcpio cp first "$EXT4/third"
	blocks shared second tree
	holds "$EXT4/third" tree
	umount bound
	fails 1 "tree: is not a regular file" vcpio cp tree out
}

# bats test_tags=shares
@test "where cp cannot clone, auto says why and always leaves DEST alone" {
	needs_fuse
	cd "$BTRFS"
	sample_tree
	mkdir tmpfs nocow
	mount -t tmpfs none tmpfs
	chattr +C nocow
	mounted tree
	for case in "$EXT4:another filesystem:cross-device" "tmpfs:another filesystem:cross-device" \
		"nocow:nodatacow:Invalid argument"; do
		IFS=: read -r folder reason errno <<<"$case"
		echo old >"$folder/out"
		fails 1 "$reason" vcpio cp --reflink=always "$A" "$folder/out"
		calls clone "$A" "$folder/out"
		vcpio exec calls clone "$A" "$folder/out" | grep -E 'EXDEV|EINVAL'
		equal "$(cat "$folder/out")" old
		fails 1 "$errno" vcpio exec cp --reflink=always "$A" "$folder/new"
		contains "$(vcpio cp "$A" "$folder/out" 2>&1)" "$reason"
		vcpio exec cp "$A" "$folder/new"
		cmp "$A" "$folder/out"
		cmp "$A" "$folder/new"
	done
}

@test "the side channel is as documented" {
	sample_tree
	mounted tree
	contains "$(calls slices "$A")" "$PWD/tree/bin/tool"$'\n'"$PWD/tree/data/1"
	fails 1 ENOTTY calls slices mnt/status.json
}

@test "--mode opens the bytes of private sources to others, but not their whereabouts" {
	sample_tree
	chmod 600 tree/data/300000
	mkdir -m 777 theirs
	mounted --mode 644 tree
	fails 1 EACCES as_other calls slices "$A"
	contains "$(as_other vcpio cp "$A" theirs/copy 2>&1)" "the mount does not tell this user where its sources are"
	holds theirs/copy tree
}

# bats test_tags=shares
@test "what the client cannot open, it reads from the mount" {
	sample_tree
	mounted tree
	touch cover
	report=$(unshare --mount sh -c "mount --bind cover tree/data/300000 && vcpio cp --json $A copy")
	equal "$(jq -c '.not_shared[-1]' <<<"$report")" '{"reason":"through-mount","files":1,"bytes":300000}'
	(($(jq .shared_bytes <<<"$report") > 0))
	holds copy tree
}

# bats test_tags=shares
@test "under sudo a user's mount is trusted, and its sources are opened as that user" {
	sample_tree
	mounted_by_user tree
	fails 1 "Permission denied" vcpio cp "$A" copy
	export SUDO_UID=65534 SUDO_GID=65534
	traced -e trace=openat2,setresuid vcpio cp "$A" copy
	blocks shared copy tree
	equal "$(stat -c %u copy)" 0
	thread=$(awk '/data\/300000/ { print $1; exit }' "$LOGS/trace")
	grep "^$thread .*setresuid(65534, 65534, 65534" "$LOGS/trace"
	vcpio stage "$A" -o staged
	blocks shared staged tree
}

@test "another user's mount is read, not trusted" {
	needs_fuse
	sample_tree
	mkdir mnt
	chown -R 65534 .
	echo user_allow_other >fuse.conf
	mount --bind fuse.conf /etc/fuse.conf
	start "${AS_USER[@]}" vcpio mount -f -o allow_other tree mnt
	umount /etc/fuse.conf
	contains "$(traced -e trace=openat2,openat vcpio cp "$A" copy 2>&1)" "belongs to another user, so it is not trusted"
	equal "$(grep -c tree/ "$LOGS/trace")" 0
	holds copy tree
}

@test "cp fails, and DEST stays, when a source has changed since the generation" {
	sample_tree
	mounted --refresh=never tree
	echo old >out
	touch tree/data/300000
	fails 1 "if one of its sources has changed, try again" vcpio cp "$A" out
	equal "$(cat out)" old
}

# bats test_tags=slow
@test "a signal ends each way out at once, long before gigabytes are copied" {
	mkdir tree
	truncate -s 1900M tree/{a,b,c}
	mounted --outdir "$EXT4" tree
	busy() { (($(stat -f -c %f "$EXT4") < free - 30000)); }
	for way in "vcpio write tree -o $EXT4/out" "vcpio cp $A $EXT4/out" "cp $A mnt/out/new" "vcpio exec cp $A $EXT4/new"; do
		for signal in INT TERM; do
			echo old >"$EXT4/out"
			free=$(stat -f -c %f "$EXT4")
			# shellcheck disable=SC2086
			env --default-signal $way 3>&- &
			eventually busy
			sent=$(milliseconds) status=0
			kill -$signal $!
			wait $! || status=$?
			echo "# $way: SIG$signal took $(($(milliseconds) - sent)) ms" >&3
			equal "$(kill -l $status) $(cat "$EXT4/out")" "$signal old"
			(($(stat -c %b "$EXT4/new" 2>/dev/null || echo 0) < 4000000))
			nothing_left_in "$EXT4"
			rm -f "$EXT4/new"
			sync -f "$EXT4"
		done
	done
}

# bats test_tags=shares,slow
@test "an archive past 4 GiB works by every way out" {
	needs_fuse
	random_file chunk 20M
	mkdir tree boot
	for _ in {1..75}; do cat chunk; done >tree/a
	cp --reflink=always tree/a tree/b
	cp --reflink=always tree/a tree/c
	random_file tree/last 70001
	mounted --outdir boot tree
	vcpio write tree -o boot/write
	vcpio cp "$A" boot/cp
	cp "$A" mnt/out/out
	vcpio exec cp --reflink=always "$A" boot/exec
	for copy in "$A" boot/*; do
		(($(stat -c %s "$copy") > 2 ** 32))
		bsdtar -xOf "$copy" last | cmp - tree/last
		cmp -n 20M -i $((2 ** 32 - 10 * 2 ** 20)) "$copy" boot/write
	done
	for copy in boot/*; do
		(($(blocks own "$copy") < 65536))
	done
	blocks shared boot/write tree
}
