#!/usr/bin/env bats
# The package and its hooks on an installed Debian. Run by tools/acceptance.
# shellcheck disable=SC2016

load ../common
load ../examples

export BATS_TEST_TIMEOUT=1500

# new_machine TYPE [RELEASE]
new_machine() {
	ROOT=$EXT4/machine
	"$TOP/tools/lib/machine" make "$ROOT" "$@"
	KVER=$(kernel_version "$ROOT")
	IMAGE=/boot/initrd.img-$KVER
}

inside() {
	"$TOP/tools/lib/machine" run "$ROOT" "cd /root; KVER=$KVER; $1" 2>&1 | tee said
	((PIPESTATUS[0] == 0))
}

apt_inside() {
	inside "apt-get -qq -y --no-install-recommends -o Dpkg::Use-Pty=0 $*"
}

# With either generator, udev runs the rule, and /run is handed on to the system.
set_mark() {
	text_file "$ROOT/etc/vcpio/overlay/etc/udev/rules.d/99-mark.rules" \
		"KERNEL==\"vda\", RUN+=\"/bin/sh -c 'echo $1 >/run/mark'\""
}

# According to dracut.
mark() {
	inside "lsinitrd -f etc/udev/rules.d/99-mark.rules $IMAGE"
}

# dracut's shutdown gets every file that the kernel does.
restores() {
	inside "cp $IMAGE /boot/initrd.img-\$(uname -r); trap 'rm /boot/initrd.img-\$(uname -r)' EXIT
		mkdir /run/initramfs; touch /run/initramfs/.need_shutdown
		PATH=/usr/local/bin:\$PATH /usr/lib/dracut/dracut-initramfs-restore
		vcpio extract $IMAGE -C /run/kernel
		test -x /run/initramfs/shutdown
		diff -r --no-dereference -x dev -x early_cpio /run/initramfs /run/kernel"
}

boots_with() {
	contains "$("$TOP/tools/lib/machine" boot "$ROOT")" "= systemd is up with $1"
}

# takes_at_most PERCENT STOCK_BYTES
takes_at_most() {
	local own
	btrfs filesystem sync "$ROOT"
	own=$(blocks own "$ROOT$IMAGE")
	echo "# $own bytes of its own, of $2" >&3
	((100 * own <= $1 * $2 && $(stat -c %s "$ROOT$IMAGE") > 2 * $2))
}

@test "Debian 12 on Btrfs boots a shared image with an overlay, from either generator" {
	new_machine btrfs
	stock=$(stat -c %s "$ROOT$IMAGE")
	inside "echo 'share = yes' >>/etc/vcpio/initrd.conf && update-initramfs -u"
	takes_at_most 15 "$stock"
	set_mark initramfs-tools
	printf '%s\n' 'overlay = /etc/vcpio/overlay' 'option = --backup' >>"$ROOT/etc/vcpio/initrd.conf"
	inside "update-initramfs -u && lsinitramfs $IMAGE | grep -x etc/udev/rules.d/99-mark.rules"
	takes_at_most 15 "$stock"
	boots_with initramfs-tools

	mv "$ROOT/etc/vcpio/initrd.conf" .
	apt_inside install dracut initramfs-tools-
	stock=$(stat -c %s "$ROOT$IMAGE")
	mv initrd.conf "$ROOT/etc/vcpio"
	set_mark dracut
	apt_inside reinstall "linux-image-$KVER"
	takes_at_most 15 "$stock"
	inside "lsinitramfs $IMAGE | grep 99-mark.rules && lsinitrd $IMAGE | grep 99-mark.rules"
	boots_with dracut
	inside systemd-machine-id-setup
	restores
	set_mark triggered
	inside "dpkg-reconfigure dracut"
	contains "$(mark)" triggered
	set_mark upgraded
	apt_inside reinstall udev
	contains "$(mark)" upgraded

	apt_inside purge "linux-image-$KVER"
	equal "$(ls -A "$ROOT/boot")" grub
}

