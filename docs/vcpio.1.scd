vcpio(1)

# NAME

vcpio - mount files as an initramfs that takes no space, and copy it out by reflink

# SYNOPSIS

*vcpio* _COMMAND_ [_OPTION_...] ...

# DESCRIPTION

An initramfs is the cpio archive that Linux unpacks when it boots. vcpio makes one out of folders,
lists, installed programs and existing images. It can present the archive as a file that takes no
space and follows every edit, or save it as a real file. On XFS and Btrfs the real file shares its
blocks with the files that it was made from, so it is quick to make and takes little room.

vcpio gives you the right bytes or an error. A file that it replaces is always wholly old or wholly
new.

# A FIRST EXAMPLE

These commands make a small system out of the package busybox-static, a folder of changes to it, and
a compressed image. Any static program will do in the place of busybox. The examples on all other
pages start from these files. They were run as root on XFS.

```
$ mkdir -p tree/bin tree/etc overlay/etc mnt boot
$ cp "$(command -v busybox)" tree/bin/sh
$ printf '#!/bin/sh\\nexec /bin/sh\\n' >tree/init && chmod +x tree/init
$ echo hello >tree/etc/motd
$ echo welcome >overlay/etc/motd
$ vcpio write --compress gzip tree -o initrd.img
initrd.img: 1007.4 KiB, 5 entries: 0 B shared, 1007.4 KiB written
  1007.4 KiB  compressed data (3 files)
```

Now mount the folder as an archive, look into it, and unmount it.

```
$ vcpio mount tree mnt
$ vcpio list mnt/initramfs.cpio
bin
bin/sh
etc
etc/motd
init
$ fusermount3 -u mnt
```

# COMMANDS

Each command has a page of its own, such as *vcpio-mount*(1), and takes *--help*. *vcpio --version*
prints the version. Long options cannot be abbreviated.

[[ *mount*
:[ presents the archive as a file that follows its sources
|  *write*
:  saves the archive as a real file
|  *run*
:  boots the archive in QEMU, and runs a command there
|  *stage*
:  saves it for a boot loader, and checks it first
|  *restage*
:  shares a distribution's image, or adds overlays to it
|  *cp*
:  copies a mounted archive so that it shares blocks
|  *exec*
:  makes another program's copies share blocks
|  *list*, *cat*, *extract*
:  print the names, print one file, and unpack
|  *diff*
:  compares the files in two images or folders
|  *explain*
:  shows where the space goes
|  *verify*
:  tells whether the kernel would unpack an image whole
|  *gen_init_cpio*, *dracut-cpio*
:  stand in for the programs of those names

These pages are about more than one command:

[[ *vcpio-sources*(7)
:[ what an archive can be made of, and the options for that
|  *vcpio-programs*(7)
:  adding installed programs and modules by name
|  *vcpio-list*(5)
:  the syntax of lists
|  *vcpio-containers*(7)
:  making an initramfs of a container image
|  *vcpio-flatten*(7)
:  changing an existing image, and shrinking it
|  *vcpio-reflink*(7)
:  copying a mounted archive with ordinary programs
|  *vcpio-changes*(7)
:  what happens when a mount's sources change
|  *vcpio-fleet*(7)
:  one mount with an archive for each of many hosts
|  *vcpio-entries*(7)
:  staging a kernel and a boot loader entry
|  *vcpio-initrd.conf*(5)
:  the initramfs of an installed machine

# WORDS

*source*, *layer*
	A source is a folder, list, image, tar or container image that you name on the command line. The
	sources are laid over each other in order, so each is a layer of the archive, and a later one
	overrides an earlier one.

*private*
	A source is private if some user may not read it, or a file in it. An archive that is made of it
	is then private too, and gets mode 0600.

*entry*
	One name in an archive, such as a file, a folder, a symlink or a device.

*image*, *segment*
	An image is a whole initramfs file. It can hold several archives in a row, which the kernel
	unpacks one after another. A segment is a part of an image that is either one compressed stream
	or *raw*, which means not compressed. Debian's image often has a raw segment with microcode, and
	then a compressed one.

*early file*
	CPU microcode in _kernel/x86/microcode_, or an ACPI table in _kernel/firmware/acpi_. The kernel
	needs these before it can decompress anything, so it finds them only in the raw part at the
	start of an image.

*share*, *clone*, *reflink*
	On XFS and Btrfs, two files can use the same blocks on the disk. A clone, or reflink, is a copy
	that is made that way. A later change to either file does not reach the other.

*aligned*, *filler*
	Only whole blocks can be shared, so vcpio aligns each large file: it pads the entry's name until
	the data starts at the beginning of a block. If a name cannot hold that much padding, vcpio adds
	a filler. That is an entry which repeats the root folder and changes nothing.

*generation*
	One version of a mounted archive. Each change to the sources makes a new generation.

*snapshot*
	A real file that holds one generation, and shares the sources' blocks where it can.

*spool*
	A private file without a name, into which vcpio unpacks compressed data. It goes away when the
	command ends.

# OTHER PROGRAMS THAT READ THE ARCHIVE

vcpio writes the newc format, which the kernel, GNU cpio, bsdtar and busybox all read. 3cpio 0.14
cannot extract aligned archives, because it refuses a name that is padded with NULs. Use *vcpio
extract*, or build the archive with *--align 0*.

Debian 12's *lsinitramfs* fails on an image in which a raw layer follows a compressed one, although
the kernel unpacks it. Use *vcpio list* and *vcpio verify* for such an image.

The format has no extended attributes, so they are lost. vcpio warns if a file loses its
capabilities that way, though *mount* looks for those only on executable files. An mtime outside the
years 1970 to 2106 is clamped, with a warning.

# LIMITS

Anything past these limits is refused.

[[ File
:[ under 4 GiB; Linux 6.1 unpacks only under 2 GiB, and vcpio warns
|  Name, symlink target
:  4095 bytes, with 255 to a component, and so 2048 levels
|  Path of a source or location
:  4095 bytes, with every folder above it searchable
|  Entries
:  4,000,000, with 768 MiB of names when layered
|  List
:  256 MiB, and 64 KiB a line
|  *layer* lines
:  10,000 in all, in lists up to 32 deep
|  Image
:  4096 segments, 16 GiB unpacked, 256 MiB of names
|  Tar, or all layers of a container image
:  16 GiB unpacked, 256 MiB of names
|  Index or manifest of a container image
:  16 MiB, with 100,000 images in indexes up to 8 deep
|  Image or tar through a pipe
:  16 GiB
|  Compression
:  a zstd window of 128 MiB; 256 MiB of memory for xz and lzma
|  Symlinks in one name
:  40

# ENVIRONMENT

*SOURCE_DATE_EPOCH*
	No entry gets a later mtime than this.

*TMPDIR*
	A spool goes here if it has no better place. The default is _/var/tmp_.

*VCPIO_IO_URING*
	The value 0 turns io_uring off. Where the system forbids io_uring, vcpio uses plain reads in any
	case.

# EXIT STATUS

The status is 0 for success, 1 for failure, and 2 for wrong usage. *diff*, *exec*, *restage*, *run*
and *gen_init_cpio* differ, as their pages say.

# SEE ALSO

_recipes.md_ in _PREFIX/share/doc/vcpio_ has whole jobs to copy, and _formats.md_ there describes
the archive and the JSON.
