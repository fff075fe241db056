"""mount --each: Debian's image and a common folder below a small overlay for each host."""

import os
import shutil
import subprocess
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .disk import Disk
from .measure import Bench, Row, Word, clock, run
from .reading import read_through

CLIENTS = 64


def make_hosts(disk: Disk, count: int) -> Path:
    hosts = disk.top / f"fleet/hosts{count}"
    for number in range(count):
        etc = hosts / f"h{number}/etc"
        (etc / "ssh").mkdir(parents=True)
        (etc / "hostname").write_text(f"h{number}\n")
        (etc / "ssh/host_key.pub").write_bytes(os.urandom(600))
    return hosts


def ready(disk: Disk, *arguments: Word) -> float:
    took = clock(lambda: subprocess.run(("vcpio", "mount", *arguments, disk.mnt), check=True))
    disk.unmount()
    return took


def cached_megabytes() -> float:
    return int(Path("/proc/meminfo").read_text().split("\nCached:")[1].split()[0]) * 1024 / 1e6


def read_end(path: Path) -> None:
    """Builds and pins the archive as a whole fetch does, and leaves out the base's bytes."""
    with path.open("rb", buffering=0) as file:
        file.seek(-4096, os.SEEK_END)
        file.read()


def fetch_all(
    disk: Disk, hosts: Path, common: list[Path], fetch: Callable[[Path], object]
) -> tuple[float, float, float]:
    """The milliseconds for each host, the daemon's peak MB, and the most that the cache grew."""
    with disk.mounted("--pin", "--each", hosts, *common), ThreadPoolExecutor(CLIENTS) as clients:
        archives = [host / "initramfs.cpio" for host in disk.mnt.iterdir()]
        cached, is_done = [cached_megabytes()], threading.Event()

        def sample() -> None:
            while not is_done.wait(0.2):
                cached.append(cached_megabytes())

        sampler = threading.Thread(target=sample)
        sampler.start()
        took = clock(lambda: list(clients.map(fetch, archives)))
        is_done.set()
        sampler.join()
        return took / len(archives), disk.peak_memory(), max(cached) - cached[0]


def fleet(bench: Bench, disk: Disk, initrd: Path) -> None:
    few, many = make_hosts(disk, 1000), make_hosts(disk, 10000)
    common = [Path(shutil.copy(initrd, disk.top / "fleet/base.img")), disk.top / "fleet/common"]
    run("cp", "-aL", "/etc/skel", common[1])
    disk.sync()
    times = bench.race(
        {
            "single": partial(ready, disk, *common, few / "h0"),
            "few": partial(ready, disk, "--each", few, *common),
            "many": partial(ready, disk, "--each", many, *common),
        }
    )
    each, peak, cache = fetch_all(disk, few, common, read_through)
    where = f"{disk.name}, 1,000 hosts"
    bench.report(Row("ready", where, times["few"], "one mount", times["single"], at_most=2))
    note = f"{each:.0f} ms a host; the page cache grew by {cache:.0f} MB"
    bench.report(Row("peak", where, peak, "allowed", 100, "MB", at_most=1, note=note))
    few_time, few_peak, _ = fetch_all(disk, few, common, read_end)
    many_time, many_peak, _ = fetch_all(disk, many, common, read_end)
    where, tenth = f"{disk.name}, 10,000 hosts", "1,000 hosts"
    bench.report(Row("ready", where, times["many"], "one mount", times["single"], at_most=2))
    bench.report(Row("each open", where, many_time, tenth, few_time, at_most=1.2))
    bench.report(Row("peak", where, many_peak, tenth, few_peak, "MB", at_most=10))
    shutil.rmtree(disk.top / "fleet")
