#!/usr/bin/env bats
# The module and firmware lines. What they bring is judged by modprobe.

load common
load installed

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

@test "modules are not those of the running kernel where a source or the staged kernel is another" {
	running=$(uname -r)
	KERNEL=$running MODULES=root/lib/modules/$running module added
	KERNEL=$running MODULES=root/lib/modules/$running index_modules
	module added
	index_modules
	MODULES=base/lib/modules/$KERNEL module added
	fails 1 "base has modules for Linux $KERNEL, and this machine runs $running; choose with --kver" \
		vcpio write --sysroot root --module added base -o image
	kernels bzimage "$KERNEL" >vmlinuz
	mkdir boot
	vcpio stage -q --freeze=never --sysroot root --module added --kernel vmlinuz --entry boot/entries -o boot/image
	equal "$(names_in boot/image | grep added.ko | grep -o 'modules/[^/]*')" "modules/$KERNEL"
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
