"""The kinds of source. Each can save itself, and then add itself to a model."""

import io
import os
import stat
import subprocess
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

import newc
from excludes import is_excluded
from model import Refused, Unspecified
from nodes import MOST_SYMLINKS, Node, components, summary

WHITEOUT, OPAQUE = ".wh.", ".wh..wh..opq"
KEYWORDS = {stat.S_IFDIR: "dir", stat.S_IFIFO: "pipe", stat.S_IFSOCK: "sock"}
TAR_TYPES = {
    stat.S_IFDIR: tarfile.DIRTYPE,
    stat.S_IFREG: tarfile.REGTYPE,
    stat.S_IFLNK: tarfile.SYMTYPE,
    stat.S_IFCHR: tarfile.CHRTYPE,
    stat.S_IFBLK: tarfile.BLKTYPE,
    stat.S_IFIFO: tarfile.FIFOTYPE,
}


def save_node(path, node):
    if node.is_folder:
        path.mkdir()
    elif node.is_file:
        path.write_bytes(node.data)
    elif node.is_symlink:
        path.symlink_to(node.data.decode())
    else:
        os.mknod(path, node.mode, os.makedev(*node.device))
    os.lchown(path, *node.owner)
    if not node.is_symlink:
        path.chmod(stat.S_IMODE(node.mode))
    os.utime(path, (node.mtime, node.mtime), follow_symlinks=False)


def names_by_node(entries):
    names = {}
    for name, node in entries.items():
        names.setdefault(node, []).append(name)
    return names


@dataclass
class Folder:
    """`entries` maps names to nodes, and has every parent, from the folder itself, "", down."""

    entries: dict

    def save(self, path):
        saved = {}
        for name, node in sorted(self.entries.items()):
            if node in saved:
                os.link(saved[node], path / name)
            else:
                save_node(saved.setdefault(node, path / name), node)
        for node, at in saved.items():
            os.utime(at, (node.mtime, node.mtime), follow_symlinks=False)

    def apply(self, model):
        model.add_entries(
            {name: node for name, node in self.entries.items() if name}, kind="folder"
        )

    def __str__(self):
        return "folder" + "".join(
            f"\n  {' = '.join(names) or '.'} {summary(node)}"
            for node, names in names_by_node(self.entries).items()
        )


@dataclass
class List:
    entries: dict
    slash: str = "/"
    graft: Folder | None = None
    graft_name: str = ""
    graft_owner: tuple = ()

    def lines(self, path):
        for node, names in names_by_node(self.entries).items():
            name, *links = (self.slash + name or "." for name in names)
            rest = f"{stat.S_IMODE(node.mode):o} {node.owner[0]} {node.owner[1]}"
            if node.is_file:
                yield " ".join(["file", name, self.location(path, node), rest, *links])
            elif node.is_symlink:
                yield f"slink {name} {node.data.decode()} {rest}"
            elif node.kind in KEYWORDS:
                yield f"{KEYWORDS[node.kind]} {name} {rest}"
            else:
                letter = stat.filemode(node.mode)[0]
                yield f"nod {name} {rest} {letter} {node.device[0]} {node.device[1]}"
        if self.graft:
            yield " ".join(map(str, [f"tree /{self.graft_name} {path}.tree", *self.graft_owner]))

    @staticmethod
    def location(path, node):
        """No two files have one mtime, so lines for the same file have the same location."""
        return f"{path}.{node.mtime}"

    def save(self, path):
        for node in self.entries.values():
            if node.is_file:
                save_node(Path(self.location(path, node)), node)
        if self.graft:
            self.graft.save(Path(f"{path}.tree"))
        path.write_text("".join(f"{line}\n" for line in self.lines(path)))

    def apply(self, model):
        entries = {}
        for node, names in names_by_node(self.graft.entries if self.graft else {}).items():
            node = node.copy()
            node.owner = self.graft_owner or node.owner
            entries |= {f"{self.graft_name}/{name}".strip("/"): node for name in names}
        entries.pop("", None)
        line = self.entries.get(self.graft_name)
        if self.graft and line and not line.is_folder:
            if is_excluded(model.excludes, self.graft_name, Node()):
                raise Unspecified("two lines disagree about a name that is excluded")
            raise Refused("two lines give one name different meanings")
        model.add_list(self.entries, entries)

    def __str__(self):
        lines = "".join(f"\n  {line}" for line in self.lines("list"))
        return f"list{lines}" + (f"\n list.tree is a {self.graft}" if self.graft else "")


def followed(given, parts):
    """The folder that `parts` leads to among these names, where any other is implied; or None."""
    at, todo, symlinks = [], list(parts), 0
    while todo:
        part = todo.pop(0)
        node = given.get((*at, part))
        if part == "..":
            at = at[:-1]
        elif not node or node.is_folder:
            at.append(part)
        elif node.is_symlink and (symlinks := symlinks + 1) <= MOST_SYMLINKS:
            todo[:0] = components(node.data.decode())
            at = [] if node.data.startswith(b"/") else at
        else:
            return None
    return at


