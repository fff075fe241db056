vcpio-mount(1)

# NAME

vcpio-mount - present an archive that takes no space and follows its sources

# SYNOPSIS

*vcpio mount* [_OPTION_...] _SOURCE_... _MOUNTPOINT_

# DESCRIPTION

```
$ vcpio mount tree mnt
$ ls -1 mnt
initramfs.cpio
reflink
status.json
$ echo edited >tree/etc/motd
$ vcpio cat mnt/initramfs.cpio etc/motd
edited
```

*mount* returns once the archive is readable. Its bytes come from the sources when you read them,
and each open sees every change that ended before it. Each version has a later mtime than the one
before, so that make, rsync and web servers notice it.

If a source changes while the archive is open, a read gives the old bytes or fails with EIO. Give
*--pin* where a reader is slow, as QEMU and netboot clients are. While a source is missing or
broken, opening fails with EIO, and _status.json_ and syslog say why.

Root's mount is open to other users, as far as the archive's mode allows. Your own is closed to
everyone else, even root, unless _/etc/fuse.conf_ permits *-o allow_other* and you give it.
*sudo vcpio cp* can still copy from it.

End the mount with *fusermount3 -u*, *umount*(8) or a signal.

# COPYING THE ARCHIVE

```
$ cp --reflink=auto mnt/reflink/initramfs.cpio boot/initrd.new
$ mv boot/initrd.new boot/initrd
$ fusermount3 -u mnt
```

The kernel cannot clone a file of a FUSE mount. So _reflink_ is a symlink to a hidden folder on the
sources' filesystem, where the mount keeps the current archive as a real file that shares their
blocks. That folder is removed ten seconds after its last use, so always go through _mnt/reflink_.
Where nothing can be shared, the link leads to the mounted file, and *cp --reflink=always* fails.

In an ordinary user's mount the real file is read-only, and so is a copy by *cp*; *cp -f* replaces
such a copy. If the sources never rest, use *vcpio cp*, as in *vcpio-write*(1).

# OPTIONS

*mount* also takes the options of *vcpio-sources*(7).

*--pin*
	Keep the bytes of an open archive, whatever happens to the sources. That takes a full copy where
	blocks cannot be shared.

*--compress* _NAME_[:_LEVEL_]
	Compress the archive as *write* does, into a temporary file. An edit compresses only a few
	megabytes again, and an open archive keeps its bytes.

*--pin-dir* _DIR_, *--reflink-dir* _DIR_
	Keep the pinned or compressed data, or the folder behind _reflink_, in _DIR_. The default is the
	nearest writable folder above the sources on their filesystem, so a source that is the top of its
	filesystem needs these to share blocks. *--pin-dir* implies *--pin*.

*--as-link*
	Make _initramfs.cpio_ itself a symlink into _reflink/_, for a script that clones that name.
	*cp -a*, *rsync* and *tar* then copy only the link.

*--outdir* _DIR_
	Show _DIR_ in the mount as _out/_. A plain *cp* of the archive into it shares blocks.

*--each* _DIR_
	Present an archive for each host; see *vcpio-fleet*(7).

*--name* _NAME_
	Give the archive another name.

*--refresh* *watch*|*scan*|*folders*|*never*
	Choose how changes are found. *watch*, the default, uses inotify, and falls back to *scan* for a
	very large tree or a network filesystem. *scan* looks at every file at each open. *folders* is
	quick at any size, but misses writes through a mapping or an outside hard link. *never* does not
	look again, so reads fail once a source has changed.

*--linger* _SECONDS_
	After a signal, serve open files for so long. The default is 60.

*--sparse* *never*|*auto*
	Choose whether copies keep holes, as for *write*.

*-f*, *--foreground*
	Stay in the foreground, and log to standard error.

*-o* _OPT_,...
	Give options as in *fstab*(5), where the type is *fuse.vcpio*: any long option without its dashes,
	*source=*_SOURCE_ for a further source, and the usual mount options. Keep the dashes of *--owner*
	and *--group* there, or *mount*(8) may drop them. Write a comma in a value as *\\,*.

# SEE ALSO

*vcpio*(1)
