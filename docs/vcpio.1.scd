vcpio(1)

# NAME

vcpio - mount sources as an initramfs that takes no space, and copy it out by reflink

# SYNOPSIS

*vcpio mount* [_OPTION_...] _SOURCE_... _MOUNTPOINT_++
*vcpio write* [_OPTION_...] _SOURCE_... *-o* _FILE_++
*vcpio cp* [_OPTION_...] _ARCHIVE_ _DEST_++
*vcpio exec* [*--*] _COMMAND_ [_ARG_...]++
*vcpio stage* [_OPTION_...] _SOURCE_... *-o* _FILE_++
*vcpio list* [*-l*] [*--json*] _SOURCE_...++
*vcpio cat* _SOURCE_... _NAME_++
*vcpio extract* [_OPTION_...] _SOURCE_... *-C* _DIR_++
*vcpio diff* [_OPTION_...] _A_ _B_++
*vcpio explain* [*--json*] _SOURCE_...++
*vcpio verify* [*--strict*] [*--json*] _ARCHIVE_ [_SOURCE_...]++
*vcpio gen_init_cpio* ...++
*vcpio dracut-cpio* ...

# DESCRIPTION

vcpio builds newc archives whose file data is aligned to blocks, so that a copy on the sources'
XFS or Btrfs filesystem shares the sources' blocks. It gives the right bytes or an error, and a
file that it replaces is always wholly old or wholly new.

Every command takes *--help*; *vcpio --version* prints the version. Long options cannot be
abbreviated.

# SOURCES

A _SOURCE_ is told apart by type and content:

A directory
	Everything below it. The output file, the *--outdir*, the mount point and any other vcpio
	mount are left out, and so is the folder of any mount's _reflink/_.

A list
	In the syntax of *vcpio-list*(5).

An initramfs
	Raw, or compressed with gzip, zstd, xz, lzma, lz4, bzip2 or lzo, in any number of segments.
	Without *--flatten* it is forwarded as it is, so *--exclude*, *--owner* and *--mtime* do not
	reach into it. A mounted archive keeps sharing its own sources' blocks. A mount holds such a
	source open, so unmount the upper mount first.

A unified kernel image (UKI)
	Its _.ucode_ and then its _.initrd_ section, as one initramfs. Of several profiles, the first
	counts. The output is a bare initramfs and never a UKI, so vcpio refuses to write it over the
	UKI, or over a tar, that it was made from.

A tar
	Plain, or compressed in any of those ways. Its numeric owners, devices, hard links and root
	are kept, and none of that needs privilege. Of two entries with one name the later counts.
	A name with *..* in it is refused. Reading a tar needs libarchive. A tar aligns its
	files to only 512 bytes, so few of them can share blocks with it. The whiteouts in a container's
	layer are ordinary files to vcpio; give it the whole filesystem, as *docker export* does.

Other formats are refused by name, with what to do: binary cpio, a U-Boot image, squashfs, an ext2
initrd, a kernel and zip among them.

```
docker export box | vcpio write - extra.list -o initrd
```

*-* is standard input, and can be only one of the sources. That, any other pipe, and a file that no path names are read once. An image
or a tar that comes this way is copied into a spool first (see *Flattening*). Nothing tells who may
read it, so the archive gets mode 0600 unless you give *--mode*.

A source, or a location in a list, may lead through _/dev/stdin_, _/dev/fd/N_ or _/proc/self/cwd_.
These stand for the path that their file had when vcpio started, and a mount follows that path. A
folder or a location that has no such path is refused.

## Layering

```
vcpio write /boot/initrd.img overlay devices.list -o initrd
```

Later sources override earlier ones:

- A folder over a symlink goes through the link: _lib/x_ over _lib -> usr/lib_ lands in _usr/lib_,
  and the link stays. A missing target is made. If the link leads to what is not a folder, the
  folder replaces it.
- Overriding one name of a hard-linked file leaves its other names alone.
- A file or symlink over a folder that is not empty replaces it, with a warning. If an image has
  put anything into that folder, or needs it on the way to its own entries, the kernel cannot do
  that, and it is an error without *--flatten*.
- An image's entries follow the kernel's rules among themselves. One that the kernel would drop,
  for want of its folder, is warned of.
- Microcode and ACPI tables go to the front, where the kernel looks for them, in the last
  source's version and in an archive of their own. Those inside a compressed segment cannot be
  moved, and those whose names begin with _./_ are not, since the kernel does not take them for
  early files. Taking one out of a raw segment leaves the rest of that segment unaligned.
