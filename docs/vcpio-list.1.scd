vcpio-list(1)

# NAME

vcpio-list - print the entries of an image, or of the archive that sources would make

# SYNOPSIS

*vcpio list* [_OPTION_...] _SOURCE_...

# DESCRIPTION

```
$ vcpio list initrd.img overlay
bin
bin/sh
etc
etc/motd
init
etc
etc/motd
```

*list* prints the entries of every segment, in the order in which the kernel unpacks them. A name
that a later layer overrides in an image therefore appears twice, and the last one counts.

One image by itself is listed as it is. With *--exclude*, *--owner*, *--mtime*, *--align*,
*--no-hardlinks* or *--crc*, it is listed as *--flatten* would write it.

This page is about the command. For the files that are called lists, run *man 5 vcpio-list*.

# OPTIONS

*list* also takes the options of *vcpio-sources*(7).

*-l*, *--long*
	Also print each entry's mode, number of links, owner, size, and the offset of its data. An
	offset with a *+* is within a compressed segment. This form also shows fillers, and a root that
	no source described.

*--json*
	Print the entries as an array, which _formats.md_ describes.

```
$ vcpio list -l tree
drwxr-xr-x   2     0     0          0         112 . (implied)
drwxr-xr-x   2     0     0          0         228 bin
-rwxr-xr-x   1     0     0    1982256        4096 bin/sh
drwxr-xr-x   2     0     0          0     1986468 etc
-rw-r--r--   1     0     0          6     1986588 etc/motd
-rwxr-xr-x   1     0     0         23     1986712 init
```

# SEE ALSO

*vcpio*(1), *vcpio-cat*(1), *vcpio-explain*(1)
