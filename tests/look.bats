#!/usr/bin/env bats
# cat, extract and diff. tests/stacks.bats holds extract to the model of the kernel.

bats_require_minimum_version 1.5.0
load common

@test "cat prints a file as the kernel would leave it" {
	sample_tree
	text_file overlay/etc/motd later
	ln -s /etc overlay/link
	pack tree | gzip >base
	vcpio write base overlay -o layered
	equal "$(vcpio cat base etc/motd) $(vcpio cat layered /link/motd) $(vcpio cat base overlay ./etc/motd)" "hello later later"
	for name in init bin/alias data/0 data/300000; do
		vcpio cat base $name >printed
		cmp printed tree/$name
	done
	fails 1 "missing: is not in the archive" vcpio cat base missing
	ln -s /run/gone overlay/dangling
	fails 1 "dangling: is not in the archive, where dangling is a symlink to /run/gone" vcpio cat overlay dangling
	fails 1 "the name of the file is empty" vcpio cat base ''
	fails 1 "etc: is a folder" vcpio cat base etc
	fails 1 "standard output: cannot write" sh -c 'vcpio cat base init >/dev/full'
	fails 2 "expected SOURCE... NAME" vcpio cat base
}

# bats test_tags=race
@test "extract gives the tree, again over itself, and leaves the folder's own mode" {
	needs_root
	sample_tree
	random_file tree/large 3M
	mknod tree/device c 1 3
	mkfifo -m 640 tree/fifo
	chown -h 12:34 tree/init tree/bin/tool tree/etc
	chmod 6755 tree/bin/tool
	chmod 555 tree/data
	chmod 700 tree
	pack tree >raw
	zstd <raw >packed
	owners() { (cd "$1" && find . -mindepth 1 -printf '%P %U:%G %Ts\n' | sort); }
	mkdir -m 751 into
	for source in packed raw packed tree; do
		vcpio extract $source -C into
		diff <(describe into) <(describe tree)
		diff <(owners into) <(owners tree)
		equal "$(stat -c %a into) $(stat -c %t,%T into/device)" "751 1,3"
	done
	chmod 600 packed
	vcpio extract packed -C private
	equal "$(stat -c %a private)" 700
	fails 2 "expected -C DIR" vcpio extract raw
}

# bats test_tags=shares
@test "extract clones from an aligned image" {
	needs_root
	sample_tree
	vcpio write --reflink=never tree -o image
	vcpio extract image -C into
	blocks shared image into
}

@test "--only takes what matches, all below it, and the folders above" {
	sample_tree
	pack tree | gzip >image
	vcpio extract image -C into --only alias --only /etc --only 'data/409[56]'
	equal "$(cd into && find . -mindepth 1 -printf '%P\n' | sort | xargs)" "bin bin/alias data data/4095 data/4096 etc etc/motd"
	cmp into/bin/alias tree/bin/tool
	fails 1 "--only nothing matches nothing" vcpio extract image -C other --only etc --only nothing
	[[ ! -e other ]]
}

@test "extract writes nothing outside the folder, whatever the archive or the folder holds" {
	text_file outside/file untouched
	before=$(describe outside && stat -c '%a %Y' outside)
	calls newc 100644:../outside/file:x 100644:../up:x "100644:$PWD/outside/file:x" \
		"120777:link:$PWD/outside" 100644:link/file:x 120777:rel:../outside 100644:rel/file:x \
		40700:folder 100644:folder/file:x 100644:soft:x 100644:hard:x 100644:empty:x 0:TRAILER!!! >image
	mkdir -p into/empty
	ln -s ../outside into/folder
	ln -s ../outside/file into/soft
	ln outside/file into/hard
	vcpio extract image -C into
	equal "$(describe outside && stat -c '%a %Y' outside)" "$before"
	equal "$(cat into/{up,folder/file,soft,hard,empty}) $(echo *)" "xxxxx image into outside"
	rm into/soft && text_file into/soft/mine kept
	fails 1 "into/soft: Directory not empty" vcpio extract image -C into
	equal "$(cat into/soft/mine)" kept
	nothing_left_in into
}

@test "extracting a folder into itself is refused" {
	sample_tree
	rm tree/bin/alias
	before=$(describe tree)
	fails 1 "is both a file in a source folder and a file that would be extracted" vcpio extract tree -C tree
	equal "$(describe tree)" "$before"
}

@test "without privilege, extract skips devices and owners, and counts them" {
	needs_root
	sample_tree
	mknod tree/device c 1 3
	ln tree/device tree/same
	chmod 4755 tree/bin/tool
	chgrp 5 tree/data/1
	chmod 555 tree/etc
	pack tree | gzip >image
	mkdir -m 777 theirs
	for _ in 1 2; do
		equal "$(as_user vcpio extract image -C theirs/into 2>&1)" \
			"$(printf 'vcpio: warning: for want of privilege, %s\n' '2 devices were skipped' '2 entries have lost an owner or a set-id bit')"
	done
	equal "$(cd theirs/into && echo * && stat -c '%a %u' bin/tool etc | xargs)" $'bin data etc init\n755 65534 555 65534'
}

