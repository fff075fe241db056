"""vcpio run, against QEMU alone and against virtme-ng."""

import os
import subprocess
from functools import partial
from pathlib import Path

from .measure import Bench, Row, Word, clock, run

# Every contender is emulated, so that the figures do not depend on whether there is KVM.
QEMU = "qemu-system-x86_64 -accel tcg -m 512 -nic none -nographic -no-reboot"
INIT = "#!/bin/busybox sh\n/bin/busybox true && echo reached\n/bin/busybox poweroff -f\n"


def launch(*command: Word) -> None:
    """virtme-ng wants a terminal, so each contender's input is one."""
    master, slave = os.openpty()
    subprocess.run(command, check=True, stdin=slave, stdout=subprocess.DEVNULL, timeout=300)
    os.close(master)
    os.close(slave)


def timed_run(kernel: Path) -> float:
    tcg = ("--qemu=-accel", "--qemu=tcg")
    return clock(partial(launch, "vcpio", "run", *tcg, "--kernel", kernel, "--", "true"))


def against_qemu(bench: Bench, scratch: Path, kernel: Path, busybox: Path) -> None:
    init, text, image = (scratch / name for name in ("bare.init", "bare.list", "bare.cpio"))
    init.write_text(INIT)
    text.write_text(f"file /init {init} 755 0 0\nfile /bin/busybox {busybox} 755 0 0\n")
    run("vcpio", "write", "-q", text, "-o", image)
    qemu: list[Word] = [*QEMU.split(), "-kernel", kernel, "-initrd", image]
    qemu += ["-append", "console=ttyS0 quiet panic=-1"]
    assert "reached" in run("sh", "-c", 'exec "$@" </dev/null', "-", *qemu)
    bare = partial(clock, partial(launch, *qemu))
    times = bench.race({"vcpio": partial(timed_run, kernel), "bare": bare})
    rival = "QEMU, a busybox archive"
    bench.report(
        Row("`run -- true`", "cloud kernel", times["vcpio"], rival, times["bare"], at_most=1.15)
    )


def against_virtme(bench: Bench, kernel: Path, busybox: Path, vng: Path) -> None:
    """The kernel must have 9p, which Debian's cloud kernel lacks."""
    command: list[Word] = ["env", f"PATH={vng.parent}:{os.environ['PATH']}", vng, "--disable-kvm"]
    command += ["--force-9p", "--cpus", "1", "--memory", "512M", "--busybox", busybox]
    theirs = partial(clock, partial(launch, *command, "--run", kernel, "--", "true"))
    times = bench.race({"vcpio": partial(timed_run, kernel), "vng": theirs}, 0.3)
    note = "virtme-ng shares the host's root and runs udev"
    bench.report(
        Row("`run -- true`", "generic kernel", times["vcpio"], "virtme-ng", times["vng"], note=note)
    )
