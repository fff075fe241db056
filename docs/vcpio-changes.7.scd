vcpio-changes(7)

# NAME

vcpio-changes - how a mounted archive follows its sources

# DESCRIPTION

```
$ vcpio mount tree mnt
$ jq .generation mnt/status.json
1
$ echo edited >tree/etc/motd
$ jq .generation mnt/status.json
2
```

When you open or stat the archive by its name, you see every change that ended before that moment.
Each change makes a new generation. Its mtime is at least a second later than that of the last one,
so that make and web servers notice it. Many changes within a second therefore push the mtime into
the future. A new mount knows nothing of an earlier one, and starts at the present time. If a cache
keeps your archives by their ETag, wait until the clock has passed the last mtime before you mount
again, or else an ETag can come twice.

A file that is open keeps its generation. A read gives that generation's bytes, or it fails with EIO
if the source no longer has them. With *--pin* it does not fail. A bind mount of the file itself
also keeps its generation, so bind the folder instead.

Each file in an archive is one whole version of that file. Changes to several files are not seen at
one instant, though.

## When a source is broken

```
$ mv tree away
$ cat mnt/initramfs.cpio || jq -r .error mnt/status.json
cat: mnt/initramfs.cpio: Input/output error
/home/me/tree: No such file or directory
$ mv away tree
$ vcpio cat mnt/initramfs.cpio etc/motd
edited
$ fusermount3 -u mnt
```

While a source is missing or unreadable, opening the archive fails with EIO. The cause is logged,
and it stands in _status.json_. The mount recovers by itself when the source is mended.

A warning about the sources is logged once, when it comes to apply. If many new ones come at once,
five of each kind are logged and the rest are counted.

# HOW CHANGES ARE FOUND

The option *--refresh* of *mount* chooses one of three ways.

*watch*
	This is the default. The mount uses inotify on every folder and file, and takes up to a quarter
	of *fs.inotify.max_user_watches*. If the tree is too large for that, it watches only the
	folders. If even those are too many, or the sources are on NFS, FUSE or the like, it falls back
	to *scan*. The mount says when it does either.

*scan*
	The mount looks at every source file each time the archive's name is looked up.

*never*
	The mount keeps its first generation.

Lists, the files that they name, and base images are looked at on each lookup under both *watch* and
*scan*.

When only folders are watched, an edit that may involve a hard link costs one full scan. Such edits
are a change to a file with several names, a new folder, and a name that came and went between two
lookups. Saving a file by renaming a new one over it needs no scan.

# CHANGES THAT CANNOT BE DETECTED

vcpio knows a source file by its device, inode, size, mtime and ctime. Every command checks those
after each read or clone. These changes escape the check:

- A program stores into a shared writable mapping of the file. Only the first store to each clean
  page sets the times, and *watch* learns of it only when the file is closed or next read.
- An O_DIRECT or asynchronous write is in flight when the file is scanned.
- A write is in flight, and vcpio reads the file through a read-only mount of a filesystem that is
  writable elsewhere, or through overlayfs from such a filesystem. XFS, Btrfs, ext4, tmpfs and FAT
  are not affected.
- The change keeps the ctime, because it is made below the filesystem or with the clock set back.
- The file is on a network filesystem, whose attribute cache or server's clock hides the change.

There is one more gap when only folders are watched. A file may have a hard link that is outside the
sources, or excluded from them. A change through that link is noticed only when the file is read,
and the page cache may put that off for good. That read fails, and the next open is right. The same
holds for a new link that is renamed and at once replaced by a file from outside, because inotify
reports those two renames as one.

# SEE ALSO

*vcpio*(1), *vcpio-mount*(1)
