"""The packaged unit under systemd, whose sandbox must leave the agent all that it needs."""

import os
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from harness import (
    GUEST_OPTIONS,
    IN_GUEST,
    NOBODY,
    PROGRAMS,
    ROOT,
    Recording,
    background,
    run,
    wait_until,
)

assert IN_GUEST, "these run only under make test-vm"
pytestmark = pytest.mark.systemd
UNIT = "emberline-agent.service"
FOLDER = Path("/var/lib/emberline")
CHAIN = ";_start;.*;main;outer;middle;inner;burn"
AS_NOBODY = {"user": NOBODY, "group": NOBODY}


def unit_property(name):
    return run("systemctl", "show", "--value", "-p", name, UNIT).stdout.strip()


def journal():
    return run("journalctl", "--no-pager", "-o", "cat", "-u", UNIT).stdout


def install():
    unit = (ROOT / "build" / UNIT).read_text()
    programs = Path(re.search(r"ExecStart=(\S+)", unit)[1]).parent
    programs.mkdir(parents=True, exist_ok=True)
    for name in ["emberline", "emberline-agent"]:
        shutil.copy(ROOT / "build" / name, programs)
    Path("/etc/systemd/system", UNIT).write_text(unit)
    Path("/etc/default/emberline").write_text(f"OPTIONS=--interval 10m {' '.join(GUEST_OPTIONS)}\n")


def start():
    run("systemctl", "start", UNIT)
    agent = Path("/proc", unit_property("MainPID"))
    with background("journalctl", "--follow", "-o", "cat", "-u", UNIT) as log:
        said = next(line for line in log.stdout if line.startswith("emberline: "))
    assert "recording to" in said and agent.exists(), journal()
    return agent


def cpu_seconds(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


def private_copy(source, path):
    """Each program is a file of its own, so that the agent must find it anew."""
    path.parent.mkdir(exist_ok=True)
    shutil.copy(PROGRAMS / source, path)
    for each in [path, path.parent]:
        os.chown(each, NOBODY, NOBODY)
        each.chmod(0o700)
    return path


def run_programs(folder):
    run(private_copy("generator", folder / "generator"), "late", "200", **AS_NOBODY)

    # This one's map goes with its /tmp. It runs for as long as the agent takes to notice it.
    script = (
        f"mount -t tmpfs none /tmp; cp {PROGRAMS}/generator /tmp/own-tmp; /tmp/own-tmp late 1000"
    )
    run("unshare", "--mount", "--pid", "--fork", "sh", "-ec", script)

    private_copy("shapes-static", folder / "jail/chrooted")
    run("chroot", folder / "jail", "/chrooted", "plain", "600")

    # This one's root is a file system that exists only in its own namespace.
    script = (
        "mkdir root; mount -t tmpfs none root; cd root; mkdir old;"
        f" cp {PROGRAMS}/shapes-static-pie contained; pivot_root . old; exec /contained plain 600"
    )
    run("unshare", "--mount", "--pid", "--fork", "sh", "-ec", script, cwd=folder)


@pytest.fixture(scope="module")
def service():
    """Runs the service while some programs run. Gives all that it recorded."""
    install()
    with tempfile.TemporaryDirectory() as name:
        deleted = private_copy("shapes-clang", Path(name, "deleted"))
        with background(deleted, "plain", "1000000", **AS_NOBODY) as process:
            deleted.unlink()
            process.send_signal(signal.SIGSTOP)  # to leave the agent the CPU while it starts
            agent = start()
            before = cpu_seconds(process.pid)
            process.send_signal(signal.SIGCONT)
            wait_until(lambda: cpu_seconds(process.pid) > before + 1)
        run_programs(Path(name))
        policies = [os.sched_getscheduler(int(tid)) for tid in os.listdir(agent / "task")]
        run("systemctl", "stop", UNIT)
    return Recording(FOLDER).stacks(), policies


@pytest.mark.parametrize("program", ["generator", "own-tmp"])
def test_names_from_a_perf_map(service, program):
    stacks, _ = service
    stacks.where(f"^{program};.*;callee_").assert_all(r";main;at exit_\[j\];callee_")


@pytest.mark.parametrize("program", ["chrooted", "contained", "deleted"])
def test_names_of_a_program_that_has_no_path_here(service, program):
    stacks, _ = service
    stacks.where(f"^{program};").assert_mostly(CHAIN, 0.8, least=200)
    stacks.where(f"^{program};.*burn").assert_all(CHAIN)


def test_the_reader_of_files_has_its_priority(service):
    _, policies = service
    assert [policy & ~os.SCHED_RESET_ON_FORK for policy in policies].count(os.SCHED_FIFO) == 1


def test_it_ends_cleanly_and_only_root_reads_its_folder(service):
    state = [unit_property(name) for name in ["Result", "ExecMainStatus", "NRestarts"]]
    assert state == ["success", "0", "0"], journal()
    assert FOLDER.stat().st_mode & 0o777 == 0o700
