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
	local status=0 obstacle=${SHARES:+$2} said
	local -a OPTIONS=("${OPTIONS[@]}") command
	# initrd.conf may have these for stage.
	[[ -n $SHARES ]] || drop_options --share-with --if-smaller --reflink --align
	command=("$VCPIO" restage --kver="$KVER" "${OPTIONS[@]}" "${OVERLAYS[@]/#/--overlay=}" ${SHARES:+--share}
		${obstacle:+"--obstacle=$obstacle"} --label="$1" --replaces="$3" -o "$3" -- "${@:4}")
	if ((${#OVERLAYS[@]} > 0)); then
		"${command[@]}" >&2 || fail "$1: the overlays are NOT added, and the generator's image stays as it is"
		return 0
	fi
	# Without overlays the generator's image is whole, so a failure is only one more reason.
	said=$("${command[@]}" 2>&1) || status=$?
	if ((status != 0 && status != 3)); then
		said=${said##*$'\n'}
		said=${said#vcpio: }
		say "$1: is not shared: ${said:-vcpio ended with status $status}"
	elif [[ -n $said ]]; then
		printf '%s\n' "$said" >&2
	fi
	((status == 0))
}
