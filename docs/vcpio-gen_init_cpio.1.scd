vcpio-gen_init_cpio(1)

# NAME

vcpio-gen_init_cpio - stand in for the kernel's gen_init_cpio

# SYNOPSIS

*vcpio gen_init_cpio* [*-t* _TIME_] [*-c*] [*-o* _FILE_] [*-a* _ALIGN_] _LIST_

# DESCRIPTION

```
$ echo 'file /sh tree/bin/sh 0755 0 0' >files.list
$ vcpio gen_init_cpio -a 4096 -o initrd files.list
$ vcpio list initrd
sh
```

This command writes the same bytes as the tool of Linux 7.2, and has none of the extensions of
*vcpio-list*(5). vcpio also acts as this command when it is run through the link
_PREFIX/libexec/vcpio/gen_init_cpio_.

An output file that exists keeps its owner, mode and ACL, as it does with the original tool. It is
replaced and not written in place, so its other hard links keep the old bytes.

# OPTIONS

*-t* _TIME_
	Give every entry this mtime. Linux 6.1's tool differs here: it leaves the mtimes of files alone.

*-c*
	Write checksums.

*-o* _FILE_
	Write to _FILE_ instead of standard output. Linux 6.1's tool does not have this option or the
	next.

*-a* _ALIGN_
	Align the data of files. As with the original, a value that is no power of two pads files
	without aligning them, and one above 4096 leaves most files unaligned.

# EXIT STATUS

The status is 0 for success, 1 for wrong usage, and 255 for a bad list.

# SEE ALSO

*vcpio*(1), *vcpio-list*(5), *vcpio-write*(1)
