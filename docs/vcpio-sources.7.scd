vcpio-sources(7)

# NAME

vcpio-sources - what an archive is made of, and how its layers combine

# DESCRIPTION

```
$ echo 'nod /dev/ttyS0 0600 0 0 c 4 64' >devices.list
$ vcpio write -q initrd.img overlay devices.list -o initrd
$ vcpio cat initrd etc/motd
welcome
```

This archive has three sources: an existing image, a folder and a list. The image and the folder
both have _etc/motd_, and the later source wins. *vcpio*(1) makes the files that the examples use,
and explains the words.

# KINDS OF SOURCE

vcpio tells the kind of a source from its type and content, and not from its name.

A folder
	The archive gets everything below the folder. vcpio leaves out its own files: the output, the
	*--outdir*, the mount point, any other vcpio mount, and the folder in which a mount keeps the
	file of _reflink/_.

A list
	A text file with a line for each entry, as *vcpio-list*(5) describes. It can give devices and
	owners without needing root.

An initramfs
	The image can have any number of segments, each of them raw or compressed with gzip, zstd, xz,
	lzma, lz4, bzip2 or lzo. Its bytes are passed on as they are, unless something is removed from
	it. So *--owner*, *--mtime*, *--no-hardlinks* and *--crc* reach into it only if it is flattened,
	and are refused if there is nothing else that they could change.

	An image that ends in raw data with no trailer is refused, because that is how an image looks
	that was cut off between two entries. If you know that it is whole, pipe it through *gzip*, and
	vcpio only warns.

	The image may itself be a mounted archive, and the result then shares blocks with that mount's
	sources. A mount holds such a source open, so unmount the upper mount first.

A unified kernel image (UKI)
	Its _.ucode_ section and then its _.initrd_ section count as one initramfs. If it has several
	profiles, the first is used. The output is a bare initramfs, and never a UKI.

A tar
	It can be plain, or compressed in any of the ways above. Its numeric owners, devices, hard links
	and root folder are kept, and none of that needs privilege. The entries count in their order,
	as if they were unpacked. vcpio refuses a name with *..* in it. Reading a tar needs libarchive.

	A tar aligns its files to only 512 bytes, so few of them can share blocks with it.

A container image
	An OCI layout, or a tar from *docker save*, gives the image's root filesystem. See
	*vcpio-containers*(7).

An empty regular file _dev/console_, as *docker export* makes it, is left out of a folder, a tar and a
container image. It would replace the kernel's device, and the guest would have no output.

If you give another format, the error names it and says what to do. Among those are binary cpio, a
U-Boot or Android boot image, squashfs, an ext2 initrd, a kernel, a package and zip.

## Pipes

```
$ tar -C tree -c . | vcpio list -
.
bin
bin/sh
etc
etc/motd
init
```

The source *-* is standard input, and you can give it once. Like any other pipe, or a file that no
path names, it is read only once. An image or a tar that comes this way is first copied into a
spool. Nothing tells vcpio who may read such data, so the archive gets mode 0600 unless you give
*--mode*.

A source, or a location in a list, may lead through _/dev/stdin_, _/dev/fd/N_ or _/proc/self/cwd_.
Each of these stands for the path that its file had when vcpio started, and a mount follows that
path. A folder or a location that has no such path is refused.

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

A folder that is laid over a symlink goes through the link. Here _lib/x_ lands in _usr/lib_, and
_lib_ stays a symlink. If the link's target is missing, vcpio makes it. If the target is not a
folder, the new folder replaces it.

When a layer overrides one name of a hard-linked file, the file's other names keep the old contents.

A file or a symlink that is laid over a folder replaces the folder, with a warning if that was not
empty. The kernel cannot do this if an image has put anything into the folder, or needs the folder
on the way to its own entries. In that case you get an error, unless you give *--flatten*.

Within one image, the entries follow the kernel's rules. vcpio warns of an entry that the kernel
would drop because its folder does not exist. A folder whose name ends in a slash, as bsdtar writes
it, leaves a symlink of that name alone and describes the folder behind it.

