# shellcheck shell=bash
# What the machine's boot loaders do with an image. Needs KVER.

# In the order in which GRUB's 10_linux tries them.
initrd_names() {
	printf '%s\n' "initrd.img-$KVER" "initrd-$KVER.img" "initrd-$KVER.gz" "initrd-$KVER" "initramfs-$KVER.img"
}

# find_initrd FOLDER...: the one that GRUB would take, in the first folder that has any.
find_initrd() {
	local folder name
	for folder; do
		for name in $(initrd_names); do
			[[ ! -f $folder/$name ]] || {
				echo "$folder/$name"
				return
			}
		done
	done
}

# dracut tells of every file that it makes: of a UKI, and of one in /tmp, too.
is_named_like_initrd() {
	[[ $1 == */"$KVER"/initrd ]] || grep -qxF -- "${1##*/}" <<<"$(initrd_names)"
}

# Prints the loader that boots a copy of the image, to which sharing would give four times the size.
copying_loader() {
	local hooks=/etc/initramfs/post-update.d
	if [[ -x $hooks/systemd-boot ]] && bootctl is-installed --quiet 2>/dev/null; then
		echo systemd-boot
	elif [[ -x $hooks/flash-kernel ]]; then
		echo flash-kernel
	elif [[ -x $hooks/z50-raspi-firmware ]]; then
		echo raspi-firmware
	fi
}

# Whether the configuration of any loader has a path that ends in this file's name.
is_named_by_loader() {
	local names
	names=$(grep -hsv '^[[:space:]]*#' /boot/grub{,2}/*.cfg /etc/grub.d/* /{boot,efi,boot/efi}/loader/entries/*.conf \
		/boot/{extlinux/*.conf,syslinux/*.cfg,refind_linux.conf} /etc/{lilo,zipl}.conf |
		grep -o "/[^/[:space:]\"',]*") || true
	grep -qxF -- "/${1##*/}" <<<"$names"
}