@test "on ext4 the image is left alone; the package's upgrade asks nothing, and its removal breaks nothing" {
	new_machine ext4
	echo 'share = yes' >>"$ROOT/etc/vcpio/initrd.conf"
	printf '#!/bin/sh\ncp $2 /root/generated\n' | install /dev/stdin "$ROOT/etc/initramfs/post-update.d/0-first"
	apt_inside reinstall "linux-image-$KVER"
	equal "$(grep '^vcpio' said)" \
		"vcpio: $IMAGE: is not shared: the output's filesystem cannot share blocks, as XFS and Btrfs can"
	cmp "$ROOT$IMAGE" "$ROOT/root/generated"
	set_mark packed
	echo 'overlay = /etc/vcpio/overlay' >>"$ROOT/etc/vcpio/initrd.conf"
	cp "$ROOT/etc/vcpio/initrd.conf" .
	inside "dpkg -i vcpio.deb && update-initramfs -u"
	cmp initrd.conf "$ROOT/etc/vcpio/initrd.conf"
	((10 * $(stat -c %s "$ROOT$IMAGE") < 11 * $(stat -c %s "$ROOT/root/generated")))
	apt_inside remove vcpio
	contains "$(<said)" "new ones will lack"
	boots_with packed
	apt_inside reinstall "linux-image-$KVER"
	cmp "$ROOT$IMAGE" "$ROOT/root/generated"
	rm -r "$ROOT/etc/vcpio/overlay"
	apt_inside purge vcpio
	equal "$(find "$ROOT"/{etc,usr,boot} -name '*vcpio*')" ""
}

@test "a root XFS is shared with no further option, and a failed overlay stays failed until mended" {
	local command round=0
	new_machine xfs
	echo 'share = yes' >>"$ROOT/etc/vcpio/initrd.conf"
	inside "update-initramfs -u"
	contains "$(<said)" "vcpio: $IMAGE: takes "
	set_mark first
	echo 'overlay = /etc/vcpio/overlay' >>"$ROOT/etc/vcpio/initrd.conf"
	apt_inside reinstall "linux-image-$KVER"
	contains "$(bsdtar -xOf "$ROOT$IMAGE" etc/udev/rules.d/99-mark.rules)" first
	rm -r "$ROOT/etc/vcpio/overlay"
	fails 1 "" apt_inside install dracut initramfs-tools-
	contains "$(<said)" "the overlays are NOT added"
	fails 1 "" inside "dpkg --configure -a"
	contains "$(<said)" "the overlays are NOT added"
	set_mark mended
	inside "dpkg --configure -a"
	contains "$(mark)" mended
	inside "apt-get download -qq udev"
	for command in "dpkg -i udev_*.deb vcpio.deb" "dpkg -i vcpio.deb udev_*.deb" "dpkg -i udev_*.deb" \
		"apt-get -qq -y reinstall udev ./vcpio.deb" "apt-get -qq -y reinstall udev dracut" "dpkg-reconfigure dracut"; do
		set_mark "$((++round))"
		inside "$command"
		contains "$(mark)" "echo $round "
	done
	((10 * $(blocks own "$ROOT$IMAGE") < $(stat -c %s "$ROOT$IMAGE")))
}

@test "the recipe for dracut.conf.d gives a shared image that boots" {
	new_machine btrfs
	apt_inside install dracut initramfs-tools-
	stock=$(stat -c %s "$ROOT$IMAGE")
	inside "$(recipe_text "dracut")"
	takes_at_most 25 "$stock"
	boots_with "no mark"
	inside systemd-machine-id-setup
	restores
}

@test "the recipe's UKI boots" {
	busybox_tree tree
	cp "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-* vmlinuz
	cp "$(unpacked_package systemd-boot-efi)"/usr/lib/systemd/boot/efi/linuxx64.efi.stub .
	recipe "A unified kernel image from the mount"
	install -D efi/test.efi esp/EFI/BOOT/BOOTX64.EFI
	contains "$(timeout 300 qemu-system-x86_64 -accel tcg -nic none -m 1024 -nographic -no-reboot \
		-bios /usr/share/ovmf/OVMF.fd -drive file=fat:esp,format=raw,if=virtio,readonly=on </dev/null)" "Hello from vcpio"
}

