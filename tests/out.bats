#!/usr/bin/env bats
# out/, and the copy_file_range handler.

load common

# bats test_tags=shares,long
@test "cp, install and cat into out/ share every block, for root and for a user" {
	for folder in "$XFS" "$BTRFS"; do
		cd "$folder"
		sample_tree
		mkdir boot
		for prefix in env as_user; do
			if [[ $prefix == env ]]; then mounted --outdir boot tree; else mounted_by_user --outdir boot tree; fi
			$prefix sh -c "cp $A mnt/out/cp && install -m 600 $A mnt/out/install && cat $A >mnt/out/cat"
			for copy in boot/{cp,install,cat}; do
				shared=$(blocks shared "$copy" tree)
				$prefix cat "$A" | cmp - "$copy"
			done
			equal "$($prefix jq .shared_bytes mnt/status.json)" $((3 * shared))
			stop
			rm boot/*
		done
	done
}

@test "any range goes to any offset" {
	sample_tree
	sparse_file tree/sparse
	mkdir boot
	for sparse in never auto; do
		mounted --sparse $sparse --outdir boot tree
		calls random-copies "$A" mnt/out/$sparse
		cat tree/data/1 "$A" "$A" >mnt/out/joined
		cmp boot/joined <(cat tree/data/1 "$A" "$A")
		stop
	done
}

@test "holes are kept only with --sparse=auto, even across calls, and then can be sought" {
	sparse_file tree/sparse
	mkdir boot
	mounted --outdir boot tree
	cp "$A" mnt/out/copy
	equal "$(blocks holes boot/copy) $(calls first-hole "$A")" "0 $(stat -c %s "$A") end"
	stop
	mounted --sparse=auto --outdir boot tree
	equal "$(calls first-hole "$A")" "$((4096 + 8192)) $((4096 + 1048576))"
	for step in 100000 1099511627776; do
		calls copy "$A" mnt/out/copy $step
		equal "$(blocks holes boot/copy)" $((2 * 1048576 - 8192))
		holds boot/copy tree
	done
}

@test "out/ behaves as the directory itself does" {
	sample_tree
	mkdir boot control
	mounted --outdir boot tree
	for folder in control mnt/out; do
		(
			cd "$folder"
			rsync -aH "$XFS/tree/" copy/
			mkdir -m 750 a && mv copy a/moved && cd a/moved
			mv ../../a ../../b
			echo more >>etc/motd && truncate -s 8 etc/motd && sync etc/motd etc
			ln etc/motd hard && ln -s etc/motd soft && mkfifo fifo
			chmod 4711 hard && chown -h 5:6 soft data/1
			cp data/300000 data/again && mv -f data/again data/7900
			rm data/0 && mkdir gone && rmdir gone && mkdir gone && touch gone/file
			exec 5<>unlinked && rm unlinked && echo kept >&5
			equal "$(stat -L -c %s /dev/fd/5) $(cat /dev/fd/5) $(readlink soft)" "5 kept etc/motd"
			fails 1 "Directory not empty" rmdir data
			find . -exec touch -h -d @1234 {} +
		)
	done
	diff <(describe control) <(describe boot)
	diff <(describe control) <(describe mnt/out)
	equal "$(stat -c %u:%g boot/b/moved/soft)" 5:6
	equal "$(stat -f -c %b mnt/out)" "$(stat -f -c %b boot)"
}

# bats test_tags=long
@test "out/ holds any number of files, and shows changes made behind it" {
	mkdir tree boot
	mounted --outdir boot tree
	(cd mnt/out && touch file{1..2000})
	equal "$(find mnt/out -type f -size 0 | wc -l)" 2000
	echo behind >boot/file1
	mv boot/file1 boot/file2
	equal "$(cat mnt/out/file2)" behind
	(($(find "/proc/$DAEMON/fd" | wc -l) < 30))
}

# bats test_tags=slow
@test "a rename in out/ costs the same however many files are known" {
	mkdir tree boot
	mounted --outdir boot tree
	timeout 60 calls renames boot mnt/out 10000
}

@test "a working directory in out/ follows exchanges, and moves made behind it once they are seen" {
	mkdir -p tree boot/{a/in,b/in}
	text_file boot/a/in/file a
	text_file boot/b/in/file b
	mounted --outdir boot tree
	out=$PWD/mnt/out
	cd "$out/a/in"
	calls exchange "$out/a" "$out/b"
	equal "$(cat file)" a
	calls exchange "$out/b" "$out/a/in"
	equal "$(cat file)" a
	mv "$XFS/boot/a" "$XFS/boot/c"
	test -d "$out/c"
	equal "$(cat file)" a
}

@test "out/ survives folders that swap places behind it, and a hard link outlives its folder" {
	mkdir -p tree boot/{a/b,gone}
	text_file boot/file kept
	ln boot/file boot/gone/link
	mounted --outdir boot tree
	exec 5<mnt/out/a/b 6<mnt/out/file
	mv boot/a/b boot/b
	mv boot/a boot/b/a
	fails 1 "Too many levels of symbolic links" stat /dev/fd/5/a
	touch mnt/out/b/a/made
	test -e boot/b/a/made
	rm -r mnt/out/gone
	exec 5<&- 6<&-
	mv mnt/out/file mnt/out/b/a/file
	equal "$(cat mnt/out/b/a/file)" kept
}

@test "a folder in out/ that a rename replaced is not taken for a new one with its number" {
	needs_root
	cd "$EXT4"
	mkdir -p tree boot/{old,new}
	mounted --outdir boot tree
	out=$PWD/mnt/out
	cd "$out/old"
	mv -T "$out/new" "$out/old"
	mkdir "$out/next"
	touch "$out/next/file"
}

@test "a folder swapped for a symlink does not lead the daemon outside" {
	mkdir -p tree boot/sub outside
	mounted --outdir boot tree
	cd mnt/out/sub
	mv "$XFS/boot/sub" "$XFS/outside/sub"
	ln -s "$XFS/outside/sub" "$XFS/boot/sub"
	fails 1 "Stale file handle" touch planted
	equal "$(ls -A "$XFS/outside/sub")" ""
}

@test "a copy reports a full disk and a changed source as errors" {
	needs_root
	random_file tree/big 3M
	mkdir small
	mount -t tmpfs -o size=1M none small
	mounted --refresh=never --outdir small tree
	fails 1 "No space left on device" cp "$A" mnt/out/copy
	touch tree/big
	fails 1 "Input/output error" cp "$A" mnt/out/copy
}

@test "a listing of out/ fails if its folder cannot be examined, and shows no wrong inode numbers" {
	needs_fuse
	sample_tree
	mkdir -p boot/folder mnt
	touch boot/folder/file
	mounted --outdir boot tree
	exec 8<mnt/out/folder
	strace -f -o "$LOGS/trace" -p "$DAEMON" -P "$PWD/boot/folder" -e inject=%fstat:error=EIO 2>"$LOGS/strace" 3>&- 8<&- &
	tracer=$!
	eventually grep -q attached "$LOGS/strace"
	# Plain getdents64, since a stat of the folder would fail first.
	fails 1 "Input/output error" python3 -c 'import ctypes, os, sys
if ctypes.CDLL(None, use_errno=True).getdents64(8, ctypes.create_string_buffer(4096), 4096) < 0:
    sys.exit(os.strerror(ctypes.get_errno()))'
	kill "$tracer"
	wait "$tracer" || true
	exec 8<&-
}
