#!/usr/bin/env bats
# The commands of docs/recipes.md, as they stand there. Netboot is in mount.bats, kexec and FAT
# are in boot.bats, and those for an installed machine are in acceptance/machine.bats.

load common

# bats test_tags=guest
@test "recipe: QEMU" {
	needs_fuse
	busybox_tree tree
	cp "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-* vmlinuz
	contains "$(recipe "Edit and boot under QEMU")" "Hello from vcpio"
}

# bats test_tags=guest
@test "the README's first example runs a command in a guest" {
	cp "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-* vmlinuz
	recipe_text "Boot a guest" README.md | sed 's| /vmlinuz| vmlinuz|' >first.sh
	timeout 200 sh -e first.sh >out 3>&-
	equal "$(cat out)" "$(kernel_version "$(unpacked_package linux-image-cloud-amd64)")"
}

# bats test_tags=guest,long
@test "recipe: a test guest in your own VM" {
	needs_fuse
	cp "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-* vmlinuz
	contains "$(recipe "A test guest in your own VM")" $'Linux\r\nvcpio: exit status 0'
}

# bats test_tags=guest,long
@test "recipe: a test guest" {
	debian_initrd linux-image-cloud-amd64 >/dev/null # for its indexes
	cp "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-* vmlinuz
	ln -s "$(unpacked_package linux-image-cloud-amd64)/lib/modules" .
	contains "$(recipe "A test guest from installed programs")" "/dev/vda /mnt xfs"
}

@test "recipe: microcode" {
	sample_tree
	text_file "tree/$UCODE" old
	vcpio write --compress zstd tree -o initrd.img
	text_file GenuineIntel.bin new
	text_file ssdt.aml table
	recipe "Microcode and ACPI tables"
	unmkinitramfs initrd.new both
	equal "$(cat "both/early/$UCODE" both/early/kernel/firmware/acpi/ssdt.aml | xargs)" "new table"
	cmp tree/init both/main/init
}

@test "recipe: changing a file" {
	sample_tree
	vcpio write --compress gzip tree -o initrd.img
	equal "$(recipe "Change a file in an image" | cut -d, -f1)" "changed etc/motd: size 6 -> 8"
	equal "$(bsdtar -xOf initrd.new etc/motd)" welcome
}

@test "recipe: an overlay" {
	needs_fuse
	sample_tree
	vcpio write --compress zstd tree -o initrd.img
	text_file overlay/extra text
	contains "$(recipe "A distribution's initrd plus an overlay")" "the kernel unpacks it whole"
	equal "$(vcpio list "$A" | tail -n 2 | xargs)" "dev/ttyS9 extra"
}

# bats test_tags=shares
@test "recipes: /boot, an ESP and a script" {
	needs_fuse
	for folder in "$XFS" "$BTRFS"; do
		cd "$folder"
		sample_tree
		kernels bzimage 6.1.0 >vmlinuz
		recipe "/boot on Btrfs or XFS"
		blocks shared boot/initrd tree
		grep -x 'options root=/dev/vda2 ro' boot/loader/entries/*
		recipe "An EFI system partition"
		vcpio verify efi/initrd tree
		recipe "An existing script"
		cmp boot/initrd "$A"
	done
}

@test "recipe: a UKI" {
	needs_fuse
	sample_tree
	kernels bzimage 6.1.0 >vmlinuz
	cp "$(unpacked_package systemd-boot-efi)"/usr/lib/systemd/boot/efi/linuxx64.efi.stub .
	recipe "A unified kernel image from the mount"
	objcopy --dump-section .initrd=section efi/test.efi copy.efi
	cmp -n "$(stat -c %s "$A")" section "$A"
	vcpio verify efi/test.efi tree
}
