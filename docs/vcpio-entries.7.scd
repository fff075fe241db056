vcpio-entries(7)

# NAME

vcpio-entries - stage a kernel and a boot loader entry along with an image

# DESCRIPTION

With a kernel in the file _vmlinuz_, this adds a line to the boot menu:

```
$ vcpio stage -q tree -o boot/test --kernel vmlinuz \\
      --entry boot/loader/entries --cmdline 'console=ttyS0'
$ cat boot/loader/entries/*.conf
title test
linux /boot/vmlinuz
initrd /boot/test
options console=ttyS0
```

*--kernel* _FILE_ installs the kernel beside the image. *--entry* _DIR_ then writes a Boot Loader
Specification entry for both into _DIR_, which must be on the same filesystem. On a real machine
that is _/boot/loader/entries_ or _/efi/loader/entries_. *--title* _TEXT_ and *--cmdline* _TEXT_ set
the entry's title and the kernel's command line.

The paths in an entry start at the top of their filesystem, and cannot contain a space, a quote, *$*
or *\\*.

The entry is named after the image's path. If the entry of another image has that name already, as
can happen with _initrd-6.1+rt_ and _initrd-6.1-rt_, a digest is added to it. vcpio does not change
entries that it did not write, so give those an image of their own.

## Which boot loaders read the entry

systemd-boot and Fedora's GRUB read such entries. Debian's GRUB does not, and *stage* says so in a
note when it finds that one. To get into its menu, name the files _/boot/vmlinuz-VERSION_ and
_/boot/initrd.img-VERSION_, and run *update-grub*.

GRUB reads *--cmdline* as a part of a script. So it cuts the line at an unquoted *;*, *&*, *|*, *<*
or *>*, at a word that begins with *#*, at a quote that is not closed, and at a final backslash.
*stage* warns of those. GRUB also takes *$*_NAME_ for one of its own variables, unless it is in
single quotes.

## Old kernels

A kernel that is beside the image already is left as it is. If a different kernel has its name, the
new one is installed as _IMAGE.kernel-DIGEST_, and earlier files of that form are removed.

With *--backup* the earlier ones stay, and they pile up until you remove them. To go back, stage
_IMAGE.old_ with *--kernel* set to the kernel that it was made for.

## Kills and power cuts

At every moment, the entry names a kernel and an image that belong together. When both change,
*stage* first points the entry at the new image under the name _IMAGE.vcpio-interim_. Then it
replaces _IMAGE_, points the entry back, and removes the interim name.

If you find a file with the interim name, do not remove it, since the entry may be booting it. Stage
again with the same *--entry*.

FAT has no hard links, so there the interim name is a second copy. Room for two of the new image is
enough. If there is no room for the old image as well, that is removed once the entry has left it,
and _IMAGE_ is missing while the copy is made. That copy is the only file that is written after
others have got their names.

# SEE ALSO

*vcpio*(1), *vcpio-stage*(1)
