#!/usr/bin/env bats
# The plugins, under this machine's kernel-install. tools/acceptance has that of Debian 13 too.
# shellcheck disable=SC2016

load common
load hooks

# kernel_install GENERATOR [INITRD]: with ./*.install among the plugins.
kernel_install() {
	local plugins
	printf 'layout=%s\ninitrd_generator=%s\n' "${LAYOUT:-bls}" "$1" >conf/install.conf
	plugins=$(find /usr/lib/kernel/install.d/*-{initrd,loaderentry}.install "$PWD"/root/etc/kernel/install.d "$PWD" \
		-maxdepth 1 -name '*.install' -printf '%f %p\n' | sort | cut -d' ' -f2 | xargs)
	ENTRY=$ESP/0123456789abcdef0123456789abcdef/9.9
	installed env BOOT_ROOT="$ESP" MACHINE_ID=0123456789abcdef0123456789abcdef \
		KERNEL_INSTALL_CONF_ROOT="$PWD/conf" KERNEL_INSTALL_PLUGINS="$plugins" \
		kernel-install add 9.9 "$PWD/vmlinuz" "${@:2}"
}

# plugin NAME COMMAND: runs in the staging area.
plugin() {
	printf '#!/bin/sh -e\ncd "$KERNEL_INSTALL_STAGING_AREA"\n%s\n' "$2" | install /dev/stdin "$1.install"
}

stage_microcode() {
	text_file "ucode/$UCODE" ucode
	pack ucode >ucode.img
	plugin 40-ucode "cp $PWD/ucode.img $1"
}

initrds() {
	awk '$1 == "initrd" { sub(".*/", "", $2); print $2 }' "$ESP"/loader/entries/*.conf | xargs
}

@test "kernel-install gets exactly one initrd, and a private one stays private" {
	install_and_configure
	echo debian >"$BOOT/initrd.img-9.9"
	chmod 600 trees/9.9/etc/motd
	configure "source = $PWD/trees/\${KVER}"
	kernel_install other
	equal "$(initrds)" initrd.img-9.9
	kernel_install vcpio
	equal "$(initrds) $(stat -c %a "$ENTRY/initrd") $(cd "$ENTRY" && echo *)" "initrd 600 initrd linux"
	vcpio verify "$ENTRY/initrd" trees/9.9
}

@test "what other plugins staged becomes a layer, microcode* too" {
	install_and_configure
	configure "source = $PWD/trees/9.9"
	for name in initrd-ucode microcode.img; do
		stage_microcode $name
		kernel_install vcpio
		equal "$(initrds) $(early_version "$ENTRY/initrd" "$UCODE")" "initrd ucode"
		vcpio verify "$ENTRY/initrd" ucode.img trees/9.9
	done
}

@test "a staged image makes the result private by its own mode, and not by that of the staging area" {
	install_and_configure
	make_stock
	configure "overlay = $PWD/overlay"
	plugin 89-look "stat -c %a . >$PWD/area"
	for mode in 644 600; do
		plugin 50-generator "install -m $mode $PWD/stock.img initrd"
		kernel_install mine
		equal "$(stat -c %a "$ENTRY/initrd") $(<area)" "$mode 700"
	done
}

@test "Debian's image does not give way to one without /init" {
	install_and_configure
	make_stock
	cp stock.img "$BOOT/initrd.img-9.9"
	kernel_install other
	configure "source = $PWD/overlay"
	fails 1 "has no /init, and would replace" kernel_install vcpio
	equal "$(initrds)" initrd.img-9.9
	LAYOUT=uki fails 1 "has no /init, and would replace" kernel_install vcpio
}

# bats test_tags=shares
@test "what any generator has staged is shared, with the overlays and the microcode" {
	install_and_configure
	make_stock
	stage_microcode microcode.img
	plugin 50-generator "cp $PWD/stock.img initrd"
	configure 'share = yes' "overlay = $PWD/overlay"
	kernel_install mine
	equal "$(initrds) $(early_version "$ENTRY/initrd" "$UCODE")" "initrd ucode"
	is_shared "$ENTRY/initrd"
	vcpio verify "$ENTRY/initrd" ucode.img stock.img overlay
	configure 'share = yes' "source = $PWD/stock"
	rm 50-generator.install
	kernel_install vcpio
	is_shared "$ENTRY/initrd"
	fails 1 "is not in the archive" vcpio cat "$ENTRY/initrd" etc/mark
}

@test "on an ESP the staged image stays, gets its overlays compressed, and is never left raw" {
	install_and_configure
	make_stock
	ESP=$EXT4
	mkdir -p "$ESP/loader/entries"
	cp stock.img "$BOOT/initrd.img-9.9"
	configure 'share = yes'
	kernel_install other 2>said
	equal "$(initrds) $(grep -c 'is not shared: ' said)" "initrd.img-9.9 1"
	cmp stock.img "$ENTRY/initrd.img-9.9"
	configure 'share = yes' "overlay = $PWD/missing"
	fails 1 "the overlays are NOT added" kernel_install other
	equal "$(initrds)" initrd.img-9.9
	configure 'share = yes' "overlay = $PWD/overlay"
	kernel_install other
	equal "$(initrds) $(zstd -dc "$ENTRY/initrd" | file_in - etc/mark)" "initrd first"
	configure 'share = yes'
	pack stock >"$BOOT/initrd.img-9.9"
	kernel_install other
	gzip -dc <"$ENTRY/initrd" | file_in - opt/driver | cmp - stock/opt/driver
}

@test "with layout=uki the initrd is staged, once, for whichever plugin makes the UKI" {
	install_and_configure
	make_stock
	cp stock.img "$BOOT/initrd.img-9.9"
	stage_microcode microcode.img
	plugin 60-early "mkdir $PWD/early; cp microcode* initrd* $PWD/early 2>/dev/null || true"
	plugin 89-late "mkdir $PWD/late; cp microcode* initrd* $PWD/late 2>/dev/null || true"
	configure "source = $PWD/trees/9.9" 'option = --backup'
	LAYOUT=uki kernel_install vcpio
	equal "$(echo early/* late/*)" "early/initrd late/initrd"
	cmp early/initrd late/initrd
	vcpio verify early/initrd ucode.img trees/9.9
	rm -r early late
	stage_microcode initrd-ucode
	configure 'share = yes' "overlay = $PWD/overlay"
	LAYOUT=uki kernel_install other
	vcpio verify late/initrd ucode.img stock.img overlay
	plugin 50-whole "touch uki.efi"
	LAYOUT=uki fails 1 "the UKI is made already" kernel_install other
}

@test "with another layout the initrd is staged too, and that is said" {
	install_and_configure
	plugin 89-late "cp initrd $PWD/collected"
	configure "source = $PWD/trees/9.9"
	LAYOUT=other kernel_install vcpio 2>said
	contains "$(<said)" "with layout=other the initrd is only staged"
	vcpio verify collected trees/9.9
}

@test "an initrd on the command line is used as it is, unless it is a source" {
	install_and_configure
	make_stock
	cp stock.img "$BOOT/initrd.img-9.9"
	configure "source = $PWD/trees/9.9" "overlay = $PWD/overlay"
	kernel_install vcpio /boot/initrd.img-9.9
	cmp stock.img "$ENTRY/initrd.img-9.9"
	configure 'source = /boot/initrd.img-${KVER}' "source = $PWD/overlay"
	kernel_install vcpio /boot/initrd.img-9.9
	equal "$(initrds)" initrd.img-9.9
	vcpio verify "$ENTRY/initrd.img-9.9" stock.img overlay
	mv overlay away
	fails 1 "overlay: No such file" kernel_install vcpio /boot/initrd.img-9.9
	equal "$(vcpio cat "$ENTRY/initrd.img-9.9" etc/mark) $(cd "$ENTRY" && echo *)" "first initrd.img-9.9 linux"
	mv away overlay
	plugin 89-late "cp initrd $PWD/collected"
	LAYOUT=uki kernel_install vcpio /boot/initrd.img-9.9
	vcpio verify collected stock.img overlay
}

@test "an image whose overlays could not be added does not reach the entry" {
	install_and_configure
	make_stock
	cp stock.img "$BOOT/initrd.img-9.9"
	configure "overlay = $PWD/missing"
	fails 1 "NOT added" installed /etc/initramfs/post-update.d/00-vcpio 9.9 /boot/initrd.img-9.9
	fails 1 "is not installed, since it lacks" kernel_install other /boot/initrd.img-9.9
	configure "overlay = $PWD/overlay"
	installed /etc/initramfs/post-update.d/00-vcpio 9.9 /boot/initrd.img-9.9
	kernel_install other /boot/initrd.img-9.9
	equal "$(file_in "$ENTRY/initrd.img-9.9" etc/mark)" first
}

@test "the entry's folder keeps only the initrd that the entry names" {
	install_and_configure
	make_stock
	cp stock.img "$BOOT/initrd.img-9.9"
	configure "overlay = $PWD/overlay"
	for _ in 1 2; do
		kernel_install other
		equal "$(initrds): $(cd "$ENTRY" && echo *)" "initrd: initrd linux"
		kernel_install other /boot/initrd.img-9.9
		equal "$(initrds): $(cd "$ENTRY" && echo *)" "initrd.img-9.9: initrd.img-9.9 linux"
	done
	echo mine >"$ENTRY/initrd"
	echo "initrd ${ENTRY#"$ESP"}/initrd" >"$ESP/loader/entries/mine.conf"
	kernel_install other /boot/initrd.img-9.9
	rm "$ESP/loader/entries/mine.conf"
	configure
	kernel_install other /boot/initrd.img-9.9
	equal "$(<"$ENTRY/initrd")" mine
}
