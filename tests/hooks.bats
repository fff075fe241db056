#!/usr/bin/env bats
# Debian's kernel hooks and its post-update hook.
# shellcheck disable=SC2016

load common
load hooks
load installed

@test "meson install puts the program, the manual and the drop-ins in place" {
	install_and_configure
	for page in 1/vcpio.1 5/vcpio-list.5 5/vcpio-initrd.conf.5 7/vcpio-sources.7 1/vcpio-cp.1; do
		contains "$(man -l "root/usr/local/share/man/man$page")" NAME
	done
	contains "$(root/usr/local/libexec/vcpio/gen_init_cpio -h)" "Usage: gen_init_cpio"
	contains "$(root/usr/local/libexec/vcpio/dracut-cpio -h)" "Usage: dracut-cpio"
	equal "$(ls root/usr/local/bin)" vcpio
	installed systemd-analyze verify /usr/local/share/doc/vcpio/vcpio-mount.service
}

@test "the Debian hooks do nothing until configured, then stage, notify and remove" {
	install_and_configure
	install -D /dev/stdin root/etc/initramfs/post-update.d/record <<<"#!/bin/sh
echo \"\$@\" | tee $PWD/notified"
	installed /etc/kernel/postinst.d/vcpio 9.9 vmlinuz
	configure "source = $PWD/trees/\${KVER}"
	installed /etc/kernel/postinst.d/vcpio 9.9 vmlinuz 2>said
	contains "$(<said)" "source does nothing without output"
	equal "$(ls -A "$BOOT")" ""
	configure "source = $PWD/trees/\${KVER}" 'output = /boot/initrd.img-${KVER}' 'option = --backup'
	echo old >"$BOOT/initrd.img-9.9"
	equal "$(installed /etc/kernel/postinst.d/vcpio 9.9 vmlinuz)" ""
	vcpio verify "$BOOT/initrd.img-9.9" trees/9.9
	equal "$(cat notified) $(cat "$BOOT/initrd.img-9.9.old")" "9.9 /boot/initrd.img-9.9 old"
	fails 1 "trees/8.8: No such file" installed /etc/kernel/postinst.d/vcpio 8.8
	DEB_MAINT_PARAMS="'upgrade' '2'" installed /etc/kernel/postrm.d/vcpio 9.9
	[[ -e $BOOT/initrd.img-9.9 ]]
	DEB_MAINT_PARAMS="'remove'" installed /etc/kernel/postrm.d/vcpio 9.9
	equal "$(ls -A "$BOOT")" ""
}

