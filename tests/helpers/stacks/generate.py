"""Random stacks of sources, with so few names that they collide."""

import random
import stat
import struct

from nodes import EARLY, Node, parents
from sources import OPAQUE, WHITEOUT, Folder, GnuImage, Image, List, Segment, Tar, VcpioImage

NAMES = "abc"
COMPRESSIONS = ["gzip", "zstd", "xz", "lz4"]
KINDS = {
    stat.S_IFDIR: 6,
    stat.S_IFREG: 8,
    stat.S_IFLNK: 6,
    stat.S_IFCHR: 2,
    stat.S_IFBLK: 1,
    stat.S_IFIFO: 1,
    stat.S_IFSOCK: 1,
}


def acpi_table(label):
    fields = b"SSDT", 36, 2, 0, b"VCPIO", label, 1, b"TEST", 1
    table = bytearray(struct.pack("<4sIBB6s8sI4sI", *fields))
    table[9] = -sum(table) % 256
    return bytes(table)


class Generator:
    """All that it makes is below one top folder, but for early files, which are named after it."""

    def __init__(self, seed, top):
        self.random = random.Random(f"{seed} {top}")
        self.top = top
        self.clock = 1000
        self.has_early = self.chance(0.3)
        self.folders = [top]
        self.symlinks = []
        self.others = []
        # Half of the stacks are mostly images, with something that has some of them flattened.
        self.is_mixed = self.chance(0.5)

    def chance(self, probability):
        return self.random.random() < probability

    def name(self):
        """Left to chance, few names would lead through a symlink."""
        start = self.top
        if self.symlinks and self.chance(0.3):
            start = self.random.choice(self.symlinks)
        return "/".join([start, *self.random.choices(NAMES, k=self.random.choice([1, 1, 1, 2]))])

    def spelt(self, name):
        """Another way to write the same name. The early reader knows only the plain one."""
        if not name:
            return self.random.choice([".", "./", "/", "//", "./."])
        if not name.startswith(self.top):
            return name
        first, *rest = name.split("/")
        start = self.random.choice(["", "", "", "./", "/", "//", ".//", "/./"])
        slashes = self.random.choices(["/", "//", "/./"], [6, 1, 1], k=len(rest))
        return start + first + "".join(map(str.__add__, slashes, rest))

    def with_slash(self, name):
        return name + self.random.choice(["/", "/", "/", "//"])

    def target(self, name):
        target = self.random.choice(self.folders[1:] or self.folders)
        if self.chance(0.3):
            target = self.name()
        if self.chance(0.3):
            return f"/{target}"
        detour = f"{self.random.choice(NAMES)}/../" if self.chance(0.1) else ""
        return "../" * (name.count("/") - 1) + detour + (target.partition("/")[2] or ".")

    def node(self, kind, name=""):
        self.clock += 1
        permissions = self.random.choice([0o755, 0o644, 0o700, 0o4711, 0o2750, 0o1777])
        if kind == stat.S_IFDIR and name:
            # In a sticky folder that all may write to, whether `a/` follows another user's symlink
            # depends on the kernel's default for fs.protected_symlinks.
            permissions &= ~0o002
        node = Node(kind | permissions, tuple(self.random.choices(range(3), k=2)), self.clock)
        if node.is_file:
            size = self.random.choices([0, 5, 4096, 5001, 66000], [2, 12, 1, 2, 1])[0]
            node.data = (self.random.randbytes(5) * size)[:size]
        elif node.is_symlink:
            node.mode |= 0o777 * self.chance(0.5)
            node.data = self.target(name).encode()
            self.symlinks.append(name)
        elif kind in (stat.S_IFCHR, stat.S_IFBLK):
            node.device = self.random.randint(240, 254), self.random.randrange(300)
        elif node.is_folder and name.startswith(self.top):
            self.folders.append(name)
        if node.is_folder and name and self.chance(0.3):
            self.make_plain(node)
        if name and not node.is_folder and not node.is_symlink:
            self.others.append(name)
        return node

    def make_plain(self, folder):
        """As mkdir makes it, or nearly so."""
        folder.mode = stat.S_IFDIR | self.random.choice([0o755, 0o755, 0o775, 0o775, 0o2755, 0o751])
        folder.owner = self.random.choices([(0, 0), (0, 1), (1, 0)], [8, 1, 1])[0]

    def early_file(self):
        node = self.node(stat.S_IFREG)
        node.data = acpi_table(self.random.randbytes(4).hex().encode())
        return self.early_name(), node

    def early_name(self):
        return f"{self.random.choice(EARLY)}{self.top}-{self.random.choice('aab')}"

    def entries(self, below_symlinks=False):
        """Without parents, but leaving room for them."""
        entries = {}
        for _ in range(self.random.randint(1, 6)):
            name = self.name()
            above = [entries[at] for at in parents(name) if at in entries]
            if any(not (node.is_folder or below_symlinks and node.is_symlink) for node in above):
                continue
            if name in entries or any(name in parents(other) for other in entries):
                continue
            linkable = [n for n in entries.values() if not n.is_folder and not n.is_symlink]
            if linkable and self.chance(0.35):
                entries[name] = self.random.choice(linkable)
            else:
                kind = self.random.choices(list(KINDS), list(KINDS.values()))[0]
                entries[name] = self.node(kind, name)
        if self.chance(0.1):
            entries |= self.link_groups(self.node(stat.S_IFREG))
        while self.has_early and self.chance(0.45):
            name, entries[name] = self.early_file()
            if self.chance(0.1):
                entries[f"{self.top}/firmware"] = entries[name]
        return entries

    def link_groups(self, node):
        """Two files that nothing tells apart but which names they have."""
        names, twin = self.random.sample("wxyz", 4), node.copy()
        return {f"{self.top}/{n}": it for n, it in zip(names, [node, twin] * 2, strict=True)}

    def with_parents(self, entries):
        missing = {at for name in entries for at in ["", *parents(name)]} - entries.keys()
        return entries | {name: self.node(stat.S_IFDIR, name) for name in sorted(missing)}

    def folder(self):
        return Folder(self.with_parents(self.entries()))

    def list(self):
        entries, seen = {}, set()
        for name, node in self.entries(below_symlinks=True).items():
            # Only a file line has further names, and a second line for a file is no link.
            if node in seen and (not node.is_file or self.chance(0.4)) or not node.is_file:
                node = node.copy()
                node.mtime *= node.is_file
            seen.add(node)
            entries[name] = node
        if self.chance(0.2):
            entries |= self.one_file_twice(entries)
        if self.chance(0.2):
            entries[""] = self.node(stat.S_IFDIR)
        lines = list(entries.items())
        self.random.shuffle(lines)
        source = List(dict(lines), self.random.choice(["/", ""]))
        if self.chance(0.3):
            self.add_graft(source)
        return source

    def one_file_twice(self, entries):
        link, folder = (f"{self.top}/{name}" for name in self.random.sample(NAMES, 2))
        if any(name.startswith((link, folder)) for name in entries):
            return {}
        file = self.node(stat.S_IFREG)
        again = file.copy()
        again.mode ^= 0o100 * self.chance(0.2)
        symlink = Node(stat.S_IFLNK | 0o777, data=folder[-1].encode())
        return {link: symlink, f"{link}/a": file, f"{folder}/a": again}

    def add_graft(self, source):
        source.graft = self.folder()
        source.graft_owner = (7, 8) if self.chance(0.3) else ()
        if self.chance(0.6):
            source.graft_name = self.top if self.chance(0.5) else self.name()
            source.graft.entries = {
                name.partition("/")[2]: node
                for name, node in source.graft.entries.items()
                if name.startswith(self.top)
            }

    def tar(self, whiteouts=0):
        entries = {} if whiteouts and self.chance(0.3) else self.entries()
        if entries and self.chance(0.7):
            entries = self.with_parents(entries)
            if self.chance(0.4):
                self.make_plain(entries[""])
            if self.chance(0.5):
                del entries[""]
        entries |= {self.whiteout(): Node(stat.S_IFREG | 0o644) for _ in range(whiteouts)}
        members, first_names = [], {}
        for name, node in sorted(entries.items()):
            first = first_names.setdefault(node, name)
            if node.kind != stat.S_IFSOCK:
                members.append((self.spelt(name), node, self.spelt(first) * (first != name)))
        return Tar(members) if members else self.tar()

    def whiteout(self):
        """Mostly of a name that an earlier source may have, as given or through a symlink."""
        known = self.random.choice([self.others] * 3 + [self.symlinks, self.folders[1:], []])
        name = self.random.choice(known) if known else self.name()
        if self.symlinks and self.chance(0.15):
            name = f"{self.random.choice(self.symlinks)}/{self.random.choice(NAMES)}"
        if self.has_early and self.chance(0.25):
            name = self.early_name()
        if self.chance(0.1):
            name = self.random.choice(["", *parents(name)])
        if not name or self.chance(0.6 if name in self.folders else 0.15):
            return f"{name}/{OPAQUE}".lstrip("/")
        folder, slash, last = name.rpartition("/")
        return folder + slash + WHITEOUT + last

    def tar_with_whiteouts(self):
        return self.tar(self.random.choice([1, 1, 2, 3]))

    def excludes(self):
        if not self.chance(0.4 if self.is_mixed else 0.1):
            return []
        return [self.pattern() for _ in range(self.random.choice([1, 1, 2]))]

    def pattern(self):
        if self.has_early and self.chance(0.4):
            return self.random.choice([self.early_name(), f"{self.top}-a", f"{self.top}/firmware"])
        start = self.random.choices([f"{self.top}/", f"{self.top}/*/", ""], [6, 2, 1])[0]
        return start + self.random.choice([*NAMES, *NAMES, "[wx]"]) + "/" * self.chance(0.15)

    def compression(self):
        return self.random.choice(COMPRESSIONS) if self.chance(0.4) else "raw"

    def segment(self):
        entries = self.entries(below_symlinks=self.chance(0.1))
        if self.chance(0.8):
            entries = self.with_parents(entries)
            if self.chance(0.6):
                del entries[""]
        elif self.has_early and self.chance(0.7):
            entries = dict([self.early_file()])
        prefix = "./" if not self.has_early and self.chance(0.2) else ""
        named = [(prefix + name if name else ".", node) for name, node in sorted(entries.items())]
        if self.chance(0.5):
            named = [(self.member_name(name, node), node) for name, node in sorted(entries.items())]
        while self.chance(0.25):
            named += self.slash_over_something()
        return Segment(named, self.compression(), self.chance(0.75), self.chance(0.2))

    def member_name(self, name, node):
        has_slash = name.startswith(self.top) and self.chance(0.7 if node.is_folder else 0.02)
        return self.with_slash(self.spelt(name)) if has_slash else self.spelt(name)

    def slash_over_something(self):
        """A member that demands a folder where this source or an earlier one may have anything."""
        names = self.random.choice([self.symlinks] * 3 + [self.others, self.folders])
        name = self.random.choice(names) if names else self.name()
        kind = stat.S_IFDIR if self.chance(0.75) else self.random.choice(list(KINDS))
        spelt = self.spelt(name) + "/." * self.chance(0.15)
        spelt = spelt if spelt.endswith(".") and self.chance(0.7) else self.with_slash(spelt)
        members = [(spelt, self.node(kind, name))]
        if self.chance(0.4):
            below = f"{name}/{self.random.choice(NAMES)}"
            members.append((self.spelt(below), self.node(stat.S_IFREG, below)))
        return members

    def image(self):
        segments = [self.segment() for _ in range(1 + self.chance(0.15))]
        segments[-1].has_trailer |= segments[-1].compression == "raw" and self.chance(0.85)
        return Image(segments)

    def gnu_image(self):
        return GnuImage(self.folder(), self.compression())

    def vcpio_image(self):
        root = self.node(stat.S_IFDIR) if self.chance(0.3) else None
        return VcpioImage(self.folder(), root, self.options())

    def options(self):
        options = []
        if self.chance(0.3):
            options += ["--compress", f"{self.random.choice(COMPRESSIONS)}:1"]
        if self.chance(0.3):
            options += ["--align", self.random.choice(["0", "4", "512", "64K"])]
        return options

    def height(self):
        return self.random.choice([1, 2, 2, 3, 3, 3, 4, 4, 5, 6]) + self.is_mixed

    def source(self, below):
        makers = [self.folder, self.list, self.image, self.gnu_image, self.vcpio_image, self.tar]
        if self.chance([0, 0.2, 0.45][min(below, 2)] if self.is_mixed else 0.03):
            return self.tar_with_whiteouts()
        weights = [2, 2, 12, 1, 1, 1] if self.is_mixed else [5, 5, 8, 1, 1, 2]
        return self.random.choices(makers, weights)[0]()
