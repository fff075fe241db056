#!/usr/bin/env bats
# vcpio exec.
# shellcheck disable=SC2016

load common

# bats test_tags=shares
@test "without it a literal reflink fails; with it cp, install, cat and scripts share" {
	sample_tree
	mounted tree
	fails 1 "Invalid cross-device link" cp --reflink=always "$A" copy
	vcpio exec sh -ec 'cp $A cp; install $A install; cat $A >cat; vcpio exec cp --reflink=always $A nested'
	for copy in cp install cat nested; do
		blocks shared $copy tree
		cmp "$A" $copy
	done
}

# bats test_tags=shares
@test "a static program is served too" {
	sample_tree
	mounted tree
	gcc -static -x c -o static - <<-'END'
		#include <linux/fs.h>
		#include <sys/ioctl.h>
		int main(void) { return ioctl(1, FICLONE, 0); }
	END
	vcpio exec ./static <"$A" >copy
	blocks shared copy tree
}

# bats test_tags=shares,race
@test "threads are served, and signals during calls do no harm" {
	sample_tree
	mounted tree
	vcpio exec calls threaded-copies "$A" copy
	vcpio exec calls signalled-copy "$A" copy4
	for copy in copy{0..4}; do
		cmp "$A" "$copy"
		blocks shared "$copy" tree
	done
}

@test "copy_file_range takes any range to any offset, and follows the mount's --sparse" {
	sparse_file tree/sparse
	sample_tree
	mounted --sparse=auto tree
	vcpio exec calls random-copies "$A" copy
	vcpio exec cp "$A" sparse
	equal "$(blocks holes sparse)" $((2 * 1048576 - 8192))
}

# bats test_tags=shares
@test "FICLONERANGE answers as the kernel does for a real file" {
	sample_tree
	mounted tree
	cat "$A" >real
	for range in "0 0 0" "4096 8192 16384" "8192 0 4096" "1 4096 0" "0 100 0" "0 4096 1" "0 99999744 0"; do
		rm -f ours theirs
		# shellcheck disable=SC2086
		equal "$range $(vcpio exec calls clone "$A" ours $range)" "$range $(calls clone real theirs $range)"
		cmp ours theirs
	done
}

@test "other calls go on untouched, and so do all if descriptors may not be fetched" {
	sample_tree
	mounted tree
	vcpio exec cp --reflink=always tree/data/300000 plain
	cmp plain tree/data/300000
	fails 1 "Invalid cross-device link" vcpio exec cp --reflink=always plain "$EXT4/plain"
	deny getfd vcpio exec cp "$A" copy
	cmp "$A" copy
	fails 1 "Invalid cross-device link" deny getfd vcpio exec cp --reflink=always "$A" copy
}

@test "status, streams and signal dispositions are as under env" {
	fails 7 oops vcpio exec sh -c 'echo oops >&2; exit 7'
	fails 127 "missing: No such file" vcpio exec ./missing
	fails 126 "Permission denied" vcpio exec /dev/null
	fails 125 "expected a command" vcpio exec
	equal "$(echo in | vcpio exec -- sh -c 'cat; echo "$0"' --help)" $'in\n--help'
	for command in "grep -E ^Sig(Blk|Ign) /proc/self/status" "ls /proc/self/fd"; do
		# shellcheck disable=SC2086
		equal "$(trap '' HUP && vcpio exec $command)" "$(trap '' HUP && env $command)"
	done
	python3 -c 'import subprocess; assert subprocess.call(["vcpio", "exec", "sh", "-c", "kill -USR1 $$"]) == -10'
}

@test "signals reach the command, a stop stops both, and SIGKILL takes the command along" {
	is_in_state() { [[ $(ps -o state= -p "$1") == "$2" ]]; }
	env vcpio exec sh -c 'trap "exit 5" TERM; echo $$ >pid; while sleep 0.05; do :; done' 3>&- &
	eventually test -s pid
	kill -STOP "$(cat pid)"
	eventually is_in_state $! T
	kill -CONT $!
	eventually is_in_state "$(cat pid)" S
	kill -TERM $!
	exits 5 wait $!
	env vcpio exec sh -c 'echo $$ >pid2; exec sleep 60' 3>&- &
	eventually test -s pid2
	kill -KILL $!
	eventually is_in_state "$(cat pid2)" ""
}

# bats test_tags=long
@test "the command has the terminal, and Ctrl-C reaches it once" {
	cat >count <<-'END'
		import os, signal, time
		caught = []
		signal.signal(signal.SIGINT, lambda *_: caught.append(1))
		open("ready", "w").close()
		while not caught: time.sleep(0.01)
		time.sleep(0.3)
		print("caught", len(caught), os.tcgetpgrp(0) == os.getpgrp())
	END
	said=$({ eventually test -e ready && printf '\003' && sleep 1; } |
		script -qec 'exec env --default-signal vcpio exec python3 count' /dev/null)
	contains "$said" "caught 1 True"
}

# bats test_tags=shares
@test "it returns with the command, and goes on serving what that left running" {
	sample_tree
	mounted tree
	mkfifo go
	equal "$(vcpio exec sh -c '(cat go; cp --reflink=always $A late; touch finished) >/dev/null 2>&1 3>&- & echo $PPID >pid')" ""
	echo >go
	eventually test -e finished
	blocks shared late tree
	eventually bash -c '[[ $(ps -o state= -p "$(cat pid)") != [RS] ]]'
}

@test "a reader sees the end of a stream that the command has closed" {
	mkfifo go
	env vcpio exec sh -c 'exec >&- 2>&-; read -r line <go' 2>&1 | { timeout 20 cat; echo $? >status; echo >go; }
	equal "$(cat status)" 0
}

