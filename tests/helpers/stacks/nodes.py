"""A filesystem in memory, and the description by which two of them are compared."""

import hashlib
import os
import re
import stat
from dataclasses import dataclass, field

EARLY = ("kernel/x86/microcode/", "kernel/firmware/acpi/")
MOST_SYMLINKS = 40
ANY = "any"


@dataclass(eq=False)
class Node:
    """An inode: names that have the same Node are hard links."""

    mode: int = stat.S_IFDIR | 0o755
    owner: tuple = (0, 0)
    mtime: int = 0
    data: bytes = b""
    device: tuple = (0, 0)
    children: dict = field(default_factory=dict)
    parent: "Node | None" = None

    @property
    def kind(self):
        return stat.S_IFMT(self.mode)

    @property
    def is_folder(self):
        return self.kind == stat.S_IFDIR

    @property
    def is_file(self):
        return self.kind == stat.S_IFREG

    @property
    def is_symlink(self):
        return self.kind == stat.S_IFLNK

    def attributes(self):
        return self.mode, self.owner, self.mtime, self.data, self.device

    def copy(self):
        return Node(*self.attributes())

    def add(self, name, node):
        self.children[name] = node
        node.parent = self
        return node


def components(path):
    return [part for part in path.split("/") if part not in ("", ".")]


def parents(name):
    return [name[:at] for at, letter in enumerate(name) if letter == "/"]


def demands_folder(path):
    """A lookup of `a/` or `a/.` follows a symlink `a`, and fails on anything but a folder."""
    return path.endswith(("/", "/."))


def ends_in_dot(path):
    """No call makes or removes anything by such a name."""
    return path.rstrip("/").endswith("/.")


def find_folder(root, parts, start=None, passed=None, way=None):
    """Follows every symlink. Adds the folders in which it looked something up to `passed`, and
    each folder and name that it found to `way`."""
    at, todo, followed = start or root, list(parts), 0
    while todo:
        if passed is not None:
            passed.add(at)
        part = todo.pop(0)
        node = (at.parent or at) if part == ".." else at.children.get(part)
        if node and way is not None:
            way.add((at, part))
        if node and node.is_folder:
            at = node
        elif node and node.is_symlink and followed < MOST_SYMLINKS:
            followed += 1
            todo[:0] = components(node.data.decode())
            at = root if node.data.startswith(b"/") else at
        else:
            return None
    return at


def walk(folder, prefix=""):
    for name, node in sorted(folder.children.items()):
        yield prefix + name, node
        yield from walk(node, f"{prefix}{name}/")


def read_folder(path, inodes):
    """`inodes` has the nodes so far, by their numbers."""
    st = os.lstat(path)
    device = os.major(st.st_rdev), os.minor(st.st_rdev)
    fresh = Node(st.st_mode, (st.st_uid, st.st_gid), int(st.st_mtime), b"", device)
    node = inodes.setdefault(st.st_ino, fresh)
    if node.is_file:
        node.data = path.read_bytes()
    if node.is_symlink:
        node.data = os.fsencode(os.readlink(path))
    for child in path.iterdir() if node.is_folder else ():
        node.add(child.name, read_folder(child, inodes))
    return node


def digest(data):
    return hashlib.md5(data).hexdigest()


def summary(node):
    text = f"{stat.filemode(node.mode)} {node.owner[0]}:{node.owner[1]}"
    if node.is_folder:
        return text
    if node.is_file:
        return f"{text} mtime {node.mtime} md5 {digest(node.data)[:8]}"
    if node.is_symlink:
        return f"{text} mtime {node.mtime} -> {node.data.decode()}"
    return f"{text} mtime {node.mtime} device {node.device[0]},{node.device[1]}"


def describe(root):
    """Early files must have their own data, so whether they stay linked is left open."""
    lines, first_names = {".": summary(root)}, {}
    for name, node in walk(root):
        first = name if name.startswith(EARLY) else first_names.setdefault(node, name)
        lines[name] = summary(node) + (f" linked to {first}" if first != name else "")
    return lines


def differences(expected, got):
    def agrees(name):
        line = got.get(name, "")
        return expected.get(name) in (line, re.sub(r"mtime \d+", f"mtime {ANY}", line))

    return [
        f"{name}: expected {expected.get(name, 'nothing')}, got {got.get(name, 'nothing')}"
        for name in sorted(expected.keys() | got.keys())
        if not agrees(name)
    ]
