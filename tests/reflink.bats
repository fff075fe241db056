#!/usr/bin/env bats
# reflink/ and --as-link: a real file of the archive, for programs that know nothing of vcpio.
# shellcheck disable=SC2016

load common

R=mnt/reflink/initramfs.cpio

snapshot_folders() {
	equal "$(find "${2:-.}" -name mnt -prune -o -name '.vcpio-reflink-*' -print | wc -l)" "$1"
}

# bats test_tags=shares,long
@test "an unmodified cp, cp -a and install share every block, for root, a user and a visitor" {
	for folder in "$XFS" "$BTRFS"; do
		cd "$folder"
		sample_tree
		mkdir -m 777 boot
		for prefix in env as_other as_user; do
			if [[ $prefix == as_user ]]; then mounted_by_user tree; else mounted tree; fi
			$prefix sh -ec "cp --reflink=always $R boot/cp; cp -a --reflink=always $R boot/all; install $R boot/install"
			for copy in boot/*; do
				blocks shared "$copy" tree
				$prefix cat "$A" | cmp - "$copy"
			done
			[[ $prefix == as_user ]] && mode=444 || mode=644
			equal "$(stat -c '%F %a %Y' boot/all)" "$($prefix stat -c "%F $mode %Y" "$A")"
			stop
			snapshot_folders 0
			rm boot/*
		done
	done
}

# bats test_tags=shares
@test "with --as-link the archive's own name can be cloned, and every other way out still shares" {
	sample_tree
	mkdir boot
	mounted --as-link --outdir boot tree
	equal "$(readlink "$A")" reflink/initramfs.cpio
	equal "$(vcpio cp --json "$A" boot/vcpio | jq .entries)" "$(state .entries)"
	vcpio cp "$R" boot/through
	snapshot_folders 0
	cp --reflink=always "$A" boot/cp
	cp "$A" mnt/out/out
	cat "$A" >mnt/out/cat
	vcpio exec cp --reflink=always "$A" boot/exec
	vcpio write "$A" -o boot/write
	for copy in boot/{vcpio,through,cp,out,cat,exec,write}; do
		blocks shared "$copy" tree
		vcpio write -q tree -o - | cmp - "$copy"
	done
	stop
	mounted_by_user --as-link tree
	SUDO_UID=65534 SUDO_GID=65534 vcpio cp "$A" boot/sudo
	blocks shared boot/sudo tree
}

# bats test_tags=shares
@test "looking over the mount makes nothing; following makes one file for each generation" {
	sample_tree
	mounted --as-link tree
	equal "$(find mnt -mindepth 1 -maxdepth 1 -printf '%f\n' | sort | xargs)" "initramfs.cpio reflink status.json"
	ls -lR mnt
	find mnt -ls
	du -a mnt
	snapshot_folders 0
	exec 5<"$A"
	first=$(stat -L -c %i /dev/fd/5)
	equal "$(stat -c %i "$R") $(ls -A mnt/reflink/)" "$first initramfs.cpio"
	vcpio write tree -o first
	echo HELLO >tree/data/300000
	holds "$A" tree
	cmp first - <&5
	snapshot_folders 1
	equal "$(find .vcpio-reflink-* -name initramfs.cpio | wc -l)" 1
}

# bats test_tags=shares,long
@test "a hundred rounds of edit and copy are never stale" {
	for pair in "$XFS $R" "$BTRFS $A --as-link"; do
		read -r folder path option <<<"$pair"
		cd "$folder"
		random_file tree/file 8192
		mounted --mtime 0 ${option:+"$option"} tree
		for round in {100..199}; do
			printf '<round %d>' "$round" 1<>tree/file
			cp --reflink=always "$path" copy
			grep -q "<round $round>" copy
		done
		stop
	done
}

# bats test_tags=shares
@test "a file that someone has changed, moved or removed is made again, and pins never see it" {
	sample_tree
	mounted --pin tree
	vcpio write tree -o expected
	exec 5<"$A"
	for change in 'echo torn 1<>$real && touch -r expected $real' 'chmod 666 $real' 'mv $real moved && echo x >moved' \
		'ln -sf "$PWD/tree/etc/motd" $real' 'rm -r .vcpio-reflink-*' 'mv .vcpio-reflink-* elsewhere'; do
		touch -r "$R" expected
		real=$(realpath "$R")
		chattr -i "$real" "${real%/*}"
		eval "$change"
		cmp expected "$R"
		equal "$(stat -c '%F %a' "$R")" "regular file 644"
	done
	cmp expected - <&5
}

# bats test_tags=shares,long
@test "neither root nor the mounting user can move a file there, or write to the snapshot" {
	for folder in "$XFS" "$BTRFS"; do
		cd "$folder"
		sample_tree
		echo mine >notes
		for case in "mounted env:Operation not permitted" "mounted_by_user as_user:Permission denied"; do
			read -r mount prefix <<<"${case%:*}"
			$mount tree
			for generation in 1 2; do
				echo $generation >tree/etc/motd
				for change in "mv notes mnt/reflink/" "mv -f notes $R" "mkdir mnt/reflink/new" "rm -f $R" "tee -a $R" "truncate -s 0 $R"; do
					read -ra words <<<"$change"
					fails 1 "${case#*:}" "$prefix" "${words[@]}" </dev/null
				done
				$prefix cat "$R" | holds - tree
			done
			stop
			snapshot_folders 0
		done
		equal "$(<notes)" mine
	done
}

# bats test_tags=shares
@test "what someone has put there by force is never deleted: not by a new snapshot, the end or the next mount" {
	sample_tree
	for way in stop "kill -9"; do
		mounted tree
		real=$(realpath mnt/reflink/)
		chattr -i "$real" "$real/initramfs.cpio"
		text_file "$real/folder/file" one
		echo two >"$real/initramfs.cpio"
		holds "$R" tree
		chattr -i "$real" "$real/initramfs.cpio"
		rm "$real/initramfs.cpio"
		echo three >"$real/initramfs.cpio"
		if [[ $way == stop ]]; then
			stop
			contains "$(<"$LOGS/daemon")" "$real: stays, since someone has put files there"
		else
			$way "$DAEMON"
			wait "$DAEMON" || unset 'DAEMONS[-1]'
			umount mnt
		fi
		mounted tree
		holds "$R" tree
		stop
		equal "$(find .vcpio-reflink-* -type f -exec cat {} + | sort | xargs)" "one three two"
		rm -r .vcpio-reflink-*
	done
}

# bats test_tags=shares
@test "its own snapshot is removed even after a touch, or once rm -r has taken all that it could" {
	sample_tree
	mounted_by_user tree
	as_user touch "$R"
	as_user cat "$R" | holds - tree
	stop
	mounted tree
	: <"$R"
	mkdir copies
	cp -a mnt/reflink/. copies
	equal "$(stat -c %a copies)" 755
	fails 1 "Operation not permitted" rm -r .vcpio-reflink-*
	stop
	snapshot_folders 0
}

# bats test_tags=shares
@test "rm -r can remove what a killed mount has left" {
	sample_tree
	for case in "mounted env" "mounted_by_user as_user"; do
		${case% *} tree
		${case#* } test -f "$R"
		kill -9 "$DAEMON"
		wait "$DAEMON" || unset 'DAEMONS[-1]'
		umount -lc mnt
		eventually "${case#* }" rm -rf .vcpio-reflink-*
		snapshot_folders 0
	done
}

# bats test_tags=shares,slow
@test "it stays while it is asked for, goes when idle, and an open copy of it goes on" {
	sample_tree
	mounted tree
	exec 5<"$R"
	real=$(realpath "$R")
	sleep 6
	stat "$R"
	sleep 6
	holds "$real" tree
	eventually snapshot_folders 0
	holds - tree <&5
	holds "$R" tree
}

# bats test_tags=shares
@test "the next mount removes what a killed one left, and nothing else" {
	sample_tree
	mkdir other .vcpio-reflink-notes .vcpio-reflink-000000000000000000000000
	chown 1 .vcpio-reflink-0*
	text_file .vcpio-reflink-111111111111111111111111/notes mine
	chmod 700 .vcpio-reflink-*
	needs_fuse
	start vcpio mount -f tree other
	running=$(realpath other/reflink/initramfs.cpio)
	mounted tree
	killed=$(realpath "$R")
	kill -9 "$DAEMON"
	wait "$DAEMON" || unset 'DAEMONS[-1]'
	umount mnt
	[[ -f $killed ]]
	mounted --name initrd --reflink-dir "$BTRFS" tree
	[[ ! -e $killed ]]
	holds "$running" tree
	snapshot_folders 4
}

# bats test_tags=shares
@test "by the link and by its real path it is as private as the archive" {
	sample_tree
	setfacl -d -m u:1:rwx .
	chgrp 1 . && chmod g+s .
	chmod 600 tree/etc/motd
	for mode in 600 640; do
		mounted --mode $mode tree
		fails 1 "Permission denied" as_other cat "$R"
		snapshot_folders 0
		real=$(realpath "$R")
		fails 1 "Permission denied" as_other cat "$R"
		fails 1 "Permission denied" as_other cat "$real"
		fails 2 "Permission denied" as_other ls .vcpio-reflink-*
		equal "$(as_other readlink mnt/.snapshot)" .virtual
		stop
	done
	chmod 644 tree/etc/motd
	mounted_by_user tree
	real=$(as_user realpath "$R")
	fails 1 "Permission denied" as_other cat "$real"
}

# bats test_tags=shares
@test "a visitor can clone an archive that --mode opens, although its sources are out of reach" {
	sample_tree secret/tree
	chmod 700 secret
	mkdir -m 777 theirs
	mounted --mode 644 secret/tree
	as_other cp --reflink=always "$R" theirs/copy
	blocks shared theirs/copy secret/tree
	stop
	mounted --mode 644 --reflink-dir secret secret/tree
	as_other cat "$R" | holds - secret/tree
	chgrp 1 secret && chmod 710 secret
	as_other cp --reflink=always "$R" theirs/by-group
}

# bats test_tags=shares
@test "its folder is in no archive, even with a --reflink-dir inside the source" {
	sample_tree top/tree
	names=$(vcpio list top)
	mounted --reflink-dir top/tree/etc top
	cp --reflink=always "$R" copy
	snapshot_folders 1 top/tree/etc
	cmp copy "$A"
	equal "$(names_in copy)" "$names"
	equal "$(vcpio list top)" "$names"
}

@test "where nothing can be cloned, the link leads to the virtual file" {
	cd "$EXT4"
	sample_tree
	mounted --as-link tree
	contains "$(cat "$LOGS/daemon")" "reflink/ leads to the virtual archive, whose copies share no blocks: $EXT4: the filesystem cannot share"
	equal "$(state .reflink_obstacle)" "$EXT4: the filesystem cannot share blocks"
	cp --reflink=auto "$A" copy
	cp -a "$R" all
	holds copy tree
	cmp copy all
	fails 1 "failed to clone" cp --reflink=always "$R" copy
	equal "$(stat -f -c %T "$R") $(grep -c . "$LOGS/daemon")" "$(stat -f -c %T mnt) 1"
	snapshot_folders 0
	stop
	cd "$XFS"
	sample_tree
	mounted --reflink-dir "$EXT4" tree
	contains "$(cat "$LOGS/daemon")" "$EXT4: the sources are on another filesystem"
	holds "$R" tree
}

# bats test_tags=shares
@test "a process that cannot see the real folder gets the virtual file" {
	sample_tree
	mounted --as-link tree
	mkdir -p "$EXT4/jail/mnt"
	cp "$SCRATCH/bin/busybox" "$EXT4/jail"
	mount --bind mnt "$EXT4/jail/mnt"
	chroot "$EXT4/jail" /busybox cat "$A" | holds - tree
}

# bats test_tags=shares
@test "holes are written out for GRUB, unless --sparse=auto" {
	sparse_file tree/sparse
	for pair in "never 0" "auto $((2 * 1048576 - 8192))"; do
		mounted --sparse "${pair% *}" tree
		cp --reflink=always "$R" copy
		equal "$(blocks holes copy)" "${pair#* }"
		stop
	done
}

# bats test_tags=shares,long
@test "a full disk and a changed source are errors, logged with their cause, and never old bytes" {
	needs_fuse
	make_filesystem xfs "$EXT4/small" 300M
	cd "$EXT4/small"
	sample_tree
	mounted tree
	holds "$R" tree
	truncate -s 400M tree/holes
	fails 1 "No space left on device" cp "$R" "$XFS/copy"
	contains "$(state .last_read_error)" "cannot write: No space left on device"
	contains "$(cat "$LOGS/daemon")" "$PWD/.vcpio-reflink-"
	rm tree/holes
	holds "$R" tree
	stop
	mounted --refresh=never tree
	echo HELLO >tree/etc/motd
	fails 1 "Input/output error" cp "$R" "$XFS/copy"
	contains "$(state .last_read_error)" "tree/etc/motd: changed"
	stop
	mounted tree
	fails 1 "No space left on device" dd if=/dev/zero of=filling bs=1M
	fails 1 "No space left on device" sh -c 'while cp tree/data/1 "more$((n += 1))"; do :; done; exit 1'
	fails 1 "No space left on device" cp "$R" "$XFS/copy"
	holds "$A" tree
}

@test "an archive may still be called reflink, and then there is no link" {
	sample_tree
	for name in reflink .snapshot .virtual; do
		mounted --name $name tree
		equal "$(stat -c %F mnt/$name) $(find mnt -type l)" "regular file "
		holds mnt/$name tree
		stop
	done
	fails 2 "cannot go with --name reflink" vcpio mount --as-link --name reflink tree mnt
	fails 1 "missing: No such file" vcpio mount --reflink-dir missing tree mnt
	fails 1 "the mount would hide it; choose another --reflink-dir" vcpio mount --reflink-dir mnt tree mnt
}

# bats test_tags=shares
@test "with sources on several filesystems, it shares the most that can be shared" {
	sample_tree
	random_file "$EXT4/low/a" 2M
	random_file "$BTRFS/low/b" 8192
	mounted "$BTRFS/low" "$EXT4/low" tree
	cp --reflink=always "$R" copy
	cmp "$A" copy
	(($(stat -c %s copy) - $(blocks own copy) > 380000))
	contains "$(cat "$LOGS/daemon")" "each snapshot for reflink/ has its own copy of 2.0 MiB"
}

# bats test_tags=shares
@test "nobody else may write to it, vcpio saves nothing there, and git does not see it" {
	sample_tree
	git init -q .
	mounted --as-link --mode 666 tree
	fails 1 "Operation not permitted" as_other tee -a "$A" </dev/null
	for output in "$A" mnt/reflink/new; do
		fails 1 "$output: is in a mount's reflink/" vcpio write tree -o "$output"
	done
	snapshot_folders 1
	equal "$(git status --porcelain | xargs)" "?? mnt/ ?? tree/"
	umount mnt
	wait "$DAEMON" && unset 'DAEMONS[-1]'
	snapshot_folders 0
}

# bats test_tags=shares
@test "with --as-link, out/ stays the mounting user's, read-only if asked, and shares without a snapshot" {
	needs_fuse
	make_filesystem xfs "$EXT4/top" 300M
	sample_tree "$EXT4/top"
	mkdir "$EXT4/top/boot" boot
	mounted --as-link --outdir "$EXT4/top/boot" "$EXT4/top"
	contains "$(state .reflink_obstacle)" "name one with --reflink-dir"
	cp "$A" mnt/out/copy
	blocks shared "$EXT4/top/boot/copy" "$EXT4/top"
	stop
	sample_tree
	mounted --as-link --outdir boot tree
	fails 2 "Permission denied" as_other ls mnt/out/
	stop
	mounted -o ro,as-link,outdir=boot tree
	fails 1 "Read-only file system" touch mnt/out/new
}

# bats test_tags=long
@test "vcpio's own commands go to the virtual file, and a plain mount writes nothing until it is asked" {
	needs_fuse
	make_filesystem xfs "$EXT4/frozen" 300M
	sample_tree "$EXT4/frozen/tree"
	mkdir mnt
	fsfreeze --freeze "$EXT4/frozen"
	timeout 20 vcpio mount "$EXT4/frozen/tree" mnt 3>&- &&
		echo "file /inner $R 644 0 0" | timeout 20 vcpio write - -o out && timeout 20 vcpio list "$R" && result=ok
	fsfreeze --unfreeze "$EXT4/frozen"
	equal "${result:-}" ok
	bsdtar -xOf out inner | cmp - "$A"
}

# starved ARGUMENT...: a mount whose strdup() fails for strings that hold the text in ./starve.
starved() {
	needs_fuse
	gcc -shared -fPIC -DFILE_NAME="\"$PWD/starve\"" -x c -o starve.so - <<-'END'
		#include <fcntl.h>
		#include <stdlib.h>
		#include <string.h>
		#include <unistd.h>
		char *strdup(const char *text)
		{
			char word[99] = "", *copy;
			int fd = open(FILE_NAME, O_RDONLY), size = read(fd, word, 98);

			close(fd);
			copy = size > 0 && strstr(text, word) ? NULL : malloc(strlen(text) + 1);
			return copy ? strcpy(copy, text) : NULL;
		}
	END
	mkdir -p mnt
	start env LD_PRELOAD="$PWD/starve.so" vcpio mount -f "$@" mnt
}

# bats test_tags=shares
@test "without memory to note that the sources have moved out of reach, the old snapshot is not given" {
	random_file here/file 50000
	random_file "$EXT4/there/file" 50000
	ln -s here tree
	mkdir snapshots
	starved --reflink-dir snapshots tree
	holds "$R" tree
	ln -sfn "$EXT4/there" tree
	printf 'another filesystem' >starve
	fails 1 "Input/output error" cat "$R"
	equal "$(state .last_read_error)" "out of memory"
	rm starve
	holds "$R" tree
}

@test "without memory status.json fails, and does not say null for an obstacle or a private file" {
	sample_tree
	chmod 600 tree/etc/motd
	starved --reflink-dir "$EXT4" tree
	for key in reflink_obstacle private_file; do
		state .$key | tail -c 9 | tr -d '\n' >word
		mv word starve
		fails 1 "Cannot allocate memory" cat mnt/status.json
		rm starve
	done
}
