"""The Perfetto export, read with Perfetto's schema, and the Firefox one, with its own loader."""

import base64
import json
import os
import re
import tempfile
from collections import Counter, defaultdict
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import (
    PROGRAMS,
    SANITIZED,
    background,
    one_line,
    run,
    wait_until,
)
from saved import WORK, also_fresh

ARGUMENTS = PROGRAMS / "arguments-gcc-O2"
HOSTILE = "x</script>;'\"\\\x1b[31m\n\udcff"
HOSTILE_AS_TEXT = r"""x</script>;'"\\x1b[31m\x0a\xff"""

# A field with the wrong number or type would be unknown to the schema.
DECODE = """
import sys
from google.protobuf.json_format import MessageToJson
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace
data = sys.stdin.buffer.read()
trace = Trace.FromString(data)
trace.DiscardUnknownFields()
assert trace.ByteSize() == len(data)
print(MessageToJson(trace, preserving_proto_field_name=True, indent=None))
"""


@pytest.fixture(autouse=True)
def installed(readers):
    Perfetto.python = readers / "bin/python"
    Firefox.profiler = readers / "node_modules/.bin/profiler-cli"


@pytest.fixture
def varied(saved):
    """Threads, recursive and unfinished calls, inlined calls, failures and hostile names."""
    run("objcopy", f"--redefine-sym=middle={HOSTILE}", PROGRAMS / "shapes-gcc", "shapes")
    script = f"""
        {ARGUMENTS} recurse 2 5; {ARGUMENTS} longjmp; {PROGRAMS}/names-gcc 60; ./shapes plain 60
        dd if=/dev/zero of=/dev/null bs=1M count=1000; /bin/true "$0"
        /nowhere; sh -c 'kill -TERM $$'; exit 3"""
    probes = [f"uprobe:{ARGUMENTS}[fibonacci]:n,ret,stack", f"uprobe:{ARGUMENTS}[may_jump_out]"]
    options = [f"--probe={probe}" for probe in probes]
    return saved("varied", "sh", "-c", script, HOSTILE, options=options, status=3).altered(
        "UPDATE sample SET outcome_id = (SELECT id FROM outcome WHERE name = 'no_row')"
        " WHERE id % 10 = 0",
        "varied.ember",
    )


class Perfetto:
    """A trace, with its references followed and its slices paired as Perfetto would."""

    def __init__(self, recording, *options):
        data = run(SANITIZED, "export", recording.path, "-f", "perfetto", *options, text=False)
        text = run(self.python, "-c", DECODE, input=data.stdout, text=False).stdout
        self.packets = json.loads(text)["packet"]
        self.interned, self.tracks = defaultdict(dict), {}
        self.samples, self.slices = [], []
        events = []
        for packet in self.packets:
            time = int(packet["timestamp"])
            for kind, (item,) in packet.get("interned_data", {}).items():
                assert item["iid"] not in self.interned[kind] and item["iid"] != "0"
                self.interned[kind][item["iid"]] = item
            if track := packet.get("track_descriptor"):
                self.tracks[track["uuid"]] = track
            if sample := packet.get("perf_sample"):
                self.samples.append(sample | {"time": time, "stack": self.stack(sample)})
            if event := packet.get("track_event"):
                assert event["track_uuid"] in self.tracks
                values = dict(map(self.annotation, event.get("debug_annotations", [])))
                events.append(event | {"time": time, "values": values, "stack": self.stack(event)})
        self.pair(events)

    def text(self, kind, iid):
        return base64.b64decode(self.interned[kind][iid]["str"]).decode()

    def stack(self, owner):
        if "callstack_iid" not in owner:
            return None
        ids = self.interned["callstacks"][owner["callstack_iid"]]["frame_ids"]
        frames = [self.interned["frames"][each] for each in ids]
        assert all(frame["mapping_id"] in self.interned["mappings"] for frame in frames)
        return [self.text("function_names", frame["function_name_id"]) for frame in frames]

    def annotation(self, item):
        if "string_value_iid" in item:
            return item["name"], self.text(
                "debug_annotation_string_values", item["string_value_iid"]
            )
        if "int_value" in item:
            return item["name"], int(item["int_value"])
        return item["name"], None if item["string_value"] == "null" else item["string_value"]

    def pair(self, events):
        begun = defaultdict(list)
        for event in sorted(events, key=lambda event: event["time"]):
            if event["type"] == "TYPE_SLICE_END":
                start = begun[event["track_uuid"]].pop()
                start["duration"] = event["time"] - start["time"]
                continue
            event["duration"] = None
            self.slices.append(event)
            if event["type"] == "TYPE_SLICE_BEGIN":
                begun[event["track_uuid"]].append(event)
        assert not any(begun.values())

    def of(self, category):
        return [each for each in self.slices if each["categories"] == [category]]

    def descriptors(self, kind):
        return [track[kind] for track in self.tracks.values() if kind in track]

    def folded(self):
        names = ([name.replace(";", ":") for name in each["stack"]] for each in self.samples)
        return Counter(";".join(each).replace(" [inlined]", "_[i]") for each in names)

    def calls(self):
        return sorted(
            (each["time"], each["duration"], each["name"], each["values"])
            for each in self.of("probe")
        )


