vcpio-diff(1)

# NAME

vcpio-diff - show how the files of two images or folders differ

# SYNOPSIS

*vcpio diff* [_OPTION_...] _A_ _B_

# DESCRIPTION

```
$ echo welcome >tree/etc/motd && touch tree/etc/new && rm tree/init
$ vcpio diff initrd.img tree || echo "status $?"
changed etc/motd: size 6 -> 8, content 99fc819aaba2462a -> 177eef431f184768
added   etc/new: file
removed init: file
status 1
```

*diff* compares two sources of any kind, and prints a line for each name that differs. It compares
the trees that *vcpio-cat*(1) sees, so order, padding and compression make no difference. An archive
that lies inside the other side's folder is left out of that, as *vcpio-verify*(1) leaves it out.

Microcode and ACPI tables are the exception. The kernel loads the first version that comes before
any compressed data. If the unpacked files are equal and those versions are not, *diff* shows the
versions that are loaded, with a note. A file that only one side loads is *added* or *removed*.

The contents of files are compared byte by byte, and shown as digests. The root folders are compared
only if each side is an image or states its root.

*diff* unpacks all of a compressed source into a spool, so it needs room for that in *$TMPDIR*.

# OPTIONS

*diff* also takes *--exclude*, *--owner*, *--sysroot*, *--kver*, *--kmoddir* and *--list-dir*, which
*vcpio-sources*(7) describes.

*--times*
	Compare mtimes too.

*--json*
	Print the differences as an array, which _formats.md_ describes.

# EXIT STATUS

The status is 0 if the trees are the same, 1 if they differ, and 2 if *diff* fails.

# SEE ALSO

*vcpio*(1), *vcpio-cat*(1), *vcpio-verify*(1)
