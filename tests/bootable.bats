#!/usr/bin/env bats
# What stage refuses because a machine that has booted would no longer boot.

load common

STAGE=(vcpio stage -q --freeze=never --no-sync)

cloud_kernel() {
	echo "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-*
}

# refused CODE MESSAGE ARGUMENT...: and nothing in ./boot changes, until that is overridden.
refused() {
	local before
	before=$(describe boot)
	fails 1 "$2" "${STAGE[@]}" "${@:3}"
	fails 1 "; --allow-unbootable overrides this" "${STAGE[@]}" --dry-run "${@:3}"
	equal "$(exits 1 "${STAGE[@]}" --json "${@:3}" 2>/dev/null | jq -r '"\(.outcome) \(.diagnostics[-1].code)"')" "refused $1"
	equal "$(describe boot)" "$before"
	cp -a boot saved
	"${STAGE[@]}" --allow-unbootable "${@:3}"
	[[ $(describe boot) != "$before" ]]
	rm -r boot
	mv saved boot
}

# Trees whose /init is there, but would not start.
faulty_trees() {
	FAULTY=(crlf loaderless plain dangling)
	for tree in "${FAULTY[@]}"; do busybox_tree "$tree"; done
	sed -i 's/$/\r/' crlf/init
	cp /bin/true loaderless/init
	chmod -x plain/init
	ln -sf nowhere dangling/init
}

# bats test_tags=long
@test "an image that starts is not replaced by one that does not" {
	needs_root
	mkdir boot empty
	faulty_trees
	cp "$(debian_initrd linux-image-cloud-amd64)" boot/initrd.img
	refused init-lost "it has no /init, and would replace boot/initrd.img, which has one" empty -o boot/initrd.img
	busybox_tree tree
	pack tree >boot/raw
	ln -s raw boot/link
	{ pack tree | gzip && echo junk; } >boot/with-junk
	for tree in "${FAULTY[@]}"; do
		refused init-lost "its /init would not start, and it would replace boot/raw, which starts" "$tree" -o boot/raw
	done
	refused init-lost "it has no /init" --compress zstd empty -o boot/link
	refused init-lost "it has no /init" empty -o boot/with-junk
	refused init-lost "it has no /init" --flatten boot/raw --exclude init -o boot/raw
}

# bats test_tags=long
@test "an image without /init is fine as a new file or over its like, and a damaged one can be replaced" {
	busybox_tree tree
	for text in one two; do
		text_file extra/file $text
		"${STAGE[@]}" extra -o supplement
		equal "$(bsdtar -xOf supplement file)" $text
	done
	pack tree | gzip >whole
	for damage in "head -c 3000 whole" "head -c 3000 /dev/zero" "echo text" true; do
		for source in tree extra; do
			$damage >initrd
			"${STAGE[@]}" $source -o initrd
			holds initrd $source
		done
	done
}

@test "an image that cannot be read is replaced only by one that starts" {
	needs_root
	busybox_tree tree
	mkdir empty
	mkdir -m 777 boot
	pack tree | install -m 600 /dev/stdin boot/initrd
	fails 1 "what it would replace cannot be read (boot/initrd: Permission denied)" as_user "${STAGE[@]}" empty -o boot/initrd
	as_user "${STAGE[@]}" tree -o boot/initrd
}

# bats test_tags=long
@test "an entry's only image must have an /init that starts, or none" {
	mkdir boot empty
	faulty_trees
	kernels bzimage 6.1.0 >vmlinuz
	entry=(-o boot/initrd --kernel vmlinuz --entry boot/loader/entries)
	for tree in "${FAULTY[@]}"; do
		refused bad-init "it is the only image of its loader entry, and its /init would not start" "$tree" "${entry[@]}"
	done
	refused bad-init "its /bin/absent would not start" crlf "${entry[@]}" --cmdline 'rdinit=/bin/sh rdinit="bin/absent"'
	refused bad-init "its /init would not start" crlf "${entry[@]}" --cmdline 'quiet -- rdinit=/bin/sh'
	"${STAGE[@]}" empty "${entry[@]}" --cmdline root=/dev/vda
	refused bad-init "it is the only image" crlf -o boot/initrd
	"${STAGE[@]}" --strict crlf "${entry[@]}" --cmdline 'rdinit=/bin/sh'
	"${STAGE[@]}" --strict plain "${entry[@]}"
	rm boot/initrd
	echo "initrd /base" >>"$(echo boot/loader/entries/*)"
	"${STAGE[@]}" crlf "${entry[@]}" --cmdline ''
}

