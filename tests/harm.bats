#!/usr/bin/env bats
# Where a shared image would do harm. tools/acceptance has GRUB under OVMF, and a newer dracut.
# bats file_tags=shares
# shellcheck disable=SC2016

load common
load hooks

is_shared_by_hook() {
	update_initramfs
	contains "$(<said)" "vcpio: $IMAGE: takes "
	is_shared "$NOW"
}

# bats test_tags=long
@test "an image is shared only up to a sixth of the machine's memory" {
	machine_with 'share = yes'
	random_file "$BTRFS/opt/large" 10M
	cp "$BTRFS/opt/large" stock/opt
	pack_stock
	echo "MemTotal:          61440 kB" >meminfo
	left_alone "GRUB may run out of memory on a machine with 60.0 MiB"
	fails 1 "--share-with does harm, since it would be 10.4 MiB" \
		installed vcpio stage --strict --share-with / "$IMAGE" -o "$IMAGE"
	cmp stock.img "$NOW"
	installed vcpio stage -q --strict --flatten "$IMAGE" -o "$IMAGE"
	echo "MemTotal:          66560 kB" >meminfo
	is_shared_by_hook
}

# bats test_tags=long
@test "on XFS an image is shared only with as many extents as GRUB reads, which an ACL makes fewer" {
	own_disk xfs
	mkdir disk/{system,boot,acl}
	setfacl -dm u:1:r disk/acl
	# with_files COUNT: each gives the image two extents.
	with_files() {
		head -c $(($1 * 16384)) /dev/urandom | split -b 16384 -a 4 - disk/system/
		pack disk/system | zstd -1 >base
	}
	restage() { vcpio restage --share --share-with disk/system base -o "disk/$1/initrd" "${@:2}"; }
	grub_reads() {
		cp --sparse=always "$LOGS/disk.img" "$LOGS/copy.img"
		grub-fstest "$LOGS/copy.img" cmp "/$1/initrd" "disk/$1/initrd"
	}
	with_files 1150
	restage acl
	grub_reads acl
	with_files 1740
	restage boot
	(($(blocks count disk/boot/initrd) > 3400))
	grub_reads boot
	fails 3 "extents, and GRUB may fail to read more than 2400 on XFS" restage acl
	with_files 1800
	fails 3 "more than 3500 on XFS" restage boot --dry-run
	fails 3 "more than 3500 on XFS" restage boot
	(($(blocks count disk/boot/initrd) < 3500))
	vcpio stage -q --share-with disk/system base -o disk/acl/initrd 2>said
	contains "$(<said)" "does harm, since it would have $(blocks count disk/acl/initrd) extents"
}

# Installs Debian's dracut, and makes stock.img with it.
dracut_machine() {
	machine_with "$@"
	mkdir -p root/usr/lib tmp
	cp -a "$(unpacked_package dracut-core)/usr/lib/dracut" root/usr/lib
	echo 0123456789abcdef0123456789abcdef >root/etc/machine-id
	dracut_into stock.img --gzip
}

dracut_into() {
	installed "$(unpacked_package dracut-core)/usr/bin/dracut" --quiet --force --no-kernel --no-hostonly \
		--no-early-microcode --nostrip --conf /dev/null --confdir conf --tmpdir "$PWD/tmp" --modules bash \
		--include /opt/driver /opt/driver "${@:2}" "$PWD/$1"
}

# restored IMAGE: describes what dracut's own script unpacks at shutdown. It keeps no times.
restored() {
	rm -rf volatile/initramfs
	text_file volatile/initramfs/.need_shutdown ""
	cp "$1" "$BOOT/initrd.img-$(uname -r)"
	installed /usr/lib/dracut/dracut-initramfs-restore
	rm "$BOOT/initrd.img-$(uname -r)"
	find volatile/initramfs -type f -exec touch -d @0 {} +
	describe volatile/initramfs
}

listed_by_dracut() {
	installed "$(unpacked_package dracut-core)/usr/bin/lsinitrd" "$1"
}

# bats test_tags=long
@test "dracut's shutdown gets the whole tree from a shared image, with microcode or without" {
	dracut_machine 'share = yes'
	restored stock.img >expected
	grep -q opt/driver expected
	cp -a volatile/initramfs "$BTRFS/system"
	echo "option = --share-with=$BTRFS/system" >>root/etc/vcpio/initrd.conf
	cp stock.img plain.img
	text_file "ucode/$UCODE" ucode
	text_file ucode/early_cpio 1
	pack ucode >ucode.img
	for front in ucode.img /dev/null; do
		cat $front plain.img >stock.img
		update_initramfs
		(($(blocks own "$NOW") < $(stat -c %s "$NOW") / 5))
		restored "$NOW" | diff expected -
		contains "$(listed_by_dracut "$IMAGE")" opt/driver
		contains "$(lsinitramfs "$NOW")" opt/driver
		vcpio verify "$NOW" stock.img
		vcpio diff "$NOW" stock.img
		cp "$NOW" once
		postinst
		cmp once "$NOW"
	done
	for options in "--compress=zstd" "ucode.img" "--flatten" "--flatten --compress=xz"; do
		read -ra words <<<"$options"
		vcpio stage -q --no-sync --freeze=never "$NOW" "${words[@]}" -o again
		restored again | diff expected -
	done
}

