#!/usr/bin/env bats
# vcpio run and --guest, on Debian's kernels. A boot takes seconds, so most tests check several things.

load common

kernel() {
	echo "$(unpacked_package linux-image-cloud-amd64)"/boot/vmlinuz-*
}

# The kernel lies in its unpacked package, where run finds the modules too.
guest() {
	vcpio run --kernel "$(kernel)" --timeout 150 "$@" 3>&-
}

# script FILE [INTERPRETER]: from stdin.
script() {
	make_folder_of "$1"
	{ echo "#!${2:-/bin/sh}" && cat; } >"$1"
	chmod +x "$1"
}

# Puts a script from stdin in QEMU's place.
fake_qemu() {
	script fake/qemu-system-x86_64
	PATH=$PWD/fake:$PATH
}

has_ended() {
	[[ ! -e /proc/$1 || $(cut -d' ' -f3 "/proc/$1/stat") == Z ]]
}

# bats test_tags=guest
@test "a script runs in a whole guest for an ordinary user, and its status comes back" {
	needs_root
	debian_initrd linux-image-cloud-amd64 >/dev/null # for its indexes
	cp -r "$(unpacked_package linux-image-cloud-amd64)" 'a,b c'
	echo 'module loop' >modules.list
	script tests/check /bin/bash <<-'END'
		set -e
		cat <(id)
		[[ -c /dev/null && -k /tmp && -k /dev/shm && -d /run && -d /sys/class && ! -t 1 ]]
		exec 7<>/dev/ptmx
		[[ -c /dev/pts/0 && -b /dev/loop0 && $(</proc/sys/kernel/randomize_va_space) == 2 ]]
		modprobe -r loop && modprobe loop
		echo "$FROM" >/dev/stderr
		echo 'status 0'
		sleep 1000 &
		exit 3
	END
	TMPDIR=/absent exits 3 as_user vcpio run --kernel 'a,b c'/boot/vmlinuz-* --timeout 150 \
		--append FROM=append --program id --program sleep modules.list tests -- ./check >out 2>err 3>&-
	equal "$(cat out)" $'uid=0(root) gid=0(root) groups=0(root)\nstatus 0'
	equal "$(cat err)" append
}

# bats test_tags=guest
@test "arguments, input and output pass unchanged, and a command may be in the working directory" {
	random_file input 70000
	script echo.sh <<-'END'
		printf '%s\0' "$@" >&2
		cat && cat && head -c 300000 /dev/zero && printf '\r\n\377'
		exit 255
	END
	arguments=('' "it's \$(a) \"b\" \\" --help "$(printf %b "$(printf '\\0%03o' {1..255})")" "$(printf %100000s x)")
	exits 255 guest -- ./echo.sh "${arguments[@]}" <input >out 2>err
	cmp err <(printf '%s\0' "${arguments[@]}")
	cmp out <(cat input && head -c 300000 /dev/zero && printf '\r\n\377')
}

# bats test_tags=guest
@test "a distribution's image runs the command and not its own init, and a signal gives 128 more" {
	# shellcheck disable=SC2016
	exits 137 guest "$(debian_initrd linux-image-cloud-amd64)" -- sh -c 'readlink /bin; kill -9 0' >out 2>err
	equal "$(cat out err)" usr/bin
}

# bats test_tags=guest
@test "a panic gives 125 and the end of the console" {
	fails 125 "Kernel panic - not syncing: sysrq" guest -- sh -c 'echo c >/proc/sysrq-trigger'
}

# bats test_tags=guest
@test "a module that does not load gives 125, and the command is not run" {
	debian_initrd linux-image-cloud-amd64 >/dev/null
	exits 125 guest --module loop --append module_blacklist=loop -- echo ran >out 2>err
	contains "$(cat err)" "cannot load loop"
	equal "$(cat out)" ""
}

# bats test_tags=guest
@test "of the modules of a pattern one is enough, and the loopback interface is up" {
	debian_initrd linux-image-cloud-amd64 >/dev/null
	equal "$(guest --module 'nls_cp43[7]' --module 'l[io][bo][cp]*' --append module_blacklist=libceph -- \
		cat /sys/class/net/lo/flags /sys/module/loop/initstate | xargs)" "0x9 live"
}

# bats test_tags=guest
@test "a guest that powers off, or kills the processes that carry its output, gives 125" {
	fails 125 "the guest ended before the command did" guest --program sleep -- sh -c 'echo o >/proc/sysrq-trigger; sleep 99'
	fails 125 "input or output has died" guest -- sh -c 'kill -9 -1'
}

# bats test_tags=guest
@test "a reader that leaves ends the run, and one that stalls does not stop the clock" {
	equal "$(exits 141 guest -- yes | head -n 1)" y
	mkfifo stalled
	exec 5<>stalled
	exits 124 guest --timeout 15 -- yes >stalled 2>err
	contains "$(cat err)" "timed out after 15 s"
}

