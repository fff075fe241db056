"""What --exclude leaves of a source."""

from fnmatch import fnmatchcase

from newc import TRAILER
from nodes import components, parents


def matches(pattern, name, is_folder):
    glob = pattern.rstrip("/")
    subject = name if "/" in glob else name.rpartition("/")[2]
    return (is_folder or glob == pattern) and fnmatchcase(subject, glob)


def is_excluded(patterns, name, node):
    name = "/".join(components(name))
    if name in ("", TRAILER):
        return False
    candidates = [(name, node.is_folder), *((above, True) for above in parents(name))]
    return any(matches(pattern, *candidate) for pattern in patterns for candidate in candidates)


def kept_members(patterns, members):
    """The data of a hard-linked file stays with its other names, whichever name brought it."""
    kept, archive = [], []
    for member in members:
        archive.append(member)
        if member.name == TRAILER or member is members[-1]:
            kept += kept_of_archive(patterns, archive)
            archive = []
    return kept


def kept_of_archive(patterns, members):
    gone = [member for member in members if is_excluded(patterns, member.name, member.node)]
    orphaned = {m.inode: m.node.data for m in gone if m.node.is_file and m.node.data}
    for member in members:
        if member in gone:
            continue
        if member.node.is_file and member.nlink > 1 and member.inode in orphaned:
            member = member._replace(node=member.node.copy())
            member.node.data = orphaned[member.inode]
        yield member
