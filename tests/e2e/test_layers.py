"""The folders of the source depend on one another as docs/architecture.md says."""

import re

import pytest
from harness import ROOT

pytestmark = pytest.mark.unprivileged
READERS = {"recording", "analysis", "export"}


def includes():
    """Each pair of a folder and another that it includes from, with an example."""
    found = {}
    for path in (ROOT / "src").rglob("*.[ch]"):
        own = path.relative_to(ROOT / "src").parts[0]
        for other in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE):
            if other != own:
                found[own, other] = path.name
    return found


def test_a_folder_includes_only_those_before_it():
    table = (ROOT / "docs/architecture.md").read_text()
    order = re.findall(r"^\| `src/(\w+)/`", table, re.MULTILINE)
    assert sorted(order) == sorted(path.name for path in (ROOT / "src").iterdir() if path.is_dir())
    found = includes()
    assert ("recorder", "capture") in found
    assert {
        pair: name for pair, name in found.items() if sorted(pair, key=order.index)[0] == pair[0]
    } == {}


def test_reading_a_recording_needs_no_capture():
    used = {other for own, other in includes() if own in READERS}
    assert "model" in used and not used & {"capture", "recorder", "bpf"}


def test_watch_and_trace_use_only_the_public_interface():
    cli = ROOT / "cli"
    waiting = [*cli.glob("watch*"), *cli.glob("trace/*"), *cli.glob("session.*")]
    seen, outside = set(), set()
    while waiting:
        seen.add(path := waiting.pop())
        for name in re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE):
            if not (cli / name).exists():
                outside.add(name)
            elif cli / name not in seen:
                waiting.append(cli / name)
    assert {name for name in outside if not name.startswith("base/")} == {"emberline.h"}
