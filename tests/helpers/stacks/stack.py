"""One stack of sources: what the model expects of it, and what vcpio does."""

import itertools
import re
import subprocess
from pathlib import Path

import kernel
import newc
from excludes import kept_members
from generate import Generator
from model import Model, Refused, Unspecified
from nodes import EARLY, describe, differences, digest, read_folder, walk
from sources import Image, Tar

TOO_MANY_WARNINGS = "warnings in all"


def vcpio(*arguments):
    return subprocess.run(["vcpio", *arguments], capture_output=True, text=True, timeout=60)


def whiteouts_of(sources):
    return [name for it in sources if isinstance(it, Tar) for name, *_ in it.whiteouts()]


def merged(sources, excludes, flattened):
    model = Model(excludes, flattened)
    for source in sources:
        source.apply(model)
    model.finish()
    return model


def predict(sources, excludes):
    """Returns the model, or else why vcpio must refuse. Which images a whiteout strikes is found
    with all of them flattened, since forwarding one that is struck could be refused."""
    try:
        everything = range(1, len(sources) + 1)
        may_strike = excludes or whiteouts_of(sources)
        struck = merged(sources, excludes, everything).struck if may_strike else ()
        return merged(sources, excludes, struck), None
    except Refused as refusal:
        return None, str(refusal)


