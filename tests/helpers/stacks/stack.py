"""One stack of sources: what the model expects of it, and what vcpio does."""

import itertools
import subprocess
from pathlib import Path

import kernel
import newc
from generate import Generator
from model import Model, Refused, Unspecified
from nodes import EARLY, describe, differences, digest, read_folder, walk
from sources import Image


def vcpio(*arguments):
    return subprocess.run(["vcpio", *arguments], capture_output=True, text=True, timeout=60)


def predict(sources):
    """Returns the model, or else why vcpio must refuse."""
    model = Model()
    try:
        for source in sources:
            source.apply(model)
    except Refused as refusal:
        return None, str(refusal)
    model.finish()
    return model, None


class Stack:
    def __init__(self, name, sources, paths, options):
        self.name, self.sources, self.paths, self.options = name, sources, paths, options
        self.output = Path(name, "image")
        self.model, self.refusal = predict(sources)

    @classmethod
    def generate(cls, seed, name):
        """Most sources that would be refused are drawn again, or few tall stacks would be built."""
        generator = Generator(seed, name)
        Path(name).mkdir()
        sources, paths, height = [], [], generator.height()
        for attempt in itertools.count():
            source, path = generator.source(), Path(name, str(attempt))
            source.save(path)
            try:
                _, refusal = predict([*sources, source])
            except Unspecified:
                continue
            if refusal and generator.chance(0.8):
                continue
            sources.append(source)
            paths.append(path)
            if refusal or len(sources) == height:
                return cls(name, sources, paths, generator.options())

    @classmethod
    def of(cls, name, sources, below=None):
        """Saves the sources, and lays them over those of the stack `below`."""
        Path(name).mkdir()
        paths = [Path(name, str(index)) for index in range(len(sources))]
        for source, path in zip(sources, paths, strict=True):
            source.save(path)
        if below:
            return cls(name, below.sources + sources, below.paths + paths, below.options)
        return cls(name, sources, paths, [])

    def keeps_to_itself(self):
        """A symlink may lead out of the top folder, and others make the folders of early files."""
        return (
            self.model
            and self.model.root.children.keys() <= {self.name, "kernel"}
            and not any(name.startswith("kernel") for name in self.model.flaws)
        )

    def faults(self):
        run = vcpio("write", "-q", "--no-sync", *self.options, *self.paths, "-o", self.output)
        said = f"status {run.returncode}: {run.stderr.strip()}"
        errors = [line for line in run.stderr.splitlines() if "vcpio: warning" not in line]
        named = len(errors) == 1 and any(str(path) in errors[0] for path in self.paths)
        refused = run.returncode == 1 and named and not self.output.exists()
        if refused and (self.refusal or self.model.may_refuse):
            self.model, self.refusal = None, self.refusal or errors[0]
            return []
        if self.refusal:
            return [f"expected a refusal, since {self.refusal}, got {said}"]
        if run.returncode != 0:
            return [f"expected an image, got {said}"]
        if self.model.flaws and not any(name in run.stderr for name in self.model.flaws):
            return [f"expected a warning about {self.model.flaws}, got {said}"]
        return self.faults_of_image() or self.faults_of_verify()

    def faults_every_way(self):
        faults = self.faults()
        if faults or not self.model:
            return faults
        return self.faults_of_flattening() or self.faults_of_extracting()

    def ended_paths(self):
        """The paths, with a trailer behind each image, or it might be taken for one that is cut."""
        for source, path in zip(self.sources, self.paths, strict=True):
            last = source.members[-1] if isinstance(source, Image) and source.members else None
            if last and not last.compressed and last.name != "TRAILER!!!":
                data, path = path.read_bytes(), Path(f"{path}.ended")
                path.write_bytes(newc.padded(data) + newc.trailer())
            yield path

    def faults_of_flattening(self):
        """It also brings early files to the front that the kernel would not have found."""
        flat, again = Path(self.name, "flat"), Path(self.name, "again")
        for sources, output in ((self.ended_paths(), flat), ([flat], again)):
            run = vcpio("write", "--flatten", "--no-sync", *self.options, *sources, "-o", output)
            if run.returncode != 0:
                return [f"--flatten: {run.stderr}"]
        members = list(newc.decode(flat.read_bytes()))
        faults = differences(describe(self.model.root), describe(kernel.unpack(members)))
        if not set(self.model.early_files()) <= set(kernel.early_files(members)):
            faults.append("--flatten: an early file is no longer loaded")
        if flat.read_bytes() != again.read_bytes():
            faults.append("--flatten: a second run changes the bytes")
        return faults

    def faults_of_extracting(self):
        folder = Path(self.name, "extracted")
        run = vcpio("extract", *self.ended_paths(), "-C", folder)
        if run.returncode != 0:
            return [f"extract: {run.stderr}"]
        expected = describe(self.model.root)
        return differences(expected, describe(read_folder(folder, {})) | {".": expected["."]})

    def faults_of_image(self):
        try:
            # A boot loader may put another image behind it.
            members = list(newc.decode(newc.padded(self.output.read_bytes()) + newc.trailer()))
        except newc.Unreadable as cause:
            return [f"the kernel cannot read the image: {cause}"]
        faults = differences(describe(self.model.root), describe(kernel.unpack(members)))
        expected, got = self.model.early_files(), kernel.early_files(members)
        if expected != got:
            expected, got = ([(n, digest(data)[:8]) for n, data in f] for f in (expected, got))
            faults.append(f"early files: expected {expected}, got {got}")
        return faults

    def faults_of_verify(self):
        run = vcpio("verify", self.output, *self.paths)
        said = run.stdout + run.stderr
        # A later source's early file brings its folders to the front, which mends an earlier loss.
        mended = {name for name, _ in walk(self.model.root) if name.startswith(EARLY)}
        if flaws := set(self.model.flaws) - mended:
            right = run.returncode == 1 and any(name in said for name in flaws)
        else:
            right = run.returncode == 0
        return [] if right else [f"verify: status {run.returncode}: {said.strip()}"]

    def __str__(self):
        sources = (f"{path}: {it}" for path, it in zip(self.paths, self.sources, strict=True))
        return "\n".join([f"vcpio write {' '.join(self.options)}", *sources])
