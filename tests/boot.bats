#!/usr/bin/env bats
# Debian's kernel, under QEMU, as the reader.
# shellcheck disable=SC2016
# bats file_tags=guest

load common
load examples

@test "the kernel unpacks the mounted archive exactly, at 4 KiB and at 64 KiB" {
	busybox_tree tree
	sample_tree tree/sample
	random_file "tree/sample/$(printf 'n%.0s' {1..250})" 70000
	chmod 4711 tree/sample/data/7900
	mknod tree/sample/device b 7 3
	chown 12:34 tree/sample/etc/motd
	cat >tree/describe <<-'END'
		cd "$1/sample"
		for name in $(find . | sort); do stat -c '= %N %A %u:%g %t:%T %Y' "$name"; done
		find . -type f | sort | xargs stat -c '= %n %h'
		find . -type f | sort | xargs sha256sum | sed 's/^/= /'
	END
	guest_script tree/init <<<'sh /describe /'
	for align in 4K 64K; do
		mounted --align $align tree
		diff <(boot "$A" | grep '^= ') <(PATH=$PWD/tree/bin sh tree/describe tree)
		stop
	done
}

@test "edit a file, and boot again from a reflink" {
	busybox_tree tree
	mounted --pin tree
	contains "$(boot "$A")" "Hello from vcpio"
	echo "Edited since" >tree/etc/motd
	cp --reflink=always mnt/reflink/initramfs.cpio copy
	contains "$(boot copy)" "Edited since"
}

@test "Debian's initrd goes from a mount through cp --reflink and stage to a booted guest" {
	own_disk xfs
	cd disk
	cp "$(debian_initrd linux-image-cloud-amd64)" base
	guest_script overlay/check <<<'echo "= $(readlink /lib) $(ls /conf/initramfs.conf)"'
	mounted base overlay
	cp --reflink=always mnt/reflink/initramfs.cpio copy
	equal "$(vcpio stage --json copy -o staged | jq -r '"\(.outcome) \(.shared_bytes > .size * 0.9)"')" "saved true"
	contains "$(BOOT_ARGUMENTS=rdinit=/check boot staged)" "= usr/lib /conf/initramfs.conf"
}

@test "Debian's initrd boots with an overlay, and keeps /lib and its hard links" {
	needs_fuse
	base=$(debian_initrd linux-image-cloud-amd64)
	diff <(vcpio list "$base") <(lsinitramfs "$base")
	vcpio verify "$base"
	text_file overlay/lib/mine "from the overlay"
	text_file overlay/bin/yes replaced
	guest_script overlay/check <<-'END'
		echo "= $(readlink /lib) $(cat /usr/lib/mine /usr/bin/yes | xargs) $(ls /conf/initramfs.conf)"
	END
	mounted "$base" overlay
	contains "$(BOOT_ARGUMENTS=rdinit=/check boot "$A")" "= usr/lib from the overlay replaced /conf/initramfs.conf"
}

