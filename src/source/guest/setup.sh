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
	/bin/mount -t "$1" "$1" "$2" || vcpio_fail "cannot mount $2; the kernel needs $3"
}

vcpio_load_modules() {
	while read -r vcpio_module; do
		set -- "$@" "$vcpio_module"
	done </.vcpio/modules
	[ $# = 0 ] || /sbin/modprobe -a "$@" || vcpio_fail "cannot load all of these modules: $*"
}

vcpio_mount proc /proc CONFIG_PROC_FS
vcpio_mount sysfs /sys CONFIG_SYSFS
vcpio_mount devtmpfs /dev CONFIG_DEVTMPFS
# Under emulation each process is dear, so one copy stands for a mkdir and several ln.
/bin/cp -a /.vcpio/dev/* /dev || vcpio_fail "cannot fill /dev"
vcpio_mount devpts /dev/pts CONFIG_UNIX98_PTYS
[ ! -e /.vcpio/modules ] || vcpio_load_modules
