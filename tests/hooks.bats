#!/usr/bin/env bats
# The installed hooks. Each command runs in a mount namespace of its own, in which the
# installation and the test's ./root/etc lie over the machine's folders.
# shellcheck disable=SC2016

load common

install_and_configure() {
	needs_root
	meson install -C "$BUILD" --no-rebuild --quiet --destdir "$PWD/root"
	sample_tree trees/9.9
	echo kernel >vmlinuz
	mkdir -p root/etc/vcpio conf "$BTRFS"/{boot,esp/loader/entries}
}

installed() {
	unshare --mount sh -ec '
		mount -t overlay -o "ro,lowerdir=$PWD/root/etc:/etc" overlay /etc
		mount -t overlay -o "ro,lowerdir=$PWD/root/usr/local:/usr/local" overlay /usr/local
		mount --bind "$0" /boot
		exec "$@"' "$BTRFS/boot" "$@"
}

configure() {
	printf '%s\n' "$@" >root/etc/vcpio/initrd.conf
}

kernel_install() {
	printf 'layout=bls\ninitrd_generator=%s\n' "$1" >conf/install.conf
	local theirs=/usr/lib/kernel/install.d
	installed env BOOT_ROOT="$BTRFS/esp" MACHINE_ID=0123456789abcdef0123456789abcdef \
		KERNEL_INSTALL_CONF_ROOT="$PWD/conf" \
		KERNEL_INSTALL_PLUGINS="$theirs/85-initrd.install ${EXTRA:-} /etc/kernel/install.d/87-vcpio.install $theirs/90-loaderentry.install" \
		kernel-install add 9.9 "$PWD/vmlinuz"
	ENTRY=$(echo "$BTRFS"/esp/0123*/9.9)
}

initrds() {
	awk '$1 == "initrd" { sub(".*/", "", $2); print $2 }' "$BTRFS"/esp/loader/entries/*.conf | xargs
}

@test "meson install puts the program, the manual and the drop-ins in place" {
	install_and_configure
	for page in 1/vcpio.1 5/vcpio-list.5 5/vcpio-initrd.conf.5; do
		contains "$(man -l "root/usr/local/share/man/man$page")" NAME
	done
	contains "$(root/usr/local/libexec/vcpio/gen_init_cpio -h)" "Usage: gen_init_cpio"
	contains "$(root/usr/local/libexec/vcpio/dracut-cpio -h)" "Usage: dracut-cpio"
	equal "$(ls root/usr/local/bin)" vcpio
	installed systemd-analyze verify /usr/local/share/doc/vcpio/vcpio-mount.service
}

@test "kernel-install gets exactly one initrd, and a private one stays private" {
	install_and_configure
	echo debian >"$BTRFS/boot/initrd.img-9.9"
	chmod 600 trees/9.9/etc/motd
	configure "source = $PWD/trees/\${KVER}"
	kernel_install other
	equal "$(initrds)" initrd.img-9.9
	kernel_install vcpio
	equal "$(initrds) $(stat -c %a "$ENTRY/initrd")" "initrd 600"
	vcpio verify "$ENTRY/initrd" trees/9.9
}

@test "what other plugins staged becomes a layer" {
	install_and_configure
	text_file ucode/kernel/x86/microcode/AuthenticAMD.bin ucode
	printf '#!/bin/sh\nvcpio write -q %s -o "$KERNEL_INSTALL_STAGING_AREA/initrd-ucode"\n' "$PWD/ucode" >86-ucode.install
	chmod +x 86-ucode.install
	configure "source = $PWD/trees/9.9"
	EXTRA=$PWD/86-ucode.install kernel_install vcpio
	equal "$(initrds)" initrd
	vcpio verify "$ENTRY/initrd" ucode trees/9.9
}

@test "the Debian hooks do nothing until configured, then stage, notify and remove" {
	install_and_configure
	install -D /dev/stdin root/etc/initramfs/post-update.d/record <<<"#!/bin/sh
echo \"\$@\" | tee $PWD/notified"
	installed /etc/kernel/postinst.d/vcpio 9.9 vmlinuz
	configure "source = $PWD/trees/\${KVER}"
	installed /etc/kernel/postinst.d/vcpio 9.9 vmlinuz
	equal "$(ls -A "$BTRFS/boot")" ""
	configure "source = $PWD/trees/\${KVER}" 'output = /boot/initrd.img-${KVER}' 'option = --backup'
	echo old >"$BTRFS/boot/initrd.img-9.9"
	equal "$(installed /etc/kernel/postinst.d/vcpio 9.9 vmlinuz)" ""
	vcpio verify "$BTRFS/boot/initrd.img-9.9" trees/9.9
	equal "$(cat notified) $(cat "$BTRFS/boot/initrd.img-9.9.old")" "9.9 /boot/initrd.img-9.9 old"
	fails 1 "trees/8.8: No such file" installed /etc/kernel/postinst.d/vcpio 8.8
	DEB_MAINT_PARAMS="'upgrade' '2'" installed /etc/kernel/postrm.d/vcpio 9.9
	[[ -e $BTRFS/boot/initrd.img-9.9 ]]
	DEB_MAINT_PARAMS="'remove'" installed /etc/kernel/postrm.d/vcpio 9.9
	equal "$(ls -A "$BTRFS/boot")" ""
}

@test "the configuration may be saved in any usual way, is never run, and names its mistakes" {
	install_and_configure
	mv trees/9.9 'trees/$(touch run) & 9.9'
	printf '\xef\xbb\xbf# note\r\n\r\n  SOURCE\t=\t"%s"  # mine\r\nOutput=/boot/initrd' \
		"$PWD/trees/\$(touch run) & \${KVER}" >root/etc/vcpio/initrd.conf
	installed /etc/kernel/postinst.d/vcpio 9.9
	vcpio verify "$BTRFS/boot/initrd" trees/*
	[[ ! -e run ]]
	for case in "sauce = /x|unknown key" "source|expected KEY = VALUE" "source = tree|must be an absolute path" \
		'source = /${KVR}|the only variable is ${KVER}'; do
		configure "" "${case%|*}"
		fails 1 "initrd.conf:2: " installed /etc/kernel/postinst.d/vcpio 9.9
		fails 1 "${case#*|}" installed /etc/kernel/postinst.d/vcpio 9.9
	done
	echo "source = /x" | iconv -t UTF-16 >root/etc/vcpio/initrd.conf
	fails 1 "save it as UTF-8" installed /etc/kernel/postinst.d/vcpio 9.9
}
