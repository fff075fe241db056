#!/usr/bin/env bats
# --flatten, and the spool. tests/stacks.bats holds it to the model of the kernel.

load common

# Prints the folder of the first file without a name that the command writes to.
spool_folder() {
	traced -y -e trace=pwrite64 "$@" 2>/dev/null
	sed -n 's|^[0-9 ]*pwrite64([0-9]*<\(.*\)/#[0-9]*>.*|\1|p' "$LOGS/trace" | sed -n 1p
}

# bats test_tags=long
@test "images of every compression become one archive that every reader lists" {
	sample_tree
	text_file overlay/etc/extra text
	cp -a tree both
	cp -a overlay/. both
	for compressor in cat gzip zstd xz lzma "lz4 -l" bzip2 lzop; do
		pack tree | $compressor >base
		vcpio write --flatten base overlay -o flat
		holds flat both
		equal "$(cpio -t --quiet <flat | grep -vxF .)" "$(names_in flat)"
		equal "$(vcpio list --json flat | jq -c 'map([.segment, .compression]) | unique')" '[[0,"none"]]'
	done
}

@test "--exclude, --owner, --mtime, --crc and --compress reach into an image" {
	sample_tree
	vcpio write --owner 7:8 --compress zstd tree -o base
	vcpio write --flatten --exclude data --owner 1:2 --mtime 5 --crc --compress gzip base -o flat
	gzip -dc flat >raw
	equal "$(names_in raw | xargs)" "bin bin/alias bin/tool etc etc/motd init"
	equal "$(TZ=UTC bsdtar -tvf raw | awk '$NF != "." { print $3, $4, $8 }' | sort -u)" "1 2 1970"
	equal "$(cpio -i --only-verify-crc --quiet <raw 2>&1)" ""
	vcpio write --flatten base -o kept
	equal "$(field etc/motd '"\(.uid):\(.gid)"' kept)" 7:8
}

@test "hard links survive, whichever of their names is excluded" {
	text_file tree/a shared
	ln tree/a tree/b
	ln tree/a tree/c
	pack tree | gzip >last
	(cd tree && find . | sort | bsdtar -cn --format newc -f - -T -) >other
	for base in last other; do
		for gone in a b c; do
			rm -rf unpacked && mkdir unpacked
			vcpio write --flatten --exclude $gone $base -o flat
			bsdtar -xf flat -C unpacked
			equal "$(cat unpacked/* | xargs) $(stat -c %h unpacked/* | xargs)" "shared shared 2 2"
		done
	done
	vcpio write --flatten --no-hardlinks last -o flat
	equal "$(vcpio list --json flat | jq -c 'map(select(.type == "file") | .size)')" "[7,7,7]"
}

@test "fillers, guards and the tail of an earlier run are dropped" {
	sample_tree
	text_file overlay/bin/tool replaced
	vcpio write tree -o base
	vcpio stage --freeze=never --align 64K base overlay -o staged
	equal "$(vcpio list --json staged | jq 'map(select(.type == "fifo")) | length')" 1
	vcpio write --flatten staged -o flat
	vcpio write tree overlay -o direct
	cmp flat direct
}

@test "microcode stays in front and uncompressed, with its marker, and a bootconfig at the end" {
	text_file "early/$UCODE" code
	text_file early/early_cpio 1
	sample_tree
	{ pack early && pack tree | zstd; } | flawed bootconfig 8 >base
	vcpio write --flatten --compress zstd base -o flat
	equal "$(names_in flat | xargs)" "early_cpio kernel kernel/x86 kernel/x86/microcode $UCODE"
	cmp <(tail -c 28 base) <(tail -c 28 flat)
	text_file "newer/$UCODE" newer
	pack newer | gzip >packed
	fails 1 "or use --flatten" vcpio write base packed -o out
	vcpio write --flatten base packed -o flat
	equal "$(early_version flat "$UCODE")" newer
}

@test "a file can take the place of an image's folder" {
	sample_tree
	vcpio write --compress gzip tree -o base
	text_file overlay/data text
	fails 1 "or use --flatten" vcpio write base overlay -o out
	vcpio write --flatten base overlay -o flat
	equal "$(names_in flat | grep data)" data
}

# bats test_tags=shares
@test "raw members are cloned from where they lie, and the spool goes where it can be cloned from" {
	needs_root
	sample_tree
	vcpio write tree -o raw
	vcpio write --flatten --exclude etc raw -o flat
	blocks shared flat tree
	pack tree | zstd >"$EXT4/base"
	mkdir "$EXT4/tmp"
	export TMPDIR=$EXT4/tmp
	equal "$(spool_folder vcpio write --flatten --reflink=always "$EXT4/base" -o "$BTRFS/out")" "$BTRFS"
	equal "$(spool_folder vcpio write --flatten "$EXT4/base" -o "$EXT4/out")" "$TMPDIR"
	equal "$(spool_folder vcpio write --flatten --compress gzip "$EXT4/base" -o out)" "$TMPDIR"
	TMPDIR=missing fails 1 "missing: cannot hold a temporary file: No such file or directory; set TMPDIR" vcpio list --flatten "$EXT4/base"
	equal "$(ls -A "$TMPDIR")" ""
	equal "$(vcpio write --json --flatten "$EXT4/base" -o "$BTRFS/out" | jq .unchanged)" true
}

@test "long runs of zeros leave no hole in the output" {
	needs_root
	mkdir tree
	truncate -s 3M tree/zeros
	pack tree | zstd >base
	vcpio write --flatten base -o "$BTRFS/flat"
	equal "$(blocks holes "$BTRFS/flat")" 0
	holds "$BTRFS/flat" tree
}

