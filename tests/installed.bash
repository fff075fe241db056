# shellcheck shell=bash
# Small systems in ./root, for tests of programs and modules.

export LIBS=/usr/lib/x86_64-linux-gnu KERNEL=6.1.0-test MODULES=root/lib/modules/6.1.0-test

# With this machine's loader and C library, and laid out as Debian is.
small_root() {
	mkdir -p root/{usr/{bin,sbin,lib64},etc} "root$LIBS"
	ln -s usr/{bin,sbin,lib,lib64} root/
	cp "$LIBS"/{libc.so.6,ld-linux-x86-64.so.2} "root$LIBS/"
	ln -s /lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 root/usr/lib64/
}

# library PATH [OPTION...]: in ./root. It prints its path when it is loaded.
library() {
	make_folder_of "root$1"
	printf 'int puts(const char *); __attribute__((constructor)) static void f(void) { puts("%s"); }' "$1" |
		${TEST_CC:-gcc} -xc - -xnone -shared -fPIC -o "root$1" -Wl,--no-as-needed,-soname,"${1##*/}" "${@:2}"
}

# program PATH [OPTION...]: in ./root. It prints "ran".
program() {
	make_folder_of "root$1"
	echo 'int puts(const char *); int main(void) { puts("ran"); }' |
		${TEST_CC:-gcc} -xc - -xnone -o "root$1" -Wl,--no-as-needed,--allow-shlib-undefined "${@:2}" 2>&1 |
		{ ! grep -v 'warning.*not found'; }
}

# script PATH LINE
script() {
	text_file "root$1" "$2"
	chmod +x "root$1"
}

# unpack SOURCE...: into ./guest, as the kernel would, by way of ./image.
unpack() {
	rm -rf guest
	mkdir guest
	vcpio write -q --flatten --sysroot root --kver "$KERNEL" "$@" -o image
	bsdtar -xpf image -C guest
}

# starts PATH OUTPUT: in ./guest, which has no /proc and no ld.so.cache. Lines become words.
starts() {
	local output
	needs_root
	output=$(chroot guest "$1")
	equal "${output//$'\n'/ }" "$2"
}

# module PATH [KEY=VALUE...]: below $MODULES/kernel. With depends=, it uses those modules' symbols.
module() {
	local name=${1##*/} info other file=$MODULES/kernel/$1.ko
	make_folder_of "$file"
	{
		printf '.section __ksymtab_strings,"a"\n.asciz "in_%s"\n.section .modinfo,"a"\n' "${name//-/_}"
		printf '.asciz "%s"\n' "${@:2}" "vermagic=$KERNEL SMP"
		for info in "${@:2}"; do
			[[ $info != depends=* ]] || for other in $(tr ,- ' _' <<<"${info#*=}"); do echo ".quad in_$other"; done
		done
	} | as -o "$file"
}

index_modules() {
	touch "$MODULES"/modules.{order,builtin,builtin.modinfo}
	depmod -b root "$KERNEL"
}

# loads NAME: the files that kmod's modprobe would load in ./guest, all of which must be there.
loads() {
	local files
	files=$(modprobe -C /dev/null -d guest -S "$KERNEL" --show-depends "$1" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
	xargs ls -L <<<"$files" | sed 's,.*/,,' | sort | xargs
}

# files_in FOLDER PATTERN: the names of its regular files, sorted, on one line.
files_in() {
	find "$1" -type f -name "$2" -printf '%f\n' | sort | xargs
}

export GUEST_PROGRAMS='bash ls cat mount modprobe mkfs.xfs mkfs.btrfs strace find grep sed tar gzip ps dmesg'
export GUEST_MODULES='xfs btrfs ext4 loop virtio_pci virtio_blk virtio_net dm-crypt nvme overlay'

# Makes guest.list, disk.img, and an /init in ./overlay that prints "ok NAME" for each thing it tries.
guest_workload() {
	printf 'program %s\nmodule %s\n' "$GUEST_PROGRAMS" "$GUEST_MODULES" >guest.list
	truncate -s 300M disk.img
	mkdir -p overlay/{proc,dev,mnt}
	cat >overlay/init <<-EOF
		#!/bin/bash
		echo
		mount -t proc proc /proc && mount -t devtmpfs dev /dev
		for program in $GUEST_PROGRAMS; do
			option=--version
			[[ \$program != mkfs.xfs ]] || option=-V
			\$program \$option >/dev/null && echo "ok \$program"
		done
		for module in $GUEST_MODULES; do modprobe \$module && echo "ok \$module"; done
		mkfs.xfs -q /dev/vda && mount /dev/vda /mnt && grep -q '/mnt xfs' /proc/mounts && echo "ok disk"
	EOF
	chmod +x overlay/init
}

# passes_workload CONSOLE
passes_workload() {
	equal "$(sed -n 's/^ok //p' <<<"$1" | xargs)" "$GUEST_PROGRAMS $GUEST_MODULES disk" || equal "$1" ""
}
