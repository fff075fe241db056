"""From a list of programs and modules to an archive, against dracut-install and 3cpio."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .disk import Disk
from .layering import LINEAR
from .measure import Bench, Row, Word, clock, fsync, run
from .opening import cost
from .writing import BLOCKS

PROGRAMS = "bash ls cat mount modprobe mkfs.xfs mkfs.btrfs strace find grep sed tar gzip ps dmesg"
MODULES = "xfs btrfs ext4 loop virtio_pci virtio_blk virtio_net dm-crypt nvme overlay"
PEERS = """
    dracut-install -D /staging -l -a {programs} &&
    dracut-install -D /staging --kerneldir /lib/modules/{version} -m {modules} &&
    cd /staging && find . | sort | 3cpio --create --data-align 4096 /out
"""


@contextmanager
def installed_system(disk: Disk, dracut_install: Path) -> Iterator[tuple[Path, str]]:
    """A root on this filesystem in which both contenders run, and its kernel's version."""
    root, text = disk.top / "system", disk.top / "system.list"
    tools = [Path(shutil.which(name) or name) for name in ("vcpio", "3cpio")] + [dracut_install]
    lines = [f"program {PROGRAMS} sh cp ldd sort " + " ".join(map(str, tools))]
    lines += [f"slink /usr/bin/{tool.name} {tool} 777 0 0" for tool in tools]
    lines += ["library libelf.so.1 libkmod.so.2", f"tree /lib/modules {disk.originals['modules']}"]
    lines += ["file /etc/ld.so.conf /etc/ld.so.conf 644 0 0", "dir /proc 755 0 0"]
    lines += ["tree /etc/ld.so.conf.d /etc/ld.so.conf.d", "nod /dev/null 666 0 0 c 1 3"]
    lines += ["slink /lib usr/lib 777 0 0", "dir /usr/lib 755 0 0"]
    text.write_text("\n".join(lines))
    run("vcpio", "extract", text, "-C", root)
    version = next((root / "lib/modules").iterdir()).name
    run("depmod", "-b", root, version)
    (root / "guest.list").write_text(f"program {PROGRAMS}\nmodule {MODULES}\n")
    run("mount", "-t", "proc", "proc", root / "proc")
    try:
        yield root, version
    finally:
        run("umount", root / "proc")
        shutil.rmtree(root)


def write_guest(bench: Bench, disk: Disk, root: Path, version: str) -> None:
    def timed(*command: Word, syncs: bool) -> float:
        shutil.rmtree(root / "staging", ignore_errors=True)
        (root / "staging").mkdir()
        (root / "out").unlink(missing_ok=True)
        disk.clear()
        took = clock(partial(run, "chroot", root, *command))
        return took + (0 if syncs else clock(partial(fsync, root / "out")))

    write = ("vcpio", "write", "-q", "--kver", version, "/guest.list", "-o", "/out")
    peers = PEERS.format(programs=PROGRAMS, modules=MODULES, version=version)
    ours = partial(timed, *write, syncs=True)
    times = bench.race({"vcpio": ours, "peers": partial(timed, "sh", "-c", peers, syncs=False)})
    ours()
    run(BLOCKS, "shared", root / "out", root)
    rival, note = "dracut-install, 3cpio", "every whole block is shared"
    where = f"{disk.name} guest"
    bench.report(Row("by name", where, times["vcpio"], rival, times["peers"], faster=15, note=note))


def open_guest(bench: Bench, disk: Disk, root: Path, version: str) -> None:
    def timed_open() -> float:
        return clock(lambda: os.close(os.open(disk.archive, os.O_RDONLY)))

    def resolved_again() -> float:
        os.utime(root / "usr/bin")
        disk.clear()
        return timed_open()

    def unchanged() -> float:
        disk.clear()
        return timed_open()

    with disk.mounted("--sysroot", root, "--kver", version, root / "guest.list"):
        times = bench.race({"unchanged": unchanged, "resolve": resolved_again}, scale=3)
    where = f"{disk.name} guest"
    bench.report(Row("open", where, times["unchanged"], "resolving", times["resolve"], at_most=0.2))


def all_modules(bench: Bench, disk: Disk, root: Path, version: str) -> None:
    names = sorted(path.stem for path in (root / "lib/modules").rglob("*.ko"))
    costs = []
    for chosen in (names[::10], names):
        (root / "modules.list").write_text("".join(f"module {name}\n" for name in chosen))
        places = ("--sysroot", root, "--kver", version)
        costs.append(cost(disk, "write", "-q", *places, root / "modules.list", "-o", disk.out))
    (few_time, few_peak), (time, peak) = costs
    where = f"{disk.name}, {len(names)} modules"
    bench.report(Row("by name", where, time, "a tenth", few_time, at_most=LINEAR))
    bench.report(Row("peak, by name", where, peak, "a tenth", few_peak, "MB", at_most=LINEAR))


def guest(bench: Bench, disk: Disk, dracut_install: Path) -> None:
    with installed_system(disk, dracut_install) as (root, version):
        for measure in (write_guest, open_guest, all_modules):
            measure(bench, disk, root, version)
