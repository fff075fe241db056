#!/usr/bin/env bats
# --share-with.
# bats file_tags=shares

load common

# Makes system/, and base, a compressed image of that with one file more and one changed.
installed() {
	needs_root
	sample_tree system
	cp -a system tree
	random_file tree/data/70001 70001
	random_file tree/own 9000
	pack tree | zstd >base
}

FOUND=$((1 + 4095 + 4096 + 4097 + 7900 + 300000 + 20000 + 6))

# found ARGUMENT...: and checks that it makes no difference to the bytes or the mode.
found() {
	vcpio write -q --flatten "${@:2}" -o flat
	rm -f out
	vcpio write --json --share-with "$1" "${@:2}" -o out >report
	cmp flat out && equal "$(stat -c %a out)" "$(stat -c %a flat)" && jq .found_bytes report
}

has_own() {
	[[ $(blocks own "$1") == "$2" ]]
}

@test "an image is restaged in place, shares the installed files, and says what it takes" {
	for folder in "$XFS" "$BTRFS"; do
		cd "$folder"
		installed
		before=$(blocks own base)
		vcpio stage --json --freeze=never --share-with system base -o base >report
		holds base tree
		equal "$(jq -c '[.found_bytes, .exclusive_bytes_before, .unchanged]' report)" "[$FOUND,$before,false]"
		equal "$(jq '.shared_bytes + .written_bytes == .size' report)" true
		own=$(jq .exclusive_bytes report)
		((own < 140000))
		sync -f .
		eventually has_own base "$own"
		equal "$(vcpio explain --json base | jq .exclusive_bytes)" "$own"
		said=$(vcpio stage --freeze=never --share-with system base -o base 2>&1)
		contains "$(head -n 1 <<<"$said")" "KiB of its own; 332.2 KiB found under $PWD/system"
		contains "$said" ": unchanged"
	done
}

@test "a second run from the compressed image is unchanged, until a file is installed anew" {
	installed
	equal "$(found system base)" $FOUND
	equal "$(vcpio write --json --share-with system base -o out | jq .unchanged)" true
	cp --reflink=never system/data/300000 new && mv new system/data/300000
	equal "$(vcpio write --json --share-with system base -o out | jq .unchanged)" false
	(($(blocks own system/data/300000) <= 4096))
}

@test "blocks that only the replaced file has are written, not cloned" {
	installed
	pack tree | vcpio write --reflink=never --flatten - -o image
	vcpio write --json --share-with system image -o image >report
	equal "$(jq '.not_shared[] | select(.reason == "replaced") | .bytes' report)" 79001
	holds image tree
	eventually has_own image "$(jq .exclusive_bytes report)"
}

@test "raw images, tars and folders find twins too" {
	installed
	pack tree >raw
	tar -cf tar -C tree .
	tar -czf tgz -C tree .
	for source in raw tar tgz tree; do
		equal "$source $(found system $source)" "$source $FOUND"
	done
}

# bats test_tags=long
@test "the bytes are compared, whatever the size and the times say" {
	installed
	for offset in 0 150000 299999; do
		cp -a tree/data/300000 system/data/300000
		python3 -c 'import sys
with open("system/data/300000", "r+b") as file:
    file.seek(int(sys.argv[1])); byte = file.read(1)[0]; file.seek(-1, 1); file.write(bytes([byte ^ 1]))' $offset
		touch -r tree/data/300000 system/data/300000
		equal "$(found system base)" $((FOUND - 300000))
	done
}

@test "any name of a hard link is enough, and symlinks are resolved inside the folder" {
	installed
	for name in alias tool; do
		mv system/bin/$name away
		equal "$(found system base)" $FOUND
		mv away system/bin/$name
	done
	mv system/data system/real
	ln -s /../real system/data
	equal "$(found system base)" $FOUND
	mv system/real outside
	ln -sfn "$PWD/outside" system/data
	equal "$(found system base)" 20006
	ln -sfn ../outside system/data
	equal "$(found system base)" 20006
	ln -sfn data system/data
	equal "$(found system base)" 20006
}

@test "only regular files on the output's filesystem are opened" {
	installed
	rm system/data/4096
	mkfifo system/data/4096
	mount -t tmpfs none system/bin
	cp -a tree/bin/. system/bin
	equal "$(found system base)" $((FOUND - 4096 - 20000))
	traced -e trace=open,openat,openat2 vcpio write --force --share-with system base -o out
	equal "$(grep -c 'data/4096"\|bin/tool"\|bin/alias"' "$LOGS/trace")" 0
	equal "$(vcpio write --json --share-with system base -o "$EXT4/out" | jq .found_bytes)" 0
	fails 1 "missing: No such file" vcpio write --share-with missing base -o out
}