@test "the configuration may be saved in any usual way, is never run, and names its mistakes" {
	install_and_configure
	mv trees/9.9 'trees/$(touch run) & 9.9'
	printf '\xef\xbb\xbf# note\r\n\r\n  SOURCE\t=\t"%s"  # mine\r\nOutput=/boot/initrd' \
		"$PWD/trees/\$(touch run) & \${KVER}" >root/etc/vcpio/initrd.conf
	installed /etc/kernel/postinst.d/vcpio 9.9
	vcpio verify "$BOOT/initrd" trees/*
	[[ ! -e run ]]
	for case in "share = maybe|must be yes or no" "overlay = here|must be an absolute path" \
		"output = /boot/initrdshare = yes|has two settings" "sauce = /x|unknown key" "source|expected KEY = VALUE" "source = tree|must be an absolute path" \
		'source = /${KVR}|the only variable is ${KVER}'; do
		configure "" "${case%|*}"
		fails 1 "initrd.conf:2: " installed /etc/kernel/postinst.d/vcpio 9.9
		fails 1 "${case#*|}" installed /etc/kernel/postinst.d/vcpio 9.9
	done
	echo "source = /x" | iconv -t UTF-16 >root/etc/vcpio/initrd.conf
	fails 1 "save it as UTF-8" installed /etc/kernel/postinst.d/vcpio 9.9
}

# bats test_tags=shares
@test "share = yes restages the generator's image once, before the loaders see it" {
	machine_with 'Share = YES' "overlay = $PWD/overlay" "overlay = $PWD/more.list"
	echo 'dir /from-list 755 0 0' >more.list
	loader_hook bootloader
	update_initramfs
	contains "$(<said)" "vcpio: $IMAGE: takes "
	is_shared "$NOW"
	equal "$(file_in "$NOW" etc/mark) $(<notified)" "first $IMAGE $(stat -c %s "$NOW")"
	equal "$(lsinitramfs "$NOW" | grep -cx 'from-list\|opt/driver\|etc/mark')" 3
	before=$(stat -c '%i %z' "$NOW")
	postinst
	equal "$(stat -c '%i %z' "$NOW") $(wc -l <notified)" "$before 1"
	echo second >overlay/etc/mark
	postinst
	is_shared "$NOW"
	equal "$(file_in "$NOW" etc/mark)" second
}

# bats test_tags=shares
@test "after a generator that runs no hook, the kernel's hook restages, and tells the loaders once" {
	machine_with 'share = yes'
	loader_hook bootloader
	postinst
	equal "$(ls -A "$BOOT")" ""
	install -m 600 stock.img "$NOW"
	postinst 2>said
	is_shared "$NOW"
	equal "$(stat -c %a "$NOW") $(wc -l <said) $(<notified)" "600 1 $IMAGE $(stat -c %s "$NOW")"
}

@test "while a kernel is installed, the second hook does not repeat the first" {
	machine_with 'share = yes'
	BOOT=$EXT4
	export DEB_MAINT_PARAMS=configure
	update_initramfs
	postinst 2>>said
	equal "$(wc -l <said) $(ls -A volatile)" "1 "
}

@test "an image that is not for booting is none of the hook's business" {
	machine_with "overlay = $PWD/overlay"
	cp stock.img test.img
	installed /etc/initramfs/post-update.d/00-vcpio 9.9 "$PWD/test.img"
	cmp stock.img test.img
}

# bats test_tags=shares,long
@test "where sharing would not help, the image stays, and one line says why" {
	machine_with 'share = yes'
	BOOT=$EXT4 left_alone "filesystem cannot share blocks"
	mkdir boot
	BOOT=$PWD/boot left_alone "it is on another filesystem than /"
	configure 'share = yes' 'option = --max-size=1K'
	left_alone "over the --max-size"
	configure 'share = yes'
	loader_hook flash-kernel
	left_alone "flash-kernel boots a copy of it"
	mv root/etc/initramfs/post-update.d/{flash-kernel,systemd-boot}
	boot_script root/usr/local/bin/bootctl
	left_alone "systemd-boot boots a copy of it"
	rm root/etc/initramfs/post-update.d/systemd-boot
	seq 200000 >stock/generated
	pack_stock
	left_alone "of its own, in place of"
	head -c 5000 stock.img >cut.img && mv cut.img stock.img
	left_alone "cut short"
	printf '#!/bin/sh\nkill -KILL $$\n' | install /dev/stdin root/usr/local/bin/vcpio
	update_initramfs
	cmp stock.img "$NOW"
	contains "$(<said)" "is not shared: "
}

# bats test_tags=shares
@test "an image that GRUB might not load is not shared" {
	machine_with 'share = yes'
	truncate -s 201M stock/large
	vcpio write -q --no-sync --compress zstd:1 stock -o stock.img
	left_alone "GRUB may run out of memory"
}

# bats test_tags=long
@test "without sharing, the overlays are added once, in the generator's compression" {
	machine_with 'share = yes' "overlay = $PWD/overlay" 'option = --reflink=always'
	BOOT=$EXT4 NOW=$EXT4/initrd.img-9.9
	for compressor in zstd "xz -0 -C crc32" gzip; do
		pack stock | $compressor >stock.img
		update_initramfs
		contains "$(<said)" "has the overlays, but is not shared: "
		cmp -n 3 stock.img "$NOW"
		equal "$(file_in "$NOW" etc/mark) $(lsinitramfs "$NOW" | grep -cx 'opt/driver\|etc/mark')" "first 2"
	done
	cp "$NOW" once
	postinst
	cmp once "$NOW"
}

@test "an overlay that cannot be added fails the hook, and leaves the generator's image" {
	machine_with 'share = yes' "overlay = $PWD/missing"
	refused "missing: No such file"
	contains "$(<said)" "vcpio: $IMAGE: the overlays are NOT added, and the generator's image stays as it is"
	refused "the image from before is $IMAGE.dpkg-bak"
}

@test "no hook stages an image that has lost its /init, or scripts that would not run" {
	machine_with "source = $PWD/overlay" 'output = /boot/initrd.img-${KVER}'
	update_initramfs
	contains "$(<said)" "warning: $IMAGE stays as the generator made it"
	fails 1 "has no /init, and would replace $IMAGE, which has one" postinst
	cmp stock.img "$NOW"
	boot_script overlay/scripts/init-premount/mine
	configure 'share = yes' "overlay = $PWD/overlay"
	refused "/scripts/init-premount has no ORDER file, so Debian's /init panics"
	configure "source = $IMAGE" "source = $PWD/overlay" 'output = /boot/mine'
	refused "/scripts/init-premount has no ORDER file"
	[[ ! -e $BOOT/mine ]]
}

@test "an output that is made from Debian's image follows update-initramfs, and gets its layers once" {
	machine_with "source = $IMAGE" "source = $PWD/overlay" "output = $IMAGE" 'option = --compress=zstd' 'option = --backup'
	update_initramfs
	cmp -n "$(stat -c %s stock.img)" stock.img "$NOW"
	equal "$(vcpio cat "$NOW" etc/mark) $(ls "$BOOT")" "first initrd.img-9.9"
	cp "$NOW" booted
	postinst
	cmp booted "$NOW"
	echo second >overlay/etc/mark
	update_initramfs
	postinst
	equal "$(vcpio list "$NOW" | grep -c mark) $(vcpio cat "$NOW" etc/mark)" "1 second"
	cmp booted "$NOW.old"
}

@test "an output of another name follows too, and is warned of unless a loader names it" {
	machine_with "source = $IMAGE" "source = $PWD/overlay" 'output = /boot/mine-${KVER}'
	loader_hook bootloader
	update_initramfs
	contains "$(<said)" "warning: no boot loader is going to find /boot/mine-9.9"
	equal "$(vcpio cat "$BOOT/mine-9.9" etc/mark) $(cut -d' ' -f1 notified | xargs)" "first /boot/mine-9.9 $IMAGE"
	text_file "$BOOT/grub/custom.cfg" "initrd /boot/mine-9.9"
	update_initramfs
	[[ $(<said) != *"no boot loader"* ]]
}

@test "while a kernel is installed, the output waits for the kernel's hook, and is told of last" {
	machine_with "source = $IMAGE" "source = $PWD/made-later" 'output = /boot/mine-${KVER}'
	loader_hook bootloader
	export DEB_MAINT_PARAMS=configure
	update_initramfs
	mv overlay made-later
	postinst
	equal "$(vcpio cat "$BOOT/mine-9.9" etc/mark) $(cut -d' ' -f1 notified | xargs)" "first $IMAGE /boot/mine-9.9"
}

@test "an output that all kernels have in common stays with its own" {
	machine_with 'source = /boot/initrd.img-${KVER}' "source = $PWD/overlay" 'output = /boot/mine'
	text_file stock/lib/modules/9.9/modules.dep ""
	pack_stock
	update_initramfs
	echo second >overlay/etc/mark
	cp stock.img "$BOOT/initrd.img-8.8"
	installed /etc/initramfs/post-update.d/00-vcpio 8.8 /boot/initrd.img-8.8
	equal "$(vcpio cat "$BOOT/mine" etc/mark)" first
	update_initramfs
	equal "$(vcpio cat "$BOOT/mine" etc/mark)" second
}

@test "an image of one's own under Debian's name outlives update-initramfs, with the last as its backup" {
	machine_with "source = $PWD/trees/9.9" "output = $IMAGE" 'option = --backup'
	postinst
	echo edited >trees/9.9/etc/motd
	update_initramfs
	equal "$(file_in "$NOW" etc/motd) $(file_in "$NOW.old" etc/motd) $(names_in "$NOW.old" | grep -c driver)" "edited hello 0"
}

@test "a kernel takes an output along only if that is named after it, and after no other" {
	machine_with
	for name in initrd.img-{6.12.10,16.12.1,6.12.1-rt,6.12.1+deb13,6.12.1.2,6.12.1.fc40,4.6.12.1} 6x12y1; do
		configure "output = /boot/$name"
		touch "$BOOT/$name"{,.old}
		installed /etc/kernel/postrm.d/vcpio 6.12.1
		rm "$BOOT/$name"{,.old}
	done
	for name in 'mine-${KVER}-debug' initrd.img-6.12.1 initramfs-6.12.1.img 6.12.1/initrd; do
		configure "output = /boot/$name"
		name=${name/'${KVER}'/6.12.1}
		text_file "$BOOT/$name" image
		touch "$BOOT/$name.old"
		installed /etc/kernel/postrm.d/vcpio 6.12.1
		equal "$(find "$BOOT" -type f)" ""
	done
}

@test "an output whose name merely begins with a kernel's version does not follow that kernel" {
	machine_with 'source = /boot/initrd.img-${KVER}' "source = $PWD/overlay" 'output = /boot/mine-9.90'
	text_file stock/lib/modules/9.90/modules.dep ""
	pack stock >"$BOOT/mine-9.90"
	cp "$BOOT/mine-9.90" before
	update_initramfs
	cmp before "$BOOT/mine-9.90"
}

@test "an output's entries and kernels go with it, and those of other images stay" {
	machine_with 'output = /boot/${KVER}/initrd' "source = $PWD/trees/9.9" 'option = --backup' \
		"option = --kernel=$PWD/vmlinuz-\${KVER}" 'option = --entry=/boot/loader/entries'
	# Each version is built twice, so its second kernel gets a digest in its name.
	for version in 9.9 9.9 9.90 9.90 9.8; do
		mkdir -p "$BOOT/$version"
		kernels bzimage $version >vmlinuz-$version
		echo $RANDOM >>trees/9.9/etc/motd
		installed /etc/kernel/postinst.d/vcpio $version
	done
	ls "$BOOT"/9.9/{vmlinuz-9.9,initrd.old,initrd.kernel-*} "$BOOT"/loader/entries/{,old-}vcpio-*-9.9-initrd.conf
	others=$(find "$BOOT" -type f -path '*9.90*' | sort)
	cp "$BOOT"/loader/entries/{vcpio-*-9.8-initrd.conf,mine.conf}
	ln -s nowhere "$BOOT/loader/entries/z.conf"
	installed /etc/kernel/postrm.d/vcpio 9.9
	installed /etc/kernel/postrm.d/vcpio 9.8
	rm "$BOOT"/{9.8/vmlinuz-9.8,loader/entries/mine.conf}
	equal "$(find "$BOOT" -type f | sort)" "$others"
}

@test "beside an output, the generator's image gets its overlay but no entry" {
	machine_with 'output = /boot/mine-${KVER}' 'source = /boot/initrd.img-${KVER}' "overlay = $PWD/overlay" \
		"option = --kernel=$PWD/vmlinuz" 'option = --entry=/boot/loader/entries'
	kernels bzimage 9.9 >vmlinuz
	cp stock.img "$BOOT/initrd.img-9.9"
	installed /etc/kernel/postinst.d/vcpio 9.9
	equal "$(file_in "$BOOT/initrd.img-9.9" etc/mark)" first
	equal "$(grep -h ^initrd "$BOOT"/loader/entries/* | sed 's|.*/||')" mine-9.9
}

