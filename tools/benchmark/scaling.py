"""Jobs whose cost could grow faster than their input, each at two sizes.

Each job fills an empty folder with its input, and returns the arguments for vcpio, which runs
there. At ten times `size`, the input has ten times the bytes.
"""

import math
import os
import shutil
import tarfile
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path

from .disk import Disk
from .layering import LINEAR
from .measure import Bench, Row, clock, run

Job = Callable[[Path, int], list[str]]

WRITE = ["write", "-q", "--force", "--no-sync", "-o", "out"]
BYTES_PER_LINK = 16384


def linked_file(folder: Path, links: int, data: bytes) -> None:
    folder.mkdir()
    (folder / "0").write_bytes(data)
    for number in range(1, links):
        os.link(folder / "0", folder / str(number))


def sum_links(top: Path, links: int) -> list[str]:
    linked_file(top / "tree", links, os.urandom(links * BYTES_PER_LINK))
    return [*WRITE, "--crc", "tree"]


def share_links(top: Path, links: int) -> list[str]:
    data = os.urandom(links * BYTES_PER_LINK)
    linked_file(top / "tree", links, data + b"a")
    linked_file(top / "system", links, data + b"b")
    return [*WRITE, "--share-with", "system", "tree"]


def pack(top: Path, names: list[str]) -> None:
    """Makes `list`, `tar` and `image`, each with a small file under all of these names."""
    (top / "data").write_bytes(b"x")
    (top / "list").write_text("".join(f"file /{name} data 644 0 0\n" for name in names))
    with tarfile.open(top / "tar", "w") as tar:
        for name in names:
            entry = tarfile.TarInfo(name)
            entry.size = 1
            tar.addfile(entry, BytesIO(b"x"))
    run("vcpio", "write", "-q", "--no-sync", "list", "-o", "image", cwd=top)


def deep_names(size: int) -> list[str]:
    """A file at each depth. Their names have about `size` bytes in all."""
    return ["d/" * depth + "f" for depth in range(math.isqrt(size))]


def share_deep(top: Path, size: int) -> list[str]:
    pack(top, deep_names(size))
    run("vcpio", "extract", "image", "-C", "system", cwd=top)
    return [*WRITE, "--share-with", "system", "image"]


def exclude_deep(source: str, top: Path, size: int) -> list[str]:
    pack(top, [*deep_names(size), "a/b/c"])
    return [*WRITE, "--flatten", "--exclude", "*/b/*", source]


def verify_cache(top: Path, repeats: int) -> list[str]:
    (top / "cache").write_text("".join(f"/gone/{n}/libc.so.6\0" for n in range(repeats)))
    lines = ["program /bin/sh", "slink /init /bin/sh 777 0 0", "nod /dev/console 600 0 0 c 5 1"]
    (top / "list").write_text("\n".join([*lines, "file /etc/ld.so.cache cache 644 0 0"]))
    run("vcpio", "write", "-q", "--no-sync", "list", "-o", "image", cwd=top)
    return ["verify", "image"]


def patterns(option: str, top: Path, count: int) -> list[str]:
    """A pattern for each of `count` names: whole, by its start, or by its end."""
    pack(top, [f"usr/lib/{n % 100}/file{n}.ko" for n in range(count)])
    shapes = ("usr/lib/{folder}/file{n}.ko", "file{n}.*", "*/file{n}.ko")
    return [f"{option}=" + shapes[n % 3].format(folder=n % 100, n=n) for n in range(count)]


def extract_only(top: Path, count: int) -> list[str]:
    return ["extract", "image", "-C", "unpacked", *patterns("--only", top, count)]


def exclude_many(top: Path, count: int) -> list[str]:
    return [*WRITE, "--flatten", "image", *patterns("--exclude", top, count)]


JOBS: dict[str, tuple[Job, int]] = {
    "`--crc` of 1,000 links to 16 MB": (sum_links, 1000),
    "`--share-with` of 1,000 links to 16 MB that differ at the end": (share_links, 1000),
    "`--share-with` of an image 1,500 deep": (share_deep, 1500**2),
    "`--exclude '*/b/*'` of an image 1,500 deep": (partial(exclude_deep, "image"), 1500**2),
    "`--exclude '*/b/*'` of a tar 1,500 deep": (partial(exclude_deep, "tar"), 1500**2),
    "`--exclude '*/b/*'` of a list 1,500 deep": (partial(exclude_deep, "list"), 1500**2),
    "`verify` with a name 20,000 times in ld.so.cache": (verify_cache, 20000),
    "`extract` with 10,000 `--only`": (extract_only, 10000),
    "`write` with 10,000 `--exclude`": (exclude_many, 10000),
}


def measure(bench: Bench, top: Path, job: Job, size: int) -> float:
    top.mkdir()
    # A shell, to silence the warnings that some of the jobs cannot avoid.
    command = ("sh", "-c", 'exec vcpio "$@" 2>/dev/null', "-", *job(top, size))

    def timed() -> float:
        shutil.rmtree(top / "unpacked", ignore_errors=True)
        return clock(partial(run, *command, cwd=top))

    took = bench.race({"vcpio": timed})["vcpio"]
    # shutil.rmtree() would run out of recursion in the deep trees.
    run("rm", "-r", top)
    return took


def scaling(bench: Bench, disk: Disk) -> None:
    for work, (job, size) in JOBS.items():
        small, large = (measure(bench, disk.top / "scaling", job, n) for n in (size // 10, size))
        bench.report(Row(work, disk.name, large, "a tenth", small, at_most=LINEAR))
