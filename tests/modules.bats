#!/usr/bin/env bats
# The module and firmware lines. What they bring is judged by modprobe.

load common
load installed

# loads NAME: the files that kmod's modprobe would load in ./guest, all of which must be there.
loads() {
	local files
	files=$(modprobe -C /dev/null -d guest -S "$KERNEL" --show-depends "$1" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }')
	xargs ls -L <<<"$files" | sed 's,.*/,,' | sort | xargs
}

@test "a module brings its dependencies, by name or alias, and indexes that serve modprobe" {
	module lib/base
	module md/dm-mod depends=base
	module md/dm-crypt depends=dm-mod 'alias=pci:v1234d*'
	module unused
	index_modules
	for name in dm-crypt dm_crypt pci:v1234d5678; do
		unpack --module $name
		equal "$(files_in guest '*.ko')" "base.ko dm-crypt.ko dm-mod.ko"
		equal "$(loads $name)" "base.ko dm-crypt.ko dm-mod.ko"
	done
	cmp "guest/lib/modules/$KERNEL/modules.dep" "$MODULES/modules.dep"
}

@test "soft dependencies come too: of every line, of dependencies, of modprobe.d, and in a cycle" {
	module base 'softdep=pre: crypto-sum none' 'softdep=post: second' weakdep=weak
	module top depends=base
	for name in fast slow; do module $name alias=crypto-sum; done
	module second 'softdep=pre: top'
	for name in weak configured masked; do module $name; done
	text_file root/etc/modprobe.d/a.conf 'softdep top post: configured'
	text_file root/lib/modprobe.d/b.conf 'softdep weak post: masked'
	ln -s /dev/null root/etc/modprobe.d/b.conf
	index_modules
	unpack --module top
	equal "$(files_in guest '*.ko')" "base.ko configured.ko fast.ko second.ko slow.ko top.ko weak.ko"
}

@test "compressed modules stay as they are, and their firmware is found as the kernel finds it" {
	module a firmware=a/one.bin firmware=missing.bin 'firmware=glob/*.fw'
	module b depends=a firmware=link.bin
	xz --check=crc32 "$MODULES/kernel/a.ko"
	zstd -q --rm "$MODULES/kernel/b.ko"
	for name in a/one.bin updates/a/one.bin a/other.bin glob/x.fw glob/y.fw.xz glob/z.txt real.bin.zst built.bin; do
		text_file root/lib/firmware/$name $name
	done
	ln -s real.bin.zst root/lib/firmware/link.bin.zst
	echo kernel/inside.ko >"$MODULES/modules.builtin"
	printf 'inside.firmware=built.bin\0inside.alias=fs-inside\0' >"$MODULES/modules.builtin.modinfo"
	index_modules
	unpack --module b --module inside --module fs-inside
	for name in a.ko.xz b.ko.zst; do cmp {root,guest}"/lib/modules/$KERNEL/kernel/$name"; done
	equal "$(cd guest/lib/firmware && find . ! -type d -printf '%P\n' | sort | xargs)" \
		"built.bin glob/x.fw glob/y.fw.xz link.bin.zst real.bin.zst updates/a/one.bin"
}

@test "a firmware line takes names, patterns and folders" {
	for name in i915/a i915/deep/b amd/c.xz amd/d single other; do text_file root/lib/firmware/$name $name; done
	ln -s . root/lib/firmware/i915/loop
	printf 'firmware i915/* amd/c /lib/firmware/single\noptional firmware none/*\n' >list
	unpack list
	equal "$(files_in guest '*')" "a b c.xz single"
	equal "$(cat guest/lib/firmware/i915/loop/deep/b)" i915/deep/b
	for _ in 1 2; do vcpio write -q --sysroot root list -o root/lib/firmware/i915/out; done
	cmp image root/lib/firmware/i915/out
	fails 1 "none/* is not in $PWD/root/lib/firmware" vcpio list --sysroot root - <<<'firmware none/*'
}

@test "missing modules, indexes and versions are errors that say what to do" {
	module base
	module top depends=base
	list=(vcpio list --sysroot root --kver "$KERNEL")
	fails 1 "--module: $PWD/$MODULES has no modules.dep; run: depmod -b $PWD/root $KERNEL" "${list[@]}" --module top
	index_modules
	fails 1 "--kver $KERNEL" vcpio list --sysroot root --module top
	fails 1 "none is not a module or an alias in $PWD/$MODULES" "${list[@]}" --module none
	"${list[@]}" - <<<'optional module none top' | grep top.ko
	echo text >"$MODULES/kernel/base.ko"
	fails 1 "top needs base, which is damaged, or no module" "${list[@]}" --module top
	rm "$MODULES/kernel/base.ko"
	fails 1 "top needs base, which is in the index, but $PWD/$MODULES/kernel/base.ko is missing" "${list[@]}" --module top
	fails 2 "expected a version" vcpio list --kver ../x --module top
}

