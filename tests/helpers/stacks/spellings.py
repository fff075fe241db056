"""Each kind of member named `a/` or `a/.`, over each thing that `a` can be."""

import itertools
from stat import S_IFDIR, S_IFIFO, S_IFLNK, S_IFREG

from nodes import Node
from sources import Folder, Image, Segment
from stack import Stack

# Every symlink leads to b.
BEFORE = {
    "nothing": {},
    "empty": {"a": S_IFDIR},
    "full": {"a": S_IFDIR, "a/c": S_IFREG},
    "file": {"a": S_IFREG},
    "fifo": {"a": S_IFIFO},
    "tofolder": {"a": S_IFLNK, "b": S_IFDIR},
    "tofile": {"a": S_IFLNK, "b": S_IFREG},
    "dangling": {"a": S_IFLNK},
}
ENDINGS = {"slash": "/", "dot": "/."}
KINDS = {"file": S_IFREG, "symlink": S_IFLNK, "fifo": S_IFIFO}


def old_node(kind):
    return Node(kind | 0o755, (1, 1), 100, b"b" * (kind in (S_IFREG, S_IFLNK)))


def new_node(kind):
    return Node(kind | 0o700, (2, 2), 200, b"c" * (kind in (S_IFREG, S_IFLNK)))


def newcomers(name, other):
    """Yields a label, the members, and whether they are to meet every kind of earlier source."""
    yield "folder", [(name, new_node(S_IFDIR)), (f"{name}/d", new_node(S_IFREG))], True
    yield "alike", [(name, old_node(S_IFDIR))], True
    for label, kind in KINDS.items():
        yield label, [(name, new_node(kind))], False
    linked = new_node(S_IFIFO)
    yield "firstlink", [(name, linked), (other, linked)], False
    yield "lastlink", [(other, linked), (name, linked)], False


def layers(layering, old, new):
    if layering == "alone":
        return [Image([Segment(old + new)])]
    below = Folder({"": Node(), **dict(old)}) if layering == "folder" else Image([Segment(old)])
    return [below, Image([Segment(new, "gzip" if layering == "gzip" else "raw")])]


def stacks():
    """Each has a top folder of its own, as a random stack has."""
    for (before, kinds), (label, ending) in itertools.product(BEFORE.items(), ENDINGS.items()):
        old = [("", old_node(S_IFDIR)), *((f"/{n}", old_node(k)) for n, k in kinds.items())]
        for kind, new, every_kind in newcomers(f"/a{ending}", "/e"):
            for layering in ["alone", "gzip", "raw", "folder"][: 4 if every_kind else 2]:
                top = f"{kind}-{label}-{before}-{layering}"
                below, above = ([(top + n, node) for n, node in it] for it in (old, new))
                yield Stack.of(top, layers(layering, below, above))
    # With a plain name, too, a member that cannot replace a folder may leave its mark on it.
    for label, kind in KINDS.items():
        top = f"{label}-plain-full-alone"
        members = {top: old_node(S_IFDIR), f"{top}/c": old_node(S_IFREG)}
        yield Stack.of(top, layers("alone", list(members.items()), [(top, new_node(kind))]))
