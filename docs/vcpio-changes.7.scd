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
Each change makes a new generation, which has an inode number of its own. Its mtime is at least a
second later than any that the archive has had at that mount point, so that make, rsync and web
servers notice it. Many changes within a second therefore push the mtime into the future.

That holds from one mount to the next, even after a kill, because each mount records its latest mtime
in a folder _vcpio-UID_, in the first of _/var/lib_, _/var/tmp_ and _/tmp_ that it may write. In a
container, keep that folder for as long as the mount
point.

A file that is open keeps its generation. A read gives that generation's bytes, or it fails with EIO
if the source no longer has them. With *--pin* or *--compress* it does not fail. A bind mount of the file itself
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
five of each kind are logged and the rest are counted. The key *diagnostics* of _status.json_ has all
that apply now, and also what *vcpio-verify*(1) would say of the archive, such as that its _/init_ is
not executable.

# HOW CHANGES ARE FOUND

The option *--refresh* of *mount* chooses one of four ways.

*watch*
	This is the default. The mount uses inotify on every folder and file, and at each lookup it also
	looks at the files that may be open for writing. It tells which those are by a lease, and in the
	microseconds that it holds one, an open with O_NONBLOCK for writing fails with EAGAIN. It takes up to a quarter of
	*fs.inotify.max_user_watches*. If the tree is too large for that, or the sources are on NFS, FUSE
	or the like, it falls back to *scan*, and says so.

*scan*
	The mount looks at every source file each time the archive's name is looked up.

*folders*
	The mount watches only the folders, which is quick for a tree of any number of files. It misses a
	store through a mapping, and a write through a hard link that is outside the sources, or that is
	renamed and at once replaced. Such a change shows only if the file is read, when that read fails
	and the next open is right. An edit that may involve a hard link costs one full scan.

*never*
	The mount keeps its first generation.

Lists, the files that they name, and base images are looked at on each lookup, except under *never*.

# CHANGES THAT CANNOT BE DETECTED

vcpio knows a source file by its device, inode, size, mtime and ctime. Every command checks those
after each read or clone. These changes escape the check:

- A store through a shared mapping leaves the times alone. That happens on a page that is dirty
  already, until *msync*(2) or writeback has cleaned it, and on tmpfs.
- An O_DIRECT or asynchronous write is in flight when the file is scanned.
- A write is in flight, and vcpio reads the file through a read-only mount of a filesystem that is
  writable elsewhere, or through overlayfs from such a filesystem. XFS, Btrfs, ext4, tmpfs and FAT
  are not affected.
- The change keeps the ctime, because it is made below the filesystem or with the clock set back.
- The file is on a network filesystem, whose attribute cache or server's clock hides the change.

# SEE ALSO

*vcpio*(1), *vcpio-mount*(1)
