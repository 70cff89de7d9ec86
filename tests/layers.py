"""Checks that imports in src/ point down only: between the layers, and among the files of each folder."""

import graphlib
import re
import sys
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "src"

# From the top down, as docs/development/architecture.md lists them. Each may use only those after it.
LAYERS = (
    "cli selftest output setup delivery collector query audit retention clients seam remote recorder changes "
    "correlate protocol command evidence ledger format json net os diagnostics english fault"
).split()
# These do no I/O and read no clock, so they use nothing but each other and the two leaves at the end.
PURE = ["correlate", "protocol", "command", "format", "json", "english", "fault"]
IMPURE_STD = re.compile(r"\b(std::(fs|net|env|process|thread)|Instant|SystemTime)\b")
PRINTING = re.compile(r"\b(e?println!|e?print!|dbg!|(io|anstream)::std(out|err)\(\))")
# `os` hands the standard streams to the relays, and the built-in server answers on stdout.
MAY_PRINT = ["cli", "selftest", "os"]


def code_of(path):
    """A file's text without its comments and its unit tests."""
    text = path.read_text().split("#[cfg(test)]\nmod tests {")[0]
    return re.sub(r"^\s*//.*$", "", text, flags=re.M)


def paths_in(text, start):
    """The paths whose first part matches `start`, with `a::{b, c}` given as `a::b` and `a::c`."""
    for prefix, group in re.findall(rf"(?<![\w:])((?:{start})(?:::\w+)*)(?:::\{{([^}}]*)\}})?", text):
        for rest in filter(None, map(str.strip, group.split(","))) if group else [""]:
            yield [part for part in f"{prefix}::{rest.split(' ')[0]}".split("::") if part]


def file_of(folder, name):
    """The child of `folder` that is, or defines, `name`. `mod` stands for the folder's own mod.rs."""
    children = {child.stem for child in folder.iterdir()}
    if name in children:
        return name
    text = code_of(folder / "mod.rs")
    return next((path[0] for path in paths_in(text, "|".join(children)) if path[-1] == name), "mod")


def check(path, imports):
    """Yields what is wrong with one file, and adds its imports of its siblings to `imports`."""
    place = list(path.relative_to(SOURCE).with_suffix("").parts)
    module = place[:-1] if place[-1] == "mod" else place
    layer, text = place[0], code_of(path)
    if layer in PURE and IMPURE_STD.search(text):
        yield f"{path} is in a pure layer, and uses {IMPURE_STD.search(text)[0]}"
    if layer not in MAY_PRINT and PRINTING.search(text):
        yield f"{path} prints; return the message, or emit it through Diagnostics"
    if place[-1] == "mod" and re.search(r"\bfn ", text):
        imports[path.parent]["mod"] |= {child.stem for child in path.parent.iterdir()} - {"mod"}
    for used in paths_in(text, "crate|super"):
        ups = used.count("super")
        used = module[: len(module) - ups] + used[ups:] if ups else used[1:]
        shared = next((at for at, (a, b) in enumerate(zip(place, used, strict=False)) if a != b), None)
        if shared == 0:
            is_allowed = LAYERS.index(used[0]) > LAYERS.index(layer) and (layer not in PURE or used[0] in PURE)
            if not is_allowed:
                yield f"{path} may not use {used[0]}"
        elif shared:
            folder = SOURCE.joinpath(*place[:shared])
            imports[folder][place[shared]] |= {file_of(folder, used[shared])} - {place[shared]}


def main():
    imports = defaultdict(lambda: defaultdict(set))
    problems = []
    for path in sorted(SOURCE.rglob("*.rs")):
        if path.stem != "main" and not re.search(r"(^|/|_)tests?\b", str(path.relative_to(SOURCE))):
            problems += check(path, imports)
    for folder, graph in imports.items():
        try:
            graphlib.TopologicalSorter(graph).prepare()
        except graphlib.CycleError as error:
            problems.append(f"{folder} has an import circle: {' <- '.join(error.args[1])}")
    sys.exit("\n".join(problems) or None)


main()
