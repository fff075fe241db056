vcpio-write(1)

# NAME

vcpio-write - save an archive as a file

# SYNOPSIS

*vcpio write* [_OPTION_...] _SOURCE_... *-o* _FILE_

# DESCRIPTION

```
$ vcpio write tree -o initrd
initrd: 1.9 MiB, 5 entries: 1.9 MiB shared, 8.5 KiB written
     4.7 KiB  headers and padding
        29 B  files smaller than a block (2 files)
     3.8 KiB  the partial blocks at the ends of files (1 file)
$ vcpio write tree -o initrd
initrd: 1.9 MiB, 5 entries: unchanged
```

*write* saves the bytes that *mount* would show, and needs no mount. It shares the sources' blocks
where it can, and the report says how much it has shared. A file that already holds exactly this
archive is left alone, provided that it has the right mode and shares all that a new copy would.

The file is replaced atomically. If _FILE_ is a symlink, the file that it leads to is replaced. A
device, a pipe and _/dev/stdout_ are written to instead.

If a source changes meanwhile, *write* starts again, up to five times. It cannot do that once it has
written to a device or a pipe.

*write* refuses a source that is damaged, or that is compressed in a way that no kernel reads. It
does not judge whether the result would boot. Use *vcpio-stage*(1) or *vcpio-verify*(1) for that.

# OPTIONS

*write* also takes *--mode*, *--group* and the other options of *vcpio-sources*(7).

*-o*, *--output* _FILE_
	Write to _FILE_, or to standard output if it is *-*.

*--reflink* *auto*|*always*|*never*
	Choose what happens where blocks cannot be shared. *auto*, the default, copies the bytes and
	reports why. *always* fails. *never* copies without trying to share. A bare *--reflink* means
	*always*, so give a value with *=*.

	If the archive's alignment does not suit the filesystem's blocks, *always* fails too. Both it
	and *auto* name the *--align* that would suit.

*--sparse* *never*|*auto*
	*never*, the default, writes out the sources' holes and unwritten extents, because GRUB cannot
	read them on Btrfs. *auto* keeps them as holes, and cannot go with *--compress*.

*--compress* _NAME_[:_LEVEL_]
	Compress the archive with *zstd*, *gzip*, *xz* or *lz4*; *pigz* means gzip. It is cut between
	entries into streams of a few megabytes, which are compressed on all cores. The same sources and
	the same version of the library give the same bytes, on any number of cores and in a mount.

	Early files stay uncompressed. An image that is compressed already stays as it is, unless you
	give *--flatten*. The kernel needs NULs after lz4 data, so vcpio adds them, although the *lz4*
	program and *lsinitramfs* complain of them.

*--depfile* _FILE_
	Write a rule for make or ninja that names all that the archive is made of. The archive then gets
	a new mtime even if it is unchanged. The rule is written only once the archive is saved, and is no
	more readable than that. _recipes.md_ shows how to use it.

*--force*
	Write the file even if it is right already.

*--no-sync*
	Do not wait for the disk. A power cut can then leave neither the old file nor the new one.

*--json*
	Print the report as JSON on standard output, also after a failure. _formats.md_ describes the keys.

*-q*, *--quiet*
	Print no report.

# KILLS AND POWER CUTS

A kill or a power cut leaves the old file or the new one, on FAT too. Once the command has returned,
it is the new one.

A kill can leave a file named _.vcpio-tmp-\*_, which the next run in that folder removes. That can
happen during the final renames, or at any time on a filesystem without O_TMPFILE, such as FAT.

On FAT, a power cut can also leave space that no file uses, which *fsck.fat*(8) gives back. Let that
program run after any cut. It runs at boot if the filesystem has a pass number in *fstab*(5).

Two cases on FAT are beyond vcpio's control. If the power is cut while the kernel extends a folder,
the folder needs that repair. The other case needs another program to sync the filesystem in the few
milliseconds of the final rename, and the power to be cut just then. The file can then share its
clusters with a _.vcpio-tmp-\*_ file. Write it again after *fsck.fat* has parted them.

# SEE ALSO

*vcpio*(1), *vcpio-sources*(7), *vcpio-stage*(1)
