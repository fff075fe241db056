"""Container images as sources: against unpacking one first, and at ten times the size."""

import shutil
from functools import partial
from pathlib import Path

from .disk import Disk
from .layering import LINEAR
from .measure import Bench, Row, clock, fsync, run
from .opening import cost
from .writing import PEERS

TOP = Path(__file__).parents[2]
IMAGES = TOP / "tests/helpers/images"
PEAK_MB = 100


def rootfs_tar(scratch: Path) -> Path:
    tar = scratch / "rootfs.tar"

    if not tar.exists():
        packages = "--include=systemd-sysv,linux-image-cloud-amd64"
        run(TOP / "tools/lib/machine", "bootstrap", "trixie", tar, "--variant=minbase", packages)
    return tar


def rootfs(bench: Bench, disk: Disk, scratch: Path) -> None:
    tar, layout, unpacked = rootfs_tar(scratch), disk.top / "layout", disk.top / "unpacked"

    run("umoci", "init", "--layout", layout)
    run("umoci", "new", "--image", f"{layout}:x")
    run("umoci", "raw", "add-layer", "--image", f"{layout}:x", tar)
    write = ("write", "-q", layout, "-o", disk.out)

    def clear() -> None:
        shutil.rmtree(unpacked, ignore_errors=True)
        disk.clear()

    def ours() -> float:
        clear()
        return clock(partial(run, "vcpio", *write))

    def unpack_and_pack() -> None:
        run("umoci", "--log=error", "raw", "unpack", "--image", f"{layout}:x", unpacked)
        run("sh", "-c", "find . | sort | " + PEERS["3cpio"], disk.out, cwd=unpacked)
        fsync(disk.out)

    def theirs() -> float:
        clear()
        return clock(unpack_and_pack)

    times = bench.race({"vcpio": ours, "umoci": theirs}, 0.6)
    where = f"{disk.name} rootfs, as one gzip layer"
    bench.report(Row("write", where, times["vcpio"], "umoci, 3cpio", times["umoci"], faster=2))
    theirs()
    peak = cost(disk, *write)[1]
    run("vcpio", "diff", disk.out, unpacked)
    bench.report(Row("peak", where, peak, "limit", PEAK_MB, "MB", at_most=1))
    clear()
    shutil.rmtree(layout)


def time_layers(bench: Bench, disk: Disk, layers: int, entries: int) -> float:
    """Each layer adds files to a common folder, removes half of the last one's, and empties one."""
    top = disk.top / "layers"
    top.mkdir()
    for layer in range(layers):
        names = [f"d/{layer}-{n}=x" for n in range(entries)]
        names += [f"d/.wh.{layer - 1}-{n}" for n in range(0, entries, 2)]
        run(IMAGES, "tar", f"{layer}.tar", "o/.wh..wh..opq", f"o/{layer}=x", *names, cwd=top)
    run(IMAGES, "layout", "oci", "x", *(f"{layer}.tar" for layer in range(layers)), cwd=top)
    write = partial(
        run, "vcpio", "write", "-q", "--force", "--no-sync", "oci", "-o", "out", cwd=top
    )
    took = bench.race({"vcpio": partial(clock, write)})["vcpio"]
    shutil.rmtree(top)
    return took


def growth(bench: Bench, disk: Disk) -> None:
    for work, small, large in (
        ("500 layers of 200 files", (50, 200), (500, 200)),
        ("5 layers of 40,000 files", (5, 4000), (5, 40000)),
    ):
        times = [time_layers(bench, disk, *size) for size in (small, large)]
        bench.report(Row(work, disk.name, times[1], "a tenth", times[0], at_most=LINEAR))
