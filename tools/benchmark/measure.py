"""Timing contenders in turn, and the table of results."""

import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

Timed = Callable[[], float]
Word = str | Path


def run(*command: Word, cwd: Path | None = None) -> str:
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def clock(action: Callable[[], object]) -> float:
    """The milliseconds that the action takes."""
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def fsync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    os.fsync(fd)
    os.close(fd)


@dataclass
class Row:
    work: str
    where: str
    ours: float
    rival: str
    theirs: float
    unit: str = "ms"
    # At most one target: how many times as fast as the rival, or what part of it at most.
    faster: float | None = None
    at_most: float | None = None
    note: str = ""

    def result(self) -> str:
        if self.faster is not None:
            return f"{self.theirs / self.ours:.2f}x as fast"
        return f"{self.ours / self.theirs:.2f} of it"

    def target(self) -> str:
        if self.faster is not None:
            return f"{self.faster:g}x: " + verdict(self.theirs / self.ours >= self.faster)
        if self.at_most is not None:
            return f"{self.at_most:.3g}: " + verdict(self.ours / self.theirs <= self.at_most)
        return ""

    def __str__(self) -> str:
        ours, theirs = f"{self.ours:.1f} {self.unit}", f"{self.rival}: {self.theirs:.1f}"
        cells = [self.work, self.where, ours, theirs, self.result(), self.target(), self.note]
        return "| " + " | ".join(cells) + " |"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**miss**"


@dataclass
class Bench:
    rounds: int
    # For the chart: the median of each writer, on each workload.
    writers: dict[str, dict[str, float]] = field(default_factory=dict)

    def race(self, contenders: Mapping[str, Timed], scale: float = 1) -> dict[str, float]:
        """The median of each, after a round to warm up. The order is shuffled, since what a
        filesystem has just freed affects whoever comes next."""
        names = list(contenders)
        times: dict[str, list[float]] = {name: [] for name in names}
        for turn in range(1 + max(round(self.rounds * scale), 1)):
            for name in random.Random(turn).sample(names, len(names)):
                times[name].append(contenders[name]())
        return {name: statistics.median(values[1:]) for name, values in times.items()}

    def report(self, row: Row) -> None:
        print(row, flush=True)