# bats test_tags=guest
@test "what the command writes reaches a disk that QEMU was given, and a script can come from stdin" {
	debian_initrd linux-image-cloud-amd64 >/dev/null
	truncate -s 1M disk
	echo 'exec 3>/dev/vda; echo written >&3; exit 0' | guest --module virtio_pci --module virtio_blk \
		--qemu -drive --qemu file=disk,format=raw,if=virtio
	equal "$(head -n 1 disk)" written
}

# bats test_tags=guest
@test "an arm64 guest runs a cross-built test from a folder, with libraries from the sysroot" {
	mkdir root tests
	cp -a "$(unpacked_package libc6:arm64 arm64)"/. "$(unpacked_package busybox-static:arm64 arm64)"/. root
	for applet in sh cat cp mount stty sync head setsid; do ln -s busybox "root/bin/$applet"; done
	echo 'int puts(const char *); void exit(int); void _start(void) { puts("from arm64"); exit(3); }' |
		clang --target=aarch64-linux-gnu -w -nostdlib -o tests/cross -xc - -xnone root/lib/*/libc.so.6 \
			-Wl,--allow-shlib-undefined
	kernel=$(echo "$(unpacked_package linux-image-cloud-arm64 arm64)"/boot/vmlinuz-*)
	fails 125 "is for arm64, and /bin/sh for x86-64; give --sysroot" vcpio run --kernel "$kernel" -- true
	equal "$(exits 3 guest --kernel "$kernel" --sysroot root tests -- /cross 2>&1)" "from arm64"
	equal "$(exits 3 guest --kernel "$kernel" --sysroot root -- tests/cross 2>&1)" "from arm64"
}

# bats test_tags=guest
@test "the shell has job control, Ctrl-C goes to the guest, and even SIGKILL restores the terminal" {
	timeout 200 python3 - vcpio run --kernel "$(kernel)" --program sleep 3>&- <<-'END'
		import os, pty, subprocess, sys, termios, time

		def start():
		    global master, slave, usual
		    master, slave = pty.openpty()
		    usual = termios.tcgetattr(slave)
		    child = subprocess.Popen(["setsid", "-c"] + sys.argv[1:], stdin=slave, stdout=slave)
		    talk("", "# ")
		    return child

		def talk(keys, answer):
		    os.write(master, keys.encode())
		    seen = b""
		    while answer.encode() not in seen:
		        seen += os.read(master, 4096)

		child = start()
		talk("sh -c 'echo $((6 * 7)); exec sleep 1000'\r", "42")
		talk("\x1a", "Stopped")
		talk("fg\r", "sleep 1000")
		time.sleep(0.5)
		talk("\x03", "# ")
		talk("echo $?; exit 7\r", "130")
		assert child.wait() == 7 and termios.tcgetattr(slave) == usual

		child = start()
		assert termios.tcgetattr(slave) != usual
		child.kill()
		while termios.tcgetattr(slave) != usual:
		    time.sleep(0.05)
	END
}

# bats test_tags=long
@test "a time-out gives 124, and no signal leaves QEMU behind" {
	fake_qemu <<<'echo $$ >pid.new; mv pid.new pid; exec sleep 100'
	fails 124 "timed out after 1 s, before the command began" vcpio run --kernel "$(kernel)" --timeout 1 -- true
	has_ended "$(cat pid)"
	for signal in INT TERM HUP KILL; do
		rm pid
		env --default-signal vcpio run --kernel "$(kernel)" -- true 3>&- &
		eventually test -f pid
		kill -s "$signal" $!
		exits $((128 + $(kill -l "$signal"))) wait $!
		eventually has_ended "$(cat pid)"
	done
}

@test "run's own failures give 125, and a command that cannot start 126 or 127" {
	text_file tree/plain text
	run=(vcpio run --kernel "$(kernel)")
	fails 125 "unknown option --bogus" "${run[@]}" --bogus
	fails 125 "absent" "${run[@]}" absent -- true
	fails 125 "absent is not in" "${run[@]}" --program absent -- true
	fails 125 "tree/plain: is no Linux kernel" vcpio run --kernel tree/plain -- true
	fails 125 "cannot go with --kver 1.2" "${run[@]}" --kver 1.2 -- true
	fails 125 "there is no kernel at /boot/vmlinuz-1.2" vcpio run --kver 1.2 -- true
	fails 125 "add --kernel FILE" vcpio run --kmoddir tree -- true
	fails 125 "in the package qemu-system-x86" env PATH=/absent "$SCRATCH/real/vcpio" "${run[@]:1}" -- true
	fails 125 "-bogus: invalid option" guest --qemu -bogus -- true
	for name in /plain ./plain tree/plain; do fails 126 "is not executable" "${run[@]}" tree -- "$name"; done
	for name in absent /absent ./absent; do fails 127 "is neither in the sources" "${run[@]}" tree -- "$name"; done
	is_root || return 0
	install -m 600 "$(kernel)" secret
	fails 125 "you may not read this kernel" as_user vcpio run --kernel secret -- true
}

@test "the kernel is the sysroot's newest or that of --kver, and the user's accelerator stands alone" {
	vcpio extract --guest --program true -C root
	mkdir root/boot
	for version in 6.9.0 6.10.0; do kernels bzimage $version >root/boot/vmlinuz-$version; done
	fake_qemu <<<'echo "$@"'
	fails 125 "-kernel root/boot/vmlinuz-6.10.0 " guest_of_root -- true
	fails 125 "-kernel root/boot/vmlinuz-6.9.0 " guest_of_root --kver 6.9.0 -- true
	equal "$(exits 125 guest_of_root --qemu -accel --qemu tcg -- true 2>&1 | grep -o -- '-accel [a-z]*')" "-accel tcg"
	grep -qw 'vmx\|svm' /proc/cpuinfo || fails 125 "M -accel tcg -cpu" guest_of_root -- true
}

guest_of_root() {
	vcpio run --sysroot root "$@"
}

@test "the archive is in no folder, and the guest's memory grows with it" {
	truncate -s 100M big
	echo 'file /big big 600 0 0' >list
	# shellcheck disable=SC2016
	fake_qemu <<<'echo "$@"; while [ "$1" != -initrd ]; do shift; done; readlink "$2"'
	exits 125 guest list -- true 2>err
	contains "$(cat err)" "/memfd:"
	grep -E -- '-m 8[0-9]{2}M' err
}

# bats test_tags=guest
@test "--guest gives an archive that sets itself up, runs VCPIO_RUN and powers off" {
	debian_initrd linux-image-cloud-amd64 >/dev/null
	script tree/check <<<'test -c /dev/null && test -b /dev/loop0 && : </dev/tty && exit 3'
	vcpio stage -q --strict --guest --kmoddir "$(unpacked_package linux-image-cloud-amd64)"/lib/modules/* \
		--module loop tree -o image
	console=$(BOOT_ARGUMENTS=VCPIO_RUN=/check boot image)
	contains "$console" "vcpio: exit status 3"
	[[ $console != *panic* ]]
}

@test "a mount, write and verify agree on --guest, which gives way to the sources" {
	text_file tree/etc/passwd mine
	mounted --guest tree
	vcpio write -q --guest tree -o image
	cmp image "$A"
	vcpio verify --strict --guest image tree
	equal "$(bsdtar -xOf image etc/passwd)" mine
	script tree/init <<<''
	contains "$(vcpio write --guest tree -o image 2>&1)" "note: /init of tree replaces that of --guest"
	script tree/needy /absent/shell <<<''
	fails 1 "/absent/shell" vcpio write --guest tree -o image
}

@test "an empty command and a command line that the kernel has no room for are refused" {
	fake_qemu <<<'echo started'
	fails 125 "expected a command behind --" vcpio run --kernel "$(kernel)" --
	fails 125 "--append: is longer than the 1900 bytes" vcpio run --kernel "$(kernel)" --append "A=$(printf %02000d 0)" -- true
}

# bats test_tags=guest
@test "the command is the one in the caller's PATH, even where the guest has another of its name" {
	script mine/sync <<<'exit 7'
	PATH=$PWD/mine:$PATH exits 7 guest -- sync </dev/null
}

# bats test_tags=guest
@test "the lines that a command has written before it crashes the kernel arrive" {
	# shellcheck disable=SC2016
	exits 125 guest -- sh -c 'for n in 1 2 3 4 5 6 7 8 9; do echo "line $n"; done; echo c >/proc/sysrq-trigger' >out 2>err </dev/null
	equal "$(tail -n 1 out)" "line 9"
}

@test "files that the guest's mounts would hide are refused, and a bare interpreter is noted" {
	script suite/proc/check <<<true
	fails 1 "suite: the guest mounts /proc over proc/check" vcpio list --guest suite
	script suite/filter /usr/bin/perl <<<'use strict;'
	contains "$(vcpio list --guest --exclude /proc suite 2>&1)" "/filter brings perl without its library; --package perl adds that"
}

@test "a mount of a guest keeps its generation while nothing changes" {
	text_file tree/file text
	mounted --guest --refresh scan tree
	equal "$(state .generation) $(state .generation)" "1 1"
}

@test "a command that is given as a source is answered with the missing dashes" {
	script check <<<'set -e'
	for command in ./check uname; do fails 125 "; if that is the command, put it after --" guest $command; done
}
