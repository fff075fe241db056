"""Runs each measurement on XFS and on Btrfs, and prints a Markdown table."""

import argparse
import re
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from . import (
    chart,
    compressing,
    containers,
    fleet,
    installed,
    layering,
    naming,
    opening,
    reading,
    running,
    scaling,
    serving,
    writing,
)
from .disk import Disk
from .measure import Bench


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", default="", help="a pattern for FILESYSTEM-NAME, as in xfs-warm")
    parser.add_argument("--chart", type=Path, help="draw the warm writers into this SVG file")
    paths = "scratch initrd modules kernel generic-kernel busybox vng nginx release dracut-install"
    for name in paths.split():
        parser.add_argument(f"--{name}", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()

    measurements: dict[str, Callable[[Bench, Disk], None]] = {
        "warm": writing.warm,
        "reflink": writing.reflink,
        "cold": writing.cold,
        "dirty": writing.dirty,
        "unchanged": writing.unchanged,
        "blob": writing.blob,
        "stage": lambda bench, disk: writing.stage(bench, disk, options.initrd, options.release),
        "list": lambda bench, disk: reading.listing(bench, disk, options.initrd),
        "boot": lambda bench, disk: reading.booting(bench, disk, options.kernel),
        "sequential": reading.sequential,
        "scattered": reading.scattered,
        "scale": reading.scale,
        "refresh": lambda bench, disk: reading.refresh(bench, disk, options.release),
        "second": layering.second_source,
        "growth": layering.growth,
        "scaling": scaling.scaling,
        "extract": lambda bench, disk: opening.extract(bench, disk, options.initrd),
        "share": lambda bench, disk: opening.share(bench, disk, options.initrd),
        "tenfold": lambda bench, disk: opening.tenfold(bench, disk, options.initrd),
        "container": lambda bench, disk: containers.rootfs(bench, disk, options.scratch),
        "layers": containers.growth,
        "guest": lambda bench, disk: naming.guest(bench, disk, options.dracut_install),
        "fleet": lambda bench, disk: fleet.fleet(bench, disk, options.initrd),
        "live": compressing.live,
        "compress": compressing.write,
        "first": lambda bench, disk: serving.first_open(bench, disk, options.scratch),
        "nginx": lambda bench, disk: serving.through_nginx(
            bench, disk, options.scratch, options.initrd, options.nginx
        ),
    }
    bench = Bench(options.rounds)
    print("| Work | Where | vcpio | Against | Ratio | Target | Note |\n" + "|---" * 7 + "|")
    for kind in ("xfs", "btrfs"):
        names = [name for name in measurements if re.search(options.only, f"{kind}-{name}")]
        if not names:
            continue
        with closing(Disk(kind, options.scratch, options.initrd, options.modules)) as disk:
            for name in names:
                measurements[name](bench, disk)
    if re.search(options.only, "qemu-run"):
        running.against_qemu(bench, options.scratch, options.kernel, options.busybox)
    if re.search(options.only, "qemu-virtme"):
        running.against_virtme(bench, options.generic_kernel, options.busybox, options.vng)
    if re.search(options.only, "btrfs-machine"):
        installed.sharing(bench, options.scratch)
    if re.search(options.only, "btrfs-dracut"):
        installed.dracut(bench, options.scratch)
    if options.chart:
        options.chart.write_text(chart.draw(bench.writers))


main()
