vcpio-exec(1)

# NAME

vcpio-exec - run a command so that its copies of a mounted archive share blocks

# SYNOPSIS

*vcpio exec* [*--*] _COMMAND_ [_ARG_...]

# DESCRIPTION

```
$ vcpio mount tree mnt
$ vcpio exec cp --reflink=always mnt/initramfs.cpio boot/initrd
$ cmp mnt/initramfs.cpio boot/initrd && echo same
same
$ fusermount3 -u mnt
```

Without *exec* this *cp* would fail, because the kernel cannot clone a virtual file. It is usually
simpler to copy from _mnt/reflink/_, as *vcpio-reflink*(7) shows. Use *exec* if a program must be
given the virtual file itself, and you want no snapshot.

*exec* starts a supervisor, which carries out the command's FICLONE, FICLONERANGE and
*copy_file_range*(2) calls on a mounted archive. That covers *cp*, *install* and *cat* among others,
and static programs too. Holes follow the mount's *--sparse*. If the destination cannot share blocks
with the sources, a clone fails as the kernel's would.

All other calls go on untouched. So do the calls of a process whose descriptors the supervisor may
not fetch, of one that has a limit on the size of files, and of one that has both dropped rights and
changed its root folder.

## Rights

Unless you are root, the command runs with _no_new_privs_, so *sudo*, *fusermount3* and other set-id
programs gain no rights inside it. Use *sudo vcpio exec*, and not *vcpio exec sudo*.

Each call is served with the ids, groups and capabilities of the thread that made it. So a process
that has dropped root's rights opens the sources, uses disk space and clears set-id bits as it would
by itself. Capabilities in a user namespace that it has entered do not count. The supervisor does
not take on the process's mount namespace, Landlock rules or security label.

## Processes and signals

Signals and the terminal work as under *env*(1), with one exception. A signal that is sent to the
whole process group with *kill*(2) reaches the command twice.

The supervisor stays in the background until the last process that the command started has gone. If
it cannot go on, it kills the command, and *exec* fails with the cause.

A nested *exec* uses the outer supervisor. Linux allows a process only one seccomp listener, and
some container managers have one already. Under those, *exec* warns that copies will not share
blocks, and runs the command as it is.

# EXIT STATUS

The status is that of the command. As with *env*(1), it is 125 if *exec* itself fails, 126 if the
command cannot be run, and 127 if it is not found.

# SEE ALSO

*vcpio*(1), *vcpio-reflink*(7), *vcpio-cp*(1)
