"""A fleet's common half: what a host's first open costs, and 1,000 hosts through nginx."""

import os
import shutil
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .containers import rootfs_tar
from .disk import Disk
from .fleet import make_hosts
from .measure import Bench, Row, Word, clock, run

HOSTS, CLIENTS, PEAK_MB = 1000, 16, 150
CONFIGURATION = """daemon off; pid nginx.pid; worker_processes 4; events {{}}
http {{
    access_log off; sendfile on;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
    uwsgi_temp_path t; scgi_temp_path t;
    server {{ listen 127.0.0.1:{port}; root {root}; }}
}}"""


def first_open(bench: Bench, disk: Disk, scratch: Path) -> None:
    hosts, top = make_hosts(disk, 200), disk.top / "fleet"
    tar, folder, single = (
        Path(shutil.copy(rootfs_tar(scratch), top)),
        top / "rootfs",
        top / "single",
    )
    for empty in folder, single:
        empty.mkdir()
    run("tar", "-xf", tar, "-C", folder)
    (single / "file").write_text("one")
    disk.sync()

    def opens(option: str, base: Path) -> float:
        with disk.mounted(option, "--each", hosts, base):
            paths = [host / "initramfs.cpio" for host in disk.mnt.iterdir()]
            return 1000 * statistics.median(clock(partial(open_and_close, p)) for p in paths)

    for option in "--pin", "--compress=zstd":
        bases = {"folder": folder, "tar": tar, "single": single}
        times = bench.race(
            {name: partial(opens, option, base) for name, base in bases.items()}, 0.4
        )
        for name in "folder", "tar":
            work, where = f"a host's first open, `{option}`", f"{disk.name} rootfs as a {name}"
            bench.report(
                Row(work, where, times[name], "one file", times["single"], "µs", at_most=2)
            )
    shutil.rmtree(top)


def open_and_close(path: Path) -> None:
    os.close(os.open(path, os.O_RDONLY))


@contextmanager
def served(nginx: Path, root: Path, folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "nginx.conf").write_text("user root; " + CONFIGURATION.format(port=port, root=root))
    with subprocess.Popen((nginx, "-p", folder, "-e", "stderr", "-c", "nginx.conf")) as server:
        try:
            while not (folder / "nginx.pid").exists() and server.poll() is None:
                time.sleep(0.01)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


def fetch(folder: Path, urls: list[str]) -> float:
    (folder / "urls").write_text("".join(f"url = {url}\noutput = /dev/null\n" for url in urls))
    options = (
        "-sf",
        "--no-progress-meter",
        "--fail-early",
        "--noproxy",
        "*",
        "-Z",
        "--parallel-immediate",
    )
    return clock(
        partial(run, "curl", *options, "--parallel-max", str(CLIENTS), "-K", folder / "urls")
    )


def through_nginx(bench: Bench, disk: Disk, scratch: Path, initrd: Path, nginx: Path) -> None:
    hosts, top = make_hosts(disk, HOSTS), disk.top / "fleet"
    static, peaks = top / "static", {}
    settings: dict[str, tuple[Word, ...]] = {
        "distro, zstd": ("--compress=zstd", disk.tree("distro")),
        "Debian's image, pinned": ("--pin", Path(shutil.copy(initrd, top))),
    }

    def from_mount(url: str, arguments: tuple[Word, ...], *names: str) -> float:
        with disk.mounted("--each", hosts, *arguments):
            paths = [f"{disk.mnt.name}/h{n}/{name}.cpio" for n in range(HOSTS) for name in names]
            took = fetch(top, [f"{url}/{path}" for path in paths])
            peaks[names] = disk.peak_memory()
        return took

    with served(nginx, scratch, top) as url:
        for base, arguments in settings.items():
            with disk.mounted("--each", hosts, *arguments):
                static.write_bytes((disk.mnt / "h0/initramfs.cpio").read_bytes())
            disk.sync()
            ways = {"two files": ("common", "host"), "one file": ("initramfs",)}
            contenders = {
                way: partial(from_mount, url, arguments, *names) for way, names in ways.items()
            }
            plain = partial(fetch, top, [f"{url}/{static.relative_to(scratch)}"] * HOSTS)
            times = bench.race({**contenders, "static": plain}, 0.3)
            where = f"{disk.name} {base}"
            for (way, names), most in zip(ways.items(), (1.5, 2.8), strict=True):
                work = f"1,000 hosts through nginx, as {way}"
                bench.report(
                    Row(work, where, times[way], "a static file", times["static"], at_most=most)
                )
                bench.report(
                    Row(f"peak, as {way}", where, peaks[names], "allowed", PEAK_MB, "MB", at_most=1)
                )
    shutil.rmtree(top)
