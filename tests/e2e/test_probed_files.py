"""What uprobes do to a file's other users, and to its file system."""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from harness import EMBERLINE, PROGRAMS, SANITIZED, Trace, background, emberline, run, wait_until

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
    links = run("find", f"/proc/{pid}/fd", "-printf", "%l\n", status=None).stdout.splitlines()
    return [Path(link).name for link in links if link.endswith(" (deleted)")]


@pytest.mark.guest
def test_a_deleted_file_stays_probed_while_it_is_used():
    with servers(1) as (server,):
        shutil.copy("program", "unused")
        shutil.copy("program", "open")
        specs = [SPEC.replace("program", name) for name in ["program", "open", "unused"]]
        command = [EMBERLINE, "trace", "--json", "-o", "log", *specs, "-p", str(server.pid)]
        with background(*command) as tracer, open("open"):
            wait_until(lambda: "Ctrl-C" in tracer.stderr.readline())
            for name in ["program", "open", "unused"]:
                os.remove(name)
            wait_until(lambda: "unused (deleted)" not in deleted_files_of(tracer.pid))
            assert {"program (deleted)", "open (deleted)"} <= set(deleted_files_of(tracer.pid))
            print(file=server.stdin, flush=True)
            assert server.stdout.readline() == "done\n"
            tracer.send_signal(signal.SIGINT)
            assert tracer.wait(60) == 0
    assert [call["values"]["ret"] for call in Trace("log")] == [2, 3]
