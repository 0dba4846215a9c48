"""Runs the end-to-end tests in Debian's kernels."""

import argparse
import base64
import gzip
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from guest import KERNELS, boot, kernel_of
from image import ROOT, fetch_languages, pack

KERNEL_TROUBLE = re.compile(
    r"Kernel panic|Oops|\bBUG:|Internal error|general protection fault|WARNING: CPU"
    r"|rcu.*stall|blocked for more than"
)
RESULTS = ROOT / "build/results"
# What a kernel runs by default, where that is more than the short set.
MARKERS = {"x86-5.10": "short or extremes", "x86-newest": "short or extremes or newest"}
LANGUAGE_KERNELS = ["arm64-6.12"]


class Guest(NamedTuple):
    """One boot of a kernel, which runs the tests that these pytest markers choose."""

    name: str
    kernel: str
    markers: str
    files: tuple = ()
    options: str = ""


SYSTEMD = Guest(
    "systemd", "x86-6.1", "systemd", options="systemd.unit=tests.service systemd.show_status=no"
)


def judge(text, in_time):
    """The guest's test results, with one more for the health of its kernel."""
    found = re.search(r"^results: (\S+)$", text, re.MULTILINE)
    suites = ElementTree.Element("testsuites")
    if found:
        suites = ElementTree.fromstring(gzip.decompress(base64.b64decode(found[1])))

    trouble = KERNEL_TROUBLE.search(text)
    problem = (
        (trouble and f"the kernel said: {trouble[0]}")
        or (not in_time and "the guest hung")
        or (
            not re.search("Python exited with [01]$", text, re.MULTILINE)
            and "the tests stopped early"
        )
        or (suites.find(".//testcase") is None and "the guest ran no test")
    )
    case = ElementTree.SubElement(suites, "testcase", name="kernel stayed healthy")
    if problem:
        ElementTree.SubElement(case, "failure", message=problem)
    return suites


def choose_guests(options):
    kernels = [name for name in options.kernel or KERNELS if name not in (options.without or [])]
    if options.build:
        files = (options.build,)
        return [Guest(f"{each}-{options.build.name}", each, "build", files) for each in kernels]

    guests = []
    for kernel in kernels:
        markers = MARKERS.get(kernel, "short")
        if options.all or options.tests:
            markers = "guest or short or extremes"
        guests.append(Guest(kernel, kernel, f"({markers}) and not host"))
    if SYSTEMD.kernel in kernels and not options.tests:
        guests.append(SYSTEMD)
    if options.systemd:
        return [SYSTEMD]
    for kernel in LANGUAGE_KERNELS if not options.tests or options.languages else []:
        if kernel in kernels:
            tree = fetch_languages(KERNELS[kernel][0])
            guests.insert(0, Guest(f"{kernel}-languages", kernel, "languages", (tree,)))
    return [each for each in guests if each.markers == "languages" or not options.languages]


def pytest_arguments(guest, options):
    # These import or read what guests lack.
    absent = ["delivery", "exports", "flame_graph", "formats", "questions", "top"]
    return [
        *["-m", "pytest", "--color=no", "-vv", "--junitxml", "/results.xml", "--durations=5"],
        *["-o", "python_files=test_*.py guest_*.py"],
        *[f"--ignore=tests/e2e/test_{name}.py" for name in absent],
        "--ignore-glob=tests/e2e/test_*page*.py",
        *["-m", guest.markers, "-k", options.tests or ""],
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", action="append", choices=KERNELS, help="only this one")
    parser.add_argument("--without", action="append", choices=KERNELS, help="all but this one")
    parser.add_argument("-k", dest="tests", help="only these tests, as pytest's -k chooses them")
    parser.add_argument("--all", action="store_true", help="every test that can run in a guest")
    parser.add_argument("--systemd", action="store_true", help="only the guest that runs systemd")
    parser.add_argument("--build", type=Path, help="only try /emberline in this root of its own")
    parser.add_argument("--languages", action="store_true", help="only Java and Node, on arm64")
    parser.add_argument("--prepare", action="store_true", help="only fetch and build")
    parser.add_argument("--jobs", type=int, default=2, help="how many guests run at once")
    options = parser.parse_args()

    print("fetching and building", flush=True)
    guests = choose_guests(options)
    RESULTS.mkdir(parents=True, exist_ok=True)
    results = {guest: RESULTS / f"vm-{guest.name}.xml" for guest in guests}
    for stale in results.values():
        stale.unlink(missing_ok=True)

    images = {each: pack(each) for each in {KERNELS[guest.kernel][0] for guest in guests}}
    kernels = {guest.kernel: kernel_of(guest.kernel) for guest in guests}

    if options.prepare:
        return

    def test(guest):
        start = time.monotonic()
        text, in_time = boot(
            guest.kernel,
            kernels[guest.kernel],
            images[KERNELS[guest.kernel][0]],
            pytest_arguments(guest, options),
            seconds=3600 if options.all or options.tests else 900,
            files=guest.files,
            options=guest.options,
            label=guest.name,
        )
        suites = judge(text, in_time)
        ElementTree.ElementTree(suites).write(results[guest])
        failures = [
            each.get("message") for each in suites.iter() if each.tag in ("failure", "error")
        ]
        if failures:
            print(re.sub(r"(?m)^results: .*", "", text)[-20000:], failures[-1], sep="\n")
        print(
            f"{guest.name}: {'FAILED' if failures else 'ok'} in {time.monotonic() - start:.0f} s",
            flush=True,
        )

    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(test, guests))
    sys.exit(subprocess.run([ROOT / "scripts/tally", *results.values()]).returncode)


if __name__ == "__main__":
    main()
