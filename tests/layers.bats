#!/usr/bin/env bats
# Lists, layers, base images and compression. boot.bats has the kernel's own word on them.

load common

add_bootconfig() {
	python3 -c '
import struct, sys
text = sys.argv[2].encode() + b"\0"
with open(sys.argv[1], "ab") as image:
    text += bytes(-(image.tell() + len(text)) % 4)
    image.write(text + struct.pack("<II", len(text), sum(text)) + b"#BOOTCONFIG\n")' "$@"
}

@test "a list makes every type, adds parents and grafts trees, in any order" {
	sample_tree
	cat >list <<-'END'
		file /usr/bin/tool ${TREE}/bin/tool 4755 1 2 /sbin/alias  # two names
		slink /lib usr/lib 777 0 0
		file "/lib/a b\tc" tree/etc/motd 600 0 0
		nod /dev/console 600 0 0 c 5 1
		pipe /run/fifo 644 0 0
		sock /run/socket 666 0 0
		tree /opt tree/etc 7 8
		dir /opt 700 0 0
		dir /opt 700 0 0
	END
	export TREE=tree
	vcpio write list -o out
	equal "$(bsdtar -tvf out --numeric-owner | awk '!seen[$9 $10]++ { print $1, $2, $3, $4, $9 }')" "\
drwxr-xr-x 2 0 0 .
drwxr-xr-x 2 0 0 dev
crw------- 1 0 0 dev/console
lrwxrwxrwx 1 0 0 lib
drwx------ 2 0 0 opt
-rw-r--r-- 1 7 8 opt/motd
drwxr-xr-x 2 0 0 run
prw-r--r-- 1 0 0 run/fifo
srw-rw-rw- 1 0 0 run/socket
drwxr-xr-x 2 0 0 sbin
-rwsr-xr-x 2 1 2 sbin/alias
drwxr-xr-x 2 0 0 usr
drwxr-xr-x 2 0 0 usr/bin
-rwsr-xr-x 2 1 2 usr/bin/tool
drwxr-xr-x 2 0 0 usr/lib
-rw------- 1 0 0 usr/lib/a"
	tac list | vcpio write - -o - | cmp - out
	vcpio write <(sort list) -o - | cmp - out
}

@test "a list as people save it gives the same archive as a clean one" {
	echo data >data
	printf 'dir /a 0755 0 0\nfile /a/b data 0644 0 0\nnod /c 0600 0 0 c 5 1\n' >clean
	vcpio write clean -o expected
	for edit in 's/$/\r/' '1s/^/\xef\xbb\xbf/' 's/ /\t/g' 's/^/  /' 's/$/  \n/' 's/^[a-z]*/\U&/' 's/ c / C /' 's/$/ # note/'; do
		sed "$edit" clean >list
		vcpio write -q list -o - | cmp - expected
	done
	head -c -1 clean | vcpio write -q - -o - | cmp - expected
	tr '\n' '\r' <clean | vcpio write -q - -o - | cmp - expected
	for encoding in UTF-16 UTF-16LE UTF-16BE; do
		iconv -t $encoding clean >list
		fails 1 "list: is UTF-16; save it as UTF-8" vcpio list list
	done
}

@test "a list's mistakes are named with file and line" {
	mistake() { printf '%b' "$2" >list && fails 1 "$1" vcpio list list; }
	echo data >data
	mistake "list:2: $PWD/missing: No such file" '\nfile /a missing 644 0 0'
	mistake "list:1: .: is not a regular file" 'file /a . 644 0 0'
	mistake "list:1: data: is not a directory" 'tree /a data'
	mistake "list:2: /a is already on line 1" 'dir /a 755 0 0\ndir /a/ 700 0 0'
	mistake "list:1: a/b lies below what is not a folder (a, from list:2)" 'pipe /a/b 644 0 0\nfile /a data 644 0 0'
}

@test "later directories override earlier ones, through symlinks, and spare other hard links" {
	sample_tree low
	mkdir -p low/usr/lib
	ln -s usr/lib low/lib
	text_file high/lib/x new
	text_file high/bin/tool replaced
	text_file high/etc not-a-folder
	cp -a low expected
	rm -r expected/bin/tool expected/etc
	cp -a high/lib/x expected/usr/lib
	cp -a high/bin high/etc expected
	vcpio write low high -o out
	holds out expected
}

