#!/usr/bin/env bats
# --compress: chunks that are compressed each by itself, in write and in a mount.

load common

COMPRESSIONS=(zstd gzip xz:0 lz4)

# large_tree [FOLDER]: 12 MB that shrink to about half, with a large file and hard links far apart.
large_tree() {
	python3 - "${1:-tree}" <<-'END'
		import os, random, sys
		draw = random.Random(1)
		for number in range(400):
		    os.makedirs(f"{sys.argv[1]}/d{number // 40}", exist_ok=True)
		    size = 700000 if number == 200 else draw.randrange(26000)
		    with open(f"{sys.argv[1]}/d{number // 40}/{number}", "w") as file:
		        file.write(draw.randbytes(size).hex())
	END
	ln "${1:-tree}/d0/1" "${1:-tree}/d9/link"
}

is_current() {
	vcpio write -q "$@" -o - | cmp - "$A"
}

bytes_read() {
	awk '/^rchar/ { print $2 }' "/proc/$DAEMON/io"
}

# bats test_tags=long
@test "each compression is made with no program, is the same on one core, and other readers read it" {
	large_tree
	PATH=$PATH:$CACHE/3cpio/bin # tools/acceptance installs it, since that takes a recent Rust
	names=$(find tree -mindepth 1 -printf '%P\n' | sort)
	for compression in "${COMPRESSIONS[@]}"; do
		env PATH="$(dirname "$(type -P vcpio)")" vcpio write -q --compress "$compression" tree -o image
		taskset -c 0 vcpio write -q --compress "$compression" tree -o - | cmp - image
		holds image tree
		[[ $compression != lz4 ]] || continue # the NULs that end it for the kernel stop the lz4 program
		if [[ $compression == xz* ]]; then
			xzcat --single-stream image | holds - tree
			(($(xz --robot --list image | awk '$1 == "file" { print $3 }') > 4))
		else
			(($(vcpio list --json image | jq 'map(.segment) | unique | length') > 4))
		fi
		equal "$("${compression%:*}" -dc image | cpio -t --quiet | sort | sed 1d)" "$names"
		equal "$(lsinitramfs image | sort | sed 1d)" "$names"
		! command -v 3cpio || equal "$(3cpio --list image | sort | sed 1d)" "$names"
	done
}

# bats test_tags=long
@test "a file that is larger than a step gives the same bytes on any number of cores" {
	mkdir tree
	seq 7000000 >tree/large
	for compression in zstd:1 gzip:1 xz:0 lz4; do
		vcpio write -q --compress $compression tree -o image
		taskset -c 0 vcpio write -q --compress $compression tree -o - | cmp - image
		holds image tree
		mounted --compress $compression tree
		cmp image "$A"
		stop
	done
}

# bats test_tags=race,long
@test "an edit, a new file and a removal each compress only a small part again" {
	large_tree
	mounted --compress zstd tree
	for change in 'echo more >>tree/d3/125' 'echo new >tree/d0/0new' 'rm tree/d7/290' 'mkdir tree/a' 'echo more >>tree/d5/201'; do
		before=$(bytes_read)
		eval "$change"
		: <"$A"
		(($(bytes_read) - before < 5000000)) || equal "$change read $(($(bytes_read) - before))" less
		is_current --compress zstd tree
	done
}

# bats test_tags=long
@test "after random edits a mount has the bytes of a fresh write" {
	large_tree tree/ballast
	for compression in zstd:1 lz4; do
		mounted --compress $compression tree
		edits --seed $compression --batches 30 --roots tree --archive "$A" -- --compress $compression tree
		stop
	done
}

# bats test_tags=long
@test "an open archive keeps its bytes, and its chunks go once it is closed" {
	large_tree
	random_file "tree/$UCODE" 30000
	sample_tree base
	pack base | gzip >base.img
	mounted --compress zstd base.img tree
	vcpio write -q --compress zstd base.img tree -o old
	size=$(stat -c %s old)
	holds_under $((size * 11 / 10)) || equal "$(bytes_held)" "$size"
	exec 5<"$A"
	find tree -type f -exec truncate -s -1 {} +
	dd if=<(pack tree/d1 | gzip) of=base.img status=none
	is_current --compress zstd base.img tree
	fails 1 "" holds_under $((size * 3 / 2))
	cmp old - <&5
	exec 5<&-
	eventually holds_under $((size * 11 / 10))
}

# bats test_tags=long
@test "early files stay raw and in front, and a compressed base is passed on as it is" {
	large_tree
	text_file "tree/$UCODE" microcode
	sample_tree base
	pack base | xz --check=crc32 >base.img
	mounted --compress zstd base.img tree
	is_current --compress zstd base.img tree
	equal "$(cpio -i --quiet --to-stdout "$UCODE" <"$A")" microcode
	python3 -c 'import sys; assert open("base.img", "rb").read() in open(sys.argv[1], "rb").read()' "$A"
}

