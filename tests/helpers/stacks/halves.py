"""A stack as a host of `mount --each`: its two halves must unpack as the archive of write does."""

import random
import subprocess
from pathlib import Path

import kernel
import newc
from nodes import describe, differences


def unpacked(data):
    members = list(newc.decode(data))
    return describe(kernel.unpack(members)), kernel.early_files(members)


def differences_of(expected, got):
    (tree, early), (other, other_early) = unpacked(expected), unpacked(got)
    return differences(tree, other) + ["the early files differ"] * (early != other_early)


def fetch(stack, options):
    """The whole archive and its halves, or None if the mount or the host is refused."""
    hosts, point = Path(stack.name, "hosts"), Path(stack.name, "mnt")
    hosts.mkdir()
    point.mkdir()
    (hosts / "h").symlink_to(stack.paths[-1].resolve())
    command = ["vcpio", "mount", *options, "--each", hosts, *stack.inputs[:-1], point]
    if subprocess.run(command, capture_output=True).returncode != 0:
        return None
    try:
        return [(point / f"h/{name}.cpio").read_bytes() for name in ("initramfs", "common", "host")]
    except OSError as failure:
        return failure
    finally:
        subprocess.run(["umount", point], check=True)


def faults(stack, tally):
    draw = random.Random(stack.name)
    options = [*stack.options, "--owner=keep", *["--pin"] * draw.randrange(2)]
    if draw.randrange(3) == 0:
        options.append("--program=/usr/bin/true")
    written = [word for word in options if word != "--pin"]
    run = subprocess.run(["vcpio", "write", *written, *stack.inputs, "-o-"], capture_output=True)
    if run.returncode != 0 or not stack.model or (files := fetch(stack, options)) is None:
        return []
    if isinstance(files, OSError):
        return [f"the host is refused: {files}"]
    whole, common, own = files
    tally["whole" if own == run.stdout else "shared"] += 1
    # Boot loaders pad each file, GRUB to 4 bytes and iPXE to a page.
    joined = [common + bytes(-len(common) % unit) + own for unit in (1, 4, 4096)]
    found = [fault for data in joined for fault in differences_of(run.stdout, data)]
    streams = []
    list(newc.decode(whole, streams=streams))
    found += ["the halves are not the whole"] * (whole != joined[0] or not common or not own)
    # A common file that a host only overrides stays, and so does its data.
    return found + (stack.faults_of_removal(streams) if own == run.stdout else [])