@test "Debian's initrd, flattened with an overlay and an --exclude, boots and is what extract gives" {
	needs_root
	base=$(debian_initrd linux-image-cloud-amd64)
	text_file overlay/lib/mine "from the overlay"
	cat >overlay/describe <<-'END'
		cd "$1"
		set -- bin conf etc init lib scripts usr
		find "$@" | sort | xargs stat -c '= %N %A %u:%g %Y'
		find "$@" -type f | sort | xargs stat -c '= %n %h %s'
		find conf etc scripts usr/lib/mine usr/bin -type f -links 1 | sort | xargs md5sum | sed 's/^/= /'
	END
	busybox_tree shell
	mv shell/bin overlay/shell
	printf '#!/shell/sh\nexport PATH=/shell\necho\nsh /describe /\npoweroff -f\n' >overlay/check
	chmod +x overlay/check
	vcpio stage --freeze=never --flatten "$base" overlay --exclude usr/lib/modules -o flat
	names=$({ lsinitramfs "$base" && (cd overlay && find ./* ! -name lib | sed 's|^./||; s|^lib|usr/lib|'); } | grep -v '^usr/lib/modules\|^\.$' | sort)
	equal "$(lsinitramfs flat | grep -vxF . | sort)" "$names"
	equal "$(names_in flat | sort)" "$names"
	equal "$(cpio -t --quiet <flat | grep -vxF . | sort)" "$names"
	vcpio extract "$base" overlay --exclude usr/lib/modules -C extracted
	diff <(BOOT_ARGUMENTS=rdinit=/check boot flat | grep '^= ') <(PATH=$PWD/overlay/shell sh overlay/describe extracted)
}

@test "each compressor's output boots, with a raw layer behind it" {
	busybox_tree tree
	guest_script tree/init <<<'echo = $(cat /layers/*)'
	sources=()
	for name in zstd gzip xz lz4; do
		text_file $name/layers/$name $name
		text_file after-$name/layers/$name-raw raw
		vcpio write --compress $name:1 tree $name -o $name.img
		sources+=("$name.img" "after-$name")
	done
	for name in bzip2 lzop; do
		text_file $name/layers/z-$name $name
		pack $name | $name >$name.img
		sources+=("$name.img")
	done
	vcpio write "${sources[@]}" -o out
	contains "$(boot out)" "= gzip raw lz4 raw xz raw bzip2 lzop zstd raw"
	vcpio write --compress lz4 out -o packed
	contains "$(boot packed)" "= gzip raw lz4 raw xz raw bzip2 lzop zstd raw"
}

@test "the kernel finds a later layer's ACPI table early, and a device can be overridden" {
	table() {
		mkdir -p "$1/kernel/firmware/acpi"
		python3 -c '
import struct, sys
table = bytearray(struct.pack("<4sIBB6s8sI4sI", b"SSDT", 36, 2, 0, b"VCPIO", sys.argv[1].encode(), 1, b"TEST", 1))
table[9] = -sum(table) % 256
sys.stdout.buffer.write(table)' "$1" >"$1/kernel/firmware/acpi/ssdt.aml"
	}
	busybox_tree older
	table older
	table newer
	guest_script older/init <<<'dmesg | grep SSDT; stat -c "= %t:%T" /device'
	echo "nod /device 600 0 0 c 1 3" | vcpio write --compress gzip older - -o base
	echo "nod /device 600 0 0 c 1 5" | vcpio stage --freeze=never base newer - -o out
	console=$(boot out)
	contains "$console" "VCPIO  newer"
	contains "$console" "= 1:5"
	[[ $console != *older* ]]
}

@test "on Linux 6.1: races, kexec, exec under Yama, and FAT" {
	needs_root
	busybox_tree tree
	cp "$BATS_TEST_DIRNAME/guest.sh" tree
	recipe_text "kexec" >tree/kexec-recipe.sh
	guest_script tree/init <<<'sh /guest.sh'
	guest_list "fuse crc32c_generic btrfs" "$SCRATCH"/bin/{race,stall} /bin/cp /sbin/kexec /usr/bin/{setpriv,zstd} /usr/sbin/filefrag >list
	ldconfig -p | awk '$1 == "libzstd.so.1" && !seen++ { print "file", $NF, $NF, "644 0 0" }' >>list
	echo "file /vmlinuz $(echo "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-*) 644 0 0" >>list
	vcpio write tree list -o image
	truncate -s 300M btrfs.img
	mkfs.btrfs -q btrfs.img
	mkfs.vfat -C fat.img 65536
	console=$(boot image -smp 2 -drive file=btrfs.img,format=raw,if=virtio -drive file=fat.img,format=raw,if=virtio)
	echo "$console"
	equal "$(grep '^passed' <<<"$console" | xargs)" "passed coarse passed races passed kexec passed yama passed fat passed fat_privacy passed fat_writer"
	mcopy -i fat.img ::initrd staged
	equal "$(zstd -dc staged | bsdtar -xOf - file)" second
}