@test "a raw base is cut too, and an edit over it leaves its chunks alone" {
	large_tree base
	pack base >base.cpio
	text_file tree/motd one
	mounted --compress gzip:1 base.cpio tree
	before=$(bytes_read)
	text_file tree/motd longer
	: <"$A"
	(($(bytes_read) - before < 4000000))
	is_current --compress gzip:1 base.cpio tree
}

@test "every way out of a compressed mount gives its bytes, and a private source keeps it private" {
	large_tree
	chmod 600 tree/d0/2
	mkdir out
	mounted --compress zstd --outdir out tree
	vcpio write -q --compress zstd tree -o expected
	cp "$A" mnt/out/range
	cp mnt/reflink/initramfs.cpio out/link
	vcpio cp -q "$A" out/own 2>messages
	vcpio exec cp "$A" out/exec
	equal "$(cat messages)" ""
	for copy in out/*; do cmp expected "$copy"; done
	equal "$(stat -c %a "$A" out/own | xargs)" "600 600"
	fails 1 "tree/d0/3" vcpio cp -q "$A" tree/d0/3
	fails 2 "--as-link and --reflink-dir cannot go with --compress" vcpio mount --compress zstd --as-link tree out
	fails 2 "--sparse=auto cannot go with --compress" vcpio mount --compress zstd --sparse=auto tree out
}

@test "a full disk fails the open of a compressed archive, and the mount recovers" {
	large_tree
	mkdir small
	mount -t tmpfs -o size=10M none small
	mounted --compress zstd --pin-dir small tree
	cp "$A" old
	exec 5<"$A"
	fails 1 "No space" dd if=/dev/zero of=small/ballast bs=64K
	echo more >>tree/d5/200
	fails 1 "Input/output error" cat "$A"
	contains "$(state .error)" "small: cannot write: No space left on device"
	cmp old - <&5
	rm small/ballast
	is_current --compress zstd tree
}

# bats test_tags=race,long
@test "a source that is rewritten while it is compressed gives a whole archive or an error" {
	large_tree
	mounted --compress zstd:1 tree
	while [[ ! -e stop ]]; do for letter in a b; do
		head -c 300000 /dev/zero | tr '\0' $letter >next && mv next tree/d8/320 && touch tree/d2/*
	done; done 3>&- &
	for _ in {1..20}; do
		cat "$A" >copy 2>/dev/null || continue
		bsdtar -xOf copy d8/320 >file
		[[ $(tr -s ab <file) == [ab] || $(stat -c %s file) != 300000 ]]
	done
	touch stop
	wait $!
	is_current --compress zstd:1 tree
}

# bats test_tags=guest
@test "a mount in each compression boots, over a raw base and a compressed one" {
	large_tree
	large_tree base/raw
	text_file packed/packed yes
	mkdir base/bin
	cp "$(unpacked_program busybox-static busybox)" base/bin/
	for name in sh find md5sum sort stat poweroff cat; do ln -s busybox base/bin/$name; done
	pack base >base.cpio
	pack packed | gzip >packed.img
	guest_script tree/init <<<'cat packed; stat -c %h d9/link; find raw d? -type f -exec md5sum {} + | sort | md5sum'
	sum=$({ cd base && find raw -type f -exec md5sum {} + && cd ../tree && find d? -type f -exec md5sum {} +; } | sort | md5sum)
	for compression in "${COMPRESSIONS[@]}"; do
		mounted --compress "$compression" base.cpio packed.img tree
		contains "$(boot "$A")" "yes"$'\n2\n'"$sum"
		stop
	done
}

@test "an archive that fits the disk only once is made again when nobody has the old one open" {
	random_file tree/large 3000000
	mkdir small
	mount -t tmpfs -o size=5M none small
	mounted --compress zstd --pin-dir small tree
	: <"$A"
	random_file tree/large 3000000
	is_current --compress zstd tree
	mkdir tree/inside other
	fails 1 "is inside a source" vcpio mount --compress zstd --pin-dir tree/inside tree other
}

# bats test_tags=long
@test "a tar or an image that is made anew keeps the chunks that have not changed" {
	large_tree
	make_tar() { tar --sort=name -C tree -cf new .; }
	make_cpio() { pack tree >new; }
	for kind in tar cpio; do
		make_$kind && mv new base
		mounted --compress zstd base
		exec 5<"$A"
		before=$(bytes_held)
		printf x | dd of=tree/d3/125 conv=notrunc status=none
		make_$kind && mv new base
		is_current --compress zstd base
		holds_under $((before * 3 / 2))
		exec 5<&-
		stop
	done
}
