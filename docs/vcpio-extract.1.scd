vcpio-extract(1)

# NAME

vcpio-extract - unpack an image into a folder

# SYNOPSIS

*vcpio extract* [_OPTION_...] _SOURCE_... *-C* _DIR_

# DESCRIPTION

```
$ vcpio extract initrd.img -C unpacked
$ ls unpacked
bin
etc
init
$ vcpio extract initrd.img -C part --only etc
$ ls part
etc
```

*extract* unpacks the same tree that *vcpio-cat*(1) sees. The files share the blocks of their
sources where they can. Damaged input is refused before anything is made.

If _DIR_ is missing, *extract* makes it, but not the folders above it. A new _DIR_ gets mode 0700 if
a source is private, and an existing one keeps its mode. The mode of the archive's root is never
applied.

Without privilege, *extract* skips devices, and the files belong to you and lose their set-id bits.
One warning says so.

## What is in the folder already

Nothing is written outside _DIR_. Names and symlinks in the archive are resolved as if _DIR_ were
the root.

An existing name is replaced, and is never followed or written through. Folders are the exception:
two folders are merged, and a file does not replace a folder that has anything in it. A merged
folder gets the archive's owner and mode, unless it is merely above what *--only* matches.

*extract* refuses to replace any file that it reads, such as a source or a location in a list.

# OPTIONS

*extract* also takes *--exclude*, *--owner*, *--program*, *--module*, *--package*, *--with-needs*,
*--guest*, *--sysroot*, *--kver*, *--kmoddir* and *--list-dir*, which *vcpio-sources*(7) describes.

*-C*, *--directory* _DIR_
	Put the files into _DIR_.

*--only* _GLOB_
	Extract only the names that match, everything below them, and the folders above them. The option
	may be repeated, and it is an error if a pattern matches nothing.

	The pattern is written as for *--exclude*, but it applies to the names in the final tree and
	follows no symlink. So if _bin_ leads to _usr/bin_, ask for *usr/bin/sh*.

# SEE ALSO

*vcpio*(1), *vcpio-cat*(1), *vcpio-flatten*(7)