class Firefox:
    """A profile, as a file and as the profiler's command line reports it."""

    def __init__(self, recording, *options):
        run(SANITIZED, "export", recording.path, "-o", "profile.json", *options)
        self.profile = json.loads(Path("profile.json").read_text())
        self.threads = self.profile["threads"]

    def attempt(self, *arguments):
        command = [self.profiler, *arguments, "--json", "--session", "test"]
        return run(*command, env=self.environment, status=None)

    def ask(self, *arguments):
        result = self.attempt(*arguments)
        assert result.returncode == 0, result.stdout + result.stderr
        return json.loads(result.stdout)

    def is_ready(self, daemon):
        result = self.attempt("status")
        assert daemon.poll() is None and "load failed" not in result.stdout + result.stderr, result
        return result.returncode == 0

    @contextmanager
    def loaded(self):
        # The path of the loader's socket must be short. It is to ask no server for symbols.
        with tempfile.TemporaryDirectory() as folder:
            self.environment = os.environ | {
                "PROFILER_CLI_SESSION_DIR": folder,
                "PROFILER_CLI_NO_SYMBOLICATE": "1",
            }
            # `load` would start this too, but gives it half a second, which a busy machine misses.
            path = Path("profile.json").absolute()
            command = [self.profiler, "--daemon", path, "--session", "test"]
            with background(*command, env=self.environment) as daemon:
                # A client that comes sooner takes the session for a dead one, and removes it.
                session = Path(folder, "test.json")
                wait_until(lambda: session.exists() and session.stat().st_size)
                wait_until(lambda: self.is_ready(daemon))
                yield self

    def self_counts(self, *groups):
        counts = Counter()
        for group in groups or [range(len(self.threads))]:
            handles = ",".join(f"t-{index}" for index in group)
            answer = self.ask("thread", "functions", "--thread", handles, "--limit", "0")
            for function in answer["functions"]:
                counts[function["name"].replace(";", ":")] += function["selfSamples"]
        return +counts

    def markers(self):
        return self.ask("profile", "markers", "--limit", "9999")["markers"]

    def folded(self):
        shared, stacks = self.profile["shared"], Counter()
        frames, table = shared["frameTable"], shared["stackTable"]
        suffixes = {"Kernel": "_[k]", "JIT": "_[j]"}
        categories = [category["name"] for category in self.profile["meta"]["categories"]]
        for samples in (thread["samples"] for thread in self.threads):
            for row, stack in enumerate(samples["stack"]):
                names = []
                while stack is not None:
                    frame, stack = table["frame"][stack], table["prefix"][stack]
                    name = shared["stringArray"][shared["funcTable"]["name"][frames["func"][frame]]]
                    suffix = suffixes.get(categories[frames["category"][frame]], "")
                    suffix = "_[i]" if frames["inlineDepth"][frame] else suffix
                    names.append(name.replace(";", ":") + suffix)
                stacks[";".join(reversed(names))] += (
                    samples["weight"][row] if samples["weight"] else 1
                )
        return stacks


