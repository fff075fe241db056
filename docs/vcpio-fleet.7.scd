vcpio-fleet(7)

# NAME

vcpio-fleet - serve an archive for each of many hosts from one mount

# SYNOPSIS

*vcpio mount --each* _DIR_ [_OPTION_...] [_SOURCE_...] _MOUNTPOINT_

# DESCRIPTION

```
$ mkdir -p hosts/web1/etc hosts/db1/etc
$ echo db1 >hosts/db1/etc/hostname
$ vcpio mount --compress zstd --each hosts initrd.img overlay mnt
$ vcpio cat mnt/db1/initramfs.cpio etc/hostname
db1
```

Each name in _DIR_ is a host, and gets a folder in the mount. It may be any kind of source, and is
laid over the common sources of the command line. An edit to those reaches every host, and an edit
to a host changes only its own archive. A host that is broken fails alone, and its _status.json_
says why. Give *--compress* or *--pin*, so that a slow client can finish the version that it began.

Hosts come and go with their names. One that begins with a dot is ignored, so you can prepare a host
there and then rename it. Keep _DIR_ on a local disk, since a request for a host that hangs holds up
a worker of the web server.

The files of the user who owns a host's folder become root's, so that user decides what runs as root
on the host; *--owner keep* turns this off. A private file, such as a host key, makes only that
host's archive private. A private common source makes them all private. With *--group www-data* the
web server may read such archives, and then anyone who can reach the server can fetch them.

# TWO FILES FOR EACH HOST

```
$ cat mnt/db1/common.cpio mnt/db1/host.cpio | cmp - mnt/db1/initramfs.cpio && echo same
same
```

_common.cpio_ is one file for all hosts, so the server caches it once, and _host.cpio_ has the rest.
iPXE, GRUB and pxelinux take the two in this order. A file that a host overrides is still in
_common.cpio_. An edit between a client's two requests gives it the earlier base, whereas
_initramfs.cpio_ is always of one moment.

A host that removes a name, replaces a folder or brings microcode has all of its archive in
_host.cpio_.

# ROLES

```
$ mkdir -p roles/cache/etc data/cache1
$ echo cache >roles/cache/etc/role
$ printf '%s\\n' 'layer roles/cache' 'layer data/${HOST}' >cache.list
$ ln -s ../cache.list hosts/cache1
$ vcpio cat mnt/cache1/initramfs.cpio etc/role
cache
$ fusermount3 -u mnt
```

In a host that is a list, *${HOST}* is its name. So all hosts of one role can be symlinks to one list.

# SEE ALSO

*vcpio*(1), *vcpio-mount*(1)