class Stack:
    def __init__(self, name, sources, paths, options, excludes=()):
        self.name, self.sources, self.paths, self.options = name, sources, paths, options
        self.excludes = excludes
        self.inputs = [*(f"--exclude={pattern}" for pattern in excludes), *paths]
        self.output = Path(name, "image")
        self.model, self.refusal = predict(sources, excludes)

    @classmethod
    def generate(cls, seed, name):
        """Most sources that would be refused are drawn again, or few tall stacks would be built."""
        generator = Generator(seed, name)
        Path(name).mkdir()
        sources, paths, height = [], [], generator.height()
        excludes = generator.excludes()
        for attempt in itertools.count():
            source, path = generator.source(len(sources)), Path(name, str(attempt))
            source.save(path)
            try:
                _, refusal = predict([*sources, source], excludes)
            except Unspecified:
                continue
            if refusal and generator.chance(0.8):
                continue
            sources.append(source)
            paths.append(path)
            if refusal or len(sources) == height:
                return cls(name, sources, paths, generator.options(), excludes)

    @classmethod
    def of(cls, name, sources, below=None):
        """Saves the sources, and lays them over those of the stack `below`."""
        Path(name).mkdir()
        paths = [Path(name, str(index)) for index in range(len(sources))]
        for source, path in zip(sources, paths, strict=True):
            source.save(path)
        if below:
            sources, paths = below.sources + sources, below.paths + paths
            return cls(name, sources, paths, below.options, below.excludes)
        return cls(name, sources, paths, [])

    def keeps_to_itself(self):
        """A symlink may lead out of the top folder, and others make the folders of early files."""
        return (
            self.model
            and self.model.root.children.keys() <= {self.name, "kernel"}
            and not any(name.startswith("kernel") for name in self.model.flaws)
        )

    def removes_only_its_own(self):
        return all(self.name in name for name in [*self.excludes, *whiteouts_of(self.sources)])

    def faults(self):
        run = vcpio("write", "--no-sync", *self.options, *self.inputs, "-o", self.output)
        said = f"status {run.returncode}: {run.stderr.strip()}"
        remarks = "vcpio: warning", "is flattened, since"
        errors = [line for line in run.stderr.splitlines() if not any(r in line for r in remarks)]
        named = len(errors) == 1 and any(str(path) in errors[0] for path in self.paths)
        refused = run.returncode == 1 and named and not self.output.exists()
        if refused and (self.refusal or self.model.may_refuse):
            self.model, self.refusal = None, self.refusal or errors[0]
            return []
        if self.refusal:
            return [f"expected a refusal, since {self.refusal}, got {said}"]
        if run.returncode != 0:
            return [f"expected an image, got {said}"]
        is_told = any(text in run.stderr for text in [*self.model.flaws, TOO_MANY_WARNINGS])
        if self.model.flaws and not is_told:
            return [f"expected a warning about {self.model.flaws}, got {said}"]
        return self.faults_of_image() or self.faults_of_remarks(run) or self.faults_of_verify()

    def faults_of_remarks(self, run):
        expected = sorted(str(self.paths[number - 1]) for number in self.model.flattened)
        got = sorted(re.findall(r"(\S+): is flattened, since", run.stderr))
        faults = [f"flattened: expected {expected}, got {got}"] * (expected != got)
        closed = re.findall(r"closes /(\S*),", run.stderr)
        is_told = set(self.model.closed) <= set(closed) or TOO_MANY_WARNINGS in run.stderr
        if not is_told or closed and not self.model.may_close:
            faults.append(f"closed folders: expected {self.model.closed}, got {closed}")
        return faults

    def faults_of_removal(self, streams):
        """A file repeats five random bytes, unless it is an ACPI table."""
        return [
            f"the data of a removed file is in the output: md5 {digest(data)[:8]}"
            for data in self.model.removed_data
            if any(data[:36] in stream for stream in streams)
        ]

    def faults_of_compression(self, members):
        if "--compress" in self.options:
            return []
        images = {n: it for n, it in enumerate(self.sources, 1) if isinstance(it, Image)}
        flat = [member for n in self.model.flattened for member in images.pop(n).members]
        left = [m for m in kept_members(self.excludes, flat) if m.name != newc.TRAILER]
        kept = {member.compressed for member in flat} - {""}
        if not any(member.compressed for member in left):
            kept.add("")
        contents = {member.node.data for member in flat if member.node.is_file} - {b""}
        faults = [
            f"{member.name}: expected compression {kept}, got {member.compressed!r}"
            for member in members
            if member.node.data in contents
            and member.compressed not in kept
            and not member.name.startswith(EARLY)
        ]
        output = self.output.read_bytes()
        return faults + [
            f"{self.paths[n - 1]} is not forwarded"
            for n, image in images.items()
            if all(member.compressed for member in image.members)
            and len(getattr(image, "segments", ())) == 1
            and self.paths[n - 1].read_bytes().rstrip(b"\0") not in output
        ]

    def faults_every_way(self):
        faults = self.faults()
        if faults or not self.model:
            return faults
        return self.faults_of_flattening() or self.faults_of_extracting()

    def faults_of_flattening(self):
        """It also brings early files to the front that the kernel would not have found."""
        flat, again = Path(self.name, "flat"), Path(self.name, "again")
        for sources, output in ((self.inputs, flat), ([flat], again)):
            run = vcpio("write", "--flatten", "--no-sync", *self.options, *sources, "-o", output)
            if run.returncode != 0:
                return [f"--flatten: {run.stderr}"]
        streams = []
        members = list(newc.decode(flat.read_bytes(), streams=streams))
        faults = differences(describe(self.model.root), describe(kernel.unpack(members)))
        faults += self.faults_of_removal(streams)
        if not set(self.model.early_files()) <= set(kernel.early_files(members)):
            faults.append("--flatten: an early file is no longer loaded")
        if flat.read_bytes() != again.read_bytes():
            faults.append("--flatten: a second run changes the bytes")
        return faults

    def faults_of_extracting(self):
        folder = Path(self.name, "extracted")
        run = vcpio("extract", *self.inputs, "-C", folder)
        if run.returncode != 0:
            return [f"extract: {run.stderr}"]
        expected = describe(self.model.root)
        return differences(expected, describe(read_folder(folder, {})) | {".": expected["."]})

    def faults_of_image(self):
        # A boot loader may put another image behind it.
        data, streams = newc.padded(self.output.read_bytes()) + newc.trailer(), []
        try:
            members = list(newc.decode(data, streams=streams))
        except newc.Unreadable as cause:
            return [f"the kernel cannot read the image: {cause}"]
        faults = differences(describe(self.model.root), describe(kernel.unpack(members)))
        expected, got = self.model.early_files(), kernel.early_files(members)
        if expected != got:
            expected, got = ([(n, digest(data)[:8]) for n, data in f] for f in (expected, got))
            faults.append(f"early files: expected {expected}, got {got}")
        return faults + self.faults_of_removal(streams) + self.faults_of_compression(members)

    def faults_of_verify(self):
        run = vcpio("verify", self.output, *self.inputs)
        said = run.stdout + run.stderr
        # A later source's early file brings its folders to the front, which mends an earlier loss.
        mended = {name for name, _ in walk(self.model.root) if name.startswith(EARLY)}
        if flaws := set(self.model.forwarded_flaws) - mended:
            right = run.returncode == 1 and any(name in said for name in flaws)
        else:
            right = run.returncode == 0
        return [] if right else [f"verify: status {run.returncode}: {said.strip()}"]

    def __str__(self):
        sources = (f"{path}: {it}" for path, it in zip(self.paths, self.sources, strict=True))
        words = ["vcpio write", *self.options, *map(str, self.inputs)]
        return "\n".join([" ".join(words), *sources])