# kernel_install LAYOUT GENERATOR: with microcode staged.
kernel_install() {
	printf 'layout=%s\ninitrd_generator=%s\n' "$1" "$2" >"$ROOT/etc/kernel/install.conf"
	inside 'BOOT_ROOT=/srv/esp kernel-install add $KVER /boot/vmlinuz-$KVER'
}

# has_everything IMAGE
has_everything() {
	equal "$(early_version "$1" "$UCODE")" ucode
	equal "$(lsinitramfs "$1" | grep -cx 'init\|etc/udev/rules.d/99-mark.rules')" 2
}

# check_plugins RELEASE
check_plugins() {
	local entry generator
	new_machine btrfs "$1"
	set_mark plugin
	text_file "ucode/$UCODE" ucode
	pack ucode >"$ROOT/root/ucode.img"
	printf '#!/bin/sh\ncp /root/ucode.img $KERNEL_INSTALL_STAGING_AREA/microcode.img\n' |
		install -D /dev/stdin "$ROOT/etc/kernel/install.d/40-ucode.install"
	echo root=/dev/vda >"$ROOT/etc/kernel/cmdline"
	mkdir -p "$ROOT/srv/esp/loader/entries"
	inside systemd-machine-id-setup
	entry=$ROOT/srv/esp/$(<"$ROOT/etc/machine-id")/$KVER
	printf '%s\n' 'share = yes' 'overlay = /etc/vcpio/overlay' 'source = /boot/initrd.img-${KVER}' \
		'option = --flatten' >"$ROOT/etc/vcpio/initrd.conf"
	for generator in none vcpio; do
		kernel_install bls $generator
		equal "$(awk '$1 == "initrd" { sub(".*/", "", $2); print $2 }' "$ROOT"/srv/esp/loader/entries/*)" initrd
		has_everything "$entry/initrd"
		IMAGE=${entry#"$ROOT"}/initrd takes_at_most 15 "$(stat -c %s "$ROOT$IMAGE")"
		rm -r "$entry"
	done
}

@test "Debian 12's kernel-install gets one shared initrd with the microcode, and stages one for a UKI" {
	check_plugins bookworm
	printf '#!/bin/sh\ncd $KERNEL_INSTALL_STAGING_AREA; cat initrd* >/root/collected\n' |
		install /dev/stdin "$ROOT/etc/kernel/install.d/90-uki.install"
	for generator in none vcpio; do
		kernel_install uki $generator
		has_everything "$ROOT/root/collected"
	done
}

@test "Debian 13's kernel-install does too, its UKI has everything, and so has the image of its dracut" {
	check_plugins trixie
	apt_inside install systemd-ukify systemd-boot-efi
	for generator in none vcpio; do
		kernel_install uki $generator
		objcopy --dump-section .initrd=section "$ROOT"/srv/esp/EFI/Linux/*.efi copy.efi
		has_everything section
		rm "$ROOT"/srv/esp/EFI/Linux/*.efi
	done
	apt_inside install dracut initramfs-tools-
	equal "$(grep -c "^vcpio: $IMAGE: takes" said) $(lsinitramfs "$ROOT$IMAGE" | grep -c 99-mark)" "1 1"
	kernel_install bls dracut
	has_everything "$ROOT"/srv/esp/*/"$KVER/initrd"
}

@test "with Debian 13's dracut, an overlay that cannot be added fails dpkg until it is mended" {
	new_machine btrfs trixie
	set_mark first
	printf '%s\n' 'share = yes' 'overlay = /etc/vcpio/overlay' >"$ROOT/etc/vcpio/initrd.conf"
	apt_inside install dracut initramfs-tools-
	equal "$(grep -c "^vcpio: $IMAGE: takes" said)" 1
	restores
	printf '#!/bin/sh\ncp $2 /root/copied\n' | install /dev/stdin "$ROOT/etc/initramfs/post-update.d/loader"
	round=0
	for command in "apt-get -qq -y reinstall udev" "dpkg-reconfigure dracut" "apt-get -qq -y reinstall linux-image-$KVER"; do
		rm -r "$ROOT/etc/vcpio/overlay"
		fails 1 "" inside "$command || exit 1"
		contains "$(<said)" "the overlays are NOT added"
		fails 1 "" inside "dpkg --configure -a"
		contains "$(<said)" "the overlays are NOT added"
		set_mark "$((++round))"
		inside "dpkg --configure -a"
		contains "$(mark)" "echo $round "
		cmp "$ROOT$IMAGE" "$ROOT/root/copied"
		equal "$(inside "dpkg --audit; ls /var/lib/vcpio")" ""
	done
	set_mark last
	echo mistake >>"$ROOT/etc/vcpio/initrd.conf"
	fails 1 "" inside "apt-get -qq -y reinstall udev || exit 1"
	contains "$(<said)" "initrd.conf:3: expected KEY = VALUE"
	sed -i /mistake/d "$ROOT/etc/vcpio/initrd.conf"
	inside "dpkg --configure -a"
	contains "$(mark)" "echo last "
}

# Into ./usr, from the release after the machine's, whose key that has.
unpack_newer_dracut() {
	local apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=-
		-o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/lists" -o APT::Sandbox::User=root)
	mkdir -p lists/partial
	awk -v key="$ROOT/usr/share/keyrings/debian-archive-keyring.gpg" \
		'$3 == "trixie" { print "deb [signed-by=" key "]", $2, "forky main" }' "$ROOT/etc/apt/sources.list" >sources.list
	"${apt[@]}" update
	"${apt[@]}" download dracut-core
	dpkg-deb -x dracut-core_*.deb .
}

@test "a dracut that would unpack with a 3cpio that cannot keeps its own image" {
	new_machine btrfs trixie
	echo 'share = yes' >"$ROOT/etc/vcpio/initrd.conf"
	apt_inside install dracut initramfs-tools-
	cp "$(command -v 3cpio)" "$ROOT/usr/local/bin"
	hook="/etc/initramfs/post-update.d/00-vcpio $KVER $IMAGE"
	contains "$(inside "$hook")" "$IMAGE: takes "
	unpack_newer_dracut
	cp usr/lib/dracut/{dracut-initramfs-restore,extractinitrd} "$ROOT/usr/lib/dracut"
	# The script's folder has .need_shutdown, so without this 3cpio 0.14 refuses every image.
	sed -i 's|3cpio --extract|& --force|' "$ROOT/usr/lib/dracut/dracut-initramfs-restore"
	fails 1 "" restores
	contains "$(<said)" "unexpected NUL byte"
	contains "$(inside "dpkg-reconfigure dracut")" "is not shared: dracut unpacks it at shutdown with a 3cpio"
	restores
	rm "$ROOT/usr/local/bin/3cpio"
	contains "$(inside "$hook")" "$IMAGE: takes "
	restores
}

# check_systemd_boot RELEASE: the ESP is a folder that bootctl is told to take for one.
check_systemd_boot() {
	local command esp='export SYSTEMD_RELAX_ESP_CHECKS=1 SYSTEMD_ESP_PATH=/efi'
	new_machine btrfs "$1"
	make_filesystem ext4 "$EXT4/esp" 300M
	mkdir -p "$ROOT/efi"
	mount --bind "$EXT4/esp" "$ROOT/efi"
	set_mark esp
	echo root=/dev/vda >"$ROOT/etc/kernel/cmdline"
	printf '%s\n' 'share = yes' 'overlay = /etc/vcpio/overlay' >"$ROOT/etc/vcpio/initrd.conf"
	inside "$esp; systemd-machine-id-setup; apt-get -qq -y --no-install-recommends install systemd-boot
		bootctl is-installed || bootctl install --no-variables"
	for command in "dpkg-reconfigure linux-image-$KVER" "update-initramfs -u" "dpkg-reconfigure linux-image-$KVER"; do
		inside "$esp; $command"
		contains "$(<said)" "systemd-boot boots a copy of it"
		named=$(awk '$1 == "initrd" { print $2 }' "$ROOT"/efi/loader/entries/*)
		equal "$(find "$ROOT/efi" -name 'initrd*')" "$ROOT/efi$named"
		contains "$(lsinitramfs "$ROOT/efi$named")" 99-mark.rules
	done
}

@test "systemd-boot's ESP has one image for each kernel, on Debian 12" {
	check_systemd_boot bookworm
}

@test "systemd-boot's ESP has one image for each kernel, on Debian 13" {
	check_systemd_boot trixie
}
