#!/usr/bin/env bats
# stage refuses nothing that Debian ships, and warns of none of it. Run by tools/acceptance.

load ../common

export BATS_TEST_TIMEOUT=1500

# passes KERNEL IMAGE: over the pair from before, which so becomes the fallback.
passes() {
	echo "$2"
	mkdir -p boot
	equal "$(vcpio stage -q --strict --freeze=never --backup "$2" -o boot/initrd --kernel "$1" --entry boot/entries --cmdline root=/dev/vda 2>&1)" ""
	grep -q '^version [0-9]' boot/entries/vcpio-*
}

installers_pass() {
	for folder in "$1"/usr/lib/debian-installer/images/*/*/*/debian-installer/*; do
		passes "$folder/linux" "$folder/initrd.gz"
	done
}

@test "the stock images of both generators and the installers of both machines, of Debian 12 and 13, are staged" {
	cd "$EXT4"
	for release in bookworm:12 trixie:13; do
		for generator in initramfs-tools dracut; do
			packages=linux-image-cloud-amd64,$generator
			[[ $generator != dracut ]] || packages+=$(printf ",debian-installer-${release#*:}-netboot-%s" amd64 arm64)
			"$TOP/tools/lib/machine" bootstrap "${release%:*}" root --variant=apt --include="$packages"
			passes root/boot/vmlinuz-* root/boot/initrd.img-*
			[[ $generator != dracut ]] || installers_pass root
			rm -r root
		done
	done
	ls boot/entries/old-*
}
