"""What many sources cost, and what a second one adds."""

import os
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .disk import Disk
from .measure import Bench, Row, Word, clock, run
from .reading import edit_then_open

# Ten times the job may take this many times as long.
LINEAR = 12


def edit_and_peak(bench: Bench, disk: Disk, file: Path, *sources: Word) -> tuple[float, float]:
    """The milliseconds from an edit to an open, and the daemon's peak in MB."""
    with disk.mounted(*sources):
        took = statistics.median(edit_then_open(disk, file)[0] for _ in range(bench.rounds))
        return took, disk.peak_memory()


def second_source(bench: Bench, disk: Disk) -> None:
    flat, one_line = disk.top / "flat", disk.top / "one.list"
    flat.mkdir()
    for number in range(50000):
        (flat / str(number)).touch()
    one_line.write_text("nod /dev/console 600 0 0 c 5 1\n")
    for name, tree, file in (
        ("one folder", flat, "7"),
        ("50 folders", disk.maildir(50), "007/007"),
    ):
        alone, alone_peak = edit_and_peak(bench, disk, tree / file, tree)
        ours, peak = edit_and_peak(bench, disk, tree / file, tree, one_line)
        where = f"{disk.name}, 50,000 files in {name}"
        bench.report(Row("edit to open, with a list", where, ours, "alone", alone, at_most=2))
        bench.report(Row("peak, with a list", where, peak, "alone", alone_peak, "MB", at_most=2))


def edit_under_grafts(bench: Bench, disk: Disk, count: int) -> float:
    top = disk.top / f"grafts{count}"
    for number in range(count):
        (top / str(number)).mkdir(parents=True)
        (top / str(number) / "file").touch()
    (top / "list").write_text("".join(f"tree /{n} {top}/{n}\n" for n in range(count)))
    return edit_and_peak(bench, disk, top / "7/file", top / "list")[0]


def write_images(bench: Bench, disk: Disk, count: int) -> float:
    top = disk.top / f"images{count}"
    top.mkdir()
    for number in range(count):
        (top / "list").write_text("".join(f"pipe /{number}/{n} 644 0 0\n" for n in range(10)))
        run("vcpio", "write", "-q", "--no-sync", "list", "-o", str(number), cwd=top)
    command = ("vcpio", "write", "-q", "--force", "--no-sync", "-o", disk.out)
    write = partial(run, *command, *map(str, range(count)), cwd=top)
    return bench.race({"write": partial(clock, write)})["write"]


def explain_deep(bench: Bench, disk: Disk, depth: int) -> float:
    data, names = disk.top / "data", disk.top / "deep.list"
    data.write_bytes(os.urandom(10))
    names.write_text("".join(f"file {'/d' * depth}/{n} {data} 644 0 0\n" for n in range(10000)))
    return bench.race({"explain": partial(clock, partial(run, "vcpio", "explain", names))})[
        "explain"
    ]


def growth(bench: Bench, disk: Disk) -> None:
    jobs: dict[str, tuple[Callable[[Bench, Disk, int], float], int]] = {
        "an edit under 20,000 `tree` lines": (edit_under_grafts, 20000),
        "`write` of 4,000 images": (write_images, 4000),
        "`explain` of 10,000 files 2,000 deep": (explain_deep, 2000),
    }
    for work, (job, size) in jobs.items():
        small, large = job(bench, disk, size // 10), job(bench, disk, size)
        bench.report(Row(work, disk.name, large, "a tenth", small, at_most=LINEAR))