# bats test_tags=long
@test "an entry for Debian's image draws a note if it names no root" {
	mkdir boot
	command=("${STAGE[@]}" "$(debian_initrd linux-image-cloud-amd64)" -o boot/initrd --kernel "$(cloud_kernel)" --entry boot/entries)
	contains "$("${command[@]}" --cmdline 'quiet -- root=x' 2>&1)" "note: the loader entry has no root="
	for cmdline in boot=live rdinit=/bin/sh 'ro root=/dev/vda'; do equal "$("${command[@]}" --cmdline "$cmdline" 2>&1)" ""; done
	equal "$("${command[@]}" 2>&1)" ""
}

# bats test_tags=long
@test "what is recognisably no initramfs is not replaced" {
	busybox_tree tree
	mkdir boot
	pack tree >image
	uki boot/uki .initrd=image
	cp "$(cloud_kernel)" boot/bzImage
	gzip -1 <"$(echo "$(unpacked_package linux-image-cloud-arm64 arm64)"/boot/vmlinuz-*)" >boot/Image.gz
	cp "$(unpacked_package systemd-boot-efi)"/usr/lib/systemd/boot/efi/systemd-bootx64.efi boot/loader.efi
	tar -cf boot/tar tree/etc
	tar --zstd -cf boot/tar.zst tree/etc
	mksquashfs tree/etc boot/squashfs -quiet -no-progress
	for case in "uki:a UKI" "bzImage:a Linux kernel" "Image.gz:a Linux kernel" "loader.efi:an EFI program" \
		"tar:a tar" "tar.zst:a tar" "squashfs:a squashfs image"; do
		refused not-an-image "boot/${case%:*}: not staged, since it would replace ${case#*:};" tree -o "boot/${case%:*}"
	done
}

# In ./real, with the version and machine of each in its name.
real_kernels() {
	local x86 arm start size
	x86=$(cloud_kernel) arm=$(echo "$(unpacked_package linux-image-cloud-arm64 arm64)"/boot/vmlinuz-*)
	mkdir real
	cp "$x86" "real/bzImage=${x86##*/vmlinuz-}"
	cp "$arm" "real/Image=${arm##*/vmlinuz-}"
	gzip -1 <"$arm" >Image.gz
	cp Image.gz "real/Image.gz=${arm##*/vmlinuz-}"
	{ lz4 -l <"$arm" && printf '\0\0\0\2'; } >"real/Image.lz4=${arm##*/vmlinuz-}"
	kernels zboot Image.gz >"real/zboot=${arm##*/vmlinuz-}"
	# Without an EFI stub, the first instruction does nothing, and there is no PE header.
	{ printf '\x1f\x20\x03\xd5' && tail -c +5 "$arm"; } >"real/bare=${arm##*/vmlinuz-}"
	read -r start size < <(od -An -tu4 -j $((0x248)) -N 8 "$x86")
	start=$((start + ($(od -An -tu1 -j $((0x1f1)) -N 1 "$x86") + 1) * 512))
	dd if="$x86" iflag=skip_bytes,count_bytes skip=$start count=$((size - 4)) bs=1M status=none |
		lz4 -d >"real/vmlinux=${x86##*/vmlinuz-}"
}

# bats test_tags=long
@test "real kernels of each form pass, and give the entry their version; half of one does not" {
	mkdir boot empty
	real_kernels
	for kernel in real/*; do
		equal "$("${STAGE[@]}" empty -o boot/initrd --kernel "$kernel" --entry boot/entries 2>&1)" "vcpio: warning: there is no executable /init"
		equal "$(grep -h ^version boot/entries/*)" "version ${kernel#*=}"
		head -c $(($(stat -c %s "$kernel") / 2)) "$kernel" >half
		fails 1 "cut short" "${STAGE[@]}" empty -o boot/initrd --kernel half --entry boot/entries
		truncate -r "$kernel" half
		fails 1 "not staged, since half is" "${STAGE[@]}" empty -o boot/initrd --kernel half --entry boot/entries
		cmp "$kernel" "boot/${kernel#*/}"
	done
}

# bats test_tags=long
@test "what is no whole kernel is refused, and the previous kernel stays" {
	mkdir boot
	busybox_tree tree
	entry=(tree -o boot/initrd --entry boot/entries --kernel)
	kernels bzimage 6.1.0 >vmlinuz
	"${STAGE[@]}" "${entry[@]}" vmlinuz
	echo '<html><title>404 Not Found</title></html>' >page
	gzip <page >page.gz
	head -c -100 "$(cloud_kernel)" >unsigned
	head -c 5M "$(cloud_kernel)" >stalled
	truncate -r "$(cloud_kernel)" stalled
	uki uki .linux=vmlinuz
	pack tree | gzip >image
	for case in "page:is no Linux kernel" "page.gz:is no Linux kernel" "image:is no Linux kernel" "uki:is a UKI" \
		"unsigned:is a kernel that is cut short" "stalled:is a kernel that has zeros in place of its end" \
		"tree/bin/busybox:is no whole Linux kernel"; do
		refused bad-kernel "since ${case%%:*} ${case#*:}" "${entry[@]}" "${case%%:*}"
	done
}

