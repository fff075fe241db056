"""Images to bytes and back."""

import lzma
import subprocess
import zlib
from typing import NamedTuple

from nodes import Node

TRAILER = "TRAILER!!!"
MAGICS = b"070701", b"070702"
ZSTD_MAGIC, LZ4_MAGIC = b"\x28\xb5\x2f\xfd", b"\x02\x21\x4c\x18"


class Member(NamedTuple):
    name: str
    node: Node
    inode: tuple = (0, 0, 0)
    nlink: int = 1
    compressed: str = ""  # how, if it is


class Unreadable(Exception):
    """The kernel would stop here."""


def padded(data):
    return data + bytes(-len(data) % 4)


def encode(member):
    node, name = member.node, member.name.encode() + b"\0"
    fields = [member.inode[0], node.mode, *node.owner, member.nlink, node.mtime, len(node.data)]
    fields += [*member.inode[1:], *node.device, len(name), 0]
    return padded(b"070701" + b"%08X" * 13 % tuple(fields) + name) + padded(node.data)


def trailer():
    return encode(Member(TRAILER, Node(mode=0)))


def through(command, data):
    return subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout


def compress(name, data):
    if name == "gzip":
        return zlib.compress(data, wbits=31)
    if name == "xz":
        return lzma.compress(data, check=lzma.CHECK_CRC32, preset=0)
    if name == "zstd":
        return through(["zstd", "-1"], data)
    if name == "lz4":
        return through(["lz4", "-l"], data) + bytes(4)
    return data


def number(data, at, size):
    return int.from_bytes(data[at : at + size], "little")


def zstd_size(data):
    flags = data[4]
    single = flags >> 5 & 1
    at = 6 - single + (0, 1, 2, 4)[flags & 3] + (single, 2, 4, 8)[flags >> 6]
    while True:
        block = number(data, at, 3)
        at += 3 + (1 if block >> 1 & 3 == 1 else block >> 3)
        if block & 1:
            return at + (flags & 4)


def lz4_size(data):
    at = 0
    while at < len(data) and data[at : at + 4] != bytes(4):
        at += 4 if data.startswith(LZ4_MAGIC, at) else 4 + number(data, at, 4)
    if at > len(data):
        raise Unreadable("lz4 without four NULs after it")
    return at


def decompress(data):
    """Returns what the first stream holds, its size, and the name of its compression."""
    for magic, program, measure in (ZSTD_MAGIC, "zstd", zstd_size), (LZ4_MAGIC, "lz4", lz4_size):
        if data.startswith(magic):
            size = measure(data)
            return through([program, "-dc"], data[:size]), size, program
    if data.startswith(b"\x1f\x8b"):
        name, stream = "gzip", zlib.decompressobj(31)
    elif data.startswith(b"\xfd7zXZ"):
        name, stream = "xz", lzma.LZMADecompressor()
    else:
        raise Unreadable(f"no magic in {data[:8]}")
    return stream.decompress(data), len(data) - len(stream.unused_data), name


def decode(data, compressed="", streams=None):
    """Yields the members of every segment, trailers too. Adds all that it reads to `streams`."""
    if streams is not None:
        streams.append(data)
    at, aligned = 0, False
    while at < len(data):
        if data[at] == 0:
            at += 1
        elif at % 4 and (aligned or data.startswith(MAGICS, at)):
            raise Unreadable(f"broken padding at {at}")
        elif data.startswith(MAGICS, at):
            fields = [int(data[at + 6 + 8 * i : at + 14 + 8 * i], 16) for i in range(13)]
            inode, mode, uid, gid, nlink, mtime, size, *devices, name_size, _ = fields
            name = data[at + 110 : at + 110 + name_size].split(b"\0")[0].decode()
            start = (at + 110 + name_size + 3) & ~3
            node = Node(mode, (uid, gid), mtime, data[start : start + size], tuple(devices[2:]))
            if name_size <= 4096:
                yield Member(name, node, (inode, *devices[:2]), nlink, compressed)
            at, aligned = (start + size + 3) & ~3, True
        else:
            inside, size, name = decompress(data[at:])
            yield from decode(inside, name, streams)
            at, aligned = at + size, False
