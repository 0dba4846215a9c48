"""The agent by itself: its folder, its limits and what it serves."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from harness import (
    EMBERLINE,
    NOBODY,
    PROGRAMS,
    SANITIZED,
    SLOWNESS,
    WORKLOADS,
    Recording,
    background,
    emberline,
    one_line,
    run,
    wait_until,
)

SHAPES = PROGRAMS / "shapes-gcc"
CHAIN = r"^shapes-gcc;_start;.*;main;outer;middle;inner;burn"
QUICK = ["agent", "--dir", "kept", "--interval", "500ms", "-F", "199"]


def intervals(folder="kept"):
    return [Recording(path) for path in sorted(Path(folder).glob("*.ember"))]


def info(recording, key):
    return recording.value("SELECT value FROM info WHERE key = ?", key)


def query(folder, sql, *options):
    return json.loads(run(SANITIZED, "query", folder, sql, "--json", *options).stdout)


@contextmanager
def agent_on_shapes(*options):
    with (
        background(SHAPES, "plain", "600000") as target,
        background(SANITIZED, *QUICK, "-p", str(target.pid), *options) as agent,
    ):
        yield agent


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("agent") / "kept"
    script = (
        f"{SHAPES} plain 1200; {WORKLOADS}/storm 200; {PROGRAMS}/shapes-clang thread 1200; exit 3"
    )
    result = run(SANITIZED, *QUICK, "--dir", path, "--", "sh", "-c", script, status=3)
    return path, int(re.search(r"(\d+) samples in", result.stderr)[1])


def test_intervals_leave_no_gap_and_each_stands_alone(folder):
    path, samples = folder
    files = intervals(path)
    assert len(files) >= 5 and sum(each.stacks().total() for each in files) == samples
    for before, after in zip(files, files[1:], strict=False):
        end = info(before, "start_monotonic_ns") + info(before, "duration_ns")
        assert end == info(after, "start_monotonic_ns")
    middle = files[1]
    middle.stacks().assert_mostly(CHAIN, 0.9, least=5)
    shapes = middle.process(SHAPES, "plain", "1200")
    assert shapes["began_earlier"] and shapes["parent_id"] == 1
    weight = middle.value("SELECT sum(weight) FROM samples")
    assert shapes["user_ns"] + shapes["system_ns"] == pytest.approx(weight, rel=0.2, abs=6e7)
    assert middle.counters()["samples.total"] == middle.stacks().total()


def test_the_folder_reads_as_one_recording(folder):
    path, samples = folder
    whole = Recording(path)
    assert whole.stacks() == sum(
        (each.stacks() for each in intervals(path)), whole.stacks().where("^$")
    )
    report = whole.report()
    assert report["samples"]["total"] == report["counters"]["samples.total"] == samples
    (shapes,) = query(
        path, "SELECT * FROM processes JOIN execs ON id = process_id WHERE name = 'shapes-gcc'"
    )
    assert shapes["user_ns"] + shapes["system_ns"] == pytest.approx(1.2e9, rel=0.03)
    assert (shapes["exit_code"], shapes["began_earlier"]) == (0, 0)
    assert query(path, "SELECT count(*) AS n FROM threads") == [
        {"n": report["processes"]["total"] + 1}
    ]
    assert "[exit 3]" in emberline("report", path).stdout
    assert emberline("view", path, env={}).stdout.endswith("/emberline.html\n")


def test_since_and_until(folder):
    path, _ = folder
    files = intervals(path)
    first, last = (f"@{info(each, 'start_unix_ns') / 1e9}" for each in (files[1], files[-2]))
    change = json.loads(
        emberline(
            "diff", path, path, "--until", first, "--since", "1h", "--since", last, "--json"
        ).stdout
    )
    assert any(each["program"].endswith("shapes-clang") for each in change["programs"])

    start = datetime.fromtimestamp(info(files[0], "start_unix_ns") / 1e9 - 5, UTC)
    everything = Recording(path).stacks()
    for form in [
        "%H:%M",
        " %Y-%m-%dT%H:%M:%SZ ",
        "%Y-%m-%d %H:%M utc",
        "%Y-%m-%d",
        "%F %T+00:00",
        "10M AGO",
        "5 minutes ago",
        "%FT%T.123Z",
        "-1d",
    ]:
        options = ["--since", start.strftime(form), "--until", "now", "-f", "folded"]
        lines = emberline("export", path, *options, env={"TZ": "UTC"}).stdout.splitlines()
        assert len(lines) == len(everything), form
    assert "nothing from that time" in one_line(
        emberline("report", path, "--until", "1d", status=1)
    )
    assert "03:10" in one_line(emberline("report", path, "--since", "2026", status=2))
    assert "03:10" in one_line(emberline("report", path, "--since", "2026-02-30", status=2))
    assert "--from" in one_line(emberline("report", files[0].path, "--since", "1h", status=1))


def period(start_ns, since_ms, until_ms):
    since, until = ((start_ns + ms * 1000000) / 1e9 for ms in (since_ms, until_ms))
    return ["--since", f"@{since}", "--until", f"@{until}"]


@pytest.mark.parametrize("since, until", [(100, 300), (250, 1250), (1100, 1900)])
def test_a_period_is_cut_to_the_time_asked(folder, since, until):
    path, _ = folder
    start = info(intervals(path)[0], "start_unix_ns")
    options = period(start, since, until)
    report = json.loads(run(SANITIZED, "report", path, "--json", *options).stdout)
    assert report["duration_ns"] == pytest.approx((until - since) * 1e6, abs=2000)
    assert report["start_unix_ns"] - start == pytest.approx(since * 1e6, abs=2000)

    first = report["start_unix_ns"] - start
    end = first + report["duration_ns"]
    samples = "SELECT time_ns - {} AS time_ns, program, pid, function FROM samples s"
    samples += " JOIN processes p ON p.id = process_id JOIN frames f ON f.id = leaf_frame_id {}"
    wanted = query(path, samples.format(first, f"WHERE time_ns BETWEEN {first} AND {end - 1}"))
    assert query(path, samples.format(0, ""), *options) == wanted != []

    # Only those that were alive are there, and as they were then.
    alive = f"""SELECT pid, start_ns < {first} OR began_earlier AS began_earlier,
        coalesce(end_ns >= {end}, 1) AS still_running,
        iif(end_ns < {end}, exit_code, NULL) AS exit_code
        FROM processes WHERE start_ns < {end} AND coalesce(end_ns, {end}) >= {first} ORDER BY pid"""
    found = "SELECT pid, began_earlier, still_running, exit_code FROM processes ORDER BY pid"
    assert query(path, found, *options) == query(path, alive)


def test_a_period_has_its_own_costs_and_waits():
    script = """if True:
        import time
        while time.process_time() < 0.5: pass
        print(time.time_ns(), flush=True)
        time.sleep(1)"""
    options = ["--interval", "1m", "--off-cpu", "--", "/usr/bin/python3", "-c", script]
    asleep = int(emberline(*QUICK, *options).stdout)
    sql = """SELECT user_ns + system_ns AS cpu_ns, argv,
        (SELECT sum(weight_ns) FROM waits) AS waited_ns
        FROM processes JOIN execs ON id = process_id"""
    (during,) = query("kept", sql, *period(asleep, 400, 900))
    assert during["cpu_ns"] == 0 and during["waited_ns"] == pytest.approx(5e8, abs=2000)
    assert "time.sleep" in during["argv"]
    (before,) = query("kept", sql, *period(asleep, -100000, 100))
    assert before["cpu_ns"] == pytest.approx(5e8, rel=0.1)

    second = asleep // 10**9
    options = ["--since", f"@{(asleep + 4e8) / 1e9:.3f}", "--until", f"@{second + 100}"]
    text = emberline("report", "kept", *options, env={"TZ": "XYZ-1"}).stdout
    shown = re.search(r"^From (\S+ \S+) to .* XYZ\.", text, re.M)[1]
    assert datetime.fromisoformat(shown + "+01:00").timestamp() == pytest.approx(
        asleep / 1e9 + 0.4, abs=0.002, rel=0
    )


def test_it_says_when_the_open_interval_can_be_read():
    emberline(*QUICK, "--", "true")
    since = f"@{time.time()}"
    with agent_on_shapes("--interval", "5m") as agent:
        agent.stderr.readline()
        message = one_line(emberline("report", "kept", "--since", since, status=1))
        assert (
            240 < int(re.search(r"still open, and can be read in (\d+) s, at", message)[1]) <= 300
        )
        assert "still open" in emberline("report", "kept").stdout
        assert "still open" in emberline("report", "kept", "--markdown").stdout
        assert "still open" in emberline("query", "kept", "SELECT 1", "--since", "1h").stderr
        assert "still open" in emberline("export", "kept", "-o", "a.svg", "--since", "1h").stderr
        start = info(intervals()[0], "start_unix_ns")
        assert "still open" not in emberline("report", "kept", *period(start, -9, 1)).stdout
        agent.kill()
        agent.wait()
    assert "still open" not in emberline("report", "kept").stdout


def test_a_damaged_interval_is_left_out_and_counted(folder):
    run("cp", "-r", folder[0], "copy")
    intervals("copy")[1].path.write_bytes(b"")
    other = intervals("copy")[2]
    page = other.value("SELECT rootpage FROM sqlite_schema WHERE name = 'sample'")
    with other.path.open("r+b") as file:
        file.seek((page - 1) * other.value("PRAGMA page_size"))
        file.write(bytes(100))
    text = " ".join(run(SANITIZED, "report", "copy").stdout.split())
    assert re.search(r"LOST 2 intervals .*, \d seconds? that no interval covers", text)
    assert other.path.name in emberline("query", "copy", "SELECT 1").stderr


def test_intervals_of_an_old_process_and_at_other_rates_are_joined(folder):
    run("cp", "-r", folder[0], "copy")
    for number, each in enumerate(intervals("copy")):
        sql = "UPDATE process SET start_ns = start_ns - 110 * 86400000000000 WHERE is_command;"
        each.altered(sql, each.path).with_info(each.path, frequency=number + 1)
    assert len(query("copy", "SELECT id FROM processes WHERE is_command")) == 1
    assert "different rates" in emberline("report", "copy").stdout


def test_size_and_age_are_held():
    old = Path("kept/20200101T000000Z-000001.ember")
    old.parent.mkdir()
    old.touch()
    Path("kept/notes").touch()
    emberline(*QUICK, "--max-size", "100K", "--", "sleep", "2.6")
    numbers = [int(each.path.stem.split("-")[1]) for each in intervals()]
    assert numbers[0] > 2 and numbers == list(range(numbers[0], numbers[-1] + 1))
    assert sum(each.path.stat().st_size for each in intervals()) <= 100 << 10
    old.touch()
    emberline(*QUICK, "--", "true")
    assert not old.exists() and Path("kept/notes").exists() and len(intervals()) > len(numbers)


def test_half_written_files_are_removed():
    folder = Path("odd [name]*")
    folder.mkdir()
    (folder / ".ember-a1B2c3").touch()
    emberline("agent", "--dir", folder, "--", "true")
    assert not list(folder.glob(".ember-*"))


def test_a_full_disk_does_not_stop_it():
    script = f"""mkdir kept; mount -t tmpfs -o size=1M none kept
        {EMBERLINE} {" ".join(QUICK)} --otlp http://127.0.0.1:1 -- sh -c '
            cat /dev/zero >kept/filler; sleep 1.2; rm kept/filler; sleep 1.2'
        echo "status $?"; ls kept"""
    result = run("unshare", "--mount", "sh", "-c", script)
    assert result.stdout.startswith("status 125\n") and "nothing lost" not in result.stderr
    assert "No space left" in result.stderr and "writing intervals again" in result.stderr
    total, unwritten, dropped, waiting = map(
        int,
        re.search(
            r"in (\d+) intervals; LOST (\d+) intervals that could not be written \(\d+%; make room"
            r".* (\d+) dropped, (\d+) waiting",
            result.stderr,
        ).groups(),
    )
    assert dropped == unwritten >= 2 and waiting == total - dropped == result.stdout.count(".ember")


def test_a_failed_commands_status_prevails_over_a_full_disk():
    script = f"""mkdir kept; mount -t tmpfs -o size=1M none kept
        {EMBERLINE} agent --dir kept -- sh -c 'cat /dev/zero >kept/filler; exit 3'"""
    result = run("unshare", "--mount", "sh", "-c", script, status=3)
    assert "LOST 1 interval that could not be written (100%" in result.stderr


def test_backlog_outlives_an_agent_that_began_on_a_full_disk():
    agent = f"{EMBERLINE} {' '.join(QUICK)} --otlp http://127.0.0.1:1"
    script = f"""mkdir kept; mount -t tmpfs -o size=4M none kept; cat /dev/zero >kept/filler
        {agent} -- sh -c 'rm kept/filler; sleep 0.6'; {agent} -- true; ls kept"""
    result = run("unshare", "--mount", "sh", "-c", script)
    waiting = re.findall(r"(\d+) waiting", result.stderr)
    assert int(waiting[-1]) == result.stdout.count(".ember") >= 2


def test_sigterm_saves_the_last_interval():
    with agent_on_shapes("--interval", "10m") as agent:
        assert "recording to" in agent.stderr.readline()
        assert "another agent" in one_line(emberline(*QUICK, "--", "true", status=125))
        time.sleep(1)
        agent.send_signal(signal.SIGTERM)
        assert agent.wait() == 0
    (only,) = intervals()
    only.stacks().assert_mostly(CHAIN, 0.8, least=5)


def test_kill_switch(tmp_path):
    switch = ["--kill-switch", tmp_path / "off"]
    with agent_on_shapes(*switch) as agent:
        agent.stderr.readline()
        (tmp_path / "off").touch()
        assert agent.wait(60) == 0 and "stopping, since" in agent.stderr.read()
    assert "not starting" in one_line(emberline(*QUICK, *switch, "-p", str(os.getpid())))
    os.chown(tmp_path, NOBODY, 0)
    assert "only root" in one_line(emberline(*QUICK, *switch, "--", "true", status=125))


def test_symbols_are_evicted_and_read_again():
    Path("f.c").write_text("int f(void) { return 1; }")
    script = "for i in 1 2 3; do clang -O2 -c f.c; sleep .5; done"
    run(SANITIZED, *QUICK, "--memory", "16M", "--", "sh", "-c", script)
    assert sum(bool(each.stacks().where("llvm::|clang::")) for each in intervals()) >= 2


def test_under_sudo_the_folder_is_the_users(public_folder):
    emberline(*QUICK, "--", "true", env={"SUDO_UID": str(NOBODY), "PATH": "/bin"})
    assert {path.stat().st_uid for path in [Path("kept"), *Path("kept").iterdir()]} == {NOBODY}


def test_metrics_health_and_profiles(readers, pprof):
    with agent_on_shapes("--listen", ":0", "--parca", "http://127.0.0.1:1") as agent:
        url = re.search(r"http://127.0.0.1:\d+", agent.stderr.readline())[0]

        def get(path):
            try:
                return build_opener(ProxyHandler({})).open(url + path).read()
            except HTTPError as error:
                return error.code

        assert get("/healthz") == b"ok\n" and get("/") == 404
        assert get("/debug/pprof/profile?seconds=x") == get("/debug/pprof/profile?seconds=0") == 400
        environment = {"PATH": os.environ["PATH"], "HOME": os.environ["HOME"], "PPROF_TMPDIR": "."}
        top = pprof("-top", f"{url}/debug/pprof/profile?seconds=1", env=environment)
        length, milli = re.search(r"Duration: ([\d.]+)(m?)s", top).groups()
        assert 0.75 < float(length) / (1000 if milli else 1) < 2
        assert float(re.search(r"([\d.]+)% +burn\n", top)[1]) > 90

        metrics = get("/metrics").decode()
        run(readers / "usr/bin/promtool", "check", "metrics", input=metrics)
        values = dict(re.findall(r"^emberline_(\S+) (\d+)$", metrics, re.M))
        assert (
            int(values["samples_total"]) > 50
            and int(values['intervals_waiting{backend="parca"}']) > 1
        )
        for name in intervals()[0].counters():
            assert name.replace(".", "_").removesuffix("_total") + "_total" in values

        @contextmanager
        def long_request():
            script = f"while exec 3<>/dev/tcp/{url[7:].replace(':', '/')}; do printf"
            script += r" 'GET /debug/pprof/profile?seconds=500 HTTP/1.0\r\n\r\n' >&3; cat <&3; done"
            with background("bash", "-c", script, stdout=subprocess.DEVNULL):
                wait_until(lambda: get("/debug/pprof/profile?seconds=1") == 429)
                yield

        # One that is abandoned makes way, and one that is under way does not hold up the end.
        with long_request():
            pass
        wait_until(lambda: get("/debug/pprof/profile?seconds=1") != 429)
        with long_request():
            agent.terminate()
            assert agent.wait(30) == 0


@pytest.mark.parametrize(
    "options, message",
    [
        (["--otlp", "localhost:4318"], "begins with http://"),
        (["--parca", "file:///etc/passwd"], "begins with http://"),
        (["--otlp", "http://127.0.0.1:1", "--token-file", "missing"], "cannot read the token"),
        (["--otlp", "http://127.0.0.1:1", "--tenant", "a\r\nb: c"], "one word"),
        (["--label", "a-b=c"], "NAME=VALUE"),
        (["--listen", "127.0.0.1:99999"], "--listen needs"),
        (["--max-age", "7"], "with its unit"),
        (["--otlp", "http://127.0.0.1:1"] * 2, "given once"),
        (["--tenant", "a"], "need --pyroscope"),
        (["--interval", "1ms"], "from 500ms"),
        (["--dir", "/proc/none"], "cannot make"),
    ],
)
def test_mistakes(options, message):
    assert message in one_line(run(SANITIZED, *QUICK, *options, "--", "true", status=125))


@pytest.mark.guest
def test_a_short_run(tmp_path):
    emberline(*QUICK, "--interval", "1s", "--", SHAPES, "plain", str(400 * SLOWNESS))
    Recording("kept").stacks().where("burn").assert_all(CHAIN)
