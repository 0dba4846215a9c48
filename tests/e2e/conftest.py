import itertools
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    GUEST_OPTIONS,
    IN_GUEST,
    PROGRAMS,
    ROOT,
    WORKLOADS,
    Recording,
    background,
    emberline,
    run,
    wait_until,
)
from saved import Saved


def pytest_sessionstart():
    # The tests choose their own users and servers.
    for name in [name for name in os.environ if name.startswith(("SUDO_", "DEBUGINFOD_", "MAKE"))]:
        del os.environ[name]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    # What a fresh recording adds has nothing to do with the browser, so Firefox needs only one.
    has_saved = {item.function for item in items if parameter(item, "saved") == "saved"}
    items[:] = [
        item
        for item in items
        if (parameter(item, "browser"), parameter(item, "saved")) != ("firefox", "fresh")
        or item.function not in has_saved
    ]
    for item in items:
        if "runtimes" in item.fixturenames:
            item.add_marker(pytest.mark.runtimes)
        if reads_only_saved_recordings(item):
            item.add_marker(pytest.mark.unprivileged)


def parameter(item, name):
    return item.callspec.params.get(name) if hasattr(item, "callspec") else None


def reads_only_saved_recordings(item):
    is_fresh = parameter(item, "saved") == "fresh"
    return "saved" in item.fixturenames and not is_fresh and "record" not in item.fixturenames


def pytest_runtest_setup(item):
    if os.geteuid() != 0 and not item.get_closest_marker("unprivileged"):
        pytest.exit("this loads BPF programs; run: sudo make test, or: make test-unprivileged", 1)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=IN_GUEST)
def perf_settings_stay():
    """Fails the test that changes them, which would otherwise only spoil those after it."""

    def settings():
        return {path.name: path.read_text() for path in Path("/proc/sys/kernel").glob("perf_*")}

    before = settings()
    yield
    assert settings() == before


@pytest.fixture
def record(tmp_path):
    numbers = itertools.count()

    def record_command(*command, options=(), program=EMBERLINE, **run_options):
        path = tmp_path / f"{next(numbers)}.ember"
        has_own_rate = {"-F", "-c", "page-faults", "--no-samples"} & set(options)
        options = [*GUEST_OPTIONS[2 if has_own_rate else 0 :], *options]
        return Recording(
            path, run(program, "record", "-o", path, *options, "--", *command, **run_options)
        )

    return record_command


@pytest.fixture
def saved(request, in_own_folder):
    return Saved(is_fresh=getattr(request, "param", None) == "fresh")


@pytest.fixture
def saved_plain(saved):
    return saved("plain", PROGRAMS / "shapes-gcc", "plain", "300")


@pytest.fixture
def saved_methods(saved_plain):
    """Two of its functions have names from Java that are too long for any window."""
    package = "com.example." + "department." * 30
    rename = "UPDATE string SET text = '{}' WHERE text = '{}';"
    return saved_plain.altered(
        rename.format(f"long {package}Cart.total({package}Item, int)", "burn")
        + rename.format(f"{package}Shop.checkout", "inner")
    )


@pytest.fixture
def saved_sources(saved):
    """It has two events, waits with their wakers, and calls with stacks."""
    options = ["-e", "cpu-clock,page-faults", "--off-cpu", "--probe=syscall:write:count,ret,stack"]
    return saved("every-source", "sh", "-c", "seq 300000 | sort -r | tail -1", options=options)


@pytest.fixture
def saved_build(saved):
    run(WORKLOADS / "make-project", "project", "12")
    return saved("build", "make", "-C", "project", "-j2")


@pytest.fixture
def public_folder(monkeypatch):
    """A folder that any user can write, with a copy of emberline that any user can run."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        shutil.copy(EMBERLINE, Path(name) / "emberline")
        monkeypatch.chdir(name)
        yield Path(name)


@pytest.fixture(scope="session")
def build_recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    run(WORKLOADS / "make-project", folder, "40")
    path = folder / "build.ember"
    return Recording(path, emberline("record", "-o", path, "--", "make", "-C", folder, "-j2"))


@pytest.fixture(scope="session")
def plain_recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("plain") / "plain.ember"
    return Recording(
        path, emberline("record", "-o", path, "--", PROGRAMS / "shapes-gcc", "plain", "300")
    )


@pytest.fixture(scope="session")
def chromium():
    # Guests have no Selenium, and run no test that needs it.
    from browsers import start_chromium

    with start_chromium() as started:
        yield started


@pytest.fixture(scope="session")
def firefox(runtimes, tmp_path_factory):
    from browsers import start_firefox

    with start_firefox(runtimes / "firefox", tmp_path_factory.mktemp("firefox")) as started:
        yield started


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.runtimes)])
def browser(request):
    """Each browser in turn. The test fails if a page throws or logs anything."""
    started = request.getfixturevalue(request.param)
    started.get("about:blank")
    started.errors()
    started.requests()
    yield started
    assert started.errors() == []


@pytest.fixture
def show(browser):
    """Opens a recording's page. The test fails if that asks for anything but itself."""
    from page import Page

    yield lambda *arguments: Page(browser, *arguments)
    urls = {url.split("#")[0] for url in browser.requests() if not url.startswith("data:")}
    assert urls <= {Path("page.html").absolute().as_uri()}


@pytest.fixture(scope="session")
def runtimes():
    """What make test-runtimes has installed. Only that target runs a test that asks for it."""
    return ROOT / "build/runtimes"


@pytest.fixture(scope="session")
def readers():
    run(ROOT / "scripts/as-owner", ROOT / "scripts/install-readers", timeout=900)
    return ROOT / "build/readers"


@pytest.fixture(scope="session")
def pprof(readers):
    return lambda *arguments, **options: run(readers / "pprof", *arguments, **options).stdout


@pytest.fixture(scope="session")
def load_module():
    """Loads one of the modules that guests carry, after those that it needs."""

    def load(name, *parameters):
        for path in sorted(Path("/modules", name).iterdir()):
            module = path.name.split(".")[1].replace("-", "_")
            if not Path("/sys/module", module, "initstate").exists():
                run("busybox", "insmod", path, *(parameters if module == name else []))

    return load


@pytest.fixture(scope="session")
def ram_disk(load_module):
    load_module("brd", "rd_nr=1", "rd_size=65536")
    return "/dev/ram0"


@pytest.fixture
def cgroup():
    """A new version 2 cgroup below our own, with a child called `inner`."""
    mount = run("findmnt", "-nt", "cgroup2", "-o", "TARGET").stdout.split()[0]
    own = Path("/proc/self/cgroup").read_text().split("0::")[1].strip()
    path = Path(tempfile.mkdtemp(prefix="emberline-test-", dir=mount + own))
    (path / "inner").mkdir()
    yield path
    wait_until(lambda: "populated 0" in (path / "cgroup.events").read_text())
    (path / "inner").rmdir()
    path.rmdir()


@pytest.fixture
def daemon():
    """A process that runs each line written to the FIFO `requests`."""
    os.mkfifo("requests")
    with background(PROGRAMS / "lifecycle", "daemon_with_thread", "requests") as process:
        assert process.stdout.readline() == "ready\n"
        yield process
