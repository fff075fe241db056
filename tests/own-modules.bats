#!/usr/bin/env bats
# Modules that are not installed: by path, from a build tree and in the sources. modprobe judges.

load common
load installed

# own_module FILE [KEY=VALUE...]: one that is not installed.
own_module() {
	local name=${1##*/}
	MODULES=$LOGS/own module "${name%.ko}" "${@:2}"
	make_folder_of "$1"
	mv "$LOGS/own/kernel/$name" "$1"
}

@test "a module that is named by its path brings its dependencies, and the indexes describe it" {
	module lib/base
	module md/dm-mod depends=base firmware=one.bin
	module unused
	text_file root/lib/firmware/one.bin one
	index_modules
	own_module out/lower.ko depends=dm-mod 'alias=pci:v1234d*'
	own_module out/my-upper.ko depends=lower
	xz --check=crc32 out/lower.ko
	unpack --module ./out/my-upper.ko --module "$PWD/out/lower.ko.xz" 2>warnings
	equal "$(loads my_upper)$(cat warnings)" "base.ko dm-mod.ko lower.ko.xz my-upper.ko"
	equal "$(loads pci:v1234d5678)" "base.ko dm-mod.ko lower.ko.xz"
	equal "$(files_in guest '*.ko*') $(files_in guest one.bin)" "base.ko dm-mod.ko lower.ko.xz my-upper.ko one.bin"
	cmp out/lower.ko.xz "guest/lib/modules/$KERNEL/updates/lower.ko.xz"
	grep -x 'updates/my-upper.ko: updates/lower.ko.xz kernel/md/dm-mod.ko kernel/lib/base.ko' "guest/lib/modules/$KERNEL/modules.dep"
	mv image first
	unpack --list-dir out - <<<$'module my_upper *.ko *.ko.xz\noptional module none.ko'
	cmp first image
}

@test "a module that is named by its path replaces the installed one, also in a base image" {
	module base
	module top depends=base
	xz --check=crc32 "$MODULES"/kernel/*.ko
	index_modules
	own_module base.ko version=rebuilt
	unpack --module top --module base.ko
	equal "$(files_in guest '*.ko*') $(loads top)" "base.ko top.ko.xz base.ko top.ko.xz"
	pack root | gzip >base.img
	unpack --module base.ko base.img
	equal "$(modinfo -b guest -k "$KERNEL" -F version base) $(loads top)" "rebuilt base.ko top.ko.xz"
}

@test "new indexes keep the modules of images, tars and folders loadable" {
	for source in packed raw tar folder; do
		MODULES=$source/lib/modules/$KERNEL module "$source-base"
		MODULES=$source/lib/modules/$KERNEL module "$source-top" "depends=$source-base" "alias=fs-$source"
	done
	echo kernel/inside.ko >"packed/lib/modules/$KERNEL/modules.builtin"
	pack packed | zstd -q >packed.img
	pack raw >raw.img
	tar -czf some.tar.gz -C tar lib
	own_module own.ko
	mkdir guest
	vcpio write -q --kver "$KERNEL" packed.img raw.img some.tar.gz folder --module own.ko -o forwarded
	vcpio write -q --flatten forwarded -o image
	bsdtar -xpf image -C guest
	for source in packed raw tar folder; do equal "$(loads "fs-$source")" "$source-base.ko $source-top.ko"; done
	equal "$(loads own)" own.ko
	modprobe -C /dev/null -d guest -S "$KERNEL" --show-depends inside | grep builtin
}

@test "a module by path that could not be loaded is an error that says why" {
	own_module alone.ko
	own_module top.ko depends=base
	list=(vcpio list --kver "$KERNEL")
	"${list[@]}" --module alone.ko | grep "$KERNEL/modules.dep.bin"
	fails 1 "top.ko needs base, which cannot be found: /lib/modules/$KERNEL is missing" "${list[@]}" --module top.ko
	fails 1 "alone.ko is for Linux $KERNEL, and this machine runs $(uname -r); choose with --kver" vcpio list --module alone.ko
	mkdir -p "$MODULES"
	echo kernel/alone.ko >"$MODULES/modules.builtin"
	index_modules
	list+=(--sysroot root)
	fails 1 "alone.ko cannot be loaded, since Linux $KERNEL has alone built in" "${list[@]}" --module alone.ko
	fails 1 "top.ko needs base, which is not a module or an alias in $PWD/$MODULES; name its file too" "${list[@]}" --module top.ko
	fails 1 "none.ko is missing" "${list[@]}" --module none.ko
	text_file other/top.ko text
	fails 1 "top.ko is damaged, or no module" "${list[@]}" --module other/top.ko
	fails 1 "are both the module top; name only one" "${list[@]}" --module top.ko --module other/top.ko
	cp top.ko 'my top.ko'
	fails 1 "my top.ko has a name that modprobe cannot take" "${list[@]}" --module 'my top.ko'
	own_module base.ko depends=top
	fails 1 "depmod cannot index the modules: Cycle detected" "${list[@]}" --module top.ko --module base.ko
}

@test "depmod is found without sbin in PATH, leaves nothing, and is not run for installed modules" {
	needs_root
	module base
	index_modules
	own_module top.ko depends=base
	mkdir -m 1777 scratch
	list=(vcpio list --sysroot root --kver "$KERNEL" --module)
	as_user env TMPDIR="$PWD/scratch" PATH="$(dirname "$(type -P vcpio)")" "${list[@]}" top.ko | grep updates/top.ko
	mkdir broken
	printf '#!/bin/sh\necho "depmod: ERROR: no luck" >&2\nexit 1\n' >broken/depmod
	chmod +x broken/depmod
	TMPDIR=$PWD/scratch PATH=$PWD/broken:$PATH fails 1 "depmod cannot index the modules: no luck" "${list[@]}" top.ko
	PATH=$PWD/broken:$PATH "${list[@]}" base | grep base.ko
	equal "$(ls -A scratch)" ""
	TMPDIR=$PWD/none fails 1 "set TMPDIR to another folder" "${list[@]}" top.ko
}

@test "a pattern brings each module whose name it matches, and an alias may still hold a star" {
	module virtio
	module virtio-blk depends=virtio
	module virtio_net
	module other 'alias=pci:v12d*'
	echo kernel/inside.ko >"$MODULES/modules.builtin"
	index_modules
	unpack --module 'virtio*' --module 'insi?e'
	equal "$(files_in guest '*.ko')" "virtio-blk.ko virtio.ko virtio_net.ko"
	unpack - <<<$'module virtio-[m-o]et pci:v12d*\noptional module none*'
	equal "$(files_in guest '*.ko')" "other.ko virtio_net.ko"
	fails 1 "none* matches no module in $PWD/$MODULES" vcpio list --kmoddir "$MODULES" --module 'none*'
}

@test "a renamed module serves those that need it under its name in the kernel" {
	module nvidia name=nvidia
	module nvidia-drm name=nvidia_drm depends=nvidia
	mkdir -p "$MODULES/updates/dkms"
	for end in .ko -drm.ko; do mv "$MODULES/kernel/nvidia$end" "$MODULES/updates/dkms/nvidia-current$end"; done
	index_modules
	for name in nvidia-current-drm nvidia-drm; do
		unpack --module $name 2>warnings
		equal "$(loads nvidia-current-drm)$(cat warnings)" "nvidia-current-drm.ko nvidia-current.ko"
	done
	own_module peer.ko depends=nvidia
	unpack --module peer.ko
	equal "$(loads peer)" "nvidia-current.ko peer.ko"
	vcpio verify image 2>&1 | { ! grep module; }
}

# build_tree: in ./linux, with some real modules, laid out as the kernel's build leaves them.
build_tree() {
	local kernel path
	kernel=$(unpacked_package linux-image-cloud-amd64)
	KERNEL=$(kernel_version "$kernel")
	text_file linux/include/config/kernel.release "$KERNEL"
	cp "$kernel/lib/modules/$KERNEL"/modules.builtin{,.modinfo} linux/
	for path in fs/fat/{fat,vfat} fs/nls/nls_ascii drivers/block/loop; do
		make_folder_of "linux/$path"
		xzcat -f "$kernel/lib/modules/$KERNEL/kernel/$path".ko* >"linux/$path.ko"
		echo "$path.o" >>linux/modules.order
	done
}

@test "--kmoddir takes a build tree as it is, with its version, aliases and built-in modules" {
	build_tree
	before=$(describe linux)
	mkdir guest
	vcpio write -q --kmoddir linux --module fs-vfat --module 'nls_a*' --module unix --module net-pf-1 --depfile rule -o image
	bsdtar -xpf image -C guest
	equal "$(loads vfat) / $(files_in guest '*.ko')" "fat.ko vfat.ko / fat.ko nls_ascii.ko vfat.ko"
	modprobe -C /dev/null -d guest -S "$KERNEL" --show-depends unix | grep builtin
	for name in include/config/kernel.release modules.order fs/fat/fat.ko; do grep -x "linux/$name:" rule; done
	equal "$(describe linux)" "$before"
	vcpio write -q --kmoddir linux --module vfat -o image
	sed -i 's/o$/ko/' linux/modules.order
	vcpio verify --kmoddir linux image --module vfat
	rm linux/fs/fat/fat.ko
	fails 1 "vfat needs fat, which is in modules.order, but $PWD/linux/fs/fat/fat.ko is missing; run make modules" \
		vcpio list --kmoddir linux --module vfat
}

@test "a mount follows a module by path and a build tree, and indexes them only when they change" {
	MODULES=built module base
	text_file built/include/config/kernel.release "$KERNEL"
	echo kernel/base.o >built/modules.order
	own_module top.ko
	text_file overlay/motd one
	mkdir counting
	printf '#!/bin/sh\necho >>%s/runs\nexec %s "$@"\n' "$PWD" "$(type -P depmod)" >counting/depmod
	chmod +x counting/depmod
	PATH=$PWD/counting:$PATH mounted --kmoddir built --module top.ko overlay
	text_file overlay/motd two
	equal "$(bsdtar -xOf "$A" motd '*/modules.dep' | xargs) $(wc -l <runs)" "two updates/top.ko: 1"
	own_module top.ko depends=base
	bsdtar -xOf "$A" '*/modules.dep' | grep -x 'updates/top.ko: kernel/kernel/base.ko'
	MODULES=built module base alias=fs-new
	bsdtar -xOf "$A" '*/modules.alias' | grep -x 'alias fs-new base'
}

@test "a firmware folder is taken from each place in which the kernel looks" {
	for name in updates/i915/a i915/{a,b} "$KERNEL/i915/c.xz"; do text_file "root/lib/firmware/$name" "$name"; done
	unpack - <<<'firmware i915'
	equal "$(cd guest/lib/firmware && find . -type f -printf '%P\n' | sort | xargs)" "$KERNEL/i915/c.xz i915/a i915/b updates/i915/a"
}

# set_machine FILE BYTE: the architecture in its ELF header.
set_machine() {
	printf %b "$2" | dd of="$1" bs=1 seek=18 conv=notrunc status=none
}

@test "modules for another architecture than the programs are refused, and verify warns of them" {
	mkdir -p root/bin
	echo nop | as --32 -o start.o && ld -m elf_i386 -e 0 start.o -o root/bin/old
	module native
	module foreign
	set_machine "$MODULES/kernel/foreign.ko" '\xb7'
	index_modules
	list=(vcpio list --sysroot root --kver "$KERNEL")
	"${list[@]}" --program old --module native
	fails 1 "foreign.ko is for arm64, and the program old is for 32-bit x86" "${list[@]}" --program old --module foreign
	fails 1 "foreign.ko is for arm64, and $PWD/$MODULES/kernel/native.ko is for x86-64" "${list[@]}" --module native --module foreign
	cp root/bin/old root/init
	vcpio write -q root -o image
	contains "$(vcpio verify image 2>&1)" "kernel/foreign.ko is for arm64, and /init is for 32-bit x86"
}

@test "a real module for another architecture is indexed with its dependencies" {
	local kernel
	kernel=$(unpacked_package linux-image-cloud-arm64 arm64)
	KERNEL=$(kernel_version "$kernel")
	mkdir root
	for name in fat vfat; do xzcat -f "$kernel/lib/modules/$KERNEL/kernel/fs/fat/$name".ko* >$name.ko; done
	unpack --module '*.ko'
	equal "$(loads vfat)" "fat.ko vfat.ko"
}

@test "verify warns of a module whose dependency is neither in the image nor built in" {
	module base
	module top depends=base,inside
	xz --check=crc32 "$MODULES/kernel/top.ko"
	echo kernel/inside.ko >"$MODULES/modules.builtin"
	for compression in "" --compress=zstd; do
		vcpio write -q ${compression:+"$compression"} root -o image
		vcpio verify image 2>&1 | { ! grep module; }
		vcpio write -q ${compression:+"$compression"} --exclude base.ko root -o image
		equal "$(vcpio verify image 2>&1 | grep module)" \
			"vcpio: warning: /lib/modules/$KERNEL/kernel/top.ko.xz needs the module base, which the image lacks"
	done
	vcpio verify "$(debian_initrd linux-image-cloud-amd64)" 2>&1 | { ! grep module; }
}

# compile_module NAME: ./NAME/NAME.ko from the C on stdin, against the headers of Debian's cloud kernel.
compile_module() {
	local version package
	version=$(kernel_version "$(unpacked_package linux-image-cloud-amd64)")
	mkdir -p headers "$1"
	for package in "linux-headers-$version" "linux-headers-${version%-cloud-amd64}-common" linux-kbuild; do
		[[ $package != linux-kbuild ]] ||
			package=$(readlink headers/usr/src/linux-headers-*-amd64/scripts | grep -o 'linux-kbuild-[^/]*')
		cp -a "$(unpacked_package "$package")/." headers/
	done
	sed -i "s| /usr/src/| $PWD/headers/usr/src/|" "headers/usr/src/linux-headers-$version/Makefile"
	cat >"$1/$1.c"
	echo "obj-m := $1.o" >"$1/Kbuild"
	make -s -C "headers/usr/src/linux-headers-$version" M="$PWD/$1" modules
}

# bats test_tags=guest
@test "a module that is compiled out of tree loads by either modprobe, by its path or from a folder" {
	debian_initrd linux-image-cloud-amd64 >/dev/null # for its indexes
	compile_module hello <<-'END'
		#include <linux/device-mapper.h>
		#include <linux/module.h>
		static struct target_type target = { .name = "hello", .module = THIS_MODULE };
		static int start(void) { return dm_register_target(&target); }
		static void stop(void) { dm_unregister_target(&target); }
		module_init(start);
		module_exit(stop);
		MODULE_LICENSE("GPL");
	END
	busybox_tree tree
	rm tree/bin/modprobe
	guest_script tree/init <<-'END'
		mount -t proc proc /proc
		for modprobe in /sbin/modprobe "busybox modprobe"; do
			$modprobe hello && echo loaded $(cut -d' ' -f1 /proc/modules) && rmmod hello dm_mod
		done
	END
	mkdir suite
	cp hello/hello.ko suite/
	for way in "--module ./hello/hello.ko" "--with-needs suite"; do
		# shellcheck disable=SC2086
		vcpio write -q --kmoddir "$(unpacked_package linux-image-cloud-amd64)"/lib/modules/* --program modprobe $way tree -o image
		console=$(boot image)
		equal "$(grep -cx 'loaded hello dm_mod' <<<"$console")" 2 || equal "$console" ""
	done
}

@test "with --with-needs, a module in a folder, a tar or an image brings what the sources lack" {
	module base firmware=one.bin
	module unused
	text_file root/lib/firmware/one.bin one
	index_modules
	own_module suite/tests/lower.ko depends=base
	own_module suite/tests/upper.ko depends=lower
	xz --check=crc32 suite/tests/upper.ko
	head -c 99 suite/tests/upper.ko.xz >suite/tests/damaged.ko.xz
	tar -cf suite.tar -C suite tests
	pack suite | gzip >suite.img
	for source in suite suite.tar suite.img; do
		vcpio write -q --sysroot root --kver "$KERNEL" --with-needs $source -o forwarded 2>warnings
		unpack forwarded 2>/dev/null
		equal "$(files_in guest '*.ko') $(files_in guest one.bin)$(cat warnings)" "base.ko lower.ko one.bin"
		grep -x 'updates/upper.ko.xz: updates/lower.ko kernel/base.ko' "guest/lib/modules/$KERNEL/modules.dep"
		equal "$(readlink "guest/lib/modules/$KERNEL/updates/lower.ko")" /tests/lower.ko
	done
	unpack --with-needs --module upper suite
	rm "$MODULES/kernel/base.ko"
	index_modules
	fails 1 "/tests/lower.ko needs base, which is not a module" vcpio list --kmoddir "$MODULES" --with-needs suite
	fails 1 "/tests/lower.ko needs base for Linux $KERNEL, but modules are taken from $(uname -r)" vcpio list --with-needs suite
}

@test "with --with-needs, modules that lack nothing need no installed kernel, and keep their indexes" {
	own_module suite/alone.ko
	vcpio list --kver "$KERNEL" --with-needs suite | grep "$KERNEL/updates/alone.ko"
	contains "$(vcpio list --with-needs suite 2>&1)" "/alone.ko is for Linux $KERNEL and not $(uname -r), so modprobe will not"
	module base
	module top depends=base
	index_modules
	pack root | gzip >base.img
	vcpio write -q base.img -o plain
	vcpio write -q --kver "$KERNEL" --with-needs base.img -o image
	cmp plain image
	MODULES=overlay/lib/modules/$KERNEL module added depends=top
	rm -r root/lib
	unpack --with-needs base.img overlay
	equal "$(loads added)" "added.ko base.ko top.ko"
}

@test "a mount follows a module that appears in a folder, and what that comes to need" {
	module base
	index_modules
	mkdir suite
	mounted --kmoddir "$MODULES" --with-needs suite
	own_module suite/top.ko
	bsdtar -xOf "$A" '*/modules.dep' | grep -x updates/top.ko:
	own_module suite/top.ko depends=base
	bsdtar -xOf "$A" '*/modules.dep' | grep -x 'updates/top.ko: kernel/base.ko'
}

@test "a guest gets the names of the modules to load, in the order in which they were named" {
	for name in zed virtio-net virtio_blk base; do module $name; done
	module aliased alias=fs-some depends=base
	echo kernel/inside.ko >"$MODULES/modules.builtin"
	printf 'kernel/%s.ko\n' virtio_blk virtio-net >"$MODULES/modules.order"
	index_modules
	own_module my-own.ko depends=base
	echo 'module inside fs-some zed my-own.ko' >first
	echo 'module virtio*' >second
	vcpio write -q --guest --kmoddir "$MODULES" --module zed first second -o image
	equal "$(bsdtar -xOf image .vcpio/modules | paste -sd,)" "zed,aliased,zed,my_own,virtio_blk virtio_net"
}