- The last bootconfig stays at the very end.

Whatever cannot be honoured is an error that names both sources.

## The root

```
echo 'dir / 0700 0 0' | vcpio write tree - -o initrd
```

The mode and owner of _/_ are those of the last source that states them: a list with *dir /*, or an
image or a tar with an entry _._ in it. A source folder does not, since its own mode says how it is kept on
this machine. If no source does, the root has mode 0755 and owner 0:0.

The kernel makes _/dev_, _/dev/console_ and _/root_ before it unpacks an image. A source may describe
them anew, but cannot put anything else in the place of _/dev_, and vcpio warns if one tries.

## Flattening

```
vcpio write --flatten initrd.img overlay --exclude usr/lib/firmware --compress xz -o small.img
```

With *--flatten*, images are merged like any other source. The result is one archive, behind that
of the early files if there are any. *lsinitramfs* lists both, while *bsdtar* and *cpio* stop after
the first.

*--exclude*, *--owner*, *--mtime*,
*--crc* and *--compress* reach into the images. What an earlier run of vcpio added for the sake of
its layout is dropped, so flattening the result again gives the same bytes. Microcode and ACPI
tables go to the front even if they were compressed, so the kernel may now load some that it did not
find before.

Raw data is read from where it lies. Compressed data is unpacked once into a *spool*: a private
file without a name, which goes when the command ends. It needs as much room as the unpacked files.
The spool is beside the output if the output can share its blocks, and that of a mount is where its
snapshots go. Otherwise it is in *$TMPDIR* or _/var/tmp_. A tar or a compressed image that comes
through a pipe needs room there as well, for a copy of itself.

An image that ends in raw data with no trailer is refused, since that is how one looks that was cut
between two entries. If it is whole, pipe it through *gzip*, and it is only warned of.

Entries that the kernel would drop, such as those whose folder is in another image, are left out with
a warning. So that they are not lost, an image that has any is not flattened onto itself.

## Sharing with the installed system

```
$ vcpio stage --share-with / /boot/initrd.img-$KVER -o /boot/initrd.img-$KVER
/boot/initrd.img-6.1.0-41-amd64: takes 3.3 MiB of its own, where the old file took 29.9 MiB; 126.6 MiB found under /
/boot/initrd.img-6.1.0-41-amd64: 128.4 MiB, 1421 entries: 125.1 MiB shared, 3.3 MiB written
```

Most of a distribution's image is a copy of files that are installed anyway. *--share-with* _DIR_
flattens the image, and looks for each file's *twin*: the file under _DIR_ that has one of its names
and the same bytes. The output then shares the twin's blocks. Symlinks are resolved as if _DIR_ were
the root. The archive's bytes and mode are the same as with *--flatten* alone.

The bytes are always compared. Only regular files on the output's filesystem are opened, or on that
of _DIR_ if the command has no output. A file that cannot be read or is changing is no twin, and
nor is one that is open for writing, where the caller owns it or is root. If a twin goes away under a
mount, its readers get the same bytes from the source. The source may be the output itself, and a second run finds it unchanged.

The first line of the report tells what the image costs, since blocks that are shared with the spool
save nothing. When a twin is upgraded or removed later, the image stays as it is, and the old blocks
become its own.

Sharing needs the twins and an uncompressed output on one XFS or Btrfs filesystem. Elsewhere the
image takes all of its unpacked size, which is some four times that of a compressed one. *write* and
*stage* then warn that no space is saved, and *stage --strict* leaves the old image alone. A mount
also looks in _DIR_, and above it, for a place for its snapshots.

# OPTIONS FOR BUILDING

These apply to *mount*, *write*, *stage*, *list*, *explain* and *verify*.

*--program* _NAME_, *--module* _NAME_
	Add an installed program or kernel module and all that it needs, as the first layer. Each may be
	repeated, and with either of them the command needs no _SOURCE_. *cat* and *extract* take them
	too. See *vcpio-programs*(7).

*--sysroot* _DIR_, *--kver* _VERSION_, *--kmoddir* _DIR_
	Look for programs and modules inside _DIR_; take the modules of that kernel and not of the
	running one; take the modules from _DIR_.

*--list-dir* _DIR_
	Where the relative locations in lists start, instead of the working directory. *cat*, *extract*
	and *diff* take this option and the three above it too.

*--flatten*, *--share-with* _DIR_
	See *Flattening* and *Sharing with the installed system* above.

*--align* _BYTES_
	Start every file of at least this size on a multiple of it: a power of two up to 64K, or 0
	for none. The default is 4096, or 0 with *--compress*. With a larger one, smaller files are
	still aligned to 4096. On a filesystem with larger blocks, give their size.

*--owner* _UID_:_GID_|*keep*
	The owner of every entry from a directory. By default it is the source's, with the caller's
	own uid and gid turned into 0. _UID_:_GID_ also applies to a tar and to a flattened image,
	which otherwise keep their owners.

*--mtime* _EPOCH_
	Set every mtime. Without it, *SOURCE_DATE_EPOCH* clamps them.

*--exclude* _GLOB_
	Leave out what matches, and all below it. A pattern without a slash matches a name at any
	depth. One with a slash matches the whole name in the archive, and its *\** crosses slashes.
	A final slash matches only folders. Names count as their source gives them, before symlinks are
	followed: over _lib -> usr/lib_, an overlay's _lib/x_ is excluded as *lib/x*. A pattern that
	matches nothing is warned of.

*--no-hardlinks*
	Give every name its own data.

*--one-file-system*
	Keep mount points, but not their contents.

*--crc*
	Write format 070702, for which every file is read beforehand. Linux 5.10 panics on it, so
	vcpio warns.

*--mode* _OCTAL_
	The mode of the archive, for *mount*, *write*, *cp* and *stage*. By default it is 0644 less
	the umask; 0600 if the mode or ACL of any source file, or of a folder above one, denies
	anyone; and never wider than the file being replaced, whose group and ACL it keeps. If the
	group cannot be kept, the mode is narrowed so that nobody gains by that. A folder's default ACL
	applies to a new file, but not to a replacement.

# MOUNT

```
vcpio mount tree mnt
cp --reflink=always mnt/reflink/initramfs.cpio /boot/initrd.new
fusermount3 -u mnt
```

*mount* presents _initramfs.cpio_, _reflink/_ and _status.json_ in _MOUNTPOINT_, and returns once
the archive is readable. _initramfs.cpio_ is a virtual file, which can be read but not cloned;
_reflink/_ has the same archive as a real file. SIGTERM, *umount*(8) or *fusermount3 -u* ends the
mount.

Mounts are nosuid and nodev. Root's are open to other users, as far as the archive's mode allows;
an ordinary user's are closed even to root.

Under *fakeroot*(1) the archive has the faked owners and devices, and the mount works only while
fakeroot runs. So use *fakeroot vcpio mount -f*, or mount and unmount within one fakeroot shell.

*-f*, *--foreground*
	Stay in the foreground, and log to standard error instead of syslog.

*-o* _OPT_,...
	Any long option without its dashes, *source=*_SOURCE_ to add a layer, and the usual mount
	options. *\\,* is a comma. So *mount -t fuse.vcpio* and *fstab*(5) work. Only root can apply
	*nosymfollow*, which puts _reflink/_ out of use. With *drop_privileges* the mount is made
	before vcpio starts, and is nosuid and nodev only if the options say so. The installed
	_/usr/sbin/mount.fuse.vcpio_ adds them, and vcpio warns if they are missing.

*--each* _DIR_
	Present an archive for each child of _DIR_, with that child as its last layer, as
	_MOUNTPOINT/CHILD/initramfs.cpio_.

*--name* _NAME_
	Another name for the archive. If it is *reflink*, *.snapshot* or *.virtual*, the mount has no
	_reflink/_.

*--as-link*
	Make the archive's own name a symlink into _reflink/_, so that
	*cp --reflink=always mnt/initramfs.cpio* _DEST_ works. Whatever does not follow links gets
	the link and not the archive, and may not say so: *cp -a*, *cp -r*, *rsync*, *tar*, *stat* and
	*du*. Give those _mnt/reflink/initramfs.cpio_. Any reading of the archive now needs room for a
	snapshot. So that copies into _out_ still share blocks, it becomes a symlink to the
	*--outdir*, unless the mount is read-only or can make no snapshot.

*--reflink-dir* _DIR_
	Where _reflink/_ makes its file; by default, where *--pin* would, so *--pin-dir* moves it too.
	Give it if the source is the top of its filesystem, or you may write in no folder above it.
	_DIR_ may be inside a source. Making and removing a folder there changes the mtime of _DIR_,
	and so the archive, unless _DIR_ is the source itself or *--mtime* is given.

*--outdir* _DIR_
	Show _DIR_, writable and for the mounting user only, as _MOUNTPOINT/out/_. *cp*, *install*
	and *cat* from _MOUNTPOINT/initramfs.cpio_ into _out/_ share blocks, if they were built to call
	*copy_file_range*(2), as Debian's are and conda-forge's are not. It has no extended attributes. Give
	vcpio's own commands _DIR_ itself, since nothing can be cloned or flushed through _out/_.

*--refresh* *watch*|*scan*|*never*
	How the archive follows its sources; see below.

*--pin*, *--pin-dir* _DIR_
	An open file keeps returning its bytes whatever is done to the sources, as a running QEMU
	and slow netboot clients need. The first open of a generation makes a snapshot without a name,
	which the last close frees. It is made in _DIR_, which implies *--pin*; by default in the
	nearest writable folder above the sources on their filesystem, or else in _/var/tmp_. The
	mount says so if snapshots there will be copies. An open fails with ESTALE if the sources keep changing under the snapshot.

*--sparse* *never*|*auto*
	As for *write*. With *auto* the archive also answers SEEK_DATA and SEEK_HOLE.

## reflink/

```
cp --reflink=always mnt/reflink/initramfs.cpio /boot/initrd.new
install -m 600 mnt/reflink/initramfs.cpio /boot/initrd.new
```

_reflink_ is a symlink to a real folder on the sources' filesystem. Following it makes a
*snapshot* there: a real file of the current generation that shares the sources' blocks. Any
program can clone that file, as any user who may read the archive. It is as fresh as the archive,
and has the same owner, mtime and mode, except that nobody else may write to it. The link leads
there through _.snapshot_, which the mount does not list.

A snapshot takes space for headers, the ends of files, holes and any sources on another filesystem.
*ls -l*, *find* and *du* make none, unless they follow links, as *ls* does to choose their colours.
It is made once for each generation. A new one replaces the old by rename, so a program that has
opened it finishes with that version. *cp* and *install* look at a file before they open it, and
fail with "replaced while being copied" if a source changes between the two. For sources that never
rest, use *vcpio cp*.

Do not write to it. It is a real file, so the mounting user can, even on a read-only mount. That
reaches the copies in progress, and the next reader gets a new snapshot.

The folder is named _.vcpio-reflink-\*_. It is removed, with anything that was put into it, ten
seconds after the link was last followed. So name the file through the mount each time: after
*cd mnt/reflink*, in a bind mount of that, or by its real path, it does not follow edits. The folder
also goes a moment after the mount is unmounted, and until then keeps its filesystem busy. The next
mount of sources in that place removes what a killed one left.

Where a snapshot could share nothing, as on ext4, or where *--align* does not suit the filesystem's
blocks, the link leads to the virtual
file, in _.virtual/_. *--reflink=auto* then copies, and *always* fails; the mount logs why, and
_status.json_ has it as *reflink_obstacle*. A process that cannot reach the folder, such as one in a
container that has only the mount, gets the virtual file too. If the disk is full, following the
link fails with ENOSPC, and the mount logs the cause.

## Generations

An open or stat of the archive's name sees every change that ended before it. Each change makes
a new generation, whose mtime is at least a second later than the last; many changes in a second
therefore push it into the future. An open file keeps its generation, and gets that generation's
bytes or EIO. A bind mount of the file itself keeps its generation too, so bind the folder.

While a source is missing or unreadable, opening fails with EIO. The cause is logged, and stands
in _status.json_. A warning about the sources is logged once, when it comes to apply. Of many new
ones, five of a kind are logged and the rest are counted.

*watch*, the default, uses inotify on every folder and file, within a quarter of
*fs.inotify.max_user_watches*. A larger tree is watched by folder only. With too many folders, or
on NFS, FUSE and the like, it falls back to *scan*, which looks at everything at each lookup. The
mount says when it does either. Lists, their locations and base images are looked at on each
lookup in both modes. *never* keeps the first generation.

When only folders are watched, an edit that may involve a hard link costs one scan: a change to a
file with several names, a new folder, or a name that came and went between two lookups. Saving a
file by renaming a new one over it does not.

## Changes that cannot be detected

A source is known by its device, inode, size, mtime and ctime, which are checked after each read
or clone. These escape that check:

- Stores through a shared writable mapping. Only the first to each clean page sets the times,
  and *watch* learns of it only when the file is closed or next read.
- An O_DIRECT or asynchronous write that is in flight when the file is scanned.
- A write in flight, if the source is read through a read-only mount of a filesystem that is
  writable elsewhere, or through overlayfs from such a filesystem. XFS, Btrfs, ext4, tmpfs and FAT
  are not affected.
- A change that keeps the ctime: below the filesystem, or with the clock set back.
- On a network filesystem, what its attribute cache or its server's clock hides.

When only folders are watched, a change through a hard link outside the sources, or excluded from
them, is noticed only when that file is read, which the page cache may put off for good. That read
fails, and the next open is right. The same holds for a new link that is renamed and at once
replaced by a file moved in from outside, since inotify reports those two renames as one.

Each file in an archive is one whole version, but changes to several files are not seen at one
instant.

# WRITE AND CP

*write* saves the bytes that *mount* would show. *cp* saves the generation of _ARCHIVE_ that it
opened, or any ordinary file, as _DEST_ or into that folder.

Both replace a file atomically, following a symlink to it. A file that already holds exactly this
archive, with the right mode and all the sharing that a new copy would have, is left alone. A
device, a pipe and _/dev/stdout_ are written to instead. If a source changes, *write* starts again,
up to five times, unless it has already written to one of those.

*write* refuses a source that is damaged, or compressed in a way that no kernel reads. It does not
judge the result; use *stage* or *verify* for that.

A kill can leave a file named _.vcpio-tmp-\*_: during the final renames or, on a filesystem
without O_TMPFILE such as FAT, at any time. The next run in that folder removes it.

A power cut leaves the old file or the new one, on FAT too, and the new one once the command has
returned. On FAT it can also leave space that no file uses, which *fsck.fat*(8) gives back. Let
that run after any cut, as it does at boot for a filesystem with a pass number in *fstab*(5).

Two cases on FAT are beyond vcpio's control. If the power is cut while the kernel extends a folder,
the folder needs that repair. If another program syncs the filesystem in the few milliseconds of the
final rename, and the power is cut just then, the file can share its clusters with a
_.vcpio-tmp-\*_ file; write it again after *fsck.fat* has parted them.

*-o*, *--output* _FILE_
	For *write*; *-* is standard output.

*--reflink* *auto*|*always*|*never*
	Where a clone is refused, *auto* copies and reports why, and *always* fails. A bare
	*--reflink* means *always*, so give its value with *=*. Where the archive's alignment does
	not suit the filesystem's blocks, *always* fails too, and both name the *--align* that would.

*--sparse* *never*|*auto*
	*never*, the default, writes out holes and unwritten extents, since GRUB cannot read them on
	Btrfs. *auto* keeps them as holes.

*--compress* _NAME_[:_LEVEL_]
	For *write* and *stage*: *zstd*, *gzip*, *pigz*, *xz* or *lz4*, run as a program of that name.
	zstd, pigz and xz use all cores. The same sources and version of the program give the same
	bytes. Early files stay as they are, and without *--flatten* so do images that are compressed
	already. lz4 data is followed by the NULs that end it for the kernel, of which the *lz4* program
	and *lsinitramfs* complain.

*--depfile* _FILE_
	For *write* and *stage*: write a rule for make or ninja that names all that the archive is made
	of. The archive then gets a new mtime even if it is unchanged. _recipes.md_ shows how to use it.

*--force*
	Rewrite a file that is right already.

*--no-sync*
	Do not wait for the disk. A power cut can then leave neither file.

*--json*, *-q*, *--quiet*
	Print the report as JSON on standard output, or not at all.

*cp* asks the mount only where the sources are. It opens, checks and clones them with its own
rights, and reads from the mount what it cannot open. It trusts only a mount of root or of the
caller. Under *sudo* it also trusts the mount of the user behind that, and opens the sources as
that user. Any other mount is simply read, with a warning.

# EXEC

*exec* is for a program that must be given the virtual file itself, where no snapshot is wanted.
It runs _COMMAND_ so that its FICLONE, FICLONERANGE and *copy_file_range*(2) calls on a mounted
archive share blocks: *cp --reflink=always*, plain *cp*, *install* and *cat* among others, static
programs too. Holes follow the mount's *--sparse*. A clone fails as the kernel's would if the
destination cannot share with the sources.

Each call is served with the ids, groups and capabilities of the thread that made it. A process
that has dropped root's rights therefore opens the sources, uses disk space and clears set-id bits
as it would by itself. Capabilities in a user namespace that it has entered count for none. The
supervisor does not take on a process's mount namespace, Landlock rules or security label.

All other calls go on untouched. So do those of a process whose descriptors may not be fetched,
that has a limit on the size of files, or that has both dropped rights and changed its root folder.

The exit status, signals and terminal are as under *env*(1), except that a signal sent with
*kill*(2) to the whole process group reaches the command twice. A supervisor stays in the
background until the last process that the command started has gone. If the supervisor cannot go
on, it kills the command, and *exec* fails with the cause.

A nested *exec* uses the outer one. Linux allows a process one seccomp listener, so under that of
another program, such as some container managers, *exec* warns that copies will not share blocks
and runs the command as it is.

For anyone but root, the command runs with _no_new_privs_: *sudo*, *fusermount3* and other set-id
programs gain no rights inside it. Use *sudo vcpio exec*, not *vcpio exec sudo*.

# STAGE

*write* for a boot loader. It never leaves holes, refuses an image that the kernel would not
unpack whole, and warns above 200 MiB, where GRUB may run out of memory. Except on FAT, it ends by syncing
the whole filesystem, since GRUB does not replay the log that *fsync*(2) writes on Btrfs. An
unchanged image is still synced and flushed.

The image, the backup, the kernel and the entry are all written and checked before any of them gets
its name. If naming one fails, the others are taken back, and the error says "not staged". Where
that is not possible it says "partly staged"; the machine still boots, and staging again finishes
the job. A signal that comes during the renames takes effect after them. Runs with *--kernel* or *--backup* in one folder wait for each other.

It checks the new image as *verify* does, and gives the same warnings. Of a raw image it reads only
the headers, _/init_ and what that needs to start, the start of boot scripts and of their interpreters,
and files that have checksums. It is silent about boot scripts that the image of a generator already leaves out.

If the output is one of its own sources, and the other sources would change nothing in it, they are
not added again. So running *vcpio stage initrd overlay -o initrd* twice adds one layer.

It also warns where Debian 12's *lsinitramfs* fails on the result: when a raw layer follows a
compressed base, when NULs follow zstd, lzma or lz4 data, and with a bootconfig. *--compress* with
the base's compression ends the first of those failures. But of several compressed archives in a
row, *lsinitramfs*, *unmkinitramfs* and *lsinitrd* read only the first, with no error. *stage* says
so in a note, which *--strict* does not count. *vcpio list* shows them all, and *--flatten* makes
one archive of them.

*--strict*
	Fail if there is any warning, those about the sources included. This happens before anything
	is replaced, and also if the image is unchanged. Only a freeze that the filesystem refuses
	comes later; the error then says that the image is staged.

*--max-size* _BYTES_
	Refuse a larger image. K, M and G are powers of 1024.

*--if-smaller*
	With *--share-with*, refuse the image unless it takes fewer bytes of its own than the images among
	its sources have, and is at most 200 MiB. The spool then goes to *$TMPDIR*.

*--replaces* _FILE_
	Refuse the image if it has no _/init_ and _FILE_ has one. Also refuse it if the layers spoil the
	_/init_ of an image among the sources, or add boot scripts that Debian's _/init_ would panic on
	or never run. _FILE_ need not exist, and the option may be repeated.

*--backup*
	Keep the previous image as _FILE.old_, beside the file that a symlink leads to. It has the
	owner, group, mode and ACL that the image had. It is a copy, and needs room unless it can
	share blocks. If the new image has the same bytes as the previous one, an existing _FILE.old_
	stays as it is.

*--dry-run*
	Report what would change, and the space needed. Nothing but a spool is written to the
	disk; with *--compress* the image is made in memory.

*--freeze* *auto*|*always*|*never*
	GRUB does not replay the XFS journal, so a new file is invisible to it after a crash until
	the filesystem has been frozen and thawed. *auto* does that on XFS, and warns without the
	privilege. On a root XFS it refuses to go on: a freeze there stalls every writer, and can
	deadlock with swap or a loop device on it. A separate process thaws even if vcpio is killed,
	and a filesystem that someone else froze stays frozen.

*--kernel* _FILE_, *--entry* _DIR_, *--title* _TEXT_, *--cmdline* _TEXT_
	Install the kernel beside the image, and then a Boot Loader Specification entry for both in
	_DIR_, such as _/boot/loader/entries_, which must be on the same filesystem. See below.

*--no-compat-tail*
	Do not end an all-raw image with an empty gzipped archive. Debian's *lsinitramfs* needs that;
	a kernel without gzip complains of it. This also turns off the warnings about *lsinitramfs*.

See *vcpio-initrd.conf*(5) for sharing, or adding to, the image of every kernel that is installed.

## Kernels and entries

```
$ vcpio stage -q tree -o /efi/test --kernel arch/x86/boot/bzImage \\
      --entry /efi/loader/entries --cmdline 'console=ttyS0'
$ cat /efi/loader/entries/vcpio-test.conf
title test
linux /bzImage
initrd /test
options console=ttyS0
```

The entry is named after the image's path. If the entry of another image has that name, as can
happen with _initrd-6.1+rt_ and _initrd-6.1-rt_, a digest is added to it.

systemd-boot and Fedora's GRUB read such entries. Debian's GRUB does not, and *stage* says so in a note
when it finds that one. For its menu, name the files _/boot/vmlinuz-VERSION_ and
_/boot/initrd.img-VERSION_, and run *update-grub*.

A kernel that is beside the image already is left as it is. If a different kernel has its name, the
new one becomes _IMAGE.kernel-DIGEST_, and earlier ones of that form are removed unless *--backup*
is given. With *--backup* they pile up until you remove them. To go back, stage _IMAGE.old_ with
*--kernel* set to the kernel that it was made for. The paths in an entry cannot contain a space, a
quote, *$* or *\\*.

The entry names a kernel and an image that belong together at every moment, whenever the command is
killed or the power is cut. When both change, it is first pointed at the new image under the name
_IMAGE.vcpio-interim_. Then _IMAGE_ is replaced, the entry is pointed back, and the interim name is
removed. If you find that file, the entry may be booting it: stage again with the same
*--entry*, and do not remove it.
Entries that vcpio did not write are not changed, so give them an image of their own.

FAT has no hard links, so there the interim name is a second copy. If there is no room for three
images, the old one is removed once the entry has left it, and _IMAGE_ is missing while the copy is
made. That copy is the one file that is written after others have got their names. Room for two of
the new image is enough.

GRUB reads *--cmdline* as part of a script, so it cuts the line at an unquoted *;*, *&*, *|*, *<* or
*>*, at a word that begins with *#*, at a quote that is not closed, and at a final backslash.
*stage* warns of those. GRUB also takes *$*_NAME_ for one of its variables, unless it is in single quotes.

# CAT, EXTRACT AND DIFF

These see the tree that the kernel would be left with after unpacking what *write --flatten* makes of
the sources. They leave out what the kernel has of its own, such as _/dev/console_, and they include
early files that have no entries for their folders. *extract* and *diff* also take *--exclude* and
*--owner*.

```
$ vcpio cat /boot/initrd.img conf/arch.conf
DPKG_ARCH=amd64
```

*cat* prints one regular file. It follows symlinks within the archive. Like *diff*, it unpacks all of a
compressed source into a spool, and so needs room in *$TMPDIR*.

```
vcpio extract /boot/initrd.img -C tree --only etc --only '\*.rules'
```

*extract* unpacks into _DIR_, and makes that if it is missing, but not the folders above it. A new _DIR_
has mode 0700 if a source is private, and an existing one keeps its mode; that of the archive's root
is never applied. Files share the blocks of their sources where they can.
Damaged input is refused before anything is made.

It writes nothing outside _DIR_. Names and symlinks in the archive are resolved as if _DIR_ were the
root. What is in _DIR_ already is replaced and never followed or written through, except that folders
are merged, and that a file does not replace a folder that has anything in it. A merged folder gets the
archive's owner and mode, unless it is merely above what *--only* matches. *extract* refuses to
replace an image or tar that is one of its sources.

Without privilege it skips devices, and the files belong to you and lose their set-id bits. One
warning says so.

*-C*, *--directory* _DIR_
	Where to put the files.

*--only* _GLOB_
	Extract only what matches, all below it, and the folders above it. The pattern is as for
	*--exclude*, but applies to the names in the final tree, and follows no symlink: where _bin_
	leads to _usr/bin_, ask for *usr/bin/sh*. It may be repeated, and it is an error if one matches
	nothing.

```
$ vcpio diff initrd.img.old initrd.img
removed etc/old.conf: file
changed etc/fstab: size 37 -> 52, content 5c1b0e39a7d2f410 -> 9f02c6b1e8d34a77, mode 0644 -> 0600
added   usr/bin/strace: file
```

*diff* compares two sources of any kind, and prints a line for each name that differs. The content is
compared byte by byte, and shown as a digest. The roots are compared only if each side is an image or
states its root. It exits with 0 if the trees are the same, 1 if they differ, and 2 if it fails.

*--times*
	Compare mtimes too.

*--json*
	Print the differences as an array; see _formats.md_.

# LIST, EXPLAIN AND VERIFY

*list* prints the entries of every segment. *-l* or *--long* adds the mode, links, owner, size and
offset of the data, and shows fillers and a root that no source described; an offset with *+* is within a compressed segment.

*explain* shows where the bytes go, what a copy on the sources' filesystem would share, and the
largest files and folders. Given one image file, it also tells how much of that is shared with other
files now.

*verify* applies the unpacking rules of Linux 6.1, and prints what would be dropped or clobbered,
and what would stop unpacking. It warns if _/init_ could not start, as when it lacks a library.
_formats.md_ lists its errors and warnings.

```
$ vcpio verify initrd
unpacking stops at the segment at byte 0: the kernel reads no gzip header with a comment; recompress it
vcpio: warning: /init has a #! line that ends in CRLF; convert it with dos2unix
vcpio: initrd: 1 problem
```

Given sources and the options that they were built with, it also names each entry that differs.
Microcode and ACPI tables are also compared
as the kernel finds them early: the first of each name, before any compressed byte. They need no
entries for their folders.

*--strict*
	Fail if there is any warning.

*--json*
	Print the errors and warnings as one object on standard output. The exit status is the same.

# DROP-INS

Both are also chosen by the program's name, through the links in _PREFIX/libexec/vcpio_.

*gen_init_cpio* [*-t* _TIME_] [*-c*] [*-o* _FILE_] [*-a* _ALIGN_] _LIST_
	The tool of Linux 7.2, byte for byte, without the extensions of *vcpio-list*(5). It exits with 1
	for wrong usage and 255 for a bad list. As there, an _ALIGN_ that is no power of two pads files
	without aligning them, and one above 4096 leaves most files unaligned. Linux 6.1's tool has no *-o* or *-a*, and its *-t* leaves files' mtimes alone.

*dracut-cpio* [*--data-align* _N_] [*-0*|*--null*] [*--mtime* _EPOCH_] [*--owner* _UID_:_GID_] [*--truncate-existing*] _OUTPUT_
	dracut's helper: archives the paths on standard input, in their order, and appends to _OUTPUT_
	by default. An _N_ above 65536 stands for the block size of _OUTPUT_'s filesystem, which is all
	that sharing needs.

An output file that exists keeps its owner, mode and ACL, as it does with the original tools. It
is replaced and not written in place, so its other hard links keep the old bytes.

# LIMITS

Anything past these is refused.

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
|  Image
:  4096 segments, 16 GiB unpacked, 256 MiB of names
|  Tar
:  16 GiB unpacked, 256 MiB of names
|  Image or tar through a pipe
:  16 GiB
|  Compression
:  a zstd window of 128 MiB; 256 MiB of memory for xz and lzma
|  Symlinks in one name
:  40

An mtime outside 1970 to 2106 is clamped, with a warning. Extended attributes are lost, since cpio
cannot carry them, and the loss of file capabilities is warned of. *mount* looks for those only on
executable files.

# ENVIRONMENT

*SOURCE_DATE_EPOCH*
	The latest mtime in the archive.

*TMPDIR*
	Where a spool goes if it has no better place; by default _/var/tmp_.

*VCPIO_IO_URING*
	0 turns io_uring off. Where it is forbidden, plain reads are used in any case.

# EXIT STATUS

0 for success, 1 for failure, and 2 for wrong usage. *exec* gives the command's status, or 125,
126 and 127 as *env*(1) does. *diff* gives 1 for a difference and 2 for failure.

# SEE ALSO

*vcpio-list*(5), *vcpio-programs*(7), *vcpio-initrd.conf*(5), and _recipes.md_ and _formats.md_ in
_PREFIX/share/doc/vcpio_.
