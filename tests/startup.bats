#!/usr/bin/env bats
# What stage and verify say of an image that would unpack, but not start as it did.
# shellcheck disable=SC2016

load common
load hooks

setup_images() {
	make_stock
	cp stock.img initrd
}

# refuses MESSAGE: ./overlay, both forwarded and flattened.
refuses() {
	local option
	for option in --compress=zstd --flatten; do
		fails 1 "$1" vcpio stage --freeze=never $option --replaces initrd initrd overlay -o initrd
		cmp stock.img initrd
	done
	vcpio write -q stock.img overlay -o unchecked
	fails 1 "$1" vcpio verify --strict unchecked
	rm -r overlay/*
}

accepts() {
	vcpio stage -q --strict --freeze=never --flatten --replaces initrd "$@" -o accepted
}

# bats test_tags=long
@test "--replaces refuses scripts that Debian's /init would panic on or never run" {
	setup_images
	top=overlay/scripts/init-top
	mkdir -p overlay/scripts/local-top
	refuses "/scripts/local-top has no ORDER file"
	boot_script overlay/scripts/init-premont/mine
	refuses "/scripts/init-premont is no phase"
	boot_script $top/mine
	refuses "/scripts/init-top/mine is not in its folder's ORDER"
	boot_script $top/mine
	printf '/scripts/init-top/mine "$@"\n# /scripts/init-top/udev\n' >$top/ORDER
	refuses "/scripts/init-top/udev is not in its folder's ORDER"
	text_file $top/mine '#!/bin/sh'
	refuses "/scripts/init-top/mine is not in its folder's ORDER"
	text_file $top/udev '#!/bin/sh'
	refuses "/scripts/init-top/udev is not executable"
	echo '#!/bin/bash' | install -D /dev/stdin $top/udev
	refuses "/scripts/init-top/udev needs the interpreter /bin/bash"
	text_file $top/ORDER $'/scripts/init-top/udev\r'
	refuses "ORDER has CRLF"
	printf '#!/bin/sh\r\n' | install /dev/stdin overlay/init
	refuses "/init has a #! line that ends in CRLF"
}

@test "scripts that will run, those that the generator left out, and another /init's are accepted" {
	setup_images
	mine=overlay/scripts/init-premount
	boot_script $mine/one
	echo true | install /dev/stdin $mine/two
	echo notes >$mine/README
	printf '/scripts/init-premount/%s "$@"\n' one two >$mine/ORDER
	accepts initrd overlay
	echo 'for script in /scripts/init-premount/[ot]*; do $script; done' >$mine/ORDER
	accepts initrd overlay
	text_file stock/scripts/init-top/turned-off '#!/bin/sh'
	pack_stock
	accepts stock.img overlay
	accepts stock
	rm $mine/ORDER
	boot_script overlay/init
	accepts stock.img overlay
}

@test "without --replaces such faults are warnings, and an image without /init may replace its like" {
	setup_images
	mkdir -p overlay/scripts/panic
	vcpio stage -q --freeze=never --flatten initrd overlay -o initrd 2>said
	contains "$(<said)" "warning: /scripts/panic has no ORDER file"
	vcpio stage -q --freeze=never --replaces extra overlay -o extra
	text_file overlay/more text
	vcpio stage -q --freeze=never --replaces extra overlay -o extra
	equal "$(file_in extra more)" text
	fails 1 "would replace initrd, which has one" vcpio stage --freeze=never --replaces extra --replaces initrd overlay -o extra
	fails 2 "--if-smaller needs --share-with" vcpio stage --if-smaller overlay -o extra
}

@test "an image that is its own source gets a layer only when that changes something" {
	setup_images
	echo 'nod /dev/ttyS9 600 0 0 c 4 73' >list
	for option in --no-sync --compress=zstd; do
		cp stock.img initrd
		vcpio stage -q --freeze=never $option initrd overlay list -o initrd
		cp initrd once
		vcpio stage -q --freeze=never $option initrd overlay list -o initrd
		cmp once initrd
	done
	chmod 700 overlay
	vcpio stage -q --freeze=never initrd overlay -o initrd
	equal "$(stat -c %a initrd)" 600
	touch -r overlay/etc/mark when
	echo other >overlay/etc/mark
	touch -r when overlay/etc/mark
	vcpio stage -q --freeze=never initrd overlay -o initrd
	equal "$(vcpio cat initrd etc/mark)" other
}

@test "stage says when GRUB is not going to show its entry" {
	sample_tree
	kernels bzimage 6.1.0 >vmlinuz
	text_file boot/grub/grub.cfg "menuentry Debian {}"
	with_entry() { vcpio stage -q --strict --freeze=never tree -o boot/initrd --kernel vmlinuz --entry boot/loader/entries/ 2>said; }
	with_entry
	contains "$(<said)" "the GRUB of boot/grub/grub.cfg reads no loader entries"
	echo blscfg >>boot/grub/grub.cfg
	with_entry
	equal "$(<said)" ""
}
