"""Checks vcpio against a model, on random stacks of sources. As root, in an empty folder.

stacks check SEED COUNT   builds each stack, and unpacks it as the kernel would
stacks flat SEED COUNT    the same, and also flattens and extracts it
stacks joined SEED COUNT  the same as check, and joins the images as ./image, for a guest
stacks merged SEED COUNT ROOT [OPTION...]
                          makes ./image in one run of vcpio, from COUNT stacks that have early
                          files; ROOT is what sets the root last: none, list or image
stacks spellings          the same as flat and joined, for each kind of member named a/ or a/. over
                          each thing that a can be
stacks pairs SEED COUNT   runs verify and diff on every pair of the variants of each stack
stacks halves SEED COUNT  mounts each stack with its last source as a host of --each
stacks same IMAGE IMAGE   checks that the kernel would make the same of both
stacks compare REPORT      checks what that guest wrote to its second serial port
stacks describe IMAGE     prints what the kernel would make of any image

The files of a stack on which vcpio and the model disagree are kept.
"""

import itertools
import pickle
import shutil
import sys
from collections import Counter
from pathlib import Path

import guest
import halves
import kernel
import newc
import pairs
import spellings
from nodes import EARLY, describe, differences, digest, walk
from sources import Image
from stack import Stack


def random_stacks(seed, count):
    return (Stack.generate(seed, f"s{index}") for index in range(int(count)))


def built(stacks, find_faults=Stack.faults):
    outcomes = Counter()
    for stack in stacks:
        if faults := find_faults(stack):
            print(f"stack {stack.name}:", *faults, stack, "", sep="\n", file=sys.stderr)
            outcomes["wrong"] += 1
            continue
        outcomes["refused" if stack.refusal else "built"] += 1
        if stack.model:
            images = sum(isinstance(source, Image) for source in stack.sources)
            outcomes["mixed"] += 0 < len(stack.model.flattened) < images
            outcomes["removing"] += bool(stack.model.removed_data)
            yield stack
        shutil.rmtree(stack.name)
    print(
        *(f"{name} {outcomes[name]}" for name in ("built", "refused", "mixed", "removing", "wrong"))
    )
    if outcomes["wrong"]:
        sys.exit(1)


def check(seed, count):
    for _ in built(random_stacks(seed, count)):
        pass


def flat(seed, count):
    for _ in built(random_stacks(seed, count), Stack.faults_every_way):
        pass


def paired(seed, count):
    tally = Counter()
    for _ in built(random_stacks(seed, count), lambda stack: pairs.faults(stack, seed, tally)):
        pass
    print(*(f"{name} {tally[name]}" for name in ("same", "different", "regrouped")))


def mounted(seed, count):
    tally = Counter()
    for _ in built(random_stacks(seed, count), lambda stack: halves.faults(stack, tally)):
        pass
    print(*(f"{name} {tally[name]}" for name in ("shared", "whole")))


def same(*images):
    if faults := halves.differences_of(*(Path(image).read_bytes() for image in images)):
        sys.exit("\n".join(faults))


def save_for_guest(images, models, alone):
    Path("image").write_bytes(guest.join(images))
    Path("expected").write_bytes(pickle.dumps((models, alone)))


def join(stacks):
    stacks = filter(Stack.keeps_to_itself, stacks)
    images, models = zip(*((s.output.read_bytes(), s.model) for s in stacks), strict=True)
    save_for_guest(images, models, alone=False)


def joined(seed, count):
    join(built(random_stacks(seed, count)))


def spelt():
    join(built(spellings.stacks(), Stack.faults_every_way))


def merged(seed, count, root, *options):
    stacks = (Stack.generate(seed, f"s{index}") for index in itertools.count())
    suitable = (s for s in stacks if s.keeps_to_itself() and s.model.early and not s.model.flaws)
    suitable = filter(Stack.removes_only_its_own, suitable)
    # The winner has a root of each kind before it, and sources that name none after it.
    roots = [] if root == "none" else ["list", "image", root]
    roots += ["none"] * (int(count) - len(roots))
    chosen = [next(s for s in suitable if s.model.root_from == kind) for kind in roots]
    sources = [source for stack in chosen for source in stack.sources]
    paths = [path for stack in chosen for path in stack.paths]
    Path("all").mkdir()
    whole = Stack("all", sources, paths, options, [p for s in chosen for p in s.excludes])
    assert whole.model, f"these stacks do not go together, since {whole.refusal}"
    if faults := whole.faults():
        sys.exit("\n".join([*faults, str(whole)]))
    save_for_guest([whole.output.read_bytes()], [whole.model], alone=True)


def is_shared(name):
    """In a joined image these are left as the last stack has them."""
    return name == "." or any(prefix.startswith(f"{name}/") for prefix in EARLY)


def compare(path):
    models, alone = pickle.loads(Path("expected").read_bytes())
    contents = {digest(n.data): n.data for model in models for _, n in walk(model.root)}
    report = guest.Report(Path(path), contents)
    got = describe(report.root)
    expected = {name: line for model in models for name, line in describe(model.root).items()}
    faults = [line for line in report.log if "failed" in line or "exceeding" in line]
    simulated = kernel.unpack(newc.decode(Path("image").read_bytes()))
    del simulated.children["guest"]
    faults += [f"kernel.py is wrong: {line}" for line in differences(describe(simulated), got)]
    if alone:
        tables = [file for file in models[0].early_files() if "/acpi/" in file[0]]
        wanted = [name for name, _ in tables], sorted(digest(data) for _, data in tables)
        if wanted != (report.early_names, report.tables):
            faults.append(f"tables: expected {wanted}, got {report.early_names, report.tables}")
    else:
        expected, got = ({n: d[n] for n in d if not is_shared(n)} for d in (expected, got))
    if faults := faults + differences(expected, got):
        sys.exit("\n".join(faults))
    print(f"names {len(got)} tables {len(report.tables)} root {describe(report.root)['.']}")


def show(image):
    for name, line in describe(kernel.unpack(newc.decode(Path(image).read_bytes()))).items():
        print(name, line)


if __name__ == "__main__":
    commands = dict(
        check=check,
        flat=flat,
        joined=joined,
        spellings=spelt,
        pairs=paired,
        merged=merged,
        halves=mounted,
        same=same,
        compare=compare,
        describe=show,
    )
    commands[sys.argv[1]](*sys.argv[2:])
