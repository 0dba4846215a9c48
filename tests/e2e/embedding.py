"""Builds and runs the programs that print what the library gives them."""

import json
from collections import defaultdict

from harness import ROOT, run


def build_with_sanitizers(source, folder):
    """Links a program with the sanitized shared library, so a leak or a stale pointer fails."""
    library, program = ROOT / "build/sanitized/src", folder / source.stem
    flags = ["-g", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"]
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-lemberline"]
    run("gcc", *flags, "-I", ROOT / "include", source, *linking, "-o", program)
    return program


def shown(*command, **options):
    """The objects that tests/programs/show.h has printed, by what they are."""
    result = run(*command, **options)
    assert result.stderr == ""
    objects = defaultdict(list)
    for each in map(json.loads, result.stdout.splitlines()):
        objects[each.pop("is")].append(each)
    return objects
