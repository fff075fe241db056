"""Variants of a stack, on any two of which `verify`, `diff --times` and the model must agree."""

import itertools
import json
import stat
from pathlib import Path

from generate import Generator
from nodes import ANY, Node, walk
from sources import Image, Segment, names_by_node
from stack import Stack, vcpio

# Against the first, the second keeps every link count, and the third every first name too.
GROUPINGS = ["ad bc", "ab cd", "ac bd"]
CHANGES = ["mode", "owner", "mtime", "data", "links"]


def top_layer(generator, file, grouping, symlink_mode=0o777, change=None):
    """An image with hard links that only their grouping tells apart, and a symlink."""
    nodes = {"s": Node(stat.S_IFLNK | symlink_mode, data=b"a")}
    for group in grouping.split():
        nodes |= dict.fromkeys(group, file.copy())
    if change == "links":
        nodes["a"] = file.copy()
    elif change:
        others = dict(mode=file.mode ^ 0o010, owner=(9, 9), mtime=9, data=b"other")
        setattr(nodes["a"], change, others[change])
    folder = f"{generator.top}-variant"
    members = [(generator.with_slash(generator.spelt(folder)), Node())]
    members += [(generator.spelt(f"{folder}/{n}"), node) for n, node in sorted(nodes.items())]
    return Image([Segment(members, generator.compression(), data_first=generator.chance(0.5))])


def variants(stack, generator):
    file = generator.node(generator.random.choice([stat.S_IFREG] * 3 + [stat.S_IFIFO]))
    change = generator.random.choice([c for c in CHANGES if file.is_file or c != "data"])
    layers = {text.replace(" ", "-"): top_layer(generator, file, text) for text in GROUPINGS}
    layers["symlink-mode"] = top_layer(generator, file, GROUPINGS[0], symlink_mode=0o755)
    layers[change] = top_layer(generator, file, GROUPINGS[0], change=change)
    found = [Stack.of(f"{stack.name}/{name}", [layer], stack) for name, layer in layers.items()]
    lower = Path(stack.name, "lower")
    lower.mkdir()
    return [*found, Stack(str(lower), stack.sources[:-1], stack.paths[:-1], [], stack.excludes)]


def is_comparable(stack):
    """`verify` also reports what an image loses and what it loads early, and `diff` does not."""
    model = stack.model
    return stack.sources and model and not model.flaws and "kernel" not in model.root.children


def expectations(old, new):
    """Returns the names that must be reported, those that may be, and whether only the grouping
    of hard links differs. The model knows no mtimes of folders. Of a group whose partners differ,
    a name need not be reported while the group's size and first name are the same."""
    sides = [{".": model.root, **dict(walk(model.root))} for model in (old, new)]
    groups = [names_by_node(side) for side in sides]
    changed, regrouped, open_ = sides[0].keys() ^ sides[1].keys(), set(), set()
    for name in sides[0].keys() & sides[1].keys():
        a, b = (side[name] for side in sides)
        of_a, of_b = sorted(groups[0][a]), sorted(groups[1][b])
        has_times = not a.is_folder and ANY not in (a.mtime, b.mtime)
        facts = [
            (node.mode, node.owner, node.data, node.device, len(names), has_times and node.mtime)
            for node, names in ((a, of_a), (b, of_b))
        ]
        if facts[0] != facts[1]:
            changed.add(name)
        elif of_a[0] != of_b[0]:
            regrouped.add(name)
        elif of_a != of_b or not has_times:
            open_.add(name)
    return changed | regrouped, open_, bool(regrouped and not changed)


def faults_of_pair(first, second, tally):
    (old, old_model), (new, new_model) = first, second
    verify, diff = vcpio("verify", "--json", old, new), vcpio("diff", "--json", "--times", old, new)
    if verify.returncode not in (0, 1) or diff.returncode not in (0, 1):
        return [f"{old} and {new}: {verify.stderr}{diff.stderr}"]
    errors, changes = json.loads(verify.stdout)["errors"], json.loads(diff.stdout)
    by_verify, by_diff = ({item["name"] for item in items} for items in (errors, changes))
    required, allowed, is_regrouped = expectations(old_model, new_model)
    tally["regrouped" if is_regrouped else "different" if required else "same"] += 1
    faults = [
        f"{command} has status {run.returncode} for {len(names)} differences"
        for command, run, names in (("verify", verify, by_verify), ("diff", diff, by_diff))
        if run.returncode != bool(names)
    ]
    faults += [f"diff misses {name}" for name in sorted(required - by_diff)]
    faults += [f"diff invents {name}" for name in sorted(by_diff - required - allowed)]
    faults += [f"only verify: {e['message']}" for e in errors if e["name"] not in by_diff]
    faults += [
        f"only diff: {change['name']} {change['change']} {' '.join(change['differs'])}"
        for change in changes
        if change["name"] not in by_verify
    ]
    return [f"{old} and {new}: {fault}" for fault in faults]


def faults(stack, seed, tally):
    """Counts in `tally` how many pairs are the same, different, or only regrouped."""
    if (found := stack.faults()) or not is_comparable(stack):
        return found
    generator = Generator(f"{seed} variants", stack.name)
    stacks = [variant for variant in variants(stack, generator) if is_comparable(variant)]
    for variant in stacks:
        if found := variant.faults():
            return [f"{variant.name}: {fault}" for fault in found]
    images = [(variant.output, variant.model) for variant in stacks if variant.model]
    if found := stacks[0].faults_of_flattening():
        return found
    images.append((Path(stacks[0].name, "flat"), stacks[0].model))
    for pair in itertools.combinations(images, 2):
        found += faults_of_pair(*generator.random.sample(pair, 2), tally)
    return found