@test "an overlay on a base image keeps its symlinks and its other hard links" {
	sample_tree low
	mkdir -p low/usr/lib
	ln -s usr/lib low/lib
	text_file high/lib/x new
	text_file high/bin/tool replaced
	for compressor in cat gzip zstd "xz --check=crc32" "lz4 -l" "xz -F lzma"; do
		pack low | $compressor >base
		vcpio write base high -o out
		cmp -n "$(stat -c %s base)" base out
		vcpio verify out low high
		equal "$(vcpio list out | tail -n 6 | xargs)" "bin bin/tool bin/tool usr usr/lib usr/lib/x"
	done
}

@test "an image on top is mended where it can be, and otherwise both sources are named" {
	sample_tree low
	mkdir -p low/usr/lib
	ln -s usr/lib low/lib
	text_file high/lib/x new
	text_file high/bin/tool replaced
	pack high >raw
	vcpio write low raw -o out
	vcpio verify out low high
	gzip <raw >packed
	fails 1 "packed: lib is a folder that destroys a symlink to a folder (lib, from low)" vcpio list low packed
	pack low >base
	text_file file/etc text
	fails 1 "file: etc cannot replace a folder that is not empty (etc, from base)" vcpio list base file
}

# bats test_tags=shares
@test "a base image is cloned like any file, wherever it stands" {
	needs_root
	sample_tree
	text_file first/a small
	vcpio write tree -o base
	vcpio write base -o alone
	cmp base alone
	vcpio write first base -o out
	(($(blocks own out) <= 8192))
}

@test "early files from any layer come first, once, in the last layer's version" {
	text_file early/"$UCODE" old
	text_file early/kernel/firmware/acpi/table.aml table
	text_file newer/"$UCODE" new
	sample_tree
	{ pack early && pack tree | zstd; } >base
	pack newer >image
	for options in "base newer" "base image" "--compress zstd base newer" "--compress xz tree early newer"; do
		# shellcheck disable=SC2086
		vcpio write $options -o out
		equal "$(early_version out "$UCODE") $(early_version out kernel/firmware/acpi/table.aml)" "new table"
		vcpio verify out tree early newer 2>warnings
		equal "$(cat warnings)" ""
	done
	gzip image
	fails 1 "image.gz: $UCODE is compressed, so the kernel would still load the earlier one" vcpio list base image.gz
}

@test "a bootconfig stays at the very end" {
	sample_tree
	text_file high/file new
	vcpio write --compress lz4 tree -o base
	add_bootconfig base 'kernel.quiet = 1'
	for options in write "write --compress gzip" "stage --freeze=never"; do
		# shellcheck disable=SC2086
		vcpio $options base high -o out
		cmp <(tail -c 37 base) <(tail -c 37 out)
		equal "$(grep -ac BOOTCONFIG out)" 1
		vcpio verify out tree high
	done
}

@test "an image without a trailer cannot hard-link into the next layer" {
	calls newc 100644:a::1:2 100644:b:base:1:2 | gzip >base
	text_file high/c high
	ln high/c high/d
	vcpio write base high -o out
	equal "$(tail -c +$(($(stat -c %s base) + 1)) out | grep -ao 'TRAILER!!!' | wc -l)" 2
}

# bats test_tags=long
@test "each compressor's own program unpacks the output, which is reproducible" {
	sample_tree
	for name in zstd gzip xz lz4; do
		vcpio write --compress $name:2 tree -o out
		# The lz4 program fails on the NULs that the kernel needs.
		if [[ $name == lz4 ]]; then head -c -4 out; else cat out; fi | $name -dc >raw
		holds raw tree
		XZ_OPT=--x86 GZIP=--rsyncable ZSTD_CLEVEL=9 taskset -c 0 vcpio write --compress $name:2 tree -o - | cmp - out
		equal "$(vcpio write --json --compress $name:2 tree -o out | jq -c '[.unchanged, .size]')" "[true,$(stat -c %s out)]"
		vcpio verify out tree
	done
}

