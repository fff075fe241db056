vcpio-programs(7)

# NAME

vcpio-programs - name a program or a module, and get all that it needs

# DESCRIPTION

```
vcpio mount --program bash --program modprobe --module xfs overlay mnt
```

This archive has bash and modprobe with their libraries, the running kernel's xfs module with the
modules that it depends on, and then the contents of the folder _overlay_. vcpio takes each file
from where it is installed, so there is no tree to assemble. It only reads these files, and never
runs them.

A list can say the same and more. *vcpio-list*(5) has the syntax of lists.

```
program   bash ls mkfs.xfs /opt/test/run
library   libgcc_s.so.1
module    xfs virtio_pci dm-crypt
firmware  i915
optional  program strace
```

If something is missing, the error tells what needed it:

```
vcpio: guest.list:1: mkfs.xfs needs libinih.so.1, which is not in /lib/x86_64-linux-gnu:/lib:/usr/lib
```

With *optional* at the start of the line, a name that is not installed is skipped. A program that is
installed but lacks a library is still an error, and so is a kernel that has no modules or no
indexes.

# PROGRAMS

A name without a slash is looked for in *$PATH*, and then in the usual _bin_ and _sbin_ folders. A
path is taken as it is. The program gets the same place in the archive as it has on the machine,
even if that is not in the guest's *$PATH*. It brings:

- its dynamic loader and its libraries, found as glibc's or musl's loader would find them;
- the libraries that its _.note.dlopen_ section marks as required;
- for a script, its interpreter, and after *#!/usr/bin/env* the program that *env* would start;
- every symlink on the way to any of these, such as _lib -> usr/lib_;
- the same name in the other usual folders, so that *program modprobe* gives _/sbin/modprobe_ too.

Only the name that you give is added: for _/bin/sh_, name *sh* and not *dash*.

The program starts in a guest that has no _/proc_ and no _ld.so.cache_. For that, vcpio adds a
symlink in one of the loader's own folders for each library that is found only through _ld.so.conf_
or *$ORIGIN*, and one in _/usr/bin_ for a program that *env* would not find otherwise. If another
library in the archive has the same name as one that is found through *$ORIGIN*, the guest must
mount _/proc_ first, and vcpio warns of that.

```
program /home/me/test/run
slink   /init /home/me/test/run 0777 0 0
```

These two lines make a compiled program the guest's _/init_. A program or library that comes from a
folder, or from a *file* or *tree* line, is only a file to vcpio, and brings nothing.

vcpio takes the build of a library that runs on every processor. So it ignores _glibc-hwcaps_
folders and *$PLATFORM*. It also ignores *$LD_LIBRARY_PATH*, which the guest will not have.

# LIBRARIES

```
library libgcc_s.so.1 libnss_files.so.2
```

Some libraries are loaded while a program runs, and nothing in its file says so. glibc does this
with _libgcc_s_ when a thread is cancelled, and with its NSS modules. Name those on a *library*
line, by their names or paths. They bring the libraries that they need in turn. A path may be a
pattern, and a plug-in is also looked for in the search paths of the programs that are named.

vcpio cannot tell which commands a script runs, or which data files a program opens. Add those with
*program*, *file* and *tree* lines. Python, for one, needs all of these:

```
program /usr/bin/python3
tree    /usr/lib/python3.11 /usr/lib/python3.11
library /usr/lib/python3.11/lib-dynload/\*.so
nod     /dev/urandom 0666 0 0 c 1 9
```

# MODULES

```
vcpio write --kver 6.1.0-41-amd64 --program modprobe --module dm-crypt -o initrd
```

A module is named as for *modprobe*(8), by its name or by an alias. One that is built into the
kernel needs no file, and is no error. A module brings its dependencies, its soft dependencies,
including those in _modprobe.d_, and the firmware that it names. Soft dependencies and firmware that
are not installed are skipped silently. Compressed files stay compressed. The machine's _modprobe.d_
itself is not copied, so add it with a *tree* line if the guest needs its options or aliases.

