vcpio-write(1)

# NAME

vcpio-write - save an archive as a file

# SYNOPSIS

*vcpio write* [_OPTION_...] _SOURCE_... *-o* _FILE_++
*vcpio cp* [_OPTION_...] _ARCHIVE_ _DEST_++
*vcpio exec* [*--*] _COMMAND_ [_ARG_...]++
*vcpio gen_init_cpio* [*-t* _TIME_] [*-c*] [*-o* _FILE_] [*-a* _ALIGN_] _LIST_++
*vcpio dracut-cpio* [_OPTION_...] _OUTPUT_

# DESCRIPTION

```
$ vcpio write -q tree -o initrd
$ vcpio write --json tree -o initrd | grep -o '"outcome": "[a-z]*"'
"outcome": "unchanged"
```

*write* saves the bytes that *mount* would show. It shares the sources' blocks where it can, and
reports how much it has shared. A file that is right already is left alone. If a source changes
meanwhile, *write* starts again, up to five times. It does not judge whether the result would boot,
as *vcpio-stage*(1) does.

# OPTIONS

*write* also takes the options of *vcpio-sources*(7).

*-o*, *--output* _FILE_
	Replace _FILE_, or the file that this symlink leads to. A device, a pipe and *-*, which is standard
	output, are written to instead.

*--reflink*[=*auto*|*always*|*never*]
	Where blocks cannot be shared, *auto*, the default, copies them, and *always* fails. A bare
	*--reflink* means *always*.

*--sparse* *never*|*auto*
	*auto* keeps the sources' holes. The default writes them out, since GRUB cannot read them on Btrfs.

*--compress* _NAME_[:_LEVEL_]
	Compress on all cores with *zstd*, *gzip*, *xz* or *lz4*. An image that is compressed already stays
	as it is.

*--depfile* _FILE_
	Write a rule for *make -r* or ninja that names all that the archive is made of, and give the
	archive a new mtime even if it is unchanged. Those programs miss a *chmod*, so where you can, run
	*write* every time instead.

*--force*
	Write even a file that is right already.

*--no-sync*
	Do not wait for the disk. A power cut can then leave neither the old file nor the new one.

*--json*
	Print the report as JSON on standard output, also after a failure.

*-q*, *--quiet*
	Print no report.

# CP AND EXEC

```
$ vcpio mount tree mnt
$ vcpio cp -q mnt/initramfs.cpio boot/one
$ vcpio exec cp mnt/initramfs.cpio boot/two
$ cmp boot/one boot/two && fusermount3 -u mnt
```

*cp* saves a mounted archive, or any other file, as *write* would, and takes *--reflink*,
*--sparse*, *--force*, *--no-sync*, *--json* and *--quiet*. _DEST_ may be a folder.

*exec* runs a program so that its own copies of a mounted archive share blocks, with no need for
_reflink/_. Set-id programs gain no rights inside it, so use *sudo vcpio exec*. The status is the
command's, or 125 to 127 as for *env*(1).

# GEN_INIT_CPIO AND DRACUT-CPIO

```
$ echo 'file /motd tree/etc/motd 0644 0 0' | vcpio gen_init_cpio -a 4096 -o small -
$ (cd overlay && find etc | vcpio dracut-cpio --data-align 4096 ../small)
$ vcpio list small
motd
etc
etc/motd
```

These stand in for the programs of those names, and share blocks. _PREFIX/libexec/vcpio_ has a link
for each.

*gen_init_cpio* writes the bytes of Linux 7.2's tool, and reads lists as that does, without the
further lines and checks of *vcpio-list*(5). *-t* sets every mtime, *-c* writes checksums, and *-a*
aligns the data. The status is 1 for wrong usage and 255 for a bad list.

*dracut-cpio* appends the paths on standard input to _OUTPUT_. It takes dracut's *--data-align*,
*--null*, *--mtime*, *--owner* and *--truncate-existing*.

# SEE ALSO

*vcpio*(1)
