vcpio-list(5)

# NAME

vcpio-list - lists of files, devices, and installed programs and modules

# DESCRIPTION

```
$ cat >my.list <<'END'
nod  /dev/console 0600 0 0 c 5 1
file /etc/issue tree/etc/motd 0644 0 0
program grep
END
$ vcpio list my.list | grep -x -e dev/console -e etc/issue -e usr/bin/grep
dev/console
etc/issue
usr/bin/grep
```

A list is a source in the syntax of the kernel's gen_init_cpio, with more kinds of line. You need no
privilege to give a device or an owner in it.

*file* _NAME LOCATION MODE UID GID_ [_NAME_...]
	The data is at _LOCATION_, and further names are hard links.

*dir*|*pipe*|*sock* _NAME MODE UID GID_++
*slink* _NAME TARGET MODE UID GID_++
*nod* _NAME MODE UID GID_ *b*|*c* _MAJOR MINOR_
	These add a folder, a FIFO, a socket, a symlink and a device. _MODE_ is octal.

*tree* _NAME LOCATION_ [_UID GID_]
	This adds a whole folder at _NAME_. Other lines override what it brings.

*layer* _LOCATION_ [_UID GID_]
	This lays any source over the earlier ones, and below the list's other lines.

*optional* _LINE_
	This skips a location or an installed name that does not exist.

Missing parents are added. But for *layer* lines, the order does not matter, and two lines that give
one name different meanings are an error. *${VAR}* is expanded in a _LOCATION_, where it must be
set, and in a _NAME_ that is not quoted. A word in double quotes takes the escapes of C, and a word
that begins with *#* starts a comment.

# INSTALLED PROGRAMS AND MODULES

These lines take any number of names and, but for *package*, patterns. vcpio takes each file from
where it is installed, and never runs it. The error lists every name that is missing, and what
needed it.

*program* _NAME_...
	A name in *$PATH*, a path or a folder brings its loader, its libraries, a script's interpreter, and
	the symlinks on the way. vcpio cannot tell which commands a script runs or which files a program
	opens, so name those too, or their package.

*package* _NAME_...
	A package of dpkg, rpm or pacman brings its files and its dependencies, without documentation. This
	is how Python and Perl get their libraries.

*library* _NAME_...
	This adds a library that a program loads as it runs, such as _libnss_dns.so.2_.

*module* _NAME_...
	A module's name, its alias or the path of a _.ko_ file brings its dependencies, its installed
	firmware and the indexes for *modprobe*. One that is built in is no error. Also name those that the
	kernel asks for later, such as *nls_cp437* for vfat.

*firmware* _NAME_...
	This adds a file or a folder below _/lib/firmware_.

What these lines bring overrides earlier sources. So to add a program to a distribution's image,
name it in a list behind the image; with *--program*, the image's busybox would win. If the
libraries of the two do not fit each other, the build fails and names them.

# SEE ALSO

*vcpio*(1), *vcpio-sources*(7)
