vcpio-initrd.conf(5)

# NAME

vcpio-initrd.conf - shrink the machine's initramfs, or add to it, whenever it is made

# SYNOPSIS

_/etc/vcpio/initrd.conf_

# DESCRIPTION

This adds a module to the image of every kernel:

```
# echo 'module dm-crypt' >/etc/vcpio/drivers.list
# echo 'overlay = /etc/vcpio/drivers.list' >>/etc/vcpio/initrd.conf
# update-initramfs -u -k all
update-initramfs: Generating /boot/initrd.img-6.12.117+deb13-cloud-amd64
vcpio: /boot/initrd.img-6.12.117+deb13-cloud-amd64: has the overlays
```

vcpio's hooks run whenever initramfs-tools, dracut or *kernel-install*(8) has made an image, and do
nothing until this file tells them to. After any change, make the images again as above, or with
*dpkg-reconfigure dracut*. Debian 12's dracut runs no hook if you start it yourself, so run
*/etc/kernel/postinst.d/vcpio* _VERSION_ after it.

Each line is _KEY_ *=* _VALUE_, and *#* starts a comment. *${KVER}* is the kernel's version, here
and in lists. *overlay*, *option* and *source* may be repeated.

*share* = *yes*|*no*
	Replace the image by an uncompressed one that shares its blocks with the installed files.

*overlay* = _PATH_
	Lay this source over the image.

*option* = *--*_NAME_[*=*_VALUE_]
	Pass on this option of *vcpio-stage*(1), such as *--backup*.

*source* = _PATH_, *output* = _PATH_
	Build an image of your own.

# SHARING

Sharing saves space and costs boot time; _performance.md_ has the figures. *ls* and *du* show about
four times the old size, and *vcpio explain* shows what the image really takes. In these cases the
image is not shared, and one line says why:

- /boot is not on the XFS or Btrfs filesystem of the installed files, or nothing would be saved.
- GRUB might not load the image, since it is over 200 MiB or a sixth of this machine's memory, or has too
  many extents. Make the images again before you take memory away, and for a disk that is to
  boot a smaller machine, set *option = --max-size=*_BYTES_.
- dracut would unpack it at shutdown with a 3cpio that cannot. Make the images again after you install
  3cpio.
- A loader such as systemd-boot boots a copy of it from another filesystem.
- There is an *option = --compress*.

# OVERLAYS

An overlay may hold a driver that the machine needs. So if one cannot be added, the hook fails, and
so does *dpkg*. Before you reboot, mend the cause and run *dpkg --configure -a*, or make the image
again. If you remove vcpio, later images lack the overlays.

Put boot scripts into _/etc/initramfs-tools/scripts_, since Debian's _/init_ would not run those of
an overlay.

# AN IMAGE OF YOUR OWN

The *source* lines are the layers of an image, which is staged as *output* whenever a kernel is
installed. The distribution's _/boot/initrd.img-${KVER}_ may be a source, the output, or both, and
*update-initramfs* then stages yours too. An output with the version in its name is removed with
that kernel. *share* and *overlay* always apply to the distribution's name. A source that is missing
fails the kernel's installation.

Under *kernel-install*, set *initrd_generator=vcpio* in _/etc/kernel/install.conf_ to build from the
*source* lines. Debian's own image is then left out unless it is one of them.

# SEE ALSO

*vcpio*(1), *vcpio-stage*(1), *vcpio-list*(5)
