#!/usr/bin/env bats
# How a mount ends on a signal.

load common

is_gone() {
	[[ ! -e /proc/$1/exe ]]
}

is_free() {
	! is_mounted mnt
}

# Waits for the daemon that was started first.
first_ends() {
	eventually is_gone "${DAEMONS[0]}"
	wait "${DAEMONS[0]}"
	DAEMONS=("${DAEMONS[@]:1}")
}

@test "SIGTERM frees the mount point at once, and a download through nginx goes on to its end" {
	random_file tree/big 24M
	text_file other/file new
	mounted --pin tree
	old=$DAEMON
	serve mnt
	mkfifo gate
	fetch "$URL/initramfs.cpio" 3>&- | { head -c 4096 && echo >begun && cat gate - && true; } >fetched 3>&- &
	eventually test -e begun
	kill "$old"
	eventually is_free
	mounted other
	fetch "$URL/initramfs.cpio" | holds - other
	kill -0 "$old"
	: >gate
	eventually is_gone "$old"
	wait "$old"
	eventually cmp -s fetched <(vcpio write -q tree -o -)
	DAEMONS=("${DAEMONS[0]}" "$DAEMON")
	holds "$A" other
}

@test "a user's mount lingers too, and so does a file that is being written in out/" {
	sample_tree
	mkdir boot
	mounted_by_user --outdir boot tree
	mkfifo -m 666 gate
	as_user sh -c "exec 5<$A 6>mnt/out/log; echo >begun; cat gate; cat <&5 >copy; exec 5<&-; sleep 0.3; echo late >&6" 3>&- &
	eventually test -e begun
	kill "$DAEMON"
	eventually grep -q "serving 2 open files for up to 60 s" "$LOGS/daemon"
	is_free
	: >gate
	wait $!
	first_ends
	holds copy tree
	equal "$(<boot/log)" late
}

# bats test_tags=long
@test "a second signal, or the end of --linger, ends it now, and leaves the next mount alone" {
	sample_tree
	for linger in 60 1; do
		mounted --linger $linger tree
		exec 5<"$A"
		kill "$DAEMON"
		eventually is_free
		mounted tree 5<&-
		((linger == 1)) || kill -HUP "${DAEMONS[0]}"
		first_ends
		fails 1 "Transport endpoint is not connected" cat <&5
		exec 5<&-
		holds "$A" tree
		stop
	done
	equal "$(grep -c "warning: 1 open file is cut off after 1 s" "$LOGS/daemon")" 1
	fails 2 "--linger=soon: expected a number of seconds" vcpio mount --linger soon tree mnt
}

@test "a working directory in the mount does not hold it up, nor does its end touch a later mount" {
	sample_tree
	mounted tree
	exec 5<mnt
	umount -l mnt
	mounted tree 5<&-
	kill "${DAEMONS[0]}"
	first_ends
	holds "$A" tree
}

@test "a hangup that is ignored stays so" {
	needs_fuse
	sample_tree
	mkdir mnt
	start nohup vcpio mount -f tree mnt
	holds "$A" tree
	kill -HUP "$DAEMON"
	sleep 0.2
	holds "$A" tree
}
