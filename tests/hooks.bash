# shellcheck shell=bash
# For tests of the installed hooks. Each command runs in a mount namespace of its own, in which the
# installation and the test's ./root/etc lie over the machine's folders. /boot and /opt are $BOOT and
# $BTRFS/opt there.
# shellcheck disable=SC2016

install_and_configure() {
	needs_root
	local once=$SCRATCH/installation
	[[ -d $once ]] || meson install -C "$BUILD" --no-rebuild --quiet --destdir "$once"
	cp -a "$once" root
	sample_tree trees/9.9
	echo kernel >vmlinuz
	BOOT=$BTRFS/boot ESP=$BTRFS/esp
	mkdir -p root/etc/vcpio conf volatile "$BOOT" "$BTRFS/opt" "$ESP/loader/entries"
}

installed() {
	unshare --mount sh -ec '
		mount -t overlay -o "ro,lowerdir=$PWD/root/etc:/etc" overlay /etc
		mount -t overlay -o "ro,lowerdir=$PWD/root/usr/local:/usr/local" overlay /usr/local
		mount --bind "$0" /boot
		mount --bind "$1" /opt
		mount --bind volatile /run
		shift
		exec "$@"' "$BOOT" "$BTRFS/opt" "$@"
}

configure() {
	printf '%s\n' "$@" >root/etc/vcpio/initrd.conf
}

# ./stock.img, of ./stock. That is like the tree of mkinitramfs, and its largest file is installed.
make_stock() {
	sample_tree stock
	rm -r stock/data stock/init
	mv stock/bin/tool stock/bin/sh
	random_file "$BTRFS/opt/driver" 400000
	install -D -m 644 "$BTRFS/opt/driver" stock/opt/driver
	printf '#!/bin/sh\nrun_scripts /scripts/init-top\n' | install /dev/stdin stock/init
	boot_script stock/scripts/init-top/udev
	echo '/scripts/init-top/udev "$@"' >stock/scripts/init-top/ORDER
	text_file overlay/etc/mark first
	pack_stock
}

pack_stock() {
	pack stock | zstd >stock.img
}

boot_script() {
	printf '#!/bin/sh\ntrue\n' | install -D /dev/stdin "$1"
}

# file_in IMAGE NAME: according to bsdtar.
file_in() {
	bsdtar -xOf "$1" "$2"
}

# is_shared IMAGE: according to FIEMAP.
is_shared() {
	sync -f "$1"
	(($(stat -c %s "$1") > 400000 && $(blocks own "$1") < 80000))
}