@test "threads may copy into one file, and a limit on file size holds" {
	random_file tree/big 20M
	mounted tree
	vcpio exec calls striped-copies "$A" copy
	fails 153 "" vcpio exec bash -c 'ulimit -f 100; exec cp $A limited'
}

# Ways for root's command to give up rights.
DROPS=("${AS_USER[*]}" "setpriv --bounding-set -all" "unshare --user --map-root-user")

@test "a copy clears the set-id bits if the caller's own write would" {
	sample_tree
	mounted tree
	keeps() {
		install -m 6777 /dev/null copy
		"${@:2}" 1<>copy # truncating would clear them already
		cmp "$A" copy
		equal "${*:2}: $(stat -c %a copy)" "${*:2}: $1"
	}
	keeps 6777 vcpio exec cat "$A"
	for drop in "${DROPS[@]}"; do
		# shellcheck disable=SC2086
		keeps 777 vcpio exec $drop cat "$A"
	done
	keeps 777 vcpio exec calls copy-after-dropping "$A" copy seteuid
	keeps 777 vcpio exec calls copy-after-dropping "$A" copy setfsuid
	# There, /proc has other processes under the same numbers.
	keeps 777 unshare --pid --fork vcpio exec setpriv --bounding-set -all cat "$A"
}

@test "a caller that dropped its rights does not get root's reserved blocks" {
	random_file tree/big 10M
	mounted tree
	make_filesystem ext4 small 16M -m 50
	chmod 777 small
	fails 1 "No space left on device" vcpio exec "${AS_USER[@]}" cp "$A" small/copy
	rm small/copy
	vcpio exec cp "$A" small/copy
}

# bats test_tags=shares
@test "a caller that dropped its rights shares what it may open, and no more" {
	sample_tree
	chmod 777 .
	mounted tree
	for drop in "${DROPS[@]}" "unshare --pid --fork"; do
		# shellcheck disable=SC2086
		vcpio exec $drop cp --reflink=always "$A" copy
		blocks shared copy tree
		rm copy
	done
	unshare --pid --fork vcpio exec cp --reflink=always "$A" copy
	install -m 6777 /dev/null set-id
	equal "$(vcpio exec "${AS_USER[@]}" calls clone "$A" set-id) $(stat -c %a set-id)" "ok 777"
	stop
	chown 1:1 tree
	chmod 700 tree
	mounted --mode 644 tree
	for drop in "${DROPS[@]}"; do
		rm -f copy
		# shellcheck disable=SC2086
		fails 1 "Invalid cross-device link" vcpio exec $drop cp --reflink=always "$A" copy
		# shellcheck disable=SC2086
		vcpio exec $drop cp "$A" copy
		cmp "$A" copy
	done
}

# bats test_tags=shares
@test "root's exec serves a user's mount to that user, with the user's groups and root folder" {
	sample_tree
	mkdir jail
	mounted_by_user tree
	vcpio exec "${AS_USER[@]}" cp --reflink=always "$A" copy
	blocks shared copy tree
	as_user cmp "$A" copy
	fails 1 "Invalid cross-device link" env vcpio exec python3 -c "
import fcntl, os
os.chroot('jail'); os.setgroups([]); os.setgid(65534); os.setuid(65534)
fcntl.ioctl(os.open('copy', os.O_WRONLY), 0x40049409, os.open('$A', os.O_RDONLY))"
	stop
	chown 0:7 tree
	chmod 750 tree
	member=(setpriv --reuid 65534 --regid 65534 --groups "5,7")
	start "${member[@]}" vcpio mount -f tree mnt
	vcpio exec "${member[@]}" cp --reflink=always "$A" copy
	fails 1 "Invalid cross-device link" vcpio exec "${AS_USER[@]}" cp --reflink=always "$A" copy
}

@test "it warns under another program's listener, but not under its own" {
	needs_root
	fails 3 "another program intercepts system calls here, so copies will not share blocks" \
		deny listener vcpio exec sh -c 'exit 3'
	equal "$(vcpio exec env -i ASAN_OPTIONS="$ASAN_OPTIONS" "$(type -P vcpio)" exec /bin/echo in 2>&1)" in
	equal "$(vcpio exec "${AS_USER[@]}" vcpio exec echo in 2>&1)" in
}

# bats test_tags=long
@test "a supervisor that cannot go on says why, and takes the command along" {
	needs_root
	echo text >file
	for what in poll notices; do
		fails 125 "cannot supervise sh: Operation not permitted" timeout -s KILL 20 \
			deny $what vcpio exec sh -c 'cat file >copy; exec sleep 60'
	done
	for command in '(true &)' 'kill -USR1 $(ps -o ppid= -p $PPID)'; do
		fails 125 "cannot supervise sh: Input/output error" traced -P 'anon_inode:[signalfd]' \
			-e inject=read:error=EIO timeout -s KILL 20 vcpio exec sh -c "$command; exec sleep 60"
	done
	fails 125 "the supervisor has gone" vcpio exec sh -c 'kill -KILL $PPID; sleep 1'
}

@test "a supervisor that does not get the filter's listener says so" {
	needs_root
	fails 125 "cannot supervise sleep: Input/output error" traced -e inject=recvmsg:error=EIO:delay_enter=300000 \
		vcpio exec sleep 3
}

@test "a copy with holes never shortens a destination whose size cannot be found out" {
	sparse_file tree/sparse
	mounted --sparse=auto tree
	truncate -s 10M copy
	# The supervisor's third stat of the destination is the one after the copy.
	fails 1 "Input/output error" traced -P "$PWD/copy" -e inject=%fstat:error=EIO:when=3 \
		vcpio exec python3 -c 'import os; os.copy_file_range(0, 9, 1 << 30)' <"$A" 9<>copy
	equal "$(stat -c %s copy)" $((10 * 1048576))
}
