"""An installed Debian on Btrfs, with share = yes or with dracut: time, space and the boot."""

import os
import time
from functools import partial
from pathlib import Path
from statistics import median
from subprocess import DEVNULL, PIPE, STDOUT, Popen

from .measure import Bench, Row, Word, run
from .writing import BLOCKS

MACHINE = Path(__file__).parent.parent / "lib" / "machine"
QEMU = "timeout 300 qemu-system-x86_64 -accel tcg -nic none -m 1024 -nographic -no-reboot"
CMDLINE = "console=ttyS0 panic=-1"
RECIPE = "enhanced_cpio=yes\ncompress=cat\ndo_strip=no\ntmpdir=/var/tmp\n"


def timed_inside(root: Path, script: str) -> float:
    timed = f"start=$EPOCHREALTIME; {script} &>/dev/null; echo $start $EPOCHREALTIME"
    start, end = map(float, run(MACHINE, "run", root, timed).split())
    return 1000 * (end - start)


def until_init(*arguments: Word) -> float:
    """From QEMU's start until the kernel says that it runs /init."""
    start = time.perf_counter()
    command = [*QEMU.split(), *arguments]
    with Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=STDOUT) as qemu:
        assert qemu.stdout
        for line in qemu.stdout:
            if b"Initramfs unpacking failed" in line:
                break
            if b"Run /init as init process" in line:
                took = time.perf_counter() - start
                qemu.terminate()
                return 1000 * took
        qemu.terminate()
    raise RuntimeError(f"{command} did not reach /init")


def own_megabytes(image: Path) -> float:
    run("btrfs", "filesystem", "sync", image.parent)
    return int(run(BLOCKS, "own", image)) / 1e6


def size_note(image: Path) -> str:
    return f"its size is {image.stat().st_size / 1e6:.1f} MB"


def hook_and_generator(bench: Bench, root: Path, version: str, where: str) -> None:
    """The two run in turn, as under update-initramfs -u, so that both see the same machine."""
    config = root / "etc/vcpio/initrd.conf"
    hook = f"/etc/initramfs/post-update.d/00-vcpio {version} /boot/initrd.img-{version}"
    generators, hooks = [], []
    for _ in range(bench.rounds):
        config.write_text("")
        generators.append(timed_inside(root, "update-initramfs -u"))
        config.write_text("share = yes\n")
        hooks.append(timed_inside(root, hook))
    ours, theirs = median(hooks), median(generators)
    bench.report(Row("the hook", where, ours, "update-initramfs -u", theirs, at_most=0.1))


def through_grub(disk: Path, name: str) -> float:
    script, core = disk.with_suffix(".cfg"), disk.with_suffix(".grub")
    script.write_text(f"set root=hd0\nlinux /vmlinuz {CMDLINE}\ninitrd /boot/{name}\nboot\n")
    modules = ("biosdisk", "btrfs", "linux", "boot")
    run("grub-mkimage", "-O", "i386-pc", "-p", "/", "-c", script, "-o", core, *modules)
    return until_init("-kernel", core, "-drive", f"file={disk},format=raw,if=virtio")


def sharing(bench: Bench, scratch: Path) -> None:
    root, where = scratch / "sharing", "Debian 13"
    run(MACHINE, "make", root, "btrfs", "trixie")
    image = next(root.glob("boot/initrd.img-*"))
    stock, raw, shared = (root / "boot" / name for name in ("stock", "raw", "shared"))
    run("cp", "--reflink=never", image, stock)
    run("vcpio", "write", "-q", "--flatten", "--reflink=never", stock, "-o", raw)
    hook_and_generator(bench, root, image.name.removeprefix("initrd.img-"), where)
    image.rename(shared)
    ours, theirs, note = own_megabytes(shared), own_megabytes(stock), size_note(shared)
    bench.report(Row("own space", where, ours, "stock", theirs, "MB", at_most=0.15, note=note))
    disk = root.with_suffix(".copy")
    run("cp", "--sparse=always", root.with_suffix(".img"), disk)
    boots = {file.name: partial(through_grub, disk, file.name) for file in (stock, raw, shared)}
    times = bench.race(boots, 0.5)
    for name in ("raw", "shared"):
        bench.report(Row("GRUB to /init", f"{where}, {name}", times[name], "stock", times["stock"]))


def cold_boot(root: Path, image: Path) -> float:
    """Neither the scratch filesystem nor the file behind its loop device has the image cached."""
    for path in (image, root.with_suffix(".img")):
        with open(path, "rb") as file:
            os.fsync(file)
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return until_init("-kernel", root / "vmlinuz", "-initrd", image, "-append", CMDLINE)


def dracut(bench: Bench, scratch: Path) -> None:
    """The three figures by which dracut's own proposal for reflinks was judged."""
    root, where = scratch / "dracut", "Debian 12"
    run(MACHINE, "make", root, "btrfs")
    version = next(root.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-")
    timed_inside(root, "apt-get install -y --no-install-recommends dracut initramfs-tools-")
    (root / "usr/lib/dracut/dracut-cpio").symlink_to("/usr/libexec/vcpio/dracut-cpio")
    (root / "root/vcpio.conf").write_text(RECIPE)
    options = {"stock": "", "zstd": "--zstd", "vcpio": "--conf /root/vcpio.conf"}
    images = {name: root / "boot" / name for name in options}
    runs = {
        name: partial(timed_inside, root, f"dracut --force {words} /boot/{name} {version}")
        for name, words in options.items()
    }
    times = bench.race(runs, 0.5)
    own = {name: own_megabytes(image) for name, image in images.items()}
    boots = bench.race({name: partial(cold_boot, root, image) for name, image in images.items()})
    for rival in ("stock", "zstd"):
        bench.report(Row("a dracut run", where, times["vcpio"], rival, times[rival]))
        note = size_note(images["vcpio"])
        bench.report(Row("own space", where, own["vcpio"], rival, own[rival], "MB", note=note))
        bench.report(Row("QEMU to /init", where, boots["vcpio"], rival, boots[rival]))