@test "--kmoddir takes the version from its name, and a module for another is warned of" {
	module top
	index_modules
	vcpio list --kmoddir "$MODULES" --module top | grep "lib/modules/$KERNEL/kernel/top.ko"
	vcpio list --kmoddir "$MODULES" --kver 7.0 --module top 2>warnings | grep lib/modules/7.0/kernel/top.ko
	contains "$(cat warnings)" "top.ko is for Linux $KERNEL, but goes into /lib/modules/7.0"
}

@test "the indexes hold over a base image, whose own modules stay loadable" {
	for name in old new; do module $name; done
	mkdir -p "base/usr/lib/modules/$KERNEL/kernel"
	ln -s usr/lib base/lib
	cp "$MODULES/kernel/old.ko" "base/lib/modules/$KERNEL/kernel/"
	depmod -b base "$KERNEL" 2>/dev/null
	pack base >base.cpio
	xz --check=crc32 "$MODULES"/kernel/*.ko
	index_modules
	unpack --module new base.cpio
	equal "$(loads new) $(loads old)" "new.ko.xz old.ko.xz"
	cmp "guest/lib/modules/$KERNEL/kernel/old.ko.xz" "base/lib/modules/$KERNEL/kernel/old.ko"
	echo "file /lib/modules/$KERNEL/modules.dep /dev/null 644 0 0" >list
	unpack --module new base.cpio list
	[[ ! -s guest/lib/modules/$KERNEL/modules.dep ]]
	cp "base/lib/modules/$KERNEL/kernel/"{old,foreign}.ko
	pack base >base.cpio
	fails 1 "base.cpio: has usr/lib/modules/$KERNEL/kernel/foreign.ko, which modprobe would no longer find" \
		vcpio list --sysroot root --kver "$KERNEL" --module new base.cpio
	unpack --module new base 2>warnings
	contains "$(cat warnings)" "foreign.ko is not in the indexes, so insmod will load it, but not modprobe"
}

@test "a rebuilt module overrides the installed one, however that is compressed" {
	module top
	xz --check=crc32 "$MODULES/kernel/top.ko"
	index_modules
	MODULES=overlay/lib/modules/$KERNEL module top version=rebuilt
	unpack --module top overlay
	equal "$(modinfo -b guest -k "$KERNEL" -F version top)" rebuilt
	unpack overlay - <<<'module top'
	cmp {root,guest}"/lib/modules/$KERNEL/kernel/top.ko.xz"
}

@test "a base image for another kernel is warned of, and so is one that lacks a new dependency" {
	for name in added needed; do module $name; done
	module old depends=needed
	index_modules
	MODULES=base/lib/modules/$KERNEL module old
	unpack --module added base 2>warnings
	equal "$(cat warnings)" "vcpio: warning: base: by the installed indexes, old.ko needs needed.ko; add that as a module"
	mv base/lib/modules/{"$KERNEL",5.10}
	unpack --module added base 2>warnings
	equal "$(cat warnings)" "vcpio: warning: base has modules for Linux 5.10, but those that are added are for $KERNEL; see --kver"
}

@test "near misses of a name, a folder and an index say what to do" {
	module base
	module top depends=base
	index_modules
	for folder in root root/lib/modules "$MODULES/kernel"; do
		fails 1 "try --kmoddir $PWD/$MODULES" vcpio list --kmoddir "$folder" --module top
	done
	fails 1 "./my.o is not the path of a module" vcpio list --kmoddir "$MODULES" --module ./my.o
	mv "$MODULES/kernel/base.ko" root/
	ln -s /base.ko "$MODULES/kernel/"
	unpack --module top 2>warnings
	equal "$(loads top)$(cat warnings)" "base.ko top.ko"
	echo kernel/late.ko: >>"$MODULES/modules.dep"
	fails 1 "late is in modules.dep, but libkmod cannot find it through" vcpio list --kmoddir "$MODULES" --module late
}

@test "a firmware folder that cannot be read to its end is an error, not a part of the files" {
	mkdir -p root/lib/firmware/big
	(cd root/lib/firmware/big && touch firmware-{1..3000})
	echo 'firmware big' >list
	equal "$(vcpio list --sysroot root list | grep -c big/)" 3000
	fails 1 "firmware/big: cannot read: Input/output error" \
		traced -P "$PWD/root/lib/firmware/big" -e inject=getdents64:error=EIO:when=2 vcpio write --sysroot root list -o out
	[[ ! -e out ]]
}

@test "firmware and a modprobe.d file that may not be read do not go missing in silence" {
	needs_root
	module top firmware=closed/one.bin
	module other
	text_file root/lib/firmware/closed/one.bin one
	text_file root/etc/modprobe.d/a.conf 'softdep other post: top'
	index_modules
	chmod 700 root/lib/firmware/closed root/etc/modprobe.d/a.conf
	list=(vcpio list --sysroot root --kver "$KERNEL" --module)
	fails 1 "firmware/closed: Permission denied" as_user "${list[@]}" top
	fails 0 "a.conf: cannot open: Permission denied, so any modules" as_user "${list[@]}" other
	fails 1 "a.conf: cannot read: Input/output error" \
		traced -P "$PWD/root/etc/modprobe.d/a.conf" -e inject=read,pread64:error=EIO "${list[@]}" other
}

# A system in which `module top symbol:in_base fs-inside inside` reads all five binary indexes, and
# only the soft dependencies in modprobe.d lead to the aliases.
indexed_system() {
	module base 'alias=pci:v12d*' 'alias=pci:v12d*sv*'
	module other alias=crypto-sum
	module top depends=base
	text_file root/etc/modprobe.d/a.conf 'softdep top pre: crypto-sum post: pci:v12d34'
	echo kernel/inside.ko >"$MODULES/modules.builtin"
	printf 'inside.alias=fs-inside\0' >"$MODULES/modules.builtin.modinfo"
	index_modules
	echo 'module top symbol:in_base fs-inside inside' >list
	LIST=(timeout -s KILL 5 vcpio list --sysroot root --kver "$KERNEL" list)
}

@test "a damaged binary index is an error that names it" {
	indexed_system
	for name in dep alias symbols builtin builtin.alias; do
		index=$MODULES/modules.$name.bin
		cp "$index" sound
		for size in 4 20 -1; do
			truncate -s $size "$index"
			fails 1 "$index is damaged; run depmod again" "${LIST[@]}"
			cp sound "$index"
		done
	done
	index=$MODULES/modules.alias.bin
	printf '\0' | dd of="$index" bs=1 seek=13 conv=notrunc status=none
	fails 1 "$index is damaged; run depmod again" "${LIST[@]}"
	# A root whose child for * is the root itself.
	printf '\xb0\x07\xf4\x57\0\2\0\1\x20\0\0\x0c**\x20\0\0\x0c' >"$index"
	fails 1 "$index is damaged; run depmod again" "${LIST[@]}"
	rm "$index" && mkfifo "$index"
	fails 1 "$index is damaged; run depmod again" "${LIST[@]}"
}

# bats test_tags=slow
@test "no changed byte in a binary index makes libkmod spin or crash" {
	indexed_system
	python3 - "$MODULES" "${LIST[@]}" <<-'END'
		import pathlib, subprocess, sys
		for index in pathlib.Path(sys.argv[1]).glob("modules.*.bin"):
		    sound = index.read_bytes()
		    for at, byte in ((at, byte) for at in range(len(sound)) for byte in (0, 255)):
		        index.write_bytes(sound[:at] + bytes([byte]) + sound[at + 1:])
		        run = subprocess.run(sys.argv[2:], capture_output=True)
		        assert run.returncode == 0 or (run.returncode == 1 and run.stderr), (index, at, run)
		    index.write_bytes(sound)
	END
}

@test "a mount follows a rebuilt module and new indexes, and warns of old ones" {
	module top
	module base
	index_modules
	mounted --kmoddir "$MODULES" --module top
	module top version=2
	bsdtar -xOf "$A" '*/top.ko' | cmp - "$MODULES/kernel/top.ko"
	module top depends=base
	contains "$(names_in "$A")" kernel/base.ko
	vcpio list --kmoddir "$MODULES" --module top 2>&1 >/dev/null | grep 'top needs base, but the index.*run depmod again'
	index_modules
	bsdtar -xOf "$A" '*/modules.dep' | grep -x 'kernel/top.ko: kernel/base.ko'
}

# bats test_tags=guest
@test "the guest workload boots from the mount, with kmod's modprobe and with busybox's" {
	debian_initrd linux-image-cloud-amd64 >/dev/null # for its indexes
	guest_workload
	echo "file /busybox $(unpacked_program busybox-static busybox) 755 0 0" >>guest.list
	echo '/busybox rmmod dm_crypt dm_mod && /busybox modprobe dm-crypt && grep -o ^dm_crypt /proc/modules' >>overlay/init
	mounted --kmoddir "$(unpacked_package linux-image-cloud-amd64)"/lib/modules/* guest.list overlay
	vcpio verify --strict "$A"
	console=$(boot "$A" -drive file=disk.img,format=raw,if=virtio)
	passes_workload "$console"
	grep -qx dm_crypt <<<"$console"
}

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
	equal "$(bsdtar -xOf image .vcpio/modules | xargs)" "zed aliased my_own virtio_blk virtio_net"
}
