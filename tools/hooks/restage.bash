# shellcheck shell=bash
# What `share` and `overlay` do to the image of a generator.

# shellcheck source=tools/hooks/config.bash
source @LIBEXECDIR@/config.bash

wants_restaging() {
	[[ -n $SHARES ]] || ((${#OVERLAYS[@]} > 0))
}

# try_sharing OUTPUT SOURCE...: on failure nothing has changed, and OBSTACLE tells why.
try_sharing() {
	local -a OPTIONS=("${OPTIONS[@]}" --if-smaller)
	local before said status=0
	has_option --share-with || OPTIONS+=(--share-with=/)
	before=$(stat -Lc %i "$1" 2>/dev/null) || true
	said=$(run_stage "$@" 2>&1) || status=$?
	# A flush can fail once the image has its name.
	if ((status == 0)) || [[ $(stat -Lc %i "$1" 2>/dev/null) != "$before" ]]; then
		sed -n '/^vcpio: \|^{/p; /^\/.* of its own/s/^/vcpio: /p' <<<"$said" >&2
		return 0
	fi
	OBSTACLE=${said##*$'\n'}
	OBSTACLE=${OBSTACLE#vcpio: }
	OBSTACLE=${OBSTACLE#*: not staged, since }
	: "${OBSTACLE:=vcpio ended with status $status}"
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

# restage OUTPUT IMAGE...: sets RESTAGED if OUTPUT now stands for the images. The caller may know
# of an OBSTACLE to sharing, and may set MUST_PACK for images that are not to stay as they are.
restage() {
	local OBSTACLE=${OBSTACLE:-} label=${LABEL:-$1}
	RESTAGED=yes
	if [[ -n $SHARES && -z $OBSTACLE ]] && try_sharing "$@" "${OVERLAYS[@]}"; then
		return
	fi
	if ((${#OVERLAYS[@]} > 0)); then
		pack "$@" || fail "$label: the overlays are NOT added, and the generator's image stays as it is"
		say "$label: has the overlays${SHARES:+, but is not shared: $OBSTACLE}"
	elif [[ -n ${MUST_PACK:-} ]] && pack "$@"; then
		say "$label: is compressed, and not shared: $OBSTACLE"
	else
		say "$label: is not shared: $OBSTACLE"
		# shellcheck disable=SC2034 # the callers read it
		RESTAGED=
	fi
}
