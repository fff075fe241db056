vcpio-run(1)

# NAME

vcpio-run - run a command in a QEMU guest, and return its exit status

# SYNOPSIS

*vcpio run* [_OPTION_...] [_SOURCE_...] [*--* _COMMAND_ [_ARG_...]]

# DESCRIPTION

With an installed kernel in the file _vmlinuz_, this runs a script in a guest:

```
$ mkdir tests
$ printf '#!/bin/sh\\nmodprobe -r loop && echo "$1"\\nexit 3\\n' >tests/check && chmod +x tests/check
$ vcpio run --kernel vmlinuz --module loop tests -- /check unloaded || echo "status $?"
unloaded
status 3
```

*run* boots the sources in QEMU, and runs the command there as root, in _/_. It needs no root
itself. The command comes from the sources, or else from this machine, and programs bring their
libraries. Besides *sh*, *cat*, *cp*, *head*, *mount*, *setsid*, *stty* and *sync*, which set the
guest up, name the programs that a script calls with *--program* or *--package*.

The guest has _/proc_, _/sys_, _/dev_, _/tmp_ and _/run_, and the named modules are loaded. The
sources' own _/init_ is not run. Standard input, output and error are those of *run*, without the
kernel's messages. They go through serial ports, so move large files as sources or on a disk.

Without a command you get a shell. Ctrl-] stops a guest that hangs.

The machine has one processor, 512 MiB beyond what its files need, no disk and no network. It uses
KVM if you may.

# THE KERNEL

The kernel is for x86-64 or arm64. By default it is the installed one of *--kver*, the running one,
or else the newest in _/boot_. Its modules are found by its version, or in its build tree. For
another architecture, also give *--sysroot*.

A kernel of your own needs BLK_DEV_INITRD, BINFMT_ELF, BINFMT_SCRIPT, PROC_FS, SYSFS, DEVTMPFS,
UNIX98_PTYS, and SERIAL_8250 with four ports. On x86-64 add SERIAL_8250_CONSOLE, and on arm64
SERIAL_AMBA_PL011_CONSOLE, PCI_HOST_GENERIC and SERIAL_8250_PCI.

# OPTIONS

*run* also takes the options of *vcpio-sources*(7) that choose files.

*--kernel* _FILE_
	Boot this kernel.

*--timeout* _SECONDS_
	Stop the guest after so long.

*--append* _TEXT_
	Add to the kernel's command line. A _NAME_=_VALUE_ that the kernel does not know goes into the
	command's environment.

*--qemu* _ARG_
	Give QEMU one more argument, as in *--qemu=-m --qemu=4G*.

# EXIT STATUS

The status is the command's, or 128 plus the signal that ended it. It is 124 after a time-out, 126
if the command cannot be run, and 127 if it is not found. It is 125 if *run* or QEMU fails, or after
a panic or an oops; the end of the console is then printed.

# SEE ALSO

*vcpio*(1)
