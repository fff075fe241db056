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
	vcpio exec sh -c 'trap "exit 5" TERM; echo $$ >pid; while sleep 0.05; do :; done' 3>&- &
	eventually test -s pid
	kill -STOP "$(cat pid)"
	eventually is_in_state $! T
	kill -CONT $!
	eventually is_in_state "$(cat pid)" S
	kill -TERM $!
	wait $! || equal $? 5
	vcpio exec sh -c 'echo $$ >pid2; exec sleep 60' 3>&- &
	eventually test -s pid2
	kill -KILL $!
	eventually is_in_state "$(cat pid2)" ""
}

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

@test "threads may copy into one file, and a limit on file size holds" {
	random_file tree/big 20M
	mounted tree
	vcpio exec calls striped-copies "$A" copy
	fails 153 "" vcpio exec bash -c 'ulimit -f 100; exec cp $A limited'
}
