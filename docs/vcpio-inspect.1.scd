vcpio-inspect(1)

# NAME

vcpio-inspect - list, print, unpack, compare, explain and verify

# SYNOPSIS

*vcpio list* [*-l*] _SOURCE_...++
*vcpio cat* _SOURCE_... _NAME_++
*vcpio extract* [*--only* _GLOB_] _SOURCE_... *-C* _DIR_++
*vcpio diff* [*--times*] _A_ _B_++
*vcpio explain* _SOURCE_...++
*vcpio verify* [*--strict*] _ARCHIVE_ [_SOURCE_...]

# DESCRIPTION

These commands look into an image, or into the archive that any sources would make. They take the
options of *vcpio-sources*(7) that apply, and all but *cat* and *extract* take *--json*.

## list and cat

```
$ vcpio list overlay
etc
etc/motd
$ vcpio cat initrd.img overlay etc/motd
welcome
```

*list* prints the entries in the order in which the kernel unpacks them, so an overridden name can
appear twice. *-l* or *--long* adds each one's mode, links, owner, size and offset, and the entries
that are only padding. *cat* prints one file as the booted kernel would have it.

## extract

```
$ vcpio extract initrd.img -C part --only etc/motd
$ cat part/etc/motd
hello
```

*extract* unpacks into the folder of *-C* or *--directory*, and never outside it. It replaces files
and merges folders. *--only* picks names as *--exclude* would, and may be repeated. Without
privilege the files become yours, and a warning counts the devices, other owners and set-id bits
that are lost.

## diff

```
$ touch tree/etc/new
$ vcpio diff initrd.img tree || echo "status $?"
added   etc/new: file
status 1
```

*diff* compares the files of two sources, whatever their order and compression. *--times* compares
mtimes too. The status is 0 if they are the same, 1 if they differ, and 2 for a failure.

## explain

```
$ vcpio explain overlay | grep -A 1 'Largest files'
Largest files
         8 B  ####################  etc/motd
```

*explain* shows where an archive's bytes go, and what a copy would share. For an image file it also
shows how much that takes of its own, which *ls* and *du* cannot.

## verify

```
$ vcpio verify initrd.img
initrd.img: the kernel unpacks it whole
```

*verify* fails if the kernel would drop an entry or stop unpacking. It warns if _/init_, another
program or a module could not start, and *--strict* makes that a failure. If you also give the
sources and their options, it names each entry that differs from them.

# SEE ALSO

*vcpio*(1), and *vcpio-list*(5) for the files that are called lists
