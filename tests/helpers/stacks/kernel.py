"""What Linux does with an image. The guest shows whether this is right."""

import stat

from newc import TRAILER
from nodes import EARLY, Node, components, demands_folder, ends_in_dot, find_folder


def set_attributes(folder, new, is_link):
    """What a member does to a folder that it has not replaced."""
    if not new.is_file and not is_link:
        folder.owner = new.owner
        if not new.is_symlink:
            folder.mode = stat.S_IFDIR | stat.S_IMODE(new.mode)


class Unpacker:
    def __init__(self, root):
        self.root = root
        self.first_names = {}
        self.folders = []

    def locate(self, name, passed=None):
        *parents, last = components(name)
        return find_folder(self.root, parents, passed=passed), last

    def unpack(self, member):
        """Returns the node that the member made or changed, or None if it is lost."""
        new = member.node
        if member.name == TRAILER:
            self.first_names.clear()
            return None
        if not components(member.name):
            self.root.mode, self.root.owner = new.mode, new.owner
            return self.root
        if demands_folder(member.name):
            return self.unpack_at_folder(member)
        if new.is_folder:
            self.folders.append(member)
        first = self.first_name(member)
        folder, last = self.locate(member.name)
        if not folder:
            return None
        old = folder.children.get(last)
        if old and (old.kind != new.kind or new.is_symlink or first):
            if old.children:
                set_attributes(old, new, first)
                return None
            del folder.children[last]
            # The name may have led through the very symlink that it has removed.
            if not self.locate(member.name)[0]:
                return None
        if first:
            there, name = self.locate(first)
            node = there and there.children.get(name)
            if not node or node.kind != new.kind or demands_folder(first):
                return None
            folder.add(last, node)
            if not new.is_file:
                return node
        node = folder.children.get(last) or folder.add(last, new.copy())
        node.mode = node.kind | (0o777 if node.is_symlink else stat.S_IMODE(new.mode))
        node.owner, node.mtime = new.owner, new.mtime
        if new.data or not first:
            node.data = new.data
        return node

    def unpack_at_folder(self, member):
        """Such a name can make only a folder, and remove only an empty one. The kernel does not
        notice a failure, and sets the attributes of whichever folder the name leads to."""
        new, first = member.node, self.first_name(member)
        folder, last = self.locate(member.name)
        if folder and not ends_in_dot(member.name):
            old = folder.children.get(last)
            if new.is_folder and not old:
                folder.add(last, Node())
            elif not new.is_folder and old and old.is_folder and not old.children:
                del folder.children[last]
        reached = find_folder(self.root, components(member.name))
        if reached:
            set_attributes(reached, new, first)
        return reached if new.is_folder else None

    def late_mtimes(self):
        """At the very end a folder's mtime is given to whatever then has its name. If that name
        demands a folder it reaches nothing else, and the mtimes of folders are not compared."""
        for member in reversed(self.folders):
            folder, last = self.locate(member.name)
            if folder and last in folder.children:
                yield folder.children[last], member.node.mtime

    def first_name(self, member):
        if member.nlink < 2 or member.node.is_folder or member.node.is_symlink:
            return None
        key = member.inode, member.node.kind
        first = self.first_names.get(key)
        self.first_names.setdefault(key, member.name)
        return first


def unpack(members):
    unpacker = Unpacker(Node(stat.S_IFDIR | 0o1777))
    for member in members:
        unpacker.unpack(member)
    for node, mtime in unpacker.late_mtimes():
        node.mtime = mtime
    return unpacker.root


def early_files(members):
    """The kernel takes the first microcode of a name, but every ACPI table that it comes to.
    It passes over an empty table, which is what a hard link without the data looks like."""
    found = []
    for member in members:
        if member.compressed:
            break
        hidden = "/microcode/" in member.name and member.name in dict(found)
        empty = "/acpi/" in member.name and not member.node.data
        if member.node.is_file and member.name.startswith(EARLY) and not hidden and not empty:
            found.append((member.name, member.node.data))
    return sorted(found)