@test "the loaders' hooks in /usr/share are told too, in order, unless /etc hides them" {
	machine_with "overlay = $PWD/overlay"
	for hook in etc/{b,d} usr/share/{a,c,d,e}; do
		printf '#!/bin/sh\necho %s "$2" >>%s\n' "$hook" "$PWD/notified" |
			install -D /dev/stdin "root/${hook%/*}/initramfs/post-update.d/${hook##*/}"
	done
	touch root/etc/initramfs/post-update.d/e
	cp stock.img "$NOW"
	postinst
	equal "$(xargs <notified)" "usr/share/a $IMAGE etc/b $IMAGE usr/share/c $IMAGE etc/d $IMAGE"
	echo 'exit 7' >>root/usr/share/initramfs/post-update.d/a
	cp stock.img "$NOW"
	fails 1 "post-update.d/a: ended with status 7" postinst
	equal "$(wc -l <notified)" 8
}

# bats test_tags=shares,long
@test "on a root XFS the hooks go on without freezing, unless initrd.conf asks for it" {
	own_disk xfs
	machine_with 'share = yes' "overlay = /overlay" 'source = /overlay' 'output = /boot/extra'
	mkdir -p disk/{boot,dev,etc,proc,run,tmp,usr,var}
	cp -P /bin /lib* /sbin disk
	cp -a overlay stock/opt disk
	on_xfs() {
		cp stock.img "disk$IMAGE"
		installed sh -ec 'for folder in dev etc proc usr; do mount --rbind /$folder disk/$folder; done
			mkdir -p disk/var/tmp
			ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 strace -fo trace -e trace=ioctl chroot disk "$@"' - "$@"
	}
	on_xfs /etc/kernel/postinst.d/vcpio 9.9
	is_shared "disk$IMAGE"
	equal "$(file_in "disk$IMAGE" etc/mark) $(file_in disk/boot/extra etc/mark) $(grep -c FIFREEZE trace)" "first first 0"
	fails 1 "Choose --freeze=always" on_xfs /usr/local/bin/vcpio stage /overlay -o /boot/extra
	echo 'option = --freeze=always' >>root/etc/vcpio/initrd.conf
	on_xfs /etc/kernel/postinst.d/vcpio 9.9
	grep -q FIFREEZE trace
}

