vcpio-sources(7)

# NAME

vcpio-sources - what an archive is made of

# DESCRIPTION

```
$ vcpio write -q initrd.img overlay -o initrd
$ vcpio cat initrd etc/motd
welcome
```

The sources on the command line are laid over each other in order, so a later one overrides an
earlier one. vcpio tells their kinds by their content.

A folder
	The archive gets everything below it, except vcpio's own output and mounts.

A list
	Each line adds a file, a device or an installed program; see *vcpio-list*(5).

An initramfs, or that of a unified kernel image (UKI)
	It may have any compression that the kernel reads. Its bytes are passed on as they are, the files
	that you override included, unless it is flattened.

A tar, plain or compressed
	Its owners, devices and hard links are kept, which needs no privilege. Few of its files can share
	blocks.

A container image
	An OCI layout, as a folder or a tar, or a tar from *docker save*, gives the image's root
	filesystem. Its entry point is not used, so some source must have an _/init_. If there are several
	images, write _SOURCE_:_CHOICE_, where _CHOICE_ is a name, a platform or a digest.

The source *-* is standard input.

# HOW LAYERS COMBINE

```
$ mkdir -p base/usr/lib extra/lib && ln -s usr/lib base/lib
$ touch extra/lib/x
$ vcpio list base extra
lib
usr
usr/lib
usr/lib/x
```

A folder that is laid over a symlink goes through the link. A folder that exists already keeps its
mode and owner if the later one merely has 0755 or 0775 and is yours or root's; a *dir* line in a
list always applies. The root folder has 0755 and 0:0 unless a list, an image or a tar says
otherwise.

Overriding one name of a hard-linked file leaves its other names alone. CPU microcode and ACPI
tables move to the front, uncompressed, where the kernel looks for them. If two sources cannot both
be honoured, the error names them.

In a tar, a whiteout _.wh.NAME_ removes _NAME_ from the earlier sources, and _.wh..wh..opq_ empties
their folder.

# CHANGING AN IMAGE

```
$ vcpio write -q initrd.img --exclude motd -o initrd
vcpio: note: initrd.img: is flattened, since --exclude matches etc/motd
$ vcpio diff initrd.img initrd || true
removed etc/motd: file
```

To *flatten* an image is to take it apart and merge its files like those of a folder. That happens
by itself when something is removed from it, so that the removed data is nowhere in the result,
unless another hard link to it remains. *write* and *stage* then compress the result as the image
was. *--owner*, *--mtime*, *--no-hardlinks* and *--crc* reach only into a flattened image.

# OPTIONS

The commands that take sources take these options, as far as they apply.

*--program* _NAME_, *--module* _NAME_, *--package* _NAME_
	Add what is installed under this name, and all that it needs, as the first layer; see
	*vcpio-list*(5). These may be repeated, and need no other source.

*--with-needs*
	Add the libraries, interpreters and modules that the sources' own programs and modules need. A need
	that is not installed is an error.

*--guest*
	Begin with the test guest of *vcpio-run*(1). This implies *--with-needs*.

*--sysroot* _DIR_
	Look for programs and modules as if _DIR_ were the root. It may be for any architecture.

*--kver* _VERSION_, *--kmoddir* _DIR_
	Take the modules of this installed kernel, or from this folder or kernel build tree, instead of the
	running kernel's.

*--list-dir* _DIR_
	Start the relative locations of lists in _DIR_, and not in the working directory.

*--flatten*
	Flatten every image. The result is not compressed unless you give *--compress*.

*--share-with* _DIR_
	Flatten, and let each file share the blocks of the one under _DIR_ that has its name and bytes.
	With _/_, this shrinks a distribution's image.

*--exclude* _GLOB_
	Leave out each name that matches, and everything below it. A pattern without a slash matches at any
	depth, one with a slash matches the whole name, and one that ends in a slash matches only folders.

*--owner* _UID_:_GID_|*keep*
	Give every entry of a folder or a tar this owner, or keep all owners. By default your own uid and
	gid in a folder become 0.

*--mtime* _EPOCH_
	Give every entry this mtime.

*--align* _BYTES_
	Start large files on a multiple of this, so that they can share blocks. It is 0 or a power of two
	up to 64K. The default is 4096, or 0 with *--compress*.

*--no-hardlinks*
	Give each name of a hard-linked file its own data.

*--one-file-system*
	Leave out what is mounted inside a source folder.

*--crc*
	Write a checksum for each file. Linux 5.10 panics on that format.

# SEE ALSO

*vcpio*(1)