@test "a 3cpio is tried only if dracut's shutdown would use it, and passes if it extracts padded names" {
	machine_with 'share = yes'
	text_file stock/lib/dracut/modules.txt base
	pack_stock
	# as_3cpio COMMAND: tools/acceptance has the real one.
	as_3cpio() { printf '#!/bin/sh\npwd >%s\n%s\n' "$PWD/tried" "$1" | install /dev/stdin root/usr/local/bin/3cpio; }
	as_3cpio false
	install -D -t root/usr/lib/dracut "$(unpacked_package dracut-core)/usr/lib/dracut/dracut-initramfs-restore"
	is_shared_by_hook
	echo '3cpio --extract "$IMG"' >>root/usr/lib/dracut/dracut-initramfs-restore
	for command in false true; do
		as_3cpio $command
		left_alone "dracut unpacks it at shutdown with a 3cpio that cannot"
	done
	as_3cpio '[ -z "$(ls -A)" ] && cpio -id <"$2"'
	is_shared_by_hook
	[[ ! -e $(<tried) ]]
	as_3cpio false
	rm -r stock/lib/dracut
	pack_stock
	is_shared_by_hook
}

# bats test_tags=long
@test "dracut's shutdown gets the whole tree from an image that the drop-in has written" {
	dracut_machine
	restored stock.img | grep -v build-parameter >expected
	ln -s "$SCRATCH/real/vcpio" root/usr/lib/dracut/dracut-cpio
	for compression in --no-compress --gzip; do
		dracut_into image --enhanced-cpio $compression
		restored image | grep -v build-parameter | diff expected -
	done
}

@test "a loader that boots a copy rules sharing out, wherever its hook is, unless it is not in use" {
	machine_with 'share = yes'
	loader_hook proxmox-boot-sync
	is_shared_by_hook
	text_file root/etc/kernel/proxmox-boot-uuids 1234-ABCD
	left_alone "proxmox-boot-tool boots a copy of it"
	rm root/etc/kernel/proxmox-boot-uuids
	for folder in {etc,usr/share}/initramfs/post-update.d etc/kernel/postinst.d; do
		boot_script "root/$folder/zz-kernelstub"
		left_alone "kernelstub boots a copy of it"
		chmod -x "root/$folder/zz-kernelstub"
		is_shared_by_hook
		rm "root/$folder/zz-kernelstub"
	done
}

@test "in a nodatacow folder nothing can be shared, which is said, and --strict keeps the old image" {
	machine_with 'share = yes'
	chattr +C "$BOOT"
	seq 50000 >"$BTRFS/opt/text"
	cp "$BTRFS/opt/text" stock/opt
	pack_stock
	left_alone "of its own, as only one of source and destination is nodatacow"
	fails 1 "is nodatacow" installed vcpio stage --strict --share-with / "$IMAGE" -o "$IMAGE"
	cmp stock.img "$NOW"
	contains "$(installed vcpio write -q --share-with / "$IMAGE" -o /boot/out 2>&1)" "warning: /boot/out: --share-with does harm"
	# Twins that are nodatacow too can be shared.
	cp -a --reflink=never stock "$BOOT/system"
	vcpio stage -q --strict --share-with "$BOOT/system" "$NOW" -o "$NOW"
	is_shared "$NOW"
}

# bats test_tags=long
@test "a folder that forbids compression gets no compressed extent by cloning" {
	own_disk btrfs
	mount -o remount,compress=zstd disk
	cd disk
	mkdir -p system/{compressed,plain} boot other
	for folder in boot system/plain; do btrfs property set $folder compression none; done
	seq 800000 >system/compressed/text
	random_file system/plain/driver 400000
	install "$SCRATCH/bin/busybox" system/plain
	ln -s plain/busybox system/init
	pack system | zstd >base
	vcpio stage -q --strict --share-with system base -o other/initrd
	(($(blocks compressed other/initrd) > 1000000))
	cp base boot/initrd
	fails 1 "the folder forbids compression" vcpio stage --strict --share-with system boot/initrd -o boot/initrd
	fails 3 "the folder forbids compression" vcpio restage --share --share-with system boot/initrd -o boot/initrd
	fails 1 "the folder forbids compression" vcpio write --reflink=always system -o boot/initrd
	cmp base boot/initrd
	# A file that has such extents from before is not right already.
	cp --reflink=always other/initrd boot/initrd
	vcpio stage --json --share-with system base -o boot/initrd >report
	equal "$(jq '.not_shared[] | select(.reason == "compressed-extents") | .files' report)" 1
	vcpio write -q system -o boot/written
	vcpio cp -q other/initrd boot/copy
	for image in boot/{initrd,written}; do
		(($(blocks own "$image") < $(stat -c %s "$image") - 390000))
	done
	for image in boot/*; do
		equal "$image $(blocks compressed "$image")" "$image 0"
		holds "$image" system
	done
	equal "$(vcpio write --json system -o boot/written | jq .unchanged)" true
}

@test "explain tells what is still shared with the installed files, also under a snapshot" {
	own_disk btrfs
	mount -o remount,compress=zstd disk
	BTRFS=$PWD/disk
	machine_with 'share = yes'
	seq 100000 >disk/opt/text
	cp disk/opt/text stock/opt
	ln stock/opt/text stock/opt/z-has-the-data
	pack_stock
	update_initramfs
	figures() { installed vcpio explain --json "$IMAGE" | jq -r '"\(.installed_bytes) \(.exclusive_bytes)"'; }
	driver=$((400000 / 4096 * 4096)) text=$(($(stat -c %s disk/opt/text) / 4096 * 4096))
	equal "$(figures)" "$((driver + text)) $(blocks own "$NOW")"
	btrfs -q subvolume snapshot disk disk/snapshot
	equal "$(figures)" "$((driver + text)) 0"
	cp --reflink=never disk/opt/driver disk/opt/upgraded
	mv disk/opt/{upgraded,driver}
	equal "$(figures) $(blocks own "$NOW")" "$text 0 0"
	said=$(installed vcpio explain "$IMAGE")
	contains "$said" "shares $((text / 1024)).0 KiB with the installed files, and takes 4"
	contains "$said" "shared only with snapshots or other files"
}
