vcpio-stage(1)

# NAME

vcpio-stage - check an archive, and save it for a boot loader

# SYNOPSIS

*vcpio stage* [_OPTION_...] _SOURCE_... *-o* _FILE_++
*vcpio restage* [_OPTION_...] _IMAGE_... *-o* _FILE_

# DESCRIPTION

```
$ vcpio stage -q tree -o boot/initrd
$ vcpio stage overlay -o boot/initrd || echo "status $?"
vcpio: warning: there is no executable /init
vcpio: boot/initrd: not staged, since it has no /init, and would replace boot/initrd, which has one; --allow-unbootable overrides this
status 1
```

*stage* is *write* for an image that a machine will boot. It checks the image as *verify* does, and
flushes the filesystem so that a boot loader finds the file after a crash. It refuses an image that
the kernel would not unpack whole. Unless you give *--allow-unbootable*, it also refuses:

- to replace an image whose _/init_ would start with one whose _/init_ would not;
- to replace a UKI, a kernel or a tar;
- a kernel that is not whole, or that does not fit the image's programs and modules;
- a loader entry whose only image would not start.

Every file is written and checked before any gets its name. After an interruption the machine still
boots, and you should stage again rather than remove what is left. The output may be one of the
sources, and a layer that changes nothing is not added twice.

# A KERNEL AND A LOADER ENTRY

With a kernel in the file _vmlinuz_, this adds a line to the boot menu, and then a fallback below it:

```
$ vcpio stage -q tree -o boot/test --kernel vmlinuz --entry boot/loader/entries --cmdline quiet
$ vcpio stage -q --backup tree overlay -o boot/test --kernel vmlinuz --entry boot/loader/entries
$ grep -h -e ^title -e ^options boot/loader/entries/\*
title test (previous)
options quiet
title test
options quiet
```

systemd-boot and Fedora's GRUB read such entries. For Debian's GRUB, name the files
_/boot/vmlinuz-VERSION_ and _/boot/initrd.img-VERSION_, and run *update-grub*.

# OPTIONS

*stage* takes the options of *vcpio-write*(1) other than *--sparse*, and these:

*--kernel* _FILE_, *--entry* _DIR_
	Install the kernel beside the image, and write a Boot Loader Specification entry for both into
	_DIR_. Modules that you name are those of this kernel. A kernel that vcpio has copied is removed
	once no entry names it.

*--title* _TEXT_, *--cmdline* _TEXT_
	Set the entry's title, and the kernel's command line, which is empty by default. Staging again
	keeps both, and any lines that you have added.

*--backup*
	Keep the previous image as _FILE.old_. With *--entry*, it and its kernel get a fallback entry.

*--dry-run*
	Only report what would change, and the space that it needs.

*--strict*
	Fail if there is any warning.

*--max-size* _BYTES_
	Refuse a larger image. K, M and G are powers of 1024.

*--if-smaller*
	With *--share-with*, refuse an image that saves no space, or that GRUB or dracut could not load.

*--replaces* _FILE_
	Also judge the image as a replacement for _FILE_, and refuse boot scripts that Debian's _/init_
	would not run.

*--freeze* *auto*|*always*|*never*|*unless-root*
	GRUB does not read the XFS journal, so after a crash it can miss a new file. The default, *auto*,
	prevents that by freezing an XFS for a moment, which needs root. Freezing the root filesystem
	stalls every writer, and can deadlock if swap or a loop device is on it, so there root must choose
	*always* or *never*. *unless-root* does not freeze there, and is the default of *restage* and the
	hooks.

*--no-compat-tail*
	Leave out the empty gzipped archive that ends a raw image for the sake of Debian's tools.

# RESTAGE

```
$ vcpio restage --overlay overlay initrd.img -o initrd.img
vcpio: initrd.img: has the overlays
```

*restage* is what the hooks of *vcpio-initrd.conf*(5) run on a distribution's image; use it in hooks
for another system. It compresses the image again together with the overlays, or with *--share*
first tries to share it.

The status is 3 if nothing was to be done. It takes the options of *stage*, and these:

*--share*, *--obstacle* _TEXT_
	Try *--share-with=/* with *--if-smaller*, unless _TEXT_ gives a reason not to.

*--overlay* _SOURCE_
	Lay this over the images. It may be repeated.

*--pack-if-raw* _IMAGE_
	If _IMAGE_ is raw and is not shared, compress it even without an overlay.

*--label* _TEXT_
	Call the output _TEXT_ in the message.

# SEE ALSO

*vcpio*(1)
