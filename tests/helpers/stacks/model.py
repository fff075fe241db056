"""What a stack of sources means, by the manual. It knows nothing of how vcpio gets there."""

import copy
import stat

from excludes import is_excluded, kept_members
from kernel import Unpacker
from newc import TRAILER
from nodes import (
    ANY,
    EARLY,
    MOST_SYMLINKS,
    Node,
    components,
    demands_folder,
    describe,
    ends_in_dot,
    find_folder,
    walk,
)


class Refused(Exception):
    """vcpio must fail."""


class Unspecified(Exception):
    """The manual does not say, so such a source is not used."""


def early_spelling(name):
    """Flattening makes an early file of one that the kernel would have missed for its ./"""
    return name[2:] if name.removeprefix("./").startswith(EARLY) and name[0] == "." else name


class Model:
    def __init__(self, excludes=(), flattened=()):
        """Sources are numbered from 1. `flattened` has those that are not to be forwarded."""
        self.excludes = excludes
        self.flattened = set(flattened)
        self.struck = set()  # the images in which --exclude or a whiteout has found something
        self.ways = {}  # (folder, name): the images whose members have or pass that name
        self.history = {}  # (folder, name): the data that images have given that name
        self.dropped = []  # the images' numbers and the names of members that the kernel drops
        self.removed_data = set()
        self.closed = []  # folders that were open to all, and that a later source closes
        self.may_close = False  # whether any folder has lost a permission of others
        self.forwarded_flaws = []
        self.root = Node()
        self.root_from = "none"
        self.early = {}
        self.flaws = []  # names at which an image, all by itself, loses something
        self.may_refuse = False  # whether an earlier source could share the blame for one
        self.unpacker = Unpacker(self.root)
        self.used_by_images = set()
        self.own = {}  # (folder, name): the node that the current source has put there
        self.grafted = set()
        self.implied = {self.root}
        self.passing = set()  # the current source's nodes that may only pass through a folder
        self.sources = 0
        self.earlier = set()  # the nodes that were there before the current image

    def finish(self):
        """What has taken the place of an image's folder gets its mtime, unless that is cut out."""
        self.exclude_where_landed(self.root)
        for node, _ in self.unpacker.late_mtimes():
            node.mtime = ANY
        for _, node in walk(self.root):
            if node.is_symlink:
                node.mode = stat.S_IFLNK | 0o777
        self.removed_data -= {b"", *(node.data for _, node in walk(self.root))}

    @property
    def is_forwarding(self):
        return self.sources not in self.flattened

    def note_used(self, folders):
        if self.is_forwarding:
            self.used_by_images |= folders

    def without_excluded(self, entries):
        gone = {name for name, node in entries.items() if is_excluded(self.excludes, name, node)}
        self.removed_data |= {entries[name].data for name in gone if entries[name].is_file}
        return {name: node for name, node in entries.items() if name not in gone}

    def add_tar(self, entries, whiteouts):
        """`whiteouts` is as Tar.whiteouts() gives it."""
        for name, is_opaque, follows in sorted(whiteouts):
            for source, member in self.dropped:
                if not name or f"{member}/".startswith(f"{name}/"):
                    self.struck.add(source)
            folder, last = self.unpacker.locate(name) if name else (None, None)
            node = folder and folder.children.get(last) if name else self.root
            if follows:
                folder, node = None, find_folder(self.root, components(name))
            if is_opaque and node and node.is_folder:
                for child in list(node.children):
                    self.remove(node, child)
            elif folder:
                self.remove(folder, last)
        self.forget_removed_early()
        root = entries.get("")
        if root and (root.owner != (0, 0) or ~root.mode & 0o111):
            entries = {name: node for name, node in entries.items() if name}
        self.add_entries(entries, kind="tar")

    def forget_removed_early(self):
        names = dict(walk(self.root))
        self.early = {name: node for name, node in self.early.items() if name in names}

    def exclude_where_landed(self, folder, prefix=""):
        for name, node in list(folder.children.items()):
            if is_excluded(self.excludes, prefix + name, node):
                self.remove(folder, name)
                self.forget_removed_early()
            else:
                self.exclude_where_landed(node, f"{prefix}{name}/")

    def remove(self, folder, name):
        """An image may have had the name even if nothing has it now."""
        node = folder.children.pop(name, Node())
        for child in list(node.children):
            self.remove(node, child)
        self.struck |= self.ways.get((folder, name), set())
        self.removed_data |= self.history.get((folder, name), set())
        if node.is_file:
            self.removed_data.add(node.data)

    def describe_folder(self, old, new, passes):
        """A folder with no more than mkdir gives it only passes through one that is described."""
        meets = passes and old not in self.implied
        self.implied.discard(old)
        if meets and new.owner == (0, 0) and stat.S_IMODE(new.mode) in (0o755, 0o775):
            return
        self.may_close |= bool(meets and old.mode & ~new.mode & 0o007)
        if meets and old in self.earlier and old.mode & 0o005 == 0o005 and not new.mode & 0o001:
            self.closed += [name for name, node in walk(self.root) if node is old]
        old.mode, old.owner = new.mode, new.owner

    def early_files(self):
        return sorted((name, node.data) for name, node in self.early.items())

    def behind(self, folder, name):
        """The folder that a name is, or leads to."""
        return find_folder(self.root, [name], start=folder)

    def first_non_folder(self, parts):
        """Where a name leaves the plain folders: the folder, the component and its node, if any."""
        folder = self.root
        for part in parts:
            node = folder.children.get(part)
            if not node or not node.is_folder:
                return folder, part, node
            folder = node
        return folder, None, None

    def check_replaceable(self, node):
        if not node or not node.children:
            return
        folders = {node, *(below for _, below in walk(node))}
        if folders & self.used_by_images:
            raise Refused("an image has used a folder that is replaced")
        if any(folder in folders for folder, _ in self.own):
            raise Refused("a source replaces a folder that it has filled")

    def add_list(self, entries, graft):
        """Lines override a graft, but it is open which goes first where symlinks are in play."""
        entries, graft = self.without_excluded(entries), self.without_excluded(graft)
        if graft and self.outcome(entries, graft, True) != self.outcome(entries, graft, False):
            raise Unspecified("the order of a graft and a line matters")
        self.add_entries(entries, graft)

    def outcome(self, *arguments):
        trial = copy.deepcopy(self)
        try:
            trial.add_entries(*arguments)
        except Refused:
            return None
        return describe(trial.root)

    def add_entries(self, entries, graft=None, graft_first=True, kind="list"):
        """A folder, a tar, or a list and what its tree line brings, as dicts of names and nodes."""
        self.own, graft, entries = {}, graft or {}, self.without_excluded(entries)
        self.earlier = {node for _, node in walk(self.root)}
        self.sources += 1
        if root := entries.get(""):
            self.describe_folder(self.root, root, kind != "list")
            self.root_from = kind
        copies = {node: node.copy() for node in [*graft.values(), *entries.values()]}
        self.grafted = {copies[node] for node in graft.values()}
        self.passing = set(self.grafted if kind == "list" else copies.values())
        waiting = [
            (name, copies[source[name]])
            for source in (graft, entries)
            for name in sorted(source.keys() - {""})
        ]
        symlinks = [name for name, node in entries.items() if node.is_symlink]
        uses_own_symlinks = any(name.startswith(f"{at}/") for name in entries for at in symlinks)
        top = min(graft, default="")
        above_graft = {copies[entries[name]] for name in entries if top.startswith(f"{name}/")}
        waiting.sort(key=lambda entry: entry[1] not in above_graft)

        def turn(entry):
            """A name means what it does once the source's other entries are in place."""
            name, node = entry
            parts = components(name)
            old = self.first_non_folder(parts if node.is_folder else parts[:-1])[2]
            start = top if node in self.grafted else name
            listed = sum(start.startswith(f"{at}/") for at in symlinks)
            late = graft_first and node not in self.grafted | above_graft
            return listed, late, bool(old and old.is_symlink)

        while waiting:
            name, node = entry = min(waiting, key=turn)
            waiting.remove(entry)
            *parents, last = components(name)
            folder = self.make_parents(self.root, parents)
            old = folder.children.get(last)
            if old and old.is_symlink and not node.is_folder and self.first_non_folder(parents)[2]:
                raise Unspecified("a name that leads through one symlink replaces another")
            is_dead_end = node.is_folder and old and old.is_symlink and uses_own_symlinks
            if is_dead_end and not self.can_lead_to_folder(folder, last):
                raise Unspecified("a folder replaces a symlink that other names may lead through")
            self.put(folder, last, node)
            if node.is_file and name.startswith(EARLY):
                self.early[name] = node

    def make_parents(self, folder, parts, depth=0):
        if depth > MOST_SYMLINKS:
            raise Refused("a name leads through a loop of symlinks")
        for part in parts:
            old = folder.children.get(part)
            if found := self.behind(folder, part):
                folder = found
            elif not old:
                self.own[folder, part] = folder.add(part, Node())
                self.implied.add(folder.children[part])
                folder = folder.children[part]
            elif old.is_symlink:
                start = self.root if old.data.startswith(b"/") else folder
                folder = self.make_parents(start, components(old.data.decode()), depth + 1)
            else:
                raise Refused("a name lies below what is not a folder")
        return folder

    def can_lead_to_folder(self, folder, name):
        trial, folder = copy.deepcopy((self, folder))
        try:
            trial.make_parents(folder, [name])
        except Refused:
            return False
        return True

    def put(self, folder, name, node):
        old, mine = folder.children.get(name), self.own.get((folder, name))
        if mine in self.grafted and node not in self.grafted:
            mine = None
        if node.is_folder and old and old.is_folder:
            self.describe_folder(old, node, node in self.passing)
            self.own[folder, name] = old
            self.grafted |= {old} if node in self.grafted else set()
        elif node.is_folder and old and self.can_lead_to_folder(folder, name):
            self.make_parents(folder, [name])
        elif not mine:
            self.check_replaceable(old)
            self.own[folder, name] = folder.add(name, node)
        elif mine in self.implied and not mine.children:
            raise Unspecified("a name meets a folder that only a dangling symlink called for")
        elif mine.attributes() != node.attributes():
            raise Refused("two names of a source meet")

    def add_image(self, members):
        """The kernel's rules hold within an image, and the manual's towards earlier sources."""
        self.own = {}
        self.sources += 1
        if gone := [m.node for m in members if is_excluded(self.excludes, m.name, m.node)]:
            self.struck.add(self.sources)
            self.flattened.add(self.sources)
            self.removed_data |= {node.data for node in gone if node.is_file}
            members = kept_members(self.excludes, members)
        if not self.is_forwarding:
            members = [m._replace(name=early_spelling(m.name), compressed="") for m in members]
        early = [member.name for member in members if member.name.startswith(EARLY)]
        if len(early) > len(set(early)):
            raise Unspecified("one image has an early file twice")
        self.earlier = {node for _, node in walk(self.root)}
        self.unpacker.first_names.clear()
        for member in members:
            name = "/".join(components(member.name))
            if name in ("", TRAILER):
                self.implied.discard(self.unpacker.unpack(member))
                self.root_from = self.root_from if name else "image"
                continue
            self.note_way(name, member)
            if demands_folder(member.name):
                self.add_member_at_folder(name, member)
            else:
                self.add_member(name, member)
            self.note_way(name, member)

    def note_way(self, name, member):
        *above, last = components(name)
        way = set()
        folder = find_folder(self.root, above, way=way)
        if folder and last in folder.children:
            way.add((folder, last))
            if member.node.is_file:
                self.history.setdefault((folder, last), set()).add(member.node.data)
        if member.node.is_folder or demands_folder(member.name):
            find_folder(self.root, [*above, last], way=way)
        for step in way:
            self.ways.setdefault(step, set()).add(self.sources)

    def add_member_at_folder(self, name, member):
        """`a/` goes through any source's symlink to a folder, and describes that folder. Whatever
        else an earlier source has there gives way, as it does to any folder."""
        passed = set()
        folder, last = self.unpacker.locate(name)
        old = folder and folder.children.get(last)
        reached = find_folder(self.root, components(name), passed=passed)
        if not member.node.is_folder and reached in self.earlier:
            raise Refused("a member that is dropped could change an earlier source's folder")
        is_own = old and not old.is_folder and (folder, last) in self.own
        goes_through = reached and reached is not old
        if member.node.is_folder and not (ends_in_dot(member.name) or is_own or goes_through):
            self.add_member(name, member._replace(name=member.name.rstrip("/")))
        elif node := self.unpacker.unpack(member):
            self.implied.discard(node)
            self.note_used(passed)
        else:
            self.lose(name, member)

    def add_member(self, name, member):
        is_early = member.node.is_file and member.name.startswith(EARLY) and not member.compressed
        if member.node.is_file and member.name.startswith(EARLY):
            self.make_parents(self.root, components(name)[:-1])
        if not is_early and name in self.early:
            raise Refused("an early file is overridden by one that is not early")
        passed = set()
        folder, last = self.unpacker.locate(name, passed)
        if not folder or self.clear_for(member, folder, last):
            if not (node := self.unpacker.unpack(member)):
                self.lose(name, member)
                return
            self.own[folder, last] = node
            self.implied.discard(node)
            if is_early:
                self.early[name] = node
        self.note_used({folder, *passed})

    def lose(self, name, member):
        parents = components(name)[: None if ends_in_dot(member.name) else -1]
        folder, part, obstacle = self.first_non_folder(parents)
        if obstacle and not obstacle.is_symlink and (folder, part) not in self.own:
            raise Refused("an earlier source has a file where an image needs a folder")
        self.note_flaw(member)
        self.dropped.append((self.sources, name))
        self.may_refuse |= self.sources > 1

    def note_flaw(self, member):
        self.flaws.append(member.name.removeprefix("./"))
        if self.is_forwarding:
            self.forwarded_flaws.append(self.flaws[-1])

    def clear_for(self, member, folder, last):
        """Returns whether the member is still to be unpacked."""
        old, new = folder.children.get(last), member.node
        destroys_symlink = new.is_folder and old and old.is_symlink and self.behind(folder, last)
        if old and old.is_folder and any(inside is old for inside, _ in self.own):
            if old in self.earlier and not new.is_folder and not self.is_forwarding:
                raise Unspecified("a flattened image fills an earlier folder, and then replaces it")
            return True
        if (folder, last) in self.own and old and not old.is_folder:
            shared = sum(node is old for node in self.own.values()) > 1
            in_place = old.kind == new.kind and (shared or old.device != new.device)
            relinked = (member.inode, new.kind) in self.unpacker.first_names
            if destroys_symlink or in_place and not relinked:
                self.note_flaw(member)
        elif destroys_symlink:
            if member.compressed:
                raise Refused("a compressed folder destroys a symlink to a folder")
            return False
        elif old and not new.is_folder:
            self.check_replaceable(old)
            del folder.children[last]
        return True
