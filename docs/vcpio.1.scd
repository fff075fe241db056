vcpio(1)

# NAME

vcpio - mount files as an initramfs that takes no space, and copy it out by reflink

# SYNOPSIS

*vcpio* _COMMAND_ [_OPTION_...] ...

# DESCRIPTION

An initramfs is the cpio archive that Linux unpacks when it boots. vcpio makes one out of folders,
lists, installed programs and existing images. It can mount the archive as a file that follows every
edit, or save it. On XFS and Btrfs the saved file shares its blocks with its sources, and a later
change to either does not reach the other. An *image* is a whole initramfs file, which can hold
several archives in a row, and it is *raw* if it is not compressed.

These commands make a small system out of this machine's shell, a folder of changes to it, and a
compressed image. The examples on the other pages start from these files, and run as root.

```
$ vcpio extract --program bash -C tree && ln -s bin/bash tree/init
$ mkdir -p tree/etc overlay/etc mnt boot
$ echo hello >tree/etc/motd
$ echo welcome >overlay/etc/motd
$ vcpio write -q --compress gzip tree -o initrd.img
$ vcpio cat initrd.img etc/motd
hello
```

Each command takes *--help*, and *vcpio --version* prints the version. These pages have the rest:

- *vcpio-mount*(1): *mount* presents the archive as a file.
- *vcpio-write*(1): *write*, *cp*, *exec*, *gen_init_cpio* and *dracut-cpio* save it.
- *vcpio-stage*(1): *stage* and *restage* save it for a boot loader.
- *vcpio-run*(1): *run* runs a command in a QEMU guest.
- *vcpio-inspect*(1): *list*, *cat*, *extract*, *diff*, *explain* and *verify* look inside.
- *vcpio-sources*(7) tells what an archive is made of.
- *vcpio-list*(5) has lists, and programs and modules by name.
- *vcpio-fleet*(7) gives each of many hosts an archive.
- *vcpio-initrd.conf*(5) is for the initramfs of an installed machine.

# WHAT IS SAFE

```
$ vcpio write tree -o tree/etc/motd || echo "status $?"
vcpio: tree/etc/motd: is both a file in a source folder and the output; give each a file of its own
status 1
```

No command replaces or removes a file that it reads. The exception is an initramfs, which may be
both a source and the output or its backup. If the output is an initramfs inside a source folder, it
is left out of the archive and replaced. After a failure, a kill or a power cut, an output is wholly
old or wholly new.

# WHO MAY READ THE ARCHIVE

```
$ echo secret >key && chmod 600 key
$ echo 'file /key key 0600 0 0' >key.list
$ vcpio write -q tree key.list -o private && stat -c %a private
600
```

An archive is *private*, with mode 0600, if not everyone may read all of its sources and enter the
folders above them, or if an image or a tar came through a pipe. The report names such a source.
Otherwise the mode is 0644 less the umask, and never wider than that of the file that it replaces.
*write*, *cp* and *stage* refuse to save a private archive on a FAT filesystem that others can read.
Standard output keeps the mode that you gave it.

*mount*, *write*, *cp* and *stage* take these options:

*--mode* _OCTAL_
	Give the archive this mode.

*--group* _NAME_
	Give the archive to this group, which may then read it even if it is private.

# LIMITS

The kernel and the archive's format impose these.

- Blocks are shared only within one XFS or Btrfs filesystem, and only by an archive that is not
  compressed. On Btrfs, both files or neither must have *chattr +C*. Elsewhere vcpio copies the bytes,
  and says why.
- A file must be under 4 GiB, and for Linux 6.1 under 2 GiB. A name has at most 4095 bytes.
- There are no extended attributes, and no mtimes outside the years 1970 to 2106. vcpio warns if a
  file loses its capabilities or its mtime.
- The kernel does not report every change to a source. A store to a mapped page that is dirty already,
  direct I/O in flight, and a change that a network filesystem hides can go unseen.
- FAT has no journal, so it needs *fsck.fat*(8) after a power cut.

# OTHER READERS

GNU cpio, bsdtar and busybox read an archive of vcpio's, and so does 3cpio 0.14 if it was made with
*--align 0*. What is laid over an image is a further archive, which the kernel unpacks, but which
those programs and *lsinitramfs* miss or fail on. Use the commands of *vcpio-inspect*(1), or build
with *--flatten*.

# ENVIRONMENT

*SOURCE_DATE_EPOCH*
	No entry that vcpio writes gets a later mtime than this, unless you give *--mtime*.

*TMPDIR*
	Compressed sources are unpacked here, or in _/var/tmp_, unless they can share blocks with the output.

*VCPIO_IO_URING*
	The value 0 turns io_uring off.

# EXIT STATUS

The status is 0 for success, 1 for failure, and 2 for wrong usage, unless a command's page says
otherwise.

# SEE ALSO

In _PREFIX/share/doc/vcpio_, _recipes.md_ has whole jobs to copy. _formats.md_ has the JSON, the
archive's layout, and the rules for rare cases.