@test "a twin may be in another subvolume" {
	cd "$BTRFS"
	needs_root
	btrfs -q subvolume create system
	installed
	equal "$(found system base)" $FOUND
}

@test "a private twin does not make the image private, and an unreadable one is no match" {
	installed
	chmod 600 system/data/300000
	equal "$(found system base) $(stat -c %a out)" "$FOUND 644"
	mkdir -m 777 theirs
	equal "$(as_user vcpio write --json --share-with system base -o theirs/out | jq .found_bytes)" $((FOUND - 300000))
	cmp theirs/out flat
}

# bats test_tags=long
@test "a file that is open for writing, or keeps changing, is no match" {
	installed
	equal "$(found system base 5>>system/data/300000)" $((FOUND - 300000))
	python3 -c 'import os
while True: os.utime("system/data/300000")' 3>&- &
	toucher=$!
	for _ in {1..10}; do found system base || break; done >counts
	kill $toucher
	equal "$(wc -l <counts)" 10
}

@test "a mount shares with twins, and does without one that changes" {
	installed
	vcpio write --flatten base -o flat
	mounted --share-with system base
	vcpio cp "$A" copy
	(($(blocks own system/data/300000) <= 4096))
	exec 5<"$A"
	rm system/data/7900
	random_file system/data/300000 300000
	cmp - flat <&5
	exec 5<&-
	cmp "$A" flat
}

@test "a twin that someone else changes through a mapping gives no wrong byte" {
	installed
	vcpio write --flatten base -o flat
	mkdir -m 777 theirs
	python3 -c 'import mmap, time
file = open("system/data/300000", "r+b")
mapped = mmap.mmap(file.fileno(), 0)
while True: mapped[0] ^= 1; time.sleep(0.0007)' 3>&- &
	writer=$!
	for _ in {1..25}; do
		as_user vcpio write -q --force --no-sync --share-with system base -o theirs/out &&
			cmp theirs/out flat && echo right
	done >results || true
	kill $writer
	equal "$(grep -cx right results)" 25
}

@test "where nothing can be saved it says why, and --strict keeps the old image" {
	installed
	# vain REASON ARGUMENT...
	vain() {
		vcpio write -q --share-with system base "${@:2}" 2>said >/dev/null
		contains "$(cat said)" "vcpio: warning: --share-with saves no space, since $1"
	}
	vain "compressed data" --compress gzip -o out
	vain "--reflink=never" --reflink=never -o out
	vain "--align 0" --align 0 -o out
	vain "the output is not a file" -o -
	equal "$(vcpio write --flatten base -o - 2>&1 >/dev/null | grep -c "of its own")" 0
	vain "the output's filesystem cannot share blocks" -o "$EXT4/out"
	vain "that folder is on another filesystem" -o "$BTRFS/out"
	vcpio write -q --share-with system base -o out 2>said
	equal "$(cat said)" ""
	cp base "$EXT4/base"
	fails 1 "saves no space" vcpio stage --strict --share-with system "$EXT4/base" -o "$EXT4/base"
	cmp base "$EXT4/base"
	chmod 700 system
	fails 1 "system: cannot look for files to share with there: Permission denied" as_user vcpio list --share-with system base
	fails 2 "only one folder" vcpio list --share-with system --share-with tree base
}

@test "a mount of an image on another filesystem makes its snapshots where the twins are" {
	installed
	mv base "$EXT4/base"
	chmod 700 .
	mounted --share-with system "$EXT4/base"
	equal "$(stat -c %a "$A")" 644
	cp --reflink=always mnt/reflink/initramfs.cpio copy
	holds copy tree
	(($(blocks own system/data/300000) <= 4096))
}

@test "a twin deep in folders takes no more calls than one at the top, also behind a symlink" {
	needs_root
	deep=$(printf 'd/%.0s' {1..500})
	text_file "system/real/${deep}file" twin
	ln -s real system/link
	for top in real link; do
		rm -rf tree && text_file "tree/$top/${deep}file" twin
		pack tree | zstd >base
		equal "$(found system base)" 5
		traced -e trace=%stat,%lstat,%fstat vcpio write -q --force --share-with system base -o out
		(($(wc -l <"$LOGS/trace") < 250))
	done
}
