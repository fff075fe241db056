vcpio-cat(1)

# NAME

vcpio-cat - print one file of an image

# SYNOPSIS

*vcpio cat* [_OPTION_...] _SOURCE_... _NAME_

# DESCRIPTION

```
$ vcpio cat initrd.img etc/motd
hello
$ vcpio cat initrd.img overlay etc/motd
welcome
```

*cat* prints the regular file _NAME_, and follows symlinks within the archive to find it.

It sees the tree that the kernel would be left with after unpacking what *vcpio write --flatten*
makes of the sources. That tree does not have the kernel's own files, such as _/dev/console_. It
does have the early files, even if the image has no entries for their folders.

*cat* unpacks all of a compressed source into a spool, so it needs room for that in *$TMPDIR*.

# OPTIONS

*cat* takes *--program*, *--module*, *--package*, *--with-needs*, *--guest*, *--sysroot*, *--kver*,
*--kmoddir* and *--list-dir*, which *vcpio-sources*(7) describes.

# SEE ALSO

*vcpio*(1), *vcpio-list*(1), *vcpio-extract*(1)