@dataclass
class Tar:
    """`entries` lists names, nodes and, for a further name, how it spells the first one.
    Whiteouts are among them, as the files that they are in a tar."""

    entries: list

    def save(self, path):
        with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as tar:
            for name, node, first in self.entries:
                info = tarfile.TarInfo(name)
                info.type = tarfile.LNKTYPE if first else TAR_TYPES[node.kind]
                info.mode, info.mtime = stat.S_IMODE(node.mode), node.mtime
                info.uid, info.gid = node.owner
                info.devmajor, info.devminor = node.device
                info.linkname = node.data.decode() if node.is_symlink else first
                info.size = len(node.data) if info.isreg() else 0
                tar.addfile(info, io.BytesIO(node.data))

    def apply(self, model):
        entries = {"/".join(components(name)): node for name, node, _ in self.entries}
        model.add_tar({n: it for n, it in entries.items() if WHITEOUT not in n}, self.whiteouts())

    def whiteouts(self):
        """Each name, through the tar's own symlinks so far; whether it is opaque; and whether it
        then goes through an earlier source's symlink, for want of an entry that replaces that."""
        given, found = {}, []
        for name, node, _ in self.entries:
            *above, last = components(name) or [""]
            folder = followed(given, above)
            if not last.startswith(WHITEOUT):
                given[(*(folder or ()), last)] = node
                continue
            victim = [] if last == OPAQUE else [last.removeprefix(WHITEOUT)]
            found.append(((*(above if folder is None else folder), *victim), last == OPAQUE))
        return [("/".join(parts), opaque, opaque and parts not in given) for parts, opaque in found]

    def __str__(self):
        return "tar" + "".join(
            f"\n  {name} {f'= {first}' if first else summary(node)}"
            for name, node, first in self.entries
        )


@dataclass
class Segment:
    """`entries` lists names and nodes. The last name of a file has the data, or the first."""

    entries: list
    compression: str = "raw"
    has_trailer: bool = True
    data_first: bool = False

    def encode(self, inodes):
        data = b""
        for index, (name, node) in enumerate(self.entries):
            same = [at for at, (_, other) in enumerate(self.entries) if other is node]
            inode = inodes.setdefault(node, len(inodes) + 1), 0, 0
            if node.is_file and index != same[0 if self.data_first else -1]:
                node = Node(node.mode, node.owner, node.mtime)
            data += newc.encode(newc.Member(name, node, inode, len(same) + node.is_folder))
        data += newc.trailer() if self.has_trailer else b""
        return newc.compress(self.compression, data)


@dataclass
class Image:
    """Every image counts its inodes from 1, so a missing trailer would link two of them."""

    segments: list
    members: list = field(default_factory=list)
    is_cut: bool = False

    def encode(self, path):
        data, inodes = b"", {}
        for segment in self.segments:
            data = newc.padded(data) + segment.encode(inodes)
        return data

    def save(self, path):
        data = self.encode(path)
        path.write_bytes(data)
        self.members = list(newc.decode(data))
        self.is_cut = not self.members[-1].compressed and self.members[-1].name != newc.TRAILER

    def apply(self, model):
        if self.is_cut:
            raise Refused("a raw image has no trailer")
        model.add_image(self.members)

    def __str__(self):
        return type(self).__name__ + "".join(
            f"\n  {member.compressed or 'raw'} {member.name}"
            + (f" {summary(member.node)}" if member.node.mode else "")
            + (f" inode {member.inode[0]}" if member.nlink > 1 + member.node.is_folder else "")
            for member in self.members
        )


class GnuImage(Image):
    def __init__(self, folder, compression):
        self.folder, self.compression = folder, compression

    def encode(self, path):
        tree = Path(f"{path}.tree")
        self.folder.save(tree)
        names = "".join(f"./{name}\n" for name in sorted(self.folder.entries))
        command = ["cpio", "-o", "-H", "newc", "--quiet", "--reproducible", "-D", tree]
        return newc.compress(self.compression, newc.through(command, names.encode()))


class VcpioImage(Image):
    """Made of a folder, so its root is only implied, or of a folder and a list with a root."""

    def __init__(self, folder, root, options):
        self.folder, self.root, self.options = folder, root, options

    def encode(self, path):
        sources = {Path(f"{path}.tree"): self.folder}
        if self.root:
            sources[Path(f"{path}.list")] = List({"": self.root})
        for at, source in sources.items():
            source.save(at)
        command = ["vcpio", "write", "-q", *self.options, *sources, "-o", "-"]
        return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout

    def save(self, path):
        super().save(path)
        self.members = [member for member in self.members if components(member.name)]
        if self.root:
            self.members.append(newc.Member(".", self.root))
