#!/bin/sh
# Process 1 under vcpio run. job/run/relay.c is at the other end of its serial ports, and describes
# what goes through them. This never ends by itself: vcpio stops QEMU once it has everything.
# shellcheck source=src/source/guest/setup.sh
. /.vcpio/setup
# Sets the arguments, PATH, and the variables that begin with vcpio_.
# shellcheck source=/dev/null
. /.vcpio/command

# Emulation is much faster while all programs load at the same addresses, so the kernel is booted with
# norandmaps. That ends just before the command, unless the user has asked for it too.
vcpio_prelude='echo 2 2>/dev/null >/proc/sys/kernel/randomize_va_space'
[ -z "${vcpio_keeps_addresses:-}" ] || vcpio_prelude=:

report() {
	echo "$*" >&5
}

# The command may have left its pipe full, and in non-blocking mode.
end_stream() {
	until (printf '\377%s' "${vcpio_token:?}"); do :; done
}

finish() {
	[ -z "${vcpio_may_have_disks:-}" ] || /bin/sync
	report "status $1"
}

# A serial port has no end of file and drops what is not read in time, so each piece is asked for.
feed() {
	while report more && read -r size <&4 && [ "$size" != 0 ]; do
		head -c "$size" <&3 || {
			[ $? = 141 ] || report lost # SIGPIPE only means that nobody wants the rest
			return
		}
	done
}

# Standard output is the pipe for the command's errors, and 6 is the pipe for its output. In a
# session of its own, the command cannot hit the copiers with "kill 0".
supervise() {
	(exec setsid /bin/sh -c "$vcpio_prelude"'; exec "$@"' vcpio "$@" 2>&1 >&6 3>&- 4>&- 5>&- 6>&-)
	set -- $?
	end_stream >&6
	end_stream
	finish "$1"
}

# Programs write colours and prompts to a terminal, so the command gets pipes and not the ports. The
# copiers come before it on the processor, so that its last lines have left when it crashes the kernel.
copy() {
	if [ -x /usr/bin/chrt ]; then /usr/bin/chrt -f 1 /bin/cat; else /bin/cat; fi || report lost
}

# The end of a session discards what its terminal has not sent, and stty waits for that.
run_shell() {
	# shellcheck disable=SC2016
	setsid -c /bin/sh -c "$vcpio_prelude"'; "$0"; set -- $?; /bin/stty sane; exit "$1"' \
		"$(command -v bash || echo /bin/sh)" <&3 >&3 2>&3 3>&- 4>&- 5>&-
	set -- $?
	end_stream >/dev/ttyS1
	end_stream >&4
	finish "$1"
}

open_ports() {
	command exec 3<>/dev/ttyS1 4<>/dev/ttyS2 5<>/dev/ttyS3 && /bin/stty 115200 -opost -echo <&4 &&
		/bin/stty 115200 "$@" <&3 && report ready && return
	vcpio_fail "cannot use ttyS1 to ttyS3; the kernel needs CONFIG_SERIAL_8250 with 4 ports," \
		"and on arm64 CONFIG_SERIAL_8250_PCI"
}

if [ -n "${vcpio_terminal:-}" ]; then
	# shellcheck disable=SC2086 # the words are arguments of stty
	open_ports $vcpio_terminal
	run_shell
else
	open_ports raw -echo
	feed | { supervise "$@" | copy >&4; } 6>&1 | copy >&3
fi
# vcpio heeds this only if no status has come first, as after "kill -9 -1".
report ended
read -r _ <&5
