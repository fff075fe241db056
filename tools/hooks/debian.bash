# shellcheck shell=bash
# What Debian's kernel hooks and its post-update hook share.

# shellcheck source=tools/hooks/restage.bash
source @LIBEXECDIR@/restage.bash
# shellcheck source=tools/hooks/loaders.bash
source @LIBEXECDIR@/loaders.bash

# While a kernel is installed, the post-update hook tells the postinst hook what it has done.
seen_file() {
	echo "/run/vcpio-seen-$KVER"
}

stamp_of() {
	stat -Lc '%d %i %s %z' "$1"
}

# Whether the configured output goes out of date when the generator makes this image.
output_follows() {
	[[ -n $OUTPUT ]] && { [[ $OUTPUT -ef $1 ]] || is_source "$1"; }
}

notify_loaders() {
	[[ ! -d /etc/initramfs/post-update.d ]] ||
		VCPIO_NOTIFIES=1 run-parts --arg="$KVER" --arg="$1" /etc/initramfs/post-update.d
}

# The file itself is the generator's, which nothing has booted. update-initramfs -u has the last.
back_up_previous() {
	if has_option --backup && ! has_option --dry-run && [[ -f $1.dpkg-bak && ! $1.dpkg-bak -ef $1 ]]; then
		"$VCPIO" cp --quiet -- "$1.dpkg-bak" "$1.old" || say "warning: $1: has no new backup"
	fi
	drop_options --backup
}

# stage_output KERNEL_FOLDER
stage_output() {
	local -a OPTIONS=("${OPTIONS[@]}")
	! is_source "$OUTPUT" || back_up_previous "$OUTPUT"
	stage "$OUTPUT"
	[[ $OUTPUT -ef $(find_initrd "$1") ]] || has_option --entry || is_named_by_loader "$OUTPUT" ||
		say "warning: no boot loader is going to find $OUTPUT; GRUB and systemd-boot take" \
			"$1/initrd.img-$KVER. To add files to that, use overlay; see vcpio-initrd.conf(5)"
}

why_not_to_share() {
	local loader
	loader=$(copying_loader)
	if [[ -n $loader ]]; then
		echo "$loader boots a copy of it, which would be four times as large"
	elif [[ -n $OUTPUT ]] && is_source "$1" &&
		[[ $(stat -c %d "${OUTPUT%/*}/" 2>/dev/null) != "$(stat -Lc %d "$1")" ]]; then
		echo "it is a source of $OUTPUT, which would be four times as large"
	fi
}

restage_in_place() {
	local -a OPTIONS=("${OPTIONS[@]}")
	local OBSTACLE=
	[[ -z $SHARES ]] || OBSTACLE=$(why_not_to_share "$1")
	if [[ $OUTPUT -ef $1 ]]; then drop_options --backup; else back_up_previous "$1"; fi
	restage "$1" "$1"
}

# follow_generator IMAGE: all that a new image of the generator's calls for. The loaders are told
# of a separate output, but not of IMAGE.
follow_generator() {
	[[ ! $OUTPUT -ef $1 ]] || stage_output "${1%/*}"
	! wants_restaging || restage_in_place "$1"
	if [[ ! $OUTPUT -ef $1 ]] && output_follows "$1"; then
		stage_output "${1%/*}"
		notify_loaders "$OUTPUT"
	fi
}
