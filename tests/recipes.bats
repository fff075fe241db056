#!/usr/bin/env bats
# The commands of docs/recipes.md, as they stand there. The script for iPXE is in halves.bats, kexec
# is in boot.bats, and those that need an installed machine or the kernel's source are in acceptance/.

load common
load examples

# bats test_tags=guest
@test "recipe: QEMU" {
	needs_fuse
	cd "$EXT4"
	busybox_tree tree
	link_kernel
	contains "$(recipe "Edit and boot under QEMU")" "Hello from vcpio"
}

# bats test_tags=guest
@test "recipe: a test guest in your own VM" {
	needs_fuse
	cd "$EXT4"
	link_kernel
	contains "$(recipe "A test guest in your own VM")" $'Linux\r\nvcpio: exit status 0'
}

# bats test_tags=guest
@test "recipe: a test guest with a disk" {
	cd "$EXT4"
	link_kernel
	contains "$(recipe "A test guest with a disk")" "/dev/vda /mnt xfs"
}

@test "recipe: make sees a chmod, and remakes what depends on the image only after a change" {
	for folder in "$XFS" "$EXT4"; do
		cd "$folder"
		sample_tree
		{ printf 'copy: initrd\n\tcp initrd copy && echo copied\n' && recipe_text "Make" make; } >Makefile
		equal "$(make -s) / $(make -s)" "copied / "
		chmod 755 tree/etc/motd
		equal "$(make -s) / $(make -s)" "copied / "
		contains "$(bsdtar -tvf copy etc/motd)" -rwxr-xr-x
	done
}

# bats test_tags=long
@test "recipe: microcode" {
	for folder in "$XFS" "$EXT4"; do
		cd "$folder"
		sample_tree
		text_file "tree/$UCODE" old
		vcpio write --compress zstd tree -o initrd.img
		text_file GenuineIntel.bin new
		text_file ssdt.aml table
		recipe "Microcode and ACPI tables"
		unmkinitramfs initrd.new both
		equal "$(cat "both/early/$UCODE" both/early/kernel/firmware/acpi/ssdt.aml | xargs)" "new table"
		cmp tree/init both/main/init
	done
}

@test "recipe: changing a file" {
	for folder in "$XFS" "$EXT4"; do
		cd "$folder"
		sample_tree
		rm tree/init
		printf '#!/bin/sh\necho Loading\n' | install /dev/stdin tree/init
		vcpio write --compress gzip tree -o initrd.img
		equal "$(recipe "Change a file in an image" | cut -d, -f1)" "changed init: size 23 -> 24"
		equal "$(bsdtar -xOf initrd.new init | sh) $(bsdtar -tvf initrd.new init | cut -c -10)" "Starting -rwxr-xr-x"
	done
}

@test "recipe: a container image" {
	needs_root
	cd "$EXT4"
	text_file tree/etc/motd hello
	umoci init --layout remote && umoci new --image remote:13 && umoci insert --image remote:13 tree /
	IMAGE=oci:remote:13 recipe "A container image"
	equal "$(bsdtar -xOf initrd.new etc/motd) $(bsdtar -tf initrd.new init)" "hello init"
}

@test "recipe: an ESP" {
	cd "$EXT4"
	sample_tree
	kernels bzimage 6.1.0 >vmlinuz
	recipe "An EFI system partition"
	holds efi/initrd tree
	cmp vmlinuz efi/vmlinuz
	grep '^initrd .*/efi/initrd$' efi/loader/entries/*
}

@test "recipe: a UKI" {
	needs_fuse
	cd "$EXT4"
	sample_tree
	kernels bzimage 6.1.0 >vmlinuz
	cp "$(unpacked_package systemd-boot-efi)"/usr/lib/systemd/boot/efi/linuxx64.efi.stub .
	recipe "A unified kernel image from the mount"
	objcopy --dump-section .initrd=section efi/test.efi copy.efi
	cmp -n "$(stat -c %s "$A")" section "$A"
	vcpio verify efi/test.efi tree
}

@test "recipe: the line for fstab" {
	needs_fuse
	cd "$EXT4"
	sample_tree
	text_file srv/common/etc/issue common
	text_file srv/hosts/web1/etc/hostname web1
	pack tree >srv/base.img
	mkdir -p var/www/html/netboot
	recipe_text "Netboot through nginx" fstab | sed -E "s,/(srv|var)/,$PWD&,g" >table
	with_vcpio_installed mount -a -T table
	zstd -dc var/www/html/netboot/web1/initramfs.cpio >raw
	equal "$(stacks describe raw | grep -o '^etc/[a-z]*' | xargs)" "etc/hostname etc/issue etc/motd"
}
