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

# restage LABEL OBSTACLE OUTPUT IMAGE...: returns 1 if the images stay as they are. OBSTACLE is what
# the caller knows against sharing, if anything.
restage() {
	local status=0 obstacle=${SHARES:+$2}
	local -a OPTIONS=("${OPTIONS[@]}")
	# initrd.conf may have these for stage.
	[[ -n $SHARES ]] || drop_options --share-with --if-smaller --reflink --align
	"$VCPIO" restage --kver="$KVER" "${OPTIONS[@]}" "${OVERLAYS[@]/#/--overlay=}" ${SHARES:+--share} \
		${obstacle:+"--obstacle=$obstacle"} --label="$1" --replaces="$3" -o "$3" -- "${@:4}" >&2 || status=$?
	((status != 0)) || return 0
	((status != 3)) || return 1
	((${#OVERLAYS[@]} == 0)) || fail "$1: the overlays are NOT added, and the generator's image stays as it is"
	say "$1: is not shared: vcpio ended with status $status"
	return 1
}
