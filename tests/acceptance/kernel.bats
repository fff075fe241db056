#!/usr/bin/env bats
# Modules straight from a real build tree of the kernel.

load ../common

export BATS_TEST_TIMEOUT=1500

# Prints the folder of a small kernel that has been built but not installed. Its vfat needs its fat.
built_kernel() {
	local folder=$CACHE/kernel-build tarball work option
	echo "$folder"
	[[ ! -d $folder ]] || return 0
	need_packages make flex bison bc libelf-dev
	tarball=$(unpacked_package linux-source-6.12)/usr/src/linux-source-6.12.tar.xz
	work=$(mktemp -d "$folder.XXXXXX")
	(
		cd "$work" && tar -xf "$tarball" --strip-components 1 && make -s tinyconfig || exit
		for option in 64BIT PRINTK TTY SERIAL_8250 SERIAL_8250_CONSOLE BLK_DEV_INITRD BINFMT_ELF BINFMT_SCRIPT \
			PROC_FS SYSFS DEVTMPFS MODULES BLOCK MULTIUSER FUTEX KERNEL_GZIP; do
			scripts/config -e $option
		done
		scripts/config -d KERNEL_XZ -m VFAT_FS -m NLS_CODEPAGE_437
		make -s olddefconfig && make -s -j "$(nproc)"
	) >&2 || die "cannot build the kernel in $work"
	mv -T "$work" "$folder"
}

@test "modules from a kernel's build tree load by kmod's modprobe and by busybox's" {
	tree=$(built_kernel)
	touch before
	busybox_tree guest
	rm guest/bin/modprobe
	# This kernel cannot power off, so the guest ends with a panic.
	cat >guest/init <<-'END'
		#!/bin/sh
		mount -t proc proc /proc
		echo
		$loader -a vfat nls_cp437 && echo loaded $(cut -d' ' -f1 /proc/modules | sort)
	END
	vcpio write -q --kmoddir "$tree" --program modprobe --module fs-vfat --module 'nls_cp*' guest -o image
	vcpio verify --strict image
	for loader in /sbin/modprobe "busybox modprobe"; do
		console=$(timeout 200 qemu-system-x86_64 -accel tcg -nic none -nographic -no-reboot -initrd image \
			-kernel "$tree/arch/x86/boot/bzImage" -append "console=ttyS0 quiet panic=-1 loader=\"$loader\"" </dev/null)
		contains "$console" "loaded fat nls_base nls_cp437 vfat"
	done
	equal "$(find "$tree" -newer before)" ""
}
