"""Unpacking Debian's compressed image: extract, and --share-with."""

import json
import shutil
from functools import partial
from pathlib import Path

from .disk import Disk
from .layering import LINEAR
from .measure import Bench, Row, Word, clock, run

PEAK_MB = 64


def extract(bench: Bench, disk: Disk, initrd: Path) -> None:
    into = disk.top / "extracted"

    def timed(*command: Word) -> float:
        shutil.rmtree(into, ignore_errors=True)
        into.mkdir()
        disk.clear()
        return clock(partial(run, *command, "-C", into))

    times = bench.race(
        {
            "vcpio": partial(timed, "vcpio", "extract", initrd),
            "3cpio": partial(timed, "3cpio", "--extract", initrd),
        }
    )
    shutil.rmtree(into)
    where = f"{disk.name}, Debian's zstd image"
    bench.report(Row("extract", where, times["vcpio"], "3cpio", times["3cpio"], at_most=0.9))


def share(bench: Bench, disk: Disk, initrd: Path) -> None:
    command = ("vcpio", "write", "--json", "--share-with", disk.tree("distro"), initrd)

    def timed(*words: Word) -> float:
        disk.clear()
        return clock(partial(run, *words, "-o", disk.out))

    times = bench.race(
        {"vcpio": partial(timed, *command), "zstd": partial(timed, "zstd", "-qdc", initrd)}
    )
    where = f"{disk.name}, Debian's zstd image"
    bench.report(Row("--share-with", where, times["vcpio"], "zstd -d", times["zstd"], at_most=3))
    disk.clear()
    run(*command, "-o", disk.out)
    disk.sync()
    own = json.loads(run("vcpio", "explain", "--json", disk.out))["exclusive_bytes"] / 1e6
    stock = initrd.stat().st_size / 1e6
    bench.report(Row("its own space", where, own, "the image", stock, "MB", at_most=0.25))


def cost(disk: Disk, *words: Word) -> tuple[float, float]:
    """The milliseconds, and the peak in MB."""
    record = disk.top / "peak"
    disk.clear()
    took = clock(partial(run, "time", "-f", "%M", "-o", record, "vcpio", *words))
    return took, int(record.read_text()) * 1024 / 1e6


def tenfold(bench: Bench, disk: Disk, initrd: Path) -> None:
    """Ten times the entries and the bytes, and ten times the bytes alone."""
    tree, top = disk.tree("distro"), disk.top / "tenfold"
    for number in range(10):
        (top / "entries").mkdir(parents=True, exist_ok=True)
        run("cp", "-a", "--reflink", tree, top / "entries" / str(number))
    firsts: dict[int, Path] = {}
    for file in (path for path in tree.rglob("*") if path.is_file() and not path.is_symlink()):
        longer = top / "bytes" / file.relative_to(tree)
        longer.parent.mkdir(parents=True, exist_ok=True)
        first = firsts.setdefault(file.stat().st_ino, longer)
        if first == longer:
            longer.write_bytes(file.read_bytes() * 10)
        else:
            longer.hardlink_to(first)
    jobs = {"usual": (initrd, tree)}
    for name in ("entries", "bytes"):
        jobs[name] = (top / f"{name}.img", top / name)
        run("vcpio", "write", "-q", "--compress", "zstd", top / name, "-o", jobs[name][0])
    for work in ("--share-with", "extract"):
        costs = {}
        for name, (image, twins) in jobs.items():
            into = top / f"extracted-{name}"
            sharing = ("write", "-q", "--share-with", twins, image, "-o", disk.out)
            costs[name] = cost(
                disk, *(("extract", image, "-C", into) if work == "extract" else sharing)
            )
        for name, (took, peak) in costs.items():
            where = f"{disk.name}, " + ("Debian's image" if name == "usual" else f"10x the {name}")
            bench.report(Row(f"peak, {work}", where, peak, "limit", PEAK_MB, "MB", at_most=1))
            if name != "usual":
                bench.report(Row(work, where, took, "1x", costs["usual"][0], at_most=LINEAR))
    shutil.rmtree(top)
