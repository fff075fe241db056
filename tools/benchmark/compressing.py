"""--compress: a live archive after an edit, and a whole one against the compressors' programs."""

import os
import shutil
import statistics
from functools import partial
from pathlib import Path

from .disk import Disk
from .measure import Bench, Row, clock, fsync, run

EDITS = 40
LISTER = "find . | LC_ALL=C sort | "
PIPES = {
    "zstd": {
        "3cpio": "3cpio --create | zstd -q -3 -T0",
        "cpio": "cpio -o -H newc --quiet | zstd -q -3 -T0",
    },
    "gzip": {"3cpio": "3cpio --create | pigz -6", "cpio": "cpio -o -H newc --quiet | pigz -6"},
}


def piped(disk: Disk, tree: Path, pipe: str, syncs: bool = True) -> float:
    disk.clear()
    took = clock(partial(run, "sh", "-c", f'{LISTER}{pipe} >"$0"', disk.out, cwd=tree))
    return took + (clock(partial(fsync, disk.out)) if syncs else 0)


def edit_to_open(disk: Disk, tree: Path) -> list[float]:
    """Small files from all over the tree, since the chunks differ in size."""
    small = sorted(
        p
        for p in tree.rglob("*")
        if p.is_file() and not p.is_symlink() and p.stat().st_size < 65536
    )
    times = []
    with disk.mounted("--compress", "zstd", tree):
        for file in small[:: len(small) // EDITS]:
            with open(file, "ab") as edited:
                edited.write(b"edit")
            times.append(clock(lambda: os.close(os.open(disk.archive, os.O_RDONLY))))
        run("sh", "-c", 'vcpio write -q --compress zstd "$0" -o - | cmp - "$1"', tree, disk.archive)
    return times


def live(bench: Bench, disk: Disk) -> None:
    tree, tenfold = disk.fresh_copy("distro", "edited"), disk.top / "tenfold"
    tenfold.mkdir()
    for number in range(10):
        run("cp", "-a", tree, tenfold / str(number))
    disk.sync()
    rival = bench.race({"cpio": partial(piped, disk, tree, PIPES["zstd"]["cpio"], False)})["cpio"]
    times = edit_to_open(disk, tree)
    usual, large = statistics.median(times), statistics.median(edit_to_open(disk, tenfold))
    work, note = "edit to open, zstd", f"the slowest took {max(times):.1f} ms"
    bench.report(
        Row(work, f"{disk.name} distro", usual, "find, cpio, zstd", rival, faster=15, note=note)
    )
    bench.report(Row(work, f"{disk.name}, ten times distro", large, "distro", usual, at_most=2))
    shutil.rmtree(tenfold)


def write(bench: Bench, disk: Disk) -> None:
    tree, where = disk.tree("distro"), f"{disk.name} distro"

    def ours(name: str) -> float:
        disk.clear()
        return clock(partial(run, "vcpio", "write", "-q", "--compress", name, tree, "-o", disk.out))

    for name, pipes in PIPES.items():
        peers = {peer: partial(piped, disk, tree, pipe) for peer, pipe in pipes.items()}
        times = bench.race({"vcpio": partial(ours, name), **peers})
        best = min(peers, key=times.__getitem__)
        peers[best]()
        theirs = disk.out.stat().st_size / 1e6
        ours(name)
        run("sh", "-c", 'vcpio verify "$0" "$1" 2>/dev/null', disk.out, tree)
        work, size = f"`write --compress {name}`", disk.out.stat().st_size / 1e6
        bench.report(Row(work, where, times["vcpio"], best, times[best], at_most=1))
        bench.report(Row(f"{work}, size", where, size, best, theirs, "MB", at_most=1.03))