Early files move to the front, where the kernel looks for them. They get an archive of their own
there, and the last source's version of each is used. When one is taken out of a raw segment, the
files behind it in that segment shift and are no longer aligned, so they cannot share blocks. An
early file inside a compressed segment cannot be moved. One whose name begins with _./_ is not moved
either, since the kernel does not take it for an early file.

If images end in a bootconfig, which holds options for the kernel, the last of these stays at the
very end.

Whenever vcpio cannot honour two sources together, it fails with an error that names both.

## Folders that exist already

```
$ mkdir -m 1777 base/tmp && mkdir extra/tmp
$ vcpio list -l base extra | grep tmp | cut -c -10
drwxrwxrwt
```

An overlay mostly has a folder only to put something into it. So where a source folder, a *tree* line
or a plain tar has a folder that exists already, with the mode 0755 or 0775 that *mkdir* gives and
with the owner 0:0, the earlier mode and owner stay. Your own folders count as 0:0. Over an
initramfs that has no _/root_, the kernel's counts as existing, with its mode 0700.

Any other mode or owner is taken as meant, and vcpio warns if it closes a folder that was open to
all. A *dir* line, an initramfs and a container image always apply, so use a *dir* line to change a
folder to 0755.

## Removing

```
$ mkdir -p gone/etc && touch gone/etc/.wh.motd && tar -C gone -cf gone.tar etc
$ vcpio write -q initrd.img gone.tar --exclude init -o initrd
vcpio: note: initrd.img: is flattened, since --exclude matches init
$ vcpio list initrd
bin
bin/sh
etc
```

*--exclude* removes a name from every source. In a tar, a *whiteout* _.wh.NAME_ removes _NAME_ from
the earlier sources, and _.wh..wh..opq_ removes all that they have in its folder, as in the OCI
specification. These markers are never in the archive. The data of a removed file is nowhere in the
archive either, unless another hard link to it remains.

So an initramfs that loses anything is flattened, and one line says so. *write* and *stage* then
compress the result as that image was, unless you give *--flatten*, *--share-with* or *--compress*.
They use the compressor's usual level, or 9 for zstd. A mount serves it raw.
Every other image is still passed on as it is.

## The root folder

```
$ echo 'dir / 0700 0 0' | vcpio list -l tree - | grep ' \\.$'
drwx------   2     0     0          0         112 .
```