@test "the package makes up for the hooks that Debian 12's dracut does not run" {
	machine_with "overlay = $PWD/overlay"
	mkdir -p fakes
	printf '#!/bin/sh\necho "$@" >>%s\n' "$PWD/triggered" | install /dev/stdin fakes/dpkg-trigger
	printf '#!/bin/sh\ncat status\n' | install /dev/stdin fakes/dpkg-query
	boot_script root/etc/kernel/postinst.d/dracut
	sed "s|/usr/bin/dracut|$PWD/root/etc/kernel/postinst.d/dracut|" "$TOP/tools/deb/postinst" >package-postinst
	package() { installed env PATH="$PWD/fakes:$PATH" sh package-postinst "$@"; }
	echo triggers-pending >status
	package configure 0.1.0
	package triggered vcpio-restage
	package triggered update-initramfs
	equal "$(cut -d' ' -f2 triggered | xargs)" "vcpio-restage vcpio-restage-last vcpio-restage-last"
	echo installed >status
	touch "$BOOT"/vmlinuz-{8.8,9.9}
	echo damaged >"$BOOT/initrd.img-8.8"
	cp stock.img "$NOW"
	fails 1 "initrd.img-8.8: the overlays are NOT added" package triggered update-initramfs
	equal "$(file_in "$NOW" etc/mark)" first
}

