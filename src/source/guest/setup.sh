# shellcheck shell=sh
# Makes a guest fit for programs. It is /.vcpio/setup, and process 1 reads it with the dot command.
# The shell and the tools may be those of any source, so it asks only for what busybox has too.

export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root

# The end of process 1 is a panic, which nobody can take for success.
vcpio_fail() {
	echo "vcpio: $*" >&2
	exit 125
}

vcpio_mount() {
	/bin/mount -t "$1" "$1" "$2" && return
	case $? in
	126 | 127) vcpio_fail "mount does not start" ;;
	*) vcpio_fail "cannot mount $2; the kernel needs $3" ;;
	esac
}

# Of the modules that an alias or a pattern stands for, some are often for other hardware.
vcpio_load_any() {
	for vcpio_module; do
		! /sbin/modprobe "$vcpio_module" || return 0
	done
	vcpio_fail "cannot load $*"
}

# shellcheck disable=SC2086 # each line is a list of names
vcpio_load_modules() {
	while read -r vcpio_line; do
		set -- "$@" $vcpio_line
	done </.vcpio/modules
	/sbin/modprobe -a "$@" 2>/dev/null || while read -r vcpio_line; do
		vcpio_load_any $vcpio_line
	done </.vcpio/modules
}

vcpio_mount proc /proc CONFIG_PROC_FS
vcpio_mount sysfs /sys CONFIG_SYSFS
vcpio_mount devtmpfs /dev CONFIG_DEVTMPFS
# Under emulation each process is dear, so one copy stands for a mkdir and several ln.
/bin/cp -a /.vcpio/dev/* /dev || vcpio_fail "cannot fill /dev"
vcpio_mount devpts /dev/pts CONFIG_UNIX98_PTYS
# 9 is IFF_UP with IFF_LOOPBACK. A kernel without networking has no such file.
[ ! -e /sys/class/net/lo/flags ] || echo 9 >/sys/class/net/lo/flags
[ ! -e /.vcpio/modules ] || vcpio_load_modules