The mode and owner of _/_ come from the last source that states them. That is a list with a line
*dir /*, or an image or a tar with an entry _._ in it. A source folder does not state them, since
its own mode only says how it is kept on this machine. For the same reason the _._ of a plain tar is
ignored if it is not root's, or if not everyone may enter it. If no source states them, the root has
mode 0755 and owner 0:0.

The kernel makes _/dev_, _/dev/console_ and _/root_ before it unpacks an image. A source may
describe them anew. It cannot put anything but a folder in the place of _/dev_, and vcpio warns if
it tries.

# OPTIONS

These options apply to *mount*, *write*, *stage*, *list*, *explain* and *verify*. The pages of
*run*, *cat*, *extract* and *diff* say which of them those commands take.

*--program* _NAME_, *--module* _NAME_
	Add an installed program or kernel module, and all that it needs, as the first layer. Both may
	be repeated, and with either of them the command needs no other source. See *vcpio-programs*(7).

*--package* _NAME_, *--with-needs*
	Add the files of an installed package, or what the programs, scripts and modules of the sources
	need. See *vcpio-programs*(7).

*--guest*
	Begin with a layer whose _/init_ mounts _/proc_, _/sys_ and _/dev_, loads the named modules and
	runs a shell. The command then needs no other source. See *vcpio-run*(1).

*--sysroot* _DIR_, *--kver* _VERSION_, *--kmoddir* _DIR_
	*--sysroot* looks for programs and modules inside _DIR_. *--kver* takes the modules of that
	kernel instead of the running one, and *--kmoddir* takes them from _DIR_.

*--list-dir* _DIR_
	Relative locations in lists start in _DIR_ instead of the working directory.

	If no source can use *--sysroot*, *--kver*, *--kmoddir*, *--list-dir* or *--one-file-system*,
	vcpio warns. *stage*, *restage* and *mount* do not, since hooks and units give them the same
	options whatever the sources hold. Any program or module counts as a use of the first four.

*--flatten*, *--share-with* _DIR_
	Merge the images among the sources into one archive. See *vcpio-flatten*(7).

*--exclude* _GLOB_
	Leave out each name that matches, and everything below it. A pattern without a slash matches a
	name at any depth. A pattern with a slash matches the whole name in the archive, and its *\**
	also matches slashes. A pattern that ends in a slash matches only folders. vcpio warns of a
	pattern that matches nothing.

	A name is matched as its source gives it, and again where it lands. So in the example above,
	both *lib/x* and *usr/lib/x* exclude that file.

*--owner* _UID_:_GID_|*keep*
	Set the owner of every entry that comes from a folder. By default the entries keep their owners,
	except that your own uid and gid become 0, and *keep* turns that exception off. _UID_:_GID_ also
	applies to a tar and to a flattened image, which otherwise keep their owners. vcpio warns if
	it changes whom a set-ID file runs as. A *layer* line of a list gives an owner to one source alone.

*--mtime* _EPOCH_
	Give every entry this mtime. Without this option, *SOURCE_DATE_EPOCH* sets the latest mtime.

*--align* _BYTES_
	Start every file of at least this size on a multiple of it. _BYTES_ is a power of two up to 64K,
	or 0 for no alignment. The default is 4096, or 0 with *--compress*. If your filesystem has
	larger blocks, give their size. The files below that size are then still aligned to 4096.

*--no-hardlinks*
	Give each name of a hard-linked file its own copy of the data.

*--one-file-system*
	Keep the mount points in a source folder, but leave out what is mounted on them.

*--crc*
	Write format 070702, which has a checksum for each file, so every file is read beforehand. Linux
	5.10 panics on this format, and vcpio warns of that.

# WHAT MAY BE REPLACED

```
$ vcpio write tree -o tree/init || echo "status $?"
vcpio: tree/init: is both a file in a source folder and the output; give each a file of its own
status 1
```

No command replaces or removes a file that it reads, under whatever name or link. It fails, names
both roles, and changes nothing. That holds for the output, the depfile, a backup, a kernel, a loader
entry, extracted files and standard output, and no two of those can be one file. The sources of a
mounted archive count as read. What a command prints may be added to the end of a file in a source
folder.

There are two exceptions. The first is that an initramfs may be replaced by an archive that is made
from it. It may also be the _FILE.old_ that *--backup* replaces, so that you can go back to a backup.
Runs that replace their source wait for each other, so each that succeeds has its layer in the result.
Any other save to that folder waits for them before it renames its file. An image that comes through
a descriptor cannot be read anew, so the run fails if that image has been replaced beside the output.

The second is for a file inside a source folder, which may be replaced if it is one of these. It is
then left out of the archive.

- An empty file.
- For the output or its backup, any initramfs, raw or compressed. vcpio cannot tell who made it, so
  *-o tree/payload.img* replaces a distribution's image that was copied there.
- For the depfile, a rule in the form that vcpio writes.
- For the loader entry, a file that begins with *title*. The copy of the kernel that was installed
  with it is left out too.

# WHO MAY READ THE ARCHIVE

```
$ chmod 600 overlay/etc/motd
$ vcpio write tree overlay -o private 2>&1 | tail -n 1
The archive is private, because not everyone may read /home/me/overlay/etc/motd
$ stat -c %a private
600
```

An archive must not give away a file that its source keeps private. So it gets mode 0600 if the mode
or ACL of any source file, or of a folder above one, keeps anyone from reading it. Otherwise it gets
0644 less the umask. *mount*, *write*, *cp* and *stage* take *--mode* _OCTAL_ to set another mode.
The report, *vcpio explain* and a mount's _status.json_ name one file that makes it private.

Those commands also take *--group* _NAME_. The archive then belongs to that group, which may read it
even if it is private: its mode is then 0640. It gets no ACL. Unless you are root, you must be in the
group.

By default a file that replaces another is never open to more users than the old one was, and it
keeps the old file's group and ACL. If the group cannot be kept, the mode is narrowed so that nobody
gains by that. A folder's default ACL applies to a new file, but not to a replacement.

# SEE ALSO

*vcpio*(1), *vcpio-list*(5), *vcpio-programs*(7), *vcpio-flatten*(7), *vcpio-containers*(7)