def folded_without(suffixes, recording, *options):
    stacks = Counter()
    for stack, count in recording.stacks(*options, inlined=True).items():
        stacks[re.sub(rf"_\[[{suffixes}]\]", "", stack)] += count
    return stacks


def self_counts(recording):
    counts = Counter()
    for stack, count in folded_without("ijk", recording).items():
        counts[stack.rsplit(";", 1)[-1]] += count
    return counts


def recorded_calls(recording, with_notes=False):
    rows = recording.rows(
        "SELECT c.*, max(t.end_ns - c.start_ns, 0) AS rest FROM probe_events c"
        " JOIN threads t ON t.id = thread_id"
    )
    calls = []
    for row in rows:
        is_open = row["unfinished"] == "still_open" and row["duration_ns"] is None
        note = {"note": row["unfinished"]} if row["unfinished"] and with_notes else {}
        length = row["rest"] if is_open else row["duration_ns"]
        calls.append((row["start_ns"], length, row["probe"], json.loads(row["items"]) | note))
    return sorted(calls)


def lifetimes(recording):
    return recording.rows("SELECT id, pid, start_ns, wall_ns FROM processes ORDER BY id")


FAILURES = ["SIGTERM", "cannot exec /nowhere: No such file or directory", "exit 3"]


@also_fresh
def test_perfetto_has_the_samples(varied):
    trace = Perfetto(varied)
    assert trace.folded() == folded_without("jk", varied)
    for part in ["shop::finish_[i];", "[incomplete: no_row]", HOSTILE_AS_TEXT.replace(";", ":")]:
        assert any(part in stack for stack in trace.folded())
    assert any(HOSTILE_AS_TEXT in sample["stack"] for sample in trace.samples)
    rows = varied.rows(
        "SELECT time_ns, cpu, pid, tid, kind IS 'kernel' FROM samples s"
        " LEFT JOIN frames f ON f.id = leaf_frame_id JOIN threads t ON t.id = thread_id"
        " JOIN processes p ON p.id = s.process_id ORDER BY time_ns, cpu"
    )
    assert [tuple(row.values()) for row in rows] == [
        (each["time"], each["cpu"], each["pid"], each["tid"], each["cpu_mode"] == "MODE_KERNEL")
        for each in trace.samples
    ]
    build_ids = {
        base64.b64decode(each["str"]).hex() for each in trace.interned["build_ids"].values()
    }
    assert varied.value("SELECT build_id FROM objects WHERE name = 'names-gcc'") in build_ids


@also_fresh
def test_perfetto_has_the_processes_and_calls(varied):
    trace = Perfetto(varied)
    processes = sorted(trace.of("process"), key=lambda each: each["values"]["id"])
    assert [tuple(row.values()) for row in lifetimes(varied)] == [
        (
            each["values"]["id"],
            trace.tracks[each["track_uuid"]]["process"]["pid"],
            each["time"],
            each["duration"],
        )
        for each in processes
    ]
    assert f"/bin/true {HOSTILE_AS_TEXT}" in [each["values"]["command"] for each in processes]
    assert {each["values"]["directory"] for each in processes} == {WORK}
    assert sorted(each["name"] for each in trace.of("failure")) == FAILURES
    assert len(trace.of("thread")) == 2

    assert trace.calls() == recorded_calls(varied, with_notes=True)
    assert Counter(duration is None for _, duration, *_ in trace.calls()) == {False: 34, True: 2}
    recursive = [each for each in trace.of("probe") if "fibonacci" in each["name"]]
    assert all(each["stack"][-1] == "fibonacci" for each in recursive)
    assert len({trace.tracks[each["track_uuid"]]["thread"]["tid"] for each in recursive}) == 2


