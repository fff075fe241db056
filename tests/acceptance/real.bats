#!/usr/bin/env bats
# Real workloads, boot loaders and distributions. Run by tools/acceptance.
# shellcheck disable=SC2016

load ../common
load ../examples

export BATS_TEST_TIMEOUT=1500

distro_tree() {
	unmkinitramfs "$(debian_initrd linux-image-amd64)" "$1"
}

bootstrap() {
	"$TOP/tools/lib/machine" bootstrap "$@"
}

@test "the distro and modules trees boot from the mount, and are shared by every way out" {
	kernel=$(unpacked_package linux-image-amd64)
	busybox_tree "$EXT4/shell"
	guest_script "$EXT4/shell/check" <<<'echo "= $(find /usr/lib/modules -type f | sort | xargs cat | md5sum)"'
	for folder in "$XFS" "$BTRFS"; do
		cd "$folder"
		distro_tree distro
		mkdir -p modules/usr/lib boot
		cp -a "$kernel/lib/modules" modules/usr/lib
		cp -a "$EXT4"/shell/* modules
		cp "$EXT4/shell/check" distro
		for tree in distro modules; do
			mounted --outdir boot $tree
			contains "$(BOOT_ARGUMENTS=rdinit=/check boot "$A" -m 2048)" \
				"= $(find $tree/usr/lib/modules -type f | sort | xargs cat | md5sum)"
			cp "$A" mnt/out/out
			vcpio cp "$A" boot/cp
			vcpio exec cp --reflink=always "$A" boot/exec
			vcpio write $tree -o boot/write
			cp --reflink=always mnt/reflink/initramfs.cpio boot/reflink
			for copy in boot/*; do
				cmp "$A" "$copy"
				blocks shared "$copy" $tree
			done
			holds boot/out $tree
			stop
		done
	done
}

@test "plain cp --reflink=always shares the distro tree, as root and as a user, and its copy boots" {
	for folder in "$XFS" "$BTRFS"; do
		cd "$folder"
		distro_tree distro
		guest_script distro/check <<<'echo "= $(find /usr/lib/modules -type f | sort | xargs cat | md5sum)"'
		for prefix in env as_user; do
			if [[ $prefix == env ]]; then mounted distro; else mounted_by_user distro; fi
			$prefix cp --reflink=always mnt/reflink/initramfs.cpio through
			$prefix cat "$A" >virtual
			stop
			if [[ $prefix == env ]]; then mounted --as-link distro; else mounted_by_user --as-link distro; fi
			$prefix cp --reflink=always "$A" as-link
			stop
			for copy in through as-link; do
				cmp virtual $copy
				blocks shared $copy distro
			done
		done
		contains "$(BOOT_ARGUMENTS=rdinit=/check boot as-link -m 2048)" \
			"= $(find distro/usr/lib/modules -type f | sort | xargs cat | md5sum)"
	done
}

@test "GRUB reads and boots the staged distro archive from disks that are still mounted" {
	printf '%s\n' 'set root=hd0' \
		'linux /vmlinuz console=ttyS0 quiet panic=-1 rdinit=/check' 'initrd /initrd' boot >grub.cfg
	grub-mkimage -O i386-pc -p / -c grub.cfg -o grub.img biosdisk xfs btrfs linux boot
	cp "$(unpacked_package linux-image-amd64)"/boot/vmlinuz-* vmlinuz
	for type in btrfs xfs; do
		make_filesystem $type "$EXT4/$type" 1G
		disk=$EXT4/$type
		distro_tree "$disk/tree"
		sparse_file "$disk/tree/sparse"
		guest_script "$disk/tree/check" <<<'echo "= $(md5sum </sparse)"'
		if [[ $type == btrfs ]]; then
			vcpio write --sparse=auto "$disk/tree" -o "$disk/initrd"
		else
			vcpio stage --freeze=never "$disk/tree" -o "$disk/initrd"
		fi
		sync -f "$disk"
		cp --sparse=always "$disk.img" copy.img
		fails 1 "$([[ $type == xfs ]] && echo not found || echo read error)" grub-fstest copy.img cmp /initrd "$disk/initrd"
		vcpio stage "$disk/tree" -o "$disk/initrd" --kernel vmlinuz --entry "$disk/loader/entries"
		blocks shared "$disk/initrd" "$disk/tree"
		lsinitramfs "$disk/initrd" | grep -x sparse
		cp --sparse=always "$disk.img" copy.img
		grub-fstest copy.img cmp /initrd "$disk/initrd"
		contains "$(timeout 100 qemu-system-x86_64 -accel tcg -nic none -m 1024 -nographic -no-reboot \
			-kernel grub.img -drive file=copy.img,format=raw </dev/null)" "= $(md5sum <"$disk/tree/sparse")"
	done
}

@test "list agrees with bsdtar on the images of mkinitramfs and 3cpio" {
	image=$(debian_initrd linux-image-amd64)
	diff <(vcpio list "$image") <(bsdtar -tf "$image")
	distro_tree tree
	(cd tree && find . | sort | 3cpio --create --data-align 4096 ../image)
	diff <(vcpio list image) <(bsdtar -tf image)
}

@test "the kernel's gen_initramfs.sh gives the same bytes with either tool" {
	tar -xf "$(unpacked_package linux-source-6.12)"/usr/src/linux-source-6.12.tar.xz --strip-components 1 \
		linux-source-6.12/usr
	gcc -O2 -o usr/gen_init_cpio usr/gen_init_cpio.c
	distro_tree tree
	build() { sh usr/gen_initramfs.sh -o usr/initramfs_data.cpio -u squash -g squash -d @1700000000 usr/default_cpio_list tree; }
	build
	mv usr/initramfs_data.cpio theirs
	ln -s "$SCRATCH/real/vcpio" gen_init_cpio
	recipe_text "The kernel's own build" | sed "s,/usr/libexec/vcpio,$PWD," | sh -e
	vcpio diff theirs usr/initramfs_data.cpio
	build
	cmp theirs usr/initramfs_data.cpio
	(($(stat -c %s theirs) > 100000000))
}

@test "the newest coreutils share blocks too" {
	command -v micromamba || skip "needs micromamba"
	micromamba create -q -y -p "$EXT4/conda" -c conda-forge coreutils
	local PATH=$EXT4/conda/bin:$PATH
	echo "# $(cp --version | sed -n 1p)" >&3
	sample_tree
	mkdir boot
	mounted --outdir boot tree
	vcpio exec sh -ec 'cp --reflink=always $A boot/always; cp $A boot/cp; install $A boot/install; cat $A >boot/cat'
	cp "$A" mnt/out/out
	cp --reflink=always mnt/reflink/initramfs.cpio boot/link
	for copy in boot/*; do cmp "$A" "$copy"; done
	# conda-forge builds without copy_file_range, so only what tries FICLONE can share.
	for copy in boot/{always,cp,install,link}; do blocks shared "$copy" tree; done
}

# in_clean_debian RELEASE SCRIPT
in_clean_debian() {
	local root=$EXT4/$1
	bootstrap "$1" "$root" --variant=apt --include=git,mount
	git clone -q --bare "$TOP" "$root/srv/vcpio.git"
	cp "$SCRATCH/bin/blocks" "$root/srv"
	# The tree is moved to the namespace's root, because the kernel refuses user namespaces in a mere chroot.
	unshare --mount sh -ec 'mount --bind "$0" "$0"; for d in proc sys dev; do mount --rbind /$d "$0/$d"; done
		cd "$0"; mount --move . /
		exec chroot . env -u VCPIO_PRIVATE_MOUNTS PATH=/usr/sbin:/usr/bin bash -ec "$1"' "$root" "$2" 3>&-
}

INSTALL_AND_USE='
	git clone -q file:///srv/vcpio.git /root/vcpio && cd /root/vcpio
	tools/demo | grep "bytes are shared"
	cp "$(tools/package)" /srv/vcpio.deb
	tools/test plain tests/{archive,mount,reflink,out,cp,exec}.bats | grep -v "^ok" | tee /dev/stderr | grep " passed, 0 failed"
	cd /srv && rm -r /root/vcpio && apt-get install -qq -y ./vcpio.deb >/dev/null
	truncate -s 400M xfs.img && mkfs.xfs -q $MKFS xfs.img && mkdir xfs mnt && mount -o loop xfs.img xfs
	cp -a /usr/sbin xfs/tree
	mount -t fuse.vcpio xfs/tree mnt -o outdir=xfs
	cp mnt/initramfs.cpio mnt/out/out && vcpio cp mnt/initramfs.cpio xfs/cp && umount mnt
	./blocks shared xfs/out xfs/tree && ./blocks shared xfs/cp xfs/tree'

@test "the README's commands and the package work in a clean Debian 12" {
	in_clean_debian bookworm "MKFS=; $INSTALL_AND_USE"
}

@test "the README's commands and the package work in a clean Debian 13, on its coming XFS" {
	in_clean_debian trixie "MKFS='-n parent=1 -i exchange=1'; $INSTALL_AND_USE"
}

@test "Debian's image, shared with its files, takes at most a quarter of its space, and boots" {
	stock=$(debian_initrd linux-image-amd64)
	for folder in "$XFS" "$BTRFS"; do
		cd "$folder"
		distro_tree distro
		cp "$stock" initrd
		vcpio stage --freeze=never --share-with distro initrd -o initrd
		blocks shared initrd distro
		echo "# $(blocks own initrd) bytes of its own, of $(stat -c %s "$stock")" >&3
		((4 * $(blocks own initrd) <= $(stat -c %s "$stock")))
		diff <(lsinitramfs initrd | sort -u) <(lsinitramfs "$stock" | sort -u)
	done
	contains "$(boot initrd -m 1024)" "No root device specified"
}

@test "a Debian root filesystem from a tar, built by an ordinary user, boots with chage setgid shadow" {
	bootstrap bookworm debian.tar.gz --variant=minbase
	cat >check <<-'END'
		#!/bin/sh
		echo; stat -c '= %A %U:%G' /usr/bin/chage /; stat -c '= %t,%T %h' /dev/null /usr/bin/perl
		mount -t proc none /proc; echo o >/proc/sysrq-trigger; sleep 60
	END
	echo "file /init check 755 0 0" >extra.list
	chmod 777 .
	as_user vcpio write - extra.list -o initrd <debian.tar.gz
	equal "$(boot initrd -m 1024 | grep '^= ' | xargs)" "= -rwxr-sr-x root:shadow = drwxr-xr-x root:root = 1,3 1 = 0,0 2"
}
