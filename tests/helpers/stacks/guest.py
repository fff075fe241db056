"""The program that describes a guest's files, and the reader of its report."""

import re
import shutil
import stat
from pathlib import Path

import newc
from nodes import Node

# The report has a serial port to itself, so that no message of the kernel lands inside a line.
INIT = """#!/guest/busybox sh
/guest/busybox --install -s /guest
export PATH=/guest
each() { find . -path ./guest -prune -o "$@"; }
mkdir /guest/sys
mount -t sysfs none /guest/sys
{
	each -print | xargs stat -c 'node %n %f %u %g %Y %t %T %i %N'
	each -type f -print | xargs md5sum | sed 's/^/data /'
	md5sum /guest/sys/firmware/acpi/tables/SSDT* | sed 's/^/table /'
	dmesg | grep -Ei 'initrd|initramfs|cpio' | sed 's/^/log /'
	echo end
} >/guest/report
stty -F /guest/port raw
gzip -1 </guest/report >/guest/port
stty -F /guest/port raw
poweroff -f
"""
BUILT_IN = ("dev", "root")


def archive():
    """Has no entry for the root, and is raw, so it changes nothing for the images that follow."""
    program = stat.S_IFREG | 0o755
    entries = {
        "guest": Node(),
        "guest/busybox": Node(program, data=Path(shutil.which("busybox")).read_bytes()),
        "guest/init": Node(program, data=INIT.encode()),
        "guest/port": Node(stat.S_IFCHR | 0o600, device=(4, 65)),
    }
    return b"".join(newc.encode(newc.Member(*entry)) for entry in entries.items()) + newc.trailer()


def join(images):
    """The program is first, to report a failure too. Trailers keep the hard links apart."""
    return newc.trailer().join([archive(), *map(newc.padded, images)])


class Report:
    def __init__(self, path, contents):
        """`contents` maps the digests of the sources' files to their data."""
        lines = newc.decompress(path.read_bytes())[0].decode().splitlines()
        assert lines[-1] == "end", "the guest's report is cut short"
        self.log = [line for line in lines if line.startswith("log ")]
        self.tables = sorted(line.split()[1] for line in lines if line.startswith("table "))
        self.early_names = sorted(re.findall(r"found in initrd \[(.*?)\]", "\n".join(self.log)))
        nodes, inodes = {}, {}
        for line in lines:
            kind, *words = line.split()
            if kind == "node" and words[0].partition("/")[2].split("/")[0] not in BUILT_IN:
                name, mode, uid, gid, mtime, major, minor, inode, *_, target = words
                node = Node(int(mode, 16), (int(uid), int(gid)), int(mtime))
                node.device = int(major, 16), int(minor, 16)
                node.data = target.strip("'").encode() if node.is_symlink else b""
                node = nodes[name] = inodes.setdefault(inode, node)
                parent, _, last = name.rpartition("/")
                if parent:
                    nodes[parent].add(last, node)
            elif kind == "data":
                nodes[words[1]].data = contents.get(words[0], words[0].encode())
        self.root = nodes["."]