def test_firefox_loads_samples_and_markers(varied):
    with Firefox(varied).loaded() as profile:
        assert profile.self_counts() == self_counts(varied)
        markers = profile.markers()
        deepest = next(each for each in markers if each["label"] == '{"n":0,"ret":0}')
        assert "fibonacci" in json.dumps(profile.ask("marker", "stack", deepest["handle"])["stack"])
    assert profile.folded() == varied.stacks(inlined=True)
    assert HOSTILE_AS_TEXT in profile.profile["shared"]["stringArray"]

    def span(marker):
        duration = marker.get("duration")
        return round(marker["start"] * 1e6), duration and round(duration * 1e6)

    processes = [each for each in markers if each["name"] == "Process"]
    assert [tuple(row.values()) for row in lifetimes(varied)] == sorted(
        (int(each["data"]["id"]), int(each["pid"]), *span(each)) for each in processes
    )
    assert f"/bin/true {HOSTILE_AS_TEXT}" in [each["data"]["command"] for each in processes]
    assert sorted(each["label"] for each in markers if each["name"] == "Failure") == FAILURES
    assert recorded_calls(varied) == sorted(
        (*span(each), each["name"], json.loads(each["data"]["values"]))
        for each in markers
        if each["category"] == "Probe"
    )


def test_narrowed_exports_have_only_their_part(varied):
    (process,) = varied.rows("SELECT * FROM processes WHERE name = 'names-gcc'")
    middle = (process["start_ns"] + process["end_ns"]) // 2000 * 1000
    options = ["--process", str(process["id"]), "--from", f"{middle // 1000}us"]
    trace, profile = Perfetto(varied, *options), Firefox(varied, *options)
    assert trace.samples and trace.folded() == folded_without("jk", varied, *options)
    assert profile.folded() == varied.stacks(*options, inlined=True)
    assert [(each["time"], each["duration"]) for each in trace.slices] == [
        (middle, process["end_ns"] - middle),
        (middle, None),  # the note of how it is narrowed
    ]
    assert [(each["pid"], each["registerTime"]) for each in profile.threads] == [
        (str(process["pid"]), middle / 1e6)
    ]


def test_timelines_have_the_wakers(saved):
    recording = saved("service", PROGRAMS / "service", "12", options=["--off-cpu"])
    options = ["--metric", "wakers", "--thread", "worker-*"]
    assert set(Perfetto(recording, *options).folded()) == set(
        folded_without("jk", recording, *options)
    )
    # The profiler can mark an inlined call only if it comes after its function.
    expected = Counter()
    for stack, weight in recording.stacks(*options, inlined=True).items():
        waiter, waker = stack.split(";--;")
        expected[f"{waiter};--;{waker.replace('_[i]', '')}"] += weight
    with Firefox(recording, *options).loaded() as profile:
        assert profile.folded() == expected


def test_another_event_is_weighed(saved):
    recording = saved(
        "faults", "sh", "-c", "ls /usr/bin | sort", options=["-e", "page-faults", "-c", "7"]
    )
    total = recording.value("SELECT sum(weight) FROM samples")
    assert total == recording.stacks().total() > 70
    trace = Perfetto(recording)
    defaults = trace.packets[0]["trace_packet_defaults"]["perf_sample_defaults"]
    assert defaults["timebase"] == {"name": "page-faults", "period": "7"}
    assert (
        sum({each["cpu"]: int(each["timebase_count"]) for each in trace.samples}.values()) == total
    )
    with Firefox(recording).loaded() as profile:
        # The profiler drops weights when it merges threads.
        each_alone = [[index] for index in range(len(profile.threads))]
        assert profile.self_counts(*each_alone) == self_counts(recording)


