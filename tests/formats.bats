#!/usr/bin/env bats
# Tars, UKIs and pipes as sources, and what is refused by name.

load common

# bats test_tags=long
@test "a tar of any dialect and compression, from a file or a pipe, gives its tree" {
	sample_tree
	random_file "tree/$(printf 'n%.0s' {1..200})/"$'caf\xc3\xa9 \xff' 5000
	sparse_file tree/sparse
	truncate -s 292292 tree/lastlog
	random_file tree/ends-in-hole 5000 && truncate -s 1M tree/ends-in-hole
	bsdtar -cf tar -C tree .
	vcpio write tar -o expected
	holds expected tree
	for format in gnu posix; do
		tar -S --format=$format -cf tar -C tree .
		vcpio write tar -o expected
		holds expected tree
	done
	for compressor in cat gzip zstd "pzstd -q" xz lzma lz4 "lz4 -l" bzip2 lzop; do
		$compressor <tar >packed
		vcpio write packed -o out
		cmp out expected
		$compressor <tar | vcpio write - -o - | cmp - expected
	done
	{ head -c 30000 tar | gzip && tail -c +30001 tar | gzip; } >streams
	vcpio write streams -o - | cmp - expected
	tar --format=v7 -cf old -C tree etc
	equal "$(vcpio cat old etc/motd)" hello
}

@test "owners, devices, set-id bits, hard links and the root come from a tar without privilege" {
	needs_root
	sample_tree
	mknod tree/device b 7 3
	chown 65534:42 tree/bin/tool
	chmod 2755 tree/bin/tool
	chmod 711 tree
	setcap cap_net_raw+p tree/etc/motd
	tar --xattrs --xattrs-include='*' -cf tar -C tree .
	mkdir -m 777 theirs
	contains "$(as_user vcpio write - -o theirs/out <tar 2>&1)" "etc/motd loses its file capabilities"
	mkdir unpacked
	(cd unpacked && cpio -i --quiet <../theirs/out)
	equal "$(cd unpacked && stat -c '%A %u:%g %h %t,%T' bin/alias device | xargs)" \
		"-rwxr-sr-x 65534:42 2 0,0 brw-r--r-- 0:0 1 7,3"
	equal "$(field . .mode theirs/out)" 0711
	equal "$(field bin/tool .uid --owner 1:2 tar)" 1
}

@test "a tar is a layer like any other" {
	mkdir -p base/usr/lib
	ln -s usr/lib base/lib
	text_file more/lib/file first
	ln more/lib/file more/lib/link
	tar -cf tar -C more lib/file lib/link
	rm more/lib/file && text_file more/lib/file second
	tar -rf tar -C more lib/file
	vcpio write base tar -o out
	equal "$(names_in out | xargs)" "lib usr usr/lib usr/lib/file usr/lib/link"
	equal "$(bsdtar -xOf out usr/lib | xargs)" "second first"
	gzip -k tar
	for source in tar tar.gz <(cat tar); do
		vcpio write --exclude file "$source" -o out
		equal "$(names_in out | xargs) $(bsdtar -xOf out)" "lib lib/link first"
	done
}

@test "a damaged, cut or unsafe tar is refused" {
	random_file tree/a 5120
	random_file tree/b 200000
	tar -cf tar -C tree a b
	for size in 300 512 3000 5632 6000 100000; do
		head -c $size tar >short
		fails 1 "cut short" vcpio write short -o out
		gzip <short | fails 1 "cut short" vcpio write - -o out
	done
	cp tar damaged && printf x | dd of=damaged bs=1 seek=5640 conv=notrunc status=none
	fails 1 "damaged: is a tar that is damaged" vcpio write damaged -o out
	gzip <tar >damaged && printf damaged | dd of=damaged bs=1 seek=100000 conv=notrunc status=none
	fails 1 "damaged: gzip stream: incorrect data check" vcpio write damaged -o out
	cat tar tar >two
	fails 1 "two: is a tar with more behind its end" vcpio write two -o out
	tar -P --transform 's|^|../|' -cf up -C tree a
	fails 1 "up: ../a: a name may not contain .." vcpio write up -o out
	ln tree/a tree/link && tar -cf lost -C tree a link && tar --delete -f lost a
	fails 1 "link: is a hard link to a file that the tar does not have" vcpio write lost -o out
	python3 -c 'import io, tarfile
with tarfile.open("late", "w") as tar:
    link = tarfile.TarInfo("b")
    link.type, link.linkname, link.size, link.pax_headers = tarfile.LNKTYPE, "a", 5, {"comment": "pax"}
    tar.addfile(tarfile.TarInfo("a"))
    tar.addfile(link, io.BytesIO(b"hello"))'
	fails 1 "late: b: is a hard link that has data of its own" vcpio write late -o out
	truncate -s 4G tree/huge && tar -Scf huge -C tree huge a
	fails 1 "huge: is 4 GiB or larger" vcpio write huge -o out
	fails 1 "tar: is a tar, which the kernel does not read" vcpio verify tar
	[[ ! -e out ]]
	equal "$(vcpio list --exclude huge huge)" a
}