@test "under dpkg a failure is left for the package to try again, which then tells the loaders" {
	machine_with "overlay = $PWD/missing"
	loader_hook bootloader
	mkdir -p state/dpkg/triggers
	touch state/dpkg/triggers/Unincorp
	cp stock.img "$NOW"
	hook_for() { installed env DPKG_MAINTSCRIPT_{PACKAGE="$1",ARCH=all} /etc/initramfs/post-update.d/00-vcpio 9.9 "$IMAGE"; }
	fails 1 "NOT added" hook_for dracut
	equal "$(<state/dpkg/triggers/Unincorp) $(ls state/vcpio)" "vcpio-restage - retry-9.9"
	fails 1 "NOT added" hook_for vcpio
	mv overlay missing
	hook_for vcpio
	equal "$(file_in "$NOW" etc/mark) $(<notified) $(ls state/vcpio)" "first $IMAGE $(stat -c %s "$NOW") "
}

# bats test_tags=shares
@test "with --backup the image of the run before is kept, and goes with its kernel" {
	machine_with 'share = yes' "overlay = $PWD/overlay" 'option = --backup'
	update_initramfs
	equal "$(ls "$BOOT")" initrd.img-9.9
	echo second >overlay/etc/mark
	update_initramfs
	postinst
	equal "$(file_in "$NOW.old" etc/mark) $(file_in "$NOW" etc/mark)" "first second"
	is_shared "$NOW.old"
	mv overlay away
	refused "NOT added"
	mv away overlay
	update_initramfs
	equal "$(file_in "$NOW.old" etc/mark)" second
	rm "$NOW"
	DEB_MAINT_PARAMS=remove installed /etc/kernel/postrm.d/vcpio 9.9 /boot/vmlinuz-9.9
	equal "$(ls -A "$BOOT")" ""
}