def test_reused_pids_stay_apart(varied):
    recording = varied.altered("UPDATE process SET pid = 77; UPDATE thread SET tid = 77")
    processes, threads = (
        recording.value(f"SELECT count(*) FROM {view}") for view in ["processes", "threads"]
    )
    trace, profile = Perfetto(recording), Firefox(recording)
    assert [each["pid"] for each in trace.descriptors("process")] == [
        77 + 10_000_000 * reuses for reuses in range(processes)
    ]
    assert len({each["tid"] for each in trace.descriptors("thread")}) == threads
    assert sorted(Counter(each["pid"] for each in trace.samples).values()) == recording.column(
        "SELECT count(*) FROM samples GROUP BY process_id ORDER BY 1"
    )
    assert {each["pid"] for each in profile.threads} == {
        "77",
        *(f"77.{n}" for n in range(1, processes)),
    }
    assert len({each["tid"] for each in profile.threads}) == threads


def test_calls_that_overlap_keep_their_durations(varied):
    recording = varied.altered(
        "UPDATE call SET start_ns = 1000 * id, duration_ns = 2500 * (id % 3)"
    )
    trace = Perfetto(recording)
    assert trace.calls() == recorded_calls(recording, with_notes=True)
    assert any(track.get("name") == "more calls" for track in trace.tracks.values())


def test_empty_recording(varied):
    tables = ["sample", "call", "exec", "failed_exec", "thread", "process"]
    tables += ["file_access", "memory_reading", "stop_signal"]
    recording = varied.altered("".join(f"DELETE FROM {table};" for table in tables))
    trace = Perfetto(recording)
    assert trace.samples == trace.slices == []
    with Firefox(recording).loaded() as profile:
        assert profile.self_counts() == {}


def test_odd_recording_loses_nothing(varied):
    recording = varied.altered(
        """UPDATE call SET thread_id = NULL WHERE id % 2;
        UPDATE call SET items = '{"n":18446744073709551615}' WHERE id % 3 = 0;
        UPDATE call SET items = CAST(x'5b1bff' AS TEXT) WHERE id = 1;
        UPDATE call SET start_ns = 1e18, duration_ns = 1e18 WHERE id = 2;
        UPDATE sample SET stack_id = NULL, time_ns = -5, cpu = -1 WHERE id % 7 = 0;
        UPDATE process SET pid = -id, end_ns = -1; UPDATE thread SET tid = 0;
        UPDATE object SET path = '', build_id = 'abz';
        UPDATE setting SET value = -1 WHERE key IN ('frequency', 'start_unix_ns')""",
    )
    trace, profile = Perfetto(recording), Firefox(recording)
    assert trace.folded() == folded_without("jk", recording)
    assert profile.folded() == recording.stacks(inlined=True)
    values = [each["values"].get("values") for each in trace.of("probe")]
    assert len(values) == 36 and {r"[\x1b\xff", '{"n":18446744073709551615}'} <= set(values)
    assert all(each["pid"] > 0 for each in trace.descriptors("process"))


@pytest.mark.parametrize("name", ["perfetto", "firefox"])
def test_damaged_recording_is_refused(varied, name):
    recording = varied.altered("UPDATE call SET stack_id = 1e9")
    result = run(SANITIZED, "export", recording.path, "-f", name, "-o", "out", status=1)
    assert "damaged" in one_line(result)


@pytest.mark.parametrize("saved", ["fresh"], indirect=True)
def test_timelines_mark_the_trigger(varied):
    thread = varied.value("SELECT max(thread_id) FROM samples")
    marked = varied.altered(
        "INSERT INTO setting VALUES ('trigger', 'failure'), ('trigger_ns', 5000000),"
        f" ('trigger_description', 'a' || char(27)), ('trigger_thread_id', {thread})"
    )
    (event,) = [each for each in Perfetto(marked).slices if each.get("categories") == ["trigger"]]
    assert (event["time"], event["name"]) == (5000000, r"triggered by a\x1b")
    assert all("trigger" not in each["name"] for each in Perfetto(marked, "--from", "6ms").slices)
    with Firefox(marked).loaded() as profile:
        (marker,) = [each for each in profile.markers() if each["name"] == "Trigger"]
    assert (marker["start"], marker["label"]) == (5, r"a\x1b")