# bats test_tags=shares
@test "every way out of a flattened mount works, and an edit does not unpack the base again" {
	sample_tree
	pack tree | zstd >base
	mkdir overlay boot
	mounted --flatten --outdir boot base overlay
	vcpio write --flatten base overlay -o written
	cp --reflink=always mnt/reflink/initramfs.cpio boot/reflink
	cp "$A" mnt/out/out
	vcpio cp --reflink=always "$A" boot/cp
	vcpio exec cp --reflink=always "$A" boot/exec
	for copy in boot/*; do
		cmp written "$copy"
		(($(blocks own "$copy") < 60000))
	done
	chmod 777 .
	as_user vcpio cp "$A" others
	cmp written others
	spool=$(find "/proc/$DAEMON/fd" -lname '*#*' -printf '%l\n')
	text_file overlay/new text
	equal "$(bsdtar -xOf "$A" new) $(find "/proc/$DAEMON/fd" -lname '*#*' -printf '%l\n')" "text $spool"
	text_file tree/etc/motd changed
	pack tree | zstd >base
	equal "$(bsdtar -xOf "$A" etc/motd)" changed
}

# bats test_tags=race,long
@test "damaged or cut input, and a full disk, leave no output and no spool" {
	needs_root
	random_file tree/big 3M
	mkdir dest
	export TMPDIR=$PWD/dest
	for compressor in cat gzip zstd "xz -0" "lz4 -l" bzip2 lzop; do
		pack tree | $compressor >whole
		head -c 2500000 whole >short
		fails 1 "cut short" vcpio write --flatten short -o dest/out
		fails 1 "cut short" vcpio extract short -C dest/out
		[[ $compressor != cat && $compressor != lz4* ]] || continue
		printf damaged | dd of=whole bs=1 seek=2000000 conv=notrunc status=none
		fails 1 "${compressor:0:2}" vcpio write --flatten whole -o dest/out
	done
	vcpio write --crc tree -o summed
	printf damaged | dd of=summed bs=1 seek=2000000 conv=notrunc status=none
	fails 1 "summed: big has a wrong checksum" vcpio write --flatten summed -o dest/out
	equal "$(ls -A dest)" ""
	mount -t tmpfs -o size=1M none dest
	pack tree | gzip >whole
	fails 1 "the temporary file in $TMPDIR: cannot write: No space left" vcpio write --flatten whole -o "$EXT4/out"
	equal "$(ls -A "$EXT4")" ""
}

@test "an image is not flattened onto itself if it would lose entries" {
	calls newc 100755:init:text 100600:etc/key:secret 0:TRAILER!!! | gzip >image
	cp image before
	fails 1 "image: is both an initramfs that would lose what is dropped from it and the output" vcpio write --flatten image -o image
	cmp image before
	vcpio write --flatten --exclude etc/key image -o image
	equal "$(names_in image)" init
}

@test "raw data that ends between two entries is refused, and compressed data is warned of" {
	calls newc 100755:init:text >short
	fails 1 "short: has no trailer, so it seems cut short" vcpio write --flatten short -o out
	fails 1 "short: has no trailer" vcpio extract short -C out
	[[ ! -e out ]]
	gzip <short | vcpio write -q --flatten - -o out 2>said
	contains "$(cat said)" "warning: (standard input): has no trailer"
	equal "$(names_in out)" init
}

# bats test_tags=long
@test "a pattern excludes the same from any source, alone or among many" {
	for name in a/b/c/file a/bb/file b top/b/lib.so.1 top/x[1] long-folder-name/long-file-name; do text_file "tree/$name" x; done
	(cd tree && find . -type f) >files
	pack tree >image
	tar -cf tar -C tree --no-wildcards -T files
	sed 's,.*,file & tree/& 644 0 0,' files >list
	others=(--exclude=other{1..9} --exclude=a/other{1..9}'*' --exclude='*/other'{1..9})
	# kept ARGUMENT...
	kept() { vcpio list --flatten --json "$@" 2>/dev/null | jq -r '.[] | select(.type == "file") | .name' | sort | xargs; }
	for pattern in '*/b/*' b b/ /b ./a/b '*/b' '*/b/' 'a/?' file/ '*.so.[0-9]' '[ab]b' 'x\[1]' '*-folder-na*' '*/*file-name' '[!a]*'; do
		expected=$(kept --exclude "$pattern" tree)
		[[ $pattern == file/ || $expected != "$(kept tree)" ]]
		for source in tree image tar list; do
			equal "$pattern $(kept --exclude "$pattern" $source)" "$pattern $expected"
			equal "$pattern $(kept "${others[@]}" --exclude "$pattern" $source)" "$pattern $expected"
		done
	done
	equal "$(vcpio list --exclude a --exclude a/b --exclude a/bb list 2>&1 >/dev/null)" ""
}

@test "each of many --only patterns takes its own names, and one that is idle is named" {
	mkdir -p tree/folder
	touch tree/folder/file{10..49}.ko
	only=(--only=folder/file1{0..9}.ko --only='*2'{0..9}.ko --only='f*/*e3'{0..9}'.k[a-z]')
	vcpio extract tree -C out "${only[@]}"
	equal "$(cd out/folder && echo *)" "$(echo file{10..39}.ko)"
	fails 1 "--only *50.ko matches nothing" vcpio extract tree -C other "${only[@]}" --only '*50.ko'
}

@test "extract stops if it cannot tell whether a name in its folder is a source" {
	text_file out/data original
	text_file other replacement
	printf 'file /data other 644 0 0\nfile /copy out/data 644 0 0\n' >list
	fails 1 "Input/output error" traced -P data -P copy -e inject=openat2:error=EIO vcpio extract list -C out
	equal "$(cat out/data)" original
}