# bats test_tags=shares
@test "an XFS that is not the root is frozen, so GRUB finds the shared image" {
	own_disk xfs
	BTRFS=$PWD/disk machine_with 'share = yes'
	BTRFS=$PWD/disk update_initramfs
	cp --sparse=always "$LOGS/disk.img" "$LOGS/copy.img"
	grub-fstest "$LOGS/copy.img" cmp "$IMAGE" "$NOW"
	is_shared "$NOW"
}

@test "the package's initrd.conf does nothing, takes one more line, and is never replaced" {
	machine_with
	cp root/usr/local/share/vcpio/initrd.conf root/etc/vcpio
	update_initramfs
	equal "$(<said)" ""
	echo "overlay = $PWD/overlay" >>root/etc/vcpio/initrd.conf
	update_initramfs
	equal "$(file_in "$NOW" etc/mark)" first
	sed "s|/etc/vcpio|$PWD/conf|; s|/usr/share|$PWD/root/usr/local/share|" "$TOP/tools/deb/postinst" >package-postinst
	sh package-postinst configure
	cmp conf/initrd.conf root/usr/local/share/vcpio/initrd.conf
	echo mine >conf/initrd.conf
	sh package-postinst configure 0.1.0
	equal "$(<conf/initrd.conf)" mine
}

@test "the hooks that outlive the package do nothing" {
	machine_with "overlay = $PWD/overlay"
	rm -r root/usr/local/{bin,libexec/vcpio}
	[[ ! -e /usr/local/libexec/vcpio ]] || skip "vcpio is installed"
	update_initramfs
	postinst
	installed /etc/kernel/postrm.d/vcpio 9.9
	cmp stock.img "$NOW"
}

@test "an overlay's modules are those of the kernel that the image is for" {
	machine_with "overlay = $PWD/drivers.list" "option = --sysroot=$PWD/root"
	export KERNEL=9.9 MODULES=root/lib/modules/9.9
	module driver
	index_modules
	echo 'module driver' >drivers.list
	update_initramfs
	file_in "$NOW" lib/modules/9.9/kernel/driver.ko | cmp - "$MODULES/kernel/driver.ko"
}
