vcpio-verify(1)

# NAME

vcpio-verify - check that the kernel would unpack an image whole

# SYNOPSIS

*vcpio verify* [_OPTION_...] _ARCHIVE_ [_SOURCE_...]

# DESCRIPTION

```
$ vcpio verify initrd.img
initrd.img: the kernel unpacks it whole
$ head -c 5000 initrd.img >cut.img
$ vcpio verify cut.img || echo "status $?"
vcpio: cut.img: gzip stream: cut short
status 1
```

*verify* applies the unpacking rules of Linux 6.1 to the image. It fails if the kernel would drop or
clobber an entry, or would stop unpacking, and it prints each such problem. It warns if _/init_
or any other program could not start, as when it lacks a library or a version of one. It also warns of
a module that lacks a dependency, or is for another architecture. _formats.md_ lists all of the errors and warnings.

## Comparing an image with its sources

```
$ vcpio verify initrd.img tree
initrd.img: the kernel unpacks it whole, and it matches the sources
$ echo edited >tree/etc/motd
$ vcpio verify initrd.img tree || echo "status $?"
etc/motd differs in content
vcpio: initrd.img: 1 problem
status 1
```

If you also give the sources, with the options that the image was built with, *verify* names each
entry that differs from them. It compares as *vcpio diff --times* does.

Early files are compared a second time, as the kernel finds them before it unpacks. It takes the
first file of each name that comes before any compressed byte, and needs no entries for their
folders.

# OPTIONS

With sources, *verify* also takes the options of *vcpio-sources*(7).

*--strict*
	Fail if there is any warning.

*--json*
	Print the errors and warnings as one object on standard output. The exit status is the same.

# SEE ALSO

*vcpio*(1), *vcpio-stage*(1), *vcpio-diff*(1)
