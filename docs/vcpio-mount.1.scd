vcpio-mount(1)

# NAME

vcpio-mount - present an archive that takes no space and follows its sources

# SYNOPSIS

*vcpio mount* [_OPTION_...] _SOURCE_... _MOUNTPOINT_

# DESCRIPTION

```
$ vcpio mount tree mnt
$ ls mnt
initramfs.cpio
reflink
status.json
$ echo edited >tree/etc/motd
$ vcpio cat mnt/initramfs.cpio etc/motd
edited
$ fusermount3 -u mnt
```

*mount* returns once the archive is readable, and a daemon goes on serving it. The mount point must
be an existing folder, and it gets three names:

_initramfs.cpio_
	This is the archive. It is a virtual file, whose bytes come from the sources when you read it.
	Each time you open it, it is up to date, as *vcpio-changes*(7) describes. It can be read and
	booted, but it cannot be cloned.

_reflink/_
	This has the same archive as a real file, which *cp --reflink* can clone. See
	*vcpio-reflink*(7).

_status.json_
	This tells the state of the mount, and only the user who made the mount can read it. If the
	archive gives "Input/output error", the key *error* or *last_read_error* says why.

To end the mount, run *fusermount3 -u* or *umount*(8), or send SIGTERM, SIGINT or SIGHUP to the daemon.
A signal frees the mount point at once, and files that are open are served to their end, for up to 60
seconds. A second signal ends that.

## Who can use the mount

A mount that root has made is open to other users, as far as the archive's mode allows. To give
a private archive to a web server alone, use *--group www-data*. An ordinary
user's mount is closed to everyone else, even root, unless _/etc/fuse.conf_ permits
*-o allow_other* and you give it. A mount with *drop_privileges* needs that option too. All mounts are nosuid and nodev.

Under *fakeroot*(1) the archive has the faked owners and devices, but the mount works only while
fakeroot runs. So use *fakeroot vcpio mount -f*, or mount and unmount within one fakeroot shell.

## Keeping an open file whole

```
$ vcpio mount --pin tree mnt
$ exec 4<mnt/initramfs.cpio
$ echo later >tree/etc/motd
$ bsdtar -xOf - etc/motd <&4
edited
$ exec 4<&- && fusermount3 -u mnt
```

If you change a source while a program has the archive open, its reads can fail with EIO. With
*--pin* they do not: an open file keeps its bytes whatever is done to the sources. A running QEMU
needs that, and so does a slow netboot client.

The first open of a generation makes a snapshot without a name, and the last close frees it. If the
snapshot cannot share blocks it is a full copy, and the mount says so when it starts. An open fails
with ESTALE if the sources keep changing while the snapshot is made.

## A compressed archive

```
$ vcpio mount --compress zstd tree mnt
$ echo again >tree/etc/motd
$ vcpio write -q --compress zstd tree -o - | cmp - mnt/initramfs.cpio && echo same
same
$ fusermount3 -u mnt
```

With *--compress* the archive has the bytes that *vcpio write --compress* gives. After an edit, only
the few megabytes round it are compressed again, while the next open waits. The compressed data is
kept in a file without a name, so it takes as much room as the archive and any earlier one that is
open. An open file keeps its bytes without *--pin*. If that disk is full, opens fail until there is
room. A copy shares no blocks.

# OPTIONS

*mount* also takes *--mode*, *--group* and the other options of *vcpio-sources*(7).

*--pin*
	Keep the bytes of an open archive, as described above.

*--compress* _NAME_[:_LEVEL_]
	Compress the archive, as in *vcpio-write*(1).

*--pin-dir* _DIR_
	Keep the snapshots, or the compressed data, in _DIR_. This implies *--pin*. The default is the nearest writable folder
	above the sources on their filesystem, or else _/var/tmp_.

*--each* _DIR_
	Present an archive for each child of _DIR_. See *vcpio-fleet*(7).

*--name* _NAME_
	Give the archive another name. If that is *reflink*, *.snapshot* or *.virtual*, the mount has no
	_reflink/_. Under *--each*, the name of one of the two halves hides that half.

*--as-link*, *--reflink-dir* _DIR_, *--outdir* _DIR_
	These are for copying the archive out. See *vcpio-reflink*(7).

*--linger* _SECONDS_
	Serve open files for so long after a signal.

*--refresh* *watch*|*scan*|*folders*|*never*
	Choose how the mount learns of changes. See *vcpio-changes*(7).

*--sparse* *never*|*auto*
	Choose whether copies keep holes, as in *vcpio-write*(1). With *auto* the archive also answers
	SEEK_DATA and SEEK_HOLE.

*-f*, *--foreground*
	Stay in the foreground, and log to standard error instead of syslog.

*-o* _OPT_,...
	Give options as *mount*(8) does. See below.

# MOUNT(8) AND FSTAB

```
/srv/tree  /srv/netboot  fuse.vcpio  nofail,pin,source=/srv/more.list  0 0
```

This line in *fstab*(5) mounts two sources with *--pin*, and *mount -t fuse.vcpio* works in the same
way. An option there, or after *-o*, is any long option without its dashes, *source=*_SOURCE_ to add
a layer, or one of the usual mount options. Debian 13's *mount*(8) drops *owner=* and *group=*, so write those
two with their dashes, as in *--group=www-data*. Write a comma in a value as *\\,*.

Only root can apply *nosymfollow*, and _reflink/_ cannot be used with it.

With the option *drop_privileges* of *mount.fuse3*(8), vcpio runs without capabilities. The mount is
then made before vcpio starts, so it is nosuid and nodev only if the options say so. The installed
_/usr/sbin/mount.fuse.vcpio_ adds those two, and vcpio warns if they are missing. Such a daemon
cannot unmount itself, so end it with *umount*(8).

# SEE ALSO

*vcpio*(1), *vcpio-sources*(7), *vcpio-changes*(7), *vcpio-reflink*(7), *vcpio-fleet*(7)
