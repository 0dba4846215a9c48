"""What uprobes do to a file's other users, and to its file system."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from harness import (
    EMBERLINE,
    IN_GUEST,
    PROGRAMS,
    SANITIZED,
    Trace,
    background,
    emberline,
    run,
    wait_until,
)

SPEC = "uprobe:./program[after_double]"


@contextmanager
def servers(count):
    shutil.copy(PROGRAMS / "arguments-gcc-O2", "program")
    with ExitStack() as stack:
        started = [
            stack.enter_context(background("./program", "serve", stdin=subprocess.PIPE))
            for _ in range(count)
        ]
        assert all(server.stdout.readline() == "ready\n" for server in started)
        yield started


@pytest.mark.guest
def test_bystanders_are_counted():
    def notices(*arguments):
        lines = emberline(*arguments).stderr.splitlines()
        return [line for line in lines if "outside the scope" in line]

    path = os.path.abspath("program")
    with servers(3) as started:
        pids = [str(server.pid) for server in started]
        brief = ["trace", SPEC, "-d", "1ms", "-p"]
        (notice,) = notices(*brief, pids[0])
        assert (
            f": 2 processes outside the scope map {path}," in notice and "--no-children" in notice
        )
        assert ": 1 process outside the scope maps" in notices(*brief, ",".join(pids[:2]))[0]
        assert ": 3 processes" in notices("record", "--probe", SPEC, "--", "true")[0]
        assert not notices(*brief, ",".join(pids))
        assert not notices(*brief, pids[0], "--no-children")
    assert not notices("trace", SPEC, "--", "true")


@pytest.mark.parametrize("words", ["trace -o ../log", "record -o ../r.ember --no-samples --probe"])
@pytest.mark.parametrize("rewrite", ["", ": >program;"], ids=["deleted", "rewritten"])
def test_a_deleted_file_is_let_go(words, rewrite):
    job = f"""./program calls 3; {rewrite} rm program
        for i in $(seq 600); do mount -o remount,ro . 2>/dev/null && break; sleep 0.1; done
        findmnt -no OPTIONS "$PWD" | cut -d, -f1; df --output=used . | tail -n1"""
    script = f"""mkdir disk; mount -t tmpfs none disk; cd disk
        cp {PROGRAMS}/arguments-gcc-O2 program; "$0" {words} "$1" -- sh -c "$2" """
    result = run("unshare", "--mount", "sh", "-c", script, SANITIZED, SPEC, job)
    assert result.stdout.split()[-2:] == ["ro", "0"]
    assert "3 calls" in result.stderr and ("LOST" in result.stderr) == bool(rewrite)


def deleted_files_of(pid):
    links = run("readlink", *Path(f"/proc/{pid}/fd").iterdir(), status=None).stdout.splitlines()
    return [Path(link).name for link in links if link.endswith(" (deleted)")]


@pytest.mark.guest
def test_a_deleted_file_stays_probed_while_it_is_used():
    with servers(1) as (server,):
        # Before Linux 5.15, files of one size cannot be told apart.
        for name in "unused", "open":
            Path(shutil.copy("program", name)).write_bytes(
                Path("program").read_bytes() + name.encode()
            )
        specs = [SPEC.replace("program", name) for name in ["program", "open", "unused"]]
        command = [EMBERLINE, "trace", "--json", "-o", "log", *specs, "-p", str(server.pid)]
        with background(*command) as tracer, open("open"):
            said = ""
            while "Ctrl-C" not in said:
                said += tracer.stderr.readline() or pytest.fail(said)
            for name in ["program", "open", "unused"]:
                os.remove(name)
            wait_until(lambda: "unused (deleted)" not in deleted_files_of(tracer.pid))
            assert {"program (deleted)", "open (deleted)"} <= set(deleted_files_of(tracer.pid))
            print(file=server.stdin, flush=True)
            assert server.stdout.readline() == "done\n"
            tracer.send_signal(signal.SIGINT)
            assert tracer.wait(60) == 0
    assert [call["values"]["ret"] for call in Trace("log")] == [2, 3]


def calls_of_servers(spec, *started, pids=None):
    """Traces while each server answers once. Returns the results, and all that emberline said."""
    pids = pids or ",".join(str(server.pid) for server in started)
    with background(EMBERLINE, "trace", "--json", "-o", "log", spec, "-p", pids) as tracer:
        said = ""
        while "Ctrl-C" not in said:
            said += tracer.stderr.readline() or pytest.fail(said)
        for server in started:
            print(file=server.stdin, flush=True)
            assert server.stdout.readline() == "done\n"
        tracer.send_signal(signal.SIGINT)
        said += tracer.stderr.read()
    return [call["values"]["ret"] for call in Trace("log")], said


@pytest.mark.guest
@pytest.mark.parametrize("path", ["./program", "program", "$PWD/program"])
def test_a_replaced_file_is_probed_as_it_is_mapped(path):
    with servers(1) as (old,):
        shutil.copy(PROGRAMS / "probed", "new")
        os.rename("new", "program")
        spec = SPEC.replace("./program", path.replace("$PWD", os.getcwd()))
        results, said = calls_of_servers(spec, old)
    assert results == [2, 3] and "has been replaced or deleted" in said


def test_each_version_that_is_mapped_is_probed():
    with servers(1) as (old,):
        os.remove("program")
        with servers(2) as new:
            assert calls_of_servers(SPEC, old, *new)[0] == [2, 3] * 3


@contextmanager
def contained(mount):
    """A server whose program is in a mount that only it has. A shell stays as its parent."""
    script = f"{mount}; inside/program serve; exit"
    with background("unshare", "-m", "sh", "-ec", script, stdin=subprocess.PIPE) as shell:
        assert shell.stdout.readline() == "ready\n"
        yield shell


@pytest.mark.parametrize("name", ["program", "link"])
@pytest.mark.parametrize("is_shadowed", [False, True], ids=["missing", "shadowed"])
def test_a_path_is_the_container_s(name, is_shadowed):
    os.mkdir("inside")
    if is_shadowed:
        shutil.copy(PROGRAMS / "probed", f"inside/{name}")
    mount = f"""mount -t tmpfs none inside; cp {PROGRAMS}/arguments-gcc-O2 inside/program
        ln -s $PWD/inside/program inside/link"""
    with contained(mount) as server:
        spec = SPEC.replace("./program", os.path.abspath(f"inside/{name}"))
        assert calls_of_servers(spec, server)[0] == [2, 3]


@pytest.mark.guest
def test_containers_of_one_image_share_a_probe(load_module):
    if IN_GUEST:
        load_module("overlay")
    for name in ["inside", "image", "empty"]:
        os.mkdir(name)
    shutil.copy(PROGRAMS / "arguments-gcc-O2", "image/program")
    mount = "mount -t overlay none -o lowerdir=image:empty inside"
    with contained(mount) as first, contained(mount) as second:
        spec = SPEC.replace("./program", os.path.abspath("inside/program"))
        assert calls_of_servers(spec, first, second)[0] == [2, 3] * 2


@pytest.mark.guest
def test_a_file_that_nothing_maps_is_told_of():
    def said(spec, *command):
        return emberline("trace", spec, "--", *command).stderr

    shutil.copy(PROGRAMS / "arguments-gcc-O2", "program")
    shutil.copy("program", "twin")
    never = f"no process in scope ever mapped {os.path.abspath('program')}"
    assert never in said(SPEC, "./twin", "calls", "1")
    assert never in said(SPEC, "sh", "-c", "mv twin program; ./program calls 1")
    summary = emberline("record", "--probe", SPEC, "--", "true").stderr
    assert "1 of the probed files never mapped" in summary
    # These are mapped for a moment, and nothing that is probed in them is called.
    assert "mapped" not in said(SPEC, "./program", "naps", "0")
    shutil.copy(PROGRAMS / "marked-gcc-O2", "marked")
    assert "mapped" not in said("usdt:./marked[sizes]", "./marked", "serve")
    library = os.path.abspath(shutil.copy(PROGRAMS / "first.so", "."))
    assert "mapped" not in said(
        f"uprobe:{library}[*_library]", "env", f"LD_PRELOAD={library}", "true"
    )
    assert "ever mapped" in said(f"uprobe:{library}[*_library]", "true")


def test_a_running_process_that_lacks_the_file_is_told_of():
    with servers(1) as (server,):
        shutil.copy("program", "twin")
        results, said = calls_of_servers(SPEC.replace("program", "twin"), server)
    assert not results and "twin yet" in said and "ever mapped" in said