# bats test_tags=long
@test "a kernel must be for the machine of /init" {
	mkdir boot
	busybox_tree tree
	entry=(tree -o boot/initrd --entry boot/entries --kernel)
	real_kernels
	for kernel in real/*arm64; do
		fails 1 "is for arm64, and /init is for x86-64" "${STAGE[@]}" "${entry[@]}" "$kernel"
	done
	for kernel in real/*amd64; do "${STAGE[@]}" --strict "${entry[@]}" "$kernel"; done
	set_machine() { printf %b "$1" | dd of=tree/bin/busybox bs=1 seek=18 conv=notrunc status=none; }
	set_machine '\x03'
	"${STAGE[@]}" --strict "${entry[@]}" real/bzImage*
	set_machine '\xb7'
	refused bad-kernel "is for x86-64, and /init is for arm64" "${entry[@]}" real/vmlinux*
	for kernel in real/*arm64; do "${STAGE[@]}" --strict "${entry[@]}" "$kernel"; done
}

# bats test_tags=long
@test "an image with modules must have those of its kernel, also when no --kernel is given" {
	mkdir boot
	for version in 6.1.1 6.1.10; do kernels bzimage $version >vmlinuz-$version; done
	entry=(-o boot/initrd --entry boot/loader/entries --kernel)
	for folder in lib usr/lib; do
		rm -rf tree boot/*
		busybox_tree tree
		text_file tree/$folder/modules/6.1.1/modules.dep ""
		text_file tree/$folder/modules/extra/mine.ko module
		"${STAGE[@]}" tree "${entry[@]}" vmlinuz-6.1.10
		text_file tree/$folder/modules/6.1.1/kernel/fs/xfs.ko.xz module
		mkdir tree/$folder/modules/6.1.10
		refused bad-kernel "vmlinuz-6.1.10 is Linux 6.1.10, and the image has modules for 6.1.1 but none for that" \
			tree "${entry[@]}" vmlinuz-6.1.10
		refused bad-kernel "its entry's kernel boot/vmlinuz-6.1.10 is Linux 6.1.10" tree -o boot/initrd
		"${STAGE[@]}" tree "${entry[@]}" vmlinuz-6.1.1
		text_file tree/$folder/modules/6.1.10/modules.builtin ""
		"${STAGE[@]}" tree "${entry[@]}" vmlinuz-6.1.10
	done
}

@test "an image must also fit the kernels that boot it by another's entry, or by its name" {
	needs_root
	mkdir esp boot
	mount -t tmpfs none esp
	mkdir -p esp/os esp/loader/entries
	mount --bind esp/os boot
	for version in 6.1 6.2; do
		kernels bzimage $version >vmlinuz-$version
		sample_tree $version
		text_file $version/lib/modules/$version/a.ko module
	done
	cp vmlinuz-6.1 boot
	printf 'linux /os/vmlinuz-6.1\r\ninitrd os/initrd\r\n' >esp/loader/entries/mine.conf
	message="a boot loader also boots it with boot/vmlinuz-6.1, which is Linux 6.1, and the image has modules for 6.2"
	for name in initrd initrd.img-6.1 initramfs-6.1.img; do
		"${STAGE[@]}" 6.1 -o boot/$name
		fails 1 "$message" "${STAGE[@]}" 6.2 -o boot/$name
	done
	for entries in esp/loader/entries esp/mistyped; do
		fails 1 "$message" "${STAGE[@]}" 6.2 -o boot/initrd --kernel vmlinuz-6.2 --entry $entries
	done
	"${STAGE[@]}" 6.2 -o boot/initrd.img-6.10
}

@test "Debian's image is staged with its own kernel and no warning, but not with another" {
	needs_root
	image=$(debian_initrd linux-image-cloud-amd64)
	mkdir boot
	equal "$("${STAGE[@]}" --strict "$image" -o boot/initrd --cmdline root=/dev/vda --entry boot/entries --kernel "$(cloud_kernel)" 2>&1)" ""
	fails 1 "-amd64, and the image has modules for" "${STAGE[@]}" "$image" -o boot/initrd --entry boot/entries \
		--kernel "$(unpacked_package linux-image-amd64)"/boot/vmlinuz-*
}

@test "a file of 2 GiB is refused before anything is written" {
	needs_root
	busybox_tree tree
	truncate -s 2G tree/large
	mkdir small
	mount -t tmpfs -o size=1M none small
	for option in --no-sync --compress=zstd --allow-unbootable; do
		fails 1 "not staged, since Linux 6.1 stops unpacking at a file of 2 GiB" "${STAGE[@]}" $option tree -o small/initrd
	done
	truncate -s -1 tree/large
	"${STAGE[@]}" --dry-run tree -o small/initrd
}
