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
program   bash ls mkfs.\* /opt/test/run
package   python3
library   libnss_dns.so.2
module    xfs virtio\* ./hello.ko
firmware  i915
optional  program strace
```

If something is missing, the error has every missing name, and tells what needed it:

```
vcpio: guest.list:1: mkfs.xfs needs libinih.so.1, which is not in /lib/x86_64-linux-gnu:/lib:/usr/lib
```

With *optional* at the start of the line, a name that is not installed is skipped. A program that is
installed but lacks a library is still an error, and so is a kernel that has no modules or no
indexes.

# PROGRAMS

A name without a slash is looked for in *$PATH*, and then in the usual _bin_ and _sbin_ folders. A
path is taken as it is. A folder stands for all the programs below it, and a pattern for those that
it matches. The program gets the same place in the archive as it has on the machine, even if that is
not in the guest's *$PATH*. It brings:

- its dynamic loader and its libraries, found as glibc's or musl's loader would find them;
- the libraries that a _.note.dlopen_ section requires, and the installed ones that it recommends;
- _libgcc_s_, if it ends or cancels threads;
- for a script, its interpreter, and after *#!/usr/bin/env* the program that *env* would start;
- every symlink on the way to any of these, such as _lib -> usr/lib_;
- the same name in the other usual folders, so that *program modprobe* gives _/sbin/modprobe_ too.

Only the name that you give is added: for _/bin/sh_, name *sh* and not *dash*.

The program starts in a guest that has no _/proc_ and no _ld.so.cache_. For that, vcpio adds a
symlink in one of the loader's own folders for each library that is found only through _ld.so.conf_
or *$ORIGIN*, and one in _/usr/bin_ for a program that *env* would not find otherwise. If another
library in the archive has the same name as one that is found through *$ORIGIN*, the guest must
mount _/proc_ first, and vcpio warns of that. A program that names a library as *$ORIGIN/*_NAME_ gets a
symlink _/proc/self/exe_, which serves until the guest mounts _/proc_.

A library that is not installed is taken from the sources, wherever they have it.

```
program /home/me/test/run
slink   /init /home/me/test/run 0777 0 0
```

These two lines make a compiled program the guest's _/init_.

vcpio takes the build of a library that runs on every processor. So it ignores _glibc-hwcaps_
folders and *$PLATFORM*. It also ignores *$LD_LIBRARY_PATH*, which the guest will not have.

# THE PROGRAMS OF THE SOURCES

```
vcpio write --with-needs tests/ -o initrd
```

A program in a folder, a tar or an image is only a file to vcpio. With *--with-needs*, every
program, script, library and module in the sources, outside _/usr/share/doc_, brings what the
sources lack. A library of the sources is used before an installed one, in whichever folder it lies.
For a program that was built for another architecture, add *--sysroot*. A program or a script whose
needs are not installed either is an error, so leave out what you will not run with *--exclude*.
*--guest* implies the option. *vcpio run* does too, but only warns of such a program unless it is
the command.

# PACKAGES

```
vcpio write --package python3 --package perl overlay -o initrd
```

vcpio cannot tell which commands a script runs, or which data files a program opens. A package
brings its installed files, what those need, and the packages that it depends on, which is how Python
and Perl get their libraries. Recommended packages do not come, and nor do the essential ones that
Debian leaves undeclared. vcpio asks dpkg, rpm or pacman. A name may be virtual or have an
architecture, as in *libc6:i386*, but is no pattern.

The alternatives that lead to a package's files come too, and so do Python's compiled modules. Other
files that its scripts have made do not. Documentation, translations, logs, what is in _/dev_, _/proc_,
_/sys_, _/run_ and _/tmp_, and the machine's accounts, fstab and host names stay out. Locales other than
C.UTF-8 come only from a package that you name. A file that you may not read is an error in a package
that you name, and a warning in a dependency.

# LIBRARIES

```
library libnss_\* /usr/lib/x86_64-linux-gnu/security/\*.so
```

Some libraries are loaded while a program runs, and nothing in its file says so. glibc's NSS modules
are of that kind. Name them on a *library* line, by names, paths or patterns. They bring the libraries
that they need in turn. A plug-in is also looked for in the search paths of the programs that are named.

# MODULES

```
vcpio write --kver 6.1.0-41-amd64 --program modprobe --module dm-crypt -o initrd
```

A module is named as for *modprobe*(8), by its name or by an alias. A pattern such as _virtio\*_
brings every module whose name it matches. Modules for another architecture than the programs are
refused. One that is built into the kernel needs no file, and is no error. A module brings its
dependencies, its soft dependencies, including those in _modprobe.d_, and the firmware that it
names. Soft dependencies and firmware that are not installed are skipped silently. Compressed files
stay compressed. The machine's _modprobe.d_ itself is not copied, so add it with a *tree* line if
the guest needs its options or aliases.

Name the modules that the kernel asks for only at run time too, such as *nls_cp437* for vfat and the
ciphers for dm-crypt.

```
vcpio write --kver 6.1.0-41-amd64 --program modprobe --module ./hello.ko -o initrd
```

A word that ends in _.ko_, _.ko.gz_, _.ko.xz_ or _.ko.zst_ is a path, or a pattern of paths, on this
machine. The module goes into _/lib/modules/VERSION/updates_, brings what it depends on, and takes the
place of an installed module of the same name. If it depends on another module that is not installed,
name that by its path too. With *--with-needs*, a module in the sources is treated in the same way.

The archive also gets the *indexes* of that kernel, which are _modules.dep_ and the other files that
*depmod*(8) writes. Both kmod's and busybox's modprobe work with them. If the installed indexes are
missing or damaged, the error gives the command that makes them. If the archive gets a module that they
do not describe, vcpio runs depmod, and the new indexes describe exactly the modules of the archive.

```
vcpio mount --kmoddir linux --module xfs overlay mnt
```

The modules are those of the running kernel unless you choose others. *--kver* _VERSION_ takes them
from _/lib/modules/VERSION_. *--kmoddir* _DIR_ takes them from any folder, and that folder's name is
then the default version, if it begins with a digit. _DIR_ may also be the build tree of a kernel,
after *make* and without *make modules_install*; the version is then that of the tree. In the
archive they are always in _/lib/modules/VERSION_, and vcpio warns if they were built for another
version.

# FIRMWARE

```
firmware amdgpu regulatory.db iwlwifi-cc-a0-7?.ucode
```

Each word is a file, a folder or a pattern below _/lib/firmware_. As the kernel does, vcpio looks in
_updates/VERSION_, _updates_, _VERSION_ and the folder itself, and then tries the endings _.zst_ and
_.xz_. It does so for each file of a folder.

# ANOTHER SYSTEM

```
vcpio write --sysroot debian-arm64 --kver 6.1.0-41-arm64 guest.list overlay -o initrd
```

With *--sysroot* _DIR_, all of these lines are resolved as if _DIR_ were the root. That holds
for absolute symlinks and _ld.so.conf_ too, and *$PATH* is not used. A relative path starts at the
top of _DIR_; for a program of your own, use *--with-needs*. The system
may be for any architecture. It may also be a set of packages that were merely unpacked: where it
has _usr/lib_ but no _lib_, vcpio supplies the symlink, and likewise for _bin_, _sbin_ and _lib64_.
It does not supply what the packages' scripts would make, such as the symlink _awk_.

*--kmoddir*, the paths of modules and the locations on *file* and *tree* lines remain paths of this machine. vcpio warns
if such a location leads into _DIR_ and out again through a symlink, since it then gets this
machine's file.

# WHICH FILE WINS

What *--program* and *--module* bring is the first layer, so any source overrides it. What a list's
lines bring overrides earlier sources, and is overridden by that list's other lines and by later
sources. *--exclude* leaves out a file that it matches, even if a program needs it, but not the
folders and symlinks on the way to a file that stays.

So to add a program to a distribution's image, name it in a list behind that image. With
*--program*, the image's busybox and its libraries would win.

```
vcpio write initrd.img drivers.list -o initrd.new
```

Either way, the added programs must start, and so must every program of the sources that started
before. vcpio judges that by the versions of their symbols, and otherwise fails with the two files
that do not fit:

```
vcpio: --program: strace is from --program and needs version GLIBC_2.34, which /lib/x86_64-linux-gnu/libc.so.6 from debian11 lacks; ...
```

A libc that replaces that of a source brings the other parts of glibc with it.

The indexes are settled last. They replace those of every image and folder, and only a line of a
list that names one overrides it. They describe all of the installed modules, so modprobe finds
those of the base image as well as the added ones. If an image has a module that the installed
indexes lack, modprobe would lose it, and that is an error. Such a module in a folder or a list only
draws a warning, since *insmod* can load it. Neither happens when vcpio makes new indexes.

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
runs, it needs libelf to add programs, libkmod to add modules, and depmod to add modules that are not
installed. If one of them is missing, the
error names it.

# SEE ALSO

*vcpio*(1), *vcpio-run*(1), *vcpio-list*(5)