@test "an image may come through a pipe, also to a mount, and is then private" {
	needs_fuse
	sample_tree
	pack tree | zstd >image
	vcpio write image -o expected
	vcpio write <(cat image) -o out
	cmp out expected
	equal "$(stat -c %a out)" 600
	mkdir mnt
	vcpio mount --flatten - mnt <image 3>&-
	holds "$A" tree
	fails 1 "(standard input): holds nothing but NULs" vcpio list - </dev/zero
	head -c 5000 image | fails 1 "(standard input): zstd stream: cut short" vcpio list -
}

@test "a mount follows a tar" {
	sample_tree
	tar -czf tar -C tree .
	mounted tar
	holds "$A" tree
	text_file tree/new text
	tar -czf tar -C tree .
	holds "$A" tree
}

@test "a UKI gives its microcode and then its initramfs" {
	sample_tree
	text_file "early/$UCODE" code
	pack early >ucode
	pack tree | zstd >initrd
	uki uki.efi .initrd=initrd .ucode=ucode
	vcpio write uki.efi -o out
	cat ucode initrd | cmp - out
	cat ucode initrd >joined
	diff <(vcpio list -l uki.efi) <(vcpio list -l joined)
	vcpio verify uki.efi
	vcpio write --flatten --exclude data - -o flat <uki.efi
	equal "$(early_version flat "$UCODE") $(vcpio cat flat etc/motd)" "code hello"
	head -c 200000 uki.efi >short
	fails 1 "short: is a UKI that is cut short in its .ucode section" vcpio list short
	head -c 200 uki.efi >short
	fails 1 "short: is a PE file that is cut short" vcpio list short
	uki bare.efi .osrel=/etc/os-release
	fails 1 "with no .initrd section" vcpio list bare.efi
}

@test "bzip2 and lzo are forwarded, and get a root in their own compression" {
	calls newc 100644:file:text 0:TRAILER!!! >raw
	for compressor in bzip2 lzop "lzop --crc32"; do
		$compressor <raw >base
		vcpio write base -o out
		cmp -n "$(stat -c %s base)" base out
		equal "$(tail -c "+$(($(stat -c %s base) + 1))" out | $compressor -dc | cpio -t --quiet)" .
	done
	lzop --no-checksum <raw >base
	fails 1 "lzo stream: the kernel reads it only with one checksum" vcpio list base
}

# bats test_tags=long
@test "anything else is refused by its name, with what to do" {
	# refused WHAT: the file `it`, plain, compressed and through a pipe.
	refused() {
		fails 1 "it: is $1" vcpio write it -o out
		fails 1 "it: is $1" vcpio verify it
		fails 1 "(standard input): is $1" vcpio list - <it
		gzip -1 <it >it.gz
		fails 1 "it.gz: is compressed with gzip, and is $1" vcpio list it.gz
	}
	sample_tree
	(cd tree && find . | cpio -o -H bin --quiet) >it
	refused "a binary cpio archive, which the kernel does not read; unpack it with cpio -i"
	rm it && bsdtar --format zip -cf it tree
	refused "a zip archive; convert it with bsdtar"
	rm it && mke2fs -q -d tree it 2M
	refused "an ext2, ext3 or ext4 image"
	cp "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-* it
	refused "a Linux kernel; give its initramfs"
	rm it && mksquashfs tree it -quiet -no-progress
	refused "a squashfs image; unpack it with unsquashfs"
	mkimage -T ramdisk -C none -d tree/etc/motd it
	refused "a U-Boot image; take its contents out with dumpimage"
}

@test "a UKI or a tar is not replaced by the initramfs that is made of it" {
	sample_tree
	pack tree | zstd >initrd
	uki UKI .initrd=initrd
	tar -czf tar -C tree .
	for kind in UKI tar; do
		cp $kind before
		ln -sf $kind link
		fails 1 "$kind: is both a $kind among the sources and the output" vcpio write $kind tree -o $kind
		fails 1 "$kind: is both a $kind among the sources and the output" vcpio stage --freeze=never --flatten $kind -o link
		cmp before $kind
	done
}

@test "what is no source at all is not taken for a damaged one" {
	echo 'dir /a 755 0 0' | gzip >list.gz
	fails 1 "list.gz: is compressed with gzip, but holds neither a cpio archive nor a tar" vcpio list list.gz
	tar -cf empty -T /dev/null
	fails 1 "empty: holds no cpio archive, but only NULs, as an empty tar does" vcpio list empty
	printf '\x93\xfe\n\x11\0\x7f' >junk
	fails 1 "junk:1: holds a NUL byte; this is no list, initramfs, tar or UKI" vcpio list junk
	echo 'dir /a 755 0 0' | fails 1 "standard input can be only one of the sources" vcpio list - -
}