@test "a damaged base image is refused with the place and the cause" {
	sample_tree
	pack tree >raw
	head -c 3000 raw >image
	fails 1 "image: at byte 3000: cut short inside an entry" vcpio write image -o out
	for compressor in gzip zstd xz "lz4 -l"; do
		head -c 9000 <($compressor <raw) >image
		fails 1 "image: ${compressor% *} stream: cut short" vcpio write image -o out
	done
	lz4 <raw >image
	fails 1 "use lz4 -l" vcpio list image
	{ lz4 -l <raw && cat raw; } >image
	fails 1 "not followed by the four NULs" vcpio list image
	{ cat raw && printf '\0' && cat raw; } >image
	fails 1 "not on a multiple of 4" vcpio list image
	(cd tree && find . | cpio -o -H odc --quiet) >image
	fails 1 "use cpio -H newc" vcpio list image
}

# bats test_tags=slow
@test "a hugely expanding image is refused within little memory" {
	head -c 1G /dev/zero | zstd -1 >piece
	for _ in {1..17}; do cat piece; done >bomb
	(ulimit -v 200000 && fails 1 "bomb: unpacks to more than the limit of 16 GiB" vcpio list bomb)
	calls newc 40755:a >piece
	for _ in {1..22}; do cat piece piece >twice && mv twice piece; done
	zstd -1 <piece >bomb
	(ulimit -v 1000000 && fails 1 "bomb: has more than 4000000 entries" vcpio write bomb -o out)
}

@test "symlinks of one source are followed in any order, and two names for one place are refused" {
	echo data >data
	printf '%s\n' 'slink /sbin usr/sbin 777 0 0' 'slink /usr/sbin bin 777 0 0' 'file /sbin/init data 755 0 0' \
		'file /empty /dev/null 644 0 0' >list
	equal "$(vcpio list list | xargs)" "empty sbin usr usr/bin usr/bin/init usr/sbin"
	echo 'file /usr/bin/init data 644 0 0' >>list
	fails 1 "list:3: sbin/init leads through a symlink to another name of this source (usr/bin/init, from list:5)" \
		vcpio list list
}

@test "what a layer loses is warned of" {
	text_file low/lib/x old
	mkdir high
	ln -s usr/lib high/lib
	contains "$(vcpio list low high 2>&1)" "high: lib replaces a folder from low, and all that is in it"
	calls newc 100644:no/parent 40755:kernel 40755:kernel/x86 40755:kernel/x86/microcode "100644:./$UCODE" 0:TRAILER!!! >base
	said=$(vcpio write base -o out 2>&1)
	contains "$said" "base: no/parent is dropped: its folder does not exist"
	contains "$said" "is not found early, because of its ./"
	pack low | xz >base
	fails 1 "base: the kernel reads xz only with --check=crc32" vcpio write base -o out
	{ printf '\0\0\0\0' && pack low; } | gzip >base
	fails 1 "no NULs before its very first header" vcpio verify base
}

@test "an early file that is hard-linked or compressed underneath is still overridden" {
	text_file low/"$UCODE" old
	ln low/"$UCODE" low/firmware
	text_file high/"$UCODE" new
	pack low >low.cpio
	pack high >high.cpio
	gzip -k low.cpio
	cp -a low expected
	rm expected/"$UCODE"
	cp -a high/. expected
	for low in low low.cpio low.cpio.gz; do
		for high in high high.cpio; do
			vcpio write $low $high -o out
			equal "$low $high $(early_version out "$UCODE" | sed -n 1p)" "$low $high new"
			equal "$low $high $(vcpio verify out expected | grep -vc 'whole\|mtime\|hard links')" "$low $high 0"
		done
	done
}

@test "cutting an early file out of a raw base leaves no NULs between its entries" {
	text_file low/"$UCODE" old
	random_file low/usr/big 20000
	text_file high/"$UCODE" new
	pack low >base
	vcpio write base high -o out
	start=$(vcpio list --json out | jq 'map(select(.name == "."))[0].offset - 112')
	tail -c +$((start + 1)) out | bsdtar -xOf - usr/big | cmp - low/usr/big
}
