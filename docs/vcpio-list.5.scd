vcpio-list(5)

# NAME

vcpio-list - lists of the entries of an initramfs

# DESCRIPTION

```
$ echo 'nod /dev/console 0600 0 0 c 5 1' >my.list
$ echo 'file /etc/issue tree/etc/motd 0644 0 0' >>my.list
$ vcpio list my.list
dev
dev/console
etc
etc/issue
```

A list is a source for *vcpio*(1). It is a text file in the syntax of the kernel's gen_init_cpio,
and each line adds an entry. You need no privilege to give a device or an owner in it. These are the
kinds of line:

```
file  NAME LOCATION MODE UID GID [NAME...]
dir   NAME MODE UID GID
nod   NAME MODE UID GID b|c MAJOR MINOR
slink NAME TARGET MODE UID GID
pipe  NAME MODE UID GID
sock  NAME MODE UID GID
tree  NAME LOCATION [UID GID]
layer LOCATION [UID GID]

program  NAME...
package  NAME...
library  NAME...
module   NAME...
firmware NAME...
optional LINE
```

_NAME_
	The name in the archive, with or without a leading slash, and without *..* in it. Further
	names on a *file* line are hard links. Unless the name is quoted, *${VAR}* is expanded; one
	that is not set stays as it is, with a warning. On a *dir* line, _/_ or _._ sets the mode and
	owner of the root.

_LOCATION_
	Where the data is, with symlinks followed. A relative one starts in the working directory, or in
	that of *--list-dir*. *${VAR}* is expanded, and must be set. _/dev/null_ gives an empty file.

_TARGET_
	What the symlink holds, as it stands. A *${VAR}* in it is not expanded, and is warned of unless
	the word is quoted.

_MODE_
	Octal, up to 7777.

*tree*
	Adds a whole folder at _NAME_, which may be _/_. Without _UID_ and _GID_, *--owner* applies.
	Other lines override what it brings, but cannot replace a folder of it that is not empty.
	Put such a line into a later list.

*layer*
	Lays any source, another list included, over the earlier sources and the earlier *layer* lines.
	The list's other lines come on top of them all. _UID_ and _GID_ are to that source what *--owner*
	is to all, and flatten it if it is an initramfs. A list that leads back to itself is an error.

*program*, *package*, *library*, *module*, *firmware*
	Add what is installed under each _NAME_, and all that it needs; see *vcpio-programs*(7). A
	relative path of a program or library starts where a _LOCATION_ does or, with *--sysroot*, at
	the top of that. A *${VAR}* must be set, and unless it is quoted it may hold several names, or
	none.

*optional*
	Before any other line, skips a _LOCATION_ or an installed _NAME_ that does not exist.

Missing parents are added, with mode 0755 and owner 0:0. Files keep their location's mtime; other
entries have 0.

But for *layer* lines, the order does not matter, so two lines that give one name different meanings
are an error. A name may lead through a symlink of the same list or of an earlier source. So with
_lib -> usr/lib_, lines for _/lib/x_ and _/usr/lib/x_ must agree. A name below a file is an error.

A word in double quotes may hold any byte but NUL, with the escapes of C, such as *\\n*, *\\"*,
*\\\\*, *\\x41* and *\\101*. A word that begins with *#* starts a comment.

CRLF, a byte order mark, tabs, indentation, blank lines and the case of keywords make no
difference. UTF-16 is refused. Anything else is an error that names the file and line, and so is
a file of no bytes at all, which is more often a failed download than an empty list.

*vcpio gen_init_cpio* has none of these extensions and checks. Like the original it keeps the
order of lines, adds no parents, skips indented and unknown lines, and takes a trailing comment on
a *file* line for hard links.

# A LONGER EXAMPLE

```
layer base.list
tree  / rootfs 0 0
tree  /lib/modules/${KVER}  /lib/modules/${KVER}
program bash modprobe
optional file /etc/hosts hosts 0644 0 0
nod   /dev/console  0600 0 0 c 5 1
file  "/etc/my note" notes.txt 0644 0 0  # any name can be quoted
```

# SEE ALSO

*vcpio*(1), *vcpio-sources*(7), *vcpio-programs*(7)