@test "only the files that a piped tar gives take room beside the output" {
	own_disk xfs
	random_file tree/kept 1M
	random_file tree/dropped 12M
	fallocate -l $(($(df -B1 --output=avail disk | tail -n 1) - 8 * 1024 * 1024)) disk/filler
	for compressor in cat "zstd -1"; do
		tar -cf - -C tree . | $compressor | vcpio write --force --exclude dropped - -o disk/out
		bsdtar -xOf disk/out kept | cmp - tree/kept
	done
	TMPDIR=disk fails 1 "No space left on device; set TMPDIR" vcpio list - < <(tar -cf - -C tree .)
}

# Has vcpio load a libarchive with the habits of later versions, in front of the real one.
with_quirks() {
	mkdir -p quirks
	cp "$(ldconfig -p | awk '/libarchive.so.13 / { print $NF; exit }')" quirks/libreal.so
	patchelf --set-soname libreal.so quirks/libreal.so
	patchelf --add-needed libreal.so --output quirks/libarchive.so.13 "$SCRATCH/bin/quirks.so"
	LD_LIBRARY_PATH=$PWD/quirks QUIRKS_REAL=libreal.so "$@"
}

@test "a file that is all hole and a name that is not ASCII survive any libarchive" {
	mkdir tree
	truncate -s 9000 tree/a-hole
	random_file tree/$'caf\xc3\xa9' 30000
	for format in gnu posix; do
		tar -S --format=$format --sort=name -cf tar -C tree .
		with_quirks vcpio write tar -o out
		holds out tree
	done
	random_file tree/b-sparse 5000 && truncate -s 1M tree/b-sparse
	random_file tree/z 9000000
	tar -S --sort=name -cf tar -C tree .
	QUIRKS_NO_HOLES=1 with_quirks fails 1 "holes that libarchive does not tell of" vcpio write tar -o out
}

@test "a tar's modes are its headers' whatever its ACLs say, and global pax values apply" {
	needs_root
	text_file tree/acl x
	text_file tree/plain x
	chmod 664 tree/acl && setfacl -m u:5:r tree/acl && chmod 604 tree/acl
	tar --acls -cf tar -C tree acl
	gzip -k tar
	bsdtar --acls -cf bsd.tar -C tree acl
	for source in tar tar.gz bsd.tar; do
		equal "$(vcpio write $source -o - | cpio -tv --quiet acl | cut -c -10)" -rw----r--
	done
	chown 3000000 tree/plain
	tar --format=posix --pax-option=uid=77,gid=88 -cf tar -C tree acl plain
	equal "$(vcpio write tar -o - | cpio -tvn --quiet acl plain | awk '{ print $3 "/" $4 }' | xargs)" \
		"$(tar --numeric-owner -tvf tar | awk '{ print $2 }' | xargs)"
	equal "$(field acl .uid tar)" 77
}

@test "a name in a tar leads through the symlinks as they are when it comes" {
	images tar tar a/ b/ 'l->a' l/x=1 'l->b' l/y=2 hard==a/x
	mkdir theirs && tar -xf tar -C theirs
	vcpio write tar -o out
	holds out theirs
	equal "$(names_in out | xargs)" "a a/x b b/y hard l"
	images tar tar a/ l/ l/x=1 'l->a'
	fails 1 "l: replaces a folder of the same tar that is not empty" vcpio write tar -o out
}

# bats test_tags=long
@test "a raw image that is cut at the start of an entry is cut short for every command" {
	busybox_tree tree
	pack tree >whole
	head -c "$(grep -abo 070701 whole | tail -n 2 | head -n 1 | cut -d : -f 1)" whole >short
	for command in "verify --strict" verify list explain "write -o out" "stage --freeze=never -o out" \
		"extract -C out" "diff whole" "write --flatten -o out"; do
		[[ $command == diff* ]] && status=2 || status=1
		# shellcheck disable=SC2086
		fails $status "has no trailer, so it seems cut short" vcpio $command short
	done
	[[ ! -e out ]]
	gzip short
	for command in verify list "write -o out"; do
		# shellcheck disable=SC2086
		contains "$(vcpio $command short.gz 2>&1)" "has no trailer, so whatever packed it may have failed"
	done
}

@test "an Android boot image and packages are named, with what to do" {
	{ printf 'ANDROID!' && head -c 4000 /dev/zero; } >boot.img
	fails 1 "boot.img: is an Android boot image; take the ramdisk out with unpack_bootimg" vcpio write boot.img -o out
	text_file package/DEBIAN/control $'Package: x\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: x'
	text_file package/etc/x x
	dpkg-deb -b package x.deb
	fails 1 "x.deb: is a Debian package (.deb); give the tar that dpkg-deb --fsys-tarfile prints" vcpio write x.deb -o out
	equal "$(dpkg-deb --fsys-tarfile x.deb | vcpio cat - etc/x)" x
}
