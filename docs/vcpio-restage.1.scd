vcpio-restage(1)

# NAME

vcpio-restage - share a generator's image, or else pack it with overlays

# SYNOPSIS

*vcpio restage* [_OPTION_...] _IMAGE_... *-o* _FILE_

# DESCRIPTION

```
$ vcpio restage --overlay overlay initrd.img -o initrd.img
vcpio: initrd.img: has the overlays
$ vcpio cat initrd.img etc/motd
welcome
```

*restage* is what the kernel hooks of *vcpio-initrd.conf*(5) run on the image that a distribution's
generator has made. Use it to write such a hook for another system.

With *--share*, it first tries *vcpio stage --share-with / --if-smaller*. If that is refused, or was
not asked for, and there are overlays, it flattens them and the images into one compressed archive.
Otherwise the images stay as they are. Unless you give *-q*, one line says what was done, and why an
image is not shared. With *--json* that reason is a note among the diagnostics.

Without *--share*, an option that changes the archive has the images packed even with no overlay.
Those are *--compress*, *--exclude*, *--program*, *--module*, *--owner*, *--mtime*, *--no-hardlinks*
and *--crc*. With *--share*, all but *--exclude* apply only if the images are shared or have to be
packed anyway, since the hooks give them to every run.

*restage* never asks about a root XFS: *--freeze=auto* stands for *--freeze=unless-root*.

The sources are read more than once, so none can be a pipe or standard input.

The compression is that of the last compressed image if that is zstd, xz or lz4. Raw images get zstd if _/boot/config-VERSION_ says that the kernel of *--kver* reads it.
In every other case it is gzip. *--compress* chooses another, and rules sharing out.

# OPTIONS

*restage* takes the options of *vcpio-stage*(1), and these:

*--share*
	Share blocks with the installed files, if that saves space and does no harm. *--share-with*, *--if-smaller*,
	*--reflink=always*, *--align* and *--obstacle* need this option, and do not apply to packing.

*--obstacle* _TEXT_
	Do not try to share, and give _TEXT_ as the reason.

*--overlay* _SOURCE_
	Lay _SOURCE_ over the images. The option may be repeated.

*--pack-if-raw* _IMAGE_
	If the result is not shared and _IMAGE_ is not compressed, compress even without an overlay.

*--label* _TEXT_
	Call the output _TEXT_ in the line that says what was done.

# EXIT STATUS

The status is 0 if _FILE_ has the new image, and 3 if nothing was to be done. It is 1 for a failure
and 2 for wrong usage, and _FILE_ is then as it was. A source that is missing or damaged, and a clash
between files, are failures even if nothing was to be done.

# SEE ALSO

*vcpio*(1), *vcpio-stage*(1), *vcpio-initrd.conf*(5)