@test "a user who extracts root's files is not warned, since packing them gives the image back" {
	needs_root
	sample_tree
	pack tree >image
	mkdir -m 777 theirs
	equal "$(as_user vcpio extract image -C theirs/into 2>&1)" ""
	as_user vcpio write -q theirs/into -o theirs/again
	equal "$(bsdtar --numeric-owner -tvf theirs/again | awk '{ print $3 ":" $4 }' | sort -u)" 0:0
	holds theirs/again tree
}

@test "diff gives old and new values, and exits as diff(1) does" {
	needs_root
	sample_tree old
	mknod old/device c 1 3
	cp -a old new
	pack old | xz >image
	equal "$(vcpio diff image new) $? $(vcpio diff --json image new)" " 0 []"
	touch -d @5 new/etc/motd
	vcpio diff image new
	fails 1 "" vcpio diff --times image new
	contains "$(exits 1 vcpio diff --times image new)" "changed etc/motd: mtime $(stat -c %Y old/etc/motd) -> 5"
	rm new/{bin/alias,data/0,data/1,device}
	mkdir new/data/1
	mknod new/device c 1 5
	text_file $'new/a\nb' text
	ln -sfn elsewhere new/init
	chown 1:2 new/etc
	chmod 600 new/etc/motd
	echo more >>new/etc/motd
	random_file new/data/4096 4096
	fails 1 "" vcpio diff image new
	diff <(exits 1 vcpio diff image new | sed -E 's/[0-9a-f]{16}/DIGEST/g') - <<-'END'
		added   a\nb: file
		removed bin/alias: file
		changed bin/tool: nlink 2 -> 1
		removed data/0: file
		changed data/1: type file -> dir
		changed data/4096: content DIGEST -> DIGEST
		changed device: device 1,3 -> 1,5
		changed etc: owner 0:0 -> 1:2
		changed etc/motd: size 6 -> 11, content DIGEST -> DIGEST, mode 0644 -> 0600
		changed init: target bin/tool -> elsewhere
	END
	equal "$(exits 1 vcpio diff --json image new | jq -c '.[0].old, (.[8] | [.name, .differs, .old.mode, .new.size])')" \
		$'null\n["etc/motd",["size","content","mode"],"0644",11]'
	fails 2 "missing: No such file" vcpio diff image missing
	head -c 100 image >short
	fails 2 "cut short" vcpio diff short image
}

@test "diff compares the roots of images, but a folder matches any" {
	text_file tree/file text
	vcpio write tree -o implied
	echo "dir / 700 0 0" | vcpio write tree - -o private
	equal "$(exits 1 vcpio diff implied private)" "changed .: mode 0755 -> 0700"
	vcpio diff tree private
}

@test "extract and diff warn of a pattern that matches in no source" {
	text_file old/one text
	text_file new/two text
	vcpio extract --exclude one --exclude two old -C out 2>said
	equal "$(cat said)" "vcpio: warning: --exclude two matches nothing"
	vcpio diff --exclude one --exclude two --exclude three old new 2>said
	equal "$(cat said)" "vcpio: warning: --exclude three matches nothing"
}

@test "extract leaves alone the folders that --only merely passes, and its own source" {
	text_file tree/usr/file text
	text_file tree/usr/image text
	mkdir -p out && mkdir -m 700 out/usr
	pack tree >out/usr/image
	vcpio extract out/usr/image -C out --only usr/file
	equal "$(stat -c %a out/usr) $(cat out/usr/file)" "700 text"
	fails 1 "out/usr/image: is both an initramfs among the sources and a file that would be extracted" vcpio extract out/usr/image -C out
	pack tree | cmp - out/usr/image
}

@test "an extracted file inherits the ACL of its own folder, whatever its size" {
	random_file tree/usr/large 20000
	text_file tree/usr/small text
	pack tree | zstd >image
	mkdir -p out/usr
	setfacl -d -m u:4321:rwx out
	vcpio extract image -C out
	getfacl -c out/usr/large >large
	getfacl -c out/usr/small | diff - large
}

@test "diff tells which names are one file, and reads that once" {
	for name in old/{a,c} new/{a,b}; do text_file "$name" same; done
	ln old/a old/b && ln old/c old/d
	ln new/a new/c && ln new/b new/d
	IS_JUDGED=1 run -1 vcpio diff old new
	equal "$(xargs <<<"$output")" "changed b: first_name a -> b changed c: first_name c -> a changed d: first_name c -> b"
	IS_JUDGED=1 run -1 vcpio diff --json old new
	equal "$(jq -c '.[0] | [.differs, .old.first_name, .new.first_name]' <<<"$output")" '[["first_name"],"a","b"]'
	random_file many/0 100000
	for number in {1..50}; do ln many/0 "many/$number"; done
	cp -a many same && cp -a many other && echo more >>other/0
	for side in same:0 other:1; do
		IS_JUDGED=1 run -"${side#*:}" traced -e trace=pread64 vcpio diff many "${side%:*}"
		(($(grep -c ' = 1000..$' "$LOGS/trace") == 2))
	done
}
