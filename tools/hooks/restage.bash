# shellcheck shell=bash
# What `share` and `overlay` do to the image of a generator.

# shellcheck source=tools/hooks/config.bash
source @LIBEXECDIR@/config.bash

# The hooks' note of what has become of the generator's image: done or failed, and the file's stamp.
# A reboot clears it, since an image that has booted is as good as any.
note_file() {
	echo "/run/vcpio-image-$KVER"
}

stamp_of() {
	stat -Lc '%d %i %s %y' "$1" 2>/dev/null || true
}

# is_noted STATE IMAGE
is_noted() {
	[[ -f $2 && $(cat "$(note_file)" 2>/dev/null) == "$1 $(stamp_of "$2")" ]]
}

# try_sharing OUTPUT SOURCE...: on failure nothing has changed, and it prints why.
try_sharing() {
	local -a OPTIONS=("${OPTIONS[@]}" --if-smaller)
	local said status=0
	has_option --share-with || OPTIONS+=(--share-with=/)
	said=$(run_stage "$@" 2>&1) || status=$?
	# A flush can fail once the image has its name.
	if ((status == 0)) || [[ $said == *" is staged, but "* ]]; then
		sed -n '/^vcpio: \|^{/p; /^\/.* of its own/s/^/vcpio: /p' <<<"$said" >&2
		return 0
	fi
	said=${said##*$'\n'}
	said=${said#vcpio: }
	said=${said#*: not staged, since }
	[[ $said != *"Choose --freeze"* ]] ||
		said="on a root XFS, $CONFIG needs option = --freeze=never or always; see vcpio-initrd.conf(5)"
	echo "${said:-vcpio ended with status $status}"
	return 1
}

# compression_of IMAGE...: that of the last compressed entry; nothing if there is none.
compression_of() {
	"$VCPIO" list --json -- "$@" 2>/dev/null |
		sed -n '/"compression": "none"/!s/.*"compression": "\([a-z0-9]*\)".*/\1/p' | tail -n 1 || true
}

# The kernel can read what the generator has chosen. The level is that of mkinitramfs.
choose_compression() {
	local name
	name=$(compression_of "$@")
	if [[ -z $name ]] && grep -qsx CONFIG_RD_ZSTD=y "/boot/config-$KVER"; then
		name=zstd
	fi
	[[ $name =~ ^(zstd|xz|lz4)$ ]] && command -v "$name" >/dev/null || name=gzip
	echo "${name/zstd/zstd:9}"
}

# pack OUTPUT IMAGE...: with the overlays. As one archive, so that a second run adds nothing.
pack() {
	local -a OPTIONS=("${OPTIONS[@]}" --flatten --quiet)
	drop_options --share-with --if-smaller --reflink --align
	has_option --compress || OPTIONS+=(--compress="$(choose_compression "${@:2}")")
	run_stage "$@" "${OVERLAYS[@]}"
}

# restage LABEL OBSTACLE OUTPUT IMAGE...: returns 1 if the images stay as they are. OBSTACLE is what
# the caller knows against sharing, if anything.
restage() {
	local label=$1 obstacle=$2
	shift 2
	if [[ -n $SHARES && -z $obstacle ]] && obstacle=$(try_sharing "$@" "${OVERLAYS[@]}"); then
		return 0
	fi
	if ((${#OVERLAYS[@]} == 0)); then
		say "$label: is not shared: $obstacle"
		return 1
	fi
	pack "$@" || fail "$label: the overlays are NOT added, and the generator's image stays as it is"
	say "$label: has the overlays${SHARES:+, but is not shared: $obstacle}"
}
