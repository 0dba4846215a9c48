"""What the agent sends, and what it does when a backend fails."""

import gzip
import json
import os
import re
import signal
import socket
import ssl
import time
from pathlib import Path

import pytest
from backends import Server, fields
from harness import PROGRAMS, ROOT, SANITIZED, Recording, background, emberline, run, wait_until

SHAPES = PROGRAMS / "shapes-gcc"
QUICK = ["agent", "--dir", "kept", "--interval", "500ms", "-F", "199"]
CONTAINER = "0123456789abcdef" * 4
POD = "12345678-9abc-def0-1234-56789abcdef0"


def agent(*options, command=(SHAPES, "plain", "800")):
    return run(SANITIZED, *QUICK, *options, "--", *command).stderr


def starts():
    sql = "SELECT value FROM info WHERE key = 'start_unix_ns'"
    return [Recording(path).value(sql) for path in sorted(Path("kept").glob("*.ember"))]


def outcome(log):
    """Delivered, dropped and waiting."""
    return tuple(
        map(int, re.search(r"(\d+) delivered, (\d+) dropped, (\d+) waiting", log).groups())
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def read_pprof(pprof, raws):
    """The number of samples, and their stacks, as pprof itself shows them."""
    names = [f"{number}.pprof" for number in range(len(raws))]
    for name, raw in zip(names, raws, strict=True):
        Path(name).write_bytes(raw)
    text = pprof("-traces", "-sample_index=samples", *names)
    return sum(map(int, re.findall(r"^ +(\d+)   \S", text, re.M))), re.sub(r"\n +", ";", text)


@pytest.mark.parametrize(
    "name, path",
    [("pyroscope", "/push.v1.PusherService/Push"), ("parca", "/api/profiles/writeraw")],
)
def test_profiles_arrive_whole(name, path, pprof):
    Path("token").write_bytes(b"\xef\xbb\xbf secret\r\n\r\n")
    with Server() as server:
        options = ["--token-file", "token", "--tenant", "team", "--label", " zone = a b "]
        agent(
            f"--{name}",
            f"{server.url}/base/",
            *options,
            command=["sh", "-c", f"{SHAPES} plain 800; sleep 1.1 # private"],
        )
    assert [request.start_ns() for request in server.taken] == starts()
    for request in server.taken:
        assert request.path == "/base" + path and request.headers["X-Scope-OrgID"] == "team"
        assert request.headers["Authorization"] == "Bearer secret"
    series = [each for request in server.taken for each in request.series()]
    count, stacks = read_pprof(pprof, [raw for _, raw in series])
    assert count == Recording("kept").stacks().total() and "burn;inner;middle;outer;main;" in stacks
    labels = next(labels for labels, _ in series if labels.get("executable") == "shapes-gcc")
    wanted = {
        "__name__": "process_cpu",
        "service_name": "shapes-gcc",
        "zone": "a b",
        "host": socket.gethostname(),
    }
    assert wanted.items() <= labels.items()
    assert not any(
        "private" in str(labels) or b"private" in gzip.decompress(raw) for labels, raw in series
    )


def test_labels_of_units_and_pods(cgroup):
    pod = f"kubepods.slice/kubepods-burstable-pod{POD.replace('-', '_')}.slice"
    pod += f"/cri-containerd-{CONTAINER}.scope"
    places = [cgroup / "inner/web.service", cgroup / "inner" / pod]
    Path(f"logs/pods/shop_cart-7d9_{POD}").mkdir(parents=True)
    Path("logs/containers").mkdir()
    Path(f"logs/containers/cart-7d9_shop_app-server-{CONTAINER}.log").touch()
    script = "; ".join(
        f"(echo 0 >{place}/cgroup.procs; exec {SHAPES} plain 200)" for place in places
    )
    try:
        for place in places:
            place.mkdir(parents=True)
        with Server() as server:
            agent(
                "--pyroscope",
                server.url,
                "--pod-logs",
                "logs",
                "--send-commands",
                command=["sh", "-c", script],
            )
    finally:
        run("find", cgroup / "inner", "-mindepth", "1", "-depth", "-type", "d", "-delete")
    found = {
        labels["service_name"]: labels
        for request in server.taken
        for labels, _ in request.series()
        if labels.get("executable") == "shapes-gcc"
    }
    assert found["web"]["systemd_unit"] == "web.service" and found["web"]["cgroup"].endswith(
        "/inner/web.service"
    )
    assert found["web"]["command"] == f"{SHAPES} plain 200"
    wanted = {
        "pod": "cart-7d9",
        "namespace": "shop",
        "container": "app-server",
        "container_id": CONTAINER,
        "pod_uid": POD,
    }
    assert wanted.items() <= found["app-server"].items()


def test_a_large_interval_is_split(pprof):
    script = """if True:
        import random, time
        def f(n): return f(n - 1) if n and random.random() < .998 else sum(range(2000))
        while time.process_time() < 3: f(600)"""
    with Server() as server:
        options = ["--dir", "kept", "--interval", "10m", "-F", "4999", "--pyroscope", server.url]
        emberline("agent", *options, "--ring-size", "64M", "--", "/usr/bin/python3", "-c", script)
    raws = [gzip.decompress(raw) for request in server.taken for _, raw in request.series()]
    assert len(server.taken) > len(starts()) == 1 and max(map(len, raws)) < 4 << 20
    assert read_pprof(pprof, raws)[0] == Recording("kept").report()["samples"]["total"]
    assert_pyroscope_keeps_all(server.taken)


def assert_pyroscope_keeps_all(requests):
    """Of profiles with the same labels and millisecond, it keeps only one."""
    keys = [
        (str(labels), fields(gzip.decompress(raw))[9][0] // 10**6)
        for request in requests
        for labels, raw in request.series()
    ]
    assert len(set(keys)) == len(keys) > len({labels for labels, _ in keys})


def test_series_whose_labels_are_replaced_stay_apart():
    command = ["sh", "-c", f"{SHAPES} plain 100; {PROGRAMS}/shapes-clang plain 100"]
    labels = ["--label", "executable=a", "--label", "service_name=a", "--interval", "1m"]
    with Server() as server:
        agent("--pyroscope", server.url, *labels, command=command)
    assert_pyroscope_keeps_all(server.taken)


def waited_ns():
    return sum(Recording("kept").stacks("--metric", "off-cpu").values()) * 1000


@pytest.mark.parametrize("name", ["pyroscope", "parca"])
def test_waits_are_sent(name, pprof):
    with Server() as server:
        agent(f"--{name}", server.url, "--off-cpu", "--interval", "1m", command=["sleep", "0.3"])
    series = [each for request in server.taken for each in request.series()]
    assert {labels["__name__"] for labels, _ in series} == {"process_cpu", "off_cpu"}
    (raw,) = (
        raw
        for labels, raw in series
        if labels["__name__"] == "off_cpu" and labels["service_name"] == "sleep"
    )
    Path("waits.pprof").write_bytes(raw)
    assert "off_cpu/nanoseconds" in pprof("-raw", "waits.pprof")
    top = pprof("-top", "-unit=ns", "-focus=nanosleep", "waits.pprof")
    assert 2.9e8 < int(re.search(r"accounting for (\d+)ns", top)[1]) <= waited_ns()


@pytest.mark.parametrize("status", [401, 404, 429, 500, 501, 502, 503, 504])
def test_otlp_tries_again_only_when_it_may(status):
    with Server(lambda number: (status if number == 1 else 200, {"Retry-After": "1"})) as server:
        log = agent("--otlp", server.url, "--interval", "1m", command=["true"])
    assert outcome(log) == ((1, 0, 0) if status in (429, 502, 503, 504) else (0, 1, 0))


def test_a_request_that_always_fails_holds_up_no_other():
    with Server(lambda number: (500 if number <= 10 else 200, {})) as server:
        for _ in range(10):
            if server.count < 10:
                log = emberline(*QUICK, "--pyroscope", server.url, "--", "true").stderr
    assert outcome(log) == (len(starts()) - 1, 1, 0) and len(starts()) > 1


def test_retries_honour_retry_after_and_lose_nothing():
    times = []

    def answer(number):
        times.append(time.monotonic())
        return {1: (429, {"Retry-After": "2"}), 3: (503, {})}.get(number, (200, {}))

    with Server(answer) as server:
        log = agent("--parca", server.url, command=["sleep", "3.5"])
    assert times[1] - times[0] >= 2 and "delivering again" in log
    assert [request.start_ns() for request in server.taken] == starts()
    assert outcome(log) == (len(starts()), 0, 0)


def test_what_is_refused_is_counted_and_the_token_is_not_logged():
    Path("token").write_text("secret")
    with Server(lambda number: (400 if number == 1 else 200, {})) as server:
        log = agent("--pyroscope", server.url, "--token-file", "token")
    assert outcome(log) == (len(starts()) - 1, 1, 0) and "400" in log and "secret" not in log


def test_a_success_that_is_none():
    # One profile was rejected, with a long reason.
    rejection = b"\x0a\xb1\x02\x08\x01\x12\xac\x02" + b"x" * 300
    with Server(lambda _: (200, {}, rejection)) as server:
        assert outcome(agent("--otlp", server.url, command=["true"])) == (0, 1, 0)
    with Server(lambda _: (200, {"Content-Type": "text/html"}, b"<p>Log in")) as server:
        assert outcome(agent("--parca", server.url, command=["true"])) == (0, 0, 1)


def test_a_slow_backend_holds_up_neither_the_capture_nor_another():
    with Server(lambda _: (time.sleep(20), (200, {}))[1]) as slow, Server() as quick:
        start = time.monotonic()
        log = agent("--pyroscope", slow.url, "--parca", quick.url, command=["sleep", "1.7"])
        assert time.monotonic() - start < 18
    assert outcome(log) == (0, 0, len(starts())) and len(quick.taken) == len(starts()) >= 4


def test_down_then_killed_then_back():
    port = free_port()
    options = ["--parca", f"http://127.0.0.1:{port}", "--max-size", "200K"]
    with (
        background(SHAPES, "plain", "600000") as target,
        background(SANITIZED, *QUICK, *options, "-p", str(target.pid)) as first,
    ):
        wait_until(lambda: list(Path().glob("kept/*-000008.ember")))
        first.send_signal(signal.SIGKILL)
        first.wait()
    kept, last = starts(), int(max(Path("kept").glob("*.ember")).stem.split("-")[1])
    with Server(port=port) as server:
        delivered, dropped, waiting = outcome(agent(*options[:2], command=["true"]))
    assert [request.start_ns() for request in server.taken][:-1] == kept
    assert (delivered, dropped, waiting) == (len(kept) + 1, last - len(kept), 0) and dropped


def test_a_backlog_never_goes_to_another_server():
    agent("--parca", f"http://127.0.0.1:{free_port()}", command=["true"])
    with Server() as server:
        assert outcome(agent("--parca", server.url, command=["true"])) == (1, 1, 0)


def test_tls_is_verified():
    names = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    run(
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-keyout",
        "key",
        "-out",
        "certificate",
        *names,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate", "key")
    with Server(tls=context) as server:
        log = agent("--otlp", server.url, command=["true"])
        assert "certificate" in log and not server.taken
        assert outcome(
            agent("--otlp", server.url, "--ca-file", "certificate", command=["true"])
        ) == (2, 0, 0)


def otlp_stacks(request, kind="samples"):
    """From the JSON of a request: its resources' attributes, with counts of stacks."""
    table = request["dictionary"]

    def text(message, field):
        """A collector moves texts into the table."""
        return message.get(field) or table["stringTable"][message[f"{field}Strindex"]]

    def name(location):
        line = table["locationTable"][location]["lines"][0]
        return table["stringTable"][table["functionTable"][line["functionIndex"]]["nameStrindex"]]

    for resource in request["resourceProfiles"]:
        attributes = {
            text(each, "key"): text(each["value"], "stringValue")
            for each in resource["resource"]["attributes"]
        }
        (profile,) = resource["scopeProfiles"][0]["profiles"]
        if text(profile["sampleType"], "type") != kind:
            continue
        for sample in profile.get("samples", []):
            locations = table["stackTable"][sample["stackIndex"]]["locationIndices"]
            yield attributes, ";".join(map(name, reversed(locations))), int(sample["values"][0])


def assert_otlp_has_the_recording(requests):
    samples = [each for request in requests for each in otlp_stacks(request)]
    stacks = Recording("kept").stacks()
    assert sum(count for *_, count in samples) == stacks.total()
    chain = "main;outer;middle;inner;burn"
    known = [(attributes, count) for attributes, stack, count in samples if chain in stack]
    assert sum(count for _, count in known) == stacks.where(chain).total() > 100
    assert {attributes["service.name"] for attributes, _ in known} == {"shapes-gcc"}


def test_otlp_by_its_own_schema(readers):
    reader = """if True:
        import sys
        from google.protobuf.json_format import MessageToJson
        from opentelemetry.proto.collector.profiles.v1development import profiles_service_pb2
        request = profiles_service_pb2.ExportProfilesServiceRequest
        print(MessageToJson(request.FromString(sys.stdin.buffer.read())))"""
    with Server() as server:
        command = ["sh", "-c", f"{SHAPES} plain 800; sleep 0.2"]
        agent("--otlp", server.url, "--off-cpu", command=command)
    python = readers / "bin/python"
    bodies = [gzip.decompress(request.body) for request in server.taken]
    requests = [
        json.loads(run(python, "-c", reader, input=body, text=False).stdout) for body in bodies
    ]
    assert_otlp_has_the_recording(requests)
    waits = [each for request in requests for each in otlp_stacks(request, "off_cpu")]
    assert sum(ns for _, stack, ns in waits if "nanosleep" in stack) > 1e8
    each_interval = [Recording(path) for path in Path("kept").glob("*.ember")]
    blocked = sum(each.stacks("--metric", "off-cpu").total() for each in each_interval)
    assert sum(ns for *_, ns in waits) == blocked * 1000
    for name, entries in requests[0]["dictionary"].items():
        assert not entries[0] and len(set(map(str, entries))) == len(entries), name


@pytest.mark.collector
def test_a_real_collector_takes_them():
    address = f"127.0.0.1:{free_port()}"
    configuration = {
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": address}}}},
        "exporters": {"file": {"path": os.path.abspath("received")}},
        "service": {
            "telemetry": {"metrics": {"level": "none"}},
            "pipelines": {"profiles": {"receivers": ["otlp"], "exporters": ["file"]}},
        },
    }
    Path("configuration").write_text(json.dumps(configuration))
    command = [
        ROOT / "build/collector/collector",
        "--config=file:configuration",
        "--feature-gates=service.profilesSupport",
    ]
    with background(*command) as collector:
        wait_until(lambda: "Everything is ready" in collector.stderr.readline(), 30)
        assert outcome(agent("--otlp", f"http://{address}")) == (len(starts()), 0, 0)
        collector.terminate()
        collector.wait()
    assert_otlp_has_the_recording(map(json.loads, Path("received").read_text().splitlines()))
