#!/usr/bin/env bats
# Each way of refreshing against `vcpio write`, and what hard links do to watching by folder.
# VCPIO_SEEDS="$(seq 100)" makes the random tests search further.

load common

# Runs a command where the mount is.
inside() {
	nsenter --target "$DAEMON" --mount ${IN_NAMESPACE:+--user --preserve-credentials} \
		env -C "$PWD" "$@"
}

# mounted_with_watches LIMIT ARGUMENT...: a user namespace has an allowance of its own, of which
# a quarter is the mount's.
mounted_with_watches() {
	needs_fuse
	mkdir -p mnt
	unshare --map-root-user --mount sh -c \
		"echo $1 >/proc/sys/user/max_inotify_watches && exec \"\$@\"" - \
		vcpio mount -f "${@:2}" mnt 2>>"$LOGS/daemon" 3>&- &
	DAEMON=$! IN_NAMESPACE=yes
	DAEMONS+=("$DAEMON")
	eventually grep -qF " $PWD/mnt " "/proc/$DAEMON/mountinfo"
}

# ballast COMMAND: more than a mount with 600 watches may watch.
ballast() {
	mkdir -p t/ballast
	"$1" t/ballast/{1..150}
}

state_inside() {
	inside jq -r "$1" mnt/status.json
}

# survives_edits WAY BATCHES: one source and several, with and without --mtime. WAY is a value of
# --refresh, or a case in which that has to fall back.
survives_edits() {
	local mode=$1 seed shape roots
	local -a sources checks=()
	[[ $mode == folders ]] || checks+=(--outside)
	[[ $mode != never ]] || checks+=(--frozen)
	for seed in ${VCPIO_SEEDS:-1}; do
		for shape in 't' '--mtime 0 t' 't u list' '--mtime 0 t u list'; do
			read -ra sources <<<"$shape"
			[[ $shape == *list ]] && roots=t,u,v || roots=t
			echo "$shape"
			mkdir -p case/{t,u,v}
			cd "$XFS/case" || return
			printf 'tree /graft v\ntree /again t\n' >list
			random_file t/a 5000
			edits --seed "$seed $shape start" --batches 15 --roots $roots
			rm -r outside
			find . -depth -name 'n[0-9]*' -exec rm -r {} +
			case $mode in
			many-files) ballast touch && mounted_with_watches 600 "${sources[@]}" ;;
			many-folders) ballast mkdir && mounted_with_watches 600 "${sources[@]}" ;;
			many-by-folder) ballast mkdir && mounted_with_watches 600 --refresh=folders "${sources[@]}" ;;
			*) mounted --refresh="$mode" "${sources[@]}" ;;
			esac
			inside edits --seed "$seed $shape" --batches "$2" --roots $roots "${checks[@]}" \
				--archive "$A" -- "${sources[@]}"
			equal "$(state_inside .refresh)" "${mode/many-*/scan}"
			stop
			cd "$XFS" || return
			rm -r case
		done
	done
}

# bats test_tags=long
@test "after random edits the mount equals write, when files are watched" {
	survives_edits watch 40
}

# bats test_tags=slow
@test "after random edits the mount equals write, when only folders are watched" {
	survives_edits folders 80
}

# bats test_tags=long
@test "after random edits the mount equals write, when scanning" {
	survives_edits scan 15
}

# bats test_tags=long
@test "after random edits the mount equals write, under each limit that makes it fall back" {
	for limit in many-files many-folders many-by-folder; do survives_edits $limit 8; done
}

# bats test_tags=long
@test "after random edits a mount that never refreshes gives its first bytes or EIO" {
	survives_edits never 15
}

# bats test_tags=long
@test "a tree that outgrows its watches while it is mounted is still followed" {
	text_file t/a one
	mounted_with_watches 600 t
	inside edits --seed 1 --batches 15 --roots t --outside --archive "$A" t
	equal "$(state_inside .watching)" files
	ballast touch
	rm -r outside
	find t -depth -name 'n[0-9]*' -exec rm -r {} +
	inside edits --seed 2 --batches 30 --roots t --outside --archive "$A" t
	equal "$(state_inside .refresh)" scan
}

@test "a file that its user cannot watch is still followed through an outside link" {
	mkdir t
	mkfifo -m 0 t/fifo
	ln t/fifo outside
	mounted_by_user t
	as_user cat "$A" >/dev/null
	chmod 200 outside
	contains "$(as_user bsdtar -tvf "$A")" p-w-------
}

SOURCES=(--mtime 0 t)

is_current() {
	vcpio write -q "${SOURCES[@]}" -o "$LOGS/expected"
	inside dd if="$A" iflag=nocache count=0 status=none
	inside cmp "$LOGS/expected" "$A"
}

# follows CHANGE...: each after a look, in t, which is mounted by folder.
follows() {
	local change
	text_file t/a/f one
	text_file t/b/other text
	ln -s f t/a/symlink
	mounted --refresh=folders "${SOURCES[@]}"
	for change in : "$@"; do
		echo "$change"
		eval "$change"
		is_current
	done
	equal "$(state_inside .watching)" folders
}

@test "by folder, a write through a link that came and went is seen" {
	follows 'ln t/a/f t/b/g; echo two >t/b/g; rm t/b/g' \
		'ln t/a/f t/b/g; echo 333 >t/b/g; mv t/b/other t/b/g' \
		'ln t/a/f t/b/h; echo 444 >t/b/h; mv t/b/h t/b/i; rm t/b/i' \
		'ln t/a/f t/b/h; echo 555 >t/b/h; mv t/b/h away'
}

@test "by folder, a write through a link in a folder that came or went is seen" {
	follows 'mkdir t/c; ln t/a/f t/c/g; echo two >t/c/g; rm t/c/g' \
		'mkdir t/d; ln t/a/f t/d/g; echo 333 >t/d/g; rm -r t/d' \
		'ln t/a/f t/c/g; echo 444 >t/c/g; mv t/c away' \
		'mv away t/c' 'echo 555 >t/c/g; mv t/c away'
}

@test "by folder, a link that comes back from a folder that has left is seen" {
	# A folder that is in the archive twice, so that its watch outlasts its stay.
	SOURCES=(--mtime 0 t t)
	follows 'ln t/a/f t/b/g' 'mv t/b away' 'mv away/g t/g; echo two >t/g; rm t/g'
}

@test "by folder, removing a folder of links leaves the other names readable" {
	follows 'cp -al t/a t/c' 'rm -r t/c'
}

@test "by folder, a change through another name of a symlink is seen" {
	SOURCES=(t)
	follows 'ln -P t/a/symlink t/b/symlink' 'touch -h -d @5 t/b/symlink'
}

@test "by folder, everyday edits cost no full scan" {
	follows 'ln t/a/f t/a/linked'
	scans=$(state_inside .full_scans)
	for change in 'echo more >>t/b/other' 'echo new >t/a/new' 'sed -i s/new/newer/ t/a/new' \
		'mv t/a/new t/a/new~; echo newest >t/a/new; rm t/a/new~' 'mv t/a/new t/b/new' \
		'echo in >side; mv side t/b/new' 'chmod 600 t/b/new' 'mv t/b t/c' 'rm t/c/new' \
		'rm -r t/c'; do
		echo "$change"
		eval "$change"
		is_current
		equal "$(state_inside .full_scans)" "$scans"
	done
}
