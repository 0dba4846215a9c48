"""Runs the end-to-end tests in Debian's kernels."""

import argparse
import base64
import gzip
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

from guest import KERNELS, boot, kernel_of
from image import ROOT, pack

KERNEL_TROUBLE = re.compile(
    r"Kernel panic|Oops|\bBUG:|Internal error|general protection fault|WARNING: CPU"
    r"|rcu.*stall|blocked for more than"
)
RESULTS = ROOT / "build/results"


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", action="append", choices=KERNELS, help="only this one")
    parser.add_argument("--without", choices=KERNELS, help="all but this one")
    parser.add_argument("-k", dest="tests", help="only these tests, as pytest's -k chooses them")
    parser.add_argument("--all", action="store_true", help="every test that can run in a guest")
    parser.add_argument("--prepare", action="store_true", help="only fetch and build")
    parser.add_argument("--jobs", type=int, default=2, help="how many guests run at once")
    options = parser.parse_args()

    arguments = [
        *["-m", "pytest", "--color=no", "-vv", "--junitxml", "/results.xml"],
        "-o",
        "python_files=test_*.py guest_*.py",
        "--ignore=tests/e2e/test_flame_graph.py",
        "--ignore=tests/e2e/test_page.py",
        "--ignore=tests/e2e/test_exports.py",
        "--ignore=tests/e2e/test_top.py",
        "--ignore=tests/e2e/test_delivery.py",
    ]
    arguments += [
        "-m",
        "(guest or short) and not host" if options.all or options.tests else "short and not host",
    ]
    arguments += ["-k", options.tests or "", "--durations=3"]
    names = [name for name in options.kernel or KERNELS if name != options.without]
    RESULTS.mkdir(parents=True, exist_ok=True)
    results = {name: RESULTS / f"vm-{name}.xml" for name in names}
    for stale in results.values():
        stale.unlink(missing_ok=True)

    print("fetching and building", flush=True)
    images = {each: pack(each) for each in {KERNELS[name][0] for name in names}}
    kernels = {name: kernel_of(name) for name in names}

    if options.prepare:
        return

    def test(name):
        start = time.monotonic()
        seconds = 3600 if options.all or options.tests else 600
        text, in_time = boot(name, kernels[name], images[KERNELS[name][0]], arguments, seconds)
        suites = judge(text, in_time)
        ElementTree.ElementTree(suites).write(results[name])
        failures = [
            each.get("message") for each in suites.iter() if each.tag in ("failure", "error")
        ]
        if failures:
            print(re.sub(r"(?m)^results: .*", "", text)[-20000:], failures[-1], sep="\n")
        print(
            f"{name}: {'FAILED' if failures else 'ok'} in {time.monotonic() - start:.0f} s",
            flush=True,
        )

    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(test, names))
    sys.exit(subprocess.run([ROOT / "scripts/tally", *results.values()]).returncode)


if __name__ == "__main__":
    main()
