vcpio-fleet(7)

# NAME

vcpio-fleet - serve an archive for each of many hosts from one mount

# SYNOPSIS

*vcpio mount --each* _DIR_ [_OPTION_...] [_SOURCE_...] _MOUNTPOINT_

# DESCRIPTION

```
$ mkdir -p hosts/web1/etc hosts/db1/etc
$ echo web1 >hosts/web1/etc/hostname
$ echo db1 >hosts/db1/etc/hostname
$ vcpio mount --pin --each hosts initrd.img overlay mnt
$ ls mnt
db1
web1
$ vcpio cat mnt/db1/initramfs.cpio etc/hostname
db1
```

The example starts from the files that *vcpio*(1) makes. Each name in _DIR_ is a *child*. It stands
for one *host*, and gets a folder of the same name in the mount. The host's archive is made of the
*common* sources on the command line, with the child as its last layer. But for the owners, it
unpacks to the tree that *vcpio write* makes of those sources. The host's folder has all that a single
mount has, including _reflink/_ and _status.json_.

A child can be any kind of source, or a symlink to one. Its whole name counts, so _hosts/db2.tar_
becomes _mnt/db2.tar/initramfs.cpio_. You may leave out the common sources. If a child is a list
with relative locations, give *--list-dir*, or else they start in the folder where the mount was
made.

What belongs to the user who owns a child becomes root's, as your own files do, and so does the
child's group on those files. That holds in the child's folder and in the folders that its list names,
and *--owner keep* turns it off. So whoever owns a child decides what runs as root on that host. The
common sources, tars and images keep their owners.

To serve the archives, make the mount point a part of a web server's root, and give *--compress* or
*--pin* so that a slow client can finish the version that it began. _recipes.md_ has the lines for
fstab and iPXE.

## Two files for each host

```
$ cat mnt/db1/common.cpio mnt/db1/host.cpio | cmp - mnt/db1/initramfs.cpio && echo same
same
$ test mnt/db1/common.cpio -ef mnt/web1/common.cpio && echo shared
shared
```

The common sources are merged, compressed and pinned once, as _common.cpio_. That is one file for all
hosts, so the server caches it once, and _host.cpio_ has only the rest. iPXE, GRUB and pxelinux all
take the two files in this order. A file that a host overrides is still in _common.cpio_.

No later archive can remove a name, put something else in the place of a folder, or bring early
files, which lie in _/kernel_. A host that does so has all of its archive in _host.cpio_, and a
_common.cpio_ of its own with nothing in it. It then costs as much as a mount of its own, except
that most of its compressed data is shared. Its _status.json_ gives the reason.

_common.cpio_ mostly has no trailer, so that other programs read the two files as one archive. vcpio
also reads it alone. With lz4 it ends in the NULs that the kernel needs, at which those programs
stop.

Nothing ties two requests together, so an edit between them gives a client the earlier _common.cpio_
with the later _host.cpio_. That is the earlier base with the host's files. _initramfs.cpio_ is
always of one moment.

## Roles

```
$ mkdir -p roles/cache/etc data/cache1/etc
$ echo cache >roles/cache/etc/role
$ echo cache1 >data/cache1/etc/hostname
$ printf '%s\\n' 'layer roles/cache' 'layer data/${HOST}' >cache.list
$ ln -s ../cache.list hosts/cache1
$ vcpio cat mnt/cache1/initramfs.cpio etc/hostname
cache1
$ rm hosts/cache1
```

A child that is a list can name further sources on *layer* lines, and the mount follows those too. In
such a list, and in the lists that it names, *${HOST}* is the child's name. So all hosts of one role
can be symlinks to one list. If a folder that it names belongs to another user than the list does,
add *0 0* to its line to make the files root's.

## Adding, changing and removing hosts

```
$ mkdir -p hosts/.web2/etc && echo web2 >hosts/.web2/etc/hostname
$ mv hosts/.web2 hosts/web2
$ rm -r hosts/db1
$ ls mnt
web1
web2
$ fusermount3 -u mnt
```

Hosts come and go with the children. A name that begins with a dot is ignored, so you can prepare a
host under such a name and then rename it. If _DIR_ is a symlink, you can also point it at another
folder to change all hosts at once.

An edit to a common source reaches every host. An edit to a child changes only that host's archive.
The other archives keep their size and mtime, and with those the ETag that a web server gives them.

If a child is broken or slow, only its own archive fails or waits. The user who made the mount can
read the reason in that host's _status.json_, and it is logged too. nginx answers 500 for such a
host, or 404 if it uses *try_files* as Debian's default site does. A broken common source fails all
archives until it is mended.

A child can also hang, for example on a network filesystem. The first request for it goes on
waiting. Once the child has been loading for five seconds, further requests fail, unless the host
has never been opened: then the kernel makes them wait behind the first. The mount goes on serving
the other hosts, but each request that waits keeps one of nginx's workers from them. So keep the
children on a local disk.

## Who may read the archives

A private file in a child, such as a host key, gives only that host's archive mode 0600. To let the
web server read it, and no other user of the machine, give *--group www-data*. Everyone whom the web
server answers can then fetch it.

If other users may not list _DIR_, they may not list the mount point either. With mode 0711 they can
still reach a host by its name. If they may not even enter _DIR_, all archives are private, and only
those who may read them can enter the mount point.

## Memory and time

The common sources are loaded and watched once. A host's archive is built when it is first opened.
Each later open or stat scans the child again, in a time that does not depend on the size of the
common sources.

The mount frees the memory and the cached pages of an archive that has not been used for ten
seconds. The host stays, and its archive is built again when it is needed. While more than 64 hosts
are in use, an archive is freed as soon as its last reader closes it, and one that nobody has opened
is freed after a second. A large archive counts as several hosts, one for every 4000 entries.

An archive that is built again keeps its mtime if it is unchanged, and otherwise gets a later one.
For that the mount remembers every name that it has served, and it serves at most 1,000,000 names. A
new mount gives all archives a later mtime.

A child that is compressed or is a tar is unpacked again for each build, so folders are the
cheapest. With *--pin*, the mount keeps one snapshot of the current _common.cpio_, and one of each
earlier one that is still open. On XFS or Btrfs those share the sources' blocks.

## Restrictions

_DIR_ must not be inside a common source unless you *--exclude* it, since every host would get the
files of all. If it gets there later, all archives fail. It must not be below the mount point, and
*--refresh never* cannot be used with *--each*.

The warning that an *--exclude* matches nothing comes at the start, so it is only about the common
sources.

All hosts share the one folder that *--outdir* names. See *vcpio-reflink*(7) for that option.

A bind mount of one archive file fails with ESTALE if the archive was freed and has changed since.

# SEE ALSO

*vcpio*(1), *vcpio-mount*(1), *vcpio-changes*(7)
