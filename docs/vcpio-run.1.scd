vcpio-run(1)

# NAME

vcpio-run - run a command in a QEMU guest, and return its exit status

# SYNOPSIS

*vcpio run* [_OPTION_...] [_SOURCE_...] [*--* _COMMAND_ [_ARG_...]]

# DESCRIPTION

```
$ vcpio run --kernel bzImage -- id
uid=0(root) gid=0(root) groups=0(root)
$ mkdir tests
$ printf '#!/bin/sh\\nmodprobe -r loop && echo "$1"\\nexit 3\\n' >tests/check && chmod +x tests/check
$ vcpio run --kernel bzImage --module loop tests -- /check unloaded || echo "status $?"
unloaded
status 3
```

*run* builds an archive from the sources, boots it in QEMU, and runs the command there as root. It
needs no root itself, and shares no filesystem with the guest. The archive is kept in memory. The
guest has only the loopback network, and no disk, unless you add them with *--qemu*.

## The command

The command is taken from the sources if they have it, and is otherwise added as by *--program*. It
starts in _/_, so _./test.sh_ is the file at the top of the sources or, failing that, the one in
your working directory. Programs in the sources bring their libraries and interpreters, as with
*--with-needs*, but one that lacks something only draws a warning. Name the programs that a script
calls with *--program* or *--package*.

The arguments arrive unchanged. Standard input, output and error are pipes that lead to those of
*run*, and the kernel's messages are in none of them. Output and errors keep their order only if the
command joins them itself. They go through serial ports, so move large files as sources or on a
disk. *run* reads its input even if the command does not, so in a loop that reads lines, give it
_</dev/null_. The guest ends when the command does, with any processes that are left.

Without a command you get a shell with job control, and with *bash* and *ls* if they can be found.
Ctrl-C then goes to the guest, and Ctrl-] stops a guest that hangs. If standard input is not a
terminal, _/bin/sh_ reads its commands from there.

## The guest

The guest has _/proc_, _/sys_, _/tmp_, _/run_, and _/dev_ with _pts_, _shm_ and _fd_. It has root
and nobody in _/etc/passwd_, root in _/etc/group_, and a *PATH* of your own folders and then the
standard ones. Every module that is named is loaded before the command starts, and the guest then
has *modprobe*. Of the modules that an alias or a pattern stands for, at least one must load. The
sources override any of these files, but their _/init_ is not run. Files of theirs in _/dev_,
_/proc_ or _/sys_ would be hidden, and are an error.

A shell script sets this up with *sh*, *cat*, *cp*, *head*, *mount*, *setsid*, *stty* and *sync*,
and with *chrt* if there is one. They are found as the command is, and may be busybox's. For a guest
of another architecture, give *--sysroot* a system that has them.

## The kernel

The kernel is for x86-64 or arm64. Without *--kernel* it is the installed one of *--kver*, or else
the one that is running, or else the newest in _/boot_. With *--sysroot* it is looked for there.

Modules are those of the kernel's version. If the kernel lies in a build tree, or in the _boot_ of an
unpacked package, they are taken from there. *--kmoddir* names another place.

A kernel of your own needs no modules and no virtio. It needs these options built in:

- BLK_DEV_INITRD, BINFMT_ELF, BINFMT_SCRIPT, PROC_FS, SYSFS, DEVTMPFS and UNIX98_PTYS
- SERIAL_8250 with at least 4 ports, and on x86-64 SERIAL_8250_CONSOLE
- on arm64, SERIAL_AMBA_PL011_CONSOLE, PCI_HOST_GENERIC and SERIAL_8250_PCI

## The machine

The guest has one processor, and 512 MiB of memory beyond what its files need. It uses KVM if you may
open _/dev/kvm_ and the processor has hardware virtualization, and is emulated otherwise. Your own
arguments for QEMU override these choices:

[[ *--qemu=-m --qemu=4G*
:[ more memory
|  *--qemu=-smp --qemu=4*
:  more processors
|  *--qemu=-accel --qemu=tcg*
:  emulation, even where there is KVM
|  *--qemu=-set --qemu=chardev.port0.logfile=*_FILE_
:  the whole console in _FILE_; add *--append loglevel=7* for all messages

## A guest for your own VM

*--guest* gives the same first layer to *mount*, *write*, *stage* and the commands that look into
sources, and implies *--with-needs*. Its _/init_ sets the guest up, and runs a shell on the console,
or the text of *VCPIO_RUN=*_COMMAND_ on the kernel's command line. It then prints "vcpio: exit
status _N_" and powers off, or panics if the kernel lacks MAGIC_SYSRQ. A step of the set-up that
fails ends in a panic too. QEMU's own status tells nothing of either, so use *run* where a script
needs the result.

A source's own _/init_ replaces that one, and can begin with *. /.vcpio/setup* to get the same guest.

# OPTIONS

*run* takes the options of *vcpio-sources*(7) that choose files and their owners and times, and these:

*--kernel* _FILE_
	Boot this kernel.

*--timeout* _SECONDS_
	Stop the guest this long after QEMU has started. By default, or with 0, there is no limit.

*--append* _TEXT_
	Add _TEXT_ to the kernel's command line. It may be repeated. The kernel passes a _NAME_=_VALUE_
	that it does not know into the command's environment, and nothing of yours is passed otherwise.

*--qemu* _ARG_
	Give QEMU one more argument. It may be repeated.

# EXIT STATUS

The status is that of the command, or 128 plus the number of the signal that has ended it. These
come with a message:

[[ 124
:[ the time has run out
|  125
:  *run* has failed, QEMU could not start, the set-up has failed, or the guest has died
|  126
:  the command cannot be run
|  127
:  the command is not found

An oops counts as a panic, and so does a warning with *--append panic_on_warn=1*. If the guest gives
no status, *run* prints the end of its console; output that the kernel still held is lost with it.
If nobody reads the output any more, the status is 141. Whatever ends *run* ends QEMU too.

# SEE ALSO

*vcpio*(1), *vcpio-programs*(7), *vcpio-sources*(7), *qemu-system*(1)