Name the modules that the kernel asks for only at run time too, such as *nls_cp437* for vfat and the
ciphers for dm-crypt. Add a module that is not installed with a *file* line, and load it with
*insmod*.

The archive also gets the *indexes* of that kernel, which are _modules.dep_ and the other files that
*depmod*(8) writes. Both kmod's and busybox's modprobe work with them. vcpio does not run depmod; if
the indexes are missing or damaged, the error gives the command that makes them.

```
make modules_install INSTALL_MOD_PATH=$PWD/installed
vcpio mount --kmoddir installed/lib/modules/$(make -s kernelrelease) --module xfs overlay mnt
```

The modules are those of the running kernel unless you choose others. *--kver* _VERSION_ takes them
from _/lib/modules/VERSION_. *--kmoddir* _DIR_ takes them from any folder, and that folder's name is
then the default version, if it begins with a digit. In the archive they are always in
_/lib/modules/VERSION_, and vcpio warns if they were built for another version.

# FIRMWARE

```
firmware amdgpu regulatory.db iwlwifi-cc-a0-7?.ucode
```

Each word is a file, a folder or a pattern below _/lib/firmware_. As the kernel does, vcpio looks in
_updates/VERSION_, _updates_, _VERSION_ and the folder itself, and then tries the endings _.zst_ and
_.xz_.

# ANOTHER SYSTEM

```
vcpio write --sysroot debian-arm64 --kver 6.1.0-41-arm64 guest.list overlay -o initrd
```

With *--sysroot* _DIR_, all four kinds of line are resolved as if _DIR_ were the root. That holds
for absolute symlinks and _ld.so.conf_ too, and *$PATH* is not used. A relative path starts at the
top of _DIR_, so copy a program of your own into _DIR_ to have its libraries found there. The system
may be for any architecture. It may also be a set of packages that were merely unpacked: where it
has _usr/lib_ but no _lib_, vcpio supplies the symlink, and likewise for _bin_, _sbin_ and _lib64_.
It does not supply what the packages' scripts would make, such as the symlink _awk_.

*--kmoddir* and the locations on *file* and *tree* lines remain paths of this machine. vcpio warns
if such a location leads into _DIR_ and out again through a symlink, since it then gets this
machine's file.

# WHICH FILE WINS

What *--program* and *--module* bring is the first layer, so any source overrides it. What a list's
lines bring overrides earlier sources, and is overridden by that list's other lines and by later
sources. *--exclude* leaves out a file that it matches, even if a program needs it, but not the
folders and symlinks on the way to a file that stays.

So to add a program to a distribution's image, name it in a list behind that image. With
*--program*, the image's busybox and its libraries would win, and they may be older than the program
needs.

```
vcpio write initrd.img drivers.list -o initrd.new
```

The indexes are settled last. They replace those of every image and folder, and only a line of a
list that names one overrides it. They describe all of the installed modules, so modprobe finds
those of the base image as well as the added ones. If an image has a module that the installed
indexes lack, modprobe would lose it, and that is an error. Such a module in a folder or a list only
draws a warning, since *insmod* can load it.

# IN A MOUNT

A mount follows all that it has looked at: a rebuilt module, a program that now needs another
library, a library that appears earlier in the search path, and an optional name that is installed
later.

# MAKE AND NINJA

*write* and *stage* take *--depfile* _FILE_, which gets a rule that names every file and folder that
the archive depends on. _recipes.md_ has a Makefile and a ninja file that use it.

# LIMITS

A chain of more than 256 modules, a program that takes more than a million lookups to find its
libraries, and an index or a configuration file over 64 MiB are refused. On the machine where vcpio
runs, it needs libelf to add programs and libkmod to add modules. If one of them is missing, the
error names it.

# SEE ALSO

*vcpio*(1), *vcpio-list*(5)
