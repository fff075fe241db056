"""The hooks on an installed Debian 12: their time, the image's space, and GRUB's time."""

import json
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from .measure import Bench, Row, clock, run

MACHINE = Path(__file__).parent.parent / "lib" / "machine"
WHERE = "Debian 12 on Btrfs"


def hook_and_generator(bench: Bench, root: Path, version: str) -> None:
    """The two run in turn, as under update-initramfs -u, so that both see the same machine."""
    config = root / "etc/vcpio/initrd.conf"
    hook = f"/etc/initramfs/post-update.d/00-vcpio {version} /boot/initrd.img-{version} 2>/dev/null"

    def inside(script: str) -> float:
        timed = f"start=$EPOCHREALTIME; {script} >/dev/null; echo $start $EPOCHREALTIME"
        start, end = map(float, run(MACHINE, "run", root, timed).split())
        return 1000 * (end - start)

    generators, hooks = [], []
    for _ in range(bench.rounds):
        config.write_text("")
        generators.append(inside("update-initramfs -u"))
        config.write_text("share = yes\n")
        hooks.append(inside(hook))
    ours, theirs = median(hooks), median(generators)
    bench.report(Row("the hook", WHERE, ours, "update-initramfs -u", theirs, at_most=0.1))


def grub_under_qemu(disk: Path, name: str) -> float:
    """From the line before the initrd command to the one after. The sleep lets that get out."""
    script, core = disk.with_suffix(".cfg"), disk.with_suffix(".grub")
    script.write_text(
        f"set root=hd0\nlinux /vmlinuz\necho @\ninitrd /boot/{name}\necho @\nsleep 1\nreboot\n"
    )
    modules = ("biosdisk", "btrfs", "linux", "echo", "sleep", "reboot")
    run("grub-mkimage", "-O", "i386-pc", "-p", "/", "-c", script, "-o", core, *modules)
    command = [
        "timeout",
        "300",
        "qemu-system-x86_64",
        "-accel",
        "tcg",
        "-nic",
        "none",
        "-m",
        "1024",
    ]
    command += ["-nographic", "-no-reboot", "-kernel", str(core)]
    command += ["-drive", f"file={disk},format=raw,if=virtio"]
    marks, console = [], b""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as qemu:
        while qemu.stdout and (byte := qemu.stdout.read(1)):
            console += byte
            if byte == b"@":
                marks.append(time.perf_counter())
    if len(marks) != 2 or b"error" in console:
        raise RuntimeError(f"GRUB did not load {name}: {console!r}")
    return 1000 * (marks[1] - marks[0])


def grub(bench: Bench, root: Path) -> None:
    disk = root.with_suffix(".copy")
    run("sync", "-f", root)
    run("cp", "--sparse=always", root.with_suffix(".img"), disk)
    readers: dict[str, Callable[[str], float]] = {
        "grub-fstest": lambda name: clock(
            partial(run, "grub-fstest", disk, "crc", f"/boot/{name}")
        ),
        "GRUB under TCG": partial(grub_under_qemu, disk),
    }
    for work, read in readers.items():
        times = bench.race({name: partial(read, name) for name in ("stock", "raw", "shared")}, 0.5)
        for name in ("raw", "shared"):
            bench.report(Row(work, f"{WHERE}, {name}", times[name], "stock", times["stock"]))


def machine(bench: Bench, scratch: Path) -> None:
    root = scratch / "machine"
    run(MACHINE, "make", root, "btrfs")
    image = next(root.glob("boot/initrd.img-*"))
    stock, raw, shared = (root / "boot" / name for name in ("stock", "raw", "shared"))
    run("cp", "--reflink=never", image, stock)
    run("vcpio", "write", "-q", "--flatten", "--reflink=never", stock, "-o", raw)
    hook_and_generator(bench, root, image.name.removeprefix("initrd.img-"))
    image.rename(shared)
    run("btrfs", "filesystem", "sync", root)
    own = json.loads(run("vcpio", "explain", "--json", shared))["exclusive_bytes"] / 1e6
    note = f"its size is {shared.stat().st_size / 1e6:.1f} MB"
    size = stock.stat().st_size / 1e6
    bench.report(Row("own space", WHERE, own, "stock", size, "MB", at_most=0.15, note=note))
    grub(bench, root)
