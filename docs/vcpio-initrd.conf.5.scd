vcpio-initrd.conf(5)

# NAME

vcpio-initrd.conf - what vcpio stages when a kernel is installed

# SYNOPSIS

_/etc/vcpio/initrd.conf_

# DESCRIPTION

vcpio installs a *kernel-install*(8) plugin and Debian's kernel hooks. Each runs *vcpio stage*,
and does nothing until it is configured.

Each line is _KEY_ *=* _VALUE_. A value may be quoted, and *#* after a space starts a comment.
*${KVER}* is the kernel's version, here and in the locations of lists; nothing else is expanded,
and nothing is run.

*source*
	The absolute path of a directory, a list or an image. Repeat it for layers.

*option*
	One option of *vcpio stage*, as *--name* or *--name=value*. May be repeated. On a root XFS,
	*--freeze* is needed.

*output*
	Where Debian's hooks put the image. This turns them on.

# DEBIAN HOOKS

_/etc/kernel/postinst.d/vcpio_ stages *output*, and then runs _/etc/initramfs/post-update.d_. It
runs after the hook of initramfs-tools, so Debian's image can be a source; give the output another
name then, or each run adds a layer. _postrm.d/vcpio_ removes the output and its backup when the
kernel is removed, if the path holds the kernel's version.

# KERNEL-INSTALL

Set *layout=bls* and *initrd_generator=vcpio* in _/etc/kernel/install.conf_. The plugin stages
_initrd_ straight into the entry's folder, so a private image stays private, and that is the
entry's only initrd. Debian's own is left out unless it is a source, and what other plugins have
staged becomes the first layers. Initrds named on the command line of *kernel-install* are used
instead of a generated one.

# EXAMPLE

```
source = /srv/initramfs/tree
source = /srv/initramfs/modules-${KVER}.list
option = --backup
output = /boot/initrd.img-${KVER}
```

# SEE ALSO

*vcpio*(1), *vcpio-list*(5)
